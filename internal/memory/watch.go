package memory

// Watcher is told of every allocation, registration and mapping as it begins and ends. It must not call the space.
type Watcher interface {
	Allocated(Allocation)
	Freed(Allocation)
}

const (
	// A watched allocation is followed by a gap of its own size, within these bounds.
	leastGap, greatestGap = 16 << 10, 16 << 20
	// Freed addresses of a watched space are held back until this many bytes of later ones have been.
	heldSmall, heldLarge = 256 << 20, 64 << 30
)

// quarantine is freed ranges, the oldest first.
type quarantine struct {
	ranges [][2]uint64
	bytes  uint64
}

// extent returns the addresses that r keeps from other allocations.
func (s *Space) extent(r Request) uint64 {
	if s.watcher != nil {
		r.Size += min(max(r.Size, leastGap), greatestGap)
	}
	return r.span()
}

// forget removes an allocation from the books.
func (s *Space) forget(a *Allocation) {
	s.allocations.remove(a.Addr)
	if s.watcher != nil {
		s.watcher.Freed(*a)
	}
}

// holdBack delays the reuse of freed addresses, so that a stale pointer does not reach a new allocation.
func (s *Space) holdBack(addr, span uint64) {
	q, limit := &s.held[0], uint64(heldSmall)
	if span >= PageSize {
		q, limit = &s.held[1], heldLarge
		_ = s.pages.discard(addr, span) // it only saves memory
	}
	q.ranges, q.bytes = append(q.ranges, [2]uint64{addr, span}), q.bytes+span
	for q.bytes > min(limit, s.pages.size/8) {
		s.vacate(q.ranges[0][0], q.ranges[0][1])
		q.ranges, q.bytes = q.ranges[1:], q.bytes-q.ranges[0][1]
	}
}
