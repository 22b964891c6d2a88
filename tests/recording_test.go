package tests

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const greeting = "thread 0 of 2\nthread 1 of 2\n"

func newRecording(t *testing.T) string { return filepath.Join(t.TempDir(), "a program.rec") }

// recorded returns a recording, made on a V100, of one case of recorded.cu.
func recorded(t *testing.T, name string) string {
	t.Helper()
	file := newRecording(t)
	heddle(t, "--gpu", "v100", "--record", file, recordedProgram(t), name).passes()
	return file
}

// matches checks that two simulations have the same kernels and copies, to the cycle and in every counter.
func (s simulation) matches(live simulation) {
	s.t.Helper()
	s.exits(0)
	if live.exits(0); len(live.Kernels) == 0 || len(s.Kernels) != len(live.Kernels) {
		s.t.Fatalf("%d kernels, and %d live\n%s", len(s.Kernels), len(live.Kernels), s.stderr)
	}
	for i, k := range s.Kernels {
		if want := live.Kernels[i]; !reflect.DeepEqual(k, want) {
			s.t.Fatalf("kernel %d differs: %s has %d cycles, and live %s has %d\n%s", i, k.Name, k.Cycles, want.Name, want.Cycles, s.stderr)
		}
	}
	if !reflect.DeepEqual(s.Transfers, live.Transfers) {
		s.t.Errorf("the copies are %+v, and live %+v", s.Transfers, live.Transfers)
	}
}

func TestEveryFeatureReplays(t *testing.T) {
	t.Parallel()
	eachFeature(t, func(t *testing.T, command []string) {
		file := newRecording(t)
		live := heddle(t, append([]string{"--devices", "2", "--engine", "interp", "--record", file}, command...)...).exits(0)
		r, status := heddle(t, "--engine", "interp", "--replay", file), 0
		if strings.Contains(r.stderr, "illegal address") { // as some cases mean to; any other would count as a difference
			status = 1
		}
		if r.exits(status); !strings.Contains(live.stdout, r.stdout) || strings.Contains(r.stderr, "from the recording") {
			t.Error(r.stderr)
		}
	})
}

func TestReplaysHaveTheCyclesOfLiveRuns(t *testing.T) {
	t.Parallel()
	program := recordedProgram(t)
	for _, name := range []string{"mixed", "polling", "deep"} {
		parallel(t, name, func(t *testing.T) {
			file := newRecording(t)
			live := simulate(t, program, name)
			simulate(t, "--record", file, program, name).matches(live)
			simulate(t, "--replay", file, "--exact").matches(live)

			untimed, other := recorded(t, name), []string{"--set", "sm.count=3", "--set", "l2.size=1536KiB"}
			simulate(t, "--replay", untimed).matches(live)
			live = simulate(t, append(other, program, name)...)
			simulate(t, append(other, "--replay", untimed)...).matches(live)
			simulate(t, append(other, "--replay", file)...).matches(live)
		})
	}
}

func TestAReplayPrintsWhatKernelsDid(t *testing.T) {
	t.Parallel()
	heddle(t, "--replay", recorded(t, "mixed")).exits(0).prints(greeting).says("replayed 1 process, with the outputs that were recorded")
}

func TestAReplayReportsOutputsThatDiffer(t *testing.T) {
	t.Parallel()
	file := recorded(t, "unrepeatable")
	heddle(t, "--replay", file).exits(1).says("1 output differs", "the 8 bytes copied to the host from 0x")
	simulate(t, "--replay", file).mentions("1 output differs").exits(0)
	simulate(t, "--replay", file, "--exact").exits(3)
}

func TestAGPUThatWouldAnswerOtherwiseIsRefused(t *testing.T) {
	t.Parallel()
	plain, sms, occupancy := recorded(t, "plain"), recorded(t, "asks_for_sms"), recorded(t, "asks_for_occupancy")
	heddle(t, "--gpu", "h100", "--replay", plain).exits(0)
	heddle(t, "--gpu", "h100", "--replay", sms).exits(125).says("would have answered", "sm.count is 132, and the program was told 80", "--any-gpu")
	heddle(t, "--gpu", "h100", "--any-gpu", "--replay", sms).exits(0).says("would have answered", "sm.count", "replayed")
	simulate(t, "--set", "l2.size=3MiB", "--set", "sm.max_blocks=8", "--replay", sms).exits(0)
	simulate(t, "--set", "sm.count=2", "--replay", occupancy).exits(0)
	simulate(t, "--set", "sm.max_blocks=8", "--replay", occupancy).mentions("blocks of 32 threads on an SM is 8, and the program was told 32").exits(125)
	simulate(t, "--set", "block.max_threads=64", "--replay", plain).mentions("a launch is refused").exits(125)
}

