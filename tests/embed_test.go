package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// embedder builds a C program against heddle_gpu.h.
func embedder(t *testing.T, source string) string {
	t.Helper()
	program, lib := filepath.Join(t.TempDir(), "host"), inRoot("lib", "heddle")
	execute(t, "cc", "-Wall", "-Werror", "-pthread", "-I", inRoot("include"), source, "-o", program, "-L", lib, "-Wl,-rpath,"+lib, "-lheddle-gpu").exits(0)
	return program
}

// listening starts a simulator, and returns once its socket is there. The function waits for it to end.
func listening(t *testing.T, socket, name string, args ...string) (*os.Process, func() result) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	cmd := exec.CommandContext(ctx, name, args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer cancel()
		_ = cmd.Wait() // its state says the same
	}()
	for _, err := os.Stat(socket); err != nil && ctx.Err() == nil; _, err = os.Stat(socket) {
		time.Sleep(5 * time.Millisecond)
	}
	return cmd.Process, func() result {
		<-ended
		return result{t, stdout.String(), stderr.String(), cmd.ProcessState}
	}
}

func TestACHostDrivesSeveralGPUs(t *testing.T) {
	t.Parallel()
	execute(t, embedder(t, testdata("embed/host.c")), string(readFile(t, inRoot("sst", "examples", "add.ptx")))).exits(0).prints("").says()
}

// Whatever its source, the same work takes the same cycles.
func TestAnEmbeddedGPUTakesEverySourceOfWork(t *testing.T) {
	t.Parallel()
	host, program, folder := embedder(t, inRoot("examples", "embed.c")), tracedProgram(t), t.TempDir()
	recording, socket := filepath.Join(folder, "recording"), filepath.Join(folder, "socket")
	alone := simulate(t, "--set", "sm.count=4", "--record", recording, "--", program)
	alone.exits(0)
	execute(t, host, "0", "replay="+recording).exits(0).prints(fmt.Sprintln(alone.Kernels[0].Cycles, "cycles in kernels"))

	with := func(options ...string) []string {
		return append([]string{"200", "attach=sm", "gpu=v100", "set=sm.count=4"}, options...)
	}
	out := filepath.Join(folder, "results")
	want := execute(t, host, with("replay="+recording, "out="+out)...).exits(0).stdout
	if stats := readFile(t, filepath.Join(out, "stats.json")); !strings.Contains(string(stats), strings.Fields(want)[0]) {
		t.Errorf("stats.json does not have the %s", want)
	}
	execute(t, host, with("replay="+writeTrace(t), "executable="+program, "exact=true")...).exits(0).prints(want).says("with the outputs that were recorded")
	execute(t, host, with("replay="+writeTrace(t, "1.5", "2.5"), "executable="+program)...).exits(0).says("outputs differ")
	execute(t, host, with("replay="+writeTrace(t, "1.5", "2.5"), "executable="+program, "exact=true")...).exits(1).says("outputs differ", "is not exact")
	execute(t, host, with("replay="+writeTrace(t, "dptr-1/8", "64/8"), "executable="+program)...).exits(1)
	for _, args := range [][]string{{program}, {program, "polling"}} {
		_, wait := listening(t, socket, host, with("listen="+socket)...)
		heddle(t, append([]string{"--connect", socket, "--"}, args...)...).exits(0).prints("right\n")
		wait().exits(0).prints(want).says()
	}
	_, wait := listening(t, socket, host, with("listen="+socket, "out="+out, "force=true")...)
	heddle(t, "--connect", socket, "--", program, "dying").exits(3)
	if ended := wait().exits(0); !strings.Contains(ended.stderr, "partial: the program ended before its work did") {
		t.Errorf("a program that died gave:\n%s", ended.stderr)
	}
}
