package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
)

var (
	integerInstructions = map[ir.Op]string{ir.Add: "add", ir.Sub: "sub", ir.Mul: "mul", ir.And: "and", ir.Or: "or", ir.Xor: "xor"}
	integerIntrinsics   = map[ir.Op]string{ir.MinU: "umin", ir.MinS: "smin", ir.MaxU: "umax", ir.MaxS: "smax"}
	shifts              = map[ir.Op]string{ir.Shl: "shl", ir.ShrU: "lshr", ir.ShrS: "ashr"}
	integerTests        = map[ir.Op]string{ir.Eq: "eq", ir.Ne: "ne", ir.LtU: "ult", ir.LtS: "slt", ir.LeU: "ule", ir.LeS: "sle"}
)

// integerOp computes an operation for which op.IsInteger. If it is unary, b is a. bConst is b if that is a constant.
func (w *function) integerOp(op ir.Op, a, b operand, bConst *uint64) operand {
	if op >= ir.MulHiU && op <= ir.RemS && a.kind.element == i64 && a.kind.lanes+b.kind.lanes > 0 && (bConst == nil || *bConst&(*bConst-1) != 0) {
		return w.laneAtATime(op, a, b, bConst)
	}
	switch op {
	case ir.MulHiU:
		return w.mulHigh("zext", a, b)
	case ir.MulHiS:
		return w.mulHigh("sext", a, b)
	case ir.DivU, ir.DivS:
		return w.divide(op == ir.DivS, a, b, bConst)
	case ir.RemU, ir.RemS:
		return w.binary("sub", a, w.binary("mul", w.divide(op == ir.RemS, a, b, bConst), b))
	case ir.Shl, ir.ShrU, ir.ShrS:
		return w.shift(op, a, b, bConst)
	case ir.Popcount:
		return w.resize(w.lanewise("ctpop", a), i32)
	case ir.LeadingZeros:
		return w.resize(w.lanewise("ctlz", a, constant(scalar(i1), 0)), i32)
	case ir.Reverse:
		return w.lanewise("bitreverse", a)
	case ir.ZExt:
		return w.resize(a, i64)
	case ir.SExt:
		return w.cast("sext", a, i64)
	case ir.Trunc:
		return w.resize(a, i32)
	}
	if name, ok := integerIntrinsics[op]; ok {
		w.alike(&a, &b)
		return w.lanewise(name, a, b)
	}
	if test, ok := integerTests[op]; ok {
		return w.compare("icmp "+test, a, b)
	}
	return w.binary(integerInstructions[op], a, b)
}

// laneAtATime is a loop for what no CPU does in vectors. LLVM would write it out for each lane.
func (w *function) laneAtATime(op ir.Op, a, b operand, bConst *uint64) operand {
	w.store(w.splat(a), w.data(0))
	if bConst == nil {
		w.store(w.splat(b), w.data(1))
	}
	w.helper([]operand{w.data(0)}, func(h *function, params []operand) {
		h.repeat([]operand{word(0)}, func(state []operand) ([]operand, operand) {
			place, y := h.atLane(params[0], i64, state[0]), b
			if bConst == nil {
				y = h.load(scalar(i64), h.offset(place, long(scratchSize)))
			}
			h.store(h.integerOp(op, h.load(scalar(i64), place), y, bConst), place)
			next := h.with("add", state[0], 1)
			return []operand{next}, h.test("ult", next, uint64(w.plan.WarpSize))
		})
	})
	return w.load(w.perLane(i64), w.data(0))
}

func (w *function) mulHigh(extend string, a, b operand) operand {
	if w.alike(&a, &b); a.kind == w.perLane(i32) {
		return w.mulHighPairs(extend, a, b)
	}
	bits := a.kind.bits()
	wide := integer(2 * bits)
	product := w.binary("mul", w.cast(extend, a, wide), w.cast(extend, b, wide))
	return w.resize(w.with("lshr", product, uint64(bits)), a.kind.element)
}

// mulHighPairs multiplies the even lanes of two B32s, and then the odd, where they lie.
func (w *function) mulHighPairs(extend string, a, b operand) operand {
	shift, lanes := map[string]string{"zext": "lshr", "sext": "ashr"}[extend], a.kind.lanes
	var products [2]operand
	for odd := range products {
		widen := func(o operand) operand {
			return w.with(shift, w.with("shl", w.reinterpret(o, i64), uint64(32-32*odd)), 32)
		}
		products[odd] = w.reinterpret(w.binary("mul", widen(a), widen(b)), i32)
	}
	return w.shuffle(products[0], products[1], lanes, func(i int) int { return i | 1 + i%2*lanes })
}

// half returns the low (0) or high (1) half of each lane of a B64 vector.
func (w *function) half(o operand, which int) operand {
	return w.permute(w.reinterpret(o, i32), o.kind.lanes, func(lane int) int { return 2*lane + which })
}

// pack is the reverse.
func (w *function) pack(low, high operand) operand {
	lanes := low.kind.lanes
	return w.reinterpret(w.shuffle(low, high, 2*lanes, func(i int) int { return i/2 + i%2*lanes }), i64)
}

func (w *function) divide(signed bool, a, b operand, bConst *uint64) operand {
	instruction, toFloat, fromFloat := "udiv", "uitofp", "fptoui"
	if signed {
		instruction, toFloat, fromFloat = "sdiv", "sitofp", "fptosi"
	}
	if bConst != nil && b.name != "0" && b.name != "-1" {
		return w.binary(instruction, a, b)
	}
	// The CPU traps on a divisor of 0, and on one of -1 with the least dividend.
	isZero := w.test("eq", b, 0)
	unsafe := isZero
	if signed {
		unsafe = w.test("ult", w.with("add", b, 1), 2)
	}
	divisor := w.choose(unsafe, constant(b.kind, 1), b)
	var quotient operand
	if a.kind.element == i32 && a.kind.lanes+b.kind.lanes > 0 {
		// Vectors have no integer division, and doubles hold this one exactly enough.
		ratio, by := w.cast(toFloat, a, "double"), w.cast(toFloat, divisor, "double")
		if by.kind.lanes > 0 {
			ratio = w.binary("fdiv", ratio, by)
		} else {
			// The excess lifts a whole quotient above the rounding errors, and is too small to reach the next.
			ratio = w.binary("fmul", ratio, w.binary("fdiv", w.floatConstant(by.kind, 1+0x1p-40), by))
		}
		quotient = w.cast(fromFloat, ratio, i32)
	} else {
		quotient = w.binary(instruction, a, divisor)
	}
	mend := func() []operand {
		mended := quotient
		if signed {
			mended = w.choose(unsafe, w.binary("sub", constant(a.kind, 0), a), quotient)
		}
		return []operand{w.choose(isZero, constant(quotient.kind, ^uint64(0)), mended)}
	}
	if a.kind.lanes > 0 && b.kind.lanes == 0 {
		return w.either(unsafe, unlikely, mend, func() []operand { return []operand{quotient} })[0]
	}
	return mend()[0]
}

func (w *function) shift(op ir.Op, a, amount operand, amountConst *uint64) operand {
	instruction, last := shifts[op], uint64(a.kind.bits()-1)
	if amountConst != nil && *amountConst <= last {
		return w.with(instruction, a, *amountConst)
	}
	amount = w.resize(amount, a.kind.element)
	if op == ir.ShrS {
		return w.binary(instruction, a, w.integerOp(ir.MinU, amount, constant(amount.kind, last), nil))
	}
	shifted := w.binary(instruction, a, amount)
	return w.choose(w.test("ule", amount, last), shifted, constant(shifted.kind, 0))
}
