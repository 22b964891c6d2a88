package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// loopRound puts a loop round the branch that ends one block, and the blocks up to another. Lanes repeat it until
// it is their party's turn to take that branch. It returns the header, which has yet to get its condition.
func (f *Func) loopRound(first, last *Block) *Block {
	header, turn, latch := &Block{Source: first.Source}, &Block{Source: first.Source}, &Block{Source: first.Source}
	turn.Cond, turn.Succs = first.Cond, first.Succs
	first.Cond, first.Succs = nil, []*Block{header}
	header.Succs, latch.Succs = []*Block{turn, latch}, []*Block{header}
	f.Blocks = slices.Insert(f.Blocks, slices.Index(f.Blocks, last)+1, latch)
	f.Blocks = slices.Insert(f.Blocks, slices.Index(f.Blocks, first)+1, header, turn)
	return header
}

// RemainderOf returns x&mask if a predicate compares that with zero, and the mask is a few low bits. Else it is nil.
func RemainderOf(pred *Value) *Value {
	if pred == nil || pred.Op != ir.Eq && pred.Op != ir.Ne || !pred.Args[1].IsConst(0) {
		return nil
	}
	if v := pred.Args[0]; v.Op == ir.And && v.Type == ir.B32 && slices.ContainsFunc([]uint64{1, 3, 7}, v.Args[1].IsConst) {
		return v
	}
	return nil
}

// formParties has each such loop count through the remainders, from the first lane's on, and use its count for them.
func (f *Func) formParties(headers []*Block) {
	for _, header := range headers {
		b, turn := NewBuilder(f), header.Succs[0]
		b.Local = true
		remainder := RemainderOf(turn.Cond)
		if remainder == nil {
			header.Cond = f.Const(ir.Pred, 1)
			continue
		}
		count := f.NewPhi(header, ir.B32, false)
		count.SetBound(f.UpperBound(remainder))
		b.Block = header.Preds[0]
		first := b.Like(&Value{Op: LaneOf, Type: ir.B32}, remainder)
		b.Block = header.Preds[1]
		count.Args = []*Value{first, b.Op(ir.And, b.WithConst(ir.Sub, count, 1), remainder.Args[1])}
		b.Block = turn
		turn.Cond = b.WithConst(turn.Cond.Op, count, 0)
		f.Rewrite(func(b *Builder, _ *Value, operand **Value) {
			if turn.Dominates(b.Block) && header.Loop.Contains(b.Block) {
				*operand = b.substitute(*operand, remainder.Current(), count, maxSumDepth)
			}
		})
		b = NewBuilder(f)
		b.Block = header
		header.Cond = b.Op(ir.Eq, remainder, count)
	}
}

// substitute computes v with one value in place of another, as far back as a depth.
func (b *Builder) substitute(v, old, with *Value, depth int) *Value {
	if v = v.Current(); v == old {
		return with
	} else if depth == 0 || !v.Pure() {
		return v
	}
	args, changed := make([]*Value, len(v.Args)), false
	for i, arg := range v.Args {
		args[i] = b.substitute(arg, old, with, depth-1)
		changed = changed || args[i] != arg.Current()
	}
	if !changed {
		return v
	}
	return b.Like(v, args...)
}
