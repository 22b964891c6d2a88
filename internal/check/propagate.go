package check

import (
	"cmp"
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// propagate follows undefined bits through an operation that touches no memory and no other lane.
func (s *slot) propagate(w *warp, o *operation, lanes uint32) {
	if !o.Op.Is(ir.Pure) {
		what := "an argument"
		if o.Op == ir.Branch {
			what = "a branch"
		}
		for i := 0; i < len(o.Args) && (o.Name != wideAtomic || i == 0); i++ {
			s.use(w, o, o.Args[i], lanes, what)
		}
		s.defineResults(w, o, lanes)
		return
	}
	var shades [3]*shade
	var affected uint32
	for i, v := range o.Args {
		shades[i] = w.shades[v]
		affected |= shades[i].undefinedIn(lanes)
	}
	if s.scratch.lanes = 0; affected != 0 {
		for i, v := range o.Args[:min(len(o.Args), len(s.values))] {
			s.Read(w.index, v, &s.values[i])
		}
	}
	for lane := range simt.EachLane(affected) {
		t := s.kernel.result(o, [3]taint{shades[0].get(lane), shades[1].get(lane), shades[2].get(lane)},
			[3]uint64{s.values[0][lane], s.values[1][lane], s.values[2][lane]})
		t.bits &= s.kernel.f.TypeOf(o.Dst[0]).Mask()
		s.scratch.put(lane, t)
	}
	s.assign(w, o.Dst[0], lanes, &s.scratch)
}

// result returns the undefined part of what a pure operation gives, from those of its operands and their values.
// Moving whole bytes about, and masking them, is still copying: that is how compilers move a struct with padding.
func (k *Kernel) result(o *operation, in [3]taint, values [3]uint64) taint {
	x, y := in[0], in[1]
	t := x
	if x.bits == 0 {
		if t = y; y.bits == 0 {
			t = in[2]
		}
	}
	t.computed = x.computed || y.computed
	either, typ := x.bits|y.bits, k.f.TypeOf(o.Args[0])
	switch o.Op {
	case ir.Move, ir.ZExt, ir.Trunc:
		return x
	case ir.SExt:
		x.bits = uint64(int32(x.bits))
		return x
	case ir.Select:
		if x.bits == 0 {
			return in[2-values[0]]
		}
		if values[1] == values[2] && y.bits|in[2].bits == 0 {
			return taint{}
		}
	case ir.And, ir.Or:
		decisive := [2]uint64{values[0] &^ x.bits, values[1] &^ y.bits} // ones, for Or
		if o.Op == ir.And {
			decisive = [2]uint64{^values[0] &^ x.bits, ^values[1] &^ y.bits}
		}
		t.bits = either &^ (decisive[0] | decisive[1])
		masks := k.f.Values[o.Args[0]].Const || k.f.Values[o.Args[1]].Const
		t.computed = t.computed || x.bits&y.bits != 0 || !masks && t.bits != either
		return t
	case ir.Xor:
		t.bits, t.computed = either, true
		return t
	case ir.Shl, ir.ShrU, ir.ShrS:
		if y.bits == 0 {
			t.bits, t.computed = ir.Eval(o.Op, typ, x.bits, values[1]), x.computed || values[1]%8 != 0
			return t
		}
	case ir.Mul, ir.Add, ir.Sub:
		if o.Op == ir.Mul && (x.bits|values[0] == 0 || y.bits|values[1] == 0) {
			return taint{}
		}
		t.bits, t.computed = either|-either, true // carries only go up
		return t
	case ir.Eq, ir.Ne:
		if (values[0]^values[1])&^either != 0 {
			return taint{}
		}
	case ir.LtU, ir.LeU:
		if values[0]|x.bits < values[1]&^y.bits || values[1]|y.bits < values[0]&^x.bits {
			return taint{}
		}
	}
	t.bits, t.computed = ^uint64(0), true
	return t
}

// exchangeTaint follows undefined bits through a warp operation that gives a result.
func (s *slot) exchangeTaint(w *warp, parties []interp.Party, masks *[simt.WarpSize]uint32, present uint32) {
	op := s.kernel.ops[parties[0].Number].Op
	if op == ir.Product {
		s.productTaint(w, parties, present)
		return
	}
	moves := op == ir.Shuffle || op == ir.Transpose
	if w.tainted == 0 && (!moves || present == simt.AllLanes && allEqual(masks, present, present)) {
		return
	}
	given := &s.given
	given.lanes = 0
	for _, p := range parties {
		sh := w.shades[s.kernel.ops[p.Number].Args[0]]
		for lane := range simt.EachLane(sh.undefinedIn(p.Lanes)) {
			given.put(lane, sh.each[lane])
		}
	}
	for _, p := range parties {
		o := &s.kernel.ops[p.Number]
		if s.scratch.lanes = 0; op == ir.Shuffle {
			s.shuffleTaint(w, o, p.Lanes, masks, present)
		} else if op == ir.Transpose {
			s.transposeTaint(o, present)
		}
		for lane := range simt.EachLane(p.Lanes) {
			if from := given.lanes & masks[lane]; from != 0 && !moves {
				t := given.each[bits.TrailingZeros32(from)]
				if t.bits, t.computed = uint64(from), true; op != ir.Ballot {
					t.bits = ir.B32.Mask()
				}
				s.scratch.put(lane, t)
			}
		}
		s.assign(w, o.Dst[0], p.Lanes, &s.scratch)
	}
}

// shuffleTaint gives an undefined value to a lane that reads one that takes no part. Only its use is a fault.
func (s *slot) shuffleTaint(w *warp, o *operation, lanes uint32, masks *[simt.WarpSize]uint32, present uint32) {
	s.Read(w.index, o.Args[1], &s.operands)
	choices := w.shades[o.Args[1]]
	for lane := range simt.EachLane(lanes) {
		from := int(s.operands[lane] % simt.WarpSize)
		t := s.given.get(from)
		if choice := choices.get(lane); choice.bits != 0 || ((masks[lane]|1<<lane)&present)>>from&1 == 0 {
			t = taint{bits: ir.B32.Mask(), computed: true, source: cmp.Or(choice.source, source{read: o})}
		}
		s.scratch.put(lane, t)
	}
}
