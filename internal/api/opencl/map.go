package opencl

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// The flags of a mapping.
const (
	mapRead = 1 << iota
	mapWrite
	mapInvalidate
)

// mapping is a part of a memory object that the host has been given.
type mapping struct {
	inDevice, inHost box
	origin, region   triple
	written          bool
}

// clashes reports whether two mappings of one object are both for writing, and overlap.
func (a mapping) clashes(b mapping) bool {
	for axis := range a.origin {
		if a.origin[axis] >= b.origin[axis]+b.region[axis] || b.origin[axis] >= a.origin[axis]+a.region[axis] {
			return false
		}
	}
	return a.written && b.written
}

func mapRows() []row {
	return []row{
		entry.Of10("clEnqueueMapBuffer", (*Platform).mapBuffer),
		entry.Of12("clEnqueueMapImage", (*Platform).mapImage),
		entry.Of6("clEnqueueUnmapMemObject", (*Platform).unmap),
	}
}

func checkMapFlags(flags uint64) error { return require(flags <= mapInvalidate, invalidValue) }

// hasOwnCopy reports whether mappings of m are of the program's memory, and not the device's.
func (m *memObject) hasOwnCopy() bool { return m.hostPointer != nil && m.hostPointer != m.bytes }

func (p *Platform) mapBox(q *queue, kind, blocking uint32, flags uint64, view mapping, o order, out *unsafe.Pointer) error {
	b, m := view.inDevice, view.inDevice.memory
	view.inHost, view.written = b, flags != mapRead
	if err := firstError(checkMapFlags(flags), m.allowsHost(flags&mapRead != 0, flags&^mapRead != 0),
		require(!slices.ContainsFunc(m.mappings, view.clashes), invalidOperation)); err != nil {
		return err
	}
	c := command{kind: kind, blocking: blocking != 0, uses: []*object{&m.object}}
	if view.inHost.memory, view.inHost.host = nil, m.bytes; m.hasOwnCopy() {
		if view.inHost.host = m.hostPointer; flags != mapInvalidate {
			c.work = []device.Command{copyBox(view.inHost, b)}
		}
	}
	if err := p.enqueue(q, c, o); err != nil {
		return err
	}
	if !m.hasOwnCopy() {
		p.device.System().Expose(b.place().Addr, b.span())
	}
	m.mappings, *out = append(m.mappings, view), view.inHost.place().Host
	return nil
}

func (p *Platform) mapBuffer(qh, h Handle, blocking uint32, flags, offset, size uint64, n uint32, waits, event *Handle, out *unsafe.Pointer) error {
	q, m, err := p.operand(qh, h, false)
	if err != nil {
		return err
	}
	b, err := box{memory: m}.run(offset, size)
	if err != nil || size == 0 {
		return invalidValue
	}
	return p.mapBox(q, commandMapBuffer, blocking, flags, mapping{inDevice: b, origin: triple{offset}, region: triple{size, 1, 1}}, order{n, waits, event}, out)
}

func (p *Platform) mapImage(qh, h Handle, blocking uint32, flags uint64, origin, region *triple, pitch, slicePitch *uint64,
	n uint32, waits, event *Handle, out *unsafe.Pointer,
) error {
	q, m, err := p.operand(qh, h, true)
	if err != nil {
		return err
	}
	b, err := m.texels(origin, region)
	if err != nil || pitch == nil || slicePitch == nil && m.reportedSlicePitch() != 0 {
		return invalidValue
	}
	*pitch = m.image.RowPitch
	store(slicePitch, m.reportedSlicePitch())
	return p.mapBox(q, commandMapImage, blocking, flags, mapping{inDevice: b, origin: *origin, region: *region}, order{n, waits, event}, out)
}

func (p *Platform) unmap(qh, h Handle, pointer unsafe.Pointer, n uint32, waits, out *Handle) error {
	q, err := lookup[*queue](p, qh)
	if err != nil {
		return err
	}
	m, err := lookupIn[*memObject](p, q.context, h)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(m.mappings, func(view mapping) bool { return view.inHost.place().Host == pointer })
	if i < 0 {
		return invalidValue
	}
	c := command{kind: commandUnmap, uses: []*object{&m.object}}
	if view := m.mappings[i]; view.written && m.hasOwnCopy() {
		c.work = []device.Command{copyBox(view.inDevice, view.inHost)}
	} else if view.written {
		p.device.System().HostWrote(view.inDevice.place().Addr, view.inDevice.span())
	}
	if err = p.enqueue(q, c, order{n, waits, out}); err == nil {
		if !m.hasOwnCopy() {
			p.device.System().Conceal(m.mappings[i].inDevice.place().Addr)
		}
		m.mappings = slices.Delete(m.mappings, i, i+1)
	}
	return err
}
