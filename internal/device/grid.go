package device

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/simt"
)

const (
	// A batch of blocks should last between these two: long enough to hide its cost, short enough to balance the cores.
	shortBatch = 2 * time.Microsecond
	longBatch  = time.Millisecond
	// A launch that polls stands aside for the host at intervals that grow between these two. Polling looks the same as
	// useful work between grid barriers, so it never sleeps.
	firstPause = 50 * time.Microsecond
	lastPause  = 2 * time.Millisecond
)

// grid schedules the units of one launch: its blocks or, if it has them, its clusters. Threads claim them in order.
//
// A unit that polls is parked, and the parked units are resumed in sweeps, in order. When a whole sweep ends none, and
// no new unit is still at work, they may be waiting for units that have not begun: as many again are then started,
// up to what the GPU could hold.
type grid struct {
	op
	launch          simt.Launch
	fewParams       [256]byte
	variant         *variant
	session         *session
	workspace       *workspace
	cooperative     bool
	contained       bool
	sharedArguments []checks.SharedArgument
	caller          *checks.Stack
	claimed         atomic.Uint64 // the next unit, or more than end
	end             uint64

	// Guarded by System.mu.
	resident         int // runners with a unit, parked or running
	maxResident      int
	working          int       // running runners that have not polled
	sweep            []*runner // the parked that this sweep has yet to resume, last first
	swept            []*runner // and the rest
	quota            int       // how many units may start before the sweep goes on
	progressed       bool      // a unit has ended since the sweep began
	pause, nextPause time.Duration
	failure          error // of a contained launch
	stoppedAt        []simt.Position
}

func (g *grid) admit(*op) error {
	k := g.variant.kernel
	if !k.module.Loaded() {
		return ErrUnloaded
	}
	g.launch.ID = k.module.device.launches.Add(1)
	return nil
}

func (g *grid) start(o *op, failure error) bool {
	if failure != nil {
		return true
	}
	d := o.queue.device
	if g.workspace != nil {
		clear(g.workspace.Bytes())
	}
	g.maxResident = d.system.cores.count
	if g.variant.code.yields {
		g.maxResident = max(residentBlocks(d.gpu, &g.launch)/int(g.launch.Cluster.Count()), 1)
	}
	if c := d.system.Checker(); c != nil {
		c.Launch(o.order(), &g.launch, g.variant.code.checked, d.ordinal, g.sharedArguments, g.caller)
	}
	d.system.cores.add(o, g)
	return false
}

func (g *grid) interrupt(*op) { g.launch.Stop.Store(1) }

// contain stops a contained launch after a fault, and reports the first.
func (g *grid) contain(err error) {
	if g.failure == nil {
		g.failure = err
		g.queue.device.system.log.printf("heddle: %v", err)
	}
	g.launch.Stop.Store(1)
}

func (g *grid) stopping() bool { return g.launch.Stop.Load() != 0 }

func (g *grid) unclaimed() uint64 { return g.end - min(g.claimed.Load(), g.end) }

func (g *grid) parked() int { return len(g.sweep) + len(g.swept) }

// startable returns how many more runners could start now.
func (g *grid) startable() int {
	if g.stopping() {
		return 0
	}
	return int(min(g.unclaimed(), uint64(g.maxResident-g.resident)))
}

func (g *grid) over() bool { return g.resident == 0 && (g.stopping() || g.unclaimed() == 0) }

func (g *grid) wanted() int {
	if g.over() {
		return 1 // it was stopped between turns, and a thread must end it
	}
	return g.startable() + g.parked()
}

func (g *grid) work() (bool, error) {
	switch {
	case g.startable() > 0 && (g.parked() == 0 || g.quota > 0 || g.cooperative):
		g.startRunner()
	case g.parked() > 0:
		g.resumeParked()
	}
	return g.over(), g.failure
}

