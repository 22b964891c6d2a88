package native

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Native code keeps the lanes of a warp in step, so it cannot let some wait for the others. When that may be what
// they are doing, the interpreter takes over the block.

// patience is how many turns part of a warp may poll before that, a few milliseconds' worth. Waiting for another block
// seldom takes as long. It halves with each eviction in a row, since a kernel that needs one mostly needs them all.
const patience = 2048

// stall is a warp that has been polling with the same part of its lanes.
type stall struct {
	warp      int
	state     abi.Warp
	remaining uint64
	turns     int
}

func (s *slot) isStuck() bool {
	for warp := range simt.EachLane(s.ctx.Polling) {
		if s.warps[warp].Holding == 0 {
			continue
		}
		now := stall{warp, *s.warps[warp], s.ctx.Remaining, s.stalled.turns}
		if now != s.stalled {
			now.turns = 0
		}
		now.turns++
		s.stalled = now
		return now.turns > patience>>s.program.evictions.Load()
	}
	s.stalled = stall{}
	return false
}

// leave moves lanes to the interpreter.
func (s *slot) leave(at ir.Point, warp int, lanes uint32) {
	if s.adopted == nil {
		s.adopted = s.program.interpreter().Adopt(s.Block())
	}
	state, live := s.warps[warp], s.program.liveness().At(at)
	if lanes &^= state.Left; lanes != 0 {
		s.adopted.Place(warp, lanes, at, live, s.received(live))
	}
	state.Left |= lanes
	// That the warp has ended here must not release a barrier.
	s.ctx.Polling |= 1 << warp
}

// evict has every warp that is still here leave, as each does at once when it is resumed.
func (s *slot) evict() {
	if s.adopted == nil {
		s.program.evictions.Add(1)
	}
	var staying uint32
	for warp := range simt.EachLane(s.suspended()) {
		if s.warps[warp].Left == 0 {
			staying |= 1 << warp
		}
	}
	if s.ctx.Evicting = 1; staying != 0 {
		s.enter(staying)
	}
}

func (s *slot) interpret() (simt.Status, error) {
	status, err := s.adopted.Resume()
	if status == simt.Done && err == nil {
		s.next, s.adopted = s.next-(s.ctx.Remaining-1), nil
		s.startBlocks()
	}
	return status, err
}
