package llvm

import "github.com/heddle-gpu/heddle/internal/ir"

var readModifyWrites = map[ir.Combine]string{
	ir.CombineAdd: "add", ir.CombineMinU: "umin", ir.CombineMinS: "min", ir.CombineMaxU: "umax", ir.CombineMaxS: "max",
	ir.CombineAnd: "and", ir.CombineOr: "or", ir.CombineXor: "xor", ir.Exchange: "xchg",
}

// atomic updates the word at a host address, and returns what it held.
func (w *function) atomic(m memoryOp, p operand, operands ...operand) operand {
	k := scalar(m.register())
	switch {
	case m.space == ir.Shared:
		// One CPU thread runs all the threads that can reach it.
		old := w.load(k, p)
		w.store(w.combine(m.combine, old, operands), p)
		return old
	case m.relaxed && (m.combine == ir.CompareSwap || m.combine > ir.CombineAdd && m.combine < ir.CombineXor):
		// These often change nothing, and then need not take the cache line from the other cores.
		old := w.loadAs("volatile", k, p)
		return w.either(w.compare("icmp eq", w.combine(m.combine, old, operands), old), unknown,
			func() []operand { return []operand{old} }, func() []operand { return []operand{w.locked(m, p, operands)} })[0]
	}
	return w.locked(m, p, operands)
}

func (w *function) locked(m memoryOp, p operand, operands []operand) operand {
	k := scalar(m.register())
	switch {
	case m.combine == ir.CompareSwap:
		return w.compareSwap(p, operands[0], operands[1])
	case readModifyWrites[m.combine] != "":
		return w.define(k, "atomicrmw %s %s, %s seq_cst", readModifyWrites[m.combine], p, operands[0])
	}
	return w.replace(k, p, func(old operand) operand { return w.combine(m.combine, old, operands) })
}

// replace atomically puts what change makes of the word at p in its place, and returns what it held.
func (w *function) replace(k kind, p operand, change func(old operand) operand) operand {
	return w.repeat([]operand{w.loadAs("volatile", k, p)}, func(guess []operand) ([]operand, operand) {
		old := w.compareSwap(p, guess[0], change(guess[0]))
		return []operand{old}, w.compare("icmp ne", old, guess[0])
	})[0]
}

// mayPair reports whether an atomic adds a row of words to another, as a block does to the totals of all.
func (m mover) mayPair() bool {
	c := m.memoryOp.combine
	adds := c == ir.CombineAdd || c == ir.CombineFAdd || c == ir.CombineFAddFlush
	return m.op == ir.Atomic && adds && m.space < ir.Shared && !m.returns && m.size == 4 && m.isRow() && m.size%m.scale == 0
}

// inPairs does such a piece with half as many locked instructions.
func (m mover) inPairs(first operand) {
	amounts, p := m.collect(first, 1), m.place(first)
	for lane := 0; lane < piece; lane += 2 {
		pair := m.permute(amounts, 2, func(i int) int { return lane + i })
		m.replace(scalar(i64), m.offset(p, long(4*int64(lane))), func(old operand) operand {
			sums := m.function.combine(m.memoryOp.combine, m.define(pair.kind, "bitcast %s to %s", old, pair.kind), []operand{pair})
			return m.define(old.kind, "bitcast %s to i64", sums)
		})
	}
}

// takeTickets does the additions of all active lanes to the word at the base as one, and gives each what it would have found.
func (s scattered) takeTickets() {
	k := scalar(s.register())
	total := s.eachLane(s.mask, []operand{constant(k, 0)}, func(lane operand, sofar []operand) []operand {
		place, amount := s.atLane(s.data(0), k.element, lane), s.uniform[0]
		if amount.name == "" {
			amount = s.load(k, place)
		}
		s.store(sofar[0], place)
		return []operand{s.binary("add", sofar[0], amount)}
	})[0]
	first := s.atomic(s.memoryOp, s.base, total)
	s.store(s.binary("add", s.load(s.perLane(k.element), s.data(0)), first), s.data(0))
}

func (w *function) compareSwap(p, expected, replacement operand) operand {
	pair := w.define(scalar("{"+expected.kind.element+", i1}"), "cmpxchg %s, %s, %s seq_cst seq_cst", p, expected, replacement)
	return w.define(expected.kind, "extractvalue %s, 0", pair)
}

// combine returns what an atomic operation leaves in place of old.
func (w *function) combine(c ir.Combine, old operand, operands []operand) operand {
	x := operands[0]
	switch c {
	case ir.Exchange:
		return x
	case ir.CompareSwap:
		return w.choose(w.compare("icmp eq", old, x), operands[1], old)
	case ir.Increment:
		return w.choose(w.compare("icmp uge", old, x), constant(old.kind, 0), w.with("add", old, 1))
	case ir.Decrement:
		less := w.with("sub", old, 1)
		return w.choose(w.compare("icmp uge", less, x), x, less)
	case ir.CombineFAdd:
		return w.canonical(w.arithmetic(ir.FAdd, []operand{old, x}))
	case ir.CombineFAddFlush:
		return w.flush(w.combine(ir.CombineFAdd, w.flush(old), []operand{w.flush(x)}))
	}
	return w.integerOp(c.Op(), old, x, nil)
}
