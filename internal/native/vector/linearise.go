package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// lineariser rebuilds a function to follow a schedule, with a scalar mask of lanes in place of divergent control.
type lineariser struct {
	*ssa.Builder
	schedule *schedule
	handover handover
	old      []*ssa.Block
	entries  []*ssa.Block // where each old block now starts, then the end of the warp
	laid     []*ssa.Block

	present  *ssa.Value     // the lanes that have threads
	lanes    []*ssa.Value   // by old block, as far as known
	arrived  []ssa.Variable // by old block: the lanes sent to it since it last ran
	incoming map[*ssa.Value]ssa.Variable
	copies   map[*ssa.Value]*ssa.Value
}

func linearise(f *ssa.Func, s *schedule, h handover) {
	l := &lineariser{
		Builder: ssa.NewBuilder(f), schedule: s, handover: h, old: f.Blocks,
		lanes: make([]*ssa.Value, len(f.Blocks)), incoming: map[*ssa.Value]ssa.Variable{}, copies: map[*ssa.Value]*ssa.Value{},
	}
	l.Local = true
	for _, b := range l.old {
		l.entries = append(l.entries, &ssa.Block{})
		l.arrived = append(l.arrived, f.NewVariable(f.NoLanes(), false))
		for _, phi := range b.Phis {
			l.incoming[phi] = f.NewVariable(f.Undef(phi.Type), phi.Varying)
		}
	}
	l.entries = append(l.entries, &ssa.Block{})
	for _, b := range l.old {
		l.enter(b)
		l.body(b)
		l.exit(b)
	}
	l.start(l.entries[len(l.old)])
	f.Blocks, f.Linear = l.laid, true
	f.Link()
	f.Promote()
	f.RemoveDead() // or a value that has moved would be found again where it was
	f.Simplify()
}

func (l *lineariser) start(b *ssa.Block) {
	l.Block, l.laid = b, append(l.laid, b)
}

// next returns where the warp goes when lanes may be at targets.
func (l *lineariser) next(targets blockSet) *ssa.Block {
	if len(targets) == 0 {
		return l.entries[len(l.old)]
	}
	return l.entries[targets[0]]
}

// branch ends the block. It goes on in a new one, which is taken unless cond holds.
func (l *lineariser) branch(cond *ssa.Value, to *ssa.Block) {
	rest := &ssa.Block{}
	l.Block.Cond, l.Block.Succs = cond, []*ssa.Block{to, rest}
	l.start(rest)
}

func (l *lineariser) enter(b *ssa.Block) {
	i := b.Index
	l.start(l.entries[i])
	switch same := l.schedule.sameLanes[i]; {
	case i == 0:
		l.present = l.presentLanes()
		l.lanes[i] = l.present
	case same != nil:
		l.lanes[i] = l.lanes[same.Index]
	case l.lanes[i] == nil:
		l.lanes[i] = l.Get(l.Block, l.arrived[i])
		l.Set(l.Block, l.arrived[i], l.NoLanes())
	}
	// Clearing each variable as it is read keeps it from living round an outer loop.
	for _, phi := range b.Phis {
		phi.Replace(l.Get(l.Block, l.incoming[phi]))
		l.Set(l.Block, l.incoming[phi], l.Undef(phi.Type))
	}
	if l.schedule.mayBeEmpty[i] && !l.schedule.mayRunEmpty(b) {
		l.branch(l.WithConst(ir.Eq, l.lanes[i], 0), l.next(l.schedule.waiting[i]))
		l.Block.Cold = b.Cold
	}
}

func (l *lineariser) presentLanes() *ssa.Value {
	all, size := l.AllLanes(), uint64(l.WarpSize)
	if l.Strip > 0 && uint64(l.Shape.X)%size != 0 {
		reach := l.WithConst(ir.Mul, l.WithConst(ir.Add, l.Warp(), 1), size)
		over := l.Op(ir.Sub, reach, l.Like(&ssa.Value{Op: ssa.Width, Type: ir.B32}))
		return l.Op(ir.ShrU, all, l.WithConst(ir.And, l.WithConst(ir.MaxS, over, 0), size-1))
	}
	if l.Pitch > 0 {
		all = l.paddedLanes()
	}
	inLast := l.Lanes() % l.WarpSize
	if inLast == 0 {
		return all
	}
	isLast := l.WithConst(ir.Eq, l.Warp(), uint64(l.Warps()-1))
	return l.Op(ir.Select, isLast, l.WithConst(ir.And, all, lowBits(uint(inLast))), all)
}

