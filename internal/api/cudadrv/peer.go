package cudadrv

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var peerRows = append(alike(13, "DeviceCanAccessPeer DeviceGetP2PAttribute DeviceGetP2PAtomicCapabilities DeviceGetHostAtomicCapabilities"),
	like("cuCtxRecordEvent", "cudaExecutionCtxRecordEvent"),
	like("cuCtxWaitEvent", "cudaExecutionCtxWaitEvent"),
	entry.Of2("cuCtxEnablePeerAccess", (*Call).enablePeer),
	entry.Of1("cuCtxDisablePeerAccess", (*Call).disablePeer),
	entry.Of5("cuMemcpyPeer", (*Call).memcpyPeer),
	entry.Of6("cuMemcpyPeerAsync", (*Call).memcpyPeerAsync),
)

func (c *Call) withPeer(context cuda.Handle, f func(*cuda.Context) error) error {
	peer, err := cuda.Lookup[*cuda.Context](c.Process, context)
	if err != nil {
		return cuda.InvalidContext
	}
	return f(peer)
}

func (c *Call) enablePeer(context cuda.Handle, flags uint32) error {
	return c.InContext(func(ctx *cuda.Context) error {
		return c.withPeer(context, func(peer *cuda.Context) error { return ctx.EnablePeer(peer, flags) })
	})
}

func (c *Call) disablePeer(context cuda.Handle) error {
	return c.InContext(func(ctx *cuda.Context) error { return c.withPeer(context, ctx.DisablePeer) })
}

func (c *Call) copyPeer(dst cuda.Pointer, to cuda.Handle, src cuda.Pointer, from cuda.Handle, size uint64, stream cuda.Handle, async bool) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		return c.withPeer(to, func(a *cuda.Context) error {
			return c.withPeer(from, func(b *cuda.Context) error {
				return s.CopyPeer(cuda.DeviceSide(dst), a, cuda.DeviceSide(src), b, device.Linear(size), async)
			})
		})
	})
}

func (c *Call) memcpyPeer(dst cuda.Pointer, to cuda.Handle, src cuda.Pointer, from cuda.Handle, size uint64) error {
	return c.copyPeer(dst, to, src, from, size, 0, false)
}

func (c *Call) memcpyPeerAsync(dst cuda.Pointer, to cuda.Handle, src cuda.Pointer, from cuda.Handle, size uint64, stream cuda.Handle) error {
	return c.copyPeer(dst, to, src, from, size, stream, true)
}
