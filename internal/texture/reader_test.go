package texture

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

const somewhere = 1 << 20

func word(x float32) uint32 { return math.Float32bits(x) }

func value(t Texel) float32 { return math.Float32frombits(t[0]) }

// floatReader returns a reader of one channel of floats, which at gives by level and place.
func floatReader(m Image, s Sampler, at func(level, x, y, slice int) float32) *Reader {
	m.Address, m.Format = somewhere, Format{Type: F32, Channels: 1}
	m.Height, m.Depth, m.Layers, m.Levels = max(m.Height, 1), max(m.Depth, 1), max(m.Layers, 1), max(m.Levels, 1)
	m.Pack()
	r := &Reader{Image: m, Sampler: s, Memory: make([]byte, m.Size())}
	for n := range m.Levels {
		l := m.Level(n)
		for i := range int(l.Width) * int(l.Height) * int(l.Slices()) {
			x, y, slice := i%int(l.Width), i/int(l.Width)%int(l.Height), i/int(l.Width*l.Height)
			binary.LittleEndian.PutUint32(r.Memory[l.Row(uint64(y), uint64(slice))-somewhere+4*uint64(x):], word(at(int(n), x, y, slice)))
		}
	}
	return r
}

// guide is the programming guide's "Texture Fetching", on an image that is extended for ever by the address modes.
type guide struct {
	sizes [3]int
	s     Sampler
}

func pattern(_, x, y, z int) float32 { return float32((x*37 + y*101 + z*59 + x*y*z*7) % 64) }

func (g guide) texel(at [3]int) float64 {
	for axis, n := range g.sizes {
		mode := g.s.Modes[axis]
		for i := &at[axis]; *i < 0 || *i >= n; {
			switch {
			case mode == Border:
				return float64(value(g.s.Border))
			case mode == Clamp || !g.s.Has(NormalizedCoordinates):
				*i = min(max(*i, 0), n-1)
			case mode == Wrap && *i < 0:
				*i += n
			case mode == Wrap:
				*i -= n
			case *i < 0:
				*i = -1 - *i
			default:
				*i = 2*n - 1 - *i
			}
		}
	}
	return float64(pattern(0, at[0], at[1], at[2]))
}

func (g guide) fetch(q *Query, axis int, at [3]int) float64 {
	if axis == q.Axes {
		return g.texel(at)
	}
	x := float64(q.At[axis])
	if g.s.Has(NormalizedCoordinates) {
		x *= float64(g.sizes[axis])
	}
	if !g.s.Has(FilterTexels) {
		at[axis] = int(math.Floor(x))
		return g.fetch(q, axis+1, at)
	}
	i, alpha := math.Floor(x-0.5), x-0.5-math.Floor(x-0.5)
	if !g.s.Has(ExactWeights) {
		alpha = math.Round(alpha*256) / 256
	}
	next := at
	at[axis], next[axis] = int(i), int(i)+1
	return (1-alpha)*g.fetch(q, axis+1, at) + alpha*g.fetch(q, axis+1, next)
}

func randomSampler(rng *rand.Rand) Sampler {
	s := Sampler{Border: Texel{word(-9)}, Options: Options(rng.Uint32()) & (NormalizedCoordinates | FilterTexels | ExactWeights)}
	for axis := range s.Modes {
		s.Modes[axis] = AddressMode(rng.IntN(4))
	}
	return s
}

func TestSampleFollowsTheGuide(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		g, q := guide{[3]int{1, 1, 1}, randomSampler(rng)}, Query{Axes: 1 + rng.IntN(3)}
		for axis := range q.Axes {
			g.sizes[axis] = 1 + rng.IntN(7)
		}
		r := floatReader(Image{Width: uint32(g.sizes[0]), Height: uint32(g.sizes[1]), Depth: uint32(g.sizes[2])}, g.s, pattern)
		for range 30 {
			for axis := range q.At { // exact in every step, and never on a tie, whose side a mirror would change
				q.At[axis] = float32(2*rng.IntN(6<<11)+1)/(1<<12) - 2
			}
			if got, want := value(r.Sample(&q)), float32(g.fetch(&q, 0, [3]int{})); got != want {
				t.Fatalf("%+v at %v gives %v, want %v", g, q.At[:q.Axes], got, want)
			}
		}
	}
}

