package llvm

import (
	"math"
	"math/bits"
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
	attempted  bool     // it has passed the test of an attempt
	host       *operand // the host address of first or null, once tested
}

func hullOf(v *ssa.Value, group int) (key hullKey, first, end int64) {
	a, m := v.Address, describe(v)
	least, greatest := a.Layout.Extent(group, ir.B64)
	key = hullKey{a.Starts[group], a.Anchor, m.space, a.Region, m.align, a.Offset & (m.align - 1), a.Offset / (1 << 20)}
	if len(a.Indexes) > 0 {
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
		return a.offset(a.offset(sharedMemory(), start), long(a.address.Offset)), constant(scalar(i1), 1)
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

// locateOrRetry returns the host address of a lone lane's access, and leaves its attempt if that may not be touched.
func (a *access) locateOrRetry() operand {
	start := a.use(a.address.Starts[0])
	key, _, _ := hullOf(a.v, 0)
	h := a.hulls[key]
	if !h.attempted {
		_, inside := a.inRange(start, key, h)
		retry := labelOf(a.v.Attempt.Block.Succs[1])
		a.carryTo(retry)
		a.jumpIf(a.with("xor", inside, 1), retry)
		h.attempted = true
	}
	host, _ := a.inRange(start, key, h) // only here will LLVM make it part of the access
	return a.offset(host, long(a.address.Offset))
}

// inRegion returns the host address of start, and whether the hull round it may be touched.
func (a *access) inRegion(start operand, key hullKey, h *hull) (host, inside operand) {
	region := a.boundsOf(a.space, a.region())
	first := a.with("add", a.binary("sub", start, region.start), uint64(h.first))
	inside = a.holds(region, a.with("add", start, uint64(key.phase)), first, h.end-h.first, a.align)
	return a.offset(a.offset(region.host, first), long(-h.first)), inside
}

// inRange does the same in global memory, with one comparison.
func (a *access) inRange(index operand, key hullKey, h *hull) (host, inside operand) {
	host, index, count := a.intoRange(index, key, h)
	return host, a.compare("icmp ult", index, count)
}

// intoRange returns the host address of an index, and its place among the count of those that are allowed.
// With no anchor, it takes an address, and counts in steps of the alignment.
func (a *access) intoRange(index operand, key hullKey, h *hull) (host, place, count operand) {
	anchor := anchorOf(key.anchor)
	anchor.First, anchor.End, anchor.Align, anchor.Phase, anchor.Region = h.first, h.end, key.align, key.phase, int64(key.region)
	switch key.anchor.Extend {
	case ir.SExt:
		anchor.Least, anchor.Most = math.MinInt32, math.MaxInt32-ssa.IndexMargin
	case ir.ZExt:
		anchor.Most = math.MaxUint32 - ssa.IndexMargin
	default:
		anchor.Least, anchor.Most = math.MinInt64, math.MaxInt64
	}
	if anchor.Kind == abi.Addresses {
		anchor.Scale = key.align
	} else if (a.address.InSerialLoop || a.v.Attempt != nil) && h.first >= 0 { // the subtraction would cost more than the rare negative index does
		anchor.Least, anchor.FromZero = 0, 1
		if key.anchor.Extend != ir.Invalid {
			index = a.integerOp(key.anchor.Extend, index, index, nil)
		}
	}
	limits := a.limitsOf(a.numberOf(anchor), index.kind)
	if place = index; anchor.FromZero == 0 {
		place = a.binary("sub", index, limits.start)
	}
	if anchor.Kind == abi.Addresses { // rotating puts a misaligned address far out of range
		return a.offset(limits.host, place), a.lanewise("fshr", place, place, long(int64(bits.TrailingZeros64(uint64(key.align))))), limits.size
	}
	return a.offset(limits.host, a.with("mul", a.resize(place, i64), uint64(anchor.Scale))), place, limits.size
}

func anchorOf(array ssa.Anchor) abi.Anchor {
	kind := map[ir.Op]int64{ssa.Param: abi.InParam, ir.Symbol: abi.InSymbol}[array.Source]
	return abi.Anchor{Kind: kind, Source: int64(array.Aux), Scale: int64(array.Scale)}
}

func (g *generator) numberOf(anchor abi.Anchor) int {
	n, ok := g.anchorNumbers[anchor]
	if !ok {
		n, g.anchors = len(g.anchors), append(g.anchors, anchor)
		g.anchorNumbers[anchor] = n
	}
	return n
}

// rangeField returns a field of the abi.Range of an anchor.
func (g *generator) rangeField(anchor int, name string) field {
	at := int64(abi.RangeOffset(g.f.Kernel, g.f.Regions)) + int64(anchor)*int64(unsafe.Sizeof(abi.Range{}))
	return fieldOf[abi.Range](g.function, g.offset(context(), long(at)), name)
}

// limitsOf loads the abi.Range of an anchor. A serial loop does that before it starts, because a CPU has room for only
// so many loads that wait. Limits that are out of date only send an access the slow way.
func (a *access) limitsOf(anchor int, index kind) bounds {
	load := func() bounds {
		of := func(name string) field { return a.rangeField(anchor, name) }
		return bounds{a.load(index, of("Least").address), a.load(index, of("Count").address), a.getPointer(of("Host"))}
	}
	loop := a.v.Block.Loop
	if !a.address.InSerialLoop {
		return load()
	}
	key := [2]int{loop.Header.Index, anchor}
	if _, ok := a.earlyLimits[key]; !ok {
		here := a.out
		a.out = &a.prologues[loop.Header.Idom.Index]
		a.earlyLimits[key] = load()
		a.out = here
	}
	return a.earlyLimits[key]
}

// locateIndexed returns the host address of index 0, and whether everything from there to the furthest lane may be touched.
func (a *access) locateIndexed(index operand) (host, inside operand) {
	x := a.address.Indexed
	if a.address.Bounded {
		return a.offset(sharedMemory(), long(x.Offset)), constant(scalar(i1), 1)
	}
	var reach operand
	if x.Reach != nil {
		reach = a.use(x.Reach)
	} else {
		reach = a.resize(a.reduceLanes(ir.MaxU, a.fullMask(), index), i64)
	}
	reach = a.with("mul", reach, x.Scale)
	if a.space == ir.Shared {
		inside = a.compare("icmp ule", a.with("add", reach, uint64(x.Offset+a.width())), a.boundsOf(a.space, a.region()).size)
		return a.offset(sharedMemory(), long(x.Offset)), a.binary("and", inside, a.test("eq", long(x.Offset%a.align), 0))
	}
	key := hullKey{region: a.address.Region, align: a.align}
	host, first, count := a.intoRange(a.with("add", a.use(a.address.Base), uint64(x.Offset)), key, &hull{end: a.width()})
	last := a.binary("add", first, a.with("lshr", reach, uint64(bits.TrailingZeros64(uint64(a.align)))))
	return host, a.binary("and", a.compare("icmp ult", first, count), a.compare("icmp ult", last, count))
}

func sharedMemory() operand { return operand{scalar(pointer), "%shared"} }

func null() operand { return operand{scalar(pointer), "null"} }
