// Package abi is the contract between generated code and the Go code that runs it.
package abi

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// The symbols of a compiled kernel.
const (
	EntrySymbol   = "heddle_run"     // Status(*Context)
	NeedsSymbol   = "heddle_needs"   // Needs
	AnchorsSymbol = "heddle_anchors" // [Needs.Anchors]Anchor
	SitesSymbol   = "heddle_sites"   // [Needs.Sites]uint64: where each suspension is
)

// MaxLanes is the most lanes that a warp of generated code has.
const MaxLanes = 2 * simt.WarpSize

// Lanes has a number for each.
type Lanes [MaxLanes]uint64

// Needs says how much memory a compiled kernel's Context must point to.
type Needs struct {
	FrameSize    uint64 // bytes for each warp, and for one more
	WarpOffset   uint64 // of the Warp in a frame
	Regions      uint64
	Exchange     uint64 // values
	Sites        uint64
	Anchors      uint64
	WarpSize     uint64
	Warps, Pitch uint64 // in a block; see ssa.Plan
	Strips       uint64 // nonzero if it runs strips, and not blocks
}

// Status is why generated code returned.
type Status uint32

// The statuses.
const (
	Done      Status = iota
	Suspended        // each warp has had a turn, and some are in Polling, Waiting or Held
	Stopped
	Failed // a request failed
)

// Request is what generated code asks of the host: uint64(*Context, Request, site, lanes, a, b). Zero is failure.
type Request uint32

// The requests.
const (
	Resolve Request = iota // the host address of the address a, for one lane; b is a *Region to refill, or 0
	Serve                  // an ir.Service, with its arguments and then its results in Exchange
	Arrive                 // an ir.BarrierArrive of id a>>32 and uint32(a) threads, with b votes; gives 1<<32 | ticket
	Trap
	Leave // these lanes go on in the interpreter, with their live registers in Exchange
)

// Site packs a point into a word.
func Site(at ir.Point) uint64 { return uint64(at.Block)<<32 | uint64(at.Instr) }

// Point unpacks a site.
func Point(site uint64) ir.Point { return ir.Point{Block: int32(site >> 32), Instr: int32(site)} }

// Region is a simt.Region that the garbage collector does not look at.
type Region struct{ Start, Size, Host uint64 }

// Reach is how far from a region a quick bounds test may look, so that its arithmetic cannot overflow.
const Reach = 1 << 60

// Anchor describes accesses to the bytes from First to End past element i of an array that a launch is given.
type Anchor struct {
	Kind, Source int64 // where the array's address is
	Least, Most  int64 // that i can be
	FromZero     int64 // nonzero if only a Range whose Least is 0 will do
	Scale        int64
	First, End   int64
	Align, Phase int64 // the array's address plus Phase must be a multiple of Align
	Region       int64 // or Prefetched
}

// Prefetched marks an Anchor whose array is only fetched ahead. Its Range has a Count if the array is too large to stay
// in the cache, and then the array is at Host.
const Prefetched = -1

// The kinds of Anchor.
const (
	Addresses = iota // there is no array, and Range.Least is an address
	InParam          // at the offset Source
	InSymbol         // numbered Source
)

// Range says for which i an Anchor is within its region: Count of them from Least on, whose element is at Host.
type Range struct {
	Least, Count, Host uint64
}

// Warp is the state of a warp. It lies in the warp's frame, among the values that outlive a suspension.
type Warp struct {
	Lanes         uint64 // that are suspended
	Resume        uint32 // where it goes when its turn comes
	Index         uint32
	Holding       uint32 // while it polls: the lanes that are held up behind it, and could be what it waits for
	Left          uint32 // the lanes handed to the interpreter
	Barrier       uint32 // with Ticket, what it is waiting for
	Ticket, Votes uint32
}

// The values of Warp.Resume. A kernel with no suspension leaves every warp at Start.
const (
	Start     uint32 = iota
	Idle             // it has ended, or is held
	Last             // this is the frame after the last warp's
	FirstSite        // and so on, for each suspension
)

// Context is the state of a slot. The kernel's parameters follow it, then its regions, and then its ranges.
type Context struct {
	// Scratch, for moving between vectors and lanes. A shorter vector takes the start of its place.
	Address, Index Lanes
	Data, Terms    [4]Lanes

	Shared, Local, Param Region // Local is thread 0's
	Host, Slot           uint64 // the function that takes requests, and the Go slot that it serves
	Stop                 uint64 // *uint32
	Frames               uint64 // *Warp, the first
	Exchange             uint64 // *[]simt.Lanes
	Symbols              uint64 // *[]uint64
	Remaining            uint64 // blocks, with the one that is running
	Leap                 uint64 // how many blocks on the next is likely to be, where cores take one at a time
	Special              [ir.SpecialCount]uint32

	// A warp that has not ended, and is in none of these sets, is running or at the barrier.
	Polling, Waiting, Held uint32
	Alive                  uint32 // how many have not ended

	// A strip is the threads of one Row of Run blocks that are side by side. It is Width threads long.
	Row, Run, Width uint32

	Turned, Turning uint32 // a warp has given way within a loop: in this round, and in the last
	Streamed        uint64 // bytes stored that could have gone past the cache
	Caching         uint64 // nonzero while they should not

	Site  uint64 // with Lanes, where the running warp was stopped
	Lanes uint64

	Running      uint32 // the warp, when the host is called
	Votes, Tally uint32 // of the barrier that warps are reaching, and of the last one
	Yields       uint32
	Evicting     uint32
	Failed       uint32
}

// ParamOffset is where the kernel's parameters are, from the start of a Context.
const ParamOffset = (unsafe.Sizeof(Context{}) + 63) &^ 63

// RegionOffset returns where a kernel's regions are, from the start of a Context.
func RegionOffset(kernel *ir.Func) uintptr { return ParamOffset + uintptr(kernel.ParamSize+7)&^7 }

// RangeOffset does the same for its ranges.
func RangeOffset(kernel *ir.Func, regions int) uintptr {
	return RegionOffset(kernel) + uintptr(regions)*unsafe.Sizeof(Region{})
}
