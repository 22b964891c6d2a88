// Package vector turns a kernel for one thread into a function for one warp.
//
// Values whose lanes are equal, or differ by known amounts, become scalars. Divergent control becomes masks.
// Addresses are planned so that the code generator can use plain loads and stores, and warps are ordered so that
// memory is read from one end to the other.
package vector

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Vectorise returns the linear form of a normalised kernel, for blocks of one shape.
func Vectorise(kernel *ir.Func, shape simt.Dim3) *ssa.Func {
	plan := ssa.Plan{Shape: shape, Interleaved: !exposes(kernel, ir.Local)}
	var exits handover
	facts := inStrips(kernel, plan)
	if facts == nil {
		facts = inPaddedRows(kernel, plan)
	}
	if facts == nil {
		facts, exits = inBlocks(kernel, plan)
	}
	f := facts.f
	bringTogether(f)
	mergeAccesses(f)
	rationIndexed(f)
	markWalks(f)
	markStreams(f)
	markRare(f)
	linearise(f, newSchedule(facts.divergence), exits)
	findCopies(f)
	findRows(f)
	findAnchors(f)
	dropCheckpoints(f)
	canonicaliseNaNs(f)
	products := planProducts(f)
	findShortcuts(f)
	sinkIntoCold(f)
	keepSumsInPlace(f, products, findSlices(f))
	return f
}

// inBlocks scalarises a kernel whose warps are the GPU's.
func inBlocks(kernel *ir.Func, plan ssa.Plan) (*analysis, handover) {
	facts := analyse(ssa.Build(kernel, plan))
	exits := planHandover(newSchedule(facts.divergence))
	if plan.States = exits.points(); len(plan.States) > 0 {
		// Keeping whole states alive is costly, so they are captured only once it is known where they are needed.
		// The interpreter then takes local memory as it finds it.
		plan.Interleaved = false
		facts = analyse(ssa.Build(kernel, plan))
	}
	scalarise(facts.f, facts)
	if len(plan.States) == 0 {
		if plan.Serial = raggedStretches(facts); len(plan.Serial) > 0 {
			facts = analyse(ssa.Build(kernel, plan))
			scalarise(facts.f, facts)
			countElements(facts.f)
		}
		addTurns(facts.f)
	}
	addPrefetches(facts.f)
	return facts, exits
}

// exposes reports whether a kernel makes generic addresses of a space. That takes the address of the space's window,
// which stays among the kernel's constants even once it has been folded into another.
func exposes(kernel *ir.Func, space ir.Space) bool {
	return slices.ContainsFunc(kernel.Values, func(v ir.ValueInfo) bool { return v.Const && simt.SpaceOf(v.Bits) == space })
}

// contains reports whether any value of some blocks matches.
func contains(blocks []*ssa.Block, matches func(*ssa.Value) bool) bool {
	for _, b := range blocks {
		for _, v := range b.Values {
			if matches(v) {
				return true
			}
		}
	}
	return false
}

func innermostFirst(a, b *ssa.Value) int {
	return cmp.Compare(b.Block.Loop.Depth(), a.Block.Loop.Depth())
}

func blocksOf(f *ssa.Func, loop *ssa.Loop) []*ssa.Block {
	return f.Blocks[loop.Header.Index : loop.Latch.Index+1]
}
