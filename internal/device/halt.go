package device

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// haltPatience is how long Halt waits for kernels to stop.
const haltPatience = 2 * time.Second

// Halt stops all work, leaves ErrHalted as each device's sticky error, and returns a line for each queue that had
// work: for a kernel, where its warps were.
func (s *System) Halt() []string {
	if s.remote != nil {
		return s.remote.Halt()
	}
	s.mu.Lock()
	heads := s.running()
	for _, d := range s.devices {
		d.fail(ErrHalted)
	}
	deadline := s.now() + haltPatience
	var lines []string
	for _, o := range heads {
		if _, ok := o.action.(*grid); ok {
			s.await(o.ticket, deadline)
		}
		lines = append(lines, describe(o.action))
	}
	s.mu.Unlock()
	s.flush()
	return lines
}

// running lists the commands that have started and not ended.
func (s *System) running() (heads []*op) {
	for _, d := range s.devices {
		for _, q := range d.busy {
			if q.head.state == started {
				heads = append(heads, q.head)
			}
		}
	}
	return heads
}

func describe(a action) string {
	switch a := a.(type) {
	case *grid:
		return a.describe()
	case eventWait:
		return "a queue was waiting for an event"
	case valueWait:
		return "a queue was waiting for a value in memory"
	case *family, *branch:
		return "a queue was waiting for the work that a kernel or a graph had launched"
	case callback:
		return "a queue was in a host callback"
	}
	return "a queue was copying or filling memory"
}

func (g *grid) describe() string {
	l := &g.launch
	line := fmt.Sprintf("kernel %s had begun %d of %d blocks", simt.Demangle(l.Kernel.Name),
		(g.end-g.unclaimed())*l.Cluster.Count(), l.Grid.Count())
	if len(g.stoppedAt) == 0 {
		return line
	}
	slices.SortStableFunc(g.stoppedAt, func(a, b simt.Position) int {
		return cmp.Or(cmp.Compare(a.Block.Z, b.Block.Z), cmp.Compare(a.Block.Y, b.Block.Y), cmp.Compare(a.Block.X, b.Block.X))
	})
	return line + ": " + simt.Describe(l.Kernel, g.stoppedAt)
}
