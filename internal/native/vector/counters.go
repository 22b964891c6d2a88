package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// countElements turns the pointers that serial loops advance back into indexes, whose test is a single comparison.
func countElements(f *ssa.Func) {
	b := ssa.NewBuilder(f)
	b.Local = true
	for _, header := range f.Blocks {
		if !header.IsHeader() || header.Only == nil {
			continue
		}
		counters, rest := map[[2]*ssa.Value]*ssa.Value{}, header.Values // by start and step
		header.Values = nil
		var pointers []*ssa.Value // what makes them again, in order: a later one may use an earlier one's offset
		for _, pointer := range header.Phis {
			step := ssa.StepOf(pointer)
			if pointer.Type != ir.B64 || step == nil || step.Op != ssa.Const {
				continue
			}
			array, term, offset := takeApart(pointer.Args[0])
			if term.Scale < 2 || int64(step.Aux)%int64(term.Scale) != 0 {
				continue
			}
			if b.Block = header.Preds[0]; term.Extend != ir.Invalid {
				term.Value = b.Op(term.Extend, term.Value)
			}
			key := [2]*ssa.Value{term.Value, b.Const(ir.B64, uint64(int64(step.Aux)/int64(term.Scale)))}
			if counters[key] == nil {
				b.Block, counters[key] = header.Preds[1], f.NewPhi(header, ir.B64, false)
				counters[key].Args = []*ssa.Value{key[0], b.Op(ir.Add, counters[key], key[1])}
				rest, header.Values = append(rest, header.Values...), nil // the header may be the latch
			}
			b.Block, header.Values = header, pointers
			replacement := b.WithConst(ir.Mul, counters[key], term.Scale)
			if array != nil {
				replacement = b.Op(ir.Add, array, replacement)
			}
			pointer.Replace(b.WithConst(ir.Add, replacement, offset))
			pointers, header.Values = header.Values, nil
		}
		header.Values = append(pointers, rest...)
	}
	f.Simplify()
}

// dropCheckpoints serves the serial loops that go along an array. They must leave it in the end, and so fail a test.
func dropCheckpoints(f *ssa.Func) {
	for _, b := range f.Blocks {
		if b.IsHeader() && contains(blocksOf(f, b.Loop), func(v *ssa.Value) bool { return goesAlong(v, b.Loop) }) {
			for _, inner := range blocksOf(f, b.Loop) {
				inner.Values = slices.DeleteFunc(inner.Values, func(v *ssa.Value) bool { return v.Op == ssa.Checkpoint && inner.Loop == b.Loop })
			}
		}
	}
}

func goesAlong(v *ssa.Value, loop *ssa.Loop) bool {
	if v.Op != ir.Load || !v.Address.InSerialLoop || len(v.Address.Starts) != 1 || !v.Block.Dominates(loop.Latch) {
		return false
	}
	counter := v.Address.Starts[0]
	if counter.Op != ssa.Phi || counter.Block != loop.Header || counter.Type != ir.B64 || len(counter.Args) != 2 {
		return false
	}
	step := ssa.StepOf(counter)
	return step != nil && step.Op == ssa.Const && step.Aux-1 < maxElement
}

// takeApart finds the array, if there is one, the term and the constant that a pointer is the sum of.
func takeApart(pointer *ssa.Value) (*ssa.Value, ssa.Term, uint64) {
	var array *ssa.Value
	rest, constant := withoutConstant(pointer)
	if i := slices.IndexFunc(rest.Args, isArray); rest.Op == ir.Add && i >= 0 {
		array, rest = rest.Args[i], rest.Args[1-i]
	}
	rest, more := withoutConstant(rest)
	return array, asTerm(rest), constant + more
}

func withoutConstant(v *ssa.Value) (*ssa.Value, uint64) {
	if v.Op == ir.Add && v.Args[1].Op == ssa.Const {
		return v.Args[0], v.Args[1].Aux
	}
	return v, 0
}
