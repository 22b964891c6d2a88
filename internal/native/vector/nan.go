package vector

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// nanState says what the bits of a value are if it is a NaN.
type nanState uint8

const (
	noOddNaN nanState = iota // it is no NaN, or ir's own
	anyNaN                   // whichever the CPU made; it stands for ir's own
	rawBits                  // they are data, and must be kept
)

// canonicaliseNaNs gives float results ir's NaN only where their bits can be seen, which keeps it out of inner loops.
func canonicaliseNaNs(f *ssa.Func) {
	var values []*ssa.Value
	for _, b := range f.Blocks {
		values = append(append(values, b.Phis...), b.Values...)
	}
	states := map[*ssa.Value]nanState{}
	stateOf := func(v *ssa.Value) nanState {
		if len(carried(v)) > 0 {
			return states[v]
		}
		return ownNaNState(f, v)
	}
	for changed := true; changed; {
		changed = false
		for _, v := range values {
			for _, input := range carried(v) {
				if state := stateOf(input); state > states[v] {
					states[v], changed = state, true
				}
			}
		}
	}

	seen := map[*ssa.Value]bool{}
	sees := func(user *ssa.Value) bool {
		if len(carried(user)) > 0 {
			return states[user] == rawBits && seen[user]
		}
		return !user.Op.Is(ir.ReadsFloat) && !multipliesFloats(user)
	}
	for changed := true; changed; {
		changed = false
		for _, v := range slices.Backward(values) {
			for place := range v.Operands() {
				if states[*place] == rawBits && !seen[*place] && sees(v) {
					seen[*place], changed = true, true
				}
			}
		}
	}

	tested := 0
	f.Rewrite(func(b *ssa.Builder, user *ssa.Value, operand **ssa.Value) {
		switch {
		case sees(user) && stateOf(*operand) == anyNaN && (*operand).Varying && (user.Op == ir.Store || tested < maxTestedNaNs):
			tested++
			*operand = b.Like(&ssa.Value{Op: ssa.Canonical, Type: (*operand).Type, Aux: ssa.Seldom}, *operand)
		case sees(user) && stateOf(*operand) == anyNaN:
			*operand = b.Op(ssa.Canonical, *operand)
		case !sees(user) && onlyKeepsPayload(*operand):
			*operand = (*operand).Args[2]
		}
	})
}

// maxTestedNaNs bounds the branches in the midst of arithmetic, which take long to compile.
const maxTestedNaNs = 64

// onlyKeepsPayload reports whether v is the magnitude of a number but the very bits of a NaN, as abs.f64 is.
func onlyKeepsPayload(v *ssa.Value) bool {
	if v.Op != ir.Select {
		return false
	}
	test, x, magnitude := v.Args[0], v.Args[1], v.Args[2]
	return test.Op == ir.FUnordered && test.Args[0] == x && test.Args[1] == x && magnitude.Op == ir.FAbs && magnitude.Args[0] == x
}

// carried returns the operands that v may pass on unchanged.
func carried(v *ssa.Value) []*ssa.Value {
	switch v.Op {
	case ssa.Phi, ssa.Copy, ssa.Gathered:
		return v.Args
	case ssa.Put:
		return v.Args[:1]
	case ir.Select:
		return v.Args[1:]
	}
	return nil
}

func ownNaNState(f *ssa.Func, v *ssa.Value) nanState {
	switch {
	case v.Op == ssa.Undef || v.Op == ssa.Const && !isOddNaN(v) || v.Op.Is(ir.MakesFloat) && !f.IntervalOf(v).MayBeNaN:
		return noOddNaN
	case v.Op.Is(ir.MakesFloat), v.Op == ssa.Result && multipliesFloats(v.Args[0]):
		return anyNaN
	}
	return rawBits
}

func isOddNaN(c *ssa.Value) bool {
	return math.IsNaN(c.Float()) && c.Aux != map[ir.Type]uint64{ir.B32: ir.NaN32, ir.B64: ir.NaN64}[c.Type]
}
