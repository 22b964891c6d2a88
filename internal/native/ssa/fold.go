package ssa

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// fold returns a simpler value that equals op of args, or nil.
func (b *Builder) fold(op ir.Op, t ir.Type, args []*Value) *Value {
	switch {
	case op == ir.Select:
		return b.foldSelect(args[0], args[1], args[2])
	case op == Bits:
		return b.foldBits(args[0])
	case op == Expand:
		return b.foldExpand(args[0])
	case op == ir.UToF && args[0].Op == ir.ZExt:
		return b.Like(&Value{Op: op, Type: t}, args[0].Args[0])
	case op == ir.SToF && t == ir.B64 && args[0].Op == ir.FToS && args[0].Type == ir.B32:
		return b.foldThereAndBack(args[0].Args[0])
	case !op.IsInteger():
		return nil
	}
	x, y := args[0], args[len(args)-1]
	switch {
	case x.Op == Const && y.Op == Const:
		return b.Const(t, ir.Eval(op, x.Type, x.Aux, y.Aux))
	case op == ir.Trunc:
		return b.foldTrunc(x)
	case len(args) == 1:
		return nil
	case x == y && (op == ir.And || op == ir.Or):
		return x
	case op == ir.Sub && y.Op == ir.And && y.Args[0] == x && y.Args[1].Op == Const: // a remainder, by way of its quotient
		return b.WithConst(ir.And, x, ^y.Args[1].Aux)
	case x.Type == ir.Pred && (x.Op == Expand || y.Op == Expand) && hasCheapBits(x) && hasCheapBits(y):
		return b.Op(Expand, b.Op(op, b.Op(Bits, x), b.Op(Bits, y)))
	}
	if simpler := cmp.Or(b.foldWidened(op, x, y), b.foldHalves(op, x, y), b.foldHalves(op, y, x)); simpler != nil {
		return simpler
	}
	if settled := b.foldByBound(op, t, x, y); settled != nil || y.Op != Const {
		return settled
	}
	return b.foldWithConst(op, x, y.Aux)
}

func hasCheapBits(pred *Value) bool { return pred.Op == Expand || !pred.Varying }

// negated returns x if v is the complement of x, else nil.
func negated(v *Value) *Value {
	if v.Op == ir.Xor && v.Args[1].IsConst(^uint64(0)) {
		return v.Args[0]
	}
	return nil
}

func (b *Builder) foldSelect(cond, ifTrue, ifFalse *Value) *Value {
	switch {
	case cond.IsConst(1) || ifTrue == ifFalse || ifFalse.Op == Undef:
		return ifTrue
	case cond.IsConst(0) || ifTrue.Op == Undef:
		return ifFalse
	case negated(cond) != nil:
		return b.Op(ir.Select, negated(cond), ifFalse, ifTrue)
	}
	return nil
}

func (b *Builder) foldBits(pred *Value) *Value {
	switch {
	case pred.Op == Expand:
		return pred.Args[0]
	case !pred.Varying:
		return b.Op(ir.Select, pred, b.AllLanes(), b.NoLanes())
	case negated(pred) != nil:
		return b.Not(b.Op(Bits, negated(pred)))
	case (pred.Op == ir.And || pred.Op == ir.Or) && (hasCheapBits(pred.Args[0]) || hasCheapBits(pred.Args[1])):
		return b.Op(pred.Op, b.Op(Bits, pred.Args[0]), b.Op(Bits, pred.Args[1]))
	}
	return nil
}

func (b *Builder) foldExpand(mask *Value) *Value {
	switch {
	case mask.Op == Bits:
		return mask.Args[0]
	case mask.IsConst(0) || mask.IsConst(^uint64(0)):
		return b.Const(ir.Pred, mask.Aux)
	case negated(mask) != nil && negated(mask).Op == Bits:
		return b.Not(negated(mask).Args[0])
	}
	return nil
}

