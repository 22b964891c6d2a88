package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

var tileCounts = map[string]int{"x1": 1, "x2": 2, "x4": 4}

// takeTileMove consumes what ldmatrix, stmatrix and movmatrix share. It returns what to do to each tile on its way.
func (c *context) takeTileMove() func(tile ir.Value) ir.Value {
	c.takeCollective()
	c.need("m8n8")
	c.takeType(ptx.B16)
	if c.take("trans") {
		return func(tile ir.Value) ir.Value { return c.transposeTile(tile, 16) }
	}
	return func(tile ir.Value) ir.Value { return tile }
}

// tileLocations returns where the lane's word of each tile is, given that operand i holds the address of one row.
func (c *context) tileLocations(i int) []location {
	n, space := tileCounts[c.need("x1", "x2", "x4")], c.takeSpace()
	at := c.address(i, space)
	if at.Space != ir.Shared && at.Space != ir.Generic {
		c.fail("the matrix must be in shared memory")
	}
	start := c.resize(c.flat(at), ir.B32)
	// A row must be aligned to 16 bytes. One that is not is made odd, so that its words fault too.
	return c.placesInRows(c.Op(ir.Or, start, c.with(ir.MinU, c.with(ir.And, start, 15), 1)), n)
}

// placesInRows returns where the lane's word of each of n tiles is, given that each lane holds the start of one row.
func (c *context) placesInRows(start ir.Value, n int) []location {
	row, word := c.tilePlace()
	all := make([]location, n)
	for tile := range all {
		all[tile] = location{c.scaled(word, 4, c.fromLane(start, c.plusInt(row, tile*tileRows))), ir.Access{Space: ir.Shared}}
	}
	return all
}

func (c *context) ldmatrix() {
	turn, places := c.takeTileMove(), c.tileLocations(1)
	for i, o := range c.elements(c.operand(0), len(places)) {
		c.assignBits(o, ptx.B32, turn(c.load(places[i], 4, 1)[0]))
	}
}

func (c *context) stmatrix() {
	turn, places := c.takeTileMove(), c.tileLocations(0)
	for i, o := range c.elements(c.operand(1), len(places)) {
		c.store(places[i], 4, turn(c.bitsOf(o, ptx.B32)))
	}
}

func (c *context) movmatrix() {
	if !c.has("trans") {
		c.fail("the modifier .trans is missing")
	}
	c.write(0, ptx.B32, c.takeTileMove()(c.read(1, ptx.B32)))
}
