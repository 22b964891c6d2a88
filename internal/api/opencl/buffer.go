package opencl

import (
	"math/bits"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// The flags of a memory object.
const (
	memReadWrite = 1 << iota
	memWriteOnly
	memReadOnly
	memUseHostPointer
	memAllocHostPointer
	memCopyHostPointer
	_
	memHostWriteOnly
	memHostReadOnly
	memHostNoAccess
	_
	_
	memKernelReadAndWrite

	memKernelAccess = memReadWrite | memWriteOnly | memReadOnly
	memHostAccess   = memHostWriteOnly | memHostReadOnly | memHostNoAccess
	memHostPointer  = memUseHostPointer | memAllocHostPointer | memCopyHostPointer
)

// The kinds of memory object.
const (
	kindBuffer = 0x10f0 + iota
	kindImage2D
	kindImage3D
	kindImage2DArray
	kindImage1D
	kindImage1DArray
	kindImage1DBuffer
)

// memObject is a buffer or an image. Its bytes are in the device's memory. With memUseHostPointer, the program's copy
// is brought up to date when it is mapped, and read back when it is unmapped, as on a GPU.
type memObject struct {
	object
	kind        uint32
	flags       uint64
	addr, size  uint64
	bytes       unsafe.Pointer // the host's view of addr
	hostPointer unsafe.Pointer // with memUseHostPointer
	parent      *memObject
	offset      uint64 // in parent
	properties  []uint64
	mappings    []mapping
	image       *image
}

func (*memObject) invalid() Status { return invalidMemObject }

func bufferRows() []row {
	return append(countRows[*memObject]("MemObject"),
		entry.Of5("clCreateBuffer", func(p *Platform, c Handle, flags, size uint64, host unsafe.Pointer, out *Handle) error {
			return p.createBuffer(c, nil, flags, size, host, out)
		}),
		entry.Of6("clCreateBufferWithProperties", (*Platform).createBuffer),
		entry.Of5("clCreateSubBuffer", (*Platform).createSubBuffer),
		destructorRow[*memObject]("clSetMemObjectDestructorCallback"),
		infoRow("clGetMemObjectInfo", func(_ *Platform, m *memObject) (facts, error) {
			var parent Handle
			if m.parent != nil {
				parent = m.parent.handle
			}
			return facts{
				0x1100: m.kind,                         // TYPE
				0x1101: m.flags,                        // FLAGS
				0x1102: m.size,                         // SIZE
				0x1103: uint64(uintptr(m.hostPointer)), // HOST_PTR
				0x1104: uint32(len(m.mappings)),        // MAP_COUNT
				0x1105: m.retained,                     // REFERENCE_COUNT
				0x1106: m.context.handle,               // CONTEXT
				0x1107: parent,                         // ASSOCIATED_MEMOBJECT
				0x1108: m.offset,                       // OFFSET
				0x1109: m.hostPointer == m.bytes,       // USES_SVM_POINTER
				0x110a: m.properties,                   // PROPERTIES
			}, nil
		}),
	)
}

func checkFlags(flags uint64) error {
	return require(flags&^(memKernelAccess|memHostAccess|memHostPointer) == 0 &&
		bits.OnesCount64(flags&memKernelAccess) <= 1 && bits.OnesCount64(flags&memHostAccess) <= 1 &&
		(flags&memUseHostPointer == 0 || flags&memHostPointer == memUseHostPointer), invalidValue)
}

// newMemObject checks what buffers and images have in common.
func (p *Platform) newMemObject(h Handle, properties *uint64, flags uint64, host unsafe.Pointer) (*memObject, error) {
	c, err := lookup[*context](p, h)
	given, badProperties := readProperties(properties, nil, invalidProperty)
	m := &memObject{object: object{context: c}, kind: kindBuffer, flags: flags, properties: given}
	if flags == 0 {
		m.flags = memReadWrite
	}
	if flags&memUseHostPointer != 0 {
		m.hostPointer = host
	}
	return m, firstError(err, badProperties, checkFlags(flags), require((host != nil) == (flags&(memUseHostPointer|memCopyHostPointer) != 0), invalidHostPtr))
}

func (p *Platform) createBuffer(h Handle, properties *uint64, flags, size uint64, host unsafe.Pointer, out *Handle) error {
	m, err := p.newMemObject(h, properties, flags, host)
	if err != nil {
		return err
	}
	if m.size = size; size == 0 || p.device.tooLarge(size) {
		return invalidBufferSize
	}
	address := uint64(uintptr(host))
	a, _ := p.device.System().Space().Lookup(address)
	if m.context.svm[a.Addr] && !fits(address-a.Addr, size, a.Size) {
		return invalidBufferSize
	}
	if m.context.svm[a.Addr] && m.hostPointer != nil {
		m.addr, m.bytes = address, host
	} else if err := p.allocate(m); err != nil {
		return err
	} else if host != nil {
		copy(unsafe.Slice((*byte)(m.bytes), size), unsafe.Slice((*byte)(host), size))
		p.device.System().Initialised(m.addr, size)
	}
	return p.create(m, m.context, out)
}

func (p *Platform) allocate(m *memObject) error {
	a, err := p.device.Allocate(device.Allocate{Size: m.size, Kind: memory.Device})
	m.addr, m.bytes, m.free = a.Addr, a.Host, func() { p.release(a.Addr) }
	return p.report(m.context, err)
}

// release frees device memory, unless a reset by CUDA has.
func (p *Platform) release(address uint64) { _ = p.device.Free(address) }

// inherit makes m a part of a buffer, whose flags it may only narrow.
func (m *memObject) inherit(parent *memObject, flags, offset uint64) error {
	const narrowKernel = memWriteOnly | memReadOnly
	kernel, host := flags&memKernelAccess, flags&memHostAccess
	if checkFlags(flags) != nil || flags&memHostPointer != 0 ||
		kernel != 0 && parent.flags&narrowKernel != 0 && kernel != parent.flags&narrowKernel ||
		host&^memHostNoAccess != 0 && parent.flags&memHostAccess != 0 && host != parent.flags&memHostAccess {
		return invalidValue
	}
	m.flags = flags | parent.flags&memHostPointer
	for _, group := range []uint64{memKernelAccess, memHostAccess} {
		if flags&group == 0 {
			m.flags |= parent.flags & group
		}
	}
	m.parent, m.offset, m.addr, m.bytes = parent, offset, parent.addr+offset, unsafe.Add(parent.bytes, min(offset, parent.size))
	if parent.hostPointer != nil {
		m.hostPointer = unsafe.Add(parent.hostPointer, min(offset, parent.size))
	}
	return nil
}

func (p *Platform) createSubBuffer(h Handle, flags uint64, how uint32, region *struct{ origin, size uint64 }, out *Handle) error {
	const byRegion = 0x1220
	parent, err := lookup[*memObject](p, h)
	if err != nil || parent.kind != kindBuffer || parent.parent != nil {
		return invalidMemObject
	}
	if how != byRegion || region == nil {
		return invalidValue
	}
	m := &memObject{kind: kindBuffer, size: region.size, properties: []uint64{}}
	err = firstError(m.inherit(parent, flags, region.origin), require(fits(region.origin, region.size, parent.size), invalidValue),
		require(region.size > 0, invalidBufferSize), require(region.origin%baseAlignment == 0, misalignedSubBufferOffset))
	if err != nil {
		return err
	}
	return p.create(m, parent.context, out, parent)
}

// fits reports whether size units from offset on lie within a whole.
func fits(offset, size, whole uint64) bool { return offset <= whole && size <= whole-offset }

// operand looks up a queue, and a buffer or else an image of its context.
func (p *Platform) operand(queueHandle, h Handle, image bool) (*queue, *memObject, error) {
	q, err := lookup[*queue](p, queueHandle)
	if err != nil {
		return nil, nil, err
	}
	m, err := lookupIn[*memObject](p, q.context, h)
	if err == nil && image != (m.image != nil) {
		err = invalidMemObject
	}
	return q, m, err
}

// allowsHost checks that the host may read or write m.
func (m *memObject) allowsHost(read, write bool) error {
	return require((!read || m.flags&(memHostWriteOnly|memHostNoAccess) == 0) && (!write || m.flags&(memHostReadOnly|memHostNoAccess) == 0), invalidOperation)
}
