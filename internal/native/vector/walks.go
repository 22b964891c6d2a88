package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// In a walk, each lane loads one element after another from a place of its own, such as a row of a matrix.

// walkStep returns the few bytes by which every lane of an access moves in each pass of its loop, or 0 if it is no walk.
func walkStep(f *ssa.Func, v *ssa.Value) int64 {
	if v.Address.Layout != nil && !crossesRows(f, v) {
		return 0
	}
	return smallStep(f, v)
}

func smallStep(f *ssa.Func, v *ssa.Value) int64 {
	if v.Op == ir.Atomic || !isGlobal(v) || v.Block.Loop == nil {
		return 0
	}
	steps, total := measuring(f, v.Block.Loop), int64(0)
	for _, term := range append([]ssa.Term{{Value: v.Address.Base, Scale: 1}}, v.Address.Terms...) {
		step := steps.of(term.Value)
		if step == nil || step.Op != ssa.Const {
			return 0
		}
		total += step.Type.Signed(step.Aux) * int64(term.Scale)
	}
	if max(total, -total) > CacheLine {
		return 0
	}
	return total
}

// walkAhead is how far on one lane's walk fetches. It is well past where a list of indexes is looked ahead in.
const walkAhead = 12 * CacheLine

// markWalks finds the walks of a kernel whose accesses have been merged.
func markWalks(f *ssa.Func) {
	forwards := map[ir.Point]bool{} // a remainder that is always done has its loop's loads too
	for _, b := range slices.Backward(f.Blocks) {
		for _, v := range b.Values {
			if v.Address != nil && b.Only != nil {
				v.Address.Alone, v.Address.InSerialLoop = true, !b.Loop.IsOverLanes()
				if forwards[v.At] = forwards[v.At] || v.Op == ir.Load && smallStep(f, v) > 0; forwards[v.At] {
					v.Address.Leads, v.Address.Ahead = v.Instr.Mem.Size == 4, f.Const(ir.B64, walkAhead)
				}
			} else if v.Address != nil && !v.Address.Irregular {
				v.Address.Walk = walkStep(f, v)
			}
		}
	}
}

// These bound the arithmetic that is worth doing one lane at a time: for each access in a loop, and outside loops.
const (
	maxPerAccess = 5
	maxAround    = 96
)

// raggedStretches finds the stretches whose time goes on walks of lengths that differ by lane, as along the rows of a
// sparse matrix. Half a warp would be idle there and every load a gather, so it is quicker to run lanes one by one.
func raggedStretches(a *analysis) (stretches []ssa.Stretch) {
	f := a.f
	ragged := func(v *ssa.Value) bool {
		return v.Op == ir.Load && v.Address.Irregular && a.loops[v.Block.Loop] && walkStep(f, v) != 0
	}
	if !contains(f.Blocks, ragged) {
		return nil
	}
	for first := 1; first < len(f.Blocks); first++ {
		var best ssa.Stretch
		for s := range a.serialStretches(first) {
			if contains(f.Blocks[max(first, best.Last+1):s.Last+1], ragged) {
				best = s
			}
		}
		if best.First > 0 {
			best = a.startLate(best, ragged)
			for _, b := range f.Blocks[best.First : best.Last+1] {
				if b.IsHeader() && isRemainder(f, b) {
					best.Remainders = append(best.Remainders, b.Source)
				}
			}
			stretches, first = append(stretches, best), best.Last
		}
	}
	return stretches
}

// startLate leaves to the whole warp the tests that come before a stretch's first walk, since each would be a branch
// that the CPU cannot predict. The block before a loop stays, for it shows what the loop's pointers are made of.
func (a *analysis) startLate(whole ssa.Stretch, ragged func(*ssa.Value) bool) ssa.Stretch {
	walk := slices.IndexFunc(a.f.Blocks[whole.First:], func(b *ssa.Block) bool { return slices.ContainsFunc(b.Values, ragged) })
	header := a.f.Blocks[whole.First+walk].Loop.Header
	latest := header.Index - 1
	if isRemainder(a.f, header) {
		latest-- // the test that skips it
	}
	for first := latest; first > whole.First; first-- {
		for s := range a.serialStretches(first) {
			if s.Last == whole.Last {
				return s
			}
		}
	}
	return whole
}

