package texture

import (
	"math"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// emitter writes the operations that stand in for a service.
type emitter struct {
	*ir.Builder
	site
	Style
	factsAt, curveAt uint32
	reached          map[ir.Value]ir.Value // by an address in a surface: whether it is to be accessed
}

// fact loads the field at an offset in facts.
func (e *emitter) fact(t ir.Type, field uintptr) ir.Value {
	return e.param(t, e.b32(0), e.factsAt+uint32(field))
}

// word loads an element of a field.
func (e *emitter) word(field uintptr, i int) ir.Value { return e.fact(ir.B32, field+4*uintptr(i)) }

// entry loads a word of a table among the parameters.
func (e *emitter) entry(table uint32, i ir.Value) ir.Value {
	return e.param(ir.B32, e.with(ir.Mul, i, 4), table)
}

func (e *emitter) param(t ir.Type, address ir.Value, offset uint32) ir.Value {
	access := ir.Access{Space: ir.Param, Size: uint8(t.Bits() / 8), Offset: int64(offset)}
	return e.Define(t, ir.Instr{Op: ir.Load, Mem: access, Args: []ir.Value{address}})
}

func (e *emitter) b32(n int64) ir.Value   { return e.Const(ir.B32, uint64(n)) }
func (e *emitter) f32(x float32) ir.Value { return e.b32(int64(math.Float32bits(x))) }
func (e *emitter) f64(x float64) ir.Value { return e.Const(ir.B64, math.Float64bits(x)) }

// with computes an operation on x and a constant of its type.
func (e *emitter) with(op ir.Op, x ir.Value, n int64) ir.Value {
	return e.Op(op, x, e.Const(e.Func.TypeOf(x), uint64(n)))
}

func (e *emitter) floor(x ir.Value) ir.Value { return e.Rounded(ir.FRound, ir.Down, x) }

func (e *emitter) clamp(i, least, most ir.Value) ir.Value {
	return e.Op(ir.MinS, e.Op(ir.MaxS, i, least), most)
}

// address returns that of the unit numbered index in the image.
func (e *emitter) address(index ir.Value, unit uint64) ir.Value {
	return e.Op(ir.Add, e.fact(ir.B64, unsafe.Offsetof(facts{}.start)), e.Op(ir.Mul, e.Op(ir.ZExt, index), e.Const(ir.B64, unit)))
}

func (e *emitter) always() ir.Value { return e.Const(ir.Pred, 1) }

func (e *emitter) zeroIfNaN(tested, x ir.Value) ir.Value {
	return e.Op(ir.Select, e.Op(ir.FUnordered, tested, tested), e.Const(e.Func.TypeOf(x), 0), x)
}

// resize converts a signed integer.
func (e *emitter) resize(t ir.Type, x ir.Value) ir.Value {
	switch t {
	case e.Func.TypeOf(x):
		return x
	case ir.B64:
		return e.Op(ir.SExt, x)
	}
	return e.Op(ir.Trunc, x)
}

// registers returns new B32s.
func (e *emitter) registers(n int) []ir.Value {
	all := make([]ir.Value, n)
	for i := range all {
		all[i] = e.Register(ir.B32)
	}
	return all
}
