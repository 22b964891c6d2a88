package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// findCopies pairs each load of several words with the store that alone uses them, as when a kernel copies int4s.
// Neither need then sort the words into a vector for each element.
func findCopies(f *ssa.Func) {
	uses := map[*ssa.Value]int{}
	var stores []*ssa.Value
	for _, b := range f.Blocks {
		for _, v := range slices.Concat(b.Phis, b.Values) {
			for place := range v.Operands() {
				if (*place).Op == ssa.Result {
					uses[*place]++
				}
			}
			if v.Op == ir.Store && movesRuns(v) && !v.Address.Streams {
				stores = append(stores, v)
			}
		}
	}
	for _, store := range stores {
		if store.Args[0].Op != ssa.Result {
			continue
		}
		load := store.Args[0].Args[0]
		copies := load.Op == ir.Load && load.Varying && movesRuns(load) && Width(load) == Width(store) && Elements(load) == len(store.Args)
		for i, v := range store.Args {
			copies = copies && v.Op == ssa.Result && v.Args[0] == load && v.Aux == uint64(i) && uses[v] == 1
		}
		if copies {
			load.Address.Copied, store.Address.Copied = true, true
		}
	}
}

// movesRuns reports whether a plain access moves two or four elements in each lane, from places that are known.
func movesRuns(v *ssa.Value) bool {
	a, mem, n := v.Address, v.Instr.Mem, Elements(v)
	return (n == 2 || n == 4) && mem.Size >= 4 && mem.Order == ir.Weak && mem.Space <= ir.Shared &&
		a.Layout != nil && a.Indexed == nil && !a.IsConditional() && RunLength(v) > 1
}

// RunLength returns the greatest power of two such that each run of so many lanes touches one stretch of memory.
func RunLength(v *ssa.Value) int {
	l, length := v.Address.Layout, abi.MaxLanes
	for lane := 1; lane < abi.MaxLanes; lane++ {
		if l.Group[lane] != l.Group[lane-1] || int64(l.Offset[lane]-l.Offset[lane-1]) != Width(v) {
			length = min(length, lane&-lane)
		}
	}
	return length
}
