package memory

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// keptAlignment is how far a registration's device address is aligned as its host address is.
const keptAlignment = 4096

// Register lets kernels reach size bytes of the host's own memory, and no byte beside them, at a new device address.
// In a shared space they reach it at its host address too.
func (s *Space) Register(host unsafe.Pointer, size uint64, owner int, flags uint32) (Allocation, error) {
	return s.register(host, size, owner, flags, false)
}

// RegisterReadOnly is Register for memory that kernels and copies may not write.
func (s *Space) RegisterReadOnly(host unsafe.Pointer, size uint64, owner int, flags uint32) (Allocation, error) {
	return s.register(host, size, owner, flags, true)
}

// touch does to host memory what pinning does. It fails if some is not mapped, or not writable when it must be, since
// a kernel's access would then end the process. Linux before 5.14 cannot tell.
func touch(host unsafe.Pointer, size uint64, readOnly bool) error {
	advice := unix.MADV_POPULATE_WRITE
	if readOnly {
		advice = unix.MADV_POPULATE_READ
	}
	offset := uintptr(host) % uintptr(os.Getpagesize())
	populate := func(size uintptr) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_MADVISE, uintptr(host)-offset, size, uintptr(advice))
		return errno
	}
	if populate(offset+uintptr(size)) != 0 && populate(0) == 0 {
		return fmt.Errorf("%w: the host cannot use all %d bytes at %p in that way", ErrInvalid, size, host)
	}
	return nil
}

func (s *Space) register(host unsafe.Pointer, size uint64, owner int, flags uint32, readOnly bool) (Allocation, error) {
	start := uint64(uintptr(host))
	if host == nil || size == 0 || size > fullRange || start+size < start {
		return Allocation{}, fmt.Errorf("%w: cannot register %d bytes at %p", ErrInvalid, size, host)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if own := uint64(uintptr(s.pages.host)); start < own+s.pages.size && own < start+size {
		return Allocation{}, fmt.Errorf("%w: %p is memory that the device allocated", ErrInvalid, host)
	}
	if n := s.registered.overlapping(start, size); n != nil {
		return Allocation{}, fmt.Errorf("%w: %d bytes at %#x", ErrAlreadyRegistered, n.size, n.start)
	}
	if err := touch(host, size, readOnly); err != nil {
		return Allocation{}, err
	}
	page, err := s.pages.takeAddresses(roundUp(start%keptAlignment+size, PageSize))
	if err != nil {
		return Allocation{}, err
	}
	a := Allocation{Addr: page + start%keptAlignment, Size: size, Host: host, Owner: owner, Flags: flags, Alias: start}
	return s.enrol(a, readOnly), nil
}

// StandIn is Register for the memory of a client elsewhere, whose own space gave addr for it. The bytes are new, and
// zero. Kernels reach them at alias too.
func (s *Space) StandIn(addr, alias, size uint64, owner int, readOnly bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pages
	if size == 0 || size > fullRange || alias == 0 || alias+size < alias || alias < p.start+p.size && p.start < alias+size {
		return fmt.Errorf("%w: cannot register %d bytes at %#x", ErrInvalid, size, alias)
	}
	if n := s.registered.overlapping(alias, size); n != nil {
		return fmt.Errorf("%w: %d bytes at %#x", ErrAlreadyRegistered, n.size, n.start)
	}
	page, span := pagesOf(addr, size)
	if err := p.takeAt(page, span, false); err != nil {
		return err
	}
	p.allow(page, span, NoAccess)
	p.zero(page, span)
	s.aliased = true
	s.enrol(Allocation{Addr: addr, Size: size, Host: p.pointer(addr), Owner: owner, Alias: alias, chosen: true}, readOnly)
	return nil
}

// pagesOf returns the whole pages that hold some bytes.
func pagesOf(addr, size uint64) (first, span uint64) {
	return addr &^ (PageSize - 1), roundUp(addr%PageSize+size, PageSize)
}

func (s *Space) enrol(a Allocation, readOnly bool) Allocation {
	a.Kind = Registered
	added := s.add(a)
	s.registered.insert(a.Alias, a.Size, added)

	s.windows.open(simt.Region{Start: a.Addr, Size: a.Size, Host: a.Host, ReadOnly: readOnly})
	if s.shared || a.chosen {
		s.windows.open(simt.Region{Start: a.Alias, Size: a.Size, Host: a.Host, ReadOnly: readOnly})
	}
	return *added
}

// Unregister undoes the registration that starts at host. No kernel that uses it may still be running.
func (s *Space) Unregister(host unsafe.Pointer) error {
	return s.UnregisterAlias(uint64(uintptr(host)))
}

// UnregisterAlias is Unregister for what StandIn made, too.
func (s *Space) UnregisterAlias(alias uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.registered.at(alias)
	if n == nil || n.start != alias {
		return fmt.Errorf("%w: no registration starts at %#x", ErrNotRegistered, alias)
	}
	s.unregister(n.value)
	return nil
}

func (s *Space) unregister(a *Allocation) {
	s.windows.close(a.Addr)
	if s.shared || a.chosen {
		s.windows.close(a.Alias)
	}
	s.registered.remove(a.Alias)
	s.forget(a)
	if a.chosen {
		s.pages.give(pagesOf(a.Addr, a.Size))
	} else {
		s.pages.free.give(pagesOf(a.Addr, a.Size))
	}
}
