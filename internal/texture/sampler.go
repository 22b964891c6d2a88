package texture

import "math"

// AddressMode says which texel stands for one outside an image.
type AddressMode uint8

// The modes. With coordinates that are not normalised, Wrap and Mirror are Clamp.
const (
	Wrap AddressMode = iota
	Clamp
	Mirror
	Border
)

// Options is a set of a Sampler's options.
type Options uint8

// The options.
const (
	NormalizedCoordinates Options = 1 << iota // the image spans 0 to 1
	FilterTexels                              // blend neighbouring texels, if they are floats
	FilterLevels                              // blend neighbouring levels, likewise
	Seamless                                  // a cubemap's filter reaches into the next face
	ExactWeights                              // a filter's weights are not rounded to 8 fractional bits
	Unnormalized                              // of a separate sampler: it overrides the texture's NormalizedCoordinates
	OpaqueBorder                              // the border's alpha is 1 where the format stores none, as a texel's is
)

// Sampler is how an image is read.
type Sampler struct {
	Modes   [3]AddressMode
	Options Options
	Border  Texel
	// LevelBias is added to a level of detail, which is then kept between MinLevel and MaxLevel.
	LevelBias, MinLevel, MaxLevel float32
}

func (s *Sampler) valid() bool { return s.Modes[0]|s.Modes[1]|s.Modes[2] <= Border }

// Has reports whether s has an option.
func (s *Sampler) Has(option Options) bool { return s.Options&option != 0 }

// ReplaceWith puts a separate sampler in the place of a texture's own.
func (s *Sampler) ReplaceWith(separate Sampler) {
	if !separate.Has(Unnormalized) {
		separate.Options |= s.Options & NormalizedCoordinates
	}
	*s = separate
}

// farthest is beyond every image.
const farthest = 1 << 40

// underOne is the last binary32 before 1.
const underOne = 1 - 0x1p-24

// scale returns a coordinate in texels.
func (s *Sampler) scale(x float32, axis int, size uint32) float64 {
	if s.Has(NormalizedCoordinates) {
		switch wide := float64(x); s.Modes[axis] {
		case Wrap:
			x = min(float32(wide-math.Floor(wide)), underOne)
		case Mirror:
			x = float32(math.Abs(wide - 2*math.RoundToEven(wide/2)))
		}
		x *= float32(size)
	}
	if math.IsNaN(float64(x)) {
		return 0
	}
	return min(max(float64(x), -farthest), farthest)
}

// factor returns the texels in one unit of a coordinate.
func (s *Sampler) factor(size uint32) float32 {
	if s.Has(NormalizedCoordinates) {
		return float32(size)
	}
	return 1
}

// A GPU's filter has weights of 8 fractional bits.
const (
	weightBits  = 8
	weightSteps = 1 << weightBits
)

// split returns the first of the two texels or levels around x, and the weight of the second, which is under 1:
// x is rounded before it is split.
func (s *Sampler) split(x float64) (first int64, weight float64) {
	if !s.Has(ExactWeights) {
		x = math.Floor(x*weightSteps+0.5) / weightSteps
	}
	whole := math.Floor(x)
	return int64(whole), x - whole
}

// levelFor returns the level of detail that two gradients ask for.
func (s *Sampler) levelFor(m *Image, dx, dy []float32) float64 {
	sizes := [3]uint32{m.Width, m.Height, m.Depth}
	squaredLength := func(gradient []float32) (sum float64) {
		for axis, step := range gradient {
			texels := float64(step)
			if s.Has(NormalizedCoordinates) {
				texels *= float64(sizes[axis])
			}
			sum += float64(texels * texels)
		}
		return sum
	}
	return math.Log2(max(squaredLength(dx), squaredLength(dy))) / 2
}

// bound biases a level of detail, and keeps it among those that s allows and m has.
func (s *Sampler) bound(level float64, m *Image) float64 {
	level = min(max(level+float64(s.LevelBias), float64(s.MinLevel)), float64(s.MaxLevel), float64(m.Levels-1))
	if level > 0 { // and so not NaN
		return level
	}
	return 0
}

func (s *Sampler) border(f Format) Texel {
	border := s.Border
	if s.Has(OpaqueBorder) && (f.Order == Luminance || f.Order == RGBA && f.Channels < 4) {
		border[3] = f.missing(3)
	}
	return border
}

// confine returns the texel that stands for texel i, or -1 for the border.
func (s *Sampler) confine(i int64, axis int, size uint32) int64 {
	n, mode := int64(size), s.Modes[axis]
	switch {
	case i >= 0 && i < n:
		return i
	case mode == Border:
		return -1
	case mode == Clamp || !s.Has(NormalizedCoordinates):
		return min(max(i, 0), n-1)
	case mode == Wrap:
		return (i%n + n) % n
	}
	i = (i%(2*n) + 2*n) % (2 * n)
	return min(i, 2*n-1-i)
}
