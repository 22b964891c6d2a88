// Package client turns a program's calls of a device into messages: for a server, or for a session in this process
// while a recording keeps them.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// link carries messages to a session and back.
type link interface {
	send(r *pb.Request) error
	// receive waits for a reply. One goroutine at a time calls it, or ready.
	receive() (*pb.Reply, error)
	ready() bool
	// view returns the session's own bytes of an allocation.
	view(addr, size uint64) ([]byte, error)
	close() error
}

// Client implements device.Remote.
type Client struct {
	link           link
	description    *pb.Description
	system         *device.System
	stdout, stderr io.Writer
	builtInArchs   func() []int
	opened         time.Time // by the clock of the session, if that is the real one

	// mu guards the rest. Messages are sent, and replies handled, under it.
	mu        sync.Mutex
	changed   sync.Cond
	pumping   bool // a goroutine is in link.receive
	lost      error
	lastID    uint64 // of requests, and of all that the client numbers
	completed map[uint64]*pb.Completion
	now       time.Duration // simulated, as last heard
	waiting   int           // threads in waits and polls
	busy      bool          // work may be using memory
	ticking   bool
	unheard   int              // submits since one that was waited for
	failures  map[string]error // what events were failed with, by message
	faults    map[uint64]error // by serial number
	late      error            // of a copy that ended while nobody waited
	facts     map[*device.Device]*pb.Facts
	staging   *memory.Staging
	copies    copies
	mirrors   mirrors
	callbacks callbacks
	log       *log // nil unless recording

	garbage struct {
		sync.Mutex
		queues, events []uint64
	}
}

func newClient(l link) *Client {
	c := &Client{
		link: l, builtInArchs: sync.OnceValue(builtInArchs), completed: map[uint64]*pb.Completion{},
		failures: map[string]error{}, faults: map[uint64]error{}, facts: map[*device.Device]*pb.Facts{},
		copies: copies{running: map[uint64]*stagedCopy{}}, callbacks: callbacks{functions: map[uint64]func(error){}},
	}
	c.changed.L = &c.mu
	return c
}

// lock returns c with mu held, so that a call can begin: defer c.lock().unlock()
func (c *Client) lock() *Client {
	c.mu.Lock()
	return c
}

func (c *Client) unlock() {
	c.log.flush()
	c.mu.Unlock()
}

func (c *Client) number() uint64 {
	c.lastID++
	return c.lastID
}

// post sends a request, and does not wait for it.
func (c *Client) post(r *pb.Request) {
	if c.lost != nil {
		return
	}
	c.log.request(r)
	if err := c.link.send(r); err != nil {
		c.lose(err)
	}
}

// call sends a request and waits for its completion, which is never nil. It releases mu meanwhile.
func (c *Client) call(r *pb.Request) (*pb.Completion, error) { return c.result(c.begin(r)) }

func (c *Client) begin(r *pb.Request) uint64 {
	r.Id = c.number()
	c.post(r)
	return r.Id
}

func (c *Client) result(id uint64) (*pb.Completion, error) {
	c.await(func() bool { return c.completed[id] != nil })
	done := c.completed[id]
	if done == nil {
		return &pb.Completion{}, c.lost
	}
	delete(c.completed, id)
	c.log.completion(done)
	return done, c.decode(done.Error)
}

// do is call for a request that has no answer.
func (c *Client) do(r *pb.Request) error {
	_, err := c.call(r)
	return err
}

// wait is call for a request that lets work go on, after which the program may look at the results.
func (c *Client) wait(r *pb.Request) (*pb.Completion, error) {
	c.push()
	return c.waitPushed(r)
}

func (c *Client) waitPushed(r *pb.Request) (*pb.Completion, error) {
	id := c.begin(r)
	c.waiting++
	defer func() { c.waiting-- }()
	c.startCallbacks(0)
	done, err := c.result(id)
	if !done.Pending {
		c.pull()
		err, c.late = cmp.Or(err, c.late), nil
	}
	return done, err
}

func (c *Client) decode(e *pb.Error) error {
	if own := c.failures[e.GetMessage()]; own != nil && e.GetCode() == pb.Code_CODE_SIGNALLED {
		return own
	}
	if e.GetSerial() == 0 {
		return wire.DecodeError(e)
	}
	if c.faults[e.Serial] == nil { // so that an API can tell that two errors are one fault
		c.faults[e.Serial] = wire.DecodeError(e)
	}
	return c.faults[e.Serial]
}

