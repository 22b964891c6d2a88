package llvm

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/native/vector"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// scattered writes helpers for an access whose lanes may be anywhere.
type scattered struct {
	*function
	memoryOp
	address            *ssa.Address
	region, mask, base operand
	sites              []operand
	starts             [][]operand // of each term that is an ssa.Spread; the others are in scratch memory
}

// call passes the access to a helper that body writes.
func (s scattered) call(body func(scattered)) {
	s.sites, s.uniform, s.starts = slices.Clone(s.sites), slices.Clone(s.uniform), slices.Clone(s.starts)
	var places []*operand
	for _, place := range []*operand{&s.region, &s.base, &s.mask} {
		if place.name != "" && *place != word(math.MaxUint32) {
			places = append(places, place)
		}
	}
	lists := [][]operand{s.uniform, s.sites}
	for i := range s.starts {
		s.starts[i] = slices.Clone(s.starts[i])
		lists = append(lists, s.starts[i])
	}
	for _, list := range lists {
		for i := range list {
			if list[i].name != "" {
				places = append(places, &list[i])
			}
		}
	}
	args := make([]operand, len(places))
	for i, place := range places {
		args[i] = *place
	}
	s.helper(args, func(h *function, params []operand) {
		for i, place := range places {
			*place = params[i]
		}
		s.function = h
		body(s)
	})
}

func (s scattered) term(i int) operand {
	value := s.address.Terms[i].Value
	if s.starts[i] != nil {
		return s.splat(s.spread(value.Layout, s.starts[i]))
	}
	return s.load(perLane(integerOf(value.Type)), s.termScratch(i))
}

func (s scattered) addresses() operand {
	sum := s.splat(s.base)
	for i, term := range s.address.Terms {
		value := s.term(i)
		if term.Extend != ir.Invalid {
			value = s.integerOp(term.Extend, value, value, nil)
		}
		sum = s.binary("add", sum, s.with("mul", value, term.Scale))
	}
	return sum
}

// laneByLane checks each lane before it does its access.
func (s scattered) laneByLane() {
	s.store(s.addresses(), s.ctx("Address").address)
	one := s.memoryOp
	for i, value := range s.uniform {
		if value.name != "" {
			s.store(s.splat(value), s.data(i))
		}
	}
	if one.uniform = nil; len(s.sites) > 1 {
		one.elements = 1 // accesses that were merged fault each on its own line, in the program's order
	}
	order, merged := []int{0, 1, 2, 3}[:len(s.sites)], s.address.Merged
	slices.SortFunc(order, func(x, y int) int { return cmp.Compare(merged[x].Instr, merged[y].Instr) })
	for _, i := range order {
		one.first = i
		s.checkedLanes(one, s.region, s.sites[i], s.mask, long(int64(i)*s.size))
	}
}

// maxScale is the largest element that is indexed in 32-bit lanes.
const maxScale = 1 << 20

// hopefully tests all lanes at once. It leaves the rare failure to another helper, because it must save every
// register that it uses.
func (s scattered) hopefully() {
	region, terms := s.boundsOf(s.space, s.region), s.address.Terms
	var lanes places
	ok := constant(scalar(i1), 1)
	switch {
	case s.address.Bounded:
		lanes = places{host: s.offset(region.host, s.base), index: s.onlyIn(s.mask, s.term(0), 0), scale: 1}
	case len(terms) == 1 && terms[0].Extend != ir.Invalid && terms[0].Scale-1 < maxScale:
		lanes, ok = s.byIndex(region)
	default:
		lanes, ok = s.byAddress(region)
	}
	s.ifElse(ok, likely, func() {
		if s.space == ir.Local { // whose addresses are never scaled
			address := s.binary("add", lanes.index, s.resize(s.binary("sub", s.toInteger(lanes.host), s.toInteger(region.host)), lanes.index.kind.element))
			lanes = places{host: region.host, index: s.localOffset(address, laneNumbers(i32), region.size), scale: 1}
		}
		s.unchecked(lanes)
	}, func() { s.call(scattered.laneByLane) })
}

// places puts each lane at host + index*scale, with an unsigned index.
type places struct {
	host, index operand
	scale       int64
}

