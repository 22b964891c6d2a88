package wire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

const (
	// MaxClients is how many clients a server has at once. Each takes over a TiB of the server's 128 of addresses.
	MaxClients = 64
	// maxConnections counts those too that have yet to say Ready. Each takes a thread.
	maxConnections = 16 * MaxClients
	// maxBacklog is how many bytes of replies a client may leave unread.
	maxBacklog = 4 * MaxMessage
	// readerPatience is about how long requests may go unread while a launch runs.
	readerPatience = 500 * time.Microsecond
)

// Connection is a client on a socket, and its session.
type Connection struct {
	socket  *Socket
	frames  Frames
	session *Session
	memory  *os.File
	stint   atomic.Pointer[func()] // while the reader runs a launch: how to have workers join in
	working chan struct{}          // it has begun one

	mu       sync.Mutex
	backlog  []byte
	control  []byte // goes with the next byte
	flushing bool
	failure  error
}

// Accept waits for a client that says Ready, and gives it a system.
func (l *Listener) Accept(opts device.Options) (*Connection, error) {
	for {
		socket, _, err := l.Next()
		if err != nil {
			return nil, err
		}
		c := newConnection(socket)
		if err = c.greet(func() (device.Options, error) { return opts, nil }); err == nil {
			return c, nil
		}
		if _ = c.Close(); !errors.Is(err, io.EOF) { // one that says nothing only looked whether anybody listens
			return nil, err
		}
	}
}

func newConnection(socket *Socket) *Connection {
	return &Connection{socket: socket, working: make(chan struct{}, 1), frames: Frames{From: bufio.NewReaderSize(socket, 64<<10)}}
}

// greet answers the first request.
func (c *Connection) greet(options func() (device.Options, error)) (err error) {
	first := &pb.Request{}
	if err := c.frames.Read(first); err != nil {
		return err
	}
	if err = c.open(first, options); err != nil {
		c.send(&pb.Reply{Kind: &pb.Reply_Completion{Completion: &pb.Completion{Id: first.Id, Error: EncodeError(err)}}})
		return err
	}
	c.session.Do(first)
	return nil
}

func (c *Connection) open(first *pb.Request, options func() (device.Options, error)) error {
	ready := first.GetReady()
	if ready == nil || first.Id == 0 {
		return invalid("the first request must be Ready, with an id")
	}
	if err := checkVersion(ready); err != nil {
		return err
	}
	opts, err := options()
	if err == nil && ready.ShareMemory {
		c.memory, err = memory.NewFile()
	}
	if err != nil {
		return err
	}
	if opts.Memory = c.memory; c.memory != nil {
		c.control = unix.UnixRights(int(c.memory.Fd()))
	}
	c.session, err = NewSession(opts, c.send)
	return err
}

// Session returns the client's session.
func (c *Connection) Session() *Session { return c.session }

// Serve performs the client's requests until it has gone, which is no error, or has broken the protocol.
func (c *Connection) Serve() error {
	ended := make(chan error, 1)
	go c.read(ended)
	err := c.oversee(ended)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrClosed) {
		return c.failure
	}
	return err
}

// read performs requests, and runs small launches itself. If one of those lasts, another goroutine takes over.
func (c *Connection) read(ended chan<- error) {
	system := c.session.System()
	for {
		request := &pb.Request{}
		c.socket.Spins = system.Idle() // or the work needs the core
		if err := c.frames.Read(request); err != nil {
			ended <- err
			return
		}
		if request.GetSubmit() == nil || system.Timed() {
			c.session.Do(request)
			continue
		}
		var stint *func()
		system.Lend(func() { c.session.Do(request) }, func(callHelp func()) {
			stint = &callHelp
			c.stint.Store(stint)
			select {
			case c.working <- struct{}{}:
			default:
			}
		})
		if stint != nil && !c.stint.CompareAndSwap(stint, nil) {
			return
		}
	}
}

