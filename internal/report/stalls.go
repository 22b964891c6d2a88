package report

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// slotUses says what became of an issue slot. The class is that of a slotGroup.
var slotUses = [...]struct{ label, class, help string }{
	stats.MachineInstructions: {"Issued", "issued", "An instruction was issued."},
	stats.StallDependency:     {"Dependency", "math", "The warp waited for an arithmetic result."},
	stats.StallPipeline:       {"Pipeline busy", "math", "The pipeline that the warp needed was busy."},
	stats.StallRegisterBank:   {"Register banks", "math", "The warp's operands queued at a register bank."},
	stats.StallBranch:         {"Branch", "other", "The warp waited for a jump."},
	stats.StallShared:         {"Shared memory", "shared", "The warp waited for a load from shared memory."},
	stats.StallGlobal:         {"Global memory", "global", "The warp waited for a load from global or local memory."},
	stats.StallMemoryQueue:    {"Memory queue", "queue", "The load/store queue, or the L1's misses, were full."},
	stats.StallBarrier:        {"Barrier", "sync", "The warp waited for others at a barrier."},
	stats.StallFence:          {"Fence", "sync", "The warp waited for its accesses at a fence."},
	stats.StallAsyncCopy:      {"Async copy", "global", "The warp waited for an asynchronous copy."},
	stats.StallConstant:       {"Constant", "other", "The warp waited for the constant cache."},
	stats.StallTexture:        {"Texture", "global", "The warp waited for a texture fetch."},
	stats.StallFetch:          {"Instruction fetch", "other", "The warp waited for the instruction cache."},
	stats.StallSleep:          {"Sleep", "sync", "The warp slept."},
	stats.StallLaunch:         {"Setup", "rest", "The launch was being set up."},
	stats.StallIdle:           {"No warp", "idle", "The launch had no warp there with anything left to issue."},
}

// slotGroups are the colours of stacked bars, from the bottom.
var slotGroups = [...]bar{
	{Class: "issued", Label: "Issued"}, {Class: "math", Label: "Arithmetic"}, {Class: "shared", Label: "Shared memory"},
	{Class: "global", Label: "Global memory"}, {Class: "queue", Label: "Memory queue"}, {Class: "sync", Label: "Barriers and fences"},
	{Class: "other", Label: "Fetch, branch, constant"}, {Class: "rest", Label: "Setup"}, {Class: "idle", Label: "No warp"},
}

// slotStack returns each of slotGroups, with its share of so many slots.
func slotStack(c *stats.Counters, slots float64) []bar {
	stack := slices.Clone(slotGroups[:])
	for counter, use := range slotUses {
		if c[counter] > 0 && slots > 0 {
			stack[slices.IndexFunc(stack, func(b bar) bool { return b.Class == use.class })].Share += float64(c[counter]) / slots
		}
	}
	return stack
}

func withoutEmpty(bars []bar) []bar {
	return slices.DeleteFunc(bars, func(b bar) bool { return b.Share <= 0 })
}

// stallBars returns what became of the issue slots after setup: those that were used, and then the commonest first.
func stallBars(s *analysis.Sum) (bars []bar) {
	for counter, use := range slotUses {
		share := stats.Ratio(s.Counters[counter], s.Running()*analysis.Partitions(s.Model))
		if counter == int(stats.MachineInstructions) || counter != int(stats.StallLaunch) && share >= 0.001 {
			bars = append(bars, bar{Label: use.label, Class: use.class, Help: use.help, Share: share, Value: analysis.Percent(share)})
		}
	}
	slices.SortStableFunc(bars[1:], func(a, b bar) int { return cmp.Compare(b.Share, a.Share) })
	return bars
}
