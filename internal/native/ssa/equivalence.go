package ssa

import (
	"maps"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// compare proves that a round of an unrolled loop does what so many more odd passes would, or else returns nil.
func (u *Unrolled) compare() *symbols {
	s := &symbols{Unrolled: u, names: map[string]rune{}, moving: map[rune]bool{oddPasses: true, rounds: true}}
	s.round = s.after(u.whole.loop, unknown(rounds), s.afterOddPasses())
	s.passes = s.after(u.odd.loop, unknown(oddPasses).plus(ir.B64, unknown(rounds), u.factor), nil)
	carried := map[*Value]*Value{}
	for _, phi := range u.whole.loop.Phis {
		if from := u.carrier(phi.Args[0]); from != nil && s.round.forms[phi] == nil {
			s.round.forms[phi], carried[phi] = s.passes.formOf(from), from
		}
	}
	var effects []string
	for range u.factor {
		effects = s.passes.run(u.odd.loop, effects)
		next := pass{s, map[*Value]polynomial{}}
		for _, phi := range u.odd.loop.Phis {
			next.forms[phi] = s.passes.formOf(phi.Args[1])
		}
		s.passes = next
	}
	same := slices.Equal(effects, s.round.run(u.whole.loop, nil))
	for _, phi := range u.whole.loop.Phis {
		same = same && (carried[phi] == nil || maps.Equal(s.round.formOf(phi.Args[1]), s.passes.forms[carried[phi]]))
	}
	for _, phi := range u.whole.meet.Phis { // so that the extensions which these rely on are guarded
		_, looped := u.whole.ways(phi)
		s.round.formOf(looped)
	}
	if !same || !s.countsOddPasses() || !s.countsRounds() || s.isExhausted() {
		return nil
	}
	return s
}

// after returns a pass in which a loop's counters have been through so many.
func (s *symbols) after(loop *Block, passes polynomial, given map[*Value]polynomial) pass {
	p, trial := pass{s, map[*Value]polynomial{}}, pass{s, map[*Value]polynomial{}}
	maps.Copy(p.forms, given)
	maps.Copy(trial.forms, given)
	for _, phi := range loop.Phis {
		step := trial.formOf(phi.Args[1]).plus(phi.Type, trial.formOf(phi), ^uint64(0))
		if phi.Type != ir.Pred && !s.moves(step) {
			p.forms[phi] = trial.formOf(phi.Args[0]).plus(phi.Type, step.times(phi.Type, passes), 1)
		}
	}
	return p
}

// afterOddPasses returns the phis between the loops that depend only on how many of those there were.
func (s *symbols) afterOddPasses() map[*Value]polynomial {
	forms, last := map[*Value]polynomial{}, s.after(s.odd.loop, unknown(oddPasses).plusConst(ir.B64, ^uint64(0)), nil)
	for _, phi := range s.odd.meet.Phis {
		skipped, looped := s.odd.ways(phi)
		form := last.formOf(looped)
		others, _ := form.split(func(name rune) bool { return name != oddPasses && s.moving[name] })
		if _, none := form.split(func(name rune) bool { return name == oddPasses }); len(others) == 0 && maps.Equal(none, last.formOf(skipped)) {
			forms[phi] = form
		}
	}
	return forms
}

// countsOddPasses reports whether there are as many of them as the remainder says.
func (s *symbols) countsOddPasses() bool {
	more, holds := holdsOnWay(s.odd.loop)
	if more.Op != equality(!holds) || more.Args[0].Type != ir.B32 {
		return false
	}
	p := s.after(s.odd.loop, unknown(rounds), nil)
	gap := p.formOf(more.Args[0]).plus(ir.B32, p.formOf(more.Args[1]), ^uint64(0))
	left := unknown(oddPasses).plus(ir.B32, unknown(rounds).plusConst(ir.B32, 1), ^uint64(0))
	return maps.Equal(gap, left) || len(gap.plus(ir.B32, left, 1)) == 0
}

// countsRounds finds the step of the counter, and reports whether nothing else that decides on the rounds moves.
func (s *symbols) countsRounds() bool {
	form, scale := s.round.formOf(s.Counter), ""
	if s.stride != nil {
		scale = string(stride)
	}
	s.step = form[string(oddPasses)+scale]
	_, linear := s.extend(s.asCompared(s.Counter), form)
	return linear && s.step != 0 && form[string(rounds)+scale] != 0 && !s.moves(s.round.formOf(s.limit)) && !s.moves(s.round.formOf(s.odd.meet.Cond))
}

// asCompared returns the extension of a counter under which its comparison is that of whole numbers.
func (u *Unrolled) asCompared(counter *Value) *Value {
	return &Value{Op: map[ir.Op]ir.Op{ir.LtS: ir.SExt, ir.LtU: ir.ZExt}[u.less], Args: []*Value{counter}}
}

// endsAlike reports whether all that outlives the loops would be the same.
func (s *symbols) endsAlike() bool {
	fixed := map[*Value]bool{}
	var differs func(v *Value) bool
	differs = func(v *Value) bool {
		if v == nil || !s.has(v.Block) || fixed[v] {
			return false
		}
		fixed[v] = v.Pure() && !slices.ContainsFunc(v.Args, differs)
		return !fixed[v]
	}
	for _, b := range s.f.Blocks[s.whole.last.Index+1:] {
		if differs(b.Cond) || slices.ContainsFunc(b.Values, func(v *Value) bool { return slices.ContainsFunc(v.Args, differs) }) {
			return false
		}
	}
	for _, b := range s.f.Blocks {
		for _, phi := range b.Phis {
			for i, arg := range phi.Args {
				if !s.has(b.Preds[i]) && differs(arg) && !s.has(b) {
					return false
				}
			}
		}
	}
	return !slices.ContainsFunc(s.whole.meet.Phis, func(phi *Value) bool {
		skipped, looped := s.whole.ways(phi)
		if from := s.carrier(skipped); from != nil {
			return !maps.Equal(s.round.formOf(looped), s.passes.forms[from])
		}
		return skipped != looped || differs(skipped)
	})
}
