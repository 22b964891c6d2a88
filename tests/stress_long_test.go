//go:build long

package tests

import (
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

// stress runs a case of stress.cu with a heddle command, for as long as it takes.
func stress(t *testing.T, command, name string, count int) (stdout string, cpu time.Duration, residentKiB int64) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command, "run", "env", fmt.Sprint("COUNT=", count), static12.program(t, "stress.cu"), name)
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
			usual := 5000
			if c == "streams" { // each command looks through the streams that have work
				usual = 500
			}
			_, small, smallKiB := stress(t, heddlePath(t), c, usual)
			_, large, largeKiB := stress(t, heddlePath(t), c, 10*usual)
			t.Logf("%v and %v; %d and %d KiB", small, large, smallKiB, largeKiB)
			if large > most*small || largeKiB > 10*smallKiB {
				t.Error("it grows faster than the count")
			}
		})
	}
}

func TestStressFlatMemory(t *testing.T) {
	output, cpu, _ := stress(t, heddlePath(t), "churn", 1e6)
	var resident []int
	for word := range strings.FieldsSeq(output) {
		kib, err := strconv.Atoi(word)
		check(t, err)
		resident = append(resident, kib)
	}
	t.Logf("%v; KiB after each tenth: %v", cpu, resident)
	// It wanders as Go collects. A leak of 16 bytes a round would show.
	const slackKiB = 8 << 10
	if early, late := slices.Min(resident[1:4]), slices.Min(resident[7:]); late > early+slackKiB {
		t.Errorf("it grew from %d to %d KiB", early, late)
	}
}

// A graph of this length is too deep for recursion.
func TestStressLongGraph(t *testing.T) { stress(t, heddlePath(t), "graph_chain", 2e6) }

func TestStressUnderTheRaceDetector(t *testing.T) {
	folder := t.TempDir()
	command := writeProgram(t, filepath.Join(folder, "bin", "heddle"), readFile(t, heddlePath(t)))
	check(t, os.CopyFS(filepath.Join(folder, "lib"), os.DirFS(inRoot("lib"))))
	core := filepath.Join(folder, "lib", "heddle", "libheddle.so")
	if output, err := exec.Command("go", "build", "-race", "-buildvcs=false", "-buildmode=c-shared", "-o", core, inRoot("cmd", "libheddle")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	stress(t, command, "churn", 1e6)
	for _, c := range []string{"streams", "events", "graph_fan"} {
		stress(t, command, c, 2000)
	}
}
