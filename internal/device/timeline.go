package device

import (
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/timing"
)

// Simulated nanoseconds that the host's calls let pass.
const (
	pollQuantum = 2_000
	boundedWait = 20_000_000 // in place of any deadline in real time
)

// Real time after which simulated time passes although nobody has asked for that.
const (
	// hostPatience is for a host that may be spinning on memory. It halves each time that it runs out.
	hostPatience, leastPatience = 2 * time.Second, 5 * time.Millisecond
	// untimedPatience is for a callback or an untimed kernel that may be waiting for other work.
	untimedPatience = 500 * time.Millisecond
)

// timeline runs a system's commands in simulated time, which passes only while the host waits. A command starts and
// ends at a point of that time whatever the host's speed, and so cycles repeat. System.mu guards it, except for what
// only the goroutine that drives it touches.
type timeline struct {
	timing.Options
	system  *System
	now     atomic.Int64
	stirred atomic.Bool // the driver has something new to look at
	wake    chan struct{}
	closed  bool
	driving bool // the goroutine exists

	due      []*op    // their turn has come
	untimed  []ticket // they run in real time, while simulated time stands still
	branches []ticket // each has a goroutine that waits as a host does
	waiters  []*waiter

	patience   time.Duration
	unattended bool // time passes until the host is heard from
	running    bool // the driver is in the GPUs, and so kernels may submit
	checkHosts bool
	patient    bool          // the host never spins
	heardAt    time.Duration // in real time: the host's last submit
	heldAt     time.Duration // and the start of the last Hold
	hostThread int
	streams    int

	// The driver's own.
	gpus    []*timing.GPU
	held    map[*op]struct{} // by the GPUs
	values  []*op            // waits for values in memory
	limited []bool           // by device: a limit has been reached
}

// waiter is a thread that waits for a command or, if it has no ticket, polls.
type waiter struct {
	ticket
	until    int64
	released chan struct{}
	expired  func() // in place of released, for a watch
}

func (w *waiter) release() {
	if w.expired != nil {
		w.expired()
	} else {
		close(w.released)
	}
}

func (w *waiter) satisfied() bool { return w.queue != nil && w.done() }

func newTimeline(s *System, opts Options) (*timeline, error) {
	t := &timeline{
		Options: *opts.Timing, system: s, wake: make(chan struct{}, 1), patience: hostPatience,
		checkHosts: opts.SharedAddresses || opts.Client == Threads, patient: opts.Client == Script,
		held: map[*op]struct{}{}, limited: make([]bool, len(s.devices)),
	}
	if t.Memory == nil {
		t.Memory = timing.NewMemory
	}
	return t, t.makeGPUs()
}

func (t *timeline) makeGPUs() error {
	t.gpus = nil
	for _, d := range t.system.devices {
		below, err := t.Memory(d.gpu)
		if err != nil {
			return err
		}
		g, err := timing.New(d.gpu, below)
		if err != nil {
			return err
		}
		t.gpus = append(t.gpus, g)
	}
	return nil
}

func (t *timeline) cycles(nanoseconds int64) int64 {
	return t.system.devices[0].gpu.Cycles(nanoseconds)
}

// eventTime is the clock of events.
func (s *System) eventTime() time.Duration {
	if t := s.timeline; t != nil {
		return time.Duration(s.devices[0].gpu.Nanoseconds(t.now.Load()))
	}
	return s.now()
}

// Now returns the time that an event would have if it happened now.
func (s *System) Now() time.Duration {
	if s.remote != nil {
		return s.remote.Now()
	}
	return s.eventTime()
}

// admit notes when an op is submitted, and by whom.
func (t *timeline) admit(o *op) {
	o.submittedAt = t.now.Load()
	if t.running || len(t.branches) > 0 || t.system.cores.advancing { // the device's own doing
		return
	}
	if t.unattended = false; t.Manual {
		t.heardAt = t.system.now()
	}
	if thread := unix.Gettid(); t.checkHosts && thread != t.hostThread {
		if t.hostThread != 0 {
			t.Recorder.Unrepeatable("several host threads submitted work")
		}
		t.hostThread = thread
	}
}

// take keeps an op whose turn has come for the driver, unless it is one that takes no time.
func (t *timeline) take(o *op) bool {
	switch o.action.(type) {
	case record, eventWait, valueWrite, deferredFree, marker, *family, continuation:
		return false
	}
	if o.queue.status() != nil {
		return false
	}
	t.due = append(t.due, o)
	t.stir()
	return true
}

