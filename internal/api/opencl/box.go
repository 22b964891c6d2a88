package opencl

import (
	"cmp"
	"math"
	"math/bits"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
)

// triple is an origin or a region.
type triple = [3]uint64

// box is a rectangle of bytes in a memory object or, without one, in the host's memory.
type box struct {
	memory            *memObject
	host              unsafe.Pointer
	offset            uint64
	pitch, slicePitch uint64
	extent            device.Extent
}

// scaled returns a + b×c, or the greatest number if that overflows.
func scaled(a, b, c uint64) uint64 {
	high, low := bits.Mul64(b, c)
	if sum, carry := bits.Add64(a, low, 0); high|carry == 0 {
		return sum
	}
	return math.MaxUint64
}

// span returns the bytes from the first of b to its last.
func (b box) span() uint64 {
	return scaled(scaled(b.extent.Width, b.extent.Height-1, b.pitch), b.extent.Depth-1, b.slicePitch)
}

func (b box) check() error {
	if b.memory == nil {
		return require(b.host != nil && fits(b.offset, b.span(), 1<<56), invalidValue)
	}
	if !fits(b.offset, b.span(), b.memory.size) {
		b.memory.context.system.BadTransfer(b.memory.addr+b.offset, b.span())
		return invalidValue
	}
	return nil
}

func (b box) place() device.Place {
	place := device.Place{Pitch: b.pitch, SlicePitch: b.slicePitch}
	if b.memory != nil {
		place.Addr = b.memory.addr + b.offset
	} else {
		place.Host = unsafe.Add(b.host, b.offset)
	}
	return place
}

// run returns b as size contiguous bytes.
func (b box) run(offset, size uint64) (box, error) {
	b.offset, b.extent, b.pitch, b.slicePitch = offset, device.Linear(size), size, size
	return b, b.check()
}

// rectangle returns b as a region of bytes. A pitch of zero means no gaps.
func (b box) rectangle(origin, region *triple, pitch, slicePitch uint64) (box, error) {
	if origin == nil || region == nil || region[0] == 0 || region[1] == 0 || region[2] == 0 {
		return b, invalidValue
	}
	b.extent, b.pitch = device.Extent{Width: region[0], Height: region[1], Depth: region[2]}, cmp.Or(pitch, region[0])
	plane := scaled(0, b.pitch, region[1])
	b.slicePitch = cmp.Or(slicePitch, plane)
	b.offset = scaled(scaled(origin[0], origin[1], b.pitch), origin[2], b.slicePitch)
	return b, firstError(require(b.pitch >= region[0] && b.slicePitch >= plane, invalidValue), b.check())
}

// overlaps reports whether two boxes of one extent share a byte. It walks the rows of both, in order of address.
func (b box) overlaps(other box) bool {
	x, y, e := b.memory.addr+b.offset, other.memory.addr+other.offset, b.extent
	if x >= y+other.span() || y >= x+b.span() {
		return false
	}
	for i, j := uint64(0), uint64(0); i < e.Height*e.Depth && j < e.Height*e.Depth; {
		mine, theirs := x+i%e.Height*b.pitch+i/e.Height*b.slicePitch, y+j%e.Height*other.pitch+j/e.Height*other.slicePitch
		switch {
		case mine+e.Width <= theirs:
			i++
		case theirs+e.Width <= mine:
			j++
		default:
			return true
		}
	}
	return false
}

func copyBox(to, from box) device.Command {
	return device.Copy{Dst: to.place(), Src: from.place(), Extent: to.extent}
}

// transfer enqueues a copy between boxes of one extent.
func (p *Platform) transfer(q *queue, kind uint32, blocking bool, to, from box, o order) error {
	c := command{kind: kind, blocking: blocking, work: []device.Command{copyBox(to, from)}}
	var err error
	switch {
	case to.memory == nil:
		err, c.uses = from.memory.allowsHost(true, false), []*object{&from.memory.object}
	case from.memory == nil:
		err, c.uses = to.memory.allowsHost(false, true), []*object{&to.memory.object}
	default:
		err, c.uses = require(!to.overlaps(from), memCopyOverlap), []*object{&to.memory.object, &from.memory.object}
	}
	if err != nil {
		return err
	}
	// A small copy that nothing is ahead of needs no events, and is over before another thread could miss the lock.
	const small = 64 << 10
	if e := to.extent; blocking && o == (order{}) && e.Width*e.Height*e.Depth <= small && q.inOrder != nil && q.inOrder.Idle() {
		return p.report(q.context, q.inOrder.Run(c.work[0]))
	}
	return p.enqueue(q, c, o)
}

// exchange enqueues a read or a write by the host.
func (p *Platform) exchange(q *queue, kind uint32, blocking uint32, inDevice, inHost box, o order) error {
	if kind == commandReadBuffer || kind == commandReadBufferRect || kind == commandReadImage {
		return p.transfer(q, kind, blocking != 0, inHost, inDevice, o)
	}
	return p.transfer(q, kind, blocking != 0, inDevice, inHost, o)
}

// fill enqueues the repeating of a pattern over a box.
func (p *Platform) fill(q *queue, kind uint32, b box, pattern []byte, o order) error {
	work := device.Fill{Dst: b.place(), Extent: b.extent, Pattern: pattern}
	return p.enqueue(q, command{kind: kind, work: []device.Command{work}, uses: []*object{&b.memory.object}}, o)
}
