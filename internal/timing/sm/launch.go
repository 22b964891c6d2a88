package sm

import (
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing/machine"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Launch is a launch as the SMs share it. They add to its counts.
type Launch struct {
	*machine.Kernel
	Counters     []stats.Counters // for each of Lines
	Entered      []Entries        // for each block of Func
	Instructions int64            // PTX warp instructions so far
	Stores       int              // that are on their way
	Warps        int              // that are resident
	WarpCycles   int64            // of the warps that have ended
	ActiveCycles int64            // for which SMs have held any of its blocks, summed
	End          int64            // of its latest block or store
	Ended        []*Cluster       // whose blocks have left their SMs; the caller empties it
	Err          error
	Untimed      simt.Services // those that it came with

	Needs
	model  *gpu.Model
	now    int64
	asleep int64 // the cycles that the running instruction asked to sleep for
	blocks []int // on each SM
	since  []int64
}

// Needs is what each block of a launch takes from an SM.
type Needs struct {
	BlockWarps, BlockRegisters, BlockShared int
	BlocksPerSM                             int
	Carveout                                int    // the shared memory that an SM must have set aside
	CodeLine                                uint64 // where its instructions are
}

// Entries counts the times that a block of code was entered.
type Entries struct{ Warps, Lanes int64 }

// NewLaunch returns the state of a launch. It is also the launch's services: those given, with simulated clocks.
func NewLaunch(m *gpu.Model, k *machine.Kernel, needs Needs, services simt.Services) *Launch {
	return &Launch{
		Kernel: k, Needs: needs, model: m, Untimed: services,
		Counters: make([]stats.Counters, len(k.Lines)), Entered: make([]Entries, len(k.Func.Blocks)),
		blocks: make([]int, m.SM.Count), since: make([]int64, m.SM.Count),
	}
}

// Serve implements simt.Services.
func (l *Launch) Serve(call *simt.Call) error {
	reading := l.now
	switch call.Instr.Name {
	case "clock":
	case "globaltimer":
		reading = l.model.Nanoseconds(l.now)
	case "nanosleep":
		const longest = 1_000_000 // as PTX allows
		l.asleep = l.model.Cycles(int64(min(call.Args[0][simt.FirstLane(call.Mask)], longest)))
	default:
		return l.Untimed.Serve(call)
	}
	for i := range call.Results {
		for lane := range call.Results[i] {
			call.Results[i][lane] = uint64(reading)
		}
	}
	return nil
}

// Cluster is blocks that start and end together. Without clusters it is one block.
type Cluster struct {
	Number uint64
	Slots  []*interp.Slot // by rank; they have begun

	blocks        []*block
	live, waiting int // warps that have not ended, and of those, that are at barriers
	end           int64
}

// block is a thread block on an SM.
type block struct {
	sm      *SM
	launch  *Launch
	cluster *Cluster
	slot    *interp.Slot
	warps   []*warp
	phases  uint32   // of its barriers, when last looked at
	flights []flight // the copies that its mbarriers wait for
}
