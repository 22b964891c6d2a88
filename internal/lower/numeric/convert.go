package numeric

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// toOdd truncates, and sets the last bit if that lost anything. A later rounding to a format at least two bits
// shorter then gives what it would have given on the exact value.
const toOdd = ir.Up + 1

// Integer is an integer encoding. One under 32 bits is passed and returned in a B32, extended by its signedness.
type Integer struct {
	Bits   uint
	Signed bool
}

// Type returns the IR type that holds an n.
func (n Integer) Type() ir.Type {
	if n.Bits > 32 {
		return ir.B64
	}
	return ir.B32
}

// Min returns the least value of n.
func (n Integer) Min() int64 {
	if n.Signed {
		return -1 << (n.Bits - 1)
	}
	return 0
}

// Max returns the greatest value of n.
func (n Integer) Max() uint64 {
	if n.Signed {
		return 1<<(n.Bits-1) - 1
	}
	return math.MaxUint64 >> (64 - n.Bits)
}

// Pick returns the operation that suits n's signedness.
func (n Integer) Pick(unsigned, signed ir.Op) ir.Op {
	if n.Signed {
		return signed
	}
	return unsigned
}

// Clamp limits x, a from, to the range of to. The result keeps x's IR type.
func (b Builder) Clamp(to, from Integer, x ir.Value) ir.Value {
	if from.Min() < to.Min() {
		x = b.withBits(ir.MaxS, x, uint64(to.Min()))
	}
	if from.Max() > to.Max() {
		x = b.withBits(from.Pick(ir.MinU, ir.MinS), x, to.Max())
	}
	return x
}

// FloatToFloat converts x with a single rounding.
func (b Builder) FloatToFloat(to, from Format, round ir.Rounding, x ir.Value) ir.Value {
	x = b.Widen(from, x)
	switch {
	case to == F64 && from == F64:
		return x
	case to == F64:
		return b.Op(ir.FWiden, x)
	case from == F64 && to == F32:
		return b.narrowDouble(round, x)
	case from == F64:
		x = b.narrowDouble(toOdd, x)
	}
	return b.Narrow(to, round, x)
}

func (b Builder) narrowDouble(round ir.Rounding, x ir.Value) ir.Value {
	nearest := b.Op(ir.FNarrow, x)
	if round == ir.Nearest {
		return nearest
	}
	return b.redirectFloat(round, nearest, b.Op(ir.FWiden, nearest), x)
}

// IntegerToFloat converts x with a single rounding.
func (b Builder) IntegerToFloat(to Format, from Integer, round ir.Rounding, x ir.Value) ir.Value {
	switch to {
	case F32, F64:
		return b.roundInteger(to, from, round, x)
	case BF16, TF32:
		return b.Narrow(to, round, b.roundInteger(F32, from, toOdd, x))
	}
	// An integer that binary32 rounds is far beyond these formats' range.
	return b.Narrow(to, round, b.roundInteger(F32, from, ir.Nearest, x))
}

func (b Builder) roundInteger(to Format, from Integer, round ir.Rounding, x ir.Value) ir.Value {
	nearest := b.Convert(from.Pick(ir.UToF, ir.SToF), to.Type(), x)
	if round == ir.Nearest || uint64(from.Bits) <= layouts[to].fraction {
		return nearest
	}
	back := b.Convert(from.Pick(ir.FToU, ir.FToS), from.Type(), nearest)
	less := from.Pick(ir.LtU, ir.LtS)
	// The way back saturates, which hides that the greatest integer rounded up.
	beyond := b.Op(ir.FLe, b.like(nearest, float64(from.Max())+1), nearest)
	above, below := b.Op(ir.Or, b.Op(less, x, back), beyond), b.Op(less, back, x)
	return b.redirect(round, nearest, above, below, b.withBits(less, x, 0))
}

// redirectFloat is redirect for the float exact. Back is nearest in exact's format.
func (b Builder) redirectFloat(round ir.Rounding, nearest, back, exact ir.Value) ir.Value {
	return b.redirect(round, nearest, b.Op(ir.FLt, exact, back), b.Op(ir.FLt, back, exact), b.withFloat(ir.FLt, exact, 0))
}

// redirect turns the nearest float to some value into another rounding of it. The predicates say whether nearest is
// above or below the value, and whether the value is negative.
func (b Builder) redirect(round ir.Rounding, nearest, above, below, negative ir.Value) ir.Value {
	inward := b.withBits(ir.Sub, nearest, 1)
	switch round {
	case ir.Down:
		return b.Op(ir.Select, above, b.Op(ir.Select, negative, b.withBits(ir.Add, nearest, 1), inward), nearest)
	case ir.Up:
		return b.Op(ir.Select, below, b.Op(ir.Select, negative, inward, b.withBits(ir.Add, nearest, 1)), nearest)
	}
	truncated := b.Op(ir.Select, b.Op(ir.Select, negative, below, above), inward, nearest)
	if round == ir.TowardZero {
		return truncated
	}
	return b.Op(ir.Select, b.Op(ir.Or, above, below), b.withBits(ir.Or, truncated, 1), nearest)
}

// FloatToInteger rounds x and clamps it to the range of to. NaN gives 0, unless either side has 64 bits: then it
// gives the integer that has only its top bit set.
func (b Builder) FloatToInteger(to Integer, from Format, round ir.Rounding, x ir.Value) ir.Value {
	x = b.Widen(from, x)
	if round != ir.TowardZero {
		x = b.Rounded(ir.FRound, round, x)
	}
	givesTopBit := from == F64 || to.Bits == 64
	if givesTopBit && to.Signed {
		x = b.withFloat(ir.FMax, x, float64(to.Min()))
	}
	result := b.Convert(to.Pick(ir.FToU, ir.FToS), to.Type(), x)
	result = b.Clamp(to, Integer{to.Type().Bits(), to.Signed}, result)
	if !givesTopBit || to.Signed {
		return result
	}
	return b.Op(ir.Select, b.IsNaN(x), b.Const(to.Type(), 1<<(to.Bits-1)), result)
}
