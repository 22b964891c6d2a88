// Package sm models a streaming multiprocessor: its partitions, their pipelines, and the caches beside them.
// It computes no values: it decides when each warp's next instruction issues, and has the interpreter run it then.
package sm

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing/cache"
	"github.com/heddle-gpu/heddle/internal/timing/port"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// SM is one multiprocessor.
type SM struct {
	partitions []Partition
	inbox      port.Queue
	horizon    int64 // the end of the cycles that all SMs are running
	index      int
	model      *gpu.Model
	*Shared

	blocks                   []*block
	warps, registers, shared int // that they take
	carveout                 int
	turn                     int    // blocks so far
	launched                 uint64 // warps so far
	// Vacated is when a block last left.
	Vacated int64

	loadStore
	fetcher
}

// Shared is what the SMs of a GPU have in common. They run one at a time.
type Shared struct {
	Memory   port.Port
	requests port.Pool[port.Request]
	accesses port.Pool[access]
	spare    port.Pool[block]
	gather   gather
	ready    []*access
}

// New returns an empty SM.
func New(m *gpu.Model, index int, shared *Shared) (*SM, error) {
	scheduler, err := gpu.Choose("issue.scheduler", m.Issue.Scheduler, Schedulers)
	if err != nil {
		return nil, err
	}
	policy, err := gpu.Choose("l1.replacement", m.L1.Replacement, cache.Policies)
	if err != nil {
		return nil, err
	}
	s := &SM{index: index, model: m, Shared: shared, partitions: make([]Partition, m.SM.Partitions), Vacated: -port.Never}
	warps := (m.SM.MaxThreads/simt.WarpSize + m.SM.Partitions - 1) / m.SM.Partitions
	for i := range s.partitions {
		s.partitions[i].init(m, i, warps, scheduler(m))
	}
	s.policy = policy
	s.perLine = port.NewClock(m, m.SM.ClockMHz).Fraction(gpu.LineSize, m.L1.BytesPerCycle)
	return s, nil
}

// Next returns the first cycle in which s has anything to do, or port.Never.
func (s *SM) Next() int64 {
	next := int64(port.Never)
	if r := s.inbox.Front(); r != nil {
		next = r.At
	}
	for i := range s.partitions {
		next = min(next, s.partitions[i].next)
	}
	return next
}

// Run simulates s up to a cycle. It has received every response that arrives before then.
func (s *SM) Run(until int64) {
	s.horizon = until
	for now := s.Next(); now < until; now = s.Next() {
		for r := s.inbox.Front(); r != nil && r.At <= now; r = s.inbox.Front() {
			s.receive(s.inbox.Pop(), now)
		}
		for i := range s.partitions {
			if p := &s.partitions[i]; p.next <= now {
				if w := p.choose(now); w != nil {
					s.issue(w, now)
				}
			}
		}
	}
}

// Deliver gives s a response, which it takes at its time.
func (s *SM) Deliver(r *port.Request) { s.inbox.Push(r) }

// Room returns how many more blocks of l fit on s now.
func (s *SM) Room(l *Launch) int {
	limits := &s.model.SM
	room := min(l.BlocksPerSM-l.blocks[s.index], limits.MaxBlocks-len(s.blocks),
		(limits.MaxThreads/simt.WarpSize-s.warps)/l.BlockWarps, (limits.Registers-s.registers)/l.BlockRegisters)
	if l.BlockShared > 0 {
		room = min(room, (int(s.model.SharedPerSM())-s.shared)/l.BlockShared)
	}
	return room
}

// Start places a cluster, a block on each of sms, which have room. Its warps start in a given cycle.
func Start(l *Launch, c *Cluster, sms []*SM, at int64) {
	c.blocks, c.live, c.waiting, c.end = c.blocks[:0], len(sms)*l.BlockWarps, 0, at
	for rank, s := range sms {
		b := s.spare.Get()
		*b = block{sm: s, launch: l, cluster: c, slot: c.Slots[rank], warps: b.warps[:0], flights: b.flights[:0]}
		c.blocks = append(c.blocks, b)
		s.admit(b, at)
	}
	for _, b := range c.blocks {
		for _, w := range b.warps {
			b.sm.proceed(w, at)
		}
	}
}

