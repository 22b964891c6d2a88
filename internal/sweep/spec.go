// Package sweep simulates workloads on many GPUs, here or on a Slurm cluster, and keeps the results in one folder.
//
// A Spec is what the user asked for, and a Plan the points that follow from it. A round runs some of those, each as
// a heddle sim of its own. What a point depended on is kept with it, so that a later sweep can tell whether it stands.
package sweep

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxPoints is the most points of one sweep, counting each workload.
const MaxPoints = 10_000

// gpuKey chooses the model that a point's other keys change.
const gpuKey = "gpu"

// Spec describes a sweep. Each workload runs at each of Points, with each combination of Vary.
type Spec struct {
	GPU       string
	Set       []Setting
	Vary      []Axis
	Points    [][]Setting
	Workloads []Workload
}

// Setting is a key of the model and a value, as heddle sim --set takes them.
type Setting struct{ Key, Value string }

func (s Setting) String() string { return s.Key + "=" + s.Value }

// Axis is a key and its values.
type Axis struct {
	Key    string
	Values []string
}

// Workload is a program, and how to simulate it.
type Workload struct {
	Name            string            `toml:"name"`
	Command         []string          `toml:"command"`
	Dir             string            `toml:"dir"`
	Stdin           string            `toml:"stdin"`
	Env             map[string]string `toml:"env"`
	Kernels         []string          `toml:"kernels"`
	MaxCycles       int64             `toml:"max_cycles"`
	MaxInstructions int64             `toml:"max_instructions"`
	Devices         int               `toml:"devices"`

	Ptxas   string        `toml:"-"`
	Timeout time.Duration `toml:"-"`
	// LosesStdin is whether the user's input is a pipe or a terminal, which several runs cannot each read.
	LosesStdin bool `toml:"-"`
}

// ParseSetting reads KEY=VALUE.
func ParseSetting(text string) (Setting, error) {
	key, value, _ := strings.Cut(text, "=")
	s := Setting{strings.TrimSpace(key), strings.TrimSpace(value)}
	if s.Key == "" || s.Value == "" {
		return s, fmt.Errorf("%q needs a key and a value, as in sm.count=40", text)
	}
	return s, nil
}

// ParseAxis reads KEY=A,B,C. A comma within brackets is part of a value.
func ParseAxis(text string) (Axis, error) {
	s, err := ParseSetting(text)
	a := Axis{Key: s.Key}
	depth, start := 0, 0
	for i, c := range s.Value {
		switch {
		case c == '[':
			depth++
		case c == ']':
			depth--
		case c == ',' && depth <= 0:
			a.Values, start = append(a.Values, strings.TrimSpace(s.Value[start:i])), i+1
		}
	}
	a.Values = append(a.Values, strings.TrimSpace(s.Value[start:]))
	if err != nil || slices.Contains(a.Values, "") {
		return a, fmt.Errorf("%q needs a key and values with commas between them, as in sm.count=40,80", text)
	}
	return a, nil
}

// keys returns the keys that differ between points. It refuses one that is given in two ways.
func (s *Spec) keys() (keys []string, err error) {
	for _, point := range s.Points {
		for _, setting := range point {
			if !slices.Contains(keys, setting.Key) {
				keys = append(keys, setting.Key)
			}
		}
	}
	for _, axis := range s.Vary {
		switch {
		case len(axis.Values) == 0:
			return nil, fmt.Errorf("%s is varied, but has no values", axis.Key)
		case slices.Contains(keys, axis.Key):
			return nil, fmt.Errorf("%s is varied twice: give all of its values in one place", axis.Key)
		case slices.ContainsFunc(s.Set, func(set Setting) bool { return set.Key == axis.Key }):
			return nil, fmt.Errorf("%s is both set and varied", axis.Key)
		}
		keys = append(keys, axis.Key)
	}
	return keys, nil
}

// combinations returns the settings of each of a workload's points. The last axis changes fastest.
func (s *Spec) combinations() ([][]Setting, error) {
	all := s.Points
	if len(all) == 0 {
		all = [][]Setting{nil}
	}
	count := float64(len(s.Workloads)) * float64(len(all)) // which cannot wrap
	for _, axis := range s.Vary {
		count *= float64(len(axis.Values))
	}
	if count > MaxPoints {
		return nil, fmt.Errorf("that makes %.10g points, and a sweep may have %d: split it into several", count, MaxPoints)
	}
	for _, axis := range s.Vary {
		var longer [][]Setting
		for _, settings := range all {
			for _, value := range axis.Values {
				longer = append(longer, append(slices.Clip(settings), Setting{axis.Key, value}))
			}
		}
		all = longer
	}
	return all, nil
}