// byAddress finds each active lane's offset into a region, and whether all are allowed. Other lanes get 0.
func (s scattered) byAddress(region bounds) (places, operand) {
	index := s.onlyIn(s.mask, s.binary("sub", s.addresses(), region.start), 0)
	last := s.with("sub", region.size, uint64(s.width()))
	// Of numbers under 2^63, one is greater just when their difference is negative. In an empty region, so is last.
	signs := s.binary("or", index, s.binary("sub", last, index))
	ok := s.test("sge", s.binary("or", s.reduceLanes(ir.Or, word(math.MaxUint32), signs), last), 0)
	low := s.binary("or", s.base, region.start)
	if !s.address.Aligned {
		low = s.binary("or", s.reduceLanes(ir.Or, word(math.MaxUint32), index), region.start)
	}
	return places{region.host, index, 1}, s.binary("and", ok, s.isAligned(low, s.align))
}

// byIndex does the same for a scalar plus a scaled 32-bit vector, with no arithmetic on 64-bit lanes.
func (s scattered) byIndex(region bounds) (places, operand) {
	// The last few indexes are left out, so that lanes which wrap round are never taken for neighbours.
	margin, term := piece*s.width(), s.address.Terms[0]
	scale, floor, ceiling := term.Scale, long(math.MinInt32), long(math.MaxInt32-margin)
	if term.Extend == ir.ZExt {
		floor, ceiling = long(0), long(math.MaxUint32-margin)
	}
	relative := s.binary("sub", s.base, region.start)
	room := s.binary("sub", s.with("sub", region.size, uint64(s.width())), relative)
	least := s.lanewise("smax", s.binary("sub", long(0), s.floorDivide(relative, scale)), floor)
	greatest := s.lanewise("smin", s.floorDivide(room, scale), ceiling)
	skipped := s.with("mul", least, scale)

	index := s.onlyIn(s.mask, s.binary("sub", s.term(0), s.resize(least, i32)), 0)
	furthest := s.resize(s.reduceLanes(ir.MaxU, word(math.MaxUint32), index), i64)
	ok := s.compare("icmp sle", s.binary("add", furthest, least), greatest)
	ok = s.binary("and", ok, s.compare("icmp sle", least, greatest))
	ok = s.binary("and", ok, s.test("ult", s.with("add", relative, abi.Reach), 2*abi.Reach))
	low := s.base
	if !s.address.Aligned {
		low = s.binary("or", s.binary("add", low, skipped), s.resize(s.reduceLanes(ir.Or, word(math.MaxUint32), s.with("mul", index, scale)), i64))
	}
	return places{s.offset(region.host, s.binary("add", relative, skipped)), index, int64(scale)}, s.binary("and", ok, s.isAligned(low, s.align))
}

func (w *function) floorDivide(n operand, by uint64) operand {
	if bits.OnesCount64(by) == 1 {
		return w.with("ashr", n, uint64(bits.TrailingZeros64(by)))
	}
	sign := w.with("ashr", n, 63)
	return w.binary("xor", w.with("udiv", w.binary("xor", n, sign), by), sign)
}

// piece is how many lanes are tried as one vector access. They often are one, as when an index is clamped or wraps.
const piece = 8

// unchecked does an access that is allowed in every lane. CPUs' own gathers and scatters are no quicker than these
// single accesses, and on many are far slower. A load serves inactive lanes too, which is quicker than a branch.
func (s scattered) unchecked(p places) {
	indexes, lanes := s.ctx("Index").address, kind{p.index.kind.element, piece}
	if s.address.Bounded && s.mask.name == "-1" && s.starts[0] == nil {
		indexes = s.termScratch(0)
	} else {
		s.store(p.index, indexes)
	}
	place := func(lane operand) operand {
		i := s.load(scalar(lanes.element), s.atLane(indexes, lanes.element, lane))
		return s.offset(p.host, s.with("mul", s.resize(i, i64), uint64(p.scale)))
	}
	some := func(active, first operand) {
		s.eachLane(active, nil, func(i operand, _ []operand) []operand {
			lane := s.binary("add", first, s.resize(i, i64))
			s.oneLane(s.memoryOp, place(lane), lane)
			return nil
		})
	}
	if s.op == ir.Atomic && s.space < ir.Shared && s.address.Layout == nil {
		// Each locked instruction waits for the one before, and so would their cache misses.
		s.eachLane(s.mask, nil, func(lane operand, _ []operand) []operand {
			s.prefetchLine(place(lane), toWrite)
			return nil
		})
	}
	partial := (s.op != ir.Load || s.address.Irregular && s.space < ir.Shared && s.elements == 1) && s.mask.name != "-1"
	mayAdjoin := s.op != ir.Atomic && s.width()%p.scale == 0 && !s.address.Irregular && s.space != ir.Local
	if partial {
		few := s.test("ne", s.mask, math.MaxUint32)
		if mayAdjoin {
			few = s.test("ule", s.lanewise("ctpop", s.mask), piece)
		}
		s.when(few, unknown, func() { some(s.mask, long(0)); s.leaveHelper() })
	}
	s.repeat([]operand{long(0)}, func(state []operand) ([]operand, operand) {
		first := state[0]
		places := func(i int) operand { return place(s.with("add", first, uint64(i))) }
		whole := func() { s.apart(first, places) }
		if mayAdjoin {
			whole = func() {
				own := s.load(lanes, s.atLane(indexes, lanes.element, first))
				steps := constants(lanes, func(i int) uint64 { return uint64(int64(i) * s.width() / p.scale) })
				same := s.compare("icmp eq", s.binary("add", s.permute(own, piece, func(int) int { return 0 }), steps), own)
				s.ifElse(s.test("eq", s.define(scalar(i8), "bitcast %s to i8", same), math.MaxUint8), unknown,
					func() { s.together(first, places(0)) }, func() { s.apart(first, places) })
			}
		}
		if partial && mayAdjoin {
			active := s.with("and", s.binary("lshr", s.mask, s.resize(first, i32)), 1<<piece-1)
			s.ifElse(s.test("eq", active, 1<<piece-1), unknown, whole, func() {
				s.when(s.isSet(active), unknown, func() { some(active, first) })
			})
		} else {
			whole()
		}
		next := s.with("add", first, piece)
		return []operand{next}, s.test("ult", next, simt.WarpSize)
	})
}

