package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Simplify applies replacements, folds, shares and hoists pure values, and removes what nothing needs.
func (f *Func) Simplify() {
	f.removeTrivialPhis()
	// Folding makes more phis trivial, and removing those lets more fold.
	for f.Rewrite(nil); f.removeTrivialPhis(); {
		f.Rewrite(nil)
	}
}

// Rewrite passes every value through a Builder again, after edit, if any, has changed its operands.
// For a phi, edit is called for each operand with the builder at the end of that operand's predecessor.
func (f *Func) Rewrite(edit func(b *Builder, user *Value, operand **Value)) {
	b := NewBuilder(f)
	for _, block := range f.Blocks {
		b.Block = block
		old := block.Values
		block.Values = make([]*Value, 0, len(old))
		for _, v := range old {
			if edit != nil {
				for place := range v.Operands() {
					edit(b, v, place)
				}
			}
			if v.Pure() {
				v.Replace(b.Like(v, v.Args...))
			} else {
				block.Append(v)
			}
		}
	}
	for _, block := range f.Blocks {
		for _, phi := range block.Phis {
			for i := 0; edit != nil && i < len(phi.Args); i++ {
				b.Block = block.Preds[i]
				edit(b, phi, &phi.Args[i])
			}
		}
	}
	f.RemoveDead()
}

func (f *Func) removeTrivialPhis() (removed bool) {
	for changed := true; changed; {
		changed = false
		for _, b := range f.Blocks {
			b.Phis = slices.DeleteFunc(b.Phis, func(phi *Value) bool {
				only := f.onlyInput(phi)
				if only != nil {
					phi.Replace(only)
					changed, removed = true, true
				}
				return only != nil
			})
		}
	}
	return removed
}

// onlyInput returns the value that can stand for phi, or nil.
func (f *Func) onlyInput(phi *Value) *Value {
	phi.update()
	var only *Value
	for _, arg := range phi.Args {
		switch {
		case arg == phi || arg == only || arg.Op == Undef:
		case only != nil:
			return nil
		default:
			only = arg
		}
	}
	switch {
	case only == nil:
		return f.Undef(phi.Type)
	case only.Block == nil || only.Block != phi.Block && only.Block.Dominates(phi.Block) && f.Visible(only, phi.Block):
		return only
	}
	return nil
}

// RemoveDead applies replacements, and removes what nothing needs.
func (f *Func) RemoveDead() {
	live := make([]bool, f.values)
	var work []*Value
	mark := func(v *Value) {
		if !live[v.ID] {
			live[v.ID] = true
			work = append(work, v)
		}
	}
	for _, b := range f.Blocks {
		for _, place := range []**Value{&b.Cond, &b.Unanimous[0], &b.Unanimous[1]} {
			if *place != nil {
				*place = (*place).Current()
				mark(*place)
			}
		}
		for _, v := range b.Values {
			if !v.Pure() && v.Op != Result && v.Op != Copy && (v.Op != ir.Shuffle || !f.Linear) {
				mark(v)
			}
		}
	}
	used := make([]bool, f.values)
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		v.update()
		for place := range v.Operands() {
			used[(*place).ID] = true
			mark(*place)
		}
	}
	dead := func(v *Value) bool { return !live[v.ID] }
	for _, b := range f.Blocks {
		b.Phis, b.Values = slices.DeleteFunc(b.Phis, dead), slices.DeleteFunc(b.Values, dead)
		for _, v := range b.Values {
			if v.Op == ir.Atomic && !used[v.ID] {
				v.Type = ir.Void
			}
		}
	}
}
