package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// analysis finds the shape of every value and which branches diverge. Each depends on the other.
type analysis struct {
	*divergence
	locals
	shapes           []*shape // by value; nil until first reached
	changedAt        []int
	visitedAt        []int
	hopeful          bool // see guess
	clock            int
	uniform, unknown *shape
}

func analyse(f *ssa.Func) *analysis { return newAnalysis(f).solve() }

func newAnalysis(f *ssa.Func) *analysis {
	n, uniform := f.ValueCount(), uniformShape()
	return &analysis{
		divergence: newDivergence(f), shapes: make([]*shape, n), changedAt: make([]int, n), visitedAt: make([]int, n),
		uniform: &uniform, unknown: &shape{}, locals: locals{len(f.Blocks), len(f.Blocks)},
	}
}

func (a *analysis) solve() *analysis {
	for before := -1; before != a.clock; {
		before = a.clock
		for _, b := range a.f.Blocks {
			for _, phi := range b.Phis {
				a.record(phi, a.phiShape(phi))
			}
			for _, v := range b.Values {
				if a.isStale(v) {
					a.record(v, a.valueShape(v))
				}
			}
			a.followLocalStores(b)
			if b.Cond != nil && !a.hopeful && !a.diverges[b.Index] && !a.of(b.Cond).Uniform() {
				a.diverge(b)
				a.clock++
			}
		}
	}
	return a
}

func (a *analysis) of(v *ssa.Value) *shape {
	if a.shapes[v.ID] == nil && v.Op == ssa.Const {
		s := constShape(v.Type, func(int) uint64 { return v.Aux })
		a.shapes[v.ID] = &s
	}
	return a.shapes[v.ID]
}

func (a *analysis) isStale(v *ssa.Value) bool {
	stale := a.shapes[v.ID] == nil || v.Op == ir.Load ||
		slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return a.changedAt[arg.ID] > a.visitedAt[v.ID] })
	a.visitedAt[v.ID] = a.clock
	return stale
}

func (a *analysis) record(v *ssa.Value, s shape) {
	if old := a.shapes[v.ID]; old != nil && *old == s {
		return
	}
	a.clock++
	a.changedAt[v.ID] = a.clock
	switch {
	case s.varying():
		a.shapes[v.ID] = a.unknown
	case s == *a.uniform:
		a.shapes[v.ID] = a.uniform
	default:
		a.shapes[v.ID] = new(s)
	}
}

// phiShape only ever loses knowledge, which ends the iteration.
func (a *analysis) phiShape(phi *ssa.Value) shape {
	if a.joins[phi.Block.Index] {
		return shape{}
	}
	s := *a.of(phi.Args[0])
	for _, other := range append(phi.Args[1:len(phi.Args):len(phi.Args)], phi) {
		if known := a.of(other); known != nil && *known != s {
			s = either(phi.Type, a.uniform, &s, known)
		}
	}
	return s
}

func (a *analysis) valueShape(v *ssa.Value) shape {
	if v.Op == ssa.Pick {
		return *a.uniform
	}
	if !v.Pure() {
		return a.uniformIf(a.effectIsUniform(v))
	}
	if a.hopeful {
		if usual, ok := a.hope(v); ok {
			return usual
		}
	}
	if slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return a.of(arg).varying() }) {
		return shape{}
	}
	switch {
	case v.Op == ssa.Spread:
		start := a.of(v.Args[0])
		return withLow(v.Type, *v.Layout, start.known, func(lane int) uint64 { return start.low[0] + v.Layout.Offset[lane] })
	case v.Op == ir.Select:
		return a.selectShape(v)
	case v.Op.IsInteger():
		return integerShape(v, a.of(v.Args[0]), a.of(v.Args[len(v.Args)-1]))
	}
	return a.uniformIf(!slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return !a.of(arg).Uniform() }))
}

func (a *analysis) uniformIf(uniform bool) shape {
	if uniform {
		return *a.uniform
	}
	return shape{}
}

func (a *analysis) selectShape(v *ssa.Value) shape {
	cond, x, y := a.of(v.Args[0]), a.of(v.Args[1]), a.of(v.Args[2])
	if !cond.isConst(ir.Pred) || !x.isConst(v.Type) || !y.isConst(v.Type) {
		return either(v.Type, cond, x, y)
	}
	return constShape(v.Type, func(lane int) uint64 {
		if cond.low[lane] != 0 {
			return x.low[lane]
		}
		return y.low[lane]
	})
}

func (a *analysis) effectIsUniform(v *ssa.Value) bool {
	switch v.Op {
	case ir.Load:
		return a.of(v.Args[0]).Uniform() && a.readsAlike(v)
	case ssa.Result:
		return a.of(v.Args[0]).Uniform()
	case ir.Shuffle, ir.Ballot, ir.Reduce:
		return !slices.ContainsFunc(v.Args[1:], func(arg *ssa.Value) bool { return !a.of(arg).Uniform() })
	case ssa.Attempt, ir.ActiveMask, ir.Barrier, ir.BarrierArrive, ir.BarrierWait:
		return true
	}
	return false
}
