package main

import (
	"errors"
	"fmt"
	"slices"
)

// The columns of bench.runtimes.
const (
	cuda = iota
	openCL
	pocl
	intel
)

func betterPeer(times []column) column { return least("Better peer", times[pocl], times[intel]) }

// withSpeedUps adds how many times as fast as the better peer Heddle is through each API.
func withSpeedUps(times []column) []column {
	peer := betterPeer(times)
	return append(slices.Clone(times), peer, ratio("CUDA's speed-up", peer, times[cuda]), ratio("OpenCL's speed-up", peer, times[openCL]))
}

// summarize gives a row for each API: its mean speed-up over each peer and over the better, and its worst case.
func summarize(s suite, cases []string, times []column) (rows [][]string) {
	for _, api := range times[:pocl] {
		row := []string{string(s), api.name}
		for _, peer := range []column{times[pocl], times[intel], betterPeer(times)} {
			row = append(row, figure(ratio("", peer, api).geometricMean()))
		}
		rows = append(rows, append(row, ratio("", betterPeer(times), api).worst(cases)))
	}
	return rows
}

// native times the large size of a suite, on the native engine and on the peers. Without cases there are no times.
func (b *bench) native(s suite, others ...contender) ([]string, []column, error) {
	cases, err := b.prepare(s)
	if len(cases) == 0 {
		return nil, nil, err
	}
	times, err := measure(cases, b.rounds, append(b.runtimes(s, "native"), others...)...)
	return cases, times, err
}

func (b *bench) kernels() (failures error) {
	summary := [][]string{{"Suite", "Through", "Over PoCL", "Over Intel", "Over the better of each case", "Worst case"}}
	for _, name := range b.suites {
		cases, times, err := b.native(suite(name))
		if failures = errors.Join(failures, err); times != nil {
			show(fmt.Sprintf("Kernels: %s, in ms", name), tabulateWithMeans(cases, withSpeedUps(times)...))
			summary = append(summary, summarize(suite(name), cases, times)...)
		}
	}
	if len(summary) > 1 {
		show("Kernels: speed-ups, as geometric means", summary)
	}
	return failures
}

func (b *bench) calls() error {
	cases, times, err := b.native(calls)
	if times != nil {
		times = convert(times, func(ms float64) float64 { return ms * 1000 })
		show("Calls, in µs", tabulate(cases, append(withSpeedUps(times),
			ratio("CUDA's share of Intel's time", times[cuda], times[intel]), ratio("OpenCL's share", times[openCL], times[intel]))...))
	}
	return err
}

func (b *bench) cold() error {
	if len(b.cases) > 0 {
		return nil
	}
	if err := build(yardstick.cuda(), yardstick.openCL()); err != nil {
		return err
	}
	contenders := b.runtimes(yardstick, "auto")
	for i, c := range contenders {
		contenders[i] = c.fromCold()
	}
	times, err := wallTimes(b.rounds, contenders...)
	show("From a cold cache, start to exit, in ms", tabulate([]string{"The whole large yardstick"}, withSpeedUps(times)...))
	return err
}

func (b *bench) bandwidth() error {
	const host = outputs + "streams-host"
	if err := build(host); err != nil {
		return err
	}
	cases, times, err := b.native(streams, command("Plain loops", host, "plain"), command("Streaming stores", host, "streaming"))
	if times == nil {
		return err
	}
	plain, streaming := times[intel+1], times[intel+2]
	best := least("", plain, streaming)
	show("Streaming kernels, in GB/s", tabulateWithMeans(cases, append(convert(times, func(ms float64) float64 { return 1000 / ms }),
		ratio("CUDA's share of plain loops", plain, times[cuda]),
		ratio("CUDA's share of the better loop", best, times[cuda]), ratio("OpenCL's share of it", best, times[openCL]))...))
	return err
}

func (b *bench) interpreter() error {
	cases, err := b.prepare(yardstick)
	if len(cases) == 0 {
		return err
	}
	baseline, err := readBaseline(yardstick.file("gpgpu-sim.csv"), cases)
	if err != nil {
		return err
	}
	times, err := measure(cases, b.rounds, b.onHeddle("Heddle", "interp", yardstick.cuda(), "small"))
	show("Interpreter: the small yardstick beside recorded times, in ms",
		tabulateWithMeans(cases, times[0], baseline, ratio("Speed-up", baseline, times[0])))
	return err
}

// checker times heddle check beside Oclgrind's race detector. A finding makes Heddle's run a failure.
func (b *bench) checker() error {
	cases, err := b.prepare(yardstick)
	if len(cases) == 0 {
		return err
	}
	times, err := measure(cases, b.rounds,
		command("heddle check", b.heddle, "check", "--", yardstick.cuda(), "small"),
		command("Oclgrind", "oclgrind", "--data-races", yardstick.openCL(), "small"))
	show("Checker: the small yardstick, in ms", tabulateWithMeans(cases, times[0], times[1], ratio("Speed-up", times[1], times[0])))
	return err
}
