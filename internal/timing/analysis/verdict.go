package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Verdict returns the numbers that show what limited the launches that took most of k's time, in a sentence or two.
func (k *Kernel) Verdict() string {
	c := k.Cases[0]
	if len(k.Cases) == 1 {
		return c.Verdict()
	}
	return fmt.Sprintf("%s That is in %s of its %s launches, which take %s of its time.",
		c.Verdict(), Count(int64(c.Launches)), Count(int64(k.Launches)), Percent(stats.Ratio(c.Cycles, k.Cycles)))
}

// Verdict returns the numbers that show c's limit, in a sentence or two.
func (c *Case) Verdict() string {
	n, m := &c.Counters, c.Model
	switch c.Limit {
	case LaunchOverhead:
		each := func(cycles int64) string { return Duration(Seconds(m, cycles) / float64(c.Launches)) }
		return fmt.Sprintf("Setup takes %s of a launch's %s (%s), before any block runs.",
			each(c.Setup()), each(c.Cycles), Percent(stats.Ratio(c.Setup(), c.Cycles)))
	case TooFewBlocks:
		return fmt.Sprintf("A grid of %s leaves %d of the %d SMs empty. %s", Plural(c.Blocks(), "block"), int64(m.SM.Count)-c.usedSMs(), m.SM.Count, c.onUsedSMs())
	case LowOccupancy:
		return fmt.Sprintf("%s, too few to hide latency: %s.", c.OccupancyLimit(), c.waiting(c.mainWait()))
	case Imbalance:
		text := fmt.Sprintf("Some warps end long before others: %s of issue slots have no warp to run", c.idle())
		if c.tailShare() >= notable {
			text += fmt.Sprintf(", and for the last %s of the time at most a quarter of the warps are left", Percent(stats.Ratio(c.tail, c.Running())))
		}
		return text + "."
	case ShortBlocks:
		return fmt.Sprintf("Its blocks run only %s each, and end faster than others can start: %s of issue slots have no warp to run.",
			Plural(int64(float64(n[stats.WarpInstructions])/max(c.blocks, 1)+0.5), "warp instruction"), c.idle())
	case OtherKernels:
		return fmt.Sprintf("It shares the GPU with other launches for %s of its time, and %s of issue slots have no warp of its own.",
			Percent(stats.Ratio(c.overlap, c.Cycles)), c.idle())
	case Divergence:
		return fmt.Sprintf("Instructions run with %.1f of 32 lanes on average, which keeps %s. Branches diverge %s times%s.",
			warpSize*c.ActiveLanes(), c.Loads()[0].phrase(), Count(n[stats.DivergentBranches]), c.where("them", counted(stats.DivergentBranches)))
	}
	switch c.Limit.Family() {
	case "memory":
		return c.memoryVerdict()
	case "compute":
		return c.computeVerdict()
	}
	return c.latencyVerdict()
}

