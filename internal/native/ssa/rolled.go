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
	u := f.matchUnrolled(first.Succs[1])
	if u == nil {
		return
	}
	s := u.compare()
	if s == nil {
		return
	}
	for _, b := range u.Blocks() {
		b.Cold = true
	}
	b := &starter{Builder: NewBuilder(f), Unrolled: u, done: map[*Value]*Value{}}
	b.Block, b.Local = first, true
	step, most := b.Const(ir.B32, u.step), b.Const(ir.B32, maxGain/s.growth)
	holds := b.Const(ir.Pred, 1)
	if u.stride != nil {
		holds = b.WithConst(ir.LtU, b.WithConst(ir.Sub, u.stride, 1), maxStride)
		step, most = b.Op(ir.Mul, step, u.stride), b.Op(ir.DivU, most, u.stride)
	}
	passes, limit := u.remainder.Args[0], b.atStart(u.limit)
	start := b.Op(ir.Sub, b.atStart(u.Counter), b.WithConst(ir.Mul, step, u.factor))
	hasRounds, onward := holdsOnWay(u.odd.meet)
	needs := []*Value{
		b.Op(ir.LtU, b.WithConst(ir.Sub, passes, 1), most),
		b.Op(ir.LtU, b.Op(ir.Sub, b.Op(ir.Add, start, b.Op(ir.Mul, passes, step)), limit), step),
		b.Op(ir.Xor, b.atStart(hasRounds), b.WithConst(ir.LtU, passes, u.factor)),
	}
	if !onward {
		needs[2] = b.Not(needs[2])
	}
	for _, v := range append(s.extensions, u.asCompared(start)) {
		if index := b.atStart(v.Args[0]); v.Op == ir.SExt {
			needs = append(needs, b.WithConst(ir.LtU, b.WithConst(ir.Add, index, maxStart), 2*maxStart))
		} else {
			needs = append(needs, b.WithConst(ir.LtU, index, maxStart))
		}
	}
	for _, need := range needs {
		holds = b.Op(ir.And, holds, need)
	}
	if b.failed {
		return
	}
	counter := f.NewPhi(loop, ir.B32, false)
	b.Block = loop
	counter.Args = []*Value{start, b.Op(ir.Add, counter, step)}
	first.Cond, loop.Cond = holds, b.Op(u.less, counter.Args[1], limit)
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
	*Unrolled
	done   map[*Value]*Value
	failed bool
}

func (s *starter) atStart(v *Value) *Value {
	switch {
	case v == s.remainder:
		return s.Const(ir.B32, 0)
	case !s.has(v.Block):
		return v
	case s.done[v] != nil:
	case v.Op == Phi && v.Block == s.odd.meet:
		skipped, _ := s.odd.ways(v)
		s.done[v] = s.atStart(skipped)
	case v.Op == Phi:
		s.done[v] = s.atStart(v.Args[0])
	case v.Pure():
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
