package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// sinkIntoCold moves to each rare stretch the values that nothing else needs, such as the halves of a double that a
// maths function takes apart for huge arguments, or what a loop's quick copy computes for its original.
func sinkIntoCold(f *ssa.Func) {
	if !slices.ContainsFunc(f.Blocks, func(b *ssa.Block) bool { return b.Cold }) {
		return
	}
	f.RemoveDead()
	rare := make([]*ssa.Block, len(f.Blocks)) // the last cold block on every way to each
	for i, b := range f.Blocks {
		if b.Cold {
			rare[i] = b
		} else if b.Idom != nil {
			rare[i] = rare[b.Idom.Index]
		}
	}
	aboveUses := map[*ssa.Value]*ssa.Block{}
	use := func(v *ssa.Value, b *ssa.Block) {
		above, used := aboveUses[v]
		if !used {
			above = rare[b.Index]
		}
		for above != nil && !above.Dominates(b) {
			above = rare[above.Idom.Index]
		}
		aboveUses[v] = above
	}
	for _, b := range f.Blocks {
		use(b.Cond, b)
		for _, arg := range phisAfter(b) {
			use(arg, b)
		}
	}
	for _, b := range slices.Backward(f.Blocks) {
		for _, v := range slices.Backward(b.Values) {
			if to := aboveUses[v]; to != nil && !to.Dominates(b) && v.Pure() && v.Op != ssa.Pick {
				v.Block, to.Values = to, slices.Insert(to.Values, 0, v)
			}
			for place := range v.Operands() {
				use(*place, v.Block)
			}
		}
		b.Values = slices.DeleteFunc(b.Values, func(v *ssa.Value) bool { return v.Block != b })
	}
}
