package analysis

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Span is a launch or a transfer on the timeline.
type Span struct {
	stats.Place
	Cycles int64

	Kernel      *Kernel // nil for a transfer
	Case        *Case
	Launch      int
	Grid, Block [3]uint32

	Kind  string // of a transfer
	Bytes uint64
}

// Time splits the cycles from each device's first command to the end of its last. Each process has devices and a
// clock of its own, so theirs are added.
type Time struct {
	Kernels   int64 // in which any kernel ran
	Transfers int64 // in which only copies and fills did
	Idle      int64
	Devices   int
}

// Total returns all of the cycles.
func (t Time) Total() int64 { return t.Kernels + t.Transfers + t.Idle }

func (t *Totals) splitTime() {
	slices.SortStableFunc(t.Spans, func(a, b Span) int {
		return cmp.Or(a.Process-b.Process, a.Device-b.Device, cmp.Compare(a.Start, b.Start))
	})
	for rest := t.Spans; len(rest) > 0; {
		n := slices.IndexFunc(rest, func(s Span) bool { return s.Process != rest[0].Process || s.Device != rest[0].Device })
		if n < 0 {
			n = len(rest)
		}
		t.Time.addDevice(rest[:n])
		rest = rest[n:]
	}
}

// addDevice goes through a device's time from each start or end to the next, and tells launches how long they overlapped.
func (t *Time) addDevice(spans []Span) {
	type edge struct {
		cycle  int64
		change int
		span   *Span
	}
	edges := make([]edge, 0, 2*len(spans))
	for i := range spans {
		s := &spans[i]
		edges = append(edges, edge{s.Start, 1, s}, edge{s.Start + s.Cycles, -1, s})
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.cycle, b.cycle) })
	t.Devices++
	var kernels, transfers int
	var crowded int64 // the cycles so far with several kernels
	for i, e := range edges {
		switch passed := e.cycle - edges[max(i-1, 0)].cycle; {
		case kernels > 1:
			crowded += passed
			fallthrough
		case kernels > 0:
			t.Kernels += passed
		case transfers > 0:
			t.Transfers += passed
		default:
			t.Idle += passed
		}
		if e.span.Kernel == nil {
			transfers += e.change
		} else {
			kernels += e.change
			e.span.Case.overlap -= int64(e.change) * crowded
		}
	}
}
