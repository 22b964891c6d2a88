package sm

import (
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/machine"
	"github.com/heddle-gpu/heddle/internal/timing/port"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const (
	// Every fairnessPeriod issues, a warp that has been ready for longer than starved cycles becomes overdue. It goes
	// first once its unit is free, whatever the policy, so that warps that spin on a lock cannot shut out the one that holds it.
	fairnessPeriod = 256
	starved        = 4096
)

// Partition is a sub-core: a scheduler, its warps, its register banks and its pipelines. Masks have a bit for each
// place for a warp.
type Partition struct {
	next     int64  // the first cycle in which it might issue
	ready    uint64 // their operands are there
	timed    uint64 // they will be ready at a known time
	wakeAt   int64  // the earliest of those
	overdue  uint64 // the starved warp, if any
	busy     uint32 // a bit for each unit that may not be free
	picks    uint32
	slotFree int64 // of the issue slot, which queued operand reads may hold up
	unused   int64 // the first cycle that no counter has yet
	wants    [machine.UnitCount]uint64
	unitFree [machine.UnitCount]int64

	index     int
	scheduler Scheduler
	due       []int64 // by place
	ages      []uint64
	warps     []*warp
	occupied  uint64
	parked    uint64
	polling   uint64 // their kernels have loops that wait for other threads

	banksBusy int64 // until when some bank has reads queued
	bankFree  [16]int64

	// The cycles in which its latest instructions leave the load/store pipeline's queue, as a ring.
	queued     []int64
	oldest     int
	backlogged int // its transactions that wait for the L1
}

func (p *Partition) init(m *gpu.Model, index, warps int, scheduler Scheduler) {
	*p = Partition{
		index: index, next: port.Never, wakeAt: port.Never, scheduler: scheduler, parked: ^uint64(0),
		due: make([]int64, warps), ages: make([]uint64, warps), warps: make([]*warp, warps),
		queued: make([]int64, m.Issue.MemoryQueue),
	}
}

// Age returns a number that is less for a warp that came to the SM earlier.
func (p *Partition) Age(place int) uint64 { return p.ages[place] }

// Parked returns the places that are empty, or whose warps wait for memory or a barrier.
func (p *Partition) Parked() uint64 { return p.parked }

// Oldest returns the place, of those in a mask that is not empty, whose warp came first.
func (p *Partition) Oldest(places uint64) int {
	oldest := bits.TrailingZeros64(places)
	for places &= places - 1; places != 0; places &= places - 1 {
		if i := bits.TrailingZeros64(places); p.ages[i] < p.ages[oldest] {
			oldest = i
		}
	}
	return oldest
}

func (p *Partition) count() int { return bits.OnesCount64(p.occupied) }

func (p *Partition) add(age uint64, polls bool) *warp {
	place := bits.TrailingZeros64(^p.occupied)
	if p.warps[place] == nil {
		p.warps[place] = &warp{partition: p, place: place, bit: 1 << place}
	}
	p.occupied |= 1 << place
	if polls {
		p.polling |= 1 << place
	}
	p.ages[place] = age
	return p.warps[place]
}

func (p *Partition) remove(w *warp) {
	p.occupied, p.polling, p.overdue = p.occupied&^w.bit, p.polling&^w.bit, p.overdue&^w.bit
	w.block, w.launch, w.slot = nil, nil, nil
}

// abandon forgets a warp whose accesses may still be on their way.
func (p *Partition) abandon(w *warp) {
	p.ready, p.timed, p.parked = p.ready&^w.bit, p.timed&^w.bit, p.parked|w.bit
	for unit := range p.wants {
		p.wants[unit] &^= w.bit
	}
	w.state, p.warps[w.place] = abandoned, nil
}

// offer makes a warp ready for a unit from a cycle on.
func (p *Partition) offer(w *warp, unit machine.Unit, due int64) {
	p.due[w.place], p.wakeAt = due, min(p.wakeAt, due)
	p.timed, p.parked = p.timed|w.bit, p.parked&^w.bit
	p.wants[unit] |= w.bit
	p.next = min(p.next, max(due, p.slotFree, p.unitFree[unit]))
}

func (p *Partition) wake(now int64) {
	p.wakeAt = port.Never
	for rest := p.timed; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		if due := p.due[i]; due <= now {
			p.ready |= 1 << i
		} else {
			p.wakeAt = min(p.wakeAt, due)
		}
	}
	p.timed &^= p.ready
}

