package ssa

import "github.com/heddle-gpu/heddle/internal/ir"

// A lane's words are apart in interleaved local memory, so each access is cut into pieces that stay within a word.

// piece accesses the bytes at an offset into in's. The first has the alignment of the whole in Aux, and so faults as that would.
func (t *translator) piece(in *ir.Instr, at ir.Point, elements, offset int, args ...*Value) *Value {
	part := *in
	part.Mem.Size, part.Mem.Offset = min(in.Mem.Size, 4), in.Mem.Offset+int64(offset)
	part.Dst, part.Args = in.Dst[:min(len(in.Dst), 1)], in.Args[:len(args)]
	if offset == 0 {
		part.Aux = uint32(elements) * uint32(in.Mem.Size)
	}
	return t.perform(&part, at, args...)
}

func (t *translator) loadWords(in *ir.Instr, at ir.Point, address *Value) []*Value {
	word := func(offset int) *Value { return t.result(t.piece(in, at, len(in.Dst), offset, address), 0, ir.B32) }
	elements, size := make([]*Value, len(in.Dst)), int(in.Mem.Size)
	for i := range elements {
		if elements[i] = word(i * size); size == 8 {
			high := t.add(ir.Shl, ir.B64, t.add(ir.ZExt, ir.B64, word(i*size+4)), t.Const(ir.B32, 32))
			elements[i] = t.add(ir.Or, ir.B64, t.add(ir.ZExt, ir.B64, elements[i]), high)
		}
	}
	return elements
}

func (t *translator) storeWords(in *ir.Instr, at ir.Point, address *Value, elements []*Value) {
	size := int(in.Mem.Size)
	for i, element := range elements {
		if size < 8 {
			t.piece(in, at, len(elements), i*size, address, element)
			continue
		}
		high := t.add(ir.ShrU, ir.B64, element, t.Const(ir.B32, 32))
		t.piece(in, at, len(elements), i*size, address, t.add(ir.Trunc, ir.B32, element))
		t.piece(in, at, len(elements), i*size+4, address, t.add(ir.Trunc, ir.B32, high))
	}
}
