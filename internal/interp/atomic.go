package interp

import (
	"math"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

func (s *Slot) atomic(w *warp, o *op, m spread, private bool) {
	old := pointer(&s.result)
	if o.result != ir.Void {
		old = s.at(w, o.d)
	}
	how, operand, swap := ir.Combine(o.in.Aux), s.at(w, o.b), s.at(w, o.c)
	if o.in.Mem.Size == 4 {
		update(m, how, private, lanes[uint32](old), lanes[uint32](operand), lanes[uint32](swap))
	} else {
		update(m, how, private, lanes[uint64](old), lanes[uint64](operand), lanes[uint64](swap))
	}
}

func update[U unsigned](m spread, how ir.Combine, private bool, old, operand, swap *[simt.WarpSize]U) {
	if private && how == ir.CombineAdd {
		for lane := range simt.EachLane(m.mask) {
			p := (*U)(m.lane(lane))
			old[lane], *p = *p, *p+operand[lane]
		}
		return
	}
	for lane := range simt.EachLane(m.mask) {
		p := (*U)(m.lane(lane))
		if private {
			old[lane], *p = *p, combine(how, *p, operand[lane], swap[lane])
			continue
		}
		for {
			seen := atomicLoad(p)
			// A lock that is still taken is left alone, so that waiting for it does not slow its holder.
			if how == ir.CompareSwap && seen != operand[lane] ||
				compareAndSwap(p, seen, combine(how, seen, operand[lane], swap[lane])) {
				old[lane] = seen
				break
			}
		}
	}
}

func atomicLoad[U unsigned](p *U) U {
	if width[U]() == 32 {
		return U(atomic.LoadUint32((*uint32)(pointer(p))))
	}
	return U(atomic.LoadUint64((*uint64)(pointer(p))))
}

func compareAndSwap[U unsigned](p *U, old, next U) bool {
	if width[U]() == 32 {
		return atomic.CompareAndSwapUint32((*uint32)(pointer(p)), uint32(old), uint32(next))
	}
	return atomic.CompareAndSwapUint64((*uint64)(pointer(p)), uint64(old), uint64(next))
}

// combine returns what an atomic operation leaves in memory. swap is the new value of a CompareSwap.
func combine[U unsigned](how ir.Combine, old, operand, swap U) U {
	switch how {
	case ir.CombineAdd:
		return old + operand
	case ir.Exchange:
		return operand
	case ir.CompareSwap:
		if old == operand {
			return swap
		}
		return old
	case ir.CombineFAdd, ir.CombineFAddFlush:
		if width[U]() == 32 {
			x, y := math.Float32frombits(uint32(old)), math.Float32frombits(uint32(operand))
			return U(math.Float32bits(combineFloats(how, x, y)))
		}
		x, y := math.Float64frombits(uint64(old)), math.Float64frombits(uint64(operand))
		return U(math.Float64bits(combineFloats(how, x, y)))
	}
	return U(how.Eval(typeOf[U](), uint64(old), uint64(operand)))
}

func combineFloats[F float](how ir.Combine, x, y F) F {
	if how == ir.CombineFAddFlush {
		return canonical(flush(flush(x) + flush(y)))
	}
	return canonical(x + y)
}
