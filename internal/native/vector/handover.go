package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// handover lists where native code must be able to give its block to the interpreter.
//
// Native code runs the earliest lanes of a warp until they catch up with the rest. That is wrong only when they wait
// for those lanes instead: in a polling loop, or at a collective that the others will reach somewhere else, or never.
type handover struct {
	unmatched map[ir.Point]bool // collectives that may lack lanes which are still to come, or to end
	holds     map[ir.Point]bool // polling loops that may be waiting for lanes which are held up behind them
	resumes   map[ir.Point]bool // suspensions, at any of which another warp may be when one has to leave
	waits     map[ir.Point]bool // the starts of blocks where the rest of a leaving warp may be
}

func planHandover(s *schedule) handover {
	h := handover{map[ir.Point]bool{}, map[ir.Point]bool{}, map[ir.Point]bool{}, map[ir.Point]bool{}}
	meets := reaches(s.f, func(v *ssa.Value) bool { return v.Op.Is(ir.Collective) }, func(*ssa.Value) bool { return false })
	// Lanes that reach a barrier before they write anything cannot be what a polling loop waits for.
	signals := reaches(s.f, func(v *ssa.Value) bool {
		return v.Op == ir.Store || v.Op == ir.Atomic || v.Op == ir.Service || v.Op == ir.BarrierArrive
	}, func(v *ssa.Value) bool { return v.Op == ir.Barrier })

	for _, b := range s.f.Blocks {
		anyWaiting := func(can []bool) bool {
			return slices.ContainsFunc(s.waiting[b.Index], func(other int) bool { return can[other] })
		}
		for _, v := range b.Values {
			if v.Suspends() {
				h.resumes[v.At] = true
			}
			// A barrier also waits for the lanes that go round it to end, and so for what they write.
			if v.Op.Is(ir.Collective) && anyWaiting(meets) && !takesActiveLanes(v) || isBarrier(v) && anyWaiting(signals) {
				h.unmatched[v.At] = true
			}
			if v.Op == ir.Yield && anyWaiting(signals) {
				h.holds[v.At] = true
			}
		}
	}
	if len(h.unmatched)+len(h.holds) == 0 {
		return handover{}
	}
	leaves := make([]bool, len(s.f.Blocks))
	for at := range h.points() {
		leaves[at.Block] = true
	}
	for i := range leaves {
		for _, other := range s.waiting[i] {
			if leaves[i] {
				leaves[other], h.waits[ir.Point{Block: int32(other)}] = true, true
			}
		}
	}
	return h
}

// takesActiveLanes reports whether the members of a collective are just the lanes that run it.
func takesActiveLanes(v *ssa.Value) bool {
	members := membersOf(v)
	return members != nil && members.Op == ir.ActiveMask && members.Block == v.Block
}

func isBarrier(v *ssa.Value) bool { return v.Op == ir.Barrier || v.Op == ir.BarrierArrive }

// membersOf returns the members operand of a collective, or nil for a barrier, which takes every lane.
func membersOf(v *ssa.Value) *ssa.Value {
	if isBarrier(v) {
		return nil
	}
	return v.Args[len(v.Args)-1]
}

func (h handover) points() map[ir.Point]bool {
	all := map[ir.Point]bool{}
	for _, set := range []map[ir.Point]bool{h.unmatched, h.resumes, h.waits} {
		for at := range set {
			all[at] = true
		}
	}
	return all
}

// reaches reports, for each block, whether lanes that start there can get to a goal before an obstacle.
func reaches(f *ssa.Func, goal, obstacle func(*ssa.Value) bool) []bool {
	can, open := make([]bool, len(f.Blocks)), make([]bool, len(f.Blocks))
	var work []*ssa.Block
	for i, b := range f.Blocks {
		first := slices.IndexFunc(b.Values, func(v *ssa.Value) bool { return goal(v) || obstacle(v) })
		if open[i] = first < 0; !open[i] && goal(b.Values[first]) {
			can[i], work = true, append(work, b)
		}
	}
	for i := 0; i < len(work); i++ {
		for _, p := range work[i].Preds {
			if open[p.Index] && !can[p.Index] {
				can[p.Index], work = true, append(work, p)
			}
		}
	}
	return can
}
