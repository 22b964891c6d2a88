package llvm

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// byIndex does an access of scattered lanes.
func (a *access) byIndex() []operand {
	x := a.address.Indexed
	if x == nil {
		return a.throughHelper(true)
	}
	index := a.vector(x.Index)
	host, inside := a.locateIndexed(index)
	lanes, ok := places{host, index, int64(x.Scale)}, a.binary("and", inside, a.use(x.Guard))
	exactly := func() []operand { return a.throughHelper(true) }
	if other := secondPlace(a.f, x); a.op == ir.Load && other != 0 {
		return a.either(ok, likely, func() []operand { return a.atTwoPlaces(lanes, other) }, exactly)
	}
	if first, last, isTable := a.table(); isTable {
		return a.either(ok, likely, func() []operand { return a.lookUp(lanes, first, last) }, exactly)
	}
	apart := func() []operand {
		return a.through(scattered{memoryOp: a.memoryOp, address: a.address, mask: a.mask}, func(s scattered) {
			a.ifElse(ok, likely, func() { s.unchecked(lanes) }, func() { a.callExact(s, scattered.hopefully) })
		})
	}
	if !a.address.InLine {
		return apart()
	}
	return a.either(a.binary("and", ok, a.suitsInLine()), usually, func() []operand { return a.inLine(lanes) }, apart)
}

// suitsInLine tests that enough lanes are active for all to be done.
func (a *access) suitsInLine() operand {
	switch {
	case a.op != ir.Load:
		return a.test("eq", a.mask, math.MaxUint64)
	case a.mask.name != "-1" && a.address.Irregular && a.space < ir.Shared:
		return a.with("xor", a.hasFewLanes(a.mask), 1)
	}
	return constant(scalar(i1), 1)
}

// inLine does an allowed access in every lane.
func (a *access) inLine(p places) []operand {
	pairs := a.reinterpret(p.index, i64)
	place := func(lane int) operand {
		index := a.with("lshr", a.laneOf(pairs, word(uint64(lane/2))), uint64(lane%2*32))
		return a.offset(p.host, a.with("mul", a.with("and", index, math.MaxUint32), uint64(p.scale)))
	}
	if a.op == ir.Atomic {
		m := a.handOver(scattered{memoryOp: a.memoryOp}).memoryOp
		for lane := range a.plan.WarpSize {
			a.oneLane(m, place(lane), long(int64(lane)))
		}
		return nil
	}
	var pieces []operand
	for lanes := range slices.Chunk(a.allLanes(), piece) {
		loaded := undefined(kind{a.element(), piece})
		for i, lane := range lanes {
			loaded = a.insert(loaded, a.loadLane(a.memoryOp, place(lane))[0], i)
		}
		pieces = append(pieces, a.resize(loaded, a.register()))
	}
	scattered{function: a.function, address: a.address}.prefetchWalks(place)
	return []operand{a.concatenate(pieces)}
}

// secondPlace returns the one index other than 0 that a lane can have, or else 0. Maths libraries pick a series so.
func secondPlace(f *ssa.Func, x *ssa.Indexed) uint64 {
	if bound := f.UpperBound(x.Index); bound>>ssa.Zeros(x.Index) == 1 && x.Reach != nil && x.Reach.IsConst(bound) {
		return 1 << ssa.Zeros(x.Index)
	}
	return 0
}

func (a *access) atTwoPlaces(p places, other uint64) []operand {
	results, others := a.loadLane(a.memoryOp, p.host), a.loadLane(a.memoryOp, a.offset(p.host, long(int64(other)*p.scale)))
	isFirst := a.test("eq", p.index, 0)
	for i := range results {
		results[i] = a.choose(isFirst, a.resize(results[i], a.register()), a.resize(others[i], a.register()))
	}
	return results
}
