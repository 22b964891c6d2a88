package texture

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/half"
)

// batch is the texels that a warp's lookups need in one level.
type batch struct {
	form     Form
	sampler  Sampler
	hasSeams bool   // a texel past an edge is in another face
	mask     uint32 // the lanes that are wanted in this level
	left     uint32 // the lanes that have been given up
	// Each of the count texels of a lookup has an offset, which is inside the image in every lane, and a weight. In the
	// lanes of its outside, the border takes its place. Bit n of its number says whether it is the second on axis n.
	count   int
	offsets [8]Lanes
	weights [8][32]float64
	outside [8]uint32
	crossed uint32 // the lanes with any texel outside
}

// locate finds the texels of each lookup.
func (b *batch) locate(m *Image, at places, mask uint32) {
	b.mask, b.count, b.outside[0], b.crossed = mask, 1, 0, 0
	if first := m.Row(0, 0) - m.Address; at.layers != nil {
		for lane, layer := range at.layers {
			b.offsets[0][lane] = first + min(layer, uint64(m.Layers-1))*m.SlicePitch
		}
	} else {
		fill(&b.offsets[0], first)
	}
	sizes, strides := [3]uint32{m.Width, m.Height, m.Depth}, [3]uint64{m.Format.Size(), m.RowPitch, m.SlicePitch}
	for axis := range at.axes {
		switch {
		case b.form.Has(WithWholeCoordinates):
			b.addWhole(&at.axes[axis], axis, sizes[axis], strides[axis])
		case b.form.Has(Gathers), b.sampler.Has(FilterTexels) && m.Format.IsFloat():
			b.addFiltered(&at.axes[axis], axis, sizes[axis], strides[axis])
		default:
			b.addNearest(&at.axes[axis], axis, sizes[axis], strides[axis])
		}
	}
}

func fill(lanes *Lanes, value uint64) {
	for lane := 0; lane < len(lanes); lane += 4 {
		*(*[4]uint64)(lanes[lane:]) = [4]uint64{value, value, value, value}
	}
}

// confine applies the address mode to a lane's texel. If that is the border, it adds the lane to outside.
func (b *batch) confine(lane int, i int64, axis int, size uint32, outside *uint32) uint64 {
	if uint64(i) < uint64(size) {
		return uint64(i)
	}
	if b.hasSeams {
		b.left |= 1 << lane
	}
	if i = b.sampler.confine(i, axis, size); i < 0 {
		*outside |= 1 << lane
		b.crossed |= 1 << lane
	}
	return uint64(max(i, 0))
}

// Each of the three adders does the lanes that are plainly inside in a loop with no call, and then the wanted others.

func (b *batch) addWhole(coordinates *Lanes, axis int, size uint32, stride uint64) {
	var others uint32
	for lane, i := range coordinates {
		if i < uint64(size) {
			b.offsets[0][lane] += i * stride
		} else {
			others |= 1 << lane
		}
	}
	for others &= b.mask; others != 0; others &= others - 1 {
		lane := bits.TrailingZeros32(others)
		b.offsets[0][lane] += b.confine(lane, int64(int32(coordinates[lane])), axis, size, &b.outside[0]) * stride
	}
}

func (b *batch) addNearest(coordinates *Lanes, axis int, size uint32, stride uint64) {
	factor := b.sampler.factor(size)
	var others uint32
	for lane, word := range coordinates {
		if x := floatIn(word) * factor; x >= 0 && x < farthest && int64(x) < int64(size) {
			b.offsets[0][lane] += uint64(int64(x)) * stride
		} else {
			others |= 1 << lane
		}
	}
	for others &= b.mask; others != 0; others &= others - 1 {
		lane := bits.TrailingZeros32(others)
		i := int64(math.Floor(b.sampler.scale(floatIn(coordinates[lane]), axis, size)))
		b.offsets[0][lane] += b.confine(lane, i, axis, size, &b.outside[0]) * stride
	}
}

// addFiltered splits each texel so far into the two around a coordinate.
func (b *batch) addFiltered(coordinates *Lanes, axis int, size uint32, stride uint64) {
	s := &b.sampler
	var low, high Lanes
	var weights [32]float64
	var lowOutside, highOutside uint32
	for others := s.splitInside(coordinates, size, stride, &low, &high, &weights) & b.mask; others != 0; others &= others - 1 {
		lane := bits.TrailingZeros32(others)
		first, weight := s.split(s.scale(floatIn(coordinates[lane]), axis, size) - 0.5)
		low[lane] = b.confine(lane, first, axis, size, &lowOutside) * stride
		high[lane], weights[lane] = b.confine(lane, first+1, axis, size, &highOutside)*stride, weight
	}
	for i := range b.count {
		near, far, nearWeights, farWeights := &b.offsets[i], &b.offsets[b.count+i], &b.weights[i], &b.weights[b.count+i]
		for lane, offset := range near {
			share, weight := 1.0, weights[lane]
			if axis > 0 {
				share = nearWeights[lane]
			}
			near[lane], far[lane] = offset+low[lane], offset+high[lane]
			nearWeights[lane], farWeights[lane] = share*(1-weight), share*weight
		}
		b.outside[i], b.outside[b.count+i] = b.outside[i]|lowOutside, b.outside[i]|highOutside
	}
	b.count *= 2
}

