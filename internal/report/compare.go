package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

type comparisonPage struct {
	Runs      []comparedRun
	Settings  []tableRow // those that differ
	Kernels   []comparedKernel
	Unlisted  int
	Rooflines []*chart

	unlike bool // no kernel is in every run
}

type comparedRun struct {
	*results.Summary
	Label, Class, CommandLine string
	Launches                  int
	Time, Whole, Speed        string
	Share                     float64

	seconds float64
}

func (r *comparedRun) name() string { return ending(r.Label, 60) }

type tableRow struct {
	Label string
	Cells []cell
}

type cell struct{ Value, Change string }

// comparedKernel is one kernel in each of the runs.
type comparedKernel struct {
	Name    string
	Sides   []side
	Legend  []bar
	Metrics []tableRow
}

// side is a kernel in one run, which may not have it.
type side struct {
	*analysis.Kernel
	Run         *comparedRun
	Time, Speed string
	Stack       []bar
}

// OfRuns returns a page that compares runs with the first. Each has a label.
func OfRuns(runs []*results.Summary, labels []string) *Page {
	p := &comparisonPage{}
	var longest float64
	for i, s := range runs {
		run := comparedRun{Summary: s, Label: labels[i], Class: colour(i), CommandLine: commandLine(s.Command)}
		run.seconds = s.KernelSeconds()
		run.Time, run.Whole = analysis.Duration(run.seconds), analysis.Duration(analysis.Seconds(s.Totals.Model, s.Time.Total()))
		for _, k := range s.Kernels {
			run.Launches += k.Launches
		}
		p.Runs, longest = append(p.Runs, run), max(longest, run.seconds)
	}
	for i := range p.Runs {
		run := &p.Runs[i]
		run.Share, run.Speed = run.seconds/cmp.Or(longest, 1), speedUp(p.Runs[0].seconds, run.seconds)
	}
	p.compareSettings()
	p.compareKernels()
	return &Page{Headline: p.headline(), template: "comparison.html", body: p}
}

func speedUp(before, after float64) string {
	if before <= 0 || after <= 0 {
		return ""
	}
	return fmt.Sprintf("%.2f×", before/after)
}

func (p *comparisonPage) headline() string {
	first := &p.Runs[0]
	for _, run := range p.Runs {
		if run.seconds == 0 {
			return run.name() + " has no simulated kernel."
		}
	}
	best := slices.MinFunc(p.Runs[1:], func(a, b comparedRun) int { return cmp.Compare(a.seconds, b.seconds) })
	fast, slow := &best, first
	if fast.seconds > slow.seconds {
		fast, slow = slow, fast
	}
	text := fmt.Sprintf("%s is %s as fast as %s: its kernels take %s against %s.", fast.name(), speedUp(slow.seconds, fast.seconds), slow.name(), fast.Time, slow.Time)
	if speedUp(slow.seconds, fast.seconds) == speedUp(1, 1) {
		text = fmt.Sprintf("%s is as fast as %s: the kernels of each take %s.", best.name(), first.name(), first.Time)
	}
	switch {
	case slices.ContainsFunc(p.Runs, func(r comparedRun) bool { return r.Partial }):
		text += " But a run is partial."
	case p.unlike:
		text += " But no kernel is in every run."
	case best.Launches != first.Launches:
		text += " Their numbers of launches differ."
	}
	return text
}

func (p *comparisonPage) compareSettings() {
	var settings []map[string]string
	keys := map[string]string{}
	for _, run := range p.Runs {
		settings = append(settings, flatten(run.Config))
		maps.Copy(keys, settings[len(settings)-1])
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		row := tableRow{Label: key}
		for _, values := range settings {
			row.Cells = append(row.Cells, cell{Value: values[key]})
		}
		if slices.ContainsFunc(row.Cells, func(c cell) bool { return c != row.Cells[0] }) {
			p.Settings = append(p.Settings, row)
		}
	}
}

func incomplete(match []*analysis.Kernel) bool { return slices.Contains(match, nil) }

// matchKernels pairs kernels by name. If that leaves each run with one over, those are versions of one another.
func matchKernels(runs []comparedRun) (matches [][]*analysis.Kernel) {
	type key struct {
		name string
		nth  int // of that name in its run, as in two modules
	}
	index := map[key]int{}
	for i, run := range runs {
		seen := map[string]int{}
		for _, k := range run.Kernels {
			n, ok := index[key{k.Name, seen[k.Name]}]
			if !ok {
				n, matches = len(matches), append(matches, make([]*analysis.Kernel, len(runs)))
				index[key{k.Name, seen[k.Name]}] = n
			}
			matches[n][i] = k
			seen[k.Name]++
		}
	}
	over := make([]*analysis.Kernel, len(runs))
	for _, match := range matches {
		for i, k := range match {
			if k != nil && incomplete(match) {
				if over[i] != nil {
					return matches
				}
				over[i] = k
			}
		}
	}
	if incomplete(over) {
		return matches
	}
	return append(slices.DeleteFunc(matches, incomplete), over)
}

