package ir

import "slices"

// Flatten returns a copy of kernel with the functions that it calls built in, so that engines need no call stack.
// The copy has no Call, Return, FrameStart or Alloca. Normalize it next.
//
// Calls are inlined, with static frames in local memory. A function that is recursive, or too big to repeat, becomes
// a subroutine: one copy that callers jump to, and that jumps back by the number of the call site. Recursion and
// Alloca use a stack above the static frames. An indirect call picks among the address-taken functions that fit it.
func Flatten(kernel *Func, module Callees) (*Func, error) {
	g, err := newCallGraph(kernel, module)
	if err != nil {
		return nil, err
	}
	g.chooseSubroutines()
	g.placeOverlays()
	flat := &Func{
		Name: kernel.Name, ParamSize: kernel.ParamSize,
		Values: slices.Clone(kernel.Values), Origins: slices.Clone(kernel.Origins),
	}
	if flat.LocalSize, err = g.placeFrames(); err != nil {
		return nil, err
	}
	for _, r := range g.routines {
		flat.SharedSize, flat.LocalAlign = max(flat.SharedSize, r.SharedSize), max(flat.LocalAlign, r.LocalAlign)
		flat.Stack = flat.Stack || r.Stack || r.recursive || r.allocates
		if !r.recursive && r.LocalSize > 0 {
			flat.Frames = append(flat.Frames, [2]uint32{uint32(r.frame), uint32(r.frame) + r.LocalSize})
		}
	}
	fl := &flattener{Builder: NewBuilder(flat), subroutines: make([]*subroutine, len(g.routines))}
	fl.Budget = new(Budget)
	if flat.Stack {
		fl.startStack()
	}
	fl.body(&instance{routine: g.routines[0], frameStart: noValue, callerStack: noValue})
	fl.finishSubroutines()
	return flat, nil
}

const noValue Value = -1

type flattener struct {
	*Builder
	subroutines      []*subroutine // by routine
	called           []*subroutine // in the order of their first calls
	stack            Value         // the register that holds the first free local address
	overlays, passed bank
	spare            []Value // room for operand lists
	depth            int     // of the calls that are being inlined
}

// instance is one copy of a routine. The kernel's keeps its own numbers for values and origins.
type instance struct {
	*routine
	values      []Value // by the routine's value
	firstOrigin int32
	frameStart  Value   // of a frame on the stack, or noValue
	callerStack Value   // what the stack pointer goes back to, or noValue
	returnSite  Value   // of a subroutine
	results     []Value // where Return puts its operands
	done        *Block  // where Return goes; nil in the kernel
}

// newInstance gives r registers and origins of its own. site is the line that it is inlined at, or nil.
func (fl *flattener) newInstance(r *routine, site *SourceLine) *instance {
	it := &instance{
		routine: r, values: make([]Value, len(r.Values)), firstOrigin: int32(len(fl.Func.Origins)),
		frameStart: noValue, callerStack: noValue, done: fl.NewBlock(),
	}
	for v, info := range r.Values {
		if info.Const {
			it.values[v] = fl.Const(info.Type, info.Bits)
		} else {
			it.values[v] = fl.Register(info.Type)
		}
	}
	extended := map[*SourceLine]*SourceLine{nil: site}
	for _, origin := range r.Origins {
		if site != nil {
			origin.Source = extendChain(origin.Source, extended)
		}
		fl.Func.Origins = append(fl.Func.Origins, origin)
	}
	fl.takeOverlay(it)
	return it
}

// extendChain returns a copy of line whose chain goes on to extended[nil], and remembers it there.
func extendChain(line *SourceLine, extended map[*SourceLine]*SourceLine) *SourceLine {
	longer, ok := extended[line]
	if !ok {
		longer = &SourceLine{File: line.File, Line: line.Line, InlinedAt: extendChain(line.InlinedAt, extended)}
		extended[line] = longer
	}
	return longer
}

// rename returns the values of the flat function that stand for those of an instance.
func (fl *flattener) rename(it *instance, values []Value) []Value {
	n := len(values)
	if n == 0 {
		return nil
	}
	if len(fl.spare) < n {
		fl.spare = make([]Value, n+1024)
	}
	renamed := fl.spare[:n:n]
	fl.spare = fl.spare[n:]
	copy(renamed, values)
	if it.values != nil {
		for i, v := range values {
			renamed[i] = it.values[v]
		}
	}
	return renamed
}

