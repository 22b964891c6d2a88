package ir

import "errors"

// A tile is one register across a warp: 8 rows of 4 words, with lane 4*row+word holding each word.
const (
	TileRows  = 8
	TileWords = 4
)

// Transposed returns which element of its operand a Transpose puts at i. Its elements have the bits in Aux, and are
// numbered from the low end of lane 0. The operand has the columns of the result, one after another.
func Transposed(bits uint32, i int) int {
	depth := TileWords * 32 / int(bits)
	return i%depth*TileRows + i/depth
}

// The greatest Tiles.
const (
	MaxTiles = 2 // rows or columns
	MaxSteps = 4 // steps or parts
)

// Term is what a Product adds to a sum for two factors.
type Term uint8

// The terms. Only Fused may be on B64s.
const (
	Fused       Term = iota // their product, as by FMA
	SparseFused             // the same, or nothing if the first is AbsentFactor
	Pairs                   // the product of their low halves and that of their high halves, as signed integers
	XorBits                 // the Popcount of their Xor
	AndBits                 // the Popcount of their And
)

// AbsentFactor is a binary32 whose fraction is too long for any narrower format.
const AbsentFactor = 0x3f800001

// IsFloat reports whether the factors and sums of a term are floats.
func (t Term) IsFloat() bool { return t <= SparseFused }

// Tiles describes a Product, which gives C + A×B. A has 8*Rows rows, and B has 8*Columns columns.
//
// Each 8 rows of A are Steps*Parts tiles, step after step. So are each 8 columns of B, which are those tiles' rows.
// A sum takes its terms step by step, within a step word by word, and within a word part by part.
//
// C and the result are two tiles for each 8 by 8 square, down each column of squares in turn. A word of the first is
// in column 2*word, and one of the second in the next. A lane that is not taking part gives zero for its factors.
type Tiles struct {
	Term                        Term
	Rows, Columns, Steps, Parts int
}

// Aux has a decimal digit for each field, so that the text form can be read.
func (t Tiles) Aux() uint32 {
	return uint32((((int(t.Term)*10+t.Rows)*10+t.Columns)*10+t.Steps)*10 + t.Parts)
}

// TilesOf is the reverse of Aux.
func TilesOf(aux uint32) Tiles {
	n := int(aux)
	return Tiles{Term(n / 10000), n / 1000 % 10, n / 100 % 10, n / 10 % 10, n % 10}
}

// Depth returns how many tiles hold 8 rows of A, or 8 columns of B.
func (t Tiles) Depth() int { return t.Steps * t.Parts }

// Factors returns how many tiles A and B have between them.
func (t Tiles) Factors() int { return (t.Rows + t.Columns) * t.Depth() }

// Sums returns how many tiles C has.
func (t Tiles) Sums() int { return 2 * t.Rows * t.Columns }

// Place says where tile i of C is: its square's row and column, and whether it has the odd columns of that square.
func (t Tiles) Place(i int) (row, column, odd int) { return i / 2 % t.Rows, i / 2 / t.Rows, i % 2 }

// Terms yields, in order, the tile and the word that hold the factors of each term of a sum.
func (t Tiles) Terms(yield func(tile, word int) bool) {
	for step := range t.Steps {
		for word := range TileWords {
			for part := range t.Parts {
				if !yield(step*t.Parts+part, word) {
					return
				}
			}
		}
	}
}

// SplitProduct returns the tiles of A, B and C among a Product's operands, or among what stands for them.
func SplitProduct[T any](t Tiles, operands []T) (a, b, c []T) {
	inA, factors := t.Rows*t.Depth(), t.Factors()
	return operands[:inA], operands[inA:factors], operands[factors : factors+t.Sums()]
}

func verifyProduct(in *Instr) error {
	switch t := TilesOf(in.Aux); {
	case t.Aux() != in.Aux || t.Term > AndBits || min(t.Rows, t.Columns, t.Steps, t.Parts) == 0 ||
		max(t.Rows, t.Columns) > MaxTiles || max(t.Steps, t.Parts) > MaxSteps:
		return errors.New("there is no such product")
	case in.Round != Nearest && t.Term != Fused:
		return errors.New("cannot round that way")
	}
	return nil
}
