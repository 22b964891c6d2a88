package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// nvcc unrolls a loop that strides over an array by doing its odd passes first. The lanes past the array's end have one
// pass fewer, and would from then on be at another place than the rest. Hardly any warp has both kinds, so it is better
// that one which does runs the loop twice, than that all keep an address for each lane.

// partedStretches finds such loops, each from the test of its remainder to the end of its unrolled part.
func partedStretches(a *analysis) (stretches []ssa.Stretch) {
	for i := 0; i < len(a.f.Blocks); i++ {
		guard := a.f.Blocks[i]
		if remainder := ssa.RemainderOf(guard.Cond); remainder == nil || !a.diverges[i] || !a.countsStrides(remainder.Args[0], maxLogic) {
			continue
		}
		if last := a.secondLoopAfter(guard); last != nil {
			stretches, i = append(stretches, ssa.Stretch{First: guard.Source, Last: last.Source}), last.Index
		}
	}
	return stretches
}

// countsStrides reports whether v adds to a quotient that seldom differs within a warp.
func (a *analysis) countsStrides(v *ssa.Value, depth int) bool {
	switch v.Op {
	case ir.Add:
		return depth > 0 && slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return a.countsStrides(arg, depth-1) })
	case ir.ShrU, ir.DivU:
		by := v.Args[1]
		long := by.Op != ssa.Const || ir.Eval(v.Op, ir.B32, uint64(a.f.WarpSize), by.Aux) == 0
		return long && a.of(by).Uniform() && a.of(v.Args[0]).Groups == 1
	}
	return false
}

// secondLoopAfter returns the latch of that loop, if only a block leads there and nothing on the way needs a whole warp.
func (a *analysis) secondLoopAfter(guard *ssa.Block) *ssa.Block {
	loops := 0
	for _, b := range a.f.Blocks[guard.Index+1:] {
		if !guard.Dominates(b) || !guard.Loop.Contains(b) || guard.Loop != nil && b == guard.Loop.Latch ||
			slices.ContainsFunc(b.Values, func(v *ssa.Value) bool {
				return isSensitiveToOrder(v) || v.Suspends() || v.Op.Is(ir.Collective) || v.Op == ir.ActiveMask
			}) {
			return nil
		}
		if b.Loop != guard.Loop && b.Loop.Parent == guard.Loop && b == b.Loop.Latch {
			if loops++; loops == 2 {
				return b
			}
		}
	}
	return nil
}