func (t *timeline) stir() {
	if !t.driving && !t.Manual {
		t.driving = true
		t.system.cores.exited.Go(t.drive)
	}
	t.stirred.Store(true)
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// await is System.await in simulated time.
func (t *timeline) await(awaited ticket, deadline time.Duration) {
	until := int64(timing.Never)
	if deadline != forever {
		until = t.now.Load() + t.cycles(boundedWait)
	}
	if t.Manual && awaited.queue.device.Err() != nil { // it is being reset or closed, and nobody may tick again
		for !awaited.done() && t.turn(timing.Never) {
			continue
		}
	}
	if !awaited.done() {
		t.wait(&waiter{ticket: awaited, until: until})
	}
}

// poll lets a little simulated time pass, for a host that asks after work that is unfinished.
func (s *System) poll(unfinished func() bool) {
	if t := s.timeline; t != nil && !t.Manual {
		s.mu.Lock()
		defer s.mu.Unlock()
		if unfinished() {
			t.wait(&waiter{until: t.now.Load() + t.cycles(pollQuantum)})
		}
	}
}

func (t *timeline) attend(w *waiter) {
	t.waiters, t.unattended = append(t.waiters, w), false
	t.stir()
}

func (t *timeline) wait(w *waiter) {
	s := t.system
	var done chan struct{}
	if w.released = make(chan struct{}); w.queue != nil {
		done = make(chan struct{})
		w.queue.sleepers = append(w.queue.sleepers, sleeper{w.number, done})
	}
	t.attend(w)
	s.mu.Unlock()
	select {
	case <-done:
	case <-w.released:
	}
	s.mu.Lock()
	t.waiters = remove(t.waiters, w)
}

// demand releases the waiters whose time is up or, if nothing can happen, that have a limit. It returns the cycle up to
// which the rest want time to pass, which is now if they do not.
func (t *timeline) demand(stuck bool) int64 {
	now, until := t.now.Load(), int64(timing.Never)
	t.branches = slices.DeleteFunc(t.branches, ticket.done)
	t.waiters = slices.DeleteFunc(t.waiters, func(w *waiter) bool {
		over := w.satisfied() || w.until <= now || stuck && w.until != timing.Never
		if over {
			w.release()
		} else {
			until = min(until, w.until)
		}
		return over
	})
	if t.unattended && len(t.waiters) >= len(t.branches) || len(t.waiters) > len(t.branches) {
		return until
	}
	return now
}

// drive is the goroutine that makes time pass.
func (t *timeline) drive() {
	s := t.system
	s.mu.Lock()
	defer s.mu.Unlock()
	for !t.closed {
		t.stirred.Store(false)
		until := t.demand(false)
		switch {
		case until == t.now.Load():
			if t.idle(t.patience) && t.hostMaySpin() {
				t.goUnattended()
			}
		case !t.turn(until):
			t.demand(true)
			t.unattended = t.unattended && len(t.values) > 0
			t.idle(leastPatience / 10) // memory may change, and nobody says so
		}
	}
	t.demand(true)
}

func (t *timeline) goUnattended() {
	t.Recorder.Unrepeatable("the host left work running without waiting or polling, and may have been watching memory")
	t.unattended, t.patience = true, max(t.patience/2, leastPatience)
}

// close ends the driver, if there is one.
func (t *timeline) close() {
	if t != nil {
		t.system.mu.Lock()
		defer t.system.mu.Unlock()
		t.closed = true
		t.stir()
	}
}

// idle sleeps until the driver is stirred, and reports whether it ran out of time first.
func (t *timeline) idle(limit time.Duration) (timedOut bool) {
	t.system.advertise()
	t.system.mu.Unlock()
	defer t.system.mu.Lock()
	select {
	case <-t.wake:
		return false
	case <-time.After(limit):
		return true
	}
}

// hostMaySpin reports whether there is work, and a way for the host to see it end without calling the device.
func (t *timeline) hostMaySpin() bool {
	if t.patient || len(t.due)+len(t.held)+len(t.values) == 0 {
		return false
	}
	for _, d := range t.system.devices {
		for _, q := range d.busy {
			for o := q.head; o != nil; o = o.next {
				if _, ok := o.action.(callback); ok {
					return true
				}
			}
		}
	}
	return slices.ContainsFunc(t.system.space.Allocations(), func(a memory.Allocation) bool {
		return a.Kind != memory.Device && a.Kind != memory.Module
	})
}

// Tick lets simulated time pass on a system whose timing is manual, and returns the cycle that it has reached.
// It waits only for callbacks and untimed launches. One goroutine at a time may call it.
func (s *System) Tick(cycles int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.timeline
	until := t.now.Load() + cycles
	for t.now.Load() < until {
		if t.stirred.Store(false); !t.turn(until) {
			t.now.Store(until)
		}
	}
	t.demand(false)
	return until
}
