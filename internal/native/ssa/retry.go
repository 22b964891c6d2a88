package ssa

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// One lane's pass of a loop is a few instructions, and a way back from each failed test of an access costs as many
// again in moves and spills. So such a loop has a quick copy, which a failed test leaves for good: the pass starts
// afresh in the original.

// maxCopied is the most operations in a loop that is worth compiling twice.
const maxCopied = 160

// addQuickCopies copies the innermost loops of a stretch.
func (s *serialiser) addQuickCopies(blocks []*Block) {
	loops := ir.Loops(s.Kernel)
	for i := s.First; i <= s.Last; i++ {
		loop := loops[i]
		if loop == nil || loop.Header != i || slices.ContainsFunc(loops[i:loop.Latch+1], func(l *ir.Loop) bool { return l != loop }) {
			continue
		}
		size := 0
		for _, b := range s.Kernel.Blocks[i : loop.Latch+1] {
			size += len(b.Instrs)
		}
		if r, ok := s.findRemainder(i); ok && size*MaxRemainder <= maxCopied {
			s.speculate(r, blocks)
		} else if size <= maxCopied {
			s.addQuickCopy(blocks[i:loop.Latch+1], blocks)
		}
	}
}

func (s *serialiser) addQuickCopy(loop, blocks []*Block) {
	header := loop[0]
	newBlock := func(like *Block) *Block { return &Block{Source: like.Source, Only: like.Only} }
	start, retry := newBlock(header), newBlock(header)
	s.block = start
	start.Cond = s.add(Attempt, ir.Pred)
	copies := make([]*Block, len(loop))
	for i, b := range loop {
		copies[i] = newBlock(b)
		s.translateBlock(copies[i], blocks)
	}
	attempt := start.Cond
	for i, b := range copies {
		for edge, to := range loop[i].Succs {
			if b.Succs[edge] = to; to == header {
				b.Succs[edge] = start
			} else if inside := slices.Index(loop, to); inside >= 0 {
				b.Succs[edge] = copies[inside]
			}
		}
		for _, v := range b.Values {
			if v.Op.Is(ir.TouchMemory) {
				if v.Attempt = attempt; v.Op != ir.Load {
					attempt = nil // what follows a write cannot start afresh
				}
			}
		}
	}
	at := slices.Index(s.Blocks, header)
	for _, b := range s.Blocks[:at] {
		if edge := slices.Index(b.Succs, header); edge >= 0 {
			b.Succs[edge] = start
		}
	}
	retry.Cold = true
	start.Succs, retry.Succs = []*Block{copies[0], retry}, []*Block{header}
	s.Blocks = slices.Insert(s.Blocks, at, slices.Concat([]*Block{start}, copies, []*Block{retry})...)
}
