package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// planProducts leaves the kernel itself little of each Product but a call of a helper, with its operands in memory.
func planProducts(f *ssa.Func) (products []*ssa.Value) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Op == ir.Product {
				products = append(products, v)
				peelFactors(v)
			}
		}
	}
	if len(products) == 0 {
		return nil
	}
	f.Simplify()
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if isSum(v) {
				v.Args[0].Product.Sums[v.Aux] = v
			}
		}
	}
	return products
}

// maxUnpacking is the most operations that unpack a factor.
const maxUnpacking = 6

// peelFactors gives a product the words that its factors are unpacked from, in place of those factors.
func peelFactors(v *ssa.Value) {
	t := ir.TilesOf(uint32(v.Aux))
	v.Product = &ssa.Product{Unpack: make([][]ssa.Step, t.Factors()), Sums: make([]*ssa.Value, t.Sums())}
	for i := range v.Product.Unpack {
		steps := &v.Product.Unpack[i]
		for x := v.Args[i]; x.Varying && unpacks(x) && len(*steps) < maxUnpacking; x = x.Args[0] {
			step := ssa.Step{Op: x.Op}
			if x.Op != ir.HalfToF {
				step.With = x.Args[1].Aux
			}
			*steps, v.Args[i] = slices.Insert(*steps, 0, step), x.Args[0]
		}
	}
}

func unpacks(v *ssa.Value) bool {
	switch v.Op {
	case ir.And, ir.Xor, ir.Add, ir.Shl, ir.ShrU:
		return v.Type == ir.B32 && v.Args[1].Op == ssa.Const
	}
	return v.Op == ir.HalfToF
}

func isSum(v *ssa.Value) bool { return v.Op == ssa.Result && v.Args[0].Op == ir.Product }

func multipliesFloats(v *ssa.Value) bool {
	return v.Op == ir.Product && ir.TilesOf(uint32(v.Aux)).Term.IsFloat()
}
