package vector

import (
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// shape is what is known of a value across the lanes of a warp: how lanes differ, and the low bits of each.
// The zero shape knows nothing: the value needs a vector.
type shape struct {
	ssa.Layout
	known uint
	low   abi.Lanes
}

func uniformShape() shape { return shape{Layout: ssa.Layout{Groups: 1}} }

func (s *shape) varying() bool { return s.Groups == 0 }

func (s *shape) isConst(t ir.Type) bool { return s.known >= t.Bits() }

func lowBits(n uint) uint64 { return 1<<n - 1 }

// zeros returns how many low bits are zero in every lane.
func (s *shape) zeros() uint {
	var all uint64
	for _, low := range s.low {
		all |= low
	}
	return min(s.known, uint(bits.TrailingZeros64(all)))
}

// group makes a layout whose groups are the lanes that are alike, and differ within a group as value does.
// It gives up, with no groups, where a vector is cheaper than so many scalars.
func group(t ir.Type, alike func(a, b int) bool, value func(lane int) uint64) ssa.Layout {
	var layout ssa.Layout
	var leaders [ssa.MaxGroups]int
	for lane := range abi.MaxLanes {
		g := 0
		for g < layout.Groups && !alike(leaders[g], lane) {
			g++
		}
		if g == ssa.MaxGroups {
			return ssa.Layout{}
		}
		if g == layout.Groups {
			leaders[g] = lane
			layout.Groups++
		}
		layout.Group[lane], layout.Offset[lane] = uint8(g), (value(lane)-value(leaders[g]))&t.Mask()
	}
	return layout
}

func noOffset(int) uint64 { return 0 }

// constShape is the shape of a value that is known in every lane.
func constShape(t ir.Type, value func(lane int) uint64) shape {
	s := shape{known: t.Bits()}
	for lane := range s.low {
		s.low[lane] = value(lane) & t.Mask()
	}
	// Predicates have no offsets, so the true lanes and the false lanes are two groups.
	s.Layout = group(t, func(a, b int) bool { return t != ir.Pred || s.low[a] == s.low[b] },
		func(lane int) uint64 { return s.low[lane] })
	return s
}

// withLow completes a shape from its layout and the known low bits of value.
func withLow(t ir.Type, layout ssa.Layout, known uint, value func(lane int) uint64) shape {
	switch {
	case known >= t.Bits():
		return constShape(t, value)
	case layout.Groups == 0:
		return shape{}
	}
	s := shape{Layout: layout, known: known}
	for lane := 0; known > 0 && lane < abi.MaxLanes; lane++ {
		s.low[lane] = value(lane) & lowBits(known)
	}
	return s
}

func (s *shape) sameGroup(a, b int) bool { return s.Group[a] == s.Group[b] }

// sameHigh reports whether two lanes agree above their k known low bits.
func (s *shape) sameHigh(t ir.Type, k uint, a, b int) bool {
	high := func(lane int) uint64 { return (s.Offset[lane] - s.low[lane]&lowBits(k)) & t.Mask() }
	return s.sameGroup(a, b) && high(a) == high(b)
}

func (s *shape) equal(a, b int) bool { return s.sameGroup(a, b) && s.Offset[a] == s.Offset[b] }

// either is the shape of a value that is x or y, by a choice that is the same in lanes that are equal in choice.
func either(t ir.Type, choice, x, y *shape) shape {
	if choice.varying() || x.varying() || y.varying() {
		return shape{}
	}
	layout := group(t, func(a, b int) bool {
		return choice.equal(a, b) && x.sameGroup(a, b) && y.sameGroup(a, b) &&
			(x.Offset[a]-y.Offset[a]-x.Offset[b]+y.Offset[b])&t.Mask() == 0
	}, func(lane int) uint64 { return x.Offset[lane] })
	known := min(x.known, y.known)
	for lane, low := range x.low {
		known = min(known, uint(bits.TrailingZeros64(low^y.low[lane])))
	}
	return withLow(t, layout, known, func(lane int) uint64 { return x.low[lane] })
}

// integerShape is the shape of an integer operation on x and y, neither of them varying. If it is unary, y is x.
func integerShape(v *ssa.Value, x, y *shape) shape {
	op, t, from := v.Op, v.Type, v.Args[0].Type
	second := v.Args[len(v.Args)-1].Type
	low := func(lane int) uint64 { return ir.Eval(op, from, x.low[lane], y.low[lane]) }
	if x.isConst(from) && y.isConst(second) {
		return constShape(t, low)
	}
	if op == ir.Mul && x.isConst(from) && x.Uniform() {
		x, y = y, x
	}
	together := func(a, b int) bool { return x.sameGroup(a, b) && y.sameGroup(a, b) }
	byConst, known := y.isConst(second) && y.Uniform(), min(x.known, y.known)
	switch {
	case op == ir.Add || op == ir.Sub || op == ir.Trunc:
		offset := func(lane int) uint64 { return ir.Eval(op, from, x.Offset[lane], y.Offset[lane]) }
		return withLow(t, group(t, together, offset), known, low)
	case byConst && (op == ir.Mul || op == ir.Shl):
		offset := func(lane int) uint64 { return ir.Eval(op, from, x.Offset[lane], y.low[0]) }
		return withLow(t, group(t, together, offset), x.known+uint(bits.TrailingZeros64(ir.Eval(op, from, 1, y.low[0]))), low)
	case op == ir.Mul:
		return withLow(t, equalLanes(t, x, y), max(known, x.zeros()+y.zeros()), low)
	case from == ir.Pred:
	case op == ir.And || op == ir.Or || op == ir.Xor || op == ir.ZExt || op == ir.SExt:
		return bitwiseShape(v, x, y)
	case byConst && (op == ir.ShrU || op == ir.ShrS):
		layout := group(t, func(a, b int) bool { return x.sameHigh(from, x.known, a, b) }, low)
		return withLow(t, layout, x.known-uint(min(uint64(x.known), y.low[0])), low)
	case t == ir.Pred:
		return comparisonShape(op, from, x, y)
	}
	return shape{Layout: equalLanes(t, x, y)}
}

// equalLanes groups the lanes in which all operands are equal, as any operation's result then is.
func equalLanes(t ir.Type, x, y *shape) ssa.Layout {
	return group(t, func(a, b int) bool { return x.equal(a, b) && y.equal(a, b) }, noOffset)
}

// bitwiseShape serves operations that treat the known low bits apart from the rest.
func bitwiseShape(v *ssa.Value, x, y *shape) shape {
	from, k := v.Args[0].Type, min(x.known, y.known)
	low := func(lane int) uint64 { return ir.Eval(v.Op, from, x.low[lane]&lowBits(k), y.low[lane]&lowBits(k)) }
	layout := group(v.Type, func(a, b int) bool { return x.sameHigh(from, k, a, b) && y.sameHigh(from, k, a, b) }, low)
	known := k
	if v.Op == ir.And {
		// Where one operand is known to be zero, so is the result.
		wider := x
		if y.known > x.known {
			wider = y
		}
		known = wider.known
		for _, bitsOfLane := range wider.low {
			known = min(known, k+uint(bits.TrailingZeros64(bitsOfLane>>k)))
		}
	}
	return withLow(v.Type, layout, known, low)
}

// comparisonShape finds, for one, that thread < 64 is the same across a warp.
func comparisonShape(op ir.Op, from ir.Type, x, y *shape) shape {
	k := min(x.known, y.known)
	onTie := func(lane int) uint64 { return ir.Eval(op, from, x.low[lane]&lowBits(k), y.low[lane]&lowBits(k)) }
	return shape{Layout: group(ir.Pred, func(a, b int) bool {
		return x.sameHigh(from, k, a, b) && y.sameHigh(from, k, a, b) && onTie(a) == onTie(b)
	}, noOffset)}
}
