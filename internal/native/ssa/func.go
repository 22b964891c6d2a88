package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// CPU is what the vectoriser needs to know of its target.
type CPU struct {
	Registers, RegisterBits uint // for vectors
	// MaskRegisters says that the CPU keeps a predicate in a bit. Otherwise it takes a whole 32-bit lane.
	MaskRegisters bool
}

// Plan says how a kernel's threads and their memory are to be arranged.
type Plan struct {
	CPU
	Shape simt.Dim3 // of its blocks
	// WarpSize is how many lanes a warp has: as many as on a GPU, or twice that if two of those run as one.
	WarpSize int
	// Strip, if not zero, is how many blocks that are side by side may run as one, row by row. Each warp then lies
	// in one row, and ir.ThreadX counts on past the end of the first block.
	Strip int
	// Pitch, if not zero, is how many lanes each row of a block takes. Those past its width are idle.
	Pitch int
	// Interleaved says that a warp's local memory has word 0 of every lane, then word 1, and so on.
	Interleaved bool
	// Serial lists, in order, the stretches that lanes run one after another.
	Serial []Stretch
	// Rolled lists the first blocks of the unrolled loops that are to run one pass at a time.
	Rolled []int
	// States are the points that get a State before them.
	States map[ir.Point]bool
}

// Func is a kernel, specialised on a plan.
type Func struct {
	Kernel *ir.Func
	Plan
	Blocks []*Block
	// Linear says that every branch is on a scalar, so that values may leave loops freely.
	Linear  bool
	Regions int // how many regions its addresses cache

	variables []variable
	consts    map[constKey]*Value
	values    int
}

type constKey struct {
	op   ir.Op
	typ  ir.Type
	bits uint64
}

// Block is a basic block. It jumps if it has one successor, branches on Cond if two, and ends the warp if none.
type Block struct {
	Index  int
	Phis   []*Value // their Args follow Preds
	Values []*Value
	Cond   *Value
	Succs  []*Block
	Cold   bool   // it rarely runs
	Source int    // the kernel's block that it comes from
	Only   *Value // an OnlyLanes, in a serial stretch

	// Unanimous has, for each successor, a scalar that holds only if every lane goes there, or nil.
	Unanimous [2]*Value

	// Link derives the rest.
	Preds       []*Block
	Idom        *Block
	Loop        *Loop // the innermost
	enter, exit int   // in a walk of the dominator tree
}

// Loop is the blocks from Header to Latch.
type Loop struct {
	Header, Latch *Block
	Parent        *Loop
	Suspends      bool
}

// Contains reports whether b is in l. The nil loop contains every block.
func (l *Loop) Contains(b *Block) bool {
	return l == nil || l.Header.Index <= b.Index && b.Index <= l.Latch.Index
}

// Depth returns how many loops contain l's blocks.
func (l *Loop) Depth() (n int) {
	for ; l != nil; l = l.Parent {
		n++
	}
	return n
}

// IsHeader reports whether b starts a loop.
func (b *Block) IsHeader() bool { return b.Loop != nil && b.Loop.Header == b }

// Dominates reports whether every path to other passes b.
func (b *Block) Dominates(other *Block) bool { return b.enter <= other.enter && other.exit <= b.exit }

// Warps returns the number of warps in a block, or the most in a strip.
func (p Plan) Warps() int {
	return (p.Lanes() + p.WarpSize - 1) / p.WarpSize
}

// IsPaired reports whether two of the GPU's warps run as one.
func (p Plan) IsPaired() bool { return p.WarpSize > simt.WarpSize }

// MaskType returns the type that has a bit for each lane.
func (p Plan) MaskType() ir.Type {
	if p.IsPaired() {
		return ir.B64
	}
	return ir.B32
}

// Row returns the layout in which each lane is a step past the one before.
func (p Plan) Row(step uint64) Layout {
	layout := Layout{Groups: 1}
	for lane := range layout.Offset {
		layout.Offset[lane] = uint64(lane%p.WarpSize) * step
	}
	return layout
}

// Lanes returns how many lanes those warps use.
func (p Plan) Lanes() int {
	if p.Strip > 0 {
		return p.Strip * int(p.Shape.X)
	}
	return max(p.Pitch, int(p.Shape.X)) * int(p.Shape.Y*p.Shape.Z)
}

