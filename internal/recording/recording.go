package recording

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Recording is what one reading of a file has found.
type Recording struct {
	Path      string
	Processes []*Process
	Timing    Timing

	mu     sync.Mutex
	cursor *reader // that the last player left, so that processes played in order are read once
}

// Timing says in what ways a program could have noticed how fast its GPU was. With none of them, and no Differences, a
// replay on any GPU has the cycles that the program would have.
type Timing struct {
	Polls     bool // it asked whether work was over
	Clocks    bool // it read the times of events
	Callbacks bool // it made calls while a callback ran
	Watches   bool // it may have watched memory, without waiting
	Threads   bool // several threads submitted work
}

// Process is one process of a program. Each had devices of its own.
type Process struct {
	Name    string
	Devices int
	GPU     *gpu.Model
	questions
}

// Open reads all of a file, and refuses one that is cut, damaged or of a later format.
func Open(path string) (*Recording, error) {
	from, err := openReader(path)
	if err != nil {
		return nil, err
	}
	defer from.close()
	r := &Recording{Path: path}
	for {
		p, err := nextProcess(from)
		if err != nil {
			return nil, err
		} else if p == nil {
			return r, nil
		}
		if err := r.survey(from, p); err != nil {
			return nil, err
		}
		r.Processes = append(r.Processes, p)
	}
}

func nextProcess(from *reader) (*Process, error) {
	m, err := from.process()
	if m == nil {
		return nil, err
	}
	d := m.GetDescription()
	if d.GetVersion() > wire.Version {
		return nil, fmt.Errorf("%s: %w: the recording has commands of version %d: use a newer Heddle", from.path, wire.ErrVersion, d.GetVersion())
	}
	if d.GetDevices() > device.MaxDevices {
		return nil, from.damaged("a process has %d devices", d.GetDevices())
	}
	model, err := gpu.FromValues(cmp.Or(d.GetGpuName(), gpu.Default), d.GetGpu())
	if err != nil {
		return nil, from.damaged("its GPU: %v", err)
	}
	return &Process{Name: m.GetName(), Devices: max(int(d.GetDevices()), 1), GPU: model}, nil
}

func (r *Recording) survey(from *reader, p *Process) error {
	s, inCallbacks := newSurvey(&p.questions), 0
	for {
		e, err := from.entry()
		if e == nil {
			return err
		}
		s.add(e)
		t, request := &r.Timing, e.GetRequest()
		switch {
		case e.GetReply().GetCalled() != nil:
			inCallbacks++
		case request.GetResume() != nil:
			inCallbacks--
		case request != nil && inCallbacks > 0 && !passive(request) && request.GetWrite() == nil:
			t.Callbacks = true
		}
		t.Polls = t.Polls || request.GetWait().GetMode() == pb.Wait_MODE_POLL
		t.Clocks = t.Clocks || e.GetReply().GetAsked().GetClock()
		t.Watches = t.Watches || e.GetDigest().GetWatched()
		t.Threads = t.Threads || e.GetNote() == pb.Note_NOTE_THREADS
	}
}

// passive reports whether a request has no effect on work or memory.
func passive(r *pb.Request) bool {
	return r.GetWait() != nil || r.GetExit() != nil || r.GetForget() != nil || r.GetQuery() != nil
}

// readerAt returns a reader whose next process is that of an index.
func (r *Recording) readerAt(index int) (from *reader, err error) {
	r.mu.Lock()
	from, r.cursor = r.cursor, nil
	r.mu.Unlock()
	if from != nil && from.processes > index {
		from.close()
		from = nil
	}
	if from == nil {
		if from, err = openReader(r.Path); err != nil {
			return nil, err
		}
	}
	for from.processes < index {
		if p, err := from.process(); p == nil {
			from.close()
			return nil, cmp.Or(err, from.damaged("it has no process %d", index+1))
		}
	}
	return from, nil
}

func (r *Recording) keep(from *reader) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cursor == nil && from.processes < len(r.Processes) {
		r.cursor = from
	} else {
		from.close()
	}
}
