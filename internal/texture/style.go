package texture

import (
	"math"
	"math/bits"
	"unsafe"
)

// Style is the part of a descriptor that code is specialised on. The zero Style leaves an image to the services.
type Style struct {
	format    Format
	modes     [3]AddressMode
	options   Options
	hasLevels bool
	hasPlanes bool
	isCube    bool
	isHuge    bool // its coordinates need 64 bits
	fetches   bool // a Reader gets its texels, and not a load
}

func (s Style) has(option Options) bool { return s.options&option != 0 }

func (s Style) mode(axis int) AddressMode {
	if s.modes[axis] != Border && !s.has(NormalizedCoordinates) {
		return Clamp
	}
	return s.modes[axis]
}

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

const (
	// The code that loads texels counts in 32 bits.
	largestLoaded = 1 << 30
	// Past widestExact, a size may be rounded as a float.
	widestExact = 1 << 24
)

// isOrdinary reports whether loads can get at d's texels, given the memory from its address on.
func (d *Descriptor) isOrdinary(memory []byte) bool {
	m, packed := &d.Image, d.Image
	packed.Pack()
	size, extent := m.Format.Size(), m.end()-m.Address
	if m.Levels > 1 {
		extent = m.Size()
	}
	switch {
	case m.Format.Type.IsCompressed() || bits.OnesCount64(size) != 1 || (m.Address|m.RowPitch|m.SlicePitch)&(size-1) != 0,
		m.Levels > 1 && (*m != packed || int(m.Levels) > len(facts{}.levelStarts)),
		d.Kind == SurfaceKind && m.RowBytes() < RowAlignment:
		return false
	}
	return extent < largestLoaded && extent <= uint64(len(memory))
}

// style leaves out what makes no difference to d, so that more images share their code.
func (d *Descriptor) style() Style {
	m, matter := &d.Image, NormalizedCoordinates|ExactWeights
	s := Style{format: m.Format, modes: d.Sampler.Modes, hasLevels: m.Levels > 1, hasPlanes: m.Depth > 1, isCube: m.Shape&Cubemap != 0}
	if m.Format.IsFloat() {
		matter |= FilterTexels | FilterLevels
	}
	if s.isCube {
		matter |= Seamless
	}
	s.options = d.Sampler.Options & matter
	s.isHuge = m.Width >= largestLoaded || m.Width > widestExact && s.has(NormalizedCoordinates)
	for axis := 0; axis < len(s.modes) && !s.isCube; axis++ { // a face's coordinates are normalised
		s.modes[axis] = s.mode(axis)
	}
	return s
}

func (f *facts) describe(d *Descriptor) {
	m, s, size := &d.Image, &d.Sampler, d.Image.Format.Size()
	f.start, f.lastLayer, f.lastLevel, f.border = m.Row(0, 0), m.Layers-1, m.Levels-1, s.border(m.Format)
	f.sizes, f.pitches = [3]uint32{m.Width, m.Height, m.Depth}, [3]uint32{1, uint32(m.RowPitch / size), uint32(m.SlicePitch / size)}
	f.levelBias, f.minLevel, f.maxLevel = float64(s.LevelBias), float64(s.MinLevel), min(float64(s.MaxLevel), float64(f.lastLevel))
	if math.IsNaN(max(f.minLevel, f.maxLevel)) { // every level is then NaN, which stands for the first
		f.levelBias = math.NaN()
	}
	for n, level := 0, *m; n < min(int(m.Levels), len(f.levelStarts)); n, level = n+1, level.Level(1) {
		f.levelStarts[n] = uint32((level.Row(0, 0) - f.start) / size)
	}
	properties := d.properties(0)
	copy(f.properties[:], properties[:])
}
