package device

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// usualDepth is how many commands a queue holds before Submit waits for it, so that memory stays flat.
	usualDepth = 2048
	// depthPatience is how long Submit waits for a full queue that does not move, which may be waiting for the caller.
	depthPatience = 20 * time.Millisecond
)

// QueueOptions configures a Queue.
type QueueOptions struct {
	// Blocking orders the queue with the device's legacy queue, as CUDA orders streams with the default stream:
	// a command in either waits for all earlier commands of the other.
	Blocking bool
}

// Queue runs commands in order, and independently of other queues.
//
// A failure that is not sticky, such as a wait for a failed event, skips the commands that follow it, and fails their
// events, until Wait, Run or Done has reported it.
type Queue struct {
	device    *Device
	blocking  bool
	completed atomic.Uint64 // the number of the last finished command
	polled    atomic.Uint64 // and of the last that a poll has found unfinished

	// Guarded by System.mu.
	head, tail *op
	busyAt     int // its index in Device.busy, while it has a head
	submitted  uint64
	depth      uint64
	failure    error
	sleepers   []sleeper
	workspace  *workspace
	closed     bool
	stream     int // its number in the results of a simulation, from 1
	history

	level level // guarded by knowledge.mu
	// Remote is what the system's Remote calls it. Nothing else uses it.
	Remote uint64
}

// NewQueue makes a queue.
func (d *Device) NewQueue(opts QueueOptions) *Queue {
	return &Queue{device: d, blocking: opts.Blocking, depth: usualDepth}
}

// LegacyQueue returns the queue that blocking queues are ordered with. It is never closed.
func (d *Device) LegacyQueue() *Queue { return d.legacy }

// Device returns the device that q belongs to.
func (q *Queue) Device() *Device { return q.device }

// Submit checks a command and queues it. It does not wait for it.
func (q *Queue) Submit(c Command) error {
	if k := q.device.system.knowledge; k != nil {
		return k.submit(q, c, false)
	}
	return q.dispatch(c)
}

func (q *Queue) dispatch(c Command) error {
	if c, ok := c.(Copy); ok && c.Snapshot {
		return q.submitSnapshot(c)
	}
	o, err := q.prepare(c)
	if err != nil {
		return err
	}
	return q.submit(o)
}

func (q *Queue) submit(o *op) error {
	s := q.device.system
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := q.enqueue(o); err != nil {
		return err
	}
	if done, depth := q.completed.Load(), q.depth; q.submitted-done >= depth {
		s.await(ticket{q, q.submitted - q.depth/2}, s.now()+depthPatience)
		q.deepenIfStuck(done, depth)
	}
	s.advertise()
	return nil
}

// deepenIfStuck follows a wait for room, and takes the queue's state from before it.
func (q *Queue) deepenIfStuck(done, depth uint64) {
	if q.completed.Load() == done {
		q.depth = 2 * depth
	}
}

// Run submits a command and waits for it. It costs less than Submit and Wait.
func (q *Queue) Run(c Command) error {
	if k := q.device.system.knowledge; k != nil {
		return k.submit(q, c, true)
	}
	return q.run(c)
}

func (q *Queue) run(c Command) error {
	o, err := q.prepare(c)
	if err != nil {
		return err
	}
	s := q.device.system
	s.mu.Lock()
	if err = q.enqueue(o); err == nil {
		s.await(o.ticket, forever)
		s.order.waitedFor(q.finished)
		err = q.report()
	}
	s.mu.Unlock()
	q.device.Flush()
	return err
}

// Wait waits for everything submitted so far. On the legacy queue it waits for the blocking queues too.
func (q *Queue) Wait() error {
	d := q.device
	defer d.system.knowledge.sawQueue(q, d.system.knowledge.position())
	if r := d.system.remote; r != nil {
		_, err := r.WaitQueue(q, Block)
		return err
	}
	d.system.mu.Lock()
	if q == d.legacy {
		d.awaitQueues(q.covers)
	} else {
		d.system.await(ticket{q, q.submitted}, forever)
	}
	d.system.order.waitedForQueue(q)
	err := q.report()
	d.system.mu.Unlock()
	d.Flush()
	return err
}