// ValueCount is more than any ID given so far.
func (f *Func) ValueCount() int { return f.values }

// NewValue returns a value that is in no block yet.
func (f *Func) NewValue(op ir.Op, t ir.Type, args ...*Value) *Value {
	f.values++
	return &Value{ID: f.values - 1, Op: op, Type: t, Args: args}
}

// NewPhi adds a phi, whose Args the caller fills.
func (f *Func) NewPhi(b *Block, t ir.Type, varying bool) *Value {
	phi := f.NewValue(Phi, t)
	phi.Block, phi.Varying = b, varying
	b.Phis = append(b.Phis, phi)
	return phi
}

// Const returns the constant of type t with the low bits of bits.
func (f *Func) Const(t ir.Type, bits uint64) *Value {
	return f.leaf(constKey{Const, t, bits & t.Mask()})
}

// NoLanes returns the empty mask.
func (f *Func) NoLanes() *Value { return f.Const(f.MaskType(), 0) }

// AllLanes returns the full mask.
func (f *Func) AllLanes() *Value { return f.Const(f.MaskType(), ^uint64(0)) }

// Undef returns a value that nothing depends on.
func (f *Func) Undef(t ir.Type) *Value { return f.leaf(constKey{Undef, t, 0}) }

func (f *Func) leaf(key constKey) *Value {
	v := f.consts[key]
	if v == nil {
		v = f.NewValue(key.op, key.typ)
		v.Aux = key.bits
		f.consts[key] = v
	}
	return v
}

// Append puts v at the end of b.
func (b *Block) Append(v *Value) *Value {
	v.Block = b
	b.Values = append(b.Values, v)
	return v
}

// Visible reports whether b may use v without a phi to carry it out of a loop.
func (f *Func) Visible(v *Value, b *Block) bool {
	return f.Linear || v.Block == nil || v.Block.Loop.Contains(b)
}

// Link drops unreachable blocks and derives predecessors, dominators and loops. There must be no phis yet.
func (f *Func) Link() {
	for _, b := range f.Blocks {
		b.Preds, b.Idom, b.Loop = nil, nil, nil
	}
	entry := f.Blocks[0]
	f.Blocks = slices.DeleteFunc(f.Blocks, func(b *Block) bool {
		if b != entry && len(b.Preds) == 0 {
			return true
		}
		for _, s := range b.Succs {
			s.Preds = append(s.Preds, b)
		}
		return false
	})
	for i, b := range f.Blocks {
		b.Index = i
	}
	f.findDominators()
	f.findLoops()
}

// findDominators needs one pass, because the graph is reducible and in topological order.
func (f *Func) findDominators() {
	for _, b := range f.Blocks[1:] {
		b.Idom = b.Preds[0]
		for _, p := range b.Preds[1:] {
			for p.Index < b.Index && p != b.Idom {
				if p.Index > b.Idom.Index {
					p = p.Idom
				} else {
					b.Idom = b.Idom.Idom
				}
			}
		}
	}
	size := make([]int, len(f.Blocks))
	for _, b := range slices.Backward(f.Blocks) {
		size[b.Index]++
		if b.Idom != nil {
			size[b.Idom.Index] += size[b.Index]
		}
	}
	next := make([]int, len(f.Blocks))
	for _, b := range f.Blocks {
		b.enter = 0
		if b.Idom != nil {
			b.enter = next[b.Idom.Index]
			next[b.Idom.Index] += size[b.Index]
		}
		b.exit, next[b.Index] = b.enter+size[b.Index], b.enter+1
	}
}

func (f *Func) findLoops() {
	var loop *Loop
	for _, b := range f.Blocks {
		for !loop.Contains(b) {
			loop = loop.Parent
		}
		if n := len(b.Preds); n > 0 && b.Preds[n-1].Index >= b.Index {
			loop = &Loop{Header: b, Latch: b.Preds[n-1], Parent: loop}
		}
		b.Loop = loop
		if slices.ContainsFunc(b.Values, (*Value).Suspends) {
			for l := loop; l != nil; l = l.Parent {
				l.Suspends = true
			}
		}
	}
}
