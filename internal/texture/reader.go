package texture

import "math"

// Reader reads a valid Image through a Sampler.
type Reader struct {
	Image   Image
	Sampler Sampler
	// Memory is what may be read from Image.Address on. It need not end where the image does.
	Memory []byte
	// Touched, if set, is told of each read of Memory.
	Touched func(address, size uint64, write bool)
	// Stray becomes the address of a texel that was needed but lies past Memory.
	Stray uint64
}

// Detail says how a Query picks its level.
type Detail uint8

// The ways.
const (
	BaseLevel Detail = iota
	GivenLevel
	Gradients
)

// Query is one lookup.
type Query struct {
	Axes   int  // how many coordinates count: 1 to 3
	Cube   bool // At is a direction, and Layer counts cubes
	At     [3]float32
	Layer  uint32   // is clamped
	Offset [3]int32 // in texels
	Detail Detail
	Level  float32
	DX, DY [3]float32
	// With Compare, each texel becomes 1 if Reference is at most its red, and else 0, before it is filtered.
	Compare   bool
	Reference float32
}

// lookup is a Query on one level, with any direction projected on its face.
type lookup struct {
	Query
	reader  *Reader
	image   Image
	sampler Sampler
	sizes   [3]uint32
}

func (l *lookup) begin() {
	r := l.reader
	l.sampler = r.Sampler
	if l.Cube = l.Cube && r.Image.Shape&Cubemap != 0; l.Cube {
		l.project()
	}
	l.Layer = min(l.Layer, r.Image.Layers-1)
	l.useLevel(0)
}

func (l *lookup) useLevel(n int64) {
	l.image = l.reader.Image.Level(uint32(n))
	l.sizes = [3]uint32{l.image.Width, l.image.Height, l.image.Depth}
}

// Sample returns the filtered value at q's coordinates.
func (r *Reader) Sample(q *Query) Texel {
	l := lookup{Query: *q, reader: r}
	l.begin()
	if q.Detail == BaseLevel || r.Image.Levels == 1 {
		return l.sample()
	}
	level := l.level()
	if !r.Sampler.Has(FilterLevels) || !r.Image.Format.IsFloat() {
		l.useLevel(int64(level + 0.5))
		return l.sample()
	}
	first, weight := r.Sampler.split(level)
	var sum blend
	for i, weight := range [2]float64{1 - weight, weight} {
		if weight != 0 {
			l.useLevel(first + int64(i))
			sum.add(l.sample(), weight)
		}
	}
	return sum.texel()
}

// Fetch returns the texel at whole coordinates, which take the place of q.At and are never normalised.
func (r *Reader) Fetch(q *Query, at [3]int32) Texel {
	l := lookup{Query: *q, reader: r}
	l.begin()
	if q.Detail != BaseLevel {
		l.useLevel(int64(l.level() + 0.5))
	}
	return l.texel([3]int64{int64(at[0]), int64(at[1]), int64(at[2])})
}

// gatherOrder has a bit for each axis on which a texel is the second.
var gatherOrder = [4]int{2, 3, 1, 0}

// Gather returns one component of the four texels that a filter would blend in the first level: those at (0, 1),
// (1, 1), (1, 0) and (0, 0) from the lowest.
func (r *Reader) Gather(q *Query, component int) (four Texel) {
	l := lookup{Query: *q, reader: r}
	l.begin()
	first, _ := l.footprint()
	for i, corner := range gatherOrder {
		four[i] = l.texel([3]int64{first[0] + int64(corner&1), first[1] + int64(corner>>1)})[component]
	}
	return four
}

// level returns the level of detail, among those that the image has.
func (l *lookup) level() float64 {
	level := float64(l.Level)
	if l.Detail == Gradients {
		level = l.sampler.levelFor(&l.image, l.DX[:l.Axes], l.DY[:l.Axes])
	}
	return l.sampler.bound(level, &l.image)
}

func (l *lookup) footprint() (first [3]int64, weights [3]float64) {
	for axis := range l.Axes {
		first[axis], weights[axis] = l.sampler.split(l.sampler.scale(l.At[axis], axis, l.sizes[axis]) - 0.5)
	}
	return first, weights
}

func (l *lookup) sample() Texel {
	if !l.sampler.Has(FilterTexels) || !l.image.Format.IsFloat() {
		var at [3]int64
		for axis := range l.Axes {
			at[axis] = int64(math.Floor(l.sampler.scale(l.At[axis], axis, l.sizes[axis])))
		}
		return l.texel(at)
	}
	first, weights := l.footprint()
	var sum blend
	for corner := range 1 << l.Axes {
		at, weight := first, 1.0
		for axis := range l.Axes {
			if corner>>axis&1 == 0 {
				weight *= 1 - weights[axis]
			} else {
				weight *= weights[axis]
				at[axis]++
			}
		}
		if weight != 0 { // an infinity next door must not make a NaN
			sum.add(l.texel(at), weight)
		}
	}
	return sum.texel()
}

// texel returns what stands at whole coordinates, once they are offset.
func (l *lookup) texel(at [3]int64) Texel {
	if l.Cube && l.sampler.Has(Seamless) && l.sampler.Has(FilterTexels) {
		return l.acrossSeams(at[0], at[1])
	}
	var inside [3]int64
	for axis := range l.Axes {
		if inside[axis] = l.sampler.confine(at[axis]+int64(l.Offset[axis]), axis, l.sizes[axis]); inside[axis] < 0 {
			return l.compare(l.sampler.border(l.image.Format))
		}
	}
	return l.read(uint64(inside[0]), uint64(inside[1]), uint64(inside[2])+uint64(l.Layer))
}

func (l *lookup) read(x, y, slice uint64) Texel {
	r, format, within := l.reader, l.image.Format, 0
	if format.Type.IsCompressed() {
		x, y, within = x/blockSide, y/blockSide, int(y%blockSide*blockSide+x%blockSide)
	}
	size := format.Size()
	address := l.image.Row(y, slice) + x*size
	offset := address - r.Image.Address
	if offset+size > uint64(len(r.Memory)) {
		r.Stray = address
		return Texel{}
	}
	if r.Touched != nil {
		r.Touched(address, size, false)
	}
	return l.compare(format.decode(r.Memory[offset:], within))
}

func (l *lookup) compare(texel Texel) Texel {
	if !l.Compare {
		return texel
	}
	var passed uint32
	if l.Reference <= math.Float32frombits(texel[0]) {
		passed = math.Float32bits(1)
	}
	return Texel{passed, passed, passed, passed}
}

// blend is a weighted sum of texels, which is rounded once.
type blend [4]float64

func (b *blend) add(texel Texel, weight float64) {
	for i, bits := range texel {
		b[i] += weigh(bits, weight)
	}
}

// weigh is never fused with a sum, so that every CPU gives one result.
func weigh(bits uint32, weight float64) float64 {
	return float64(float64(math.Float32frombits(bits)) * weight)
}

func (b *blend) texel() (texel Texel) {
	const canonicalNaN = 0x7fffffff
	for i, sum := range b {
		if texel[i] = math.Float32bits(float32(sum)); math.IsNaN(sum) {
			texel[i] = canonicalNaN
		}
	}
	return texel
}