// randomLookups returns a small image that is not compressed, and a form that suits it.
func randomLookups(rng *rand.Rand) (*Reader, Form) {
	m := Image{Address: somewhere, Width: 1 + rng.Uint32N(9), Height: 1 + rng.Uint32N(9), Depth: 1, Layers: 1}
	m.Format = Format{Type(rng.IntN(int(BC1))), 1 + uint8(rng.IntN(4)), Order(rng.IntN(int(orderCount))), Scale(rng.IntN(3))}
	form := Form(1+rng.IntN(2)) | []Form{0, 0, 0, WithWholeCoordinates}[rng.IntN(4)]
	switch rng.IntN(4) {
	case 0:
		m.Depth, form = 1+rng.Uint32N(9), form|3
	case 1:
		m.Layers, m.LayersBefore, form = 1+rng.Uint32N(4), rng.Uint32N(2), form|WithLayer
	case 2:
		m.Height, m.Layers, m.Shape, form = m.Width, 2*faces, Cubemap, 3|WithDirection|WithLayer
	}
	if way := rng.IntN(4); way < 3 {
		form |= []Form{0, WithLevel, WithGradients}[way]
	} else if form&^WithLayer == 2 || form.Has(WithDirection) {
		form |= Gathers | Component*Form(rng.IntN(4))
	}
	m.Levels = 1 + rng.Uint32N(m.MaxLevels())
	m.Pack()
	s := randomSampler(rng)
	s.Options |= Options(rng.Uint32()) & (FilterLevels | Seamless | OpaqueBorder)
	s.Border, s.LevelBias, s.MinLevel, s.MaxLevel = Texel{word(1), word(2), word(3), word(4)}, rng.Float32()-0.5, rng.Float32()-0.5, 4*rng.Float32()
	return &Reader{Image: m, Sampler: s, Memory: noise(rng, m.Size())}, form
}

// randomArguments returns a layer, three coordinates and two gradients.
func randomArguments(rng *rand.Rand, form Form) []Lanes {
	odd := []float32{float32(math.NaN()), float32(math.Inf(1)), -1e30, 1e-30, 1, 1.499, 0.9999999}
	args := make([]Lanes, 10)
	for i := range len(args) * 32 {
		switch arg := &args[i/32][i%32]; {
		case i < 32, form.Has(WithWholeCoordinates) && i/32 <= form.Axes():
			*arg = uint64(rng.Uint32N(7) - 1)
		case rng.IntN(20) == 0:
			*arg = uint64(word(odd[rng.IntN(len(odd))]))
		default:
			*arg = uint64(word(float32(rng.IntN(25600)-7680) / float32(uint32(2048)<<rng.IntN(4))))
		}
	}
	return args
}

func lookUpOne(r *Reader, form Form, args []Lanes, lane int) Texel {
	q := Query{Axes: form.Axes(), Cube: form.Has(WithDirection), Level: floatIn(args[1+form.Axes()][lane])}
	if form.Has(WithLayer) {
		q.Layer = uint32(args[0][lane])
	}
	var whole [3]int32
	for axis := range q.Axes {
		q.At[axis], whole[axis] = floatIn(args[1+axis][lane]), int32(args[1+axis][lane])
		q.DX[axis], q.DY[axis] = floatIn(args[1+q.Axes+axis][lane]), floatIn(args[1+2*q.Axes+axis][lane])
	}
	q.Detail = map[Form]Detail{WithLevel: GivenLevel, WithGradients: Gradients}[form&(WithLevel|WithGradients)]
	switch {
	case form.Has(Gathers):
		return r.Gather(&q, form.Gathered())
	case form.Has(WithWholeCoordinates):
		return r.Fetch(&q, whole)
	}
	return r.Sample(&q)
}

func TestQuickAgreesWithSingleLookups(t *testing.T) {
	rng, done := rand.New(rand.NewPCG(2, 2)), map[Form]int{}
	for range 8000 {
		r, form := randomLookups(rng)
		args, out, mask := randomArguments(rng, form), make([]Lanes, 1+rng.IntN(4)), rng.Uint32()|rng.Uint32()
		given := args
		if !form.Has(WithLayer) {
			given = args[1:]
		}
		mask &^= r.Quick(form, given, mask, out)
		for lane := range 32 {
			want := lookUpOne(r, form, args, lane)
			for i := 0; i < len(out) && mask>>lane&1 != 0; i++ {
				if done[form]++; out[i][lane] != uint64(want[i]) {
					t.Fatalf("%+v through %+v in form %#x gives %#x for %d, want %#x", r.Image, r.Sampler, form, out[i][lane], i, want)
				}
			}
		}
	}
	for _, form := range []Form{
		1, 2, 3, 2 | WithLayer, 3 | WithWholeCoordinates, 3 | WithDirection | WithLayer, 2 | Gathers, 2 | WithLevel, 3 | WithGradients,
	} {
		if done[form] < 2000 {
			t.Errorf("Quick gave only %d components for form %#x", done[form], form)
		}
	}
}

