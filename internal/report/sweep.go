package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// A sweep of few workloads also has charts for the longest kernels of each.
const (
	fewWorkloads    = 4
	kernelsOfASweep = 4
)

// noticeable is the least ratio of two times that is worth a figure.
const noticeable = 1.01

type sweepPage struct {
	Keys            []string
	Points, Pending int
	Workloads       []*workload
	Failed          []*point
}

type workload struct {
	Name, Answer string
	Effects      []string
	Lacking      int // the points that have a Lacks
	Points       []*point
	Charts       []*chart
	Kernels      []kernelCharts
}

type kernelCharts struct {
	Name   string
	Charts []*chart
}

type point struct {
	index.Point
	Settings, Link, Time, Speed string
	Seconds, Share              float64
	Limit                       analysis.Limit // of its longest kernel
	Kernel                      string
	Partial                     bool
	Lacks                       string // a kernel, if it has only some of those of another point

	launches int
	kernels  map[string]float64 // their seconds, by name
}

// OfSweep returns the page of the sweep in a folder, whose links work from the folder of the page.
func OfSweep(folder, pageFolder string) (*Page, error) {
	x, err := index.Read(folder)
	if err != nil {
		return nil, err
	}
	page := &sweepPage{Keys: x.Keys, Points: len(x.Points)}
	byName := map[string]*workload{}
	for _, listed := range x.Points {
		p := &point{Point: listed, Settings: settingsOf(x.Keys, listed.Values, -1)}
		if p.State == index.Done {
			p.read(filepath.Join(folder, p.Folder), pageFolder)
		}
		switch p.State {
		case index.Done:
			if byName[p.Workload] == nil {
				byName[p.Workload] = &workload{Name: p.Workload}
				page.Workloads = append(page.Workloads, byName[p.Workload])
			}
			byName[p.Workload].Points = append(byName[p.Workload].Points, p)
		case index.Failed:
			page.Failed = append(page.Failed, p)
		default:
			page.Pending++
		}
	}
	for _, w := range page.Workloads {
		w.explain(x.Keys)
		w.Charts = sweepCharts(x.Keys, w.Points, func(p *point) float64 { return p.Seconds })
		if len(page.Workloads) <= fewWorkloads {
			w.plotKernels(x.Keys)
		}
	}
	return &Page{Headline: page.headline(), template: "sweep.html", body: page}, nil
}

// settingsOf spells a point's values, but for that of one key.
func settingsOf(keys, values []string, except int) string {
	var settings []string
	for i, key := range keys {
		if i != except {
			settings = append(settings, key+"="+values[i])
		}
	}
	return strings.Join(settings, ", ")
}

// read takes what the page needs of a point's results. If there are none, the point has failed.
func (p *point) read(folder, pageFolder string) {
	s, err := results.Summarize(filepath.Join(folder, results.StatsFile))
	if err == nil && s.KernelCycles() == 0 {
		err = errors.New("no kernel was simulated")
	}
	if err != nil {
		p.State, p.Cause = index.Failed, err.Error()
		return
	}
	p.Seconds, p.Partial = s.KernelSeconds(), s.Partial
	p.Time, p.Kernel, p.Limit = analysis.Duration(p.Seconds), brief(s.Kernels[0].Demangled), s.Kernels[0].Limit()
	p.kernels = map[string]float64{}
	for _, k := range s.Kernels {
		p.kernels[k.Demangled] += k.Seconds()
		p.launches += k.Launches
	}
	from, fromErr := filepath.Abs(pageFolder)
	to, toErr := filepath.Abs(filepath.Join(folder, PageFile))
	if path, err := filepath.Rel(from, to); errors.Join(fromErr, toErr, err) == nil && IsPage(to) {
		p.Link = (&url.URL{Path: path}).String()
	}
}

func bySeconds(a, b *point) int { return cmp.Compare(a.Seconds, b.Seconds) }

func (page *sweepPage) headline() string {
	text := fmt.Sprintf("The sweep has %s of %s.", analysis.Plural(int64(page.Points), "point"), analysis.Plural(int64(len(page.Workloads)), "workload"))
	switch len(page.Workloads) {
	case 0:
		text = "No point has results."
	case 1:
		text = page.Workloads[0].Answer
	}
	for _, w := range page.Workloads {
		if len(page.Workloads) > 1 && w.Lacking > 0 {
			text += fmt.Sprintf(" At %s, %s leaves out a kernel.", analysis.Plural(int64(w.Lacking), "point"), brief(w.Name))
			break
		}
	}
	if n := len(page.Failed); n > 0 {
		text += fmt.Sprintf(" %s failed.", analysis.Plural(int64(n), "point"))
	}
	if page.Pending > 0 {
		text += fmt.Sprintf(" The sweep has %s still to run.", analysis.Plural(int64(page.Pending), "point"))
	}
	return text
}

