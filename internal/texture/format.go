package texture

import (
	"math"
	"sync"

	"github.com/heddle-gpu/heddle/internal/half"
)

// Texel is the bits of a red, a green, a blue and an alpha: binary32 if the format IsFloat, and else integers.
type Texel [4]uint32

// Type is how a texel's channels are stored.
type Type uint8

// The types. The packed and compressed ones are always read as floats.
const (
	U8 Type = iota
	U16
	U32
	S8
	S16
	S32
	F16
	F32
	Packed565     // three channels, the first in the highest bits
	Packed555     // likewise
	Packed101010  // likewise
	Packed1010102 // four channels, the first in the lowest bits
	BC1           // this and the rest are blocks of 4×4 texels
	BC2
	BC3
	BC4
	BC4Signed
	BC5
	BC5Signed
	typeCount
)

// sizes has the bytes of a channel, of a packed texel or of a block.
var sizes = [typeCount]uint8{1, 2, 4, 1, 2, 4, 2, 4, 2, 2, 4, 4, 8, 16, 16, 8, 8, 16, 16}

// packings has the position and the width of each channel of a packed type.
var packings = [...][4]struct{ shift, bits uint8 }{
	{{11, 5}, {5, 6}, {0, 5}},
	{{10, 5}, {5, 5}, {0, 5}},
	{{20, 10}, {10, 10}, {0, 10}},
	{{0, 10}, {10, 10}, {20, 10}, {30, 2}},
}

// IsCompressed reports whether t stores blocks of texels.
func (t Type) IsCompressed() bool { return t >= BC1 }

// IsSigned reports whether t stores signed integers.
func (t Type) IsSigned() bool { return t >= S8 && t <= S32 }

// Order says which stored channel gives each of red, green, blue and alpha. One that none gives is 0, or 1 for alpha.
type Order uint8

// The orders.
const (
	RGBA Order = iota // or as many of those as there are channels
	BGRA
	ARGB
	ABGR
	Alpha
	RedAlpha
	Intensity
	Luminance
	orderCount
)

const absent = 4

var orders = [orderCount][4]uint8{
	{0, 1, 2, 3}, {2, 1, 0, 3}, {1, 2, 3, 0}, {3, 2, 1, 0},
	{absent, absent, absent, 0}, {0, absent, absent, 1}, {0, 0, 0, 0}, {0, 0, 0, absent},
}

// Scale is what the integers of 8 and 16 bits stand for.
type Scale uint8

// The scales.
const (
	Integer    Scale = iota
	Normalized       // floats in [0, 1], or in [-1, 1] if signed
	SRGB             // Normalized, with the colours of U8 and of BC1 to BC3 on the sRGB curve
)

// Format is how texels are stored and read.
type Format struct {
	Type     Type
	Channels uint8 // 1 to 4
	Order    Order
	Scale    Scale
}

func (f Format) valid() bool {
	return f.Type < typeCount && f.Channels-1 < 4 && f.Order < orderCount && f.Scale <= SRGB
}

// Size returns the bytes of a texel, or of a compressed block.
func (f Format) Size() uint64 {
	if f.Type > F32 {
		return uint64(sizes[f.Type])
	}
	return uint64(sizes[f.Type]) * uint64(f.Channels)
}

// IsFloat reports whether texels are read as floats, and so can be filtered.
func (f Format) IsFloat() bool { return f.Type >= F16 || f.Scale != Integer && sizes[f.Type] < 4 }

// lacks reports whether no channel gives a component.
func (f Format) lacks(component int) bool { return orders[f.Order][component] >= f.Channels }

// missing returns the value of a component that no channel gives.
func (f Format) missing(component int) uint32 {
	switch {
	case component < 3:
		return 0
	case f.IsFloat():
		return math.Float32bits(1)
	}
	return 1
}

func (f Format) isCurved(component int) bool {
	return f.Scale == SRGB && component < 3 && (f.Type == U8 || f.Type >= BC1 && f.Type <= BC3)
}

// limit returns the largest integer of a plain type.
func (t Type) limit() uint32 {
	if t.IsSigned() {
		return 1<<(8*sizes[t]-1) - 1
	}
	return uint32(1<<(8*uint64(sizes[t])) - 1)
}

// curve has the floats that an unsigned byte stands for on the sRGB curve.
var curve = sync.OnceValue(func() *[256]float32 {
	var table [256]float32
	for x := range table {
		table[x] = fromSRGB(float32(x) / float32(U8.limit()))
	}
	return &table
})

// Append appends texel to b as it is stored, rounded to nearest and saturated. The format must not be compressed.
func (f Format) Append(b []byte, texel Texel) []byte {
	var stored [4]uint32
	for component := len(texel) - 1; component >= 0; component-- { // red wins where components share a channel
		if channel := orders[f.Order][component]; channel < f.Channels {
			stored[channel] = f.encode(texel[component], component, channel)
		}
	}
	words := stored[:f.Channels]
	if f.Type > F32 {
		words = []uint32{stored[0] | stored[1] | stored[2] | stored[3]}
	}
	for _, word := range words {
		for i := range sizes[f.Type] {
			b = append(b, byte(word>>(8*i)))
		}
	}
	return b
}

func (f Format) encode(bits uint32, component int, channel uint8) uint32 {
	x := math.Float32frombits(bits)
	switch limit := f.Type.limit(); {
	case f.Type > F32:
		field := packings[f.Type-Packed565][channel]
		return quantize(x, 0, 1<<field.bits-1) << field.shift
	case f.Type == F32:
		return bits
	case f.Type == F16:
		return half.Narrow(x)
	case f.isCurved(component):
		return quantize(toSRGB(x), 0, limit)
	case f.IsFloat() && f.Type.IsSigned():
		return quantize(x, -1, limit)
	case f.IsFloat():
		return quantize(x, 0, limit)
	case f.Type.IsSigned():
		return uint32(min(max(int32(bits), ^int32(limit)), int32(limit)))
	default:
		return min(bits, limit)
	}
}

func quantize(x, lowest float32, limit uint32) uint32 {
	if math.IsNaN(float64(x)) {
		return 0
	}
	return uint32(int32(math.RoundToEven(float64(min(max(x, lowest), 1) * float32(limit)))))
}

func fromSRGB(x float32) float32 {
	if x <= 0.04045 {
		return x / 12.92
	}
	return float32(math.Pow((float64(x)+0.055)/1.055, 2.4))
}

func toSRGB(x float32) float32 {
	if x <= 0.0031308 {
		return x * 12.92
	}
	return float32(1.055*math.Pow(float64(x), 1/2.4) - 0.055)
}
