package lower

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// The manual leaves wmma's fragments opaque. They are those of mma, side by side, as on GPUs since Turing.

// halfFragment is how many registers a multiplicand of .f16 has, whatever its shape. Its tiles repeat to fill them.
const halfFragment = 8

func (c *context) wmma() {
	c.takeCollective()
	switch c.need("load", "store", "mma") {
	case "load":
		c.wmmaLoad()
	case "store":
		c.wmmaStore()
	default:
		c.wmmaMultiply()
	}
}

// wmmaMultiplicands lists the types of A and B that a shape has.
func wmmaMultiplicands(s matrixShape) []string {
	switch s {
	case matrixShape{16, 16, 16}, matrixShape{8, 32, 16}, matrixShape{32, 8, 16}:
		return []string{"f16", "bf16", "s8", "u8"}
	case matrixShape{16, 16, 8}:
		return []string{"tf32"}
	case matrixShape{8, 8, 4}:
		return []string{"f64"}
	case matrixShape{8, 8, 32}:
		return []string{"s4", "u4"}
	case matrixShape{8, 8, 128}:
		return []string{"b1"}
	}
	return nil
}

func (c *context) wmmaMultiply() {
	s := c.takeShape()
	c.need("row", "col") // loading has made the layouts alike
	c.need("row", "col")
	d, a, b, addend := c.takeMatrixType(), matrixTypes["f16"], matrixTypes["f16"], c.takeMatrixType()
	if second, explicit := takeFrom(c, matrixTypes); explicit {
		a, b, addend = addend, second, c.takeMatrixType()
	}
	p := c.takeProduct(false, a, b, d, addend)
	c.requireShape(slices.Contains(wmmaMultiplicands(s), a.name), s, a)
	rows, columns, steps := s.m/tileRows, s.n/tileRows, s.k/a.depth()
	read := func(i, tiles int) []ir.Value {
		if a.name == "f16" {
			return c.readFragment(i, a, halfFragment)[:tiles]
		}
		return c.readFragment(i, a, tiles)
	}
	bands, wordsOfB := c.bandsOfA(a, read(1, rows*steps), rows), alongK(read(2, columns*steps), steps)
	c.writeSums(0, d, c.multiply(p, bands, wordsOfB, c.readSums(3, addend, 2*rows*columns)))
}

// storedMatrix is a matrix in memory, seen with the rows that its tiles have: for B, those are its columns.
type storedMatrix struct {
	location
	t     matrixType
	byRow bool
	pitch ir.Value // bytes from one row, or column, to the next
}

// takeStoredMatrix reads the address in operand i, and the stride, of a matrix of the given size.
func (c *context) takeStoredMatrix(i int, t matrixType, byRow bool, rows, columns int) storedMatrix {
	m := storedMatrix{location: c.address(i, c.takeSpace()), t: t, byRow: byRow}
	if m.Space != ir.Generic && m.Space != ir.Global && m.Space != ir.Shared {
		c.fail("the matrix must be in global or shared memory")
	}
	stride := c.b32(uint32(rows))
	switch {
	case t.bits < 8 && !byRow:
		c.unsupported("this layout with the type .%s", t.name)
	case c.operandCount() > 2:
		stride = c.read(2, ptx.U32)
	case byRow:
		stride = c.b32(uint32(columns))
	}
	if m.pitch = c.resize(stride, m.Space.AddressType()); t.bits < 8 {
		m.pitch = c.with(ir.DivU, m.pitch, uint64(8/t.bits))
	} else {
		m.pitch = c.with(ir.Mul, m.pitch, uint64(t.bits/8))
	}
	c.syncWarp()
	return m
}

