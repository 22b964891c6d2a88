package machine

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

const (
	// reserved is the registers that a thread has besides its values, such as the stack pointer.
	reserved = 2
	// An assembler spends registers on hoisting up to the next multiple of registerStep, and always up to freeRegisters,
	// which cost no occupancy.
	registerStep  = 8
	freeRegisters = 32
	// window is how far ahead of program order an instruction may go.
	window = 192
	// loadLatency is what the scheduler expects of global memory.
	loadLatency = 300
)

type edge struct {
	to      *node
	latency int32
}

// schedule reorders every block, and returns the registers that a thread needs.
func (v *view) schedule(budget Budget) int {
	live := v.liveness()
	target := budget.Known
	if target == 0 {
		target = max((v.pressure(live)+reserved+registerStep-1)&^(registerStep-1), freeRegisters)
	}
	target = min(target, budget.Most)
	s := scheduler{view: v, limit: target - reserved, uses: make([]int32, v.valueCount()), last: make([]accesses, v.valueCount())}
	for b := range v.nodes {
		s.link(v.nodes[b])
		v.nodes[b] = s.order(v.nodes[b], live.In(b), liveOut(v.f.Blocks[b], live))
	}
	if budget.Known != 0 {
		return target
	}
	return min(v.pressure(live)+reserved, target)
}

// liveness analyses the registers as the machine instructions use them.
func (v *view) liveness() *ir.Liveness {
	shadow := &ir.Func{Values: slices.Concat(v.f.Values, v.temporary), Blocks: cloneGraph(v.f)}
	for b, nodes := range v.nodes {
		for _, n := range nodes {
			shadow.Blocks[b].Instrs = append(shadow.Blocks[b].Instrs, ir.Instr{Args: n.src, Dst: n.dst})
		}
	}
	return ir.NewLiveness(shadow)
}

// cloneGraph returns empty blocks that are joined as f's are.
func cloneGraph(f *ir.Func) []*ir.Block {
	blocks := make([]*ir.Block, len(f.Blocks))
	for i := range blocks {
		blocks[i] = &ir.Block{Index: i}
	}
	for i, b := range f.Blocks {
		for _, to := range b.Succs {
			blocks[i].Succs = append(blocks[i].Succs, blocks[to.Index])
		}
	}
	return blocks
}

func liveOut(b *ir.Block, live *ir.Liveness) (out []ir.Value) {
	for _, to := range b.Succs {
		out = append(out, live.In(to.Index)...)
	}
	return out
}

// pressure returns the most words that are live at once.
func (v *view) pressure(live *ir.Liveness) (most int) {
	liveIn := make([]int, v.valueCount()) // the block, from 1, in which a value is live now
	for b, nodes := range v.nodes {
		words := 0
		revive := func(values []ir.Value) {
			for _, x := range values {
				if liveIn[x] != b+1 {
					liveIn[x], words = b+1, words+v.words(x)
				}
			}
			most = max(most, words)
		}
		revive(liveOut(v.f.Blocks[b], live))
		for _, n := range slices.Backward(nodes) {
			for _, x := range n.dst {
				if liveIn[x] == b+1 {
					liveIn[x], words = 0, words-v.words(x)
				}
			}
			revive(n.src)
		}
	}
	return most
}

// scheduler is a list scheduler. It starts the longest chains first, which are those of loads, while registers last.
type scheduler struct {
	*view
	limit int
	uses  []int32    // of each value, in what is left of the block and after it
	last  []accesses // to each value
	words int        // that are live
}

// accesses is the last write of something in a block, and the reads since.
type accesses struct {
	block   int // from 1
	writer  *node
	readers []*node
}

func follow(earlier, later *node, latency int32) {
	if earlier != nil && earlier != later {
		earlier.successors = append(earlier.successors, edge{later, latency})
		later.waiting++
	}
}

func (a *accesses) enter(n *node) {
	if a.block != n.block+1 {
		*a = accesses{block: n.block + 1}
	}
}

func (a *accesses) read(n *node, waits bool) {
	a.enter(n)
	if waits && a.writer != nil {
		follow(a.writer, n, a.writer.latency())
	} else {
		follow(a.writer, n, 0)
	}
	a.readers = append(a.readers, n)
}

func (a *accesses) write(n *node) {
	a.enter(n)
	follow(a.writer, n, 0)
	for _, reader := range a.readers {
		follow(reader, n, 0)
	}
	a.writer, a.readers = n, a.readers[:0]
}

func (n *node) latency() int32 {
	switch {
	case n.instr == nil:
		return 0
	case n.instr.Unit == Global || n.instr.Unit == Texture:
		return loadLatency
	}
	return n.instr.Latency
}

// effects is what else than registers holds nodes in order. A write to one waits for, and holds up, every other access.
type effects struct {
	everything, memory, warp accesses
	spaces                   [ir.Param + 1]accesses
}

