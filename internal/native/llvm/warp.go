package llvm

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// laneOf returns one lane of o.
func (w *function) laneOf(o, lane operand) operand {
	if o.kind.lanes == 0 {
		return o
	}
	return w.define(scalar(o.kind.element), "extractelement %s, %s", o, lane)
}

// firstActive returns value in the first lane that runs v.
func (g *generator) firstActive(v, value *ssa.Value) operand {
	return g.laneOf(g.use(value), g.firstLane(g.use(v.Mask)))
}

// onlyIn returns o in the lanes of a mask, and otherwise in the rest.
func (w *function) onlyIn(mask, o operand, otherwise uint64) operand {
	o = w.splat(o)
	if mask.name == "-1" {
		return o
	}
	return w.choose(w.fromBits(mask), o, constant(o.kind, otherwise))
}

func (g *generator) shuffleLanes(v *ssa.Value) operand {
	values := g.onlyIn(g.use(v.Mask), g.use(v.Args[0]), 0)
	if from, known := v.Args[1].ConstantLanes(); known && v.Args[1].Varying {
		return g.permute(values, simt.WarpSize, func(lane int) int { return int(from[lane] % simt.WarpSize) })
	}
	from := g.with("and", g.use(v.Args[1]), simt.WarpSize-1)
	if from.kind.lanes == 0 {
		return g.laneOf(values, from)
	}
	if g.permuteIntrinsic != "" {
		return g.permuteBy(values, from)
	}
	source := g.termScratch(0)
	g.store(values, source)
	lanes := scattered{function: g.function, memoryOp: memoryOp{op: ir.Load, size: 4, elements: 1}, address: &ssa.Address{}, mask: g.fullMask()}
	lanes.unchecked(places{source, from, 4})
	return g.load(values.kind, g.data(0))
}

// acrossLanes folds the value of each active lane into a vector.
func (g *generator) acrossLanes(v *ssa.Value, first operand, fold func(sofar, value, laneBit operand) operand) operand {
	values := g.vector(v.Args[0])
	g.store(values, g.data(0))
	return g.eachLane(g.use(v.Mask), []operand{first}, func(lane operand, sofar []operand) []operand {
		value := g.load(scalar(values.kind.element), g.atLane(g.data(0), values.kind.element, lane))
		return []operand{fold(sofar[0], value, g.binary("shl", word(1), lane))}
	})[0]
}

func (g *generator) match(v *ssa.Value) operand {
	own, members := g.vector(v.Args[0]), g.use(v.Args[1])
	equal := g.acrossLanes(v, constant(g.perLane(i32), 0), func(sofar, value, laneBit operand) operand {
		return g.binary("or", sofar, g.binary("and", g.cast("sext", g.compare("icmp eq", own, value), i32), laneBit))
	})
	return g.binary("and", equal, members)
}

func (g *generator) reduce(v *ssa.Value) operand {
	op, members := ir.Combine(v.Aux).Op(), g.use(v.Args[1])
	if members.kind.lanes == 0 {
		return g.reduceLanes(op, g.binary("and", g.use(v.Mask), members), g.use(v.Args[0]))
	}
	return g.acrossLanes(v, constant(g.perLane(i32), identity(op, 32)), func(sofar, value, laneBit operand) operand {
		return g.choose(g.isSet(g.binary("and", members, laneBit)), g.integerOp(op, sofar, value, nil), sofar)
	})
}

// reduceLanes combines the lanes of o that are in a mask.
func (w *function) reduceLanes(op ir.Op, mask, o operand) operand {
	o = w.onlyIn(mask, o, identity(op, o.kind.bits()))
	name := integerInstructions[op] + integerIntrinsics[op]
	return w.intrinsic("vector.reduce."+name+o.kind.suffix(), scalar(o.kind.element), o)
}

func identity(op ir.Op, bits uint) uint64 {
	switch op {
	case ir.And, ir.MinU:
		return math.MaxUint64
	case ir.MinS:
		return 1<<(bits-1) - 1
	case ir.MaxS:
		return 1 << (bits - 1)
	}
	return 0
}
