package ssa

import (
	"math"
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// UpperBound returns a number that no lane of the B32 v, unsigned, ever exceeds.
func (f *Func) UpperBound(v *Value) uint64 {
	if v.Op == Const {
		return v.Aux
	}
	return math.MaxUint32 - uint64(v.headroom)
}

// LowerBound returns a number that no lane of the B32 v is ever below.
func (f *Func) LowerBound(v *Value) uint64 { return f.lowerBound(v, maxSumDepth+1) }

func (f *Func) lowerBound(v *Value, depth int) uint64 {
	switch {
	case v.Op == Const:
		return v.Aux
	case depth == 0 || f.UpperBound(v) == math.MaxUint32: // it may wrap
	case v.Op == ir.Add:
		return f.lowerBound(v.Args[0], depth-1) + f.lowerBound(v.Args[1], depth-1)
	case v.Op == ir.Or:
		return max(f.lowerBound(v.Args[0], depth-1), f.lowerBound(v.Args[1], depth-1))
	case v.Op == Phi: // only a counter has an upper bound
		return f.lowerBound(v.Args[0], depth-1)
	}
	return 0
}

// SetBound records the UpperBound of a B32.
func (v *Value) SetBound(bound uint64) {
	v.headroom = uint32(math.MaxUint32 - min(bound, math.MaxUint32))
}

// findBound works out UpperBound for a new value, from those of its operands.
func (f *Func) findBound(v *Value) uint64 {
	switch {
	case v.Op == ir.Special && ir.SpecialKind(v.Aux) == ir.Warp:
		return uint64(f.Warps() - 1)
	case v.Op == Row:
		return uint64(f.Shape.Y*f.Shape.Z - 1)
	case v.Op == Spread:
		var bound uint64
		for lane, offset := range v.Layout.Offset {
			bound = max(bound, f.UpperBound(v.Args[v.Layout.Group[lane]])+offset)
		}
		return bound
	case v.Op == ir.Select:
		return max(f.UpperBound(v.Args[1]), f.UpperBound(v.Args[2]))
	case !v.Op.IsInteger() || len(v.Args) != 2:
		return math.MaxUint32
	}
	x, y := f.UpperBound(v.Args[0]), f.UpperBound(v.Args[1])
	byConst, positive := v.Args[1].Op == Const && y > 0, max(x, y) <= math.MaxInt32
	switch {
	case v.Op == ir.Add || v.Op == ir.Mul || v.Op == ir.Shl && y < 32:
		return ir.Eval(v.Op, ir.B64, x, y)
	case v.Op == ir.And || v.Op == ir.MinU || v.Op == ir.MinS && positive:
		return min(x, y)
	case v.Op == ir.Or || v.Op == ir.Xor:
		return min(x+y, 1<<bits.Len64(x|y)-1)
	case byConst && (v.Op == ir.ShrU || v.Op == ir.DivU || v.Op == ir.ShrS && positive):
		return ir.Eval(v.Op, ir.B32, x, y)
	case byConst && v.Op == ir.RemU:
		return min(x, y-1)
	}
	return math.MaxUint32
}

// Zeros returns how many low bits of an integer are known to be zero in every lane.
func Zeros(v *Value) int {
	if v.Op == Const {
		return bits.TrailingZeros64(v.Aux)
	}
	return int(v.zeros)
}

// findZeros works out Zeros for a new value.
func findZeros(v *Value) int {
	switch v.Op {
	case ir.Add, ir.Sub, ir.Or, ir.Xor, ir.Select:
		return min(Zeros(v.Args[len(v.Args)-2]), Zeros(v.Args[len(v.Args)-1]))
	case ir.And:
		return max(Zeros(v.Args[0]), Zeros(v.Args[1]))
	case ir.Mul:
		return Zeros(v.Args[0]) + Zeros(v.Args[1])
	case ir.Shl:
		if v.Args[1].Op == Const {
			return Zeros(v.Args[0]) + int(min(v.Args[1].Aux, 64))
		}
		return Zeros(v.Args[0])
	case ir.ZExt, ir.SExt, ir.Trunc:
		return Zeros(v.Args[0])
	case Spread:
		var all uint64
		for lane, offset := range v.Layout.Offset {
			all |= offset | 1<<Zeros(v.Args[v.Layout.Group[lane]])
		}
		return bits.TrailingZeros64(all)
	}
	return 0
}

// foldByBound settles what a B32's range settles, such as much of a loop that starts at the thread's index.
func (b *Builder) foldByBound(op ir.Op, t ir.Type, x, y *Value) *Value {
	variable, fixed := x, y
	if x.Op == Const {
		variable, fixed = y, x
	}
	bound := b.UpperBound(variable)
	if x.Type != ir.B32 || fixed.Op != Const || bound > math.MaxInt32 {
		return nil
	}
	at := func(n uint64) uint64 {
		if variable == x {
			return ir.Eval(op, ir.B32, n, fixed.Aux)
		}
		return ir.Eval(op, ir.B32, fixed.Aux, n)
	}
	monotonic := false
	switch op {
	case ir.LtU, ir.LtS, ir.LeU, ir.LeS, ir.MinU, ir.MinS, ir.MaxU, ir.MaxS:
		monotonic = true
	case ir.ShrU, ir.ShrS, ir.DivU:
		monotonic = variable == x
	}
	switch {
	case monotonic && at(0) == at(bound):
		return b.Const(t, at(0))
	case op >= ir.MinU && op <= ir.MaxS && at(0) == 0 && at(bound) == bound,
		op == ir.And && fixed.Aux&(1<<bits.Len64(bound)-1) == 1<<bits.Len64(bound)-1:
		return variable
	}
	return nil
}