func TestQuickLeavesALevelThatIsPastTheMemory(t *testing.T) {
	r := floatReader(Image{Width: 8, Height: 8, Levels: 2}, Sampler{MaxLevel: 1}, pattern)
	r.Memory = r.Memory[:len(r.Memory)-1]
	args := make([]Lanes, 3)
	args[2][1] = uint64(word(1))
	if left := r.Quick(2|WithLevel, args, 0b11, make([]Lanes, 1)); left != 0b10 {
		t.Errorf("left the lanes %#b", left)
	}
}

func TestLocateAllAgreesWithLocate(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 300 {
		r, _ := randomLookups(rng)
		var xs, ys, slices, addresses Lanes
		for lane := range xs {
			xs[lane], ys[lane], slices[lane] = rng.Uint64N(40)-1, uint64(rng.Uint32N(10)-1), uint64(rng.Uint32N(4)-1)
		}
		size := uint64(1) << rng.IntN(5)
		outside := r.Image.LocateAll(&xs, &ys, &slices, size, &addresses)
		for lane, got := range addresses {
			want, inside := r.Image.Locate(int64(xs[lane]), int64(int32(ys[lane])), int64(slices[lane]), size, false)
			if inside != (outside>>lane&1 == 0) || inside && got != want {
				t.Fatalf("lane %d of %+v is at %#x, and outside is %#x; want %#x, %v", lane, r.Image, got, outside, want, inside)
			}
		}
	}
}

func BenchmarkLinearLookups(b *testing.B) {
	for name, form := range map[string]Form{"2D": 2, "3D": 3, "layered": 2 | WithLayer, "cube": 3 | WithDirection} {
		m := Image{Width: 64, Height: 64, Depth: 1, Layers: faces, Levels: 1, Format: Format{Type: F32, Channels: 1}, Shape: Cubemap}
		if form == 3 {
			m.Depth, m.Layers, m.Shape = 64, 1, 0
		}
		m.Pack()
		r := &Reader{Image: m, Sampler: Sampler{Options: FilterTexels}, Memory: make([]byte, m.Size())}
		args, out := make([]Lanes, 3), make([]Lanes, 1)
		for i := range 3 * 32 {
			args[i/32][i%32] = uint64(word(1 + float32(i)/3))
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.Quick(form, args, math.MaxUint32, out)
			}
		})
	}
}

func noise(rng *rand.Rand, size uint64) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return data
}

func TestLevels(t *testing.T) {
	for _, c := range []struct {
		s    Sampler
		q    Query
		want float32
	}{
		{Sampler{MaxLevel: 9}, Query{Detail: GivenLevel, Level: 1.4}, 1},
		{Sampler{MaxLevel: 9}, Query{Detail: GivenLevel, Level: 1.6}, 2},
		{Sampler{MaxLevel: 9}, Query{Detail: GivenLevel, Level: 7}, 3},
		{Sampler{MaxLevel: 9, MinLevel: 2}, Query{}, 0},
		{Sampler{}, Query{Detail: GivenLevel, Level: 2}, 0},
		{Sampler{MaxLevel: 9, LevelBias: 1, Options: FilterLevels}, Query{Detail: GivenLevel, Level: 0.25}, 1.25},
		{Sampler{MaxLevel: 9, MinLevel: 0.5, Options: FilterLevels}, Query{Detail: Gradients}, 0.5},
		{Sampler{MaxLevel: 9, Options: FilterLevels | NormalizedCoordinates}, Query{Detail: Gradients, DX: [3]float32{0.25, 0.5}}, 1.5},
		{Sampler{MaxLevel: 9, Options: NormalizedCoordinates}, Query{Detail: Gradients, DX: [3]float32{0.25}, DY: [3]float32{0, 1}}, 2},
	} {
		r := floatReader(Image{Width: 8, Height: 4, Levels: 4}, c.s, func(level, _, _, _ int) float32 { return float32(level) })
		if c.q.Axes = 2; value(r.Sample(&c.q)) != c.want {
			t.Errorf("%+v through %+v is at level %v, want %v", c.q, c.s, value(r.Sample(&c.q)), c.want)
		}
	}
}