func (c *Case) memoryVerdict() string {
	n, m := &c.Counters, c.Model
	moves := func(who string, bytes int64, peak float64) string {
		return fmt.Sprintf("%s %s at %s after setup, %s of its peak of %s.", who, Bytes(float64(bytes)), Bandwidth(c.PerSecond(bytes)),
			Percent(min(c.PerSecond(bytes)/peak, 1)), Bandwidth(peak))
	}
	l1 := c.load(L1Bandwidth)
	switch c.Limit {
	case DRAMBandwidth:
		return moves("DRAM moves", DRAMBytes(n), float64(m.DRAMBytesPerSecond()))
	case DRAMRows:
		return fmt.Sprintf("Only %s of DRAM's accesses find their row open, so it opens rows at %s of the rate that it can, and reaches %s of its bandwidth.",
			Percent(stats.Ratio(n[stats.DRAMRowHits], n[stats.DRAMAccesses])), Percent(c.load(DRAMRows).Share), Percent(c.load(DRAMBandwidth).Share))
	case L2Bandwidth:
		return moves("The L2 serves", L2Bytes(n), L2Peak(m))
	case Crossbar:
		return moves("In its busier direction the crossbar moves", max(n[stats.CrossbarBytesToL2], n[stats.CrossbarBytesToSM]), CrossbarPeak(m))
	case Uncoalesced:
		return fmt.Sprintf("%s. %s", c.wasting(), c.effectOn(c.Loads()[0]))
	case BankConflicts:
		return fmt.Sprintf("%s. %s", c.conflicting(), c.effectOn(l1))
	case MemoryQueues:
		return fmt.Sprintf("Requests come in bursts, or go to few places: the busiest unit averages %s of its peak, yet %s.",
			Percent(c.Loads()[0].Share), c.waiting(waitFor(MemoryQueues)))
	case Atomics:
		return fmt.Sprintf("Its %s atomics queue at the L2, where each takes %s on average%s. An idle trip to DRAM takes about %.0f.",
			Count(c.total(of(stats.L2AtomicSectors, stats.ThreadInstructions))), Plural(int64(c.latency(stats.L2AtomicSectors)), "cycle"),
			c.where("that time", of(stats.L2AtomicSectors, stats.ThreadLatency)), roundTrip(m))
	case SharedAtomics:
		return fmt.Sprintf("Atomics serve their lanes in turn, and take %s of shared memory's cycles%s. %s",
			Percent(stats.Ratio(c.total(sharedAtomicCycles), n[stats.SharedCycles])), c.where("them", sharedAtomicCycles), c.effectOn(l1))
	case SharedBandwidth:
		return fmt.Sprintf("Its %s requests to shared memory keep %s.", Count(n[stats.SharedRequests]), l1.phrase())
	case L1Bandwidth:
		return fmt.Sprintf("Its %s requests to global memory, of %.1f sectors each, keep %s.",
			Count(n[stats.GlobalRequests]), stats.Ratio(n[stats.GlobalSectors], n[stats.GlobalRequests]), l1.phrase())
	}
	return fmt.Sprintf("Its %s requests to memory keep %s.", Count(n[stats.GlobalRequests]+n[stats.SharedRequests]), c.load(c.Limit).phrase())
}

func (c *Case) computeVerdict() string {
	text := fmt.Sprintf("Its %s warp instructions keep %s", Count(c.Counters[stats.WarpInstructions]), c.load(c.Limit).phrase())
	for _, peak := range ArithmeticPeaks(c.Model) {
		if done := c.Counters[peak.Counter]; done > 0 && strings.HasPrefix(c.Limit.String(), peak.Label) {
			text += fmt.Sprintf(": %s after setup, of a peak of %s", Flops(c.PerSecond(done)), Flops(peak.PerSecond))
		}
	}
	return text + "."
}

func (c *Case) latencyVerdict() string {
	text := "The busiest unit is at " + Percent(c.Loads()[0].Share) + " of its peak, and "
	if c.Limit == Stores {
		return text + fmt.Sprintf("for the last %s of the time the warps have ended but their stores have not.", Percent(stats.Ratio(c.drain, c.Running())))
	}
	w := waitFor(c.Limit)
	if text += c.waiting(w) + "."; c.waitShare(w) < outstanding {
		text += " That is the greatest wait, but no one cause stands out."
	}
	if c.Limit == MemoryLatency {
		text += fmt.Sprintf(" An access takes %s on average.", Plural(int64(c.latency(stats.GlobalRequests)), "cycle"))
	}
	return text
}

// Notes returns what else costs c time, or qualifies its numbers.
func (c *Case) Notes() (notes []string) {
	n := &c.Counters
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	setup, working := stats.Ratio(c.Setup(), c.Cycles), c.Limit != LaunchOverhead
	note(c.Partial > 0, "Only the start of %s was simulated, and its traffic includes what was still on its way.", Plural(int64(c.Partial), "launch"))
	note(c.overlaps() && c.Limit != OtherKernels, "It shares the GPU with other launches for %s of its time. The numbers are its own share.",
		Percent(stats.Ratio(c.overlap, c.Cycles)))
	note(working && setup >= notable/2, "Setup takes %s of its time.", Percent(setup))
	note(working && c.Limit != Uncoalesced && c.Waste() >= notable, "It has uncoalesced accesses. %s.", c.wasting())
	note(working && c.Limit != BankConflicts && c.Limit != SharedAtomics && stats.Ratio(n[stats.SharedBankConflicts], n[stats.SharedCycles]) >= notable,
		"It has bank conflicts. %s.", c.conflicting())
	note(working && c.Limit != Divergence && n[stats.WarpInstructions] > 0 && c.ActiveLanes() < 1-notable,
		"Instructions run with %.1f of 32 lanes on average.", warpSize*c.ActiveLanes())
	note(c.Limit.Family() == "latency" && c.Waves() < 1 && c.Waves()*c.Longest.Occupancy.Theoretical <= lowOccupancy, "The grid has only %s for each SM, of the %d that one holds.",
		Plural((c.Blocks()*c.BlockWarps()+c.usedSMs()/2)/max(c.usedSMs(), 1), "warp"), c.Model.SM.MaxThreads/warpSize)
	note(working && c.Longest.Resources.LocalPerThread > 0, "Each thread has %s of local memory.", Capacity(c.Longest.Resources.LocalPerThread))
	return notes
}