func (p *comparisonPage) compareKernels() {
	longest := func(match []*analysis.Kernel) (seconds float64) {
		for _, k := range match {
			if k != nil {
				seconds = max(seconds, k.Seconds())
			}
		}
		return seconds
	}
	matches := matchKernels(p.Runs)
	p.unlike = !slices.ContainsFunc(matches, func(match []*analysis.Kernel) bool { return !incomplete(match) })
	slices.SortStableFunc(matches, func(a, b []*analysis.Kernel) int { return cmp.Compare(longest(b), longest(a)) })
	p.Unlisted = max(len(matches)-maxDetailed, 0)
	var dots []rooflineDot
	for n, match := range matches[:len(matches)-p.Unlisted] {
		c := comparedKernel{Metrics: compareMetrics(match)}
		var names []string
		var all stats.Counters
		for i, k := range match {
			s := side{Kernel: k, Run: &p.Runs[i]}
			if k != nil {
				// A bar's length is its time, so slots are measured by the longest.
				s.Stack = withoutEmpty(slotStack(&k.Counters, float64(k.Cycles*analysis.Partitions(k.Model))*longest(match)/k.Seconds()))
				if s.Time = analysis.Duration(k.Seconds()); i > 0 && match[0] != nil {
					s.Speed = speedUp(match[0].Seconds(), k.Seconds())
				}
				if !slices.Contains(names, brief(k.Demangled)) {
					names = append(names, brief(k.Demangled))
				}
				if all.Add(&k.Counters); n == 0 {
					dots = append(dots, rooflineDot{&k.Sum, s.Run.name(), s.Run.Class, ""})
				}
			}
			c.Sides = append(c.Sides, s)
		}
		c.Name, c.Legend = strings.Join(names, " → "), withoutEmpty(slotStack(&all, 1))
		p.Kernels = append(p.Kernels, c)
	}
	if len(p.Settings) == 0 { // or else they have different roofs
		p.Rooflines = rooflines(p.Runs[0].Totals.Model, dots)
	}
}

// compareMetrics returns the measures that any of the kernels has, with how each differs from the first. A ratio of
// nothing to nothing is left blank.
func compareMetrics(match []*analysis.Kernel) (rows []tableRow) {
	add := func(label string, format func(float64) string, of func(k *analysis.Kernel) float64) {
		row, used := tableRow{Label: label, Cells: make([]cell, len(match))}, false
		for i, k := range match {
			if k == nil {
				continue
			}
			value := of(k)
			if math.IsNaN(value) {
				continue
			}
			row.Cells[i].Value, used = format(value), used || value != 0
			if match[0] != nil && value > 0 && of(match[0]) > 0 && math.Abs(math.Log(value/of(match[0]))) > 0.1 {
				row.Cells[i].Change = fmt.Sprintf("%+.0f%%", 100*(value/of(match[0])-1))
			}
		}
		if used {
			rows = append(rows, row)
		}
	}
	count := func(label string, format func(float64) string, of func(c *stats.Counters) int64) {
		add(label, format, func(k *analysis.Kernel) float64 { return float64(of(&k.Counters)) })
	}
	ratio := func(label string, format func(float64) string, part, whole stats.Counter) {
		add(label, format, func(k *analysis.Kernel) float64 { return float64(k.Counters[part]) / float64(k.Counters[whole]) })
	}
	add("Launches", analysis.Number, func(k *analysis.Kernel) float64 { return float64(k.Launches) })
	add("Cycles", analysis.Number, func(k *analysis.Kernel) float64 { return float64(k.Cycles) })
	count("Warp instructions", analysis.Number, func(c *stats.Counters) int64 { return c[stats.WarpInstructions] })
	count("Floating-point operations", analysis.Number, analysis.Operations)
	ratio("Active lanes", analysis.Number, stats.ActiveLanes, stats.WarpInstructions)
	add("Achieved occupancy", analysis.Percent, (*analysis.Kernel).Occupancy)
	add("Registers", analysis.Number, func(k *analysis.Kernel) float64 { return float64(k.Longest.Resources.Registers) })
	ratio("Sectors a global request", analysis.Number, stats.GlobalSectors, stats.GlobalRequests)
	ratio("Cycles a shared request", analysis.Number, stats.SharedCycles, stats.SharedRequests)
	ratio("L1 read hits", analysis.Percent, stats.L1ReadHits, stats.L1ReadSectors)
	ratio("L2 read hits", analysis.Percent, stats.L2ReadHits, stats.L2ReadSectors)
	count("L2 traffic", analysis.Bytes, analysis.L2Bytes)
	count("DRAM traffic", analysis.Bytes, analysis.DRAMBytes)
	return rows
}
