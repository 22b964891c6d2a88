package irgen

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

const everyLane = -1

// Barriers from groupBarriers on count part of the block; those below count all of it.
const groupBarriers = 8

// barrier makes the whole block wait, in one of the ways that there are.
func (g *generator) barrier() {
	plain := func() { g.Emit(ir.Instr{Op: ir.Barrier}) }
	switch choice := g.IntN(12); {
	case choice < 2:
		g.keep(g.Define(ir.B32, ir.Instr{Op: ir.Barrier, Args: []ir.Value{g.condition(g.anyLevel())}}), blockWide)
	case choice == 2:
		g.splitBarrier(g.word(pick(g.Rand, 0, 1, 1, 2, groupBarriers-1, ir.ClusterBarrier)), g.word(0), blockWide)
	case choice == 3 && !g.lockstep && g.oneIn(2):
		g.choose(g.condition(varying), plain, plain)
	default:
		plain()
	}
}

func (g *generator) splitBarrier(id, threads ir.Value, l level) {
	ticket := g.Op(ir.BarrierArrive, id, threads, g.condition(g.anyLevel()))
	g.compute()
	wait := ir.Instr{Op: ir.BarrierWait, Args: []ir.Value{id, ticket}}
	if g.oneIn(2) {
		g.Emit(wait)
	} else {
		g.keep(g.Define(ir.B32, wait), l)
	}
}

// groupBarrier has the even warps meet at one barrier, and the odd warps at another.
func (g *generator) groupBarrier() {
	odd := g.Op(ir.And, g.Special(ir.Warp), g.word(1))
	members := g.Op(ir.ShrU, g.Op(ir.Sub, g.word(g.warpCount()+1), odd), g.word(1))
	g.splitBarrier(g.Op(ir.Add, odd, g.word(groupBarriers)), g.Op(ir.Mul, members, g.word(simt.WarpSize)), warpWide)
}

func (g *generator) warpCount() int { return (g.threads + simt.WarpSize - 1) / simt.WarpSize }

// warpOperation picks a kind of warp operation, and returns a function that emits one with new operands.
func (g *generator) warpOperation() (emit func(members ir.Value)) {
	op := pick(g.Rand, ir.Shuffle, ir.Shuffle, ir.Shuffle, ir.Ballot, ir.Ballot, ir.Match, ir.Reduce, ir.Transpose, ir.WarpSync)
	combine, matched := g.Uint32N(uint32(ir.CombineXor)+1), pick(g.Rand, ir.B32, ir.B64)
	return func(members ir.Value) {
		in, l := ir.Instr{Op: op}, varying
		switch op {
		case ir.Shuffle:
			in.Args = []ir.Value{g.anyOperand(ir.B32), g.sourceLane()}
		case ir.Transpose:
			in.Aux, in.Args = 8<<(combine%2), []ir.Value{g.anyOperand(ir.B32)}
		case ir.Ballot:
			in.Args, l = []ir.Value{g.condition(g.anyLevel())}, warpWide
		case ir.Match:
			key := g.small(g.anyLevel(), 3)
			if matched == ir.B64 {
				key = g.Op(ir.Shl, g.Op(ir.ZExt, key), g.word(31))
			}
			in.Args = []ir.Value{key}
		case ir.Reduce:
			in.Aux, in.Args, l = combine, []ir.Value{g.anyOperand(ir.B32)}, warpWide
		}
		if in.Args = append(in.Args, members); op == ir.WarpSync {
			g.Emit(in)
		} else {
			g.keep(g.Define(ir.B32, in), l)
		}
	}
}

func (g *generator) sourceLane() ir.Value {
	switch g.IntN(4) {
	case 0:
		return g.anyOperand(ir.B32)
	case 1:
		return g.number(g.IntN(simt.WarpSize))
	}
	return g.Op(pick(g.Rand, ir.Xor, ir.Add, ir.Sub), g.Special(ir.Lane), g.number(1<<g.IntN(5)))
}

// apart runs emit where what it declares may differ between the lanes of a warp.
func (g *generator) apart(emit func()) {
	outer := g.control.level
	g.control.level = varying
	emit()
	g.control.level = outer
}

func (g *generator) wholeWarp() { g.warpOperation()(g.number(everyLane)) }

// warpHalves splits the warp by a vote. Each side works under its own mask, in an arm of its own or at one place.
func (g *generator) warpHalves() {
	cond := g.condition(varying)
	mask := g.Op(ir.Ballot, cond, g.word(everyLane))
	g.apart(func() {
		if g.oneIn(2) {
			g.warpOperation()(g.Op(ir.Select, cond, mask, g.Not(mask)))
		} else {
			g.choose(cond, func() { g.warpOperation()(mask) }, func() { g.warpOperation()(g.Not(mask)) })
		}
	})
}

// oppositeArms has the two sides of a branch meet at two operations of one kind.
func (g *generator) oppositeArms() {
	emit := g.warpOperation()
	arm := func() { emit(g.word(everyLane)) }
	g.apart(func() { g.choose(g.condition(varying), arm, arm) })
}

func (g *generator) activeMask() {
	mask := g.Define(ir.B32, ir.Instr{Op: ir.ActiveMask})
	g.observe(mask)
	g.warpOperation()(mask)
}
