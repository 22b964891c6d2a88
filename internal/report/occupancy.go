package report

import (
	"fmt"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
)

type occupancyView struct {
	Sentence     string
	Warps, Rooms []bar
	Charts       []*chart
}

func newOccupancyView(s *analysis.Sum) occupancyView {
	m, o, r := s.Model, &s.Longest.Occupancy, &s.Longest.Resources
	warps := float64(m.SM.MaxThreads / simt.WarpSize)
	filled := func(label, class string, share float64) bar {
		return bar{Label: label, Class: class, Share: share, Value: fmt.Sprintf("%s, %s warps", analysis.Percent(share), analysis.Number(share*warps))}
	}
	v := occupancyView{
		Sentence: fmt.Sprintf("%s. The grid fills the GPU %s times.", s.OccupancyLimit(), analysis.Number(s.Waves())),
		Warps:    []bar{filled("Theoretical", "rest", o.Theoretical), filled("Achieved", "cool", o.Achieved)},
	}
	demand := gpu.Demand{Threads: int(s.BlockWarps()) * simt.WarpSize, Registers: r.Registers, Shared: r.SharedPerBlock}
	for _, resource := range []fact{
		{"threads", "Threads: " + shape(s.Longest.Block)}, {"registers", fmt.Sprintf("Registers: %d", r.Registers)},
		{"shared_memory", "Shared: " + analysis.Capacity(r.SharedPerBlock)}, {"blocks", "Block slots"},
	} {
		if room, ok := o.Limits[resource.Label]; ok {
			b := bar{Label: resource.Value, Class: "cool", Share: float64(room) / float64(m.SM.MaxBlocks), Value: analysis.Plural(int64(room), "block")}
			if room == o.BlocksPerSM {
				b.Class = "hot"
			}
			v.Rooms = append(v.Rooms, b)
		}
	}
	// vary plots the warps that an SM would hold if the launch asked for another amount of one thing.
	vary := func(title string, amount *int, step, most int, unit float64) {
		c := newChart("Warps that an SM holds", title, steppedAxis(float64(most)/unit), steppedAxis(warps))
		c.Height = 170
		holds := func() float64 { return float64(m.Occupancy(demand).Blocks() * demand.Threads / simt.WarpSize) }
		now := *amount
		c.mark(float64(now)/unit, holds(), mark{Class: "solid hot", Help: "This launch"})
		var xs, ys []float64
		for *amount = step; *amount <= most; *amount += step {
			if y := holds(); y > 0 {
				xs, ys = append(xs, float64(*amount-step)/unit, float64(*amount)/unit), append(ys, y, y)
			}
		}
		*amount = now
		c.line("cool", xs, ys)
		v.Charts = append(v.Charts, c.draw())
	}
	const points = 64
	registers, shared := (m.Thread.MaxRegisters+7)/8*8, max(int(m.Block.SharedOptIn), 1<<10)
	vary("threads in a block", &demand.Threads, simt.WarpSize, m.Block.MaxThreads, 1)
	vary("registers of a thread (from "+r.RegistersFrom+")", &demand.Registers, max(registers/points, 1), registers, 1)
	vary("shared memory of a block, in KiB", &demand.Shared, shared/points, shared, 1<<10)
	return v
}
