package ssa

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

type translator struct {
	*Func
	block    *Block
	specials map[ir.SpecialKind]*Value
	serials  map[int]*serialiser // by block
	live     *ir.Liveness
}

// Build translates a normalised kernel, block for block.
func Build(kernel *ir.Func, plan Plan) *Func {
	f := &Func{Kernel: kernel, Plan: plan, consts: map[constKey]*Value{}}
	for _, info := range kernel.Values {
		f.NewVariable(f.Const(info.Type, 0), false)
	}
	for i := range kernel.Blocks {
		f.Blocks = append(f.Blocks, &Block{Index: i, Source: i})
	}
	t := &translator{Func: f, specials: f.shapeSpecials(), serials: map[int]*serialiser{}}
	if len(plan.States)+len(plan.Serial) > 0 {
		t.live = ir.NewLiveness(kernel)
	}
	for _, stretch := range plan.Serial {
		s := t.beginSerial(stretch)
		for i := s.First; i <= s.Last; i++ {
			t.serials[i] = s
		}
	}
	blocks := slices.Clone(f.Blocks)
	for _, b := range blocks {
		t.translateBlock(b, blocks)
	}
	for _, stretch := range plan.Serial {
		t.serials[stretch.First].finish(t.live, blocks)
	}
	for _, first := range plan.Rolled {
		t.addRolledCopy(blocks[first], blocks)
	}
	f.Link()
	f.Promote()
	f.Simplify()
	f.foldParams()
	f.narrowCounters()
	f.Simplify()
	for _, first := range plan.Rolled {
		f.finishRolledCopy(blocks[first])
	}
	if f.boundCounters() {
		f.Simplify()
	}
	return f
}

func (t *translator) translateBlock(b *Block, blocks []*Block) {
	source := t.Kernel.Blocks[b.Source]
	t.block = b
	var states map[ir.Point][]ir.Value
	if len(t.States) > 0 {
		states = t.live.AtEach(int32(b.Source), func(at ir.Point) bool { return t.States[at] })
	}
	for i := range source.Instrs {
		at := ir.Point{Block: int32(b.Source), Instr: int32(i)}
		if live, ok := states[at]; ok {
			t.add(State, ir.Void, t.read(live)...).At = at
		}
		t.translate(&source.Instrs[i], at)
	}
	for _, s := range source.Succs {
		b.Succs = append(b.Succs, blocks[s.Index])
	}
}

func (t *translator) read(registers []ir.Value) []*Value {
	values := make([]*Value, len(registers))
	for i, r := range registers {
		if bits, ok := t.Kernel.ConstOf(r); ok {
			values[i] = t.Const(t.Kernel.TypeOf(r), bits)
		} else {
			values[i] = t.Get(t.block, Variable(r))
		}
	}
	return values
}

func (t *translator) translate(in *ir.Instr, at ir.Point) {
	args := t.read(in.Args)
	results := make([]*Value, len(in.Dst))
	switch {
	case in.Op == ir.Jump || in.Op == ir.Exit:
	case in.Op == ir.Branch:
		t.block.Cond = args[0]
	case in.Op == ir.Move:
		results[0] = args[0]
	case in.Op == ir.Special && t.specials[ir.SpecialKind(in.Aux)] != nil:
		results[0] = t.specials[ir.SpecialKind(in.Aux)]
		if s := t.serials[t.block.Source]; s != nil {
			results[0] = s.pick(results[0])
		}
	case t.Interleaved && in.Mem.Space == ir.Local && in.Op == ir.Load:
		results = t.loadWords(in, at, args[0])
	case t.Interleaved && in.Mem.Space == ir.Local && in.Op == ir.Store:
		t.storeWords(in, at, args[0], args[1:])
	default:
		v := t.perform(in, at, args...)
		for i, dst := range in.Dst {
			if results[i] = v; in.Op == ir.Load || in.Op == ir.Service || in.Op == ir.Product {
				results[i] = t.result(v, i, t.Kernel.TypeOf(dst))
			}
			results[i].Type = t.Kernel.TypeOf(dst)
		}
	}
	for i, dst := range in.Dst {
		t.Set(t.block, Variable(dst), results[i])
	}
}

func (t *translator) add(op ir.Op, result ir.Type, args ...*Value) *Value {
	return t.block.Append(t.NewValue(op, result, args...))
}

func (t *translator) perform(in *ir.Instr, at ir.Point, args ...*Value) *Value {
	v := t.add(in.Op, ir.Void, args...)
	v.Aux, v.Round, v.Instr, v.At = uint64(in.Aux), in.Round, in, at
	return v
}

func (t *translator) result(of *Value, i int, typ ir.Type) *Value {
	v := t.add(Result, typ, of)
	if v.Aux = uint64(i); of.Op == ir.Load && of.Instr.Mem.Size < 4 {
		v.headroom = math.MaxUint32 << (8 * of.Instr.Mem.Size)
	}
	return v
}

// shapeSpecials builds the special values that follow from the shape of the block, so that lanes differ by constants.
func (f *Func) shapeSpecials() map[ir.SpecialKind]*Value {
	b := NewBuilder(f)
	word := func(n uint32) *Value { return f.Const(ir.B32, uint64(n)) }
	lanes, warpSize := new(f.Row(1)), uint32(f.WarpSize)
	threadsOf := func(warp *Value) *Value { return b.Spread(lanes, b.Op(ir.Mul, warp, word(warpSize))) }

	warp, size := b.Warp(), f.Shape
	x, y, z := threadsOf(warp), word(0), word(0)
	switch {
	case size.Y*size.Z == 1:
	case f.Strip > 0:
		y = b.Like(&Value{Op: Row, Type: ir.B32})
	default:
		pitch := max(size.X, uint32(f.Pitch))
		x, y = b.Op(ir.RemU, x, word(pitch)), b.Op(ir.DivU, x, word(pitch))
		if pitch%warpSize == 0 {
			perRow := word(pitch / warpSize)
			x, y = threadsOf(b.Op(ir.RemU, warp, perRow)), b.Op(ir.DivU, warp, perRow)
		}
	}
	if size.Z > 1 {
		y, z = b.Op(ir.RemU, y, word(size.Y)), b.Op(ir.DivU, y, word(size.Y))
	}
	return map[ir.SpecialKind]*Value{
		ir.ThreadX: x, ir.ThreadY: y, ir.ThreadZ: z, ir.Lane: threadsOf(word(0)), ir.Warp: warp,
		ir.BlockDimX: word(size.X), ir.BlockDimY: word(size.Y), ir.BlockDimZ: word(size.Z),
	}
}