// foldTrunc narrows the arithmetic that 64-bit shared addresses and register pairs leave behind.
func (b *Builder) foldTrunc(x *Value) *Value {
	narrow := func(v *Value) bool { return v.Op == Const || v.Op == ir.ZExt || v.Op == ir.SExt || v.Op == ir.Shl }
	switch x.Op {
	case ir.ZExt, ir.SExt:
		return x.Args[0]
	case ir.Shl:
		return b.Op(ir.Shl, b.Op(ir.Trunc, x.Args[0]), x.Args[1])
	case ir.ShrU:
		if by := x.Args[1]; by.Op == Const && by.Aux > 32 {
			return b.WithConst(ir.ShrU, b.Op(ir.Trunc, b.Op(ir.ShrU, x.Args[0], b.Const(ir.B32, 32))), by.Aux-32)
		}
	case ir.Add, ir.Sub, ir.Mul, ir.And, ir.Or, ir.Xor:
		if narrow(x.Args[0]) || narrow(x.Args[1]) || x.Args[0].Varying != x.Args[1].Varying {
			return b.Op(x.Op, b.Op(ir.Trunc, x.Args[0]), b.Op(ir.Trunc, x.Args[1]))
		}
	}
	return nil
}

func (b *Builder) foldWithConst(op ir.Op, x *Value, c uint64) *Value {
	t := x.Type
	powerOfTwo, log := bits.OnesCount64(c) == 1, b.Const(ir.B32, uint64(bits.TrailingZeros64(c)))
	switch {
	case c == 0 && (op == ir.Add || op == ir.Or || op == ir.Xor || op == ir.Shl || op == ir.ShrU || op == ir.ShrS),
		c == t.Mask() && op == ir.And, c == 1 && op == ir.DivS:
		return x
	case c == 0 && (op == ir.And || op == ir.Mul), c == t.Mask() && op == ir.Or:
		return b.Const(t, c)
	case c >= uint64(t.Bits()) && (op == ir.Shl || op == ir.ShrU):
		return b.Const(t, 0)
	case op == ir.Sub:
		return b.WithConst(ir.Add, x, -c)
	case op == ir.Mul && powerOfTwo:
		return b.Op(ir.Shl, x, log)
	case op == ir.DivU && powerOfTwo:
		return b.Op(ir.ShrU, x, log)
	case op == ir.RemU && powerOfTwo:
		return b.WithConst(ir.And, x, c-1)
	case x.Op == op && x.Args[1].Op == Const && (op == ir.Add || op == ir.And || op == ir.Or || op == ir.Xor):
		return b.WithConst(op, x.Args[0], ir.Eval(op, t, x.Args[1].Aux, c))
	case (op == ir.Eq || op == ir.Ne) && x.Op == ir.Select && x.Args[1].Op == Const && x.Args[2].Op == Const:
		ifTrue, ifFalse := ir.Eval(op, t, x.Args[1].Aux, c), ir.Eval(op, t, x.Args[2].Aux, c)
		return b.WithConst(ir.Xor, b.WithConst(ir.And, x.Args[0], ifTrue^ifFalse), ifFalse)
	case op == ir.ShrU && c == 32 && x.Op == ir.Or:
		return b.foldHighHalf(x)
	case op == ir.ShrU && c == 32 && hasEmptyLowHalf(x, maxSumDepth):
		return b.Op(ir.ZExt, b.highHalf(x))
	// These two are how LLVM extends an index that was cut from 64 bits, as OpenCL's are.
	case op == ir.ShrS && t == ir.B64 && c <= 32 && hasEmptyLowHalf(x, maxSumDepth):
		return b.Op(ir.Shl, b.Op(ir.SExt, b.highHalf(x)), b.Const(ir.B32, 32-c))
	case op == ir.ShrS && t == ir.B64 && c == 32:
		return b.Op(ir.SExt, b.Op(ir.Trunc, b.Op(ir.ShrU, x, b.Const(ir.B32, 32))))
	case op == ir.And && t == ir.B64 && c == math.MaxUint32:
		return b.Op(ir.ZExt, b.Op(ir.Trunc, x))
	}
	return nil
}

// foldHighHalf finds the high half of two B32s that were packed into pair.
func (b *Builder) foldHighHalf(pair *Value) *Value {
	for i, high := range pair.Args {
		if pair.Args[1-i].Op == ir.ZExt && high.Op == ir.Shl && high.Args[1].IsConst(32) {
			return b.Op(ir.ZExt, b.Op(ir.Trunc, high.Args[0]))
		}
	}
	return nil
}
