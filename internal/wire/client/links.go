package client

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// socketLink reaches a server, whose memory this process maps too.
type socketLink struct {
	client *Client
	socket *wire.Socket
	in     *bufio.Reader
	frames wire.Frames
	out    []byte
	memory *os.File
}

// Dial greets a server. Open or Close must follow.
func Dial(path string) (*Client, error) {
	socket, err := wire.Dial(path)
	if err != nil {
		return nil, err
	}
	l := &socketLink{socket: socket}
	c := newClient(l)
	l.client, c.stdout, c.stderr = c, io.Discard, io.Discard
	if err := l.greet(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the server at %s: %w", path, err), l.close())
	}
	return c, nil
}

func (l *socketLink) greet() (err error) {
	c := l.client
	defer c.lock().unlock()
	id := c.begin(&pb.Request{Call: &pb.Request_Ready{Ready: &pb.Ready{Version: wire.Version, ShareMemory: true}}})
	var first []byte
	if first, l.memory, err = l.socket.ReadWithFile(); err != nil {
		return err
	}
	l.socket.Spins = true
	l.in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(first), l.socket), 64<<10)
	l.frames.From = l.in
	done, err := c.result(id)
	if c.description = done.Description; err == nil && (l.memory == nil || c.description.GetDevices() == 0) {
		return errors.New("it shares no memory, or has no device")
	}
	return err
}

// Devices returns how many devices the server offers.
func (c *Client) Devices() int { return int(min(c.description.GetDevices(), device.MaxDevices)) }

// Open returns a system whose work the server does, with the server's GPU. Closing the system closes c.
func (c *Client) Open(opts device.Options) (_ *device.System, err error) {
	opts.Memory, opts.Check = c.link.(*socketLink).memory, nil
	if opts.GPU, err = gpu.FromValues(c.description.GetGpuName(), c.description.GetGpu()); err == nil {
		c.staging, err = memory.NewStaging(opts.Memory)
	}
	if err != nil {
		return nil, errors.Join(err, c.link.close())
	}
	return c.open(opts)
}

func (c *Client) open(opts device.Options) (*device.System, error) {
	c.stdout, c.stderr = cmp.Or[io.Writer](opts.Stdout, os.Stdout), cmp.Or[io.Writer](opts.Log, os.Stderr)
	opts.Remote, opts.Verbose = c, false
	s, err := device.Open(opts)
	if err != nil {
		return nil, errors.Join(err, c.link.close(), c.log.close())
	}
	return s, nil
}

func (l *socketLink) send(r *pb.Request) (err error) {
	if l.out, err = wire.AppendFrame(l.out[:0], r); err == nil {
		if _, err = l.socket.Write(l.out); err != nil {
			err = io.EOF
		}
	}
	if cap(l.out) > wire.Chunk {
		l.out = nil
	}
	return err
}

func (l *socketLink) receive() (*pb.Reply, error) {
	r := &pb.Reply{}
	return r, l.frames.Read(r)
}

func (l *socketLink) ready() bool { return l.in.Buffered() > 0 || l.socket.Readable() }

func (l *socketLink) view(addr, size uint64) ([]byte, error) {
	return l.client.system.Space().View(addr, size)
}

func (l *socketLink) close() error {
	err := l.socket.Close()
	if l.memory != nil {
		err = errors.Join(err, l.memory.Close())
	}
	if l.client.staging != nil {
		err = errors.Join(err, l.client.staging.Close())
	}
	return err
}

// localLink reaches a session in this process. That has memory of its own, so that its writes can be told from the
// program's.
type localLink struct {
	session *wire.Session
	inbox   *wire.Inbox
}

// Record returns a system that works as one opened with opts does, and writes the entries of one process of a
// recording. Closing the system closes to.
func Record(to io.WriteCloser, name string, opts device.Options) (_ *device.System, err error) {
	l, own := &localLink{inbox: wire.NewInbox()}, opts
	if own.Stdout, own.Log = nil, cmp.Or[io.Writer](opts.Log, os.Stderr); opts.SharedAddresses {
		own.Client = device.Threads
	}
	if l.session, err = wire.NewSession(own, l.inbox.Put); err != nil {
		return nil, errors.Join(err, to.Close())
	}
	c := newClient(l)
	c.description, c.staging, c.log = l.session.Description(), l.session.Staging(), newLog(to, c.logf)
	c.log.ofThreads = opts.SharedAddresses
	c.log.add(&pb.Entry{Kind: &pb.Entry_Process{Process: &pb.Process{Name: wire.Text(name), Description: c.description}}})
	opts.Asked = func(keys []string) {
		defer c.lock().unlock()
		c.log.asked(keys)
	}
	return c.open(opts)
}

func (l *localLink) send(r *pb.Request) error {
	l.session.Do(r)
	return nil
}

func (l *localLink) receive() (*pb.Reply, error) {
	for {
		if r := l.inbox.Take(); r != nil {
			return r, nil
		}
		<-l.inbox.Arrived()
	}
}

func (l *localLink) ready() bool { return !l.inbox.Empty() }

func (l *localLink) view(addr, size uint64) ([]byte, error) {
	return l.session.Bytes(addr, size, false)
}

func (l *localLink) close() error {
	defer l.inbox.Put(&pb.Reply{}) // for a goroutine in receive
	return l.session.Close()
}
