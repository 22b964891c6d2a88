package analysis

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Unit is a part of the GPU that has a peak rate.
type Unit struct {
	Key   string // of utilization in stats.json, if it is there
	Label string
	noun  string
	perSM bool
	limit Limit // of a kernel that saturates it
}

var units = [...]Unit{
	{"dram", "DRAM bandwidth", "DRAM", false, DRAMBandwidth},
	{"dram_rows", "DRAM row activations", "DRAM's row activation", false, DRAMRows},
	{"l2", "L2 bandwidth", "the L2", false, L2Bandwidth},
	{"crossbar", "Crossbar", "the crossbar", true, Crossbar},
	{"l1", "L1 and shared memory", "the L1/shared pipeline", true, L1Bandwidth},
	{"load_store", "Load/store pipeline", "the load/store pipeline", true, LoadStore},
	{"texture", "Texture pipeline", "the texture pipeline", true, Texture},
	{"tensor", "Tensor cores", "the tensor pipeline", true, Tensor},
	{"fp64", "FP64 pipeline", "the FP64 pipeline", true, FP64},
	{"fp32", "FP32 pipeline", "the FP32 pipeline", true, FP32},
	{"fp16", "FP16 pipeline", "the FP16 pipeline", true, FP16},
	{"sfu", "Special function pipeline", "the special function pipeline", true, SFU},
	{"int", "Integer pipeline", "the integer pipeline", true, Integer},
	{"issue", "Instruction issue", "instruction issue", true, Issue},
	{"dispatch", "Block dispatch", "block dispatch", false, ShortBlocks},
}

// Load is the share of its peak that a unit reached.
type Load struct {
	Unit
	Share float64
}

// Utilization returns, by the keys of units, the share of its peak that each reached over some cycles.
func Utilization(m *gpu.Model, cycles int64, c *stats.Counters) map[string]float64 {
	shares := derive(m, cycles, c).Utilization
	// A channel opens a row every t_rrd at best, and each of its banks every t_rc.
	interval := max(float64(m.DRAM.RRD), float64(m.DRAM.RC)/float64(m.DRAM.Banks))
	shares["dram_rows"] = stats.Ratio(c[stats.DRAMAccesses]-c[stats.DRAMRowHits], cycles*int64(m.DRAM.Channels)) *
		interval * float64(m.SM.ClockMHz) / float64(m.Memory.ClockMHz)
	return shares
}

// Loads returns every unit's load after setup, the busiest first.
func (s *Sum) Loads() []Load {
	shares := Utilization(s.Model, s.Running(), &s.Counters)
	if s.Partial == 0 { // or else its blocks did not all start
		shares["dispatch"] = s.blocks * float64(s.Model.Launch.BlockInterval) / float64(s.Running())
	}
	loads := make([]Load, len(units))
	for i, u := range units {
		loads[i] = Load{u, min(shares[u.Key], 1)}
	}
	slices.SortStableFunc(loads, func(a, b Load) int { return cmp.Compare(b.Share, a.Share) })
	return loads
}

// Peak is the most that a GPU can do in a second.
type Peak struct {
	Label     string
	Counter   stats.Counter // of operations
	PerSecond float64
}

// ArithmeticPeaks returns the floating-point operations of each precision, where a multiply-add is two.
func ArithmeticPeaks(m *gpu.Model) []Peak {
	slots := float64(Partitions(m)) / Seconds(m, 1)
	lanes := func(p gpu.Pipe) float64 { return slots * warpSize / float64(p.Interval) }
	return []Peak{
		{"FP32", stats.FP32Operations, 2 * lanes(m.Pipeline.FP32)},
		{"FP64", stats.FP64Operations, 2 * lanes(m.Pipeline.FP64)},
		{"FP16", stats.FP16Operations, 4 * lanes(m.Pipeline.FP16)}, // in pairs
		{"Tensor", stats.TensorOperations, 2 * slots * float64(m.Pipeline.Tensor.FMAPerCycle)},
	}
}

// Operations returns the floating-point operations of all precisions.
func Operations(c *stats.Counters) int64 {
	return c[stats.FP16Operations] + c[stats.FP32Operations] + c[stats.FP64Operations] + c[stats.TensorOperations]
}

// DRAMBytes returns the traffic between the L2 and DRAM.
func DRAMBytes(c *stats.Counters) int64 { return c[stats.DRAMReadBytes] + c[stats.DRAMWriteBytes] }

// L2Bytes returns what the L2 served.
func L2Bytes(c *stats.Counters) int64 {
	return (c[stats.L2ReadSectors] + c[stats.L2WriteSectors] + c[stats.L2AtomicSectors]) * gpu.SectorSize
}

// L2Peak returns the bytes that the L2 can serve in a second.
func L2Peak(m *gpu.Model) float64 {
	return float64(m.L2.Slices) * float64(m.L2.BytesPerCycle) * float64(m.L2.ClockMHz) * 1e6
}

// CrossbarPeak returns the bytes that the crossbar can move in a second, each way.
func CrossbarPeak(m *gpu.Model) float64 {
	return float64(m.SM.Count) * float64(m.Crossbar.BytesPerCycle) * float64(m.Crossbar.ClockMHz) * 1e6
}

// roundTrip returns about how many SM cycles a load from DRAM takes when nothing is in its way.
func roundTrip(m *gpu.Model) float64 {
	in := func(cycles, mhz int) float64 { return float64(cycles) * float64(m.SM.ClockMHz) / float64(mhz) }
	return float64(m.L1.Latency) + in(2*m.Crossbar.Latency, m.Crossbar.ClockMHz) + in(m.L2.Latency, m.L2.ClockMHz) +
		in(m.DRAM.Latency+m.DRAM.RCD+m.DRAM.CL, m.Memory.ClockMHz)
}

// WastedSectors returns the sectors that an instruction touched beyond those that its lanes' bytes would fill. Results
// that do not have those bytes have none.
func WastedSectors(c *stats.Counters) int64 {
	if c[stats.GlobalBytes] == 0 {
		return 0
	}
	return max(c[stats.GlobalSectors]-max(c[stats.GlobalBytes]/gpu.SectorSize, c[stats.GlobalRequests]), 0)
}
