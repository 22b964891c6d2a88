package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Unrolled is a loop as nvcc unrolls it. One loop does the odd passes, and then another does several in each round.
type Unrolled struct {
	f          *Func
	odd, whole skippable
	remainder  *Value // the number of passes, with only its low bits
	factor     uint64
	stride     *Value // what a counter gains in each pass, if that is no constant
	// There is another round while Counter < limit, by this comparison. The counter gains step times the stride in a pass.
	less           ir.Op
	Counter, limit *Value
	step           uint64
}

// skippable is a loop of one block, with the test that may skip it and the block where both ways meet.
type skippable struct{ test, loop, last, meet *Block }

// findSkippable finds one after a test, with nothing but arithmetic round it.
func (f *Func) findSkippable(test *Block) (s skippable, ok bool) {
	at := test.Index
	if len(test.Succs) != 2 || at+3 >= len(f.Blocks) {
		return s, false
	}
	before := f.Blocks[at+1]
	s = skippable{test: test, loop: f.Blocks[at+2], last: f.Blocks[at+2], meet: otherThan(before, test.Succs)}
	if after := otherThan(s.loop, s.loop.Succs); after != s.meet {
		if s.last = f.Blocks[at+3]; after != s.last || !leadsOnlyTo(after, s.meet) {
			return s, false
		}
	}
	return s, s.meet != nil && leadsOnlyTo(before, s.loop)
}

func otherThan(b *Block, pair []*Block) *Block {
	if i := slices.Index(pair, b); i >= 0 && len(pair) == 2 {
		return pair[1-i]
	}
	return nil
}

func leadsOnlyTo(b, next *Block) bool {
	return len(b.Preds) <= 1 && slices.Equal(b.Succs, []*Block{next})
}

// ways returns what a phi of the block where they meet takes if the loop is skipped, and if it is not.
func (s skippable) ways(phi *Value) (skipped, looped *Value) {
	if looped = phi.Args[slices.Index(s.meet.Preds, s.last)]; looped.Op == Phi && looped.Block == s.last && s.last != s.loop {
		looped = looped.Args[0]
	}
	return phi.Args[slices.Index(s.meet.Preds, s.test)], looped
}

// holdsOnWay returns a comparison, and whether it holds if the block that it ends goes on to the next, or repeats.
func holdsOnWay(b *Block) (*Value, bool) {
	onward := b.Succs[0] == b || b.Succs[1] != b && b.Succs[0].Index == b.Index+1
	if x := negated(b.Cond); x != nil {
		return x, !onward
	}
	return b.Cond, onward
}

func (u *Unrolled) has(b *Block) bool {
	return b != nil && u.odd.test.Index < b.Index && b.Index <= u.whole.last.Index
}

// Blocks returns those of both loops, after the first test.
func (u *Unrolled) Blocks() []*Block { return u.f.Blocks[u.odd.test.Index+1 : u.whole.last.Index+1] }

func (u *Unrolled) findStride() *Value {
	for _, phi := range u.odd.loop.Phis {
		if step := StepOf(phi); step != nil && step.Op != Const && phi.Type == ir.B32 && !u.has(step.Block) {
			return step
		}
	}
	return nil
}

// FindUnrolled returns the unrolled loop that starts with a block's branch, if the loop of its odd passes could do them
// all and nothing after it could tell. Otherwise it returns nil.
func (f *Func) FindUnrolled(test *Block) *Unrolled {
	if s := f.proveUnrolled(test); s != nil {
		return s.Unrolled
	}
	return nil
}

func (f *Func) matchUnrolled(test *Block) *Unrolled {
	odd, ok := f.findSkippable(test)
	if !ok || odd.meet.Index != odd.last.Index+1 || len(odd.meet.Preds) != 2 {
		return nil
	}
	whole, ok := f.findSkippable(odd.meet)
	nonzero, holds := holdsOnWay(test)
	if !ok || nonzero.Op != equality(!holds) || !nonzero.Args[1].IsConst(0) {
		return nil
	}
	u := &Unrolled{f: f, odd: odd, whole: whole, remainder: nonzero.Args[0]}
	if r := u.remainder; r.Op != ir.And || r.Type != ir.B32 || !r.Args[1].IsConst(3) && !r.Args[1].IsConst(7) {
		return nil
	}
	for _, b := range u.Blocks() {
		isLoop := b == odd.loop || b == whole.loop
		if slices.ContainsFunc(b.Values, func(v *Value) bool { return !v.Pure() && (!isLoop || v.Op != Result && !v.Op.Is(ir.TouchMemory)) }) {
			return nil
		}
	}
	u.factor, u.stride = u.remainder.Args[1].Aux+1, u.findStride()
	more, holds := holdsOnWay(whole.loop)
	switch {
	case holds && (more.Op == ir.LtS || more.Op == ir.LtU):
		u.less, u.Counter, u.limit = more.Op, more.Args[0], more.Args[1]
	case !holds && (more.Op == ir.LeS || more.Op == ir.LeU):
		u.less, u.Counter, u.limit = map[ir.Op]ir.Op{ir.LeS: ir.LtS, ir.LeU: ir.LtU}[more.Op], more.Args[1], more.Args[0]
	}
	if u.Counter == nil || u.Counter.Type != ir.B32 {
		return nil
	}
	return u
}

func equality(equal bool) ir.Op {
	if equal {
		return ir.Eq
	}
	return ir.Ne
}

// carrier returns the phi of the odd passes whose last value a phi after them has, or nil.
func (u *Unrolled) carrier(v *Value) *Value {
	if v.Op != Phi || v.Block != u.odd.meet {
		return nil
	}
	skipped, looped := u.odd.ways(v)
	if i := slices.IndexFunc(u.odd.loop.Phis, func(phi *Value) bool { return phi.Args[0] == skipped && phi.Args[1] == looped }); i >= 0 {
		return u.odd.loop.Phis[i]
	}
	return nil
}
