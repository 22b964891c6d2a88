package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/go-analyze/charts/chartdraw"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
)

const (
	maxLines = 64  // in a chart
	maxMarks = 400 // likewise, of which the first lines get theirs first
)

// sweepLine is the points that differ in only one key.
type sweepLine struct {
	others string
	points []*point
}

func linesAlong(key int, keys []string, points []*point) (lines []*sweepLine) {
	byOthers := map[string]*sweepLine{}
	for _, p := range points {
		others := settingsOf(keys, p.Values, key)
		if byOthers[others] == nil {
			byOthers[others] = &sweepLine{others: others}
			lines = append(lines, byOthers[others])
		}
		byOthers[others].points = append(byOthers[others].points, p)
	}
	return lines
}

// sweepCharts plots a time against each key that has several values.
func sweepCharts(keys []string, points []*point, seconds func(*point) float64) (charts []*chart) {
	var longest float64
	for _, p := range points {
		longest = max(longest, seconds(p))
	}
	unit, perSecond := timeUnit(longest)
	for key, name := range keys {
		x, places, scale := keyAxis(key, points)
		if len(places) < 2 {
			continue
		}
		c := newChart("Time of kernels, in "+unit, name+scale, x, linearAxis(longest*perSecond))
		c.Width, c.Height = 440, 250
		lines := linesAlong(key, keys, points)
		// Where points each change one key, those of the other keys say nothing about this one.
		if joined := slices.DeleteFunc(slices.Clone(lines), func(l *sweepLine) bool { return len(l.points) == 1 }); len(joined) > 0 {
			lines = joined
		}
		if len(lines) > colours {
			least := func(l *sweepLine) float64 {
				return seconds(slices.MinFunc(l.points, func(a, b *point) int { return cmp.Compare(seconds(a), seconds(b)) }))
			}
			slices.SortStableFunc(lines, func(a, b *sweepLine) int { return cmp.Compare(least(a), least(b)) })
		}
		for n, l := range lines {
			class := colour(n)
			switch {
			case len(lines) <= colours || n == 0:
			case n == len(lines)-1:
				class = colour(1)
			case n%((len(lines)+maxLines-1)/maxLines) == 0:
				class = "rest faint"
			default:
				continue
			}
			slices.SortStableFunc(l.points, func(a, b *point) int { return cmp.Compare(places[a.Values[key]], places[b.Values[key]]) })
			var xs, ys []float64
			for _, p := range l.points {
				xs, ys = append(xs, places[p.Values[key]]), append(ys, seconds(p)*perSecond)
				if len(c.Marks) < maxMarks {
					c.mark(places[p.Values[key]], seconds(p)*perSecond, mark{
						Class: "solid " + class, Link: p.Link, Help: fmt.Sprintf("Point %d: %s\n%s", p.Number, p.Settings, analysis.Duration(seconds(p))),
					})
				}
			}
			if c.line(class, xs, ys); l.others != "" && class != "rest faint" {
				c.legend(class, l.others)
			}
		}
		if len(lines) > colours {
			c.legend("rest", fmt.Sprintf("between them, %d of the other %d", len(c.series)-2, len(lines)-2))
		}
		charts = append(charts, c.draw())
	}
	return charts
}

// keyAxis gives each value of a key its place: by size if all are numbers, and otherwise in turn.
func keyAxis(key int, points []*point) (x axis, places map[string]float64, scale string) {
	places = map[string]float64{}
	numbers := map[string]float64{}
	for _, p := range points {
		value := p.Values[key]
		if _, seen := places[value]; !seen {
			places[value] = float64(len(places))
		}
		var size gpu.Size
		if n, err := strconv.ParseInt(value, 0, 64); err == nil {
			numbers[value] = float64(n)
		} else if size.UnmarshalText([]byte(value)) == nil {
			numbers[value] = float64(size)
		}
	}
	if len(places) < 2 {
		return x, places, ""
	}
	if all := slices.Sorted(maps.Values(numbers)); len(numbers) == len(places) && all[0] < all[len(all)-1] {
		if places = numbers; all[0] > 0 && all[len(all)-1] >= 8*all[0] {
			scale = " (log scale)"
			for value, n := range places {
				places[value] = math.Log2(n)
			}
		}
	}
	values := slices.SortedFunc(maps.Keys(places), func(a, b string) int { return cmp.Or(cmp.Compare(places[a], places[b]), cmp.Compare(a, b)) })
	first, last := places[values[0]], places[values[len(values)-1]]
	margin := (last - first) / 12
	x.ticks = []chartdraw.Tick{{Value: first - margin}}
	// A label is left out if it would touch the one before. About this many letters fit.
	const letters, longestLabel = 44, 16
	free := math.Inf(-1)
	for _, value := range values {
		label := []rune(ending(value, longestLabel))
		if half := float64(len(label)+1) / 2 / letters * (last - first); places[value]-half >= free {
			x.ticks, free = append(x.ticks, chartdraw.Tick{Value: places[value], Label: string(label)}), places[value]+half
		}
	}
	x.ticks = append(x.ticks, chartdraw.Tick{Value: last + margin})
	return x, places, scale
}