// complete returns the points that do not leave out a kernel, and marks the others. A launch that a small GPU has no
// room for is refused, and if the program goes on regardless, that point would pass for the fastest.
func (w *workload) complete() (points []*point) {
	fullest := slices.MaxFunc(w.Points, func(a, b *point) int { return len(a.kernels) - len(b.kernels) })
	names := slices.Sorted(maps.Keys(fullest.kernels))
	for _, p := range w.Points {
		absent := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, has := p.kernels[name]; return has })
		if len(absent) > 0 && len(absent)+len(p.kernels) == len(names) { // or else it has others in their place
			p.Lacks = brief(absent[0])
			w.Lacking++
		} else {
			points = append(points, p)
		}
	}
	return points
}

// explain says which point is the fastest, and how much each key matters.
func (w *workload) explain(keys []string) {
	points, longest := w.complete(), slices.MaxFunc(w.Points, bySeconds).Seconds
	best, worst := slices.MinFunc(points, bySeconds), slices.MaxFunc(points, bySeconds)
	for _, p := range w.Points {
		if p.Share = p.Seconds / longest; p.Lacks == "" {
			p.Speed = speedUp(points[0].Seconds, p.Seconds)
		}
	}
	w.Answer = fmt.Sprintf("The kernels are fastest with %s: %s, %s as fast as at the slowest point.",
		cmp.Or(best.unusual(keys, w.Points), best.Settings), best.Time, speedUp(worst.Seconds, best.Seconds))
	if worst.Seconds < noticeable*best.Seconds {
		w.Answer = fmt.Sprintf("The kernels take %s at every point, to within 1%%.", best.Time)
	}
	if i := slices.IndexFunc(w.Points, func(p *point) bool { return p.Lacks != "" }); i >= 0 {
		w.Answer += fmt.Sprintf(" That leaves out %s at which a kernel such as %s never ran.", analysis.Plural(int64(w.Lacking), "point"), w.Points[i].Lacks)
	}
	if slices.ContainsFunc(points, func(p *point) bool { return p.Partial }) {
		w.Answer += " But some points are partial."
	} else if best.launches != worst.launches {
		w.Answer += " Their numbers of launches differ."
	}
	w.Effects = effectsOf(keys, points)
	if best.Kernel == worst.Kernel && best.Limit != worst.Limit {
		w.Effects = append(w.Effects, fmt.Sprintf("The limit of %s is %s at the slowest point, and %s at the fastest.", best.Kernel, inSentence(worst.Limit), inSentence(best.Limit)))
	}
}

// unusual spells a point's values, but for those that over two thirds of the points have.
func (p *point) unusual(keys []string, points []*point) string {
	var kept, values []string
	for i, key := range keys {
		sharing := slices.DeleteFunc(slices.Clone(points), func(other *point) bool { return other.Values[i] != p.Values[i] })
		if 3*len(sharing) <= 2*len(points) {
			kept, values = append(kept, key), append(values, p.Values[i])
		}
	}
	return settingsOf(kept, values, -1)
}

// effectsOf returns a sentence for each key, first for the one that matters most.
func effectsOf(keys []string, points []*point) (sentences []string) {
	type effect struct {
		key    string
		factor float64
	}
	var effects []effect
	for i, key := range keys {
		e := effect{key: key}
		for _, line := range linesAlong(i, keys, points) {
			if len(line.points) > 1 {
				e.factor = max(e.factor, slices.MaxFunc(line.points, bySeconds).Seconds/slices.MinFunc(line.points, bySeconds).Seconds)
			}
		}
		if e.factor > 0 {
			effects = append(effects, e)
		}
	}
	slices.SortStableFunc(effects, func(a, b effect) int { return cmp.Compare(b.factor, a.factor) })
	for _, e := range effects {
		text := fmt.Sprintf("%s alone changes the time by up to %s.", e.key, speedUp(e.factor, 1))
		if e.factor < noticeable {
			text = e.key + " alone changes the time by under 1%."
		}
		sentences = append(sentences, text)
	}
	return sentences
}

func (w *workload) plotKernels(keys []string) {
	totals := map[string]float64{}
	for _, p := range w.Points {
		for name, seconds := range p.kernels {
			totals[name] += seconds
		}
	}
	if len(totals) == 1 {
		return
	}
	names := slices.SortedFunc(maps.Keys(totals), func(a, b string) int { return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b)) })
	for _, name := range names[:min(len(names), kernelsOfASweep)] {
		having := slices.DeleteFunc(slices.Clone(w.Points), func(p *point) bool { return p.kernels[name] == 0 })
		if charts := sweepCharts(keys, having, func(p *point) float64 { return p.kernels[name] }); len(charts) > 0 {
			w.Kernels = append(w.Kernels, kernelCharts{name, charts})
		}
	}
}
