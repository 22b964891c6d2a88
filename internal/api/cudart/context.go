package cudart

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

// An execution context is a CUcontext. There are no green ones.
var contextRows = []row{
	entry.Of2("cudaDeviceGetExecutionCtx", (*Call).deviceGetContext),
	entry.Of2("cudaExecutionCtxGetDevice", (*Call).contextGetDevice),
	entry.Of2("cudaExecutionCtxGetId", (*Call).contextGetID),
	entry.Of4("cudaExecutionCtxStreamCreate", (*Call).contextStreamCreate),
	entry.Of1("cudaExecutionCtxSynchronize", (*Call).contextSynchronize),
	entry.Of2("cudaExecutionCtxRecordEvent", (*Call).contextRecord),
	entry.Of2("cudaExecutionCtxWaitEvent", (*Call).contextWait),
	// Every device has doubles, so there is nothing to convert.
	entry.Of0("cudaSetDoubleForDevice", (*Call).touch).Also("cudaSetDoubleForHost").In(12),
}

// withContext runs f with the context of a handle. The driver API takes null for the current one.
func (c *Call) withContext(context cuda.Handle, f func(*cuda.Context) error) error {
	if context == 0 && !c.InDriver {
		return cuda.InvalidValue
	}
	return c.WithCurrent(context, func() error { return c.InContext(f) })
}

func (c *Call) deviceGetContext(out *cuda.Handle, ordinal int32) error {
	return c.withDevice(ordinal, func(d *cuda.Device) error { return cuda.Answer(out, d.Primary.Handle, nil) })
}

func (c *Call) contextGetDevice(out *int32, context cuda.Handle) error {
	return c.withContext(context, func(ctx *cuda.Context) error { return answerOrdinal(out, ctx.Device, nil) })
}

func (c *Call) contextGetID(context cuda.Handle, out *cuda.Handle) error {
	return c.withContext(context, func(ctx *cuda.Context) error { return cuda.Answer(out, ctx.Handle, nil) })
}

func (c *Call) contextStreamCreate(out *cuda.Handle, context cuda.Handle, flags uint32, priority int32) error {
	return c.withContext(context, func(*cuda.Context) error { return c.streamCreateWithPriority(out, flags, priority) })
}

func (c *Call) contextSynchronize(context cuda.Handle) error {
	return c.withContext(context, (*cuda.Context).Synchronize)
}

func (c *Call) contextRecord(context, event cuda.Handle) error {
	return c.withContext(context, func(ctx *cuda.Context) error { return cuda.With(c.Process, event, ctx.Record) })
}

func (c *Call) contextWait(context, event cuda.Handle) error {
	return c.withContext(context, func(ctx *cuda.Context) error { return cuda.With(c.Process, event, ctx.Wait) })
}
