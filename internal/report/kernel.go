package report

import (
	"fmt"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// kernelPage has the views of one kernel. They sum its launches, but for those of one launch, which take Shown.
type kernelPage struct {
	kernelRow
	Shown         *analysis.Case
	Facts         []fact
	Loads, Stalls []bar
	Memory        []memoryStage
	Rooflines     []*chart
	Occupancy     occupancyView
	Activity      []*chart
	Code          codeView
}

func newKernelPage(row kernelRow, source results.Source, ptx *ptxCache) *kernelPage {
	k := &row.Sum
	p := &kernelPage{
		kernelRow: row, Shown: row.Cases[0], Stalls: stallBars(k), Memory: memoryStages(k), Code: newCodeView(row.Kernel, source, ptx),
		Rooflines: rooflines(k.Model, []rooflineDot{{k, brief(row.Demangled), row.Class, ""}}),
	}
	launch := p.Shown.Longest
	p.Occupancy, p.Activity = newOccupancyView(&p.Shown.Sum), activityCharts(launch, k.Model)
	p.Facts = []fact{
		{"Time", row.Time}, {"Cycles", analysis.Count(k.Cycles)}, {"Launches", analysis.Count(int64(k.Launches))},
		{"Grid", shape(launch.Grid)}, {"Block", shape(launch.Block)},
		{"Warp instructions", analysis.Count(k.Counters[stats.WarpInstructions])},
		{"Active lanes", fmt.Sprintf("%.1f of 32", 32*k.ActiveLanes())}, {"Occupancy", analysis.Percent(k.Occupancy())},
	}
	for i, load := range k.Loads() {
		if i == 0 || load.Share >= 0.001 {
			p.Loads = append(p.Loads, bar{Label: load.Label, Class: heat(load.Share), Share: load.Share, Value: analysis.Percent(load.Share)})
		}
	}
	return p
}

func heat(load float64) string {
	if load >= analysis.Saturated {
		return "hot"
	}
	return "cool"
}
