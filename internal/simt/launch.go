// Package simt holds what the engines share: a launch, the state of a thread block, and the interface through which
// the device runs blocks on either engine.
package simt

import (
	"sync/atomic"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// WarpSize is the number of lanes in a warp.
const WarpSize = 32

// Dim3 is a size or an index in three dimensions.
type Dim3 struct{ X, Y, Z uint32 }

// Count returns the number of elements in a box of size d.
func (d Dim3) Count() uint64 { return uint64(d.X) * uint64(d.Y) * uint64(d.Z) }

// At returns the index of element n in a box of size d, with X varying fastest.
func (d Dim3) At(n uint64) Dim3 {
	row := n / uint64(d.X)
	return Dim3{uint32(n % uint64(d.X)), uint32(row % uint64(d.Y)), uint32(row / uint64(d.Y))}
}

// Region is a range of addresses backed by contiguous host memory.
type Region struct {
	Start, Size uint64
	Host        unsafe.Pointer // of Start
	ReadOnly    bool
}

// Memory is the device's address space, as kernels see it.
type Memory interface {
	// Resolve returns the longest region around addr that a kernel may touch.
	// An engine may keep using it until the launch ends. It is safe for concurrent use, and takes no lock.
	Resolve(addr uint64) (Region, bool)
}

// Sizes is a Memory that also knows its allocations.
type Sizes interface {
	// SizeFrom returns the bytes from addr to the end of its allocation, or 0.
	SizeFrom(addr uint64) uint64
}

// Launch is one run of a kernel over a grid. Only Stop changes once it has begun.
// Once it is over, the device may use it again for a launch with another ID.
type Launch struct {
	Kernel          *ir.Func
	Grid, Block     Dim3
	Cluster         Dim3 // in blocks; {1, 1, 1} without clusters
	ExplicitCluster bool
	DynamicShared   uint32 // bytes
	StackSize       uint32 // bytes for each thread, if Kernel.Stack
	SMCount         uint32
	ID              uint32
	Workspace       uint64 // the address of a cooperative launch's grid workspace
	Params          []byte
	Symbols         []uint64 // the addresses that ir.Symbol reads
	Memory          Memory
	Services        Services

	// Stop, once nonzero, asks every slot to return Stopped soon, even from an endless loop.
	Stop atomic.Uint32
}

// Warps returns the number of warps in each block.
func (l *Launch) Warps() int { return int(l.Block.Count()+WarpSize-1) / WarpSize }

// SharedSize returns the bytes of shared memory in each block.
func (l *Launch) SharedSize() uint32 { return l.Kernel.SharedSize + l.DynamicShared }

// LocalSize returns the bytes of local memory of each thread, a multiple of 16.
func (l *Launch) LocalSize() uint32 {
	size := l.Kernel.LocalSize
	if l.Kernel.Stack {
		size += l.StackSize
	}
	return (size + 15) &^ 15
}

// Constant returns a special value that is the same throughout the launch: one from ir.BlockDimX on.
func (l *Launch) Constant(kind ir.SpecialKind) uint32 { return l.Constants()[kind] }

// Constants returns all of those, by kind.
func (l *Launch) Constants() [ir.SpecialCount]uint32 {
	var explicit uint32
	if l.ExplicitCluster {
		explicit = 1
	}
	return [ir.SpecialCount]uint32{
		ir.BlockDimX: l.Block.X, ir.BlockDimY: l.Block.Y, ir.BlockDimZ: l.Block.Z,
		ir.GridDimX: l.Grid.X, ir.GridDimY: l.Grid.Y, ir.GridDimZ: l.Grid.Z,
		ir.ClusterDimX: l.Cluster.X, ir.ClusterDimY: l.Cluster.Y, ir.ClusterDimZ: l.Cluster.Z,
		ir.ExplicitCluster: explicit, ir.DynamicShared: l.DynamicShared, ir.LocalLimit: l.LocalSize(),
		ir.SMCount: l.SMCount, ir.GridID: l.ID,
		ir.WorkspaceLow: uint32(l.Workspace), ir.WorkspaceHigh: uint32(l.Workspace >> 32),
	}
}
