package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Stretch is the blocks from First to Last of a kernel. Lanes enter only at First, and all leave for After.
type Stretch struct {
	First, Last, After int
	Remainders         []int // the headers of its loops that make no more than MaxRemainder passes
}

// IsOverLanes reports whether l is the loop round a stretch, which soon ends.
func (l *Loop) IsOverLanes() bool { return l.Header.Only != nil && l.Header.Only.Block == l.Header }

// serialiser wraps a stretch in a loop over the active lanes. Every value inside is then a scalar.
type serialiser struct {
	*translator
	Stretch
	before, head, tail, after *Block
	rest                      Variable // the lanes that have yet to run
	lane                      *Value
}

func (t *translator) beginSerial(stretch Stretch) *serialiser {
	s := &serialiser{translator: t, Stretch: stretch, before: &Block{}, head: &Block{}, tail: &Block{}, after: &Block{}}
	s.rest = t.NewVariable(t.Const(ir.B32, 0), false)
	t.block = s.before
	t.Set(t.block, s.rest, t.add(ir.ActiveMask, ir.B32))
	t.block = s.head
	rest := t.Get(t.block, s.rest)
	s.lane = t.add(FirstLane, ir.B32, rest)
	s.head.Only = t.add(OnlyLanes, ir.Void, t.add(LaneBit, ir.B32, s.lane))
	t.Set(t.block, s.rest, t.add(ir.And, ir.B32, rest, t.add(ir.Sub, ir.B32, rest, t.Const(ir.B32, 1))))
	return s
}

// pick returns the running lane of a value from before the stretch.
func (s *serialiser) pick(v *Value) *Value {
	defer func(b *Block) { s.block = b }(s.block)
	s.block = s.before
	stored := s.toWord(v)
	stored = s.add(Copy, stored.Type, stored)
	s.block = s.head
	return s.fromWord(v.Type, s.add(Pick, stored.Type, stored, s.lane))
}

// gather returns, after the stretch, what a value was as each lane left it.
func (s *serialiser) gather(v *Value) *Value {
	s.block = s.tail
	word := s.toWord(v)
	put := s.add(Put, word.Type, word, s.lane)
	s.block = s.after
	return s.fromWord(v.Type, s.add(Gathered, put.Type, put))
}

// toWord and fromWord let a predicate pass through memory.
func (s *serialiser) toWord(v *Value) *Value {
	if v.Type != ir.Pred {
		return v
	}
	return s.add(ir.Select, ir.B32, v, s.Const(ir.B32, 1), s.Const(ir.B32, 0))
}

func (s *serialiser) fromWord(t ir.Type, v *Value) *Value {
	if t != ir.Pred {
		return v
	}
	return s.add(ir.Ne, ir.Pred, v, s.Const(ir.B32, 0))
}

// finish gives each lane its own registers at the start of the stretch, and gathers those that outlive it.
func (s *serialiser) finish(live *ir.Liveness, blocks []*Block) {
	written := map[ir.Value]bool{}
	for _, b := range s.Kernel.Blocks[s.First : s.Last+1] {
		for _, in := range b.Instrs {
			for _, dst := range in.Dst {
				written[dst] = true
			}
		}
	}
	for _, r := range live.In(s.First) {
		whole := s.Get(s.before, Variable(r))
		if s.Set(s.head, Variable(r), s.pick(whole)); !written[r] {
			s.Set(s.after, Variable(r), whole)
		}
	}
	for _, r := range live.In(s.After) {
		if written[r] {
			s.Set(s.after, Variable(r), s.gather(s.Get(s.tail, Variable(r))))
		}
	}
	s.block = s.tail
	s.tail.Cond = s.add(ir.Ne, ir.Pred, s.Get(s.tail, s.rest), s.Const(ir.B32, 0))
	s.link(blocks)
	s.addQuickCopies(blocks)
}

func (s *serialiser) link(blocks []*Block) {
	first, last, after := blocks[s.First], blocks[s.Last], blocks[s.After]
	from, to := slices.Index(s.Blocks, first), slices.Index(s.Blocks, last)
	for i, b := range s.Blocks[:to+1] {
		old, detour := first, s.before
		if i >= from {
			old, detour, b.Only = after, s.tail, s.head.Only
		}
		if edge := slices.Index(b.Succs, old); edge >= 0 {
			b.Succs[edge] = detour
		}
	}
	s.before.Succs, s.head.Succs = []*Block{s.head}, []*Block{first}
	s.tail.Succs, s.after.Succs, s.tail.Source = []*Block{s.head, s.after}, []*Block{after}, s.Last
	s.Blocks = slices.Insert(slices.Insert(s.Blocks, to+1, s.tail, s.after), from, s.before, s.head)
}
