package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
)

func (c *context) mma() {
	c.takeCollective()
	sparse, s := c.takeAny("sp", "sp::ordered_metadata") != "", c.takeShape()
	d, a, b, addend := c.takeMatrixType(), c.takeMatrixType(), c.takeMatrixType(), c.takeMatrixType()
	p := c.takeProduct(sparse, a, b, d, addend)
	aByRow, bByColumn := c.need("row", "col") == "row", c.need("row", "col") == "col"
	if s == (matrixShape{8, 8, 4}) && a.name == "f16" && !sparse {
		c.multiplyByQuadPairs(d, a, addend, aByRow, bByColumn)
		return
	}
	if !aByRow || !bByColumn {
		c.unsupported("a layout other than .row.col")
	}
	c.requireShape(isMMAShape(s, a, sparse), s, a)
	rows, steps := s.m/tileRows, s.k/a.depth()
	var bands []band
	if sparse {
		bands = c.sparseBandsOfA(a, c.readFragment(1, a, rows*steps/2), 4)
	} else {
		bands = c.bandsOfA(a, c.readFragment(1, a, rows*steps), rows)
	}
	c.writeSums(0, d, c.multiply(p, bands, alongK(c.readFragment(2, b, steps), steps), c.readSums(3, addend, 2*rows)))
}

func isMMAShape(s matrixShape, t matrixType, sparse bool) bool {
	is := func(m, steps int) bool { return s == matrixShape{m, 8, steps * t.depth()} }
	switch {
	case sparse:
		return t.bits != 1 && t.bits != 64 && (is(16, 2) || is(16, 4))
	case t.bits == 64:
		return is(8, 1) || is(16, 1) || is(16, 2) || is(16, 4)
	}
	return is(16, 1) || is(16, 2) || is(8, 1) && t.accumulators()[0] == "s32"
}

// multiplyByQuadPairs lowers Volta's m8n8k4, which is four products, each on lanes 4q to 4q+3 and those 16 higher.
// It works in the layout of .f16 sums, where the nth of those eight lanes holds row n.
func (c *context) multiplyByQuadPairs(d, t, addend matrixType, aByRow, bByColumn bool) {
	a, b := c.quadFactors(1, t, aByRow), c.quadFactors(2, t, bByColumn)
	sums := c.swapQuadLayout(addend, c.readSums(3, addend, 8))
	firstLane := c.with(ir.And, c.Special(ir.Lane), 0b01100)
	for column := range sums {
		holder := c.plusInt(firstLane, column%4+column/4*16)
		for k := range a {
			sums[column] = c.Op(ir.FMA, a[k], c.fromLane(b[k], holder), sums[column])
		}
	}
	c.writeSums(0, d, c.swapQuadLayout(d, sums))
}

// quadFactors returns the lane's four factors along K, from an operand that holds either those or their transpose.
func (c *context) quadFactors(i int, t matrixType, byK bool) []ir.Value {
	words := c.readFragment(i, t, 2)
	if byK {
		return append(c.factors(t, words[0]), c.factors(t, words[1])...)
	}
	quad, own := c.tilePlace()
	inFirst, shift := c.with(ir.LtU, own, 2), c.with(ir.Mul, c.with(ir.And, own, 1), 16)
	factors := make([]ir.Value, 4)
	for k := range factors {
		holder := c.scaled(quad, 4, c.b32(uint32(k)))
		word := c.Op(ir.Select, inFirst, c.fromLane(words[0], holder), c.fromLane(words[1], holder))
		factors[k] = c.factor(t, c.Op(ir.ShrU, word, shift))
	}
	return factors
}

// swapQuadLayout goes either way between the layout of .f16 sums and that of t. In that of .f32, bit 1 of the lane and
// bit 1 of the register's number have changed places.
func (c *context) swapQuadLayout(t matrixType, sums []ir.Value) []ir.Value {
	if t.name == "f16" {
		return sums
	}
	lane := c.Special(ir.Lane)
	partner, bit := c.with(ir.Xor, lane, 2), c.with(ir.And, lane, 2)
	swapped := make([]ir.Value, len(sums))
	for i := range sums {
		swapped[i] = c.Op(ir.Select, c.with(ir.Eq, bit, uint64(i&2)), sums[i], c.fromLane(sums[i^2], partner))
	}
	return swapped
}
