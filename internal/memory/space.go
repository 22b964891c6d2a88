// Package memory is a client's address space: one reserved range that holds the device, managed and pinned memory of
// all its devices. The same calls give the same addresses on every run.
package memory

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/simt"
)

const (
	// PageSize is the unit in which kernels may touch memory, and of virtual memory management.
	PageSize = 2 << 20
	// Alignment divides the address of every allocation.
	Alignment = 512
)

// The errors of this package wrap one of these.
var (
	ErrOutOfMemory       = errors.New("out of memory")
	ErrInvalid           = errors.New("invalid address or size")
	ErrAlreadyRegistered = errors.New("host memory is already registered")
	ErrNotRegistered     = errors.New("host memory is not registered")
)

// Options configures a Space.
type Options struct {
	// Shared makes every device address a host address too, as managed memory needs inside a client's process.
	// A process's first shared space has the addresses that every unshared one has.
	Shared bool
	// Size bounds the range, in bytes. Zero means 1 TiB. The range is smaller where the host limits address space.
	Size uint64
	// Capacities gives the bytes of memory of each device. An owner is an index into it.
	Capacities []uint64
	// Watcher, if set, also keeps allocations apart, and freed addresses unused for a while.
	Watcher Watcher
	// File, if not nil, holds the memory, so that another process can map it too. It is one that NewFile made.
	File *os.File
	// Guest says that a space in another process has the same File, and clears and discards its pages.
	Guest bool
}

// Space is an address space. It is safe for concurrent use.
type Space struct {
	shared  bool
	watcher Watcher
	windows windows

	mu          sync.RWMutex
	pages       pages
	small       freeList          // the unused parts of pages that allocations share
	tenants     map[uint64]uint32 // how many allocations are on each such page
	allocations tree[*Allocation]
	registered  tree[*Allocation] // by host address
	virtual     virtual
	accounts    []account
	lastID      uint64
	aliased     bool          // the host's addresses of registered memory find it
	held        [2]quarantine // of small ranges, and of whole pages
}

type account struct{ used, capacity uint64 }

// New reserves an address space.
func New(opts Options) (*Space, error) {
	s := &Space{shared: opts.Shared, aliased: opts.Shared, watcher: opts.Watcher, tenants: map[uint64]uint32{}}
	for _, capacity := range opts.Capacities {
		s.accounts = append(s.accounts, account{capacity: capacity})
	}
	s.pages.file, s.pages.guest = -1, opts.Guest
	if opts.File != nil {
		s.pages.file = int(opts.File.Fd())
		s.virtual = virtual{fd: s.pages.file, borrowed: true, fileEnd: physicalOffset}
	}
	if err := s.pages.reserve(min(cmp.Or(opts.Size, fullRange), fullRange), opts.Shared); err != nil {
		return nil, err
	}
	return s, nil
}

// Close returns the range to the host. Nothing may use the space or its memory afterwards.
func (s *Space) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.virtual.close()
	s.allocations, s.small, s.pages.free = tree[*Allocation]{}, freeList{}, freeList{}
	return unix.MunmapPtr(s.pages.host, uintptr(s.pages.size))
}

// Contains reports whether addr is in the reserved range, allocated or not. It takes no lock.
func (s *Space) Contains(addr uint64) bool { return addr-s.pages.start < s.pages.size }

// Resolve implements simt.Memory. It returns the longest run of pages in use around addr, or exactly one registration.
func (s *Space) Resolve(addr uint64) (simt.Region, bool) {
	p := &s.pages
	page, open, readOnly := (addr-p.start)/PageSize, p.live, false
	if s.Contains(addr) && p.readOnly.has(page) {
		open, readOnly = p.readOnly, true
	} else if !s.Contains(addr) || !p.live.has(page) {
		return s.windows.at(addr)
	}
	first, end := open.run(page)
	start := p.start + first*PageSize
	return simt.Region{Start: start, Size: (end - first) * PageSize, Host: p.pointer(start), ReadOnly: readOnly}, true
}

// Lookup returns the allocation that holds addr. In a shared space, the host address of registered memory finds it too.
func (s *Space) Lookup(addr uint64) (Allocation, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if n := s.find(addr); n != nil {
		return *n.value, true
	}
	return Allocation{}, false
}

// SizeFrom implements simt.Sizes.
func (s *Space) SizeFrom(addr uint64) uint64 {
	a, ok := s.Lookup(addr)
	if !ok {
		return 0
	}
	return a.Addr + a.Size - addr
}

func (s *Space) find(addr uint64) *node[*Allocation] {
	if s.aliased && !s.Contains(addr) {
		return s.registered.at(addr)
	}
	return s.allocations.at(addr)
}

// Bytes returns the host's view of size bytes at addr. They must lie in one allocation, or in adjoining mappings.
func (s *Space) Bytes(addr, size uint64) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n := s.find(addr)
	switch {
	case n == nil:
		return nil, fmt.Errorf("%w: %#x is in no allocation", ErrInvalid, addr)
	case n.value.Kind == Mapped:
		if !s.accessible(addr, size) {
			return nil, fmt.Errorf("%w: the %d bytes at %#x are not all mapped and accessible", ErrInvalid, size, addr)
		}
	case size > n.end()-addr:
		return nil, fmt.Errorf("%w: %d bytes at offset %d overrun the allocation of %d bytes at %#x",
			ErrInvalid, size, addr-n.start, n.size, n.start)
	}
	return unsafe.Slice((*byte)(unsafe.Add(n.value.Host, addr-n.start)), size), nil
}

// CheckWritable refuses a range that Bytes accepts, if part of it is read-only.
func (s *Space) CheckWritable(addr, size uint64) error {
	for end := addr + size; addr < end; {
		r, ok := s.Resolve(addr)
		if !ok || r.ReadOnly {
			return fmt.Errorf("%w: %#x is read-only", ErrInvalid, addr)
		}
		addr = r.Start + r.Size
	}
	return nil
}

// Usage returns the bytes of a device's memory that are in use, and its capacity.
func (s *Space) Usage(owner int) (used, capacity uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.accounts[owner].used, s.accounts[owner].capacity
}

func (s *Space) charge(owner int, size uint64) error {
	a := &s.accounts[owner]
	if size > a.capacity-a.used {
		return fmt.Errorf("%w: %d bytes wanted, and device %d has %d free", ErrOutOfMemory, size, owner, a.capacity-a.used)
	}
	a.used += size
	return nil
}
