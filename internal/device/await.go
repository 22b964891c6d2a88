package device

import (
	"math"
	"slices"
	"time"
)

const (
	forever = time.Duration(math.MaxInt64)
	// hostSpin is how long a waiting host thread with nothing to do spins before it sleeps.
	hostSpin = 100 * time.Microsecond
)

type sleeper struct {
	number uint64
	wake   chan struct{}
}

// await returns once a command is done, or at a deadline on the system's clock. Meanwhile the caller works on that
// command and those before it, but on no others, which might keep it for longer than it has to wait.
// The caller holds System.mu, which await releases at times.
func (s *System) await(t ticket, deadline time.Duration) {
	if s.timeline != nil {
		s.timeline.await(t, deadline)
		return
	}
	c := &s.cores
	for !t.done() && (deadline == forever || s.now() < deadline) {
		if head := &t.queue.head.ready; head.task != nil && c.seats > 0 && head.wanted() > 0 {
			// A task that lasts may be waiting for another, which only a worker would run.
			if over := s.turn(head); over || c.ready.only() != nil {
				continue
			}
		} else if s.spin(t.queue) {
			continue
		}
		s.sleep(t, deadline)
	}
	s.advertise()
}

// spin waits briefly for q's running command to end, if there is a core to spare, and reports whether it did.
func (s *System) spin(q *Queue) (moved bool) {
	c := &s.cores
	if c.seats <= 0 || c.maxWatchers == 0 {
		return false
	}
	s.advertise()
	current := q.head.ticket
	c.watchers++
	s.mu.Unlock()
	for limit := s.now() + hostSpin; !current.done() && s.now() < limit; {
		continue
	}
	s.mu.Lock()
	c.watchers--
	return current.done()
}

func (s *System) sleep(t ticket, deadline time.Duration) {
	if t.done() {
		return
	}
	me := sleeper{t.number, make(chan struct{})}
	t.queue.sleepers = append(t.queue.sleepers, me)
	s.advertise()
	s.mu.Unlock()
	defer s.mu.Lock()
	var timeout <-chan time.Time
	if deadline != forever {
		timeout = time.After(deadline - s.now())
	}
	select {
	case <-me.wake:
	case <-timeout:
	}
}

func (q *Queue) wakeSleepers() {
	if len(q.sleepers) == 0 {
		return
	}
	q.sleepers = slices.DeleteFunc(q.sleepers, func(z sleeper) bool {
		due := z.number <= q.completed.Load()
		if due {
			close(z.wake)
		}
		return due
	})
}
