package device

import (
	"slices"
	"sync"
	"time"

	"github.com/heddle-gpu/heddle/internal/timing"
)

// This file has the host's calls in forms that never block, for a server. Each lets simulated time pass just as its
// blocking form does, and then calls a function. That function is called with the system's lock held, perhaps before
// the call returns: it must be quick, and may use no more of the system than Event.Time, Device.Err and System.Now.

// Noted is a command, and a function to call in that way once it has run or been skipped.
type Noted struct {
	Command Command // nil for one that only orders others
	Done    func(failure error)
}

// Hold is Callback for a function that is called in that way, and holds the queue until something calls resume.
type Hold struct {
	Begin func(failure error, resume func())
}

func (Noted) command() {}
func (Hold) command()  {}

func (q *Queue) newNoted(c Noted) (o *op, err error) {
	if c.Command == nil {
		o = &op{action: marker{}}
	} else if o, err = q.prepare(c.Command); err != nil {
		return nil, err
	}
	o.noted = c.Done
	return o, nil
}

// watch is a wait that no thread is in. System.mu guards it.
type watch struct {
	waiter           // for the first target, if time is simulated
	targets []ticket // all must be done
	event   *Event   // and so must this, if not nil
	polls   bool     // only its time limit ends it
	over    func()
}

func (w *watch) met() bool {
	for len(w.targets) > 0 && w.targets[0].done() {
		w.targets = w.targets[1:]
	}
	if w.ticket = (ticket{}); len(w.targets) > 0 {
		w.ticket = w.targets[0]
	}
	return !w.polls && len(w.targets) == 0 && (w.event == nil || w.event.done.Load())
}

// begin starts a watch. Its until is zero if it has no time limit.
func (s *System) begin(w *watch) {
	defer s.advertise()
	if w.met() {
		w.over()
		return
	}
	s.watches = append(s.watches, w)
	if t := s.timeline; t != nil && (w.polls || len(w.targets) > 0) {
		if w.until == 0 {
			w.until = timing.Never
		}
		w.expired = func() { s.finish(w) }
		t.attend(&w.waiter)
	}
}

// finish ends a watch, unless that has been done.
func (s *System) finish(w *watch) {
	if i := slices.Index(s.watches, w); i >= 0 {
		s.watches = slices.Delete(s.watches, i, i+1)
		w.over()
	}
}

// reviewWatches ends the watches that are met.
func (s *System) reviewWatches() {
	for i := 0; i < len(s.watches); {
		w := s.watches[i]
		if !w.met() {
			i++
			continue
		}
		if t := s.timeline; t != nil {
			t.waiters = remove(t.waiters, &w.waiter)
		}
		s.finish(w)
	}
}

// Waiting reports whether manual time should pass now, if it is to pass as it would by itself: a watch is under way,
// and no Hold has just begun; or else the host has long been silent, and may be watching memory.
func (s *System) Waiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.timeline
	switch {
	case t == nil:
		return len(s.watches) > 0
	case s.now()-t.heldAt < untimedPatience && slices.ContainsFunc(s.running(), (*op).holds):
		return false
	case len(s.watches) > 0 || t.unattended && !s.idle():
		return true
	case s.now()-t.heardAt > t.patience:
		if t.heardAt = s.now(); t.hostMaySpin() {
			t.goUnattended()
		}
	}
	return false
}

func (o *op) holds() bool {
	c, _ := o.action.(callback)
	return c.begin != nil
}

// Post is Submit. Unless it fails, it calls accepted when Submit would have returned. A copy's source is never set
// aside, and must stay as it is.
func (q *Queue) Post(c Command, accepted func()) error {
	o, err := q.prepare(c)
	if err != nil {
		return err
	}
	if noted, ok := c.(Noted); ok {
		c = noted.Command
	}
	s := q.device.system
	s.mu.Lock()
	defer s.mu.Unlock()
	copied, _ := c.(Copy)
	eager := copied.Snapshot && q.unhindered()
	if err := q.enqueue(o); err != nil {
		return err
	}
	switch done, depth := q.completed.Load(), q.depth; {
	case eager:
		s.begin(&watch{targets: []ticket{{q, q.submitted}}, over: accepted})
	case q.submitted-done >= q.depth:
		s.beginBounded(&watch{targets: []ticket{{q, q.submitted - q.depth/2}}, over: func() {
			q.deepenIfStuck(done, depth)
			accepted()
		}})
	default:
		accepted()
		s.advertise()
	}
	return nil
}

func (s *System) beginBounded(w *watch) {
	if t := s.timeline; t != nil {
		w.until = t.now.Load() + t.cycles(boundedWait)
	} else {
		time.AfterFunc(depthPatience, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.finish(w)
		})
	}
	s.begin(w)
}

