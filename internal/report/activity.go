package report

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// maxSteps bounds the steps of a chart of activity. Shorter ones show only bursts.
const maxSteps = 32

// step is one or more samples in a row.
type step struct {
	stats.Sample
	cycles int64
}

// activity is a launch's time after setup.
type activity struct {
	model *gpu.Model
	steps []step
	edges []float64 // the start and the end of each step
	unit  string
}

// activityCharts plots a launch's issue slots, the load on its units, and its warps.
func activityCharts(k *stats.Kernel, m *gpu.Model) []*chart {
	if len(k.Samples) == 0 {
		return nil
	}
	unit, perSecond := timeUnit(analysis.Seconds(m, k.Cycles))
	a := activity{model: m, unit: unit}
	from := min(k.Counters[stats.StallLaunch]/analysis.Partitions(m), k.Samples[0].Cycle)
	shortest := (k.Cycles - from) / maxSteps
	var sum stats.Counters
	for i, s := range k.Samples {
		if sum.Add(&s.Counters); s.Cycle-from > shortest || i == len(k.Samples)-1 {
			s.Counters, sum = sum, stats.Counters{}
			a.steps = append(a.steps, step{s, max(s.Cycle-from, 1)})
			a.edges, from = append(a.edges, analysis.Seconds(m, from)*perSecond, analysis.Seconds(m, s.Cycle)*perSecond), s.Cycle
		}
	}
	return []*chart{a.slots(), a.loads(), a.warps()}
}

func (a *activity) chart(title string) *chart {
	return newChart(title, a.unit+" from the launch's turn", linearAxis(a.edges[len(a.edges)-1]), steppedAxis(100))
}

func (a *activity) slots() *chart {
	tops := make([][]float64, len(slotGroups))
	for i := range a.steps {
		s := &a.steps[i]
		// A stall is counted when it ends, so a step can have more than its share of slots.
		var top float64
		for n, group := range slotStack(&s.Counters, float64(max(s.cycles*analysis.Partitions(a.model), analysis.Cost(&s.Counters)))) {
			top += 100 * group.Share
			tops[n] = append(tops[n], top, top)
		}
	}
	c := a.chart("Issue slots, %")
	for n, group := range slices.Backward(slotGroups[:]) {
		if n == 0 || !slices.Equal(tops[n], tops[n-1]) {
			c.line("area "+group.Class, a.edges, tops[n])
			c.legend(group.Class, group.Label)
		}
	}
	slices.Reverse(c.Legend)
	return c.draw()
}

func (a *activity) loads() *chart {
	shares := make([]map[string]float64, len(a.steps))
	for i := range a.steps {
		shares[i] = analysis.Utilization(a.model, a.steps[i].cycles, &a.steps[i].Counters)
	}
	c := a.chart("Load, % of peak")
	plot := func(label, class string, keys ...string) {
		// Work is counted as it joins a queue, so what does not fit in a step is done in the next.
		var queued float64
		var ys []float64
		for i := range a.steps {
			var busiest float64
			for _, key := range keys {
				busiest = max(busiest, shares[i][key])
			}
			cycles := float64(a.steps[i].cycles)
			done := min(queued+busiest*cycles, cycles)
			queued, ys = queued+busiest*cycles-done, append(ys, 100*done/cycles, 100*done/cycles)
		}
		c.line(class, a.edges, ys)
		c.legend(class, label)
	}
	plot("DRAM", "queue", "dram")
	plot("L2", "global", "l2")
	plot("L1 and shared", "sync", "l1")
	plot("Busiest arithmetic", "math", "int", "fp16", "fp32", "fp64", "sfu", "tensor")
	return c.draw()
}

func (a *activity) warps() *chart {
	xs, ys := []float64{a.edges[0]}, []float64{0}
	for i := range a.steps {
		xs = append(xs, a.edges[2*i+1])
		ys = append(ys, 100*stats.Ratio(int64(a.steps[i].Warps)*simt.WarpSize, int64(a.model.SM.Count*a.model.SM.MaxThreads)))
	}
	c := a.chart("Resident warps, % of the GPU's")
	c.line("area cool", xs, ys)
	return c.draw()
}
