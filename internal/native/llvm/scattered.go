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
		if place.name != "" && *place != s.fullMask() {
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
	return s.load(s.perLane(integerOf(value.Type)), s.termScratch(i))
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

// hopefully tests the active lanes at once, wherever in the region they are.
func (s scattered) hopefully() {
	region, terms := s.boundsOf(s.space, s.region), s.address.Terms
	var lanes places
	var ok operand
	if len(terms) == 1 && terms[0].Extend != ir.Invalid && terms[0].Scale-1 < vector.MaxScale {
		lanes, ok = s.byIndex(region)
	} else {
		lanes, ok = s.byAddress(region)
	}
	s.ifElse(ok, likely, func() {
		if s.space == ir.Local { // whose addresses are never scaled
			address := s.binary("add", lanes.index, s.resize(s.binary("sub", s.toInteger(lanes.host), s.toInteger(region.host)), lanes.index.kind.element))
			lanes = places{host: region.host, index: s.localOffset(address, s.laneNumbers(i32), region.size), scale: 1}
		}
		s.unchecked(lanes)
	}, func() { s.call(scattered.laneByLane) })
}

// byAddress finds each active lane's offset into a region, and whether all are allowed. Other lanes get 0.
func (s scattered) byAddress(region bounds) (places, operand) {
	index := s.onlyIn(s.mask, s.binary("sub", s.addresses(), region.start), 0)
	last := s.with("sub", region.size, uint64(s.width()))
	// Of numbers under 2^63, one is greater just when their difference is negative. In an empty region, so is last.
	signs := s.binary("or", index, s.binary("sub", last, index))
	ok := s.test("sge", s.binary("or", s.reduceLanes(ir.Or, s.fullMask(), signs), last), 0)
	low := s.binary("or", s.base, region.start)
	if !s.address.Aligned {
		low = s.binary("or", s.reduceLanes(ir.Or, s.fullMask(), index), region.start)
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
	furthest := s.resize(s.reduceLanes(ir.MaxU, s.fullMask(), index), i64)
	ok := s.compare("icmp sle", s.binary("add", furthest, least), greatest)
	ok = s.binary("and", ok, s.compare("icmp sle", least, greatest))
	ok = s.binary("and", ok, s.test("ult", s.with("add", relative, abi.Reach), 2*abi.Reach))
	low := s.base
	if !s.address.Aligned {
		low = s.binary("or", s.binary("add", low, skipped), s.resize(s.reduceLanes(ir.Or, s.fullMask(), s.with("mul", index, scale)), i64))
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
