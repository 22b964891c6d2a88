// Package texture describes images and samplers, and reads the one through the other.
//
// A texture, a surface or a sampler is a Descriptor in device memory, and its address is the handle that kernels use.
// Nothing here belongs to one API.
package texture

import (
	"math/bits"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/simt"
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

// Locate returns the address of the size bytes that are x bytes into row y of a slice. If they are outside the image,
// it fails, or with clamp it gives the nearest that are inside and a multiple of size into their row.
func (m *Image) Locate(x, y, slice int64, size uint64, clamp bool) (address uint64, ok bool) {
	lastX, lastY, lastSlice := int64(m.RowBytes()-size), int64(m.Rows())-1, int64(m.Depth*m.Layers)-1
	if clamp {
		x, y, slice = max(min(x, lastX-lastX%int64(size)), 0), min(max(y, 0), lastY), min(max(slice, 0), lastSlice)
	}
	if x|y|slice < 0 || x > lastX || y > lastY || slice > lastSlice {
		return 0, false
	}
	return m.Row(uint64(y), uint64(slice)) + uint64(x), true
}

// LocateAll is Locate for each lane. It returns the lanes that are outside, whose addresses mean nothing.
func (m *Image) LocateAll(xs, ys, slices *simt.Lanes, size uint64, addresses *simt.Lanes) (outside uint32) {
	if size > m.RowBytes() {
		return simt.AllLanes
	}
	lastX, rows, count := m.RowBytes()-size, m.Rows(), uint64(m.Depth*m.Layers)
	first, rowPitch, slicePitch := m.Row(0, 0), m.RowPitch, m.SlicePitch
	for lane, x := range xs {
		y, slice := ys[lane], slices[lane]
		if addresses[lane] = first + slice*slicePitch + y*rowPitch + x; x > lastX || y >= rows || slice >= count {
			outside |= 1 << lane
		}
	}
	return outside
}
