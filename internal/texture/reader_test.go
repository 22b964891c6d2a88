package texture

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle-gpu/heddle/internal/simt"
)

const somewhere = 1 << 20

func word(x float32) uint32 { return math.Float32bits(x) }

func value(t Texel) float32 { return math.Float32frombits(t[0]) }

// arguments lays out some queries of one form, a lane for each.
func arguments(queries ...query) (args []simt.Lanes) {
	for lane, q := range queries {
		n, axes := 0, q.form.Axes()
		add := func(present bool, words ...uint32) {
			for i := 0; present && i < len(words); i, n = i+1, n+1 {
				if lane == 0 {
					args = append(args, simt.Lanes{})
				}
				args[n][lane] = uint64(words[i])
			}
		}
		bits := func(v [3]float32) []uint32 { return []uint32{word(v[0]), word(v[1]), word(v[2])}[:axes] }
		add(q.form.Has(WithLayer), q.layer)
		add(true, bits(q.at)...)
		add(q.form.Has(WithLevel), word(q.level))
		add(q.form.Has(WithGradients), slices.Concat(bits(q.dx), bits(q.dy))...)
		add(q.form.Has(WithOffset), []uint32{uint32(q.offset[0]), uint32(q.offset[1]), uint32(q.offset[2])}[:axes]...)
		add(q.form.Has(WithCompare), word(q.reference))
	}
	return args
}

func lookUp(t *testing.T, r *Reader, q query) Texel {
	t.Helper()
	out := make([]simt.Lanes, 4)
	if err := r.Read(q.form, arguments(q), 1, out); err != nil {
		t.Fatal(err)
	}
	return Texel{uint32(out[0][0]), uint32(out[1][0]), uint32(out[2][0]), uint32(out[3][0])}
}

func newReader(m Image, s Sampler, memory []byte) *Reader {
	return &Reader{Texture: Descriptor{Kind: TextureKind, Image: m, Sampler: s}, Memory: memory}
}

// floatReader returns a reader of one channel of floats, which at gives by level and place.
func floatReader(m Image, s Sampler, at func(level, x, y, slice int) float32) *Reader {
	m.Address, m.Format = somewhere, Format{Type: F32, Channels: 1}
	m.Height, m.Depth, m.Layers, m.Levels = max(m.Height, 1), max(m.Depth, 1), max(m.Layers, 1), max(m.Levels, 1)
	m.Pack()
	r := newReader(m, s, make([]byte, m.Size()))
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

func (g guide) fetch(q *query, axis int, at [3]int) float64 {
	if axis == q.form.Axes() {
		return g.texel(at)
	}
	x := float64(q.at[axis])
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
		g, q := guide{[3]int{1, 1, 1}, randomSampler(rng)}, query{form: Form(1 + rng.IntN(3))}
		for axis := range q.form.Axes() {
			g.sizes[axis] = 1 + rng.IntN(7)
		}
		r := floatReader(Image{Width: uint32(g.sizes[0]), Height: uint32(g.sizes[1]), Depth: uint32(g.sizes[2])}, g.s, pattern)
		for range 30 {
			for axis := range q.at { // exact in every step, and never on a tie, whose side a mirror would change
				q.at[axis] = float32(2*rng.IntN(6<<11)+1)/(1<<12) - 2
			}
			if got, want := value(lookUp(t, r, q)), float32(g.fetch(&q, 0, [3]int{})); got != want {
				t.Fatalf("%+v at %v gives %v, want %v", g, q.at, got, want)
			}
		}
	}
}

// randomLookups returns a small image, and a form that suits it.
func randomLookups(rng *rand.Rand) (*Reader, Form) {
	m := Image{Address: somewhere, Width: 1 + rng.Uint32N(9), Height: 1 + rng.Uint32N(9), Depth: 1, Layers: 1}
	m.Format = Format{Type(rng.IntN(int(typeCount)) >> rng.IntN(2)), 1 + uint8(rng.IntN(4)), Order(rng.IntN(int(orderCount))), Scale(rng.IntN(3))}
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
	form |= []Form{0, 0, 0, 0, WithOffset, WithCompare, WithOffset | WithCompare}[rng.IntN(7)]
	m.Levels = 1 + rng.Uint32N(m.MaxLevels())
	m.Pack()
	s := randomSampler(rng)
	s.Options |= Options(rng.Uint32()) & (FilterLevels | Seamless | OpaqueBorder)
	s.Border, s.LevelBias, s.MinLevel, s.MaxLevel = Texel{word(1), word(2), word(3), word(4)}, rng.Float32()-0.5, rng.Float32()-0.5, 4*rng.Float32()
	memory := noise(rng, m.Size())
	if m.Format.Type == F32 {
		copy(memory, bytesOf(&[2]float32{float32(math.Inf(-1)), float32(math.Copysign(0, -1))}))
	}
	return newReader(m, s, memory), form
}

