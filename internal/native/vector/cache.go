package vector

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// This file tells the CPU's cache what is coming, and what is not worth keeping.

// CacheLine is how many bytes a CPU fetches at once.
const CacheLine = simt.CacheLine

func isGlobal(v *ssa.Value) bool { return v.Address != nil && v.Instr.Mem.Space < ir.Shared }

// isCoalesced reports whether v is a global access whose lanes are at different places that lie close together.
func isCoalesced(f *ssa.Func, v *ssa.Value) bool {
	return isGlobal(v) && v.Address.Layout != nil && !v.Address.Layout.Uniform() && !crossesRows(f, v)
}

// span returns the bytes that the first group of an access with a layout reaches across.
func span(v *ssa.Value) int64 {
	least, greatest := v.Address.Layout.Extent(0, ir.B64)
	return greatest - least + Width(v)
}

// hasOwnRuns reports whether v is a global access by threads that each take a short run of items, one after another.
// Runs of more than a line gain little from being fetched ahead, since the CPU is asked for too many lines at once.
func hasOwnRuns(f *ssa.Func, v *ssa.Value) bool {
	return crossesRows(f, v) && v.Address.Layout != nil && v.Address.Layout.Groups == 1 && span(v) <= int64(f.WarpSize)*CacheLine
}

// loadedOrigins returns the arrays that a kernel reads.
func loadedOrigins(f *ssa.Func) map[int]bool {
	loaded := map[int]bool{}
	for _, v := range valuesIn(f, func(v *ssa.Value) bool { return isGlobal(v) && v.Op != ir.Store }) {
		loaded[v.Address.Origin] = true
	}
	return loaded
}

// addPrefetches has accesses fetch what they will want in the next block, or the next pass of a loop with a barrier.
// Between barriers a kernel either waits for memory or leaves it idle, and the CPU sees too little to overlap the two.
func addPrefetches(f *ssa.Func) {
	if !contains(f.Blocks, (*ssa.Value).Suspends) {
		prefetchStreams(f)
		return
	}
	builder, loaded, polls := ssa.NewBuilder(f), loadedOrigins(f), f.Kernel.Polls()
	for _, b := range f.Blocks {
		loop := b.Loop
		for loop != nil && !loop.Suspends {
			loop = loop.Parent
		}
		old, steps, acrossBlocks := b.Values, newStepper(builder, loop), newStepper(builder, nil)
		served := map[[2]any]bool{} // by start and line
		builder.Block, b.Values = b, nil
		for _, v := range old {
			if a := v.Address; v.Op == ir.Load || v.Op == ir.Store && !loaded[a.Origin] {
				wanted := isCoalesced(f, v)
				if hasOwnRuns(f, v) {
					line := [2]any{a.Starts[0], a.Offset / CacheLine}
					wanted, served[line] = !served[line], true
				}
				if wanted {
					a.Ahead, a.Leaps = ahead(v, steps, acrossBlocks), polls && loop == nil
				}
			}
			b.Append(v)
		}
	}
}

// ahead builds how far on an access should fetch, or returns nil.
func ahead(v *ssa.Value, steps, acrossBlocks *stepper) *ssa.Value {
	step := steps.of(v.Address.Starts[0])
	if step == nil || step.IsConst(0) {
		return nil
	}
	if next := acrossBlocks.of(v.Address.Starts[0]); steps.loop != nil && next != nil && !next.IsConst(0) {
		return steps.Op(ir.Select, steps.WithConst(ir.LtS, step, longLeap), step, next)
	}
	return step
}

// longLeap is a step, in bytes, that leaves a loop few passes. The next one may well be past the end of its array.
const longLeap = 1 << 22

// widestStream is the most bytes for each lane at which prefetchStreams gains.
const widestStream = 16

// prefetchStreams serves loads that go on from warp to warp. The CPU foresees those, but a warp's other instructions
// leave it room for too few at a time.
func prefetchStreams(f *ssa.Func) {
	served := map[*ssa.Value]bool{}
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Op != ir.Load || b.Loop != nil || !isCoalesced(f, v) || span(v) > int64(f.WarpSize)*widestStream {
				continue
			}
			if a := v.Address; a.Layout.Groups == 1 && a.Agreeing == nil && !served[a.Starts[0]] {
				a.Ahead, served[a.Starts[0]] = f.Const(ir.B64, streamAhead(f)), true
			}
		}
	}
}

// streamAhead returns how far on. From eight lines up, a Zen 3's own prefetcher is upset, and streams take up to a
// third longer. A Zen 5, which loads a line at a time, wants more.
func streamAhead(f *ssa.Func) uint64 {
	if f.RegisterBits/8 == CacheLine {
		return 64 * CacheLine
	}
	return 6 * CacheLine
}

// markStreams finds the stores that fill cache lines of an array that the kernel does not load. Such a store may
// reach other cores late, so a kernel that orders its accesses has none.
func markStreams(f *ssa.Func) {
	loaded, stores := loadedOrigins(f), map[[2]any]int{} // by origin and loop
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Op == ir.Fence || v.Op.Is(ir.TouchMemory) && v.Op != ir.Atomic && v.Instr.Mem.Order != ir.Weak ||
				v.Op == ir.Atomic && v.Instr.Mem.Order > ir.Relaxed {
				return
			}
			if isGlobal(v) && v.Op == ir.Store {
				stores[[2]any{v.Address.Origin, b.Loop}]++
			}
		}
	}
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if a := v.Address; v.Op == ir.Store && v.Instr.Mem.Space == ir.Global && !loaded[a.Origin] {
				// An unrolled loop that leaps has several places open at once, which the cache gathers better.
				leapsAround := b.Loop != nil && b.Loop.Suspends && stores[[2]any{a.Origin, b.Loop}] > 1
				a.Streams = a.Layout != nil && a.Layout.Groups <= f.WarpSize/simt.WarpSize && span(v)%CacheLine == 0 && !leapsAround
			}
		}
	}
}
