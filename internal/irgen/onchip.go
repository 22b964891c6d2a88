package irgen

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
)

const (
	localSize    = 64
	privateSize  = 32 // bytes of shared memory that each thread has to itself
	counterCount = 4
)

// sharedLayout divides shared memory: private bytes come first, then a slot that each thread shows the others, then
// counters, a lock and the word that it guards.
type sharedLayout struct {
	slot                  transfer
	slots, counters, lock int
	combine               ir.Combine // of the counters
}

// prepareMemory writes all the local and shared memory that statements read, since it starts with anything in it.
func (g *generator) prepareMemory() {
	s := &g.shared
	s.slot, s.slots, s.combine = g.transfer(ir.Shared), privateSize*g.threads, g.commutative()
	s.counters = (s.slots + g.threads*s.slot.bytes() + 7) &^ 7
	s.lock = s.counters + 4*counterCount
	size := uint32(s.lock + 8)
	g.Func.SharedSize = pick(g.Rand, size, uint32(s.slots))
	g.c.DynamicShared = size - g.Func.SharedSize
	if g.local {
		g.Func.LocalSize, g.Func.LocalAlign = localSize, 32
	}

	wide := transfer{ir.Access{Space: ir.Local, Size: 8}, 4}
	for offset := 0; offset < int(g.Func.LocalSize); offset += wide.bytes() {
		g.write(wide, g.word(offset))
	}
	if g.solitary {
		g.Func.SharedSize, g.c.DynamicShared = 0, 0
		return
	}
	wide.Space = ir.Shared
	g.write(wide, g.Op(ir.Mul, g.thread, g.word(privateSize)))
	if g.barriers || g.warps {
		g.write(s.slot, g.slotOf(g.thread))
	}
	if g.barriers {
		g.If(g.Op(ir.Eq, g.thread, g.word(0)), func() {
			for offset := s.counters; offset < int(size); offset += 8 {
				store(g.Builder, ir.Access{Space: ir.Shared, Size: 8}, g.word(offset), g.Const(ir.B64, 0))
			}
		})
		g.Emit(ir.Instr{Op: ir.Barrier})
	}
}

func (g *generator) slotOf(thread ir.Value) ir.Value {
	return element(g.Builder, g.word(g.shared.slots), thread, g.shared.slot.bytes())
}

func (g *generator) generic(space ir.Space, offset ir.Value) ir.Value {
	window := [...]uint64{ir.Shared: ir.SharedWindow, ir.Local: ir.LocalWindow, ir.Param: ir.ParamWindow}[space]
	return g.Op(pick(g.Rand, ir.Add, ir.Or), g.Op(ir.ZExt, offset), g.Const(ir.B64, window))
}

// perhapsGeneric returns an address as it is, or else in its window, and then changes space to match.
func (g *generator) perhapsGeneric(space *ir.Space, offset ir.Value) ir.Value {
	if g.oneIn(3) && (*space != ir.Local || g.genericLocal) {
		offset, *space = g.generic(*space, offset), ir.Generic
	}
	return offset
}

// within returns an aligned offset into a range of bytes.
func (g *generator) within(bytes, size int, l level) ir.Value {
	if g.oneIn(3) {
		return g.word(g.IntN(bytes/size) * size)
	}
	return g.Op(ir.Mul, g.small(l, bytes/size-1), g.word(size))
}

func (g *generator) privateOffset(space ir.Space, size int) ir.Value {
	if space == ir.Local {
		return g.within(localSize, size, g.anyLevel())
	}
	return g.mulAdd(g.thread, g.word(privateSize), g.within(privateSize, size, g.anyLevel()))
}

// privateAccess uses the thread's own local or shared bytes, or a generic pointer whose space differs between lanes.
func (g *generator) privateAccess() {
	t := g.transfer(ir.Local, ir.Local, ir.Shared, ir.Shared, ir.Generic)
	switch {
	case g.Func.LocalSize == 0:
		t.Space = ir.Shared
	case g.solitary || t.Space == ir.Generic && !g.genericLocal:
		t.Space = ir.Local
	}
	for range 2 {
		access := t
		var address ir.Value
		if t.Space == ir.Generic {
			address = g.at(g.array(t, g.total), g.global, t.bytes())
			for _, space := range []ir.Space{ir.Local, ir.Shared} {
				address = g.Op(ir.Select, g.condition(g.anyLevel()), address, g.generic(space, g.privateOffset(space, t.bytes())))
			}
		} else {
			address = g.perhapsGeneric(&access.Space, g.privateOffset(t.Space, t.bytes()))
		}
		g.update(access, address)
	}
}

func (g *generator) parameterArray() {
	const size = 64
	t, l := g.transfer(ir.Param), g.anyLevel()
	for len(g.c.Params)%t.bytes() != 0 {
		g.c.AddParam(4, 0)
	}
	start := len(g.c.Params)
	g.c.Params = slices.Concat(g.c.Params, sampleBytes(g.Rand, size, t.Size))
	g.Func.ParamSize += size
	address := g.perhapsGeneric(&t.Space, g.Op(ir.Add, g.word(start), g.within(size, t.bytes(), l)))
	g.read(t, address, l)
}

// exchange has each thread write its slot and read that of another, between calls of wait.
func (g *generator) exchange(other ir.Value, wait func()) {
	t := g.shared.slot
	g.write(t, g.slotOf(g.thread))
	wait()
	address := g.perhapsGeneric(&t.Space, g.slotOf(g.Op(ir.MinU, other, g.word(g.threads-1))))
	g.read(t, address, varying)
	wait()
}

func (g *generator) blockExchange() {
	other := g.place(g.anyLevel())
	if g.oneIn(2) {
		other = g.Op(ir.RemU, g.Op(ir.Add, g.thread, g.small(g.anyLevel(), 63)), g.word(g.threads))
	}
	g.exchange(other, g.barrier)
}

func (g *generator) warpExchange() {
	other := g.Op(ir.Xor, g.thread, g.small(g.anyLevel(), 31))
	g.exchange(other, func() { g.Emit(ir.Instr{Op: ir.WarpSync, Args: []ir.Value{g.word(everyLane)}}) })
}
