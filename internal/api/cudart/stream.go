package cudart

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var streamRows = []row{
	entry.Of1("cudaStreamCreate", (*Call).streamCreate),
	entry.Of2("cudaStreamCreateWithFlags", (*Call).streamCreateWithFlags),
	entry.Of3("cudaStreamCreateWithPriority", (*Call).streamCreateWithPriority),
	entry.Of1("cudaStreamDestroy", (*Call).streamDestroy),
	entry.Of1("cudaStreamSynchronize", (*Call).streamSynchronize),
	entry.Of1("cudaStreamQuery", (*Call).streamQuery),
	entry.Of2("cudaStreamGetFlags", (*Call).streamGetFlags),
	entry.Of2("cudaStreamGetPriority", (*Call).streamGetPriority),
	entry.Of2("cudaStreamGetId", (*Call).streamGetID),
	entry.Of2("cudaStreamGetDevice", (*Call).streamGetDevice),
	entry.Of4("cudaStreamAddCallback", (*Call).streamAddCallback),
	// The second version adds only a hint of how the host should wait.
	entry.Of3("cudaLaunchHostFunc", (*Call).launchHostFunc).Also("cudaLaunchHostFunc_v2"),
	entry.Of2("cudaDeviceGetStreamPriorityRange", (*Call).deviceGetStreamPriorityRange),
}

func (c *Call) streamCreate(out *cuda.Handle) error { return c.streamCreateWithFlags(out, 0) }

func (c *Call) streamCreateWithFlags(out *cuda.Handle, flags uint32) error {
	return c.streamCreateWithPriority(out, flags, cuda.LeastPriority)
}

func (c *Call) streamCreateWithPriority(out *cuda.Handle, flags uint32, priority int32) error {
	return create(c, out, func(ctx *cuda.Context) (cuda.Handle, error) { return ctx.NewStream(flags, priority) })
}

func (c *Call) streamDestroy(stream cuda.Handle) error {
	return cuda.Destroy[*cuda.Stream](c.Process, stream)
}

func (c *Call) streamSynchronize(stream cuda.Handle) error {
	return c.InStream(stream, (*cuda.Stream).Synchronize)
}

func (c *Call) streamQuery(stream cuda.Handle) error { return c.InStream(stream, (*cuda.Stream).Query) }

func (c *Call) streamGetFlags(stream cuda.Handle, out *uint32) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return cuda.Answer(out, s.Flags, nil) })
}

func (c *Call) streamGetPriority(stream cuda.Handle, out *int32) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return cuda.Answer(out, s.Priority, nil) })
}

func (c *Call) streamGetID(stream cuda.Handle, out *uint64) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return cuda.Answer(out, s.ID, nil) })
}

func (c *Call) streamGetDevice(stream cuda.Handle, out *int32) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return cuda.Answer(out, int32(s.Context.Device.Ordinal()), nil) })
}

func (c *Call) streamAddCallback(stream cuda.Handle, function uintptr, data uint64, flags uint32) error {
	if flags != 0 {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) error { return s.AddCallback(function, stream, data) })
}

func (c *Call) launchHostFunc(stream cuda.Handle, function uintptr, data uint64) error {
	w, err := c.Process.HostWork(cuda.HostCall{Function: function, Data: data})
	if err != nil {
		return err
	}
	return c.InStream(stream, func(s *cuda.Stream) error { return s.Enqueue(w) })
}

func (c *Call) deviceGetStreamPriorityRange(least, greatest *int32) error {
	cuda.Optional(least, cuda.LeastPriority)
	cuda.Optional(greatest, cuda.GreatestPriority)
	return c.touch()
}
