package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// column holds a figure for each case: NaN where there was a failure, which so spreads to all that is derived from it.
type column struct {
	name   string
	values []float64
}

func combine(name string, a, b column, f func(x, y float64) float64) column {
	c := column{name, make([]float64, len(a.values))}
	for i := range c.values {
		c.values[i] = f(a.values[i], b.values[i])
	}
	return c
}

func least(name string, a, b column) column { return combine(name, a, b, math.Min) }

func ratio(name string, a, b column) column {
	return combine(name, a, b, func(x, y float64) float64 { return x / y })
}

// convert changes the unit of some columns.
func convert(columns []column, f func(float64) float64) (converted []column) {
	for _, c := range columns {
		converted = append(converted, combine(c.name, c, c, func(x, _ float64) float64 { return f(x) }))
	}
	return converted
}

func (c column) geometricMean() float64 {
	var sum float64
	for _, value := range c.values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(c.values)))
}

// worst gives the least figure, with its case.
func (c column) worst(cases []string) string {
	lowest := slices.Min(c.values)
	i := slices.IndexFunc(c.values, func(x float64) bool { return x == lowest || math.IsNaN(x) })
	return fmt.Sprintf("%s (%s)", figure(lowest), cases[i])
}

// tabulate returns a row of headings, and a row for each case.
func tabulate(cases []string, columns ...column) [][]string {
	rows := [][]string{{"Case"}}
	for _, name := range cases {
		rows = append(rows, []string{name})
	}
	for _, c := range columns {
		rows[0] = append(rows[0], c.name)
		for i, value := range c.values {
			rows[i+1] = append(rows[i+1], figure(value))
		}
	}
	return rows
}

func tabulateWithMeans(cases []string, columns ...column) [][]string {
	means := []string{"**Geometric mean**"}
	for _, c := range columns {
		means = append(means, figure(c.geometricMean()))
	}
	return append(tabulate(cases, columns...), means)
}

// markdown lays out a table. A column is aligned right if its first cell starts with a figure.
func markdown(rows [][]string) string {
	rule := make([]string, len(rows[0]))
	for i := range rule {
		if rule[i] = "---"; i > 0 && len(rows) > 1 && strings.ContainsAny(rows[1][i][:1], "0123456789") {
			rule[i] = "---:"
		}
	}
	var text strings.Builder
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return text.String()
}

func show(title string, rows [][]string) { fmt.Printf("\n## %s\n\n%s", title, markdown(rows)) }

// figure gives about three significant digits.
func figure(x float64) string {
	if math.IsNaN(x) {
		return "failed"
	}
	decimals := 0
	for limit := 100.0; x < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

// duration gives milliseconds in the unit that suits them.
func duration(ms float64) string {
	switch {
	case math.IsNaN(ms):
		return figure(ms)
	case ms < 1:
		return figure(ms*1000) + " µs"
	case ms < 1000:
		return figure(ms) + " ms"
	}
	return figure(ms/1000) + " s"
}
