package vector

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// compareByCounting works out a bounds check, such as i < n, as a count of lanes and with no vector. It returns nil
// unless one side is the same in all lanes, and the other counts up from a multiple of 32, and so cannot wrap.
func (s *scalariser) compareByCounting(v *ssa.Value) *ssa.Value {
	opposite, ok := map[ir.Op]ir.Op{ir.LtU: ir.LeU, ir.LtS: ir.LeS, ir.LeU: ir.LtU, ir.LeS: ir.LtS}[v.Op]
	if !ok {
		return nil
	}
	switch x, y := v.Args[0], v.Args[1]; {
	case s.of(x).countsLanes() && s.of(y).Uniform():
		return s.Op(ssa.Expand, s.lanesBelow(v.Op, s.lane(x, 0), s.lane(y, 0)))
	case s.of(y).countsLanes() && s.of(x).Uniform():
		return s.Op(ssa.Expand, s.Not(s.lanesBelow(opposite, s.lane(y, 0), s.lane(x, 0))))
	}
	return nil
}

func (s *shape) countsLanes() bool {
	for lane, offset := range s.Offset {
		if offset != uint64(lane) {
			return false
		}
	}
	return s.Groups == 1 && s.known >= 5 && s.low[0]%simt.WarpSize == 0
}

// lanesBelow returns the lanes for which first + lane is less than limit, or not greater, as op says.
func (s *scalariser) lanesBelow(op ir.Op, first, limit *ssa.Value) *ssa.Value {
	last := s.Op(ir.Sub, limit, first)
	if op == ir.LtU || op == ir.LtS {
		last = s.WithConst(ir.Sub, last, 1)
	}
	if last = s.WithConst(ir.MinU, last, simt.WarpSize-1); last.Type == ir.B64 {
		last = s.Op(ir.Trunc, last)
	}
	lanes := s.Op(ir.ShrU, s.Const(ir.B32, ^uint64(0)), s.WithConst(ir.Xor, last, simt.WarpSize-1))
	return s.Op(ir.Select, s.Op(op, first, limit), lanes, s.Const(ir.B32, 0))
}
