package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// isLazy reports whether v is cheaper to compute in each block that uses it than to keep.
func isLazy(v *ssa.Value) bool {
	return v.Lazy || v.Op == ssa.Spread || v.Op == ssa.Expand || v.Op == ssa.Param || v.Op == ir.Special || v.Op == ir.Symbol ||
		v.Op == ssa.Row || v.Op == ssa.Width || v.Op == ssa.LaneBit
}

// innerOperand returns an operand of v's operand that v may be written from instead, or nil. It must last until v, so
// it counts as a use there, and has no Home that another value may have taken.
func innerOperand(v *ssa.Value) (inner *ssa.Value) {
	switch {
	case !v.Varying || v.Type != ir.B32:
	case v.Op == ir.FToS:
		inner, _ = unprepared(v.Args[0])
	case v.Op == ir.Select:
		_, inner = testedBit(v.Args[0])
	}
	if inner == nil || inner.Home != nil {
		return nil
	}
	return inner
}

// spillFinder finds the values that are live while their warp is suspended. They are kept in the warp's frame.
type spillFinder struct {
	spilled        map[*ssa.Value]bool
	suspendsBefore map[*ssa.Value]int // in the value's own block
	suspendsIn     []int              // by block
	liveOut        map[liveness]bool
}

type liveness struct{ value, block int }

func findSpills(f *ssa.Func) map[*ssa.Value]bool {
	s := spillFinder{map[*ssa.Value]bool{}, map[*ssa.Value]int{}, make([]int, len(f.Blocks)), map[liveness]bool{}}
	total := 0
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Suspends() {
				s.suspendsIn[b.Index]++
				total++
			}
			if v.Op == ssa.Pick {
				s.spilled[v.Args[0]] = true
			}
			s.suspendsBefore[v] = s.suspendsIn[b.Index]
		}
	}
	if total == 0 {
		return s.spilled
	}
	for _, b := range f.Blocks {
		for _, phi := range b.Phis {
			for i, arg := range phi.Args {
				s.use(arg, b.Preds[i], s.suspendsIn[b.Preds[i].Index])
			}
		}
		suspends := 0
		for _, v := range b.Values {
			if !isLazy(v) {
				s.useOperands(v, b, suspends)
			}
			suspends = s.suspendsBefore[v]
		}
		if b.Cond != nil {
			s.use(b.Cond, b, suspends)
		}
	}
	return s.spilled
}

func (s *spillFinder) useOperands(v *ssa.Value, b *ssa.Block, suspends int) {
	for place := range v.Operands() {
		s.use(*place, b, suspends)
	}
	if inner := innerOperand(v); inner != nil {
		s.use(inner, b, suspends)
	}
}

// use notes a use of v in b, after that many of b's suspensions.
func (s *spillFinder) use(v *ssa.Value, b *ssa.Block, suspends int) {
	switch {
	case v.Block == nil || s.spilled[v]:
	case isLazy(v):
		s.useOperands(v, b, suspends)
	case v.Block == b:
		s.spilled[v] = suspends > s.suspendsBefore[v]
	case suspends > 0:
		s.spilled[v] = true
	default:
		for _, p := range b.Preds {
			if here := (liveness{v.ID, p.Index}); !s.liveOut[here] {
				s.liveOut[here] = true
				s.use(v, p, s.suspendsIn[p.Index])
			}
		}
	}
}

// frame lays out a warp's spilled values round the abi.Warp in its middle: vectors up from there, and scalars down.
type frame struct {
	offsets      map[int]int64 // by ID
	above, below int64
}

func newFrame() frame { return frame{offsets: map[int]int64{}, above: 64} }

func (f *frame) offsetOf(id int, k kind) int64 {
	offset, ok := f.offsets[id]
	if ok {
		return offset
	}
	if size := int64(k.lanes) * int64(k.bits()) / 8; size > 8 {
		offset = f.above
		f.above += size
	} else {
		f.below += 8
		offset = -f.below
	}
	f.offsets[id] = offset
	return offset
}

// middle returns the offset of the frame's middle, and size that of its end.
func (f *frame) middle() int64 { return (f.below + 63) &^ 63 }
func (f *frame) size() int64   { return f.middle() + f.above }
