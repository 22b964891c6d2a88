package llvm

import (
	"math"
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/vector"
)

// This file moves the lanes of an access that is allowed in all of them, active or not. CPUs' own gathers and scatters
// are no quicker than these single accesses, and on many are far slower.

// places puts each lane at host + index*scale, with an unsigned index.
type places struct {
	host, index operand
	scale       int64
}

// piece is how many lanes are tried as one vector access. They often are one, as when an index is clamped or wraps.
const piece = 8

// hasFewLanes tests that it is quicker to move the active lanes one by one than to move all.
func (w *function) hasFewLanes(mask operand) operand {
	return w.test("ule", w.lanewise("ctpop", mask), uint64(w.plan.WarpSize/4))
}

// mover writes a helper for places whose indexes are in scratch memory.
type mover struct {
	scattered
	index string // its type
	scale int64
}

// unchecked calls a helper that does the access.
func (s scattered) unchecked(p places) {
	s.store(p.index, s.ctx("Index").address)
	s.region, s.base, s.sites, s.starts = operand{}, p.host, nil, nil
	s.call(func(h scattered) { mover{h, p.index.kind.element, p.scale}.all() })
}

func (m mover) indexes(n int, first operand) operand {
	return m.load(kind{m.index, n}, m.atLane(m.ctx("Index").address, m.index, first))
}

func (m mover) place(lane operand) operand {
	return m.offset(m.base, m.with("mul", m.resize(m.indexes(0, lane), i64), uint64(m.scale)))
}

func (m mover) all() {
	if m.op == ir.Atomic && m.space < ir.Shared {
		m.prefetchToLock()
	}
	// In shared memory, lanes that adjoin are mostly a step of a network, in which every piece does or none.
	wholly := m.space == ir.Shared && m.mayAdjoin()
	if wholly {
		m.when(m.adjoins(m.plan.WarpSize, long(0)), unknown, func() {
			m.eachPiece(m.adjoining)
			m.leaveHelper()
		})
	}
	switch {
	case m.mask.name == "-1":
	case m.op != ir.Load:
		m.when(m.test("ne", m.mask, math.MaxUint64), unknown, m.writeSome)
	case m.address.Irregular && m.space < ir.Shared && m.elements == 1:
		m.when(m.hasFewLanes(m.mask), unknown, func() {
			m.store(constant(m.perLane(m.register()), 0), m.data(0)) // what was there might make wild indexes
			m.active()
			m.leaveHelper()
		})
	}
	m.eachPiece(func(first operand) {
		apart := func() { m.apart(first, func(i int) operand { return m.place(m.with("add", first, uint64(i))) }) }
		if m.mayAdjoin() && !wholly {
			m.ifElse(m.adjoins(piece, first), unknown, func() { m.adjoining(first) }, apart)
		} else if m.mayPair() {
			m.ifElse(m.binary("and", m.adjoins(piece, first), m.isAligned(m.toInteger(m.place(first)), 8)), unknown, func() { m.inPairs(first) }, apart)
		} else {
			apart()
		}
	})
	m.prefetchWalks(func(lane int) operand { return m.place(long(int64(lane))) })
}

// prefetchToLock overlaps the cache misses of locked instructions, each of which waits for the one before.
func (m mover) prefetchToLock() {
	switch {
	case m.address.Layout == nil:
		m.eachLane(m.mask, nil, func(lane operand, _ []operand) []operand {
			m.prefetchLine(m.place(lane), toWrite)
			return nil
		})
	case m.isRow(): // and the next warps are likely to go on from there
		for offset := int64(0); offset < 3*int64(m.plan.WarpSize)*m.size; offset += vector.CacheLine {
			m.prefetchLine(m.offset(m.place(long(0)), long(offset)), toWrite)
		}
	}
}

// isRow reports whether the lanes seem to be one after another.
func (m mover) isRow() bool {
	layout := m.address.Layout
	return layout != nil && layout.Groups == 1 && int64(layout.Offset[1]) == m.size
}

func (w *function) eachPiece(body func(first operand)) {
	w.repeat([]operand{long(0)}, func(state []operand) ([]operand, operand) {
		body(state[0])
		next := w.with("add", state[0], piece)
		return []operand{next}, w.test("ult", next, uint64(w.plan.WarpSize))
	})
}

func (m mover) active() {
	m.eachLane(m.mask, nil, func(lane operand, _ []operand) []operand {
		m.oneLane(m.memoryOp, m.place(lane), lane)
		return nil
	})
}

func (m mover) mayAdjoin() bool {
	return m.op != ir.Atomic && m.width()%m.scale == 0 && !m.address.Irregular && m.address.Walk == 0 && m.space != ir.Local
}

// adjoins tests that in each piece of n lanes, they are one after another. No allowed index is near wrapping.
func (m mover) adjoins(n int, first operand) operand {
	own := m.indexes(n, first)
	steps := constants(own.kind, func(i int) uint64 { return uint64(int64(i%piece) * m.width() / m.scale) })
	expected := m.binary("add", m.permute(own, n, func(i int) int { return i / piece * piece }), steps)
	return m.test("eq", m.toBits(m.isSet(m.foldRegisters(ir.Or, m.binary("xor", expected, own)))), 0)
}

