package cudart

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var eventRows = []row{
	entry.Of1("cudaEventCreate", (*Call).eventCreate),
	entry.Of2("cudaEventCreateWithFlags", (*Call).eventCreateWithFlags),
	entry.Of1("cudaEventDestroy", (*Call).eventDestroy),
	entry.Of2("cudaEventRecord", (*Call).eventRecord),
	entry.Of3("cudaEventRecordWithFlags", (*Call).eventRecordWithFlags),
	entry.Of3("cudaStreamWaitEvent", (*Call).streamWaitEvent),
	entry.Of1("cudaEventQuery", (*Call).eventQuery),
	entry.Of1("cudaEventSynchronize", (*Call).eventSynchronize),
	entry.Of3("cudaEventElapsedTime", (*Call).eventElapsedTime).Also("cudaEventElapsedTime_v2"),
}

// externalEvent is the one flag of a record or a wait. It matters only in a capture.
const externalEvent = 1

func (c *Call) eventCreate(out *cuda.Handle) error { return c.eventCreateWithFlags(out, 0) }

func (c *Call) eventCreateWithFlags(out *cuda.Handle, flags uint32) error {
	return create(c, out, func(ctx *cuda.Context) (cuda.Handle, error) { return ctx.NewEvent(flags) })
}

func (c *Call) eventDestroy(event cuda.Handle) error {
	return cuda.Destroy[*cuda.Event](c.Process, event)
}

func (c *Call) eventRecord(event, stream cuda.Handle) error {
	return c.eventRecordWithFlags(event, stream, 0)
}

func (c *Call) eventRecordWithFlags(event, stream cuda.Handle, flags uint32) error {
	if flags > externalEvent {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) error {
		if flags == externalEvent {
			return cuda.With(c.Process, event, s.RecordExternal)
		}
		return cuda.With(c.Process, event, s.Record)
	})
}

func (c *Call) streamWaitEvent(stream, event cuda.Handle, flags uint32) error {
	if flags > externalEvent {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) error {
		if flags == externalEvent {
			return cuda.With(c.Process, event, s.WaitExternal)
		}
		return cuda.With(c.Process, event, s.Wait)
	})
}

func (c *Call) eventQuery(event cuda.Handle) error {
	return cuda.With(c.Process, event, (*cuda.Event).Query)
}

func (c *Call) eventSynchronize(event cuda.Handle) error {
	return cuda.With(c.Process, event, (*cuda.Event).Synchronize)
}

func (c *Call) eventElapsedTime(out *float32, start, end cuda.Handle) error {
	return cuda.With(c.Process, start, func(first *cuda.Event) error {
		return cuda.With(c.Process, end, func(last *cuda.Event) error {
			milliseconds, err := cuda.Elapsed(first, last)
			return cuda.Answer(out, milliseconds, err)
		})
	})
}
