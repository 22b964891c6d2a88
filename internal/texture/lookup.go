package texture

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// lookup writes what a lookup does, as core operations. An Inliner puts them in the kernel, and a Reader runs them apart.
type lookup struct {
	*emitter
	form       Form
	components int
	// The arguments, each empty if the form lacks it.
	at, level, gradients, offsets, reference []ir.Value
	layer                                    ir.Value
	face                                     ir.Value // of a cube
}

// layout is where the texels of a level are.
type layout struct {
	level, start   ir.Value
	sizes, pitches [3]ir.Value
}

// corner is a texel that a lookup needs, as far as some axes say.
type corner struct {
	wanted [3]ir.Value // the coordinates before the address modes
	at     [3]ir.Value
	layer  ir.Value
	inside ir.Value // otherwise the border takes its place
	weight ir.Value
}

// lookUp returns the first components of a lookup, whose arguments after the handles are args.
func (e *emitter) lookUp(form Form, args []ir.Value, components int) []ir.Value {
	take := func(present bool, n int) (taken []ir.Value) {
		if present {
			taken, args = slices.Clone(args[:n]), args[n:]
		}
		return taken
	}
	l, axes := &lookup{emitter: e, form: form, components: components, layer: e.b32(0)}, form.Axes()
	if form.Has(WithLayer) {
		l.layer = take(true, 1)[0]
	}
	l.at, l.level, l.gradients = take(true, axes), take(form.Has(WithLevel), 1), take(form.Has(WithGradients), 2*axes)
	l.offsets, l.reference = take(form.Has(WithOffset), axes), take(form.Has(WithCompare), 1)
	if form.Has(WithDirection) && e.isCube {
		l.project()
	} else if form.Has(WithLayer) {
		l.layer = e.Op(ir.MinU, l.layer, e.fact(ir.B32, unsafe.Offsetof(facts{}.lastLayer)))
	}
	if form.Has(Gathers) { // even a direction, in what is no cube
		l.at = l.at[:2]
	}
	if e.hasLevels && form.Has(WithLevel|WithGradients) {
		return l.inLevels()
	}
	return l.inLevel(e.firstLevel(), e.always())
}

func (e *emitter) firstLevel() *layout {
	m := &layout{level: e.b32(0), start: e.b32(0)}
	for axis := range m.sizes {
		m.sizes[axis], m.pitches[axis] = e.word(unsafe.Offsetof(facts{}.sizes), axis), e.word(unsafe.Offsetof(facts{}.pitches), axis)
	}
	m.pitches[0] = e.b32(1)
	return m
}

// levelNumbered is Image.Level.
func (e *emitter) levelNumbered(n ir.Value) *layout {
	m := e.firstLevel()
	for axis, size := range m.sizes {
		m.sizes[axis] = e.with(ir.MaxU, e.Op(ir.ShrU, size, n), 1)
	}
	if m.level = n; !e.fetches {
		rowUnit := int64(RowAlignment / e.format.Size())
		m.start = e.entry(e.factsAt+uint32(unsafe.Offsetof(facts{}.levelStarts)), n)
		m.pitches[1] = e.with(ir.And, e.with(ir.Add, m.sizes[0], rowUnit-1), -rowUnit)
		m.pitches[2] = e.Op(ir.Mul, m.pitches[1], m.sizes[1])
	}
	return m
}

// detail returns the level of detail, biased, and kept among those that the sampler allows and the image has.
func (l *lookup) detail() ir.Value {
	var level ir.Value
	if l.form.Has(WithLevel) {
		level = l.Op(ir.FWiden, l.level[0])
	} else {
		m, squares := l.firstLevel(), []ir.Value{l.f64(0), l.f64(0)}
		for i, step := range l.gradients {
			texels, which := l.Op(ir.FWiden, step), i/len(l.at)
			if l.has(NormalizedCoordinates) {
				texels = l.Op(ir.FMul, texels, l.Convert(ir.SToF, ir.B64, m.sizes[i%len(l.at)]))
			}
			squares[which] = l.Op(ir.FAdd, squares[which], l.Op(ir.FMul, texels, texels))
		}
		level = l.Define(ir.B64, ir.Instr{Op: ir.Service, Name: logarithmService, Args: squares})
	}
	biased := l.Op(ir.FAdd, level, l.fact(ir.B64, unsafe.Offsetof(facts{}.levelBias)))
	level = l.Op(ir.FMax, biased, l.fact(ir.B64, unsafe.Offsetof(facts{}.minLevel)))
	level = l.Op(ir.FMax, l.Op(ir.FMin, level, l.fact(ir.B64, unsafe.Offsetof(facts{}.maxLevel))), l.f64(0))
	return l.zeroIfNaN(biased, level)
}

