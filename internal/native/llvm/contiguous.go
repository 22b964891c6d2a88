package llvm

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/vector"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// chunk is a stretch of memory that some lanes of one group use.
type chunk struct {
	group       int
	first, last int64 // the offsets of its first and last lanes
	lanes       []int
}

// maxGap is how many unwanted elements it is worth loading to join two chunks.
const maxGap = 3

func (a *access) offsetOf(lane int) int64 { return int64(a.address.Layout.Offset[lane]) }

// findChunks splits lanes, in the order given, wherever joins refuses the step from one to the next.
func (a *access) findChunks(lanes []int, joins func(step int64) bool) []chunk {
	var chunks []chunk
	for _, lane := range lanes {
		group, offset := int(a.address.Layout.Group[lane]), a.offsetOf(lane)
		if n := len(chunks); n == 0 || chunks[n-1].group != group || !joins(offset-chunks[n-1].last) {
			chunks = append(chunks, chunk{group: group, first: offset})
		}
		c := &chunks[len(chunks)-1]
		c.last, c.lanes = offset, append(c.lanes, lane)
	}
	return chunks
}

func (m *module) allLanes() []int {
	lanes := make([]int, m.plan.WarpSize)
	for i := range lanes {
		lanes[i] = i
	}
	return lanes
}

// byAddress returns the wanted lanes, group by group, in the order of memory.
func (a *access) byAddress() []int {
	groups := &a.address.Layout.Group
	return slices.SortedStableFunc(slices.Values(a.wanted), func(x, y int) int {
		return cmp.Or(cmp.Compare(groups[x], groups[y]), cmp.Compare(a.offsetOf(x), a.offsetOf(y)))
	})
}

// findLoadChunks returns the stretches that a load's lanes are in, or nil if it is not worth writing in line.
func (a *access) findLoadChunks() []chunk {
	if a.op != ir.Load {
		return nil
	}
	chunks := a.findChunks(a.byAddress(), func(step int64) bool {
		return step <= a.width() || step <= a.width()+maxGap*a.size && (a.elements < 3 || a.size < 4)
	})
	if len(chunks)*a.elements > a.plan.WarpSize {
		return nil
	}
	return chunks
}

// loadChunks loads each chunk whole, for inactive lanes too, and shuffles its elements into their lanes.
func (a *access) loadChunks(starts []operand, chunks []chunk) []operand {
	results, element, loaded := make([]operand, a.elements), a.element(), int64(0)
	for _, c := range chunks {
		loaded += (c.last-c.first)/a.width() + 1
	}
	if loaded < int64(len(a.wanted)) { // it is less work to widen them before they are repeated
		element = a.register()
	}
	for i := range results {
		results[i] = undefined(a.perLane(element))
	}
	for _, c := range chunks {
		p := a.offset(starts[c.group], long(c.first))
		a.prefetch(p, c.last-c.first+a.width())
		a.prefetchIndexed(p)
		if !a.v.Varying && (len(a.address.Merged) > 0 || a.v.Attempt != nil && a.elements == 1) {
			for i := range results {
				results[i] = a.loadScalar(a.offset(p, long(int64(i)*a.size)))
			}
			continue
		}
		if c.first == c.last {
			for i, own := range a.loadLane(a.memoryOp, p) {
				switch own = a.resize(own, element); {
				case !a.v.Varying:
					results[i] = own
				case len(c.lanes) == 1:
					results[i] = a.insert(results[i], own, c.lanes[0])
				default:
					results[i] = a.merge(results[i], c.lanes, a.splat(own))
				}
			}
			continue
		}
		span := c.last - c.first + a.width()
		parts, step := []operand{a.loadAs(a.qualifier(), kind{a.element(), int(span / a.size)}, p)}, a.size
		if !slices.ContainsFunc(c.lanes, func(lane int) bool { return (a.offsetOf(lane)-c.first)%a.width() != 0 }) {
			parts, step = a.deinterleave(parts[0], int(span/a.width()), a.elements), a.width()
		}
		for i := range results {
			results[i] = a.merge(results[i], c.lanes, a.permute(a.resize(parts[i%len(parts)], element), a.plan.WarpSize, func(lane int) int {
				if !slices.Contains(c.lanes, lane) {
					return -1
				}
				return int((a.offsetOf(lane)-c.first)/step) + i/len(parts)
			}))
		}
	}
	for i := range results {
		results[i] = a.resize(results[i], a.register())
	}
	return results
}

