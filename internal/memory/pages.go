package memory

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// origin is the first allocation's address. It is above the addresses that Go picks for its heap and the shadows of
	// the sanitizers, and below AddressSanitizer's heap, executables and ordinary mappings.
	origin    = 0x4800_0000_0000
	fullRange = 1 << 40
	minRange  = 16 * PageSize
	// margin is open to kernels below the origin. Stencils that run on GPUs, such as Rodinia's srad_v2, read a row
	// before their first array and discard it.
	margin = PageSize
	// spareOrigins is how many further ranges a shared space tries before it takes any address.
	spareOrigins = 7
	// keptPages bounds the freed pages that keep their host memory, so that allocating them again costs no page faults.
	keptPages = 256

	anonymous = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	readWrite = unix.PROT_READ | unix.PROT_WRITE
)

// pages is the reserved range, and the state of each of its pages. Its methods take whole pages, by device address.
type pages struct {
	start, size uint64
	host        unsafe.Pointer // of start
	free        freeList
	live        bitmap // kernels may touch these
	readOnly    bitmap // and only read these
	writable    bitmap // the host may touch these, from first use until the space closes
	huge        bitmap
	stale       bitmap // freed, and perhaps still holding host memory
	staleCount  uint64
	file        int // the descriptor of Options.File, or -1
	guest       bool
	scattered   bitmap            // of large allocations in a file: not yet made large pages
	toGather    map[uint64]uint64 // the sizes of those allocations, by address
	gatherAt    time.Time
}

// reserve takes the largest range that the process may have, up to limit. It costs no memory.
func (p *pages) reserve(limit uint64, shared bool) (err error) {
	limit = min(limit, addressesLeft()/2) // the host and Go need the rest
	for p.size = max(limit&^(PageSize-1), minRange); p.size >= minRange; p.size = p.size / 2 &^ (PageSize - 1) {
		if p.host, err = mapRange(p.size, shared); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("%w: cannot reserve addresses for device memory (is ulimit -v set?): %w", ErrOutOfMemory, err)
	}
	if p.start = origin - margin; shared {
		p.start = uint64(uintptr(p.host))
	}
	for _, b := range []*bitmap{&p.live, &p.readOnly, &p.writable, &p.huge, &p.stale} {
		*b = newBitmap(p.size / PageSize)
	}
	p.free.give(p.start, p.size)
	if p.file >= 0 {
		p.scattered, p.toGather = newBitmap(p.size/PageSize), map[uint64]uint64{}
		err = mapFile(p.host, p.size, p.file, 0, unix.PROT_NONE)
	}
	if err == nil {
		_, err = p.take(margin, false)
	}
	if err != nil {
		_ = unix.MunmapPtr(p.host, uintptr(p.size))
	}
	return err
}

// addressesLeft returns the bytes that the process may still map.
func addressesLeft() uint64 {
	var allowed unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &allowed) != nil || allowed.Cur == unix.RLIM_INFINITY {
		return unix.RLIM_INFINITY
	}
	var pages uint64
	usage, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(usage), &pages) // without it, nothing counts as used
	return allowed.Cur - min(pages*uint64(os.Getpagesize()), allowed.Cur)
}

// mapRange reserves size bytes on a page boundary, at the origin if fixed is set and that is possible.
func mapRange(size uint64, fixed bool) (unsafe.Pointer, error) {
	for i := 0; fixed && i <= spareOrigins; i++ {
		want := unsafe.Add(nil, origin-margin+i*fullRange)
		got, err := unix.MmapPtr(-1, 0, want, uintptr(size), unix.PROT_NONE, anonymous)
		if err != nil {
			return nil, err
		}
		if got == want {
			return got, nil
		}
		_ = unix.MunmapPtr(got, uintptr(size))
	}
	got, err := unix.MmapPtr(-1, 0, nil, uintptr(size+PageSize), unix.PROT_NONE, anonymous)
	if err != nil {
		return nil, err
	}
	skip := -uintptr(got) % PageSize
	if skip > 0 {
		_ = unix.MunmapPtr(got, skip)
	}
	_ = unix.MunmapPtr(unsafe.Add(got, skip+uintptr(size)), PageSize-skip)
	return unsafe.Add(got, skip), nil
}

func (p *pages) pointer(addr uint64) unsafe.Pointer { return unsafe.Add(p.host, addr-p.start) }

func (p *pages) bytes(addr, size uint64) []byte { return unsafe.Slice((*byte)(p.pointer(addr)), size) }

func (p *pages) mark(b bitmap, addr, size uint64, set bool) (changed uint64) {
	first := (addr - p.start) / PageSize
	return b.assign(first, first+size/PageSize, set)
}

func (p *pages) allow(addr, size uint64, access Access) {
	p.mark(p.readOnly, addr, size, access == ReadOnly)
	p.mark(p.live, addr, size, access == ReadWrite)
}

