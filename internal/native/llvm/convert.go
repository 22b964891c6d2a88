package llvm

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// This file converts between floats and integers.

// floatToInteger computes an ir.FToS or ir.FToU.
func (g *generator) floatToInteger(v *ssa.Value) operand {
	x, known := v.Args[0], g.f.IntervalOf(v.Args[0])
	round := ir.TowardZero
	if innerOperand(v) != nil {
		x, round = unprepared(x)
	}
	intrinsic := g.toWordIntrinsics[x.Type][round]
	if v.Op == ir.FToU || v.Type != ir.B32 || !v.Varying || intrinsic == "" {
		return g.saturate(v.Op == ir.FToS, v.Type, g.asFloat(g.use(v.Args[0])), known)
	}
	floats := g.asFloat(g.use(x))
	words := g.eachRegister([]operand{floats}, func(args []operand) operand {
		k := args[0].kind.of(i32)
		if g.roundsEach {
			args = append(args, undefined(k), constant(scalar(integer(uint(k.lanes))), ^uint64(0)), word(usualRounding))
		}
		return g.intrinsic(intrinsic, k, args...)
	})
	if known.Within(math.MinInt32, math.MaxInt32) {
		return words
	}
	// The CPU gives the least integer for all that is out of range. Looking for that costs less than to saturate.
	return g.either(g.isSet(g.toBits(g.test("eq", g.foldRegisters(ir.MinS, words), 1<<31))), unlikely, func() []operand {
		mended := g.choose(g.compare("fcmp oge", floats, g.floatConstant(floats.kind, math.MaxInt32)), word(math.MaxInt32), words)
		if known.MayBeNaN {
			mended = g.choose(g.isNaN(floats), word(0), mended)
		}
		return []operand{mended}
	}, func() []operand { return []operand{words} })[0]
}

// unprepared returns a float, if any, that a CPU's own conversion rounds as x is rounded, and raises to the least word.
func unprepared(x *ssa.Value) (from *ssa.Value, round ir.Rounding) {
	if x.Op == ir.FMax && x.Args[1].Op == ssa.Const && x.Args[1].Float() == math.MinInt32 {
		x, from = x.Args[0], x.Args[0]
	}
	if x.Op == ir.FRound && x.Round == ir.Nearest {
		return x.Args[0], ir.Nearest
	}
	return from, ir.TowardZero
}

// saturate converts x to an integer. It tests only for what the interval allows.
func (w *function) saturate(signed bool, t ir.Type, x operand, known ssa.Interval) operand {
	convert, least, greatest := "fptoui", 0.0, t.Mask()
	if signed {
		least, greatest = -math.Ldexp(1, int(t.Bits())-1), t.Mask()>>1
	}
	beyond := float64(greatest/2+1) * 2
	if signed || known.Greatest < beyond/2 {
		convert = "fptosi" // which is all that AVX2 has
	}
	clamp := func(test string, bound float64) {
		x = w.choose(w.compare(test, x, w.floatConstant(x.kind, bound)), x, w.floatConstant(x.kind, bound))
	}
	if known.MayBeNaN && signed {
		x = w.choose(w.compare("fcmp ord", x, x), x, w.floatConstant(x.kind, 0))
	}
	if known.Least < least || known.MayBeNaN && !signed {
		clamp("fcmp ogt", least)
	}
	switch {
	case known.Greatest < beyond:
	case x.kind.bits() > t.Bits():
		clamp("fcmp olt", float64(greatest))
	default:
		n := w.cast(convert, x, integerOf(t))
		return w.choose(w.compare("fcmp oge", x, w.floatConstant(x.kind, beyond)), constant(n.kind, greatest), n)
	}
	return w.cast(convert, x, integerOf(t))
}

func (w *function) toFloat(signed bool, t ir.Type, n operand) operand {
	if n.kind != w.perLane(i64) || t != ir.B64 || w.MaskRegisters {
		return w.asBits(w.cast(map[bool]string{true: "sitofp", false: "uitofp"}[signed], n, floatOfBits(t.Bits())))
	}
	// AVX2 has no such conversion. Each half is put in the fraction of a power of two, and only their sum rounds.
	high, bias := math.Float64bits(0x1p84), 0x1p84+0x1p52
	if signed {
		high, bias = high|1<<31, bias+0x1p63
	}
	upper := w.binary("fsub", w.asFloat(w.with("xor", w.with("lshr", n, 32), high)), w.floatConstant(n.kind, bias))
	return w.asBits(w.binary("fadd", upper, w.asFloat(w.with("or", w.with("and", n, math.MaxUint32), math.Float64bits(0x1p52)))))
}
