package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// scalariser computes each value that has a layout as one scalar for each group, and plans every address.
// It looks at the values that the analysis saw, and builds their replacements.
type scalariser struct {
	*ssa.Builder
	*analysis
	guesses *analysis
	layouts map[ssa.Layout]*ssa.Layout  // one of each, so that equal guesses are shared
	starts  map[*ssa.Value][]*ssa.Value // the first lane of each group
	sums    map[*ssa.Value]sum
	origins map[any]int
	regions map[any]int
	loaded  map[*ssa.Value]bool // depends on what lanes have loaded, each for itself
	phis    []pendingPhi

	copiesScalar map[*ssa.Value]*ssa.Value
}

// pendingPhi is a new phi whose operands can be built only after all blocks.
type pendingPhi struct {
	phi, old *ssa.Value
	operand  func(old *ssa.Value) *ssa.Value
}

func scalarise(f *ssa.Func, a *analysis) {
	s := &scalariser{
		Builder: ssa.NewBuilder(f), analysis: a, guesses: guess(f), layouts: map[ssa.Layout]*ssa.Layout{},
		starts: map[*ssa.Value][]*ssa.Value{}, sums: map[*ssa.Value]sum{}, loaded: map[*ssa.Value]bool{},
		origins: map[any]int{}, regions: map[any]int{}, copiesScalar: map[*ssa.Value]*ssa.Value{},
	}
	for _, b := range f.Blocks {
		s.Block = b
		phis, values := b.Phis, b.Values
		b.Phis, b.Values = nil, nil
		for _, v := range slices.Concat(phis, values) {
			s.loaded[v] = s.of(v).varying() && (v.Op == ssa.Result || slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return s.loaded[arg] }))
			s.rebuild(v)
			s.decompose(v)
		}
		for i := 0; s.diverges[b.Index] && i < 2 && !s.of(b.Cond).isConst(ir.Pred); i++ {
			b.Unanimous[i] = s.unanimous(b.Cond, i == 0, maxLogic)
		}
	}
	for _, p := range s.phis {
		for i, arg := range p.old.Args {
			s.Block = p.phi.Block.Preds[i]
			p.phi.Args = append(p.phi.Args, p.operand(arg))
		}
	}
	f.Regions = len(s.regions)
	f.Simplify()
}

func (s *scalariser) rebuild(v *ssa.Value) {
	shape := s.of(v)
	switch {
	case v.Op == ssa.Phi && shape.varying():
		v.Varying = true
		s.Block.Phis = append(s.Block.Phis, v)
	case v.Op != ssa.Phi && !v.Pure():
		v.Varying = shape.varying()
		if v.Op == ssa.Copy && s.of(v.Args[0]).Uniform() {
			s.copiesScalar[v] = s.lane(v.Args[0], 0)
		}
		if v.Op.Is(ir.TouchMemory) {
			v.Address, v.Args = s.planAddress(v), v.Args[1:]
		}
		s.starts[v] = []*ssa.Value{s.Block.Append(v)}
	case shape.varying():
		if counted := s.compareByCounting(v); counted != nil {
			v.Replace(counted)
		} else {
			v.Replace(s.Like(v, v.Args...))
		}
	default:
		starts := make([]*ssa.Value, shape.Groups)
		for g := range starts {
			starts[g] = s.computeLane(v, shape.Leader(g))
		}
		s.starts[v] = starts
		v.Replace(s.Spread(&shape.Layout, starts...))
	}
}

// computeLane does v's operation for one lane alone.
func (s *scalariser) computeLane(v *ssa.Value, lane int) *ssa.Value {
	switch {
	case s.of(v).isConst(v.Type):
		return s.Const(v.Type, s.of(v).low[lane])
	case v.Op == ssa.Spread:
		return s.lane(v.Args[0], lane)
	case v.Op == ssa.Pick && s.copiesScalar[v.Args[0]] != nil:
		return s.copiesScalar[v.Args[0]]
	case v.Op == ssa.Pick:
		return s.Like(v, v.Args[0], s.lane(v.Args[1], lane))
	case v.Op == ssa.Phi:
		phi := s.newPhi(v, func(arg *ssa.Value) *ssa.Value { return s.lane(arg, lane) })
		phi.SetBound(s.UpperBound(v))
		return phi
	}
	args := make([]*ssa.Value, len(v.Args))
	for i, arg := range v.Args {
		args[i] = s.lane(arg, lane)
	}
	return s.Like(v, args...)
}

func (s *scalariser) newPhi(old *ssa.Value, operand func(*ssa.Value) *ssa.Value) *ssa.Value {
	phi := s.NewPhi(s.Block, old.Type, false)
	s.phis = append(s.phis, pendingPhi{phi, old, operand})
	return phi
}

// lane returns one lane of a value that has been rebuilt as scalars.
func (s *scalariser) lane(v *ssa.Value, lane int) *ssa.Value {
	if v.Op == ssa.Const {
		return v
	}
	return s.laneIn(view{s.of(v), s.starts[v]}, lane)
}

func (s *scalariser) laneIn(v view, lane int) *ssa.Value {
	start := v.starts[v.Group[lane]]
	if v.Offset[lane] == 0 {
		return start
	}
	return s.WithConst(ir.Add, start, v.Offset[lane])
}
