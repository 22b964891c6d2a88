package irgen

import (
	"encoding/binary"
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/ir"
)

// Each statement that uses global memory has a buffer of its own, of just the size that it needs.

// buffer adds a buffer aligned to align, perhaps to no more, and returns a register with its address.
func (g *generator) buffer(data []byte, align int) ir.Value {
	address := g.c.NextAddress() + uint64(align*pick(g.Rand, 0, 0, 1, 3))
	g.addBuffer(address, data)
	if g.oneIn(5) {
		return g.Define(ir.B64, ir.Instr{Op: ir.Symbol, Aux: uint32(len(g.c.Buffers) - 1)})
	}
	return param(g.Builder, g.c, 8, address)
}

func (g *generator) addBuffer(address uint64, data []byte) {
	name := g.Func.Origins[g.Origin].Opcode
	g.c.Buffers = append(g.c.Buffers, enginetest.Buffer{Name: name, Address: address, Data: data})
}

// transfer is the shape of a load or store.
type transfer struct {
	ir.Access
	width int // in elements
}

func (t transfer) bytes() int { return int(t.Size) * t.width }

func (g *generator) transfer(spaces ...ir.Space) transfer {
	return transfer{
		Access: ir.Access{Space: pick(g.Rand, spaces...), Size: pick[uint8](g.Rand, 1, 2, 4, 4, 4, 8, 8)},
		width:  pick(g.Rand, 1, 1, 1, 2, 4),
	}
}

func (g *generator) array(t transfer, count int) ir.Value {
	return g.buffer(sampleBytes(g.Rand, count*t.bytes(), t.Size), t.bytes())
}

// displace moves part of an address into the access's offset, now and then.
func (g *generator) displace(t *transfer, address ir.Value) ir.Value {
	t.Offset = pick[int64](g.Rand, 0, 0, 0, 4, 64, -3, -4096)
	return g.Op(ir.Sub, address, g.Const(g.Func.TypeOf(address), uint64(t.Offset)))
}

func (g *generator) read(t transfer, address ir.Value, l level) {
	address = g.displace(&t, address)
	in := ir.Instr{Op: ir.Load, Mem: t.Access, Args: []ir.Value{address}}
	for range t.width {
		in.Dst = append(in.Dst, g.Register(elementType(t.Size)))
	}
	g.Emit(in)
	for _, v := range in.Dst[1:] {
		g.observe(v)
	}
	g.keep(in.Dst[0], l)
}

func (g *generator) write(t transfer, address ir.Value) {
	args := []ir.Value{g.displace(&t, address)}
	for range t.width {
		args = append(args, g.anyOperand(elementType(t.Size)))
	}
	store(g.Builder, t.Access, args...)
}

// update reads, writes or does both at an address that no other thread uses.
func (g *generator) update(t transfer, address ir.Value) {
	choice := g.IntN(3)
	if choice != 0 {
		g.read(t, address, varying)
	}
	if choice != 1 {
		g.write(t, address)
	}
}

// ownIndex returns an index that no other thread has, and a bound on it.
func (g *generator) ownIndex() (ir.Value, int) {
	width := g.width
	rows, span := g.total/width, 1<<bits.Len(uint(g.total))
	row := func() ir.Value {
		slab := g.mulAdd(g.block, g.Special(ir.BlockDimZ), g.Special(ir.ThreadZ))
		return g.mulAdd(slab, g.Special(ir.BlockDimY), g.Special(ir.ThreadY))
	}
	switch k := 1 + g.IntN(4); g.IntN(9) {
	case 0:
		return g.Op(ir.Add, g.global, g.number(k)), g.total + k
	case 1:
		return g.Op(ir.Mul, g.global, g.number(k)), (g.total-1)*k + 1
	case 2:
		return g.Op(ir.Sub, g.number(g.total-1), g.global), g.total
	case 3, 4:
		pitch := width + pick(g.Rand, 0, 1, 5, 32)
		return g.mulAdd(row(), g.number(pitch), g.Special(ir.ThreadX)), (rows-1)*pitch + width
	case 5:
		return g.mulAdd(g.Special(ir.ThreadX), g.number(rows), row()), g.total
	case 6:
		return g.Op(ir.And, g.mulAdd(g.global, g.word(g.IntN(span)|1), g.word(k)), g.word(span-1)), span
	case 7:
		return g.Op(ir.Xor, g.global, g.word(g.IntN(span))), span
	}
	return g.global, g.total
}

