package gpgpusim

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/gpu"
)

func imported(t *testing.T, text string) (*Imported, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gpgpusim.config")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Import(path)
}

const sample = `# a small GPU
-gpgpu_n_clusters 99
-gpgpu_n_clusters 6   # the later wins
-gpgpu_n_mem 3 -gpgpu_n_sub_partition_per_mchannel 2
-gpgpu_clock_domains 1000.0:500.0:800.0:900.0
-gpgpu_kernel_launch_latency 4000
-gpgpu_max_cycle 123456
-gpgpu_scheduler lrr
-gpgpu_num_sp_units 2
-ptx_opcode_latency_fp 6,6,6,6,6
-ptx_opcode_initiation_fp 2,2,2,2,4
-gpgpu_shmem_size 32768
-gpgpu_adaptive_cache_config 1
-gpgpu_unified_l1d_size 64
-gpgpu_shmem_option 0,16,32
-gpgpu_cache:dl1 S:4:128:64,F:T:m:N:L,A:100:8,16:0,32
-gpgpu_cache:dl2 S:32:128:24,L:B:m:L:P,A:192:4,32:0,64
-gpgpu_dram_buswidth 16
-gpgpu_dram_scheduler 0
-gpgpu_dram_timing_opt "nbk=8:CCD=1:RRD=3:RCD=11:RAS=28:RP=13:RC=41:
                        CL=14:WL=2:CDLR=3:WR=10:nbkgrp=2:CCDL=2:RTPL=3"
-power_simulation_enabled 1
-visualizer_enabled 0
-made_up -1
`

func TestImport(t *testing.T) {
	got, err := imported(t, "\ufeff"+strings.ReplaceAll(sample, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	m := got.Model
	for what, holds := range map[string]bool{
		"SMs":       m.SM.Count == 6 && m.Issue.Scheduler == "lrr" && m.Pipeline.FP32 == gpu.Pipe{Latency: 6, Interval: 4},
		"clocks":    m.SM.ClockMHz == 1000 && m.Crossbar.ClockMHz == 500 && m.L2.ClockMHz == 800 && m.Memory.ClockMHz == 900,
		"launch":    m.Launch.SetupNS == 4000 && got.MaxCycles == 123456,
		"L1":        m.L1.Size == 64<<10 && m.L1.MSHRs == 100 && m.L1.Replacement == "fifo" && !m.L1.WriteAllocate,
		"carve-out": slices.Equal(m.SM.SharedSizes, []gpu.Size{0, 16 << 10, 32 << 10}),
		"L2":        m.L2.Slices == 6 && m.L2.Size == 6*32*128*24 && m.L2.Ways == 24 && m.L2.BytesPerCycle == 64,
		"DRAM":      m.DRAM.Channels == 3 && m.Memory.BusBits == 384 && m.DRAM.Scheduler == "fcfs",
		"timing":    m.DRAM.Banks == 8 && m.DRAM.BankGroups == 2 && m.DRAM.RCD == 11 && m.DRAM.RP == 13 && m.DRAM.CL == 14,
	} {
		if !holds {
			t.Errorf("the %s are wrong in %+v", what, m)
		}
	}
	var names []string
	for _, line := range got.Ignored {
		names = append(names, strings.Fields(line)[0])
	}
	want := []string{"-ptx_opcode_initiation_fp", "-gpgpu_cache:dl1", "-gpgpu_cache:dl2", "-power_simulation_enabled", "-made_up"}
	if !slices.Equal(names, want) {
		t.Errorf("not honoured: %q, want %v", got.Ignored, want)
	}
}

func TestBareDRAMTimings(t *testing.T) {
	got, err := imported(t, "-gpgpu_compute_capability_major 8\n-gpgpu_dram_timing_opt 16:2:6:12:28:12:40:12:4:5:12")
	if err != nil {
		t.Fatal(err)
	}
	if d := got.Model.DRAM; d.RRD != 6 || d.WR != 12 || d.BankGroups != 1 || got.Model.SM.Count != 108 {
		t.Errorf("got %+v", got.Model)
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "no options",
		"\ngpgpu_n_clusters 4":                 "config:2: expected an option",
		"-gpgpu_n_clusters four":               "config:1: -gpgpu_n_clusters four: expected a number",
		"-gpgpu_n_clusters":                    "expected a number",
		"# old line ends\r-gpgpu_n_clusters x": "config:2: -gpgpu_n_clusters x",
		"-a \"" + strings.Repeat("b ", 5000):   "over the limit of 4096",
		"-gpgpu_n_clusters 0":                  "sm.count = 0 is impossible",
		"-gpgpu_clock_domains 1:2":             "expected 4 numbers",
		"-gpgpu_clock_domains 0:0:0:0":         "is impossible",
		"-gpgpu_cache:dl1 S:4:128":             "expected none, or a string",
		"-gpgpu_dram_timing_opt \"nbk=16:\n":   "no closing quote",
	} {
		if _, err := imported(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFileForBalarHasNoMemoryOfItsOwn(t *testing.T) {
	got, err := imported(t, "-gpgpu_n_mem 0 -gpgpu_dram_buswidth 16 -gpgpu_cache:dl1 none")
	if err != nil {
		t.Fatal(err)
	}
	if m := got.Model; m.DRAM.Channels != 32 || m.Memory.BusBits != 4096 || !m.L1.Bypass || len(got.Ignored) != 1 {
		t.Errorf("got %+v, without %q", m.DRAM, got.Ignored)
	}
}
