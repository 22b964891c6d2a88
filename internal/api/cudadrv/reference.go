package cudadrv

import (
	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/ptx"
	"github.com/heddle-gpu/heddle/internal/texture"
)

func referenceRows() []row {
	rows := []row{
		entry.Of3("cuModuleGetTexRef", referenceType(ptx.TexRef).find),
		entry.Of3("cuModuleGetSurfRef", referenceType(ptx.SurfRef).find),
		entry.Of1("cuTexRefCreate", (*Call).referenceCreate),
		entry.Of1("cuTexRefDestroy", (*Call).referenceDestroy),
		entry.Of3("cuParamSetTexRef", (*Call).paramSetReference),
		entry.Of3("cuTexRefSetArray", binding{cuda.ArrayResource, false}.set),
		entry.Of2("cuTexRefGetArray", binding{cuda.ArrayResource, false}.get),
		entry.Of3("cuTexRefSetMipmappedArray", binding{cuda.MipmapResource, false}.set),
		entry.Of2("cuTexRefGetMipmappedArray", binding{cuda.MipmapResource, false}.get),
		entry.Of3("cuSurfRefSetArray", binding{cuda.ArrayResource, true}.set),
		entry.Of2("cuSurfRefGetArray", binding{cuda.ArrayResource, true}.get),
		entry.Of4("cuTexRefSetAddress_v2", (*Call).setAddress),
		entry.Of4("cuTexRefSetAddress2D_v3", (*Call).setAddress2D).Also("cuTexRefSetAddress2D_v2"),
		entry.Of2("cuTexRefGetAddress_v2", binding{cuda.LinearResource, false}.get),
		entry.Of3("cuTexRefSetFormat", (*Call).setFormat),
		entry.Of3("cuTexRefGetFormat", (*Call).getFormat),
		entry.Of3("cuTexRefSetAddressMode", (*Call).setAddressMode),
		entry.Of3("cuTexRefGetAddressMode", (*Call).getAddressMode),
		entry.Of3("cuTexRefSetMipmapLevelClamp", (*Call).setLevelClamp),
		entry.Of3("cuTexRefGetMipmapLevelClamp", (*Call).getLevelClamp),
		entry.Of2("cuTexRefSetBorderColor", (*Call).setBorder),
		getter("BorderColor", func(s *cuda.Sampling) *texture.Texel { return &s.Border }),
	}
	rows = append(rows, setting("FilterMode", func(s *cuda.Sampling) *uint32 { return &s.Filter })...)
	rows = append(rows, setting("MipmapFilterMode", func(s *cuda.Sampling) *uint32 { return &s.LevelFilter })...)
	rows = append(rows, setting("MipmapLevelBias", func(s *cuda.Sampling) *float32 { return &s.LevelBias })...)
	rows = append(rows, setting("MaxAnisotropy", func(s *cuda.Sampling) *uint32 { return &s.MaxAnisotropy })...)
	return append(rows, setting("Flags", func(s *cuda.Sampling) *uint32 { return &s.Flags })...)
}

// setting declares the two functions of a field of a texture reference.
func setting[T any](name string, field func(*cuda.Sampling) *T) []row {
	return []row{getter(name, field), entry.Of2("cuTexRefSet"+name, func(c *Call, handle cuda.Handle, value T) error {
		return c.changeTexture(handle, func(t *cuda.Texture) { *field(&t.Sampling) = value })
	})}
}

func getter[T any](name string, field func(*cuda.Sampling) *T) row {
	return entry.Of2("cuTexRefGet"+name, func(c *Call, out *T, handle cuda.Handle) error {
		t, err := c.textureState(handle)
		return cuda.Answer(out, *field(&t.Sampling), err)
	})
}

func (c *Call) withReference(handle cuda.Handle, surface bool, f func(*cuda.Reference) error) error {
	return c.InContext(func(*cuda.Context) error {
		r, err := cuda.Lookup[*cuda.Reference](c.Process, handle)
		if err != nil || r.Surface != surface {
			return cuda.InvalidValue
		}
		return f(r)
	})
}

func (c *Call) changeTexture(handle cuda.Handle, change func(*cuda.Texture)) error {
	return c.withReference(handle, false, func(r *cuda.Reference) error { return r.Change(change) })
}

func (c *Call) textureState(handle cuda.Handle) (t cuda.Texture, err error) {
	err = c.withReference(handle, false, func(r *cuda.Reference) error {
		t = r.State()
		return nil
	})
	return t, err
}

type referenceType ptx.Type

func (t referenceType) find(c *Call, out *cuda.Handle, module cuda.Handle, name *byte) error {
	return cuda.With(c.Process, module, func(m *cuda.Module) error {
		if name == nil {
			return cuda.InvalidValue
		}
		handle, err := m.Reference(unix.BytePtrToString(name), ptx.Type(t))
		return cuda.Answer(out, handle, err)
	})
}