func (l *lineariser) body(b *ssa.Block) {
	lanes := l.lanes[b.Index]
	if b.Only != nil {
		lanes = b.Only.Args[0].Current()
	}
	var state *ssa.Value
	for _, v := range b.Values {
		switch {
		case v.Op == ssa.State:
			state = v
			if l.handover.waits[v.At] {
				l.leaveIf(l.WithConst(ir.Ne, l.effect(ssa.Left, ir.B32), 0), b, state)
			}
		case v.Op == ir.ActiveMask:
			v.Replace(lanes)
		case v.Op == ssa.OnlyLanes:
		case v.Pure() || v.Op == ssa.Result || v.Op == ssa.Copy:
			l.Block.Append(v)
		default:
			if l.handover.unmatched[v.At] {
				l.leaveIf(l.lacksMembers(v, lanes), b, state)
			}
			l.masked(v, lanes)
			if l.handover.resumes[v.At] {
				l.leaveIf(l.effect(ssa.Evicting, ir.Pred), b, state)
			}
		}
	}
	if b.Loop != nil && b.Loop.Latch == b && !b.Loop.IsOverLanes() {
		check := l.effect(ssa.Checkpoint, ir.Void)
		check.Mask = lanes
		check.At = ir.Point{Block: int32(b.Source), Instr: int32(len(l.Kernel.Blocks[b.Source].Instrs) - 1)}
	}
}

func (l *lineariser) effect(op ir.Op, t ir.Type, args ...*ssa.Value) *ssa.Value {
	return l.Block.Append(l.NewValue(op, t, args...))
}

// masked adds an operation for these lanes. Those that only count predicates become arithmetic on masks.
func (l *lineariser) masked(v, lanes *ssa.Value) {
	holding := func(pred *ssa.Value) *ssa.Value { return l.Op(ir.And, l.Op(ssa.Bits, pred), lanes) }
	switch {
	case v.Op == ir.WarpSync:
		return
	case v.Op == ir.Yield:
		v.Args = []*ssa.Value{l.Const(ir.B32, 0)}
		if l.handover.holds[v.At] {
			v.Args[0] = l.Op(ir.And, l.present, l.Not(lanes))
		}
	case v.Op == ir.Ballot:
		v.Replace(l.Op(ir.And, holding(v.Args[0]), v.Args[1]))
		return
	case v.Op == ir.BarrierArrive || v.Op == ir.Barrier && len(v.Args) > 0:
		vote := &v.Args[len(v.Args)-1]
		*vote = l.Op(ir.Popcount, holding(*vote))
	}
	v.Mask = lanes
	l.Block.Append(v)
}

func (l *lineariser) lacksMembers(collective, lanes *ssa.Value) *ssa.Value {
	missing := l.Op(ir.And, l.present, l.Not(lanes))
	if members := membersOf(collective); members != nil {
		missing = l.Op(ir.And, missing, members)
	}
	lacking := l.Op(ssa.Bits, l.WithConst(ir.Ne, missing, 0))
	return l.WithConst(ir.Ne, l.Op(ir.And, lacking, lanes), 0)
}

// leaveIf hands b's lanes to the interpreter under cond, and moves on to the lanes that wait elsewhere.
func (l *lineariser) leaveIf(cond *ssa.Value, b *ssa.Block, state *ssa.Value) {
	rest := &ssa.Block{}
	l.branch(l.Not(cond), rest)
	leave := l.effect(ssa.Leave, ir.Void, slices.Clone(state.Args)...)
	leave.At, leave.Mask = state.At, l.lanes[b.Index]
	l.Block.Cold, l.Block.Succs = true, []*ssa.Block{l.next(l.schedule.waiting[b.Index])}
	l.start(rest)
}

