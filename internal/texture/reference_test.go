package texture

import (
	"encoding/binary"
	"math"

	"github.com/heddle-gpu/heddle/internal/half"
	"github.com/heddle-gpu/heddle/internal/ir"
)

// query is one lookup.
type query struct {
	form             Form
	layer            uint32
	at, dx, dy       [3]float32 // whole coordinates are at's bits
	level, reference float32
	offset           [3]int32
}

// reference does one lookup in plain Go, as docs/textures.md describes it.
type reference struct {
	query
	Sampler
	whole, m Image // the second is the level in use
	memory   []byte
	axes     int
	seams    bool
	read     []uint64 // the addresses of the texels
}

func expect(r *Reader, q query) (Texel, []uint64) {
	m := r.Texture.Image
	l := &reference{query: q, Sampler: r.Texture.Sampler, whole: m, m: m, memory: r.Memory, axes: q.form.Axes()}
	if q.form.Has(WithDirection) && m.Shape&Cubemap != 0 {
		l.project()
	}
	if l.layer = min(l.layer, m.Layers-1); q.form.Has(Gathers) {
		l.axes = 2
	}
	if !q.form.Has(WithLevel|WithGradients) || m.Levels == 1 {
		return l.inLevel(0), l.read
	}
	if !l.Has(FilterLevels) || !m.Format.IsFloat() || q.form.Has(WithWholeCoordinates) {
		return l.inLevel(int64(l.detail() + 0.5)), l.read
	}
	first, weight := l.split(l.detail())
	return blend([]float64{1 - weight, weight}, func(i int) Texel { return l.inLevel(first + int64(i)) }), l.read
}

func (l *reference) size(axis int) int64 {
	return int64([3]uint32{l.m.Width, l.m.Height, l.m.Depth}[axis])
}

func (l *reference) detail() float64 {
	level := float64(l.level)
	if l.form.Has(WithGradients) {
		var squares [2]float64
		for i := range 2 * l.axes {
			texels := float64([2][3]float32{l.dx, l.dy}[i%2][i/2])
			if l.Has(NormalizedCoordinates) {
				texels *= float64(l.size(i / 2))
			}
			squares[i%2] += float64(texels * texels)
		}
		level = math.Log2(max(squares[0], squares[1])) / 2
	}
	if level = min(max(level+float64(l.LevelBias), float64(l.MinLevel)), float64(l.MaxLevel), float64(l.m.Levels-1)); level > 0 {
		return level
	}
	return 0
}

func (l *reference) inTexels(axis int) float64 {
	x := l.at[axis]
	if l.Has(NormalizedCoordinates) {
		switch wide := float64(x); l.Modes[axis] {
		case Wrap:
			x = min(float32(wide-math.Floor(wide)), math.Nextafter32(1, 0))
		case Mirror:
			x = float32(math.Abs(wide - 2*math.RoundToEven(wide/2)))
		}
		x *= float32(l.size(axis))
	}
	if math.IsNaN(float64(x)) {
		return 0
	}
	return min(max(float64(x), -0x1p40), 0x1p40)
}

func (l *reference) split(x float64) (first int64, weight float64) {
	if !l.Has(ExactWeights) {
		x = math.Floor(x*256+0.5) / 256
	}
	return int64(math.Floor(x)), x - math.Floor(x)
}

func (l *reference) inLevel(n int64) Texel {
	l.m = l.whole.Level(uint32(n))
	var first [3]int64
	weights := []float64{1}
	for axis := range l.axes {
		switch {
		case l.form.Has(WithWholeCoordinates):
			first[axis] = int64(int32(word(l.at[axis])))
		case l.form.Has(Gathers), l.Has(FilterTexels) && l.m.Format.IsFloat():
			var second float64
			first[axis], second = l.split(l.inTexels(axis) - 0.5)
			for i, weight := range weights {
				weights = append(weights, weight*second)
				weights[i] *= 1 - second
			}
		default:
			first[axis] = int64(math.Floor(l.inTexels(axis)))
		}
	}
	corner := func(n int) Texel {
		return l.texel([3]int64{first[0] + int64(n&1), first[1] + int64(n>>1&1), first[2] + int64(n>>2)})
	}
	switch c := l.form.Gathered(); {
	case l.form.Has(Gathers):
		return Texel{corner(2)[c], corner(3)[c], corner(1)[c], corner(0)[c]}
	case len(weights) == 1:
		return corner(0)
	}
	return blend(weights, corner)
}

func blend(weights []float64, texel func(int) Texel) (blended Texel) {
	var sums [4]float64
	for n, weight := range weights {
		if weight != 0 {
			for i, bits := range texel(n) {
				sums[i] += float64(float64(math.Float32frombits(bits)) * weight)
			}
		}
	}
	for i, sum := range sums {
		if blended[i] = word(float32(sum)); math.IsNaN(sum) {
			blended[i] = ir.NaN32
		}
	}
	return blended
}

