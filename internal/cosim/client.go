package cosim

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire"
)

// client is work from one program, through a socket. As under heddle sim, time passes only while the program waits.
type client struct {
	*GPU
	listener *wire.Listener

	mu         sync.Mutex
	connection *wire.Connection // nil until the program has come
	over       bool             // it has gone, or the GPU is closed
	why        error
}

func (g *GPU) listen(path string) (source, error) {
	l, err := wire.Listen(path)
	return &client{GPU: g, listener: l}, err
}

func (c *client) start() error {
	opts, err := c.deviceOptions()
	if err == nil {
		go func() {
			err := c.serve(opts)
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.over = true; err != nil {
				c.why = fmt.Errorf("the connected program: %w", err)
			}
		}()
	}
	return err
}

func (c *client) serve(opts device.Options) error {
	connection, err := c.listener.Accept(opts)
	if err = errors.Join(err, c.listener.Close()); connection == nil { // a second program is refused, and not left waiting
		return err
	}
	c.mu.Lock()
	closed := c.over
	c.connection = connection
	c.mu.Unlock()
	if closed {
		return connection.Close()
	}
	return connection.Serve()
}

func (c *client) step() (State, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.over:
		return Done, c.why
	case c.connection == nil:
	case c.connection.Session().Waiting():
		return 0, nil
	default:
		c.connection.Session().Tick(0)
	}
	return Held, nil
}

func (c *client) tick() { c.connection.Session().Tick(1) }

func (c *client) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over = true; c.connection == nil {
		return c.listener.Close()
	}
	if !c.connection.Session().System().Idle() {
		c.run.Interrupted = cmp.Or(c.run.Interrupted, "the program ended before its work did")
	}
	return c.connection.Close()
}
