package llvm

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/native/vector"
)

// memoryOp is what a Load, Store or Atomic does in each lane.
type memoryOp struct {
	op       ir.Op
	space    ir.Space
	combine  ir.Combine
	size     int64 // of an element
	elements int
	align    int64
	volatile bool
	relaxed  bool
	returns  bool
	first    int       // the scratch vector of its first element
	uniform  []operand // those of the values to write that are scalars, and so not in scratch memory
}

func describe(v *ssa.Value) memoryOp {
	mem := v.Instr.Mem
	return memoryOp{
		op: v.Op, space: mem.Space, combine: ir.Combine(v.Aux), size: int64(mem.Size), elements: vector.Elements(v),
		align: vector.Alignment(v), volatile: mem.Order != ir.Weak && mem.Space < ir.Shared, relaxed: mem.Order <= ir.Relaxed,
		returns: v.Op == ir.Load || v.Type != ir.Void,
	}
}

func (m memoryOp) width() int64 { return m.size * int64(m.elements) }

// element is the type of what it moves in memory, and register that of the values that hold one.
func (m memoryOp) element() string  { return integer(8 * uint(m.size)) }
func (m memoryOp) register() string { return integer(8 * uint(max(m.size, 4))) }

func (m memoryOp) qualifier() string {
	if m.volatile {
		return "volatile"
	}
	return ""
}

// access is one memory operation being written. It tests all its lanes at once against a cached region, and falls
// back on checking one lane at a time. Only a plain vector access is written in line: helpers do the rest, with their
// vectors in scratch memory, which keeps the code small enough to compile quickly.
type access struct {
	*generator
	memoryOp
	v       *ssa.Value
	address *ssa.Address
	mask    operand
	wanted  []int
	values  []operand // that it writes
}

// access writes an operation. Of a load, only some lanes may be wanted.
func (g *generator) access(v *ssa.Value, wanted []int) {
	mem := v.Instr.Mem
	a := &access{generator: g, memoryOp: describe(v), v: v, wanted: wanted, address: v.Address, mask: g.use(v.Mask), values: g.useAll(v.Args)}
	if v.Op == ir.Store && mem.Order >= ir.Release {
		g.fence(mem)
	}
	results := a.ifWanted()
	if v.Op == ir.Load && mem.Order >= ir.Acquire {
		g.fence(mem)
	}
	if g.results[v] = results; v.Op == ir.Atomic && a.returns {
		g.record(v, results[0])
	}
}

func (a *access) ifWanted() []operand {
	if !a.address.IsConditional() {
		return a.write()
	}
	defer func(shared map[hullKey]*hull) { a.hulls = shared }(a.hulls)
	a.hulls = findHulls([]*ssa.Value{a.v}) // no other access can rely on a test within an arm
	skip := func() (results []operand) {
		if a.address.Instead != nil {
			return []operand{a.vector(a.address.Instead)}
		}
		for i := 0; a.returns && i < a.elements; i++ {
			results = append(results, undefined(a.perLane(a.register())))
		}
		return results
	}
	if a.address.When != nil {
		return a.either(a.use(a.address.When), likely, a.write, skip)
	}
	return a.either(a.use(a.address.Unless), likely, skip, a.write)
}

