//go:build sst

package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// sstArgs returns the arguments with which sst runs an example system.
func sstArgs(example string, args ...string) []string {
	return append([]string{"--add-lib-path=" + inRoot("build", "sst"), inRoot("sst", "examples", example+".py"), "--"}, args...)
}

func sst(t *testing.T, example string, args ...string) result {
	t.Helper()
	return execute(t, "sst", sstArgs(example, args...)...)
}

// sum returns a statistic, as SST prints it.
func (r result) sum(statistic string) int {
	r.t.Helper()
	match := regexp.MustCompile(statistic + ` : Accumulator : Sum.u64 = (\d+)`).FindStringSubmatch(r.stdout)
	if match == nil {
		r.t.Fatalf("there is no %s in:\n%s", statistic, r.stdout)
	}
	n, _ := strconv.Atoi(match[1])
	return n
}

func (r result) has(text string) result {
	r.t.Helper()
	if !strings.Contains(r.stdout+r.stderr, text) {
		r.t.Errorf("the output does not have %q:\n%s%s", text, r.stdout, r.stderr)
	}
	return r
}

const gpuCycles = "gpu0.kernel_cycles"

func TestSSTSlowerDRAMRaisesTheCycles(t *testing.T) {
	t.Parallel()
	trace, program := writeTrace(t), tracedProgram(t)
	for _, attach := range []string{"sm", "l2"} {
		run := func(dram string) result {
			return sst(t, "replay", trace, "--executable", program, "--attach", attach, "--dram", dram).exits(0).has("with the outputs that were recorded")
		}
		const trip = 150 // 100 ns, to within a cycle of each clock
		if fast, slow := run("45ns"), run("145ns"); slow.sum(gpuCycles) < fast.sum(gpuCycles)+trip || fast.sum("gpu0.differing_outputs") != 0 {
			t.Errorf("%s: %d cycles, then %d with slower DRAM", attach, fast.sum(gpuCycles), slow.sum(gpuCycles))
		}
	}
	if wrong := sst(t, "replay", writeTrace(t, "1.5", "2.5"), "--executable", program).exits(0); wrong.sum("gpu0.differing_outputs") != 1 {
		t.Error("a wrong output was not counted")
	}
	if r := sst(t, "replay", writeTrace(t, "1.5", "2.5"), "--executable", program, "--exact").has("is not exact"); r.state.Success() {
		t.Error("a wrong output passed as exact")
	}
}

func TestSSTTwoGPUsShareOneMemory(t *testing.T) {
	t.Parallel()
	trace, program := writeTrace(t), tracedProgram(t)
	one, two := sst(t, "replay", trace, "--executable", program).exits(0), sst(t, "replay", trace, trace, "--executable", program).exits(0)
	if alone, a, b := one.sum(gpuCycles), two.sum(gpuCycles), two.sum("gpu1.kernel_cycles"); max(a, b) <= alone || min(a, b) < alone {
		t.Errorf("%d cycles alone, and %d and %d together", alone, a, b)
	}
}

func TestSSTAProgramAndItsRecordingAgree(t *testing.T) {
	t.Parallel()
	program, folder := tracedProgram(t), t.TempDir()
	socket, recording := filepath.Join(folder, "socket"), filepath.Join(folder, "recording")
	_, wait := listening(t, socket, "sst", sstArgs("connect", socket, "--out", folder)...)
	heddle(t, "--connect", socket, "--", program).exits(0).prints("right\n")
	live := wait().exits(0).sum(gpuCycles)
	heddle(t, "--gpu", "v100", "--record", recording, "--", program).exits(0)
	if replayed := sst(t, "replay", recording).exits(0).sum(gpuCycles); replayed != live {
		t.Errorf("%d cycles live, and %d replayed", live, replayed)
	}
	if !strings.Contains(string(readFile(t, filepath.Join(folder, "gpu0", "stats.json"))), fmt.Sprint(live)) {
		t.Errorf("stats.json does not have the %d cycles", live)
	}
}

func TestSSTCanBeStoppedWhileItWaitsForAProgram(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "socket")
	process, wait := listening(t, socket, "sst", sstArgs("connect", socket)...)
	heddle(t, "--connect", socket, "--", "sleep", "2").exits(0) // SST installs its handlers after the socket is made
	check(t, process.Signal(syscall.SIGTERM))
	wait().has("EMERGENCY SHUTDOWN")
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket is left")
	}
}

func TestSSTEventsAndPacketsCarryWork(t *testing.T) {
	t.Parallel()
	const count, right = 1000, "all 1000 sums are right"
	events := sst(t, "messages", "--count", fmt.Sprint(count)).exits(0).has(right)
	packets := sst(t, "packets", "--count", fmt.Sprint(count)).exits(0).has(right)
	const calls, callSize, returnSize = 12, 536, 48
	if read, written := packets.sum("gpu0.host_read_bytes"), packets.sum("gpu0.host_write_bytes"); read != 8*count+calls*callSize || written != 4*count+calls*returnSize {
		t.Errorf("the GPU read %d bytes of the CPU's memory, and wrote %d", read, written)
	}
	if written := events.sum("gpu0.write_bytes"); written != 4*count {
		t.Errorf("the kernel wrote %d bytes", written)
	}
	execute(t, "sst", append([]string{"--num-threads=2"}, sstArgs("messages", "--attach", "none")...)...).exits(0).has("sums are right")
	sst(t, "messages", "--gpu", "voodoo").exits(1).has("gpu0: ").has("voodoo")
}