func (c *Call) referenceCreate(out *cuda.Handle) error {
	return createFrom(c, out, out, func(ctx *cuda.Context, _ cuda.Handle) (cuda.Handle, error) { return ctx.NewReference(), nil })
}

func (c *Call) referenceDestroy(handle cuda.Handle) error {
	return c.withReference(handle, false, func(r *cuda.Reference) error {
		if r.InModule() {
			return cuda.InvalidValue
		}
		return cuda.Destroy[*cuda.Reference](c.Process, handle)
	})
}

// paramSetReference only checks its arguments, since a kernel can use all of its module's references.
func (c *Call) paramSetReference(function cuda.Handle, _ int32, handle cuda.Handle) error {
	return cuda.With(c.Process, function, func(*cuda.Function) error {
		_, err := c.textureState(handle)
		return err
	})
}

// binding is a type of resource, as a texture's or a surface's.
type binding struct {
	resource uint32
	surface  bool
}

func (b binding) set(c *Call, handle, array cuda.Handle, flags uint32) error {
	const overrideFormat = 1
	if array == 0 || flags > overrideFormat || b.surface && flags != 0 {
		return cuda.InvalidValue
	}
	return c.withReference(handle, b.surface, func(r *cuda.Reference) error {
		return r.Change(func(t *cuda.Texture) { t.Resource = cuda.Resource{Type: b.resource, Target: uint64(array)} })
	})
}

func (b binding) get(c *Call, out *uint64, handle cuda.Handle) error {
	return c.withReference(handle, b.surface, func(r *cuda.Reference) error {
		bound := r.State().Resource
		if bound.Target == 0 || min(bound.Type, cuda.LinearResource) != b.resource { // pitched memory has an address too
			return cuda.InvalidValue
		}
		return cuda.Answer(out, bound.Target, nil)
	})
}

func (c *Call) setAddress(offset *uint64, handle cuda.Handle, address, size uint64) error {
	before := address % cuda.PitchAlignment
	cuda.Optional(offset, before)
	return c.changeTexture(handle, func(t *cuda.Texture) {
		t.Resource = cuda.Resource{Type: cuda.LinearResource, Target: address - before, Format: t.Resource.Format, Width: size + before}
	})
}

func (c *Call) setAddress2D(handle cuda.Handle, s *planeShape, address, pitch uint64) error {
	if s == nil {
		return cuda.InvalidValue
	}
	return c.changeTexture(handle, func(t *cuda.Texture) {
		t.Resource = cuda.Resource{Type: cuda.PitchedResource, Target: address, Format: s.format, Width: s.width, Height: s.height, Pitch: pitch}
	})
}

func (c *Call) setFormat(handle cuda.Handle, format, channels uint32) error {
	return c.changeTexture(handle, func(t *cuda.Texture) { t.Resource.Format = cuda.Format{Code: format, Channels: channels} })
}

func (c *Call) getFormat(format, channels *uint32, handle cuda.Handle) error {
	t, err := c.textureState(handle)
	if err == nil {
		cuda.Optional(format, t.Resource.Format.Code)
		cuda.Optional(channels, t.Resource.Format.Channels)
	}
	return err
}

const axes = 3

func (c *Call) setAddressMode(handle cuda.Handle, axis, mode uint32) error {
	if axis >= axes {
		return cuda.InvalidValue
	}
	return c.changeTexture(handle, func(t *cuda.Texture) { t.Sampling.Modes[axis] = mode })
}

func (c *Call) getAddressMode(out *uint32, handle cuda.Handle, axis uint32) error {
	if axis >= axes {
		return cuda.InvalidValue
	}
	t, err := c.textureState(handle)
	return cuda.Answer(out, t.Sampling.Modes[axis], err)
}

func (c *Call) setLevelClamp(handle cuda.Handle, lowest, highest float32) error {
	return c.changeTexture(handle, func(t *cuda.Texture) { t.Sampling.MinLevel, t.Sampling.MaxLevel = lowest, highest })
}

func (c *Call) getLevelClamp(lowest, highest *float32, handle cuda.Handle) error {
	t, err := c.textureState(handle)
	return cuda.Answer(highest, t.Sampling.MaxLevel, cuda.Answer(lowest, t.Sampling.MinLevel, err))
}

func (c *Call) setBorder(handle cuda.Handle, colour *texture.Texel) error {
	if colour == nil {
		return cuda.InvalidValue
	}
	return c.changeTexture(handle, func(t *cuda.Texture) { t.Sampling.Border = *colour })
}
