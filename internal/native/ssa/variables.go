package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Variable is something that a pass may assign many times, until Promote.
type Variable int

type variable struct {
	initial *Value
	varying bool
	setIn   []int // block indexes, ascending
}

// NewVariable adds a variable that holds initial on entry.
func (f *Func) NewVariable(initial *Value, varying bool) Variable {
	f.variables = append(f.variables, variable{initial: initial, varying: varying})
	return Variable(len(f.variables) - 1)
}

// Get reads x at the end of b.
func (f *Func) Get(b *Block, x Variable) *Value {
	v := f.NewValue(Get, f.variables[x].initial.Type)
	v.Aux, v.Varying = uint64(x), f.variables[x].varying
	return b.Append(v)
}

// Set writes x at the end of b.
func (f *Func) Set(b *Block, x Variable, to *Value) {
	b.Append(f.NewValue(Set, ir.Void, to)).Aux = uint64(x)
}

type place struct {
	block int
	x     Variable
}

type promoter struct {
	*Func
	atEnd, atStart map[place]*Value
}

// Promote replaces variables with phis. The function must be linked.
func (f *Func) Promote() {
	p := promoter{f, map[place]*Value{}, map[place]*Value{}}
	var incoming []*Value
	for _, b := range f.Blocks {
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool {
			here := place{b.Index, Variable(v.Aux)}
			switch v.Op {
			case Set:
				if p.atEnd[here] == nil {
					f.variables[here.x].setIn = append(f.variables[here.x].setIn, b.Index)
				}
				p.atEnd[here] = v.Args[0]
			case Get:
				if local := p.atEnd[here]; local != nil {
					v.Replace(local)
				} else {
					incoming = append(incoming, v)
				}
			default:
				return false
			}
			return true
		})
	}
	for _, v := range incoming {
		v.Replace(p.start(v.Block, Variable(v.Aux)))
	}
	f.variables = nil
}

func (p promoter) end(b *Block, x Variable) *Value {
	if v := p.atEnd[place{b.Index, x}]; v != nil {
		return v
	}
	return p.start(b, x)
}

func (p promoter) start(b *Block, x Variable) *Value {
	here, info := place{b.Index, x}, &p.variables[x]
	if b.Idom == nil || !info.maySetBefore(b) {
		return info.initial
	}
	if p.atStart[here] == nil && (len(b.Preds) == 1 || !info.setOnTheWayTo(b)) {
		if v := p.end(b.Idom, x).Current(); p.Visible(v, b) {
			p.atStart[here] = v
		}
	}
	if v := p.atStart[here]; v != nil {
		return v
	}
	phi := p.NewPhi(b, info.initial.Type, info.varying)
	p.atStart[here] = phi
	for _, pred := range b.Preds {
		phi.Args = append(phi.Args, p.end(pred, x))
	}
	return phi
}

// setOnTheWayTo reports whether a path from b's dominator to b might set x. Such paths stay between them in order.
func (x *variable) setOnTheWayTo(b *Block) bool {
	last := b.Index - 1
	if b.IsHeader() {
		last = b.Loop.Latch.Index
	}
	i, _ := slices.BinarySearch(x.setIn, b.Idom.Index+1)
	return i < len(x.setIn) && x.setIn[i] <= last
}

// maySetBefore saves each of a long function's many variables a walk back to its entry.
func (x *variable) maySetBefore(b *Block) bool {
	last := b.Index - 1
	for loop := b.Loop; loop != nil; loop = loop.Parent {
		last = loop.Latch.Index
	}
	return len(x.setIn) > 0 && x.setIn[0] <= last
}
