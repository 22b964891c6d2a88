package ssa

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// boundCounters gives an UpperBound to what grows in a loop with a known number of passes, such as one along a tile.
func (f *Func) boundCounters() {
	for _, header := range f.Blocks {
		if !header.IsHeader() {
			continue
		}
		passes := mostPasses(header.Loop)
		for _, phi := range header.Phis {
			if step := StepOf(phi); passes > 0 && phi.Type == ir.B32 && step != nil && step.Op == Const {
				phi.SetBound(f.UpperBound(phi.Args[0]) + step.Aux*(passes-1))
			}
		}
	}
}

// mostPasses returns how often a loop runs if its latch counts from one constant up to another, or else 0.
func mostPasses(loop *Loop) uint64 {
	test, repeatsIf := loop.Latch.Cond, loop.Latch.Succs[0] == loop.Header
	if test == nil || len(test.Args) != 2 || test.Args[1].Op != Const {
		return 0
	}
	for _, counter := range loop.Header.Phis {
		first, step := counter.Args[0], StepOf(counter)
		if test.Args[0] != counter.Args[1] || first.Op != Const || step == nil || step.Op != Const {
			continue
		}
		end := test.Args[1].Aux
		if first.Aux >= end || step.Aux == 0 || max(end, step.Aux) > math.MaxInt32/2 {
			return 0
		}
		exact := (end-first.Aux)%step.Aux == 0
		if repeatsIf && (test.Op == ir.LtS || test.Op == ir.LtU) || exact && (test.Op == ir.Ne && repeatsIf || test.Op == ir.Eq && !repeatsIf) {
			return (end - first.Aux + step.Aux - 1) / step.Aux
		}
	}
	return 0
}
