package interp

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

func (s *Slot) activeMask(w *warp, o *op) error {
	s.broadcast(w, o, w.lanes, w.lanes)
	return nil
}

// members returns each lane's mask of members at the warp operation o.
func (s *Slot) members(w *warp, o *op) *narrow {
	return lanes[uint32](s.value(w, o.in.Args[len(o.in.Args)-1]))
}

// collective does a warp operation at once if no lane needs one that is elsewhere. Otherwise the lanes wait.
func (s *Slot) collective(w *warp, o *op) error {
	members := s.members(w, o)
	if elsewhere := w.live &^ w.lanes; elsewhere != 0 {
		for lane := range simt.EachLane(w.lanes) {
			if members[lane]&elsewhere != 0 {
				w.meeting = append(w.meeting, w.suspend())
				s.rendezvous(w, true)
				return nil
			}
		}
	}
	if s.watch != nil {
		s.reportMeeting(w, []group{{o.pc, w.lanes}}, w.lanes, true)
	}
	if o.in.Op == ir.Product {
		s.product(w, o, []group{{o.pc, w.lanes}}, w.lanes, w.lanes)
	} else if o.in.Op != ir.WarpSync {
		s.exchange(o, w.lanes, s.at(w, o.a), s.at(w, o.b), members)
		merge(ir.B32, s.at(w, o.d), pointer(&s.result), w.writable(w.lanes))
	}
	return nil
}

// rendezvous completes the warp operations of the waiting lanes whose members have all come.
//
// PTX has lanes meet only if their masks agree, which strict asks for: otherwise a lane that waits for the whole warp
// would take half of it, passing through an exchange of its own, for its partners. Masks that never agree are
// undefined in PTX, and meet once the warp has nothing else to do.
func (s *Slot) rendezvous(w *warp, strict bool) {
	var seen uint32
	for _, g := range w.meeting {
		if g.lanes&^seen != 0 {
			seen |= s.meet(w, &s.program.code[g.pc], strict)
		}
	}
	w.meeting = slices.DeleteFunc(w.meeting, func(g group) bool { return g.lanes == 0 })
}

// meet is rendezvous for the lanes that wait at the same kind of operation as o, which it returns.
func (s *Slot) meet(w *warp, o *op, strict bool) (present uint32) {
	var members narrow
	a, b := pointer(&s.operands[0]), pointer(&s.operands[1])
	for _, g := range w.meeting {
		if other := &s.program.code[g.pc]; s.sameKind(o.in, other.in) {
			present |= g.lanes
			merge(s.program.f.TypeOf(o.in.Args[0]), a, s.at(w, other.a), g.lanes)
			if o.in.Op == ir.Shuffle {
				merge(ir.B32, b, s.at(w, other.b), g.lanes)
			}
			simt.Merge(&members, s.members(w, other), g.lanes)
		}
	}
	var done uint32
	for lane := range simt.EachLane(present) {
		partners := present
		if strict {
			partners &= sameAs(&members, lane)
		}
		if members[lane]&w.live&^partners == 0 {
			done |= 1 << lane
		}
	}
	if s.watch != nil {
		s.reportMeeting(w, w.meeting, done, strict)
	}
	part := present
	if strict {
		part = done
	}
	if o.in.Op == ir.Product {
		s.product(w, o, w.meeting, part, done)
	} else {
		s.exchange(o, part, a, b, &members)
	}
	for i := range w.meeting {
		g := &w.meeting[i]
		if len(o.in.Dst) == 1 {
			merge(ir.B32, s.at(w, s.program.code[g.pc].d), pointer(&s.result), g.lanes&done)
		}
		w.makeReady(group{g.pc + 1, g.lanes & done})
		g.lanes &^= done
	}
	return present
}

func (s *Slot) sameKind(a, b *ir.Instr) bool {
	return a.Op == b.Op && a.Aux == b.Aux && a.Round == b.Round && s.program.f.TypeOf(a.Args[0]) == s.program.f.TypeOf(b.Args[0])
}

// exchange computes into s.result a warp operation among the lanes of part, whose first operands are a and b.
func (s *Slot) exchange(o *op, part uint32, a, b pointer, members *narrow) {
	result := lanes[uint32](pointer(&s.result))
	switch o.in.Op {
	case ir.Shuffle:
		values := lanes[uint32](a)
		for lane, source := range lanes[uint32](b) {
			source %= simt.WarpSize
			result[lane] = values[source] & -(part >> source & 1)
		}
	case ir.Transpose:
		var tile narrow
		if simt.Merge(&tile, lanes[uint32](a), part); o.in.Aux == 16 {
			transpose[uint16](result, &tile)
		} else {
			transpose[uint8](result, &tile)
		}
	case ir.Ballot:
		votes := *(*uint32)(a) & part
		for lane, mask := range members {
			result[lane] = votes & (mask | 1<<lane)
		}
	case ir.Match:
		if s.program.f.TypeOf(o.in.Args[0]) == ir.B64 {
			match(result, part, lanes[uint64](a), members)
		} else {
			match(result, part, lanes[uint32](a), members)
		}
	case ir.Reduce:
		reduce(result, part, lanes[uint32](a), members, ir.Combine(o.in.Aux))
	}
}

// sameAs returns the lanes whose value equals that of lane.
func sameAs[T comparable](values *[simt.WarpSize]T, lane int) uint32 {
	var mask uint32
	for i, v := range values {
		mask |= bit(v == values[lane]) << i
	}
	return mask
}

func match[T comparable](result *narrow, part uint32, values *[simt.WarpSize]T, members *narrow) {
	for rest := part; rest != 0; {
		same := sameAs(values, simt.FirstLane(rest)) & part
		for lane := range simt.EachLane(same) {
			result[lane] = same & (members[lane] | 1<<lane)
		}
		rest &^= same
	}
}

func reduce(result *narrow, part uint32, values, members *narrow, how ir.Combine) {
	var set, total uint32
	for lane := range simt.EachLane(part) {
		if mine := (members[lane] | 1<<lane) & part; mine != set {
			set, total = mine, values[simt.FirstLane(mine)]
			for other := range simt.EachLane(set & (set - 1)) {
				total = combine(how, total, values[other], 0)
			}
		}
		result[lane] = total
	}
}
