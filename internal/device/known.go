package device

import (
	"slices"
	"sync"
)

// maxEdges bounds the waits between queues that are remembered. To forget one only makes the host know less.
const maxEdges = 256

// knowledge works out which commands the host knows to be over, because it has waited for them or for what follows
// them. Unlike what really is over, that is the same on every GPU and engine. Pools decide by it, and stream-ordered
// frees take effect by it, and so a program's commands and addresses are the same whether it is simulated or recorded.
//
// Its methods do nothing on nil, which is what a system has whose work is done here and in real time.
type knowledge struct {
	system *System

	mu       sync.Mutex
	last     uint64 // numbers the client's commands, in all queues
	entering int    // commands that are being submitted
	edges    []edge
	duties   []duty
	working  map[*Queue]mark // the last command of each that uses memory, until it is known
}

// mark stands for a command that the client submitted.
type mark struct {
	queue  *Queue
	number uint64
	reach
}

// reach says what else is over once a command is: those that it follows, up to these numbers. They fall short of its own
// if other threads submitted meanwhile, whose commands may have come after it.
type reach struct{ ownQueue, otherQueues uint64 }

// edge says that one command waits for another.
type edge struct{ waiter, awaited mark }

// duty is something to do once a command is known to be over.
type duty struct {
	mark
	do func()
}

// level is the part of the knowledge that a queue or a device keeps: the numbers up to which commands are known.
type level struct {
	known    uint64
	blocking uint64 // of a device: for its blocking queues
	last     mark   // of a queue
}

func (m mark) known() bool {
	q := m.queue
	return q != nil && (m.number <= max(q.level.known, q.device.level.known) || q.blocking && m.number <= q.device.level.blocking)
}

// position returns the number of the last command so far.
func (k *knowledge) position() uint64 {
	if k == nil {
		return 0
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.last
}

// enter is position for a command that is about to be submitted. A call of submitted must follow.
func (k *knowledge) enter() uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.entering++
	return k.last
}

// submitted notes a command that has entered q since enter returned before, or nil if it was refused.
func (k *knowledge) submitted(q *Queue, c Command, before uint64, known func()) mark {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.entering--; c == nil {
		return mark{}
	}
	k.last++
	m := mark{q, k.last, reach{before, before}}
	if before+1 == k.last {
		m.otherQueues = k.last
	}
	if q.level.last.number <= before {
		m.ownQueue = k.last
	}
	q.level.last = m
	if known != nil {
		k.duties = append(k.duties, duty{m, known})
	}
	k.note(c, m)
	return m
}

func (k *knowledge) note(command Command, m mark) {
	switch c := command.(type) {
	case Record:
		c.Event.mark = m
	case Wait:
		if awaited := c.Event.mark; awaited.queue != nil && !awaited.known() {
			k.edges = append(k.edges[max(len(k.edges)-maxEdges, 0):], edge{m, awaited})
		}
	case Free:
		if a, ok := k.system.space.Lookup(c.Addr); ok {
			k.duties = append(k.duties, duty{m, func() {
				if now, ok := k.system.space.Lookup(a.Addr); ok && now.ID == a.ID { // a reset may have been first
					_, _ = k.system.space.Free(a.Addr)
				}
			}})
		}
	case Launch, Copy, Fill, WriteValue, WaitValue, Branch:
		if k.system.remote != nil {
			put(&k.working, m.queue, m)
		}
	case Graph:
		for _, step := range c.Steps {
			k.note(step.Command, m)
		}
	}
}

// learn runs a function that raises some levels, and draws the consequences.
func (k *knowledge) learn(raise func()) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	raise()
	for _, e := range slices.Backward(k.edges) {
		if e.waiter.known() {
			e.awaited.queue.raise(e.awaited.reach)
		}
	}
	k.edges = slices.DeleteFunc(k.edges, func(e edge) bool { return e.waiter.known() || e.awaited.known() })
	k.duties = slices.DeleteFunc(k.duties, func(d duty) bool {
		due := d.known()
		if due {
			d.do()
		}
		return due
	})
	for q, m := range k.working {
		if !m.known() {
			break // it matters only whether any is left, and there may be thousands
		}
		delete(k.working, q)
	}
	if r := k.system.remote; r != nil && len(k.working) == 0 && k.entering == 0 {
		r.Settled()
	}
}

// raise says that a command of q is over.
func (q *Queue) raise(r reach) {
	d := q.device
	if q.level.known = max(q.level.known, r.ownQueue); q == d.legacy {
		d.level.blocking = max(d.level.blocking, r.otherQueues)
	} else if q.blocking {
		d.legacy.level.known = max(d.legacy.level.known, r.otherQueues)
	}
}

// submit is Queue.Submit, or Queue.Run, for a system that has knowledge.
func (k *knowledge) submit(q *Queue, c Command, wait bool) (err error) {
	var entered Command
	var known func()
	defer func(before uint64) { // also after a panic on a bad pointer
		if m := k.submitted(q, entered, before, known); wait && entered != nil {
			k.learn(func() { q.raise(m.reach) })
		}
	}(k.enter())
	switch _, frees := c.(Free); {
	case k.system.remote != nil:
		known, err = q.forward(c, wait)
	case wait:
		err = q.run(c)
	case frees: // which is a duty
		if err = q.Check(c); err == nil {
			err = q.submit(&op{action: marker{}})
		}
	default:
		err = q.dispatch(c)
	}
	if err == nil {
		entered = c
	}
	return err
}

// sawQueue follows a wait for q that began at a position.
func (k *knowledge) sawQueue(q *Queue, position uint64) {
	k.learn(func() {
		r := reach{position, position}
		if last := q.level.last; q != q.device.legacy && last.number <= position {
			r.otherQueues = last.otherQueues
		} else if q != q.device.legacy {
			r.otherQueues = 0
		}
		q.raise(r)
	})
}

func (k *knowledge) sawDevice(d *Device, position uint64) {
	k.learn(func() { d.level.known = max(d.level.known, position) })
}

func (k *knowledge) sawEvent(e *Event) {
	k.learn(func() {
		if e.seen = true; e.mark.queue != nil {
			e.mark.queue.raise(e.mark.reach)
		}
	})
}

// Known reports whether e has happened for sure, and lets no time pass. An API decides by it, where it has a choice:
// on a system that is timed or remote, the answer does not depend on how fast the work is.
func (e *Event) Known() bool {
	k := e.system.knowledge
	if k == nil {
		return e.done.Load()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return e.seen || e.mark.known()
}
