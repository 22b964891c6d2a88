package memory

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// virtual is the state of virtual memory management, in which a client maps physical memory where it chooses.
type virtual struct {
	reservations tree[struct{}]
	mappings     tree[*mapping]

	// All physical memory is in one sparse file, so that thousands of handles take one descriptor.
	fd       int
	open     bool
	borrowed bool // it is Options.File
	fileEnd  uint64
}

type mapping struct {
	physical *Physical
	access   map[int]Access // by owner
}

// Physical is memory with no address, which may be mapped at any number of them.
type Physical struct {
	Size  uint64
	Owner int
	Kind  Kind // Device or Pinned

	offset         uint64
	handles, views int
}

// Access is what a device may do with a mapping.
type Access uint8

// The levels of access. Every device's kernels have the highest level that any device has.
const (
	NoAccess Access = iota
	ReadOnly
	ReadWrite
)

func (v *virtual) close() {
	if v.open {
		_ = unix.Close(v.fd)
	}
	*v = virtual{}
}

func checkPages(addr, size uint64) error {
	if size == 0 || size > fullRange || (addr|size)%PageSize != 0 || addr+size < addr {
		return fmt.Errorf("%w: %d bytes at %#x are not whole pages of %d bytes", ErrInvalid, size, addr, PageSize)
	}
	return nil
}

// Reserve sets addresses aside for Map: those at hint if they are free. The alignment is zero or a power of two.
func (s *Space) Reserve(size, align, hint uint64) (uint64, error) {
	if size > fullRange {
		return 0, fmt.Errorf("%w: %d bytes of addresses wanted", ErrOutOfMemory, size)
	}
	if err := checkPages(hint, size); err != nil {
		return 0, err
	}
	if align&(align-1) != 0 || align > fullRange {
		return 0, fmt.Errorf("%w: alignment %d", ErrInvalid, align)
	}
	align = max(align, PageSize)
	s.mu.Lock()
	defer s.mu.Unlock()
	addr := hint
	if hint%align != 0 || !s.pages.free.takeAt(hint, size) {
		padded := size + align - PageSize
		start, err := s.pages.takeAddresses(padded)
		if err != nil {
			return 0, err
		}
		s.pages.free.give(start, padded)
		addr = roundUp(start, align)
		s.pages.free.takeAt(addr, size)
	}
	s.virtual.reservations.insert(addr, size, struct{}{})
	return addr, nil
}

// Unreserve frees exactly one reservation, in which nothing may still be mapped.
func (s *Space) Unreserve(addr, size uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.virtual.reservations.at(addr); n == nil || n.start != addr || n.size != size {
		return fmt.Errorf("%w: the %d bytes at %#x are not a reservation", ErrInvalid, size, addr)
	}
	if n := s.virtual.mappings.overlapping(addr, size); n != nil {
		return fmt.Errorf("%w: %#x is still mapped", ErrInvalid, n.start)
	}
	s.virtual.reservations.remove(addr)
	s.pages.free.give(addr, size)
	return nil
}

// Create makes physical memory of kind Device or Pinned, and returns a handle to it.
func (s *Space) Create(size uint64, owner int, kind Kind) (*Physical, error) {
	if err := checkPages(0, size); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	v := &s.virtual
	if err := v.grow(size); err != nil {
		return nil, fmt.Errorf("%w: the host refused %d bytes of shared memory: %w", ErrOutOfMemory, size, err)
	}
	if err := s.charge(owner, Request{Size: size, Kind: kind}.cost()); err != nil {
		return nil, err
	}
	v.fileEnd += size
	return &Physical{Size: size, Owner: owner, Kind: kind, offset: v.fileEnd - size, handles: 1}, nil
}

func (v *virtual) grow(size uint64) (err error) {
	if v.borrowed && size > fileSize-v.fileEnd {
		return unix.EFBIG
	} else if v.borrowed {
		return nil
	}
	if !v.open {
		if v.fd, err = unix.MemfdCreate("heddle", unix.MFD_CLOEXEC); err != nil {
			return err
		}
		v.open = true
	}
	return unix.Ftruncate(v.fd, int64(v.fileEnd+size))
}

// Retain returns another handle to the physical memory that is mapped at addr.
func (s *Space) Retain(addr uint64) (*Physical, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.virtual.mappings.at(addr)
	if n == nil {
		return nil, fmt.Errorf("%w: %#x is not mapped", ErrInvalid, addr)
	}
	n.value.physical.handles++
	return n.value.physical, nil
}

