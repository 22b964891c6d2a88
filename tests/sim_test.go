package tests

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// simulation is what heddle sim did, and wrote.
type simulation struct {
	result
	results.File
	out string
}

// simulate runs heddle sim into a new folder, with flags and then a program.
func simulate(t *testing.T, args ...string) simulation {
	t.Helper()
	s := simulation{out: filepath.Join(t.TempDir(), "the results")}
	s.result = execute(t, heddlePath(t), append([]string{"sim", "--gpu", "v100", "--out", s.out}, args...)...)
	if text, err := os.ReadFile(filepath.Join(s.out, results.StatsFile)); err == nil {
		check(t, json.Unmarshal(text, &s.File))
	}
	return s
}

func (s simulation) file(name string) []byte { return readFile(s.t, filepath.Join(s.out, name)) }

func (s simulation) mentions(text string) simulation {
	s.t.Helper()
	if !strings.Contains(s.stderr, text) {
		s.t.Errorf("stderr does not have %q:\n%s", text, s.stderr)
	}
	return s
}

// ran checks the names of the kernels that were simulated.
func (s simulation) ran(want ...string) simulation {
	s.t.Helper()
	var names []string
	for _, k := range s.Kernels {
		names = append(names, k.Demangled)
	}
	if !slices.Equal(names, want) {
		s.t.Fatalf("the kernels are %v, want %v\n%s", names, want, s.stderr)
	}
	return s
}

func timedProgram(t *testing.T) string {
	t.Parallel()
	return static12.program(t, "timed.cu", "-arch=sm_70", "-lineinfo")
}

func TestSimulatedYardstick(t *testing.T) {
	t.Parallel()
	program := static12.link(t, static12.compile(t, inRoot("bench", "yardstick", "cases.cpp"), yardstickFlags()...))
	s := simulate(t, program, "small")
	if s.exits(0); strings.Count(s.stdout, ",ok\n") != 13 || len(s.Kernels) != 17 || s.Partial || !s.Repeatable {
		t.Errorf("%d kernels\n%s%s", len(s.Kernels), s.stdout, s.stderr)
	}
	// GPGPU-Sim counts 23 instructions in each of its 4,096 warps, and no thread for the branch that none takes.
	if k := s.Kernels[0]; k.WarpInstructions != 94208 || k.ThreadInstructions != 2883584 {
		t.Errorf("saxpy has %d warp and %d thread instructions", k.WarpInstructions, k.ThreadInstructions)
	}
	simulate(t, "--kernels", "scan,2,tick:4-", program, "small").ran("sgemm_naive", "scan", "tick", "tick").exits(0)
}

func TestSimulatedResults(t *testing.T) {
	s := simulate(t, "--set", "sm.count=4", timedProgram(t), "once").ran("scale").mentions("scale ")
	k := s.Kernels[0]
	if s.Format != 1 || s.Config["sm"].(map[string]any)["count"] != 4.0 || k.IssueSlots != 16*k.Cycles || k.Resources.RegistersFrom != "cubin" {
		t.Errorf("got %+v and %+v", s.Run, k.Resources)
	}
	ptx, source := strings.Split(string(s.file(k.PTXFile)), "\n"), strings.Split(string(readFile(t, testdata("timed.cu"))), "\n")
	for _, line := range k.Lines {
		if line.PTXLine != 0 && !strings.Contains(ptx[line.PTXLine-1], line.Opcode) {
			t.Errorf("PTX line %d is not %s", line.PTXLine, line.Opcode)
		}
		if strings.HasPrefix(line.Opcode, "st.") && !strings.Contains(source[line.Line-1], "*= 2") {
			t.Errorf("the store is on line %d", line.Line)
		}
	}
	for name, patterns := range map[string][]string{
		"gpgpusim.o0": {
			`GPGPU-Sim.*\[build .+\]`, `kernel_name = _Z5scalePf`, `gpu_tot_sim_cycle = [1-9]\d+`, `gpu_occupancy = [\d.]+%`,
			`\s+Total_core_cache_stats_breakdown\[GLOBAL_ACC_R\]\[TOTAL_ACCESS\] = 128`, `L2_total_cache_miss_rate = 0\.\d{4}`,
			`\s+L2_cache_stats_breakdown\[GLOBAL_ACC_W\]\[TOTAL_ACCESS\] = 128`, `gpgpu_simulation_time = .*\(\d+ sec\)`,
			`GPGPU-Sim: \*\*\* exit detected \*\*\*`,
		},
		"gpgpu_inst_stats.txt": {`kernel line : count latency .* warp_divergence`, `\S+\.ptx \d+ : 1024 \d+ 0 0 0 128 32 \d+ 0 `},
	} {
		for _, pattern := range patterns {
			if text := s.file(name); !regexp.MustCompile("(?m)^" + pattern + "$").Match(text) {
				t.Errorf("no line of %s matches %s:\n%s", name, pattern, text)
			}
		}
	}
}

func TestRegistersFromTheAssembler(t *testing.T) {
	program := timedProgram(t)
	cubin := simulate(t, program, "once").ran("scale").Kernels[0].Resources
	estimate := simulate(t, "--gpu", "a100", program, "once").ran("scale").Kernels[0].Resources
	asked := simulate(t, "--gpu", "a100", "--ptxas", static12.file(t, "bin/ptxas"), program, "once").ran("scale").Kernels[0].Resources
	if estimate.RegistersFrom != "liveness" || asked.RegistersFrom != "ptxas" || asked.Registers != cubin.Registers {
		t.Errorf("got %+v, %+v and %+v", cubin, estimate, asked)
	}
}

func TestEventsReadSimulatedTime(t *testing.T) {
	simulate(t, timedProgram(t), "events").exits(0).prints("1.00\n")
}

