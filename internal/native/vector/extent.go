package vector

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// extent is the bytes that all lanes of some global accesses lie in: from first to end past the lanes of the model.
type extent struct {
	model      *ssa.Address
	first, end int64
}

// offsetOf returns the constant part of an address.
func offsetOf(a *ssa.Address) int64 {
	if a.Layout == nil && a.Indexed != nil {
		return a.Indexed.Offset
	}
	return a.Offset
}

// parallel reports whether two addresses differ only in that part, once their guards hold.
func parallel(a, b *ssa.Address) bool {
	if x, y := a.Indexed, b.Indexed; a.Layout == nil && b.Layout == nil && x != nil && y != nil {
		return a.Base == b.Base && x.Index == y.Index && x.Scale == y.Scale
	}
	return a.Base == b.Base && slices.Equal(a.Terms, b.Terms) && (a.Layout == nil) == (b.Layout == nil)
}

// bounding returns the scalars that an address's extent is worked out from, or nil if it has none.
func bounding(a *ssa.Address) []*ssa.Value {
	switch {
	case a.Layout != nil && a.Agreeing != nil:
		return append([]*ssa.Value{a.Guard, a.Agreeing}, a.Starts...)
	case a.Layout != nil:
		return append([]*ssa.Value{a.Guard}, a.Starts...)
	case a.Indexed != nil:
		return []*ssa.Value{a.Indexed.Guard, a.Base, a.Indexed.Reach}
	}
	return nil
}

// guardOf builds the test that an address is as planned.
func guardOf(b *ssa.Builder, a *ssa.Address) *ssa.Value {
	if a.Agreeing != nil {
		return b.Op(ir.And, a.Guard, b.WithConst(ir.Eq, a.Agreeing, math.MaxUint64))
	}
	return bounding(a)[0]
}

// cover adds an access to a list of extents.
func cover(extents []extent, v *ssa.Value) []extent {
	first := offsetOf(v.Address)
	for i, e := range extents {
		if parallel(e.model, v.Address) {
			extents[i].first, extents[i].end = min(e.first, first), max(e.end, first+Width(v))
			return extents
		}
	}
	return append(extents, extent{v.Address, first, first + Width(v)})
}

// pastAllMemory bounds an extent whose idle lanes are wild, so that a sum of two sizes cannot wrap.
const pastAllMemory = 1 << 62

func (e extent) build(b *ssa.Builder) (start, size *ssa.Value) {
	a := e.model
	if a.Layout == nil {
		start, size = a.Base, b.WithConst(ir.Mul, a.Indexed.Reach, a.Indexed.Scale)
	} else {
		start, size = a.Starts[0], b.Const(ir.B64, 0)
		end := start
		for _, other := range a.Starts[1:] {
			start, end = b.Op(ir.MinU, start, other), b.Op(ir.MaxU, end, other)
			size = b.WithConst(ir.MinU, b.Op(ir.Sub, end, start), pastAllMemory)
		}
		var least, greatest int64
		for _, offset := range a.Layout.Offset {
			least, greatest = min(least, int64(offset)), max(greatest, int64(offset))
		}
		e.first, e.end = e.first+least, e.end+greatest
	}
	return b.WithConst(ir.Add, start, uint64(e.first)), b.WithConst(ir.Add, size, uint64(e.end-e.first))
}

// misses builds the test that two extents share no byte.
func (e extent) misses(b *ssa.Builder, other extent) *ssa.Value {
	start, size := e.build(b)
	otherStart, otherSize := other.build(b)
	return b.Op(ir.LeU, b.Op(ir.Add, size, otherSize), b.Op(ir.Add, b.Op(ir.Sub, start, otherStart), size))
}
