package check

import (
	"slices"
	"time"

	"github.com/heddle-gpu/heddle/internal/check/clock"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// slot is the interpreter's slot, with what the checker knows of its block.
type slot struct {
	*interp.Slot
	checker   *Checker
	kernel    *Kernel
	watch     interp.Watch
	launch    *launch
	task      *Task
	next, end uint64 // the blocks that have yet to start

	shared     []*region // in order of offset
	lastShared *region
	local      *region // thread t's frame starts at t*Launch.LocalSize()
	warps      []warp
	timeline
	barriers

	changed   bool   // memory, in this turn
	idleSince uint64 // Checker.progress, when it began to poll in vain
	idleTurns int
	calling   struct {
		*operation
		warp  *warp
		lane  int
		alone bool // the service has no other lanes
	}

	// Scratch space.
	current        access
	operands       simt.Lanes
	values         [3]simt.Lanes
	scratch, given shade
}

// warp is what the checker knows of a warp.
type warp struct {
	index int
	lanes uint32 // that it started with
	knowledge
	registers
	postponed []postponed
	upperHalf uint32 // the lanes whose 16-bit atomic is on the upper half of its word

	// lastStore holds the number of each lane's last store since it was at a barrier, for the lanes in stored.
	lastStore [simt.WarpSize]int32
	stored    uint32
	arrived   uint32 // at a barrier of the whole block
}

func (w *warp) thread(lane int) int { return w.index*simt.WarpSize + lane }

// NewSlot implements simt.Program.
func (k *Kernel) NewSlot() simt.Slot {
	s := &slot{Slot: k.program.Slot(), checker: k.checker, kernel: k}
	s.watch = interp.Watch{Watcher: s, Stops: k.stops, Watched: k.watched}
	s.Watch(&s.watch)
	s.Block().Opened, s.Block().Touched = s.opened, s.touched
	return s
}

// Begin implements simt.Slot.
func (s *slot) Begin(l *simt.Launch, first, end uint64) {
	s.checker.mu.Lock()
	defer s.checker.mu.Unlock()
	if checked := l.Services.(*launch); checked != s.launch {
		s.launch, s.task, checked.slots[s.Block()] = checked, checked.task, s
		s.layOut(l)
	}
	s.next, s.end = first, end
	s.startBlock(l)
}

// layOut makes the regions of a block's own memory, unless those of the last launch will do.
func (s *slot) layOut(l *simt.Launch) {
	variables := slices.Concat(s.kernel.shared, s.task.arrays)
	if !slices.EqualFunc(s.shared, variables, func(r *region, v lower.SharedVariable) bool { return r.start == v.Offset && r.size == v.Size }) {
		s.shared = nil
		for _, v := range variables {
			s.shared = append(s.shared, &region{
				start: v.Offset, size: v.Size, shadow: newShadow(v.Offset, v.Size), space: "shared", name: variableName(v.Name), onChip: true,
			})
		}
	}
	s.lastShared = s.shared[0]
	if size := uint64(l.LocalSize()) * l.Block.Count(); s.local == nil || s.local.size != size {
		s.local = &region{size: size, shadow: newShadow(0, size), space: "local", onChip: true}
	}
	if len(s.warps) != l.Warps() {
		s.warps = make([]warp, l.Warps())
	}
}

func (s *slot) startBlock(l *simt.Launch) {
	s.Slot.Begin(l, s.next, s.next+1)
	s.timeline = timeline{owner: ownerOf(s.task, s.next), cluster: ownerOf(s.task, clusterOf(l, s.next))}
	s.now = s.checker.takeStamps(s.owner)
	s.first, s.run, s.floor = s.now, s.now, s.now
	s.next++
	s.barriers, s.watch.Closely = barriers{}, 0
	s.checker.noteProgress()
	for _, r := range s.shared {
		r.undefine(r.size)
		r.flags = nil
	}
	s.local.undefine(s.local.size)
	for i := range s.warps {
		w := &s.warps[i]
		w.index, w.lanes, w.postponed, w.stored, w.arrived = i, l.WarpLanes(i), w.postponed[:0], 0, 0
		w.knowledge.reset()
		w.registers.reset()
	}
}

// clusterOf returns the number of the first block of a block's cluster.
func clusterOf(l *simt.Launch, block uint64) uint64 {
	at, shape := l.Grid.At(block), l.Cluster
	return block - (uint64(at.Z%shape.Z)*uint64(l.Grid.Y)+uint64(at.Y%shape.Y))*uint64(l.Grid.X) - uint64(at.X%shape.X)
}

// Resume implements simt.Slot.
func (s *slot) Resume() (simt.Status, error) {
	for {
		if status, err := s.turn(); err != nil || status != simt.Done || s.next == s.end {
			return status, err
		}
		s.Begin(s.Block().Launch, s.next, s.end)
	}
}

func (s *slot) turn() (simt.Status, error) {
	c := s.checker
	c.mu.Lock()
	defer c.unlock()
	c.running = s.task
	var began time.Time
	if s.changed = false; s.kernel.polls {
		began = time.Now()
	}
	status, err := s.Slot.Resume()
	switch {
	case err != nil:
		s.reportFault(err)
	case status == simt.Blocked && s.Block().Cluster == nil:
		s.reportDeadlock("threads wait for one another at barriers or warp operations")
	case status != simt.Polling || s.changed:
		c.noteProgress()
	case s.kernel.polls:
		if s.isStuck(time.Since(began)) {
			s.reportDeadlock("threads poll for a change that nothing makes")
			return status, simt.NewDeadlock(s.kernel.f, s.Where())
		}
	}
	return status, err
}

func (s *slot) act(o *operation, w *warp, lane int) act {
	return act{site: s.kernel.siteOf(o), block: s.Block().Index, thread: s.Block().Thread(w.thread(lane))}
}

// truth returns the lanes in which a predicate holds.
func (s *slot) truth(w *warp, v ir.Value) (lanes uint32) {
	s.Read(w.index, v, &s.operands)
	for lane, bit := range &s.operands {
		lanes |= uint32(bit) << lane
	}
	return lanes
}

// Before implements interp.Watcher.
func (s *slot) Before(n int32, r *interp.Record) (skipped uint32) {
	o, w := &s.kernel.ops[n], &s.warps[r.Warp]
	if o.uses != nil && len(w.postponed) > 0 {
		s.consume(w, o, r.Lanes)
	}
	switch o.Op {
	case ir.Load, ir.Store, ir.Atomic:
		return s.access(w, n, r)
	case ir.Fence:
		s.resolveDoubts(w, n, r.Lanes)
		s.fence(w, o, r.Lanes)
	case ir.Barrier, ir.BarrierArrive:
		s.resolveDoubts(w, n, r.Lanes)
		s.arrive(w, n, r.Lanes)
	case ir.BarrierWait:
		s.await(w, o, r.Lanes)
	case ir.Service:
		s.calling.operation, s.calling.warp, s.calling.lane = o, w, simt.FirstLane(r.Lanes)
	case ir.WarpSync, ir.Shuffle, ir.Ballot, ir.Match, ir.Reduce, ir.Transpose, ir.Product:
		return 0 // see Met
	}
	if o.role == halfPlace {
		s.noteHalves(w, o, r.Lanes)
	}
	if w.tainted > 0 {
		s.propagate(w, o, r.Lanes)
	}
	return 0
}

func (s *slot) noteHalves(w *warp, o *operation, lanes uint32) {
	s.Read(w.index, o.Args[0], &s.operands)
	w.upperHalf &^= lanes
	for lane := range simt.EachLane(lanes) {
		w.upperHalf |= uint32(s.operands[lane]>>1&1) << lane
	}
}

// joiner remembers its last result, since the lanes of a warp mostly join the same clocks.
type joiner struct{ a, b, both *clock.Clock }

func (j *joiner) join(a, b *clock.Clock) *clock.Clock {
	if a != j.a || b != j.b {
		j.a, j.b, j.both = a, b, a.Join(b)
	}
	return j.both
}
