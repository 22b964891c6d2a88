package cudart

import (
	"cmp"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var peerRows = []row{
	entry.Of3("cudaDeviceCanAccessPeer", (*Call).canAccessPeer),
	entry.Of2("cudaDeviceEnablePeerAccess", (*Call).enablePeer),
	entry.Of1("cudaDeviceDisablePeerAccess", (*Call).disablePeer),
	entry.Of4("cudaDeviceGetP2PAttribute", (*Call).linkAttribute),
	entry.Of5("cudaDeviceGetP2PAtomicCapabilities", (*Call).linkAtomics),
	entry.Of4("cudaDeviceGetHostAtomicCapabilities", (*Call).hostAtomics),
	entry.Of5("cudaMemcpyPeer", (*Call).memcpyPeer),
	entry.Of6("cudaMemcpyPeerAsync", (*Call).memcpyPeerAsync),
}

func (c *Call) withDevices(first, second int32, f func(a, b *cuda.Device) error) error {
	return c.withDevice(first, func(a *cuda.Device) error {
		return c.withDevice(second, func(b *cuda.Device) error { return f(a, b) })
	})
}

func (c *Call) canAccessPeer(out *int32, ordinal, peer int32) error {
	return c.withDevices(ordinal, peer, func(a, b *cuda.Device) error { return cuda.Answer(out, cuda.Flag(a != b), nil) })
}

func (c *Call) enablePeer(peer int32, flags uint32) error {
	return c.withDevice(peer, func(d *cuda.Device) error {
		return c.InContext(func(ctx *cuda.Context) error { return ctx.EnablePeer(d.Primary, flags) })
	})
}

func (c *Call) disablePeer(peer int32) error {
	return c.withDevice(peer, func(d *cuda.Device) error {
		return c.InContext(func(ctx *cuda.Context) error { return ctx.DisablePeer(d.Primary) })
	})
}

func (c *Call) checkLink(src, dst int32) error {
	return c.withDevices(src, dst, func(a, b *cuda.Device) error {
		if a == b {
			return cuda.InvalidDevice
		}
		return nil
	})
}

// All devices share one memory, so every link is the best, and can do everything.
func (c *Call) linkAttribute(out *int32, id uint32, src, dst int32) error {
	const rank, partialAtomics = 1, 5
	return cuda.Answer(out, cuda.Flag(id != rank && id != partialAtomics), cmp.Or(c.checkLink(src, dst), upTo(id-rank, partialAtomics-rank)))
}

// atomicCapabilities has a cudaAtomicOperationCapability for each cudaAtomicOperation: the forms that PTX has.
func atomicCapabilities() []uint32 {
	const (
		signed = 1 << iota
		unsigned
		reduction
		bits32
		bits64
		bits128
		vector
		integer  = signed | unsigned | reduction | bits32 | bits64
		wrapping = unsigned | reduction | bits32
		exchange = signed | unsigned | bits32 | bits64 | bits128
	)
	return []uint32{
		integer, integer, integer, wrapping, wrapping, integer, integer, integer, exchange, exchange,
		signed | reduction | bits32 | bits64 | vector, 0, 0,
	}
}

func answerAtomics(out, operations *uint32, count uint32, capabilities []uint32) error {
	answers, badOut := array(out, uint64(count))
	asked, badOperations := array(operations, uint64(count))
	if badOut != nil || badOperations != nil || count == 0 {
		return cuda.InvalidValue
	}
	for i, operation := range asked {
		if int(operation) >= len(capabilities) {
			return cuda.InvalidValue
		}
		answers[i] = capabilities[operation]
	}
	return nil
}

func (c *Call) linkAtomics(out, operations *uint32, count uint32, src, dst int32) error {
	if err := c.checkLink(src, dst); err != nil {
		return err
	}
	return answerAtomics(out, operations, count, atomicCapabilities())
}

// As cudaDevAttrHostNativeAtomicSupported says, none is promised.
func (c *Call) hostAtomics(out, operations *uint32, count uint32, ordinal int32) error {
	return c.withDevice(ordinal, func(*cuda.Device) error {
		return answerAtomics(out, operations, count, make([]uint32, len(atomicCapabilities())))
	})
}

func (c *Call) copyPeer(dst cuda.Pointer, to int32, src cuda.Pointer, from int32, size uint64, o order) error {
	return c.withDevices(to, from, func(a, b *cuda.Device) error {
		return c.InStream(o.stream, func(s *cuda.Stream) error {
			return s.CopyPeer(cuda.DeviceSide(dst), a.Primary, cuda.DeviceSide(src), b.Primary, device.Linear(size), o.async)
		})
	})
}

func (c *Call) memcpyPeer(dst cuda.Pointer, to int32, src cuda.Pointer, from int32, size uint64) error {
	return c.copyPeer(dst, to, src, from, size, order{})
}

func (c *Call) memcpyPeerAsync(dst cuda.Pointer, to int32, src cuda.Pointer, from int32, size uint64, stream cuda.Handle) error {
	return c.copyPeer(dst, to, src, from, size, async(stream))
}
