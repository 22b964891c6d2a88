package texture

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// planAddress gives an address even for an access that is to be skipped, since a choice between two would hide how the
// lanes lie. The kernel's test of it for zero is answered from reached instead.
func (e *emitter) planAddress(in *ir.Instr) func() []ir.Value {
	if !e.exact || !e.narrow {
		return nil
	}
	return func() []ir.Value {
		address, reached := e.locate(in, e.Op(ir.Trunc, in.Args[1]), 1, in.Args[4])
		if e.reached[in.Dst[0]] = reached; e.format.Type.IsSigned() {
			return []ir.Value{address, e.b32(1)}
		}
		return []ir.Value{address, e.b32(0)}
	}
}

func (e *emitter) planStore(in *ir.Instr) func() []ir.Value {
	if e.format.isCurved(0) || e.format.Type > F32 {
		return nil
	}
	return func() []ir.Value {
		address, reached := e.locate(in, in.Args[1], e.format.Size(), e.b32(1))
		e.If(reached, func() { e.store(address, in.Args[4:]) })
		return nil
	}
}

// locate does as Places does, for count units that are x units into the row and the slice of a service's arguments.
// It leaves a trap to the service.
func (e *emitter) locate(in *ir.Instr, x ir.Value, unit uint64, count ir.Value) (address, reached ir.Value) {
	m, perTexel := e.firstLevel(), int64(e.format.Size()/unit)
	at := [3]ir.Value{x, in.Args[2], in.Args[3]}
	last := [3]ir.Value{e.Op(ir.Sub, e.with(ir.Mul, m.sizes[0], perTexel), count), e.with(ir.Sub, m.sizes[1], 1), e.with(ir.Sub, m.sizes[2], 1)}
	if !e.hasPlanes {
		last[2] = e.fact(ir.B32, unsafe.Offsetof(facts{}.lastLayer))
	}
	reached = e.always()
	for axis, i := range at {
		switch {
		case Boundary(in.Aux) != Clamps:
			reached = e.Op(ir.And, reached, e.Op(ir.LeU, i, last[axis]))
		case axis == 0:
			at[axis] = e.clamp(i, e.b32(0), e.Op(ir.And, last[axis], e.Op(ir.Sub, e.b32(0), count)))
		case axis == 1 || e.hasPlanes:
			at[axis] = e.clamp(i, e.b32(0), last[axis])
		default: // a layer's number has no sign
			at[axis] = e.Op(ir.MinU, i, last[axis])
		}
	}
	if Boundary(in.Aux) == Traps {
		trap := *in
		trap.Dst = nil
		for _, v := range in.Dst {
			trap.Dst = append(trap.Dst, e.Register(e.Func.TypeOf(v)))
		}
		e.If(e.Not(reached), func() { e.Emit(trap) })
		reached = e.always()
	}
	row := e.Op(ir.Add, e.Op(ir.Mul, at[2], m.pitches[2]), e.Op(ir.Mul, at[1], m.pitches[1]))
	return e.address(e.Op(ir.Add, e.with(ir.Mul, row, perTexel), at[0]), unit), reached
}