// tileAccess returns the accesses that move the lane's part of the tile that starts at a row and a column, with n
// registers each. A packed tile that is stored by column moves as its transpose.
func (c *context) tileAccess(m storedMatrix, firstRow, firstColumn, registers int) (places []location, n int) {
	at := func(line ir.Value, firstLine int, offset ir.Value, firstElement int) location {
		t, place := m.Space.AddressType(), m.plus(int64(firstElement)*int64(m.t.bits)/8)
		lineStart := c.Op(ir.Mul, c.resize(c.plusInt(line, firstLine), t), m.pitch)
		place.base = c.Op(ir.Add, m.base, c.Op(ir.Add, lineStart, c.resize(offset, t)))
		return place
	}
	row, word := c.tilePlace()
	size := m.t.word().Size()
	switch {
	case m.byRow:
		return []location{at(row, firstRow, c.with(ir.Mul, word, size*uint64(registers)), firstColumn)}, registers
	case m.t.perWord() > 1:
		lane, perColumn := c.Special(ir.Lane), uint64(tileRows/m.t.perWord())
		offset := c.with(ir.Mul, c.with(ir.And, lane, perColumn-1), size)
		return []location{at(c.with(ir.DivU, lane, perColumn), firstColumn, offset, firstRow)}, 1
	}
	for i := range registers {
		places = append(places, at(c.with(ir.Mul, word, uint64(registers)), firstColumn+i, c.with(ir.Mul, row, size), firstRow))
	}
	return places, 1
}

// turnTile goes either way between a register of a tile and what tileAccess moves.
func (c *context) turnTile(m storedMatrix, word ir.Value) ir.Value {
	if m.byRow || m.t.perWord() == 1 {
		return word
	}
	return c.transposeTile(word, m.t.bits)
}

func (c *context) loadTile(m storedMatrix, firstRow, firstColumn, registers int) (words []ir.Value) {
	places, n := c.tileAccess(m, firstRow, firstColumn, registers)
	for _, at := range places {
		for _, word := range c.load(at, m.t.word().Size(), n) {
			words = append(words, c.turnTile(m, word))
		}
	}
	return words
}

func (c *context) wmmaLoad() {
	matrix, s, t, byRow := c.need("a", "b", "c"), c.takeShape(), c.takeMatrixType(), c.need("row", "col") == "row"
	var words []ir.Value
	if matrix == "c" {
		c.eachTileOfSums(1, s, t, byRow, func(m storedMatrix, row, column, registers int) {
			words = append(words, c.loadTile(m, row, column, registers)...)
		})
		c.writeFragment(0, t, words)
		return
	}
	c.requireShape(slices.Contains(wmmaMultiplicands(s), t.name), s, t)
	height, steps := s.m, s.k/t.depth()
	if matrix == "b" {
		height, byRow = s.n, !byRow
	}
	m := c.takeStoredMatrix(1, t, byRow, height, s.k)
	for i := range height / tileRows * steps {
		row, step := i/steps, i%steps
		if matrix == "a" {
			row, step = tileOfA(i, height/tileRows, steps)
		}
		words = append(words, c.loadTile(m, row*tileRows, step*t.depth(), 1)...)
	}
	if t.name == "f16" {
		words = slices.Repeat(words, halfFragment/len(words))
	}
	c.writeFragment(0, t, words)
}

func (c *context) wmmaStore() {
	c.need("d")
	s, t, byRow := c.takeShape(), c.takeMatrixType(), c.need("row", "col") == "row"
	var words []ir.Value
	c.eachTileOfSums(0, s, t, byRow, func(m storedMatrix, row, column, registers int) {
		if words == nil {
			words = c.readFragment(1, t, s.m*s.n/(tileRows*t.depth()))
		}
		places, n := c.tileAccess(m, row, column, registers)
		for _, at := range places {
			words[0] = c.turnTile(m, words[0])
			c.store(at, t.word().Size(), words[:n]...)
			words = words[n:]
		}
	})
}

// eachTileOfSums visits the tiles of the accumulator whose address is operand i, in the order of their registers.
func (c *context) eachTileOfSums(i int, s matrixShape, t matrixType, byRow bool, visit func(m storedMatrix, row, column, registers int)) {
	c.requireShape(slices.ContainsFunc(wmmaMultiplicands(s), func(name string) bool {
		return slices.Contains(matrixTypes[name].accumulators(), t.name)
	}), s, t)
	m := c.takeStoredMatrix(i, t, byRow, s.m, s.n)
	for column := 0; column < s.n; column += tileRows {
		for row := 0; row < s.m; row += tileRows {
			visit(m, row, column, 2/t.perWord())
		}
	}
}
