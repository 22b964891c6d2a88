package check

import (
	"encoding/binary"
	"errors"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
)

const (
	// heapGap follows each block that a kernel allocates.
	heapGap = 16
	// heldFrees is how many blocks that kernels have freed are kept from reuse, while the heap has room.
	heldFrees = 1024
)

// heapCall makes one lane's call of malloc or free.
func (s *slot) heapCall(call *simt.Call, name string, lane int, argument uint64) (uint64, error) {
	s.values[1][lane] = argument
	args := s.values[1:2]
	if name == "malloc" && call.Instr.Name == name && len(call.Args) == 2 { // it has an alignment
		s.values[2][lane], args = call.Args[1][lane], s.values[1:3]
	}
	one := simt.Call{Instr: &ir.Instr{Name: name}, Block: call.Block, Warp: call.Warp, Mask: 1 << lane, Args: args, Results: s.values[:1]}
	err := s.serve(&one)
	return s.values[0][lane], err
}

// cudaMalloc is malloc as the device runtime has it, which stores the address and gives a status.
func (s *slot) cudaMalloc(call *simt.Call) error {
	const outOfMemory = 2
	var addresses simt.Lanes
	err := s.malloc(call, &call.Args[1], &addresses)
	s.checker.mu.Unlock() // for touched
	defer s.checker.mu.Lock()
	for lane := range simt.EachLane(call.Mask) {
		if addresses[lane] == 0 && len(call.Results) > 0 {
			call.Results[0][lane] = outOfMemory
		}
		if s.calling.lane = lane; err == nil {
			err = call.Block.Write(s.calling.warp.thread(lane), call.Args[0][lane], binary.LittleEndian.AppendUint64(nil, addresses[lane]))
		}
	}
	return err
}

func (s *slot) malloc(call *simt.Call, sizes, addresses *simt.Lanes) error {
	c := s.checker
	for lane := range simt.EachLane(call.Mask) {
		size := sizes[lane]
		addr, err := s.heapCall(call, "malloc", lane, max(size, size+heapGap))
		if addr == 0 && err == nil {
			if err = s.returnFrees(call, lane, 0); err == nil {
				addr, err = s.heapCall(call, "malloc", lane, size)
			}
		}
		if err != nil {
			return err
		}
		if addresses[lane] = addr; addr != 0 {
			r := &region{start: addr, size: size, shadow: newShadow(addr, size), space: "heap", kind: memory.Device, inHeap: true}
			r.allocated = s.act(s.calling.operation, s.calling.warp, lane)
			r.undefine(size)
			c.insert(r)
		}
	}
	return nil
}

func (s *slot) free(call *simt.Call) error {
	c := s.checker
	for lane := range simt.EachLane(call.Mask) {
		addr, who := call.Args[0][lane], s.act(s.calling.operation, s.calling.warp, lane)
		if r := c.startingAt(addr); r != nil && r.inHeap && r.freed == nil {
			r.free(&who)
			c.heapFrees = append(c.heapFrees, r)
		} else if addr != 0 {
			c.badFree(addr, who)
		}
	}
	return s.returnFrees(call, simt.FirstLane(call.Mask), heldFrees)
}

// returnFrees gives the oldest freed blocks back to this device's heap, until no more than keep are held.
func (s *slot) returnFrees(call *simt.Call, lane, keep int) error {
	for c := s.checker; len(c.heapFrees) > keep; {
		r := c.heapFrees[0]
		c.heapFrees = c.heapFrees[1:]
		_, err := s.heapCall(call, "free", lane, r.start)
		if _, refused := errors.AsType[*simt.Fault](err); err != nil && !refused { // it may be another device's
			return err
		}
	}
	return nil
}
