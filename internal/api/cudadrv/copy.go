package cudadrv

import (
	"encoding/binary"
	"math/bits"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var copyRows = []row{
	entry.Of3("cuMemcpy", copier(unifiedMemory, unifiedMemory).now),
	entry.Of4("cuMemcpyAsync", copier(unifiedMemory, unifiedMemory).async),
	entry.Of3("cuMemcpyHtoD_v2", copier(deviceMemory, hostMemory).now),
	entry.Of4("cuMemcpyHtoDAsync_v2", copier(deviceMemory, hostMemory).async),
	entry.Of3("cuMemcpyDtoH_v2", copier(hostMemory, deviceMemory).now),
	entry.Of4("cuMemcpyDtoHAsync_v2", copier(hostMemory, deviceMemory).async),
	entry.Of3("cuMemcpyDtoD_v2", copier(deviceMemory, deviceMemory).now),
	entry.Of4("cuMemcpyDtoDAsync_v2", copier(deviceMemory, deviceMemory).async),
	entry.Of3("cuMemsetD8_v2", filler(1).now),
	entry.Of3("cuMemsetD16_v2", filler(2).now),
	entry.Of3("cuMemsetD32_v2", filler(4).now),
	entry.Of4("cuMemsetD8Async", filler(1).async),
	entry.Of4("cuMemsetD16Async", filler(2).async),
	entry.Of4("cuMemsetD32Async", filler(4).async),
	entry.Of5("cuMemsetD2D8_v2", filler(1).rowsNow),
	entry.Of5("cuMemsetD2D16_v2", filler(2).rowsNow),
	entry.Of5("cuMemsetD2D32_v2", filler(4).rowsNow),
	entry.Of6("cuMemsetD2D8Async", filler(1).rowsAsync),
	entry.Of6("cuMemsetD2D16Async", filler(2).rowsAsync),
	entry.Of6("cuMemsetD2D32Async", filler(4).rowsAsync),
}

// memoryType is CUmemorytype.
type memoryType uint32

const (
	hostMemory memoryType = 1 + iota
	deviceMemory
	arrayMemory
	unifiedMemory
)

// linearCopier copies bytes between two types of memory.
type linearCopier struct{ to, from memoryType }

func copier(to, from memoryType) linearCopier { return linearCopier{to, from} }

func (l linearCopier) now(c *Call, dst, src cuda.Pointer, size uint64) error {
	return l.copy(c, dst, src, size, 0, false)
}

func (l linearCopier) async(c *Call, dst, src cuda.Pointer, size uint64, stream cuda.Handle) error {
	return l.copy(c, dst, src, size, stream, true)
}

func (l linearCopier) copy(c *Call, dst, src cuda.Pointer, size uint64, stream cuda.Handle, async bool) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		return s.Copy(cuda.Side{Pointer: dst, OnDevice: l.to == deviceMemory}, cuda.Side{Pointer: src, OnDevice: l.from == deviceMemory},
			device.Linear(size), async)
	})
}

// filler sets elements of its size in bytes. A narrower value takes a whole register, of which it uses the low bytes.
type filler uint64

func (f filler) now(c *Call, dst cuda.Pointer, value uint32, count uint64) error {
	return f.rowsNow(c, dst, 0, value, count, 1)
}

func (f filler) async(c *Call, dst cuda.Pointer, value uint32, count uint64, stream cuda.Handle) error {
	return f.rowsAsync(c, dst, 0, value, count, 1, stream)
}

func (f filler) rowsNow(c *Call, dst cuda.Pointer, pitch uint64, value uint32, count, height uint64) error {
	return f.fill(c, cuda.Side{Pointer: dst, Pitch: pitch}, value, count, height, 0, false)
}

func (f filler) rowsAsync(c *Call, dst cuda.Pointer, pitch uint64, value uint32, count, height uint64, stream cuda.Handle) error {
	return f.fill(c, cuda.Side{Pointer: dst, Pitch: pitch}, value, count, height, stream, true)
}

func (f filler) fill(c *Call, dst cuda.Side, value uint32, count, height uint64, stream cuda.Handle, async bool) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		size := uint64(f)
		overflow, width := bits.Mul64(count, size)
		if overflow != 0 || uint64(dst.Pointer)%size != 0 || height > 1 && (dst.Pitch%size != 0 || width > dst.Pitch) {
			return cuda.InvalidValue
		}
		pattern := binary.LittleEndian.AppendUint32(nil, value)[:size]
		return s.Fill(dst, device.Extent{Width: width, Height: height, Depth: 1}, pattern, async)
	})
}
