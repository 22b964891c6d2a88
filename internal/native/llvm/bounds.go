package llvm

import (
	"math"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// bounds is an abi.Region, loaded.
type bounds struct{ start, size, host operand }

func (w *function) boundsOf(space ir.Space, region operand) bounds {
	of := func(name string) field { return fieldOf[abi.Region](w, region, name) }
	b := bounds{long(0), w.get(of("Size")), w.getPointer(of("Host"))}
	if space < ir.Shared {
		b.start = w.get(of("Start"))
	}
	return b
}

// holds tests that span bytes at an offset into the region lie in it, and that the address is aligned.
func (w *function) holds(b bounds, address, offset operand, span, align int64) operand {
	inside := w.binary("and", w.compare("icmp ult", offset, b.size), w.compare("icmp ule", w.with("add", offset, uint64(span)), b.size))
	return w.binary("and", inside, w.isAligned(address, align))
}

func (w *function) isAligned(address operand, align int64) operand {
	return w.test("eq", w.with("and", address, uint64(align-1)), 0)
}

// hullKey identifies accesses at constant offsets from one scalar, which can share a test.
type hullKey struct {
	start        *ssa.Value
	anchor       ssa.Anchor
	space        ir.Space
	region       int
	align, phase int64
	stretch      int64 // keeps far offsets apart, which may be in another region
}

// hull is the bytes that such accesses of one block touch.
type hull struct {
	first, end int64
	users      int
	host       *operand // the host address of first or null, once tested
}

func hullOf(v *ssa.Value, group int) (key hullKey, first, end int64) {
	a, m := v.Address, describe(v)
	least, greatest := a.Layout.Extent(group, ir.B64)
	key = hullKey{a.Starts[group], a.Anchor, m.space, a.Region, m.align, a.Offset & (m.align - 1), a.Offset / (1 << 20)}
	if a.Indexes.Source != ir.Invalid {
		greatest += lookahead
	}
	return key, a.Offset + least, a.Offset + greatest + m.width()
}

// findHulls looks at values up to the first suspension, which no test outlives.
func findHulls(values []*ssa.Value) map[hullKey]*hull {
	hulls := map[hullKey]*hull{}
	for _, v := range values {
		if v.Suspends() {
			break
		}
		for group := 0; v.Address != nil && group < len(v.Address.Starts); group++ {
			key, first, end := hullOf(v, group)
			if hulls[key] == nil {
				hulls[key] = &hull{first: first, end: end}
			}
			h := hulls[key]
			h.first, h.end, h.users = min(h.first, first), max(h.end, end), h.users+1
		}
	}
	return hulls
}

// locate returns the host address of the first lane of a group, and whether all its lanes may be touched.
func (a *access) locate(group int) (host, inside operand) {
	start := a.use(a.address.Starts[group])
	if a.address.InBounds {
		return a.offset(a.offset(operand{scalar(pointer), "%shared"}, start), long(a.address.Offset)), constant(scalar(i1), 1)
	}
	key, _, _ := hullOf(a.v, group)
	h := a.hulls[key]
	if h.host == nil {
		test := a.inRegion
		if a.space < ir.Shared {
			test = a.inRange
		}
		if host, inside = test(start, key, h); h.users == 1 {
			return a.offset(host, long(a.address.Offset)), inside
		}
		// The first byte is the only one whose address cannot be null.
		h.host = new(a.choose(inside, a.offset(host, long(h.first)), null()))
	}
	return a.offset(*h.host, long(a.address.Offset-h.first)), a.compare("icmp ne", *h.host, null())
}

// inRegion returns the host address of start, and whether the hull round it may be touched.
func (a *access) inRegion(start operand, key hullKey, h *hull) (host, inside operand) {
	region := a.boundsOf(a.space, a.region())
	first := a.with("add", a.binary("sub", start, region.start), uint64(h.first))
	inside = a.holds(region, a.with("add", start, uint64(key.phase)), first, h.end-h.first, a.align)
	return a.offset(a.offset(region.host, first), long(-h.first)), inside
}

// inRange does the same in global memory, with one comparison. With no anchor, an address is an index from 0.
func (a *access) inRange(index operand, key hullKey, h *hull) (host, inside operand) {
	anchor := abi.Anchor{
		Source: int64(key.anchor.Aux), Scale: int64(max(key.anchor.Scale, 1)), First: h.first, End: h.end,
		Align: key.align, Phase: key.phase, Region: int64(key.region),
	}
	anchor.Kind = map[ir.Op]int64{ssa.Param: abi.InParam, ir.Symbol: abi.InSymbol}[key.anchor.Source]
	aligned := constant(scalar(i1), 1)
	switch key.anchor.Extend { // the greatest index is left out, so that their count fits their type
	case ir.SExt:
		anchor.Least, anchor.Most = math.MinInt32, math.MaxInt32-1
	case ir.ZExt:
		anchor.Most = math.MaxUint32 - 1
	default:
		anchor.Least, anchor.Most = math.MinInt64, math.MaxInt64
		aligned, anchor.Phase = a.isAligned(a.with("add", index, uint64(key.phase)), key.align), 0
	}
	n, ok := a.anchorNumbers[anchor]
	if !ok {
		n, a.anchors = len(a.anchors), append(a.anchors, anchor)
		a.anchorNumbers[anchor] = n
	}
	limits := a.offset(context(), long(int64(abi.RangeOffset(a.f.Kernel, a.f.Regions))+int64(n)*int64(unsafe.Sizeof(abi.Range{}))))
	of := func(name string) field { return fieldOf[abi.Range](a.function, limits, name) }
	index = a.binary("sub", index, a.load(index.kind, of("Least").address))
	inside = a.binary("and", a.compare("icmp ult", index, a.load(index.kind, of("Count").address)), aligned)
	return a.offset(a.getPointer(of("Host")), a.with("mul", a.resize(index, i64), uint64(anchor.Scale))), inside
}

func null() operand { return operand{scalar(pointer), "null"} }
