package vector

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// markRare finds the blocks that only NaNs, infinities and other extreme floats reach, as in maths functions. LLVM
// would take their loops for the hot ones, and spill the usual path's values for their sake.
func markRare(f *ssa.Func) {
	for _, b := range f.Blocks {
		for edge := 0; b.Cond != nil && edge < 2; edge++ {
			if to := b.Succs[edge]; len(to.Preds) == 1 && isRare(b.Cond, edge == 0, maxLogic) {
				to.Cold = true
			}
		}
	}
}

// A magnitude that is tested against a bound outside these is expected to be within it.
const (
	tinyFloat = 0x1p-60
	hugeFloat = 0x1p15
)

// isRare reports whether a predicate seldom has a value.
func isRare(pred *ssa.Value, value bool, depth int) bool {
	switch {
	case depth == 0:
	case pred.Op == ir.Xor && pred.Args[1].IsConst(1):
		return isRare(pred.Args[0], !value, depth-1)
	case pred.Op == ir.And || pred.Op == ir.Or:
		x, y := isRare(pred.Args[0], value, depth-1), isRare(pred.Args[1], value, depth-1)
		return x && y || (x || y) && pred.Op == ir.And == value
	case pred.Op == ir.FUnordered:
		return value
	case pred.Op == ir.FEq:
		return value && pred.Args[1].Op == ssa.Const && math.IsInf(pred.Args[1].Float(), 0)
	case pred.Op == ir.FLt || pred.Op == ir.FLe:
		for side, bound := range pred.Args {
			if isAbove := side == 0 == value; bound.Op == ssa.Const && isMagnitude(pred.Args[1-side]) {
				return isAbove && bound.Float() >= hugeFloat || !isAbove && bound.Float() <= tinyFloat
			}
		}
	}
	return false
}

func isMagnitude(v *ssa.Value) bool { return v.Op == ir.FAbs || onlyKeepsPayload(v) }
