package report

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// activity plots a launch's samples: its issue slots, the load on its units, and its warps.
func activity(k *stats.Kernel, m *gpu.Model) []*chart {
	if len(k.Samples) == 0 {
		return nil
	}
	unit, perSecond := timeUnit(analysis.Seconds(m, k.Cycles))
	at := func(cycle int64) float64 { return analysis.Seconds(m, cycle) * perSecond }
	over := func(title string, y axis) *chart {
		return newChart(title, unit+" from the launch's turn", linearAxis(at(k.Cycles)), y)
	}
	slots, loads := over("Issue slots, %", steppedAxis(100)), over("Load, % of peak", steppedAxis(100))
	warps := over("Resident warps, % of the GPU's", steppedAxis(100))

	loadLines := []struct {
		bar
		keys []string
	}{
		{bar{Label: "DRAM", Class: "queue"}, []string{"dram"}}, {bar{Label: "L2", Class: "global"}, []string{"l2"}},
		{bar{Label: "L1 and shared", Class: "sync"}, []string{"l1"}},
		{bar{Label: "Busiest arithmetic", Class: "math"}, []string{"int", "fp16", "fp32", "fp64", "sfu", "tensor"}},
	}
	// Each sample is a step, from the end of the one before it.
	var xs []float64
	stacked, loaded := make([][]float64, len(slotGroups)), make([][]float64, len(loadLines))
	from := min(k.Counters[stats.StallLaunch]/analysis.Partitions(m), k.Samples[0].Cycle)
	ends, resident := []float64{at(from)}, []float64{0}
	for i := range k.Samples {
		s := &k.Samples[i]
		xs = append(xs, at(from), at(s.Cycle))
		// A stall is counted when it ends, so a sample can have more than its share of slots.
		var top float64
		for n, group := range slotStack(&s.Counters, float64(max((s.Cycle-from)*analysis.Partitions(m), analysis.Cost(&s.Counters)))) {
			top += 100 * group.Share
			stacked[n] = append(stacked[n], top, top)
		}
		shares := analysis.Utilization(m, s.Cycle-from, &s.Counters)
		for n, line := range loadLines {
			var load float64
			for _, key := range line.keys {
				load = max(load, 100*shares[key])
			}
			loaded[n] = append(loaded[n], load, load)
		}
		ends, resident = append(ends, at(s.Cycle)), append(resident, 100*stats.Ratio(int64(s.Warps)*32, int64(m.SM.Count*m.SM.MaxThreads)))
		from = s.Cycle
	}
	for n, group := range slices.Backward(slotGroups[:]) {
		if n == 0 || !slices.Equal(stacked[n], stacked[n-1]) {
			slots.line("area "+group.Class, xs, stacked[n])
			slots.legend(group.Class, group.Label)
		}
	}
	slices.Reverse(slots.Legend)
	for n, line := range loadLines {
		loads.line(line.Class, xs, loaded[n])
		loads.legend(line.Class, line.Label)
	}
	warps.line("area cool", ends, resident)
	return []*chart{slots.draw(), loads.draw(), warps.draw()}
}
