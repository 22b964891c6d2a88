package simt

import (
	"fmt"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Holds reports whether the size bytes at addr lie in r.
func (r Region) Holds(addr, size uint64) bool {
	offset := addr - r.Start
	return offset < r.Size && size <= r.Size-offset
}

// Pointer returns the host address of addr, which lies in r.
func (r Region) Pointer(addr uint64) unsafe.Pointer { return unsafe.Add(r.Host, addr-r.Start) }

// From returns r's memory from addr, which lies in it, to its end.
func (r Region) From(addr uint64) []byte {
	return unsafe.Slice((*byte)(r.Pointer(addr)), r.Size-(addr-r.Start))
}

func regionOf(start uint64, memory []byte) Region {
	return Region{Start: start, Size: uint64(len(memory)), Host: unsafe.Pointer(unsafe.SliceData(memory))}
}

// SpaceOf returns the space that a generic address is in: Shared, Local, Param or Global.
func SpaceOf(addr uint64) ir.Space {
	switch addr &^ windowMask {
	case ir.SharedWindow:
		return ir.Shared
	case ir.LocalWindow:
		return ir.Local
	case ir.ParamWindow:
		return ir.Param
	}
	return ir.Global
}

const windowMask = 1<<32 - 1

// Resolve decides whether a thread, numbered within the block, may touch the size bytes at addr, and returns the
// region around them. Its Start is in the same terms as addr. Any other aligned access of the same direction within
// the region is allowed too, by any thread of the block unless the region is local memory. The error is a *Fault.
func (b *Block) Resolve(space ir.Space, thread int, addr uint64, size uint32, write bool) (Region, error) {
	a := access{space: space, thread: thread, addr: addr, size: size, verb: "read"}
	if write {
		a.verb, a.write = "write", true
	}
	return b.resolve(a)
}

// ResolveAtomic is Resolve for an atomic operation, which local memory does not have.
func (b *Block) ResolveAtomic(space ir.Space, thread int, addr uint64, size uint32) (Region, error) {
	a := access{space: space, thread: thread, addr: addr, size: size, write: true, verb: "atomic"}
	if a.target() == ir.Local {
		return Region{}, b.refuse(a, BadAddressSpace, "")
	}
	return b.resolve(a)
}

type access struct {
	space  ir.Space
	thread int
	addr   uint64
	size   uint32
	write  bool
	verb   string
}

// Target returns the space that an access made in another lands in, and where that space starts in the access's terms.
// The window of kernel parameters is part of global memory, so a global access can reach it too.
func Target(space ir.Space, addr uint64) (target ir.Space, window uint64) {
	switch in := SpaceOf(addr); {
	case space == ir.Generic && in == ir.Global:
		return in, 0
	case space == ir.Generic, space == ir.Global && in == ir.Param:
		return in, addr &^ windowMask
	}
	return space, 0
}

func (a access) target() ir.Space {
	target, _ := Target(a.space, a.addr)
	return target
}

func (b *Block) resolve(a access) (Region, error) {
	if a.addr%uint64(a.size) != 0 {
		return Region{}, b.refuse(a, Misaligned, "")
	}
	target, window := Target(a.space, a.addr)
	if a.write && (target == ir.Param || target == ir.Const) {
		return Region{}, b.refuse(a, IllegalAddress, ", which is read-only")
	}
	var r Region
	switch target {
	case ir.Shared:
		r = b.sharedRegion(window, a.addr-window)
	case ir.Local:
		size := int(b.Launch.LocalSize())
		r = regionOf(window, b.Local[a.thread*size:][:size])
	case ir.Param:
		r = regionOf(window, b.Launch.Params)
	default:
		if found, ok := b.Launch.Memory.Resolve(a.addr); ok {
			r = found
		}
		if a.write && r.ReadOnly {
			return Region{}, b.refuse(a, IllegalAddress, ", which is read-only")
		}
	}
	if r.Holds(a.addr, uint64(a.size)) {
		return r, nil
	}
	if target >= ir.Shared {
		return Region{}, b.refuse(a, IllegalAddress, fmt.Sprintf(", outside its %d bytes", r.Size))
	}
	return Region{}, b.refuse(a, IllegalAddress, "")
}

func (b *Block) sharedRegion(window, offset uint64) Region {
	place := offset >> ir.ClusterShift
	start := window + place<<ir.ClusterShift
	switch {
	case place == 0, place == 1 && b.Cluster == nil:
		return regionOf(start, b.Shared)
	case place <= uint64(len(b.Cluster)):
		return regionOf(start, b.Cluster[place-1].Shared)
	}
	return Region{}
}

func (b *Block) refuse(a access, kind FaultKind, why string) error {
	target, shown := a.target(), a.addr
	if target >= ir.Shared {
		shown &= windowMask
	}
	name := [...]string{
		ir.Global: "global", ir.Const: "constant", ir.Shared: "shared", ir.Local: "local", ir.Param: "parameter",
	}[target]
	return &Fault{
		Kind: kind, Thread: b.Thread(a.thread), Address: a.addr,
		Detail: fmt.Sprintf("%d-byte %s at %#x in %s memory%s", a.size, a.verb, shown, name, why),
	}
}

// Bytes returns the memory from the generic address addr to the end of its region: at least one byte.
func (b *Block) Bytes(thread int, addr uint64, write bool) ([]byte, error) {
	r, err := b.Resolve(ir.Generic, thread, addr, 1, write)
	if err != nil {
		return nil, err
	}
	return r.From(addr), nil
}

// Read fills dst from the generic address addr, as a thread sees it. It needs no alignment.
func (b *Block) Read(thread int, addr uint64, dst []byte) error {
	return b.transfer(thread, addr, dst, false)
}

// Write copies src to the generic address addr, as a thread sees it. It needs no alignment.
func (b *Block) Write(thread int, addr uint64, src []byte) error {
	return b.transfer(thread, addr, src, true)
}

func (b *Block) transfer(thread int, addr uint64, buf []byte, write bool) error {
	if b.Touched != nil {
		b.Touched(addr, uint64(len(buf)), write)
	}
	for len(buf) > 0 {
		memory, err := b.Bytes(thread, addr, write)
		if err != nil {
			return err
		}
		dst, src := buf, memory
		if write {
			dst, src = memory, buf
		}
		n := copy(dst, src)
		buf, addr = buf[n:], addr+uint64(n)
	}
	return nil
}
