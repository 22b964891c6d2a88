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
	starts := a.onlyIn(a.mask, a.binary("sub", a.vector(term.Value), steps), 0)
	breaks := a.toBits(a.compare("icmp ne", starts, a.permute(starts, a.plan.WarpSize, func(lane int) int { return max(lane-1, 0) })))
	state := []operand{a.mask}
	for range a.elements {
		state = append(state, constant(a.perLane(a.register()), 0))
	}
	state = a.either(a.test("ult", a.lanewise("ctpop", breaks), maxRunsToLoad), unknown, func() []operand {
		return a.repeat(state, func(state []operand) ([]operand, operand) {
			start := a.laneOf(starts, a.firstLane(state[0]))
			host, inside := a.locateRun(start)
			next := a.either(inside, likely, func() []operand {
				run := a.compare("icmp eq", starts, start)
				next := []operand{a.binary("and", state[0], a.with("xor", a.toBits(run), math.MaxUint64))}
				for i, loaded := range load([]operand{host}) {
					next = append(next, a.choose(run, loaded, state[1+i]))
				}
				return next
			}, func() []operand { return state })
			return next, a.binary("and", inside, a.isSet(next[0]))
		})
	}, func() []operand { return state })
	return a.either(a.isSet(state[0]), unknown, slower, func() []operand { return state[1:] })
}

// locateRun is locate for a warp whose term starts at an index.
func (a *access) locateRun(start operand) (host, inside operand) {
	scale := a.address.Terms[0].Scale
	least, greatest := a.address.Layout.Extent(0, ir.B64)
	unwrapped := a.test("ule", a.with("add", start, uint64(least/int64(scale))), math.MaxInt32-uint64(greatest-least)/scale)
	key, first, end := hullOf(a.v, 0)
	host, inside = a.inRegion(a.binary("add", a.use(a.address.Base), a.with("mul", a.resize(start, i64), scale)), key, &hull{first: first, end: end})
	return a.offset(host, long(a.address.Offset)), a.binary("and", unwrapped, inside)
}