// choose returns the warp that issues now. If none can, it notes when to look again.
func (p *Partition) choose(now int64) *warp {
	if p.wakeAt <= now {
		p.wake(now)
	}
	eligible, next := p.ready, p.wakeAt
	for rest := p.busy; rest != 0; rest &= rest - 1 {
		unit := bits.TrailingZeros32(rest)
		if free := p.unitFree[unit]; free <= now {
			p.busy &^= 1 << unit
		} else if held := p.wants[unit] & eligible; held != 0 {
			eligible, next = eligible&^held, min(next, free)
		}
	}
	if p.overdue != 0 {
		eligible &^= p.rivals()
	}
	if eligible == 0 {
		p.next = next
		return nil
	}
	if p.picks++; p.picks%fairnessPeriod == 0 {
		p.overdue = p.longestWaiting(eligible, now)
	}
	if eligible&p.overdue != 0 {
		eligible, p.overdue = p.overdue, 0
	}
	w := p.warps[p.scheduler.Pick(p, eligible)]
	p.ready &^= w.bit
	if p.slotFree, p.next = now+1, now+1; p.ready == 0 {
		p.next = p.wakeAt
	}
	return w
}

// rivals returns the warps that could keep the overdue one's unit busy without waiting for it. The three that reach
// memory are free at different times, but fill the same queues.
func (p *Partition) rivals() uint64 {
	if memory := p.wants[machine.Texture] | p.wants[machine.Shared] | p.wants[machine.Global]; memory&p.overdue != 0 {
		return memory &^ p.overdue
	}
	return 0
}

func (p *Partition) longestWaiting(among uint64, now int64) (bit uint64) {
	if p.polling != 0 { // a loop may keep in step with fairnessPeriod, and have a unit busy each time
		among = p.ready
	}
	since := now - starved
	for rest := among; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros64(rest); p.due[i] < since {
			since, bit = p.due[i], 1<<i
		}
	}
	return bit
}

// blame counts the issue slots since the last that was used against the warp that uses this one: first for what it
// waited for, and then for the pipeline that it found busy.
func (p *Partition) blame(w *warp, unit machine.Unit, now int64, count *stats.Counters) {
	if from := max(p.unused, w.started); from < now {
		due := min(max(w.due.cycle(), from), now)
		count[w.due.reason()] += due - from
		reason := stats.StallPipeline
		if unit == machine.Shared || unit == machine.Global {
			reason = stats.StallMemoryQueue
		}
		if p.unitFree[unit] < now {
			reason = stats.StallRegisterBank
		}
		count[reason] += now - due
	}
	p.unused = now + 1
}

// collect reads an instruction's operands, and returns the cycles by which banks delay it.
func (p *Partition) collect(in *machine.Instr, now int64, collectors int) int64 {
	done := now + 1
	for bank, reads := 0, in.Reads; reads != 0; bank, reads = bank+1, reads>>4 {
		if cycles := int64(reads & 15); cycles != 0 {
			p.bankFree[bank] = max(p.bankFree[bank], now) + cycles
			done = max(done, p.bankFree[bank])
		}
	}
	p.banksBusy = max(p.banksBusy, done)
	p.slotFree = max(p.slotFree, done+1-int64(collectors))
	p.next = max(p.next, p.slotFree)
	return done - now - 1
}

func (p *Partition) hold(unit machine.Unit, until int64) {
	p.unitFree[unit] = until
	p.busy |= 1 << unit
}

// enqueue notes when an instruction will leave the load/store pipeline's queue, which is full until the oldest has.
func (p *Partition) enqueue(leaves, free int64) {
	p.queued[p.oldest] = leaves
	if p.oldest++; p.oldest == len(p.queued) {
		p.oldest = 0
	}
	p.hold(machine.Shared, max(free, p.queued[p.oldest], p.unitFree[machine.Shared]))
	if p.backlogged == 0 {
		p.hold(machine.Global, p.unitFree[machine.Shared])
	}
}

// backlog counts transactions that have to wait for the L1, or no longer do. While any does, no more are issued.
func (p *Partition) backlog(change int, now int64) {
	if p.backlogged += change; p.backlogged > 0 {
		p.hold(machine.Global, port.Never)
		p.hold(machine.Texture, port.Never)
		return
	}
	p.hold(machine.Global, max(now, p.unitFree[machine.Shared]))
	p.hold(machine.Texture, now)
	p.next = min(p.next, max(now, p.slotFree))
}