func (l *lineariser) exit(b *ssa.Block) {
	lanes := l.lanes[b.Index]
	switch {
	case len(b.Succs) == 0:
		l.Block.Succs = []*ssa.Block{l.next(nil)}
	case l.schedule.diverges[b.Index]:
		taken := l.takenLanes(b)
		parts := []*ssa.Value{l.Op(ir.And, lanes, taken), l.Op(ir.And, lanes, l.Not(taken))}
		for i, to := range b.Succs {
			if b.Loop.Contains(to) || len(to.Phis) == 0 || l.MaskRegisters && vectorWords(to.Phis) <= maxUnguarded {
				l.send(b, to, parts[i])
				continue
			}
			// In most iterations no lane leaves, and then nothing need be merged.
			rest := &ssa.Block{}
			l.branch(l.WithConst(ir.Eq, parts[i], 0), rest)
			l.send(b, to, parts[i])
			l.Block.Succs = []*ssa.Block{rest}
			l.start(rest)
		}
		if back := slices.IndexFunc(b.Succs, func(to *ssa.Block) bool { return to.Index <= b.Index }); back >= 0 {
			l.branch(l.WithConst(ir.Ne, parts[back], 0), l.entries[b.Succs[back].Index])
		}
		l.Block.Succs = []*ssa.Block{l.next(l.schedule.after(b, b.Succs...))}
	case len(b.Succs) == 1:
		l.jump(b, b.Succs[0])
	default:
		// Each edge gets a block, and the one that stays in the loop comes first so that the loop stays in one piece.
		edges := []*ssa.Block{{Cold: b.Succs[0].Cold}, {Cold: b.Succs[1].Cold}}
		l.Block.Cond, l.Block.Succs = b.Cond, edges
		first := 0
		if b.Succs[1].Index <= b.Index {
			first = 1
		}
		for _, i := range []int{first, 1 - first} {
			l.start(edges[i])
			l.jump(b, b.Succs[i])
		}
	}
}

// jump sends all of from's lanes along one edge.
func (l *lineariser) jump(from, to *ssa.Block) {
	l.send(from, to, l.lanes[from.Index])
	next := l.entries[to.Index]
	if to.Index > from.Index {
		next = l.next(l.schedule.after(from, to))
	}
	l.Block.Succs = []*ssa.Block{next}
}

// send records that lanes take an edge, and what they bring to its phis.
func (l *lineariser) send(from, to *ssa.Block, lanes *ssa.Value) {
	leavesLoop := !from.Loop.Contains(to)
	switch {
	case l.schedule.sameLanes[to.Index] != nil:
	case len(to.Preds) == 1 && !leavesLoop && l.schedule.diverges[from.Index]:
		l.lanes[to.Index] = lanes
	default:
		l.Set(l.Block, l.arrived[to.Index], l.Op(ir.Or, l.Get(l.Block, l.arrived[to.Index]), lanes))
	}
	edge := slices.Index(to.Preds, from)
	for _, phi := range to.Phis {
		value, x := phi.Args[edge].Current(), l.incoming[phi]
		switch {
		case l.schedule.joins[to.Index]:
			value = l.Op(ir.Select, l.Op(ssa.Expand, among(lanes, l.lanes[anchor(to).Index])), value, l.Get(l.Block, x))
		case leavesLoop && value.Block != nil:
			// If it has to be spilled, this has it spilled once, after the loop.
			value = l.effect(ssa.Copy, value.Type, value)
			value.Varying = phi.Varying
		}
		l.Set(l.Block, x, value)
	}
}

// among returns a mask that agrees with lanes on the lanes of all, and is cheaper if it can be.
func among(lanes, all *ssa.Value) *ssa.Value {
	if lanes.Op == ir.And {
		if i := slices.Index(lanes.Args, all); i >= 0 {
			return lanes.Args[1-i]
		}
	}
	return lanes
}
