package texture

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// This file follows reader.go and sampler.go step for step, and a test holds it to their bits.

// inlinedLookup is a lookup being written.
type inlinedLookup struct {
	*emitter
	form       Form
	components int
	layer      ir.Value
	at         []ir.Value
}

// layout is where the texels of a level are.
type layout struct {
	start          ir.Value
	sizes, pitches [3]ir.Value
}

// corner is a texel that a lookup needs, as far as some axes say.
type corner struct {
	index  ir.Value
	inside ir.Value // otherwise the border takes its place
	weight ir.Value
}

func (e *emitter) planLookup(in *ir.Instr) func() []ir.Value {
	form, args := Form(in.Aux), in.Args[1:]
	if form.Has(WithDirection|WithOffset|WithCompare) || form.Has(WithGradients) && e.hasLevels {
		return nil
	}
	repeats := func(mode AddressMode) bool { return mode == Wrap || mode == Mirror }
	if form.Has(WithWholeCoordinates) && slices.ContainsFunc(e.modes[:form.Axes()], repeats) {
		return nil
	}
	l := &inlinedLookup{emitter: e, form: form, components: len(in.Dst), layer: e.b32(0)}
	if form.Has(WithSampler) {
		args = args[1:]
	}
	return func() []ir.Value {
		if form.Has(WithLayer) {
			l.layer, args = e.Op(ir.MinU, args[0], e.fact(ir.B32, unsafe.Offsetof(facts{}.lastLayer))), args[1:]
		}
		if l.at = args[:form.Axes()]; form.Has(WithLevel) && e.hasLevels {
			return l.inLevels(args[form.Axes()])
		}
		return l.inLevel(e.firstLevel())
	}
}

func (e *emitter) firstLevel() layout {
	m := layout{start: e.b32(0)}
	for axis := range m.sizes {
		m.sizes[axis], m.pitches[axis] = e.word(unsafe.Offsetof(facts{}.sizes), axis), e.word(unsafe.Offsetof(facts{}.pitches), axis)
	}
	m.pitches[0] = e.b32(1)
	return m
}

// level is Image.Level.
func (e *emitter) level(n ir.Value) layout {
	m, rowUnit := e.firstLevel(), int64(RowAlignment/e.format.Size())
	for axis, size := range m.sizes {
		m.sizes[axis] = e.with(ir.MaxU, e.Op(ir.ShrU, size, n), 1)
	}
	m.start = e.entry(e.factsAt+uint32(unsafe.Offsetof(facts{}.levelStarts)), n)
	m.pitches[1] = e.with(ir.And, e.with(ir.Add, m.sizes[0], rowUnit-1), -rowUnit)
	m.pitches[2] = e.Op(ir.Mul, m.pitches[1], m.sizes[1])
	return m
}

func (l *inlinedLookup) inLevels(given ir.Value) []ir.Value {
	biased := l.Op(ir.FAdd, l.Op(ir.FWiden, given), l.fact(ir.B64, unsafe.Offsetof(facts{}.levelBias)))
	level := l.Op(ir.FMax, biased, l.fact(ir.B64, unsafe.Offsetof(facts{}.minLevel)))
	level = l.Op(ir.FMax, l.Op(ir.FMin, level, l.fact(ir.B64, unsafe.Offsetof(facts{}.maxLevel))), l.f64(0))
	level = l.zeroIfNaN(biased, level)
	if !l.has(FilterLevels) || l.form.Has(WithWholeCoordinates) {
		return l.inLevel(l.level(l.integer(l.floor(l.Op(ir.FAdd, level, l.f64(0.5))))))
	}
	first, weights := l.split(level)
	next := l.Op(ir.MinU, l.with(ir.Add, first, 1), l.fact(ir.B32, unsafe.Offsetof(facts{}.lastLevel)))
	sums := l.newSums()
	for i, n := range [2]ir.Value{first, next} {
		l.accumulate(sums, l.inLevel(l.level(n)), weights[i], true)
	}
	return l.rounded(sums)
}

func (l *inlinedLookup) inLevel(m layout) []ir.Value {
	corners := []corner{{l.Op(ir.Add, m.start, l.Op(ir.Mul, l.layer, m.pitches[2])), l.Const(ir.Pred, 1), l.f64(1)}}
	for axis := range l.at {
		corners = l.addAxis(corners, &m, axis)
	}
	if l.form.Has(Gathers) {
		four := make([]ir.Value, l.components)
		for i := range four {
			four[i] = l.texel(corners[gatherOrder[i]], l.form.Gathered()+1)[l.form.Gathered()]
		}
		return four
	}
	if len(corners) == 1 {
		return l.texel(corners[0], l.components)
	}
	sums, bordered := l.newSums(), slices.Contains(l.modes[:len(l.at)], Border)
	for _, c := range corners {
		l.accumulate(sums, l.texel(c, l.components), c.weight, bordered || l.format.Type >= F16)
	}
	texel := l.rounded(sums)
	for i := range texel {
		if l.format.lacks(i) && !bordered {
			texel[i] = l.b32(int64(l.format.missing(i)))
		}
	}
	return texel
}

