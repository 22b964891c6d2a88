package client

import (
	"cmp"
	"time"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// mostUnheard is how many submits go to a server before one is waited for, which a full queue delays.
const mostUnheard = 512

// Submit implements device.Remote.
func (c *Client) Submit(q *device.Queue, command device.Command, wait bool) (known func(), err error) {
	defer c.lock().unlock()
	c.forgetGarbage()
	c.logWatched()
	e := encoder{Client: c, awaited: wait}
	r, submit := &pb.Request{}, &pb.Submit{Wait: wait}
	r.Call = &pb.Request_Submit{Submit: submit}
	r.Device, submit.Queue = c.queue(q)
	if submit.Command, err = e.command(command); err == nil {
		err = c.submit(r, &e)
	}
	if err != nil {
		e.abandon()
	}
	if err != nil || c.log == nil || len(e.copies) == 0 {
		return nil, err
	}
	return func() {
		defer c.lock().unlock()
		for _, x := range e.copies {
			c.release(x)
		}
	}, nil
}

func (c *Client) submit(r *pb.Request, e *encoder) (err error) {
	if e.works {
		c.log.submitter()
		if c.push(); !c.busy && len(c.mirrors.ranges) > 0 {
			c.mirrors.pulledAt = time.Now()
		}
		c.busy = true
		c.tickSoon()
	}
	for _, addr := range e.frees {
		if a, ok := c.system.Space().Lookup(addr); ok {
			c.untrackAt(a.Addr, a.Size)
		}
	}
	c.unheard++
	switch {
	case r.GetSubmit().Wait:
		_, err = c.waitPushed(r)
	case c.description.Timed: // time may pass in it
		c.waiting++
		err = c.do(r)
		c.waiting--
	case c.log != nil || len(e.copies)+len(e.callbacks) > 0 || c.unheard >= mostUnheard:
		err = c.do(r) // a replay must wait here too, or the client must learn of a refusal
	default:
		c.post(r)
		return c.lost
	}
	c.unheard = 0
	return err
}

// SharesMemory implements device.Remote.
func (c *Client) SharesMemory() bool { return c.log == nil && !c.description.Timed }

// Settled implements device.Remote.
func (c *Client) Settled() {
	defer c.lock().unlock()
	if c.busy {
		c.busy = false
		c.logDigests()
	}
}

// CloseQueue implements device.Remote.
func (c *Client) CloseQueue(q *device.Queue) {
	defer c.lock().unlock()
	if q.Remote != 0 {
		c.post(&pb.Request{Call: &pb.Request_Forget{Forget: &pb.Forget{ClosedQueues: []uint64{q.Remote}}}})
	}
}

func waitRequest(ordinal uint32, w *pb.Wait) *pb.Request {
	return &pb.Request{Device: ordinal, Call: &pb.Request_Wait{Wait: w}}
}

// Synchronize implements device.Remote.
func (c *Client) Synchronize(d *device.Device) error {
	defer c.lock().unlock()
	_, err := c.wait(waitRequest(uint32(d.Ordinal()), &pb.Wait{Target: &pb.Wait_Device{Device: true}}))
	return cmp.Or(err, d.Err())
}

// WaitQueue implements device.Remote.
func (c *Client) WaitQueue(q *device.Queue, mode device.WaitMode) (bool, error) {
	defer c.lock().unlock()
	ordinal, number := c.queue(q)
	done, err := c.wait(waitRequest(ordinal, &pb.Wait{Target: &pb.Wait_Queue{Queue: number}, Mode: pb.Wait_Mode(mode)}))
	err = cmp.Or(err, q.Device().Err())
	return !done.Pending || err != nil, err
}

// WaitEvent implements device.Remote.
func (c *Client) WaitEvent(e *device.Event, mode device.WaitMode) (bool, time.Duration, error) {
	defer c.lock().unlock()
	done, err := c.wait(waitRequest(0, &pb.Wait{Target: &pb.Wait_Event{Event: c.event(e)}, Mode: pb.Wait_Mode(mode)}))
	return !done.Pending, time.Duration(done.Time), err
}

// Complete implements device.Remote.
func (c *Client) Complete(e *device.Event, failure error, after *device.Device) error {
	defer c.lock().unlock()
	c.logWatched()
	c.push()
	c.restage()
	signal := &pb.Signal{Event: c.event(e), AfterDevice: after != nil}
	r := &pb.Request{Call: &pb.Request_Signal{Signal: signal}}
	if after != nil {
		r.Device = uint32(after.Ordinal())
	}
	if failure != nil {
		signal.Failure = wire.Text(failure.Error())
		c.failures[signal.Failure] = failure
	}
	return c.do(r)
}

// Publish implements device.Remote.
func (c *Client) Publish(d *device.Device, g device.Graph, withdraw bool) {
	defer c.lock().unlock()
	e := encoder{Client: c, repeats: true}
	graph, err := e.graph(g)
	if err != nil { // a kernel that launches it is told that there is none
		c.logf("%v", err)
		graph, withdraw = &pb.Graph{Name: g.Name}, true
	}
	c.post(&pb.Request{Device: uint32(d.Ordinal()), Call: &pb.Request_Publish{Publish: &pb.Publish{Graph: graph, Withdraw: withdraw}}})
}

// Drain implements device.Remote.
func (c *Client) Drain() []string {
	defer c.lock().unlock()
	done, _ := c.wait(&pb.Request{Call: &pb.Request_Exit{Exit: &pb.Exit{}}}) // a loss has been reported
	if c.releaseKept(); len(done.Lines) == 0 && c.lost == nil && c.busy {
		c.logDigests()
	}
	return done.Lines
}

// Halt implements device.Remote.
func (c *Client) Halt() []string {
	defer c.lock().unlock()
	done, _ := c.wait(&pb.Request{Call: &pb.Request_Halt{Halt: &pb.Halt{}}}) // likewise
	return done.Lines
}

// Now implements device.Remote. It sends nothing: simulated time passes only in waits, and real time is shared.
func (c *Client) Now() time.Duration {
	if !c.description.Timed {
		return time.Since(c.opened)
	}
	defer c.lock().unlock()
	return c.now
}

// SawClock implements device.Remote.
func (c *Client) SawClock() {
	if c.log == nil {
		return
	}
	defer c.lock().unlock()
	type clock struct{}
	if c.log.first(clock{}) {
		c.log.reply(&pb.Reply{Kind: &pb.Reply_Asked{Asked: &pb.Asked{Clock: true}}})
	}
}
