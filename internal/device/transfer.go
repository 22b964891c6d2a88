package device

import (
	"bytes"
	"fmt"
	"math/bits"
	"sync/atomic"
	"unsafe"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
)

const (
	// A transfer is cut into chunks for the cores. The largest is a page, so that one thread faults each in.
	minChunk = 128 << 10
	maxChunk = memory.PageSize
	// maxSpan is more than any memory, and keeps the arithmetic on boxes from overflowing.
	maxSpan = 1 << 48
)

// transfer is a copy, or a fill if it has a pattern. It treats its box as one sequence of bytes, row after row.
type transfer struct {
	op
	dst, src box
	extent   Extent
	pattern  []byte
	size     uint64
	chunk    uint64
	claimed  atomic.Uint64 // bytes
	threads  int
	err      error
	caller   *checks.Stack
}

// box is a Place, checked and resolved.
type box struct {
	bytes             []byte
	addr              uint64 // 0 outside the address space
	pitch, slicePitch uint64
	onDevice          bool // as it was submitted, and only if time is simulated
}

func (b box) row(e Extent, n uint64) []byte {
	return b.bytes[n/e.Height*b.slicePitch+n%e.Height*b.pitch:]
}

func (b box) dense(e Extent) bool { return uint64(len(b.bytes)) == e.Width*e.Height*e.Depth }

func (b box) overlaps(other box) bool {
	gap := uintptr(unsafe.Pointer(&b.bytes[0])) - uintptr(unsafe.Pointer(&other.bytes[0]))
	return gap < uintptr(len(other.bytes)) || -gap < uintptr(len(b.bytes))
}

func (e Extent) empty() bool { return e.Width == 0 || e.Height == 0 || e.Depth == 0 }

// stack returns the bytes that count things of one size span, when they are pitch bytes apart.
func stack(size, count, pitch uint64) (uint64, error) {
	if count > 1 && pitch < size {
		return 0, fmt.Errorf("%w: %d is less than the %d bytes that it steps over", ErrPitch, pitch, size)
	}
	high, rest := bits.Mul64(count-1, pitch)
	if high != 0 || rest > maxSpan || size > maxSpan {
		return 0, fmt.Errorf("%w: the box is larger than any memory", ErrInvalidValue)
	}
	return rest + size, nil
}

// Span returns the bytes from the first of a box at p to its last.
func (p Place) Span(e Extent) (uint64, error) {
	if e.empty() {
		return 0, nil
	}
	span, err := stack(e.Width, e.Height, p.Pitch)
	if err != nil {
		return 0, err
	}
	return stack(span, e.Depth, p.SlicePitch)
}

func (d *Device) resolve(p Place, e Extent) (box, error) {
	span, err := p.Span(e)
	b := box{pitch: p.Pitch, slicePitch: p.SlicePitch}
	switch {
	case err != nil:
	case p.Host != nil:
		b.bytes = unsafe.Slice((*byte)(p.Host), span)
	default:
		b.addr = p.Addr
		if b.bytes, err = d.system.space.Bytes(p.Addr, span); err != nil {
			d.system.BadTransfer(p.Addr, span)
		} else if d.system.timeline != nil {
			a, _ := d.system.space.Lookup(p.Addr)
			b.onDevice = a.Kind != memory.Pinned && a.Kind != memory.Registered
		}
	}
	return b, err
}

func (d *Device) newTransfer(dst Place, e Extent) (t *transfer, err error) {
	t = &transfer{extent: e}
	t.action = t
	if c := d.system.Checker(); c != nil {
		t.caller = c.Caller()
	}
	if !e.empty() {
		if t.dst, err = d.resolve(dst, e); err == nil && dst.Host == nil {
			err = d.system.space.CheckWritable(dst.Addr, uint64(len(t.dst.bytes)))
		}
		t.size = e.Width * e.Height * e.Depth
		if err == nil && t.dst.dense(e) {
			d.system.space.WillWrite(t.dst.addr, t.size)
		}
		share := t.size / uint64(4*d.system.cores.count)
		t.chunk = min(max(uint64(1)<<bits.Len64(share), minChunk), maxChunk)
	}
	return t, err
}

