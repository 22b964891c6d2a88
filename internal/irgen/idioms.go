package irgen

import (
	"math/rand/v2"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// These statements have the forms of programs that engines have quick ways for.

// edgeIndex reads a neighbour's element, which at the end of a row is clamped, wrapped or mirrored.
func (g *generator) edgeIndex() {
	const margin = 4
	t, length := g.transfer(ir.Global, ir.Generic), pick(g.Rand, 1, 7, 64, 100, g.total, g.total/2+1)
	x, width := g.Op(ir.Add, g.global, g.number(g.IntN(2*margin)-margin)), g.number(length)
	positive := g.Op(ir.MaxS, x, g.word(0))
	row := g.Op(pick(g.Rand, ir.DivU, ir.DivS), positive, width)
	index := pick(g.Rand,
		g.Op(ir.MinS, positive, width), g.Op(ir.MinU, x, width), g.Op(ir.RemU, x, width), g.Op(ir.RemS, x, width), row,
		g.Op(ir.Sub, positive, g.Op(ir.Mul, row, width)),
		g.Op(ir.Select, g.Op(ir.LtS, x, g.word(0)), g.Op(ir.Sub, g.word(0), x), x),
		g.Op(ir.Select, g.Op(ir.LtS, x, width), x, g.word(0)))
	address := g.at(g.array(t, g.total+length+2*margin), g.Op(ir.Add, index, g.word(margin)), t.bytes())
	g.If(g.Op(ir.LtS, row, g.number(g.IntN(g.total/length+2))), func() { g.observe(row) })
	g.read(t, address, varying)
}

// unrolledStrides is a grid-stride loop as nvcc unrolls it, with the odd passes first. Now and then it only looks so.
func (g *generator) unrolledStrides() {
	t, stride := g.transfer(ir.Global, ir.Generic), max(g.total, 64)
	unroll, count := pick(g.Rand, 4, 4, 8), g.IntN(10*stride)
	array, step, end := g.array(t, count+2*unroll*stride), g.number(stride), g.number(count)
	variables, seed, index := len(g.scope), g.Uint64(), g.Op(ir.Move, g.global)
	fib := func(n int) int { // mostly n
		if g.oneIn(8) {
			return n - 1
		}
		return n
	}
	pass := func(address ir.Value, variant int) {
		defer func(r *rand.Rand) { g.Rand, g.scope = r, g.scope[:variables] }(g.Rand)
		g.Rand = rand.New(rand.NewPCG(seed, uint64(variant)))
		g.update(t, address)
		g.Move(index, g.Op(ir.Add, index, step))
	}
	g.If(g.Op(ir.LtS, index, end), func() {
		more := g.Op(ir.DivU, g.Op(ir.Add, end, g.Op(ir.Xor, index, g.word(-1))), step)
		odd := g.Op(ir.And, g.Op(ir.Add, more, g.word(fib(1))), g.word(unroll-1))
		g.If(g.Op(ir.Ne, odd, g.word(0)), func() {
			pointer := g.at(array, index, t.bytes())
			g.Repeat(func() ir.Value {
				pass(pointer, 1)
				g.Move(pointer, g.Op(ir.Add, pointer, g.Op(ir.Mul, g.Op(ir.SExt, step), g.Const(ir.B64, uint64(t.bytes())))))
				g.Move(odd, g.Op(ir.Sub, odd, g.word(1)))
				return g.Op(ir.Ne, odd, g.word(0))
			})
		})
		g.If(g.Op(ir.LeU, g.word(fib(unroll-1)), more), func() {
			g.Repeat(func() ir.Value {
				for range fib(unroll) - 1 {
					pass(g.at(array, index, t.bytes()), 1)
				}
				pass(g.at(array, index, t.bytes()), fib(1))
				return g.Op(pick(g.Rand, ir.LtS, ir.LtU), index, end)
			})
		})
	})
	g.observe(index)
}

// neighbours has some threads update the words of others at the start of shared memory, as scans and sorts do.
func (g *generator) neighbours() {
	t, by := g.transfer(ir.Shared), g.word(1<<g.IntN(7))
	other := pick(g.Rand, g.Op(ir.Sub, g.thread, by), g.Op(ir.Xor, g.thread, by), g.Op(ir.Sub, by, g.thread), g.Op(ir.Shl, g.thread, g.word(1)))
	acts, variables := g.Op(ir.And, g.Op(ir.LtU, other, g.word(g.threads)), g.condition(g.anyLevel())), len(g.scope)
	g.Emit(ir.Instr{Op: ir.Barrier})
	g.If(acts, func() { g.update(t, g.Op(ir.Mul, other, g.word(t.bytes()))) })
	g.Emit(ir.Instr{Op: ir.Barrier})
	g.scope = g.scope[:variables]
}
