package irgen

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// ProductKinds counts the terms of B32s, and the one of B64s.
const ProductKinds = 6

// Products returns the kernel of a seed that passes accumulators from product to product: round loops, through
// branches and past barriers. Consecutive seeds take the kinds in turn.
func Products(seed uint64) *enginetest.Case {
	g := newGenerator(seed)
	g.features = features{barriers: true, warps: true, services: true, exits: g.oneIn(4)}
	g.c = &enginetest.Case{Func: g.Func, Grid: line(1), Block: line(pick(g.Rand, 32, 64, 64, 45))}
	g.size(1)
	g.prologue()
	m := g.newMatrices(int(seed))
	for range 3 {
		m.statement(2, true)
	}
	m.observeSums()
	return g.finish().c
}

// matrices is the operands of some products of one shape.
type matrices struct {
	*generator
	ir.Tiles
	t            ir.Type
	round        ir.Rounding
	a, b         [2][]ir.Value
	accumulators [2][]ir.Value
}

func (g *generator) matrixProduct() {
	m := g.newMatrices(g.Int())
	m.multiply()
	m.observeSums()
}

func (g *generator) newMatrices(kind int) *matrices {
	m := &matrices{generator: g, t: ir.B32, Tiles: ir.Tiles{
		Term: ir.Term(kind % ProductKinds), Rows: 1 + g.IntN(ir.MaxTiles), Columns: 1 + g.IntN(ir.MaxTiles),
		Steps: pick(g.Rand, 1, 2, 2, ir.MaxSteps), Parts: pick(g.Rand, 1, 2, 2, ir.MaxSteps),
	}}
	if m.Term > ir.AndBits {
		m.Term, m.t = ir.Fused, ir.B64
	}
	if m.Term == ir.Fused && g.oneIn(3) {
		m.round = pick(g.Rand, ir.TowardZero, ir.Down, ir.Up)
	}
	for i := range m.accumulators {
		m.a[i], m.b[i] = m.tiles(m.Rows*m.Depth()), m.tiles(m.Columns*m.Depth())
		for _, tile := range m.tiles(m.Sums()) {
			m.accumulators[i] = append(m.accumulators[i], g.Op(ir.Move, tile))
		}
	}
	return m
}

// tiles returns n operands made from a few, in the ways that factors are unpacked and in others.
func (m *matrices) tiles(n int) (all []ir.Value) {
	for word := m.numbers(); len(all) < n; {
		tile := word
		switch choice := m.IntN(12); {
		case choice < 3:
			word = m.numbers()
		case choice == 3:
			tile = m.Const(m.t, 0)
		case m.t == ir.B64:
		case choice < 6:
			tile = m.Op(ir.HalfToF, m.Op(ir.And, m.Op(ir.ShrU, word, m.word(m.IntN(17))), m.word(0xbfff)))
		case choice < 9:
			tile = m.Op(pick(m.Rand, ir.Add, ir.Xor), word, m.word(m.IntN(1<<20)))
		}
		all = append(all, tile)
	}
	return all
}

// numbers loads a tile. Floats are of a size, so that the order of their terms shows, and are seldom edges: one NaN
// would hide a whole row.
func (m *matrices) numbers() ir.Value {
	size := int(m.t.Bits() / 8)
	var data []byte
	for range m.total + 2*simt.WarpSize {
		bits := math.Float64bits(m.NormFloat64())
		switch {
		case !m.Term.IsFloat() || m.oneIn(400):
			bits = domainOf(m.t, m.Term.IsFloat()).sample(m.Rand)
		case m.Term == ir.SparseFused && m.oneIn(3):
			bits = ir.AbsentFactor
		case m.t == ir.B32:
			bits = uint64(math.Float32bits(float32(m.NormFloat64())))
		}
		data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+size]
	}
	tile := load(m.Builder, ir.Access{Space: ir.Global, Size: uint8(size)}, m.placeIn(m.buffer(data, size), size))
	if m.t == ir.B32 && !m.Term.IsFloat() && m.oneIn(3) {
		return m.Define(ir.B32, ir.Instr{Op: ir.Transpose, Aux: pick[uint32](m.Rand, 8, 16), Args: []ir.Value{tile, m.word(everyLane)}})
	}
	return tile
}

// placeIn gives each thread an element of its own, or has a warp take short rows as matrix instructions do.
func (m *matrices) placeIn(array ir.Value, size int) ir.Value {
	lane, length := m.Special(ir.Lane), pick(m.Rand, ir.TileWords, ir.TileWords, ir.TileWords/2)
	row, word := m.Op(ir.DivU, lane, m.word(length)), m.Op(ir.And, lane, m.word(length-1))
	switch m.IntN(3) {
	case 0:
		return element(m.Builder, array, m.global, size)
	case 1:
		row = m.Op(ir.Mul, row, m.number(length+m.IntN(3)))
	default:
		row = m.Op(ir.Shuffle, m.small(varying, simt.WarpSize-1), m.Op(ir.Add, row, m.word(m.IntN(16))), m.word(everyLane))
	}
	return element(m.Builder, element(m.Builder, array, row, size), word, size)
}

// multiply mostly adds to an accumulator, and sometimes takes its addends from the other, or in another order.
func (m *matrices) multiply() {
	sums := m.accumulators[m.IntN(2)]
	addends := slices.Clone(sums)
	switch m.IntN(12) {
	case 0:
		addends = m.accumulators[0]
	case 1:
		slices.Reverse(addends)
	}
	args := slices.Concat(m.a[m.IntN(2)], m.b[m.IntN(2)], addends, []ir.Value{m.word(everyLane)})
	m.Emit(ir.Instr{Op: ir.Product, Aux: m.Aux(), Round: m.round, Dst: sums, Args: args})
}

// statement emits products under control nested up to depth. wholeBlock says that every warp is here.
func (m *matrices) statement(depth int, wholeBlock bool) {
	l := pick(m.Rand, blockWide, blockWide, warpWide)
	body := func() {
		for range 2 {
			m.statement(depth-1, wholeBlock && l == blockWide)
		}
	}
	some := pick(m.Rand, m.accumulators[m.IntN(2)]...)
	switch choice := m.IntN(10); {
	case choice < 3 && depth > 0:
		more := m.counter(l)
		m.Repeat(func() ir.Value { body(); return more() })
	case choice < 5 && depth > 0:
		m.If(m.condition(l), body)
	case choice == 5 && wholeBlock:
		m.Emit(ir.Instr{Op: ir.Barrier})
	case choice == 6:
		pick(m.Rand, m.service, func() { m.Move(some, m.numbers()) }, func() { m.observe(some) })()
	case choice == 7:
		defer m.observe(m.Op(ir.Move, some)) // it outlives the next product
	case choice == 8 && m.exits:
		m.earlyExit()
	case choice == 9 && m.oneIn(4):
		m.choose(m.Op(ir.LtU, m.Special(ir.Lane), m.word(m.IntN(32))), m.multiply, m.multiply)
	}
	m.multiply()
}

func (m *matrices) observeSums() {
	for _, v := range slices.Concat(m.accumulators[:]...) {
		m.observe(v)
	}
}
