package texture

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// access returns how a texel is moved: as some words, or as less than one. A compressed one comes as its components.
func (f Format) access() (_ ir.Access, words int) {
	if f.Type.IsCompressed() {
		return ir.Access{}, len(Texel{})
	}
	return ir.Access{Space: ir.Global, Size: uint8(min(f.Size(), 4))}, int(f.Size()+3) / 4
}

// field returns where a channel is in those words.
func (f Format) field(channel uint8) (word, shift, width int64) {
	if f.Type > F32 {
		field := packings[f.Type-Packed565][channel]
		return 0, int64(field.shift), int64(field.bits)
	}
	width = 8 * int64(sizes[f.Type])
	return int64(channel) * width / 32, int64(channel) * width % 32, width
}

// decode returns the first components of a texel, given its words.
func (e *emitter) decode(words []ir.Value, components int) []ir.Value {
	texel := make([]ir.Value, components)
	for component := range texel {
		switch {
		case e.format.lacks(component):
			texel[component] = e.b32(int64(e.format.missing(component)))
		case e.format.Type.IsCompressed():
			texel[component] = words[component]
		default:
			texel[component] = e.component(words, component)
		}
	}
	return texel
}

func (e *emitter) component(words []ir.Value, component int) ir.Value {
	f := e.format
	word, shift, width := f.field(orders[f.Order][component])
	limit := int64(1)<<width - 1
	x := e.with(ir.And, e.with(ir.ShrU, words[word], shift), limit)
	if f.Type.IsSigned() {
		if x, limit = e.with(ir.ShrS, e.with(ir.Shl, words[word], 32-width-shift), 32-width), limit/2; f.IsFloat() {
			x = e.with(ir.MaxS, x, -limit)
		}
	}
	switch {
	case f.Type == F16:
		return e.Op(ir.HalfToF, x)
	case f.isCurved(component):
		return e.entry(e.curveAt, x)
	case f.Type != F32 && f.IsFloat():
		return e.Op(ir.FDiv, e.Convert(ir.SToF, ir.B32, x), e.f32(float32(max(limit, 1))))
	}
	return x
}

// store is Format.Append, to an address. The format must be neither curved nor packed.
func (e *emitter) store(address ir.Value, texel []ir.Value) {
	f := e.format
	access, count := f.access()
	words := slices.Repeat([]ir.Value{e.b32(0)}, count)
	for channel := range f.Channels {
		if component := slices.Index(orders[f.Order][:], channel); component >= 0 {
			word, shift, width := f.field(channel)
			words[word] = e.Op(ir.Or, words[word], e.with(ir.Shl, e.with(ir.And, e.encode(texel[component]), 1<<width-1), shift))
		}
	}
	e.Emit(ir.Instr{Op: ir.Store, Mem: access, Args: append([]ir.Value{address}, words...)})
}

func (e *emitter) encode(x ir.Value) ir.Value {
	switch f, limit := e.format, int64(e.format.Type.limit()); {
	case sizes[f.Type] == 4:
		return x
	case f.Type == F16:
		return e.Op(ir.FToHalf, x)
	case f.IsFloat():
		least := int64(0)
		if f.Type.IsSigned() {
			least = -limit
		}
		steps := e.Convert(ir.FToS, ir.B32, e.Op(ir.FRound, e.Op(ir.FMul, x, e.f32(float32(limit)))))
		return e.clamp(steps, e.b32(least), e.b32(limit))
	case f.Type.IsSigned():
		return e.clamp(x, e.b32(^limit), e.b32(limit))
	default:
		return e.with(ir.MinU, x, limit)
	}
}
