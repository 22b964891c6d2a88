package lower

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// matrixProduct is how an instruction multiplies: see docs/numerics.md.
type matrixProduct struct {
	a, b     matrixType
	term     ir.Term
	round    ir.Rounding
	saturate bool
}

// takeProduct consumes the modifiers that go with the types of A, B and the accumulators, and checks those types.
func (c *context) takeProduct(sparse bool, a, b matrixType, accumulators ...matrixType) matrixProduct {
	if a != b && (a.bits != b.bits || a.bits > 8 || (a.class == ptx.Float) != (b.class == ptx.Float)) {
		c.unsupported("a product of .%s and .%s", a.name, b.name)
	}
	for _, t := range accumulators {
		if !slices.Contains(a.accumulators(), t.name) {
			c.unsupported("summing .%s products in .%s", a.name, t.name)
		}
	}
	p := matrixProduct{a: a, b: b}
	switch {
	case a.bits == 64:
		p.round, _ = c.takeRounding()
	case a.class == ptx.Untyped:
		p.term = map[string]ir.Term{"xor": ir.XorBits, "and": ir.AndBits}[c.need("xor", "and")]
		c.need("popc")
	case a.class != ptx.Float:
		p.term, p.saturate = ir.Pairs, c.take("satfinite")
	case sparse:
		p.term = ir.SparseFused
	}
	return p
}

// A band is 8 rows of A, or 8 columns of B: the factors of each of its tiles in turn, along K.
type band = []ir.Value

// bandsOfA returns the bands of an A that is rows tiles high, given its registers.
func (c *context) bandsOfA(t matrixType, words []ir.Value, rows int) []band {
	bands := make([]band, rows)
	for i, word := range words {
		row, _ := tileOfA(i, rows, len(words)/rows)
		bands[row] = append(bands[row], c.factors(t, word)...)
	}
	return bands
}

// tileOfA places register i of A: they go down each 16 rows first, and then along them.
func tileOfA(i, rows, steps int) (row, step int) {
	height := min(rows, 2)
	return i/(height*steps)*height + i%height, i / height % steps
}

// multiply returns sums + A×B. The sums come in pairs, for the tiles down each column in turn.
// wordsOfB gives the registers of n bands of B. It is asked for each band once.
func (c *context) multiply(p matrixProduct, a []band, wordsOfB func(first, n int) []ir.Value, sums []ir.Value) []ir.Value {
	totals, columns := slices.Clone(sums), len(sums)/2/len(a)
	if p.saturate {
		totals = slices.Repeat([]ir.Value{c.b32(0)}, len(sums))
	}
	for column := 0; column < columns; column += ir.MaxTiles {
		t := ir.Tiles{Term: p.term, Rows: min(len(a), ir.MaxTiles), Columns: min(columns-column, ir.MaxTiles)}
		var b []ir.Value
		for _, word := range wordsOfB(column, t.Columns) {
			factors := c.factors(p.b, word)
			b, t.Parts = append(b, factors...), len(factors)
		}
		t.Steps = len(a[0]) / t.Parts
		for row := 0; row < len(a); row += t.Rows {
			// An A of more than two bands has a B of one, so these sums are neighbours.
			part := totals[2*(column*len(a)+row):][:t.Sums()]
			in := ir.Instr{Op: ir.Product, Aux: t.Aux(), Round: p.round}
			in.Args = slices.Concat(slices.Concat(a[row:row+t.Rows]...), b, part, []ir.Value{c.wholeWarp()})
			for i := range part {
				part[i] = c.Register(c.Func.TypeOf(part[i]))
			}
			in.Dst = slices.Clone(part)
			c.Emit(in)
		}
	}
	for i := 0; p.saturate && i < len(totals); i++ {
		totals[i] = c.addSaturating(sums[i], totals[i])
	}
	return totals
}

// alongK returns multiply's wordsOfB for registers that go along K first.
func alongK(words []ir.Value, steps int) func(first, n int) []ir.Value {
	return func(first, n int) []ir.Value { return words[first*steps:][:n*steps] }
}

func (c *context) addSaturating(x, y ir.Value) ir.Value {
	least := c.Op(ir.Sub, c.b32(1<<31), c.with(ir.MinS, y, 0))
	greatest := c.Op(ir.Sub, c.b32(math.MaxInt32), c.with(ir.MaxS, y, 0))
	return c.Op(ir.Add, c.Op(ir.MinS, c.Op(ir.MaxS, x, least), greatest), y)
}
