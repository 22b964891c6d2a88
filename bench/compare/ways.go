package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// way is the time of one way of using Heddle, beside that of a reference: what it should cost.
type way struct {
	name        string
	ms          float64
	reference   string
	referenceMS float64
}

var wayGroups = []struct {
	name string
	time func(*bench) ([]way, error)
}{
	{"start", (*bench).starting}, {"launches", cudaWays("launches")}, {"memory", cudaWays("memory")},
	{"textures", cudaWays("textures")}, {"matrix", cudaWays("matrix")}, {"thrust", cudaWays("thrust")},
	{"cupy", (*bench).cupy}, {"go", (*bench).goAPI}, {"tools", (*bench).tools},
}

func (b *bench) waysIn() (failures error) {
	if len(b.cases) > 0 {
		return nil
	}
	rows := [][]string{{"Way", "Time", "Beside", "Its time", "Speed-up"}}
	for _, group := range wayGroups {
		if !slices.Contains(b.ways, group.name) {
			continue
		}
		ways, err := group.time(b)
		failures = errors.Join(failures, err)
		for _, w := range ways {
			rows = append(rows, []string{w.name, duration(w.ms), w.reference, duration(w.referenceMS), figure(w.referenceMS / w.ms)})
		}
	}
	show("Other ways in", rows)
	return failures
}

// selfTimed runs a program that times its own ways, as bench/ways/way.h describes.
func selfTimed(c contender) (ways []way, err error) {
	result, err := c.run()
	reader := csv.NewReader(strings.NewReader(result.output))
	reader.FieldsPerRecord = 5
	rows, readErr := reader.ReadAll()
	for _, row := range rows {
		w := way{row[0], timeIfRight(row[1], row[4]), row[2], timeIfRight(row[3], row[4])}
		if ways = append(ways, w); math.IsNaN(w.ms) {
			err = errors.Join(err, fmt.Errorf("%s: no right answer", w.name))
		}
	}
	return ways, errors.Join(err, readErr)
}

func cudaWays(name string) func(*bench) ([]way, error) {
	return func(b *bench) ([]way, error) {
		if err := build(outputs + "ways-" + name); err != nil {
			return nil, err
		}
		return selfTimed(b.onHeddle("", "native", outputs+"ways-"+name))
	}
}

func (b *bench) cupy() ([]way, error) {
	prefix := tool("python")
	return selfTimed(b.onHeddle("", "native", prefix+"/bin/python", "bench/ways/arrays.py").with("CONDA_PREFIX=" + prefix))
}

func (b *bench) goAPI() ([]way, error) {
	if err := build(outputs + "ways-go"); err != nil {
		return nil, err
	}
	return selfTimed(command("", outputs+"ways-go"))
}

// beside times whole commands, and a reference for them all.
func beside(rounds int, reference contender, contenders ...contender) (ways []way, err error) {
	times, err := wallTimes(rounds, append(contenders, reference)...)
	for _, c := range times[:len(contenders)] {
		ways = append(ways, way{c.name, c.values[0], reference.name, times[len(contenders)].values[0]})
	}
	return ways, err
}

func (b *bench) starting() ([]way, error) {
	const one, many, thrust = outputs + "start-1", outputs + "start-4100", outputs + "ways-thrust"
	if err := build(one, many, thrust, calls.openCL()); err != nil {
		return nil, err
	}
	oneKernel := []string{calls.openCL(), "small", "launch_and_wait"}
	starts, err := beside(5*b.rounds, onPeer("one kernel on PoCL", "pocl", oneKernel...),
		b.onHeddle("Start to exit: one kernel", "auto", one), b.onHeddle("Start to exit: one kernel of a 20 MB fatbin", "auto", many),
		b.onHeddle("Start to exit: one OpenCL kernel", "auto", oneKernel...))
	coldStarts, coldErr := beside(b.rounds, onPeer("the same on PoCL", "pocl", oneKernel...).fromCold(),
		b.onHeddle("Cold cache: one OpenCL kernel", "auto", oneKernel...).fromCold())
	small := []string{thrust, "10,000 keys"}
	_, warmErr := b.onHeddle("", "native", small...).run() // fills the cache
	coldThrust, thrustErr := beside(b.rounds, b.onHeddle("a warm cache", "auto", small...),
		b.onHeddle("Cold cache: Thrust's ways on 10,000 keys", "auto", small...).fromCold())
	return slices.Concat(starts, coldStarts, coldThrust), errors.Join(err, coldErr, warmErr, thrustErr)
}
