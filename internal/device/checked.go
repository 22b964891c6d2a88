package device

import (
	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/check/clock"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// ordering works out, for the checker, which commands the program has ordered. Only what it asked for counts: a command
// that merely happened to be over before another began is not ordered with it. All host threads count as one.
//
// System.mu guards it. Its methods do nothing on nil, which is what a system without a checker has.
type ordering struct {
	checker  *checks.Checker
	host     *clock.Clock // what the host has waited for
	finished *clock.Clock // on any device
	begun    *clock.Clock // likewise
	queues   uint64
	pending  int // ops
}

// history is the part of the ordering that a queue or a device keeps.
type history struct {
	finished *clock.Clock // the commands that are over, and all that they followed
	blocking *clock.Clock // of a device: likewise, for its blocking queues
	id       uint64       // of a queue, once it is used
	nested   bool         // of a queue: a kernel or a branch feeds it
}

func (s *System) openChecker(opts checks.Options, devices int) memory.Watcher {
	opts.Log = s.log
	s.order = &ordering{checker: checks.New(opts, devices)}
	return s.order.checker
}

// Checker returns the checker of a system that was opened with one, or nil.
func (s *System) Checker() *checks.Checker {
	if s.order == nil {
		return nil
	}
	return s.order.checker
}

func (o *op) order() checks.Order {
	return checks.Order{Queue: o.queue.id, Number: o.number, Past: o.past}
}

// after orders o after some finished commands.
func (o *op) after(past *clock.Clock) { o.past = o.past.Join(past) }

func (r *ordering) admit(o *op) {
	if r == nil {
		return
	}
	q, d := o.queue, o.queue.device
	if r.pending++; q.id == 0 {
		r.queues++
		q.id = r.queues
	}
	o.after(r.host)
	switch {
	case q.nested: // where in its parent it was launched is not known, so it follows all that has begun
		o.after(r.begun)
	case q == d.legacy:
		o.after(d.history.blocking)
	case q.blocking:
		o.after(d.legacy.finished)
	}
}

func (r *ordering) start(o *op) {
	if r == nil {
		return
	}
	o.after(o.queue.finished)
	r.begun = r.begun.With(o.queue.id, o.number)
	if _, ok := o.action.(callback); ok { // it may tell the host
		r.waitedFor(o.past)
	}
}

func (r *ordering) retire(o *op) {
	if r == nil {
		return
	}
	switch a := o.action.(type) {
	case valueWait, *branch: // what these waited for is not known
		o.after(r.finished)
	case *family:
		if a.begat {
			o.after(r.finished)
		}
	}
	q, d := o.queue, &o.queue.device.history
	o.past = o.past.With(q.id, o.number)
	q.finished, d.finished, r.finished = o.past, d.finished.Join(o.past), r.finished.Join(o.past)
	if q.blocking {
		d.blocking = d.blocking.Join(o.past)
	}
	for _, f := range o.followers {
		f.after(o.past)
	}
	r.pending--
}

// waitedFor says that the host knows some commands to be over.
func (r *ordering) waitedFor(past *clock.Clock) {
	if r == nil {
		return
	}
	if r.host = r.host.Join(past); r.pending == 0 {
		r.checker.Settle(r.host)
	}
}

// waitedForQueue says that the host has seen Queue.Wait's work end.
func (r *ordering) waitedForQueue(q *Queue) {
	if r.waitedFor(q.finished); q == q.device.legacy {
		r.waitedFor(q.device.history.blocking)
	}
}

// sawEvent is waitedFor for a caller that does not hold System.mu.
func (s *System) sawEvent(e *Event) {
	s.knowledge.sawEvent(e)
	if s.order != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.order.waitedFor(e.past)
	}
}

// nestedQueue makes a queue for what a kernel or a branch launches.
func (d *Device) nestedQueue() *Queue {
	q := d.NewQueue(QueueOptions{})
	q.nested = true
	return q
}

// newLane makes a queue for f's children. Those of a kernel follow that kernel, and not one another.
func (f *family) newLane() *Queue {
	q := f.queue.device.nestedQueue()
	if launcher := f.queue.head; f.parent != nil && launcher != nil && f.queue.device.system.order != nil {
		q.nested, q.finished = false, launcher.past.With(f.queue.id, launcher.number)
	}
	return q
}

func (b box) checked(e Extent) checks.Box {
	return checks.Box{Addr: b.addr, Width: e.Width, Height: e.Height, Depth: e.Depth, Pitch: b.pitch, SlicePitch: b.slicePitch}
}

// Recycle tells the checker, if there is one, that at this point of q a pool takes back the allocation at addr or, if
// live is set, gives it out again.
func (q *Queue) Recycle(addr uint64, live bool) {
	s, hint := q.device.system, HintRecycle
	if live {
		hint = HintReuse
	}
	s.hint(hint, addr, 0, q)
	if c := s.Checker(); c != nil {
		_ = q.submit(&op{action: recycling{addr, live, c.Caller()}}) // after a failure there is nothing to check
	}
}

// RecycleNow is Recycle for an allocation that a pool takes back at once.
func (s *System) RecycleNow(addr uint64) {
	s.hint(HintRecycleNow, addr, 0, nil)
	if c := s.Checker(); c != nil {
		c.Recycle(addr, false, c.Caller())
	}
}

// unwatched lays memory out as for a checker.
type unwatched struct{}

func (unwatched) Allocated(memory.Allocation) {}
func (unwatched) Freed(memory.Allocation)     {}

type recycling struct {
	addr   uint64
	live   bool
	caller *checks.Stack
}

func (r recycling) start(o *op, _ error) bool {
	o.queue.device.system.Checker().Recycle(r.addr, r.live, r.caller)
	return true
}

// SetSource tells any checker or simulation what m was compiled from. It must be called before m's kernels are used.
func (m *Module) SetSource(source checks.Source) {
	m.source = source
	if r := m.device.system.remote; r != nil {
		r.Annotate(m, nil, &source)
	}
}

// BadFree tells the checker, if there is one, that the client tried to free an address that it may not.
func (s *System) BadFree(addr uint64) {
	s.hint(HintBadFree, addr, 0, nil)
	if c := s.Checker(); c != nil {
		c.BadFree(addr)
	}
}

// BadTransfer tells the checker, if there is one, that the client tried to copy or fill bytes that no allocation holds.
func (s *System) BadTransfer(addr, size uint64) {
	s.hint(HintBadTransfer, addr, size, nil)
	if c := s.Checker(); c != nil {
		c.BadTransfer(addr, size)
	}
}

// HostWrote tells the checker, if there is one, that the client may have written device memory directly.
func (s *System) HostWrote(addr, size uint64) {
	s.hint(HintHostWrote, addr, size, nil)
	if c := s.Checker(); c != nil {
		c.Written(addr, size)
	}
}