// link joins the nodes of a block that must stay in order.
func (s *scheduler) link(nodes []*node) {
	var e effects
	for i, n := range nodes {
		if i > 0 && nodes[i-1].run == n.run {
			follow(nodes[i-1], n, 0)
		}
		e.everything.read(n, false)
		for _, x := range n.src {
			s.last[x].read(n, true)
		}
		for j := 0; n.carries && j < len(n.ops); j++ {
			for _, x := range n.ops[j].Args {
				s.last[x].read(n, false)
			}
			for _, x := range n.ops[j].Dst {
				s.last[x].write(n)
			}
			e.add(n, &n.ops[j])
		}
		for _, x := range n.dst {
			s.last[x].write(n)
		}
	}
	for _, n := range slices.Backward(nodes) {
		n.height = n.latency()
		for _, e := range n.successors {
			n.height = max(n.height, e.latency+e.to.height)
		}
	}
}

func (e *effects) add(n *node, in *ir.Instr) {
	switch op := in.Op; {
	case op.Is(ir.Terminates), op == ir.Fence, n.name() == "cp" && n.has("wait_group", "wait_all"):
		e.everything.write(n)
	case n.name() == "cp":
		e.memory.write(n)
	case op.Is(ir.Pure):
	case op == ir.Service && (n.name() == "tex" || n.name() == "tld4"):
		e.memory.read(n, false)
		e.spaces[ir.Global].read(n, false)
	case op == ir.Load && (in.Mem.Space == ir.Const || in.Mem.Space == ir.Param):
	case op == ir.Load && (in.Mem.Order == ir.Weak || n.has("cg")), op == ir.Store && in.Mem.Order == ir.Weak:
		e.memory.read(n, false)
		for space := range e.spaces {
			switch {
			case in.Mem.Space != ir.Generic && in.Mem.Space != ir.Space(space):
			case op == ir.Store:
				e.spaces[space].write(n)
			case !n.has("nc"):
				e.spaces[space].read(n, false)
			}
		}
	case op.Is(ir.TouchMemory), op == ir.WarpSync && n.name() != "wmma":
		e.memory.write(n)
		e.warp.write(n)
	case op == ir.Shuffle, op == ir.Transpose, op == ir.Ballot, op == ir.Match, op == ir.Reduce, op == ir.ActiveMask:
		e.warp.write(n)
	case op == ir.WarpSync: // it publishes earlier stores to the rest of the warp
		for space := range e.spaces {
			e.spaces[space].write(n)
		}
		e.warp.write(n)
	default:
		e.everything.write(n)
	}
}

// order returns the nodes of a block in their new order.
func (s *scheduler) order(nodes []*node, in, out []ir.Value) []*node {
	s.words = 0
	for _, x := range in {
		s.words += s.view.words(x)
	}
	for _, x := range out {
		s.uses[x]++
	}
	for _, n := range nodes {
		for _, x := range n.src {
			s.uses[x]++
		}
	}
	placed := make([]*node, 0, len(nodes))
	var now int32
	var unitFree [UnitCount]int32
	for len(nodes) > 0 {
		n, start := s.pick(nodes[:min(len(nodes), window)], now, &unitFree)
		if n.instr != nil {
			now, unitFree[n.instr.Unit] = start+1, start+n.instr.Interval
		}
		for _, e := range n.successors {
			e.to.waiting--
			e.to.earliest = max(e.to.earliest, start+e.latency)
		}
		s.account(n)
		n.placed, placed = true, append(placed, n)
		for len(nodes) > 0 && nodes[0].placed {
			nodes = nodes[1:]
		}
	}
	for _, x := range out {
		s.uses[x] = 0
	}
	return placed
}

// pick returns the next node, and when it could issue. With no registers to spare it keeps to program order.
func (s *scheduler) pick(nodes []*node, now int32, unitFree *[UnitCount]int32) (best *node, bestStart int32) {
	for _, n := range nodes {
		if n.placed || n.waiting > 0 {
			continue
		}
		if n.instr == nil {
			return n, 0
		}
		start := max(now, n.earliest, unitFree[n.instr.Unit])
		if best != nil && s.words+s.growth(n) > s.limit {
			continue
		}
		if best == nil || start < bestStart || start == bestStart && n.height > best.height {
			best, bestStart = n, start
		}
	}
	return best, bestStart
}

// growth returns how many more words are live after n than before.
func (s *scheduler) growth(n *node) (words int) {
	for _, x := range n.dst {
		if !slices.Contains(n.src, x) {
			words += s.view.words(x)
		}
	}
	for _, x := range n.src {
		if s.uses[x] == 1 {
			words -= s.view.words(x)
		}
	}
	return words
}

func (s *scheduler) account(n *node) {
	s.words += s.growth(n)
	for _, x := range n.src {
		s.uses[x]--
	}
}
