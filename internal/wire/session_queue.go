package wire

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

type queue struct {
	*device.Queue
	// outOfOrder gives each command a lane of its own. The queue itself only waits for them.
	outOfOrder bool
}

type event struct {
	*device.Event
	used bool // recorded or signalled
}

func (c call) createQueue(r *pb.CreateQueue) error {
	if r.GetBlocking() && r.GetOutOfOrder() {
		return invalid("a queue cannot be both blocking and out of order")
	}
	err := c.queues.checkUnused(r.GetQueue())
	if err == nil {
		c.queues.items[r.GetQueue()] = &queue{c.device.NewQueue(device.QueueOptions{Blocking: r.GetBlocking()}), r.GetOutOfOrder()}
	}
	return err
}

func (c call) queue(number uint64) (*queue, error) {
	if number == 0 {
		return &queue{Queue: c.device.LegacyQueue()}, nil
	}
	return c.queues.get(number)
}

func (s *Session) event(number uint64) *event {
	if s.events[number] == nil {
		s.events[number] = &event{Event: s.system.NewEvent()}
	}
	return s.events[number]
}

func (c call) forget(r *pb.Forget) {
	for _, number := range slices.Concat(r.GetClosedQueues(), r.GetQueues()) {
		if q := c.queues.items[number]; q != nil {
			q.Close()
		}
	}
	for _, number := range r.GetQueues() {
		delete(c.queues.items, number)
	}
	for _, number := range r.GetEvents() {
		delete(c.events, number)
	}
}

func (c call) submit(r *pb.Submit) error {
	q, err := c.queue(r.GetQueue())
	if err != nil {
		return err
	}
	c.system.Space().Gather()
	d := decoder{Session: c.Session}
	if r.GetWait() {
		d.awaited = r.GetCommand()
	}
	command, err := d.command(r.GetCommand())
	if err == nil {
		err = c.enqueue(q, command, r.GetWait(), d.output)
	}
	if err != nil {
		d.abandon()
	}
	for number, e := range d.recorded {
		if c.events[number] = (&event{e, true}); err != nil {
			_ = e.Complete(err) // or a client that has not heard would wait for ever
		}
	}
	return err
}

func (c call) enqueue(q *queue, command device.Command, wait bool, output *output) (err error) {
	lane := q.Queue
	if q.outOfOrder {
		lane = q.Device().NewQueue(device.QueueOptions{})
		defer lane.Close()
	}
	if wait {
		err = lane.Start(command, func(failure error) { c.complete(output.completion(failure), failure) })
	} else {
		err = lane.Post(command, func() { c.finish(nil) })
	}
	if err == nil && q.outOfOrder {
		end := c.system.NewEvent()
		if lane.Post(device.Record{Event: end}, func() {}) == nil {
			_ = q.Post(device.Wait{Event: end}, func() {}) // a sticky error is reported by every wait
		}
	}
	return err
}

// Check returns the error that submitting a launch now would give.
func (s *Session) Check(l *pb.Launch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	launch, err := s.launch(l)
	if err != nil {
		return err
	}
	return launch.Kernel.Module().Device().LegacyQueue().Check(launch)
}

func (c call) wait(r *pb.Wait) error {
	mode := device.WaitMode(small(r.GetMode()))
	switch target := r.GetTarget().(type) {
	case *pb.Wait_Queue:
		q, err := c.queue(target.Queue)
		if err != nil {
			return err
		}
		if mode <= device.Poll {
			q.Watch(mode, func(over bool, failure error) { c.complete(&pb.Completion{Pending: !over}, failure) })
			return nil
		}
	case *pb.Wait_Event:
		if mode <= device.Peek {
			e := c.event(target.Event)
			e.Watch(mode, func(over bool, failure error) {
				at, _ := e.Time()
				c.complete(&pb.Completion{Pending: !over, Time: uint64(at)}, failure)
			})
			return nil
		}
	case *pb.Wait_Device:
		if mode == device.Block {
			c.device.Watch(c.finish)
			return nil
		}
	}
	return invalid("a wait has no target, or one that mode %d is not for", r.GetMode())
}

func (c call) signal(r *pb.Signal) error {
	e := c.event(r.GetEvent())
	var err error
	switch {
	case r.GetAfterDevice():
		if err = c.device.RecordAllOn(e.Event); err != nil {
			_ = e.Complete(err) // unless it has been used
		}
	case r.GetFailure() != "":
		err = e.Complete(signalled(r.GetFailure()))
	default:
		err = e.Complete(nil)
	}
	e.used = true
	return err
}

// hold returns the command of a callback.
func (s *Session) hold(number uint64) device.Hold {
	return device.Hold{Begin: func(failure error, resume func()) {
		s.inner.Lock()
		defer s.inner.Unlock()
		if s.abandoned {
			go resume()
			return
		}
		s.held[number] = append(s.held[number], resume)
		s.send(&pb.Reply{Kind: &pb.Reply_Called{Called: &pb.Called{Callback: number, Error: s.encode(failure)}}})
	}}
}

func (s *Session) resume(number uint64) error {
	s.inner.Lock()
	all := s.held[number]
	if delete(s.held, number); len(all) > 1 {
		s.held[number] = all[1:]
	}
	s.inner.Unlock()
	if len(all) == 0 {
		return invalid("callback %d has not been called", number)
	}
	all[0]()
	return nil
}

func (c call) publish(r *pb.Publish) error {
	if r.GetWithdraw() {
		c.device.Withdraw(r.GetGraph().GetName())
		return nil
	}
	d := decoder{Session: c.Session, repeats: true}
	g, err := d.graph(r.GetGraph())
	if err == nil {
		c.device.Publish(g)
	} else {
		d.abandon()
	}
	return err
}
