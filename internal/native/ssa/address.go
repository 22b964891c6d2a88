package ssa

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
)

// Layout relates the lanes of a value. Lanes of one group differ by known amounts from the first of them.
// Where a warp has fewer lanes, the rest repeat them.
type Layout struct {
	Groups int
	Group  [abi.MaxLanes]uint8 // numbered in order of their first lanes
	Offset abi.Lanes
}

// Leader returns the first lane of a group.
func (l *Layout) Leader(group int) int {
	lane := 0
	for int(l.Group[lane]) != group {
		lane++
	}
	return lane
}

// Extent returns the least and greatest offset in a group, as signed numbers of type t.
func (l *Layout) Extent(group int, t ir.Type) (least, greatest int64) {
	for lane, offset := range l.Offset {
		if int(l.Group[lane]) == group {
			least, greatest = min(least, t.Signed(offset)), max(greatest, t.Signed(offset))
		}
	}
	return least, greatest
}

// Uniform reports whether all lanes are equal.
func (l *Layout) Uniform() bool { return *l == Layout{Groups: 1} }

// Address is where the lanes of a memory operation go: exactly Base + Offset + the sum of Terms.
type Address struct {
	Base   *Value // a scalar B64
	Offset int64
	Terms  []Term

	// With a Layout, the address is also Starts[group] + Offset + the lane's offset, whenever Guard holds.
	Layout   *Layout
	Starts   []*Value // scalar B64s
	Guard    *Value
	Anchor   Anchor // if it has a Source, Starts are indexes into it
	Agreeing *Value // if the layout is a guess, the lanes for which it is right
	InBounds bool   // every lane is known to be aligned and inside static shared memory

	Rows    *Rows    // if set, the sum gives only the first lane of each row
	Indexed *Indexed // for lanes that are scattered

	// An access is done only When a scalar holds, or Unless one does. A load that is not done gives Instead, if anything.
	When, Unless, Instead *Value

	// Merged lists the accesses that this one stands for, by element, if it stands for several.
	Merged []ir.Point
	Origin int // numbers the pointer that it seems to be an offset from
	Region int // which of the kernel's cached regions to try

	Aligned      bool     // its terms add only multiples of its alignment
	Bounded      bool     // whatever its terms are, each lane is inside static shared memory
	InLine       bool     // it is Indexed, and takes each lane's index straight from a register
	InRuns       bool     // if its guess fails, it loads each run of lanes that has the layout
	Alone        bool     // one lane at a time does it
	InSerialLoop bool     // one lane at a time runs a loop round it
	Irregular    bool     // it depends on what lanes have loaded, so they are seldom neighbours
	Ahead        *Value   // a scalar B64, if any: what lies this many bytes on will soon be wanted
	Leaps        bool     // that is for each block of the abi.Context's Leap
	Walk         int64    // if not zero, each lane will next be this many bytes on
	Leads        bool     // one lane alone loads one word after another
	Indexes      []Anchor // the arrays that those words are indexes into
	Copied       bool     // its values only go from a load to a store, and have the elements lane after lane
	Streams      bool     // it stores what the kernel will not load
}

// IsConditional reports whether the access is one of two ways to do the same.
func (a *Address) IsConditional() bool { return a.When != nil || a.Unless != nil }

// Indexed says that an address is also its Base + Offset + Scale times an unsigned Index, whenever Guard holds.
type Indexed struct {
	Index, Guard *Value
	Reach        *Value // a scalar B64, if any, that no lane's index exceeds
	Scale        uint64
	Offset       int64
}

// Rows describes a load whose lanes are in equal rows, each of which takes one element after another.
type Rows struct {
	Offsets []int64 // that each row adds to the address
	From    [][]int // by term and row: the lane of that term that the row takes
}

// Anchor is an array whose address is the Param or ir.Symbol with this Aux. It is indexed as by a Term.
type Anchor struct {
	Source, Extend ir.Op
	Aux, Scale     uint64
}

// IndexMargin is how many of the greatest 32-bit indexes an anchor leaves out.
const IndexMargin = 1 << 16

// Term is Scale times a vector, widened first by Extend if that is ir.SExt or ir.ZExt.
type Term struct {
	Value  *Value
	Extend ir.Op
	Scale  uint64
}

// ConstantLanes returns the lanes of v if they are all known.
func (v *Value) ConstantLanes() (lanes abi.Lanes, known bool) {
	layout := &Layout{}
	if v.Op == Spread && len(v.Args) == 1 {
		layout, v = v.Layout, v.Args[0]
	}
	for lane, offset := range layout.Offset {
		lanes[lane] = (v.Aux + offset) & v.Type.Mask()
	}
	return lanes, v.Op == Const
}
