package texture

import (
	"math"
	"math/bits"
)

// Lanes holds 32 bits, zero-extended, for each lookup of a batch.
type Lanes = [32]uint64

// places is where the lookups of a batch are, with any direction projected on its face.
type places struct {
	layers *Lanes // nil if all are 0
	axes   []Lanes
}

// Quick does the common lookups a batch at a time: those of the lanes in mask. args has the form's arguments after the
// handles. It gives what Sample, Fetch or Gather would, for as many components as out has. It returns the lanes that it
// has not done, whose results mean nothing.
func (r *Reader) Quick(form Form, args []Lanes, mask uint32, out []Lanes) (left uint32) {
	if !r.isQuick(form) {
		return mask
	}
	var b batch
	b.form, b.sampler = form, r.Sampler
	var at places
	if form.Has(WithLayer) {
		at.layers, args = &args[0], args[1:]
	}
	at.axes, args = args[:form.Axes()], args[form.Axes():]
	if form.Has(WithDirection) {
		var onFace [3]Lanes
		b.project(&r.Image, at, &onFace)
		at = places{&onFace[2], onFace[:2]}
	}
	if form.Has(WithLevel|WithGradients) && r.Image.Levels > 1 {
		r.inLevels(&b, at, args, mask, out)
	} else {
		r.inLevel(&b, &r.Image, at, mask, out)
	}
	return b.left & mask
}

func (r *Reader) isQuick(form Form) bool {
	if form.Has(WithDirection) && (r.Image.Shape&Cubemap == 0 || form.Has(WithGradients)) {
		return false
	}
	return !form.Has(WithOffset|WithCompare) && !r.Image.Format.Type.IsCompressed() && r.Touched == nil
}

func floatIn(word uint64) float32 { return math.Float32frombits(uint32(word)) }

// project gives the two coordinates on a face, and its layer.
func (b *batch) project(m *Image, directions places, onFace *[3]Lanes) {
	x, y, z := &directions.axes[0], &directions.axes[1], &directions.axes[2]
	for lane := range x {
		var cube uint32
		if directions.layers != nil {
			cube = uint32(directions.layers[lane])
		}
		face, at := faceOf([3]float32{floatIn(x[lane]), floatIn(y[lane]), floatIn(z[lane])})
		onFace[0][lane], onFace[1][lane] = uint64(math.Float32bits(at[0])), uint64(math.Float32bits(at[1]))
		onFace[2][lane] = uint64(m.faceLayer(cube, face))
	}
	b.sampler.forFaces()
	b.hasSeams = b.sampler.Has(Seamless) && b.sampler.Has(FilterTexels)
}

// inLevel does the lookups of some lanes in the first level of m, which is r's image or a level of it.
func (r *Reader) inLevel(b *batch, m *Image, at places, mask uint32, out []Lanes) {
	if m.end()-r.Image.Address > uint64(len(r.Memory)) {
		b.left |= mask
		return
	}
	b.locate(m, at, mask)
	texels := r.Memory[m.Address-r.Image.Address:]
	for i := range out {
		switch {
		case b.form.Has(Gathers):
			b.load(m.Format, texels, gatherOrder[i], b.form.Gathered(), &out[i])
		case b.count == 1, b.crossed == 0 && m.Format.lacks(i):
			b.load(m.Format, texels, 0, i, &out[i])
		default:
			b.blend(m.Format, texels, i, &out[i])
		}
	}
}

// inLevels visits each level that some lane needs. detail has the given levels, or the gradients.
func (r *Reader) inLevels(b *batch, at places, detail []Lanes, mask uint32, out []Lanes) {
	blends := b.sampler.Has(FilterLevels) && r.Image.Format.IsFloat() && !b.form.Has(WithWholeCoordinates)
	var lower, upper [32]uint32 // by level, the lanes for which it is the first and the second
	var weights [32]float64     // of the second
	for lanes := mask; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros32(lanes) & 31
		level := r.levelOf(b.form, detail, lane)
		first := int64(level + 0.5)
		if blends {
			first, weights[lane] = b.sampler.split(level)
		}
		if lower[first] |= 1 << lane; weights[lane] != 0 {
			upper[first+1] |= 1 << lane
		}
	}
	var sums [4][32]float64
	var texels [4]Lanes
	for n, m := 0, r.Image; n < int(r.Image.Levels); n, m = n+1, m.Level(1) {
		wanted := lower[n] | upper[n]
		if wanted == 0 {
			continue
		}
		r.inLevel(b, &m, at, wanted, texels[:len(out)])
		for i := range out {
			for lanes := wanted; lanes != 0; lanes &= lanes - 1 {
				lane := bits.TrailingZeros32(lanes) & 31
				weight := weights[lane]
				if lower[n]>>lane&1 != 0 {
					weight = 1 - weight
				}
				out[i][lane] = texels[i][lane]
				sums[i][lane] += weigh(uint32(texels[i][lane]), weight)
			}
		}
	}
	for i := 0; blends && i < len(out); i++ {
		b.round(&sums[i], &out[i])
	}
}

func (r *Reader) levelOf(form Form, detail []Lanes, lane int) float64 {
	level := float64(floatIn(detail[0][lane]))
	if form.Has(WithGradients) {
		var dx, dy [3]float32
		for axis := range form.Axes() {
			dx[axis], dy[axis] = floatIn(detail[axis][lane]), floatIn(detail[form.Axes()+axis][lane])
		}
		level = r.Sampler.levelFor(&r.Image, dx[:form.Axes()], dy[:form.Axes()])
	}
	return r.Sampler.bound(level, &r.Image)
}

// LocateAll is Locate for each lane. It returns the lanes that are outside, whose addresses mean nothing.
func (m *Image) LocateAll(xs, ys, slices *Lanes, size uint64, addresses *Lanes) (outside uint32) {
	if size > m.RowBytes() {
		return math.MaxUint32
	}
	lastX, rows, count := m.RowBytes()-size, m.Rows(), uint64(m.Depth*m.Layers)
	first, rowPitch, slicePitch := m.Row(0, 0), m.RowPitch, m.SlicePitch
	for lane, x := range xs {
		y, slice := ys[lane], slices[lane]
		if addresses[lane] = first + slice*slicePitch + y*rowPitch + x; x > lastX || y >= rows || slice >= count {
			outside |= 1 << lane
		}
	}
	return outside
}
