package native

import (
	"math/bits"
	"runtime"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Generated code gives each warp of a block its turn, round after round. This file is the host's view of those warps.

func (s *slot) makeFrames() {
	needs := &s.program.needs
	warps := int(needs.Warps)
	if needs.Strips != 0 && needs.Sites == 0 {
		warps = 1
	}
	frames := simt.Aligned(int(needs.FrameSize) * (warps + 1))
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

// locate returns the block of a lane of one of the code's warps, and its thread's number there.
func (s *slot) locate(warp, lane int) (*simt.Block, int) {
	block, thread := s.Block(), warp*int(s.program.needs.WarpSize)+lane
	switch width, pitch := int(block.Launch.Block.X), int(s.program.needs.Pitch); {
	case s.program.needs.Strips != 0:
		block.Index.X += uint32(thread / width)
		thread = int(s.ctx.Row)*width + thread%width
	case pitch != 0:
		thread = thread/pitch*width + thread%pitch
	}
	return block, thread
}

func (s *slot) Where() (positions []simt.Position) {
	if s.adopted != nil {
		return s.adopted.Where()
	}
	running, rearranged := -1, s.program.needs.Strips+s.program.needs.Pitch != 0
	if s.interrupted {
		running = int(s.ctx.Running)
	}
	for i, warp := range s.warps {
		switch {
		case warp.Resume == abi.Last: // of a short strip
			return positions
		case s.interrupted && (i == running || len(s.warps) == 1):
			positions = s.addPositions(positions, running, s.ctx.Lanes, s.ctx.Site)
		case warp.Resume >= abi.FirstSite:
			positions = s.addPositions(positions, i, warp.Lanes, s.program.sites[warp.Resume-abi.FirstSite])
		case warp.Resume == abi.Start && i > running && s.busy && !rearranged:
			size := s.program.needs.WarpSize
			positions = s.addPositions(positions, i, 1<<min(s.block.Launch.Block.Count()-uint64(i)*size, size)-1, 0)
		}
	}
	return positions
}

// addPositions lists lanes of one of the code's warps by the GPU's warps that they belong to.
func (s *slot) addPositions(positions []simt.Position, warp int, lanes, site uint64) []simt.Position {
	for ; lanes != 0; lanes &= lanes - 1 {
		block, thread := s.locate(warp, bits.TrailingZeros64(lanes))
		p := simt.Position{Block: block.Index, Warp: thread / simt.WarpSize, At: abi.Point(site)}
		if n := len(positions); n > 0 && positions[n-1].Block == p.Block && positions[n-1].Warp == p.Warp && positions[n-1].At == p.At {
			p.Lanes, positions = positions[n-1].Lanes, positions[:n-1]
		}
		p.Lanes |= 1 << (thread % simt.WarpSize)
		positions = append(positions, p)
	}
	return positions
}
