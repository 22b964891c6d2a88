package cuda

import (
	"slices"
	"sync"
	"sync/atomic"
)

// graphState is what a process has for graphs and captures. Its lock guards every Graph, Node, Exec and capture.
type graphState struct {
	mu       sync.Mutex
	lastID   uint32
	endings  []func() // to run once mu is released
	captures []*capture
	active   atomic.Int32 // len(captures)

	unswept []*Node // destroyed, but still in their graphs' lists and their neighbours'

	conditions map[uint64]*condition
	memories   map[Pointer]*GraphMemory
}

// lockGraphs takes the lock. The caller defers unlock on the result.
func (p *Process) lockGraphs() *graphState {
	p.graphs.mu.Lock()
	if len(p.graphs.unswept) > 0 {
		p.graphs.sweep()
	}
	return &p.graphs
}

// sweep passes once over each list that holds destroyed nodes, however many of them it has.
func (s *graphState) sweep() {
	graphs, neighbours := map[*Graph]bool{}, map[*Node]bool{}
	for _, n := range s.unswept {
		graphs[n.Graph] = true
		for _, e := range slices.Concat(n.in, n.out) {
			neighbours[e.From], neighbours[e.To] = true, true
		}
	}
	s.unswept = nil
	for g := range graphs {
		g.nodes = slices.DeleteFunc(g.nodes, func(n *Node) bool { return n.removed })
	}
	gone := func(e *Edge) bool { return e.From.removed || e.To.removed }
	for n := range neighbours {
		n.in, n.out = slices.DeleteFunc(n.in, gone), slices.DeleteFunc(n.out, gone)
	}
}

func (s *graphState) unlock() {
	endings := s.endings
	s.endings = nil
	s.mu.Unlock()
	for _, end := range endings {
		end()
	}
}

func (s *graphState) newID() uint32 {
	s.lastID++
	return s.lastID
}
