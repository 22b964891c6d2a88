package llvm

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// compute writes a pure value.
func (g *generator) compute(v *ssa.Value) operand {
	switch v.Op {
	case ssa.Param:
		return g.load(g.kindOf(v), g.offset(context(), long(int64(abi.ParamOffset)+int64(v.Aux))))
	case ir.Special:
		if kind := ir.SpecialKind(v.Aux); kind != ir.Warp {
			return g.get(g.special(kind))
		}
		return g.get(g.warpField("Index"))
	case ssa.FirstLane:
		return g.firstLane(g.use(v.Args[0]))
	case ssa.LaneBit:
		return g.binary("shl", word(1), g.use(v.Args[0]))
	case ssa.Row:
		return g.get(g.ctx("Row"))
	case ssa.Width:
		return g.get(g.ctx("Width"))
	case ir.Symbol:
		return g.load(scalar(i64), g.offset(g.getPointer(g.ctx("Symbols")), long(8*int64(v.Aux))))
	case ssa.Spread:
		return g.spread(v.Layout, g.useAll(v.Args))
	case ssa.Expand:
		return g.toVector(g.fromBits(g.use(v.Args[0])))
	case ssa.Bits:
		return g.toBits(g.splat(g.condition(v.Args[0])))
	case ssa.LaneOf:
		return g.laneOf(g.use(v.Args[0]), word(v.Aux))
	case ssa.Across:
		return g.reduceLanes(ir.Op(v.Aux), g.fullMask(), g.use(v.Args[0]))
	case ssa.Pick:
		element := integerOf(v.Type)
		return g.load(scalar(element), g.atLane(g.slot(v.Args[0]), element, g.use(v.Args[1])))
	case ssa.Canonical:
		if v.Aux == ssa.Seldom {
			return g.canonicalIfNeeded(g.use(v.Args[0]))
		}
		return g.canonical(g.use(v.Args[0]))
	case ir.Select:
		return g.selection(v)
	case ir.FToS, ir.FToU:
		return g.floatToInteger(v)
	case ir.FMul:
		if v.Shortcut != nil {
			return g.shortcut(v)
		}
	case ir.FMA:
		if v.Round != ir.Nearest && (!g.roundsEach || !v.Varying) && staysNearAddend(g.f, v) {
			return g.fmaDown(g.use(v.Args[0]), g.use(v.Args[1]), g.use(v.Args[2]))
		}
	}
	if (v.Op == ir.FMin || v.Op == ir.FMax) && v.Args[1].Op == ssa.Const && (math.Abs(v.Args[1].Float()) > 0 || v.Op == ir.FMax && v.Args[1].Aux == 0) {
		return g.minMax(v.Op == ir.FMin, g.useAs(v, v.Args[0]), g.useAs(v, v.Args[1]), true)
	}
	if v.Type == ir.Pred && v.Varying && v.Args[0].Type == ir.B64 && !g.MaskRegisters {
		// LLVM would narrow the mask to bytes, and widen it again.
		return g.half(g.cast("sext", g.operation(v), i64), 1)
	}
	return g.operation(v)
}

func (g *generator) shortcut(power *ssa.Value) operand {
	const one = 0x3f800000
	s := power.Shortcut
	x := g.use(s.Exponent)
	return g.either(g.test("eq", g.toBits(g.test("uge", g.foldRegisters(ir.MaxU, x), one)), 0), likely, func() []operand {
		g.keep(s.Fraction, x)
		return []operand{g.use(s.Series)}
	}, func() []operand { return []operand{g.operation(power)} })[0]
}

func (g *generator) operation(v *ssa.Value) operand {
	if !v.Op.IsInteger() {
		args := make([]operand, len(v.Args))
		for i, arg := range v.Args {
			args[i] = g.fromMemory(v, arg)
		}
		return g.floatOp(v.Op, v.Round, v.Type, args...)
	}
	a, b := v.Args[0], v.Args[len(v.Args)-1]
	switch {
	case v.Op == ir.MaxS && b.Op == ir.Sub && b.Args[0].IsConst(0) && b.Args[1] == a:
		return g.lanewise("abs", g.use(a), constant(scalar(i1), 0))
	case a.Type == ir.Pred:
		return g.integerOp(v.Op, g.useAs(v, a), g.useAs(v, b), nil)
	case (v.Op == ir.Shl || v.Op == ir.ShrU) && b.Op != ssa.Const && g.f.UpperBound(b) < uint64(v.Type.Bits()):
		return g.binary(shifts[v.Op], g.use(a), g.resize(g.use(b), integerOf(v.Type)))
	case b.Op == ssa.Const:
		return g.integerOp(v.Op, g.use(a), g.use(b), &b.Aux)
	}
	return g.integerOp(v.Op, g.use(a), g.use(b), nil)
}

