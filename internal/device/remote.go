package device

import (
	"cmp"
	"errors"
	"time"
	"unsafe"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// Remote is a system elsewhere that does the work of this one. The system here then only keeps the books: it picks
// addresses, links modules, checks commands and answers queries. Each method stands for the call of the same name.
type Remote interface {
	// Attach is called once, as the system opens. What it returns takes the place of System.Space for changes.
	Attach(s *System) (AddressSpace, error)
	Close() error
	Drain() []string
	Halt() []string
	Now() time.Duration

	Load(m, beside *Module) error
	Annotate(m *Module, builds func(arch int) Build, source *checks.Source)
	Unload(m *Module)
	Configure(k *Kernel, before, after Settings) error
	SetLimit(d *Device, l Limit, size uint64) error
	SetFacts(d *Device, f Facts)
	Publish(d *Device, g Graph, withdraw bool)
	Reset(d *Device) error

	// Submit is Run too. It may return a function to call once the host knows that the command is over.
	Submit(q *Queue, c Command, wait bool) (known func(), err error)
	// Settled says that the host knows all launches, copies and fills to be over. Neither it nor known may call back.
	Settled()
	// SharesMemory reports whether a copy may be done here, in place of there.
	SharesMemory() bool
	CloseQueue(q *Queue)
	Synchronize(d *Device) error
	WaitQueue(q *Queue, mode WaitMode) (over bool, failure error)
	WaitEvent(e *Event, mode WaitMode) (over bool, at time.Duration, failure error)
	// Complete is Event.Complete or, with a device, Device.RecordAll.
	Complete(e *Event, failure error, after *Device) error

	Hint(h Hint, addr, size uint64, q *Queue)
	// Archs lists the compute capabilities for which it wants to know a module's builds.
	Archs() []int
	// These say what the client has learned.
	SawClock()
	SawAttributes(k *Kernel)
	SawOccupancy(k *Kernel, threads int, dynamicShared uint64)
}

// AddressSpace is what an API may do with a memory.Space.
type AddressSpace interface {
	Contains(addr uint64) bool
	Lookup(addr uint64) (memory.Allocation, bool)
	Allocations() []memory.Allocation
	AccessAt(addr uint64, owner int) (memory.Access, error)

	Allocate(r memory.Request) (memory.Allocation, error)
	Free(addr uint64) (memory.Allocation, error)
	Register(host unsafe.Pointer, size uint64, owner int, flags uint32) (memory.Allocation, error)
	RegisterReadOnly(host unsafe.Pointer, size uint64, owner int, flags uint32) (memory.Allocation, error)
	Unregister(host unsafe.Pointer) error

	Reserve(size, align, hint uint64) (uint64, error)
	Unreserve(addr, size uint64) error
	Create(size uint64, owner int, kind memory.Kind) (*memory.Physical, error)
	Retain(addr uint64) (*memory.Physical, error)
	Release(p *memory.Physical) error
	Map(addr, size uint64, p *memory.Physical, offset uint64) error
	Unmap(addr, size uint64) error
	SetAccess(addr, size uint64, owner int, access memory.Access) error
}

// WaitMode is how long the host is willing to wait.
type WaitMode uint8

// The modes.
const (
	Block WaitMode = iota
	Poll           // a little simulated time may pass
	Peek           // none may
)

// Hint is something that an API has done to memory by itself.
type Hint uint8

// The hints, each named for the call that gives it.
const (
	HintHostWrote Hint = iota
	HintBadFree
	HintBadTransfer
	HintRecycle
	HintReuse // Queue.Recycle, with live set
	HintRecycleNow
	HintExpose
	HintConceal
	HintInitialised
)

// Build is what a program's binary has of a module for one compute capability.
type Build struct {
	OtherPTX  bool           // it is not the PTX that was loaded, or there is none
	Registers map[string]int // what an assembler allocated, by kernel
}

// Addresses returns the address space as an API must use it, so that a Remote hears of every change.
func (s *System) Addresses() AddressSpace { return s.addresses }

// Archs lists the compute capabilities, beside the GPU's own, that Module.SetBuilds may be asked about.
func (s *System) Archs() []int {
	if s.remote == nil {
		return nil
	}
	return s.remote.Archs()
}

// Ask says that the client has learned some keys of the GPU's file, such as "sm.count", or what follows from them.
func (s *System) Ask(keys ...string) {
	if s.asked != nil && len(keys) > 0 {
		s.asked(keys)
	}
}

// QuarterKey is no key of a GPU's file. To ask for it says that no allocation may exceed a quarter of memory.size.
const QuarterKey = "memory.size/4"

// LaunchKeys decide whether a GPU allows a launch or a kernel's settings, and how many blocks an SM holds.
var LaunchKeys = []string{
	"sm.partitions", "sm.max_threads", "sm.max_blocks", "sm.registers", "sm.register_unit", "sm.shared_sizes", "sm.shared_unit",
	"thread.max_registers", "thread.max_local", "block.max_threads", "block.max_dim", "block.max_registers", "block.shared",
	"block.shared_opt_in", "block.shared_reserved", "cluster.portable_blocks", "cluster.max_blocks", "grid.max_dim", "grid.max_params",
}

// refused passes on the error of a command, which may have told the client of the GPU's limits.
func (s *System) refused(err error) error {
	switch is := func(cause error) bool { return errors.Is(err, cause) }; {
	case err == nil || s.asked == nil:
	case is(ErrCooperativeTooLarge):
		s.Ask("sm.count")
		fallthrough
	case is(ErrShape), is(ErrSharedMemory), is(ErrResources), is(ErrCluster):
		s.Ask(LaunchKeys...)
	}
	return err
}

// hint tells the remote system, if there is one.
func (s *System) hint(h Hint, addr, size uint64, q *Queue) {
	if s.remote != nil {
		s.remote.Hint(h, addr, size, q)
	}
}

// Expose says that the client may read and write some device memory directly, until Conceal.
func (s *System) Expose(addr, size uint64) { s.hint(HintExpose, addr, size, nil) }

// Conceal undoes one Expose.
func (s *System) Conceal(addr uint64) { s.hint(HintConceal, addr, 0, nil) }

// Initialised says that the client has directly written all of some memory that it has just allocated.
func (s *System) Initialised(addr, size uint64) {
	s.hint(HintInitialised, addr, size, nil)
	s.HostWrote(addr, size)
}

// SetErr gives d a sticky error that the remote system has, unless it has one already.
func (d *Device) SetErr(err error) { d.fault.CompareAndSwap(nil, &err) }

// Program returns what m was loaded from.
func (m *Module) Program() *lower.Program { return m.program }

// Addresses returns those of the program's variables. The caller must not change the slice.
func (m *Module) Addresses() []uint64 { return m.addresses }

// SetBuilds is SetRegisters for a client that can tell what it would have loaded on other GPUs.
func (m *Module) SetBuilds(builds func(arch int) Build) {
	m.SetRegisters(func() map[string]int { return builds(m.device.gpu.Arch()).Registers })
	if r := m.device.system.remote; r != nil {
		r.Annotate(m, builds, nil)
	}
}

// Blocking reports whether q was made with that option.
func (q *Queue) Blocking() bool { return q.blocking }

// forward checks a command here, and submits it there.
func (q *Queue) forward(c Command, wait bool) (known func(), err error) {
	s := q.device.system
	o, err := q.prepare(c)
	if err != nil {
		return nil, s.refused(err)
	}
	s.mu.Lock()
	switch a := o.action.(type) {
	case record:
		err = a.admit(&op{ticket: ticket{queue: q}})
	case *grid:
		q.device.spareGrids.Put(a)
	}
	if q.closed {
		err = ErrClosed
	}
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if copied, ok := c.(Copy); ok && wait && s.remote.SharesMemory() && (copied.Src.Host != nil || copied.Dst.Host != nil) {
		if _, err := s.remote.Submit(q, nil, true); err != nil {
			return nil, err
		}
		return nil, cmp.Or(q.run(c), q.device.Err())
	}
	return s.remote.Submit(q, c, wait)
}

// fetch asks the remote system about an event, until it has happened.
func (e *Event) fetch(mode WaitMode) {
	if e.done.Load() && (mode == Peek || e.Known()) {
		return
	}
	if over, at, failure := e.system.remote.WaitEvent(e, mode); over {
		e.system.mu.Lock()
		defer e.system.mu.Unlock()
		if !e.done.Load() {
			e.err, e.at = failure, at
			e.done.Store(true)
		}
	}
}
