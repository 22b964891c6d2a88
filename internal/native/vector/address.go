package vector

import (
	"math"
	"math/bits"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// planAddress describes the address of a memory operation so that most become plain vector accesses.
func (s *scalariser) planAddress(v *ssa.Value) *ssa.Address {
	a := s.splitAddress(v)
	a.Irregular = s.loaded[v.Args[0]]
	a.Aligned = !slices.ContainsFunc(a.Terms, func(t ssa.Term) bool {
		return ssa.Zeros(t.Value)+bits.TrailingZeros64(t.Scale) < bits.TrailingZeros64(uint64(Alignment(v)))
	})
	if v.Instr.Mem.Space == ir.Shared && len(a.Terms) > 0 && a.Aligned && a.Offset >= 0 && a.Offset%Width(v) == 0 {
		a.Bounded = int64(s.UpperBound(v.Args[0]))+a.Offset+Width(v) <= int64(s.Kernel.SharedSize)
	}
	a.Indexed = s.planIndex(v, a)
	return a
}

func (s *scalariser) splitAddress(v *ssa.Value) *ssa.Address {
	address, mem := v.Args[0], v.Instr.Mem
	a := &ssa.Address{Offset: mem.Offset}
	if address.Type == ir.B32 {
		// Such an address wraps, so any way to widen it is right for those that are in range.
		a.Offset = ir.B32.Signed(uint64(a.Offset))
		if s.of(address).Uniform() {
			a.Base = s.Op(ir.SExt, s.lane(address, 0))
		} else {
			a.Base, a.Terms = s.Const(ir.B64, 0), []ssa.Term{{Value: address, Extend: ir.SExt, Scale: 1}}
		}
		s.planLayout(a, true)
		a.InBounds = mem.Space == ir.Shared && s.isInShared(a, address, Width(v))
		return a
	}
	parts := s.sumOf(address)
	base, constant := withoutConstant(parts.base)
	a.Base, a.Offset, a.Terms = base, a.Offset+int64(constant), slices.Clone(parts.terms)
	s.guessByteStride(a, v)
	s.planLayout(a, false)
	a.Origin = number(s.origins, originOf(address))
	// A region that loads have cached may be read-only.
	a.Region = number(s.regions, [2]any{a.Origin, v.Op == ir.Load})
	return a
}

func number(all map[any]int, key any) int {
	if _, ok := all[key]; !ok {
		all[key] = len(all)
	}
	return all[key]
}

// Alignment returns what each lane's address must be a multiple of.
func Alignment(v *ssa.Value) int64 {
	switch {
	case v.Address != nil && len(v.Address.Merged) > 0:
		return int64(v.Instr.Mem.Size)
	case v.Op != ir.Atomic && v.Instr.Mem.Space == ir.Local:
		return max(Width(v), int64(v.Aux))
	}
	return Width(v)
}

// Width returns the bytes that each lane of a memory operation touches.
func Width(v *ssa.Value) int64 { return int64(v.Instr.Mem.Size) * int64(Elements(v)) }

// Elements returns how many elements each lane of a memory operation moves.
func Elements(v *ssa.Value) int {
	switch {
	case v.Address != nil && len(v.Address.Merged) > 0:
		return len(v.Address.Merged)
	case v.Op == ir.Load:
		return len(v.Instr.Dst)
	case v.Op == ir.Store:
		return len(v.Instr.Args) - 1
	}
	return 1
}

// planLayout supposes that no 32-bit index wraps between the lanes of a group, and guards that.
func (s *scalariser) planLayout(a *ssa.Address, wraps bool) {
	if slices.ContainsFunc(a.Terms, func(t ssa.Term) bool { return s.layoutOf(t.Value).Groups == 0 }) {
		return
	}
	layout := group(ir.B64, func(x, y int) bool {
		return !slices.ContainsFunc(a.Terms, func(t ssa.Term) bool { return s.layoutOf(t.Value).Group[x] != s.layoutOf(t.Value).Group[y] })
	}, func(lane int) (offset uint64) {
		for _, t := range a.Terms {
			offset += t.Scale * uint64(t.Value.Type.Signed(s.layoutOf(t.Value).Offset[lane]))
		}
		return offset
	})
	if layout.Groups == 0 || slices.ContainsFunc(layout.Offset[:], isFar) {
		return
	}
	a.Layout, a.Guard, a.Starts = &layout, s.Const(ir.Pred, 1), slices.Repeat([]*ssa.Value{a.Base}, layout.Groups)
	for _, t := range a.Terms {
		term := s.viewOf(t.Value, a)
		for g, start := range a.Starts {
			index := s.laneIn(term, layout.Leader(g))
			if t.Extend != ir.Invalid {
				index = s.Op(t.Extend, index)
			}
			a.Starts[g] = s.Op(ir.Add, start, s.WithConst(ir.Mul, index, t.Scale))
		}
		if t.Extend != ir.Invalid && !wraps {
			a.Guard = s.Op(ir.And, a.Guard, s.doesNotWrap(term, t.Extend))
		}
	}
}

func isFar(offset uint64) bool { return int64(offset) != ir.B32.Signed(offset) }

func (s *scalariser) doesNotWrap(index view, extend ir.Op) *ssa.Value {
	shape, holds := index.shape, s.Const(ir.Pred, 1)
	for g := range shape.Groups {
		least, greatest := shape.Extent(g, ir.B32)
		if shape.staysInLowBits(g, ir.B32) {
			continue
		}
		bias := uint64(least)
		if extend == ir.SExt {
			bias += 1 << 31
		}
		first := s.WithConst(ir.Add, index.starts[g], bias)
		holds = s.Op(ir.And, holds, s.WithConst(ir.LeU, first, uint64(math.MaxUint32-(greatest-least))))
	}
	return holds
}

// originOf guesses the pointer that an address is an offset from. Addresses of one origin share a cached region, so
// a wrong guess only costs time.
func originOf(v *ssa.Value) any {
	for range maxSteps {
		switch {
		case v.Op == ssa.Param || v.Op == ir.Symbol:
			return [2]uint64{uint64(v.Op), v.Aux}
		case v.Op == ir.Add && isIndex(v.Args[0]) && v.Args[1].Op != ssa.Const:
			v = v.Args[1]
		case v.Op == ir.Add || v.Op == ir.Sub || v.Op == ssa.Phi:
			v = v.Args[0]
		default:
			return v
		}
	}
	return v
}

func isIndex(v *ssa.Value) bool {
	return v.Op == ir.Mul || v.Op == ir.Shl || v.Op == ir.SExt || v.Op == ir.ZExt
}

func (s *scalariser) isInShared(a *ssa.Address, address *ssa.Value, width int64) bool {
	shape := s.of(address)
	if a.Layout == nil || shape.varying() || uint64(width) > 1<<shape.known {
		return false
	}
	for _, low := range shape.low {
		if (int64(low)+a.Offset)%width != 0 {
			return false
		}
	}
	if last := int64(s.UpperBound(address)); last <= math.MaxInt32 && int64(s.LowerBound(address))+a.Offset >= 0 && last+a.Offset+width <= int64(s.Kernel.SharedSize) {
		return true
	}
	for g := range shape.Groups {
		least, greatest := shape.Extent(g, ir.B32)
		limit := s.UpperBound(s.lane(address, shape.Leader(g)))
		if a.Offset+least < 0 || limit > math.MaxInt32 || int64(limit)+a.Offset+greatest+width > int64(s.Kernel.SharedSize) {
			return false
		}
	}
	return true
}
