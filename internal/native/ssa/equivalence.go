package ssa

import (
	"maps"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// proveUnrolled does the work of FindUnrolled. The proof holds only for the lanes that pass guard.
func (f *Func) proveUnrolled(test *Block) *symbols {
	u := f.matchUnrolled(test)
	if u == nil {
		return nil
	}
	s := &symbols{Unrolled: u, names: map[string]rune{}, moving: map[rune]bool{oddPasses: true, rounds: true}, counters: map[*Value]bool{}}
	if !s.roundsAlike() || !s.endsAlike() || !s.countsOddPasses() || !s.countsRounds() || s.isExhausted() {
		return nil
	}
	return s
}

// roundsAlike reports whether a round does what so many more odd passes would. It goes by induction: the phis that carry
// on from those of the odd passes are taken to equal them before the round, and must again after it.
func (s *symbols) roundsAlike() bool {
	s.round = s.after(s.whole.loop, unknown(rounds), s.afterOddPasses())
	s.passes = s.after(s.odd.loop, unknown(oddPasses).plus(ir.B64, unknown(rounds), s.factor), nil)
	carried := map[*Value]*Value{}
	for _, phi := range s.whole.loop.Phis {
		if from := s.carrier(phi.Args[0]); from != nil && s.round.forms[phi] == nil {
			s.round.forms[phi], carried[phi] = s.passes.formOf(from), from
		}
	}
	var effects []string
	for range s.factor {
		effects = s.passes.run(s.odd.loop, effects)
		next := pass{s, map[*Value]polynomial{}}
		for _, phi := range s.odd.loop.Phis {
			next.forms[phi] = s.passes.formOf(phi.Args[1])
		}
		s.passes = next
	}
	same := slices.Equal(effects, s.round.run(s.whole.loop, nil))
	for _, phi := range s.whole.loop.Phis {
		same = same && (carried[phi] == nil || maps.Equal(s.round.formOf(phi.Args[1]), s.passes.forms[carried[phi]]))
	}
	return same
}

// after returns a pass in which a loop's counters have been through so many.
func (s *symbols) after(loop *Block, passes polynomial, given map[*Value]polynomial) pass {
	p, trial := pass{s, map[*Value]polynomial{}}, pass{s, map[*Value]polynomial{}}
	maps.Copy(p.forms, given)
	maps.Copy(trial.forms, given)
	for _, phi := range loop.Phis {
		step := trial.formOf(phi.Args[1]).plus(phi.Type, trial.formOf(phi), ^uint64(0))
		if phi.Type != ir.Pred && !s.moves(step) {
			p.forms[phi], s.counters[phi] = trial.formOf(phi.Args[0]).plus(phi.Type, step.times(phi.Type, passes), 1), true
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
