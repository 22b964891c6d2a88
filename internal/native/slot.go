package native

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// slot runs a program's code. The context refers to Go memory by plain addresses, so the slot keeps all of it alive.
type slot struct {
	program   *Program
	block     simt.Block
	next, end uint64 // the blocks that the context has not been given
	busy      bool   // the context has blocks

	ctx      *abi.Context
	params   []byte
	regions  []abi.Region
	ranges   []abi.Range
	exchange []simt.Lanes
	warps    []*abi.Warp
	woken    uint32 // the warps whose split barrier has ended
	begun    uint64 // blocks of this launch

	call simt.Call
	err  error
	// interrupted says that a warp was stopped in a loop, where the context tells.
	interrupted bool
	stalled     stall
	adopted     *interp.Slot // has the current block, or is getting it
}

// NewSlot returns a slot that runs p.
func (p *Program) NewSlot() simt.Slot {
	regionsAt, rangesAt := abi.RegionOffset(p.kernel), abi.RangeOffset(p.kernel, int(p.needs.Regions))
	memory := simt.Aligned(int(uint64(rangesAt) + (p.needs.Anchors+2)*uint64(unsafe.Sizeof(abi.Range{}))))
	s := &slot{
		program: p, ctx: (*abi.Context)(unsafe.Pointer(&memory[0])), params: memory[abi.ParamOffset:regionsAt],
		regions:  unsafe.Slice((*abi.Region)(unsafe.Pointer(&memory[regionsAt])), p.needs.Regions),
		ranges:   unsafe.Slice((*abi.Range)(unsafe.Pointer(&memory[rangesAt])), p.needs.Anchors),
		exchange: make([]simt.Lanes, p.needs.Exchange),
	}
	s.ctx.Host, s.ctx.Slot, s.ctx.Exchange = hostFunction(), addressOf(s), startOf(s.exchange)
	s.makeFrames()
	return s
}

func addressOf[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

func startOf[T any](s []T) uint64 { return addressOf(unsafe.SliceData(s)) }

func regionOf(memory []byte) abi.Region {
	return abi.Region{Size: uint64(len(memory)), Host: startOf(memory)}
}

func (s *slot) Begin(l *simt.Launch, first, end uint64) {
	if s.block.Launch != l || s.ctx.Special[ir.GridID] != l.ID || s.err != nil {
		s.bind(l)
	} else if end > s.end {
		s.ctx.Leap = end - s.end
	}
	s.next, s.end, s.adopted, s.err, s.interrupted = first, end, nil, nil, false
	s.startBlocks()
}

// bind points the context at a launch.
func (s *slot) bind(l *simt.Launch) {
	ctx := s.ctx
	s.block.Reset(l, simt.Dim3{})
	copy(s.params, l.Params)
	ctx.Shared, ctx.Param = regionOf(s.block.Shared), regionOf(l.Params)
	ctx.Local = regionOf(s.block.Local[:l.LocalSize()])
	ctx.Stop, ctx.Symbols, ctx.Special = addressOf(&l.Stop), startOf(l.Symbols), l.Constants()
	ctx.Streamed, ctx.Caching, ctx.Leap, s.begun = 0, 1, 1, 0
	s.renewRegions(l)
}

// startBlocks gives the context as many blocks as it can run with no help.
func (s *slot) startBlocks() {
	ctx, l := s.ctx, s.block.Launch
	if s.busy = s.next < s.end; !s.busy {
		return
	}
	index := l.Grid.At(s.next)
	s.block.Reset(l, index)
	if ctx.Remaining = s.end - s.next; s.program.splitBarriers {
		ctx.Remaining = 1
	}
	if s.begun > 0 && float64(ctx.Streamed)*float64(l.Grid.Count()) >= simt.PastCache*float64(s.begun) {
		ctx.Caching = 0
	}
	s.next, s.begun = s.next+ctx.Remaining, s.begun+ctx.Remaining
	ctx.Special[ir.BlockX], ctx.Special[ir.BlockY], ctx.Special[ir.BlockZ] = index.X, index.Y, index.Z
	for i, warp := range s.warps {
		*warp = abi.Warp{Index: uint32(i)}
	}
	ctx.Alive, ctx.Polling, ctx.Waiting, s.woken = uint32(len(s.warps)), 0, 0, 0
	ctx.Votes, ctx.Turned, ctx.Turning, ctx.Evicting, ctx.Failed, s.stalled = 0, 0, 0, 0, 0, stall{}
}

func (s *slot) Block() *simt.Block {
	special := &s.ctx.Special
	s.block.Index = simt.Dim3{X: special[ir.BlockX], Y: special[ir.BlockY], Z: special[ir.BlockZ]}
	return &s.block
}

func (s *slot) Resume() (simt.Status, error) {
	for moved := false; s.busy; moved = true {
		status, err := s.advance()
		if status == simt.Blocked && moved {
			status = simt.Polling
		}
		if err != nil || status != simt.Done {
			return status, err
		}
	}
	return simt.Done, nil
}

// advance runs until the host is needed. Done says only that it can be called again.
func (s *slot) advance() (simt.Status, error) {
	ctx := s.ctx
	switch {
	case s.block.Launch.Stop.Load() != 0:
		return simt.Stopped, nil
	case s.adopted != nil:
		return s.interpret()
	}
	runnable := ctx.Polling | s.woken | s.released()
	ctx.Polling, s.woken = 0, 0
	switch {
	case runnable != 0:
	case ctx.Waiting != 0:
		return simt.Blocked, nil
	default: // the block starts, or its barrier opens
		runnable, ctx.Tally, ctx.Votes = s.allWarps(), ctx.Votes, 0
	}
	switch status := s.enter(runnable); {
	case s.err != nil:
		return simt.Stopped, s.err
	case status == abi.Stopped:
		s.interrupted = true
		return simt.Stopped, nil
	case status == abi.Done:
		if s.program.evictions.Load() != 0 {
			s.program.evictions.Store(0)
		}
		s.reportExits()
		s.startBlocks()
		return simt.Done, nil
	}
	s.reportExits()
	if s.adopted != nil || s.isStuck() {
		s.evict()
		return simt.Done, s.err
	}
	if s.woken = s.released(); s.woken == 0 && ctx.Polling != 0 {
		return simt.Polling, nil
	}
	return simt.Done, nil
}