// splitInside is split for the coordinates whose two texels are inside, with their offsets. It returns the others.
func (s *Sampler) splitInside(coordinates *Lanes, size uint32, stride uint64, low, high *Lanes, weights *[32]float64) (others uint32) {
	factor, exact, end := s.factor(size), s.Has(ExactWeights), float64(size-1)
	if !exact {
		end -= 0.5 / weightSteps
	}
	for lane, word := range coordinates {
		x := float64(floatIn(word)*factor) - 0.5
		if !(x >= 0 && x < end) {
			others |= 1 << lane
			continue
		}
		var first int64
		if exact {
			first = int64(x)
			weights[lane] = x - float64(first)
		} else {
			steps := int64(x*weightSteps + 0.5)
			first, weights[lane] = steps>>weightBits, float64(steps&(weightSteps-1))/weightSteps
		}
		low[lane], high[lane] = uint64(first)*stride, uint64(first+1)*stride
	}
	return others
}

// blend filters a component.
func (b *batch) blend(format Format, texels []byte, component int, out *Lanes) {
	var sums [32]float64
	var next Lanes
	for i := 0; i < b.count; i += 2 {
		b.load(format, texels, i, component, out)
		b.load(format, texels, i+1, component, &next)
		weights, nextWeights := &b.weights[i], &b.weights[i+1]
		for lane := range sums {
			sums[lane] = sums[lane] + weigh(uint32(out[lane]), weights[lane]) + weigh(uint32(next[lane]), nextWeights[lane])
		}
	}
	b.round(&sums, out)
}

// round gives up the lanes that have met a NaN, or an infinity with no weight.
func (b *batch) round(sums *[32]float64, out *Lanes) {
	for lane, sum := range sums {
		if out[lane] = uint64(math.Float32bits(float32(sum))); math.IsNaN(sum) {
			b.left |= 1 << lane
		}
	}
}

// load reads a component of each lookup's texel number i.
func (b *batch) load(format Format, texels []byte, i, component int, out *Lanes) {
	switch offsets := &b.offsets[i]; {
	case format.lacks(component):
		fill(out, uint64(format.missing(component)))
	case format.Type > F32:
		for lane, offset := range offsets {
			out[lane] = uint64(format.channel(texels[offset:], orders[format.Order][component], 0))
		}
	default:
		format.loadPlain(unsafe.Pointer(&texels[orders[format.Order][component]*sizes[format.Type]]), offsets, component, out)
	}
	if lanes := b.outside[i]; lanes != 0 {
		for border := b.sampler.border(format)[component]; lanes != 0; lanes &= lanes - 1 {
			out[bits.TrailingZeros32(lanes)] = uint64(border)
		}
	}
}

// loadPlain reads the channel at each offset from base.
func (f Format) loadPlain(base unsafe.Pointer, offsets *Lanes, component int, out *Lanes) {
	switch f.Type {
	case U8:
		if f.IsFloat() {
			values := f.byteValues(component)
			for lane, offset := range offsets {
				out[lane] = uint64(values[*(*uint8)(unsafe.Add(base, offset))])
			}
			return
		}
		gather[uint8](base, offsets, out)
	case S8:
		gather[int8](base, offsets, out)
	case U16, F16:
		gather[uint16](base, offsets, out)
	case S16:
		gather[int16](base, offsets, out)
	default:
		gather[uint32](base, offsets, out)
	}
	switch limit := f.Type.limit(); {
	case f.Type == F16:
		for lane, x := range out {
			out[lane] = uint64(half.Widen(uint32(x)))
		}
	case f.Type != F32 && f.IsFloat():
		for lane, x := range out {
			out[lane] = uint64(normalize(int32(x), limit))
		}
	}
}

func gather[T uint8 | int8 | uint16 | int16 | uint32](base unsafe.Pointer, offsets, out *Lanes) {
	for lane, offset := range offsets {
		out[lane] = uint64(uint32(*(*T)(unsafe.Add(base, offset))))
	}
}
