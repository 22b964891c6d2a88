package check

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// productTaint follows undefined bits through a Product: a sum is undefined if its addend or one of its factors is.
// So the rows and columns that only pad a matrix spoil none of the rest.
func (s *slot) productTaint(w *warp, parties []interp.Party, present uint32) {
	o := &s.kernel.ops[parties[0].Number]
	t := ir.TilesOf(o.Aux)
	given, spoilt := s.productOperands(w, parties, present)
	if !spoilt {
		for _, p := range parties {
			s.defineResults(w, &s.kernel.ops[p.Number], p.Lanes)
		}
		return
	}
	a, b, c := ir.SplitProduct(t, given)
	for i := range c {
		row, column, odd := t.Place(i)
		sums := &c[i].shade
		for tile, word := range t.Terms {
			x, y := &a[row*t.Depth()+tile], &b[column*t.Depth()+tile]
			for lane := 0; x.lanes|y.lanes != 0 && lane < simt.WarpSize; lane++ {
				inA, inB := lane&^(ir.TileWords-1)+word, (lane%ir.TileWords*2+odd)*ir.TileWords+word
				if x.lanes>>inA&1 != 0 {
					sums.put(lane, x.each[inA])
				} else if y.lanes>>inB&1 != 0 && x.absent>>inA&1 == 0 {
					sums.put(lane, y.each[inB])
				}
			}
		}
		for _, p := range parties {
			s.assign(w, s.kernel.ops[p.Number].Dst[i], p.Lanes, sums)
		}
	}
}

// tileShade is an operand of a Product.
type tileShade struct {
	shade
	absent uint32 // the lanes whose factor makes no term
}

// productOperands returns what each operand would make of a sum, if any would spoil one.
func (s *slot) productOperands(w *warp, parties []interp.Party, present uint32) (given []tileShade, spoilt bool) {
	o := &s.kernel.ops[parties[0].Number]
	spoilt = present != simt.AllLanes || w.tainted > 0 && slices.ContainsFunc(parties, func(p interp.Party) bool {
		return slices.ContainsFunc(s.kernel.ops[p.Number].Args, func(v ir.Value) bool { return w.shades[v].undefinedIn(p.Lanes) != 0 })
	})
	if !spoilt {
		return nil, false
	}
	given = make([]tileShade, len(o.Args)-1)
	for i := range given {
		whole := s.kernel.f.TypeOf(o.Args[i]).Mask()
		for lane := range simt.EachLane(^present) {
			given[i].put(lane, taint{bits: whole, computed: true, source: source{read: o}})
		}
		for _, p := range parties {
			v := s.kernel.ops[p.Number].Args[i]
			for lane := range simt.EachLane(w.shades[v].undefinedIn(p.Lanes)) {
				given[i].put(lane, taint{bits: whole, computed: true, source: w.shades[v].each[lane].source})
			}
			if ir.TilesOf(o.Aux).Term == ir.SparseFused {
				s.Read(w.index, v, &s.operands)
				for lane := range simt.EachLane(p.Lanes) {
					if s.operands[lane] == ir.AbsentFactor {
						given[i].absent |= 1 << lane
					}
				}
			}
		}
	}
	return given, true
}

// transposeTaint moves undefined bits with their elements.
func (s *slot) transposeTaint(o *operation, present uint32) {
	bits := int(o.Aux)
	for i := range simt.WarpSize * 32 / bits {
		to, from := i*bits, ir.Transposed(o.Aux, i)*bits
		t := s.given.get(from / 32)
		if present>>(from/32)&1 == 0 {
			t = taint{bits: ir.B32.Mask(), computed: true, source: source{read: o}}
		}
		if t.bits = t.bits >> (from % 32) & (1<<bits - 1) << (to % 32); t.bits != 0 {
			others := s.scratch.get(to / 32)
			t.bits, t.computed = t.bits|others.bits, t.computed || others.computed
			s.scratch.put(to/32, t)
		}
	}
}
