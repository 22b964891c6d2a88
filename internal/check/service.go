package check

import (
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

const wideAtomic = "atomic128"

// classifyWide reads the ordering of a 128-bit atomic, which only its opcode keeps.
func (o *operation) classifyWide(opcode string) (class record) {
	o.order, o.scope = ir.Relaxed, ir.DeviceScope
	for order, name := range [...]string{ir.Acquire: "acquire", ir.Release: "release", ir.AcquireRelease: "acq_rel"} {
		if name != "" && hasModifier(opcode, name) {
			o.order = ir.Order(order)
		}
	}
	for scope, name := range [...]string{"cta", "cluster", "gpu", "sys"} {
		if hasModifier(opcode, name) {
			o.scope = ir.Scope(scope)
		}
	}
	if hasModifier(opcode, "ld") {
		return 0
	}
	return writes
}

// Serve implements simt.Services. The checker is locked, since a slot is running.
func (l *launch) Serve(call *simt.Call) error {
	s := l.slots[call.Block]
	s.changed = s.changed || call.Instr.Name != "nanosleep" // a loop that reads the clock may end by itself
	switch name := call.Instr.Name; {
	case name == "malloc" && (len(call.Args) == 1 || len(call.Args) == 2) && len(call.Results) == 1:
		return s.malloc(call, &call.Args[0], &call.Results[0])
	case name == "__cudaCDP2Malloc" && len(call.Args) == 2:
		return s.cudaMalloc(call)
	case (name == "free" || name == "__cudaCDP2Free") && len(call.Args) == 1:
		return s.free(call)
	case name == wideAtomic:
		return s.atomicWide(call)
	case name == "tensorLoad" || name == "vprintf" || len(call.Results) == 0 || strings.HasPrefix(name, "__cudaCDP"):
		return s.serveEach(call)
	}
	return s.serve(call)
}

// serve leaves the checker unlocked meanwhile, since a service may call the device, and the device the checker.
func (s *slot) serve(call *simt.Call) error {
	s.checker.mu.Unlock()
	defer s.checker.mu.Lock()
	return s.launch.services.Serve(call)
}

// serveEach serves one lane at a time, so that touched knows whose accesses it is told of.
func (s *slot) serveEach(call *simt.Call) error {
	for lane := range simt.EachLane(call.Mask) { // the range has its own copy of the mask
		call.Mask, s.calling.lane, s.calling.alone = 1<<lane, lane, true
		err := s.serve(call)
		if s.calling.alone = false; err != nil {
			return err
		}
		if call.Instr.Name == "tensorLoad" {
			s.touch(call.Args[0][lane], call.Results[0][lane], true)
		}
	}
	return nil
}

// touched is told of a service's access. Those that are not known to be one lane's are only noted as writes.
func (s *slot) touched(addr, size uint64, write bool) {
	if s.calling.alone || write {
		s.checker.mu.Lock()
		defer s.checker.mu.Unlock()
		s.touch(addr, size, write)
	}
}

func (s *slot) touch(addr, size uint64, write bool) {
	o, lanes, addresses := s.calling.operation, uint32(1)<<s.calling.lane, &s.values[0]
	a := access{slot: s, w: s.calling.warp, o: o, addresses: addresses, space: ir.Generic, bits: o.bits}
	if write {
		a.bits |= writes
	}
	for end := addr + size; addr < end; addr += a.size {
		const widest = 32
		for a.size = widest; addr%a.size != 0 || a.size > end-addr; {
			a.size /= 2
		}
		if addresses[s.calling.lane] = addr; a.each(lanes, (*access).performForService) != 0 {
			a.reportStray(s.calling.lane)
			return
		}
	}
}

func (a *access) performForService(lanes uint32) {
	lane := simt.FirstLane(lanes)
	if a.region == nil {
		return
	}
	if a.calling.alone || a.o.Name == "tensorLoad" {
		a.checkRaces(lanes)
	}
	if a.bits&writes != 0 {
		a.region.define(a.address(lane), a.size, 0)
	} else if t := a.taintAt(a.address(lane), min(a.size, 8)); t.bits != 0 && a.o.Name == "vprintf" {
		t.stored = nil
		a.reportUse(a.w, a.o, lane, t.source, "printed text")
	}
}

func (s *slot) atomicWide(call *simt.Call) error {
	o := s.calling.operation
	a := access{slot: s, w: s.calling.warp, o: o, addresses: &call.Args[0], space: ir.Generic, size: 16, bits: o.bits}
	stray := a.each(call.Mask, func(a *access, lanes uint32) {
		if a.region != nil && a.region != a.local {
			if a.synchronize(lanes); a.bits&writes != 0 {
				a.defineAll(lanes)
			}
		}
	})
	for lane := range simt.EachLane(stray) {
		a.reportStray(lane)
	}
	call.Mask &^= stray
	return s.serve(call)
}
