package ssa

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// LLVM extends an index that was cut from 64 bits by shifting it up and down again, and then moves the first shift as
// far back as it can. These undo that, so that the arithmetic in between is on 32 bits.

// hasEmptyLowHalf reports whether v is a shift left by 32 or more, or a short sum of such and of multiples of 2^32.
func hasEmptyLowHalf(v *Value, depth int) bool {
	switch v.Op {
	case ir.Add:
		return depth > 0 && hasEmptyLowHalf(v.Args[0].Current(), depth-1) && hasEmptyLowHalf(v.Args[1].Current(), depth-1)
	case ir.Shl:
		return v.Type == ir.B64 && v.Args[1].Op == Const && v.Args[1].Aux >= 32
	}
	return v.Op == Const && v.Type == ir.B64 && uint32(v.Aux) == 0
}

const maxSumDepth = 3

// highHalf returns the rest of such a value.
func (b *Builder) highHalf(v *Value) *Value {
	switch v = v.Current(); v.Op {
	case ir.Add:
		return b.Op(ir.Add, b.highHalf(v.Args[0]), b.highHalf(v.Args[1]))
	case ir.Shl:
		return b.Op(ir.Shl, b.Op(ir.Trunc, v.Args[0]), b.Const(ir.B32, v.Args[1].Aux-32))
	}
	return b.Const(ir.B32, v.Aux>>32)
}

// widened returns the B32 that a B64 is with zeros above, or nil.
func (b *Builder) widened(v *Value) *Value {
	switch {
	case v.Op == ir.ZExt:
		return v.Args[0]
	case v.Op == Const && v.Type == ir.B64 && v.Aux <= math.MaxUint32:
		return b.Const(ir.B32, v.Aux)
	}
	return nil
}

// foldWidened does on 32 bits what compilers do on 64 only because they have widened its operands, as in a hash.
func (b *Builder) foldWidened(op ir.Op, x, y *Value) *Value {
	switch {
	case op == ir.Xor || op == ir.And || op == ir.Or:
		if x, y := b.widened(x), b.widened(y); x != nil && y != nil {
			return b.Op(ir.ZExt, b.Op(op, x, y))
		}
	case op == ir.ShrU && y.IsConst(32) && x.Op == ir.Mul:
		if x, y := b.widened(x.Args[0]), b.widened(x.Args[1]); x != nil && y != nil {
			return b.Op(ir.ZExt, b.Op(ir.MulHiU, x, y))
		}
	}
	return nil
}
