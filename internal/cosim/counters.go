package cosim

import (
	"fmt"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// counters are a GPU's totals, by name.
type counters struct {
	totals  map[string]int64
	changed bool
}

func newCounters(m *gpu.Model) counters {
	c := counters{totals: map[string]int64{
		"clock_mhz": int64(m.SM.ClockMHz), "kernels": 0, "kernel_cycles": 0, "copies": 0, "copy_cycles": 0, "copy_bytes": 0,
		"differing_outputs": 0,
	}}
	for i := range len(stats.Counters{}) {
		c.totals[stats.Counter(i).String()] = 0
	}
	return c
}

func (c *counters) add(name string, n int64) {
	c.totals[name] += n
	c.changed = true
}

// Counter returns a total.
func (c *counters) Counter(name string) (int64, error) {
	total, ok := c.totals[name]
	if !ok {
		return 0, fmt.Errorf("there is no counter %q", name)
	}
	return total, nil
}

// tally counts results on their way to another recorder.
type tally struct {
	timing.Recorder
	*counters
}

func (t tally) Kernel(k *stats.Kernel) {
	t.add("kernels", 1)
	t.add("kernel_cycles", k.Cycles)
	for i, n := range k.Counters {
		t.add(stats.Counter(i).String(), n)
	}
	t.Recorder.Kernel(k)
}

func (t tally) Transfer(x *stats.Transfer) {
	t.add("copies", 1)
	t.add("copy_cycles", x.Cycles)
	t.add("copy_bytes", int64(x.Bytes))
	t.Recorder.Transfer(x)
}
