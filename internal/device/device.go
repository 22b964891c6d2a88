package device

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// Device is one GPU.
type Device struct {
	system  *System
	ordinal int
	gpu     *gpu.Model
	legacy  *Queue
	facts   atomic.Pointer[Facts]

	fault      atomic.Pointer[error]
	session    atomic.Pointer[session]
	launches   atomic.Uint32
	clearing   sync.Mutex
	spareGrids sync.Pool // collecting each launch as garbage would be a quarter of its cost

	// Guarded by System.mu.
	busy    []*Queue // those with unfinished commands
	modules map[*Module]struct{}
	history history

	level level // guarded by knowledge.mu
}

func newDevice(s *System, ordinal int, model *gpu.Model) *Device {
	d := &Device{system: s, ordinal: ordinal, gpu: model, modules: map[*Module]struct{}{}}
	d.legacy = d.NewQueue(QueueOptions{})
	d.session.Store(d.newSession())
	return d
}

// System returns the system that d is part of.
func (d *Device) System() *System { return d.system }

// Ordinal returns d's index in its system, which is also the Owner of its allocations.
func (d *Device) Ordinal() int { return d.ordinal }

// GPU returns the model that d stands in for.
func (d *Device) GPU() *gpu.Model { return d.gpu }

// Err returns the sticky error: the first fault since the last Reset. While there is one, queued work fails with it
// and no new work is accepted.
func (d *Device) Err() error {
	if err := d.fault.Load(); err != nil {
		return *err
	}
	return nil
}

// Allocate allocates memory at once.
func (d *Device) Allocate(c Allocate) (memory.Allocation, error) {
	if err := d.Err(); err != nil {
		return memory.Allocation{}, err
	}
	if c.Kind > memory.Pinned {
		return memory.Allocation{}, fmt.Errorf("%w: cannot allocate %v memory", ErrInvalidValue, c.Kind)
	}
	return d.system.addresses.Allocate(memory.Request{Size: c.Size, Kind: c.Kind, Flags: c.Flags, Zero: c.Zero, Owner: d.ordinal})
}

// Free frees what Allocate returned, on any device. It does not wait for work that may be using the memory.
func (d *Device) Free(addr uint64) error {
	if err := d.checkFree(addr); err != nil {
		return err
	}
	_, err := d.system.addresses.Free(addr)
	return err
}

func (d *Device) checkFree(addr uint64) error {
	if a, ok := d.system.space.Lookup(addr); !ok || a.Addr != addr || a.Kind > memory.Pinned {
		return fmt.Errorf("%w: %#x is not the start of allocated memory", memory.ErrInvalid, addr)
	}
	return nil
}

// MemoryInfo returns the free and total bytes of device memory.
func (d *Device) MemoryInfo() (free, total uint64) {
	d.system.Ask("memory.size")
	used, total := d.system.space.Usage(d.ordinal)
	return total - used, total
}

// Synchronize waits for everything submitted so far to any of d's queues, and returns the sticky error.
func (d *Device) Synchronize() error {
	defer d.system.knowledge.sawDevice(d, d.system.knowledge.position())
	if r := d.system.remote; r != nil {
		return r.Synchronize(d)
	}
	d.system.mu.Lock()
	d.awaitQueues(anyQueue)
	d.system.order.waitedFor(d.history.finished)
	d.system.mu.Unlock()
	d.Flush()
	return d.Err()
}

// awaitQueues waits for what the chosen queues now hold.
func (d *Device) awaitQueues(chosen func(*Queue) bool) {
	for _, t := range d.tails(chosen) {
		d.system.await(t, forever)
	}
}

// tails returns the last command of each chosen queue that has any.
func (d *Device) tails(chosen func(*Queue) bool) []ticket {
	targets := make([]ticket, 0, 8)
	for _, q := range d.busy {
		if chosen(q) {
			targets = append(targets, q.tail.ticket)
		}
	}
	return targets
}

func anyQueue(*Queue) bool { return true }

// Reset stops d's work, unloads its modules, frees its memory, restores its limits and forgets its fault.
// Its queues stay usable.
func (d *Device) Reset() {
	defer d.system.knowledge.sawDevice(d, d.system.knowledge.position())
	if r := d.system.remote; r != nil && r.Reset(d) != nil {
		return // it is out of reach, which is the sticky error
	}
	d.clear(ErrReset)
	d.system.mu.Lock()
	defer d.system.mu.Unlock()
	if !d.system.closed {
		d.fault.Store(nil)
	}
}

// clear leaves d empty, with why as its sticky error.
func (d *Device) clear(why error) {
	d.clearing.Lock()
	defer d.clearing.Unlock()
	s := d.system
	s.mu.Lock()
	d.fail(why)
	d.fault.Store(&why)
	d.awaitQueues(anyQueue)
	s.order.waitedFor(d.history.finished)
	modules := slices.Collect(maps.Keys(d.modules))
	s.mu.Unlock()
	d.Flush()
	for _, m := range modules {
		m.unload()
	}
	s.space.FreeAll(d.ordinal)
	d.session.Store(d.newSession())
}

// fail makes err sticky and cuts all work short, unless there already is a sticky error. The caller holds System.mu.
func (d *Device) fail(err error) {
	if !d.fault.CompareAndSwap(nil, &err) {
		return
	}
	if d.system.failed != nil {
		d.system.failed(d, err)
	}
	var heads []*op
	for _, q := range d.busy {
		heads = append(heads, q.head)
	}
	for _, o := range heads {
		if a, ok := o.action.(interruptible); ok && o.state == started {
			a.interrupt(o)
		}
	}
	d.system.advertise()
}
