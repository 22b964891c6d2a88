package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
)

// checkedLanes does an access at an offset from the addresses in scratch memory, one lane at a time. It asks the host
// about each lane that is not in the region, and stops at the first that the host refuses.
func (w *function) checkedLanes(m memoryOp, region, site, mask, offset operand) {
	w.helper([]operand{region, site, mask, offset}, func(h *function, params []operand) {
		h.eachLane(params[2], nil, func(lane operand, _ []operand) []operand {
			address := h.binary("add", h.load(scalar(i64), h.atLane(h.ctx("Address").address, i64, lane)), params[3])
			if m.space.AddressType() == ir.B32 {
				address = h.with("and", address, ir.B32.Mask())
			}
			ask := func() operand {
				laneBit, refill := h.binary("shl", constant(lane.kind, 1), lane), h.toInteger(params[0])
				host := h.request(abi.Resolve, params[1], laneBit, address, refill)
				h.when(h.test("eq", host, 0), unlikely, h.leaveHelper)
				return h.cast("inttoptr", host, pointer)
			}
			elsewhere := ask
			if m.space == ir.Generic && m.op != ir.Atomic && !h.plan.Interleaved {
				elsewhere = func() operand {
					return h.locateLane(m, ir.Local, h.ctx("Local").address, h.with("sub", address, ir.LocalWindow), lane, ask)
				}
			}
			h.oneLane(m, h.locateLane(m, m.space, params[0], address, lane, elsewhere), lane)
			return nil
		})
	})
}

// locateLane returns the host address of one lane's access if it is in a region, and what elsewhere gives if not.
func (w *function) locateLane(m memoryOp, space ir.Space, region, address, lane operand, elsewhere func() operand) operand {
	b := w.boundsOf(space, region)
	offset := w.binary("sub", address, b.start)
	return w.either(w.holds(b, address, offset, m.width(), m.align), likely, func() []operand {
		if space == ir.Local {
			offset = w.localOffset(offset, lane, b.size)
		}
		return []operand{w.offset(b.host, offset)}
	}, func() []operand { return []operand{elsewhere()} })[0]
}

// oneLane does one lane's access at a host address, with its values in scratch memory.
func (w *function) oneLane(m memoryOp, p, lane operand) {
	scratch := func(i int) operand { return w.atLane(w.data(m.first+i), m.register(), lane) }
	value := func(i int) operand {
		if i < len(m.uniform) && m.uniform[i].name != "" {
			return m.uniform[i]
		}
		return w.load(scalar(m.register()), scratch(i))
	}
	if m.op == ir.Atomic {
		operands := []operand{value(0)}
		if m.combine == ir.CompareSwap {
			operands = append(operands, value(1))
		}
		if old := w.atomic(m, p, operands...); m.returns {
			w.store(old, scratch(0))
		}
		return
	}
	if m.op == ir.Load {
		for i, element := range w.loadLane(m, p) {
			w.store(w.resize(element, m.register()), scratch(i))
		}
		return
	}
	values := make([]operand, m.elements)
	for i := range values {
		values[i] = value(i)
	}
	w.storeLane(m, values, p)
}

// loadLane and storeLane move all of one lane's elements at once: programs rely on that for a flag with its data.
func (w *function) loadLane(m memoryOp, p operand) []operand {
	if m.elements == 1 {
		return []operand{w.loadAs(m.qualifier(), scalar(m.element()), p)}
	}
	whole, elements := w.loadAs(m.qualifier(), kind{m.element(), m.elements}, p), make([]operand, m.elements)
	for i := range elements {
		elements[i] = w.laneOf(whole, word(uint64(i)))
	}
	return elements
}

func (w *function) storeLane(m memoryOp, values []operand, p operand) {
	whole := w.resize(values[0], m.element())
	if m.elements > 1 {
		whole = undefined(kind{m.element(), m.elements})
		for i, value := range values {
			whole = w.insert(whole, w.resize(value, m.element()), i)
		}
	}
	w.storeAs(m.qualifier(), whole, p)
}
