package texture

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

func (s *Sampler) border(f Format) Texel {
	border := s.Border
	if s.Has(OpaqueBorder) && (f.Order == Luminance || f.Order == RGBA && f.Channels < 4) {
		border[3] = f.missing(3)
	}
	return border
}
