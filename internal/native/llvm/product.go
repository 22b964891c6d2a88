package llvm

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// A Product is three helpers. Two unpack A and B into panels, which later products use again, and one multiplies the
// panels. Sums stay as their tiles have them: a vector has whole rows of 4, and takes a factor of A for each row.

// panel is the unpacked tiles of an A or a B, in the exchange.
type panel struct {
	words      []*ssa.Value
	unpack     [][]ssa.Step
	mask       *ssa.Value
	transposed bool
}

func (p panel) same(other panel) bool {
	return p.mask == other.mask && p.transposed == other.transposed && slices.Equal(p.words, other.words) &&
		slices.EqualFunc(p.unpack, other.unpack, slices.Equal)
}

func (g *generator) product(v *ssa.Value) {
	t, k := ir.TilesOf(uint32(v.Aux)), g.perLane(integerOf(v.Args[0].Type))
	// LLVM's time grows much faster than the length of a block, and it would join any two that no test parts.
	g.jumpIf(g.isSet(g.get(g.ctx("Failed"))), failed)
	a, b, addends := ir.SplitProduct(t, v.Args)
	args := []operand{
		g.panelOf(panel{words: a, unpack: v.Product.Unpack[:len(a)], mask: v.Mask}),
		g.panelOf(panel{words: b, unpack: v.Product.Unpack[len(a):], mask: v.Mask, transposed: true}),
	}
	// All are read first, since one may be in another's place.
	values := make([]operand, len(addends))
	for i, addend := range addends {
		if sum := v.Product.Sums[i]; sum == nil || sum.Home == nil || sum.Home != addend.Home {
			values[i] = g.vector(addend)
		}
	}
	first, places := g.placeSums(v.Product.Sums, k)
	for i, value := range values {
		if value.name != "" {
			g.store(value, places[i].address(g.function, g.warp, first))
		}
	}
	g.tileHelper([]any{v.Op, t, k, v.Round, places}, append(args, g.warp, first), func(h *function, params []operand) {
		sums := make([]operand, len(places))
		for i, place := range places {
			sums[i] = place.address(h, params[2], params[3])
		}
		h.rounding(v.Round, h.ctx("Index").address, func() { h.multiply(t, k, h.inExchange(params[0]), h.inExchange(params[1]), sums) })
	})
	g.results[v] = make([]operand, len(places))
	for i, place := range places {
		if !place.atHome {
			g.results[v][i] = g.load(k, place.address(g.function, g.warp, first))
		}
	}
}

// sumPlace is where a tile of sums is: in the exchange, or so far from the first Home of its product. Most products
// are then alike, and share a helper.
type sumPlace struct {
	atHome bool
	offset int64
}

func (p sumPlace) address(w *function, warp, first operand) operand {
	if p.atHome {
		return w.offset(w.offset(warp, first), long(p.offset))
	}
	return w.inExchange(long(p.offset))
}

func (g *generator) placeSums(sums []*ssa.Value, k kind) (first operand, places []sumPlace) {
	var origin int64
	for i, sum := range sums {
		if sum == nil || sum.Home == nil {
			places = append(places, sumPlace{false, int64(i) * vectorSize})
			continue
		}
		offset := g.frame.offsetOf(sum.Home.ID, k)
		origin = cmp.Or(origin, offset) // no vector is at 0
		places = append(places, sumPlace{true, offset - origin})
	}
	return long(origin), places
}

// panelOf returns where a panel is, which it fills unless it is at hand.
func (g *generator) panelOf(p panel) operand {
	place, fresh := g.panels.find(p, p.same, maxPanels)
	to := g.area(maxSums+maxTiles+place*panelSize, len(p.words))
	if fresh {
		g.fill(p, to)
	}
	return to
}

func tileAt(w *function, tiles operand, k kind, i int) operand {
	return w.offset(tiles, long(int64(i*k.lanes)*int64(k.bits()/8)))
}

// fill unpacks a panel. A transposed tile has 8 factors for each word: of the even rows, and then of the odd ones.
func (g *generator) fill(p panel, to operand) {
	k, args := g.perLane(integerOf(p.words[0].Type)), []operand{to}
	var words []*ssa.Value
	var which []int
	for _, v := range p.words {
		if !slices.Contains(words, v) {
			words, args = append(words, v), append(args, g.inMemory(v))
		}
		which = append(which, slices.Index(words, v))
	}
	g.tileHelper([]any{k, which, p.unpack, p.transposed}, g.withMask(p.mask, args...), func(h *function, params []operand) {
		addresses := make([]operand, len(args))
		for i := range addresses {
			addresses[i] = h.inExchange(params[i])
		}
		for i, word := range which {
			x := h.load(k, addresses[1+word])
			for _, step := range p.unpack[i] {
				x = h.step(step, x)
			}
			if x = h.onlyIn(maskAt(params, len(args)), x, 0); p.transposed {
				x = h.concatenate(h.transpose(h.pieces(x, 2*ir.TileWords)))
			}
			h.store(x, tileAt(h, addresses[0], k, i))
		}
	})
}

