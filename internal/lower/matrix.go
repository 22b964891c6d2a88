package lower

import (
	"fmt"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower/numeric"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// Nearly every fragment layout is made of ir's tiles. Their rows are those of A, or the columns of B, and their words
// run along K. A tile of an accumulator is 8 by 8, and a lane holds its columns 2*word and 2*word+1.
const (
	tileRows  = ir.TileRows
	tileWords = ir.TileWords
)

var matrixInstructions = table{
	"mma":       (*context).mma,
	"wmma":      (*context).wmma,
	"wgmma":     (*context).wgmma,
	"ldmatrix":  (*context).ldmatrix,
	"stmatrix":  (*context).stmatrix,
	"movmatrix": (*context).movmatrix,
	"tensormap": (*context).tensormap,
}

// matrixType is the type of a matrix's elements.
type matrixType struct {
	name   string
	bits   uint
	class  ptx.Class
	format numeric.Format // of a float
}

var matrixTypes = map[string]matrixType{
	"f64": {"f64", 64, ptx.Float, numeric.F64}, "f32": {"f32", 32, ptx.Float, numeric.F32},
	"tf32": {"tf32", 32, ptx.Float, numeric.TF32},
	"f16":  {"f16", 16, ptx.Float, numeric.F16}, "bf16": {"bf16", 16, ptx.Float, numeric.BF16},
	"e4m3": {"e4m3", 8, ptx.Float, numeric.E4M3}, "e5m2": {"e5m2", 8, ptx.Float, numeric.E5M2},
	"s32": {name: "s32", bits: 32, class: ptx.Signed},
	"s8":  {name: "s8", bits: 8, class: ptx.Signed}, "u8": {name: "u8", bits: 8, class: ptx.Unsigned},
	"s4": {name: "s4", bits: 4, class: ptx.Signed}, "u4": {name: "u4", bits: 4, class: ptx.Unsigned},
	"b1": {name: "b1", bits: 1, class: ptx.Untyped},
}

// perWord returns how many elements a register holds.
func (t matrixType) perWord() int { return max(32/int(t.bits), 1) }

// depth returns how many elements a row of a tile holds.
func (t matrixType) depth() int { return tileWords * t.perWord() }

// word returns the type of the registers that hold the elements.
func (t matrixType) word() ptx.Type {
	switch t.name {
	case "f64":
		return ptx.F64
	case "f32":
		return ptx.F32
	}
	return ptx.B32
}

// accumulators lists the types that products of t may be summed in.
func (t matrixType) accumulators() []string {
	switch t.name {
	case "f64":
		return []string{"f64"}
	case "f16", "e4m3", "e5m2":
		return []string{"f16", "f32"}
	case "bf16", "tf32":
		return []string{"f32"}
	case "f32", "s32":
		return nil
	}
	return []string{"s32"}
}

func (c *context) takeMatrixType() matrixType {
	t, found := takeFrom(c, matrixTypes)
	if !found {
		c.unsupported("a form without a known type")
	}
	return t
}

// matrixShape says that A is m by k, and B is k by n.
type matrixShape struct{ m, n, k int }

func (s matrixShape) String() string { return fmt.Sprintf("m%dn%dk%d", s.m, s.n, s.k) }

func (c *context) takeShape() (s matrixShape) {
	for _, modifier := range c.modifiers {
		if _, err := fmt.Sscanf(modifier, "m%dn%dk%d", &s.m, &s.n, &s.k); err == nil && c.take(s.String()) {
			return s
		}
	}
	c.unsupported("a form without a known shape")
	return s
}

// requireShape refuses a shape that the instruction does not have for a type.
func (c *context) requireShape(exists bool, s matrixShape, t matrixType) {
	if !exists {
		c.unsupported("the shape .%s with the type .%s", s, t.name)
	}
}

// takeCollective consumes the modifiers that make an instruction one of the whole warp.
func (c *context) takeCollective() {
	c.need("sync")
	c.take("aligned")
}

func (c *context) wholeWarp() ir.Value { return c.b32(^uint32(0)) }

func (c *context) syncWarp() { c.Emit(ir.Instr{Op: ir.WarpSync, Args: []ir.Value{c.wholeWarp()}}) }

// fromLane returns the x of another lane.
func (c *context) fromLane(x, lane ir.Value) ir.Value {
	return c.Op(ir.Shuffle, x, lane, c.wholeWarp())
}

// tilePlace returns the row and the word of a tile that the lane holds.
func (c *context) tilePlace() (row, word ir.Value) {
	lane := c.Special(ir.Lane)
	return c.with(ir.ShrU, lane, 2), c.with(ir.And, lane, tileWords-1)
}

// scaled returns x*factor + y.
func (c *context) scaled(x ir.Value, factor int, y ir.Value) ir.Value {
	return c.Op(ir.Add, c.with(ir.Mul, x, uint64(factor)), y)
}

// plusInt returns x + n.
func (c *context) plusInt(x ir.Value, n int) ir.Value {
	if n == 0 {
		return x
	}
	return c.with(ir.Add, x, uint64(n))
}

// transposeTile returns a tile of 8-bit or 16-bit elements, given its words with its columns one after another.
func (c *context) transposeTile(words ir.Value, bits uint) ir.Value {
	return c.Define(ir.B32, ir.Instr{Op: ir.Transpose, Aux: uint32(bits), Args: []ir.Value{words, c.wholeWarp()}})
}

// readFragment returns the n registers of operand i.
func (c *context) readFragment(i int, t matrixType, n int) []ir.Value {
	return c.valuesOf(c.elements(c.operand(i), n), t.word())
}

func (c *context) writeFragment(i int, t matrixType, words []ir.Value) {
	c.assignAll(c.elements(c.operand(i), len(words)), t.word(), words)
}

// readSums returns the n elements of the accumulator in operand i, with halves widened.
func (c *context) readSums(i int, t matrixType, n int) (sums []ir.Value) {
	words := c.readFragment(i, t, n/t.perWord())
	if t.perWord() == 1 {
		return words
	}
	for _, word := range words {
		sums = append(sums, c.factors(t, word)...)
	}
	return sums
}

// writeSums is the reverse of readSums.
func (c *context) writeSums(i int, t matrixType, sums []ir.Value) {
	words := sums
	if t.perWord() == 2 {
		words = nil
		for pair := range slices.Chunk(sums, 2) {
			words = append(words, c.concatenate(16, c.Op(ir.FToHalf, pair[0]), c.Op(ir.FToHalf, pair[1])))
		}
	}
	c.writeFragment(i, t, words)
}

// factors returns what a product takes from a word: its floats, its integers in pairs, or all its single bits together.
func (c *context) factors(t matrixType, word ir.Value) (all []ir.Value) {
	switch t.class {
	case ptx.Untyped:
		return []ir.Value{word}
	case ptx.Float:
		for i := range uint(t.perWord()) {
			all = append(all, c.factor(t, c.with(ir.ShrU, word, uint64(i*t.bits))))
		}
		return all
	}
	const both = 0x10001
	for shift, sign := uint64(0), uint64(1)<<(t.bits-1); shift < 16; shift += uint64(t.bits) {
		pair := c.with(ir.And, c.with(ir.ShrU, word, shift), (2*sign-1)*both)
		if t.class == ptx.Signed { // each half is kept positive until the end, so that neither borrows from the other
			pair = c.with(ir.Xor, c.with(ir.Add, c.with(ir.Xor, pair, sign*both), (0x8000-sign)*both), 0x8000*both)
		}
		all = append(all, pair)
	}
	return all
}

// factor returns the float in the low bits of x as a binary32, or a binary64.
func (c *context) factor(t matrixType, x ir.Value) ir.Value {
	if t.format == numeric.TF32 {
		return c.with(ir.And, x, 0xffffe000)
	}
	return numeric.On(c.Builder).Widen(t.format, x)
}
