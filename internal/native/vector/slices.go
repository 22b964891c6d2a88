package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// A thread that works out a tile of a matrix product adds to each of many sums in turn. A warp's sums are more than a
// CPU has registers, so each addition would cost a load and a store. A few lanes of a few sums fit.

// These bound what is worth doing in slices.
const (
	minSums  = 4
	maxSums  = 256
	minTerms = 4 // of each sum, unless they are in a loop

	maxSliced = 1 << 12 // terms in a whole kernel, because each slice has its own copy of their loads to compile
)

// findSlices finds the runs of values in a linear function that add up many sums, and returns them.
func findSlices(f *ssa.Func) (all []*ssa.Slices) {
	var uses map[*ssa.Value]int
	for _, b := range f.Blocks {
		for from := 0; from < len(b.Values); from++ {
			length := slices.IndexFunc(b.Values[from:], func(v *ssa.Value) bool { return !isLanewise(v) })
			if length < 0 {
				length = len(b.Values) - from
			}
			run := &ssa.Slices{Values: slices.Clone(b.Values[from : from+length])}
			if from == 0 && isOneBlockLoop(b, b.Values[length:]) {
				run.Loop = b
			}
			if from += length; count(run.Values, isTerm) < minSums {
				continue
			}
			if uses == nil {
				uses = countUses(f)
			}
			if usesInside := findOutputs(run, uses); suitsSlices(run, usesInside) {
				all = append(all, run)
			}
		}
	}
	return rationSlices(all)
}

// rationSlices keeps the runs that there is time to compile, from the innermost loops first.
func rationSlices(runs []*ssa.Slices) (kept []*ssa.Slices) {
	slices.SortStableFunc(runs, func(a, b *ssa.Slices) int { return innermostFirst(a.Values[0], b.Values[0]) })
	room := maxSliced
	for _, run := range runs {
		if terms := count(run.Values, isTerm); terms <= room {
			run.Values[0].Slices, kept, room = run, append(kept, run), room-terms
		}
	}
	return kept
}

// withPhis returns a run's values, after the phis of its loop if it is one.
func withPhis(run *ssa.Slices) []*ssa.Value {
	if run.Loop == nil {
		return run.Values
	}
	return slices.Concat(run.Loop.Phis, run.Values)
}

func isTerm(v *ssa.Value) bool { return v.Op == ir.FMA && v.Varying }

// keepsTile reports whether a block is the header of a loop that adds to many sums.
func keepsTile(b *ssa.Block) bool {
	return b.IsHeader() && count(b.Phis, func(phi *ssa.Value) bool { return isTerm(phi.Args[1]) }) >= minSums
}

func count(values []*ssa.Value, matches func(*ssa.Value) bool) int {
	return len(values) - len(slices.DeleteFunc(slices.Clone(values), matches))
}

// isLanewise reports whether v may be done again and again, each time for other lanes.
func isLanewise(v *ssa.Value) bool {
	switch v.Op {
	case ir.Load:
		a := v.Address
		return a.InBounds && a.Rows == nil && !a.Copied && !a.IsConditional() && v.Instr.Mem.Order == ir.Weak
	case ssa.Result:
		return isLanewise(v.Args[0])
	case ir.FAdd, ir.FSub, ir.FMul, ir.FMA:
		return v.Round == ir.Nearest && !v.Lazy && v.Shortcut == nil
	case ssa.Spread, ir.FNeg, ir.FAbs, ir.FFlush, ir.HalfToF:
		return true
	}
	return v.Pure() && !v.Varying && v.Op != ssa.Pick && !slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return arg.Varying })
}

// isOneBlockLoop reports whether b is a whole loop, given the values of it that are not lanewise.
func isOneBlockLoop(b *ssa.Block, rest []*ssa.Value) bool {
	if !b.IsHeader() || b.Cond == nil || len(rest) > 1 || len(rest) == 1 && rest[0].Op != ssa.Checkpoint {
		return false
	}
	back := b.Loop.Latch
	return back.Index == b.Index+1 && len(back.Values) == 0 && len(back.Succs) == 1 &&
		!slices.ContainsFunc(b.Phis, func(phi *ssa.Value) bool { return phi.Varying && phi.Type == ir.Pred })
}

func countUses(f *ssa.Func) map[*ssa.Value]int {
	uses := map[*ssa.Value]int{}
	for _, b := range f.Blocks {
		for _, v := range slices.Concat(b.Phis, b.Values) {
			for place := range v.Operands() {
				uses[*place]++
			}
		}
		uses[b.Cond]++
	}
	return uses
}

// findOutputs fills in a run's Inside and Outputs, and returns how often it uses each value.
func findOutputs(run *ssa.Slices, uses map[*ssa.Value]int) map[*ssa.Value]int {
	usesInside, values := map[*ssa.Value]int{}, withPhis(run)
	for _, v := range values {
		for place := range v.Operands() {
			usesInside[*place]++
		}
	}
	run.Inside = map[*ssa.Value]bool{}
	for _, v := range values {
		isLoaded := v.Op == ir.Load || v.Op == ssa.Result && run.Inside[v.Args[0]]
		if run.Inside[v] = isLoaded || v.Varying && v.Op != ssa.Spread && v.Op != ssa.Result; run.Inside[v] && uses[v] > usesInside[v] {
			run.Outputs = append(run.Outputs, v)
		}
	}
	return usesInside
}

// suitsSlices reports whether a run gives many sums and nothing else, and no scalar depends on its loads.
func suitsSlices(run *ssa.Slices, usesInside map[*ssa.Value]int) bool {
	sums, terms := len(run.Outputs), count(run.Values, isTerm)
	if run.Loop != nil {
		terms *= minTerms
	}
	leaks := func(v *ssa.Value) bool {
		for place := range v.Operands() {
			if run.Inside[*place] && (!run.Inside[v] || v.Op == ir.Load) {
				return true
			}
		}
		return false
	}
	// One sum may take the place of its first addend before another is begun.
	isAlone := func(sum *ssa.Value) bool {
		chain := chainOf(sum, run)
		last := chain[len(chain)-2]
		return (usesInside[sum] == 0 || last.Op == ssa.Phi && last.Args[1] == sum) &&
			!slices.ContainsFunc(chain, func(v *ssa.Value) bool { return v.Varying && usesInside[v] > 1 })
	}
	return sums >= minSums && sums <= maxSums && terms >= minTerms*sums &&
		count(run.Outputs, isTerm) == sums && count(run.Outputs, isAlone) == sums && !slices.ContainsFunc(withPhis(run), leaks)
}

// chainOf follows a sum back through its terms, and last to what it was before its run.
func chainOf(sum *ssa.Value, run *ssa.Slices) []*ssa.Value {
	chain := []*ssa.Value{sum}
	for sum.Op == ir.FMA && run.Inside[sum] {
		sum = sum.Args[2]
		chain = append(chain, sum)
	}
	if sum.Op == ssa.Phi && run.Inside[sum] {
		return append(chain, sum.Args[0])
	}
	return chain
}