func (l *lookup) inLevels() []ir.Value {
	level, needed := l.detail(), l.always()
	if !l.has(FilterLevels) || l.form.Has(WithWholeCoordinates) {
		return l.inLevel(l.levelNumbered(l.integer(ir.B32, l.floor(l.Op(ir.FAdd, level, l.f64(0.5))))), needed)
	}
	first, weights := l.split(ir.B32, level)
	next := l.Op(ir.MinU, l.with(ir.Add, first, 1), l.fact(ir.B32, unsafe.Offsetof(facts{}.lastLevel)))
	sums := l.newSums()
	for i, n := range [2]ir.Value{first, next} {
		l.accumulate(sums, l.inLevel(l.levelNumbered(n), l.weighs(needed, weights[i])), weights[i], true)
	}
	return l.rounded(sums)
}

// gatherOrder has the corners that a gather gives: those at (0, 1), (1, 1), (1, 0) and (0, 0).
var gatherOrder = [4]int{2, 3, 1, 0}

// inLevel does the lookup in one level. Where needed is false, here and below, no texel is reported as read.
func (l *lookup) inLevel(m *layout, needed ir.Value) []ir.Value {
	corners := []corner{{layer: l.layer, inside: l.always()}}
	for axis := range l.at {
		corners = l.addAxis(corners, m, axis)
	}
	if l.form.Has(Gathers) {
		four := make([]ir.Value, len(gatherOrder))
		for i, n := range gatherOrder {
			if i < l.components || l.fetches { // a GPU reads all four
				four[i] = l.texel(corners[n], m, l.form.Gathered()+1, needed)[l.form.Gathered()]
			}
		}
		return four[:l.components]
	}
	if len(corners) == 1 {
		return l.texel(corners[0], m, l.components, needed)
	}
	sums, bordered := l.newSums(), l.isBordered()
	for _, c := range corners {
		l.accumulate(sums, l.texel(c, m, l.components, l.weighs(needed, c.weight)), c.weight, bordered || l.format.Type >= F16)
	}
	texel := l.rounded(sums)
	for i := range texel {
		if l.format.lacks(i) && !bordered && !l.form.Has(WithCompare) {
			texel[i] = l.b32(int64(l.format.missing(i)))
		}
	}
	return texel
}

func (l *lookup) isBordered() bool { return slices.Contains(l.modes[:len(l.at)], Border) }

// addAxis moves each corner to its texel on an axis, or splits it into the two that a filter blends.
func (l *lookup) addAxis(corners []corner, m *layout, axis int) (moved []corner) {
	places, weights := l.places(axis, m.sizes[axis])
	for i, wanted := range places {
		place, inside := l.confine(wanted, axis, m.sizes[axis])
		for _, c := range corners {
			switch c.wanted[axis], c.at[axis], c.inside = wanted, place, l.Op(ir.And, c.inside, inside); {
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

// texel returns the first components of what stands at a corner.
func (l *lookup) texel(c corner, m *layout, components int, needed ir.Value) []ir.Value {
	if l.hasSeams(l.form) {
		return l.acrossSeams(c, m, components, needed)
	}
	return l.read(c, m, components, needed)
}

// read is texel within one face. A comparison makes it 1 if the reference is at most its red, and else 0.
func (l *lookup) read(c corner, m *layout, components int, needed ir.Value) []ir.Value {
	texel := l.decode(l.words(c, m, needed), components)
	for i := 0; i < components && l.isBordered(); i++ {
		texel[i] = l.Op(ir.Select, c.inside, texel[i], l.word(unsafe.Offsetof(facts{}.border), i))
	}
	if l.form.Has(WithCompare) {
		return slices.Repeat([]ir.Value{l.Op(ir.Select, l.Op(ir.FLe, l.reference[0], texel[0]), l.f32(1), l.f32(0))}, components)
	}
	return texel
}

// words returns the texel at a corner as it is stored.
func (l *lookup) words(c corner, m *layout, needed ir.Value) []ir.Value {
	access, count := l.format.access()
	words := l.registers(count)
	if l.fetches {
		args := append([]ir.Value{l.Op(ir.And, needed, c.inside), m.level, c.layer}, c.at[:len(l.at)]...)
		l.Emit(ir.Instr{Op: ir.Service, Name: fetchService, Dst: words, Args: args})
		return words
	}
	index := m.start
	if l.form.Has(WithLayer | WithDirection) {
		index = l.Op(ir.Add, index, l.Op(ir.Mul, c.layer, m.pitches[2]))
	}
	for axis := range l.at {
		index = l.Op(ir.Add, index, l.Op(ir.Mul, c.at[axis], m.pitches[axis]))
	}
	l.Emit(ir.Instr{Op: ir.Load, Mem: access, Dst: words, Args: []ir.Value{l.address(index, l.format.Size())}})
	return words
}

// weighs narrows needed to where a weight is not zero.
func (e *emitter) weighs(needed, weight ir.Value) ir.Value {
	if !e.fetches { // nothing is reported
		return needed
	}
	return e.Op(ir.And, needed, e.Op(ir.FLt, e.f64(0), weight))
}

// A filter's sum is a binary64, which is rounded once.
func (l *lookup) newSums() []ir.Value {
	return slices.Repeat([]ir.Value{l.f64(0)}, l.components)
}

// accumulate adds a weighted texel. One with no weight does not count, which shows only if it may be infinite.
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
