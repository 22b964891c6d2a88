package cudart

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var copyRows = []row{
	entry.Of4("cudaMemcpy", (*Call).memcpy),
	entry.Of5("cudaMemcpyAsync", (*Call).memcpyAsync),
	entry.Of7("cudaMemcpy2D", (*Call).memcpy2D),
	entry.Of8("cudaMemcpy2DAsync", (*Call).memcpy2DAsync),
	entry.Of5("cudaMemcpyToSymbol", (*Call).memcpyToSymbol),
	entry.Of6("cudaMemcpyToSymbolAsync", (*Call).memcpyToSymbolAsync),
	entry.Of5("cudaMemcpyFromSymbol", (*Call).memcpyFromSymbol),
	entry.Of6("cudaMemcpyFromSymbolAsync", (*Call).memcpyFromSymbolAsync),
	entry.Of3("cudaMemset", (*Call).memset),
	entry.Of4("cudaMemsetAsync", (*Call).memsetAsync),
	entry.Of5("cudaMemset2D", (*Call).memset2D),
	entry.Of6("cudaMemset2DAsync", (*Call).memset2DAsync),
}

// direction is cudaMemcpyKind.
type direction uint32

const (
	hostToHost direction = iota
	hostToDevice
	deviceToHost
	deviceToDevice
	inferred
)

func (d direction) toDevice() bool   { return d == hostToDevice || d == deviceToDevice }
func (d direction) fromDevice() bool { return d == deviceToHost || d == deviceToDevice }

// order says where a copy or a fill goes, and whether the call is one of the asynchronous ones.
type order struct {
	stream cuda.Handle
	async  bool
}

func async(stream cuda.Handle) order { return order{stream, true} }

// rows returns the extent of a two-dimensional box, if it fits each pitch.
func rows(width, height uint64, pitches ...uint64) (device.Extent, error) {
	for _, pitch := range pitches {
		if width > pitch && height > 0 || pitch > cuda.MaxPitch && height > 1 {
			return device.Extent{}, cuda.InvalidPitchValue
		}
	}
	return device.Extent{Width: width, Height: height, Depth: 1}, nil
}

func (c *Call) copyBox(dst, src cuda.Side, extent device.Extent, kind direction, o order) error {
	if kind > inferred {
		return cuda.InvalidMemcpyDirection
	}
	dst.OnDevice, src.OnDevice = kind.toDevice(), kind.fromDevice()
	return c.InStream(o.stream, func(s *cuda.Stream) error { return s.Copy(dst, src, extent, o.async) })
}

func (c *Call) copyBytes(dst, src cuda.Pointer, size uint64, kind direction, o order) error {
	return c.copyBox(cuda.Side{Pointer: dst}, cuda.Side{Pointer: src}, device.Linear(size), kind, o)
}

func (c *Call) memcpy(dst, src cuda.Pointer, size uint64, kind direction) error {
	return c.copyBytes(dst, src, size, kind, order{})
}

func (c *Call) memcpyAsync(dst, src cuda.Pointer, size uint64, kind direction, stream cuda.Handle) error {
	return c.copyBytes(dst, src, size, kind, async(stream))
}

func (c *Call) copyRows(dst, src cuda.Side, width, height uint64, kind direction, o order) error {
	extent, err := rows(width, height, dst.Pitch, src.Pitch)
	if err != nil {
		return err
	}
	return c.copyBox(dst, src, extent, kind, o)
}

func pitched(p cuda.Pointer, pitch uint64) cuda.Side { return cuda.Side{Pointer: p, Pitch: pitch} }

func (c *Call) memcpy2D(dst cuda.Pointer, dstPitch uint64, src cuda.Pointer, srcPitch, width, height uint64, kind direction) error {
	return c.copyRows(pitched(dst, dstPitch), pitched(src, srcPitch), width, height, kind, order{})
}

func (c *Call) memcpy2DAsync(dst cuda.Pointer, dstPitch uint64, src cuda.Pointer, srcPitch, width, height uint64,
	kind direction, stream cuda.Handle,
) error {
	return c.copyRows(pitched(dst, dstPitch), pitched(src, srcPitch), width, height, kind, async(stream))
}

// inSymbol returns the address of a range of a variable. declared says that the copy's direction puts it on the device.
func (c *Call) inSymbol(symbol cuda.Pointer, offset, size uint64, kind direction, declared bool) (cuda.Pointer, error) {
	v, err := c.variable(symbol)
	switch {
	case err != nil:
		return 0, err
	case !declared && kind != inferred:
		return 0, cuda.InvalidMemcpyDirection
	case offset > v.Size || size > v.Size-offset:
		c.Process.BadTransfer(cuda.Pointer(v.Addr+offset), size)
		return 0, cuda.InvalidValue
	}
	return cuda.Pointer(v.Addr + offset), nil
}

func (c *Call) copyToSymbol(symbol, src cuda.Pointer, size, offset uint64, kind direction, o order) error {
	dst, err := c.inSymbol(symbol, offset, size, kind, kind.toDevice())
	if err != nil {
		return err
	}
	return c.copyBytes(dst, src, size, kind, o)
}

func (c *Call) memcpyToSymbol(symbol, src cuda.Pointer, size, offset uint64, kind direction) error {
	return c.copyToSymbol(symbol, src, size, offset, kind, order{})
}

func (c *Call) memcpyToSymbolAsync(symbol, src cuda.Pointer, size, offset uint64, kind direction, stream cuda.Handle) error {
	return c.copyToSymbol(symbol, src, size, offset, kind, async(stream))
}

func (c *Call) copyFromSymbol(dst, symbol cuda.Pointer, size, offset uint64, kind direction, o order) error {
	src, err := c.inSymbol(symbol, offset, size, kind, kind.fromDevice())
	if err != nil {
		return err
	}
	return c.copyBytes(dst, src, size, kind, o)
}

func (c *Call) memcpyFromSymbol(dst, symbol cuda.Pointer, size, offset uint64, kind direction) error {
	return c.copyFromSymbol(dst, symbol, size, offset, kind, order{})
}

func (c *Call) memcpyFromSymbolAsync(dst, symbol cuda.Pointer, size, offset uint64, kind direction, stream cuda.Handle) error {
	return c.copyFromSymbol(dst, symbol, size, offset, kind, async(stream))
}

func (c *Call) fillBox(dst cuda.Side, extent device.Extent, value byte, o order) error {
	return c.InStream(o.stream, func(s *cuda.Stream) error { return s.Fill(dst, extent, []byte{value}, o.async) })
}

func (c *Call) memset(dst cuda.Pointer, value byte, size uint64) error {
	return c.fillBox(cuda.Side{Pointer: dst}, device.Linear(size), value, order{})
}

func (c *Call) memsetAsync(dst cuda.Pointer, value byte, size uint64, stream cuda.Handle) error {
	return c.fillBox(cuda.Side{Pointer: dst}, device.Linear(size), value, async(stream))
}

func (c *Call) fillRows(dst cuda.Side, value byte, width, height uint64, o order) error {
	if height > 1 && width > dst.Pitch {
		return cuda.InvalidValue
	}
	return c.fillBox(dst, device.Extent{Width: width, Height: height, Depth: 1}, value, o)
}

func (c *Call) memset2D(dst cuda.Pointer, pitch uint64, value byte, width, height uint64) error {
	return c.fillRows(pitched(dst, pitch), value, width, height, order{})
}

func (c *Call) memset2DAsync(dst cuda.Pointer, pitch uint64, value byte, width, height uint64, stream cuda.Handle) error {
	return c.fillRows(pitched(dst, pitch), value, width, height, async(stream))
}
