package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// maxCodeLines bounds the lines that ran in each pane. The cheapest are left out.
const maxCodeLines = 1000

// codeView is a kernel's source beside its PTX.
type codeView struct {
	Source, PTX []codeRow
	Legend      []bar
	Notes       []string
}

// codeRow is a line, or else a heading.
type codeRow struct {
	Heading          string
	Number           int
	Text, Cost, Help string
	Flags            string
	Stack            []bar
	Link             int // the same for a line of source and its PTX, from 1
	Costliest        bool
}

// ptxCache reads each module once.
type ptxCache struct {
	run   *results.Summary
	files map[string][]string
}

func (c *ptxCache) lines(name string) (lines []string, err error) {
	if c.files == nil {
		c.files = map[string][]string{}
	}
	if lines = c.files[name]; lines == nil {
		if lines, err = c.run.PTX(name); err == nil {
			c.files[name] = lines
		}
	}
	return lines, err
}

// costs sums the counters of instructions by where they are.
type costs map[stats.Position]*stats.Counters

func (c costs) add(at stats.Position, counters *stats.Counters) {
	if c[at] == nil {
		c[at] = new(stats.Counters)
	}
	c[at].Add(counters)
}

func byPlace(a, b stats.Position) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
}

// costliest returns the places that a pane shows, in the order of the text, and the greatest cost.
func (c costs) costliest() (places []stats.Position, greatest int64) {
	places = slices.SortedFunc(maps.Keys(c), func(a, b stats.Position) int {
		return cmp.Or(cmp.Compare(analysis.Cost(c[b]), analysis.Cost(c[a])), byPlace(a, b))
	})
	if places = places[:min(len(places), maxCodeLines)]; len(places) > 0 {
		greatest = analysis.Cost(c[places[0]])
	}
	slices.SortFunc(places, byPlace)
	return places, greatest
}

func newCodeView(k *analysis.Kernel, source results.Source, ptx *ptxCache) (v codeView) {
	bySource, byPTX, origins := costs{}, costs{}, map[int]*stats.Line{}
	var all stats.Counters
	for i := range k.Lines {
		line := &k.Lines[i]
		all.Add(&line.Counters)
		byPTX.add(stats.Position{Line: line.PTXLine}, &line.Counters)
		if origins[line.PTXLine] = line; line.Line > 0 {
			bySource.add(line.Position, &line.Counters)
		}
	}
	total := analysis.Cost(&all)
	v.Legend = withoutEmpty(slotStack(&all, 1))
	links := v.addSource(bySource, func(file string) map[int]string { return source.Of(k, file) }, total)

	text, err := ptx.lines(k.PTXFile)
	if err != nil {
		v.Notes = append(v.Notes, fmt.Sprintf("Only opcodes are shown, because the PTX cannot be read: %v.", err))
	}
	places, greatest := byPTX.costliest()
	for _, at := range places {
		row, origin := costRow(at.Line, byPTX[at], greatest, total), origins[at.Line]
		row.Text, row.Link = cmp.Or(origin.Opcode, "(implied)"), links[origin.Position]
		if at.Line > 0 && at.Line <= len(text) {
			row.Text = strings.Join(strings.Fields(text[at.Line-1]), " ")
			v.PTX = append(v.PTX, labelBefore(text, at.Line)...)
		}
		v.PTX = append(v.PTX, row)
	}
	if left := len(byPTX) - len(places); left > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("The cheapest %s are left out. A profile from heddle report --pprof has every line.", analysis.Plural(int64(left), "instruction")))
	}
	return v
}

// addSource returns the link of each line that it shows.
func (v *codeView) addSource(bySource costs, linesOf func(file string) map[int]string, total int64) map[stats.Position]int {
	links := map[stats.Position]int{}
	places, greatest := bySource.costliest()
	if len(places) == 0 {
		v.Notes = append(v.Notes, "Compile with -lineinfo to see the source.")
	}
	var last stats.Position // that has a row
	for i, at := range places {
		links[at] = i + 1
		text := linesOf(at.File)
		if at.File != last.File || i == 0 {
			v.Source, last = append(v.Source, codeRow{Heading: cmp.Or(at.File, "?")}), stats.Position{File: at.File}
			if text == nil {
				v.Source[len(v.Source)-1].Heading += " was not found: heddle report --source FOLDER looks for it there"
			}
		}
		end := at.Line + results.SourceContext
		if i+1 < len(places) && places[i+1].File == at.File {
			end = min(end, places[i+1].Line-1)
		}
		for n := max(at.Line-results.SourceContext, last.Line+1); n <= end; n++ {
			line, known := text[n]
			row := codeRow{Number: n}
			if n == at.Line {
				row = costRow(n, bySource[at], greatest, total)
				row.Link = links[at]
			} else if !known {
				continue
			}
			if last.Line > 0 && n > last.Line+1 && text != nil {
				v.Source = append(v.Source, codeRow{Text: "⋯"})
			}
			row.Text, last.Line = line, n
			v.Source = append(v.Source, row)
		}
	}
	return links
}

// labelBefore returns the label of a line of PTX, if only directives and blank lines come between.
func labelBefore(text []string, line int) []codeRow {
	for n := line - 1; n > 0; n-- {
		switch before := strings.TrimSpace(text[n-1]); {
		case strings.HasSuffix(before, ":"):
			return []codeRow{{Number: n, Text: before}}
		case before != "" && !strings.HasPrefix(before, ".loc") && !strings.HasPrefix(before, ".pragma"):
			return nil
		}
	}
	return nil
}

func costRow(number int, c *stats.Counters, greatest, total int64) codeRow {
	cost := analysis.Cost(c)
	row := codeRow{Number: number, Costliest: cost == greatest, Help: analysis.Plural(c[stats.WarpInstructions], "warp instruction")}
	if share := stats.Ratio(cost, total); share >= 0.0005 {
		row.Cost, row.Stack = fmt.Sprintf("%.1f%%", 100*share), withoutEmpty(slotStack(c, float64(greatest)))
		for counter, use := range slotUses {
			if part := stats.Ratio(c[counter], cost); part >= 0.01 {
				row.Help += fmt.Sprintf("\n%s: %s", use.label, analysis.Percent(part))
			}
		}
	}
	var flags []string
	if 4*analysis.WastedSectors(c) > c[stats.GlobalSectors] {
		flags = append(flags, analysis.Number(stats.Ratio(c[stats.GlobalSectors], c[stats.GlobalRequests]))+" sectors a request")
	}
	if 4*c[stats.SharedBankConflicts] > c[stats.SharedCycles] {
		flags = append(flags, analysis.Number(stats.Ratio(c[stats.SharedBankConflicts], c[stats.SharedRequests]))+" conflicts a request")
	}
	if 4*c[stats.DivergentBranches] > c[stats.Branches] {
		flags = append(flags, "diverges")
	}
	row.Flags = strings.Join(flags, ", ")
	return row
}
