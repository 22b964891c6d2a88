package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// findAnchors finds the accesses that index an array whose address stays the same throughout a launch. Their Starts
// become the indexes, which the host can give limits for.
func findAnchors(f *ssa.Func) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if isGlobal(v) && v.Address.Layout != nil {
				tryAnchor(v.Address, Alignment(v))
			}
		}
	}
}

func tryAnchor(a *ssa.Address, align int64) {
	array, term := asElement(a.Starts[0])
	if array == nil || term.Scale%uint64(align) != 0 || slices.ContainsFunc(a.Starts, func(start *ssa.Value) bool {
		other, t := asElement(start)
		return other != array || t.Extend != term.Extend || t.Scale != term.Scale
	}) {
		return
	}
	a.Anchor = ssa.Anchor{Source: array.Op, Aux: array.Aux, Extend: term.Extend, Scale: term.Scale}
	for g, start := range a.Starts {
		_, t := asElement(start)
		a.Starts[g] = t.Value
	}
	if len(a.Terms) > 0 {
		return
	}
	a.Base, a.Terms = array, []ssa.Term{term} // so that only an access that fails its test works out its address
	if index := term.Value; index.Op == ssa.Result && index.Args[0].Op == ir.Load && index.Args[0].Address.Leads {
		index.Args[0].Address.Indexes = a.Anchor
	}
}

// maxElement is the most bytes that an anchored index may step by.
const maxElement = 1 << 16

// asElement returns the array and the index that a scalar address is made of, or a nil array.
func asElement(address *ssa.Value) (*ssa.Value, ssa.Term) {
	for i := 0; address.Op == ir.Add && i < 2; i++ {
		array, offset, scale := address.Args[i], address.Args[1-i], uint64(1)
		if (offset.Op == ir.Shl || offset.Op == ir.Mul) && offset.Args[1].Op == ssa.Const {
			offset, scale = offset.Args[0], ir.Eval(offset.Op, ir.B64, 1, offset.Args[1].Aux)
		}
		if (array.Op == ssa.Param || array.Op == ir.Symbol) && (offset.Op == ir.SExt || offset.Op == ir.ZExt) && scale-1 < maxElement {
			return array, ssa.Term{Value: offset.Args[0], Extend: offset.Op, Scale: scale}
		}
	}
	return nil, ssa.Term{}
}