// direction inverts the guide's table of faces.
func direction(face int, s, t float32) [3]float32 {
	return [...][3]float32{{1, -t, -s}, {-1, -t, s}, {s, 1, t}, {s, -1, -t}, {s, -t, 1}, {-s, -t, -1}}[face]
}

func TestCubemaps(t *testing.T) {
	const n = 4
	number := func(_, x, y, face int) float32 { return float32(3 * (x + n*y + n*n*face)) }
	point := floatReader(Image{Width: n, Height: n, Layers: 12, Shape: Cubemap}, Sampler{}, number)
	seamless := *point
	seamless.Sampler.Options = FilterTexels | Seamless
	at := func(r *Reader, d [3]float32) float32 {
		return value(r.Sample(&Query{Axes: 3, Cube: true, At: d, Layer: 1}))
	}
	for i := range 6 * n * n {
		x, y, face := i%n, i/n%n, i/(n*n)
		s, u := float32(2*x+1)/n-1, float32(2*y+1)/n-1
		own := number(0, x, y, face+6)
		if d := direction(face, s, u); at(point, d) != own || at(&seamless, d) != own {
			t.Fatalf("%v gives %v and %v, want %v", d, at(point, d), at(&seamless, d), own)
		}
		// On an edge the result is the mean of the two texels that meet, and at a corner that of three.
		edge := func(x float32) float32 { return float32(int(x * 1.5)) }
		sum, count, onS, onT := own, float32(1), s, u
		if edge(s) != 0 {
			sum, count, onS = sum+at(point, direction(face, edge(s)*1.01, u)), count+1, edge(s)
		}
		if edge(u) != 0 {
			sum, count, onT = sum+at(point, direction(face, s, edge(u)*1.01)), count+1, edge(u)
		}
		if d := direction(face, onS, onT); at(&seamless, d) != sum/count {
			t.Fatalf("%v gives %v, want %v", d, at(&seamless, d), sum/count)
		}
	}
}

// Whatever a kernel puts in a descriptor or a query, a lookup stays inside its memory.
func TestWildLookups(t *testing.T) {
	rng, valid := rand.New(rand.NewPCG(3, 3)), 0
	wild := func() float32 {
		return [...]float32{math.Float32frombits(rng.Uint32()), float32(math.NaN()), float32(math.Inf(1)), 0, 4*rng.Float32() - 2}[rng.IntN(5)]
	}
	vector := func() [3]float32 { return [3]float32{wild(), wild(), wild()} }
	for range 30000 {
		d := Descriptor{Kind: TextureKind, Sampler: Sampler{Options: Options(rng.Uint32()), MaxLevel: wild(), MinLevel: wild()}}
		d.Image = Image{Address: somewhere, Width: 4, Height: 4, Depth: 1, Layers: 6, Levels: 3, Shape: Cubemap}
		d.Image.Format = Format{Type: Type(rng.IntN(int(typeCount))), Channels: 1 + uint8(rng.IntN(4))}
		d.Image.Pack()
		for range rng.IntN(4) {
			d.Bytes()[rng.Uint64N(DescriptorSize)] = byte(rng.Uint32() >> rng.IntN(32))
		}
		if !d.Valid() || d.Kind != TextureKind {
			continue
		}
		r := Reader{Image: d.Image, Sampler: d.Sampler, Memory: make([]byte, rng.IntN(2000))}
		r.Touched = func(address, size uint64, _ bool) {
			if offset := address - d.Image.Address; offset > uint64(len(r.Memory))-size {
				t.Fatalf("%+v reads at %d of %d bytes", d, offset, len(r.Memory))
			}
		}
		q := Query{Axes: 3, Cube: rng.IntN(2) == 0, At: vector(), Layer: rng.Uint32N(9), Detail: Detail(rng.IntN(3)), Level: wild(), DX: vector()}
		r.Sample(&q)
		r.Gather(&q, 3)
		r.Fetch(&q, [3]int32{rng.Int32(), -rng.Int32()})
		valid++
	}
	if valid < 10000 {
		t.Errorf("only %d descriptors were valid", valid)
	}
}