// oversee relieves a reader that it finds in the same launch twice. A timer for each would cost more than a launch.
func (c *Connection) oversee(ended chan error) error {
	for {
		select {
		case err := <-ended:
			return err
		case <-c.working:
		}
		for again := true; again; again = c.stint.Load() != nil {
			stint := c.stint.Load()
			if time.Sleep(readerPatience); stint != nil && c.stint.CompareAndSwap(stint, nil) {
				(*stint)()
				go c.read(ended)
			}
		}
	}
}

// send never blocks: what the socket does not take at once is left to a goroutine.
func (c *Connection) send(r *pb.Reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return
	}
	if c.backlog, c.failure = AppendFrame(c.backlog, r); len(c.backlog) > maxBacklog {
		c.failure = fmt.Errorf("it left over %d bytes of replies unread", maxBacklog)
	}
	if c.failure != nil {
		c.backlog = nil
		c.socket.Shutdown()
		return
	}
	if c.flushing {
		return
	}
	var n int // after an error the client has gone, and Serve finds out
	if c.control != nil {
		n, _ = c.socket.send(c.backlog[:1], c.control) // nothing has been sent, so there is room
	} else {
		n, _ = c.socket.try(unix.SYS_SENDTO, c.backlog)
	}
	if c.control = nil; n == len(c.backlog) {
		c.backlog = c.backlog[:0]
		return
	}
	c.backlog, c.flushing = c.backlog[n:], true
	go c.flush()
}

func (c *Connection) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.backlog) > 0 {
		part := c.backlog
		c.backlog = nil
		c.mu.Unlock()
		_, _ = c.socket.Write(part) // if the client has gone, Serve finds out
		c.mu.Lock()
	}
	c.flushing = false
}

// Close drops the client's work, and frees all that it had.
func (c *Connection) Close() error {
	err := c.socket.Close()
	if c.session != nil {
		err = errors.Join(err, c.session.Close())
	}
	if c.memory != nil {
		err = errors.Join(err, c.memory.Close())
	}
	return err
}

// Serve gives each client a system of its own, until l is closed; it then drops those that are left. It tells gone of
// each that has had its say, with the reason if the server ended the connection.
func (l *Listener) Serve(options func(pid int) (device.Options, error), gone func(pid int, why error)) error {
	var clients sync.WaitGroup
	var open sync.Map // each *Socket
	var connected atomic.Int32
	seats := make(chan struct{}, MaxClients)
	defer clients.Wait()
	defer open.Range(func(socket, _ any) bool {
		socket.(*Socket).Shutdown()
		return true
	})
	for {
		socket, pid, err := l.Next()
		switch {
		case errors.Is(err, os.ErrClosed):
			return nil
		case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ECONNABORTED):
			time.Sleep(10 * time.Millisecond) // until a client leaves
			continue
		case err != nil:
			return err
		}
		if connected.Add(1) > maxConnections {
			connected.Add(-1)
			_ = socket.Close() // it is told nothing
			continue
		}
		open.Store(socket, nil)
		clients.Go(func() {
			defer connected.Add(-1)
			defer open.Delete(socket)
			if err := serveOne(socket, seats, func() (device.Options, error) { return options(pid) }); !errors.Is(err, io.EOF) {
				gone(pid, err)
			}
		})
	}
}

func serveOne(socket *Socket, seats chan struct{}, options func() (device.Options, error)) error {
	c, seated := newConnection(socket), false
	err := c.greet(func() (device.Options, error) {
		select {
		case seats <- struct{}{}:
			seated = true
			return options()
		default:
			return device.Options{}, fmt.Errorf("%w: the server has its limit of %d clients", memory.ErrOutOfMemory, MaxClients)
		}
	})
	if err == nil {
		err = c.Serve()
	}
	if err = errors.Join(err, c.Close()); seated {
		<-seats
	}
	return err
}