// OccupancyLimit says what decides how many warps of the longest launch an SM holds. It has no full stop.
func (s *Sum) OccupancyLimit() string {
	o, r := &s.Longest.Occupancy, &s.Longest.Resources
	holds := fmt.Sprintf("%d of its %d warps", int64(o.BlocksPerSM)*s.BlockWarps(), s.Model.SM.MaxThreads/warpSize)
	switch o.Limit {
	case "grid":
		return fmt.Sprintf("An SM has room for %s, and the grid has only %s for %d SMs", Plural(int64(o.BlocksPerSM), "block"), Count(s.Blocks()), s.Model.SM.Count)
	case "registers":
		return fmt.Sprintf("With %d registers a thread, an SM holds %s", r.Registers, holds)
	case "shared_memory":
		return fmt.Sprintf("With %s of shared memory a block, an SM holds %s", Capacity(r.SharedPerBlock), holds)
	case "blocks":
		return fmt.Sprintf("With its limit of %d blocks, an SM holds %s", o.BlocksPerSM, holds)
	}
	return fmt.Sprintf("With %s of %s, an SM holds %s", Plural(int64(o.BlocksPerSM), "block"), Plural(s.BlockWarps(), "warp"), holds)
}

func (s *Sum) load(limit Limit) Load {
	loads := s.Loads()
	return loads[slices.IndexFunc(loads, func(l Load) bool { return l.limit == limit })]
}

// phrase is as in "the FP32 pipeline at 93% of its peak".
func (l Load) phrase() string { return fmt.Sprintf("%s at %s of its peak", l.noun, Percent(l.Share)) }

// effectOn says what needless work does: it fills a unit, or else it holds warps up.
func (s *Sum) effectOn(l Load) string {
	if l.Share >= busy {
		return "That keeps " + l.phrase() + "."
	}
	w := s.mainWait()
	return fmt.Sprintf("Warps wait for %s in %s of their issue slots.", w.what, Percent(s.waitShare(w)))
}

func (s *Sum) idle() string {
	return Percent(stats.Ratio(s.Counters[stats.StallIdle], s.Running()*Partitions(s.Model)))
}

func (s *Sum) onUsedSMs() string {
	for _, l := range s.Loads() {
		if l.Share = min(l.Share/s.smShare(), 1); l.perSM && l.Share >= busy {
			return "Where it runs, it keeps " + l.phrase() + "."
		}
	}
	return "Where it runs, " + s.waiting(s.mainWait()) + "."
}

func (s *Sum) waiting(w *wait) string {
	return fmt.Sprintf("warps wait for %s in %s of their issue slots%s", w.what, Percent(s.waitShare(w)), s.where("those", counted(w.reasons...)))
}

func (s *Sum) wasting() string {
	n := &s.Counters
	return fmt.Sprintf("The average global request touches %s sectors where %s would do%s", Number(stats.Ratio(n[stats.GlobalSectors], n[stats.GlobalRequests])),
		Number(stats.Ratio(n[stats.GlobalSectors]-s.total(wasted), n[stats.GlobalRequests])), s.where("the excess", wasted))
}

func (s *Sum) conflicting() string {
	n := &s.Counters
	return fmt.Sprintf("The average shared memory request takes %s cycles where %s would do%s", Number(stats.Ratio(n[stats.SharedCycles], n[stats.SharedRequests])),
		Number(stats.Ratio(n[stats.SharedCycles]-n[stats.SharedBankConflicts], n[stats.SharedRequests])), s.where("the excess", counted(stats.SharedBankConflicts)))
}
