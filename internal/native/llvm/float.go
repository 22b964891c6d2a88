package llvm

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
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
	if x, ok := w.floats[a]; ok { // across blocks, LLVM would really move a scalar between registers
		return x
	}
	return w.cast("bitcast", a, floatOfBits(a.kind.bits()))
}

func (w *function) asBits(x operand) operand {
	a := w.cast("bitcast", x, integer(x.kind.bits()))
	if a != x {
		w.floats[a] = x
	}
	return a
}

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

// canonicalIfNeeded first tests the halves of a vector against each other, and mostly has no more to do.
func (w *function) canonicalIfNeeded(a operand) operand {
	low, high := w.halves(w.asFloat(a))
	found := w.foldRegisters(ir.Or, w.cast("sext", w.compare("fcmp uno", low, high), a.kind.element))
	return w.either(w.isSet(w.toBits(w.test("slt", found, 0))), unlikely,
		func() []operand { return []operand{w.canonical(a)} }, func() []operand { return []operand{a} })[0]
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
	switch {
	case round == ir.Nearest:
		return w.arithmetic(op, args)
	case w.roundsEach && a.kind.lanes > 0 && roundingIntrinsics[op] != "":
		return w.withOwnRounding(op, round, args)
	}
	return w.directed(op, round, args)
}

// These are AVX-512's instructions that name a rounding, and its numbers for those.
var (
	roundingIntrinsics = map[ir.Op]string{ir.FAdd: "add", ir.FSub: "sub", ir.FMul: "mul", ir.FDiv: "div", ir.FMA: "vfmadd", ir.FSqrt: "sqrt"}
	ownRoundings       = [...]uint64{ir.Down: 9, ir.Up: 10, ir.TowardZero: 11}
)

const usualRounding = 4

func (w *function) withOwnRounding(op ir.Op, round ir.Rounding, args []operand) operand {
	name := "x86.avx512." + roundingIntrinsics[op] + map[uint]string{32: ".ps.512", 64: ".pd.512"}[args[0].kind.bits()]
	for i, arg := range args {
		args[i] = w.asFloat(arg)
	}
	return w.asBits(w.eachRegister(args, func(registers []operand) operand {
		return w.intrinsic(name, registers[0].kind, append(registers, word(ownRoundings[round]))...)
	}))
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

// staysNearAddend reports whether v rounds down a sum of a product and a far larger positive number, as CUDA's expf does.
func staysNearAddend(f *ssa.Func, v *ssa.Value) bool {
	addend, sum := f.IntervalOf(v.Args[2]), f.IntervalOf(v)
	return v.Round == ir.Down && addend.Within(1, math.MaxFloat32) && sum.Within(addend.Greatest/2, 2*addend.Least) && v.Type == ir.B32
}

// fmaDown does such an operation. The nearest result less the addend is exact, and so is the sign of the rounding error.
func (w *function) fmaDown(a, b, addend operand) operand {
	w.alike(&a, &b, &addend)
	nearest := w.arithmetic(ir.FMA, []operand{a, b, addend})
	excess := w.arithmetic(ir.FMA, []operand{a, b, w.arithmetic(ir.FSub, []operand{addend, nearest})})
	return w.binary("add", nearest, w.with("ashr", excess, 31))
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
