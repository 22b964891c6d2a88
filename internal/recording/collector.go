package recording

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/heddle-gpu/heddle/internal/wire"
)

// Collector makes one recording of the entries that any number of processes send to its socket. It compresses them
// outside those processes, so that one that crashes loses nothing.
type Collector struct {
	// Earlier says that a recording is there already. Only one with a process in it takes its place.
	Earlier bool

	path     string
	file     *os.File // takes the place of path once it is whole
	folder   string
	listener *wire.Listener
	accepted chan struct{} // closed after the last connection
	copying  sync.WaitGroup
	parts    []*part
}

// part is one process. The first goes straight into the file, and each other into one beside it.
type part struct {
	socket *wire.Socket
	spill  string
	begun  bool
	err    error
}

// Collect begins a recording. Finish or Discard must follow.
func Collect(path string) (_ *Collector, err error) {
	path, old, err := destination(path)
	if err != nil {
		return nil, err
	}
	c, mode := &Collector{path: path, accepted: make(chan struct{})}, os.FileMode(0o666)
	if old != nil { // what was private stays so
		c.Earlier, mode = old.Size() > 0, old.Mode().Perm()
	}
	if c.file, err = os.OpenFile(fmt.Sprintf("%s.%d.part", path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if _, err = c.file.Write(header()); err == nil {
		c.folder, err = os.MkdirTemp("", "heddle-record")
	}
	if err == nil {
		c.folder, err = filepath.Abs(c.folder)
	}
	if err == nil {
		c.listener, err = wire.Listen(c.Socket())
	}
	if err != nil {
		c.remove()
		return nil, err
	}
	go c.accept()
	return c, nil
}

// destination follows links, and refuses to take the place of anything but a recording. It describes the file that is
// there, if any.
func destination(path string) (string, os.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return path, nil, nil // making the file will say what is wrong, if anything is
	}
	if !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a plain file", path)
	} else if info.Mode()&0o200 == 0 {
		return "", nil, fmt.Errorf("%s is there already, and is read-only", path)
	}
	r, err := openReader(path)
	if err == nil {
		r.close()
	} else if errors.Is(err, ErrNotRecording) && info.Size() > 0 {
		return "", nil, fmt.Errorf("%s is there already, and is not a recording: remove it, or choose another name", path)
	} else if errors.As(err, new(*os.PathError)) { // nothing shows that it is a recording
		return "", nil, err
	}
	path, err = filepath.EvalSymlinks(path)
	return path, info, err
}

// Socket returns where processes connect.
func (c *Collector) Socket() string { return filepath.Join(c.folder, "socket") }

func (c *Collector) accept() {
	defer close(c.accepted)
	for {
		socket, _, err := c.listener.Next()
		if errors.Is(err, os.ErrClosed) {
			return
		} else if err != nil {
			c.parts = append(c.parts, &part{err: err})
			c.listener.Stop() // so that processes fail, and do not wait
			return
		}
		p := &part{socket: socket}
		if len(c.parts) > 0 {
			p.spill = fmt.Sprintf("%s%d", c.file.Name(), len(c.parts))
		}
		c.parts = append(c.parts, p)
		c.copying.Go(func() { p.err = errors.Join(c.store(p), socket.Close()) })
	}
}

func (c *Collector) store(p *part) (err error) {
	to := c.file
	if p.spill != "" {
		if to, err = os.OpenFile(p.spill, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, to.Close()) }()
	}
	z, frames := newCompressor(to), wire.Frames{From: bufio.NewReaderSize(&leisurely{from: p.socket}, 256<<10)}
	for {
		frame, err := frames.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // it may have died in the middle of an entry
			return z.Close()
		}
		if p.begun = true; err == nil {
			_, err = z.Write(frame)
		}
		if err != nil {
			return err
		}
	}
}

// leisurely lets small writes pile up. To be woken for each would slow the program that makes them.
type leisurely struct {
	from   io.Reader
	little bool
}

func (l *leisurely) Read(p []byte) (int, error) {
	if l.little {
		time.Sleep(500 * time.Microsecond)
	}
	n, err := l.from.Read(p)
	l.little = n < min(len(p), 4<<10)
	return n, err
}

// stop takes what has been sent, and no more.
func (c *Collector) stop() {
	c.listener.Stop()
	<-c.accepted
	for _, p := range c.parts {
		if p.socket != nil {
			p.socket.Shutdown()
		}
	}
	c.copying.Wait()
}

// Finish ends the recording, and returns how many processes are in it.
func (c *Collector) Finish() (processes int, err error) {
	defer c.remove()
	c.stop()
	for _, p := range c.parts {
		if err == nil {
			err = errors.Join(p.err, c.appendSpill(p))
		}
		if p.begun {
			processes++
		}
	}
	end := Writer{to: newCompressor(c.file), processes: uint32(processes), err: err}
	if err = errors.Join(end.Close(), c.file.Close()); err == nil && (processes > 0 || !c.Earlier) {
		err = os.Rename(c.file.Name(), c.path)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", c.path, err)
	}
	return processes, nil
}

func (c *Collector) appendSpill(p *part) error {
	if p.spill == "" || p.err != nil {
		return nil
	}
	spill, err := os.Open(p.spill)
	if err != nil {
		return err
	}
	_, err = io.Copy(c.file, spill)
	return errors.Join(err, spill.Close(), os.Remove(p.spill))
}

// Discard drops the recording, unless it has been finished.
func (c *Collector) Discard() {
	c.stop()
	c.remove()
}

// remove tidies up as far as it can.
func (c *Collector) remove() {
	if c.listener != nil {
		_ = c.listener.Close()
	}
	_ = c.file.Close()
	_ = os.Remove(c.file.Name())
	_ = os.Remove(c.folder)
	for _, p := range c.parts {
		_ = os.Remove(p.spill)
	}
}
