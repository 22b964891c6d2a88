package vector

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// An index that is clamped, wrapped or divided into rows mostly has the lanes of a warp clear of the edge. The first and
// last lanes show that, and then it need not be computed as a vector at all.

// maxUsual is how many operations are followed back.
const maxUsual = 8

// usual returns an integer as scalars, and a scalar that holds only if they are right. That is nil if it knows none.
func (s *scalariser) usual(v *ssa.Value, depth int) (view, *ssa.Value) {
	switch {
	case v.Op == ssa.Const:
		return view{s.of(v), []*ssa.Value{v}}, s.Const(ir.Pred, 1)
	case !s.of(v).varying():
		return view{s.of(v), s.starts[v]}, s.Const(ir.Pred, 1)
	case depth == 0 || v.Type == ir.Pred || s.guesses.of(v).varying() || s.loaded[v]:
		return view{}, nil
	case v.Op == ir.Select:
		return s.usualArm(v, depth)
	case !v.Op.IsInteger():
		return view{}, nil
	}
	x, xHolds := s.usual(v.Args[0], depth-1)
	y, yHolds := s.usual(v.Args[len(v.Args)-1], depth-1)
	if xHolds == nil || yHolds == nil {
		return view{}, nil
	}
	result, holds := s.usualResult(v, x, y)
	return result, s.all(xHolds, yHolds, holds)
}

// all returns the conjunction of some scalars, or nil if any is.
func (s *scalariser) all(first *ssa.Value, rest ...*ssa.Value) *ssa.Value {
	if first == nil || slices.Contains(rest, nil) {
		return nil
	}
	for _, other := range rest {
		first = s.Op(ir.And, first, other)
	}
	return first
}

// usualArm takes the arm of a select that is not a constant, or that its other arm is made from.
func (s *scalariser) usualArm(v *ssa.Value, depth int) (view, *ssa.Value) {
	first := s.of(v.Args[2]).Uniform() || slices.Contains(v.Args[2].Args, v.Args[1])
	arm := v.Args[2]
	if first {
		arm = v.Args[1]
	} else if !s.of(v.Args[1]).Uniform() && !slices.Contains(v.Args[1].Args, arm) {
		return view{}, nil
	}
	if s.of(v.Args[0]).Uniform() {
		return view{}, nil // either arm may be the usual one
	}
	result, holds := s.usual(arm, depth-1)
	return result, s.all(holds, s.unanimous(v.Args[0], first, min(depth-1, maxLogic)))
}

// usualResult does one operation on such integers.
func (s *scalariser) usualResult(v *ssa.Value, x, y view) (view, *ssa.Value) {
	if exact := integerShape(v, x.shape, y.shape); !exact.varying() {
		result := view{shape: &exact}
		for g := range exact.Groups {
			args := []*ssa.Value{s.laneIn(x, exact.Leader(g)), s.laneIn(y, exact.Leader(g))}
			result.starts = append(result.starts, s.Like(v, args[:len(v.Args)]...))
		}
		return result, s.Const(ir.Pred, 1)
	}
	if x.Uniform() && v.Op.Is(ir.Commutes) {
		x, y = y, x
	}
	if !y.Uniform() || v.Type != ir.B32 {
		return view{}, nil
	}
	switch bound := y.starts[0]; v.Op {
	case ir.MinU:
		return x, s.comparesAlike(ir.LeU, x, bound, 0, true)
	case ir.MinS:
		return x, s.comparesAlike(ir.LeS, x, bound, 0, true)
	case ir.MaxU:
		return x, s.comparesAlike(ir.LeU, x, bound, 1, true)
	case ir.MaxS:
		return x, s.comparesAlike(ir.LeS, x, bound, 1, true)
	case ir.DivU, ir.DivS, ir.RemU, ir.RemS:
		return s.withinOneRow(v.Op == ir.DivU || v.Op == ir.DivS, x, bound)
	}
	return view{}, nil
}

// withinOneRow divides lanes that are not negative, and have one quotient in each group.
func (s *scalariser) withinOneRow(wantsQuotient bool, x view, width *ssa.Value) (view, *ssa.Value) {
	result, holds := view{shape: &shape{Layout: x.Layout}}, s.Op(ir.LtS, s.Const(ir.B32, 0), width)
	if wantsQuotient {
		clear(result.Offset[:])
	}
	for g, start := range x.starts {
		least, greatest := x.Extent(g, ir.B32)
		if greatest-least > math.MaxInt32 {
			return view{}, nil
		}
		first := s.WithConst(ir.Add, start, uint64(least))
		row := s.Op(ir.DivU, first, s.WithConst(ir.MaxU, width, 1))
		column := s.Op(ir.Sub, first, s.Op(ir.Mul, row, width))
		holds = s.all(holds, s.WithConst(ir.LeU, first, uint64(math.MaxInt32-(greatest-least))), s.Op(ir.LtU, s.WithConst(ir.Add, column, uint64(greatest-least)), width))
		if wantsQuotient {
			result.starts = append(result.starts, row)
		} else {
			result.starts = append(result.starts, s.WithConst(ir.Sub, column, uint64(least)))
		}
	}
	return result, holds
}

// deferIndexes leaves a vector that only such addresses need to the accesses whose test fails.
func deferIndexes(f *ssa.Func) {
	uses, distance := countUses(f), map[*ssa.Value]int{}
	for _, b := range slices.Backward(f.Blocks) {
		for _, v := range slices.Backward(b.Values) {
			var deferred []*ssa.Value
			if a := v.Address; a != nil && a.Agreeing != nil {
				for _, t := range a.Terms {
					deferred = append(deferred, t.Value)
				}
				if a.Indexed != nil {
					deferred = append(deferred, a.Indexed.Index)
				}
			} else if v.Varying && (v.Op.IsInteger() || v.Op == ir.Select) && uses[v] == 0 && distance[v] <= maxUsual {
				v.Lazy, deferred = true, v.Args
			}
			for _, operand := range deferred {
				if operand.Block != nil && operand.Block.Loop != b.Loop {
					continue // it would be computed again in every pass that fails
				}
				uses[operand], distance[operand] = uses[operand]-1, max(distance[operand], distance[v]+1)
			}
		}
	}
}
