package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Many kernels use blocks only to number their threads. Neighbouring blocks can then run as one wide block, row by
// row. Every warp lies within one row, however narrow or odd the blocks are, and memory is met in order.

// longStrip is how many threads make a row that the CPU prefetches well, while a few such rows still fit its cache.
const longStrip = 4096

// inStrips scalarises a kernel to run in strips, or returns nil if it cannot or should not.
func inStrips(kernel *ir.Func, plan ssa.Plan) *analysis {
	width := int(plan.Shape.X)
	isRow := plan.Shape.Count() == uint64(width)
	if isRow && width%plan.WarpSize == 0 && !hasLoop(kernel) || !plan.Interleaved ||
		anyInstr(kernel, knowsItsBlock) || exposes(kernel, ir.Shared) {
		return nil
	}
	short := plan.WarpSize / min(width&-width, plan.WarpSize) // the fewest blocks that fill their warps
	plan.Strip = max(longStrip/width/short, 1) * short
	f := ssa.Build(kernel, plan)
	if contains(f.Blocks, isSensitiveToOrder) || !ignoresBlockEdges(f) {
		return nil
	}
	// The lanes of a compact tile leave a loop at nearer the same time, and the warps of a block can take turns.
	tiles := width%simt.WarpSize == 0 || width == 8 || width == 16
	facts := analyse(f)
	if tiles && !isRow && len(facts.loops) > 0 {
		return nil
	}
	plan.Rolled = loopsToRoll(facts)
	scalarise(f, facts)
	switch leaps := len(leapingLoops(f)) > 0; {
	case len(raggedStretches(facts)) > 0:
		return nil
	case leaps && isRow && kernel.LocalSize == 0 && !kernel.Stack: // a strip has the local memory of one warp
		if len(plan.Rolled) > 0 {
			facts = scalarised(kernel, plan)
		}
		addTurns(facts.f)
		addPrefetches(facts.f)
	case tiles && (leaps || len(facts.loops) > 0) || isRow && width%plan.WarpSize == 0:
		return nil
	case leaps || contains(f.Blocks, func(v *ssa.Value) bool { return crossesRows(f, v) }):
		f.Strip = short
	default:
		prefetchStreams(f)
	}
	return facts
}

func hasLoop(kernel *ir.Func) bool {
	return slices.ContainsFunc(kernel.Blocks, func(b *ir.Block) bool {
		return slices.ContainsFunc(b.Succs, func(next *ir.Block) bool { return next.Index <= b.Index })
	})
}

func anyInstr(kernel *ir.Func, matches func(ir.Instr) bool) bool {
	return slices.ContainsFunc(kernel.Blocks, func(b *ir.Block) bool { return slices.ContainsFunc(b.Instrs, matches) })
}

// knowsItsWarp reports whether in lets a thread tell which others share its warp.
func knowsItsWarp(in ir.Instr) bool {
	switch in.Op {
	case ir.Special:
		return ir.SpecialKind(in.Aux) == ir.Lane || ir.SpecialKind(in.Aux) == ir.Warp
	case ir.ActiveMask, ir.BarrierWait, ir.Yield:
		return true
	}
	return in.Op.Is(ir.Collective) && in.Op != ir.Barrier
}

// knowsItsBlock does the same for its block.
func knowsItsBlock(in ir.Instr) bool {
	return knowsItsWarp(in) || in.Op == ir.Barrier || in.Op.Is(ir.TouchMemory) && in.Mem.Space == ir.Shared
}

// ignoresBlockEdges reports whether a thread would do the same if it were a block's width further along in the block
// before. It follows how much each value would change by that, through the operations for which the answer is exact.
func ignoresBlockEdges(f *ssa.Func) bool {
	drifts, sources := map[*ssa.Value]uint64{}, map[*ssa.Value]bool{}
	drifting := func(v *ssa.Value) bool { return drifts[v] != 0 }
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			var drift uint64
			switch {
			case v.Op == ir.Special && ir.SpecialKind(v.Aux) == ir.BlockX:
				drift, sources[v] = ^uint64(0), true
			case v.Op == ssa.Spread: // so far, only ir.ThreadX is one
				drift, sources[v] = uint64(f.Shape.X), true
			case !slices.ContainsFunc(v.Args, drifting):
			case v.Op == ir.Add || v.Op == ir.Sub:
				drift = ir.Eval(v.Op, v.Type, drifts[v.Args[0]], drifts[v.Args[1]])
			case (v.Op == ir.Mul || v.Op == ir.Shl) && v.Args[1].Op == ssa.Const:
				drift = ir.Eval(v.Op, v.Type, drifts[v.Args[0]], v.Args[1].Aux)
			case v.Op == ir.Trunc:
				drift = drifts[v.Args[0]]
			case (v.Op == ir.ZExt || v.Op == ir.SExt) && sources[v.Args[0]]:
				drift = uint64(ir.B32.Signed(drifts[v.Args[0]]))
			default:
				return false
			}
			drifts[v] = drift & v.Type.Mask()
		}
	}
	return !slices.ContainsFunc(f.Blocks, func(b *ssa.Block) bool {
		return slices.ContainsFunc(b.Phis, func(phi *ssa.Value) bool { return slices.ContainsFunc(phi.Args, drifting) })
	})
}

// crossesRows reports whether each lane of an access has a cache line to itself, which the next row is likely to want.
func crossesRows(f *ssa.Func, v *ssa.Value) bool {
	if !isGlobal(v) || v.Address.Irregular {
		return false
	}
	return v.Address.Layout == nil || span(v) >= int64(f.WarpSize)*CacheLine/2
}
