package stats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/gpu"
)

// Format is the version of stats.json. It changes when a field goes away or changes its meaning.
const Format = 1

// Place says where and when a command ran.
type Place struct {
	Process int   `json:"process"` // from 0, in the order in which the processes first used the GPU
	Device  int   `json:"device"`
	Stream  int   `json:"stream"` // from 0, in the order of first use
	Start   int64 `json:"start_cycle"`
}

// Kernel is the result of one launch.
type Kernel struct {
	Name      string `json:"name"` // as the module spells it
	Demangled string `json:"demangled_name"`
	Launch    int    `json:"launch"` // from 1, counting those that were not simulated too
	Place
	Grid    [3]uint32 `json:"grid"`
	Block   [3]uint32 `json:"block"`
	Cluster [3]uint32 `json:"cluster"`
	// Partial says why only the start of the launch was simulated.
	Partial string `json:"partial,omitempty"`

	Cycles             int64   `json:"cycles"`
	Nanoseconds        int64   `json:"time_ns"`
	WarpInstructions   int64   `json:"warp_instructions"`
	ThreadInstructions int64   `json:"thread_instructions"`
	IPC                float64 `json:"ipc"` // PTX warp instructions a cycle, on the whole GPU

	Resources   Resources          `json:"resources"`
	Occupancy   Occupancy          `json:"occupancy"`
	IssueSlots  int64              `json:"issue_slots"`
	Stalls      map[string]int64   `json:"stalls"` // with "issued", they add up to IssueSlots
	Utilization map[string]float64 `json:"utilization"`
	Rates       map[string]float64 `json:"rates"` // only those that had any traffic
	Counters    Counters           `json:"counters"`

	PTX         string       `json:"-"`
	PTXFile     string       `json:"ptx_file"` // where that text is, beside stats.json
	BuiltFrom   SourceText   `json:"-"`
	Samples     []Sample     `json:"samples"`
	Lines       []Line       `json:"ptx_lines"`
	SourceLines []SourceLine `json:"source_lines,omitempty"`
}

// SourceText is source that a program compiled as it ran. Lines name its File, which is on no disk.
type SourceText struct{ File, Text string }

// Resources is what a launch takes from an SM.
type Resources struct {
	Registers      int    `json:"registers"`
	RegistersFrom  string `json:"registers_from"`
	SharedPerBlock int    `json:"shared_bytes"`
	LocalPerThread int    `json:"local_bytes"`
	Carveout       int    `json:"carveout_bytes"`
}

// Occupancy is the share of an SM's warps that a launch could fill, and did.
type Occupancy struct {
	Theoretical float64        `json:"theoretical"`
	Achieved    float64        `json:"achieved"` // over the cycles in which an SM held any of its blocks
	BlocksPerSM int            `json:"blocks_per_sm"`
	Limit       string         `json:"limit"`  // a key of Limits, or "grid" if there are too few blocks to reach it
	Limits      map[string]int `json:"limits"` // the blocks that each resource has room for
}

// Sample is what happened since the sample before it.
type Sample struct {
	Cycle    int64    `json:"cycle"` // of its end, from the kernel's start
	Warps    int      `json:"resident_warps"`
	Counters Counters `json:"counters"`
}

// Position is a line of the program's source.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Line is one PTX instruction. A function that is inlined has one for each place where it is.
type Line struct {
	PTXLine int    `json:"ptx_line"`
	Opcode  string `json:"opcode"`
	Position
	Counters Counters `json:"counters"`
}

// SourceLine sums the PTX instructions of one line of source.
type SourceLine struct {
	Position
	Counters Counters `json:"counters"`
}

// Transfer is one copy or fill.
type Transfer struct {
	Kind string `json:"kind"`
	Place
	Cycles int64  `json:"cycles"`
	Bytes  uint64 `json:"bytes"`
}

// Derive works out everything that follows from k's Cycles, Counters and Lines.
func (k *Kernel) Derive(m *gpu.Model) {
	c := &k.Counters
	k.Nanoseconds = m.Nanoseconds(k.Cycles)
	k.WarpInstructions, k.ThreadInstructions = c[WarpInstructions], c[ThreadInstructions]
	k.IPC = Ratio(k.WarpInstructions, k.Cycles)
	k.IssueSlots = k.Cycles * int64(m.SM.Count*m.SM.Partitions)
	k.Stalls = map[string]int64{"issued": c[MachineInstructions]}
	for reason := StallDependency; reason <= StallIdle; reason++ {
		k.Stalls[strings.TrimPrefix(reason.String(), "stall_")] = c[reason]
	}
	k.deriveUtilization(m)
	k.deriveRates()
	k.sumSourceLines()
}

// Ratio returns part/whole, or 0 if whole is.
func Ratio(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func (k *Kernel) deriveUtilization(m *gpu.Model) {
	c := &k.Counters
	k.Utilization = map[string]float64{"issue": Ratio(c[MachineInstructions], k.IssueSlots)}
	for unit := BusyInt; unit <= BusyLoadStore; unit++ {
		k.Utilization[strings.TrimPrefix(unit.String(), "busy_")] = Ratio(c[unit], k.IssueSlots)
	}
	share := func(bytes int64, bytesPerMicrosecond int) float64 {
		return Ratio(bytes, k.Cycles) * float64(m.SM.ClockMHz) / float64(bytesPerMicrosecond)
	}
	k.Utilization["l1"] = Ratio(c[L1Cycles]+c[SharedCycles], k.Cycles*int64(m.SM.Count))
	k.Utilization["crossbar"] = share(max(c[CrossbarBytesToL2], c[CrossbarBytesToSM]), m.SM.Count*m.Crossbar.BytesPerCycle*m.Crossbar.ClockMHz)
	k.Utilization["l2"] = share((c[L2ReadSectors]+c[L2WriteSectors]+c[L2AtomicSectors])*gpu.SectorSize, m.L2.Slices*m.L2.BytesPerCycle*m.L2.ClockMHz)
	k.Utilization["dram"] = share(c[DRAMReadBytes]+c[DRAMWriteBytes], int(m.DRAMBytesPerSecond()/1e6))
}

func (k *Kernel) deriveRates() {
	const warpSize = 32
	c := &k.Counters
	k.Rates = map[string]float64{}
	for name, r := range map[string][2]int64{
		"active_lanes":       {c[ActiveLanes], c[WarpInstructions] * warpSize},
		"divergent_branches": {c[DivergentBranches], c[Branches]},
		"l1_hit":             {c[L1ReadHits], c[L1ReadSectors]},
		"l2_hit":             {c[L2ReadHits], c[L2ReadSectors]},
		"constant_hit":       {c[ConstantHits], c[ConstantReads]},
		"texture_hit":        {c[TextureHits], c[TextureSectors]},
		"instruction_hit":    {c[InstructionHits], c[InstructionFetches]},
		"dram_row_hit":       {c[DRAMRowHits], c[DRAMAccesses]},
	} {
		if r[1] != 0 {
			k.Rates[name] = Ratio(r[0], r[1])
		}
	}
}

func (k *Kernel) sumSourceLines() {
	index := map[Position]int{}
	for i := range k.Lines {
		line := &k.Lines[i]
		if line.Line == 0 {
			continue
		}
		n, ok := index[line.Position]
		if !ok {
			n = len(k.SourceLines)
			index[line.Position], k.SourceLines = n, append(k.SourceLines, SourceLine{Position: line.Position})
		}
		k.SourceLines[n].Counters.Add(&line.Counters)
	}
	slices.SortFunc(k.SourceLines, func(a, b SourceLine) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
}
