package report

import (
	"fmt"
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const giga = 1e9

// rooflineDot is a kernel on a roofline.
type rooflineDot struct {
	*analysis.Sum
	label, class, link string
}

// roofline plots the rate of some work against how much of it there is to a byte.
type roofline struct {
	title, work string
	count       func(*stats.Counters) int64
	rate        func(perSecond float64) string
	ceilings    []analysis.Peak
}

// rooflines returns that of floating-point operations, if any kernel does them, and that of instructions.
func rooflines(m *gpu.Model, dots []rooflineDot) (charts []*chart) {
	flops := roofline{title: "GFLOP/s", work: "FLOP", count: analysis.Operations, rate: analysis.Flops}
	for _, peak := range analysis.ArithmeticPeaks(m) {
		if slices.ContainsFunc(dots, func(d rooflineDot) bool { return d.Counters[peak.Counter] > 0 }) {
			flops.ceilings = append(flops.ceilings, peak)
		}
	}
	issue := roofline{
		title: "Billions of instructions issued a second", work: "instructions",
		count:    func(c *stats.Counters) int64 { return c[stats.MachineInstructions] },
		rate:     func(rate float64) string { return analysis.Number(rate/giga) + " billion/s" },
		ceilings: []analysis.Peak{{Label: "Issue", PerSecond: float64(analysis.Partitions(m)) / analysis.Seconds(m, 1)}},
	}
	for _, r := range []roofline{flops, issue} {
		working := slices.DeleteFunc(slices.Clone(dots), func(d rooflineDot) bool { return r.count(&d.Counters) <= 0 })
		if len(working) > 0 && len(r.ceilings) > 0 {
			charts = append(charts, r.draw(m, working))
		}
	}
	return charts
}

type memoryRoof struct {
	name, class string
	bytes       func(*stats.Counters) int64
	peak        float64
}

func (r roofline) draw(m *gpu.Model, dots []rooflineDot) *chart {
	roofs := []memoryRoof{{"L2", "hollow", analysis.L2Bytes, analysis.L2Peak(m)}, {"DRAM", "solid", analysis.DRAMBytes, float64(m.DRAMBytesPerSecond())}}
	var top float64
	var rates []float64
	for _, ceiling := range r.ceilings {
		top, rates = max(top, ceiling.PerSecond), append(rates, ceiling.PerSecond)
	}
	intensities := []float64{top / roofs[0].peak / 10, top / roofs[1].peak * 5}
	// A kernel that moves almost nothing goes to the right edge, so that it does not squeeze the rest.
	intensity := func(d rooflineDot, roof memoryRoof) float64 {
		return min(stats.Ratio(r.count(&d.Counters), max(roof.bytes(&d.Counters), 1)), top/roofs[1].peak*100)
	}
	for _, d := range dots {
		rates = append(rates, d.PerSecond(r.count(&d.Counters)))
		intensities = append(intensities, intensity(d, roofs[0]), intensity(d, roofs[1]))
	}
	bottom := min(slices.Min(rates)/1.5, top/20)
	c := newChart(r.title, r.work+" for each byte moved", logAxis(slices.Min(intensities)/1.2, slices.Max(intensities)), logAxis(bottom/giga, 1.5*slices.Max(rates)/giga))
	c.Width, c.Height = 460, 280
	left, right, floor := c.x.least(), c.x.most(), c.y.least()*giga
	for _, roof := range roofs {
		from := max(left, floor/roof.peak)
		c.line("roof "+roof.class, []float64{from, top / roof.peak}, []float64{from * roof.peak / giga, top / giga})
		c.legend("roof "+roof.class, fmt.Sprintf("%s, %s", roof.name, analysis.Bandwidth(roof.peak)))
	}
	for _, ceiling := range r.ceilings {
		y := ceiling.PerSecond / giga
		c.line("roof", []float64{ceiling.PerSecond / max(roofs[0].peak, roofs[1].peak), right}, []float64{y, y})
		c.mark(right, y, mark{Label: ceiling.Label + " " + r.rate(ceiling.PerSecond)})
	}
	for _, d := range slices.Backward(dots) { // the longest on top
		done := r.count(&d.Counters)
		for _, roof := range roofs {
			x, moved := intensity(d, roof), roof.bytes(&d.Counters)
			if x < stats.Ratio(done, max(moved, 1)) {
				x = right
			}
			c.mark(x, d.PerSecond(done)/giga, mark{Class: roof.class + " " + d.class, Link: d.link, Help: fmt.Sprintf("%s\n%s\n%s %s, and %s at %s",
				d.label, r.rate(d.PerSecond(done)), analysis.Count(done), r.work, analysis.Bytes(float64(moved)), roof.name)})
		}
	}
	for _, d := range dots {
		if d.class != "rest" && (len(dots) > 1 || d.link != "") {
			c.legend(d.class, d.label)
		}
	}
	return c.draw()
}
