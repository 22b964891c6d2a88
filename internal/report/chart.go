package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/go-analyze/charts/chartdraw"
	"github.com/go-analyze/charts/chartdraw/drawing"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
)

// chart is a plot, and what the page puts round it. The style sheet gives it its colours.
type chart struct {
	Title  string // of the vertical axis
	XTitle string
	Legend []bar

	Width, Height int
	SVG           template.HTML
	Marks         []mark

	x, y   axis
	series []chartdraw.Series
}

// mark is a point that has a tooltip and may be a link, or else a label.
type mark struct {
	Class, Help, Link, Label string
	X, Y                     int // once the chart is drawn

	x, y float64
}

// axis runs from its first tick to its last.
type axis struct {
	ticks []chartdraw.Tick
	log   bool
}

func (a axis) place(value float64) float64 {
	if a.log {
		value = math.Log10(value)
	}
	return min(max(value, a.ticks[0].Value), a.ticks[len(a.ticks)-1].Value)
}

// least and most return the ends of a logarithmic axis.
func (a axis) least() float64 { return math.Pow(10, a.ticks[0].Value) }
func (a axis) most() float64  { return math.Pow(10, a.ticks[len(a.ticks)-1].Value) }

// linearAxis runs from 0 to at least most, in round steps.
func linearAxis(most float64) (a axis) {
	if !(most > 0) {
		most = 1
	}
	power := math.Pow10(int(math.Floor(math.Log10(most / 5))))
	steps := []float64{power, 2 * power, 5 * power, 10 * power}
	step := steps[slices.IndexFunc(steps, func(step float64) bool { return 6*step >= most })]
	for i := range int(math.Ceil(most/step)) + 1 {
		a.ticks = append(a.ticks, chartdraw.Tick{Value: float64(i) * step, Label: analysis.Number(float64(i) * step)})
	}
	return a
}

// steppedAxis runs from 0 to most in four steps.
func steppedAxis(most float64) (a axis) {
	for i := range 5 {
		a.ticks = append(a.ticks, chartdraw.Tick{Value: most * float64(i) / 4, Label: analysis.Number(most * float64(i) / 4)})
	}
	return a
}

// logAxis covers a range of positive numbers with whole powers of ten.
func logAxis(least, most float64) axis {
	a := axis{log: true}
	const widest = 18
	within := func(power float64) int { return min(max(int(power), -widest), widest) }
	first, last := within(math.Floor(math.Log10(least))), within(math.Ceil(math.Log10(most)))
	for power := first; power <= max(last, first+1); power++ {
		tick := chartdraw.Tick{Value: float64(power), Label: analysis.Number(math.Pow10(power))}
		if power >= 3 {
			tick.Label = strings.ReplaceAll(strings.TrimSuffix(analysis.Bytes(math.Pow10(power)), "B"), " ", "")
		}
		if last-first > 8 && power%2 != 0 {
			tick.Label = ""
		}
		a.ticks = append(a.ticks, tick)
	}
	return a
}

// timeUnit returns the unit that suits times of up to so many seconds, and how many of it make a second.
func timeUnit(seconds float64) (name string, perSecond float64) {
	switch {
	case seconds >= 1:
		return "s", 1
	case seconds >= 1e-3:
		return "ms", 1e3
	}
	return "µs", 1e6
}

func newChart(title, xTitle string, x, y axis) *chart {
	return &chart{Title: title, XTitle: xTitle, Width: 380, Height: 210, x: x, y: y}
}

// line joins points. With the class "area", what is under it is filled.
func (c *chart) line(class string, xs, ys []float64) {
	s := chartdraw.ContinuousSeries{Style: chartdraw.Style{ClassName: class, StrokeColor: drawing.ColorBlack, StrokeWidth: 1}}
	if strings.HasPrefix(class, "area") {
		s.Style.FillColor = drawing.ColorBlack
	}
	for i := range xs {
		s.XValues, s.YValues = append(s.XValues, c.x.place(xs[i])), append(s.YValues, c.y.place(ys[i]))
	}
	c.series = append(c.series, s)
}

func (c *chart) mark(x, y float64, m mark) {
	m.x, m.y = c.x.place(x), c.y.place(y)
	c.Marks = append(c.Marks, m)
}

func (c *chart) legend(class, label string) {
	c.Legend = append(c.Legend, bar{Class: class, Label: label})
}

// draw has the library lay the chart out, and then puts the marks in their places.
func (c *chart) draw() *chart {
	ticks := chartdraw.Style{ClassName: "axis", FontStyle: chartdraw.FontStyle{FontSize: 10}}
	var xs, ys chartdraw.ContinuousRange
	// The library's own grid ignores classes.
	var grid []chartdraw.Series
	for _, tick := range c.y.ticks[1:] {
		grid = append(grid, chartdraw.ContinuousSeries{
			Style:   chartdraw.Style{ClassName: "grid", StrokeColor: drawing.ColorBlack, StrokeWidth: 1},
			XValues: []float64{c.x.ticks[0].Value, c.x.ticks[len(c.x.ticks)-1].Value}, YValues: []float64{tick.Value, tick.Value},
		})
	}
	plot := chartdraw.Chart{
		Width: c.Width, Height: c.Height, Series: append(grid, c.series...),
		Background: chartdraw.Style{ClassName: "blank", Padding: chartdraw.NewBox(8, 2, 8, 4)},
		Canvas:     chartdraw.Style{ClassName: "blank"},
		XAxis:      chartdraw.XAxis{Style: ticks, Ticks: c.x.ticks, Range: &xs, GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden()},
		YAxis: chartdraw.YAxis{
			Style: ticks, Ticks: c.y.ticks, Range: &ys, AxisType: chartdraw.YAxisSecondary, // which is on the left
			GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden(), Zero: chartdraw.GridLine{Style: chartdraw.Hidden()},
		},
		YAxisSecondary: chartdraw.HideYAxis(),
		Elements: []chartdraw.Renderable{func(_ chartdraw.Renderer, box chartdraw.Box, _ chartdraw.Style) {
			for i := range c.Marks {
				m := &c.Marks[i]
				m.X, m.Y = box.Left+xs.Translate(m.x), box.Bottom-ys.Translate(m.y)
			}
		}},
	}
	var svg strings.Builder
	if err := plot.Render(chartdraw.SVG, &svg); err != nil {
		c.Title, c.Marks = fmt.Sprintf("%s cannot be drawn: %v", c.Title, err), nil
		return c
	}
	c.SVG = template.HTML(svg.String()) // the library escapes its labels
	return c
}
