package ssa

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// A GPU's registers have 32 bits, so maths libraries test and change a double by its halves. A CPU does it in place.

// wholeOf returns the B64 whose high half v is, or nil.
func wholeOf(v *Value) *Value {
	if v.Op == ir.Trunc && v.Args[0].Op == ir.ShrU && v.Args[0].Args[1].IsConst(32) {
		return v.Args[0].Args[0]
	}
	return nil
}

// comparedWith returns what a predicate tests to be equal to a constant, or nil.
func comparedWith(pred *Value, bits uint64) *Value {
	if pred.Op == ir.Eq && pred.Args[1].IsConst(bits) {
		return pred.Args[0]
	}
	return nil
}

// foldHalves finds a test for infinity, or a change to a high half, in an operation on the halves in this order.
func (b *Builder) foldHalves(op ir.Op, low, high *Value) *Value {
	if op == ir.And && low.Type == ir.Pred {
		infinity := math.Float64bits(math.Inf(1))
		zero, exponent := comparedWith(low, 0), comparedWith(high, infinity>>32)
		if zero == nil || exponent == nil || zero.Op != ir.Trunc || exponent.Op != ir.And ||
			!exponent.Args[1].IsConst(math.MaxInt32) || wholeOf(exponent.Args[0]) != zero.Args[0] {
			return nil
		}
		return b.Like(&Value{Op: ir.FEq, Type: ir.Pred}, b.Like(&Value{Op: ir.FAbs, Type: ir.B64}, zero.Args[0]), b.Const(ir.B64, infinity))
	}
	if op != ir.Or || low.Op != ir.ZExt || low.Args[0].Op != ir.Trunc || high.Op != ir.Shl || !high.Args[1].IsConst(32) || high.Args[0].Op != ir.ZExt {
		return nil
	}
	return b.withHighHalf(low.Args[0].Args[0], high.Args[0].Args[0], maxSumDepth)
}

// withHighHalf returns a B64 with another high half, if that is made from its own.
func (b *Builder) withHighHalf(whole, high *Value, depth int) *Value {
	if wholeOf(high) == whole {
		return whole
	}
	for i := 0; depth > 0 && (high.Op == ir.Add || high.Op == ir.And || high.Op == ir.Or || high.Op == ir.Xor) && i < 2; i++ {
		if changed := b.withHighHalf(whole, high.Args[i], depth-1); changed != nil {
			by := b.Op(ir.Shl, b.Op(ir.ZExt, high.Args[1-i]), b.Const(ir.B32, 32))
			if high.Op == ir.And {
				by = b.WithConst(ir.Or, by, math.MaxUint32)
			}
			return b.Op(high.Op, changed, by)
		}
	}
	return nil
}

// foldThereAndBack returns a whole double as it would come back from a word, since that trip is slow. Else it is nil.
func (b *Builder) foldThereAndBack(x *Value) *Value {
	double := func(op ir.Op, x *Value, y float64) *Value {
		return b.Like(&Value{Op: op, Type: ir.B64}, x, b.Const(ir.B64, math.Float64bits(y)))
	}
	if x.Op != ir.FMax || x.Type != ir.B64 || x.Args[0].Op != ir.FRound || !x.Args[1].IsConst(math.Float64bits(math.MinInt32)) {
		return nil
	}
	return double(ir.FAdd, double(ir.FMin, x, math.MaxInt32), 0) // which makes -0 positive
}
