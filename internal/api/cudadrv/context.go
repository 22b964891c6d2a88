package cudadrv

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var contextRows = []row{
	entry.Of2("cuDevicePrimaryCtxRetain", (*Call).primaryRetain),
	entry.Of1("cuDevicePrimaryCtxRelease", (*Call).primaryRelease).Also("cuDevicePrimaryCtxRelease_v2"),
	entry.Of1("cuDevicePrimaryCtxReset", (*Call).primaryReset).Also("cuDevicePrimaryCtxReset_v2"),
	entry.Of2("cuDevicePrimaryCtxSetFlags", (*Call).primarySetFlags).Also("cuDevicePrimaryCtxSetFlags_v2"),
	entry.Of3("cuDevicePrimaryCtxGetState", (*Call).primaryGetState),
	entry.Of3("cuCtxCreate_v2", (*Call).ctxCreate),
	entry.Of5("cuCtxCreate_v3", (*Call).ctxCreateWithAffinity),
	entry.Of4("cuCtxCreate_v4", (*Call).ctxCreateWithParams),
	entry.Of1("cuCtxDestroy", (*Call).ctxDestroy).Also("cuCtxDestroy_v2"),
	entry.Of2("cuCtxAttach", (*Call).ctxAttach),
	entry.Of1("cuCtxDetach", (*Call).ctxDetach),
	entry.Of1("cuCtxPushCurrent", (*Call).ctxPushCurrent).Also("cuCtxPushCurrent_v2"),
	entry.Of1("cuCtxPopCurrent", (*Call).ctxPopCurrent).Also("cuCtxPopCurrent_v2"),
	entry.Of1("cuCtxSetCurrent", (*Call).ctxSetCurrent),
	entry.Of1("cuCtxGetCurrent", (*Call).ctxGetCurrent),
	entry.Of1("cuCtxGetDevice", (*Call).ctxGetDevice),
	entry.Of2("cuCtxGetDevice_v2", (*Call).ctxGetDeviceOf),
	entry.Of2("cuCtxGetId", (*Call).ctxGetID),
	entry.Of2("cuCtxGetApiVersion", (*Call).ctxGetAPIVersion),
	entry.Of1("cuCtxGetFlags", (*Call).ctxGetFlags),
	like("cuCtxSetFlags", "cudaSetDeviceFlags"),
	entry.Of0("cuCtxSynchronize", (*Call).ctxSynchronize),
	entry.Of1("cuCtxSynchronize_v2", (*Call).ctxSynchronizeOf),
	like("cuCtxGetLimit", "cudaDeviceGetLimit"),
	like("cuCtxSetLimit", "cudaDeviceSetLimit"),
	like("cuCtxGetCacheConfig", "cudaDeviceGetCacheConfig"),
	like("cuCtxSetCacheConfig", "cudaDeviceSetCacheConfig"),
	like("cuCtxGetSharedMemConfig", "cudaDeviceGetSharedMemConfig"),
	like("cuCtxSetSharedMemConfig", "cudaDeviceSetSharedMemConfig"),
	like("cuCtxGetStreamPriorityRange", "cudaDeviceGetStreamPriorityRange"),
	like("cuCtxResetPersistingL2Cache", "cudaCtxResetPersistingL2Cache"),
}

// withContext runs f with a CUcontext, of which null means the current one. A sticky error does not prevent it.
func (c *Call) withContext(handle cuda.Handle, f func(*cuda.Context) error) error {
	stale := cuda.InvalidContext
	if handle == 0 && c.Current != nil {
		handle, stale = c.Current.Handle, cuda.ContextIsDestroyed
	}
	ctx, err := cuda.Lookup[*cuda.Context](c.Process, handle)
	if err != nil || ctx.Destroyed() {
		return stale
	}
	return f(ctx)
}

// withGivenContext is withContext where null means nothing.
func (c *Call) withGivenContext(handle cuda.Handle, f func(*cuda.Context) error) error {
	if handle == 0 {
		return cuda.InvalidValue
	}
	return c.withContext(handle, f)
}

func (c *Call) primaryRetain(out *cuda.Handle, ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		if out != nil {
			d.Primary.Retain()
		}
		return cuda.Answer(out, d.Primary.Handle, nil)
	})
}

func (c *Call) primaryRelease(ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error { return d.Primary.Relinquish() })
}

func (c *Call) primaryReset(ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		d.Primary.Reset()
		return nil
	})
}

func (c *Call) primarySetFlags(ordinal int32, flags uint32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error { return d.Primary.SetFlags(flags) })
}

func (c *Call) primaryGetState(ordinal int32, flags *uint32, active *int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		return cuda.Answer(flags, d.Primary.Options().Flags, cuda.Answer(active, cuda.Flag(d.Primary.Active()), nil))
	})
}