func (a *access) write() []operand {
	if a.address.Rows != nil {
		return a.byRows()
	}
	layout := a.address.Layout
	if layout == nil || slices.ContainsFunc(layout.Offset[:], func(offset uint64) bool { return int64(offset)%a.align != 0 }) {
		return a.byIndex()
	}
	if a.address.Copied {
		return a.copyRuns()
	}
	if a.space == ir.Local && a.plan.Interleaved && layout.Uniform() && a.op != ir.Atomic {
		return a.byLayout(nil, a.interleaved)
	}
	if a.space != ir.Local {
		if chunks := a.findLoadChunks(); chunks != nil {
			return a.byLayout(nil, func(starts []operand) []operand { return a.loadChunks(starts, chunks) })
		}
		if runs := a.findStoreRuns(); runs != nil {
			return a.byLayout(a.canStoreRuns(), func(starts []operand) []operand { a.storeRuns(starts, runs); return nil })
		}
		if spans := a.findStoreSpans(); spans != nil {
			return a.byLayout(nil, func(starts []operand) []operand { return a.storeSpans(starts, spans) })
		}
		if once := a.onceForAllLanes(); once != nil {
			return a.byLayout(nil, func(starts []operand) []operand { once(starts[0]); return nil })
		}
		if layout.Uniform() && a.op == ir.Atomic && a.combine == ir.CombineAdd && a.space < ir.Shared {
			return a.byLayout(nil, func(starts []operand) []operand {
				return a.through(scattered{memoryOp: a.memoryOp, base: starts[0], mask: a.mask}, func(s scattered) { s.call(scattered.takeTickets) })
			})
		}
		if a.op == ir.Load {
			return a.byLayout(nil, a.atOffsets)
		}
		if a.op == ir.Store {
			return a.byLayout(new(a.test("eq", a.mask, ^uint64(0))), a.atOffsets)
		}
	}
	return a.byIndex()
}

// onceForAllLanes returns a way to do a write to one address with one instruction, if there is one.
func (a *access) onceForAllLanes() func(p operand) {
	switch {
	case !a.address.Layout.Uniform() || a.returns:
	case a.op == ir.Store && !slices.ContainsFunc(a.values, func(o operand) bool { return o.kind.lanes > 0 }):
		return func(p operand) { a.storeLane(a.memoryOp, a.values, p) }
	case a.op == ir.Atomic && a.address.Alone:
		return func(p operand) { a.atomic(a.memoryOp, p, a.values...) }
	case a.op == ir.Atomic && a.combine <= ir.CombineXor:
		return func(p operand) { a.atomic(a.memoryOp, p, a.reduceLanes(a.combine.Op(), a.mask, a.values[0])) }
	}
	return nil
}

// region returns the address of the abi.Region that the lanes are expected in.
func (a *access) region() operand {
	switch a.space {
	case ir.Shared:
		return a.ctx("Shared").address
	case ir.Local:
		return a.ctx("Local").address
	case ir.Param:
		return a.ctx("Param").address
	}
	return a.offset(context(), long(int64(abi.RegionOffset(a.f.Kernel))+int64(a.address.Region)*int64(unsafe.Sizeof(abi.Region{}))))
}

// byLayout gives fast the host address of the first lane of each group, if every lane is in the region and also holds.
func (a *access) byLayout(also *operand, fast func(starts []operand) []operand) []operand {
	if a.v.Attempt != nil {
		return fast([]operand{a.locateOrRetry()})
	}
	ok, starts := a.use(a.address.Guard), make([]operand, len(a.address.Starts))
	if also != nil {
		ok = a.binary("and", ok, *also)
	}
	guessed := a.address.Agreeing != nil
	if guessed {
		ok = a.binary("and", ok, a.compare("icmp eq", a.binary("and", a.use(a.address.Agreeing), a.mask), a.mask))
	}
	for group := range starts {
		var inside operand
		starts[group], inside = a.locate(group)
		ok = a.binary("and", ok, inside)
	}
	// Shared memory is small enough that the lanes which sit an access out are often past its ends.
	hopeful := guessed || also != nil || a.space == ir.Shared && !a.address.Layout.Uniform()
	quick, slow := func() []operand { return fast(starts) }, func() []operand { return a.throughHelper(hopeful) }
	if a.address.Indexed != nil {
		slow = a.byIndex
	} else if a.address.InSerialLoop { // which may have no other checkpoint
		slow = func() []operand {
			defer a.checkpoint(a.v)
			return a.throughHelper(hopeful)
		}
	}
	if lanewise := slow; a.address.InRuns && !a.address.Copied && len(a.findLoadChunks()) == 1 {
		slow = func() []operand { return a.inRuns(fast, lanewise) }
	}
	if a.mayOverhang() {
		wholly := slow
		slow = func() []operand { return a.overhanging(wholly) }
	}
	if a.op == ir.Load && !a.v.Varying && !a.asScalar[a.v] && a.size >= 4 && ok.name != "-1" {
		return a.eitherBroadcast(ok, quick, slow)
	}
	return a.either(ok, likely, quick, slow)
}