func (d *Device) newCopy(c *Copy) (*op, error) {
	t, err := d.newTransfer(c.Dst, c.Extent)
	if err != nil || t.size == 0 {
		return &t.op, err
	}
	if t.src, err = d.resolve(c.Src, c.Extent); err != nil {
		return nil, err
	}
	if t.dst.dense(c.Extent) && t.src.dense(c.Extent) {
		t.extent = Linear(t.size)
	}
	if t.dst.overlaps(t.src) {
		t.chunk = t.size // the result is then the same on every run
	}
	return &t.op, nil
}

func (d *Device) newFill(c *Fill) (*op, error) {
	period := uint64(len(c.Pattern))
	if period == 0 || c.Extent.Width%period != 0 {
		return nil, fmt.Errorf("%w: a pattern of %d bytes cannot fill rows of %d", ErrInvalidValue, period, c.Extent.Width)
	}
	t, err := d.newTransfer(c.Dst, c.Extent)
	if err != nil {
		return nil, err
	}
	t.pattern = bytes.Clone(c.Pattern)
	t.chunk = max(t.chunk/period, 1) * period
	if t.dst.dense(c.Extent) {
		t.extent = Linear(t.size)
	}
	return &t.op, nil
}

// setSourceAside makes a copy read a private copy of its source.
func (t *transfer) setSourceAside() {
	e := t.extent
	aside := transfer{src: t.src, extent: e, dst: box{bytes: make([]byte, t.size), pitch: e.Width, slicePitch: e.Width * e.Height}}
	aside.move(0, t.size)
	aside.dst.onDevice = t.src.onDevice
	t.src = aside.dst
}

func (t *transfer) start(o *op, failure error) bool {
	if failure != nil || t.size == 0 {
		return true
	}
	s := o.queue.device.system
	if c := s.Checker(); c != nil {
		c.Transfer(o.order(), t.dst.checked(t.extent), t.src.checked(t.extent), t.caller)
	}
	s.cores.add(o, t)
	return false
}

func (t *transfer) wanted() int {
	left := t.size - min(t.claimed.Load(), t.size)
	return int((left + t.chunk - 1) / t.chunk)
}

func (t *transfer) claim() (from, to uint64) {
	to = t.claimed.Add(t.chunk)
	return min(to-t.chunk, t.size), min(to, t.size)
}

func (t *transfer) work() (bool, error) {
	const chunksInTurn = 8
	t.threads++
	from, to := t.claim()
	err := t.queue.device.system.unlocked("copying memory", func() error {
		for n := 1; ; n++ {
			if t.move(from, to); to == t.size || n == chunksInTurn {
				return nil
			}
			from, to = t.claim()
		}
	})
	if t.threads--; err != nil {
		t.err = err
	}
	return t.threads == 0 && t.wanted() == 0, t.err
}

// move goes by runs: a part of a row, or whole rows of one slice.
func (t *transfer) move(from, to uint64) {
	for e := t.extent; from < to; {
		row, column := from/e.Width, from%e.Width
		size, rows := min(e.Width-column, to-from), uint64(1)
		if size == e.Width {
			rows = min((to-from)/size, e.Height-row%e.Height)
		}
		dst := t.dst.row(e, row)[column:]
		if t.pattern == nil {
			copyRows(dst, t.src.row(e, row)[column:], t.dst.pitch, t.src.pitch, size, rows)
		} else if t.size >= simt.PastCache && size >= minChunk && rows == 1 {
			stream(dst[:size], t.pattern)
		} else {
			repeat(dst[:size], t.pattern)
			if rows > 1 {
				copyRows(dst[t.dst.pitch:], dst, t.dst.pitch, 0, size, rows-1)
			}
		}
		from += size * rows
	}
}

func copyRows(dst, src []byte, dstPitch, srcPitch, size, rows uint64) {
	switch size {
	case 4: // a column of a matrix, whose elements cost less than a call
		for y := range rows {
			*(*[4]byte)(dst[y*dstPitch:]) = [4]byte(src[y*srcPitch:])
		}
	case 8:
		for y := range rows {
			*(*[8]byte)(dst[y*dstPitch:]) = [8]byte(src[y*srcPitch:])
		}
	default:
		for y := range rows {
			copy(dst[y*dstPitch:][:size], src[y*srcPitch:])
		}
	}
}