func TestSimulationsRepeat(t *testing.T) {
	program := timedProgram(t)
	first, second := simulate(t, program, "streams"), simulate(t, program, "streams")
	if first.exits(0).prints(second.stdout); !bytes.Equal(first.file(results.StatsFile), second.file(results.StatsFile)) {
		t.Error("stats.json differs from run to run")
	}
	if len(first.Kernels) != 12 || len(first.Transfers) != 7 || !first.Repeatable {
		t.Errorf("%d kernels and %d transfers, with the notes %v", len(first.Kernels), len(first.Transfers), first.Notes)
	}
}

func TestAHostThatSpinsStillFinishes(t *testing.T) {
	s := simulate(t, timedProgram(t), "watching").ran("announce").mentions("not repeatable")
	if s.exits(0); s.Repeatable {
		t.Error("it is marked as repeatable")
	}
}

func TestFinishedKernelsAreKept(t *testing.T) {
	program := timedProgram(t)
	s := simulate(t, program, "interrupted").ran("scale").mentions("partial: the program was ended by SIGINT")
	if status := s.state.Sys().(syscall.WaitStatus); !s.Partial || status.Signal() != syscall.SIGINT {
		t.Errorf("%v, and partial is %v", s.state, s.Partial)
	}
	const catches = `trap 'exit 0' TERM; "$0" once; kill -TERM $PPID; while :; do sleep 0.01; done`
	simulate(t, "sh", "-c", catches, program).ran("scale").mentions("partial: the program was sent SIGTERM").exits(0)
	simulate(t, "--timeout", "3s", program, "endless").ran("scale", "spin").mentions("partial: timed out").exits(124)
	if s := simulate(t, "--max-cycles", "5000", program, "events").ran("spin"); !s.Partial || s.Kernels[0].Partial == "" {
		t.Error("a limit does not mark the results")
	}
}

func TestResultsAreNotOverwritten(t *testing.T) {
	program := timedProgram(t)
	s := simulate(t, "sh", "-c", `"$0" once & "$0" once; wait`, program).ran("scale", "scale")
	if a, b := s.Kernels[0], s.Kernels[1]; a.Process != 0 || b.Process != 1 || a.Cycles != b.Cycles {
		t.Errorf("processes %d and %d took %d and %d cycles", a.Process, b.Process, a.Cycles, b.Cycles)
	}
	before := s.file(results.StatsFile)
	execute(t, heddlePath(t), "sim", "--out", s.out, program, "once").exits(125).says("already exists.*--force")
	execute(t, heddlePath(t), "sim", "--out", s.out, "--force", program+"-mistyped").exits(127).says("cannot run")
	if !bytes.Equal(before, s.file(results.StatsFile)) {
		t.Error("the results changed")
	}
	force := []string{"sim", "--out", s.out, "--force"}
	execute(t, heddlePath(t), slices.Concat(force, []string{heddlePath(t)}, force, []string{"true"})...).
		exits(125).says("another simulation is writing", "no kernel", "results", "report")
	execute(t, heddlePath(t), append(force, program, "once")...).exits(0)
	if bytes.Equal(before, s.file(results.StatsFile)) {
		t.Error("--force kept the old results")
	}
}

func TestSimulatedModelsFromFiles(t *testing.T) {
	program := timedProgram(t)
	config := writeProgram(t, filepath.Join(t.TempDir(), "gpgpusim.config"), []byte("-gpgpu_n_clusters 2\n-power_simulation_enabled 1\n"))
	imported := simulate(t, "--gpu", config, program, "once").ran("scale").mentions("-power_simulation_enabled 1: not modelled")
	again := simulate(t, "--gpu", filepath.Join(imported.out, results.ModelFile), program, "once").ran("scale")
	if k := again.Kernels[0]; k.Cycles != imported.Kernels[0].Cycles || k.IssueSlots != 8*k.Cycles {
		t.Errorf("%d cycles and %d issue slots, after %d cycles", k.Cycles, k.IssueSlots, imported.Kernels[0].Cycles)
	}
	simulate(t, "--kernels", "scael", program, "once").ran().mentions("picked no launch; the program launched scale")
	for flag, message := range map[string]string{
		"--set=l2.sise=1MiB": "did you mean l2.size", "--set=issue.scheduler=gt0": "did you mean gto",
		"--gpu=v10": "did you mean v100", "--kernels=0": "is not a name", "--gpu=missing.toml": "no such file",
	} {
		s := simulate(t, flag, program, "once")
		if s.exits(125).says(message); !os.IsNotExist(os.Remove(s.out)) {
			t.Errorf("%s made the folder", flag)
		}
	}
}

func TestTexturesGoThroughTheL1(t *testing.T) {
	s := simulate(t, timedProgram(t), "texture").ran("follow")
	// It prints the tens of cycles of a step: 60 in the texture pipeline and 30 for a hit. The first of 256 is a miss.
	if s.exits(0).prints("9\n"); s.Kernels[0].Rates["texture_hit"] != 255.0/256 {
		t.Errorf("got %v", s.Kernels[0].Rates)
	}
}

func TestChildLaunchesAreTimed(t *testing.T) {
	t.Parallel()
	program := static12.link(t, "-arch=sm_70", static12.compile(t, testdata("timed_child.cu"), "-arch=sm_70", "-rdc=true"))
	s := simulate(t, program).ran("parent", "child")
	// The child starts while its parent runs, once the launch has crossed the 2,700 ns of launch.latency_ns.
	parent, child := s.Kernels[0], s.Kernels[1]
	if s.exits(0); child.Start < parent.Start+4131 || child.Start > parent.Start+parent.Cycles || !s.Repeatable {
		t.Errorf("the parent runs from %d for %d cycles, and the child from %d", parent.Start, parent.Cycles, child.Start)
	}
}
