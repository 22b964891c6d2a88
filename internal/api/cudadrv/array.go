package cudadrv

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/cudart"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

func arrayRows() []row {
	return append(
		alike(13, `ArrayGetPlane ArrayGetSparseProperties MipmappedArrayGetSparseProperties
			ArrayGetMemoryRequirements MipmappedArrayGetMemoryRequirements`),
		entry.Of2("cuArrayCreate_v2", (*Call).arrayCreate),
		entry.Of2("cuArray3DCreate_v2", (*Call).array3DCreate),
		entry.Of3("cuMipmappedArrayCreate", (*Call).mipmapCreate),
		entry.Of2("cuArrayGetDescriptor_v2", (*Call).arrayDescriptor),
		entry.Of2("cuArray3DGetDescriptor_v2", (*Call).array3DDescriptor),
		like("cuMipmappedArrayGetLevel", "cudaGetMipmappedArrayLevel"),
		like("cuArrayDestroy", "cudaFreeArray"),
		like("cuMipmappedArrayDestroy", "cudaFreeMipmappedArray"),
		entry.Of4("cuTexObjectCreate", (*Call).textureCreate),
		like("cuTexObjectDestroy", "cudaDestroyTextureObject"),
		entry.Of2("cuTexObjectGetResourceDesc", (*Call).textureResource),
		entry.Of2("cuTexObjectGetTextureDesc", (*Call).textureSampling),
		like("cuTexObjectGetResourceViewDesc", "cudaGetTextureObjectResourceViewDesc"),
		entry.Of2("cuSurfObjectCreate", (*Call).surfaceCreate),
		like("cuSurfObjectDestroy", "cudaDestroySurfaceObject"),
		entry.Of2("cuSurfObjectGetResourceDesc", (*Call).surfaceResource),
		entry.Of4("cuDeviceGetTexture1DLinearMaxWidth", (*Call).maxLinearWidth),
	)
}

// planeShape is CUDA_ARRAY_DESCRIPTOR.
type planeShape struct {
	width, height uint64
	format        cuda.Format
}

// createFrom stores the handle of something new in the current context, which a description must be given for.
func createFrom[T any](c *Call, out *cuda.Handle, description *T, build func(*cuda.Context, T) (cuda.Handle, error)) error {
	return c.InContext(func(ctx *cuda.Context) error {
		if out == nil || description == nil {
			return cuda.InvalidValue
		}
		handle, err := build(ctx, *description)
		return cuda.Answer(out, handle, err)
	})
}

func (c *Call) arrayCreate(out *cuda.Handle, shape *planeShape) error {
	return createFrom(c, out, shape, func(ctx *cuda.Context, s planeShape) (cuda.Handle, error) {
		return ctx.NewArray(cuda.ArrayShape{Width: s.width, Height: s.height, Format: s.format})
	})
}

func (c *Call) array3DCreate(out *cuda.Handle, shape *cuda.ArrayShape) error {
	return createFrom(c, out, shape, (*cuda.Context).NewArray)
}

func (c *Call) mipmapCreate(out *cuda.Handle, shape *cuda.ArrayShape, levels uint32) error {
	return createFrom(c, out, shape, func(ctx *cuda.Context, s cuda.ArrayShape) (cuda.Handle, error) { return ctx.NewMipmap(s, levels) })
}

func (c *Call) arrayDescriptor(out *planeShape, handle cuda.Handle) error {
	return cuda.With(c.Process, handle, func(a *cuda.Array) error {
		if a.Shape.Depth != 0 {
			return cuda.InvalidValue
		}
		return cuda.Answer(out, planeShape{a.Shape.Width, a.Shape.Height, a.Shape.Format}, nil)
	})
}

func (c *Call) array3DDescriptor(out *cuda.ArrayShape, handle cuda.Handle) error {
	return cuda.With(c.Process, handle, func(a *cuda.Array) error { return cuda.Answer(out, a.Shape, nil) })
}

func (c *Call) textureCreate(out *cuda.Handle, resource *cuda.Resource, sampling *cuda.Sampling, view *cuda.View) error {
	return createFrom(c, out, resource, func(ctx *cuda.Context, r cuda.Resource) (cuda.Handle, error) {
		if sampling == nil {
			return 0, cuda.InvalidValue
		}
		return ctx.NewTexture(cuda.Texture{Resource: r, Sampling: *sampling, View: view}, false)
	})
}

func (c *Call) surfaceCreate(out *cuda.Handle, resource *cuda.Resource) error {
	return createFrom(c, out, resource, (*cuda.Context).NewSurface)
}

func (c *Call) textureResource(out *cuda.Resource, handle cuda.Handle) error {
	return cudart.Describe((*cudart.Call)(c), out, cudart.ResourceSize, handle, func(t *cuda.Texture) cuda.Resource { return t.Resource })
}

func (c *Call) surfaceResource(out *cuda.Resource, handle cuda.Handle) error {
	return cudart.Describe((*cudart.Call)(c), out, cudart.ResourceSize, handle, func(s *cuda.Surface) cuda.Resource { return s.Resource })
}

func (c *Call) textureSampling(out *cuda.Sampling, handle cuda.Handle) error {
	const size = 104 // of CUDA_TEXTURE_DESC, with its reserved tail
	return cudart.Describe((*cudart.Call)(c), out, size, handle, func(t *cuda.Texture) cuda.Sampling { return t.Sampling })
}

func (c *Call) maxLinearWidth(out *uint64, format, channels uint32, ordinal int32) error {
	return c.onDevice(ordinal, func(*cuda.Device) error {
		_, err := c.Process.Texels(cuda.Format{Code: format, Channels: channels})
		return cuda.Answer(out, cuda.MaxLinearWidth(), err)
	})
}
