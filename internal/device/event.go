package device

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/heddle-gpu/heddle/internal/check/clock"
)

// Event is a moment that happens once: when a queue reaches its Record, or when the host calls Complete.
// A CUDA event is the Event of its latest record.
type Event struct {
	system *System
	done   atomic.Bool
	// Set before done.
	err  error
	at   time.Duration
	past *clock.Clock // see ordering

	// Guarded by System.mu.
	recorded ticket
	waiting  []*op
	signal   chan struct{} // for hosts that wait before it is recorded

	// Guarded by knowledge.mu.
	mark mark
	seen bool

	// Remote is what the system's Remote calls it. Nothing else uses it.
	Remote uint64
}

// NewEvent makes an event that has not happened.
func (s *System) NewEvent() *Event { return &Event{system: s} }

// Record submits the Record of a new event.
func (q *Queue) Record() (*Event, error) {
	e := q.device.system.NewEvent()
	if err := q.Submit(Record{e}); err != nil {
		return nil, err
	}
	return e, nil
}

// Done reports whether e has happened, and if so whether the work before it failed.
func (e *Event) Done() (bool, error) {
	if e.system.remote != nil {
		e.fetch(Poll)
	}
	e.system.poll(func() bool { return !e.done.Load() })
	if !e.done.Load() {
		e.system.cores.hurry()
		return false, nil
	}
	e.system.sawEvent(e)
	return true, e.err
}

// Time returns when e happened, since the system was opened, if it has.
func (e *Event) Time() (time.Duration, bool) {
	if r := e.system.remote; r != nil {
		e.fetch(Peek)
		r.SawClock()
	}
	if !e.done.Load() {
		return 0, false
	}
	return e.at, true
}

// Wait waits for e, and returns the failure of the work before it.
func (e *Event) Wait() error {
	s := e.system
	if s.remote != nil {
		e.fetch(Block)
		s.sawEvent(e)
		return e.err
	}
	s.mu.Lock()
	if e.recorded.queue != nil {
		s.await(e.recorded, forever)
	}
	if e.done.Load() {
		s.mu.Unlock()
	} else {
		if e.signal == nil {
			e.signal = make(chan struct{})
		}
		s.mu.Unlock()
		<-e.signal
	}
	s.sawEvent(e)
	s.flush()
	return e.err
}

// Complete makes an event happen from the host, as a failure if failure is not nil. It must not have been recorded.
func (e *Event) Complete(failure error) (err error) {
	if r := e.system.remote; r != nil {
		err = r.Complete(e, failure, nil)
	} else {
		err = e.completeHere(failure)
	}
	if err == nil {
		e.system.knowledge.sawEvent(e)
	}
	return err
}

func (e *Event) completeHere(failure error) error {
	e.system.mu.Lock()
	defer e.system.mu.Unlock()
	if err := e.checkUnused(); err != nil {
		return err
	}
	if r := e.system.order; r != nil {
		e.past = r.host
	}
	e.complete(failure)
	e.system.reviewWatches()
	e.system.advertise()
	return nil
}

func (e *Event) checkUnused() error {
	if e.recorded.queue != nil || e.done.Load() {
		return fmt.Errorf("%w: the event was already recorded or completed", ErrInvalidValue)
	}
	return nil
}

func (e *Event) complete(failure error) {
	e.err, e.at = failure, e.system.eventTime()
	e.done.Store(true)
	if e.signal != nil {
		close(e.signal)
	}
	waiting := e.waiting
	e.waiting = nil
	for _, o := range waiting {
		e.release(o)
		e.system.end(o, nil)
	}
}

// release passes e's failure on to a queue that waited for it. A device's own sticky error needs no passing, and must
// not outlive a reset.
func (e *Event) release(o *op) {
	o.after(e.past)
	if q := o.queue; q.status() == nil {
		q.failure = e.err
	}
}

func (q *Queue) newEventOp(e *Event, a action) (*op, error) {
	if e == nil || e.system != q.device.system {
		return nil, fmt.Errorf("%w: the event is not one of this system's", ErrInvalidValue)
	}
	return &op{action: a}, nil
}

type record struct{ *Event }

func (r record) admit(o *op) error {
	if err := r.checkUnused(); err != nil {
		return err
	}
	r.recorded = o.ticket
	return nil
}

func (r record) start(o *op, failure error) bool {
	r.past = o.past
	r.complete(failure)
	return true
}

type eventWait struct{ *Event }

func (w eventWait) start(o *op, failure error) bool {
	switch {
	case failure != nil:
	case w.done.Load():
		w.release(o)
	default:
		w.waiting = append(w.waiting, o)
		return false
	}
	return true
}

func (w eventWait) interrupt(o *op) {
	w.waiting = remove(w.waiting, o)
	w.system.end(o, nil)
}
