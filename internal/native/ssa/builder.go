package ssa

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Builder adds pure values to the end of a block. It folds them, reuses an equal value that is at hand, and hoists
// them out of loops.
type Builder struct {
	*Func
	Block *Block
	// Local keeps each new value in Block, for use while the graph is being rebuilt.
	Local bool
	seen  map[valueKey][]*Value
}

type valueKey struct {
	op     ir.Op
	typ    ir.Type
	round  ir.Rounding
	aux    uint64
	args   [MaxGroups]*Value
	layout *Layout
}

// MaxGroups is the most scalars that stand for one vector.
const MaxGroups = 4

// NewBuilder returns a builder at the end of f's entry.
func NewBuilder(f *Func) *Builder {
	return &Builder{Func: f, Block: f.Blocks[0], seen: map[valueKey][]*Value{}}
}

// Op computes an integer or lane operation.
func (b *Builder) Op(op ir.Op, args ...*Value) *Value {
	t := args[len(args)-1].Type
	switch op {
	case ir.Eq, ir.Ne, ir.LtU, ir.LtS, ir.LeU, ir.LeS, Expand:
		t = ir.Pred
	case ir.ZExt, ir.SExt:
		t = ir.B64
	case ir.Trunc, ir.Popcount:
		t = ir.B32
	case Bits:
		t = b.MaskType()
	case ir.Shl, ir.ShrU, ir.ShrS:
		t = args[0].Type
	}
	return b.Like(&Value{Op: op, Type: t}, args...)
}

// WithConst computes op on x and a constant of its type.
func (b *Builder) WithConst(op ir.Op, x *Value, bits uint64) *Value {
	return b.Op(op, x, b.Const(x.Type, bits))
}

// Not complements x.
func (b *Builder) Not(x *Value) *Value { return b.WithConst(ir.Xor, x, ^uint64(0)) }

// Warp returns the warp's number in its block.
func (b *Builder) Warp() *Value {
	if b.Warps() == 1 {
		return b.Const(ir.B32, 0)
	}
	return b.Like(&Value{Op: ir.Special, Type: ir.B32, Aux: uint64(ir.Warp)})
}

// Spread builds a vector from one scalar for each group of a layout.
func (b *Builder) Spread(layout *Layout, starts ...*Value) *Value {
	if layout.Uniform() {
		return starts[0]
	}
	if starts[0].Type != ir.Pred {
		return b.Like(&Value{Op: Spread, Type: starts[0].Type, Layout: layout}, starts...)
	}
	var lanesOf [MaxGroups]uint64
	for lane, group := range layout.Group {
		lanesOf[group] |= 1 << lane
	}
	none := b.NoLanes()
	mask := none
	for group, holds := range starts {
		mask = b.Op(ir.Or, mask, b.Op(ir.Select, holds, b.Const(none.Type, lanesOf[group]), none))
	}
	return b.Op(Expand, mask)
}

// Like computes the pure operation of model on other operands.
func (b *Builder) Like(model *Value, args ...*Value) *Value {
	if model.Op == ir.UToF && args[0].Type == ir.B32 && b.UpperBound(args[0].Current()) <= math.MaxInt32 {
		model = &Value{Op: ir.SToF, Type: model.Type, Round: model.Round} // which CPUs do in one step
	}
	key := valueKey{op: model.Op, typ: model.Type, round: model.Round, aux: model.Aux, layout: model.Layout}
	for i, arg := range args {
		key.args[i] = arg.Current()
	}
	args = key.args[:len(args)]
	if model.Op.Is(ir.Commutes) && rank(args[0]) > rank(args[1]) {
		args[0], args[1] = args[1], args[0]
	}
	for _, old := range slices.Backward(b.seen[key]) {
		if old.Block == nil || old.Block == b.Block || !b.Local && old.Block.Dominates(b.Block) && b.Visible(old, b.Block) {
			return old
		}
	}
	if simpler := b.fold(model.Op, model.Type, args); simpler != nil {
		if model.Op == ir.Trunc { // which folds its way back through whole chains, by every path
			b.seen[key] = append(b.seen[key], simpler)
		}
		return simpler
	}
	v := b.NewValue(model.Op, model.Type, slices.Clone(args)...)
	v.Round, v.Aux, v.Layout = model.Round, model.Aux, model.Layout
	v.Varying = v.Op == Spread || v.Op == Expand ||
		v.Op != Bits && v.Op != LaneOf && v.Op != Across && v.Op != Pick && slices.ContainsFunc(args, func(arg *Value) bool { return arg.Varying })
	if v.Type == ir.B32 {
		v.SetBound(b.findBound(v))
	}
	v.zeros = uint8(min(findZeros(v), 63))
	b.seen[key] = append(b.seen[key], b.home(args).Append(v))
	return v
}

// rank orders the operands of an operation that commutes, with constants last.
func rank(v *Value) int {
	if v.Op == Const {
		return v.ID + 1<<40
	}
	return v.ID
}

// home returns the block for a value of these operands. Hoisting past a suspension would only trade it for a spill.
func (b *Builder) home(args []*Value) *Block {
	home := b.Block
	for loop := home.Loop; loop != nil && !loop.Suspends && !b.Local; loop = loop.Parent {
		if slices.ContainsFunc(args, func(arg *Value) bool { return arg.Block != nil && loop.Contains(arg.Block) }) {
			break
		}
		home = loop.Header.Idom
	}
	return home
}
