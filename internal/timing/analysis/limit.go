package analysis

import (
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Limit is what kept a launch from going faster.
type Limit uint8

// The limits.
const (
	LaunchOverhead Limit = iota
	TooFewBlocks
	LowOccupancy
	Imbalance
	ShortBlocks
	OtherKernels

	DRAMBandwidth
	DRAMRows
	L2Bandwidth
	Crossbar
	L1Bandwidth
	LoadStore
	Texture
	SharedBandwidth
	Uncoalesced
	BankConflicts
	MemoryQueues
	Atomics
	SharedAtomics

	Tensor
	FP64
	FP32
	FP16
	SFU
	Integer
	Issue
	Divergence

	MemoryLatency
	Stores
	SharedLatency
	Dependencies
	Barriers
	Fences
	Constants
	Fetch
	Sleep

	limitCount
)

var limits = [limitCount]struct{ label, advice string }{
	LaunchOverhead: {"Launch overhead", "Do more in each launch, or fuse it with its neighbours."},
	TooFewBlocks:   {"Too few blocks", "Split the work into more blocks, or run other kernels beside it."},
	LowOccupancy:   {"Low occupancy", "Take less of an SM for each block, or give each thread more independent work."},
	Imbalance:      {"Load imbalance", "Even out the blocks' work, or make them smaller."},
	ShortBlocks:    {"Short blocks", "Give each block more work."},
	OtherKernels:   {"Other kernels", "Simulate it alone, with --kernels, to see its own limit."},

	DRAMBandwidth:   {"DRAM bandwidth", "Only moving fewer bytes will make it much faster."},
	DRAMRows:        {"Scattered DRAM accesses", "Keep the accesses that are close in time close in memory."},
	L2Bandwidth:     {"L2 bandwidth", "Reuse data in shared memory or registers."},
	Crossbar:        {"Crossbar bandwidth", "Reuse data in shared memory or registers."},
	L1Bandwidth:     {"L1 bandwidth", "Reuse data in registers."},
	LoadStore:       {"Load/store rate", "Use wider accesses, or reuse data in registers."},
	Texture:         {"Texture rate", "Fetch fewer, wider texels."},
	SharedBandwidth: {"Shared memory bandwidth", "Reuse data in registers."},
	Uncoalesced:     {"Uncoalesced accesses", "Have neighbouring lanes touch neighbouring addresses."},
	BankConflicts:   {"Bank conflicts", "Pad or swizzle the array, so that a warp's lanes fall in different banks."},
	MemoryQueues:    {"Memory queues", "Make fewer, wider requests, and spread them over more lines."},
	Atomics:         {"Atomics", "Combine values within a warp or a block first, or spread them over more addresses."},
	SharedAtomics:   {"Shared memory atomics", "Combine values within a warp first, or spread them over more addresses."},

	Tensor:     {"Tensor throughput", "Only fewer products, or narrower operands, will make it much faster."},
	FP64:       {"FP64 throughput", "Use single precision where it is enough."},
	FP32:       {"FP32 throughput", "Only less arithmetic, or a narrower type, will make it much faster."},
	FP16:       {"FP16 throughput", "Work on pairs of halves, or use the tensor cores."},
	SFU:        {"Special function throughput", "Use fewer divisions, roots, transcendentals and conversions."},
	Integer:    {"Integer throughput", "Simplify index arithmetic, and hoist it out of loops."},
	Issue:      {"Instruction issue", "Only fewer instructions will make it much faster."},
	Divergence: {"Divergence", "Have a warp's lanes take the same path."},

	MemoryLatency: {"Memory latency", "Keep more independent accesses in flight, in each thread or with more warps."},
	Stores:        {"Last stores", "Spread its stores over more lines, or store less."},
	SharedLatency: {"Shared memory latency", "Load further ahead of use, or run more warps."},
	Dependencies:  {"Instruction latency", "Interleave independent work in each thread, or run more warps."},
	Barriers:      {"Barriers", "Even out the warps' work between barriers, or use more, smaller blocks."},
	Fences:        {"Fences", "Use fewer fences, or ones of a narrower scope."},
	Constants:     {"Constant memory", "Have a warp's lanes read the same constant, or use global memory."},
	Fetch:         {"Instruction fetch", "Unroll and inline less, or run the code for longer."},
	Sleep:         {"Sleeping", "It waits because it asks to."},
}

func (l Limit) String() string { return limits[l].label }

// Advice says what usually helps.
func (l Limit) Advice() string { return limits[l].advice }

// Family returns the broad kind of a limit: parallelism, memory, compute or latency.
func (l Limit) Family() string {
	switch {
	case l < DRAMBandwidth:
		return "parallelism"
	case l < Tensor:
		return "memory"
	case l < MemoryLatency:
		return "compute"
	}
	return "latency"
}

// Saturated is the share of its peak at which a unit is the limit, whatever else is true.
const Saturated = 0.7

// Shares of a peak, or of a whole.
const (
	busy         = 0.55 // a unit is the limit, unless the launch has too few warps
	nearly       = 0.85
	fewSMs       = 0.75
	lowOccupancy = 1.0 / 3
	most         = 0.5
	outstanding  = 1.0 / 3
	notable      = 0.25
	// An atomic that takes this many idle trips to DRAM has queued behind others.
	queued = 2
)

// limit decides for one launch. A unit near its peak is the limit. Failing that, the launch has too little in flight,
// and what its warps waited for says why.
func (s *Sum) limit() Limit {
	busiest := s.busiest()
	switch {
	case stats.Ratio(s.Setup(), s.Cycles) >= most:
		return LaunchOverhead
	case busiest.Share >= Saturated:
		return s.cause(busiest.limit)
	case busiest.Share < busy && s.atomicsQueue():
		return Atomics
	case s.smShare() <= fewSMs:
		return TooFewBlocks
	}
	wait := s.mainWait()
	o := &s.Longest.Occupancy
	switch {
	case wait.limit == Imbalance && s.tailShare() >= notable:
		return Imbalance
	case wait.hidden && o.Theoretical <= lowOccupancy && o.Limit != "grid" && !s.conflicts(wait):
		return LowOccupancy
	case busiest.Share >= busy:
		return s.cause(busiest.limit)
	case s.conflicts(wait):
		return s.cause(L1Bandwidth)
	case wait.limit == MemoryQueues:
		return s.cause(MemoryQueues)
	case wait.limit == Imbalance && stats.Ratio(s.drain, s.Running()) >= notable:
		return Stores
	case wait.limit == Imbalance && s.Waves() > 2:
		return ShortBlocks
	}
	return wait.limit
}

// busiest returns the greatest load, with the limit of the unit that best explains it.
func (s *Sum) busiest() Load {
	loads := s.Loads()
	busiest := loads[0]
	// Where a pipeline takes an instruction every cycle, issue is never less busy than it.
	if next := loads[1]; busiest.limit == Issue && next.limit.Family() == "compute" && next.Share >= nearly*busiest.Share {
		busiest.limit = next.limit
	}
	if busiest.limit == DRAMRows && s.load(DRAMBandwidth).Share >= Saturated {
		busiest.limit = DRAMBandwidth // which more row hits would hardly raise
	}
	return busiest
}

// cause looks for a reason why a unit has more to do than the work needs.
func (s *Sum) cause(limit Limit) Limit {
	c := &s.Counters
	atL1 := limit == L1Bandwidth || limit == MemoryQueues
	switch l1 := c[stats.L1Cycles] + c[stats.SharedCycles]; {
	case atL1 && stats.Ratio(s.total(sharedAtomicCycles), l1) >= most:
		return SharedAtomics
	case atL1 && stats.Ratio(c[stats.SharedBankConflicts], l1) >= notable:
		return BankConflicts
	case limit == L1Bandwidth && c[stats.SharedCycles] > c[stats.L1Cycles]:
		return SharedBandwidth
	case limit == L2Bandwidth && 2*c[stats.L2AtomicSectors] > c[stats.L2ReadSectors]+c[stats.L2WriteSectors]+c[stats.L2AtomicSectors]:
		return Atomics
	case (atL1 || limit == L2Bandwidth || limit == Crossbar) && s.Waste() > most:
		return Uncoalesced
	case limit.Family() == "compute" && s.ActiveLanes() < most && c[stats.DivergentBranches] > 0:
		return Divergence
	}
	return limit
}

// wait is a group of stall reasons.
type wait struct {
	limit   Limit
	what    string
	hidden  bool // by more warps
	reasons []stats.Counter
}

var waits = [...]wait{
	{MemoryLatency, "global memory", true, []stats.Counter{stats.StallGlobal, stats.StallTexture, stats.StallAsyncCopy}},
	{MemoryQueues, "room in a memory queue", false, []stats.Counter{stats.StallMemoryQueue}},
	{SharedLatency, "shared memory", true, []stats.Counter{stats.StallShared}},
	{Dependencies, "earlier instructions", true, []stats.Counter{stats.StallDependency, stats.StallPipeline, stats.StallRegisterBank, stats.StallBranch}},
	{Barriers, "barriers", false, []stats.Counter{stats.StallBarrier}},
	{Fences, "fences", false, []stats.Counter{stats.StallFence}},
	{Constants, "constant memory", false, []stats.Counter{stats.StallConstant}},
	{Fetch, "instructions to be fetched", false, []stats.Counter{stats.StallFetch}},
	{Sleep, "sleeps to end", false, []stats.Counter{stats.StallSleep}},
	{Imbalance, "their last stores, or for other warps to end", false, []stats.Counter{stats.StallIdle}},
}

func waitFor(limit Limit) *wait {
	return &waits[slices.IndexFunc(waits[:], func(w wait) bool { return w.limit == limit })]
}

func (s *Sum) mainWait() (main *wait) {
	for i := range waits {
		if w := &waits[i]; main == nil || s.waitShare(w) > s.waitShare(main) {
			main = w
		}
	}
	return main
}

// waitShare returns a wait's share of the issue slots after setup, in the partitions that the grid has warps for.
func (s *Sum) waitShare(w *wait) float64 {
	var slots int64
	for _, reason := range w.reasons {
		slots += s.Counters[reason]
	}
	all := Partitions(s.Model)
	used := min(s.residentBlocks()*s.BlockWarps(), s.usedSMs()*int64(s.Model.SM.Partitions))
	if w.limit == Imbalance {
		slots -= (all - used) * s.Running()
	}
	return min(stats.Ratio(slots, used*s.Running()), 1)
}

func (s *Sum) residentBlocks() int64 {
	return min(s.Blocks(), int64(s.Longest.Occupancy.BlocksPerSM*s.Model.SM.Count))
}

func (s *Sum) usedSMs() int64     { return min(s.Blocks(), int64(s.Model.SM.Count)) }
func (s *Sum) smShare() float64   { return stats.Ratio(s.usedSMs(), int64(s.Model.SM.Count)) }
func (s *Sum) tailShare() float64 { return stats.Ratio(s.tail-s.drain, s.Running()) }

// conflicts reports whether a wait for shared memory is mostly for its banks, and not for its latency.
func (s *Sum) conflicts(w *wait) bool {
	c := &s.Counters
	return w.limit == SharedLatency && 2*c[stats.SharedBankConflicts] > c[stats.SharedRequests]*int64(s.Model.Shared.Latency)
}

// Waste returns the share of the sectors that global accesses touched which coalesced ones would not have.
func (s *Sum) Waste() float64 { return stats.Ratio(s.total(wasted), s.Counters[stats.GlobalSectors]) }

// ActiveLanes returns the share of its lanes that a warp instruction has, on average.
func (s *Sum) ActiveLanes() float64 {
	return stats.Ratio(s.Counters[stats.ActiveLanes], s.Counters[stats.WarpInstructions]*warpSize)
}

func wasted(line *stats.Line) int64 { return WastedSectors(&line.Counters) }

func sharedAtomicCycles(line *stats.Line) int64 {
	if strings.HasPrefix(line.Opcode, "atom.") || strings.HasPrefix(line.Opcode, "red.") {
		return line.Counters[stats.SharedCycles]
	}
	return 0
}

// of measures one counter of only those instructions that have another.
func of(having, counter stats.Counter) measure {
	return func(line *stats.Line) int64 {
		if line.Counters[having] == 0 {
			return 0
		}
		return line.Counters[counter]
	}
}

// latency returns the mean cycles of a thread's instructions, among those that have a counter.
func (s *Sum) latency(having stats.Counter) float64 {
	return stats.Ratio(s.total(of(having, stats.ThreadLatency)), s.total(of(having, stats.ThreadInstructions)))
}

// atomicsQueue reports whether atomics pile up at a few of the L2's slices, which its mean load does not show.
func (s *Sum) atomicsQueue() bool {
	if s.Counters[stats.L2AtomicSectors] == 0 {
		return false
	}
	waited := s.waitShare(waitFor(MemoryLatency)) + s.waitShare(waitFor(MemoryQueues)) + s.waitShare(waitFor(Imbalance))
	return s.latency(stats.L2AtomicSectors) >= queued*roundTrip(s.Model) && waited >= most && s.atomicTime() >= most
}

// atomicTime returns the share of the time that one slice would need for all the atomics, if each lane took a turn.
func (s *Sum) atomicTime() float64 {
	m := s.Model
	turns := s.total(of(stats.L2AtomicSectors, stats.ThreadInstructions))
	return s.PerSecond(turns) * float64(m.L2.AtomicInterval) / (float64(m.L2.ClockMHz) * 1e6)
}
