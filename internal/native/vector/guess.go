package vector

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// guess finds the shapes that values have on most runs: when no warp diverges, and no index is negative, or is
// clamped or wraps within one. An access tests its guess, so a wrong one only costs time.
func guess(f *ssa.Func) *analysis {
	a := newAnalysis(f)
	a.hopeful = true
	return a.solve()
}

// hope returns the usual shape of an operation whose exact one is unknown or split into more groups.
func (a *analysis) hope(v *ssa.Value) (shape, bool) {
	if len(v.Args) == 0 || v.Type == ir.Pred {
		return shape{}, false
	}
	x, y := a.of(v.Args[max(len(v.Args)-2, 0)]), a.of(v.Args[len(v.Args)-1])
	switch v.Op {
	case ir.Select, ir.MinU, ir.MinS, ir.MaxU, ir.MaxS:
		if v.Op == ir.Select && a.of(v.Args[0]).Uniform() || x.isConst(v.Type) && y.isConst(v.Type) {
			return shape{}, false
		}
		if x.Uniform() != y.Uniform() { // a clamp
			if x.Uniform() {
				x = y
			}
			return *x, true
		}
		return either(v.Type, a.uniform, x, y), true
	case ir.ShrS: // the sign of an index, as signed division takes it
		return constShape(v.Type, noOffset), v.Args[1].IsConst(uint64(v.Type.Bits() - 1))
	case ir.RemU, ir.RemS:
		return shape{Layout: x.Layout}, y.Uniform() && !isSmall(y)
	case ir.And:
		return shape{Layout: x.Layout}, y.Uniform() && !y.isConst(v.Type)
	case ir.DivU, ir.DivS:
		return shape{Layout: ssa.Layout{Groups: x.Groups, Group: x.Group}}, y.Uniform() && !isSmall(y)
	case ir.SExt, ir.ZExt:
		wide := *x
		for lane, offset := range x.Offset {
			wide.Offset[lane] = uint64(ir.B32.Signed(offset))
		}
		return wide, !x.isConst(ir.B32)
	}
	return shape{}, false
}

// isSmall reports whether a divisor is known to divide most warps.
func isSmall(divisor *shape) bool { return divisor.isConst(ir.B32) && divisor.low[0] < 64 }

// guessByteStride supposes that an offset in bytes, which was worked out from a stride that is not known, makes the
// lanes neighbours. That is how array libraries address every array.
func (s *scalariser) guessByteStride(a *ssa.Address, v *ssa.Value) {
	if len(a.Terms) != 1 || a.Terms[0].Scale != 1 || Width(v) == 1 || s.loaded[v.Args[0]] || s.layoutOf(a.Terms[0].Value).Groups > 0 {
		return
	}
	s.guesses.shapes[a.Terms[0].Value.ID] = &shape{Layout: s.Row(uint64(Width(v)))}
}

// view is a vector as scalars, either for certain or by a guess.
type view struct {
	*shape
	starts []*ssa.Value
}

// viewOf returns a term of an address as scalars. For a guess, it narrows a.Agreeing to the lanes that bear it out.
func (s *scalariser) viewOf(v *ssa.Value, a *ssa.Address) view {
	if !s.of(v).varying() {
		return view{s.of(v), s.starts[v]}
	}
	layout := s.guesses.of(v).Layout
	guessed, holds := s.usual(v, maxUsual)
	var agreeing *ssa.Value
	if holds != nil && guessed.Layout == layout {
		agreeing = s.Op(ssa.Bits, holds)
	} else {
		guessed, agreeing = s.fromLeaders(v, layout)
	}
	if a.Agreeing != nil {
		agreeing = s.Op(ir.And, a.Agreeing, agreeing)
	}
	a.Agreeing = agreeing
	return guessed
}

// fromLeaders takes the first lane of each group out of a vector, and returns the lanes that follow from those.
func (s *scalariser) fromLeaders(v *ssa.Value, layout ssa.Layout) (view, *ssa.Value) {
	guessed := view{shape: &shape{Layout: layout}}
	for g := range guessed.Groups {
		guessed.starts = append(guessed.starts, s.Like(&ssa.Value{Op: ssa.LaneOf, Type: v.Type, Aux: uint64(guessed.Leader(g))}, v))
	}
	if s.layouts[layout] == nil {
		s.layouts[layout] = &guessed.Layout
	}
	return guessed, s.Op(ssa.Bits, s.Op(ir.Eq, v, s.Spread(s.layouts[layout], guessed.starts...)))
}

// layoutOf returns the exact layout of v, or else a guess. It has no groups if there is neither.
func (s *scalariser) layoutOf(v *ssa.Value) *ssa.Layout {
	if s.of(v).varying() {
		return &s.guesses.of(v).Layout
	}
	return &s.of(v).Layout
}
