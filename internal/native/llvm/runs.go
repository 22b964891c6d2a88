package llvm

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Where a warp crosses the end of a row, its lanes have the guessed layout only in runs. Each run is loaded as if the
// whole warp followed it, and keeps its own lanes.

// maxRunsToLoad is the most runs that are quicker to load than their lanes one by one.
const maxRunsToLoad = 6

// inRuns does a load with one 32-bit term, by a way that is given the host address of a warp's first lane.
func (a *access) inRuns(load func(starts []operand) []operand, slower func() []operand) []operand {
	term, layout := a.address.Terms[0], a.address.Layout
	steps := constants(a.perLane(i32), func(lane int) uint64 { return uint64(int64(layout.Offset[lane]) / int64(term.Scale)) })
	starts := a.binary("sub", a.vector(term.Value), steps)
	least, greatest := layout.Extent(0, ir.B64)
	key, first, end := hullOf(a.v, 0)
	state := []operand{a.mask, word(maxRunsToLoad)}
	for range a.elements {
		state = append(state, constant(a.perLane(a.register()), 0))
	}
	state = a.repeat(state, func(state []operand) ([]operand, operand) {
		left, tries, results := state[0], state[1], state[2:]
		start := a.laneOf(starts, a.firstLane(left))
		unwrapped := a.test("ule", a.with("add", start, uint64(least/int64(term.Scale))), math.MaxInt32-uint64(greatest-least)/term.Scale)
		host, inside := a.inRegion(a.binary("add", a.use(a.address.Base), a.with("mul", a.resize(start, i64), term.Scale)), key, &hull{first: first, end: end})
		next := a.either(a.binary("and", unwrapped, inside), likely, func() []operand {
			run := a.compare("icmp eq", starts, start)
			next := []operand{a.binary("and", left, a.with("xor", a.toBits(run), math.MaxUint64)), a.with("sub", tries, 1)}
			for i, loaded := range load([]operand{a.offset(host, long(a.address.Offset))}) {
				next = append(next, a.choose(run, loaded, results[i]))
			}
			return next
		}, func() []operand { return append([]operand{left, word(0)}, results...) })
		return next, a.binary("and", a.isSet(next[0]), a.isSet(next[1]))
	})
	return a.either(a.isSet(state[0]), unlikely, slower, func() []operand { return state[2:] })
}
