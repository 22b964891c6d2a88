package vector

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// stepper estimates how much values grow in one pass of a loop or, with no loop, from one block to the next. It
// ignores wrapping and clamps, so its answers serve only as hints.
type stepper struct {
	*ssa.Builder
	loop  *ssa.Loop
	steps map[*ssa.Value]*ssa.Value
	left  int // how many more values it may visit for this answer
}

// maxVisits bounds the work for one answer, since every access of a loop may lead back through all of it.
const maxVisits = 256

func newStepper(b *ssa.Builder, loop *ssa.Loop) *stepper {
	return &stepper{Builder: b, loop: loop, steps: map[*ssa.Value]*ssa.Value{}}
}

// measuring returns a stepper whose steps are to be looked at, and not used.
func measuring(f *ssa.Func, loop *ssa.Loop) *stepper {
	b := ssa.NewBuilder(f)
	b.Block, b.Local = &ssa.Block{}, true
	return newStepper(b, loop)
}

// of builds the step of v, or returns nil if there is no telling.
func (s *stepper) of(v *ssa.Value) *ssa.Value {
	s.left = maxVisits
	return s.visit(v)
}

func (s *stepper) visit(v *ssa.Value) *ssa.Value {
	step, ok := s.steps[v]
	if !ok {
		step = s.find(v)
		s.steps[v] = step
	}
	return step
}

func (s *stepper) find(v *ssa.Value) *ssa.Value {
	zero := s.Const(v.Type, 0)
	switch s.left--; {
	case v.Block == nil || !s.loop.Contains(v.Block):
		return zero
	case s.left < 0:
		return nil
	case v.Op == ir.Special && ir.SpecialKind(v.Aux) == ir.BlockX && s.loop == nil:
		return s.Const(v.Type, 1)
	case v.Op == ssa.Phi && v.Block.IsHeader() && v.Block.Loop == s.loop:
		return s.increment(v.Args[1], v)
	case v.Op == ssa.Phi:
		return s.visit(v.Args[0])
	case !v.Pure():
		return nil
	}
	var moving []int
	for i, arg := range v.Args {
		switch step := s.visit(arg); {
		case v.Op == ir.Select && i == 0:
		case step == nil:
			return nil
		case !step.IsConst(0):
			moving = append(moving, i)
		}
	}
	if len(moving) == 0 {
		return zero
	}
	return s.through(v, moving)
}

// through returns the step of v, given which of its operands have one.
func (s *stepper) through(v *ssa.Value, moving []int) *ssa.Value {
	first := s.visit(v.Args[moving[0]])
	switch v.Op {
	case ir.Add, ir.Sub:
		return s.Op(v.Op, s.visit(v.Args[0]), s.visit(v.Args[1]))
	case ir.Mul, ir.Shl:
		if len(moving) == 1 && (v.Op == ir.Mul || moving[0] == 0) {
			if factor := s.fixed(v.Args[1-moving[0]]); factor != nil {
				return s.Op(v.Op, first, factor)
			}
		}
	case ir.ZExt, ir.SExt:
		return s.Op(ir.SExt, first)
	case ir.Trunc:
		return s.Op(ir.Trunc, first)
	case ir.Or, ir.Select, ir.MinU, ir.MinS, ir.MaxU, ir.MaxS, ssa.Spread, ssa.LaneOf:
		return first
	}
	return nil
}

// increment returns what has been added to phi to make v.
func (s *stepper) increment(v, phi *ssa.Value) *ssa.Value {
	if s.left--; v == phi {
		return s.Const(v.Type, 0)
	}
	for i := 0; v.Op == ir.Add && s.left >= 0 && i < 2; i++ {
		if amount := s.fixed(v.Args[1-i]); amount != nil {
			if rest := s.increment(v.Args[i], phi); rest != nil {
				return s.Op(ir.Add, rest, amount)
			}
			return nil
		}
	}
	return nil
}

// maxFixed is how deep an expression is followed to see that it does not change.
const maxFixed = 6

// fixed returns a copy that can be used here of a scalar that the loop does not change, or nil.
func (s *stepper) fixed(v *ssa.Value) *ssa.Value { return s.copyOf(v, maxFixed) }

func (s *stepper) copyOf(v *ssa.Value, depth int) *ssa.Value {
	switch {
	case v.Varying:
		return nil
	case v.Block == nil || s.loop != nil && !s.loop.Contains(v.Block):
		return v
	case !v.Pure() || depth == 0:
		return nil
	}
	args := make([]*ssa.Value, len(v.Args))
	for i, arg := range v.Args {
		if args[i] = s.copyOf(arg, depth-1); args[i] == nil {
			return nil
		}
	}
	return s.Like(v, args...)
}
