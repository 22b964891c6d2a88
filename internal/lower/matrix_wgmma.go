package lower

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower/numeric"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// Each warp of a warpgroup computes its 16 rows of a product at once, so there is never one to wait for.

const (
	warpgroupWarps = 4
	warpRows       = 16
)

func (c *context) wgmma() {
	c.takeCollective()
	switch c.need("fence", "commit_group", "wait_group", "mma_async") {
	case "commit_group":
		// Programs let one warp free the operands once it has waited for the group, so the others must be done too.
		group := c.with(ir.DivU, c.Special(ir.Warp), warpgroupWarps)
		c.synchronize(c.plusInt(group, ir.WarpgroupBarrier), c.b32(warpgroupWarps*(lastLane+1)), nil, nil)
	case "wait_group":
		c.Func.Origins[c.Origin].Groups = uint8(min(c.literal(0), math.MaxUint8))
	case "mma_async":
		c.wgmmaMultiply()
	}
}

func (c *context) wgmmaMultiply() {
	sparse, s := c.take("sp"), c.takeShape()
	d, a, b := c.takeMatrixType(), c.takeMatrixType(), c.takeMatrixType()
	p := c.takeProduct(sparse, a, b, d)
	steps, scaleOperand := 2, 3
	if sparse {
		steps, scaleOperand = 4, 5
	}
	c.requireShape(s.m == warpgroupWarps*warpRows && s.n > 0 && s.n <= 256 && s.n%tileRows == 0 && s.k == steps*a.depth() &&
		a.bits != 4 && a.bits != 64 && (a.bits != 1 || !sparse), s, a)
	aInMemory := vectorLength(c.operand(1)) == 1
	negate, transposeA, transposeB := c.wgmmaOptions(a, scaleOperand+1, aInMemory)

	c.syncWarp()
	var words []ir.Value
	if aInMemory {
		const bands = warpRows / tileRows
		first := c.with(ir.Mul, c.with(ir.And, c.Special(ir.Warp), warpgroupWarps-1), bands)
		words = c.loadBands(c.describedMatrix(1, transposeA), first, bands, 2)
		words[1], words[2] = words[2], words[1] // its registers go down first
	} else {
		words = c.readFragment(1, a, 4)
	}
	for i := 0; negate && i < len(words); i++ {
		words[i] = c.with(ir.Xor, words[i], math.MaxUint32/(1<<a.bits-1)*a.format.SignBit())
	}
	var bands []band
	if sparse {
		bands = c.sparseBandsOfA(a, words, 3)
	} else {
		bands = c.bandsOfA(a, words, warpRows/tileRows)
	}

	sums, keep := c.readSums(0, d, s.n/2), c.read(scaleOperand, ptx.Pred)
	for i := 0; i < len(sums) && !c.isConst(keep, 1); i++ {
		sums[i] = c.Op(ir.Select, keep, sums[i], c.b32(0))
	}
	matrixB := c.describedMatrix(2, transposeB)
	c.writeSums(0, d, c.multiply(p, bands, func(first, n int) []ir.Value {
		return c.loadBands(matrixB, c.b32(uint32(first)), n, steps)
	}, sums))
}

// wgmmaOptions reads the scales and transposes that t has, from operand i on.
func (c *context) wgmmaOptions(t matrixType, i int, aInMemory bool) (negate, transposeA, transposeB bool) {
	next := func(no, yes int64) bool {
		value := int64(c.literal(i))
		if i++; value != no && value != yes {
			c.fail("operand %d must be %d or %d", i, no, yes)
		}
		return value == yes
	}
	if t.class == ptx.Float {
		negateA, negateB := next(1, -1), next(1, -1)
		negate = negateA != negateB
	}
	if t.format == numeric.F16 || t.format == numeric.BF16 {
		transposeA = aInMemory && next(0, 1)
		transposeB = next(0, 1)
	}
	return negate, transposeA, transposeB
}

// describedMatrix is a matrix in shared memory. It is made of atoms, each 8 lines of 16<<widthShift bytes. Lines run
// along K unless it is transposed.
type describedMatrix struct {
	transposed        bool
	start, widthShift ir.Value
	along, across     ir.Value // bytes to the next atom in the direction of its lines, and in the other
	firstLine         ir.Value // the 128-byte line that the swizzle's pattern starts at
}

// describedMatrix decodes the descriptor in operand i.
func (c *context) describedMatrix(i int, transposed bool) describedMatrix {
	descriptor := c.read(i, ptx.B64)
	bytes := func(position uint) ir.Value { return c.with(ir.Shl, c.extract(descriptor, position, 14), 4) }
	m := describedMatrix{
		transposed: transposed, start: bytes(0), along: bytes(16), across: bytes(32),
		firstLine:  c.extract(descriptor, 49, 3),
		widthShift: c.with(ir.And, c.Op(ir.Sub, c.b32(0), c.extract(descriptor, 62, 2)), 3),
	}
	if transposed {
		plain := c.with(ir.Eq, m.widthShift, 0)
		m.along, m.across = c.Op(ir.Select, plain, m.across, m.along), c.Op(ir.Select, plain, m.along, m.across)
	}
	return m
}

// loadBands returns the tiles of n bands from the one numbered first, each along K. Like ldmatrix, it has each lane
// find one line of four tiles.
func (c *context) loadBands(m describedMatrix, first ir.Value, n, steps int) (tiles []ir.Value) {
	lane := c.Special(ir.Lane)
	line, tile := c.with(ir.And, lane, tileRows-1), c.with(ir.DivU, lane, tileRows)
	lastChunk := c.with(ir.Sub, c.Op(ir.Shl, c.b32(1), m.widthShift), 1) // of the 16-byte chunks in a line
	chunkOffset := func(chunk ir.Value) ir.Value {
		return c.scaled(c.Op(ir.And, chunk, lastChunk), 16, c.Op(ir.Mul, c.Op(ir.ShrU, chunk, m.widthShift), m.along))
	}
	atomOffset := func(atom ir.Value) ir.Value { return c.Op(ir.Mul, atom, m.across) }
	bandOffset, stepOffset := atomOffset, chunkOffset
	if m.transposed {
		bandOffset, stepOffset = chunkOffset, atomOffset
	}
	start := c.scaled(c.Op(ir.Shl, line, m.widthShift), 16, m.start)
	start = c.Op(ir.Add, start, stepOffset(c.with(ir.And, tile, uint64(steps-1))))

	for len(tiles) < n*steps {
		band := c.Op(ir.Add, c.plusInt(first, len(tiles)/steps), c.with(ir.DivU, tile, uint64(steps)))
		address := c.Op(ir.Add, start, bandOffset(band))
		swizzle := c.Op(ir.And, c.Op(ir.Sub, c.with(ir.ShrU, address, 7), m.firstLine), lastChunk)
		for _, at := range c.placesInRows(c.Op(ir.Xor, address, c.with(ir.Shl, swizzle, 4)), min(n*steps-len(tiles), 4)) {
			words := c.load(at, 4, 1)[0]
			if m.transposed {
				words = c.transposeTile(words, 16)
			}
			tiles = append(tiles, words)
		}
	}
	return tiles
}
