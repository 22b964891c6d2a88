// Package texture describes images and samplers, and reads the one through the other.
//
// A texture, a surface or a sampler is a Descriptor in device memory, and its address is the handle that kernels use.
// Nothing here belongs to one API.
package texture

import (
	"math/bits"
	"unsafe"
)

// Kind says what a Descriptor describes. Its values are unlikely in other data.
type Kind uint32

// The kinds.
const (
	TextureKind Kind = 0x7e57_0e01 + iota // an Image and its Sampler
	SurfaceKind                           // an Image
	SamplerKind                           // a Sampler, which takes the place of a texture's own
)

// Descriptor is a texture, a surface or a sampler as it lies in memory.
type Descriptor struct {
	Kind Kind
	// DataType and ChannelOrder are the API's numbers for the format, which queries return.
	DataType, ChannelOrder uint16
	Image                  Image
	Sampler                Sampler
}

// The size of a Descriptor, and the alignment of a handle.
const (
	DescriptorSize      = uint64(unsafe.Sizeof(Descriptor{}))
	DescriptorAlignment = 8
)

// Bytes returns the memory of d itself.
func (d *Descriptor) Bytes() []byte { return bytesOf(d) }

// Valid reports whether d, which may hold any bytes, can be used as its Kind.
func (d *Descriptor) Valid() bool {
	return d.Kind-TextureKind <= SamplerKind-TextureKind && d.Sampler.valid() && (d.Kind == SamplerKind || d.Image.Valid())
}

// Shape is a set of facts about an Image.
type Shape uint32

// The facts.
const (
	Layered   Shape = 1 << iota
	Cubemap         // each six layers are the faces +x, -x, +y, -y, +z and -z
	Mipmapped       // even if it has one level
	Plain           // it is the program's own memory, and not an opaque array
)

// Image is texels in memory. A level is a run of slices, which are its layers or else its planes. The first level has
// the pitches given, and any others follow it as Pack lays them out. No count is 0.
type Image struct {
	Address              uint64
	RowPitch, SlicePitch uint64
	Width, Height, Depth uint32 // in texels
	Layers               uint32 // counting each face
	// LayersBefore and LayersAfter are stored in each level, but are not part of the image.
	LayersBefore, LayersAfter uint32
	Levels                    uint32
	Format                    Format
	Shape                     Shape
	_                         uint32
}

// The limits on an Image, which keep its offsets from overflowing.
const (
	MaxWidth  = 1 << 30
	MaxHeight = 1 << 20
	MaxSlices = 1 << 16
	MaxPitch  = 1 << 40
)

// RowAlignment is that of the rows that Pack lays out: enough for any access to a surface.
const RowAlignment = 16

// Valid reports whether m is consistent and within the limits.
func (m *Image) Valid() bool {
	return m.Format.valid() && m.Width-1 < MaxWidth && m.Height-1 < MaxHeight && m.Depth != 0 && m.Layers != 0 &&
		(m.Depth == 1 || m.Layers == 1) && max(m.Depth, m.Layers, m.LayersBefore, m.LayersAfter) <= MaxSlices &&
		m.Slices() <= MaxSlices && m.Levels-1 < m.MaxLevels() && max(m.RowPitch, m.SlicePitch) <= MaxPitch &&
		m.RowBytes()*m.Rows() <= MaxPitch && (m.Shape&Cubemap == 0 || m.Layers%faces == 0 && m.Width == m.Height)
}

// MaxLevels returns the levels of a full chain.
func (m *Image) MaxLevels() uint32 { return uint32(bits.Len32(m.Width | m.Height | m.Depth)) }

// elements returns how many texels or blocks store a run of texels.
func (m *Image) elements(texels uint32) uint64 {
	if m.Format.Type.IsCompressed() {
		return (uint64(texels) + blockSide - 1) / blockSide
	}
	return uint64(texels)
}

// RowBytes returns the bytes of a row, without padding.
func (m *Image) RowBytes() uint64 { return m.elements(m.Width) * m.Format.Size() }

// Rows returns the rows of a slice.
func (m *Image) Rows() uint64 { return m.elements(m.Height) }

// Slices returns the slices that are stored in the first level.
func (m *Image) Slices() uint64 {
	return uint64(m.Depth) * uint64(m.LayersBefore+m.Layers+m.LayersAfter)
}

// Pack sets the pitches of an image whose layout is Heddle's to choose.
func (m *Image) Pack() {
	m.RowPitch = (m.RowBytes() + RowAlignment - 1) &^ (RowAlignment - 1)
	m.SlicePitch = m.RowPitch * m.Rows()
}

// Level returns the image of the levels from n on.
func (m Image) Level(n uint32) Image {
	for range n {
		m.Address += m.SlicePitch * m.Slices()
		m.Width, m.Height, m.Depth, m.Levels = max(m.Width/2, 1), max(m.Height/2, 1), max(m.Depth/2, 1), m.Levels-1
		m.Pack()
	}
	return m
}

// Size returns the bytes of all the levels of a packed image.
func (m *Image) Size() uint64 { return m.Level(m.Levels).Address - m.Address }

// Row returns the address of a row in the first level.
func (m *Image) Row(y, slice uint64) uint64 {
	return m.Address + (slice+uint64(m.LayersBefore))*m.SlicePitch + y*m.RowPitch
}

// end returns the address just past the last texel of the first level.
func (m *Image) end() uint64 { return m.Row(m.Rows()-1, uint64(m.Depth*m.Layers-1)) + m.RowBytes() }

// Places is where accesses of one size may be in the first level of an image. An x counts bytes.
type Places struct {
	first, rowPitch, slicePitch   uint64
	size, lastX, lastY, lastSlice int64
}

// Places returns those of m.
func (m *Image) Places(size uint64) Places {
	return Places{m.Row(0, 0), m.RowPitch, m.SlicePitch, int64(size), int64(m.RowBytes() - size), int64(m.Rows()) - 1, int64(m.Depth*m.Layers) - 1}
}

// Clamp returns the nearest place that is inside the image, and a multiple of the size into its row.
func (p *Places) Clamp(x, y, slice int64) (_, _, _ int64) {
	return max(min(x, p.lastX-p.lastX%p.size), 0), min(max(y, 0), p.lastY), min(max(slice, 0), p.lastSlice)
}

// Locate returns the address of a place, if it is inside the image.
func (p *Places) Locate(x, y, slice int64) (address uint64, inside bool) {
	if x|y|slice < 0 || x > p.lastX || y > p.lastY || slice > p.lastSlice {
		return 0, false
	}
	return p.first + uint64(slice)*p.slicePitch + uint64(y)*p.rowPitch + uint64(x), true
}