// addAxis moves each corner to its texel on an axis, or splits it into the two that a filter blends.
func (l *inlinedLookup) addAxis(corners []corner, m *layout, axis int) (moved []corner) {
	places, weights := []ir.Value{l.at[axis]}, [2]ir.Value{}
	switch {
	case l.form.Has(WithWholeCoordinates):
	case l.form.Has(Gathers) || l.has(FilterTexels):
		x := l.scale(l.at[axis], axis, m.sizes[axis])
		x = l.Op(ir.FMin, l.Op(ir.FMax, l.zeroIfNaN(x, x), l.f32(-largestInlined)), l.f32(largestInlined))
		places[0], weights = l.split(l.Op(ir.FSub, l.Op(ir.FWiden, x), l.f64(0.5)))
		places = append(places, l.with(ir.Add, places[0], 1))
	default:
		places[0] = l.Convert(ir.FToS, ir.B32, l.floor(l.scale(l.at[axis], axis, m.sizes[axis])))
	}
	for i, place := range places {
		place, inside := l.confine(place, axis, m.sizes[axis])
		step := l.Op(ir.Mul, place, m.pitches[axis])
		for _, c := range corners {
			switch c.index, c.inside = l.Op(ir.Add, c.index, step), l.Op(ir.And, c.inside, inside); {
			case len(places) == 1:
			case axis == 0:
				c.weight = weights[i]
			default:
				c.weight = l.Op(ir.FMul, c.weight, weights[i])
			}
			moved = append(moved, c)
		}
	}
	return moved
}

func (e *emitter) zeroIfNaN(tested, x ir.Value) ir.Value {
	return e.Op(ir.Select, e.Op(ir.FUnordered, tested, tested), e.Const(e.Func.TypeOf(x), 0), x)
}

// scale is Sampler.scale, but that its result may be any float.
func (e *emitter) scale(x ir.Value, axis int, size ir.Value) ir.Value {
	if !e.has(NormalizedCoordinates) {
		return x
	}
	switch e.modes[axis] {
	case Wrap:
		x = e.Op(ir.FSub, x, e.floor(x))
		x = e.Op(ir.Select, e.Op(ir.FLt, e.f32(underOne), x), e.f32(underOne), x)
	case Mirror:
		x = e.Op(ir.FAbs, e.Op(ir.FMA, e.Op(ir.FRound, e.Op(ir.FMul, x, e.f32(0.5))), e.f32(-2), x))
	}
	return e.Op(ir.FMul, x, e.Convert(ir.SToF, ir.B32, size))
}

// split is Sampler.split, with both weights.
func (e *emitter) split(x ir.Value) (first ir.Value, weights [2]ir.Value) {
	if !e.has(ExactWeights) {
		x = e.Op(ir.FMul, e.floor(e.Op(ir.FMA, x, e.f64(weightSteps), e.f64(0.5))), e.f64(1.0/weightSteps))
	}
	whole := e.floor(x)
	weight := e.Op(ir.FSub, x, whole)
	return e.integer(whole), [2]ir.Value{e.Op(ir.FSub, e.f64(1), weight), weight}
}

// integer converts a whole binary64 that fits, by moving it to the low bits of a fraction. FToS would also saturate.
func (e *emitter) integer(x ir.Value) ir.Value {
	return e.Op(ir.Trunc, e.Op(ir.FAdd, x, e.f64(0x1.8p52)))
}

// confine is Sampler.confine. A coordinate that scale has wrapped or mirrored is at most one texel outside.
func (e *emitter) confine(i ir.Value, axis int, size ir.Value) (place, inside ir.Value) {
	last, always := e.with(ir.Sub, size, 1), e.Const(ir.Pred, 1)
	switch e.modes[axis] {
	case Border:
		return e.Op(ir.MinU, i, last), e.Op(ir.LeU, i, last)
	case Wrap:
		i = e.Op(ir.MinU, i, e.Op(ir.Add, i, size))
		return e.Op(ir.MinU, i, e.Op(ir.Sub, i, size)), always
	}
	return e.clamp(i, e.b32(0), last), always
}

// texel returns the first components of what stands at a corner.
func (e *emitter) texel(c corner, components int) []ir.Value {
	texel := e.decode(e.address(c.index, e.format.Size()), components)
	for i, inImage := range texel {
		texel[i] = e.Op(ir.Select, c.inside, inImage, e.word(unsafe.Offsetof(facts{}.border), i))
	}
	return texel
}

func (l *inlinedLookup) newSums() []ir.Value {
	return slices.Repeat([]ir.Value{l.f64(0)}, l.components)
}

// accumulate is blend.add. A texel with no weight does not count, which shows only if it may be infinite.
func (e *emitter) accumulate(sums, texel []ir.Value, weight ir.Value, mayBeInfinite bool) {
	for i, x := range texel {
		if x = e.Op(ir.FWiden, x); mayBeInfinite {
			x = e.Op(ir.Select, e.Op(ir.FEq, weight, e.f64(0)), e.f64(0), x)
		}
		if e.has(ExactWeights) {
			sums[i] = e.Op(ir.FAdd, sums[i], e.Op(ir.FMul, x, weight))
		} else { // the product is exact
			sums[i] = e.Op(ir.FMA, x, weight, sums[i])
		}
	}
}

func (e *emitter) rounded(sums []ir.Value) []ir.Value {
	for i, sum := range sums {
		sums[i] = e.Op(ir.FNarrow, sum)
	}
	return sums
}
