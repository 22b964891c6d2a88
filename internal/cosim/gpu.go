// Package cosim is a timed GPU as one part of another simulator, which owns its clock and may stand in for its memory.
// include/heddle_gpu.h is its C API.
package cosim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/recording"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// Host is what a GPU needs from the process that it is in.
type Host struct {
	Stdout  io.Writer // takes what kernels print
	Log     io.Writer
	Version string // Heddle's, for the results
}

// State is what Tick has to say. The bits are those of heddle_gpu.h.
type State uint8

// The bits of a State.
const (
	Requests State = 1 << iota
	Responses
	Counted
	Held
	Done
)

// source is where a GPU's work comes from.
type source interface {
	// start is called once, when there is somewhere for results to go.
	start() error
	// step does what needs no time to pass, and returns Held, Done or neither.
	step() (State, error)
	// tick lets a cycle pass.
	tick()
	close() error
}

// submitter is a source whose work comes through Submit.
type submitter interface{ submit(data []byte) error }

// GPU is for one goroutine at a time. None of its methods waits.
type GPU struct {
	requests
	counters
	host      Host
	model     *gpu.Model
	memory    deviceMemory
	source    source
	responses fifo[[]byte]
	owed      int64 // cycles that have yet to pass
	state     State // of the source
	err       error

	folder *results.Folder // nil unless results are written
	run    results.Run
}

// Open makes a GPU from options of the form key=value.
func Open(list []string, host Host) (*GPU, error) {
	o, err := parseOptions(list)
	if err != nil {
		return nil, err
	}
	g := &GPU{host: host, requests: requests{outstanding: map[uint64]outstanding{}}, run: results.Run{Version: host.Version, Command: list}}
	recorded, err := o.openRecording()
	if err != nil {
		return nil, err
	}
	if g.model, g.run.Ignored, err = o.model(recorded); err != nil {
		return nil, err
	}
	if n := len(g.run.Ignored); n > 0 {
		g.logf("%d options of %s are not honoured, or only in part:\n  %s", n, o.gpu, strings.Join(g.run.Ignored, "\n  "))
	}
	g.counters = newCounters(g.model)
	size := max(cmp.Or(o.memorySize, uint64(g.model.Memory.Size)), frameSize)
	g.memory = deviceMemory{
		requests: &g.requests, attach: o.attach, requestSize: o.requestSize,
		base: o.memoryBase, limit: size / frameSize, frames: map[uint64]uint64{},
		full: func() {
			g.logf("the GPU has touched all %v of memory_size, so pages now share addresses", gpu.Size(size))
		},
	}
	if g.source, err = g.openSource(&o, recorded); err != nil {
		return nil, err
	}
	if o.out != "" { // last, so that force removes nothing for a run that cannot start
		if g.folder, err = results.Create(o.out, g.model, results.Job{NoSource: o.listen == ""}, o.force); err != nil {
			return nil, errors.Join(err, g.source.close())
		}
	}
	if g.err = g.source.start(); g.err != nil {
		return nil, errors.Join(g.err, g.Close())
	}
	return g, nil
}

func (g *GPU) openSource(o *options, recorded *recording.Recording) (source, error) {
	switch {
	case o.replay != "":
		return g.openReplay(o, recorded)
	case o.listen != "":
		return g.listen(o.listen)
	case o.work == workPackets:
		return g.newWindow(o)
	}
	return &messages{GPU: g}, nil
}

func (g *GPU) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(g.host.Log, "heddle: "+format+"\n", args...) // there is nowhere else to say that it failed
}

// deviceOptions returns those of the next system that a source opens. It has one at a time.
func (g *GPU) deviceOptions() (_ device.Options, err error) {
	t := &timing.Options{Recorder: timing.NoResults()}
	if g.folder != nil {
		if t, err = results.Attach(g.folder.Path, g.model); err != nil {
			return device.Options{}, err
		}
	}
	t.Recorder, t.Manual, t.Memory = tally{t.Recorder, &g.counters}, true, g.memory.below
	g.memory.ports = nil
	return device.Options{GPU: g.model, Timing: t, Engine: device.Interp}, nil
}

// Tick lets some cycles pass, perhaps none. Those that cannot while the state is Held pass in a later call.
func (g *GPU) Tick(cycles int64) (State, error) {
	for g.owed += cycles; g.err == nil && g.state != Done; g.owed-- {
		if g.state, g.err = g.source.step(); g.err != nil || g.state != 0 || g.owed == 0 {
			break
		}
		g.source.tick()
		g.memory.drain()
	}
	state := g.state
	for bit, set := range [...]bool{len(g.ready) > 0, len(g.responses) > 0, g.changed} {
		if set {
			state |= Requests << bit
		}
	}
	g.changed = false
	return state, g.err
}

// Submit takes a message of the protocol, or an access to Balar's window.
func (g *GPU) Submit(data []byte) error {
	s, ok := g.source.(submitter)
	if !ok {
		return errors.New("only a GPU with the option work takes submissions")
	}
	return s.submit(data)
}

// PopResponse returns the next answer to what was submitted, if there is one.
func (g *GPU) PopResponse() ([]byte, bool) { return g.responses.pop() }

// Close drops unfinished work, and writes the results.
func (g *GPU) Close() error {
	if _, endless := g.source.(submitter); g.err != nil {
		g.run.Interrupted = g.err.Error()
	} else if !endless && g.state != Done {
		g.run.Interrupted = "the simulation ended before the GPU's work did"
	}
	err := g.source.close()
	if g.folder != nil {
		err = errors.Join(err, g.folder.Merge(g.run, g.host.Log), g.folder.Release())
	}
	return err
}
