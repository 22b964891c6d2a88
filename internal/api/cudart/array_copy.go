package cudart

import (
	"cmp"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var arrayCopyRows = []row{
	entry.Of1("cudaMemcpy3D", (*Call).memcpy3D),
	entry.Of2("cudaMemcpy3DAsync", (*Call).memcpy3DAsync),
	entry.Of1("cudaMemcpy3DPeer", (*Call).memcpy3DPeer),
	entry.Of2("cudaMemcpy3DPeerAsync", (*Call).memcpy3DPeerAsync),
	entry.Of3("cudaMemset3D", (*Call).memset3D),
	entry.Of4("cudaMemset3DAsync", (*Call).memset3DAsync),
	entry.Of8("cudaMemcpy2DToArray", (*Call).rowsToArray),
	entry.Of9("cudaMemcpy2DToArrayAsync", (*Call).rowsToArrayAsync),
	entry.Of8("cudaMemcpy2DFromArray", (*Call).rowsFromArray),
	entry.Of9("cudaMemcpy2DFromArrayAsync", (*Call).rowsFromArrayAsync),
	entry.Of9("cudaMemcpy2DArrayToArray", (*Call).rowsBetweenArrays),
	entry.Of6("cudaMemcpyToArray", (*Call).bytesToArray),
	entry.Of7("cudaMemcpyToArrayAsync", (*Call).bytesToArrayAsync),
	entry.Of6("cudaMemcpyFromArray", (*Call).bytesFromArray),
	entry.Of7("cudaMemcpyFromArrayAsync", (*Call).bytesFromArrayAsync),
	entry.Of8("cudaMemcpyArrayToArray", (*Call).bytesBetweenArrays),
}

// boxCopy is cudaMemcpy3DParms.
type boxCopy struct {
	src, dst boxSide
	extent   device.Extent
	kind     direction
}

type boxSide struct {
	array  cuda.Handle
	corner cuda.Corner
	pitchedPointer
}

// peerBoxCopy is cudaMemcpy3DPeerParms.
type peerBoxCopy struct {
	src, dst struct {
		boxSide
		ordinal int32
	}
	extent device.Extent
}

// declare marks the spots that a direction puts on the device, as it must each array.
func (d direction) declare(dst, src *cuda.Spot) error {
	dst.Memory.OnDevice, src.Memory.OnDevice = d.toDevice(), d.fromDevice()
	if d > inferred || d != inferred && (dst.Array != 0 && !d.toDevice() || src.Array != 0 && !d.fromDevice()) {
		return cuda.InvalidMemcpyDirection
	}
	return nil
}

// box translates a copy, which counts in an array's elements wherever it has one.
func (c *Call) box(p *boxCopy) (cuda.Box, error) {
	if p == nil {
		return cuda.Box{}, cuda.InvalidValue
	}
	element, err := c.Process.Element(p.dst.array, p.src.array)
	spot := func(s boxSide) cuda.Spot {
		if s.array == 0 {
			return cuda.Spot{Memory: s.side(), Corner: s.corner}
		}
		if s.pointer != 0 {
			err = cuda.InvalidValue
		}
		return cuda.Spot{Array: s.array, Corner: element.Corner(s.corner)}
	}
	dst, src := spot(p.dst), spot(p.src)
	if err := cmp.Or(err, p.kind.declare(&dst, &src)); err != nil {
		return cuda.Box{}, err
	}
	return c.Process.Box(dst, src, element.Extent(p.extent))
}

func (c *Call) copy3D(p *boxCopy, o order) error {
	return c.InStream(o.stream, func(s *cuda.Stream) error {
		b, err := c.box(p)
		if err != nil {
			return err
		}
		return s.Copy(b.Dst, b.Src, b.Extent, o.async)
	})
}

func (c *Call) memcpy3D(p *boxCopy) error { return c.copy3D(p, order{}) }

func (c *Call) memcpy3DAsync(p *boxCopy, stream cuda.Handle) error { return c.copy3D(p, async(stream)) }

func (c *Call) copy3DPeer(p *peerBoxCopy, o order) error {
	if p == nil {
		return cuda.InvalidValue
	}
	return c.withDevices(p.dst.ordinal, p.src.ordinal, func(to, from *cuda.Device) error {
		b, err := c.box(&boxCopy{p.src.boxSide, p.dst.boxSide, p.extent, deviceToDevice})
		if err != nil {
			return err
		}
		return c.InStream(o.stream, func(s *cuda.Stream) error {
			return s.CopyPeer(b.Dst, to.Primary, b.Src, from.Primary, b.Extent, o.async)
		})
	})
}

func (c *Call) memcpy3DPeer(p *peerBoxCopy) error { return c.copy3DPeer(p, order{}) }

func (c *Call) memcpy3DPeerAsync(p *peerBoxCopy, stream cuda.Handle) error {
	return c.copy3DPeer(p, async(stream))
}

func (c *Call) fill3D(p pitchedPointer, value byte, e device.Extent, o order) error {
	if max(e.Height, e.Depth) > 1 && e.Width > p.pitch || e.Depth > 1 && e.Height > p.height {
		return cuda.InvalidValue
	}
	return c.fillBox(p.side(), e, value, o)
}

func (c *Call) memset3D(p pitchedPointer, value byte, e device.Extent) error {
	return c.fill3D(p, value, e, order{})
}

func (c *Call) memset3DAsync(p pitchedPointer, value byte, e device.Extent, stream cuda.Handle) error {
	return c.fill3D(p, value, e, async(stream))
}

func inMemory(p cuda.Pointer, pitch uint64) cuda.Spot { return cuda.Spot{Memory: pitched(p, pitch)} }

func (c *Call) copyArrayRows(dst, src cuda.Spot, width, height uint64, kind direction, o order) error {
	return c.InStream(o.stream, func(s *cuda.Stream) error {
		badKind := kind.declare(&dst, &src)
		b, err := c.Process.Box(dst, src, device.Extent{Width: width, Height: height, Depth: 1})
		if err := cmp.Or(badKind, err); err != nil {
			return err
		}
		return s.Copy(b.Dst, b.Src, b.Extent, o.async)
	})
}

func (c *Call) rowsToArray(dst cuda.Handle, x, y uint64, src cuda.Pointer, pitch, width, height uint64, kind direction) error {
	return c.copyArrayRows(cuda.InArray(dst, x, y), inMemory(src, pitch), width, height, kind, order{})
}

func (c *Call) rowsToArrayAsync(dst cuda.Handle, x, y uint64, src cuda.Pointer, pitch, width, height uint64, kind direction,
	stream cuda.Handle,
) error {
	return c.copyArrayRows(cuda.InArray(dst, x, y), inMemory(src, pitch), width, height, kind, async(stream))
}

func (c *Call) rowsFromArray(dst cuda.Pointer, pitch uint64, src cuda.Handle, x, y, width, height uint64, kind direction) error {
	return c.copyArrayRows(inMemory(dst, pitch), cuda.InArray(src, x, y), width, height, kind, order{})
}

func (c *Call) rowsFromArrayAsync(dst cuda.Pointer, pitch uint64, src cuda.Handle, x, y, width, height uint64, kind direction,
	stream cuda.Handle,
) error {
	return c.copyArrayRows(inMemory(dst, pitch), cuda.InArray(src, x, y), width, height, kind, async(stream))
}

func (c *Call) rowsBetweenArrays(dst cuda.Handle, dstX, dstY uint64, src cuda.Handle, srcX, srcY, width, height uint64, kind direction) error {
	return c.copyArrayRows(cuda.InArray(dst, dstX, dstY), cuda.InArray(src, srcX, srcY), width, height, kind, order{})
}

func (c *Call) copyArrayBytes(dst, src cuda.Spot, size uint64, kind direction, o order) error {
	if err := kind.declare(&dst, &src); err != nil {
		return err
	}
	return c.InStream(o.stream, func(s *cuda.Stream) error { return s.CopyRun(dst, src, size, o.async) })
}

func (c *Call) bytesToArray(dst cuda.Handle, x, y uint64, src cuda.Pointer, size uint64, kind direction) error {
	return c.copyArrayBytes(cuda.InArray(dst, x, y), inMemory(src, 0), size, kind, order{})
}

func (c *Call) bytesToArrayAsync(dst cuda.Handle, x, y uint64, src cuda.Pointer, size uint64, kind direction, stream cuda.Handle) error {
	return c.copyArrayBytes(cuda.InArray(dst, x, y), inMemory(src, 0), size, kind, async(stream))
}

func (c *Call) bytesFromArray(dst cuda.Pointer, src cuda.Handle, x, y, size uint64, kind direction) error {
	return c.copyArrayBytes(inMemory(dst, 0), cuda.InArray(src, x, y), size, kind, order{})
}

func (c *Call) bytesFromArrayAsync(dst cuda.Pointer, src cuda.Handle, x, y, size uint64, kind direction, stream cuda.Handle) error {
	return c.copyArrayBytes(inMemory(dst, 0), cuda.InArray(src, x, y), size, kind, async(stream))
}

func (c *Call) bytesBetweenArrays(dst cuda.Handle, dstX, dstY uint64, src cuda.Handle, srcX, srcY, size uint64, kind direction) error {
	return c.copyArrayBytes(cuda.InArray(dst, dstX, dstY), cuda.InArray(src, srcX, srcY), size, kind, order{})
}
