package analysis

import (
	"math"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Limits are tested on whole kernels, in tests/report_test.go.

func v100(t *testing.T) *gpu.Model {
	t.Helper()
	m, err := gpu.Load("v100")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// launch fills a V100 for some cycles, with its 320 issue slots a cycle in the given percentages.
func launch(name string, start, cycles int64, slots map[stats.Counter]int64) *stats.Kernel {
	k := &stats.Kernel{Name: name, Cycles: cycles, Grid: [3]uint32{640, 1, 1}, Block: [3]uint32{256, 1, 1}}
	k.Start, k.Occupancy = start, stats.Occupancy{Theoretical: 1, BlocksPerSM: 8, Limit: "threads"}
	for counter, percent := range slots {
		k.Counters[counter] = cycles * 320 * percent / 100
	}
	return k
}

func TestTimeIsCountedOnce(t *testing.T) {
	totals := NewTotals(v100(t))
	totals.AddTransfer(&stats.Transfer{Place: stats.Place{Start: 1000}, Cycles: 300})
	totals.AddLaunch(launch("b", 1250, 250, nil))
	totals.AddLaunch(launch("a", 1200, 100, nil))
	totals.AddTransfer(&stats.Transfer{Place: stats.Place{Start: 1900}, Cycles: 50})
	other := launch("a", 1200, 7, nil)
	other.Process = 1
	totals.AddLaunch(other)
	totals.Finish()
	if want := (Time{Kernels: 307, Transfers: 250, Idle: 400, Devices: 2}); totals.Time != want {
		t.Errorf("got %+v, want %+v", totals.Time, want)
	}
	if b, a := totals.Kernels[0], totals.Kernels[1]; totals.KernelCycles() != 357 || a.Launches != 2 || a.overlap != 50 || b.overlap != 50 {
		t.Errorf("%d cycles; %d launches of a; overlaps of %d and %d", totals.KernelCycles(), a.Launches, a.overlap, b.overlap)
	}
}

func TestLaunchesKeepTheirOwnLimits(t *testing.T) {
	totals := NewTotals(v100(t))
	for i := range int64(4) {
		totals.AddLaunch(launch("reduce", 3000*i, 2500, map[stats.Counter]int64{stats.StallLaunch: 90}))
	}
	totals.AddLaunch(launch("reduce", 20000, 30000, map[stats.Counter]int64{stats.StallBarrier: 80}))
	totals.Finish()
	k := totals.Kernels[0]
	if len(k.Cases) != 2 || k.Limit() != Barriers || k.Cases[1].Limit != LaunchOverhead {
		t.Fatalf("%d cases, and the limit is %v", len(k.Cases), k.Limit())
	}
	for _, want := range []string{"barriers in 80% of", "1 of its 5 launches", "75% of its time"} {
		if !strings.Contains(k.Verdict(), want) {
			t.Errorf("%q lacks %q", k.Verdict(), want)
		}
	}
	if got, want := k.Cases[1].Verdict(), "Setup takes 1.47 µs of a launch's 1.63 µs (90%)"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWaitingForAnotherKernelIsNoImbalance(t *testing.T) {
	for start, want := range map[int64]Limit{0: OtherKernels, 50000: Imbalance} {
		totals := NewTotals(v100(t))
		totals.AddLaunch(launch("first", 0, 40000, map[stats.Counter]int64{stats.MachineInstructions: 90}))
		totals.AddLaunch(launch("second", start, 50000, map[stats.Counter]int64{stats.StallIdle: 85}))
		if totals.Finish(); totals.Kernels[0].Limit() != want {
			t.Errorf("from cycle %d the limit is %v, want %v", start, totals.Kernels[0].Limit(), want)
		}
	}
}

func TestEveryLimitHasItsWords(t *testing.T) {
	for limit := range limitCount {
		c := Case{Sum: sumOf(launch("k", 0, 1000, nil), v100(t)), Limit: limit}
		if text := c.Verdict(); limit.String() == "" || limit.Advice() == "" || !strings.HasSuffix(text, ".") || strings.Contains(text, "%!") || strings.Contains(text, "NaN") {
			t.Errorf("limit %d, %v: %s", limit, limit, text)
		}
	}
}

// The V100's data sheet gives 15.7, 7.8 and 125 TFLOP/s. Halves go at twice the rate of singles.
func TestPeaksAreThePublishedOnes(t *testing.T) {
	want := map[string]float64{"FP32": 15.7e12, "FP64": 7.8e12, "FP16": 31.4e12, "Tensor": 125e12}
	for _, peak := range ArithmeticPeaks(v100(t)) {
		if math.Abs(peak.PerSecond/want[peak.Label]-1) > 0.01 {
			t.Errorf("%s is %g", peak.Label, peak.PerSecond)
		}
	}
}

func TestWords(t *testing.T) {
	for _, pair := range [][2]string{
		{Duration(999.7e-9), "1 µs"}, {Duration(0.012345), "12.3 ms"}, {Duration(4000), "4,000 s"}, {Duration(0), "0 ns"},
		{Bandwidth(898.048e9), "898 GB/s"}, {Capacity(6 << 20), "6 MiB"}, {Capacity(1536), "1.5 KiB"}, {Flops(15.67e12), "15.7 TFLOP/s"},
		{Percent(0), "0%"}, {Percent(0.004), "<1%"}, {Percent(0.666), "67%"}, {Count(-123456), "-123,456"}, {Count(1000), "1,000"},
		{Plural(1, "launch"), "1 launch"}, {Plural(2, "launch"), "2 launches"}, {Number(0.00123456), "0.00123"},
		{Brief("a::b", 4), "a::b"}, {Brief("cub::detail::Sort<cub::Policy<int>::Hub>", 30), "Sort<Policy<int>::Hub>"}, {Brief("größenwahn", 7), "größ..."},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}
