package cudadrv

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// The functions without _v2 that take 32-bit addresses and sizes are left out.
var memoryRows = []row{
	entry.Of2("cuMemAlloc_v2", (*Call).memAlloc),
	entry.Of3("cuMemAllocManaged", (*Call).memAllocManaged),
	entry.Of5("cuMemAllocPitch_v2", (*Call).memAllocPitch),
	like("cuMemAllocHost_v2", "cudaMallocHost"),
	like("cuMemHostAlloc", "cudaHostAlloc"),
	entry.Of1("cuMemFree_v2", (*Call).memFree),
	entry.Of1("cuMemFreeHost", (*Call).memFreeHost),
	like("cuMemHostRegister", "cudaHostRegister").Also("cuMemHostRegister_v2"),
	entry.Of1("cuMemHostUnregister", (*Call).memHostUnregister),
	like("cuMemHostGetDevicePointer_v2", "cudaHostGetDevicePointer"),
	like("cuMemHostGetFlags", "cudaHostGetFlags"),
	like("cuMemGetInfo_v2", "cudaMemGetInfo"),
	entry.Of3("cuMemGetAddressRange_v2", (*Call).memGetAddressRange),
	entry.Of3("cuPointerGetAttribute", (*Call).pointerGetAttribute),
	entry.Of3("cuPointerSetAttribute", (*Call).pointerSetAttribute),
	entry.Of4("cuPointerGetAttributes", (*Call).pointerGetAttributes),
}

// allocate refuses a size of zero, which the runtime does not.
func (c *Call) allocate(out *cuda.Pointer, kind memory.Kind, size uint64, flags uint32) error {
	if err := c.CheckUnsafe(); err != nil {
		return err
	}
	return c.InContext(func(ctx *cuda.Context) (err error) {
		if out == nil || size == 0 {
			return cuda.InvalidValue
		}
		*out, err = ctx.Allocate(kind, size, flags)
		return err
	})
}

func (c *Call) memAlloc(out *cuda.Pointer, size uint64) error {
	return c.allocate(out, memory.Device, size, 0)
}

func (c *Call) memAllocManaged(out *cuda.Pointer, size uint64, flags uint32) error {
	return c.allocate(out, memory.Managed, size, flags)
}

func (c *Call) memAllocPitch(out *cuda.Pointer, pitch *uint64, width, height uint64, element uint32) error {
	if err := c.CheckUnsafe(); err != nil {
		return err
	}
	return c.InContext(func(ctx *cuda.Context) (err error) {
		if out == nil || pitch == nil || width == 0 || height == 0 || element != 4 && element != 8 && element != 16 {
			return cuda.InvalidValue
		}
		*out, *pitch, err = ctx.AllocatePitched(width, height)
		return err
	})
}

// release runs f with the current context, or if there is none with that of an allocation, as finalizers expect.
func (c *Call) release(p cuda.Pointer, f func(*cuda.Context) error) error {
	if err := c.CheckUnsafe(); err != nil {
		return err
	}
	if a, ok := c.Process.Space().Lookup(uint64(p)); ok && c.Current == nil {
		return f(c.Process.Owner(a))
	}
	return c.InContext(f)
}

func (c *Call) memFree(p cuda.Pointer) error {
	return c.release(p, func(ctx *cuda.Context) error { return ctx.Free(p, memory.Device, memory.Managed) })
}

func (c *Call) memFreeHost(p cuda.Pointer) error {
	return c.release(p, func(ctx *cuda.Context) error { return ctx.Free(p, memory.Pinned) })
}

func (c *Call) memHostUnregister(p cuda.Pointer) error {
	return c.release(p, func(ctx *cuda.Context) error { return ctx.Unregister(p) })
}

// rangeStart returns where an allocation starts, in the same terms as p, which lies in it.
func rangeStart(a memory.Allocation, p cuda.Pointer) cuda.Pointer {
	onDevice, _ := cuda.Aliases(a, p)
	return p - (onDevice - cuda.Pointer(a.Addr))
}

func (c *Call) memGetAddressRange(start *cuda.Pointer, size *uint64, p cuda.Pointer) error {
	return c.InContext(func(ctx *cuda.Context) error {
		a, ok := ctx.Lookup(p)
		if !ok {
			return cuda.SymbolNotFound
		}
		cuda.Optional(start, rangeStart(a, p))
		cuda.Optional(size, a.Size)
		return nil
	})
}

