package ssa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// This file works out the values of an unrolled loop in terms of unknowns, so that its two parts can be compared.

// The unknowns that stand for how many odd passes there are, for how many times the unrolled part has run, and for a
// stride that is not a constant. Every other is numbered as it is met.
const (
	oddPasses rune = iota + 1
	rounds
	stride
)

// These bound the work, and the constants and multiples of the stride that an index may add.
const (
	maxUnknowns = 1 << 12
	maxVisits   = 1 << 14
	maxProducts = 16
	maxOffset   = 1 << 22
	maxStrides  = 8
)

// symbols is what has been learnt of one loop.
type symbols struct {
	*Unrolled
	names    map[string]rune
	moving   map[rune]bool   // it may differ from pass to pass
	counters map[*Value]bool // the phis that gain the same in each pass
	visits   int
	// The forms hold only if these extensions do not wrap. None grows by more than growth strides in a pass.
	extensions []*Value
	growth     uint64
	// These are the values after one round, and the phis of the odd passes if those had done it.
	round, passes pass
}

// name returns the unknown that stands for something.
func (s *symbols) name(moving bool, what ...any) polynomial {
	key := fmt.Sprintln(what...)
	if s.names[key] == 0 {
		s.names[key] = stride + rune(min(len(s.names), maxUnknowns)) + 1
	}
	s.moving[s.names[key]] = s.moving[s.names[key]] || moving
	return unknown(s.names[key])
}

func (s *symbols) isExhausted() bool { return s.visits >= maxVisits || len(s.names) >= maxUnknowns }

func (s *symbols) moves(p polynomial) bool {
	with, _ := p.split(func(name rune) bool { return s.moving[name] })
	return len(with) > 0
}

// pass is the forms of values in one pass of a loop. It starts with those of its phis.
type pass struct {
	*symbols
	forms map[*Value]polynomial
}

func (p pass) formOf(v *Value) polynomial {
	form, ok := p.forms[v]
	if !ok {
		if form = p.find(v); len(form) > maxProducts {
			form = p.name(p.moves(form), v.Type, form)
		}
		if v != p.remainder && !p.has(v.Block) && p.moves(form) {
			form = p.name(false, v.ID)
		}
		p.forms[v] = form
	}
	return form
}

func (p pass) find(v *Value) polynomial {
	of := func(i int) polynomial { return p.formOf(v.Args[i]) }
	switch p.visits++; {
	case v.Op == Const:
		return polynomial{}.plusConst(v.Type, v.Aux)
	case v == p.remainder:
		return unknown(oddPasses)
	case v == p.stride:
		return unknown(stride)
	case v.Op == Result && p.has(v.Block):
		return p.name(true, v.Op, v.Type, v.Aux, of(0))
	case v.Op == Phi && len(v.Args) == 1 && p.has(v.Block):
		return of(0)
	case !v.Pure() || v.Type == ir.Pred && !p.has(v.Block) || p.isExhausted():
		return p.name(p.has(v.Block), v.ID)
	case v.Type == ir.Pred:
	case v.Op == ir.Add || v.Op == ir.Sub:
		return of(0).plus(v.Type, of(1), ir.Eval(v.Op, ir.B64, 0, 1))
	case v.Op == ir.Xor && v.Args[1].IsConst(^uint64(0)):
		return of(1).plus(v.Type, of(0), ^uint64(0))
	case v.Op == ir.Mul && len(of(0))*len(of(1)) <= maxProducts && of(0).degree()+of(1).degree() <= maxProducts:
		return of(0).times(v.Type, of(1))
	case v.Op == ir.Shl && v.Args[1].Op == Const:
		return polynomial{}.plus(v.Type, of(0), ir.Eval(v.Op, v.Type, 1, v.Args[1].Aux))
	case v.Op == ir.SExt || v.Op == ir.ZExt:
		if wide, ok := p.extend(v, of(0)); ok {
			return wide
		}
	case !p.has(v.Block):
		return p.name(false, v.ID)
	}
	var args []string
	moving := false
	for i, arg := range v.Args {
		args, moving = append(args, fmt.Sprint(arg.Type, of(i))), moving || p.moves(of(i))
	}
	if v.Op.Is(ir.Commutes) {
		slices.Sort(args[:2])
	}
	return p.name(moving, v.Op, v.Type, v.Round, v.Aux, fmt.Sprintf("%p", v.Layout), args)
}

// extend takes what an index gains in the loop, and its small offsets, out of its extension.
func (s *symbols) extend(v *Value, index polynomial) (polynomial, bool) {
	fixed, gain := index.split(func(name rune) bool { return name > stride })
	if s.moves(fixed) {
		return nil, false
	}
	wide := polynomial{}
	for product, coefficient := range gain {
		n := ir.B32.Signed(coefficient)
		switch counts := strings.TrimSuffix(product, string(stride)); {
		case product == "" && max(n, -n) <= maxOffset, product == string(stride) && max(n, -n) <= maxStrides:
		case counts == string(oddPasses) && n > 0 && n <= maxOffset && (s.stride == nil) == (counts == product):
			s.growth = max(s.growth, coefficient)
		case counts != string(rounds) || coefficient != s.factor*gain[string(oddPasses)+product[1:]]:
			return nil, false
		}
		if wide[product] = uint64(n); product == string(stride) && len(index) == 1 && n == 1 {
			return wide, true // the stride is known to be small and positive
		}
	}
	if exact := len(gain) == 0 && (v.Op == ir.SExt || s.f.UpperBound(v.Args[0]) < 1<<31); !exact && !slices.Contains(s.extensions, v) {
		s.extensions = append(s.extensions, v)
	}
	if len(fixed) > 0 {
		wide = wide.plus(ir.B64, s.name(false, ir.SExt, fixed), 1)
	}
	return wide, true
}

// run describes the effects of a pass of a loop, after some others.
func (p pass) run(loop *Block, effects []string) []string {
	for _, v := range loop.Values {
		if v.Pure() || v.Op == Result {
			continue
		}
		mem, address := v.Instr.Mem, v.Args[0]
		at := p.formOf(address).plusConst(address.Type, uint64(mem.Offset))
		effect := fmt.Sprintln(v.Op, v.Aux, mem.Space, mem.Size, mem.Order, mem.Scope, len(v.Instr.Dst), at)
		for _, arg := range v.Args[1:] {
			effect += p.formOf(arg).String()
		}
		p.forms[v], effects = p.name(true, "effect", len(effects)), append(effects, effect)
	}
	return effects
}
