package texture

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

const faces = 6

type signedAxis struct {
	axis     int
	negative bool
}

// cubeFaces has each face's axis along its rows, its axis down its columns, and its major axis.
var cubeFaces = [faces][3]signedAxis{
	{{2, true}, {1, true}, {0, false}},
	{{2, false}, {1, true}, {0, true}},
	{{0, false}, {2, false}, {1, false}},
	{{0, false}, {2, true}, {1, true}},
	{{0, false}, {1, true}, {2, false}},
	{{0, true}, {1, true}, {2, true}},
}

// turn returns a vector in the axes of a face, or with back the reverse.
func (e *emitter) turn(face ir.Value, v []ir.Value, back bool) []ir.Value {
	turned, negated := slices.Clone(v), make([]ir.Value, len(v))
	for i, x := range v {
		negated[i] = e.Op(ir.FNeg, x)
	}
	for n, axes := range cubeFaces {
		is := e.with(ir.Eq, face, int64(n))
		for to, a := range axes {
			from, source := a.axis, v
			if back {
				from, to = to, from
			}
			if a.negative {
				source = negated
			}
			if source[from] != v[to] {
				turned[to] = e.Op(ir.Select, is, source[from], turned[to])
			}
		}
	}
	return turned
}

// faceOf returns the face that a direction meets, and the normalised coordinates there. The later axis wins a tie.
func (e *emitter) faceOf(direction []ir.Value) (face ir.Value, at []ir.Value) {
	face, major := e.b32(0), e.f32(0)
	for axis, x := range direction {
		size, own := e.Op(ir.FAbs, x), e.Op(ir.Select, e.Op(ir.FLt, x, e.f32(0)), e.b32(int64(2*axis+1)), e.b32(int64(2*axis)))
		wins := e.Op(ir.FLe, major, size)
		face, major = e.Op(ir.Select, wins, own, face), e.Op(ir.Select, wins, size, major)
	}
	for _, minor := range e.turn(face, direction, false)[:2] {
		at = append(at, e.Op(ir.FMul, e.Op(ir.FAdd, e.Op(ir.FDiv, minor, major), e.f32(1)), e.f32(0.5)))
	}
	return face, at
}

// project turns a lookup of a direction in a cube into one of a layer.
func (l *lookup) project() {
	direction, gradients := l.at, l.gradients
	l.face, l.at = l.faceOf(direction)
	lastFirst := l.with(ir.Sub, l.fact(ir.B32, unsafe.Offsetof(facts{}.lastLayer)), faces-1)
	first := l.Op(ir.MinU, l.with(ir.Mul, l.with(ir.MinU, l.layer, MaxSlices), faces), lastFirst)
	l.layer, l.offsets, l.gradients = l.Op(ir.Add, first, l.face), nil, nil
	if l.options |= NormalizedCoordinates; l.has(Seamless) {
		l.modes = [3]AddressMode{Clamp, Clamp}
	}
	for gradient := range slices.Chunk(gradients, len(direction)) {
		d, g := l.turn(l.face, direction, false), l.turn(l.face, gradient, false)
		for minor := range l.at {
			change := l.Op(ir.FSub, g[minor], l.Op(ir.FDiv, l.Op(ir.FMul, d[minor], g[2]), d[2]))
			l.gradients = append(l.gradients, l.Op(ir.FDiv, change, l.Op(ir.FAdd, d[2], d[2])))
		}
	}
}

// hasSeams reports whether a filter reaches into the next face.
func (s Style) hasSeams(form Form) bool {
	return form.Has(WithDirection) && s.isCube && s.has(Seamless) && s.has(FilterTexels)
}

// acrossSeams returns a texel of the face, or, just past its edge, of the next. Past a corner there is none, and the
// mean of the three that meet there stands in.
func (l *lookup) acrossSeams(c corner, m *layout, components int, needed ir.Value) []ir.Value {
	var past [2]ir.Value
	for axis := range past {
		c.wanted[axis] = l.resize(ir.B32, c.wanted[axis])
		past[axis] = l.Op(ir.Ne, c.wanted[axis], c.at[axis])
	}
	texel := l.registers(components)
	for i, x := range l.read(c, m, components, l.Op(ir.And, needed, l.Not(l.Op(ir.Xor, past[0], past[1])))) {
		l.Move(texel[i], x)
	}
	l.If(l.Op(ir.Or, past[0], past[1]), func() {
		beside := l.read(l.fold(c, m, c.wanted[0], c.at[1]), m, components, l.Op(ir.And, needed, past[0]))
		below := l.read(l.fold(c, m, c.at[0], c.wanted[1]), m, components, l.Op(ir.And, needed, past[1]))
		for i := range texel {
			mean := l.f64(0)
			for _, x := range [3]ir.Value{texel[i], beside[i], below[i]} {
				mean = l.Op(ir.FAdd, mean, l.Op(ir.FMul, l.Op(ir.FWiden, x), l.f64(1.0/3)))
			}
			next := l.Op(ir.Select, past[0], beside[i], below[i])
			l.Move(texel[i], l.Op(ir.Select, l.Op(ir.And, past[0], past[1]), l.Op(ir.FNarrow, mean), next))
		}
	})
	return texel
}

// fold moves a corner to the texel at (x, y), by folding its centre over the edge of a cube whose texels are two units wide.
func (l *lookup) fold(c corner, m *layout, x, y ir.Value) corner {
	size, last := m.sizes[0], l.with(ir.Sub, m.sizes[0], 1)
	centre := func(i ir.Value) ir.Value {
		return l.Convert(ir.SToF, ir.B32, l.clamp(l.Op(ir.Sub, l.with(ir.Mul, i, 2), last), l.Op(ir.Sub, l.b32(0), size), size))
	}
	face, at := l.faceOf(l.turn(l.face, []ir.Value{centre(x), centre(y), l.Convert(ir.SToF, ir.B32, last)}, true))
	for axis, x := range at {
		c.at[axis] = l.Op(ir.MinU, l.Convert(ir.FToS, ir.B32, l.Op(ir.FMul, x, l.Convert(ir.SToF, ir.B32, size))), last)
	}
	c.layer = l.Op(ir.Add, l.Op(ir.Sub, c.layer, l.face), face)
	return c
}
