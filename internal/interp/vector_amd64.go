package interp

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/heddle-gpu/heddle/internal/ir"
)

//go:generate go run ./vectorgen

// hasVectors reports whether the routines can run. Every CPU with these also converts binary16.
func hasVectors() bool {
	return cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2
}

// form names a routine.
type form struct {
	op       ir.Op
	from, to ir.Type
	variant  uint8
}

const (
	plain = iota
	directed
	locating
	transferring
)

// vectorRoutine returns the routine for o, which amounts to the operation does, or 0.
func (p *Program) vectorRoutine(o *op, does ir.Op) uintptr {
	f := form{op: does, to: o.result}
	switch {
	case does == ir.Move:
		f.from = o.result
	case does == ir.Branch:
		f.from = ir.Pred
	case does.Is(ir.Pure):
		f.from = operandType(p.f, o.in)
	case does.Is(ir.TouchMemory):
		return p.memoryRoutine(o)
	}
	if does.Is(ir.Rounds) && o.in.Round != ir.Nearest {
		const allMasked, roundingShift = 0x1f80, 13
		f.variant = directed
		o.control = allMasked | [...]uint32{ir.Down: 1, ir.Up: 2, ir.TowardZero: 3}[o.in.Round]<<roundingShift
	}
	return f.routine()
}

func (p *Program) memoryRoutine(o *op) uintptr {
	in := o.in
	if o.size&(o.size-1) != 0 {
		return 0
	}
	transfer := form{variant: transferring} // by Go
	if in.Op != ir.Atomic && in.Mem.Size >= 4 && (in.Mem.Order == ir.Weak || in.Mem.Space >= ir.Shared) {
		elements := in.Dst
		if in.Op == ir.Store {
			elements = in.Args[1:]
		}
		for i, v := range elements {
			o.elements[i] = p.layout.cells[v]
		}
		o.count, transfer.op, transfer.from = uint8(len(elements)), in.Op, p.f.TypeOf(elements[0])
	}
	o.transfer = transfer.routine()
	return form{from: in.Mem.Space.AddressType(), variant: locating}.routine()
}

// runVectors runs w's lanes through routines, until they reach end or beyond, or an operation that Go must do.
func (s *Slot) runVectors(w *warp, end int32) {
	const size = int(unsafe.Sizeof(op{}))
	w.pc += int32(runRoutines(s, w, &s.program.code[w.pc], int(end-w.pc)*size, w.writable(w.lanes)) / size)
}

// runRoutines returns how many bytes of code it moved by.
//
//go:noescape
func runRoutines(s *Slot, w *warp, from *op, bytes int, writable uint32) int

// vectorAccumulator returns the accumulator for a term that rounds to nearest, or nil.
func vectorAccumulator(term ir.Term, t ir.Type) accumulator {
	if t == ir.B64 {
		return accumulateDoubles
	}
	return map[ir.Term]accumulator{ir.Fused: accumulateSingles, ir.SparseFused: accumulateSparseSingles, ir.Pairs: accumulatePairs}[term]
}

func accumulateSingles(sums pointer, rows *pointer, columns pointer, n int)
func accumulateDoubles(sums pointer, rows *pointer, columns pointer, n int)
func accumulateSparseSingles(sums pointer, rows *pointer, columns pointer, n int)
func accumulatePairs(sums pointer, rows *pointer, columns pointer, n int)
