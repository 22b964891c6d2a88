package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// A compiler that unrolls a loop by four leaves up to three passes to a loop of their own, and no CPU can predict how
// many. If they only load, it is quicker to do all three and keep what is wanted. A load that would fault fails its
// test, and the original then runs.

// MaxRemainder is how many passes are done whether or not they are wanted.
const MaxRemainder = 3

// remainder is such a loop of one block, with the blocks from the test that skips it to where both ways meet.
type remainder struct{ guard, before, loop, after, meet *ir.Block }

// findRemainder returns the blocks round a loop, if they do nothing but load.
func (s *serialiser) findRemainder(header int) (r remainder, ok bool) {
	blocks := s.Kernel.Blocks
	if !slices.Contains(s.Remainders, header) || header-2 < s.First {
		return r, false
	}
	r = remainder{guard: blocks[header-2], before: blocks[header-1], loop: blocks[header]}
	other := func(b, than *ir.Block) *ir.Block {
		if i := slices.Index(b.Succs, than); i >= 0 && len(b.Succs) == 2 {
			return b.Succs[1-i]
		}
		return nil
	}
	if r.meet = other(r.guard, r.before); r.meet == nil || r.meet.Index <= header || len(r.before.Succs) != 1 {
		return r, false
	}
	if r.after = other(r.loop, r.loop); r.after == r.meet {
		r.after = &ir.Block{Succs: []*ir.Block{r.meet}}
	}
	writes := func(in ir.Instr) bool { return !in.Op.Is(ir.Pure|ir.Terminates) && in.Op != ir.Load }
	return r, r.after != nil && slices.Equal(r.after.Succs, []*ir.Block{r.meet}) &&
		!slices.ContainsFunc(slices.Concat(r.before.Instrs, r.loop.Instrs, r.after.Instrs), writes)
}

// speculate puts the passes that are always done between the guard and the original loop.
func (s *serialiser) speculate(r remainder, blocks []*Block) {
	guard := blocks[r.guard.Index]
	quick, retry := &Block{Source: r.loop.Index, Only: guard.Only}, &Block{Source: guard.Source, Only: guard.Only, Cold: true}
	retry.Cond, retry.Succs = guard.Cond, guard.Succs
	quick.Succs = []*Block{guard.Succs[slices.Index(r.guard.Succs, r.meet)]}
	s.block = guard
	guard.Cond, guard.Succs = s.add(Attempt, ir.Pred), []*Block{quick, retry}
	s.Blocks = slices.Insert(s.Blocks, slices.Index(s.Blocks, guard)+1, quick, retry)

	s.block = quick
	results := s.live.In(r.meet.Index)
	skipped := s.read(results)
	s.repeat(r.before)
	s.write(results, s.choose(r.guard, r.before, retry.Cond, s.passes(r, MaxRemainder), skipped))
	quick.Cond = nil
	for _, v := range quick.Values {
		if v.Op == ir.Load {
			v.Attempt = guard.Cond
		}
	}
}

// passes does so many, and returns the registers that are live where the ways meet, as the last wanted pass left them.
func (s *serialiser) passes(r remainder, n int) []*Value {
	s.repeat(r.loop)
	cond, carried := s.block.Cond, s.live.In(r.loop.Index)
	saved := s.read(carried)
	s.repeat(r.after)
	results := s.read(s.live.In(r.meet.Index))
	if n == 1 {
		return results
	}
	s.write(carried, saved)
	return s.choose(r.loop, r.loop, cond, s.passes(r, n-1), results)
}

// choose returns the first values if a block's branch on cond leads to another, and else the second.
func (s *serialiser) choose(from, to *ir.Block, cond *Value, first, second []*Value) []*Value {
	if from.Succs[0] != to {
		first, second = second, first
	}
	for i := range first {
		first[i] = s.add(ir.Select, first[i].Type, cond, first[i], second[i])
	}
	return first
}

// repeat translates a block again, into the one at hand.
func (s *serialiser) repeat(b *ir.Block) {
	for i := range b.Instrs {
		s.translate(&b.Instrs[i], ir.Point{Block: int32(b.Index), Instr: int32(i)})
	}
}

func (s *serialiser) write(registers []ir.Value, values []*Value) {
	for i, r := range registers {
		s.Set(s.block, Variable(r), values[i])
	}
}
