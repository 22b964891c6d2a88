package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/vector"
)

// copyRuns does one side of a copy, a run of lanes at a time.
func (a *access) copyRuns() []operand {
	layout, length := a.address.Layout, vector.RunLength(a.v)
	place := func(starts []operand, lane int) operand {
		return a.offset(starts[layout.Group[lane]], long(a.offsetOf(lane)))
	}
	if a.op == ir.Store {
		return a.byLayout(new(a.test("eq", a.mask, ^uint64(0))), func(starts []operand) []operand {
			for i, run := range a.pieces(a.concatenate(a.values), length*a.elements) {
				a.store(run, place(starts, i*length))
			}
			return nil
		})
	}
	return a.byLayout(nil, func(starts []operand) []operand {
		var runs []operand
		for lane := 0; lane < a.plan.WarpSize; lane += length {
			p := place(starts, lane)
			a.prefetch(p, int64(length)*a.width())
			runs = append(runs, a.load(kind{a.element(), length * a.elements}, p))
		}
		return a.pieces(a.concatenate(runs), a.plan.WarpSize)
	})
}

// pieces cuts a vector into vectors of n.
func (w *function) pieces(whole operand, n int) (all []operand) {
	for first := 0; first < whole.kind.lanes; first += n {
		all = append(all, w.permute(whole, n, func(i int) int { return first + i }))
	}
	return all
}

// reorderCopy goes between the vectors of a copy and a vector for each element, in scratch memory, for a helper.
func (a *access) reorderCopy() {
	a.helper([]operand{a.data(0)}, func(h *function, _ []operand) {
		parts := make([]operand, a.elements)
		for i := range parts {
			parts[i] = h.load(a.perLane(a.element()), h.data(i))
		}
		if a.op == ir.Load {
			parts = h.pieces(h.interleave(parts), a.plan.WarpSize)
		} else {
			parts = h.deinterleave(h.concatenate(parts), a.plan.WarpSize, a.elements)
		}
		for i, part := range parts {
			h.store(part, h.data(i))
		}
	})
}
