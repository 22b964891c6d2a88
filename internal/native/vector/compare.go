package vector

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// compareByCounting works out a bounds check, such as i < n, as a count of lanes and with no vector. It returns nil
// unless one side is the same in all lanes, and the other counts up from a multiple of the warp's size, and so cannot wrap.
func (s *scalariser) compareByCounting(v *ssa.Value) *ssa.Value {
	opposite, ok := map[ir.Op]ir.Op{ir.LtU: ir.LeU, ir.LtS: ir.LeS, ir.LeU: ir.LtU, ir.LeS: ir.LtS}[v.Op]
	if !ok {
		return nil
	}
	switch x, y := v.Args[0], v.Args[1]; {
	case s.countsLanes(x) && s.of(y).Uniform():
		return s.Op(ssa.Expand, s.lanesBelow(v.Op, s.lane(x, 0), s.lane(y, 0)))
	case s.countsLanes(y) && s.of(x).Uniform():
		return s.Op(ssa.Expand, s.Not(s.lanesBelow(opposite, s.lane(y, 0), s.lane(x, 0))))
	}
	return nil
}

func (s *scalariser) countsLanes(v *ssa.Value) bool {
	shape, size := s.of(v), uint64(s.WarpSize)
	return shape.Layout == s.Row(1) && lowBits(shape.known) >= size-1 && shape.low[0]%size == 0
}

// lanesBelow returns the lanes for which first + lane is less than limit, or not greater, as op says.
func (s *scalariser) lanesBelow(op ir.Op, first, limit *ssa.Value) *ssa.Value {
	last := s.Op(ir.Sub, limit, first)
	if op == ir.LtU || op == ir.LtS {
		last = s.WithConst(ir.Sub, last, 1)
	}
	if last = s.WithConst(ir.MinU, last, uint64(s.WarpSize-1)); last.Type == ir.B64 {
		last = s.Op(ir.Trunc, last)
	}
	lanes := s.Op(ir.ShrU, s.AllLanes(), s.WithConst(ir.Xor, last, uint64(s.WarpSize-1)))
	return s.Op(ir.Select, s.Op(op, first, limit), lanes, s.NoLanes())
}
