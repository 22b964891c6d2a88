package ir

import (
	"slices"
)

// subroutine is the one copy of a function that is not inlined.
type subroutine struct {
	*instance
	entry   *Block
	returns []*Block // by call site
}

// stackAlign is the alignment that the stack pointer keeps.
const stackAlign = 8

func (fl *flattener) startStack() {
	f := fl.Func
	f.LocalSize, f.LocalAlign = uint32(alignUp(uint64(f.LocalSize), stackAlign)), max(f.LocalAlign, stackAlign)
	fl.stack = fl.Op(Move, fl.Const(B32, uint64(f.LocalSize)))
}

// reserve takes size bytes of stack and returns their address. It works in 64 bits, where no size wraps.
func (fl *flattener) reserve(size Value, align uint32) Value {
	roundUp := func(x Value, align uint64) Value {
		return fl.Op(And, fl.Op(Add, x, fl.Const(B64, align-1)), fl.Const(B64, -align))
	}
	start := fl.Op(ZExt, fl.stack)
	if align > stackAlign {
		start = roundUp(start, uint64(align))
	}
	end := fl.Op(Add, start, roundUp(fl.Op(ZExt, size), stackAlign))
	fl.If(fl.Op(LtU, fl.Op(ZExt, fl.Special(LocalLimit)), end), func() {
		fl.Emit(Instr{Op: Trap, Aux: uint32(TrapStackOverflow)})
	})
	fl.Move(fl.stack, fl.Op(Trunc, end))
	return fl.Op(Trunc, start)
}

func (fl *flattener) subroutine(r *routine) *subroutine {
	if fl.subroutines[r.number] == nil {
		s := &subroutine{entry: fl.NewBlock(), instance: fl.newInstance(r, nil)}
		s.results = fl.passing(r.Outputs)
		fl.subroutines[r.number], fl.called = s, append(fl.called, s)
	}
	return fl.subroutines[r.number]
}

func (fl *flattener) finishSubroutines() {
	for i := 0; i < len(fl.called); i++ { // a body may call more
		s := fl.called[i]
		fl.Block, fl.Origin = s.entry, NoOrigin
		fl.moveAll(fl.rename(s.instance, s.Inputs), fl.passing(s.typesOf(s.Inputs)))
		fl.enter(s.instance)
	}
	fl.Origin = NoOrigin
	for _, s := range fl.called {
		fl.Block = s.done
		fl.dispatch(s.returnSite, 0, s.returns)
	}
}

func (fl *flattener) callSubroutine(site *callSite, to *routine) {
	s := fl.subroutine(to)
	var saved []Value
	if to.component == site.caller.component { // the caller may run again before this returns
		saved = fl.keptAcross(site)
		fl.push(saved)
	}
	fl.moveAll(fl.passing(to.typesOf(to.Inputs)), site.args)
	fl.Move(s.returnSite, fl.Const(B32, uint64(len(s.returns))))
	fl.Jump(s.entry)

	fl.Block, fl.Origin = fl.NewBlock(), NoOrigin
	s.returns = append(s.returns, fl.Block)
	fl.pop(saved)
	fl.moveAll(site.results, s.results)
}

// keptAcross returns the registers that a recursive caller needs after a call, widest first.
func (fl *flattener) keptAcross(site *callSite) []Value {
	it := site.caller
	kept := fl.rename(it, it.liveAfter(site.at))
	kept = append(kept, it.returnSite, it.frameStart, it.callerStack)
	kept = slices.DeleteFunc(kept, func(v Value) bool { return v == noValue || slices.Contains(site.results, v) })
	slices.SortStableFunc(kept, func(a, b Value) int { return int(fl.Func.TypeOf(b)) - int(fl.Func.TypeOf(a)) })
	return kept
}

// liveAfter returns the registers live just after a call. One walk serves all the calls of a block.
func (r *routine) liveAfter(call Point) []Value {
	after := Point{call.Block, call.Instr + 1}
	if _, known := r.kept[after]; !known {
		r.kept = r.liveness().AtEach(call.Block, func(p Point) bool { return p.Instr > 0 && r.At(Point{p.Block, p.Instr - 1}).Op == Call })
	}
	return r.kept[after]
}

// slots lays out registers, widest first, and returns their total size as a constant.
func (fl *flattener) slots(registers []Value) ([]Access, Value) {
	slots, end := make([]Access, len(registers)), int64(0)
	for i, v := range registers {
		slots[i] = Access{Space: Local, Size: uint8(max(fl.Func.TypeOf(v).Bits(), 32) / 8), Offset: end}
		end += int64(slots[i].Size)
	}
	return slots, fl.Const(B32, alignUp(uint64(end), stackAlign))
}

func (fl *flattener) push(registers []Value) {
	slots, size := fl.slots(registers)
	start := fl.reserve(size, stackAlign)
	for i, v := range registers {
		if fl.Func.TypeOf(v) == Pred {
			v = fl.Op(Select, v, fl.Const(B32, 1), fl.Const(B32, 0))
		}
		fl.Emit(Instr{Op: Store, Mem: slots[i], Args: []Value{start, v}})
	}
}

func (fl *flattener) pop(registers []Value) {
	if len(registers) == 0 {
		return
	}
	slots, size := fl.slots(registers)
	fl.Move(fl.stack, fl.Op(Sub, fl.stack, size))
	for i, v := range registers {
		load := Instr{Op: Load, Mem: slots[i], Dst: []Value{v}, Args: []Value{fl.stack}}
		if fl.Func.TypeOf(v) == Pred {
			fl.Move(v, fl.Op(Ne, fl.Define(B32, load), fl.Const(B32, 0)))
		} else {
			fl.Emit(load)
		}
	}
}
