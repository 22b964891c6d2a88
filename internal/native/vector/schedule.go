package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// schedule is the route that a whole warp takes through the blocks, always on to the earliest that has lanes.
// Uniform branches stay branches: this is partial linearisation (Moll and Hack, PLDI 2018). Its slices go by block.
type schedule struct {
	*divergence
	waiting    []blockSet   // later blocks where other lanes may be waiting while this one runs
	mayBeEmpty []bool       // the warp may come here with no lanes for it
	sameLanes  []*ssa.Block // an earlier block that always has the same lanes, or nil
}

// blockSet is block indexes, ascending. It is never changed in place.
type blockSet []int

func (s blockSet) with(more ...int) blockSet {
	union := slices.Concat(s, more)
	slices.Sort(union)
	return slices.Compact(union)
}

func newSchedule(d *divergence) *schedule {
	n := len(d.f.Blocks)
	s := &schedule{d, make([]blockSet, n), make([]bool, n), make([]*ssa.Block, n)}
	for i, b := range d.f.Blocks {
		s.sameLanes[i] = s.findSameLanes(b)
		if b.IsHeader() && d.loops[b.Loop] {
			for _, exit := range d.exits(b.Loop) {
				s.waiting[i] = s.waiting[i].with(exit.Index)
			}
		}
		if len(s.waiting[i]) == 0 || s.sameLanes[i] != nil && !s.mayRunEmpty(s.sameLanes[i]) {
			s.mayBeEmpty[i] = false
		}
		if len(s.waiting[i]) > 0 {
			s.reach(s.waiting[i], s.mayBeEmpty[i])
		}
		if d.diverges[i] {
			s.reach(s.after(b, b.Succs...), true)
			continue
		}
		for _, next := range b.Succs {
			if next.Index > i {
				targets := s.after(b, next)
				s.reach(targets, targets[0] != next.Index || s.mayRunEmpty(b))
			}
		}
	}
	return s
}

// after returns the blocks that may have lanes once b has sent its own forward to succs.
func (s *schedule) after(b *ssa.Block, succs ...*ssa.Block) blockSet {
	targets := s.waiting[b.Index]
	for _, next := range succs {
		if next.Index > b.Index {
			targets = targets.with(next.Index)
		}
	}
	return targets
}

func (s *schedule) reach(targets blockSet, mayBeEmpty bool) {
	first := targets[0]
	s.waiting[first] = s.waiting[first].with(targets[1:]...)
	s.mayBeEmpty[first] = s.mayBeEmpty[first] || mayBeEmpty
}

// maxUnguarded is the most words in each lane that are cheaper to compute and merge for no lanes than to test for and jump over.
const maxUnguarded = 4

// mayRunEmpty reports whether b runs even when it has no lanes.
func (s *schedule) mayRunEmpty(b *ssa.Block) bool {
	return s.mayBeEmpty[b.Index] && len(b.Succs) == 1 && b.Succs[0].Index > b.Index && s.joins[b.Succs[0].Index] &&
		vectorWords(b.Values)+vectorWords(b.Succs[0].Phis) <= maxUnguarded && !slices.ContainsFunc(b.Values, func(v *ssa.Value) bool { return !v.Pure() })
}

func vectorWords(values []*ssa.Value) (n int) {
	for _, v := range values {
		if n++; v.Type == ir.B64 {
			n++
		}
	}
	return n
}

// anchor returns the last block that all of b's lanes pass together, once, on their way to it.
func anchor(b *ssa.Block) *ssa.Block {
	at := b.Idom
	for at != nil && !at.Loop.Contains(b) {
		at = at.Loop.Header.Idom
	}
	return at
}

func (s *schedule) findSameLanes(b *ssa.Block) *ssa.Block {
	from := anchor(b)
	if from == nil || b.IsHeader() && s.loops[b.Loop] {
		return nil
	}
	// Either no lane can miss b, or all of them make the same choices on the way.
	bypassed, diverged := false, false
	for _, between := range s.f.Blocks[from.Index:b.Index] {
		diverged = diverged || s.diverges[between.Index]
		bypassed = bypassed || slices.ContainsFunc(between.Succs, func(next *ssa.Block) bool { return next.Index > b.Index })
		if bypassed && diverged {
			return nil
		}
	}
	if bypassed && s.mayBeEmpty[b.Index] {
		return nil
	}
	return from
}
