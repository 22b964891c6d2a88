// Package ssa is the vectoriser's form of a kernel: the operations of package ir in static single assignment, with
// a few more for lanes and masks, and the scalar optimisations on them.
//
// Blocks keep the order of ir.Normalize. Until a function is linearised it is also in loop-closed form: a value
// leaves its loop only through a phi, because lanes may leave a loop in different iterations.
package ssa

import (
	"iter"
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// The operations that only this form has.
const (
	Const ir.Op = 128 + iota // the bits in Aux
	Undef
	Phi
	Get        // reads the variable Aux; Promote removes it
	Set        // writes it
	Copy       // its operand, defined here
	Result     // result number Aux of a Load, Service or Product
	Param      // the kernel parameter at offset Aux, as wide as the type
	Spread     // in each lane, the operand of its group plus its offset, by Layout
	Expand     // a mask as one predicate for each lane
	Bits       // the reverse
	LaneOf     // the lane numbered Aux
	Across     // the lanes of a vector, active or not, combined by the ir.Op in Aux
	Pick       // (a Copy, lane): one lane of a vector, which is kept in memory for that
	FirstLane  // the lowest bit that is set in a B32
	LaneBit    // the reverse
	Row        // which row of its blocks a strip is
	Width      // how many threads a strip has
	Canonical  // a float, with ir's one NaN in place of any other
	State      // the registers that are live at At
	Leave      // hands the lanes of Mask, with those registers, to the interpreter
	Evicting   // whether the block is being handed to the interpreter
	Left       // the lanes of this warp that have been handed over
	Checkpoint // returns to the host if the launch was stopped
	OnlyLanes  // its operand is the one lane that runs the blocks whose Only it is
	Attempt    // holds, unless an access that names it fails its test: its block's branch is then taken again
	Put        // (value, lane): sets one lane of a vector in memory
	Gathered   // (a Put): that vector, once every lane has run
	Turn       // lets the block's other warps catch up
	InOrder    // waits while an earlier warp is behind because of a Turn
)

// Seldom is the Aux of a Canonical that looks for a NaN first, so that what follows need not wait for it.
const Seldom = 1

// Value is an operation and its result.
type Value struct {
	ID      int
	Op      ir.Op
	Type    ir.Type
	Round   ir.Rounding
	Varying bool // it is a vector; otherwise one scalar serves all lanes
	Aux     uint64
	Args    []*Value
	Block   *Block // nil for Const and Undef

	Layout   *Layout   // of a Spread
	Instr    *ir.Instr // of an operation that is not pure
	At       ir.Point
	Mask     *Value    // its active lanes, once linearised
	Address  *Address  // of a memory operation, once planned; it then replaces Args[0]
	Attempt  *Value    // of a memory operation that leaves a failed test to another copy of its loop
	Product  *Product  // of an ir.Product, once planned
	Slices   *Slices   // of the first value of such a run
	Shortcut *Shortcut // of a power of two
	Lazy     bool      // it is computed only on the paths that use it
	Home     *Value    // if set, it lives in that value's place in the frame, and may be in no block

	replacement *Value
	headroom    uint32 // how far a B32 stays below its greatest value
	zeros       uint8  // how many of its low bits are zero
}

// Product says how to get the factors of an ir.Product from its operands, and which values its results are.
type Product struct {
	Unpack [][]Step // for each tile of A and B
	Sums   []*Value // nil for one that is not used
}

// Shortcut says that while every lane of Exponent is in [0, 1), Fraction equals it and the power equals Series.
type Shortcut struct{ Exponent, Fraction, Series *Value }

// Slices is a run of values in one block that is computed for a few lanes at a time.
type Slices struct {
	Values  []*Value
	Loop    *Block          // if set, the run is this loop, which each slice goes round for itself
	Inside  map[*Value]bool // its loads, and the vectors that it makes from them
	Outputs []*Value        // those that are used afterwards
}

// Step is an operation on a B32 and, unless it is unary, a constant.
type Step struct {
	Op   ir.Op
	With uint64
}

// Pure reports whether v may be computed anywhere that its operands are, and in any lanes.
func (v *Value) Pure() bool {
	return v.Op.Is(ir.Pure) || v.Op >= Param && v.Op <= Canonical
}

// IsConst reports whether v is the constant with the low bits of bits.
func (v *Value) IsConst(bits uint64) bool { return v.Op == Const && v.Aux == bits&v.Type.Mask() }

// Float returns the number that a constant stands for.
func (v *Value) Float() float64 {
	if v.Type == ir.B64 {
		return math.Float64frombits(v.Aux)
	}
	return float64(math.Float32frombits(uint32(v.Aux)))
}

// Replace makes every use of v a use of with, from the next Simplify on.
func (v *Value) Replace(with *Value) {
	if with = with.Current(); with != v {
		v.replacement = with
	}
}

// Current returns what has replaced v, or v.
func (v *Value) Current() *Value {
	last := v
	for last.replacement != nil {
		last = last.replacement
	}
	if last != v {
		v.replacement = last
	}
	return last
}

// Operands yields the place of each value that v uses.
func (v *Value) Operands() iter.Seq[**Value] {
	return func(yield func(**Value) bool) {
		more := true
		visit := func(place **Value) { more = more && (*place == nil || yield(place)) }
		for i := range v.Args {
			visit(&v.Args[i])
		}
		visit(&v.Mask)
		if a := v.Address; a != nil {
			visit(&a.Base)
			visit(&a.Guard)
			visit(&a.Agreeing)
			visit(&a.Ahead)
			visit(&a.When)
			visit(&a.Unless)
			visit(&a.Instead)
			if x := a.Indexed; x != nil {
				visit(&x.Index)
				visit(&x.Guard)
				visit(&x.Reach)
			}
			for i := range a.Terms {
				visit(&a.Terms[i].Value)
			}
			for i := range a.Starts {
				visit(&a.Starts[i])
			}
		}
	}
}

// Suspends reports whether other warps may run during v, so that no register outlives it.
func (v *Value) Suspends() bool {
	return v.Op == ir.Barrier || v.Op == ir.BarrierWait || v.Op == ir.Yield || v.Op == Turn || v.Op == InOrder
}

func (v *Value) update() {
	for place := range v.Operands() {
		*place = (*place).Current()
	}
}