// Release gives up a handle. The memory goes once it has no handle and no mapping.
func (s *Space) Release(p *Physical) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.handles == 0 {
		return fmt.Errorf("%w: the physical memory was already released", ErrInvalid)
	}
	p.handles--
	s.collect(p)
	return nil
}

func (s *Space) collect(p *Physical) {
	if p.handles+p.views == 0 {
		s.accounts[p.Owner].used -= Request{Size: p.Size, Kind: p.Kind}.cost()
		if !s.pages.guest {
			_ = unix.Fallocate(s.virtual.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(p.offset), int64(p.Size))
		}
	}
}

// Map puts size bytes of p, from offset on, at reserved addresses. Nothing can reach them before SetAccess.
func (s *Space) Map(addr, size uint64, p *Physical, offset uint64) error {
	if err := checkPages(addr, size); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	v := &s.virtual
	switch {
	case p.handles == 0 || offset%PageSize != 0 || offset > p.Size || size > p.Size-offset:
		return fmt.Errorf("%w: the handle has no %d bytes at offset %d", ErrInvalid, size, offset)
	case covering(&v.reservations, addr, size) == nil:
		return fmt.Errorf("%w: the %d bytes at %#x are not reserved", ErrInvalid, size, addr)
	case v.mappings.overlapping(addr, size) != nil:
		return fmt.Errorf("%w: some of the %d bytes at %#x are already mapped", ErrInvalid, size, addr)
	}
	if err := s.pages.remap(addr, size, v.fd, p.offset+offset); err != nil {
		return err
	}
	p.views++
	v.mappings.insert(addr, size, &mapping{physical: p, access: map[int]Access{}})
	s.add(Allocation{Addr: addr, Size: size, Host: s.pages.pointer(addr), Owner: p.Owner, Kind: Mapped})
	return nil
}

// Unmap removes one or more whole, adjoining mappings.
func (s *Space) Unmap(addr, size uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	mappings, err := s.virtual.wholeMappings(addr, size)
	if err != nil {
		return err
	}
	// Fresh pages take their place, since a running kernel may hold a region that covers them.
	if err := s.pages.remap(addr, size, -1, 0); err != nil {
		return err
	}
	s.pages.allow(addr, size, NoAccess)
	for _, n := range mappings {
		s.virtual.mappings.remove(n.start)
		s.forget(s.allocations.at(n.start).value)
		n.value.physical.views--
		s.collect(n.value.physical)
	}
	return nil
}

// SetAccess sets what a device may do with one or more whole, adjoining mappings.
func (s *Space) SetAccess(addr, size uint64, owner int, access Access) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	mappings, err := s.virtual.wholeMappings(addr, size)
	for _, n := range mappings {
		if n.value.access[owner] = access; access == NoAccess {
			delete(n.value.access, owner)
		}
		highest := NoAccess
		for _, level := range n.value.access {
			highest = max(highest, level)
		}
		s.pages.allow(n.start, n.size, highest)
	}
	return err
}

// AccessAt returns what a device may do with the mapping at addr.
func (s *Space) AccessAt(addr uint64, owner int) (Access, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n := s.virtual.mappings.at(addr)
	if n == nil {
		return NoAccess, fmt.Errorf("%w: %#x is not mapped", ErrInvalid, addr)
	}
	return n.value.access[owner], nil
}

func (s *Space) accessible(addr, size uint64) bool {
	mappings := covering(&s.virtual.mappings, addr, size)
	for _, n := range mappings {
		if len(n.value.access) == 0 {
			return false
		}
	}
	return mappings != nil
}

func (v *virtual) wholeMappings(addr, size uint64) ([]*node[*mapping], error) {
	all := covering(&v.mappings, addr, size)
	if all == nil || all[0].start != addr || all[len(all)-1].end()-addr != size {
		return nil, fmt.Errorf("%w: the %d bytes at %#x are not whole mappings", ErrInvalid, size, addr)
	}
	return all, nil
}

// covering returns the adjoining ranges that hold all of the given one, or nil.
func covering[V any](t *tree[V], addr, size uint64) (all []*node[V]) {
	for n := t.at(addr); n != nil; n = t.at(n.end()) {
		if all = append(all, n); n.end()-addr >= size {
			return all
		}
	}
	return nil
}