// Start is Run. Unless it fails, it calls done.
func (q *Queue) Start(c Command, done func(failure error)) error {
	o, err := q.prepare(c)
	if err != nil {
		return err
	}
	s := q.device.system
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := q.enqueue(o); err != nil {
		return err
	}
	s.begin(&watch{targets: []ticket{{q, q.submitted}}, over: func() {
		s.order.waitedFor(q.finished)
		q.device.Flush()
		done(q.report())
	}})
	return nil
}

// Watch is Wait, or Done for any other mode.
func (q *Queue) Watch(mode WaitMode, done func(over bool, failure error)) {
	d, s := q.device, q.device.system
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &watch{over: func() {
		if mode != Block && slices.ContainsFunc(d.busy, q.covers) {
			done(false, nil)
			return
		}
		s.order.waitedForQueue(q)
		d.Flush()
		done(true, q.report())
	}}
	if mode == Block {
		w.targets = d.tails(q.covers)
	} else if slices.ContainsFunc(d.busy, q.covers) {
		s.makePoll(w)
	}
	s.begin(w)
}

func (s *System) makePoll(w *watch) {
	if t := s.timeline; t != nil {
		w.polls, w.until = true, t.now.Load()+t.cycles(pollQuantum)
	}
}

// Watch is Wait, Done or Time.
func (e *Event) Watch(mode WaitMode, done func(over bool, failure error)) {
	s := e.system
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &watch{over: func() {
		if !e.done.Load() {
			done(false, nil)
			return
		}
		if mode != Peek {
			s.order.waitedFor(e.past)
			s.flush()
		}
		done(true, e.err)
	}}
	switch {
	case e.done.Load():
	case mode == Poll:
		s.makePoll(w)
	case mode == Block && e.recorded.queue != nil:
		w.targets = []ticket{e.recorded}
	case mode == Block:
		w.event = e
	}
	s.begin(w)
}

// Watch is Synchronize.
func (d *Device) Watch(done func(failure error)) {
	s := d.system
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin(&watch{targets: d.tails(anyQueue), over: func() {
		s.order.waitedFor(d.history.finished)
		d.Flush()
		done(d.Err())
	}})
}

// Abort does what Reset begins with. Once it has called done, Reset does not wait.
func (d *Device) Abort(done func()) {
	s := d.system
	s.mu.Lock()
	defer s.mu.Unlock()
	d.fail(ErrReset)
	s.begin(&watch{targets: d.tails(anyQueue), over: done})
}

// Retire does the same for Unload.
func (m *Module) Retire(done func()) {
	s := m.device.system
	s.mu.Lock()
	defer s.mu.Unlock()
	m.retired = true
	s.begin(&watch{targets: m.device.tails(m.inUseBy), over: done})
}

// Attend lets simulated time pass, as if the host were waiting for something, until stop is called.
func (s *System) Attend() (stop func()) {
	t := s.timeline
	if t == nil {
		return func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &waiter{until: timing.Never, expired: func() {}}
	t.attend(w)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.waiters = remove(t.waiters, w)
	}
}

// Overtake lets simulated time pass the Holds that it now stands still for.
func (s *System) Overtake() {
	t := s.timeline
	if t == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.running() {
		if o.holds() {
			t.untimed = remove(t.untimed, o.ticket)
			for _, z := range o.queue.sleepers {
				close(z.wake) // each looks again at what it waits for
			}
			o.queue.sleepers = nil
		}
	}
}

// Lend calls a function that submits work, and then does that work on this thread if it is small, since waking a worker
// would take longer. The work may last all the same, and so working is called before it, with a function that has
// workers join in.
func (s *System) Lend(submit func(), working func(callHelp func())) {
	const mostThreads = 4
	c := &s.cores
	s.mu.Lock()
	c.watchers++ // so that no worker is woken
	s.mu.Unlock()
	callHelp := sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.watchers--
		s.advertise()
	})
	defer callHelp()
	submit()
	s.mu.Lock()
	defer s.mu.Unlock()
	small := func() bool { return c.ready.only() != nil && c.ready.first.wanted() <= mostThreads }
	if !small() || c.seats != c.count {
		return
	}
	defer s.advertise() // help may have been called already, and the last turn may have started more work
	working(callHelp)
	for small() && c.next() != nil && !s.turn(c.ready.first) {
		continue
	}
}

// Timed reports whether time is simulated.
func (s *System) Timed() bool { return s.timeline != nil }

// Idle reports whether no queue has work. It is no wait, and no poll.
func (s *System) Idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.idle()
}

func (s *System) idle() bool {
	return !slices.ContainsFunc(s.devices, func(d *Device) bool { return len(d.busy) > 0 })
}