// pointerAttribute is a CUpointer_attribute.
type pointerAttribute uint32

const (
	ofContext pointerAttribute = 1 + iota
	ofMemoryType
	ofDevicePointer
	ofHostPointer
	ofPeerTokens
	ofSyncMemops
	ofBufferID
	ofIsManaged
	ofDeviceOrdinal
	ofLegacyIPC
	ofRangeStart
	ofRangeSize
	ofMapped
	ofHandleTypes
	ofRDMA
	ofAccessFlags
	ofPool
	ofMappingSize
	ofMappingStart
	ofBlockID
	ofDecompression
)

// store writes a value in the attribute's own size.
func (attribute pointerAttribute) store(out cuda.Pointer, value uint64) error {
	switch {
	case out == 0 || attribute < ofContext || attribute > ofDecompression || attribute == ofPeerTokens:
		return cuda.InvalidValue
	case attribute == ofMemoryType || attribute == ofDeviceOrdinal || attribute == ofAccessFlags,
		attribute == ofSyncMemops || attribute == ofIsManaged:
		*(*uint32)(out.Host()) = uint32(value)
	case attribute == ofLegacyIPC || attribute == ofMapped || attribute == ofRDMA || attribute == ofDecompression:
		*(*uint8)(out.Host()) = uint8(value)
	default:
		*(*uint64)(out.Host()) = value
	}
	return nil
}

// describe returns an attribute of p, which lies in a. Those of features that the device lacks are zero.
func (c *Call) describe(attribute pointerAttribute, a memory.Allocation, p cuda.Pointer) uint64 {
	const readWrite = 3
	onDevice, onHost := cuda.Aliases(a, p)
	switch attribute {
	case ofContext:
		if a.Kind != memory.Mapped {
			return uint64(c.Process.Owner(a).Handle)
		}
	case ofMemoryType:
		if cuda.OnHost(a) {
			return uint64(hostMemory)
		}
		return uint64(deviceMemory)
	case ofDevicePointer:
		return uint64(onDevice)
	case ofHostPointer:
		if cuda.OnHost(a) || a.Kind == memory.Managed {
			return uint64(onHost)
		}
	case ofPool:
		if pool := c.Process.PoolOf(a); pool != nil {
			return uint64(pool.Handle)
		}
	case ofBufferID, ofBlockID:
		return a.ID
	case ofSyncMemops:
		return uint64(cuda.Flag(c.Process.SyncMemops(a)))
	case ofIsManaged:
		return uint64(cuda.Flag(a.Kind == memory.Managed))
	case ofDeviceOrdinal:
		return uint64(a.Owner)
	case ofRangeStart, ofMappingStart:
		return uint64(rangeStart(a, p))
	case ofRangeSize, ofMappingSize:
		return a.Size
	case ofMapped:
		return 1
	case ofAccessFlags:
		return readWrite
	}
	return 0
}

func (c *Call) pointerGetAttribute(out cuda.Pointer, attribute pointerAttribute, p cuda.Pointer) error {
	a, ok := c.Process.Space().Lookup(uint64(p))
	if !ok || attribute == ofHostPointer && c.describe(attribute, a, p) == 0 {
		return cuda.InvalidValue
	}
	return attribute.store(out, c.describe(attribute, a, p))
}

func (c *Call) pointerSetAttribute(value *uint32, attribute pointerAttribute, p cuda.Pointer) error {
	a, ok := c.Process.Space().Lookup(uint64(p))
	if !ok || value == nil || attribute != ofSyncMemops {
		return cuda.InvalidValue
	}
	return c.Process.SetSyncMemops(a, *value != 0)
}

// Unlike pointerGetAttribute, this answers for memory that CUDA does not know.
func (c *Call) pointerGetAttributes(count uint32, attributes *pointerAttribute, outs *cuda.Pointer, p cuda.Pointer) error {
	if attributes == nil || outs == nil {
		return cuda.InvalidValue
	}
	const invalidDevice = 1<<32 - 2
	a, known := c.Process.Space().Lookup(uint64(p))
	for i, attribute := range unsafe.Slice(attributes, count) {
		var value uint64
		switch {
		case known:
			value = c.describe(attribute, a, p)
		case attribute == ofDeviceOrdinal:
			value = invalidDevice
		}
		if err := attribute.store(unsafe.Slice(outs, count)[i], value); err != nil {
			return err
		}
	}
	return nil
}
