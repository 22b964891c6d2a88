package client

import (
	"time"

	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// hostPatience is how long a recorded program goes without its callbacks, and without seeing what kernels write, unless
// it waits or polls. What it learns is then the same however fast the device is, as it is in simulated time.
const hostPatience = 200 * time.Millisecond

type callbacks struct {
	functions map[uint64]func(error) // those that have not been called
	due       []dueCallback
	listening bool
}

type dueCallback struct {
	*pb.Called
	run   func(error)
	since time.Time
}

// expect numbers a callback.
func (c *Client) expect(run func(error)) uint64 {
	number := c.number()
	c.callbacks.functions[number] = run
	if !c.callbacks.listening {
		c.callbacks.listening = true
		go func() {
			defer c.lock().unlock()
			c.await(func() bool { return len(c.callbacks.functions) == 0 })
			c.callbacks.listening = false
		}()
	}
	return number
}

func (c *Client) called(m *pb.Called) {
	run := c.callbacks.functions[m.GetCallback()]
	if run == nil {
		return
	}
	delete(c.callbacks.functions, m.Callback)
	c.callbacks.due = append(c.callbacks.due, dueCallback{m, run, time.Now()})
	if c.log == nil || c.waiting > 0 {
		c.startCallbacks(0)
	} else {
		c.tickSoon()
	}
}

// startCallbacks runs those that are due, if the first has been for some time.
func (c *Client) startCallbacks(after time.Duration) {
	if len(c.callbacks.due) == 0 || time.Since(c.callbacks.due[0].since) < after {
		return
	}
	due := c.callbacks.due
	c.callbacks.due = nil
	c.pull()
	for _, d := range due {
		c.log.reply(&pb.Reply{Kind: &pb.Reply_Called{Called: d.Called}})
		go c.runCallback(d.Callback, d.run, c.decode(d.Error))
	}
}

func (c *Client) runCallback(number uint64, run func(error), failure error) {
	defer func() {
		cause := recover()
		defer c.lock().unlock()
		if cause != nil {
			c.logf("internal error while running a callback: %v", cause)
		}
		c.push()
		c.restage()
		c.post(&pb.Request{Call: &pb.Request_Resume{Resume: &pb.Resume{Callback: number}}})
	}()
	run(failure)
}

// failCallbacks runs those that the session never will, since the program may be waiting for them.
func (c *Client) failCallbacks() {
	for _, d := range c.callbacks.due {
		go c.runCallback(d.Callback, d.run, c.lost)
	}
	for number, run := range c.callbacks.functions {
		go c.runCallback(number, run, c.lost)
	}
	c.callbacks.due = nil
	clear(c.callbacks.functions)
}
