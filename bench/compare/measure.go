package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// measure has the contenders take turns at the cases, so that a change in the machine's load falls on all of them.
// It returns each one's best milliseconds, even if there is an error.
func measure(cases []string, rounds int, contenders ...contender) ([]column, error) {
	return bestOf(rounds, contenders, func(c contender) ([]float64, error) {
		result, err := c.run(cases...)
		reported := map[string]float64{}
		for line := range strings.Lines(result.output) {
			if fields := strings.Split(line, ","); len(fields) == 4 { // case, first time, best time, verdict
				reported[fields[0]] = timeIfRight(fields[2], fields[3])
			}
		}
		times := make([]float64, len(cases))
		for i, name := range cases {
			if times[i] = reported[name]; !(times[i] > 0) {
				times[i], err = math.NaN(), errors.Join(err, fmt.Errorf("%s, %s: no right answer", c.name, name))
			}
		}
		return times, err
	})
}

func timeIfRight(ms, verdict string) float64 {
	time, err := strconv.ParseFloat(ms, 64)
	if err != nil || strings.TrimSpace(verdict) != "ok" {
		return math.NaN()
	}
	return time
}

// wallTimes returns each contender's best milliseconds from start to exit.
func wallTimes(rounds int, contenders ...contender) ([]column, error) {
	return bestOf(rounds, contenders, func(c contender) ([]float64, error) {
		result, err := c.run()
		if err != nil {
			result.ms = math.NaN()
		}
		return []float64{result.ms}, err
	})
}

// bestOf keeps the least of each time. A NaN, which marks a failure, stays.
func bestOf(rounds int, contenders []contender, time func(contender) ([]float64, error)) (best []column, failures error) {
	best = make([]column, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			times, err := time(c)
			failures = errors.Join(failures, err)
			if round == 0 {
				best[i] = column{c.name, times}
			}
			best[i] = least(c.name, best[i], column{values: times})
		}
	}
	return best, failures
}

// readBaseline returns GPGPU-Sim's times in its functional mode.
func readBaseline(path string, cases []string) (column, error) {
	baseline := column{name: "GPGPU-Sim"}
	file, err := os.Open(path)
	if err != nil {
		return baseline, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return baseline, fmt.Errorf("%s: %w", path, err)
	}
	const heading = "functional_ms"
	for _, name := range cases {
		row := slices.IndexFunc(rows, func(row []string) bool { return row[0] == name })
		if row < 0 || !slices.Contains(rows[0], heading) {
			return baseline, fmt.Errorf("%s has no %s for %s", path, heading, name)
		}
		ms, err := strconv.ParseFloat(rows[row][slices.Index(rows[0], heading)], 64)
		if err != nil {
			return baseline, fmt.Errorf("%s: %w", path, err)
		}
		baseline.values = append(baseline.values, ms)
	}
	return baseline, nil
}
