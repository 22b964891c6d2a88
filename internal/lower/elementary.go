package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower/numeric"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// needRounding consumes a rounding modifier that must be there.
func (c *context) needRounding() ir.Rounding { return roundings[c.need("rn", "rz", "rm", "rp")] }

// roundedQuotient is a / b, rounded as the instruction says.
func (c *context) roundedQuotient(form floatForm, a, b ir.Value) ir.Value {
	if form.flush {
		return c.numeric().FlushedQuotient(c.needRounding(), a, b)
	}
	return c.Rounded(ir.FDiv, c.needRounding(), a, b)
}

func floatDivide(c *context) {
	form := c.takeFloatForm(ptx.F32, ptx.F64)
	a, b := c.wideSource(form, 1, 0), c.wideSource(form, 2, 0)
	switch {
	case form.t == ptx.F32 && c.take("approx"):
		c.writeBits(0, form.t, c.flushed(form, c.numeric().QuickDivide(a, b)))
	case form.t == ptx.F32 && c.take("full"):
		c.writeBits(0, form.t, c.flushed(form, c.Op(ir.FDiv, a, b)))
	default:
		c.writeBits(0, form.t, c.roundedQuotient(form, a, b))
	}
}

// approximateDouble handles the .approx.ftz.f64 forms, and reports whether the instruction is one.
func (c *context) approximateDouble(form floatForm, function func(ir.Value) ir.Value) bool {
	if form.t != ptx.F64 || !c.take("ftz") {
		return false
	}
	c.writeBits(0, form.t, c.numeric().OnUpperWord(c.read(1, form.t), function))
	return true
}

func floatReciprocal(c *context) {
	form := c.takeFloatForm(ptx.F32, ptx.F64)
	switch {
	case !c.take("approx"):
		c.writeBits(0, form.t, c.roundedQuotient(form, c.numeric().Float(irType(form.t), 1), c.wideSource(form, 1, 0)))
	case form.t == ptx.F32:
		c.mapFloat(form, c.numeric().Reciprocal)
	case !c.approximateDouble(form, func(x ir.Value) ir.Value { return c.numeric().Flush(numeric.F64, c.numeric().Reciprocal(x)) }):
		c.fail("expected .ftz")
	}
}

// Roots are never subnormal, so their results need no flush.

func floatRoot(c *context) {
	form, round := c.takeFloatForm(ptx.F32, ptx.F64), ir.Nearest
	if form.t != ptx.F32 || !c.take("approx") {
		round = c.needRounding()
	}
	c.writeBits(0, form.t, c.Rounded(ir.FSqrt, round, c.wideSource(form, 1, 0)))
}

func floatReciprocalRoot(c *context) {
	c.need("approx")
	if form := c.takeFloatForm(ptx.F32, ptx.F64); !c.approximateDouble(form, c.numeric().ReciprocalRoot) {
		c.writeBits(0, form.t, c.numeric().ReciprocalRoot(c.wideSource(form, 1, 0)))
	}
}

// approximate writes function of operand 1, and leaves flushing to it.
func (c *context) approximate(function func(x ir.Value, flush bool) ir.Value, allowed ...ptx.Type) {
	c.need("approx")
	t := c.takeType(allowed...)
	form := floatForm{floatLayout: floatTypes[t], t: t}
	// A binary32 subnormal is far below f16's range, so flushing it is free there, and shorter.
	flush := c.take("ftz") || form.format == numeric.F16
	c.mapFloat(form, func(x ir.Value) ir.Value { return function(x, flush) })
}

func approximateSin(c *context) { c.approximate(c.numeric().Sin, ptx.F32) }

func approximateCos(c *context) {
	c.approximate(func(x ir.Value, _ bool) ir.Value { return c.numeric().Cos(x) }, ptx.F32)
}

func approximateLog2(c *context) { c.approximate(c.numeric().Log2, ptx.F32) }

func approximateExp2(c *context) {
	if format := floatTypes[c.peekType()].format; format != numeric.F32 && c.has("ftz") != (format == numeric.BF16) {
		c.fail("among 16-bit types, .ftz goes with .bf16 and .bf16x2, and only with them")
	}
	c.approximate(c.numeric().Exp2, ptx.F32, ptx.F16, ptx.F16x2, ptx.BF16, ptx.BF16x2)
}

func approximateTanh(c *context) {
	c.need("approx")
	t := c.takeType(ptx.F32, ptx.F16, ptx.F16x2, ptx.BF16, ptx.BF16x2)
	c.mapFloat(floatForm{floatLayout: floatTypes[t], t: t}, c.numeric().Tanh)
}
