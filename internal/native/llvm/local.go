package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
)

// localOffset returns where some lanes of the running warp keep the byte at an address of their local memory, from the
// start of the block's. Each has size bytes.
func (w *function) localOffset(address, lane, size operand) operand {
	element := address.kind.element
	lane, size = w.resize(lane, element), w.resize(size, element)
	first := w.firstThread(w.get(w.ctx("Running")), element)
	if !w.plan.Interleaved {
		return w.binary("add", address, w.binary("mul", w.binary("add", lane, first), size))
	}
	inWarp := w.binary("or", w.with("mul", w.with("and", address, ^uint64(3)), uint64(w.plan.WarpSize)), w.with("and", address, 3))
	return w.binary("add", w.binary("add", inWarp, w.with("mul", lane, 4)), w.binary("mul", first, size))
}

// firstThread numbers the thread whose local memory a warp's starts with. The warps of a strip all use the same.
func (w *function) firstThread(warp operand, element string) operand {
	if w.plan.Strip > 0 {
		return constant(scalar(element), 0)
	}
	return w.with("mul", w.resize(warp, element), uint64(w.plan.WarpSize))
}

// interleaved does an access within one word of interleaved local memory, at the same address in every lane.
func (a *access) interleaved([]operand) []operand {
	region := a.boundsOf(ir.Local, a.region())
	address := a.with("add", a.use(a.address.Starts[0]), uint64(a.address.Offset))
	offset := a.with("mul", a.with("and", address, ^uint64(3)), uint64(a.plan.WarpSize))
	p := a.offset(region.host, a.binary("add", offset, a.binary("mul", a.firstThread(a.get(a.warpField("Index")), i64), region.size)))
	shift, bits := word(0), uint64(1)<<(8*a.size)-1
	if a.size < 4 {
		shift = a.with("shl", a.with("and", a.resize(address, i32), 3), 3)
	}
	if a.op == ir.Load {
		k := a.perLane(i32)
		if !a.v.Varying {
			k, p = scalar(i32), a.atLane(p, i32, a.firstLane(a.mask))
		}
		return []operand{a.with("and", a.binary("lshr", a.load(k, p), shift), bits)}
	}
	words := a.splat(a.values[0])
	if a.size < 4 {
		others := a.binary("and", a.load(a.perLane(i32), p), a.with("xor", a.binary("shl", word(bits), shift), ^uint64(0)))
		words = a.binary("or", others, a.binary("shl", a.with("and", words, bits), shift))
	}
	if a.mask.name == "-1" {
		a.store(words, p)
	} else {
		a.storeMasked(words, p, a.mask)
	}
	return nil
}