func (w *function) step(s ssa.Step, x operand) operand {
	if s.Op.IsInteger() {
		return w.integerOp(s.Op, x, constant(scalar(i32), s.With), &s.With)
	}
	return w.floatOp(s.Op, ir.Nearest, ir.B32, x)
}

// sumsAtOnce is how many vectors keep two pipelines busy that each take four cycles.
const sumsAtOnce = 8

// band is the rows of a tile that one vector holds.
type band struct {
	square int   // its row of squares
	offset int64 // in the tile
}

// multiply adds the product of two panels to the tiles at sums, a few bands at a time.
func (w *function) multiply(t ir.Tiles, tile kind, a, b operand, sums []operand) {
	size, k := int64(tile.bits()/8), kind{tile.element, max(int(w.RegisterBits/tile.bits()), ir.TileWords)}
	if t.Term.IsFloat() {
		k = k.of(floatOfBits(k.bits()))
	}
	var bands []band
	for lane := 0; lane < t.Rows*simt.WarpSize; lane += k.lanes {
		bands = append(bands, band{lane / simt.WarpSize, int64(lane%simt.WarpSize) * size})
	}
	for some := range slices.Chunk(bands, sumsAtOnce/(2*t.Columns)) {
		var places, totals []operand
		for _, band := range some {
			for i, sum := range sums {
				if row, _, _ := t.Place(i); row == band.square {
					places = append(places, w.offset(sum, long(band.offset)))
					totals = append(totals, w.load(k, places[len(places)-1]))
				}
			}
		}
		stepBytes := uint64(t.Parts*simt.WarpSize) * uint64(size)
		totals = w.repeat(append(totals, long(0)), func(state []operand) ([]operand, operand) {
			done := state[len(places)]
			next := w.multiplyStep(t, some, w.offset(a, done), w.offset(b, done), slices.Clone(state[:len(places)]))
			done = w.with("add", done, stepBytes)
			return append(next, done), w.test("ult", done, stepBytes*uint64(t.Steps))
		})
		for i, place := range places {
			w.store(totals[i], place)
		}
	}
}

// multiplyStep adds the terms of the step at a and b to the sums of some bands.
func (w *function) multiplyStep(t ir.Tiles, bands []band, a, b operand, totals []operand) []operand {
	k, oneStep := totals[0].kind, ir.Tiles{Steps: 1, Parts: t.Parts}
	tile, row := w.perLane(k.element), kind{k.element, ir.TileWords}
	for part, word := range oneStep.Terms {
		ys := make([]operand, 2*t.Columns)
		for i := range ys {
			four := w.load(row, tileAt(w, tileAt(w, b, tile, i/2*t.Depth()+part), row, 2*word+i%2))
			ys[i] = w.permute(four, k.lanes, func(lane int) int { return lane % ir.TileWords })
		}
		for i, band := range bands {
			// Volatile keeps LLVM from holding these for the other words, for which it has no registers.
			x := w.loadAs("volatile", k, w.offset(tileAt(w, a, tile, band.square*t.Depth()+part), long(band.offset)))
			x = w.permute(x, k.lanes, func(lane int) int { return lane&^(ir.TileWords-1) + word })
			for j, y := range ys {
				totals[i*len(ys)+j] = w.addTerm(t.Term, x, y, totals[i*len(ys)+j])
			}
		}
	}
	return totals
}

func (w *function) addTerm(term ir.Term, x, y, sum operand) operand {
	switch term {
	case ir.Fused:
		return w.lanewise("fma", x, y, sum)
	case ir.SparseFused:
		return w.choose(w.test("eq", w.asBits(x), ir.AbsentFactor), sum, w.lanewise("fma", x, y, sum))
	case ir.XorBits:
		return w.binary("add", sum, w.lanewise("ctpop", w.binary("xor", x, y)))
	case ir.AndBits:
		return w.binary("add", sum, w.lanewise("ctpop", w.binary("and", x, y)))
	}
	// LLVM knows this form as x86's one instruction for it.
	n := x.kind.lanes
	halves := func(o operand) operand {
		return w.cast("sext", w.define(kind{"i16", 2 * n}, "bitcast %s to %s", o, kind{"i16", 2 * n}), i32)
	}
	both := w.binary("mul", halves(x), halves(y))
	low, high := w.permute(both, n, func(i int) int { return 2 * i }), w.permute(both, n, func(i int) int { return 2*i + 1 })
	return w.binary("add", sum, w.binary("add", low, high))
}
