package texture

// Form is the shape of a lookup in a kernel, small enough to ride on its operation.
//
// Its arguments are, in order and where it has them: the texture, a sampler, a layer, the coordinates, a level or two
// gradients, the offsets, and a value to compare with.
type Form uint32

// The parts of a Form, beside the number of its axes.
const (
	WithSampler Form = 4 << iota
	WithLayer
	WithDirection // it is of a cubemap
	WithWholeCoordinates
	WithLevel // a float
	WithGradients
	WithOffset
	WithCompare
	Gathers
	// Component times 0 to 3 is what it gathers.
	Component
)

// Axes returns the number of coordinates.
func (f Form) Axes() int { return int(f & 3) }

// Gathered returns the component that f gathers.
func (f Form) Gathered() int { return int(f / Component % 4) }

// Has reports whether f has a part.
func (f Form) Has(part Form) bool { return f&part != 0 }

// Property is something that a kernel may ask of a Descriptor.
type Property uint32

// The properties, with the values that PTX gives them.
const (
	Width Property = iota
	Height
	Depth
	DataType
	ChannelOrder
	ArraySize
	MemoryLayout
	LevelCount // this and the rest are not those of a surface
	SampleCount
	IsNormalized
	IsUnnormalized // this and the rest are those of a sampler
	FilterMode
	AddressMode0
	AddressMode1
	AddressMode2
	propertyCount
)

// Get returns a property of a valid descriptor, at a level of its image.
func (d *Descriptor) Get(p Property, level uint32) uint32 {
	return d.properties(level)[min(p, propertyCount-1)]
}

func (d *Descriptor) properties(level uint32) (values [propertyCount]uint32) {
	count := func(p Property, holds bool, n uint32) {
		if holds {
			values[p] = n
		}
	}
	if d.Kind != SamplerKind {
		m := d.Image.Level(min(level, d.Image.Levels-1))
		values = [propertyCount]uint32{m.Width, m.Height, m.Depth, uint32(d.DataType), uint32(d.ChannelOrder)}
		if m.Shape&Cubemap != 0 {
			m.Layers /= faces
		}
		count(ArraySize, m.Shape&Layered != 0, m.Layers)
		count(MemoryLayout, m.Shape&Plain != 0, 1)
		count(LevelCount, m.Shape&Mipmapped != 0, d.Image.Levels)
	}
	count(IsNormalized, d.Sampler.Has(NormalizedCoordinates), 1)
	count(IsUnnormalized, d.Sampler.Has(Unnormalized), 1)
	count(FilterMode, d.Sampler.Has(FilterTexels), 1)
	for axis, mode := range d.Sampler.Modes {
		values[AddressMode0+Property(axis)] = [...]uint32{Wrap: 0, Mirror: 1, Clamp: 3, Border: 4}[mode]
	}
	return values
}

// Boundary says what an access outside a surface does.
type Boundary uint32

// The boundaries.
const (
	Traps Boundary = iota
	Clamps
	Skips // a load gives zero
)