func (s *SM) admit(b *block, at int64) {
	l := b.launch
	if l.blocks[s.index]++; l.blocks[s.index] == 1 {
		l.since[s.index] = at
	}
	if carveout := s.model.Carveout(max(l.Carveout, s.shared+l.BlockShared)); s.current != l || carveout > s.carveout {
		s.current, s.carveout = l, carveout
		s.resetCaches()
	}
	s.blocks = append(s.blocks, b)
	s.reserve(l, 1)
	s.turn++
	for i := range l.BlockWarps {
		p := s.emptiest()
		s.launched++
		w := p.add(s.launched, l.Polls)
		w.begin(b, i, at)
		b.warps = append(b.warps, w)
	}
}

// emptiest returns the partition with the fewest warps. Each block starts one further on, so that the blocks of a kernel
// whose first warp has the most work do not all load one partition.
func (s *SM) emptiest() (best *Partition) {
	for i := range s.partitions {
		if p := &s.partitions[(s.turn+i)%len(s.partitions)]; best == nil || p.count() < best.count() {
			best = p
		}
	}
	return best
}

func (s *SM) reserve(l *Launch, blocks int) {
	s.warps += blocks * l.BlockWarps
	s.registers += blocks * l.BlockRegisters
	s.shared += blocks * l.BlockShared
	l.Warps += blocks * l.BlockWarps
}

// resetCaches is what a new kernel does to an SM: the L1 is not coherent, so it forgets what it holds.
func (s *SM) resetCaches() {
	m := s.model
	size := m.L1.Size - gpu.Size(s.carveout)
	switch {
	case s.l1 == nil:
		s.l1 = cache.New[*access](size, m.L1.Ways, m.L1.MSHRs, s.policy)
		s.constants = cache.New[*access](m.Constant.Size, m.Constant.Ways, 1, cache.LRU{})
		s.code = cache.New[*access](m.Code.Size, m.Code.Ways, m.L1.MSHRs, cache.LRU{})
	case s.l1.Idle():
		s.l1.Reset(size)
	default:
		s.l1.Invalidate()
	}
	s.constants.Invalidate()
	s.prefetched, s.lastLine = 0, 0
}

// retire ends a warp that has exited and has no load on its way.
func (s *SM) retire(w *warp, now int64) {
	l, c := w.launch, w.block.cluster
	w.state = ended
	w.partition.parked |= w.bit
	l.WarpCycles += now - w.started
	if c.end, c.live = max(c.end, now+1), c.live-1; c.live == 0 {
		c.vacate(l)
	}
}

func (c *Cluster) vacate(l *Launch) {
	for _, b := range c.blocks {
		s := b.sm
		for _, w := range b.warps {
			w.partition.remove(w)
		}
		s.blocks = slices.DeleteFunc(s.blocks, func(other *block) bool { return other == b })
		s.reserve(l, -1)
		s.Vacated = max(s.Vacated, c.end)
		if l.blocks[s.index]--; l.blocks[s.index] == 0 {
			l.ActiveCycles += c.end - l.since[s.index]
		}
		b.launch, b.cluster, b.slot = nil, nil, nil
		s.spare.Put(b)
	}
	l.End, l.Ended = max(l.End, c.end), append(l.Ended, c)
}

// Evict takes the unfinished blocks of l off s, and the rest of their clusters off theirs, between calls of Run.
func (s *SM) Evict(l *Launch, now int64) {
	for {
		i := slices.IndexFunc(s.blocks, func(b *block) bool { return b.launch == l })
		if i < 0 {
			return
		}
		c := s.blocks[i].cluster
		c.end = max(c.end, now)
		for _, b := range c.blocks {
			c.end = max(c.end, b.warps[0].started)
			for _, w := range b.warps {
				if w.state != ended {
					l.WarpCycles += c.end - w.started
				}
				w.partition.abandon(w)
			}
		}
		c.vacate(l)
	}
}

// mark is a cycle, with the reason for having to wait until then. The later of two is the greater.
type mark int64

const reasonBits = 5

func markOf(cycle int64, reason stats.Counter) mark { return mark(cycle<<reasonBits) | mark(reason) }

func (m mark) cycle() int64          { return int64(m >> reasonBits) }
func (m mark) reason() stats.Counter { return stats.Counter(m & (1<<reasonBits - 1)) }
func (m mark) pending() bool         { return m.cycle() == port.Never }