func (g *generator) selection(v *ssa.Value) operand {
	cond, a, b := v.Args[0], g.fromMemory(v, v.Args[1]), g.fromMemory(v, v.Args[2])
	if v.Varying {
		a, b = g.toVector(a), g.toVector(b)
	}
	if innerOperand(v) != nil && g.signsIntrinsic != "" && !g.MaskRegisters {
		bit, holder := testedBit(cond)
		if cond.Op == ir.Eq {
			a, b = b, a
		}
		return g.choose(g.hasBit(g.use(holder), bit), a, b)
	}
	if cond.Op == ir.FLt && cond.Args[0] != cond.Args[1] && !slices.ContainsFunc(cond.Args, func(arg *ssa.Value) bool { return !slices.Contains(v.Args[1:], arg) }) {
		// This is what CPUs' own minimum and maximum do.
		x, y, test := g.asFloat(a), g.asFloat(b), "fcmp olt"
		if cond.Args[0] != v.Args[1] {
			test = "fcmp ogt"
		}
		return g.asBits(g.choose(g.compare(test, x, y), x, y))
	}
	if mask := g.use(cond); mask.kind.lanes > 0 && mask.kind.element == i32 && v.Type == ir.B64 {
		return g.choose(g.test("slt", g.pack(mask, mask), 0), a, b)
	}
	return g.choose(g.condition(cond), a, b)
}

// testedBit returns the vector of B32s of which a predicate tests one bit against zero, or nil.
func testedBit(pred *ssa.Value) (bit int, holder *ssa.Value) {
	if pred.Op != ir.Eq && pred.Op != ir.Ne || !pred.Varying || !pred.Args[1].IsConst(0) {
		return 0, nil
	}
	and := pred.Args[0]
	if and.Op != ir.And || and.Type != ir.B32 || and.Args[1].Op != ssa.Const || bits.OnesCount64(and.Args[1].Aux) != 1 {
		return 0, nil
	}
	return bits.TrailingZeros64(and.Args[1].Aux), and.Args[0]
}

// fromMemory is use, but has a vector's constant operand as a whole register in memory, which an instruction can read
// for itself. LLVM would broadcast it, and then spill it. It must see a divisor, to multiply where that is exact.
func (g *generator) fromMemory(user, v *ssa.Value) operand {
	if v.Op != ssa.Const || v.Aux == 0 || v.Type == ir.Pred || !user.Varying || !g.hasFewRegisters() || user.Op == ir.FDiv {
		return g.use(v)
	}
	k := kind{integerOf(v.Type), int(g.RegisterBits / v.Type.Bits())}
	name := fmt.Sprintf("@constant%d", v.ID)
	if !g.declared[name] {
		g.declared[name] = true
		fmt.Fprintf(&g.text, "%s = private constant %s\n", name, constant(k, v.Aux))
	}
	register := g.define(k, "load %s, ptr %s, !invariant.load !{}", k, name)
	return g.permute(register, g.plan.WarpSize, func(lane int) int { return lane % k.lanes })
}

func (w *function) spread(layout *ssa.Layout, starts []operand) operand {
	bases := starts[0]
	if len(starts) > 1 {
		bases = undefined(kind{bases.kind.element, ssa.MaxGroups})
		for group, start := range starts {
			bases = w.insert(bases, start, group)
		}
		bases = w.permute(bases, w.plan.WarpSize, func(lane int) int { return int(layout.Group[lane]) })
	}
	return w.binary("add", bases, constants(w.perLane(bases.kind.element), func(lane int) uint64 { return layout.Offset[lane] }))
}
