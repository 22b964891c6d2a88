package llvm

import (
	"maps"
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/native/vector"
)

// This file chooses which sums of a run, and how many of their lanes, are in registers together.

type valueSet map[*ssa.Value]bool

// neededFor returns the vectors of a run that some outputs are made from.
func neededFor(run *ssa.Slices, outputs ...*ssa.Value) valueSet {
	needed := valueSet{}
	for work := slices.Clone(outputs); len(work) > 0; {
		v := work[len(work)-1]
		if work = work[:len(work)-1]; run.Inside[v] && !needed[v] {
			needed[v], work = true, append(work, v.Args...)
		}
	}
	return needed
}

// planSlices returns the way that takes fewest instructions.
func (g *generator) planSlices(run *ssa.Slices) (lanes int, groups [][]*ssa.Value) {
	room := 24 // registers that factors leave free
	if g.hasFewRegisters() {
		room = 8
	}
	perRegister, least := int(g.RegisterBits/run.Outputs[0].Type.Bits()), math.MaxInt
	for registers := 1; registers*perRegister <= g.plan.WarpSize && registers <= room; registers *= 2 {
		tried, cost := groupSums(run, room/registers, registers)
		if cost *= g.plan.WarpSize / (registers * perRegister); cost <= least {
			lanes, groups, least = registers*perRegister, tried, cost
		}
	}
	return lanes, groups
}

// groupSums puts together the sums that share most factors, and returns what one slice of all the groups costs.
func groupSums(run *ssa.Slices, most, registers int) (groups [][]*ssa.Value, total int) {
	rest, needs := slices.Clone(run.Outputs), map[*ssa.Value]valueSet{}
	for _, v := range rest {
		needs[v] = neededFor(run, v)
	}
	for left := (len(rest) + most - 1) / most; left > 0; left-- {
		var group []*ssa.Value
		have := valueSet{}
		for range (len(rest) + left - 1) / left {
			best, least := 0, math.MaxInt
			for i, sum := range rest {
				if cost := costOf(needs[sum], have, registers); cost < least {
					best, least = i, cost
				}
			}
			maps.Copy(have, needs[rest[best]])
			group, total = append(group, rest[best]), total+least
			rest = slices.Delete(rest, best, best+1)
		}
		groups = append(groups, group)
	}
	return groups, total
}

// costOf counts the instructions for those values that are not at hand.
func costOf(values, have valueSet, registers int) (cost int) {
	for v := range values {
		switch {
		case have[v] || v.Address != nil:
		case !v.Varying:
			cost++
		case v.Op == ssa.Result: // it may have to be shuffled out from among its lane's other elements
			cost += registers * vector.Elements(v.Args[0])
		default:
			cost += registers
		}
	}
	return cost
}