// writeSome writes only the active lanes and leaves the helper, or else makes it harmless to write them all.
func (m mover) writeSome() {
	few := constant(scalar(i1), 1)
	if m.op == ir.Store && m.elements == 1 && !m.volatile {
		few = m.hasFewLanes(m.mask)
	}
	m.when(few, unknown, func() { m.active(); m.leaveHelper() })
	// Idle lanes repeat the last store, which is quicker than to mispredict the end of a loop.
	last := m.lastLane(m.mask)
	repeat := func(element string, p operand) {
		m.store(m.choose(m.fromBits(m.mask), m.load(m.perLane(element), p), m.load(scalar(element), m.atLane(p, element, last))), p)
	}
	repeat(m.index, m.ctx("Index").address)
	repeat(m.register(), m.data(0))
}

// prefetchWalks keeps a few cache lines ahead of lanes that walk, which are more streams than a CPU can follow.
func (s scattered) prefetchWalks(place func(lane int) operand) {
	step := s.address.Walk
	if step == 0 {
		return
	}
	s.when(s.test("ult", s.with("and", s.toInteger(place(0)), vector.CacheLine-1), uint64(max(step, -step))), unknown, func() {
		row := s.binary("sub", s.toInteger(place(1)), s.toInteger(place(0)))
		ahead := s.choose(s.test("ule", row, shortRow), s.with("mul", row, uint64(s.plan.WarpSize)), long(2*vector.CacheLine*(step>>63|1)))
		for lane := range s.plan.WarpSize {
			s.prefetchLine(s.offset(place(lane), ahead), toRead)
		}
	})
}

// shortRow is the most bytes in a row for which it is better to fetch the next warp's.
const shortRow = 1024

// atOffsets does an access whose lanes are at known offsets from the host addresses of their groups.
func (s scattered) atOffsets() {
	layout, hosts := s.address.Layout, s.starts[0]
	place := func(lane int) operand { return s.offset(hosts[layout.Group[lane]], long(int64(layout.Offset[lane]))) }
	for first := 0; first < s.plan.WarpSize; first += piece {
		s.apart(long(int64(first)), func(i int) operand { return place(first + i) })
	}
	s.prefetchWalks(place)
}

// adjoining moves a piece whose lanes are one after another in memory.
func (m mover) adjoining(first operand) {
	switch p := m.place(first); {
	case m.op == ir.Load:
		m.deal(first, m.loadAs(m.qualifier(), kind{m.element(), piece * m.elements}, p))
	case m.space == ir.Shared && m.mask.name != "-1":
		m.blendInto(m.collect(first, m.elements), p, m.someLanes(m.binary("lshr", m.mask, m.resize(first, m.mask.kind.element)), piece, m.elements))
	default:
		m.storeAs(m.qualifier(), m.collect(first, m.elements), p)
	}
}

// apart moves a piece one lane at a time.
func (s scattered) apart(first operand, find func(i int) operand) {
	if s.op == ir.Load {
		s.deal(first, s.loadPadded(find))
		return
	}
	// An index that was loaded after a store would wait to learn where that store goes.
	var places [piece]operand
	for i := range places {
		places[i] = find(i)
	}
	if s.op == ir.Store && s.elements > 1 {
		all := s.collect(first, s.padded())
		for i := range piece {
			s.storeAs(s.qualifier(), s.permute(all, s.elements, func(element int) int { return i*s.padded() + element }), places[i])
		}
		return
	}
	for i := range piece {
		s.oneLane(s.memoryOp, places[i], s.with("add", first, uint64(i)))
	}
}

// padded is how many elements a lane takes in a register. Fours transpose far more quickly than threes.
func (m memoryOp) padded() int { return 1 << bits.Len(uint(m.elements-1)) }

func (s scattered) loadPadded(find func(i int) operand) operand {
	if s.elements > 1 && s.width() <= 4 {
		words := undefined(kind{i32, piece})
		for i := range piece {
			words = s.insert(words, s.resize(s.loadAs(s.qualifier(), scalar(integer(8*uint(s.width()))), find(i)), i32), i)
		}
		return s.reinterpret(words, s.element())
	}
	parts := make([]operand, piece)
	for i := range parts {
		own := s.loadAs(s.qualifier(), kind{s.element(), s.elements}, find(i))
		parts[i] = s.permute(own, s.padded(), func(element int) int { return element })
	}
	return s.concatenate(parts)
}

// deal puts the elements that a piece has loaded in their scratch vectors.
func (s scattered) deal(first, loaded operand) {
	for i, part := range s.deinterleave(loaded, piece, loaded.kind.lanes/piece)[:s.elements] {
		// Volatile keeps LLVM from storing halves, for which the load of the whole would have to wait.
		s.storeAs("volatile", s.resize(part, s.register()), s.atLane(s.data(i), s.register(), first))
	}
}

// collect takes the elements that a piece is to store from their scratch vectors, with room for n in each lane.
func (s scattered) collect(first operand, n int) operand {
	parts := make([]operand, n)
	for i := range parts {
		if i >= s.elements {
			parts[i] = constant(kind{s.register(), piece}, 0)
		} else if value := s.uniform[i]; value.name != "" {
			parts[i] = s.permute(s.splat(value), piece, func(int) int { return 0 })
		} else {
			parts[i] = s.load(kind{s.register(), piece}, s.atLane(s.data(i), s.register(), first))
		}
		parts[i] = s.resize(parts[i], s.element())
	}
	return s.interleave(parts)
}
