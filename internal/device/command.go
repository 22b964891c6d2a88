package device

import (
	"unsafe"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Load is the command that Device.Load performs: it links PTX texts into one module.
type Load struct{ PTX []string }

// Allocate is the command that Device.Allocate performs.
type Allocate struct {
	Size  uint64
	Kind  memory.Kind // Device, Managed or Pinned
	Flags uint32      // the API's own; memory.Space.Lookup returns them
	Zero  bool        // otherwise it holds whatever was there, as on a GPU
}

// Command is something that a queue does in its turn. It is a value of one of the types below, never a pointer.
// The queue copies what it needs, so a command can be kept and submitted again.
type Command interface{ command() }

// Free frees an allocation once the work before it is done.
type Free struct{ Addr uint64 }

// Place is where a box of bytes starts, and how it is laid out.
type Place struct {
	Addr uint64 // in the address space, unless Host is set; the box must lie within one allocation
	// Host is memory that the caller vouches for, until the command is done.
	Host       unsafe.Pointer
	Pitch      uint64 // bytes from row to row; unused with one row
	SlicePitch uint64 // bytes from slice to slice; unused with one slice
}

// Extent is the size of a box: Width bytes in each of Height rows of Depth slices. A zero in any makes it empty.
type Extent struct{ Width, Height, Depth uint64 }

// Linear returns the extent of size contiguous bytes.
func Linear(size uint64) Extent { return Extent{size, 1, 1} }

// Copy copies a box.
type Copy struct {
	Dst, Src Place
	Extent   Extent
	// Snapshot reads the source before Submit returns, as CUDA does with pageable host memory.
	Snapshot bool
}

// Fill repeats a pattern along each row of a box, whose width is a multiple of the pattern's length.
type Fill struct {
	Dst     Place
	Extent  Extent
	Pattern []byte
}

// Launch runs a kernel.
type Launch struct {
	Kernel        *Kernel
	Grid, Block   simt.Dim3
	Cluster       simt.Dim3 // in blocks; zero for what the kernel declares, or none
	DynamicShared uint64    // bytes
	Params        []byte    // laid out as Kernel.Params says
	// FirstBlock and BlockCount pick a range of the grid, as Grid.At numbers it. A zero count means all the rest.
	FirstBlock, BlockCount uint64
	// Cooperative promises that all blocks run at once, and gives them a workspace for grid barriers.
	Cooperative bool
	// Contained makes a fault fail only its queue, and leaves the device without a sticky error.
	Contained bool
	// SharedArguments, if any, make up the dynamic shared memory. Only the checker needs them.
	SharedArguments []checks.SharedArgument
}

// Record completes an event that has not been recorded before.
type Record struct{ Event *Event }

// Wait holds the queue until an event of the same system completes. If the event failed, so does the queue.
type Wait struct{ Event *Event }

// Callback calls a function on a goroutine of its own, and holds the queue until it returns.
// Unlike other commands it runs even after a failure, which it is given.
type Callback struct{ Func func(failure error) }

// WriteValue stores an aligned value of 4 or 8 bytes, atomically.
type WriteValue struct {
	Addr, Value uint64
	Size        int
}

// WaitValue holds the queue until an aligned value of 4 or 8 bytes in memory meets a condition.
type WaitValue struct {
	Addr, Value uint64
	Size        int
	Until       Condition
}

// Condition compares what is in memory with a WaitValue's Value.
type Condition uint8

// The conditions.
const (
	AtLeast Condition = iota // memory - Value is not negative, so that counters may wrap
	Equal
	And // memory & Value is not zero
	Nor // ^(memory | Value) is not zero
)

func (Free) command()       {}
func (Copy) command()       {}
func (Fill) command()       {}
func (Launch) command()     {}
func (Record) command()     {}
func (Wait) command()       {}
func (Callback) command()   {}
func (WriteValue) command() {}
func (WaitValue) command()  {}

// prepare checks a command and makes its op.
func (q *Queue) prepare(command Command) (*op, error) {
	if err := q.device.Err(); err != nil {
		return nil, err
	}
	switch c := command.(type) {
	case Launch:
		return q.newGrid(&c)
	case Copy:
		return q.device.newCopy(&c)
	case Fill:
		return q.device.newFill(&c)
	case Free:
		return q.device.newFree(c)
	case Record:
		return q.newEventOp(c.Event, record{c.Event})
	case Wait:
		return q.newEventOp(c.Event, eventWait{c.Event})
	case Callback:
		return &op{action: callback{run: c.Func}}, nil
	case Hold:
		return &op{action: callback{begin: c.Begin}}, nil
	case Noted:
		return q.newNoted(c)
	case Graph:
		return q.newGraph(c)
	case Branch:
		return q.newBranch(c)
	case WriteValue:
		return q.device.newWriteValue(c)
	case WaitValue:
		return q.device.newWaitValue(c)
	}
	return nil, ErrInvalidValue
}

// Check returns the error that submitting a command now would give, and does not submit it.
func (q *Queue) Check(c Command) error {
	_, err := q.prepare(c)
	return q.device.system.refused(err)
}
