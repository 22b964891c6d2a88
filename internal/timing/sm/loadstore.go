package sm

import (
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/cache"
	"github.com/heddle-gpu/heddle/internal/timing/machine"
	"github.com/heddle-gpu/heddle/internal/timing/port"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const fractionBits = port.FractionBits

// loadStore is the pipeline that all of an SM's partitions share for shared memory and the L1.
type loadStore struct {
	free     port.Time
	perLine  port.Time // to move a line's worth of bytes
	l1       *cache.Cache[*access]
	policy   cache.Policy
	inFlight int // requests

	// Transactions that wait, in order, for a way, a miss-status register or room in the crossbar.
	backlog []waitingTransaction
	served  int
}

type waitingTransaction struct {
	transaction
	access *access
}

// access is an instruction whose transactions are on their way, or an instruction fetch.
type access struct {
	warp      *warp
	launch    *Launch
	instr     *machine.Instr // nil for a fetch
	count     *stats.Counters
	issued    int64
	start     int64 // when its transactions reach the L1
	done      int64 // of those that have ended
	latency   int64 // from a transaction's end
	lanes     int64
	copy      int64 // its number, if it is asynchronous
	remaining int
	reason    stats.Counter
	store     bool // nothing waits for it but fences and the kernel's end
}

// occupy takes the pipeline for a time, and returns the last cycle of that.
func (s *SM) occupy(w *warp, in *machine.Instr, now int64, length port.Time) int64 {
	start := max(s.free, port.TimeOf(now))
	s.free = start + length
	w.launch.End = max(w.launch.End, s.free.Cycle()) // no warp waits for a store to shared memory
	w.partition.enqueue(start.Cycle(), now+int64(min(in.Interval, int32(s.model.Pipeline.LoadStore.Interval))))
	return max(start.Cycle(), s.free.Cycle()-1)
}

// access times what has been gathered.
func (s *SM) access(w *warp, now int64) {
	g := &s.gather
	in := g.instr
	g.instr = nil
	a := s.accesses.Get()
	*a = access{
		warp: w, launch: w.launch, instr: in, count: &w.launch.Counters[in.Line], issued: now, lanes: g.lanes,
		latency: int64(s.model.L1.Latency), remaining: 1, reason: stats.StallGlobal,
	}
	if length := s.sharedTime(a) + s.l1Time(a); length > 0 {
		a.start = s.occupy(w, in, now, length)
	}
	switch {
	case in.Unit == machine.Texture:
		a.latency, a.reason = int64(in.Latency), stats.StallTexture
		a.done = max(now, a.start) + a.latency
	case len(g.transactions) == 0:
		a.done, a.reason = a.start+int64(s.model.Shared.Latency), stats.StallShared
	}
	if g.remote {
		a.done += int64(s.model.Issue.ClusterLatency)
	}
	if len(g.constants) > 0 {
		s.readConstants(a, now)
	}
	s.begin(w, a)
	for i := range g.transactions {
		a.remaining++
		if t := &g.transactions[i]; len(s.backlog) > 0 || !s.lookUp(t, a, now) {
			s.backlog = append(s.backlog, waitingTransaction{*t, a})
			w.partition.backlog(1, now)
		}
	}
	if in.Acquire {
		s.l1.Invalidate()
	}
	s.complete(a, a.done, now)
}

func (s *SM) sharedTime(a *access) port.Time {
	g := &s.gather
	cycles := g.sharedCycles + (g.sharedBytes+gpu.LineSize-1)/gpu.LineSize
	if cycles > 0 {
		a.count[stats.SharedRequests]++
		a.count[stats.SharedCycles] += cycles
		a.count[stats.SharedBankConflicts] += g.conflicts
	}
	return port.TimeOf(cycles)
}

// l1Time returns how long the L1 needs for its tags, its sectors or the lanes' bytes, whichever is the longest.
func (s *SM) l1Time(a *access) port.Time {
	g := &s.gather
	if len(g.transactions) == 0 {
		return 0
	}
	var sectors int64
	a.store = a.instr.Kind != machine.AsyncCopy
	for i := range g.transactions {
		t := &g.transactions[i]
		sectors += port.Count(t.sectors)
		a.store = a.store && (t.kind == port.Write || t.kind == port.Reduce)
	}
	tags := (len(g.transactions) + s.model.L1.TagsPerCycle - 1) / s.model.L1.TagsPerCycle
	length := max(port.TimeOf(int64(tags)), s.perLine*port.Time(max(sectors*gpu.SectorSize, g.bytes))/gpu.LineSize)
	a.count[stats.GlobalRequests]++
	a.count[stats.GlobalSectors] += sectors
	a.count[stats.GlobalBytes] += g.bytes
	a.count[stats.L1Cycles] += length.Cycle()
	return length
}

// begin notes who will wait for an access.
func (s *SM) begin(w *warp, a *access) {
	g, in := &s.gather, a.instr
	if a.store {
		w.stores++
		w.launch.Stores++
	} else {
		w.loads++
		w.write(in, markOf(port.Never, a.reason))
	}
	if in.Kind == machine.AsyncCopy {
		a.copy, w.inFlight = w.issued, append(w.inFlight, w.issued)
		w.issued++
	}
	switch {
	case in.Release:
		w.await = machine.Fence
	case !g.hasBarrier:
	case in.Kind == machine.AwaitBarrier:
		w.await, w.barrier = machine.AwaitBarrier, g.barrier
	default:
		w.bindCopies(g.barrier)
	}
}

// complete ends a part of an access in the cycle done.
func (s *SM) complete(a *access, done, now int64) {
	a.done = max(a.done, done)
	if a.remaining--; a.remaining > 0 {
		return
	}
	w := a.warp
	switch {
	case w == nil: // a prefetch
	case a.instr == nil:
		if w.state == fetching {
			w.floor = max(w.floor, markOf(now, stats.StallFetch))
			s.schedule(w, now)
		}
	case a.store:
		w.stores--
		a.launch.Stores--
		a.launch.End = max(a.launch.End, a.done)
		s.resume(w, a, now)
	case w.state != abandoned:
		w.loads--
		w.write(a.instr, markOf(a.done, a.reason))
		if a.instr.Kind == machine.AsyncCopy {
			s.land(w, a, now)
		}
		s.resume(w, a, now)
	}
	*a = access{}
	s.accesses.Put(a)
}

func (s *SM) resume(w *warp, a *access, now int64) {
	a.count[stats.ThreadLatency] += a.lanes * max(a.done-a.issued, 0)
	switch {
	case w.state == operands && !a.store, w.state == awaiting:
		s.schedule(w, now)
	case w.state == draining && w.loads == 0 && !a.store:
		s.finish(w, now)
	}
}
