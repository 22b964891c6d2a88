package native

import (
	"runtime"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Generated code gives each warp of a block its turn, round after round. This file is the host's view of those warps.

func (s *slot) makeFrames(warps int) {
	needs := &s.program.needs
	if needs.Strips != 0 {
		warps = 1
	}
	frames := aligned(needs.FrameSize * uint64(warps+1))
	at := func(i int) *abi.Warp {
		return (*abi.Warp)(unsafe.Pointer(&frames[uint64(i)*needs.FrameSize+needs.WarpOffset]))
	}
	for i := range warps {
		s.warps = append(s.warps, at(i))
	}
	at(warps).Resume, s.ctx.Frames = abi.Last, addressOf(at(0))
}

func (s *slot) allWarps() uint32 { return uint32(uint64(1)<<len(s.warps) - 1) }

// enter runs some warps. If that holds others back, it returns after one round.
func (s *slot) enter(runnable uint32) abi.Status {
	var resumes [simt.MaxWarps]uint32
	held := uint32(0)
	if runnable != s.allWarps() {
		held = s.suspended() &^ runnable
	}
	for warp := range simt.EachLane(held) {
		resumes[warp], s.warps[warp].Resume = s.warps[warp].Resume, abi.Idle
	}
	s.ctx.Held = held
	status := call(s.program.entry, s.ctx)
	runtime.KeepAlive(s)
	for warp := range simt.EachLane(held) {
		s.warps[warp].Resume = resumes[warp]
	}
	return status
}

// released takes the warps whose split barrier has ended out of waiting.
func (s *slot) released() (warps uint32) {
	for warp := range simt.EachLane(s.ctx.Waiting) {
		state := s.warps[warp]
		if votes, ok := s.block.Released(state.Barrier, state.Ticket); ok {
			state.Votes = votes
			warps |= 1 << warp
		}
	}
	s.ctx.Waiting &^= warps
	return warps
}

func (s *slot) suspended() (warps uint32) {
	for i, warp := range s.warps {
		if warp.Resume >= abi.FirstSite {
			warps |= 1 << i
		}
	}
	return warps
}

func (s *slot) reportExits() {
	if s.program.splitBarriers {
		for warp := range simt.EachLane(s.allWarps() &^ s.suspended() &^ s.ctx.Polling) {
			s.block.WarpExited(warp)
		}
	}
}

// locate returns the block of a lane of the running warp, and its thread's number there.
func (s *slot) locate(lane int) (*simt.Block, int) {
	block, thread := s.Block(), int(s.ctx.Running)*simt.WarpSize+lane
	if s.program.needs.Strips != 0 {
		width := int(block.Launch.Block.X)
		block.Index.X += uint32(thread / width)
		thread = int(s.ctx.Row)*width + thread%width
	}
	return block, thread
}

func (s *slot) Where() (positions []simt.Position) {
	if s.adopted != nil {
		return s.adopted.Where()
	}
	running := -1
	if s.interrupted {
		running = int(s.ctx.Running)
	}
	for i, warp := range s.warps {
		p := simt.Position{Block: s.Block().Index, Warp: i, Lanes: s.block.Launch.WarpLanes(i)}
		switch {
		case s.interrupted && (i == running || s.program.needs.Strips != 0):
			p = s.whereStopped()
		case warp.Resume >= abi.FirstSite:
			p.Lanes, p.At = warp.Lanes, abi.Point(s.program.sites[warp.Resume-abi.FirstSite])
		case warp.Resume == abi.Idle || i < running || !s.busy:
			continue
		}
		positions = append(positions, p)
	}
	return positions
}

// whereStopped gives the first of the GPU's warps that the running lanes belong to.
func (s *slot) whereStopped() simt.Position {
	p := simt.Position{At: abi.Point(s.ctx.Site)}
	for lane := range simt.EachLane(s.ctx.Lanes) {
		block, thread := s.locate(lane)
		if p.Lanes == 0 {
			p.Block, p.Warp = block.Index, thread/simt.WarpSize
		}
		if p.Block == block.Index && p.Warp == thread/simt.WarpSize {
			p.Lanes |= 1 << (thread % simt.WarpSize)
		}
	}
	return p
}