func (c *Call) ctxCreate(out *cuda.Handle, flags uint32, ordinal int32) error {
	if out == nil {
		return cuda.InvalidValue
	}
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		ctx, err := d.CreateContext(flags)
		if err == nil {
			c.Push(ctx)
			*out = ctx.Handle
		}
		return err
	})
}

func (c *Call) ctxCreateWithAffinity(out *cuda.Handle, affinities cuda.Pointer, count int32, flags uint32, ordinal int32) error {
	return c.ctxCreateWithParams(out, &createParams{affinities: affinities, affinityCount: count}, flags, ordinal)
}

// createParams is CUctxCreateParams.
type createParams struct {
	affinities    cuda.Pointer
	affinityCount int32
	graphics      cuda.Pointer
}

func (c *Call) ctxCreateWithParams(out *cuda.Handle, params *createParams, flags uint32, ordinal int32) error {
	switch {
	case params == nil:
	case params.graphics != 0:
		return c.Process.Unsupported("a context that is shared with a graphics API")
	case params.affinities != 0 && params.affinityCount > 0:
		return cuda.UnsupportedExecAffinity
	}
	return c.ctxCreate(out, flags, ordinal)
}

func (c *Call) ctxDestroy(handle cuda.Handle) error { return c.withGivenContext(handle, c.destroy) }

func (c *Call) destroy(ctx *cuda.Context) error {
	err := ctx.Destroy()
	if err == nil && c.Current == ctx {
		c.Pop()
	}
	return err
}

func (c *Call) ctxAttach(out *cuda.Handle, flags uint32) error {
	if out == nil || flags != 0 {
		return cuda.InvalidValue
	}
	return c.withContext(0, func(ctx *cuda.Context) error {
		ctx.Retain()
		return cuda.Answer(out, ctx.Handle, nil)
	})
}

// ctxDetach drops a reference that ctxAttach added, or else the one that a created context starts with.
func (c *Call) ctxDetach(handle cuda.Handle) error {
	return c.withGivenContext(handle, func(ctx *cuda.Context) error {
		switch {
		case ctx != c.Current:
			return cuda.InvalidContext
		case ctx.Relinquish() == nil:
			return nil
		}
		return c.destroy(ctx)
	})
}

func (c *Call) ctxPushCurrent(handle cuda.Handle) error {
	return c.withGivenContext(handle, func(ctx *cuda.Context) error {
		c.Push(ctx)
		return nil
	})
}

func (c *Call) ctxPopCurrent(out *cuda.Handle) error {
	ctx := c.Pop()
	if ctx == nil {
		return cuda.InvalidContext
	}
	cuda.Optional(out, ctx.Handle)
	return nil
}

func (c *Call) ctxSetCurrent(handle cuda.Handle) error {
	if handle == 0 {
		c.Pop()
		return nil
	}
	return c.withContext(handle, func(ctx *cuda.Context) error {
		c.Current = ctx
		return nil
	})
}

func (c *Call) ctxGetCurrent(out *cuda.Handle) error {
	if c.Current == nil {
		return cuda.Answer(out, 0, nil)
	}
	return cuda.Answer(out, c.Current.Handle, nil)
}

func (c *Call) ctxGetDevice(out *int32) error { return c.ctxGetDeviceOf(out, 0) }

// ifContext returns null for what was never a context. Bindings from before CUDA 13, such as Numba's, prefer any _v2
// that they find, and call it without the argument that it added.
func (c *Call) ifContext(handle cuda.Handle) cuda.Handle {
	if _, err := cuda.Lookup[*cuda.Context](c.Process, handle); err != nil {
		return 0
	}
	return handle
}

func (c *Call) ctxGetDeviceOf(out *int32, handle cuda.Handle) error {
	return c.withContext(c.ifContext(handle), func(ctx *cuda.Context) error { return cuda.Answer(out, int32(ctx.Device.Ordinal()), nil) })
}

// No handle is given out twice, so it serves as the identity.
func (c *Call) ctxGetID(handle cuda.Handle, out *cuda.Handle) error {
	return c.withContext(handle, func(ctx *cuda.Context) error { return cuda.Answer(out, ctx.Handle, nil) })
}

func (c *Call) ctxGetAPIVersion(handle cuda.Handle, out *uint32) error {
	const wideAddresses = 3020 // the version whose ABI every context has
	return c.withContext(handle, func(*cuda.Context) error { return cuda.Answer(out, wideAddresses, nil) })
}

func (c *Call) ctxGetFlags(out *uint32) error {
	return c.withContext(0, func(ctx *cuda.Context) error { return cuda.Answer(out, ctx.Options().Flags, nil) })
}

func (c *Call) ctxSynchronize() error { return c.ctxSynchronizeOf(0) }

func (c *Call) ctxSynchronizeOf(handle cuda.Handle) error {
	return c.withContext(c.ifContext(handle), (*cuda.Context).Synchronize)
}
