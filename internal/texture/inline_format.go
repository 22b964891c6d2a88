package texture

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// This file follows format.go, for the types up to F32.

// access returns how a texel is moved: as some words, or as less than one.
func (f Format) access() (_ ir.Access, words int) {
	return ir.Access{Space: ir.Global, Size: uint8(min(f.Size(), 4))}, int(f.Size()+3) / 4
}

// field returns where a channel is in those words.
func (f Format) field(channel uint8) (word, shift, width int64) {
	width = 8 * int64(sizes[f.Type])
	return int64(channel) * width / 32, int64(channel) * width % 32, width
}

// decode is Format.decode, for the first components of the texel at an address.
func (e *emitter) decode(address ir.Value, components int) []ir.Value {
	f := e.format
	access, count := f.access()
	words, texel := make([]ir.Value, count), make([]ir.Value, components)
	for i := range words {
		words[i] = e.Register(ir.B32)
	}
	e.Emit(ir.Instr{Op: ir.Load, Mem: access, Dst: words, Args: []ir.Value{address}})
	for component := range texel {
		if f.lacks(component) {
			texel[component] = e.b32(int64(f.missing(component)))
			continue
		}
		word, shift, width := f.field(orders[f.Order][component])
		x, limit := e.with(ir.And, e.with(ir.ShrU, words[word], shift), 1<<width-1), int64(f.Type.limit())
		if f.Type.IsSigned() {
			x = e.with(ir.ShrS, e.with(ir.Shl, words[word], 32-width-shift), 32-width)
		}
		switch {
		case f.Type == F16:
			x = e.Op(ir.HalfToF, x)
		case f.isCurved(component):
			x = e.entry(e.curveAt, x)
		case f.Type != F32 && f.IsFloat():
			x = e.Op(ir.FDiv, e.Convert(ir.SToF, ir.B32, e.with(ir.MaxS, x, -limit)), e.f32(float32(limit)))
		}
		texel[component] = x
	}
	return texel
}

// store is Format.Append, to an address. The format must not be curved.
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
