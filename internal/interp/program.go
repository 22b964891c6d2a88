// Package interp runs kernels a warp at a time, with no compiler. It is the reference for what the core IR does,
// and the engine that observers and the timing model step.
package interp

import (
	"fmt"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Program is a decoded kernel. It is safe for concurrent use.
type Program struct {
	f        *ir.Func
	code     []op    // one for each operation of f, in order
	starts   []int32 // the index in code of each block
	layout   *layout
	sites    map[siteKey]int32
	accesses int32 // how many have been spread over the sites
}

// op is a decoded operation.
type op struct {
	vector     uintptr // the vector routine that does it, if there is one
	d, a, b, c cell    // the first result and operands
	pc         int32
	next       [2]int32 // the successors of a terminator
	result     ir.Type

	// Of a memory operation.
	offset int64
	site   int32  // an index in Slot.sites
	size   uint32 // the bytes that each lane touches

	// For the vector routines.
	transfer uintptr // the routine that follows a memory operation's first
	elements [4]cell // what that loads or stores
	count    uint8
	control  uint32 // the floating-point control word for directed rounding

	exec   executor
	kernel kernel // of a lanewise operation
	in     *ir.Instr
	at     ir.Point

	accumulate accumulator // of a Product
}

// executor does an operation for the running lanes of w, whose pc is already past it.
type executor func(s *Slot, w *warp, o *op) error

// New decodes a kernel that has been through ir.Flatten and ir.Normalize.
func New(f *ir.Func) *Program { return decode(f, hasVectors()) }

func decode(f *ir.Func, vectors bool) *Program {
	p := &Program{f: f, starts: make([]int32, len(f.Blocks)+1), sites: map[siteKey]int32{}}
	for i, block := range f.Blocks {
		p.starts[i+1] = p.starts[i] + int32(len(block.Instrs))
	}
	p.layout = newLayout(f, p.starts)
	p.code = make([]op, p.starts[len(f.Blocks)])
	for i, block := range f.Blocks {
		for j := range block.Instrs {
			at := ir.Point{Block: int32(i), Instr: int32(j)}
			o := &p.code[p.pc(at)]
			o.in, o.at, o.pc = &block.Instrs[j], at, p.pc(at)
			p.decodeOperands(o)
			does := p.decodeAction(o)
			if does == ir.Product {
				o.accumulate = accumulatorOf(o, vectors)
			} else if vectors {
				o.vector = p.vectorRoutine(o, does)
			}
		}
	}
	return p
}

// NewSlot returns a slot that runs p.
func (p *Program) NewSlot() simt.Slot { return p.Slot() }

func (p *Program) pc(at ir.Point) int32 { return p.starts[at.Block] + at.Instr }

func (p *Program) decodeOperands(o *op) {
	if len(o.in.Dst) > 0 {
		o.d, o.result = p.layout.cells[o.in.Dst[0]], p.f.TypeOf(o.in.Dst[0])
	}
	var args [3]cell
	for i, v := range o.in.Args[:min(len(o.in.Args), len(args))] {
		args[i] = p.layout.cells[v]
	}
	o.a, o.b, o.c = args[0], args[1], args[2]
	if o.in.Op.Is(ir.Terminates) {
		for i, succ := range p.f.Blocks[o.at.Block].Succs {
			o.next[i] = p.starts[succ.Index]
		}
	}
}

// decodeAction chooses how to do o, and returns the operation that this amounts to.
func (p *Program) decodeAction(o *op) ir.Op {
	if source, ok := p.layout.input(p.f, o.in); ok {
		o.a, o.exec, o.kernel = source, (*Slot).lanewise, moveKernel(o.result)
		return ir.Move
	}
	if o.exec = executorOf(o.in.Op); o.in.Op.Is(ir.TouchMemory) {
		o.offset, o.site, o.size = o.in.Mem.Offset, p.siteOf(o), accessSize(o.in)
	}
	if o.exec == nil {
		o.exec = (*Slot).unsupported
		if o.kernel = kernelOf(p.f, o.in); o.kernel != nil {
			o.exec = (*Slot).lanewise
		}
	}
	return o.in.Op
}

// executorOf returns the executor of an operation that is not lanewise.
func executorOf(op ir.Op) executor {
	switch op {
	case ir.Load, ir.Store, ir.Atomic:
		return (*Slot).access
	case ir.Fence:
		return (*Slot).fence
	case ir.WarpSync, ir.Shuffle, ir.Ballot, ir.Match, ir.Reduce, ir.Transpose, ir.Product:
		return (*Slot).collective
	case ir.ActiveMask:
		return (*Slot).activeMask
	case ir.Barrier, ir.BarrierArrive:
		return (*Slot).barrier
	case ir.BarrierWait:
		return (*Slot).barrierWait
	case ir.Yield:
		return (*Slot).yield
	case ir.Service:
		return (*Slot).service
	case ir.Jump:
		return (*Slot).jump
	case ir.Branch:
		return (*Slot).branch
	case ir.Exit:
		return (*Slot).exit
	case ir.Trap:
		return (*Slot).trap
	}
	return nil
}

func (s *Slot) unsupported(_ *warp, o *op) error {
	return &simt.Fault{Kind: simt.Unsupported, Detail: fmt.Sprintf("the operation %v cannot run in a kernel", o.in.Op)}
}
