package llvm

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// storeMasked stores the elements of values whose bits are set in a mask.
func (a *access) storeMasked(values, to, mask operand) {
	n := values.kind.lanes
	switch {
	case a.space >= ir.Shared:
		a.blendInto(values, to, a.someLanes(mask, n/a.elements, a.elements))
		return
	case a.MaskRegisters:
		a.maskedStore(values, to, a.someLanes(mask, n, 1))
		return
	}
	a.store(values, a.data(0))
	a.helper([]operand{to, a.with("and", mask, 1<<n-1)}, func(h *function, params []operand) {
		to, mask, element := params[0], params[1], values.kind.element
		move := func(k kind, first operand) (value, place operand) {
			return h.load(k, h.atLane(h.data(0), element, first)), h.atLane(to, element, first)
		}
		// AMD's masked stores take as long as a dozen plain ones, and nobody masks less than a word.
		singly := h.hasFewLanes(mask)
		if values.kind.bits() < 32 || n%piece != 0 {
			singly = constant(scalar(i1), 1)
		}
		h.ifElse(singly, unknown, func() {
			h.when(h.isSet(mask), likely, func() {
				h.eachLane(mask, nil, func(lane operand, _ []operand) []operand {
					h.store(move(scalar(element), lane))
					return nil
				})
			})
		}, func() {
			h.repeat([]operand{constant(mask.kind, 0)}, func(state []operand) ([]operand, operand) {
				rest := h.binary("lshr", mask, state[0])
				value, place := move(kind{element, piece}, state[0])
				h.ifElse(h.test("eq", h.with("and", rest, math.MaxUint8), math.MaxUint8), unknown,
					func() { h.store(value, place) }, func() { h.maskedStore(value, place, h.someLanes(rest, piece, 1)) })
				return []operand{h.with("add", state[0], piece)}, h.test("ugt", rest, math.MaxUint8)
			})
		})
	})
}

// blendInto is for memory that no other CPU thread can see. On some CPUs it is much quicker than a masked store.
func (w *function) blendInto(values, to, lanes operand) {
	w.store(w.define(values.kind, "select %s, %s, %s", lanes, values, w.load(values.kind, to)), to)
}

func (w *function) maskedStore(values, to, lanes operand) {
	w.intrinsic("masked.store"+values.kind.suffix()+to.kind.suffix(), scalar("void"), values, to, word(1), lanes)
}

// mayOverhang reports whether an access is to a row of shared memory, whose idle lanes may be past the ends of that.
func (a *access) mayOverhang() bool {
	return a.MaskRegisters && a.space == ir.Shared && a.op != ir.Atomic && a.elements == 1 && a.mask.name != "-1" &&
		a.address.Agreeing == nil && *a.address.Layout == a.plan.Row(uint64(a.size))
}

// overhanging does such an access if its active lanes are inside, and otherwise leaves it to a slower way.
func (a *access) overhanging(slower func() []operand) []operand {
	region := a.boundsOf(a.space, a.region())
	start := a.with("add", a.use(a.address.Starts[0]), uint64(a.address.Offset))
	at := func(lane operand) operand {
		return a.binary("add", start, a.with("mul", a.resize(lane, i64), uint64(a.size)))
	}
	first, last := at(a.firstLane(a.mask)), at(a.lastLane(a.mask))
	inside := a.binary("and", a.compare("icmp ult", first, region.size), a.holds(region, start, last, a.size, a.align))
	return a.either(inside, likely, func() []operand {
		p, k, active := a.offset(region.host, start), a.perLane(a.element()), a.fromBits(a.mask)
		if a.op == ir.Store {
			a.maskedStore(a.splat(a.resize(a.values[0], k.element)), p, active)
			return nil
		}
		return []operand{a.resize(a.intrinsic("masked.load"+k.suffix()+p.kind.suffix(), k, p, word(1), active, constant(k, 0)), a.register())}
	}, slower)
}
