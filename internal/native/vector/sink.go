package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// sinkIntoCold moves to each rare block the scalars that nothing else needs. One lane's code is bound by how many
// instructions it has, and the quick copy of a loop has many that only its original wants.
func sinkIntoCold(f *ssa.Func) {
	if len(f.Serial) == 0 {
		return
	}
	f.RemoveDead()
	several := &ssa.Block{}
	usedIn := map[*ssa.Value]*ssa.Block{}
	use := func(v *ssa.Value, b *ssa.Block) {
		if other := usedIn[v]; other != nil && other != b {
			b = several
		}
		usedIn[v] = b
	}
	for _, b := range f.Blocks {
		use(b.Cond, b)
		for _, arg := range phisAfter(b) {
			use(arg, b)
		}
	}
	for _, b := range slices.Backward(f.Blocks) {
		for _, v := range slices.Backward(b.Values) {
			if to := usedIn[v]; to != nil && to != b && to.Cold && v.Pure() && !v.Varying && v.Op != ssa.Pick {
				v.Block, to.Values = to, slices.Insert(to.Values, 0, v)
			}
			for place := range v.Operands() {
				use(*place, v.Block)
			}
		}
		b.Values = slices.DeleteFunc(b.Values, func(v *ssa.Value) bool { return v.Block != b })
	}
}
