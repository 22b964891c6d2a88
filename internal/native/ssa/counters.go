package ssa

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// StepOf returns what each pass of a loop adds to a phi of its header, or nil.
func StepOf(phi *Value) *Value {
	for i := 0; phi.Args[1].Op == ir.Add && i < 2; i++ {
		if phi.Args[1].Args[i] == phi {
			return phi.Args[1].Args[1-i]
		}
	}
	return nil
}

// narrowCounters gives a B32 phi to each B64 loop counter of which only one half matters: the high half of a shifted
// index, or the low half of a shared address.
func (f *Func) narrowCounters() {
	b := NewBuilder(f)
	b.Local = true
	whole := f.findWhole()
	for _, header := range f.Blocks {
		for i := 0; header.IsHeader() && i < len(header.Phis); i++ {
			wide := header.Phis[i]
			step := StepOf(wide)
			if step == nil || wide.Type != ir.B64 {
				continue
			}
			half, shift := func(v *Value) *Value { return b.Op(ir.Trunc, v) }, uint64(0)
			if hasEmptyLowHalf(step, maxSumDepth) && hasEmptyLowHalf(wide.Args[0], maxSumDepth) {
				half, shift = b.highHalf, 32
			} else if whole[wide] || step.Op != Const {
				continue
			}
			narrow := f.NewValue(Phi, ir.B32)
			b.Block = header.Preds[0]
			first := half(wide.Args[0])
			b.Block = header.Preds[1]
			narrow.Block, narrow.Args, header.Phis[i] = header, []*Value{first, b.Op(ir.Add, narrow, half(step))}, narrow

			rest := header.Values
			b.Block, header.Values = header, nil
			wide.Replace(b.Op(ir.Shl, b.Op(ir.ZExt, narrow), b.Const(ir.B32, shift)))
			header.Values = append(header.Values, rest...)
		}
	}
}

// findWhole returns the B64s whose high halves may matter.
func (f *Func) findWhole() map[*Value]bool {
	whole := map[*Value]bool{}
	keepsLow := func(v *Value) bool {
		return v.Op == Phi || v.Op == ir.Add || v.Op == ir.Sub || v.Op == ir.Mul || v.Op == ir.Shl
	}
	var work []*Value
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Op != ir.Trunc && !keepsLow(v) {
				work = append(work, v.Args...)
			}
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		if work = work[:len(work)-1]; v.Type == ir.B64 && !whole[v] {
			whole[v], work = true, append(work, v.Args...)
		}
	}
	return whole
}

// boundCounters gives an UpperBound to what grows in a loop with a known number of passes, such as one along a tile.
func (f *Func) boundCounters() (found bool) {
	for _, header := range f.Blocks {
		if !header.IsHeader() {
			continue
		}
		passes := f.mostPasses(header.Loop)
		for _, phi := range header.Phis {
			if step := StepOf(phi); passes > 0 && phi.Type == ir.B32 && step != nil && step.Op == Const {
				phi.SetBound(f.UpperBound(phi.Args[0]) + step.Aux*(passes-1))
				found = true
			}
		}
	}
	return found
}

// mostPasses bounds how often a loop runs if its latch counts up to a constant, or else returns 0.
func (f *Func) mostPasses(loop *Loop) uint64 {
	const farFromWrapping = math.MaxInt32 / 4
	test, repeatsIf := loop.Latch.Cond, loop.Latch.Succs[0] == loop.Header
	if test == nil || len(test.Args) != 2 || test.Args[1].Op != Const {
		return 0
	}
	for _, counter := range loop.Header.Phis {
		first, step, end := counter.Args[0], StepOf(counter), test.Args[1].Aux
		if counter.Type != ir.B32 || step == nil || step.Op != Const || test.Args[0] != counter && test.Args[0] != counter.Args[1] {
			continue
		}
		if test.Args[0] == counter {
			end += step.Aux
		}
		least := f.LowerBound(first)
		if least >= end || step.Aux == 0 || max(end, step.Aux, f.UpperBound(first)) > farFromWrapping {
			return 0
		}
		exact := first.Op == Const && (end-least)%step.Aux == 0
		if repeatsIf && (test.Op == ir.LtS || test.Op == ir.LtU) || exact && (test.Op == ir.Ne && repeatsIf || test.Op == ir.Eq && !repeatsIf) {
			return (end - least + step.Aux - 1) / step.Aux
		}
	}
	return 0
}
