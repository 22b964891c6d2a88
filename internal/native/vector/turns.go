package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// In a grid-stride loop a warp leaps over the memory that the other warps use. If it ran the whole loop first, the CPU
// could prefetch none of it, so the warps take turns at each pass.

// addTurns makes warps take turns in the loops that leap. Whatever could show their order still happens in order.
func addTurns(f *ssa.Func) {
	if f.Warps() == 1 || contains(f.Blocks, func(v *ssa.Value) bool {
		return v.Op == ir.Yield || v.Op == ir.BarrierArrive || v.Op == ir.BarrierWait
	}) {
		return
	}
	loops := slices.DeleteFunc(leapingLoops(f), func(loop *ssa.Loop) bool {
		// Putting a tile's sums aside at each turn would cost more than the leaps do.
		return keepsTile(loop.Header) || contains(blocksOf(f, loop), isSensitiveToOrder)
	})
	if len(loops) == 0 {
		return
	}
	for _, b := range f.Blocks {
		old, turning := b.Values, slices.Contains(loops, b.Loop)
		if b.Values = nil; turning && b.IsHeader() {
			b.Loop.Suspends = true
			b.Append(f.NewValue(ssa.Turn, ir.Void)).At = ir.Point{Block: int32(b.Source)}
		}
		for _, v := range old {
			if isSensitiveToOrder(v) {
				b.Append(f.NewValue(ssa.InOrder, ir.Void)).At = v.At
			}
			b.Append(v)
		}
	}
}

// isSensitiveToOrder reports whether, even in a program with no race, v's effect depends on which warp runs first.
func isSensitiveToOrder(v *ssa.Value) bool {
	switch v.Op {
	case ir.Atomic:
		return v.Type != ir.Void || ir.Combine(v.Aux) > ir.CombineXor || v.Instr.Mem.Order > ir.Relaxed
	case ir.Load, ir.Store:
		return v.Instr.Mem.Order != ir.Weak
	}
	return v.Op == ir.Service || v.Op == ir.Fence
}

// leapingLoops returns the innermost loops, with no barrier, in which an access of neighbouring lanes leaves a gap
// from one pass to the next.
func leapingLoops(f *ssa.Func) (loops []*ssa.Loop) {
	for _, b := range f.Blocks {
		if !b.IsHeader() || b.Loop.Suspends || b.Cold {
			continue
		}
		blocks := blocksOf(f, b.Loop)
		if !slices.ContainsFunc(blocks, func(inner *ssa.Block) bool { return inner.Loop != b.Loop }) && leaps(f, blocks) {
			loops = append(loops, b.Loop)
		}
	}
	return loops
}

func leaps(f *ssa.Func, loop []*ssa.Block) bool {
	covered := map[int]int64{} // bytes in one pass, by region
	var accesses []*ssa.Value
	operations, short := 0, int64(shortLeap)
	for _, b := range loop {
		operations += count(b.Values, func(v *ssa.Value) bool { return v.Varying && v.Op.Is(ir.ReadsFloat) })
		for _, v := range b.Values {
			if isCoalesced(f, v) {
				accesses = append(accesses, v)
				covered[v.Address.Region] += span(v) * int64(v.Address.Layout.Groups)
			}
		}
	}
	if operations >= busy*len(accesses) {
		short = shortBusyLeap
	}
	steps := measuring(f, loop[0].Loop)
	return slices.ContainsFunc(accesses, func(v *ssa.Value) bool {
		step := steps.of(v.Address.Starts[0])
		return step != nil && (step.Op != ssa.Const || max(int64(step.Aux), -int64(step.Aux)) > max(covered[v.Address.Region], short))
	})
}

// These are the longest steps, in bytes, that are better left to prefetching. A loop is busy if it has so many
// operations on floats for each access.
const (
	shortLeap     = 256
	shortBusyLeap = 2048
	busy          = 8
)
