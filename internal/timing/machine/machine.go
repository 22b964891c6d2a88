// Package machine gives the machine view of a kernel: what an assembler would make of its PTX.
//
// It folds what costs nothing on a GPU, expands what takes several instructions, turns short branches into predication,
// schedules each block and assigns registers. The result is the kernel's operations in their new order, for the
// interpreter to run, and the machine instructions that stand for them.
package machine

import (
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/ir"
)

// InstrSize is the bytes of code that an instruction takes.
const InstrSize = 16

// Unit is a pipeline of a partition.
type Unit uint8

// The units. Those up to Shared are in the order of stats.BusyInt and what follows it.
const (
	Int Unit = iota
	FP16
	FP32
	FP64
	SFU
	Tensor
	Texture
	Shared // Shared and Global are one pipeline, but only Global waits for the L1's misses
	Global
	Control // it needs only the issue slot
	UnitCount
)

// Kind says what else an instruction needs of an SM than its unit.
type Kind uint8

// The kinds.
const (
	Compute Kind = iota
	Memory
	Shuffle
	Branch
	Barrier
	Fence
	AsyncCopy
	Commit       // closes a group of asynchronous copies
	AwaitGroups  // waits for all but the latest Groups of them
	BindCopies   // makes an mbarrier wait for the copies so far
	AwaitBarrier // tests an mbarrier
)

// Instr is one machine instruction.
type Instr struct {
	Src, Dst          []uint16 // scoreboard entries: one for each value, of any width
	Reads             uint64   // four bits for each register bank: the cycles for which the operands hold it
	Latency, Interval int32
	Line              int32 // an index in Kernel.Lines
	Unit              Unit
	Kind              Kind
	Conflict          bool // some bank takes more than a cycle
	Groups            uint8
	CommitsFirst      bool // of AwaitGroups
	BypassL1          bool
	Acquire, Release  bool // at the scope of the device or wider
}

// Step says what to do when a warp comes to one operation.
type Step struct {
	First, Last int32 // issue these instructions,
	End         int32 // and then run the operations up to this one
	Block       int32 // the block that starts here, or -1
	Access      int32 // the instruction that this memory operation or service is part of, or -1
	Line        int32 // of a PTX branch that starts here, or -1
	Inverted    bool  // that branch is taken by the lanes that go the Branch's second way
	// Predicated says which way of a Branch leads to instructions that are predicated: 1 or 2, else 0.
	// First to Last are then the slots that they take if no lane goes there.
	Predicated uint8
}

// Line is one PTX instruction, or whatever has no origin.
type Line struct {
	ir.Origin
	// Block is where warps reach it, and Body where the lanes that pass its guard do. Either may be -1:
	// the lanes of a conditional branch are counted as they take it.
	Block, Body int32
	Latency     int32 // if it is fixed
	// Operations is how many arithmetic operations a lane does on the unit Arithmetic.
	Operations int32
	Arithmetic Unit
}

// Kernel is the machine view of a kernel. Nothing changes it once it is made.
type Kernel struct {
	Func      *ir.Func
	Steps     []Step // for each operation of Func
	Instrs    []Instr
	Lines     []Line  // for each origin of Func, and then one for the rest
	PTXCounts []int32 // the PTX instructions of each block
	Entries   int     // that a warp's scoreboard needs
	Registers int     // of each thread
	Polls     bool    // some loop may wait for other threads
}

// Budget is what is known of a kernel's registers.
type Budget struct {
	Known int    // what the assembler allocated, or 0
	From  string // "cubin", "ptxas" or "liveness"
	Most  int    // that the kernel's bounds allow
}

// New returns the machine view of a normalised kernel, which it does not change.
func New(f *ir.Func, m *gpu.Model, budget Budget) *Kernel {
	v := newView(f, m)
	v.fold()
	v.expand()
	v.predicate()
	k := &Kernel{Registers: v.schedule(budget), Polls: f.Polls()}
	v.emit(k)
	return k
}
