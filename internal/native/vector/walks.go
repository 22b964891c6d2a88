package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// In a walk, each lane loads one element after another from a place of its own, such as a row of a matrix.

// walkStep returns the few bytes by which every lane of an access moves in each pass of its loop, or 0 if it is no walk.
func walkStep(f *ssa.Func, v *ssa.Value) int64 {
	if v.Address.Layout != nil && !crossesRows(v) {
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

// markWalks finds the walks of a kernel whose accesses have been merged.
func markWalks(f *ssa.Func) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Address != nil && b.Only != nil {
				v.Address.Alone, v.Address.InSerialLoop = true, !b.Loop.IsOverLanes()
				if v.Op == ir.Load && smallStep(f, v) > 0 {
					v.Address.Leads, v.Address.Ahead = v.Instr.Mem.Size == 4, f.Const(ir.B64, streamAhead)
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
			stretches, first = append(stretches, a.startLate(best, ragged)), best.Last
		}
	}
	return stretches
}

// startLate leaves to the whole warp the tests that come before a stretch's first walk, since each would be a branch
// that the CPU cannot predict. The block before a loop stays, for it shows what the loop's pointers are made of.
func (a *analysis) startLate(whole ssa.Stretch, ragged func(*ssa.Value) bool) ssa.Stretch {
	walk := slices.IndexFunc(a.f.Blocks[whole.First:], func(b *ssa.Block) bool { return slices.ContainsFunc(b.Values, ragged) })
	for first := a.f.Blocks[whole.First+walk].Loop.Header.Index - 1; first > whole.First; first-- {
		for s := range a.serialStretches(first) {
			if s.Last == whole.Last {
				return s
			}
		}
	}
	return whole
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
