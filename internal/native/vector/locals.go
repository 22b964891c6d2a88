package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// locals follows for how long the lanes of a warp have the same in their local memory, as with a table of neighbours or
// in the sine of a parameter. No block before firstStore can follow a store there, and all before firstUnlike are so.
type locals struct{ firstStore, firstUnlike int }

func (a *analysis) followLocalStores(b *ssa.Block) {
	earliest := b.Index
	for loop := b.Loop; loop != nil; loop = loop.Parent {
		earliest = loop.Header.Index
	}
	unlike := a.joins[b.Index] && a.firstStore < b.Index
	for _, v := range b.Values {
		if v.Op != ir.Load && v.Op.Is(ir.TouchMemory) && v.Instr.Mem.Space == ir.Local {
			a.firstStore = min(a.firstStore, earliest)
			// In a serial stretch, each lane has scalars of its own.
			unlike = unlike || b.Only != nil || slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return !a.of(arg).Uniform() })
		}
	}
	if unlike && earliest < a.firstUnlike {
		a.firstUnlike = earliest
		a.clock++
	}
}

// readsAlike reports whether a load gives all lanes the same if they have one address.
func (a *analysis) readsAlike(load *ssa.Value) bool {
	switch load.Instr.Mem.Space {
	case ir.Local: // nothing else can write to it while it is interleaved
		return a.f.Interleaved && load.Block.Index < a.firstUnlike
	case ir.Generic:
		return a.f.Kernel.LocalSize == 0 && !a.f.Kernel.Stack
	}
	return true
}
