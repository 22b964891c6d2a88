package cudart

import (
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var arrayRows = []row{
	entry.Of2("cudaMalloc3D", (*Call).malloc3D),
	entry.Of5("cudaMallocArray", (*Call).mallocArray),
	entry.Of4("cudaMalloc3DArray", (*Call).malloc3DArray),
	entry.Of5("cudaMallocMipmappedArray", (*Call).mallocMipmap),
	entry.Of3("cudaGetMipmappedArrayLevel", (*Call).mipmapLevel),
	entry.Of1("cudaFreeArray", (*Call).freeArray),
	entry.Of1("cudaFreeMipmappedArray", (*Call).freeMipmap),
	entry.Of4("cudaArrayGetInfo", (*Call).arrayInfo),
	entry.Of2("cudaGetChannelDesc", (*Call).channelDesc),
	entry.Of3("cudaArrayGetPlane", (*Call).arrayPlane),
	entry.Of2("cudaArrayGetSparseProperties", sparseProperties[*cuda.Array]),
	entry.Of2("cudaMipmappedArrayGetSparseProperties", sparseProperties[*cuda.Mipmap]),
	entry.Of3("cudaArrayGetMemoryRequirements", memoryRequirements[*cuda.Array]),
	entry.Of3("cudaMipmappedArrayGetMemoryRequirements", memoryRequirements[*cuda.Mipmap]),
}

// pitchedPointer is cudaPitchedPtr.
type pitchedPointer struct {
	pointer              cuda.Pointer
	pitch, width, height uint64
}

func (p pitchedPointer) side() cuda.Side {
	return cuda.Side{Pointer: p.pointer, Pitch: p.pitch, SlicePitch: p.pitch * p.height}
}

func (c *Call) malloc3D(out *pitchedPointer, e device.Extent) error {
	return create(c, out, func(ctx *cuda.Context) (pitchedPointer, error) {
		overflow, rows := bits.Mul64(e.Height, e.Depth)
		if overflow != 0 {
			return pitchedPointer{}, cuda.OutOfMemory
		}
		p, pitch, err := ctx.AllocatePitched(e.Width, rows)
		return pitchedPointer{p, pitch, e.Width, e.Height}, err
	})
}

func (c *Call) newArray(out *cuda.Handle, desc *cuda.ChannelDesc, e device.Extent, flags uint32,
	build func(*cuda.Context, cuda.ArrayShape) (cuda.Handle, error),
) error {
	return create(c, out, func(ctx *cuda.Context) (cuda.Handle, error) {
		format, err := c.Process.FormatOf(desc)
		if err != nil {
			return 0, err
		}
		return build(ctx, cuda.ArrayShape{Width: e.Width, Height: e.Height, Depth: e.Depth, Format: format, Flags: flags})
	})
}

func (c *Call) mallocArray(out *cuda.Handle, desc *cuda.ChannelDesc, width, height uint64, flags uint32) error {
	return c.malloc3DArray(out, desc, device.Extent{Width: width, Height: height}, flags)
}

func (c *Call) malloc3DArray(out *cuda.Handle, desc *cuda.ChannelDesc, e device.Extent, flags uint32) error {
	return c.newArray(out, desc, e, flags, (*cuda.Context).NewArray)
}

func (c *Call) mallocMipmap(out *cuda.Handle, desc *cuda.ChannelDesc, e device.Extent, levels, flags uint32) error {
	return c.newArray(out, desc, e, flags, func(ctx *cuda.Context, s cuda.ArrayShape) (cuda.Handle, error) { return ctx.NewMipmap(s, levels) })
}

func (c *Call) mipmapLevel(out *cuda.Handle, mipmap cuda.Handle, level uint32) error {
	return cuda.With(c.Process, mipmap, func(m *cuda.Mipmap) error {
		if int(level) >= len(m.Levels) {
			return cuda.InvalidValue
		}
		return cuda.Answer(out, m.Levels[level], nil)
	})
}

func (c *Call) freeWith(free func(cuda.Handle) error, handle cuda.Handle) error {
	return c.InContext(func(*cuda.Context) error {
		if handle == 0 && !c.InDriver {
			return nil
		}
		return free(handle)
	})
}

func (c *Call) freeArray(handle cuda.Handle) error { return c.freeWith(c.Process.FreeArray, handle) }

func (c *Call) freeMipmap(handle cuda.Handle) error { return c.freeWith(c.Process.FreeMipmap, handle) }

func (c *Call) arrayInfo(desc *cuda.ChannelDesc, e *device.Extent, flags *uint32, handle cuda.Handle) error {
	return cuda.With(c.Process, handle, func(a *cuda.Array) error {
		cuda.Optional(desc, a.Shape.Format.Desc())
		cuda.Optional(e, device.Extent{Width: a.Shape.Width, Height: a.Shape.Height, Depth: a.Shape.Depth})
		cuda.Optional(flags, a.Shape.Flags)
		return nil
	})
}

func (c *Call) channelDesc(out *cuda.ChannelDesc, handle cuda.Handle) error {
	return cuda.With(c.Process, handle, func(a *cuda.Array) error { return cuda.Answer(out, a.Shape.Format.Desc(), nil) })
}

// These three are invalid for an array that is not planar, sparse or deferred, which none is.

func (c *Call) arrayPlane(_ *cuda.Handle, handle cuda.Handle, _ uint32) error {
	return sparseProperties[*cuda.Array](c, 0, handle)
}

func sparseProperties[T any](c *Call, _ cuda.Pointer, handle cuda.Handle) error {
	return cuda.With(c.Process, handle, func(T) error { return cuda.InvalidValue })
}

func memoryRequirements[T any](c *Call, out cuda.Pointer, handle cuda.Handle, _ int32) error {
	return sparseProperties[T](c, out, handle)
}
