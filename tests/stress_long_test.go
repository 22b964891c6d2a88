//go:build long

package tests

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var rounds = flag.Int("rounds", 1e6, "how many allocations the stress tests make, each with two launches")

// stress runs a case of stress.cu, for as long as it takes.
func stress(t *testing.T, name string, count int) (stdout string, cpu time.Duration, residentKiB int64) {
	t.Helper()
	return stressWith(t, heddlePath(t), static12.program(t, "stress.cu"), name, count)
}

func stressWith(t *testing.T, command, program, name string, count int) (stdout string, cpu time.Duration, residentKiB int64) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command, "run", "env", fmt.Sprint("COUNT=", count), program, name)
	output, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(output), "DATA RACE") {
		t.Fatalf("%v\n%.5000s", err, output)
	}
	state := cmd.ProcessState
	return string(output), state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss
}

func TestStressGrowth(t *testing.T) {
	const most = 30 // a square would be 100
	for c := range strings.FieldsSeq(heddle(t, static12.program(t, "stress.cu")).passes().stdout) {
		t.Run(c, func(t *testing.T) {
			const usual = 5000
			_, small, smallKiB := stress(t, c, usual)
			_, large, largeKiB := stress(t, c, 10*usual)
			t.Logf("%v and %v; %d and %d KiB", small, large, smallKiB, largeKiB)
			if large > most*small || largeKiB > 10*smallKiB {
				t.Error("it grows faster than the count")
			}
		})
	}
}

func TestStressFlatMemory(t *testing.T) {
	// Memory rises by up to 15 MiB before it levels off, so only a longer run tells that from a leak.
	output, cpu, _ := stress(t, "churn", *rounds*5)
	var resident []int
	for word := range strings.FieldsSeq(output) {
		kib, err := strconv.Atoi(word)
		check(t, err)
		resident = append(resident, kib)
	}
	t.Logf("%v; KiB after each tenth: %v", cpu, resident)
	const slackKiB = 20 << 10 // a leak of 8 bytes a round would show
	if early, late := slices.Min(resident[1:4]), slices.Min(resident[7:]); late > early+slackKiB {
		t.Errorf("it grew from %d to %d KiB", early, late)
	}
}

// A graph of this length is too deep for recursion.
func TestStressLongGraph(t *testing.T) { stress(t, "graph_chain", 2e6) }

// Go's race detector cannot work in a library, so the core is linked into the program, behind the usual C libraries.
func TestStressUnderTheRaceDetector(t *testing.T) {
	folder := t.TempDir()
	command := writeProgram(t, filepath.Join(folder, "bin", "heddle"), readFile(t, heddlePath(t)))
	check(t, os.CopyFS(filepath.Join(folder, "lib"), os.DirFS(inRoot("lib"))))
	core, program := filepath.Join(folder, "core.a"), filepath.Join(folder, "stress")
	for _, words := range [][]string{
		{"go", "build", "-race", "-buildvcs=false", "-buildmode=c-archive", "-o", core, "github.com/heddle-gpu/heddle/cmd/libheddle"},
		{"cc", "-shared", "-fPIC", "-o", filepath.Join(folder, "lib", "heddle", "libheddle.so"), testdata("linked_core.c"), "-ldl"},
		{static12.file(t, "bin/nvcc"), "-Xcompiler", "-no-pie,-rdynamic", "-Xlinker", "--undefined=heddleOpen", "-o", program,
			static12.compile(t, testdata("stress.cu")), core},
	} {
		if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", words, err, output)
		}
	}
	for c, count := range map[string]int{"churn": *rounds, "streams": 2000, "events": 2000, "graph_fan": 2000, "registrations": 2000} {
		output, cpu, residentKiB := stressWith(t, command, program, c, count)
		t.Logf("%s: %v, and at most %d KiB %v", c, cpu, residentKiB, strings.Fields(output))
	}
}
