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
				tryAnchor(f, v.Address, Alignment(v))
			}
		}
	}
}

func tryAnchor(f *ssa.Func, a *ssa.Address, align int64) {
	array, term, constant := takeApart(a.Starts[0])
	if array == nil || term.Scale%uint64(align) != 0 || term.Scale < 2 && term.Extend == ir.Invalid || constant != 0 && len(a.Terms) > 0 ||
		slices.ContainsFunc(a.Starts, func(start *ssa.Value) bool {
			other, t, c := takeApart(start)
			return other != array || t.Extend != term.Extend || t.Scale != term.Scale || c != constant
		}) {
		return
	}
	a.Anchor = ssa.Anchor{Source: array.Op, Aux: array.Aux, Extend: term.Extend, Scale: term.Scale}
	for g, start := range a.Starts {
		_, t, _ := takeApart(start)
		a.Starts[g] = t.Value
	}
	if len(a.Terms) == 1 && a.Base == array && a.Terms[0].Extend == term.Extend && a.Terms[0].Scale == term.Scale &&
		!slices.ContainsFunc(a.Layout.Offset[:], func(offset uint64) bool { return offset >= ssa.IndexMargin }) {
		a.Guard = f.Const(ir.Pred, 1) // the limits leave room for the other lanes
	}
	if len(a.Terms) > 0 {
		return
	}
	// Only an access that fails its test works out its address.
	a.Base, a.Terms, a.Offset = array, []ssa.Term{term}, a.Offset+int64(constant)
	if index := term.Value; index.Op == ssa.Result && index.Args[0].Op == ir.Load && index.Args[0].Address.Leads {
		if list := index.Args[0].Address; !slices.Contains(list.Indexes, a.Anchor) && term.Extend != ir.Invalid {
			list.Indexes = append(list.Indexes, a.Anchor)
		}
	}
}

func isArray(v *ssa.Value) bool { return v.Op == ssa.Param || v.Op == ir.Symbol }

// maxElement is the most bytes that an anchored index may step by.
const maxElement = 1 << 16

// asTerm takes an offset apart. Its scale is 0 if that is too large.
func asTerm(offset *ssa.Value) ssa.Term {
	term := ssa.Term{Value: offset, Scale: 1}
	if (offset.Op == ir.Shl || offset.Op == ir.Mul) && offset.Args[1].Op == ssa.Const {
		term.Value, term.Scale = offset.Args[0], ir.Eval(offset.Op, ir.B64, 1, offset.Args[1].Aux)
	}
	if index := term.Value; index.Op == ir.SExt || index.Op == ir.ZExt {
		term.Value, term.Extend = index.Args[0], index.Op
	}
	if term.Scale > maxElement {
		return ssa.Term{}
	}
	return term
}