func TestAGPUWithTooSmallAQuarterIsRefused(t *testing.T) {
	t.Parallel()
	file, source := newRecording(t), filepath.Join(t.TempDir(), "buffer.cpp")
	check(t, os.WriteFile(source, []byte(`#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
int main() {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, 0) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, 0)) return 2;
  return !clCreateBuffer(clCreateContext(0, 1, &device, 0, 0, 0), CL_MEM_READ_WRITE, 512 << 20, 0, 0);
}`), 0o666))
	heddle(t, "--record", file, openclProgram(t, source)).exits(0)
	simulate(t, "--set", "memory.size=2GiB", "--replay", file).exits(0)
	simulate(t, "--set", "memory.size=1GiB", "--replay", file).mentions("largest allocation is 268435456 bytes").exits(125)
}

func TestAtomicsBetweenHostAndKernelAreAnError(t *testing.T) {
	t.Parallel()
	heddle(t, "--record", newRecording(t), recordedProgram(t), "conflict").exits(0).says("same bytes at the same time")
}

func TestChildProcessesShareARecording(t *testing.T) {
	t.Parallel()
	file := newRecording(t)
	heddle(t, "--gpu", "v100", "--record", file, "sh", "-c", `"$0" plain & "$0" mixed & wait; cd /; "$0" crash 2>&-; exit 7`, recordedProgram(t)).exits(7)
	heddle(t, "--replay", file).exits(0).prints(greeting).says("replayed 3 processes")
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
}

func TestAReplayIsCheckedWithoutItsSource(t *testing.T) {
	t.Parallel()
	const line = "((volatile int *)x)[i] += by"
	file := newRecording(t)
	live, _ := checked(t, "--record", file, recordedProgram(t), "overrun")
	if live.exits(1); !strings.Contains(live.stderr, line) {
		t.Errorf("a live check does not quote the source:\n%s", live.stderr)
	}
	for _, file := range []string{file, recorded(t, "overrun")} {
		r, report := checked(t, "--replay", file)
		if r.exits(1); len(report.Findings) == 0 || !strings.Contains(r.stderr, "recorded.cu:") || strings.Contains(r.stderr, line) {
			t.Errorf("it says:\n%s", r.stderr)
		}
	}
	if s := simulate(t, "--replay", file); strings.Contains(string(s.file("source.json")), "volatile") {
		t.Error("the results of a replay quote a file that the recording names")
	}
	clean, _ := checked(t, "--replay", recorded(t, "mixed"))
	clean.exits(0)
}

func TestRecordingKeepsOtherFiles(t *testing.T) {
	t.Parallel()
	precious := writeProgram(t, filepath.Join(t.TempDir(), "app"), []byte("keep me"))
	heddle(t, "--record", precious, "true").exits(125).says("is not a recording")
	heddle(t, "--replay", precious).exits(125).says("is not a recording")

	file := recorded(t, "plain")
	before := readFile(t, file)
	if heddle(t, "--record", file, "./absent").exits(127); !reflect.DeepEqual(readFile(t, file), before) {
		t.Error("a program that did not start has changed the recording")
	}
	if heddle(t, "--record", file, "false").exits(1).says("still the earlier recording"); !reflect.DeepEqual(readFile(t, file), before) {
		t.Error("a program that failed before it used the GPU has changed the recording")
	}
	check(t, os.WriteFile(file, before[:len(before)-1], 0o666))
	heddle(t, "--replay", file).exits(125).prints("").says("cut short")
}

// The first release that recorded made this file, which must never be written again. Its kernel, whose source it holds,
// uses a global offset, both kinds of sampler, two images, local and constant memory, and printf.
func TestAStoredOpenCLRecordingReplays(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"interp", "native"} {
		heddle(t, "--engine", engine, "--replay", testdata("opencl-format1.rec")).exits(0).prints("9 of 8: 2.000000,9.000000\n")
	}
}