// enter starts a run of a device function whose inputs are set, and copies its body.
func (fl *flattener) enter(it *instance) {
	fl.Origin = NoOrigin
	for _, v := range it.liveness().In(0) {
		if !slices.Contains(it.Inputs, v) {
			fl.Move(it.values[v], fl.Const(it.TypeOf(v), 0)) // as on the first call
		}
	}
	dynamicFrame := it.recursive && it.LocalSize > 0
	if dynamicFrame || it.allocates {
		it.callerStack = fl.Op(Move, fl.stack)
	}
	if dynamicFrame {
		it.frameStart = fl.reserve(fl.Const(B32, uint64(it.LocalSize)), it.LocalAlign)
	}
	fl.body(it)
}

// body ends the current block with a jump to a copy of an instance's blocks.
func (fl *flattener) body(it *instance) {
	copies := make([]*Block, len(it.Blocks))
	for i, b := range it.Blocks {
		copies[i] = fl.NewBlock()
		copies[i].Instrs = make([]Instr, 0, len(b.Instrs))
	}
	if it.done == nil && len(fl.Block.Instrs) == 0 { // the kernel needs no prologue
		fl.Func.Blocks = fl.Func.Blocks[1:]
		fl.Func.renumber()
	} else {
		fl.Jump(copies[0])
	}
	for n, b := range it.Blocks {
		fl.Block = copies[n]
		for i := range b.Instrs {
			fl.instr(it, Point{int32(n), int32(i)})
		}
		for _, s := range b.Succs {
			fl.Block.Succs = append(fl.Block.Succs, copies[s.Index])
		}
	}
}

func (fl *flattener) instr(it *instance, p Point) {
	in := *it.At(p)
	in.Dst, in.Args = fl.rename(it, in.Dst), fl.rename(it, in.Args)
	if fl.Origin = in.Origin; in.Origin != NoOrigin {
		fl.Origin += it.firstOrigin
	}
	switch in.Op {
	case FrameStart:
		start := it.frameStart
		if start == noValue {
			start = fl.Const(B32, it.frame)
		}
		fl.Move(in.Dst[0], start)
	case Alloca:
		if in.Aux == RestoreStack {
			fl.Move(fl.stack, in.Args[0])
			fl.Move(in.Dst[0], fl.stack)
		} else {
			fl.Move(in.Dst[0], fl.reserve(in.Args[0], in.Aux))
		}
	case Call:
		fl.call(&callSite{caller: it, at: p, args: in.Args, results: in.Dst, origin: fl.Origin})
	case Return:
		fl.leave(it, in.Args)
	default:
		fl.Emit(in)
	}
}

func (fl *flattener) leave(it *instance, results []Value) {
	if it.done == nil {
		fl.Emit(Instr{Op: Exit})
		return
	}
	fl.moveAll(it.results, results)
	if it.callerStack != noValue {
		fl.Move(fl.stack, it.callerStack)
	}
	fl.Jump(it.done)
}

func (fl *flattener) moveAll(dst, src []Value) {
	for i := range dst {
		fl.Move(dst[i], src[i])
	}
}

// callSite is a Call in an instance, with values and origin as the flat function numbers them.
type callSite struct {
	caller        *instance
	at            Point
	args, results []Value
	origin        int32
}

func (fl *flattener) call(site *callSite) {
	in := site.caller.At(site.at)
	callees := site.caller.callees[in]
	if in.Name != "" {
		fl.callDirect(site, callees[0].routine)
		return
	}
	address, after := site.args[0], fl.NewBlock()
	site.args = site.args[1:]
	for _, to := range callees {
		fl.Origin = site.origin
		fl.If(fl.Op(Eq, address, fl.Const(B64, to.address)), func() {
			fl.callDirect(site, to.routine)
			fl.Jump(after)
		})
	}
	fl.Origin = site.origin
	fl.Emit(Instr{Op: Trap, Aux: uint32(TrapBadCall)})
	fl.Block = after
}

func (fl *flattener) callDirect(site *callSite, to *routine) {
	if to.shared {
		fl.callSubroutine(site, to)
		return
	}
	var line *SourceLine
	if site.origin != NoOrigin {
		line = fl.Func.Origins[site.origin].Source
	}
	it := fl.newInstance(to, line)
	it.results = site.results
	fl.moveAll(fl.rename(it, to.Inputs), site.args)
	if len(site.args) == 0 && site.origin != NoOrigin {
		fl.Emit(fl.placeholder(fl.Register(B32), site.origin))
	}
	count(&fl.depth, 1, MaxCallDepth, "calls inside one another")
	fl.enter(it)
	fl.depth--
	fl.Block, fl.Origin = it.done, NoOrigin
}
