package texture

import (
	"encoding/binary"
	"math"
)

// blockSide is the texels along each side of a compressed block.
const blockSide = 4

// decompress returns the components that f has, of the texel numbered within a block, row by row.
func (f Format) decompress(block []byte, within int) (texel Texel) {
	for component, channel := range orders[f.Order] {
		if f.lacks(component) {
			continue
		}
		x := f.Type.decompress(block, channel, within)
		if f.isCurved(component) {
			x = fromSRGB(x)
		}
		texel[component] = math.Float32bits(x)
	}
	return texel
}

func (t Type) decompress(block []byte, channel uint8, within int) float32 {
	switch {
	case t == BC1:
		return colour(block, channel, within, true)
	case t >= BC4:
		return ramp(block[8*int(channel)%int(sizes[t]):], within, t == BC4Signed || t == BC5Signed)
	case channel < 3:
		return colour(block[8:], channel, within, false)
	case t == BC2:
		return float32(binary.LittleEndian.Uint64(block)>>(4*within)&15) / 15
	}
	return ramp(block, within, false)
}

// colour decodes two colours and a 2-bit choice for each texel. If it may, the colours' order asks for transparency.
func colour(block []byte, channel uint8, within int, mayBeTransparent bool) float32 {
	first, second := uint32(binary.LittleEndian.Uint16(block)), uint32(binary.LittleEndian.Uint16(block[2:]))
	choice, steps := binary.LittleEndian.Uint32(block[4:])>>(2*within)&3, uint32(3)
	if mayBeTransparent && first <= second {
		steps = 2
	}
	switch {
	case choice > steps:
		return 0
	case channel == 3:
		return 1
	}
	field := packings[0][channel]
	limit := uint32(1)<<field.bits - 1
	return between(int32(first>>field.shift&limit), int32(second>>field.shift&limit), choice, steps, limit)
}

// ramp decodes two values and a 3-bit choice for each texel.
func ramp(block []byte, within int, signed bool) float32 {
	first, second, limit, lowest := int32(block[0]), int32(block[1]), U8.limit(), float32(0)
	if signed {
		first, second, limit, lowest = int32(int8(first)), int32(int8(second)), S8.limit(), -1
	}
	choice, steps := uint32(binary.LittleEndian.Uint64(block)>>(16+3*within)&7), uint32(7)
	if first <= second {
		steps = 5
	}
	switch {
	case choice <= steps:
		return between(max(first, -127), max(second, -127), choice, steps, limit)
	case choice == 6:
		return lowest
	}
	return 1
}

// between returns first for choice 0, second for choice 1, and else a step between them, as a fraction of limit.
func between(first, second int32, choice, steps, limit uint32) float32 {
	step := int32(choice) - 1
	if choice < 2 {
		step = int32(choice * steps)
	}
	return float32(first*(int32(steps)-step)+second*step) / float32(steps*limit)
}
