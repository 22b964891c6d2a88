package device

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/check/clock"
)

// ticket names a command by its place in a queue.
type ticket struct {
	queue  *Queue
	number uint64 // from 1
}

func (t ticket) done() bool { return t.queue.completed.Load() >= t.number }

// op is a command on its way through a queue. System.mu guards it, and is held around every method here.
type op struct {
	ticket
	action    action
	next      *op
	state     opState
	blockers  int       // the unfinished ops of other queues that it follows
	followers []*op     // the reverse
	ready     readyTask // with a task while it needs cores

	noted       func(failure error) // see Noted
	submittedAt int64               // in simulated cycles
	past        *clock.Clock        // see ordering
}

type opState uint8

const (
	queued opState = iota
	started
	ended
)

// action is what an op does.
type action interface {
	// start is called in the op's turn, with the failure that should skip it, if any. It must be quick.
	// It reports whether the op is over; if not, something must call System.end later.
	start(o *op, failure error) (over bool)
}

// admitted is an action with a last check, made as it enters the queue.
type admitted interface{ admit(o *op) error }

// interruptible is an action that can end early once its device has a sticky error.
type interruptible interface{ interrupt(o *op) }

func (o *op) follow(earlier *op) {
	o.blockers++
	earlier.followers = append(earlier.followers, o)
}

// end finishes an op that was started, and starts what waited for it.
func (s *System) end(o *op, err error) {
	s.retire(o, err)
	s.advance(o.queue)
}

// advance starts every op that can start in q, and in the queues that this frees in turn.
// It keeps a list, where recursion would be as deep as a chain of events is long.
func (s *System) advance(q *Queue) {
	c := &s.cores
	c.stirred = append(c.stirred, q)
	if c.advancing {
		return
	}
	c.advancing = true
	for n := len(c.stirred); n > 0; n = len(c.stirred) {
		q, c.stirred[n-1], c.stirred = c.stirred[n-1], nil, c.stirred[:n-1]
		for o := q.head; o != nil && o.state == queued && o.blockers == 0; o = q.head {
			s.order.start(o)
			if o.state = started; s.timeline != nil && s.timeline.take(o) {
				break
			}
			if o.action.start(o, q.status()) {
				s.retire(o, nil)
			}
		}
	}
	c.advancing = false
}

func (s *System) retire(o *op, err error) {
	q := o.queue
	s.order.retire(o)
	q.failure = cmp.Or(q.failure, err)
	q.head, o.next, o.state = o.next, nil, ended
	q.completed.Store(o.number)
	if q.head == nil {
		q.tail, q.depth = nil, usualDepth
		q.device.rest(q)
		if q.closed {
			q.dropWorkspace()
		}
	}
	for _, f := range o.followers {
		if f.blockers--; f.blockers == 0 {
			s.cores.stirred = append(s.cores.stirred, f.queue)
		}
	}
	if o.noted != nil {
		q.device.Flush()
		o.noted(q.status())
	}
	q.wakeSleepers()
	s.reviewWatches()
}

// rest takes a queue out of the busy ones, in a time that does not depend on how many they are.
func (d *Device) rest(q *Queue) {
	last := len(d.busy) - 1
	moved := d.busy[last]
	d.busy[q.busyAt], moved.busyAt = moved, q.busyAt
	d.busy[last], d.busy = nil, d.busy[:last]
}

func remove[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// endAfter runs slow on a goroutine of its own, and then ends o with its error.
func (o *op) endAfter(doing string, slow func() error) {
	go func() {
		var err error
		defer func() {
			s := o.queue.device.system
			s.mu.Lock()
			defer s.mu.Unlock()
			s.end(o, err)
			s.advertise()
		}()
		defer recoverInto(&err, doing)
		err = slow()
	}()
}
