package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// addRolledCopy gives an unrolled loop a copy of its odd passes that will do them all, and leaves the original for
// the lanes whose indexes might wrap.
func (t *translator) addRolledCopy(first *Block, blocks []*Block) {
	earlierAndLater := func(b *Block) (*Block, *Block) {
		if b.Succs[0].Source < b.Succs[1].Source {
			return b.Succs[0], b.Succs[1]
		}
		return b.Succs[1], b.Succs[0]
	}
	_, between := earlierAndLater(first)
	_, after := earlierAndLater(between)
	copies := make([]*Block, between.Source-first.Source)
	for i := range copies {
		copies[i] = &Block{Source: first.Source + 1 + i}
		t.translateBlock(copies[i], blocks)
		copies[i].Cond = nil
	}
	for i, b := range copies[1:] {
		copies[i].Succs = []*Block{b}
	}
	copies[1].Succs, copies[len(copies)-1].Succs = copies[1:3:3], []*Block{after}
	test := &Block{Source: first.Source, Cond: first.Cond, Succs: first.Succs, Cold: true}
	first.Cond, first.Succs = nil, []*Block{copies[0], test}
	t.Blocks = slices.Insert(t.Blocks, slices.Index(t.Blocks, first)+1, append(copies, test)...)
}

// finishRolledCopy gives those blocks their conditions.
func (f *Func) finishRolledCopy(first *Block) {
	loop := first.Succs[0].Succs[0]
	first.Cond, loop.Cond = f.Const(ir.Pred, 0), f.Const(ir.Pred, 0)
	s := f.proveUnrolled(first.Succs[1])
	if s == nil {
		return
	}
	b := &starter{Builder: NewBuilder(f), symbols: s, done: map[*Value]*Value{}}
	b.Block, b.Local = first, true
	step := b.Const(ir.B32, s.step)
	if s.stride != nil {
		step = b.Op(ir.Mul, step, s.stride)
	}
	start, limit := b.Op(ir.Sub, b.atStart(s.Counter), b.WithConst(ir.Mul, step, s.factor)), b.atStart(s.limit)
	holds := b.guard(start, step, limit)
	if b.failed {
		return
	}
	for _, original := range s.Blocks() {
		original.Cold = true
	}
	counter := f.NewPhi(loop, ir.B32, false)
	b.Block = loop
	counter.Args = []*Value{start, b.Op(ir.Add, counter, step)}
	first.Cond, loop.Cond = holds, b.Op(s.less, counter.Args[1], limit)
}

// No index wraps that starts nearer to zero than maxStart, and gains no more than maxGain.
const (
	maxStart  = 1 << 29
	maxGain   = 1 << 30
	maxStride = 1 << 24
)

// starter computes the values of an unrolled loop as they would be before any pass.
type starter struct {
	*Builder
	*symbols
	done   map[*Value]*Value
	failed bool
}

// guard tests what the proof took for granted: that a counter from start would make as many passes as the two loops do
// between them, and that no index wraps in those.
func (s *starter) guard(start, step, limit *Value) *Value {
	holds := s.Const(ir.Pred, 1)
	need := func(pred *Value) { holds = s.Op(ir.And, holds, pred) }
	passes, most := s.remainder.Args[0], s.Const(ir.B32, maxGain/s.growth)
	if s.stride != nil {
		need(s.WithConst(ir.LtU, s.WithConst(ir.Sub, s.stride, 1), maxStride))
		most = s.Op(ir.DivU, most, s.stride)
	}
	need(s.Op(ir.LtU, s.WithConst(ir.Sub, passes, 1), most))
	need(s.Op(ir.LtU, s.Op(ir.Sub, s.Op(ir.Add, start, s.Op(ir.Mul, passes, step)), limit), step))
	test, onward := holdsOnWay(s.odd.meet)
	hasRounds := s.atStart(test)
	if !onward {
		hasRounds = s.Not(hasRounds)
	}
	need(s.Op(ir.Xor, hasRounds, s.WithConst(ir.LtU, passes, s.factor)))
	for _, v := range append(s.extensions, s.asCompared(start)) {
		if index := s.atStart(v.Args[0]); v.Op == ir.SExt {
			need(s.WithConst(ir.LtU, s.WithConst(ir.Add, index, maxStart), 2*maxStart))
		} else {
			need(s.WithConst(ir.LtU, index, maxStart))
		}
	}
	return holds
}

// atStart fails unless v is made of counters and what is fixed, since the start of any other bounds nothing.
func (s *starter) atStart(v *Value) *Value {
	switch {
	case !s.has(v.Block) && v != s.remainder:
		return v
	case s.done[v] != nil:
	case v.Op == Phi && v.Block == s.odd.meet:
		skipped, _ := s.odd.ways(v)
		s.done[v] = s.atStart(skipped)
	case v.Op == Phi && (s.counters[v] || len(v.Args) == 1):
		s.done[v] = s.atStart(v.Args[0])
	case v.Pure() && v != s.remainder:
		args := make([]*Value, len(v.Args))
		for i, arg := range v.Args {
			args[i] = s.atStart(arg)
		}
		s.done[v] = s.Like(v, args...)
	default:
		s.done[v], s.failed = s.Const(v.Type, 0), true
	}
	return s.done[v]
}
