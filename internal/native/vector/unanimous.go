package vector

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// A test of bounds, such as x > 0 && x < n-1, goes one way in nearly every warp. The first and last lanes show that,
// and then no mask need be worked out.

// maxLogic is how deep a condition is followed.
const maxLogic = 6

// unanimous builds a scalar that holds only if a predicate is as wanted in every lane. It returns nil if it knows none.
func (s *scalariser) unanimous(pred *ssa.Value, wanted bool, depth int) *ssa.Value {
	switch {
	case s.of(pred).Uniform():
		return s.is(s.lane(pred, 0), wanted)
	case depth == 0:
		return nil
	case pred.Op == ir.Xor && pred.Args[1].IsConst(1):
		return s.unanimous(pred.Args[0], !wanted, depth-1)
	case pred.Op == ir.And || pred.Op == ir.Or:
		x, y := s.unanimous(pred.Args[0], wanted, depth-1), s.unanimous(pred.Args[1], wanted, depth-1)
		switch needsBoth := pred.Op == ir.And == wanted; {
		case x != nil && y != nil && needsBoth:
			return s.Op(ir.And, x, y)
		case x != nil && y != nil:
			return s.Op(ir.Or, x, y)
		}
	case pred.Op >= ir.Eq && pred.Op <= ir.LeS:
		for side, lanes := range pred.Args {
			if bound := pred.Args[1-side]; s.of(bound).Uniform() {
				if usual, holds := s.usual(lanes, depth-1); holds != nil {
					return s.all(holds, s.comparesAlike(pred.Op, usual, s.lane(bound, 0), side, wanted))
				}
			}
		}
	}
	return nil
}

func (s *scalariser) is(pred *ssa.Value, wanted bool) *ssa.Value {
	if wanted {
		return pred
	}
	return s.Not(pred)
}

// comparesAlike does the same for a comparison of lanes, on one side, with a scalar.
func (s *scalariser) comparesAlike(op ir.Op, lanes view, bound *ssa.Value, side int, wanted bool) *ssa.Value {
	holds := s.Const(ir.Pred, 1)
	for g, start := range lanes.starts {
		least, greatest := lanes.Extent(g, bound.Type)
		first, last := s.WithConst(ir.Add, start, uint64(least)), s.WithConst(ir.Add, start, uint64(greatest))
		if op == ir.Eq || op == ir.Ne {
			if op == ir.Eq == wanted {
				return nil
			}
			holds = s.Op(ir.And, holds, s.Not(s.WithConst(ir.LeU, s.Op(ir.Sub, bound, first), uint64(greatest-least))))
			continue
		}
		if !lanes.staysInLowBits(g, bound.Type) {
			ordered := map[ir.Op]ir.Op{ir.LtU: ir.LeU, ir.LeU: ir.LeU, ir.LtS: ir.LeS, ir.LeS: ir.LeS}[op]
			holds = s.Op(ir.And, holds, s.Op(ordered, first, last))
		}
		args := [2]*ssa.Value{bound, bound}
		if args[side] = first; side == 0 == wanted {
			args[side] = last
		}
		holds = s.Op(ir.And, holds, s.is(s.Op(op, args[:]...), wanted))
	}
	return holds
}

// staysInLowBits reports whether the lanes of a group differ only in the known bits, so that none wraps.
func (s *shape) staysInLowBits(group int, t ir.Type) bool {
	least, greatest := s.Extent(group, t)
	low := int64(s.low[s.Leader(group)])
	return s.known < 32 && low+least >= 0 && low+greatest < 1<<s.known
}

// takenLanes returns the lanes for which a block's condition holds.
func (l *lineariser) takenLanes(b *ssa.Block) *ssa.Value {
	if b.Unanimous == [2]*ssa.Value{} {
		return l.Op(ssa.Bits, b.Cond)
	}
	home, taken, joined := l.Block, l.NewVariable(l.NoLanes(), false), &ssa.Block{}
	for _, i := range likelierFirst(b) {
		if b.Unanimous[i] != nil {
			l.Set(l.Block, taken, l.Const(l.MaskType(), uint64(i)-1))
			l.branch(l.again(b.Unanimous[i], home, maxRecomputed), joined)
		}
	}
	l.Set(l.Block, taken, l.Op(ssa.Bits, l.again(b.Cond, home, maxRecomputed)))
	l.Block.Succs, l.Block.Cold = []*ssa.Block{joined}, true
	l.start(joined)
	return l.Get(l.Block, taken)
}

// likelierFirst orders the ways out of a block. The earlier one repeats a loop or does what the other skips.
func likelierFirst(b *ssa.Block) []int {
	if b.Succs[1].Index < b.Succs[0].Index {
		return []int{1, 0}
	}
	return []int{0, 1}
}

const maxRecomputed = 16

// again computes here a pure value of another block. What nothing else needs there then moves here.
func (l *lineariser) again(v *ssa.Value, from *ssa.Block, depth int) *ssa.Value {
	if v = v.Current(); v.Block != from || !v.Pure() || depth == 0 || l.Block == from {
		return v
	}
	if l.copies[v] == nil || l.copies[v].Block != l.Block {
		args := make([]*ssa.Value, len(v.Args))
		for i, arg := range v.Args {
			args[i] = l.again(arg, from, depth-1)
		}
		l.copies[v] = l.Like(v, args...)
	}
	return l.copies[v]
}
