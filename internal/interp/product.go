package interp

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

const maxTerms = ir.MaxSteps * ir.MaxSteps * ir.TileWords

// An accumulator adds n terms to a tile of sums. For each term, rows has the address of its factor in A's first row,
// and columns has 8 factors of B, of which the sums take the first 4.
type accumulator func(sums pointer, rows *pointer, columns pointer, n int)

// productScratch is where a slot works on a Product.
type productScratch struct {
	operands []pointer
	gathered []wide
	sums     [2 * ir.MaxTiles * ir.MaxTiles]wide
	rows     [ir.MaxTiles][maxTerms]pointer
	columns  [ir.MaxTiles][maxTerms * ir.TileRows]uint64
}

// product multiplies what the lanes of part hold, and gives the result to those of done. They are among some groups,
// each at a Product of the same kind as o.
func (s *Slot) product(w *warp, o *op, groups []group, part, done uint32) {
	if s.products == nil {
		s.products = new(productScratch)
	}
	p := s.products
	s.gatherOperands(w, o, groups, part)
	if o.result == ir.B64 {
		multiply[uint64](p, ir.TilesOf(o.in.Aux), o.accumulate)
	} else {
		multiply[uint32](p, ir.TilesOf(o.in.Aux), o.accumulate)
	}
	for _, g := range groups {
		for i := 0; g.lanes&done != 0 && i < len(o.in.Dst); i++ {
			merge(o.result, s.value(w, s.program.code[g.pc].in.Dst[i]), pointer(&p.sums[i]), g.lanes&done)
		}
	}
}

func (s *Slot) gatherOperands(w *warp, o *op, groups []group, part uint32) {
	p, args := s.products, o.in.Args[:len(o.in.Args)-1]
	if p.operands = p.operands[:0]; len(groups) == 1 && part == simt.AllLanes {
		for _, v := range args {
			p.operands = append(p.operands, s.value(w, v))
		}
		return
	}
	p.gathered = slices.Grow(p.gathered[:0], len(args))[:len(args)]
	clear(p.gathered)
	for i := range args {
		p.operands = append(p.operands, pointer(&p.gathered[i]))
		for _, g := range groups {
			if g.lanes&part != 0 {
				merge(o.result, p.operands[i], s.value(w, s.program.code[g.pc].in.Args[i]), g.lanes&part)
			}
		}
	}
}

func multiply[U unsigned](p *productScratch, t ir.Tiles, accumulate accumulator) {
	a, b, c := ir.SplitProduct(t, p.operands)
	columns := func(square int) *[maxTerms][ir.TileRows]U {
		return (*[maxTerms][ir.TileRows]U)(pointer(&p.columns[square]))
	}
	n := 0
	for tile, word := range t.Terms {
		for row := range t.Rows {
			p.rows[row][n] = pointer(&lanes[U](a[row*t.Depth()+tile])[word])
		}
		for column := range t.Columns {
			// The even columns come first, as the first tile of sums has them.
			from, to := (*[ir.TileRows][ir.TileWords]U)(b[column*t.Depth()+tile]), &columns(column)[n]
			to[0], to[1], to[2], to[3] = from[0][word], from[2][word], from[4][word], from[6][word]
			to[4], to[5], to[6], to[7] = from[1][word], from[3][word], from[5][word], from[7][word]
		}
		n++
	}
	for i, addend := range c {
		row, column, odd := t.Place(i)
		sums := pointer(&p.sums[i])
		*lanes[U](sums) = *lanes[U](addend)
		accumulate(sums, &p.rows[row][0], pointer(&columns(column)[0][odd*ir.TileWords]), n)
	}
}

func accumulatorOf(o *op, vectors bool) accumulator {
	term := ir.TilesOf(o.in.Aux).Term
	if quick := vectorAccumulator(term, o.result); quick != nil && vectors && o.in.Round == ir.Nearest {
		return quick
	}
	if o.result == ir.B64 {
		return accumulateWith[uint64](floatKernel[float64](ir.FMA, o.in.Round))
	}
	return accumulateWith[uint32](termKernel(term, o.in.Round))
}

func accumulateWith[U unsigned](addTerm kernel) accumulator {
	return func(sums pointer, rows *pointer, columns pointer, n int) {
		var x, y [simt.WarpSize]U
		size := int(unsafe.Sizeof(x[0]))
		for term, row := range unsafe.Slice(rows, n) {
			for lane := range x {
				x[lane] = *(*U)(unsafe.Add(row, lane&^(ir.TileWords-1)*size))
				y[lane] = *(*U)(unsafe.Add(columns, (term*ir.TileRows+lane%ir.TileWords)*size))
			}
			addTerm(sums, pointer(&x), pointer(&y), sums)
		}
	}
}

// termKernel adds a term of B32s to its third operand.
func termKernel(term ir.Term, round ir.Rounding) kernel {
	var add func(x, y, sum uint32) uint32
	switch term {
	case ir.Fused:
		return floatKernel[float32](ir.FMA, round)
	case ir.SparseFused:
		return func(d, a, b, c pointer) {
			for lane, x := range lanes[uint32](a) {
				if x == ir.AbsentFactor { // adding minus zero changes no sum
					lanes[uint32](a)[lane], lanes[uint32](b)[lane] = 1<<31, 0
				}
			}
			fma32Kernel(d, a, b, c)
		}
	case ir.Pairs:
		add = func(x, y, sum uint32) uint32 {
			return sum + uint32(int32(int16(x))*int32(int16(y))+int32(x)>>16*(int32(y)>>16))
		}
	case ir.XorBits:
		add = func(x, y, sum uint32) uint32 { return sum + uint32(bits.OnesCount32(x^y)) }
	case ir.AndBits:
		add = func(x, y, sum uint32) uint32 { return sum + uint32(bits.OnesCount32(x&y)) }
	}
	return func(d, a, b, c pointer) { map3(d, a, b, c, add) }
}

func transpose[E uint8 | uint16](result, tile *narrow) {
	size := unsafe.Sizeof(E(0))
	to, from := unsafe.Slice((*E)(pointer(result)), narrowBytes/size), unsafe.Slice((*E)(pointer(tile)), narrowBytes/size)
	for i := range to {
		to[i] = from[ir.Transposed(8*uint32(size), i)]
	}
}
