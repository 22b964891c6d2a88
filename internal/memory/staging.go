package memory

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keptStaging is how much of a staging area keeps its host memory while it is unused.
const keptStaging = 512 << 20

// Staging is where a client elsewhere puts the host's side of its copies. Kernels cannot reach it.
// It is not safe for concurrent use.
type Staging struct {
	bytes  []byte
	opened uint64 // the bytes before this may be touched
	shared bool
	free   freeList
}

// NewStaging maps the staging area of a file that NewFile made or, without one, an area of its own.
func NewStaging(file *os.File) (*Staging, error) {
	size := max(min(stagingSize, addressesLeft()/4)&^(PageSize-1), PageSize)
	at, err := mapRange(size, false)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot reserve addresses for copies (is ulimit -v set?): %w", ErrOutOfMemory, err)
	}
	s := &Staging{bytes: unsafe.Slice((*byte)(at), size), shared: file != nil}
	if s.shared {
		if err := mapFile(at, size, int(file.Fd()), StagingOffset, unix.PROT_NONE); err != nil {
			_ = s.Close() // why it failed matters more
			return nil, err
		}
	}
	_ = unix.Madvise(s.bytes, unix.MADV_HUGEPAGE) // only a hint
	s.free.give(0, size)
	return s, nil
}

// Size returns how many bytes s has.
func (s *Staging) Size() uint64 { return uint64(len(s.bytes)) }

// Bytes returns part of s.
func (s *Staging) Bytes(offset, size uint64) ([]byte, error) {
	if offset > s.Size() || size > s.Size()-offset {
		return nil, fmt.Errorf("%w: %d bytes at offset %d overrun the staging area of %d", ErrInvalid, size, offset, s.Size())
	}
	if end := roundUp(offset+size, PageSize); end > s.opened {
		if err := unix.Mprotect(s.bytes[s.opened:end], readWrite); err != nil {
			return nil, fmt.Errorf("%w: the host refused %d bytes: %w", ErrOutOfMemory, size, err)
		}
		s.opened = end
	}
	return s.bytes[offset:][:size], nil
}

// Take finds room, for the one side that manages s.
func (s *Staging) Take(size uint64) (offset uint64, err error) {
	offset, ok := s.free.take(roundUp(size, Alignment))
	if !ok {
		return 0, fmt.Errorf("%w: no room for a copy of %d bytes in a staging area of %d", ErrOutOfMemory, size, s.Size())
	}
	return offset, nil
}

// Give undoes Take.
func (s *Staging) Give(offset, size uint64) {
	s.free.give(offset, roundUp(size, Alignment))
	advice := unix.MADV_DONTNEED
	if s.shared {
		advice = unix.MADV_REMOVE
	}
	if from, to := max(roundUp(offset, PageSize), keptStaging), (offset+size)&^(PageSize-1); from < to {
		_ = unix.Madvise(s.bytes[from:to], advice) // it only saves memory
	}
}

// Close unmaps s.
func (s *Staging) Close() error {
	return unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(s.bytes)), uintptr(len(s.bytes)))
}