func (l *reference) texel(at [3]int64) Texel {
	if l.seams {
		return l.acrossSeams(at[0], at[1])
	}
	for axis := range l.axes {
		switch i, n, mode := at[axis]+int64(l.offset[axis]), l.size(axis), l.Modes[axis]; {
		case mode == Border && (i < 0 || i >= n):
			return l.compare(l.border(l.m.Format))
		case mode == Border, mode == Clamp, !l.Has(NormalizedCoordinates):
			at[axis] = min(max(i, 0), n-1)
		case mode == Wrap:
			at[axis] = (i%n + n) % n
		default:
			i = (i%(2*n) + 2*n) % (2 * n)
			at[axis] = min(i, 2*n-1-i)
		}
	}
	return l.load(at[0], at[1], at[2]+int64(l.layer))
}

func (l *reference) compare(texel Texel) Texel {
	switch {
	case !l.form.Has(WithCompare):
		return texel
	case l.reference <= value(texel):
		return floats(1, 1, 1, 1)
	}
	return Texel{}
}

func (l *reference) load(x, y, slice int64) (texel Texel) {
	f, side := l.m.Format, int64(1)
	if f.Type.IsCompressed() {
		side = 4
	}
	address := l.m.Row(uint64(y/side), uint64(slice)) + uint64(x/side)*f.Size()
	l.read = append(l.read, address)
	var stored [24]byte
	copy(stored[:f.Size()], l.memory[min(address-l.whole.Address, uint64(len(l.memory))):])
	for i, channel := range orders[f.Order] {
		switch {
		case f.lacks(i):
			texel[i] = f.missing(i)
		case f.Type.IsCompressed():
			texel[i] = f.decompress(stored[:], int(y%4*4+x%4))[i]
		case f.isCurved(i):
			texel[i] = word(fromSRGB(float32(stored[channel]) / 255))
		default:
			texel[i] = channelOf(f, stored[:], channel)
		}
	}
	return l.compare(texel)
}

func channelOf(f Format, stored []byte, channel uint8) uint32 {
	if f.Type > F32 {
		field := packings[f.Type-Packed565][channel]
		limit := uint32(1)<<field.bits - 1
		return word(float32(binary.LittleEndian.Uint32(stored)>>field.shift&limit) / float32(max(limit, 1)))
	}
	spare, limit := 32-8*sizes[f.Type], int32(f.Type.limit())
	high := binary.LittleEndian.Uint32(stored[channel*sizes[f.Type]:]) << spare
	x := high >> spare
	if f.Type.IsSigned() {
		x = uint32(int32(high) >> spare)
	}
	switch {
	case f.Type == F16:
		return half.Widen(x)
	case f.Type != F32 && f.IsFloat():
		return word(float32(max(int32(x), -limit)) / float32(limit))
	}
	return x
}

// onFace is the guide's table of faces: it gives s, t and the major axis.
func onFace(face uint32, v [3]float32) (s, t, major float32) {
	x, y, z := v[0], v[1], v[2]
	turned := [...][3]float32{{-z, -y, x}, {z, -y, -x}, {x, z, y}, {x, -z, -y}, {x, -y, z}, {-x, -y, -z}}[face]
	return turned[0], turned[1], turned[2]
}

// direction inverts that.
func direction(face uint32, s, t, m float32) [3]float32 {
	return [...][3]float32{{m, -t, -s}, {-m, -t, s}, {s, m, t}, {s, -m, -t}, {s, -t, m}, {-s, -t, -m}}[face]
}

func faceOf(v [3]float32) (face uint32, at [3]float32) {
	var major float32
	for axis, x := range v {
		if size := max(x, -x); size >= major {
			if major, face = size, 2*uint32(axis); x < 0 {
				face++
			}
		}
	}
	s, t, _ := onFace(face, v)
	return face, [3]float32{(s/major + 1) / 2, (t/major + 1) / 2}
}

func (l *reference) project() {
	face, at := faceOf(l.at)
	s, t, m := onFace(face, l.at)
	for _, gradient := range []*[3]float32{&l.dx, &l.dy} {
		ds, dt, dm := onFace(face, *gradient)
		*gradient = [3]float32{(ds - s*dm/m) / (2 * m), (dt - t*dm/m) / (2 * m)}
	}
	l.axes, l.at, l.offset, l.layer = 2, at, [3]int32{}, min(l.layer, l.m.Layers/6-1)*6+face
	if l.Options |= NormalizedCoordinates; l.Has(Seamless) {
		l.Modes, l.seams = [3]AddressMode{Clamp, Clamp}, l.Has(FilterTexels) && l.m.Format.IsFloat()
	}
}

func (l *reference) acrossSeams(x, y int64) Texel {
	last, width := l.size(0)-1, float32(l.size(0))
	switch nearX, nearY := min(max(x, 0), last), min(max(y, 0), last); {
	case x == nearX && y == nearY:
		return l.load(x, y, int64(l.layer))
	case x != nearX && y != nearY:
		three := [3][2]int64{{nearX, nearY}, {x, nearY}, {nearX, y}}
		return blend([]float64{1.0 / 3, 1.0 / 3, 1.0 / 3}, func(i int) Texel { return l.acrossSeams(three[i][0], three[i][1]) })
	}
	centre := func(i int64) float32 { return min(max(float32(2*i-last), -width), width) }
	face, at := faceOf(direction(l.layer%6, centre(x), centre(y), width-1))
	return l.load(min(int64(at[0]*width), last), min(int64(at[1]*width), last), int64(l.layer/6*6+face))
}
