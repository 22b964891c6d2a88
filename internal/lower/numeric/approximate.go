package numeric

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// These functions take and give binary32, unless they say otherwise. Where they take flush, it treats subnormal
// operands and results as zeros. The polynomials are minimax fits on the reduced arguments.

// rounder, added to a value under 2^22 in magnitude, leaves the nearest integer in the sum's low bits.
const rounder = 0x1.8p23

// polynomial evaluates the coefficients, the constant term first, at x.
func (b Builder) polynomial(x ir.Value, coefficients ...float64) ir.Value {
	last := len(coefficients) - 1
	sum := b.like(x, coefficients[last])
	for i := last - 1; i >= 0; i-- {
		sum = b.Op(ir.FMA, sum, x, b.like(x, coefficients[i]))
	}
	return sum
}

// powerOfTwo returns 2^n for a float n that is an integer in [-127, 128]. The ends give zero and infinity.
func (b Builder) powerOfTwo(n ir.Value) ir.Value {
	return b.withBits(ir.Shl, b.withFloat(ir.FAdd, n, rounder+127), 23)
}

// Exp2 approximates 2^x, and is exact for integers.
func (b Builder) Exp2(x ir.Value, flush bool) ir.Value {
	least := -152.0
	if flush {
		least = -127
	}
	x = b.Op(ir.Select, b.withFloat(ir.FLt, x, least), b.like(x, least), x)
	n := b.withFloat(ir.FMin, b.Rounded(ir.FRound, ir.Down, x), 128)
	power := b.polynomial(b.Op(ir.FSub, x, n), // on [0, 1]
		1, 0.693147063, 0.240229085, 0.0554861836, 0.00967377517, 0.00124822895, 0.000215659718)
	if !flush {
		normal := b.withFloat(ir.FMax, n, -126)
		power, n = b.Op(ir.FMul, power, b.powerOfTwo(b.Op(ir.FSub, n, normal))), normal
	}
	return b.Op(ir.FMul, power, b.powerOfTwo(n))
}

// Log2 approximates the base-2 logarithm, and is exact for powers of two.
func (b Builder) Log2(x ir.Value, flush bool) ir.Value {
	const rootOfHalf = 0x3f3504f3
	var bits ir.Value
	if flush {
		x = b.Flush(F32, x)
		bits = x
	} else {
		// A subnormal gets the bits that it would have if exponents went on below zero.
		normalised := b.withBits(ir.Sub, b.withFloat(ir.FMul, x, 0x1p24), 24<<23)
		bits = b.Op(ir.Select, b.withFloat(ir.FLt, x, 0x1p-126), normalised, x)
	}
	bits = b.withBits(ir.Sub, bits, rootOfHalf)
	exponent := b.Convert(ir.SToF, ir.B32, b.withBits(ir.ShrS, bits, 23))
	f := b.withFloat(ir.FSub, b.withBits(ir.Add, b.withBits(ir.And, bits, 1<<23-1), rootOfHalf), 1)
	slope := b.polynomial(f, // on [1/√2 - 1, √2 - 1]
		1.44269478, -0.721357167, 0.480938762, -0.360086083, 0.286719829, -0.250091523, 0.236821815, -0.145605922)

	infinity := math.Inf(1)
	exponent = b.Op(ir.Select, b.withFloat(ir.FLt, x, infinity), exponent, x)
	notPositive := b.Op(ir.Select, b.withFloat(ir.FEq, x, 0), b.like(x, -infinity), b.word(ir.NaN32))
	return b.Op(ir.FMA, slope, f, b.Op(ir.Select, b.withFloat(ir.FLe, x, 0), notPositive, exponent))
}

// Sin approximates the sine.
func (b Builder) Sin(x ir.Value, flush bool) ir.Value {
	if flush {
		x = b.Flush(F32, x)
	}
	rest, sign := b.halfTurns(x)
	// The last coefficient is a little under the best fit, so that the peak is exactly 1.
	ratio := b.polynomial(b.Op(ir.FMul, rest, rest), 1, -0.166666567, 0.00833300781, -0.000198059046, 2.59764624e-06)
	return b.Op(ir.FMul, ratio, b.Op(ir.Xor, rest, sign))
}

// Cos approximates the cosine.
func (b Builder) Cos(x ir.Value) ir.Value {
	rest, sign := b.halfTurns(x)
	cosine := b.polynomial(b.Op(ir.FMul, rest, rest), 1, -0.499999285, 0.0416638814, -0.00138550706, 2.3174176e-05)
	return b.Op(ir.FMul, cosine, b.withBits(ir.Or, sign, F32.One()))
}

// halfTurns takes multiples of π from x, to leave it about [-π/2, π/2], and returns a sign bit if they were odd.
// An angle too large to reduce counts as zero, which keeps results in [-1, 1].
func (b Builder) halfTurns(x ir.Value) (rest, sign ir.Value) {
	x = b.Op(ir.Select, b.withFloat(ir.FLt, b.Op(ir.FAbs, x), 0x1p23), x, b.withFloat(ir.FMul, x, 0))
	count := b.Op(ir.FMA, x, b.like(x, 1/math.Pi), b.like(x, rounder))
	return b.Op(ir.FMA, b.withFloat(ir.FSub, count, rounder), b.like(x, -math.Pi), x), b.withBits(ir.Shl, count, 31)
}

// Tanh approximates the hyperbolic tangent by its Padé approximant of order 7/6, which reaches 1 just before 5.
func (b Builder) Tanh(x ir.Value) ir.Value {
	square := b.withFloat(ir.FMin, b.Op(ir.FMul, x, x), 25)
	ratio := b.Op(ir.FDiv, b.polynomial(square, 135135, 17325, 378, 1), b.polynomial(square, 135135, 62370, 3150, 28))
	result := b.withFloat(ir.FMax, b.withFloat(ir.FMin, b.Op(ir.FMul, x, ratio), 1), -1)
	return b.Op(ir.Select, b.IsNaN(x), b.word(ir.NaN32), result)
}

// Reciprocal computes 1/x on a binary32 or binary64.
func (b Builder) Reciprocal(x ir.Value) ir.Value { return b.Op(ir.FDiv, b.like(x, 1), x) }

// ReciprocalRoot computes 1/√x on a binary32 or binary64, with two roundings.
func (b Builder) ReciprocalRoot(x ir.Value) ir.Value { return b.Reciprocal(b.Op(ir.FSqrt, x)) }

// QuickDivide is x/y, except that a divisor over 2^126 in magnitude acts as an infinity.
func (b Builder) QuickDivide(x, y ir.Value) ir.Value {
	const limit = 0x7e800000
	if bits, known := b.Func.ConstOf(y); !known || bits&^F32.SignBit() > limit {
		y = b.Op(ir.Select, b.Op(ir.FLt, b.word(limit), b.Op(ir.FAbs, y)), b.withFloat(ir.FMul, y, math.Inf(1)), y)
	}
	return b.Op(ir.FDiv, x, y)
}

// OnUpperWord applies function to the upper 32 bits of the binary64 x, and rounds the result to its upper 32 bits.
// It flushes a subnormal x.
func (b Builder) OnUpperWord(x ir.Value, function func(ir.Value) ir.Value) ir.Value {
	const upper = math.MaxUint32 << 32
	result := function(b.Flush(F64, b.withBits(ir.And, x, upper)))
	rounded := b.withBits(ir.And, b.withBits(ir.Add, result, 1<<31), upper)
	return b.Op(ir.Select, b.IsNaN(result), b.Const(ir.B64, ir.NaN32<<32), rounded)
}
