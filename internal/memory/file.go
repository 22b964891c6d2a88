package memory

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A file of shared memory is sparse. It has a space's range, then the staging area, then physical memory.
const (
	StagingOffset  = fullRange
	physicalOffset = 2 * fullRange
	fileSize       = 1 << 56

	stagingSize = fullRange / 4
)

// NewFile makes memory that several processes can map. Its size is sealed, so none can make another's access fault.
func NewFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("heddle", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot make shared memory: %w", ErrOutOfMemory, err)
	}
	f := os.NewFile(uintptr(fd), "shared memory")
	if err = f.Truncate(fileSize); err == nil {
		_, err = unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: cannot make shared memory: %w", ErrOutOfMemory, errors.Join(err, f.Close()))
	}
	return f, nil
}

// mapFile puts part of a file in place of addresses that are reserved.
func mapFile(at unsafe.Pointer, size uint64, fd int, offset int64, protection int) error {
	if _, err := unix.MmapPtr(fd, offset, at, uintptr(size), protection, unix.MAP_SHARED|unix.MAP_FIXED|unix.MAP_NORESERVE); err != nil {
		return fmt.Errorf("%w: cannot map shared memory: %w", ErrOutOfMemory, err)
	}
	_ = unix.Madvise(unsafe.Slice((*byte)(at), size), unix.MADV_DONTDUMP) // a core dump would fill every hole
	return nil
}

// Range returns the first device address of s, and how many follow.
func (s *Space) Range() (start, size uint64) { return s.pages.start, s.pages.size }

// Relocate gives an unshared space other device addresses, before anything else uses it.
func (s *Space) Relocate(start uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pages
	if n := p.free.at(p.start + margin); s.shared || s.lastID != 0 || n == nil || n.size != p.size-margin {
		return fmt.Errorf("%w: the addresses are in use", ErrInvalid)
	}
	if start == 0 || start%PageSize != 0 || start > fileSize {
		return fmt.Errorf("%w: addresses cannot start at %#x", ErrInvalid, start)
	}
	p.start, p.free = start, freeList{}
	p.free.give(start+margin, p.size-margin)
	return nil
}

// View returns the range's own bytes behind part of one allocation, whatever kernels may do with them. For registered
// memory they are those of a stand-in that has the same File.
func (s *Space) View(addr, size uint64) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.allocations.at(addr); n == nil || size > n.end()-addr {
		return nil, fmt.Errorf("%w: no allocation holds the %d bytes at %#x", ErrInvalid, size, addr)
	}
	return s.pages.bytes(addr, size), s.pages.makeWritable(pagesOf(addr, size))
}

// Linux gives shared memory small pages unless it is asked for each large one, and kernels take up to three times as long
// on those. To ask for one commits it, so only those are asked for that are touched, as with private memory.

// gather makes one page a large one. That is only a hint.
func (p *pages) gather(addr uint64) {
	_ = unix.Madvise(p.bytes(addr, PageSize), unix.MADV_COLLAPSE)
	p.mark(p.scattered, addr, PageSize, false)
}

// WillWrite says that some bytes of the range are all about to be written.
func (s *Space) WillWrite(addr, size uint64) {
	p := &s.pages
	if p.file < 0 || size < PageSize || !s.Contains(addr) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for page := addr &^ (PageSize - 1); page < addr+size; page += PageSize {
		if p.scattered.has((page - p.start) / PageSize) {
			_ = unix.Madvise(p.bytes(page, 1), unix.MADV_POPULATE_WRITE) // Linux leaves a hole alone
			p.gather(page)
		}
	}
}

// Gather makes large pages of those of large allocations that have been touched. It is cheap to call often.
func (s *Space) Gather() {
	p := &s.pages
	if p.file < 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	if len(p.toGather) == 0 || start.Before(p.gatherAt) {
		return
	}
	var gathering time.Duration
	for addr, size := range p.toGather {
		left := false
		for page := addr; page < addr+size; page += PageSize {
			if !p.scattered.has((page - p.start) / PageSize) {
				continue
			}
			data, err := unix.Seek(p.file, int64(page-p.start), unix.SEEK_DATA)
			if next := p.start + uint64(data)&^(PageSize-1); err != nil || next > page {
				if left = true; err != nil {
					break
				}
				page = next - PageSize
				continue
			}
			before := time.Now()
			p.gather(page)
			gathering += time.Since(before)
		}
		if !left {
			delete(p.toGather, addr)
		}
	}
	p.gatherAt = time.Now().Add(100 * (time.Since(start) - gathering)) // so that looking takes little of the time
}