// await handles replies until a condition holds. A thread that waits reads them itself, which saves waking another.
func (c *Client) await(condition func() bool) {
	for !condition() && c.lost == nil {
		if c.pumping {
			c.changed.Wait()
		} else {
			c.pump()
		}
	}
}

func (c *Client) pump() {
	c.pumping = true
	c.unlock()
	reply, err := c.link.receive()
	c.mu.Lock()
	defer c.changed.Broadcast()
	if c.pumping = false; err != nil {
		c.lose(err)
	} else if c.lost == nil {
		c.handle(reply)
	}
}

func (c *Client) handle(reply *pb.Reply) {
	switch r := reply.Kind.(type) {
	case *pb.Reply_Completion:
		c.complete(r.Completion)
	case *pb.Reply_Called:
		c.called(r.Called)
	case *pb.Reply_Asked:
		c.log.asked(r.Asked.GetKeys())
	case *pb.Reply_Fault:
		c.log.reply(reply)
		if devices := c.devices(); int(r.Fault.GetDevice()) < len(devices) && r.Fault.GetError() != nil {
			devices[r.Fault.GetDevice()].SetErr(c.decode(r.Fault.GetError()))
		}
	case *pb.Reply_Print:
		to := c.stderr
		if !r.Print.GetLog() {
			c.log.reply(reply)
			to = c.stdout
		}
		_, _ = to.Write(r.Print.GetText()) // as on a GPU, nobody learns that output was lost
	}
}

func (c *Client) complete(done *pb.Completion) {
	c.now = max(c.now, time.Duration(done.GetNow()))
	switch x := c.copies.running[done.GetId()]; {
	case x != nil:
		c.endCopy(x, done)
	case done.GetId() != 0:
		c.completed[done.Id] = done
	case done.GetError() != nil && !wire.IsSticky(done.Error): // its call has returned, and it must not pass unnoticed
		c.logf("the device refused a request: %s", done.Error.Message)
		c.failAll(c.decode(done.Error))
	}
}

func (c *Client) devices() []*device.Device {
	if c.system == nil {
		return nil
	}
	return c.system.Devices()
}

func (c *Client) failAll(err error) {
	for _, d := range c.devices() {
		d.SetErr(err)
	}
}

// lose makes every call fail from now on.
func (c *Client) lose(cause error) {
	if c.lost != nil {
		return
	}
	if c.lost = device.ErrLost; !errors.Is(cause, io.EOF) {
		c.lost = fmt.Errorf("%w: %w", device.ErrLost, cause)
	}
	if c.system != nil && !errors.Is(cause, device.ErrClosed) {
		c.logf("%v", c.lost)
	}
	c.failAll(c.lost)
	c.failCallbacks()
	c.changed.Broadcast()
}

func (c *Client) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(c.stderr, "heddle: "+format+"\n", args...) // there is nowhere else to say that it failed
}

// tickSoon sees to it that replies are read, memory kept alike and callbacks run although the program makes no call.
func (c *Client) tickSoon() {
	const idleTick, busyTick = 20 * time.Millisecond, 2 * time.Millisecond
	if c.ticking || c.lost != nil {
		return
	}
	period := idleTick
	if len(c.mirrors.ranges) > 0 {
		period = busyTick
	}
	c.ticking = true
	time.AfterFunc(period, c.tick)
}

func (c *Client) tick() {
	const mostReplies = 1024
	defer c.lock().unlock()
	for n := 0; n < mostReplies && c.lost == nil && !c.pumping && c.link.ready(); n++ {
		c.pump()
	}
	if c.ticking = false; c.lost != nil {
		return
	}
	c.startCallbacks(hostPatience)
	if c.busy {
		c.exchange()
	}
	if c.busy || len(c.callbacks.due) > 0 {
		c.tickSoon()
	}
}

// Close implements device.Remote.
func (c *Client) Close() error {
	c.mu.Lock()
	c.lose(device.ErrClosed)
	c.untrack(func(*mirror) bool { return true })
	c.unlock()
	return errors.Join(c.link.close(), c.log.close())
}
