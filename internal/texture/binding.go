package texture

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// Style is the part of a descriptor that code is specialised on. The zero Style leaves an image to the services.
type Style struct {
	format    Format
	modes     [3]AddressMode
	options   Options
	hasLevels bool
	hasPlanes bool
}

func (s Style) has(option Options) bool { return s.options&option != 0 }

// facts is the rest, which such code finds after its kernel's parameters. Pitches and starts count texels.
type facts struct {
	handle, sampler               uint64
	start                         uint64 // the address of the first row
	levelBias, minLevel, maxLevel float64
	sizes, pitches                [3]uint32
	lastLayer, lastLevel          uint32
	border                        Texel
	levelStarts                   [16]uint32
	properties                    [propertyCount + 1]uint32 // with padding
}

const factsSize = uint32(unsafe.Sizeof(facts{}))

// binding is an image as some operations of a kernel name it.
type binding struct {
	kind            Kind
	handle, sampler source // the second has no value if there is none
}

// Bind reads the descriptors that a launch is going to use, and returns their styles. It also returns the launch's
// parameters as a kernel that is inlined for those styles takes them.
//
// A descriptor is written before its handle is given out, and changed only once no launch can be using it.
func (n *Inliner) Bind(l *simt.Launch, peek Peek) (styles []Style, params []byte) {
	params = append(l.Params, make([]byte, n.factsAt(0)-n.kernel.ParamSize)...)
	for _, b := range n.bindings {
		var f facts
		styles = append(styles, b.read(l, peek, &f))
		params = append(params, bytesOf(&f)...)
	}
	if needsCurve(styles) {
		params = append(params, bytesOf(&byteTables()[1])...)
	}
	return styles, params
}

func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

// factsAt returns the place, among the parameters, of a binding's facts. The sRGB curve follows the last.
func (n *Inliner) factsAt(binding int) uint32 {
	return (n.kernel.ParamSize+7)&^7 + uint32(binding)*factsSize
}

func needsCurve(styles []Style) bool {
	return slices.ContainsFunc(styles, func(s Style) bool { return s.format.isCurved(0) })
}

func (d *Descriptor) load(peek Peek, handle uint64, kind Kind) bool {
	return handle%DescriptorAlignment == 0 && copy(d.Bytes(), peek(handle)) == int(DescriptorSize) && d.Kind == kind && d.Valid()
}

func (b *binding) read(l *simt.Launch, peek Peek, f *facts) Style {
	var d, separate Descriptor
	if f.handle = b.handle.value(l, peek); !d.load(peek, f.handle, b.kind) {
		return Style{}
	}
	if b.sampler.value != nil {
		if f.sampler = b.sampler.value(l, peek); !separate.load(peek, f.sampler, SamplerKind) {
			return Style{}
		}
		d.Sampler.ReplaceWith(separate.Sampler)
	}
	if !d.isOrdinary(peek) {
		return Style{}
	}
	f.describe(&d)
	return d.style()
}

// Inlined code counts in 32 bits, and takes a normalised coordinate's size to be exact as a float.
const (
	largestInlined = 1 << 30
	widestExact    = 1 << 24
)

// isOrdinary reports whether inlined code can use d.
func (d *Descriptor) isOrdinary(peek Peek) bool {
	m, s, packed := &d.Image, &d.Sampler, d.Image
	packed.Pack()
	size, extent := m.Format.Size(), m.end()-m.Address
	if m.Levels > 1 {
		extent = m.Size()
	}
	switch {
	case m.Format.Type > F32 || bits.OnesCount64(size) != 1 || (m.Address|m.RowPitch|m.SlicePitch)%size != 0,
		m.Levels > 1 && (*m != packed || int(m.Levels) > len(facts{}.levelStarts)),
		s.Has(NormalizedCoordinates) && m.Width > widestExact,
		d.Kind == SurfaceKind && m.RowBytes() < RowAlignment,
		math.IsNaN(float64(max(s.MinLevel, s.MaxLevel))):
		return false
	}
	return extent < largestInlined && extent <= uint64(len(peek(m.Address)))
}

func (d *Descriptor) style() Style {
	m := &d.Image
	s := Style{format: m.Format, hasLevels: m.Levels > 1, hasPlanes: m.Depth > 1}
	if s.options = d.Sampler.Options & (NormalizedCoordinates | ExactWeights); m.Format.IsFloat() {
		s.options |= d.Sampler.Options & (FilterTexels | FilterLevels)
	}
	for axis, mode := range d.Sampler.Modes {
		if s.modes[axis] = mode; mode != Border && !s.has(NormalizedCoordinates) {
			s.modes[axis] = Clamp
		}
	}
	return s
}

func (f *facts) describe(d *Descriptor) {
	m, s, size := &d.Image, &d.Sampler, d.Image.Format.Size()
	f.start, f.lastLayer, f.lastLevel, f.border = m.Row(0, 0), m.Layers-1, m.Levels-1, s.border(m.Format)
	f.sizes, f.pitches = [3]uint32{m.Width, m.Height, m.Depth}, [3]uint32{1, uint32(m.RowPitch / size), uint32(m.SlicePitch / size)}
	f.levelBias, f.minLevel, f.maxLevel = float64(s.LevelBias), float64(s.MinLevel), min(float64(s.MaxLevel), float64(f.lastLevel))
	for n, level := 0, *m; n < int(m.Levels); n, level = n+1, level.Level(1) {
		f.levelStarts[n] = uint32((level.Row(0, 0) - f.start) / size)
	}
	properties := d.properties(0)
	copy(f.properties[:], properties[:])
}
