package vector

import (
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// In a block 18 threads wide, each warp meets the ends of rows at other lanes, so that every access would be a gather.
// If threads meet only at barriers, rows can be padded with idle lanes until warps are whole rows, or parts of one.

// inPaddedRows scalarises a kernel to run with its rows padded, or returns nil if it cannot or should not.
func inPaddedRows(kernel *ir.Func, plan ssa.Plan) *analysis {
	width := int(plan.Shape.X)
	plan.Pitch = (width + simt.WarpSize - 1) / simt.WarpSize * simt.WarpSize
	if width < simt.WarpSize {
		plan.Pitch = 1 << bits.Len(uint(width-1))
	}
	if plan.IsPaired() || plan.Pitch == width || plan.Pitch*ssa.MaxGroups < simt.WarpSize || plan.Shape.Count() == uint64(width) ||
		plan.Warps() > simt.MaxWarps || kernel.LocalSize > 0 || kernel.Stack || anyInstr(kernel, knowsItsWarp) {
		return nil
	}
	f := ssa.Build(kernel, plan)
	facts := analyse(f)
	if contains(f.Blocks, isSensitiveToOrder) || len(planHandover(newSchedule(facts.divergence)).points()) > 0 {
		return nil
	}
	scalarise(f, facts)
	// Where the time goes on arithmetic, idle lanes would only add to it.
	computes := contains(f.Blocks, func(v *ssa.Value) bool { return v.Block.Loop != nil }) &&
		!contains(f.Blocks, func(v *ssa.Value) bool { return v.Address != nil && v.Block.Loop != nil })
	if computes || len(raggedStretches(facts)) > 0 {
		return nil
	}
	addPrefetches(f)
	return facts
}

// paddedLanes returns the lanes of a warp that have threads.
func (l *lineariser) paddedLanes() *ssa.Value {
	width := uint(l.Shape.X)
	if l.Pitch > simt.WarpSize {
		perRow := uint64(l.Pitch / simt.WarpSize)
		isLast := l.WithConst(ir.Eq, l.WithConst(ir.RemU, l.Warp(), perRow), perRow-1)
		return l.Op(ir.Select, isLast, l.Const(ir.B32, lowBits(width%simt.WarpSize)), l.Const(ir.B32, ^uint64(0)))
	}
	var lanes uint64
	for first := 0; first < simt.WarpSize; first += l.Pitch {
		lanes |= lowBits(width) << first
	}
	return l.Const(ir.B32, lanes)
}
