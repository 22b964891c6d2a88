package packets

import (
	"fmt"
	"math"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/cudart"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// calls has Balar's calls, by number. The three that are missing never leave its runtime library.
var calls = [...]struct {
	name    string
	perform func(*call) error
}{
	1:  {"REG_FAT_BINARY", (*call).registerExecutable},
	2:  {"REG_FUNCTION", (*call).registerFunction},
	3:  {"MEMCPY", (*call).memcpy},
	4:  {"CONFIG_CALL", (*call).configure},
	5:  {"SET_ARG", (*call).setArgument},
	6:  {"LAUNCH", (*call).launch},
	7:  {"FREE", (*call).free},
	8:  {"GET_LAST_ERROR", (*call).lastError},
	9:  {"MALLOC", (*call).malloc},
	10: {"REG_VAR", (*call).registerVariable},
	11: {"MAX_BLOCK", (*call).occupancy},
	12: {"PARAM_CONFIG", (*call).describeParameter},
	13: {"THREAD_SYNC", (*call).synchronize},
	15: {"MEMSET", (*call).memset},
	16: {"MEMCPY_TO_SYMBOL", (*call).memcpyToSymbol},
	17: {"MEMCPY_FROM_SYMBOL", (*call).memcpyFromSymbol},
	18: {"SET_DEVICE", (*call).setDevice},
	20: {"BIND_TEXTURE", (*call).bindTexture},
	21: {"REG_TEXTURE", (*call).registerTexture},
	22: {"GET_DEVICE_COUNT", (*call).countDevices},
	24: {"MALLOC_HOST", (*call).pin},
	25: {"MEMCPY_ASYNC", (*call).memcpyAsync},
	26: {"GET_DEVICE_PROPERTIES", (*call).properties},
	27: {"SET_DEVICE_FLAGS", (*call).setFlags},
	28: {"STREAM_CREATE", (*call).createStream},
	29: {"STREAM_DESTROY", (*call).destroyStream},
	30: {"STREAM_SYNC", (*call).synchronizeStream},
	31: {"EVENT_CREATE", (*call).createEvent},
	32: {"EVENT_CREATE_WITH_FLAGS", (*call).createEventWithFlags},
	33: {"EVENT_RECORD", (*call).recordEvent},
	34: {"EVENT_SYNCHRONIZE", (*call).synchronizeEvent},
	35: {"EVENT_ELAPSED_TIME", (*call).elapsed},
	36: {"EVENT_DESTROY", (*call).destroyEvent},
	37: {"DEVICE_GET_ATTRIBUTE", (*call).attribute},
}

func (c *call) malloc() error {
	p, err := c.context.Allocate(memory.Device, c.u64(16), 0)
	return c.answer(err, uint64(p), c.u64(8))
}

func (c *call) free() error {
	return c.afterAll(func() error {
		if err := c.context.Free(cuda.Pointer(c.u64(8)), memory.Device); err != nil {
			return fmt.Errorf("%#x: %w", c.u64(8), err)
		}
		return nil
	})
}

func (c *call) lastError() error {
	status := c.last
	if err := c.context.Err(); err != nil {
		status = cuda.StatusOf(err)
	}
	c.last = cuda.Success
	return quietly{status}
}

func (c *call) synchronize() error { return c.afterAll(c.context.Synchronize) }

func (c *call) setDevice() error {
	_, err := c.thread.Process.Device(c.i32(8))
	return err
}

func (c *call) setFlags() error     { return c.context.SetFlags(c.u32(8)) }
func (c *call) countDevices() error { return c.answer(nil, 1) }

// properties leaves out the struct's reserved tail, which would overrun the buffer of Balar's runtime. CUDA 11's
// struct is the start of CUDA 12's.
func (c *call) properties() error {
	d, err := c.thread.Process.Device(c.i32(8))
	if err == nil {
		c.result = cudart.Properties(d, 12)
	}
	return err
}

func (c *call) attribute() error {
	d, err := c.thread.Process.Device(c.i32(12))
	if err != nil {
		return err
	}
	value, err := d.Attribute(c.i32(8))
	return c.answer(err, uint64(value))
}

func (c *call) createStream() error {
	handle, err := c.context.NewStream(0, cuda.LeastPriority)
	return c.answer(err, uint64(handle))
}

func (c *call) destroyStream() error {
	return cuda.With(c.thread.Process, c.handle(8), func(s *cuda.Stream) error {
		delete(c.depths, s)
		return cuda.Destroy[*cuda.Stream](c.thread.Process, c.handle(8))
	})
}

func (c *call) synchronizeStream() error {
	s, err := c.thread.Stream(c.handle(8), false)
	if err != nil {
		return err
	}
	return c.after(s.Query, s.Synchronize)
}

func (c *call) createEvent() error          { return c.newEvent(0) }
func (c *call) createEventWithFlags() error { return c.newEvent(c.u32(8)) }

func (c *call) newEvent(flags uint32) error {
	handle, err := c.context.NewEvent(flags)
	return c.answer(err, uint64(handle))
}

func (c *call) withEvent(at int, use func(*cuda.Event) error) error {
	return cuda.With(c.thread.Process, c.handle(at), use)
}

func (c *call) recordEvent() error {
	return c.withEvent(8, func(e *cuda.Event) error {
		return c.inStream(c.handle(16), func(s *cuda.Stream) error { return s.Record(e) })
	})
}

func (c *call) synchronizeEvent() error {
	return c.withEvent(8, func(e *cuda.Event) error {
		return c.after(e.Query, func() error {
			c.context.Device.Flush()
			return e.Query()
		})
	})
}

func (c *call) elapsed() error {
	return c.withEvent(8, func(start *cuda.Event) error {
		return c.withEvent(16, func(end *cuda.Event) error {
			milliseconds, err := cuda.Elapsed(start, end)
			if err == cuda.NotReady {
				return quietly{cuda.NotReady}
			}
			return c.answer(err, uint64(math.Float32bits(milliseconds)))
		})
	})
}

func (c *call) destroyEvent() error { return cuda.Destroy[*cuda.Event](c.thread.Process, c.handle(8)) }