// eitherBroadcast is either for scalars that only vectors use. A CPU broadcasts as it loads for nothing, but LLVM
// sees that only within an arm.
func (w *function) eitherBroadcast(cond operand, ifTrue, ifFalse func() []operand) []operand {
	filling := func(arm func() []operand) func() []operand {
		return func() []operand {
			results := arm()
			for i, o := range results {
				results[i] = w.broadcast(kind{o.kind.element, int(w.RegisterBits / o.kind.bits())}, o)
			}
			return results
		}
	}
	results := w.either(cond, likely, filling(ifTrue), filling(ifFalse))
	for i, register := range results {
		results[i] = w.laneOf(register, word(0))
		w.broadcasts[results[i]] = register
	}
	return results
}

// throughHelper calls a helper that works out each lane's exact address. If hopeful, it tests them together first.
func (a *access) throughHelper(hopeful bool) []operand {
	body := scattered.laneByLane
	if hopeful {
		body = scattered.hopefully
	}
	return a.through(scattered{memoryOp: a.memoryOp, address: a.address, mask: a.mask}, func(s scattered) { a.callExact(s, body) })
}

func (a *access) callExact(s scattered, body func(scattered)) {
	s.region = a.region()
	s.base = a.with("add", a.use(a.address.Base), uint64(a.address.Offset))
	for _, at := range a.address.Merged {
		s.sites = append(s.sites, siteOf(at))
	}
	if s.sites == nil {
		s.sites = []operand{siteOf(a.v.At)}
	}
	for i, term := range a.address.Terms {
		if s.starts = append(s.starts, nil); term.Value.Op == ssa.Spread {
			s.starts[i] = a.useAll(term.Value.Args)
		} else {
			a.store(a.vector(term.Value), a.termScratch(i))
		}
	}
	a.noteRunning()
	s.call(body)
}

// atOffsets calls a helper for an allowed access by all lanes, given the host address of each group.
func (a *access) atOffsets(starts []operand) []operand {
	a.prefetchLanes(starts)
	s := scattered{memoryOp: a.memoryOp, address: a.address, mask: a.fullMask(), starts: [][]operand{starts}}
	return a.through(s, func(s scattered) { s.call(scattered.atOffsets) })
}

// handOver gives s the values to write.
func (a *access) handOver(s scattered) scattered {
	for i, value := range a.values {
		if s.uniform = append(s.uniform, operand{}); value.kind.lanes == 0 {
			s.uniform[i] = value
		} else {
			a.store(value, a.data(i))
		}
	}
	s.function = a.function
	return s
}

// through passes the values to the helper that call calls, and returns its results.
func (a *access) through(s scattered, call func(scattered)) (results []operand) {
	if s = a.handOver(s); a.address.Copied && a.op == ir.Store {
		a.reorderCopy()
	}
	if call(s); a.address.Copied && a.op == ir.Load {
		a.reorderCopy()
	}
	for i := 0; a.returns && i < a.elements; i++ {
		var result operand
		if a.v.Varying {
			result = a.load(a.perLane(a.register()), a.data(i))
		} else {
			result = a.load(scalar(a.register()), a.atLane(a.data(i), a.register(), a.firstLane(a.mask)))
		}
		// A lane that loaded nothing must still be within the range that addresses made from it rely on.
		results = append(results, a.with("and", result, 1<<(8*a.size)-1))
	}
	return results
}

func (w *function) termScratch(i int) operand {
	return w.offset(w.ctx("Terms").address, long(int64(i)*scratchSize))
}
