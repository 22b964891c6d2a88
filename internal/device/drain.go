package device

import "time"

// drainPatience is how long Drain waits for work that shows no progress. A GPU drops all work when its process ends,
// so a program may well leave behind a kernel that waits for it, or never ends.
const drainPatience = 2 * time.Second

// Drain is for a process that is ending. It waits for queued work, writes what kernels printed, and abandons
// background compilation. Memory stays valid, and the system usable. If it gives up on work that is stuck, it returns
// a line for each command that is still running, the first time.
func (s *System) Drain() (stuck []string) {
	if s.remote != nil {
		return s.remote.Drain()
	}
	s.mu.Lock()
	if s.timeline == nil && s.Checker() == nil {
		stuck = s.awaitProgress()
	} else { // the results would be incomplete
		for _, d := range s.devices {
			d.awaitQueues(anyQueue)
		}
	}
	s.mu.Unlock()
	s.flush()
	if c := s.Checker(); c != nil {
		c.Finish()
	}
	s.engines.abandon()
	return stuck
}

func (s *System) awaitProgress() (stuck []string) {
	var targets []ticket
	for _, d := range s.devices {
		for _, q := range d.busy {
			targets = append(targets, q.tail.ticket)
		}
	}
	for _, t := range targets {
		for !t.done() {
			before := s.progress(targets)
			if before == s.stalledAt {
				return stuck
			}
			s.sleep(t, s.now()+drainPatience) // await would join in a block that may never end
			if s.progress(targets) == before {
				s.stalledAt = before
				for _, o := range s.running() {
					stuck = append(stuck, describe(o.action))
				}
			}
		}
	}
	return nil
}

// progress returns a number, never zero, that changes as commands end in some queues, and as any block begins.
func (s *System) progress(targets []ticket) uint64 {
	sum := uint64(1)
	for _, t := range targets {
		sum += t.queue.completed.Load() << 32
	}
	for _, o := range s.running() {
		switch a := o.action.(type) {
		case *grid:
			sum += uint64(a.launch.ID)<<16 + a.end - a.unclaimed()
		case *transfer:
			sum += a.claimed.Load()
		}
	}
	return sum
}