// randomFloat is mostly near an image. Some are any bits at all, far away, or next to a tie between weights.
func randomFloat(rng *rand.Rand) float32 {
	switch rng.IntN(20) {
	case 0:
		return []float32{float32(math.NaN()), float32(math.Inf(1)), -1e30, 1e-30, 0, 1, -1, 1.499, 0.9999999}[rng.IntN(9)]
	case 1:
		return math.Float32frombits(rng.Uint32())
	case 2:
		return float32(math.Ldexp(2*rng.Float64()-1, 18+rng.IntN(16)))
	case 3, 4:
		return math.Float32frombits(word(float32(rng.IntN(4096)-1024)/512) + rng.Uint32N(3) - 1)
	}
	return float32(rng.IntN(25600)-7680) / float32(uint32(2048)<<rng.IntN(4))
}

func randomQueries(rng *rand.Rand, form Form) []query {
	whole := func() int32 {
		return []int32{rng.Int32N(7) - 1, rng.Int32N(16) - 8, int32(rng.Uint32())}[rng.IntN(9)/4]
	}
	queries := make([]query, simt.WarpSize)
	for i := range queries {
		q := query{form: form, level: randomFloat(rng), reference: randomFloat(rng)}
		if form.Has(WithLayer) {
			q.layer = uint32(whole())
		}
		for axis := range form.Axes() {
			if q.at[axis], q.dx[axis], q.dy[axis] = randomFloat(rng), randomFloat(rng), randomFloat(rng); form.Has(WithWholeCoordinates) {
				q.at[axis] = math.Float32frombits(uint32(whole()))
			}
			if form.Has(WithOffset) {
				q.offset[axis] = whole()
			}
		}
		queries[i] = q
	}
	return queries
}

// checkLookups holds a warp's results, and what it is said to touch, to the reference. It reports whether a lane strayed.
func checkLookups(t *testing.T, rng *rand.Rand, r *Reader, form Form) bool {
	t.Helper()
	var touched, wantTouched []uint64
	if r.Touched = nil; rng.IntN(2) == 0 {
		r.Touched = func(address, _ uint64, _ bool) { touched = append(touched, address) }
	}
	queries, out, mask := randomQueries(rng, form), make([]simt.Lanes, 1+rng.IntN(4)), rng.Uint32()|rng.Uint32()
	err := r.Read(form, arguments(queries...), mask, out)
	stray, _ := errors.AsType[*StrayError](err)
	strays := func(address uint64) bool {
		return address-r.Texture.Image.Address+r.Texture.Image.Format.Size() > uint64(len(r.Memory))
	}
	for lane, q := range queries {
		want, read := expect(r, q)
		if mask>>lane&1 == 0 {
			want, read = Texel{}, nil
		}
		if slices.ContainsFunc(read, strays) {
			if stray == nil || stray.Lane != lane || !strays(stray.Address) || slices.ContainsFunc(touched, strays) {
				t.Fatalf("%+v in %+v strays in lane %d, but gives %v", q, r.Texture, lane, err)
			}
			return true
		}
		wantTouched = append(wantTouched, read...)
		for i := range out {
			if out[i][lane] != uint64(want[i]) {
				t.Fatalf("%+v in %+v gives %#x for %d, want %#x", q, r.Texture, out[i][lane], i, want)
			}
		}
	}
	if err != nil || r.Touched != nil && !slices.Equal(touched, wantTouched) {
		t.Fatalf("form %#x in %+v gives %v and touches %#x, want %#x", form, r.Texture, err, touched, wantTouched)
	}
	return false
}

