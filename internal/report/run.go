package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// A page stays quick by giving only the longest kernels a row, and fewer still their views.
const (
	maxRows     = 1000
	maxDetailed = 40
)

type runPage struct {
	*results.Summary
	CommandLine string
	Span        string // how its time is split, in a sentence
	Split       []bar
	Rows        []kernelRow
	Unlisted    int
	Details     []*kernelPage
	Timeline    *timeline
	Rooflines   []*chart
	Settings    []fact
}

type kernelRow struct {
	*analysis.Kernel
	ID    string // of its views, if it has them
	Class string
	Time  string
	Share float64
}

// OfRun returns the page of one run.
func OfRun(s *results.Summary) *Page {
	p := &runPage{Summary: s, CommandLine: commandLine(s.Command), Unlisted: max(len(s.Kernels)-maxRows, 0)}
	all := s.KernelCycles()
	var dots []rooflineDot
	ptx := ptxCache{run: s}
	for i, k := range s.Kernels[:min(len(s.Kernels), maxRows)] {
		row := kernelRow{Kernel: k, Class: colour(i), Time: analysis.Duration(k.Seconds()), Share: stats.Ratio(k.Cycles, all)}
		if i < maxDetailed {
			row.ID = fmt.Sprint("kernel-", i+1)
			p.Details = append(p.Details, newKernelPage(row, s.Source, &ptx))
			dots = append(dots, rooflineDot{&k.Sum, brief(k.Demangled), row.Class, "#" + row.ID})
		}
		p.Rows = append(p.Rows, row)
	}
	if len(s.Picked) == 0 { // or else the launches that are left out would pass for idle time
		p.Span, p.Split = splitTime(s.Totals)
	}
	p.Timeline, p.Rooflines = newTimeline(s.Totals, p.Rows), rooflines(s.Totals.Model, dots)
	settings := flatten(s.Config)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		p.Settings = append(p.Settings, fact{key, settings[key]})
	}
	return &Page{Headline: runHeadline(s.Totals), template: "run.html", body: p}
}

func runHeadline(t *analysis.Totals) string {
	if len(t.Kernels) == 0 {
		return "No kernel was simulated."
	}
	k := t.Kernels[0]
	share := ""
	if len(t.Kernels) > 1 {
		share = fmt.Sprintf(", %s of the kernels' time", analysis.Percent(stats.Ratio(k.Cycles, t.KernelCycles())))
	}
	return fmt.Sprintf("%s takes %s%s. Its limit is %s.", brief(k.Demangled), analysis.Duration(k.Seconds()), share, inSentence(k.Limit()))
}

func splitTime(t *analysis.Totals) (sentence string, parts []bar) {
	total := t.Time.Total()
	if total == 0 {
		return "", nil
	}
	part := func(label, class string, cycles int64) bar {
		return bar{Label: label, Class: class, Share: stats.Ratio(cycles, total), Value: analysis.Duration(analysis.Seconds(t.Model, cycles))}
	}
	parts = []bar{
		part("Kernels", "c0", t.Time.Kernels), part("Copies and fills alone", "rest", t.Time.Transfers), part("Waiting for commands", "idle", t.Time.Idle),
	}
	sentence = "From its first command to its last, the GPU takes "
	if t.Time.Devices > 1 {
		sentence = fmt.Sprintf("Added over %d devices or processes, the GPU takes ", t.Time.Devices)
	}
	sentence += part("", "", total).Value + "."
	switch {
	case t.Time.Transfers > max(t.Time.Kernels, t.Time.Idle):
		sentence += fmt.Sprintf(" Copies and fills take %s of that, more than the kernels.", analysis.Percent(parts[1].Share))
	case t.Time.Idle > t.Time.Kernels:
		sentence += fmt.Sprintf(" It waits for commands for %s of that, longer than kernels run.", analysis.Percent(parts[2].Share))
	}
	if all := t.KernelCycles(); stats.Ratio(all, t.Time.Kernels) > 1.01 {
		sentence += fmt.Sprintf(" Launches overlap, so their own times add up to %s.", part("", "", all).Value)
	}
	return sentence, parts
}

// commandLine shows where a command's arguments end.
func commandLine(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			words[i] = fmt.Sprintf("%q", word)
		}
	}
	return strings.Join(words, " ")
}

// flatten gives a model's values by their dotted keys.
func flatten(tree map[string]any) map[string]string {
	flat, values := map[string]any{}, map[string]string{}
	gpu.Flatten("", tree, flat)
	for key, value := range flat {
		text, _ := json.Marshal(value) // it came from JSON or TOML
		values[key] = strings.ReplaceAll(string(text), `"`, "")
	}
	return values
}