// anyIndex returns an index that threads may share, a bound on it, and its level.
func (g *generator) anyIndex() (ir.Value, int, level) {
	switch g.IntN(7) {
	case 0, 1:
		l, count := g.anyLevel(), pick(g.Rand, 2, 32, 256)
		return g.small(l, count-1), count, l
	case 2:
		shift := 1 + g.IntN(5)
		return g.Op(ir.ShrU, g.global, g.word(shift)), (g.total-1)>>shift + 1, varying
	case 3:
		pitch := 1 + g.IntN(40)
		along := g.Special(pick(g.Rand, ir.ThreadX, ir.ThreadY, ir.Lane))
		return g.mulAdd(g.small(blockWide, 3), g.number(pitch), along), 3*pitch + max(g.threads, 32), varying
	}
	index, count := g.ownIndex()
	return index, count, varying
}

// at returns the address of an element, computed in one of the ways that compilers do.
func (g *generator) at(array, index ir.Value, size int) ir.Value {
	extend := pick(g.Rand, ir.ZExt, ir.SExt)
	switch g.IntN(3) {
	case 0:
		return g.Op(ir.Add, array, g.Op(ir.Shl, g.Op(extend, index), g.word(bits.TrailingZeros(uint(size)))))
	case 1:
		return g.Op(ir.Add, g.Op(extend, g.Op(ir.Mul, index, g.word(size))), array)
	}
	return g.mulAdd(g.Op(extend, index), g.Const(ir.B64, uint64(size)), array)
}

// ordered makes an access stronger than it need be, now and then.
func (g *generator) ordered(t transfer, strong ir.Order) transfer {
	if t.width == 1 && t.Space != ir.Const && !g.blind && g.oneIn(8) {
		t.Order, t.Scope = pick(g.Rand, ir.Relaxed, strong), pick(g.Rand, ir.BlockScope, ir.DeviceScope, ir.SystemScope)
	}
	return t
}

func (g *generator) globalLoad() {
	t := g.ordered(g.transfer(ir.Global, ir.Global, ir.Generic, ir.Const), ir.Acquire)
	index, count, l := g.anyIndex()
	g.read(t, g.at(g.array(t, count), index, t.bytes()), l)
}

func (g *generator) globalStore() {
	t := g.transfer(ir.Global, ir.Global, ir.Generic)
	index, count := g.ownIndex()
	address := g.at(g.array(t, count), index, t.bytes())
	if g.oneIn(3) {
		g.read(t, address, varying)
	}
	g.write(g.ordered(t, ir.Release), address)
}

// boundsCheck leaves the lanes that skip an access with addresses past the end of the buffer.
func (g *generator) boundsCheck() {
	t := g.transfer(ir.Global, ir.Generic)
	skipped, count := pick(g.Rand, 0, 0, 3), 1+g.IntN(g.total)
	index := g.Op(ir.Sub, g.global, g.word(skipped))
	address := g.at(g.array(t, count), index, t.bytes())
	variables := len(g.scope)
	g.If(g.Op(ir.LtU, index, g.number(count)), func() { g.update(t, address) })
	g.scope = g.scope[:variables]
}

// pointerWalk is a grid-stride loop that steps a pointer.
func (g *generator) pointerWalk() {
	t := g.transfer(ir.Global, ir.Generic)
	count := g.total + g.IntN(3*g.total)
	array := g.array(t, count)
	pointer, end := g.at(array, g.global, t.bytes()), element(g.Builder, array, g.number(count), t.bytes())
	// This is how LLVM keeps a 32-bit offset that was worked out from a 64-bit index.
	shifted := func(v ir.Value) ir.Value {
		return g.Op(ir.Shl, g.Op(ir.Mul, g.Op(ir.ZExt, v), g.Op(ir.SExt, g.number(t.bytes()))), g.word(32))
	}
	offset, stride := shifted(g.global), shifted(g.number(g.total))
	g.Repeat(func() ir.Value {
		if g.oneIn(3) {
			g.update(t, g.Op(ir.Add, array, g.Op(ir.ShrS, offset, g.word(32))))
			g.Move(offset, g.Op(ir.Add, offset, stride))
		} else {
			g.update(t, pointer)
		}
		g.Move(pointer, element(g.Builder, pointer, g.number(g.total), t.bytes()))
		return g.Op(ir.LtU, pointer, end)
	})
	g.observe(pointer)
}

