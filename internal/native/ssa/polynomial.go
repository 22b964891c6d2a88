package ssa

import (
	"fmt"
	"maps"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// polynomial is an integer in a form that is the same however it was computed. It maps each product of unknowns, as a
// string of their sorted runes, to its coefficient. It is never changed in place.
type polynomial map[string]uint64

func unknown(name rune) polynomial { return polynomial{string(name): 1} }

// plus returns p + q*times, wrapped to a type.
func (p polynomial) plus(t ir.Type, q polynomial, times uint64) polynomial {
	sum := polynomial{}
	maps.Copy(sum, p)
	for product, coefficient := range q {
		if sum[product] = (sum[product] + coefficient*times) & t.Mask(); sum[product] == 0 {
			delete(sum, product)
		}
	}
	return sum
}

func (p polynomial) plusConst(t ir.Type, n uint64) polynomial { return p.plus(t, polynomial{"": 1}, n) }

func (p polynomial) times(t ir.Type, q polynomial) (result polynomial) {
	for x, a := range p {
		for y, b := range q {
			result = result.plus(t, polynomial{string(slices.Sorted(slices.Values([]rune(x + y)))): a}, b)
		}
	}
	return result
}

// split returns the terms that have an unknown that matches, and the others.
func (p polynomial) split(matches func(rune) bool) (with, without polynomial) {
	with, without = polynomial{}, polynomial{}
	for product, coefficient := range p {
		if slices.ContainsFunc([]rune(product), matches) {
			with[product] = coefficient
		} else {
			without[product] = coefficient
		}
	}
	return with, without
}

// String is the same for just the polynomials that are equal.
func (p polynomial) String() string { return fmt.Sprintf("%x", map[string]uint64(p)) }

func (p polynomial) degree() (most int) {
	for product := range p {
		most = max(most, len([]rune(product)))
	}
	return most
}
