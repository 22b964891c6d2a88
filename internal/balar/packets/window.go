// Package packets performs the CUDA calls that a simulated CPU makes through Balar's memory-mapped window.
//
// The CPU stores the address of a call packet in the window, and the store is acknowledged when the call is over.
// It then loads from the window, which writes the return packet over the call packet and gives that address back.
package packets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/cudart"
	"github.com/heddle-gpu/heddle/internal/balar"
	"github.com/heddle-gpu/heddle/internal/device"
)

// Memory is the simulated CPU's. Each method returns at once, and calls done later.
type Memory interface {
	Read(addr uint64, into []byte, done func())
	Write(addr uint64, from []byte, done func())
}

// Options configures a Window.
type Options struct {
	Memory Memory
	// Executable, if not nil, has the device code, whichever file the program names.
	Executable *balar.Executable
	Log        io.Writer
	// Answer ends the oldest access to the window: a load with its bytes, or a store with none.
	Answer func(data []byte)
}

// Window is the device's end. It is for one goroutine at a time, and never waits for the device or for memory.
type Window struct {
	Options
	thread  cuda.Thread
	context *cuda.Context
	program

	accesses [][]byte // in order; the first is under way if busy
	busy     bool
	address  uint64 // of the latest call's packet
	returned []byte // its return packet
	last     cuda.Status
	waits    []wait
	depths   map[*cuda.Stream]int
	pinned   []span
}

// wait is what to do once something is so.
type wait struct {
	ready func() bool
	then  func()
}

// New returns a window onto the first device of a system whose timing is manual.
func New(system *device.System, options Options) (_ *Window, err error) {
	w := &Window{Options: options, program: newProgram(), depths: map[*cuda.Stream]int{}}
	w.thread.Process = cuda.Over(system, cuda.Host{Stderr: options.Log, Errors: cudart.Errors})
	if w.Executable != nil {
		w.executables = append(w.executables, w.Executable)
	}
	w.context, err = w.thread.Context()
	return w, err
}

// Access queues a store of up to 8 bytes or, with none, a load.
func (w *Window) Access(data []byte) error {
	if len(data) > 8 {
		return fmt.Errorf("a store to the window has %d bytes, and must be a packet's address, of at most 8", len(data))
	}
	w.accesses = append(w.accesses, slices.Clone(data))
	return nil
}

// Step does what has become possible since the device or memory last moved.
func (w *Window) Step() {
	for {
		if i := slices.IndexFunc(w.waits, func(x wait) bool { return x.ready() }); i >= 0 {
			then := w.waits[i].then
			w.waits = slices.Delete(w.waits, i, i+1)
			then()
		} else if !w.busy && len(w.accesses) > 0 {
			w.begin(w.accesses[0])
		} else {
			return
		}
	}
}

func (w *Window) when(ready func() bool, then func()) { w.waits = append(w.waits, wait{ready, then}) }

func (w *Window) begin(data []byte) {
	if w.busy = true; len(data) == 0 {
		w.Memory.Write(w.address, w.returned, func() { w.end(binary.LittleEndian.AppendUint64(nil, w.address)) })
		return
	}
	w.address = binary.LittleEndian.Uint64(append(data, make([]byte, 8)...))
	c := &call{Window: w, packet: make(packet, callSize)}
	w.Memory.Read(w.address, c.packet, func() { c.finish(c.perform()) })
}

func (w *Window) end(data []byte) {
	w.accesses, w.busy = w.accesses[1:], false
	w.Answer(data)
}

// call is a packet that is being performed.
type call struct {
	*Window
	packet
	name   string
	result []byte
}

// errLater is from a call that has arranged to finish itself.
var errLater = errors.New("the call goes on")

// quietly is a status that programs ask for, and so is neither explained nor kept as the last error.
type quietly struct{ cuda.Status }

func (q quietly) Unwrap() error { return q.Status }

func (c *call) perform() error {
	n := c.number()
	if n >= uint32(len(calls)) || calls[n].name == "" {
		c.name = fmt.Sprintf("the packet at %#x", c.address)
		return fmt.Errorf("%w: there is no call %d", cuda.NotSupported, n)
	}
	c.name = "CUDA_" + calls[n].name
	return calls[n].perform(c)
}

func (c *call) finish(err error) {
	if err == errLater {
		return
	}
	status := cuda.StatusOf(err)
	if _, quiet := err.(quietly); err != nil && !quiet { // Balar's runtime drops many statuses
		c.last = status
		_ = c.thread.Process.Explain(status, fmt.Errorf("%s: %w", c.name, err))
	}
	c.returned = returnPacket(c.number(), status, c.result)
	c.end(nil)
}

// answer sets the result to some words. A narrower field reads the start of its word.
func (c *call) answer(err error, words ...uint64) error {
	if err == nil {
		c.result, err = binary.Append(nil, binary.LittleEndian, words)
	}
	return err
}

// after goes on with the call once a query no longer says that its work is unfinished.
func (c *call) after(query func() error, rest func() error) error {
	c.when(func() bool { return query() != cuda.NotReady }, func() { c.finish(rest()) })
	return errLater
}

// afterAll goes on once the device is idle. Every stream is a blocking one, so the default stream speaks for all.
func (c *call) afterAll(rest func() error) error {
	s, err := c.thread.Stream(cuda.LegacyStream, false)
	if err != nil {
		return err
	}
	return c.after(s.Query, rest)
}

// inStream goes on once a stream has room for a few commands. A full queue would wait, and stop the simulator.
func (c *call) inStream(handle cuda.Handle, submit func(*cuda.Stream) error) error {
	const mostCalls = 500
	s, err := c.thread.Stream(handle, false)
	if err != nil {
		return err
	}
	if s.Query() != cuda.NotReady {
		c.depths[s] = 0
	}
	if c.depths[s]++; c.depths[s] > mostCalls {
		return c.after(s.Query, func() error { return c.inStream(handle, submit) })
	}
	return submit(s)
}