// atOffsets does an allowed access whose lanes are at known offsets from the host addresses of their groups.
func (s scattered) atOffsets() {
	layout, hosts := s.address.Layout, s.starts[0]
	place := func(lane int) operand { return s.offset(hosts[layout.Group[lane]], long(int64(layout.Offset[lane]))) }
	for first := 0; first < simt.WarpSize; first += piece {
		s.apart(long(int64(first)), func(i int) operand { return place(first + i) })
	}
}

// together moves a piece whose lanes are one after another in memory.
func (s scattered) together(first, p operand) {
	if s.op == ir.Load {
		s.deal(first, s.loadAs(s.qualifier(), kind{s.element(), piece * s.elements}, p))
	} else {
		s.storeAs(s.qualifier(), s.collect(first), p)
	}
}

// apart moves a piece one lane at a time.
func (s scattered) apart(first operand, find func(i int) operand) {
	// An index that was loaded after a store would wait to learn where that store goes.
	var places [piece]operand
	for i := range places {
		places[i] = find(i)
	}
	switch {
	case s.op == ir.Load:
		parts := make([]operand, piece)
		for i := range parts {
			parts[i] = s.loadAs(s.qualifier(), kind{s.element(), s.elements}, places[i])
		}
		s.deal(first, s.concatenate(parts))
		s.prefetchWalks(places[:])
	case s.op == ir.Store && s.elements > 1:
		all := s.collect(first)
		for i := range piece {
			s.storeAs(s.qualifier(), s.permute(all, s.elements, func(element int) int { return i*s.elements + element }), places[i])
		}
	default:
		for i := range piece {
			s.oneLane(s.memoryOp, places[i], s.with("add", first, uint64(i)))
		}
	}
}

// prefetchWalks keeps a few cache lines ahead of lanes that walk, which are more streams than a CPU can follow.
func (s scattered) prefetchWalks(places []operand) {
	if step := s.address.Walk; step > 0 {
		s.when(s.test("ult", s.with("and", s.toInteger(places[0]), vector.CacheLine-1), uint64(step)), unknown, func() {
			for _, p := range places {
				s.prefetchLine(s.offset(p, long(2*vector.CacheLine)), toRead)
			}
		})
	}
}

// deal puts the elements that a piece has loaded in their scratch vectors.
func (s scattered) deal(first, loaded operand) {
	for i, part := range s.deinterleave(loaded, piece, s.elements) {
		// Volatile keeps LLVM from storing halves, for which the load of the whole would have to wait.
		s.storeAs("volatile", s.resize(part, s.register()), s.atLane(s.data(i), s.register(), first))
	}
}

// collect takes the elements that a piece is to store from their scratch vectors.
func (s scattered) collect(first operand) operand {
	parts := make([]operand, s.elements)
	for i := range parts {
		if value := s.uniform[i]; value.name != "" {
			parts[i] = s.permute(s.splat(value), piece, func(int) int { return 0 })
		} else {
			parts[i] = s.load(kind{s.register(), piece}, s.atLane(s.data(i), s.register(), first))
		}
		parts[i] = s.resize(parts[i], s.element())
	}
	return s.interleave(parts)
}
