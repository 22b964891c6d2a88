// Package ir is the small typed language that every engine runs.
//
// A Func describes one thread. It is a control-flow graph over registers, which may be assigned many times.
// Every operation is total and has exactly one result for each input, so that engines agree to the bit.
package ir

import (
	"iter"
	"slices"
)

// Type is the width of a value. Operations, not values, decide whether bits are a float or an integer.
type Type uint8

// The types. A narrower integer or float lives in the low bits of a B32.
const (
	Void Type = iota
	Pred
	B32
	B64
)

// Bits returns the width of t.
func (t Type) Bits() uint { return [...]uint{0, 1, 32, 64}[t] }

// Mask returns the value of type t that has every bit set.
func (t Type) Mask() uint64 { return ^uint64(0) >> (64 - t.Bits()) }

func (t Type) String() string { return [...]string{"void", "pred", "b32", "b64"}[t] }

// Value names a register or a constant: it indexes Func.Values.
type Value int32

// ValueInfo describes a Value. A register holds zero until it is first written.
type ValueInfo struct {
	Type  Type
	Const bool
	Bits  uint64 // of a constant, zero-extended
}

// Instr is one operation. It reads all of Args before it writes any of Dst.
type Instr struct {
	Op    Op
	Round Rounding // of the operations marked Rounds
	Mem   Access   // of Load, Store, Atomic and Fence
	Aux   uint32   // a SpecialKind, a Combine or an index, as Op says
	Name  string   // the callee, service or trap reason
	Dst   []Value
	Args  []Value
	// Origin indexes Func.Origins, or is NoOrigin. The operations of one PTX instruction share it.
	Origin int32
}

// NoOrigin marks an operation that a pass added, and that stands for no PTX instruction.
const NoOrigin int32 = -1

// Block is a run of operations whose last, and only the last, is a terminator.
type Block struct {
	Index  int // in Func.Blocks
	Instrs []Instr
	Succs  []*Block
}

// Terminator returns the last operation of b.
func (b *Block) Terminator() *Instr { return &b.Instrs[len(b.Instrs)-1] }

// Yields reports whether b ends a turn of a loop that waits for other threads.
func (b *Block) Yields() bool { return b.contains(func(in *Instr) bool { return in.Op == Yield }) }

// Point is a place in a Func: just before one operation.
type Point struct{ Block, Instr int32 }

// Func is a kernel or a device function. Engines take a kernel after Flatten and Normalize.
type Func struct {
	Name    string
	Values  []ValueInfo
	Blocks  []*Block // the first is the entry
	Origins []Origin

	Inputs  []Value // of a device function: the registers that a Call's Args arrive in
	Outputs []Type  // of a device function: the types of Return's Args

	ParamSize  uint32 // bytes of kernel parameters
	SharedSize uint32 // bytes of static shared memory; dynamic shared memory follows it
	LocalSize  uint32 // bytes of local memory for each thread
	LocalAlign uint32
	// Frames lists the start and end, in local memory, of each static frame that Flatten placed. They may overlap.
	Frames [][2]uint32
	// Stack says that the kernel recurses or allocates in its frame: each thread's local memory is then LocalSize
	// plus the launch's stack size.
	Stack bool
}

// Instrs visits every operation of f, in order. They may be changed in place.
func (f *Func) Instrs() iter.Seq[*Instr] {
	return func(yield func(*Instr) bool) {
		f.contains(func(in *Instr) bool { return !yield(in) })
	}
}

func (f *Func) contains(match func(*Instr) bool) bool {
	return slices.ContainsFunc(f.Blocks, func(b *Block) bool { return b.contains(match) })
}

func (b *Block) contains(match func(*Instr) bool) bool {
	for i := range b.Instrs {
		if match(&b.Instrs[i]) {
			return true
		}
	}
	return false
}

// Polls reports whether f, which is normalised, has a loop that may wait for other threads.
func (f *Func) Polls() bool { return slices.ContainsFunc(f.Blocks, (*Block).Yields) }

// TypeOf returns the type of v.
func (f *Func) TypeOf(v Value) Type { return f.Values[v].Type }

// ConstOf returns the bits of v, if it is a constant.
func (f *Func) ConstOf(v Value) (uint64, bool) { return f.Values[v].Bits, f.Values[v].Const }

// At returns the operation at p.
func (f *Func) At(p Point) *Instr { return &f.Blocks[p.Block].Instrs[p.Instr] }

// Origin ties operations to the PTX instruction that they came from.
type Origin struct {
	Opcode  string // with its modifiers, such as "ld.global.f32"
	PTXLine int
	Source  *SourceLine // nil without line information
	Groups  uint8       // of a wait_group, which no operation shows: how many groups may stay in flight
}

// SourceLine is a line of the program's source, with the chain of calls that it was inlined through.
type SourceLine struct {
	File      string
	Line      int
	InlinedAt *SourceLine
}