// loadScalar loads an element straight into the kind of register that it is wanted in.
func (a *access) loadScalar(p operand) operand {
	if a.floatLoads[a.v] && a.size >= 4 {
		return a.asBits(a.load(scalar(floatOfBits(uint(8*a.size))), p))
	}
	return a.load(scalar(a.element()), p)
}

// prefetch asks for what an access to the span bytes at p will want next time.
func (a *access) prefetch(p operand, span int64) {
	if a.address.Ahead == nil {
		return
	}
	ahead, purpose := a.use(a.address.Ahead), uint64(toRead)
	if a.address.Leaps {
		ahead = a.binary("mul", ahead, a.get(a.ctx("Leap")))
	}
	if a.op == ir.Store {
		purpose = toWrite
	}
	for offset := int64(0); offset < span; offset += vector.CacheLine {
		a.prefetchLine(a.offset(a.offset(p, ahead), long(offset)), purpose)
	}
}

// prefetchLanes does that for each stretch of lines that the lanes are in, given the host address of each group.
func (a *access) prefetchLanes(starts []operand) {
	if a.address.Ahead == nil {
		return
	}
	for _, c := range a.findChunks(a.byAddress(), func(step int64) bool { return step <= vector.CacheLine }) {
		a.prefetch(a.offset(starts[c.group], long(c.first)), c.last-c.first+a.width())
	}
}

// prefetchIndexed looks ahead in a list of indexes at p, and asks for the elements that they name.
func (a *access) prefetchIndexed(p operand) {
	for _, array := range a.address.Indexes {
		anchor := anchorOf(array)
		anchor.Region = abi.Prefetched
		n := a.numberOf(anchor)
		a.when(a.isSet(a.get(a.rangeField(n, "Count"))), unlikely, func() {
			host := a.getPointer(a.rangeField(n, "Host"))
			for i := range int64(a.elements) {
				index := a.load(scalar(i32), a.offset(p, long(lookahead+i*a.size)))
				a.prefetchLine(a.offset(host, a.with("mul", a.integerOp(array.Extend, index, index, nil), array.Scale)), toRead)
			}
		})
	}
}

const lookahead = 3 * vector.CacheLine

// merge returns old with some lanes taken from another vector.
func (w *function) merge(old operand, lanes []int, from operand) operand {
	if old == undefined(old.kind) {
		return from
	}
	return w.shuffle(old, from, w.plan.WarpSize, func(lane int) int {
		if slices.Contains(lanes, lane) {
			return w.plan.WarpSize + lane
		}
		return lane
	})
}

// maxRuns is the most vector stores that are better than a store for each lane.
const maxRuns = 4

// findStoreRuns returns the neighbouring lanes that store to neighbouring places, or nil if there are too many such runs.
func (a *access) findStoreRuns() []chunk {
	runs := a.findChunks(a.allLanes(), func(step int64) bool { return step == a.width() })
	if a.op != ir.Store || len(runs) > maxRuns {
		return nil
	}
	return runs
}

// canStoreRuns returns what else must hold for storeRuns, or nil.
func (a *access) canStoreRuns() *operand {
	if a.mask.name == "-1" || a.elements == 1 || a.space == ir.Shared {
		return nil
	}
	return new(a.test("eq", a.mask, ^uint64(0)))
}

