package memory

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Kind says what an allocation is for.
type Kind uint8

// The kinds. Device and Module memory count against a device's capacity; managed memory may exceed it, as on a GPU.
const (
	Device Kind = iota
	Managed
	Pinned
	Module     // variables, and whatever else the device allocates for itself
	Registered // the host's own memory; see Space.Register
	Mapped     // see Space.Map
)

func (k Kind) String() string {
	return [...]string{"device", "managed", "pinned", "module", "registered", "mapped"}[k]
}

// Allocation describes allocated memory.
type Allocation struct {
	Addr, Size uint64
	Host       unsafe.Pointer // of Addr
	ID         uint64         // never used again in this space
	Owner      int            // a device
	Kind       Kind
	Flags      uint32 // kept for the API that allocated it
	Alias      uint64 // of registered memory: the client's own address for it

	extent uint64 // the addresses that it keeps from other allocations
	chosen bool   // by the caller, who may choose them again as soon as they are free
}

// Bytes returns the host's view of the allocation.
func (a Allocation) Bytes() []byte { return unsafe.Slice((*byte)(a.Host), a.Size) }

// Request asks for memory of a kind from Device to Module.
type Request struct {
	Size  uint64
	Owner int
	Kind  Kind
	Flags uint32
	Align uint64 // a power of two up to PageSize, if Alignment is not enough
	Zero  bool   // otherwise the contents are whatever was there
	// At, if not zero, is where it must be: an address that another space gave for the same request.
	At uint64
	// Apart takes pages at the far end of the range, so that the addresses of other requests do not depend on it.
	Apart bool
}

// span returns the bytes of address space that r takes: whole pages, unless it is small enough to share one.
func (r Request) span() uint64 {
	if r.Size > PageSize/2 {
		return roundUp(r.Size, PageSize)
	}
	return roundUp(r.Size, Alignment)
}

// cost returns the bytes of its owner's capacity that r takes.
func (r Request) cost() uint64 {
	if r.Kind == Device || r.Kind == Module {
		return r.span()
	}
	return 0
}

// hostMemory returns the host's RAM, which is the most that could be pinned.
func hostMemory() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return fullRange
	}
	return info.Totalram * uint64(info.Unit)
}

// Allocate returns the lowest free range that fits. Its pages cost the host nothing until they are touched.
func (s *Space) Allocate(r Request) (Allocation, error) {
	switch {
	case r.Size == 0 || r.Kind > Module || r.Align > PageSize || r.Align&(r.Align-1) != 0:
		return Allocation{}, fmt.Errorf("%w: cannot allocate %d bytes aligned to %d", ErrInvalid, r.Size, max(r.Align, Alignment))
	case r.Size > fullRange, r.Kind == Pinned && r.Size > hostMemory():
		return Allocation{}, fmt.Errorf("%w: %d bytes wanted", ErrOutOfMemory, r.Size)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.charge(r.Owner, r.cost()); err != nil {
		return Allocation{}, err
	}
	addr, extent, err := s.locate(r)
	if err != nil {
		s.accounts[r.Owner].used -= r.cost()
		return Allocation{}, err
	}
	if r.Zero {
		s.pages.zero(addr, r.span())
	}
	return *s.add(Allocation{
		Addr: addr, Size: r.Size, Host: s.pages.pointer(addr), Owner: r.Owner, Kind: r.Kind, Flags: r.Flags,
		extent: extent, chosen: r.At != 0,
	}), nil
}

func (s *Space) locate(r Request) (addr, extent uint64, err error) {
	switch extent = s.extent(r); {
	case r.At != 0:
		addr, extent, err = r.At, r.span(), s.placeAt(r.At, r.span())
	case r.Apart:
		extent = roundUp(extent, PageSize)
		addr, err = s.pages.takeLast(extent)
	default:
		addr, err = s.place(extent, max(r.Align, Alignment))
	}
	return addr, extent, err
}

func (s *Space) placeAt(addr, span uint64) error {
	switch {
	case !s.Contains(addr) || addr%Alignment != 0:
		return fmt.Errorf("%w: no allocation can start at %#x", ErrInvalid, addr)
	case span >= PageSize:
		return s.pages.takeAt(addr, span, true)
	}
	var err error
	for page := addr &^ (PageSize - 1); page < addr+span && err == nil; page += PageSize {
		if s.tenants[page] == 0 {
			if err = s.pages.takeAt(page, PageSize, false); err == nil {
				s.small.give(page, PageSize)
				defer s.dropIfVacant(page)
			}
		}
	}
	if err == nil && !s.occupy(addr, span) {
		err = fmt.Errorf("%w: the %d bytes at %#x are not free", ErrInvalid, span, addr)
	}
	return err
}

func (s *Space) add(a Allocation) *Allocation {
	s.lastID++
	a.ID = s.lastID
	s.allocations.insert(a.Addr, a.Size, &a)
	if s.watcher != nil {
		s.watcher.Allocated(a)
	}
	return &a
}

func (s *Space) place(span, align uint64) (uint64, error) {
	if span >= PageSize {
		return s.pages.take(span, true)
	}
	var addr uint64
	if n := s.small.firstFit(span + align - Alignment); n != nil {
		addr = roundUp(n.start, align)
	} else {
		var err error
		if addr, err = s.pages.take(PageSize, false); err != nil {
			return 0, err
		}
		s.small.give(addr, PageSize)
	}
	s.occupy(addr, span)
	return addr, nil
}

// occupy takes part of the pages that allocations share, if it is free.
func (s *Space) occupy(addr, span uint64) bool {
	if !s.small.takeAt(addr, span) {
		return false
	}
	for page := addr &^ (PageSize - 1); page < addr+span; page += PageSize {
		s.tenants[page]++
	}
	return true
}

// Free frees what Allocate returned at addr, and describes it.
func (s *Space) Free(addr uint64) (Allocation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.allocations.at(addr)
	if n == nil || n.start != addr || n.value.Kind > Module {
		return Allocation{}, fmt.Errorf("%w: no allocation starts at %#x", ErrInvalid, addr)
	}
	s.release(n.value)
	return *n.value, nil
}

func (s *Space) release(a *Allocation) {
	r := Request{Size: a.Size, Kind: a.Kind}
	s.forget(a)
	s.accounts[a.Owner].used -= r.cost()
	if s.watcher != nil && !a.chosen {
		s.holdBack(a.Addr, a.extent)
	} else {
		s.vacate(a.Addr, a.extent)
	}
}

// vacate undoes place.
func (s *Space) vacate(addr, span uint64) {
	if span >= PageSize {
		s.pages.give(addr, span)
		return
	}
	s.small.give(addr, span)
	for page := addr &^ (PageSize - 1); page < addr+span; page += PageSize {
		s.tenants[page]--
		s.dropIfVacant(page)
	}
}

func (s *Space) dropIfVacant(page uint64) {
	if s.tenants[page] == 0 {
		delete(s.tenants, page)
		s.small.takeAt(page, PageSize)
		s.pages.give(page, PageSize)
	}
}

// FreeAll frees a device's allocations and registrations. Mappings belong to no device, and stay.
func (s *Space) FreeAll(owner int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.allocations.values() {
		switch {
		case a.Owner != owner || a.Kind == Mapped:
		case a.Kind == Registered:
			s.unregister(a)
		default:
			s.release(a)
		}
	}
}

// Allocations lists every allocation, in order of address.
func (s *Space) Allocations() []Allocation {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var all []Allocation
	for _, a := range s.allocations.values() {
		all = append(all, *a)
	}
	return all
}