// raggedWalk has each thread follow a list of indexes of its own length, as along a row of a sparse matrix.
func (g *generator) raggedWalk() {
	const places = 64
	words := transfer{ir.Access{Space: ir.Global, Size: 4}, 1}
	unroll, listed := pick(g.Rand, 1, 1, 2, 4), uint32(0)
	var starts, indexes []byte
	for range g.total + 1 {
		starts = binary.LittleEndian.AppendUint32(starts, listed)
		listed += uint32(unroll * g.IntN(5))
	}
	for range listed + 1 {
		indexes = binary.LittleEndian.AppendUint32(indexes, g.Uint32N(places))
	}
	word := func(array, index ir.Value, after int) ir.Value {
		return load(g.Builder, ir.Access{Space: ir.Global, Size: 4, Offset: int64(4 * after)}, g.at(array, index, 4))
	}
	bounds, list, values, out := g.buffer(starts, 4), g.buffer(indexes, 4), g.array(words, places), g.array(words, int(listed)+1)
	next, end, sum := word(bounds, g.global, 0), word(bounds, g.global, 1), g.Op(ir.Move, g.operand(singles, g.anyLevel()))
	odd := g.condition(varying)
	g.If(g.Op(ir.LtU, next, end), func() {
		g.Repeat(func() ir.Value {
			at := g.at(list, next, 4)
			for i := range unroll {
				index := load(g.Builder, ir.Access{Space: ir.Global, Size: 4, Offset: int64(4 * i)}, at)
				g.Move(sum, g.Op(ir.FAdd, sum, word(values, index, 0)))
			}
			if g.oneIn(2) {
				g.If(odd, func() { store(g.Builder, words.Access, g.at(out, next, 4), g.Op(ir.Add, sum, g.Special(ir.ThreadY))) })
			}
			g.Move(odd, g.Op(ir.Xor, odd, g.Const(ir.Pred, 1)))
			g.Move(next, g.Op(ir.Add, next, g.word(unroll)))
			return g.Op(ir.LtU, next, end)
		})
	})
	g.keep(sum, varying)
	g.observe(odd)
}

// fields reads and then writes, one by one and in any order, some members of a structure that a thread has to itself.
func (g *generator) fields() {
	t := g.transfer(ir.Global, ir.Generic)
	members := 2 + g.IntN(7)
	index, count := g.ownIndex()
	t.width = 1
	address := g.at(g.array(t, count*members), g.Op(ir.Mul, index, g.word(members)), int(t.Size))
	member := func() ir.Access {
		return ir.Access{Space: t.Space, Size: t.Size, Offset: int64(g.IntN(members)) * int64(t.Size)}
	}
	for range g.IntN(2 * members) {
		g.observe(load(g.Builder, member(), address))
	}
	for range 2 * members {
		store(g.Builder, member(), address, g.anyOperand(elementType(t.Size)))
	}
}

// wrappingIndex extends a 32-bit index that crosses zero or 2^31 partway through the threads. Where the extension
// breaks there, the later threads land in a second buffer, 2^32 elements below the first.
func (g *generator) wrappingIndex() {
	t := g.transfer(ir.Global, ir.Generic)
	size := uint64(t.bytes())
	extend, bias := pick(g.Rand, ir.ZExt, ir.SExt), uint64(pick[uint32](g.Rand, 0, 1<<31)-uint32(g.IntN(g.total+1)))
	address := g.c.NextAddress()
	for _, start := range []uint64{address, address - size<<32} {
		g.addBuffer(start, sampleBytes(g.Rand, g.total*t.bytes(), t.Size))
	}
	array := param(g.Builder, g.c, 8, address-size*ir.Eval(extend, ir.B32, bias, 0))
	index := g.Op(extend, g.Op(ir.Add, g.global, g.number(int(bias))))
	g.update(t, g.mulAdd(index, g.Const(ir.B64, size), array))
}

// wideCopy moves several words in each thread, in rows with gaps between them, and perhaps only in some threads.
func (g *generator) wideCopy() {
	n := pick(g.Rand, 2, 4)
	size := pick(g.Rand, 4, 16/n)
	place := func() ir.Value {
		index := g.Op(ir.Add, g.global, g.Op(ir.ShrU, g.global, g.word(pick(g.Rand, 2, 3, 4, 31))))
		return element(g.Builder, g.buffer(sampleBytes(g.Rand, 2*g.total*n*size, uint8(size)), n*size), index, n*size)
	}
	in := ir.Instr{Op: ir.Load, Mem: ir.Access{Space: ir.Global, Size: uint8(size)}, Args: []ir.Value{place()}}
	for range n {
		in.Dst = append(in.Dst, g.Register(map[int]ir.Type{4: ir.B32, 8: ir.B64}[size]))
	}
	g.Emit(in)
	out := func() { g.Emit(ir.Instr{Op: ir.Store, Mem: in.Mem, Args: append([]ir.Value{place()}, in.Dst...)}) }
	if g.oneIn(3) {
		g.If(g.condition(g.anyLevel()), out)
	} else {
		out()
	}
}