func (a *access) storeRuns(starts []operand, runs []chunk) {
	each := func(store func(values, to operand, run chunk)) []operand {
		for _, run := range runs {
			parts := make([]operand, len(a.values))
			for i, value := range a.values {
				parts[i] = a.permute(a.splat(a.resize(value, a.element())), len(run.lanes), func(i int) int { return run.lanes[i] })
			}
			store(a.interleave(parts), a.offset(starts[run.group], long(run.first)), run)
		}
		return nil
	}
	whole := func() []operand {
		return each(func(values, to operand, run chunk) {
			if a.address.Streams && len(run.lanes) >= simt.WarpSize {
				a.stream(values, to)
			} else {
				a.prefetch(to, int64(len(run.lanes))*a.width())
				a.storeAs(a.qualifier(), values, to)
			}
		})
	}
	if a.mask.name == "-1" || a.canStoreRuns() != nil {
		whole()
		return
	}
	a.either(a.test("eq", a.mask, ^uint64(0)), unknown, whole, func() []operand {
		return each(func(values, to operand, run chunk) {
			a.storeMasked(values, to, a.with("lshr", a.mask, uint64(run.lanes[0])))
		})
	})
}

// stream stores whole cache lines, without reading them first once the launch is known to store too much to keep.
// The locked instruction that ends a launch also completes such stores.
func (a *access) stream(values, to operand) {
	misfit := a.with("and", a.binary("or", a.toInteger(to), a.get(a.ctx("Caching"))), vector.CacheLine-1)
	a.ifElse(a.isSet(misfit), unknown, func() {
		a.update(a.ctx("Streamed"), "add", long(int64(values.kind.lanes)*a.size))
		a.store(values, to)
	}, func() {
		// Volatile keeps LLVM from merging the two arms.
		a.do("store volatile %s, %s, align %d, !nontemporal !{i32 1}", values, to, vector.CacheLine)
	})
}

// maxSpread is how many times as many elements as it stores it is worth a masked store to pass over.
const maxSpread = 2

// findStoreSpans returns the stretches that a store's lanes lie close together in, each lane at a place of its own.
func (a *access) findStoreSpans() []chunk {
	if a.op != ir.Store || a.elements > 1 || a.volatile || !a.MaskRegisters && a.space != ir.Shared {
		return nil
	}
	spans, total, apart := a.findChunks(a.byAddress(), func(step int64) bool { return step <= a.size*maxSpread*piece }), int64(0), true
	for _, c := range spans {
		total += c.last - c.first
		apart = apart && len(slices.CompactFunc(slices.Clone(c.lanes), func(x, y int) bool { return a.offsetOf(x) == a.offsetOf(y) })) == len(c.lanes)
	}
	// Groups may overlap, and then the last lane must win.
	if !apart || a.address.Layout.Groups > 1 || len(spans) > maxRuns || total > maxSpread*a.size*int64(a.plan.WarpSize) {
		return nil
	}
	return spans
}

// storeSpans shuffles the values and the mask into the order of memory.
func (a *access) storeSpans(starts []operand, spans []chunk) []operand {
	values := a.splat(a.resize(a.values[0], a.element()))
	for _, c := range spans {
		n, to := int((c.last-c.first)/a.size)+1, a.offset(starts[c.group], long(c.first))
		if a.MaskRegisters {
			n = 1 << bits.Len(uint(n-1))
		}
		laneAt := slices.Repeat([]int{a.plan.WarpSize}, n)
		for _, lane := range c.lanes {
			laneAt[(a.offsetOf(lane)-c.first)/a.size] = lane
		}
		at := func(i int) int { return laneAt[i] }
		if a.MaskRegisters {
			active := a.fromBits(a.mask)
			a.maskedStore(a.permute(values, n, at), to, a.shuffle(active, constant(active.kind, 0), n, at))
			continue
		}
		laneBits := constants(kind{i32, n}, func(i int) uint64 { return 1 << at(i) })
		a.blendInto(a.permute(values, n, at), to, a.isSet(a.binary("and", a.broadcast(laneBits.kind, a.mask), laneBits)))
	}
	return nil
}