func TestLookupsAgreeWithTheReference(t *testing.T) {
	rng, r := rand.New(rand.NewPCG(2, 2)), new(Reader)
	for range 2500 {
		next, form := randomLookups(rng)
		r.Texture, r.Memory = next.Texture, next.Memory
		for range 3 { // a routine is used again, on other texels and through another sampler
			checkLookups(t, rng, r, form)
			r.Memory, r.Texture.Sampler.LevelBias = noise(rng, uint64(len(r.Memory))), float32(rng.IntN(2))
		}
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
		q    query
		want float32
	}{
		{Sampler{MaxLevel: 9}, query{form: WithLevel, level: 1.4}, 1},
		{Sampler{MaxLevel: 9}, query{form: WithLevel, level: 1.6}, 2},
		{Sampler{MaxLevel: 9}, query{form: WithLevel, level: 7}, 3},
		{Sampler{MaxLevel: 9, MinLevel: 2}, query{}, 0},
		{Sampler{}, query{form: WithLevel, level: 2}, 0},
		{Sampler{MaxLevel: 9, LevelBias: 1, Options: FilterLevels}, query{form: WithLevel, level: 0.25}, 1.25},
		{Sampler{MaxLevel: 9, MinLevel: 0.5, Options: FilterLevels}, query{form: WithGradients}, 0.5},
		{Sampler{MaxLevel: 9, Options: FilterLevels | NormalizedCoordinates}, query{form: WithGradients, dx: [3]float32{0.25, 0.5}}, 1.5},
		{Sampler{MaxLevel: 9, Options: NormalizedCoordinates}, query{form: WithGradients, dx: [3]float32{0.25}, dy: [3]float32{0, 1}}, 2},
	} {
		r := floatReader(Image{Width: 8, Height: 4, Levels: 4}, c.s, func(level, _, _, _ int) float32 { return float32(level) })
		if c.q.form |= 2; value(lookUp(t, r, c.q)) != c.want {
			t.Errorf("%+v through %+v is at level %v, want %v", c.q, c.s, value(lookUp(t, r, c.q)), c.want)
		}
	}
}

func TestCubemaps(t *testing.T) {
	const n = 4
	number := func(_, x, y, face int) float32 { return float32(3 * (x + n*y + n*n*face)) }
	point := floatReader(Image{Width: n, Height: n, Layers: 12, Shape: Cubemap}, Sampler{}, number)
	seamless := newReader(point.Texture.Image, Sampler{Options: FilterTexels | Seamless}, point.Memory)
	at := func(r *Reader, d [3]float32) float32 {
		return value(lookUp(t, r, query{form: 3 | WithDirection | WithLayer, at: d, layer: 1}))
	}
	for i := range 6 * n * n {
		x, y, face := i%n, i/n%n, uint32(i/(n*n))
		s, u := float32(2*x+1)/n-1, float32(2*y+1)/n-1
		own := number(0, x, y, int(face)+6)
		if d := direction(face, s, u, 1); at(point, d) != own || at(seamless, d) != own {
			t.Fatalf("%v gives %v and %v, want %v", d, at(point, d), at(seamless, d), own)
		}
		// On an edge the result is the mean of the two texels that meet, and at a corner that of three.
		edge := func(x float32) float32 { return float32(int(x * 1.5)) }
		sum, count, onS, onT := own, float32(1), s, u
		if edge(s) != 0 {
			sum, count, onS = sum+at(point, direction(face, edge(s)*1.01, u, 1)), count+1, edge(s)
		}
		if edge(u) != 0 {
			sum, count, onT = sum+at(point, direction(face, s, edge(u)*1.01, 1)), count+1, edge(u)
		}
		if d := direction(face, onS, onT, 1); at(seamless, d) != sum/count {
			t.Fatalf("%v gives %v, want %v", d, at(seamless, d), sum/count)
		}
	}
}

// Whatever a kernel puts in a descriptor, a lookup stays inside its memory.
func TestWildDescriptors(t *testing.T) {
	rng, strayed := rand.New(rand.NewPCG(3, 3)), map[bool]int{}
	for range 4000 {
		r, form := randomLookups(rng)
		d := &r.Texture
		d.Sampler.MinLevel, d.Sampler.MaxLevel = randomFloat(rng), randomFloat(rng)
		for range rng.IntN(4) {
			d.Bytes()[rng.Uint64N(DescriptorSize)] = byte(rng.Uint32() >> rng.IntN(32))
		}
		if rng.IntN(4) == 0 {
			r.Memory = r.Memory[:rng.IntN(len(r.Memory))]
		}
		if d.Valid() && d.Kind == TextureKind {
			strayed[checkLookups(t, rng, r, form)]++
		}
	}
	if min(strayed[false], strayed[true]) < 300 {
		t.Errorf("too few cases: %v", strayed)
	}
}

// A float cannot hold this width, and rounds it up.
func TestAVeryWideImage(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	m := Image{Address: somewhere, Width: 1<<25 + 7, Height: 1, Depth: 1, Layers: 1, Levels: 1, Format: Format{U8, 1, RGBA, Normalized}}
	m.Pack()
	r := newReader(m, Sampler{}, make([]byte, m.Size()))
	copy(r.Memory, noise(rng, 64))
	copy(r.Memory[m.Width-64:], noise(rng, 64))
	for range 200 {
		r.Texture.Sampler = randomSampler(rng)
		checkLookups(t, rng, r, 1)
	}
}
