package llvm

import (
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// A table of a few registers of words is quicker to load whole, and pick from, than to load lane by lane.

// table returns the first and last words that an indexed load can reach, if they are such a table.
func (a *access) table() (first, last uint64, ok bool) {
	x := a.address.Indexed
	if a.op != ir.Load || a.size != 4 || a.elements > 1 || a.volatile || 4%x.Scale != 0 || x.Reach == nil || x.Reach.Op != ssa.Const {
		return 0, 0, false
	}
	first, last = a.f.LowerBound(x.Index)*x.Scale/4, x.Reach.Aux*x.Scale/4
	return first, last, last-first < uint64(a.maxTable)
}

// lookUp does such a load.
func (a *access) lookUp(p places, first, last uint64) []operand {
	pick := func(w *function, host, index operand) operand {
		table := w.load(kind{i32, int(last-first) + 1}, w.offset(host, long(4*int64(first))))
		return w.permuteBy(table, w.with("sub", w.with("lshr", index, uint64(2-bits.TrailingZeros64(uint64(p.scale)))), first))
	}
	if a.address.InLine {
		return []operand{pick(a.function, p.host, p.index)}
	}
	a.store(p.index, a.data(0))
	a.helper([]operand{p.host}, func(h *function, params []operand) {
		h.store(pick(h, params[0], h.load(p.index.kind, h.data(0))), h.data(0))
	})
	return []operand{a.load(p.index.kind, a.data(0))}
}

// permuteBy picks a word for each lane. An instruction picks from one register or two, and the high bits choose which.
func (w *function) permuteBy(table, from operand) operand {
	n := int(w.RegisterBits / 32)
	var pick func(index operand, first, count int) operand
	pick = func(index operand, first, count int) operand {
		if half := count / 2; count > n*w.permuteSources {
			low := pick(index, first, half)
			if first+half >= table.kind.lanes {
				return low
			}
			return w.choose(w.hasBit(index, bits.TrailingZeros(uint(half))), pick(index, first+half, half), low)
		}
		register := func(first int) operand {
			return w.permute(table, n, func(lane int) int { return min(first+lane, table.kind.lanes) })
		}
		args := []operand{register(first), index, register(first + n)}
		return w.intrinsic(w.permuteIntrinsic, index.kind, args[:1+w.permuteSources]...)
	}
	return w.eachRegister([]operand{from}, func(args []operand) operand { return pick(args[0], 0, 1<<bits.Len(uint(table.kind.lanes-1))) })
}

// hasBit tests one bit of each word. Without mask registers, a blend looks only at signs.
func (w *function) hasBit(words operand, bit int) operand {
	if w.MaskRegisters {
		return w.isSet(w.with("and", words, 1<<bit))
	}
	return w.test("slt", w.with("shl", words, uint64(31-bit)), 0)
}