// take finds pages and opens them to kernels.
func (p *pages) take(size uint64, huge bool) (uint64, error) {
	addr, err := p.takeAddresses(size)
	if err != nil {
		return 0, err
	}
	return addr, p.open(addr, size, huge)
}

// takeAt is take for pages that the caller has chosen.
func (p *pages) takeAt(addr, size uint64, huge bool) error {
	if addr%PageSize != 0 || !p.free.takeAt(addr, size) {
		return fmt.Errorf("%w: the %d bytes at %#x are not free pages", ErrInvalid, size, addr)
	}
	return p.open(addr, size, huge)
}

// takeLast is take from the other end of the range.
func (p *pages) takeLast(size uint64) (uint64, error) {
	n := p.free.lastFit(size)
	if n == nil {
		return 0, p.noRoom(size)
	}
	addr := n.end() - size
	return addr, p.takeAt(addr, size, size > PageSize)
}

// makeWritable lets the host touch pages.
func (p *pages) makeWritable(addr, size uint64) error {
	if p.mark(p.writable, addr, size, true) > 0 {
		if err := unix.Mprotect(p.bytes(addr, size), readWrite); err != nil {
			p.mark(p.writable, addr, size, false)
			return fmt.Errorf("%w: the host refused %d bytes: %w", ErrOutOfMemory, size, err)
		}
	}
	return nil
}

// open puts memory behind addresses that have been taken, or else frees them.
func (p *pages) open(addr, size uint64, huge bool) error {
	if err := p.makeWritable(addr, size); err != nil {
		p.free.give(addr, size)
		return err
	}
	if huge && p.mark(p.huge, addr, size, true) > 0 {
		_ = unix.Madvise(p.bytes(addr, size), unix.MADV_HUGEPAGE) // only a hint
	}
	if huge && p.file >= 0 {
		p.mark(p.scattered, addr, size, true)
		p.toGather[addr] = size
	}
	p.staleCount -= p.mark(p.stale, addr, size, false)
	p.mark(p.live, addr, size, true)
	return nil
}

// takeAddresses finds pages, and puts no memory behind them.
func (p *pages) takeAddresses(size uint64) (uint64, error) {
	addr, ok := p.free.take(size)
	if !ok {
		return 0, p.noRoom(size)
	}
	return addr, nil
}

func (p *pages) noRoom(size uint64) error {
	return fmt.Errorf("%w: no room for %d bytes in an address space of %d", ErrOutOfMemory, size, p.size)
}

// give frees pages. They stay mapped, since a running kernel may hold a region that covers them.
func (p *pages) give(addr, size uint64) {
	p.mark(p.live, addr, size, false)
	if p.file >= 0 {
		p.mark(p.scattered, addr, size, false)
		delete(p.toGather, addr)
	}
	p.free.give(addr, size)
	p.staleCount += p.mark(p.stale, addr, size, true)
	if p.staleCount <= keptPages {
		return
	}
	// The highest pages go first, as they will be the last to be allocated again.
	for p.staleCount > keptPages*3/4 {
		first, end := p.stale.run(p.stale.last())
		first = end - min(end-first, p.staleCount-keptPages*3/4)
		p.staleCount -= p.stale.assign(first, end, false)
		_ = p.discard(p.start+first*PageSize, (end-first)*PageSize) // it only saves memory
	}
}

// discard returns pages to the host. They then read as zero.
func (p *pages) discard(addr, size uint64) error {
	switch {
	case p.guest:
		return nil
	case p.file >= 0:
		return unix.Madvise(p.bytes(addr, size), unix.MADV_REMOVE)
	}
	return unix.Madvise(p.bytes(addr, size), unix.MADV_DONTNEED)
}

// zero clears a new allocation, without touching its pages if it has them to itself.
func (p *pages) zero(addr, span uint64) {
	if !p.guest && (span < PageSize || p.discard(addr, span) != nil) {
		clear(p.bytes(addr, span))
	}
}

// remap puts a file's pages at addr, or fresh ones if fd is -1.
func (p *pages) remap(addr, size uint64, fd int, offset uint64) error {
	flags := unix.MAP_SHARED
	if fd < 0 && p.file >= 0 {
		fd, offset = p.file, addr-p.start
	} else if fd < 0 {
		flags = anonymous
	}
	if _, err := unix.MmapPtr(fd, int64(offset), p.pointer(addr), uintptr(size), readWrite, flags|unix.MAP_FIXED); err != nil {
		return fmt.Errorf("%w: the host refused a mapping of %d bytes: %w", ErrOutOfMemory, size, err)
	}
	p.mark(p.huge, addr, size, false)
	p.staleCount -= p.mark(p.stale, addr, size, false)
	return nil
}

func roundUp(n, multiple uint64) uint64 { return (n + multiple - 1) &^ (multiple - 1) }
