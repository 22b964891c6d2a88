package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// A row of a sparse A is chunks of four units, of which two are stored. Four bits of metadata give their positions.
// A unit is 16 bits where the elements are at least that wide, and otherwise 8.

// sparseBandsOfA is bandsOfA for a sparse A of 16 rows. Its metadata and selector are operands i and i+1.
func (c *context) sparseBandsOfA(t matrixType, words []ir.Value, i int) []band {
	const rows = 2
	unit := min(max(t.bits, 8), 16)
	holders := len(words) * 8 / int(unit) // how many lanes of every four hold metadata
	metadata, selector := c.read(i, t.word()), c.literal(i+1)
	if selector >= uint64(tileWords/holders) {
		c.fail("the sparsity selector must be below %d", tileWords/holders)
	}
	row, word := c.tilePlace()
	firstLane, odd, pair := c.with(ir.Mul, row, tileWords), c.with(ir.And, word, 1), c.with(ir.ShrU, word, 1)

	bands := make([]band, rows)
	for step := range 2 * len(words) / rows {
		for r := range rows {
			// Two neighbouring words of the full matrix come from one that is stored.
			storedWord := c.plusInt(pair, step%2*2)
			stored := c.fromLane(words[step/2*rows+r], c.Op(ir.Add, firstLane, storedWord))
			holder, shift, firstUnit := step/2, c.scaled(storedWord, 4, c.b32(uint32(16*r))), c.with(ir.Mul, odd, 2)
			if unit == 8 {
				stored = c.Op(ir.ShrU, stored, c.with(ir.Mul, odd, 16))
				holder, shift, firstUnit = step/2*2+r, c.scaled(word, 4, c.b32(uint32(step%2*16))), c.b32(0)
			}
			positions := c.Op(ir.ShrU, c.fromLane(metadata, c.plusInt(firstLane, int(selector)*holders+holder)), shift)
			bands[r] = append(bands[r], c.spreadChunk(t, unit, stored, positions, firstUnit)...)
		}
	}
	return bands
}

// spreadChunk returns the factors of the word that starts at firstUnit of a chunk. A float that is not stored is
// ir.AbsentFactor, which unlike zero makes no NaN of an infinity in B.
func (c *context) spreadChunk(t matrixType, unit uint, stored, positions, firstUnit ir.Value) []ir.Value {
	first, second := c.extract(positions, 0, 2), c.extract(positions, 2, 2)
	elements := make([]ir.Value, t.perWord())
	for i := range elements {
		bit := uint(i) * t.bits
		position := c.plusInt(firstUnit, int(bit/unit))
		isFirst, isSecond := c.Op(ir.Eq, first, position), c.Op(ir.Eq, second, position)
		shift := c.Op(ir.Select, isFirst, c.b32(uint32(bit%unit)), c.b32(uint32(bit%unit+unit)))
		value, absent := c.Op(ir.ShrU, stored, shift), c.b32(0)
		if t.class == ptx.Float {
			value, absent = c.factor(t, value), c.b32(ir.AbsentFactor)
		} else {
			value = c.zeroExtend(value, t.bits)
		}
		elements[i] = c.Op(ir.Select, c.Op(ir.Or, isFirst, isSecond), value, absent)
	}
	if t.class != ptx.Float {
		return c.factors(t, c.concatenate(t.bits, elements...))
	}
	return elements
}
