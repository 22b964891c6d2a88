package ir

import "slices"

// Normalize puts a flattened kernel, in place, into the form that engines take. The order of its blocks is the one
// rule of reconvergence: an engine runs the lanes at the earliest block first. Afterwards:
//
//   - Every block is reachable, no Branch is constant or has equal successors, chains of blocks are merged, and the
//     entry has no predecessors.
//   - Every loop has one header; a preheader, which ends in Jump and is the header's only outside predecessor; and one
//     latch, which is the source of the only back edge and is in no inner loop.
//   - If the kernel can exit, the last block is a lone Exit, and there is no other.
//   - Every edge but a back edge goes forward. A loop's blocks lie together, from header to latch. With each loop taken
//     as one node, the nodes that a node dominates directly follow it, except for the Exit block, which is always last.
//     Where that leaves a choice, blocks keep their order.
//   - The latch of every loop that may be polling has a Yield just before its terminator.
//   - If a BarrierArrive may use barrier 0, there is no Barrier: each has become BarrierArrive and BarrierWait.
//
// Normalizing again changes nothing. The time taken is about the size of f times the depth of its loops.
func Normalize(f *Func) {
	f.renumber()
	b := NewBuilder(f)
	foldBranches(f)
	if slices.ContainsFunc(f.Blocks, func(from *Block) bool { return slices.Contains(from.Succs, f.Blocks[0]) }) {
		addEntry(b)
	}
	dropUnreachable(f)
	exit := joinExits(b)
	splitBarriers(b)
	n := findLoops(b)
	mergeChains(b, exit)
	n.order(exit)
	addYields(f)
}

func foldBranches(f *Func) {
	for _, b := range f.Blocks {
		end := b.Terminator()
		if end.Op != Branch {
			continue
		}
		if holds, known := f.ConstOf(end.Args[0]); known || b.Succs[0] == b.Succs[1] {
			*end = Instr{Op: Jump, Origin: end.Origin}
			b.Succs = []*Block{b.Succs[1-holds]}
		}
	}
}

func addEntry(b *Builder) {
	f := b.Func
	b.Block = &Block{}
	b.Jump(f.Blocks[0])
	f.Blocks = slices.Insert(f.Blocks, 0, b.Block)
	f.renumber()
}

func dropUnreachable(f *Func) {
	reached := make([]bool, len(f.Blocks))
	for _, n := range f.graph().postorder(0) {
		reached[n] = true
	}
	f.Blocks = slices.DeleteFunc(f.Blocks, func(b *Block) bool { return !reached[b.Index] })
	f.renumber()
}

// joinExits turns each Exit into a Jump to one block, which it returns, or nil. The Jump keeps the origin.
func joinExits(b *Builder) *Block {
	var exit *Block
	for _, block := range slices.Backward(b.Func.Blocks) {
		end := block.Terminator()
		if end.Op != Exit {
			continue
		}
		if exit == nil && len(block.Instrs) == 1 && end.Origin == NoOrigin {
			exit = block
			continue
		}
		if exit == nil {
			exit = b.NewBlock()
			exit.Instrs = []Instr{{Op: Exit, Origin: NoOrigin}}
		}
		end.Op, block.Succs = Jump, []*Block{exit}
	}
	return exit
}

// mergeChains moves each block into its only predecessor, if that ends in Jump, and leaves it empty and unreachable.
func mergeChains(b *Builder, exit *Block) {
	preds := Predecessors(b.Func)
	merges := make([]bool, len(preds))
	for i, from := range preds {
		merges[i] = len(from) == 1 && len(from[0].Succs) == 1 && b.Func.Blocks[i] != exit
	}
	for _, head := range b.Func.Blocks {
		for !merges[head.Index] && len(head.Succs) == 1 && merges[head.Succs[0].Index] {
			next, last := head.Succs[0], len(head.Instrs)-1
			origin := head.Instrs[last].Origin
			head.Instrs = head.Instrs[:last]
			if origin != NoOrigin && origin != next.Instrs[0].Origin && (last == 0 || origin != head.Instrs[last-1].Origin) {
				head.Instrs = append(head.Instrs, b.placeholder(b.Register(B32), origin))
			}
			head.Instrs, head.Succs = append(head.Instrs, next.Instrs...), next.Succs
			next.Instrs, next.Succs = nil, nil
		}
	}
}

// placeholder returns the cheapest operation that still lets tools count the PTX instruction origin.
func (b *Builder) placeholder(unused Value, origin int32) Instr {
	return Instr{Op: Move, Dst: []Value{unused}, Args: []Value{b.Const(b.Func.TypeOf(unused), 0)}, Origin: origin}
}

func isBarrier(in *Instr) bool { return in.Op == Barrier }

// mayArriveAtBarrierZero reports whether f has a BarrierArrive that may share its barrier with Barrier.
func (f *Func) mayArriveAtBarrierZero() bool {
	return f.contains(func(in *Instr) bool {
		if in.Op != BarrierArrive {
			return false
		}
		id, known := f.ConstOf(in.Args[0])
		return !known || id == 0
	})
}

func splitBarriers(b *Builder) {
	if !b.Func.mayArriveAtBarrierZero() {
		return
	}
	for _, block := range b.Func.Blocks {
		if !block.contains(isBarrier) {
			continue
		}
		old := block.Instrs
		b.Block, block.Instrs = block, nil
		for _, in := range old {
			b.Origin = in.Origin
			if in.Op == Barrier {
				zero, vote := b.Const(B32, 0), b.Const(Pred, 0)
				if len(in.Args) > 0 {
					vote = in.Args[0]
				}
				in = Instr{Op: BarrierWait, Dst: in.Dst, Args: []Value{zero, b.Op(BarrierArrive, zero, zero, vote)}}
			}
			b.Emit(in)
		}
	}
	b.Origin = NoOrigin
}
