package tests

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// inEachMode runs answer.cu under run, check and sim, with env's arguments, and expects the right answer.
func inEachMode(t *testing.T, env ...string) {
	t.Helper()
	program := static12.program(t, "answer.cu")
	for _, mode := range [][]string{{"run", "--engine", "native"}, {"check"}, {"sim", "--engine", "native", "--kernels", "fill", "--out", t.TempDir()}} {
		args := append(append(append(env[:len(env):len(env)], heddlePath(t)), mode...), program)
		execute(t, "env", args...).exits(0).prints(answer)
	}
}

// throughOpenCL runs the example that prints pi, with env's arguments.
func throughOpenCL(t *testing.T, env ...string) result {
	t.Helper()
	program := produce(t, "cc", inRoot("examples", "pi.c"), "-lOpenCL")
	return execute(t, "env", slices.Concat(env, []string{heddlePath(t), "run", "--engine", "native", program})...)
}

const pi = "Heddle: pi is 3.14159\n"

func TestWithNowhereToCache(t *testing.T) {
	t.Parallel()
	inEachMode(t, "-u", "HOME", "-u", "XDG_CACHE_HOME")
	inEachMode(t, "-u", "XDG_CACHE_HOME", "HOME=/proc/self") // not even root can write there
	throughOpenCL(t, "-u", "XDG_CACHE_HOME", "HOME=/proc/self").passes().prints(pi)
}

func TestWithADamagedCache(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	run := func() {
		heddle(t, "--engine", "native", "env", "XDG_CACHE_HOME="+folder, static12.program(t, "answer.cu")).passes().prints(answer)
	}
	for _, damage := range []func(path string) error{
		func(path string) error { return os.Truncate(path, 100) },
		func(path string) error { return os.Truncate(path, 1<<36) },
		func(path string) error { _ = os.Remove(path); return syscall.Mkfifo(path, 0o600) },
		func(path string) error { _ = os.Remove(path); return os.Mkdir(path, 0o700) },
	} {
		run()
		entries, err := fs.Glob(os.DirFS(folder), "heddle/*/*.code")
		if err != nil || len(entries) == 0 {
			t.Fatalf("the cache has %q, %v", entries, err)
		}
		for _, entry := range entries {
			check(t, damage(filepath.Join(folder, entry)))
		}
	}
	run()
}

// withClang returns env's arguments for an empty cache, and a clang that runs a script with the real one as $real.
func withClang(t *testing.T, script string) []string {
	folder := t.TempDir()
	installed, err := exec.LookPath("clang")
	check(t, err)
	writeProgram(t, filepath.Join(folder, "clang"), []byte("#!/bin/sh\nreal='"+installed+"'\n"+
		`if [ "$1" = -dumpversion ]; then exec "$real" "$1"; fi`+"\n"+script+"\n"))
	return []string{"XDG_CACHE_HOME=" + folder, "PATH=" + folder + ":" + os.Getenv("PATH")}
}

func TestWithAClangThatIsKilled(t *testing.T) {
	t.Parallel()
	env := withClang(t, `"$real" "$@" | head -c 300; kill -KILL $$`)
	inEachMode(t, env...)
	throughOpenCL(t, env...).exits(1).prints("").says("error -11 while building")
}

// Compiling in the background holds up neither the kernel nor the program's end.
func TestWithAClangThatHangs(t *testing.T) {
	t.Parallel()
	program := static12.program(t, "hosts.cu")
	heddle(t, append(append([]string{"env"}, withClang(t, "exec sleep 1000")...), program, "exit_while_compiling")...).passes()
}

// A quota stops all of a process's threads at once, wherever they are. Signals do the same, and need no privilege.
func TestUnderACPUQuota(t *testing.T) {
	t.Parallel()
	const throttle = `"$0" "$1" & while kill -STOP $!; do sleep 0.01; kill -CONT $!; sleep 0.01; done 2>/dev/null; wait $!`
	for _, c := range []string{"churn", "streams"} {
		heddle(t, "env", "COUNT=1600", "GOMAXPROCS=1", "sh", "-c", throttle, static12.program(t, "stress.cu"), c).passes()
	}
}

// A limit on the size of files stands in for a full disk.
func TestResultsThatCannotBeSavedAreMissed(t *testing.T) {
	t.Parallel()
	full := []string{"sh", "-c", `trap "" XFSZ; ulimit -f 0; exec "$0"`, static12.program(t, "answer.cu")}
	r := execute(t, heddlePath(t), append([]string{"check"}, full...)...)
	r.exits(125).prints(answer).says("cannot save what the check finds", "the check is incomplete")
	out := t.TempDir()
	execute(t, heddlePath(t), append([]string{"sim", "--out", out}, full...)...).prints(answer)
	if stats := string(readFile(t, filepath.Join(out, "stats.json"))); !strings.Contains(stats, `"partial": true`) {
		t.Errorf("the results are not marked as partial: %.300s", stats)
	}
}

// Left to itself, malloc would reserve 64 MiB for each thread.
func TestManyThreadsInLittleAddressSpace(t *testing.T) {
	t.Parallel()
	heddle(t, "env", "COUNT=1600", "GOMAXPROCS=2", "prlimit", "--as=2200000000", "--stack=1048576", static12.program(t, "stress.cu"), "churn").passes()
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"env", "gpus"} {
		execute(t, "sh", "-c", `"$0" "$1" >/dev/full`, heddlePath(t), command).exits(125).says("no space left")
	}
}

func TestTheCommandUnderLimits(t *testing.T) {
	t.Parallel()
	for limit, advice := range map[string]string{"--as=1000000000": "raise ulimit -v", "--nofile=6": "raise ulimit -n"} {
		execute(t, "prlimit", limit, heddlePath(t), "run", "true").exits(125).says(advice)
	}
	program := static12.program(t, "answer.cu")
	heddle(t, "prlimit", "--nofile=5", program).exits(0).prints("3 3 0\n").says("raise ulimit -n")

	// Root has no limit on processes, and another user may not reach this checkout.
	folder, err := os.MkdirTemp("", "heddle-tests")
	check(t, err)
	defer func() { _ = os.RemoveAll(folder) }()
	check(t, os.Chmod(folder, 0o755))
	command := []string{"prlimit", "--nproc=3", writeProgram(t, filepath.Join(folder, "heddle"), readFile(t, heddlePath(t))), "gpus"}
	if os.Getuid() == 0 {
		command = append(strings.Fields("setpriv --reuid 65534"), command...)
	}
	execute(t, command[0], command[1:]...).exits(125).says("raise ulimit -u")
}
