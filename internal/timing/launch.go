package timing

import (
	"fmt"
	"maps"
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing/machine"
	"github.com/heddle-gpu/heddle/internal/timing/sm"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Program is a kernel made ready for one GPU.
type Program struct {
	*machine.Kernel
	Interpreter   *interp.Program
	registersFrom string
	codeLine      uint64 // 0 until it is first launched
}

// NewProgram prepares a normalised kernel.
func NewProgram(f *ir.Func, m *gpu.Model, budget machine.Budget) *Program {
	k := machine.New(f, m, budget)
	return &Program{Kernel: k, Interpreter: interp.New(k.Func), registersFrom: budget.From}
}

// Launch is a launch to simulate.
type Launch struct {
	*simt.Launch
	Tag        any
	Place      stats.Place
	Program    *Program
	First, End uint64 // its clusters or, without them, its blocks
	Ready      int64  // the first cycle in which it may start
	Carveout   int    // the preferred percentage, or -1
	// Promised is how many of its blocks must fit on an SM, because the program was told that they would.
	Promised int
}

// kernel is a launch in progress.
type kernel struct {
	*Launch
	state   *sm.Launch
	result  stats.Kernel
	begun   bool
	firstAt int64 // when its first block may start
	next    uint64
	running int // clusters
	sampler
}

// dispatcher hands out blocks, of the oldest launch first, to the SMs in turn.
type dispatcher struct {
	kernels []*kernel
	stirred bool // something may have made room, or be ready to start
	turn    int  // the next SM to try
	free    int64
	chosen  []*sm.SM
	spare   map[*Program][]*sm.Cluster
	code    uint64 // lines of it so far

	// Of the launches that have ended.
	cycles, instructions int64
}

// Launch queues a launch. It changes the launch's Kernel to the machine view, and its Services to have simulated clocks.
func (g *GPU) Launch(l *Launch) {
	p := l.Program
	if p.codeLine == 0 {
		p.codeLine = sm.CodeLines + g.code
		g.code += uint64(len(p.Instrs)*machine.InstrSize/gpu.LineSize + 1)
	}
	k := &kernel{Launch: l, next: l.First}
	k.state = sm.NewLaunch(g.model, p.Kernel, k.plan(g.model), l.Services)
	l.Kernel, l.Services = p.Func, k.state
	g.kernels, g.stirred = append(g.kernels, k), true
}

// plan works out what k's blocks need, and describes it in k's result.
func (k *kernel) plan(m *gpu.Model) sm.Needs {
	demand := gpu.Demand{
		Threads: int(k.Block.Count()), Registers: k.Program.Registers, Shared: int(k.SharedSize()),
		PreferCarveout: k.Carveout >= 0, Carveout: k.Carveout,
	}
	from := k.Program.registersFrom
	for demand.Registers > 1 && m.Occupancy(demand).ByRegisters < max(k.Promised, 1) {
		demand.Registers--
		from = "lowered to fit the launch"
	}
	if m.Occupancy(demand).Blocks() < k.Promised {
		demand.PreferCarveout = false
	}
	o := m.Occupancy(demand)
	needs := sm.Needs{
		BlockWarps: k.Warps(), BlockRegisters: k.Warps() * m.WarpRegisters(demand.Registers),
		BlockShared: m.BlockShared(demand.Shared), BlocksPerSM: o.Blocks(), CodeLine: k.Program.codeLine,
	}
	needs.Carveout = m.Carveout(max(needs.BlocksPerSM*needs.BlockShared, int(m.SharedPerSM())*k.Carveout/100))
	k.result.Resources = stats.Resources{
		Registers: demand.Registers, RegistersFrom: from, SharedPerBlock: demand.Shared,
		LocalPerThread: int(k.LocalSize()), Carveout: needs.Carveout,
	}
	k.result.Occupancy = describeOccupancy(m, o, k.Warps(), (k.End-k.First)*k.Cluster.Count())
	return needs
}

// active returns the launches that the GPU can run at once.
func (g *GPU) active() []*kernel {
	return g.kernels[:min(len(g.kernels), g.model.Launch.ConcurrentKernels)]
}

func (g *GPU) nextDispatch() int64 {
	next := int64(Never)
	if g.stirred {
		return g.now
	}
	for _, k := range g.active() {
		if k.firstAt >= g.now {
			next = min(next, k.firstAt)
		}
	}
	return next
}

// dispatch starts the blocks that can start before a cycle.
func (g *GPU) dispatch(until int64) {
	stirred, blocked := g.stirred, false
	g.stirred = false
	for _, k := range g.active() {
		if !k.begun {
			g.begin(k)
		}
		if k.firstAt >= until || blocked || k.next == k.End {
			continue
		}
		for (stirred || k.firstAt >= g.now) && k.next < k.End && g.place(k) {
			continue
		}
		blocked = k.next < k.End
		if blocked && !slices.ContainsFunc(g.kernels, func(other *kernel) bool { return other.running > 0 }) {
			k.state.Err = fmt.Errorf("kernel %s: a cluster of %v blocks does not fit on this GPU", simt.Demangle(k.Kernel.Name), k.Cluster)
		}
	}
}

func (g *GPU) begin(k *kernel) {
	k.begun, k.Place.Start = true, max(k.Ready, g.now)
	k.firstAt = k.Place.Start + g.model.Cycles(int64(g.model.Launch.SetupNS))
	k.state.End = k.firstAt
	k.sampler = sampler{interval: firstInterval, due: k.firstAt}
	if g.l2 != nil && g.model.Launch.FlushL2 && len(g.kernels) == 1 {
		g.l2.Flush()
	}
	// Slots are kept for the kernels that are running, so that memory does not grow with the number of kernels.
	maps.DeleteFunc(g.spare, func(p *Program, _ []*sm.Cluster) bool {
		return !slices.ContainsFunc(g.kernels, func(k *kernel) bool { return k.Program == p })
	})
}

// place starts k's next cluster if there is room, on different SMs as far as they go.
func (g *GPU) place(k *kernel) bool {
	size, turn := int(k.Cluster.Count()), g.turn
	at := max(g.now, k.firstAt, g.free)
	g.chosen = g.chosen[:0]
	for tried := 0; len(g.chosen) < size; tried++ {
		if tried == size*len(g.sms) {
			return false
		}
		s := g.sms[turn]
		if turn++; turn == len(g.sms) {
			turn = 0
		}
		if s.Room(k.state) > tried/len(g.sms) {
			g.chosen, at = append(g.chosen, s), max(at, s.Vacated+int64(g.model.Launch.BlockLatency))
		}
	}
	g.turn, g.free = turn, max(g.free, g.now, k.firstAt)+int64(size*g.model.Launch.BlockInterval)
	sm.Start(k.state, g.beginCluster(k), g.chosen, at)
	k.next++
	k.running++
	return true
}

func (g *GPU) beginCluster(k *kernel) *sm.Cluster {
	var c *sm.Cluster
	if spare := g.spare[k.Program]; len(spare) > 0 {
		c, g.spare[k.Program] = spare[len(spare)-1], spare[:len(spare)-1]
	} else {
		c = new(sm.Cluster)
	}
	size := int(k.Cluster.Count())
	for len(c.Slots) < size {
		c.Slots = append(c.Slots, k.Program.Interpreter.Slot())
	}
	c.Number, c.Slots = k.next, c.Slots[:size]
	var blocks []*simt.Block
	for rank, slot := range c.Slots {
		n := k.BlockOf(k.next, rank)
		if slot.Begin(k.Launch.Launch, n, n+1); size > 1 {
			blocks = append(blocks, slot.Block())
		}
	}
	simt.JoinCluster(blocks)
	return c
}

// Faulted is the Partial of a launch that did not come to its end because of an error of its own.
const Faulted = "it ended in a fault"

// review takes stock of k at the end of a window, and reports whether it is over.
func (g *GPU) review(k *kernel) bool {
	g.recycle(k)
	switch {
	case !k.begun:
		return false
	case k.state.Err != nil:
		g.cut(k, Faulted)
	case k.next == k.End && k.running == 0 && k.state.Stores == 0 && k.state.End <= g.now:
		g.done = append(g.done, Completion{Tag: k.Tag, Kernel: g.finish(k, k.state.End), Next: k.End})
	default:
		// What has only its last cycle left must still be looked at again.
		g.stirred = g.stirred || k.next == k.End && k.running == 0 && k.state.Stores == 0
		k.sample(g.now)
		return false
	}
	g.stirred = true
	return true
}

func (g *GPU) recycle(k *kernel) {
	if ended := k.state.Ended; len(ended) > 0 {
		if g.spare == nil {
			g.spare = map[*Program][]*sm.Cluster{}
		}
		g.spare[k.Program] = append(g.spare[k.Program], ended...)
		k.running, k.state.Ended, g.stirred = k.running-len(ended), ended[:0], true
	}
}

func (g *GPU) cut(k *kernel, why string) {
	for _, s := range g.sms {
		s.Evict(k.state, g.now)
	}
	k.Services = k.state.Untimed
	c := Completion{Tag: k.Tag, Err: k.state.Err, Unfinished: k.state.Ended, Next: k.next}
	if k.begun && g.now > k.Place.Start {
		k.result.Partial = why
		c.Kernel = g.finish(k, g.now)
	}
	g.done = append(g.done, c)
}

// Progress is how far a GPU has come.
type Progress struct {
	Cycles, Instructions int64 // of all launches so far
	// Of the oldest launch that is running, if there is one.
	Kernel             string
	Launch             int
	Blocks, BlocksDone uint64
}

// Progress returns how far g has come.
func (g *GPU) Progress() Progress {
	p := Progress{Cycles: g.cycles, Instructions: g.instructions}
	for _, k := range slices.Backward(g.active()) {
		if size := k.Cluster.Count(); k.begun {
			p.Cycles += max(g.now-k.Place.Start, 0)
			p.Instructions += k.state.Instructions
			p.Kernel, p.Launch = k.Kernel.Name, int(k.ID)
			p.Blocks, p.BlocksDone = (k.End-k.First)*size, (k.next-k.First-uint64(k.running))*size
		}
	}
	return p
}
