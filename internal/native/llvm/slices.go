package llvm

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// slicer writes what some outputs of a run need, for some of their lanes.
type slicer struct {
	*generator
	run          *ssa.Slices
	first, lanes int
	needed       valueSet
	done         map[*ssa.Value]operand
}

// inSlices writes a run, as many sums and lanes at a time as the registers hold.
func (g *generator) inSlices(run *ssa.Slices) {
	lanes, groups := g.planSlices(run)
	parts := map[*ssa.Value][]operand{}
	for first := 0; first < g.plan.WarpSize; first += lanes {
		for _, group := range groups {
			g.do(`call void asm sideeffect "", "~{memory}"()`) // or LLVM would share loads between slices, through spills
			g.forget(0)
			s := slicer{g, run, first, lanes, neededFor(run, group...), map[*ssa.Value]operand{}}
			s.write()
			for _, v := range group {
				if part := s.done[v]; g.isInFrame(v) {
					g.store(part, g.atLane(g.slot(v), part.kind.element, long(int64(first))))
				} else {
					parts[v] = append(parts[v], part)
				}
			}
		}
	}
	g.forget(0)
	for _, v := range run.Outputs {
		if !g.isInFrame(v) {
			g.defined[v] = g.concatenate(parts[v])
		}
	}
}

func (s slicer) write() {
	loop := s.run.Loop
	if loop == nil {
		s.body()
		return
	}
	phis := slices.DeleteFunc(slices.Clone(loop.Phis), func(phi *ssa.Value) bool { return phi.Varying && !s.needed[phi] })
	edge := func(i int) (values []operand) {
		for _, phi := range phis {
			if phi.Varying {
				values = append(values, s.part(phi.Args[i]))
			} else {
				values = append(values, s.use(phi.Args[i]))
			}
		}
		return values
	}
	s.repeat(edge(0), func(carried []operand) ([]operand, operand) {
		for i, phi := range phis {
			if s.done[phi] = carried[i]; !phi.Varying {
				s.record(phi, carried[i])
			}
		}
		s.body()
		next, again := edge(1), s.use(loop.Cond)
		if loop.Succs[0] != loop.Loop.Latch {
			again = s.with("xor", again, 1)
		}
		if last := loop.Values[len(loop.Values)-1]; last.Op == ssa.Checkpoint {
			s.perform(last)
		}
		return next, again
	})
}

// body leaves each load until it is needed.
func (s slicer) body() {
	for _, v := range s.run.Values {
		switch {
		case !s.run.Inside[v]:
			s.generator.write(v)
		case s.needed[v] && v.Pure():
			s.part(v)
		}
	}
}

// part returns the slice's lanes of a value.
func (s slicer) part(v *ssa.Value) operand {
	if o, ok := s.done[v]; ok {
		return s.narrow(o)
	}
	switch {
	case !s.run.Inside[v]:
		s.done[v] = s.use(v)
	case v.Op == ssa.Result:
		load := v.Args[0]
		if _, ok := s.done[load]; !ok {
			s.done[load] = operand{}
			s.access(load, s.allLanes()[s.first:][:s.lanes])
		}
		s.done[v] = s.results[load][v.Aux]
	default:
		args := make([]operand, len(v.Args))
		for i, arg := range v.Args {
			args[i] = s.part(arg)
		}
		s.done[v] = s.floatOp(v.Op, v.Round, v.Type, args...)
	}
	s.done[v] = s.narrow(s.done[v])
	return s.done[v]
}

func (s slicer) narrow(o operand) operand {
	switch o.kind.lanes {
	case s.lanes:
		return o
	case 0:
		return s.broadcast(kind{o.kind.element, s.lanes}, o)
	}
	return s.permute(o, s.lanes, func(i int) int { return s.first + i })
}

// phisOf leaves out the phis of a loop in slices, each of which has its own.
func phisOf(b *ssa.Block) []*ssa.Value {
	if len(b.Values) > 0 && b.Values[0].Slices != nil && b.Values[0].Slices.Loop != nil {
		return nil
	}
	return b.Phis
}

// leaveSlices ends the block of such a loop, with a branch back that is never taken.
func (g *generator) leaveSlices(b *ssa.Block) {
	back, out := b.Loop.Latch, b.Succs[0]
	if out == back {
		out = b.Succs[1]
	}
	g.feedPhis(b, out)
	g.carryTo(labelOf(out))
	g.carryTo(labelOf(back))
	g.branch(constant(scalar(i1), 1), likely, labelOf(out), labelOf(back))
}
