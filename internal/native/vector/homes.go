package vector

import (
	"iter"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// keepSumsInPlace gives one Home to each family of values that are an accumulator as it goes from product to product,
// or from run to run, unless two of them are needed at once. Their phis and copies then do nothing, and are removed.
func keepSumsInPlace(f *ssa.Func, products []*ssa.Value, runs []*ssa.Slices) {
	members := findFamilies(products, runs)
	if len(members) == 0 {
		return
	}
	crowded := findCrowded(f)
	for _, run := range runs {
		crowdFactors(run, crowded)
	}
	for _, v := range members {
		if crowded[v.Home] {
			v.Home = nil
		}
	}
	for _, b := range f.Blocks {
		b.Values = slices.DeleteFunc(b.Values, func(v *ssa.Value) bool {
			return v.Home != nil && (v.Op == ssa.Result || v.Op == ssa.Copy && v.Args[0].Home == v.Home)
		})
	}
	for _, b := range f.Blocks {
		for _, phi := range b.Phis {
			for i, arg := range phi.Args {
				if entersHome(phi, arg) {
					entry := b.Preds[i].Append(f.NewValue(ssa.Copy, phi.Type, arg))
					entry.Varying, entry.Home = true, phi.Home
				}
			}
		}
		b.Phis = slices.DeleteFunc(b.Phis, func(phi *ssa.Value) bool { return phi.Home != nil })
	}
}

// entersHome reports whether an operand of a phi must be stored at the end of its block.
func entersHome(phi, arg *ssa.Value) bool {
	return phi.Home != nil && arg.Home != phi.Home && arg.Op != ssa.Undef
}

// findFamilies joins each sum to its addend, and on through phis and copies. It returns the values that now have a Home.
func findFamilies(products []*ssa.Value, runs []*ssa.Slices) (members []*ssa.Value) {
	head := func(v *ssa.Value) *ssa.Value {
		if v.Home == nil {
			v.Home, members = v, append(members, v)
		}
		for v.Home != v {
			v.Home, v = v.Home.Home, v.Home.Home
		}
		return v
	}
	sliced, loops := map[*ssa.Value]bool{}, map[*ssa.Block]bool{}
	for _, run := range runs {
		loops[run.Loop] = true
		for _, v := range run.Outputs {
			sliced[v] = true
		}
	}
	join := func(v, from *ssa.Value) {
		if v != nil && from.Varying && (isSum(from) || sliced[from] || from.Op == ssa.Phi && !loops[from.Block] || from.Op == ssa.Copy) {
			head(v).Home = head(from)
		}
	}
	for _, v := range products {
		_, _, addends := ir.SplitProduct(ir.TilesOf(uint32(v.Aux)), v.Args)
		for i, sum := range v.Product.Sums {
			join(sum, addends[i])
		}
	}
	for _, run := range runs {
		for _, sum := range run.Outputs {
			chain := chainOf(sum, run)
			join(sum, chain[len(chain)-1])
		}
	}
	for i := 0; i < len(members); i++ {
		for _, from := range carried(members[i]) {
			join(members[i], from)
		}
	}
	for _, v := range members {
		v.Home = head(v)
	}
	return members
}

// crowdFactors adds each Home that a run both writes and reads, but for a sum's own first addend. Its sums are stored a
// few at a time, whatever the order of its values.
func crowdFactors(run *ssa.Slices, crowded map[*ssa.Value]bool) {
	addends := map[*ssa.Value]*ssa.Value{} // by Home
	for _, sum := range run.Outputs {
		chain := chainOf(sum, run)
		addends[sum.Home] = chain[len(chain)-1]
	}
	for _, v := range withPhis(run) {
		for _, arg := range v.Args {
			if addend := addends[arg.Home]; addend != nil && arg != addend && !run.Inside[arg] {
				crowded[arg.Home] = true
			}
		}
	}
}

// findCrowded returns each Home that does not always hold the value that is wanted from it.
func findCrowded(f *ssa.Func) map[*ssa.Value]bool {
	type need struct {
		v *ssa.Value
		b *ssa.Block
	}
	crowded, seen := map[*ssa.Value]bool{}, map[need]bool{}
	holds := make([]map[*ssa.Value]*ssa.Value, len(f.Blocks)) // by block and Home: what was last put there
	var onEntry []need
	want := func(v *ssa.Value, b *ssa.Block) {
		if last, written := holds[b.Index][v.Home]; written {
			crowded[v.Home] = crowded[v.Home] || last != v
		} else if v.Home != nil && !seen[need{v, b}] {
			seen[need{v, b}], onEntry = true, append(onEntry, need{v, b})
		}
	}
	for _, b := range f.Blocks {
		held := map[*ssa.Value]*ssa.Value{}
		holds[b.Index] = held
		for _, v := range slices.Concat(b.Phis, b.Values) {
			for place := range v.Operands() {
				if v.Op != ssa.Phi {
					want(*place, b)
				}
				if v.Lazy { // it may be computed at any later time
					crowded[(*place).Home] = true
				}
			}
			if v.Home != nil {
				held[v.Home] = v
			}
		}
		for phi, arg := range phisAfter(b) {
			if last, written := held[phi.Home]; entersHome(phi, arg) {
				crowded[phi.Home], held[phi.Home] = crowded[phi.Home] || written && last == nil, nil
			}
		}
		for _, arg := range phisAfter(b) {
			want(arg, b)
		}
	}
	for i := 0; i < len(onEntry); i++ {
		for _, p := range onEntry[i].b.Preds {
			want(onEntry[i].v, p)
		}
	}
	return crowded
}

// phisAfter yields the phis of b's successors, each with its operand from b.
func phisAfter(b *ssa.Block) iter.Seq2[*ssa.Value, *ssa.Value] {
	return func(yield func(phi, arg *ssa.Value) bool) {
		for _, next := range b.Succs {
			for _, phi := range next.Phis {
				if !yield(phi, phi.Args[slices.Index(next.Preds, b)]) {
					return
				}
			}
		}
	}
}
