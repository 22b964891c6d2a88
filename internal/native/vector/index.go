package vector

import (
	"math"
	"math/bits"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// planIndex supposes that scattered lanes are at small, positive indexes from a scalar, and guards that. The greatest
// index then bounds them all, and a loop that moves only the scalar finds it once.
func (s *scalariser) planIndex(v *ssa.Value, a *ssa.Address) *ssa.Indexed {
	switch space := v.Instr.Mem.Space; {
	case len(a.Terms) == 0 || space > ir.Shared || a.Layout != nil && (a.Agreeing == nil || space != ir.Shared):
		return nil
	case space == ir.Shared:
		return s.sharedIndex(a, Alignment(v))
	case !a.Aligned || slices.ContainsFunc(a.Terms, func(t ssa.Term) bool {
		return t.Scale-1 >= MaxScale || t.Extend == ir.Invalid && t.Scale == 1 && a.Base.Op == ssa.Const // which is a whole pointer
	}):
		return nil
	}
	x := &ssa.Indexed{Index: s.Const(ir.B32, 0), Reach: s.Const(ir.B64, 0), Guard: s.Const(ir.Pred, 1), Offset: a.Offset}
	for _, t := range a.Terms {
		for by := t.Scale; by != 0; {
			x.Scale, by = by, x.Scale%by
		}
	}
	limit := int64(math.MaxInt32)
	for _, t := range a.Terms {
		limit = min(limit, math.MaxInt32-s.addTerm(x, t))
	}
	x.Guard = s.Op(ir.And, x.Guard, s.WithConst(ir.LeU, x.Reach, uint64(limit)))
	return x
}

// These bound what is worth its time to compile.
const (
	maxIndexed = 64   // such tests: a kernel with more keeps those in its loops
	maxInLine  = 1024 // lanes of accesses with code for each, which is nearly twice as quick as a helper
	maxInRuns  = 16   // loads with a loop over their runs
)

// rationIndexed picks those accesses.
func rationIndexed(f *ssa.Func) {
	all := valuesIn(f, func(v *ssa.Value) bool { return v.Address != nil && v.Address.Indexed != nil })
	slices.SortStableFunc(all, innermostFirst)
	tests, inLine := count(all, func(v *ssa.Value) bool { return !v.Address.Bounded }), 0
	for _, v := range all {
		switch a := v.Address; {
		case v.Block.Cold, tests > maxIndexed && !a.Bounded && v.Block.Loop == nil:
			a.Indexed = nil
		case inLine*f.WarpSize < maxInLine && a.Unless == nil &&
			(v.Op == ir.Load && Elements(v) == 1 || v.Op == ir.Atomic && v.Instr.Mem.Space == ir.Shared && v.Type == ir.Void):
			a.InLine = true
			inLine++
		}
	}
}

// rationRuns picks the loads that try a guess again for each run of lanes.
func rationRuns(f *ssa.Func) {
	all := valuesIn(f, func(v *ssa.Value) bool {
		a := v.Address
		return v.Op == ir.Load && v.Varying && !v.Block.Cold && a.Agreeing != nil && a.Layout.Groups == 1 && v.Instr.Mem.Space <= ir.Shared &&
			v.Instr.Mem.Order == ir.Weak && len(a.Terms) == 1 && a.Terms[0].Value.Type == ir.B32 && a.Terms[0].Scale-1 < MaxScale && !a.Irregular
	})
	slices.SortStableFunc(all, innermostFirst)
	for _, v := range all[:min(len(all), maxInRuns)] {
		v.Address.InRuns = true
	}
}

// MaxScale is the largest element that is indexed in 32-bit lanes.
const MaxScale = 1 << 20

// addTerm leaves a constant out of the index, so that neighbouring elements share it, and returns that.
func (s *scalariser) addTerm(x *ssa.Indexed, t ssa.Term) (constant int64) {
	index := t.Value.Current()
	if t.Extend == ir.Invalid {
		high := s.across(ir.Or, s.Op(ir.Trunc, s.Op(ir.ShrU, index, s.Const(ir.B32, 32))))
		index, x.Guard = s.Op(ir.Trunc, index), s.Op(ir.And, x.Guard, s.WithConst(ir.Eq, high, 0))
	} else if index.Op == ir.Add && index.Args[1].Op == ssa.Const {
		if c := ir.B32.Signed(index.Args[1].Aux); c > 0 || t.Extend == ir.SExt {
			index, constant = index.Args[0], c
		}
	}
	reach := s.Const(ir.B32, s.UpperBound(index))
	if reach.Aux > smallTable {
		index = s.whereTested(index)
		reach = s.across(ir.MaxU, index)
	}
	x.Index = s.Op(ir.Add, x.Index, s.WithConst(ir.Mul, index, t.Scale/x.Scale))
	x.Reach = s.Op(ir.Add, x.Reach, s.WithConst(ir.Mul, s.Op(ir.ZExt, reach), t.Scale/x.Scale))
	x.Offset += constant * int64(t.Scale)
	return constant
}

// whereTested makes an index 0 in the lanes that the last branches have kept away because of their data. Those
// mostly mark a gap in a list, or lie outside an image.
func (s *scalariser) whereTested(index *ssa.Value) *ssa.Value {
	if index.Block == nil || !s.Block.Loop.Contains(index.Block) {
		return index // its reach is found once for the whole loop
	}
	for b, n := s.Block, 0; len(b.Preds) == 1 && b.Preds[0].Loop == b.Loop && n < maxLogic; b, n = b.Preds[0], n+1 {
		test := b.Preds[0]
		if !s.diverges[test.Index] || test.Unanimous != [2]*ssa.Value{} {
			break
		}
		arms := []*ssa.Value{index, s.Const(ir.B32, 0)}
		taken := slices.Index(test.Succs, b)
		index = s.Op(ir.Select, test.Cond, arms[taken], arms[1-taken])
	}
	return index
}

// smallTable is the greatest bound on an index that is likely to be in range, as that of a byte is.
const smallTable = 1 << 10

func (s *scalariser) across(op ir.Op, vector *ssa.Value) *ssa.Value {
	if !vector.Varying {
		return vector
	}
	return s.Like(&ssa.Value{Op: ssa.Across, Type: vector.Type, Aux: uint64(op)}, vector)
}

// sharedIndex leaves the reach of an access with a guessed layout to be found if the guess fails.
func (s *scalariser) sharedIndex(a *ssa.Address, align int64) *ssa.Indexed {
	x := &ssa.Indexed{Index: a.Terms[0].Value.Current(), Scale: 1, Guard: s.Const(ir.Pred, 1), Offset: a.Offset}
	if x.Offset < 0 { // what is left of it still shows whether it is aligned
		x.Index, x.Offset = s.WithConst(ir.Add, x.Index, uint64(x.Offset&-align)), x.Offset&(align-1)
	}
	if !a.Aligned { // a lane that is not then seems far out of range
		low := uint64(bits.TrailingZeros64(uint64(align)))
		x.Index, x.Scale = s.Op(ir.Or, s.WithConst(ir.ShrU, x.Index, low), s.WithConst(ir.Shl, x.Index, 32-low)), uint64(align)
	}
	if a.Bounded { // that was shown of the original value, whose replacement may have a looser bound
		x.Reach = s.Const(ir.B64, min(s.UpperBound(x.Index), s.UpperBound(a.Terms[0].Value)))
	} else if a.Layout == nil {
		x.Reach = s.Op(ir.ZExt, s.across(ir.MaxU, x.Index))
	}
	return x
}