// Done reports whether Wait would return at once, and if so with what.
func (q *Queue) Done() (bool, error) {
	k := q.device.system.knowledge
	position := k.position()
	over, err := q.poll()
	if over {
		k.sawQueue(q, position)
	}
	return over, err
}

func (q *Queue) poll() (bool, error) {
	d := q.device
	if r := d.system.remote; r != nil {
		return r.WaitQueue(q, Poll)
	}
	d.system.poll(func() bool { return slices.ContainsFunc(d.busy, q.covers) })
	d.system.cores.hurry()
	if q.completed.Load() < q.polled.Load() { // a host that spins here must not keep the lock from the workers
		return false, nil
	}
	d.system.mu.Lock()
	defer d.system.mu.Unlock()
	if slices.ContainsFunc(d.busy, q.covers) {
		q.polled.Store(q.submitted)
		return false, nil
	}
	d.system.order.waitedForQueue(q)
	return true, q.report()
}

// Idle reports whether Run would do its command at once, with no other work to wait for, on any device.
// It is false if time is simulated or the work is remote.
func (q *Queue) Idle() bool {
	s := q.device.system
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.knowledge == nil && q.status() == nil && q.unhindered() && s.cores.ready.first == nil
}

// covers reports whether waiting for q includes waiting for other.
func (q *Queue) covers(other *Queue) bool {
	return other == q || q == q.device.legacy && other.blocking
}

// follows reports whether a new command of q waits for those now in other.
func (q *Queue) follows(other *Queue) bool {
	return other != q && (q.covers(other) || other.covers(q))
}

// status returns the error that q's next command would be skipped with.
func (q *Queue) status() error { return cmp.Or(q.device.Err(), q.failure) }

func (q *Queue) report() error {
	err := q.status()
	q.failure = nil
	return err
}

// Close refuses further commands. Those already submitted still run.
func (q *Queue) Close() {
	d := q.device
	if q == d.legacy {
		return
	}
	if r := d.system.remote; r != nil {
		r.CloseQueue(q)
	}
	d.system.mu.Lock()
	defer d.system.mu.Unlock()
	q.close()
}

func (q *Queue) close() {
	q.closed = true
	if q.head == nil {
		q.dropWorkspace()
	}
}

// enqueue adds an op, and starts it if nothing is in its way. The caller must then advertise or await.
func (q *Queue) enqueue(o *op) error {
	d := q.device
	if q.closed {
		return ErrClosed
	}
	if err := d.Err(); err != nil {
		return err
	}
	o.ticket = ticket{q, q.submitted + 1}
	if a, ok := o.action.(admitted); ok {
		if err := a.admit(o); err != nil {
			return err
		}
	}
	q.submitted++
	d.system.order.admit(o)
	if t := d.system.timeline; t != nil {
		t.admit(o)
	}
	if q == d.legacy {
		for _, other := range d.busy {
			if q.follows(other) {
				o.follow(other.tail)
			}
		}
	} else if q.blocking && d.legacy.tail != nil {
		o.follow(d.legacy.tail)
	}
	if q.tail != nil {
		q.tail.next, q.tail = o, o
		return nil
	}
	q.head, q.tail = o, o
	d.busy, q.busyAt = append(d.busy, q), len(d.busy)
	d.system.advance(q)
	return nil
}

// unhindered reports whether a new command of q would start at once.
func (q *Queue) unhindered() bool {
	return q.head == nil && !slices.ContainsFunc(q.device.busy, q.follows)
}

// submitSnapshot copies at once if nothing is in the way, and otherwise sets the source aside.
func (q *Queue) submitSnapshot(c Copy) error {
	o, err := q.prepare(c)
	if err != nil {
		return err
	}
	s := q.device.system
	s.mu.Lock()
	if q.unhindered() {
		defer s.mu.Unlock()
		if err := q.enqueue(o); err != nil {
			return err
		}
		s.await(o.ticket, forever)
		return nil
	}
	s.mu.Unlock()
	o.action.(*transfer).setSourceAside()
	return q.submit(o)
}
