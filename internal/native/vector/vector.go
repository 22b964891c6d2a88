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
func Vectorise(kernel *ir.Func, shape simt.Dim3, cpu ssa.CPU) *ssa.Func {
	facts, exits := arrange(kernel, shape, cpu, simt.WarpSize)
	if paired := inPairs(facts); paired != nil {
		facts = paired
	}
	f := facts.f
	bringTogether(f)
	mergeAccesses(f)
	rationIndexed(f)
	rationRuns(f)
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
	deferIndexes(f)
	sinkIntoCold(f)
	keepSumsInPlace(f, products, findSlices(f))
	return f
}

// arrange scalarises a kernel in the order of threads that suits it best.
func arrange(kernel *ir.Func, shape simt.Dim3, cpu ssa.CPU, warpSize int) (*analysis, handover) {
	plan := ssa.Plan{CPU: cpu, Shape: shape, WarpSize: warpSize, Interleaved: !exposes(kernel, ir.Local)}
	if facts := inStrips(kernel, plan); facts != nil {
		return facts, handover{}
	}
	if facts := inPaddedRows(kernel, plan); facts != nil {
		return facts, handover{}
	}
	return inBlocks(kernel, plan)
}

// inBlocks scalarises a kernel whose threads are in the GPU's order.
func inBlocks(kernel *ir.Func, plan ssa.Plan) (*analysis, handover) {
	facts := analyse(ssa.Build(kernel, plan))
	exits := planHandover(newSchedule(facts.divergence))
	switch states := exits.points(); {
	case len(states) == 0:
	case plan.IsPaired():
		return nil, exits // the interpreter has no such warps
	case plan.Interleaved:
		// The interpreter takes local memory as it finds it. Branches on what is there may then diverge, and need exits.
		plan.Interleaved = false
		return inBlocks(kernel, plan)
	default:
		// Keeping whole states alive is costly, so they are captured only once it is known where they are needed.
		plan.States = states
		facts = analyse(ssa.Build(kernel, plan))
	}
	rolled := loopsToRoll(facts)
	scalarise(facts.f, facts)
	if len(plan.States) == 0 {
		switch plan.Serial = raggedStretches(facts); {
		case len(plan.Serial) > 0 && plan.IsPaired():
			return nil, exits
		case len(plan.Serial) > 0:
			facts = scalarised(kernel, plan)
			countElements(facts.f)
		case len(rolled) > 0:
			plan.Rolled = rolled
			facts = scalarised(kernel, plan)
		}
		addTurns(facts.f)
	}
	addPrefetches(facts.f)
	return facts, exits
}

func scalarised(kernel *ir.Func, plan ssa.Plan) *analysis {
	facts := analyse(ssa.Build(kernel, plan))
	scalarise(facts.f, facts)
	return facts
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

// valuesIn returns those that match, in order.
func valuesIn(f *ssa.Func, matches func(*ssa.Value) bool) (found []*ssa.Value) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if matches(v) {
				found = append(found, v)
			}
		}
	}
	return found
}

func innermostFirst(a, b *ssa.Value) int {
	return cmp.Compare(b.Block.Loop.Depth(), a.Block.Loop.Depth())
}

func blocksOf(f *ssa.Func, loop *ssa.Loop) []*ssa.Block {
	return f.Blocks[loop.Header.Index : loop.Latch.Index+1]
}