// isRemainder reports whether a loop of one block counts by ones between zero and a number that is no greater than
// ssa.MaxRemainder, and is skipped if that is zero too.
func isRemainder(f *ssa.Func, header *ssa.Block) bool {
	before := header.Idom
	if header.Loop.Latch != header || len(before.Preds) != 1 {
		return false
	}
	return slices.ContainsFunc(header.Phis, func(counter *ssa.Value) bool {
		first, last, step := counter.Args[0], unequalTo(counter.Args[1], header, header), ssa.StepOf(counter)
		if last == nil || step == nil || counter.Type != ir.B32 {
			return false
		}
		if step.IsConst(1) {
			first, last = last, first
		} else if !step.IsConst(^uint64(0)) {
			return false
		}
		return last.IsConst(0) && f.UpperBound(first) <= ssa.MaxRemainder && unequalTo(first, before.Idom, before) == last
	})
}

// unequalTo returns what a value must differ from for one block to lead to another, or nil.
func unequalTo(v *ssa.Value, from, to *ssa.Block) *ssa.Value {
	test := from.Cond
	if test == nil || test.Op != ir.Eq && test.Op != ir.Ne || test.Op == ir.Ne != (from.Succs[0] == to) || !slices.Contains(test.Args, v) {
		return nil
	}
	return test.Args[1-slices.Index(test.Args, v)]
}

// serialStretches yields, shortest first, the stretches from a block that lanes may and should run one by one.
func (a *analysis) serialStretches(first int) func(yield func(ssa.Stretch) bool) {
	return func(yield func(ssa.Stretch) bool) {
		var ahead blockSet
		around, outer, latch := 0, a.f.Blocks[first].Idom.Loop, 0
		for !outer.Contains(a.f.Blocks[first]) {
			outer = outer.Parent
		}
		for _, b := range a.f.Blocks[first:] {
			if !a.f.Blocks[first].Dominates(b) || !outer.Contains(b) || outer != nil && b == outer.Latch || len(b.Succs) == 0 ||
				slices.ContainsFunc(b.Values, a.needsWholeWarp) {
				return
			}
			if b.Loop == outer {
				around += len(b.Values)
			} else if latch = max(latch, b.Loop.Latch.Index); b.IsHeader() && !a.suitsOneLane(b.Loop) {
				return
			}
			for _, s := range b.Succs {
				ahead = ahead.with(s.Index)
			}
			ahead = slices.DeleteFunc(ahead, func(i int) bool { return i <= b.Index })
			if around > maxAround || len(ahead) == 1 && latch <= b.Index && !yield(ssa.Stretch{First: first, Last: b.Index, After: ahead[0]}) {
				return
			}
		}
	}
}

func (a *analysis) needsWholeWarp(v *ssa.Value) bool {
	if v.Pure() || v.Op == ssa.Result {
		return false
	}
	kernel := a.f.Kernel
	return !isGlobal(v) || isSensitiveToOrder(v) || v.Instr.Mem.Space == ir.Generic && (kernel.LocalSize > 0 || kernel.Stack)
}

func (a *analysis) suitsOneLane(loop *ssa.Loop) bool {
	accesses, operations := 0, 0
	for _, b := range blocksOf(a.f, loop) {
		for _, v := range b.Values {
			switch {
			case v.Address != nil && v.Address.Layout != nil && !v.Address.Layout.Uniform() && moves(a.f, v):
				return false
			case v.Address != nil:
				accesses++
			case v.Pure() && v.Varying:
				operations++
			}
		}
	}
	return a.loops[loop] && operations <= maxPerAccess*accesses
}

func moves(f *ssa.Func, v *ssa.Value) bool {
	step := measuring(f, v.Block.Loop).of(v.Address.Starts[0])
	return v.Address.Agreeing == nil && (step == nil || !step.IsConst(0))
}
