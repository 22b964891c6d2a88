package cudart

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/memory"
)

var memoryRows = []row{
	entry.Of2("cudaMalloc", (*Call).malloc),
	entry.Of3("cudaMallocManaged", (*Call).mallocManaged),
	entry.Of4("cudaMallocPitch", (*Call).mallocPitch),
	entry.Of2("cudaMallocHost", (*Call).mallocHost),
	entry.Of3("cudaHostAlloc", (*Call).hostAlloc),
	entry.Of1("cudaFree", (*Call).free),
	entry.Of1("cudaFreeHost", (*Call).freeHost),
	entry.Of3("cudaHostRegister", (*Call).hostRegister),
	entry.Of1("cudaHostUnregister", (*Call).hostUnregister),
	entry.Of3("cudaHostGetDevicePointer", (*Call).hostGetDevicePointer),
	entry.Of2("cudaHostGetFlags", (*Call).hostGetFlags),
	entry.Of2("cudaPointerGetAttributes", (*Call).pointerGetAttributes),
	entry.Of2("cudaMemGetInfo", (*Call).memGetInfo),
}

func (c *Call) allocate(out *cuda.Pointer, kind memory.Kind, size uint64, flags uint32) error {
	cuda.Optional(out, 0)
	if err := c.CheckUnsafe(); err != nil {
		return err
	}
	return create(c, out, func(ctx *cuda.Context) (cuda.Pointer, error) { return ctx.Allocate(kind, size, flags) })
}

func (c *Call) malloc(out *cuda.Pointer, size uint64) error {
	return c.allocate(out, memory.Device, size, 0)
}

func (c *Call) mallocManaged(out *cuda.Pointer, size uint64, flags uint32) error {
	return c.allocate(out, memory.Managed, size, flags)
}

func (c *Call) mallocHost(out *cuda.Pointer, size uint64) error { return c.hostAlloc(out, size, 0) }

func (c *Call) hostAlloc(out *cuda.Pointer, size uint64, flags uint32) error {
	return c.allocate(out, memory.Pinned, size, flags)
}

func (c *Call) mallocPitch(out *cuda.Pointer, pitch *uint64, width, height uint64) error {
	if pitch == nil {
		return cuda.InvalidValue
	}
	if err := c.CheckUnsafe(); err != nil {
		return err
	}
	return create(c, out, func(ctx *cuda.Context) (p cuda.Pointer, err error) {
		p, *pitch, err = ctx.AllocatePitched(width, height)
		return p, err
	})
}

func (c *Call) free(p cuda.Pointer) error {
	if err := c.CheckUnsafe(); err != nil {
		return err
	}
	return c.InContext(func(ctx *cuda.Context) error { return ctx.Free(p, memory.Device, memory.Managed) })
}

func (c *Call) freeHost(p cuda.Pointer) error {
	if err := c.CheckUnsafe(); err != nil {
		return err
	}
	return c.InContext(func(ctx *cuda.Context) error { return ctx.Free(p, memory.Pinned) })
}

func (c *Call) hostRegister(p cuda.Pointer, size uint64, flags uint32) error {
	return c.InContext(func(ctx *cuda.Context) error { return ctx.Register(p, size, flags) })
}

func (c *Call) hostUnregister(p cuda.Pointer) error {
	return c.InContext(func(ctx *cuda.Context) error { return ctx.Unregister(p) })
}

func (c *Call) hostGetDevicePointer(out *cuda.Pointer, p cuda.Pointer, flags uint32) error {
	return create(c, out, func(ctx *cuda.Context) (cuda.Pointer, error) {
		a, ok := ctx.Lookup(p)
		if !ok || !cuda.OnHost(a) && a.Kind != memory.Managed || flags != 0 {
			return 0, cuda.InvalidValue
		}
		onDevice, _ := cuda.Aliases(a, p)
		return onDevice, nil
	})
}

func (c *Call) hostGetFlags(out *uint32, p cuda.Pointer) error {
	return create(c, out, func(ctx *cuda.Context) (uint32, error) {
		a, ok := ctx.Lookup(p)
		if !ok || !cuda.OnHost(a) {
			return 0, cuda.InvalidValue
		}
		return a.Flags | cuda.HostMapped, nil // with unified addressing, all of it is mapped
	})
}

// pointerAttributes is cudaPointerAttributes. CUDA 13 has 64 reserved bytes after it.
type pointerAttributes struct {
	memoryType, device         int32
	devicePointer, hostPointer cuda.Pointer
}

// The values of cudaMemoryType.
const (
	unregisteredMemory = iota
	hostMemory
	deviceMemory
	managedMemory
)

const invalidDeviceID = -2

func (c *Call) pointerGetAttributes(out *pointerAttributes, p cuda.Pointer) error {
	return create(c, out, func(ctx *cuda.Context) (pointerAttributes, error) {
		if c.Version() >= 13 {
			clear(unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(out), unsafe.Sizeof(*out))), 64))
		}
		a, ok := ctx.Lookup(p)
		onDevice, onHost := cuda.Aliases(a, p)
		switch {
		case !ok:
			return pointerAttributes{unregisteredMemory, invalidDeviceID, 0, p}, nil
		case cuda.OnHost(a):
			return pointerAttributes{hostMemory, int32(a.Owner), onDevice, onHost}, nil
		case a.Kind == memory.Managed:
			return pointerAttributes{managedMemory, int32(a.Owner), p, p}, nil
		}
		return pointerAttributes{deviceMemory, int32(a.Owner), p, 0}, nil
	})
}

func (c *Call) memGetInfo(free, total *uint64) error {
	return c.InContext(func(ctx *cuda.Context) error {
		unused, capacity := ctx.Device.MemoryInfo()
		cuda.Optional(free, unused)
		cuda.Optional(total, capacity)
		return nil
	})
}
