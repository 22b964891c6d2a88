package llvm

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

var (
	floatInstructions = map[ir.Op]string{ir.FAdd: "fadd", ir.FSub: "fsub", ir.FMul: "fmul", ir.FDiv: "fdiv"}
	floatIntrinsics   = map[ir.Op]string{ir.FMA: "fma", ir.FSqrt: "sqrt", ir.FAbs: "fabs"}
	floatTests        = map[ir.Op]string{ir.FEq: "oeq", ir.FLt: "olt", ir.FLe: "ole", ir.FUnordered: "uno"}
	integralRoundings = [...]string{ir.Nearest: "nearbyint", ir.TowardZero: "trunc", ir.Down: "floor", ir.Up: "ceil"}
)

func floatOfBits(bits uint) string {
	if bits == 64 {
		return "double"
	}
	return "float"
}

// Values are held as integers. These two reinterpret them.
func (w *function) asFloat(a operand) operand {
	return w.cast("bitcast", a, floatOfBits(a.kind.bits()))
}
func (w *function) asBits(a operand) operand { return w.cast("bitcast", a, integer(a.kind.bits())) }

func (w *function) floatConstant(k kind, x float64) operand {
	bits := math.Float64bits(x)
	if k.bits() == 32 {
		bits = uint64(math.Float32bits(float32(x)))
	}
	return w.asFloat(constant(k.of(integer(k.bits())), bits))
}

func (w *function) isNaN(a operand) operand {
	x := w.asFloat(a)
	return w.compare("fcmp uno", x, x)
}

// canonical replaces any NaN with ir's own.
func (w *function) canonical(a operand) operand {
	nan := uint64(ir.NaN32)
	if a.kind.bits() == 64 {
		nan = ir.NaN64
	}
	return w.choose(w.isNaN(a), constant(a.kind, nan), a)
}

// floatOp computes a float operation with a result of type t. Its NaNs are whichever the CPU makes.
func (w *function) floatOp(op ir.Op, round ir.Rounding, t ir.Type, args ...operand) operand {
	places := make([]*operand, len(args))
	for i := range args {
		places[i] = &args[i]
	}
	w.alike(places...)
	a := args[0]
	switch op {
	case ir.SToF, ir.UToF:
		return w.toFloat(op == ir.SToF, t, a)
	case ir.HalfToF:
		return w.asBits(w.cast("fpext", w.cast("bitcast", w.resize(a, "i16"), "half"), "float"))
	case ir.FToHalf:
		half := w.cast("bitcast", w.cast("fptrunc", w.asFloat(a), "half"), "i16")
		return w.choose(w.isNaN(a), constant(a.kind, ir.NaN16), w.resize(half, i32))
	case ir.FToS, ir.FToU:
		return w.saturate(op == ir.FToS, t, w.asFloat(a))
	case ir.FFlush:
		return w.flush(a)
	case ir.FMin, ir.FMax:
		return w.minMax(op == ir.FMin, a, args[1], false)
	case ir.FRound:
		return w.asBits(w.lanewise(integralRoundings[round], w.asFloat(a)))
	}
	if test, ok := floatTests[op]; ok {
		return w.compare("fcmp "+test, w.asFloat(a), w.asFloat(args[1]))
	}
	if round == ir.Down && op == ir.FMA && a.kind.bits() == 32 {
		return w.fmaDown(args)
	}
	if round != ir.Nearest {
		return w.directed(op, round, args)
	}
	return w.arithmetic(op, args)
}

