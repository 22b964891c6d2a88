package irgen

import "github.com/heddle-gpu/heddle/internal/ir"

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

// unrolledStrides is a grid-stride loop as nvcc unrolls it: with the odd passes first.
func (g *generator) unrolledStrides() {
	t, stride := g.transfer(ir.Global, ir.Generic), max(g.total, 64)
	unroll, count := pick(g.Rand, 2, 4), g.IntN(10*stride)
	array, step, end, index := g.array(t, count+1), g.number(stride), g.number(count), g.Op(ir.Move, g.global)
	variables := len(g.scope)
	pass := func() {
		g.update(t, g.at(array, index, t.bytes()))
		g.Move(index, g.Op(ir.Add, index, step))
	}
	g.If(g.Op(ir.LtS, index, end), func() {
		more := g.Op(ir.DivU, g.Op(ir.Add, end, g.Op(ir.Xor, index, g.word(-1))), step)
		odd := g.Op(ir.And, g.Op(ir.Add, more, g.word(1)), g.word(unroll-1))
		g.If(g.Op(ir.Ne, odd, g.word(0)), func() {
			g.Repeat(func() ir.Value {
				pass()
				g.Move(odd, g.Op(ir.Sub, odd, g.word(1)))
				return g.Op(ir.Ne, odd, g.word(0))
			})
		})
		g.If(g.Op(ir.LeU, g.word(unroll-1), more), func() {
			g.Repeat(func() ir.Value {
				for range unroll {
					pass()
				}
				return g.Op(ir.LtS, index, end)
			})
		})
	})
	g.scope = g.scope[:variables]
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
