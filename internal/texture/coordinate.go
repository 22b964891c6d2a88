package texture

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

const (
	// farthest is beyond every image, whatever the offset.
	farthest = 1 << 40
	// underOne is the last binary32 before 1.
	underOne = 1 - 0x1p-24
	// A GPU's filter has weights of 8 fractional bits.
	weightSteps = 1 << 8
)

// isWide reports whether texels are numbered in 64 bits on an axis. In 32, which is faster, a number must not
// overflow, and one that wraps or mirrors must be at most one texel outside.
func (l *lookup) isWide(axis int) bool {
	repeats := l.mode(axis) == Wrap || l.mode(axis) == Mirror
	return l.isHuge || len(l.offsets) > 0 || repeats && l.form.Has(WithWholeCoordinates)
}

// places returns the texel at a coordinate, or the two that a filter blends and their weights. They may be outside.
func (l *lookup) places(axis int, size ir.Value) (places []ir.Value, weights [2]ir.Value) {
	x, t, far := l.at[axis], ir.B32, float32(largestLoaded)
	if l.isWide(axis) {
		t, far = ir.B64, farthest
	}
	bounded := func(x ir.Value) ir.Value {
		return l.Op(ir.FMin, l.Op(ir.FMax, l.zeroIfNaN(x, x), l.f32(-far)), l.f32(far))
	}
	switch {
	case l.form.Has(WithWholeCoordinates):
		places = []ir.Value{l.resize(t, x)}
	case l.form.Has(Gathers) || l.has(FilterTexels):
		x, weights = l.split(t, l.Op(ir.FSub, l.Op(ir.FWiden, bounded(l.scale(x, axis, size))), l.f64(0.5)))
		places = []ir.Value{x, l.with(ir.Add, x, 1)}
	case t == ir.B64:
		places = []ir.Value{l.integer(t, l.Op(ir.FWiden, l.floor(bounded(l.scale(x, axis, size)))))}
	default:
		places = []ir.Value{l.Convert(ir.FToS, t, l.floor(l.scale(x, axis, size)))}
	}
	for i := 0; i < len(places) && len(l.offsets) > 0; i++ {
		places[i] = l.Op(ir.Add, places[i], l.resize(t, l.offsets[axis]))
	}
	return places, weights
}

// scale returns a coordinate in texels, which may be any float.
func (e *emitter) scale(x ir.Value, axis int, size ir.Value) ir.Value {
	if !e.has(NormalizedCoordinates) {
		return x
	}
	switch e.mode(axis) {
	case Wrap:
		x = e.Op(ir.FSub, x, e.floor(x))
		x = e.Op(ir.Select, e.Op(ir.FLt, e.f32(underOne), x), e.f32(underOne), x)
	case Mirror:
		x = e.Op(ir.FAbs, e.Op(ir.FMA, e.Op(ir.FRound, e.Op(ir.FMul, x, e.f32(0.5))), e.f32(-2), x))
	}
	return e.Op(ir.FMul, x, e.Convert(ir.SToF, ir.B32, size))
}

// split returns the first of the two texels or levels around a binary64, and their weights. The second's is under 1,
// since x is rounded before it is split.
func (e *emitter) split(t ir.Type, x ir.Value) (first ir.Value, weights [2]ir.Value) {
	if !e.has(ExactWeights) {
		x = e.Op(ir.FMul, e.floor(e.Op(ir.FMA, x, e.f64(weightSteps), e.f64(0.5))), e.f64(1.0/weightSteps))
	}
	whole := e.floor(x)
	weight := e.Op(ir.FSub, x, whole)
	return e.integer(t, whole), [2]ir.Value{e.Op(ir.FSub, e.f64(1), weight), weight}
}

// integer converts a whole binary64 that fits, by moving it to the low bits of a fraction. FToS would also saturate.
func (e *emitter) integer(t ir.Type, x ir.Value) ir.Value {
	const shifter = 0x1.8p52
	if x = e.Op(ir.FAdd, x, e.f64(shifter)); t == ir.B64 {
		return e.with(ir.Sub, x, int64(math.Float64bits(shifter)))
	}
	return e.Op(ir.Trunc, x)
}

// confine returns the texel that stands for texel i, and whether that is so rather than the border.
func (e *emitter) confine(i ir.Value, axis int, size ir.Value) (place, inside ir.Value) {
	t := e.Func.TypeOf(i)
	size, inside = e.resize(t, size), e.always()
	switch last, mode := e.with(ir.Sub, size, 1), e.mode(axis); {
	case mode == Border:
		i, inside = e.Op(ir.MinU, i, last), e.Op(ir.LeU, i, last)
	case mode == Wrap:
		if t == ir.B64 {
			i = e.Op(ir.RemS, i, size)
		}
		i = e.Op(ir.MinU, i, e.Op(ir.Add, i, size))
		i = e.Op(ir.MinU, i, e.Op(ir.Sub, i, size))
	case mode == Mirror && t == ir.B64:
		i = e.Op(ir.RemU, e.Op(ir.MaxS, i, e.Not(i)), e.with(ir.Mul, size, 2))
		i = e.Op(ir.MinU, i, e.Op(ir.Sub, e.Op(ir.Add, size, last), i))
	default:
		i = e.clamp(i, e.Const(t, 0), last)
	}
	return e.resize(ir.B32, i), inside
}