func (w *function) toFloat(signed bool, t ir.Type, n operand) operand {
	if n.kind != perLane(i64) || t != ir.B64 || w.MaskRegisters {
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

func (w *function) arithmetic(op ir.Op, args []operand) operand {
	floats := make([]operand, len(args))
	for i, arg := range args {
		floats[i] = w.asFloat(arg)
	}
	x := floats[0]
	switch {
	case op == ir.FNeg:
		x = w.define(x.kind, "fneg %s", x)
	case op == ir.FWiden:
		x = w.cast("fpext", x, "double")
	case op == ir.FNarrow:
		x = w.cast("fptrunc", x, "float")
	case floatIntrinsics[op] != "":
		x = w.lanewise(floatIntrinsics[op], floats...)
	default:
		x = w.binary(floatInstructions[op], x, floats[1])
	}
	return w.asBits(x)
}

// directed switches the CPU's rounding for one operation. That needs a function of its own, with the operands passed
// in memory: LLVM would otherwise move other arithmetic in between.
func (w *function) directed(op ir.Op, round ir.Rounding, args []operand) operand {
	k := args[0].kind
	for i, arg := range args {
		w.store(arg, w.data(i))
	}
	w.helper([]operand{w.ctx("Index").address}, func(h *function, params []operand) {
		h.rounding(round, params[0], func() {
			inputs := make([]operand, len(args))
			for i := range inputs {
				inputs[i] = h.loadAs("volatile", k, h.data(i))
			}
			h.storeAs("volatile", h.arithmetic(op, inputs), h.data(0))
		})
	})
	return w.load(k, w.data(0))
}

// rounding has the CPU round in a direction while body loads, computes and stores.
func (w *function) rounding(round ir.Rounding, scratch operand, body func()) {
	set := func(round ir.Rounding) {
		w.do(`call void asm sideeffect "%s", "r,~{memory}%s"(%s)`, w.setRounding[round], w.clobbers, scratch)
	}
	if round != ir.Nearest {
		set(round)
		defer set(ir.Nearest)
	}
	body()
}

// fmaDown serves CUDA's expf, which adds a product to a far larger number. While the nearest result is within a factor
// of two of a positive, normal addend, their difference is exact, and so is the sign of the rounding error.
func (w *function) fmaDown(args []operand) operand {
	const binade, infinity = 1 << 23, 0xff << 23
	nearest, addend := w.arithmetic(ir.FMA, args), args[2]
	near := w.test("ule", w.with("add", w.binary("sub", nearest, addend), binade), 2*binade)
	near = w.binary("and", near, w.test("ult", w.with("sub", addend, 2*binade), infinity-4*binade))
	if near.kind.lanes > 0 {
		near = w.test("eq", w.toBits(near), math.MaxUint32)
	}
	return w.either(near, likely, func() []operand {
		excess := w.arithmetic(ir.FMA, []operand{args[0], args[1], w.arithmetic(ir.FSub, []operand{addend, nearest})})
		return []operand{w.binary("add", nearest, w.with("ashr", excess, 31))}
	}, func() []operand { return []operand{w.directed(ir.FMA, ir.Down, args)} })[0]
}

func (w *function) saturate(signed bool, t ir.Type, x operand) operand {
	convert, least, greatest := "fptoui", uint64(0), t.Mask()
	if signed {
		convert, least, greatest = "fptosi", 1<<(t.Bits()-1), t.Mask()>>1
	}
	n := w.cast(convert, x, integerOf(t))
	tooBig := w.compare("fcmp oge", x, w.floatConstant(x.kind, float64(greatest/2+1)*2))
	n = w.choose(tooBig, constant(n.kind, greatest), n)
	n = w.choose(w.compare("fcmp ule", x, w.floatConstant(x.kind, -float64(least))), constant(n.kind, least), n)
	if signed {
		n = w.choose(w.isNaN(x), constant(n.kind, 0), n)
	}
	return n
}

func (w *function) flush(a operand) operand {
	sign, exponent := uint64(1)<<31, uint64(0xff)<<23
	if a.kind.bits() == 64 {
		sign, exponent = 1<<63, 0x7ff<<52
	}
	return w.choose(w.test("eq", w.with("and", a, exponent), 0), w.with("and", a, sign), a)
}

// minMax has less to do if b is known to be no NaN, and to win a tie between zeros.
func (w *function) minMax(isMin bool, a, b operand, plainB bool) operand {
	wins, mergeSigns := "fcmp ogt", "and"
	if isMin {
		wins, mergeSigns = "fcmp olt", "or"
	}
	x, y := w.asFloat(a), w.asFloat(b)
	result := w.asBits(w.choose(w.compare(wins, x, y), x, y))
	if plainB {
		return result
	}
	result = w.choose(w.compare("fcmp oeq", x, y), w.binary(mergeSigns, a, b), result)
	return w.choose(w.isNaN(b), a, result)
}
