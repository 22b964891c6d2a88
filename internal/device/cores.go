package device

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// grace is how long a watching worker leaves new work alone, for the host that may be about to wait for it.
	grace = 3 * time.Microsecond
	// watchTime is how long a worker keeps watching after the last sign of work. Waking it again costs tens of microseconds.
	watchTime = 200 * time.Microsecond
	// turnTime is how long a thread stays with one task before others get their turn.
	turnTime = 2 * time.Millisecond
)

// task is an action that needs cores: a launch or a transfer. Its methods are called with System.mu held.
type task interface {
	// wanted returns how many more threads could work on it now.
	wanted() int
	// work takes one turn, inside System.unlocked, and reports whether the task is over.
	work() (over bool, err error)
}

// cores shares the machine among tasks. There is a seat for each core, which a worker or a waiting host thread takes
// for a turn, so that the two never compete. System.mu guards all but the atomics.
type cores struct {
	count       int
	seats       int // free ones
	maxWatchers int
	ready       readyLine
	lastID      uint64

	workers  int // goroutines made so far
	asleep   int
	watchers int // threads that will look for work without being woken
	wake     chan struct{}
	exited   sync.WaitGroup

	stirred   []*Queue // see System.advance
	advancing bool

	_        [64]byte      // watchers read the next two, and must not take the others' cache line
	offer    atomic.Uint64 // the id of a task that wants a thread and could have one, or 0
	activity atomic.Uint64 // the last id
	_        [64]byte
	hurried  atomic.Uint64 // the last offer that a host has polled for, and so is not about to take
	_        [64]byte
}

func (c *cores) init(count int) {
	c.count, c.seats = count, count
	c.wake = make(chan struct{}, count)
	// One core is left for the host.
	c.maxWatchers = min(max(count-1, 1), runtime.GOMAXPROCS(0)-1, runtime.NumCPU()-1)
}

// add makes a task ready. Whoever caused that must then advertise, or take a turn.
func (c *cores) add(o *op, t task) {
	c.lastID++
	o.ready = readyTask{task: t, op: o, id: c.lastID}
	c.ready.push(&o.ready)
	c.activity.Store(c.lastID)
}

// next returns the first task that a thread could work on now, or nil.
func (c *cores) next() *readyTask {
	for t := c.ready.first; t != nil && c.seats > 0; t = t.after {
		if t.wanted() > 0 {
			return t
		}
	}
	return nil
}

// advertise makes sure that work which could start is seen by some thread.
func (s *System) advertise() {
	c := &s.cores
	var offer uint64
	if t := c.next(); t != nil {
		offer = t.id
		s.rouse(1)
	}
	if c.offer.Load() != offer {
		c.offer.Store(offer)
	}
}

// rouse wakes workers until n threads are looking for work, or there are no more.
func (s *System) rouse(n int) {
	c := &s.cores
	for ; c.watchers < n; c.watchers++ {
		switch {
		case c.asleep > 0:
			c.asleep--
			c.wake <- struct{}{}
		case c.workers < c.count:
			c.workers++
			c.exited.Go(s.worker)
		default:
			return
		}
	}
}

// turn gives the caller a seat and a turn at a ready task, which goes to the back of the line.
func (s *System) turn(t *readyTask) (over bool) {
	c := &s.cores
	c.ready.remove(t)
	c.ready.push(t)
	c.seats--
	over, err := t.work()
	c.seats++
	if over {
		c.ready.remove(t)
		g, isGrid := t.task.(*grid)
		t.task = nil
		s.end(t.op, err)
		if isGrid && !g.stopping() { // System.Halt still has a use for a stopped one
			g.queue.device.spareGrids.Put(g)
		}
	}
	return over
}

// borrowSeat keeps a core free for the compiler, if there is more than one, until the result is called. The
// interpreter would otherwise slow the very thing that makes it unnecessary.
func (s *System) borrowSeat() (giveBack func()) {
	add := func(seats int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cores.seats += seats * min(s.cores.count-1, 1)
		s.advertise()
	}
	add(-1)
	return func() { add(1) }
}

// unlocked is how a task does its work, once it has claimed a share. A panic becomes the error.
func (s *System) unlocked(doing string, work func() error) (err error) {
	s.advertise()
	s.mu.Unlock()
	defer s.mu.Lock()
	defer recoverInto(&err, doing)
	return work()
}

// worker starts as a watcher, as it is again whenever it has been woken.
func (s *System) worker() {
	debug.SetPanicOnFault(true) // a copy may have been given a bad host pointer
	c := &s.cores
	for awake := true; awake; _, awake = <-c.wake {
		s.mu.Lock()
		c.watchers--
		for s.workWhilePossible(); c.watchers < c.maxWatchers; {
			c.watchers++
			s.mu.Unlock()
			offered := s.watch()
			s.mu.Lock()
			c.watchers--
			if worked := s.workWhilePossible(); !worked && !offered {
				break
			}
		}
		c.asleep++
		s.mu.Unlock()
	}
}

func (s *System) workWhilePossible() (worked bool) {
	c := &s.cores
	for t := c.next(); t != nil; t = c.next() {
		// Work that reaches a worker is seldom tiny, so it calls all the help that it could use.
		s.rouse(min(t.wanted(), c.seats) - 1)
		s.turn(t)
		worked = true
	}
	s.advertise()
	return worked
}

// watch spins until some work has been on offer for the grace period, or nothing has happened for watchTime.
func (s *System) watch() (offered bool) {
	c := &s.cores
	var offer, activity, hurried uint64
	now := s.now()
	for limit := now + watchTime; now < limit; {
		previous := offer
		if offer = c.offer.Load(); offer != 0 && offer == previous {
			return true
		}
		if latest := c.activity.Load(); latest != activity {
			activity, limit = latest, now+watchTime
		}
		for until := now + grace; now < until; now = s.now() {
			if latest := c.hurried.Load(); latest != hurried {
				if hurried = latest; latest == c.offer.Load() {
					return true
				}
			}
		}
	}
	return false
}

// hurry ends the grace of the work that is on offer.
func (c *cores) hurry() {
	if offer := c.offer.Load(); offer != 0 && offer != c.hurried.Load() {
		c.hurried.Store(offer)
	}
}

// standAside lets the host run, if it is waiting for a core or for one of Go's processors.
func (c *cores) standAside() {
	if runtime.GOMAXPROCS(0) <= c.count {
		runtime.Gosched()
	}
	_, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
}
