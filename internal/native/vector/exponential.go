package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// CUDA's expf takes the whole part out of its exponent before it uses ex2, which does the same again. Unless a lane
// overflows or underflows, that second reduction changes nothing.

// findShortcuts finds such powers of two. It knows the form that package numeric gives them.
func findShortcuts(f *ssa.Func) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			for i := 0; v.Op == ir.FMul && v.Varying && v.Type == ir.B32 && v.Round == ir.Nearest && i < 2; i++ {
				tryShortcut(v, v.Args[i], v.Args[1-i])
			}
		}
	}
}

func tryShortcut(power, series, scale *ssa.Value) {
	// first returns the first operand of an operation whose others are these constants, or else nil.
	first := func(v *ssa.Value, op ir.Op, round ir.Rounding, constants ...uint64) *ssa.Value {
		if v == nil || v.Op != op || v.Round != round || !slices.EqualFunc(v.Args[1:], constants, (*ssa.Value).IsConst) {
			return nil
		}
		return v.Args[0]
	}
	const shifter, greatest, least = 0x4b40007f, 0x43000000, 0xc2fe0000 // 1.5*2^23 + 127, 128 and -127
	biased := first(scale, ir.Shl, ir.Nearest, 23)
	whole := first(biased, ir.FAdd, ir.Nearest, shifter)
	floor := first(whole, ir.FMin, ir.Nearest, greatest)
	clamped := first(floor, ir.FRound, ir.Down)
	if clamped == nil || clamped.Op != ir.Select || series.Op != ir.FMA {
		return
	}
	x := clamped.Args[2]
	if first(clamped.Args[0], ir.FLt, ir.Nearest, least) != x || !x.Varying || !isReduced(x) {
		return
	}
	i := slices.IndexFunc(series.Args, func(v *ssa.Value) bool {
		return v.Op == ir.FSub && v.Round == ir.Nearest && v.Args[0] == clamped && v.Args[1] == whole
	})
	if i < 0 {
		return
	}
	fraction := series.Args[i]
	power.Shortcut = &ssa.Shortcut{Exponent: x, Fraction: fraction, Series: series}
	steps := []*ssa.Value{scale, biased, whole, floor, clamped, clamped.Args[0], fraction}
	for term := series; term.Op == ir.FMA && slices.Contains(term.Args[:2], fraction); {
		steps, term = append(steps, term), term.Args[1-slices.Index(term.Args, fraction)]
	}
	for _, v := range steps {
		v.Lazy = true
	}
}

// isReduced reports whether x is a product in two parts, less something.
func isReduced(x *ssa.Value) bool {
	return x.Op == ir.FMA && x.Args[2].Op == ir.FMA && x.Args[2].Args[2].Op == ir.FNeg
}
