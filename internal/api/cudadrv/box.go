package cudadrv

import (
	"cmp"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var boxRows = []row{
	entry.Of1("cuMemcpy2D_v2", (*Call).memcpy2D).Also("cuMemcpy2DUnaligned_v2"),
	entry.Of2("cuMemcpy2DAsync_v2", (*Call).memcpy2DAsync),
	entry.Of1("cuMemcpy3D_v2", (*Call).memcpy3D),
	entry.Of2("cuMemcpy3DAsync_v2", (*Call).memcpy3DAsync),
	entry.Of1("cuMemcpy3DPeer", (*Call).memcpy3DPeer),
	entry.Of2("cuMemcpy3DPeerAsync", (*Call).memcpy3DPeerAsync),
	entry.Of4("cuMemcpyHtoA_v2", hostMemory.toArray),
	entry.Of5("cuMemcpyHtoAAsync_v2", (*Call).toArrayAsync),
	entry.Of4("cuMemcpyDtoA_v2", deviceMemory.toArray),
	entry.Of4("cuMemcpyAtoH_v2", hostMemory.fromArray),
	entry.Of5("cuMemcpyAtoHAsync_v2", (*Call).fromArrayAsync),
	entry.Of4("cuMemcpyAtoD_v2", deviceMemory.fromArray),
	entry.Of5("cuMemcpyAtoA_v2", (*Call).betweenArrays),
}

// boxCopy is CUDA_MEMCPY3D, or CUDA_MEMCPY3D_PEER.
type boxCopy struct {
	src, dst boxSide
	extent   device.Extent
}

type boxSide struct {
	x, y, z          uint64
	_                uint64 // the level of detail, which must be 0
	kind             memoryType
	onHost, onDevice cuda.Pointer
	array, context   cuda.Handle
	pitch, height    uint64
}

// rectangleCopy is CUDA_MEMCPY2D.
type rectangleCopy struct {
	src, dst      rectangleSide
	width, height uint64
}

type rectangleSide struct {
	x, y             uint64
	kind             memoryType
	onHost, onDevice cuda.Pointer
	array            cuda.Handle
	pitch            uint64
}

func (r *rectangleCopy) box() *boxCopy {
	if r == nil {
		return nil
	}
	side := func(s rectangleSide) boxSide {
		return boxSide{x: s.x, y: s.y, kind: s.kind, onHost: s.onHost, onDevice: s.onDevice, array: s.array, pitch: s.pitch}
	}
	return &boxCopy{side(r.src), side(r.dst), device.Extent{Width: r.width, Height: r.height, Depth: 1}}
}

func (t memoryType) spot(p cuda.Pointer) cuda.Spot {
	return cuda.Spot{Memory: cuda.Side{Pointer: p, OnDevice: t == deviceMemory}}
}

func (s *boxSide) spot() (spot cuda.Spot, err error) {
	switch s.kind {
	case hostMemory:
		spot = s.kind.spot(s.onHost)
	case deviceMemory, unifiedMemory:
		spot = s.kind.spot(s.onDevice)
	case arrayMemory:
		spot = cuda.InArray(s.array, 0, 0)
	default:
		err = cuda.InvalidValue
	}
	spot.Corner = cuda.Corner{X: s.x, Y: s.y, Z: s.z}
	spot.Memory.Pitch, spot.Memory.SlicePitch = s.pitch, s.pitch*s.height
	return spot, err
}

func (p *boxCopy) translate(process *cuda.Process) (cuda.Box, error) {
	if p == nil {
		return cuda.Box{}, cuda.InvalidValue
	}
	dst, badDst := p.dst.spot()
	src, badSrc := p.src.spot()
	if err := cmp.Or(badDst, badSrc); err != nil {
		return cuda.Box{}, err
	}
	return process.Box(dst, src, p.extent)
}

func (c *Call) copyBox(p *boxCopy, stream cuda.Handle, async bool) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		b, err := p.translate(c.Process)
		if err != nil {
			return err
		}
		return s.Copy(b.Dst, b.Src, b.Extent, async)
	})
}

func (c *Call) memcpy2D(r *rectangleCopy) error { return c.copyBox(r.box(), 0, false) }

func (c *Call) memcpy2DAsync(r *rectangleCopy, stream cuda.Handle) error {
	return c.copyBox(r.box(), stream, true)
}

func (c *Call) memcpy3D(p *boxCopy) error { return c.copyBox(p, 0, false) }

func (c *Call) memcpy3DAsync(p *boxCopy, stream cuda.Handle) error { return c.copyBox(p, stream, true) }

func (c *Call) copyPeerBox(p *boxCopy, stream cuda.Handle, async bool) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		b, err := p.translate(c.Process)
		if err != nil {
			return err
		}
		return c.withPeer(cmp.Or(p.dst.context, s.Context.Handle), func(to *cuda.Context) error {
			return c.withPeer(cmp.Or(p.src.context, s.Context.Handle), func(from *cuda.Context) error {
				return s.CopyPeer(b.Dst, to, b.Src, from, b.Extent, async)
			})
		})
	})
}

func (c *Call) memcpy3DPeer(p *boxCopy) error { return c.copyPeerBox(p, 0, false) }

func (c *Call) memcpy3DPeerAsync(p *boxCopy, stream cuda.Handle) error {
	return c.copyPeerBox(p, stream, true)
}

func (c *Call) copyRun(dst, src cuda.Spot, size uint64, stream cuda.Handle, async bool) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return s.CopyRun(dst, src, size, async) })
}

func (t memoryType) toArray(c *Call, dst cuda.Handle, offset uint64, src cuda.Pointer, size uint64) error {
	return c.copyRun(cuda.InArray(dst, offset, 0), t.spot(src), size, 0, false)
}

func (t memoryType) fromArray(c *Call, dst cuda.Pointer, src cuda.Handle, offset, size uint64) error {
	return c.copyRun(t.spot(dst), cuda.InArray(src, offset, 0), size, 0, false)
}

func (c *Call) toArrayAsync(dst cuda.Handle, offset uint64, src cuda.Pointer, size uint64, stream cuda.Handle) error {
	return c.copyRun(cuda.InArray(dst, offset, 0), hostMemory.spot(src), size, stream, true)
}

func (c *Call) fromArrayAsync(dst cuda.Pointer, src cuda.Handle, offset, size uint64, stream cuda.Handle) error {
	return c.copyRun(hostMemory.spot(dst), cuda.InArray(src, offset, 0), size, stream, true)
}

func (c *Call) betweenArrays(dst cuda.Handle, dstOffset uint64, src cuda.Handle, srcOffset, size uint64) error {
	return c.copyRun(cuda.InArray(dst, dstOffset, 0), cuda.InArray(src, srcOffset, 0), size, 0, false)
}