func (g *grid) startRunner() {
	exe := g.variant.current.Load()
	first, end := g.claim(exe.unitTime())
	g.quota = max(g.quota-1, 0)
	g.resident++
	g.working++
	var r *runner
	var status simt.Status
	err := g.queue.device.system.unlocked("running a kernel", func() (err error) {
		r = exe.runner()
		status, err = g.runBatches(r, first, end)
		return err
	})
	g.working--
	g.settle(r, status, err)
}

// claim takes the next batch of units, given the time that one takes if that is known. The batch may be empty.
func (g *grid) claim(unitTime time.Duration) (first, end uint64) {
	size := uint64(1)
	if left := g.unclaimed(); left > 4 && unitTime > 0 && !g.variant.code.yields && g.launch.Cluster == single {
		// Batches shrink towards the end, so that the cores finish together.
		fair := min(left/uint64(2*g.queue.device.system.cores.count), uint64(longBatch/unitTime))
		size = max(fair, min(left/4, uint64(shortBatch/unitTime)), 1)
	}
	end = g.claimed.Add(size)
	return min(end-size, g.end), min(end, g.end)
}

// runBatches runs batch after batch until there are no more, one does not finish, the turn ends or the engine changes.
func (g *grid) runBatches(r *runner, first, end uint64) (status simt.Status, err error) {
	s, exe := g.queue.device.system, r.executable
	unitTime, began := exe.unitTime(), s.now()
	if v := g.variant; unitTime == 0 && v.undecided.Load() {
		defer time.AfterFunc(v.worth(), v.startCompiling).Stop() // the very first block may be a long one
	}
	for now := began; first < end; first, end = g.claim(unitTime) {
		r.begin(&g.launch, first, end)
		status, err = r.resume(g.variant.code.yields)
		elapsed := s.now() - now
		now += elapsed
		if status == simt.Done {
			// The estimate falls slowly, so that a few empty blocks do not make the next batch huge.
			unitTime = max(elapsed/time.Duration(end-first), unitTime/2, 1)
		}
		g.variant.account(elapsed, unitTime, g.unclaimed())
		if err != nil || status != simt.Done || end == g.end || now-began > turnTime || g.stopping() || g.variant.current.Load() != exe {
			break
		}
	}
	exe.nanoseconds.Store(int64(unitTime))
	return status, err
}

func (g *grid) resumeParked() {
	if len(g.sweep) == 0 {
		g.beginSweep()
	}
	r := g.sweep[len(g.sweep)-1]
	g.sweep = g.sweep[:len(g.sweep)-1]
	s := g.queue.device.system
	now := s.now()
	pause := now > g.nextPause && g.pause > 0
	if now > g.nextPause {
		g.pause = min(max(2*g.pause, firstPause), lastPause)
		g.nextPause = now + g.pause
	}
	status := simt.Stopped
	err := s.unlocked("running a kernel", func() (err error) {
		if g.stopping() {
			return nil
		}
		status, err = r.resume(true)
		g.variant.account(s.now()-now, 0, 0)
		if status == simt.Polling && pause {
			s.cores.standAside()
		}
		return err
	})
	g.settle(r, status, err)
}

func (g *grid) beginSweep() {
	g.sweep, g.swept = g.swept, g.sweep
	slices.SortFunc(g.sweep, func(a, b *runner) int { return cmp.Compare(b.unit, a.unit) })
	if g.quota = 0; !g.progressed && g.working == 0 {
		g.quota = len(g.sweep)
	}
	g.progressed = false
}

// settle deals with a runner at the end of its turn. One that did not finish cleanly is never used again.
func (g *grid) settle(r *runner, status simt.Status, err error) {
	d := g.queue.device
	if err == nil && status == simt.Polling {
		g.swept = append(g.swept, r)
		return
	}
	g.resident--
	switch {
	case err != nil && g.contained:
		g.contain(err)
	case err != nil:
		if d.Err() == nil {
			d.system.log.printf("heddle: %v", err)
		}
		d.fail(err)
	case status == simt.Done:
		g.progressed = true
		r.executable.runners.Put(r)
	case errors.Is(d.Err(), ErrHalted):
		g.stoppedAt = append(g.stoppedAt, r.where()...)
	}
}
