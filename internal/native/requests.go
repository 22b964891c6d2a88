package native

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// answer serves a request from generated code. No panic may unwind through that code.
func (s *slot) answer(request abi.Request, at ir.Point, lanes, a, b uint64) (result uint64) {
	if s.err != nil {
		return 0
	}
	warp := int(s.ctx.Running)
	block, thread := s.locate(warp, bits.TrailingZeros64(lanes))
	var err error
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error in kernel %s: %v", s.program.kernel.Name, r)
		}
		if err != nil {
			s.fail(block.Locate(err, at, thread))
			result = 0
		}
	}()
	result = 1
	switch request {
	case abi.Resolve:
		result, err = s.resolve(s.program.kernel.At(at), thread, a, b)
	case abi.Serve:
		err = s.serve(s.program.kernel.At(at), warp, uint32(lanes))
	case abi.Arrive:
		var ticket uint32
		ticket, err = s.block.Arrive(warp, uint32(a>>32), uint32(a), uint32(b))
		result = 1<<32 | uint64(ticket)
	case abi.Trap:
		err = block.Trap(at, thread)
	case abi.Leave:
		s.leave(at, warp, uint32(lanes))
	}
	return result
}

// fail ends the run. To keep its accesses short, generated code does not test for a refused one. The warp goes on to
// its next loop, barrier or end, with every region shut, and so do the rest of the round.
func (s *slot) fail(err error) {
	ctx := s.ctx
	s.err = err
	clear(s.regions)
	clear(s.ranges)
	ctx.Shared.Size, ctx.Local.Size, ctx.Param.Size = 0, 0, 0
	ctx.Polling = 1
	ctx.Failed, ctx.Stop = 1, addressOf(&ctx.Failed)
}

func (s *slot) resolve(in *ir.Instr, thread int, address, cached uint64) (host uint64, err error) {
	var region simt.Region
	switch space, size := in.Mem.Space, uint32(in.Mem.Size); in.Op {
	case ir.Atomic:
		region, err = s.block.ResolveAtomic(space, thread, address, size)
	case ir.Load:
		region, err = s.block.Resolve(space, thread, address, size*uint32(len(in.Dst)), false)
	default:
		region, err = s.block.Resolve(space, thread, address, size*uint32(len(in.Args)-1), true)
	}
	if err != nil {
		return 0, err
	}
	// Local memory differs by thread, and which block has a rank in the cluster differs from one cluster to the next.
	space := simt.SpaceOf(address)
	if in.Mem.Space < ir.Shared && space != ir.Local && (space != ir.Shared || region.Start == ir.SharedWindow) {
		s.cacheRegion(int((cached-startOf(s.regions))/uint64(unsafe.Sizeof(abi.Region{}))), region)
	}
	return uint64(uintptr(region.Pointer(address))), nil
}

func (s *slot) serve(in *ir.Instr, warp int, lanes uint32) error {
	args, results := s.received(in.Args), s.exchange[len(in.Args):][:len(in.Dst)]
	clear(results)
	s.call = simt.Call{Instr: in, Block: s.Block(), Warp: warp, Mask: lanes, Args: args, Results: results}
	if err := s.block.Launch.Services.Serve(&s.call); err != nil {
		return err
	}
	for i, dst := range in.Dst {
		if s.program.kernel.TypeOf(dst) != ir.B64 {
			words := wordsOf(&results[i])
			for lane := range words {
				words[lane] = uint32(results[i][lane])
			}
		}
	}
	return nil
}

// received returns the values that generated code has put in the exchange, widened in place.
func (s *slot) received(values []ir.Value) []simt.Lanes {
	for i, v := range values {
		if t := s.program.kernel.TypeOf(v); t != ir.B64 {
			words, lanes, mask := *wordsOf(&s.exchange[i]), &s.exchange[i], t.Mask()
			for lane := range words {
				lanes[lane] = uint64(words[lane]) & mask
			}
		}
	}
	return s.exchange[:len(values)]
}

func wordsOf(lanes *simt.Lanes) *[simt.WarpSize]uint32 {
	return (*[simt.WarpSize]uint32)(unsafe.Pointer(lanes))
}
