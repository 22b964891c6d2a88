package cudart

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/texture"
)

var textureRows = []row{
	entry.Of4("cudaCreateTextureObject", (*Call).createTexture),
	entry.Of1("cudaDestroyTextureObject", destroyObject[*cuda.Texture]),
	entry.Of2("cudaGetTextureObjectResourceDesc", (*Call).textureResource),
	entry.Of2("cudaGetTextureObjectTextureDesc", (*Call).textureSampling),
	entry.Of2("cudaGetTextureObjectResourceViewDesc", (*Call).textureView),
	entry.Of2("cudaCreateSurfaceObject", (*Call).createSurface),
	entry.Of1("cudaDestroySurfaceObject", destroyObject[*cuda.Surface]),
	entry.Of2("cudaGetSurfaceObjectResourceDesc", (*Call).surfaceResource),
	entry.Of3("cudaDeviceGetTexture1DLinearMaxWidth", (*Call).maxLinearWidth),
}

// resource is cudaResourceDesc, which goes on with padding and flags from CUDA 13.
type resource struct {
	kind                 uint32
	target               uint64
	desc                 cuda.ChannelDesc
	width, height, pitch uint64
}

// The sizes of the descriptions in the driver API and from CUDA 13, with their reserved tails.
const (
	ResourceSize = 144
	viewSize     = 112
)

// sampling is cudaTextureDesc.
type sampling struct {
	modes                         [3]uint32
	filter, readMode              uint32
	sRGB                          int32
	border                        texture.Texel
	normalized                    int32
	maxAnisotropy, levelFilter    uint32
	levelBias, minLevel, maxLevel float32
	plainTrilinear, seamless      int32
}

func (s *sampling) flags() map[uint32]*int32 {
	return map[uint32]*int32{
		cuda.ReadSRGB: &s.sRGB, cuda.NormalizedCoordinates: &s.normalized,
		cuda.PlainTrilinear: &s.plainTrilinear, cuda.SeamlessCubemap: &s.seamless,
	}
}

func (c *Call) readResource(r *resource) (read cuda.Resource, err error) {
	if r == nil {
		return read, cuda.InvalidValue
	}
	read = cuda.Resource{Type: r.kind, Target: r.target, Width: r.width, Height: r.height, Pitch: r.pitch}
	if r.kind == cuda.LinearResource || r.kind == cuda.PitchedResource {
		read.Format, err = c.Process.FormatOf(&r.desc)
	}
	return read, err
}

func (c *Call) createTexture(out *cuda.Handle, r *resource, s *sampling, view *cuda.View) error {
	return create(c, out, func(ctx *cuda.Context) (cuda.Handle, error) {
		read, err := c.readResource(r)
		if err != nil {
			return 0, err
		}
		if s == nil || s.readMode > 1 {
			return 0, cuda.InvalidValue
		}
		t := cuda.Texture{Resource: read, View: view, Sampling: cuda.Sampling{
			Modes: s.modes, Filter: s.filter, Flags: cuda.ReadAsInteger &^ s.readMode, MaxAnisotropy: s.maxAnisotropy,
			LevelFilter: s.levelFilter, LevelBias: s.levelBias, MinLevel: s.minLevel, MaxLevel: s.maxLevel, Border: s.border,
		}}
		for bit, field := range s.flags() {
			if *field != 0 {
				t.Sampling.Flags |= bit
			}
		}
		return ctx.NewTexture(t, true)
	})
}

func (c *Call) createSurface(out *cuda.Handle, r *resource) error {
	return create(c, out, func(ctx *cuda.Context) (cuda.Handle, error) {
		read, err := c.readResource(r)
		if err != nil {
			return 0, err
		}
		return ctx.NewSurface(read)
	})
}

func destroyObject[T *cuda.Texture | *cuda.Surface](c *Call, handle cuda.Handle) error {
	return c.InContext(func(ctx *cuda.Context) error { return cuda.DestroyObject[T](ctx, handle) })
}

// Describe stores what get says of a texture or a surface object, at the start of a struct of at least size bytes.
func Describe[O, T any](c *Call, out *T, size uintptr, handle cuda.Handle, get func(*O) T) error {
	object, err := cuda.Lookup[*O](c.Process, handle)
	if err != nil || out == nil {
		return cuda.InvalidValue
	}
	clear(unsafe.Slice((*byte)(unsafe.Pointer(out)), size))
	*out = get(object)
	return nil
}

// from13 returns the size of a struct that CUDA 13 lengthened, or 0 before that.
func (c *Call) from13(size uintptr) uintptr { return size * uintptr(cuda.Flag(c.Version() >= 13)) }

func resourceOf(r cuda.Resource) resource {
	return resource{r.Type, r.Target, r.Format.Desc(), r.Width, r.Height, r.Pitch}
}

func (c *Call) textureResource(out *resource, handle cuda.Handle) error {
	return Describe(c, out, c.from13(ResourceSize), handle, func(t *cuda.Texture) resource { return resourceOf(t.Resource) })
}

func (c *Call) surfaceResource(out *resource, handle cuda.Handle) error {
	return Describe(c, out, c.from13(ResourceSize), handle, func(s *cuda.Surface) resource { return resourceOf(s.Resource) })
}

func (c *Call) textureSampling(out *sampling, handle cuda.Handle) error {
	return Describe(c, out, 0, handle, func(t *cuda.Texture) sampling {
		s := t.Sampling
		desc := sampling{
			modes: s.Modes, filter: s.Filter, readMode: cuda.ReadAsInteger &^ s.Flags, border: s.Border, maxAnisotropy: s.MaxAnisotropy,
			levelFilter: s.LevelFilter, levelBias: s.LevelBias, minLevel: s.MinLevel, maxLevel: s.MaxLevel,
		}
		for bit, field := range desc.flags() {
			*field = cuda.Flag(s.Flags&bit != 0)
		}
		return desc
	})
}

func (c *Call) textureView(out *cuda.View, handle cuda.Handle) error {
	if t, err := cuda.Lookup[*cuda.Texture](c.Process, handle); err == nil && t.View == nil {
		return cuda.InvalidValue
	}
	return Describe(c, out, c.from13(viewSize), handle, func(t *cuda.Texture) cuda.View { return *t.View })
}

func (c *Call) maxLinearWidth(out *uint64, desc *cuda.ChannelDesc, ordinal int32) error {
	return c.withDevice(ordinal, func(*cuda.Device) error {
		_, err := c.Process.FormatOf(desc)
		return cuda.Answer(out, cuda.MaxLinearWidth(), err)
	})
}
