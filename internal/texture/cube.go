package texture

import "math"

const faces = 6

type signedAxis struct {
	axis int
	sign float32
}

func (a signedAxis) of(v [3]float32) float32 { return a.sign * v[a.axis] }

// cubeFaces has each face's major axis, and the axes along its rows and down its columns.
var cubeFaces = [faces]struct{ major, s, t signedAxis }{
	{signedAxis{0, +1}, signedAxis{2, -1}, signedAxis{1, -1}},
	{signedAxis{0, -1}, signedAxis{2, +1}, signedAxis{1, -1}},
	{signedAxis{1, +1}, signedAxis{0, +1}, signedAxis{2, +1}},
	{signedAxis{1, -1}, signedAxis{0, +1}, signedAxis{2, -1}},
	{signedAxis{2, +1}, signedAxis{0, +1}, signedAxis{1, -1}},
	{signedAxis{2, -1}, signedAxis{0, -1}, signedAxis{1, -1}},
}

// faceOf returns the face that a direction meets, and the normalised coordinates there. The later axis wins a tie.
func faceOf(direction [3]float32) (face uint32, at [3]float32) {
	var major float32
	for axis, x := range direction {
		if size := float32(math.Abs(float64(x))); size >= major {
			if major, face = size, 2*uint32(axis); x < 0 {
				face++
			}
		}
	}
	f := &cubeFaces[face]
	return face, [3]float32{(f.s.of(direction)/major + 1) / 2, (f.t.of(direction)/major + 1) / 2}
}

// faceLayer returns the layer that holds a face of a cube, or of the last cube.
func (m *Image) faceLayer(cube, face uint32) uint32 { return min(cube, m.Layers/faces-1)*faces + face }

// forFaces adapts s to coordinates on a face.
func (s *Sampler) forFaces() {
	if s.Options |= NormalizedCoordinates; s.Has(Seamless) {
		s.Modes = [3]AddressMode{Clamp, Clamp}
	}
}

// project turns a lookup of a direction into one of a face.
func (l *lookup) project() {
	direction := l.At
	face, at := faceOf(direction)
	l.Axes, l.At, l.Offset = 2, at, [3]int32{}
	l.Layer = l.reader.Image.faceLayer(l.Layer, face)
	l.sampler.forFaces()
	if l.Detail == Gradients {
		f := &cubeFaces[face]
		major := f.major.of(direction)
		derivative := func(minor signedAxis, gradient [3]float32) float32 {
			return (minor.of(gradient) - minor.of(direction)*f.major.of(gradient)/major) / (2 * major)
		}
		l.DX = [3]float32{derivative(f.s, l.DX), derivative(f.t, l.DX)}
		l.DY = [3]float32{derivative(f.s, l.DY), derivative(f.t, l.DY)}
	}
}

// acrossSeams returns a texel of the face, or, just past its edge, of the next. Past a corner there is none, and the
// mean of the three that meet there stands in.
func (l *lookup) acrossSeams(x, y int64) Texel {
	last := int64(l.image.Width) - 1
	nearX, nearY := min(max(x, 0), last), min(max(y, 0), last)
	switch {
	case x == nearX && y == nearY, !l.image.Format.IsFloat():
		return l.read(uint64(nearX), uint64(nearY), uint64(l.Layer))
	case x != nearX && y != nearY:
		var mean blend
		for _, at := range [3][2]int64{{nearX, nearY}, {x, nearY}, {nearX, y}} {
			mean.add(l.acrossSeams(at[0], at[1]), 1.0/3)
		}
		return mean.texel()
	}
	// Fold the texel's centre over the edge, on a cube whose texels are two units wide.
	f, width := &cubeFaces[l.Layer%faces], float32(last+1)
	centre := func(i int64) float32 { return min(max(float32(2*i-last), -width), width) }
	var direction [3]float32
	direction[f.major.axis] = f.major.sign * (width - 1)
	direction[f.s.axis], direction[f.t.axis] = f.s.sign*centre(x), f.t.sign*centre(y)
	face, at := faceOf(direction)
	index := func(x float32) uint64 { return min(uint64(x*width), uint64(last)) }
	return l.read(index(at[0]), index(at[1]), uint64(l.Layer-l.Layer%faces+face))
}
