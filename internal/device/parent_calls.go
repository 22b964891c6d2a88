package device

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/heddle-gpu/heddle/internal/service"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// runtimeCall is a function of cuda_device_runtime_api.h.
type runtimeCall struct {
	words   int // of arguments; a dim3 has three
	serve   func(caller) error
	pointer bool // it returns one, which is null on failure, in place of a status
}

// runtimeCalls is read-only. It is filled in init because a launch both uses it and is served by it.
var runtimeCalls map[string]runtimeCall

func init() {
	runtimeCalls = map[string]runtimeCall{
		"GetParameterBuffer":    {2, caller.plainBuffer, true},
		"GetParameterBufferV2":  {8, caller.configuredBuffer, true},
		"LaunchDevice":          {10, caller.launchPlain, false},
		"LaunchDeviceV2":        {2, caller.launchConfigured, false},
		"GraphLaunch":           {2, caller.launchGraph, false},
		"current_graph_exec":    {0, caller.currentGraph, true},
		"GetLastError":          {0, func(c caller) error { return c.lastError(true) }, false},
		"PeekAtLastError":       {0, func(c caller) error { return c.lastError(false) }, false},
		"StreamCreateWithFlags": {2, caller.createStream, false},
		"StreamDestroy":         {1, caller.destroyStream, false},
		"StreamWaitEvent":       {3, caller.waitEvent, false},
		"EventCreateWithFlags":  {2, caller.createEvent, false},
		"EventRecord":           {2, caller.recordEvent, false},
		"EventRecordWithFlags":  {3, caller.recordEvent, false},
		"EventDestroy":          {1, caller.destroyEvent, false},
		"Malloc":                {2, caller.malloc, false},
		"Free":                  {1, caller.free, false},
		"MemcpyAsync":           {5, caller.copy1D, false},
		"Memcpy2DAsync":         {8, caller.copy2D, false},
		"Memcpy3DAsync":         {2, caller.copy3D, false},
		"MemsetAsync":           {4, caller.fill1D, false},
		"Memset2DAsync":         {6, caller.fill2D, false},
		"Memset3DAsync":         {9, caller.fill3D, false},

		"GetErrorName":             {1, func(c caller) error { return c.errorText(true) }, true},
		"GetErrorString":           {1, func(c caller) error { return c.errorText(false) }, true},
		"GetDevice":                {1, func(c caller) error { return c.answer(int32(c.module.device.ordinal)) }, false},
		"GetDeviceCount":           {1, func(c caller) error { return c.answer(int32(len(c.module.device.system.devices))) }, false},
		"DeviceGetSharedMemConfig": {1, func(c caller) error { return c.answer(int32(fourByteBanks)) }, false},
		"DeviceGetCacheConfig":     {1, asking(func(c caller, f Facts) error { return c.answer(f.CacheConfig()) }), false},
		"RuntimeGetVersion":        {1, asking(func(c caller, f Facts) error { return c.answer(int32(f.RuntimeVersion())) }), false},
		"DeviceGetAttribute":       {3, asking(caller.attribute), false},
		"DeviceGetLimit":           {2, asking(caller.limit), false},
		"FuncGetAttributes":        {2, caller.kernelAttributes, false},

		"OccupancyMaxActiveBlocksPerMultiprocessor":          {4, caller.occupancy, false},
		"OccupancyMaxActiveBlocksPerMultiprocessorWithFlags": {5, caller.occupancy, false},
	}
}

const (
	fourByteBanks = 1
	nonBlocking   = 1
	disableTiming = 2

	// The streams that need no creating. Zero is the block's own, unless the call is a per-thread variant.
	legacyStream    = 1
	perThreadStream = 2
	tailStream      = 3
	forgetStream    = 4
	graphTail       = 1 << 56
	graphForget     = 2 << 56
	graphSibling    = 3 << 56
)

// caller is one thread's call of the device runtime.
type caller struct {
	*parent
	service.Thread
}

func (c caller) arg32(i int) uint32 { return uint32(c.Arg(i)) }

func (c caller) dim3(i int) simt.Dim3 {
	return simt.Dim3{X: c.arg32(i), Y: c.arg32(i + 1), Z: c.arg32(i + 2)}
}

// answer stores a value of fixed size where the first argument points.
func (c caller) answer(value any) error {
	if c.Arg(0) == 0 {
		return invalidValue
	}
	data, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		return err
	}
	return c.Block.Write(c.Number(), c.Arg(0), data)
}

func (c caller) lastError(forget bool) error {
	defer c.lock()()
	id := threadID{c.Block.Index, c.Number()}
	if c.Return(0, uint64(c.lastErrors[id])); forget {
		delete(c.lastErrors, id)
	}
	return nil
}

// submit queues a command in a stream. Streams that share a lane are ordered more than CUDA promises, which it allows.
func (c caller) submit(stream uint64, command Command) error {
	grid, at := c.Block.Launch.Grid, c.Block.Index
	block := (uint64(at.Z)*uint64(grid.Y)+uint64(at.Y))*uint64(grid.X) + uint64(at.X)
	switch {
	case stream == perThreadStream, stream == 0 && strings.HasSuffix(c.Instr.Name, "_ptsz"):
		return c.launchChild(block+uint64(c.Number()), command)
	case stream <= legacyStream:
		return c.launchChild(block, command)
	case stream == tailStream:
		return c.launchTail(command)
	case stream == forgetStream:
		return c.launchChild(c.handles.Add(1), command)
	}
	unlock := c.lock()
	known := c.streams[stream]
	if unlock(); !known {
		return badHandle
	}
	return c.launchChild(stream, command)
}

func (c caller) kernelAt(i int) (*Kernel, error) {
	if k := c.module.named[c.module.program.KernelAt(c.Arg(i))]; k != nil {
		return k, nil
	}
	return nil, badFunction
}

func (c caller) lendBuffer(size uint64, l Launch) error {
	defer c.lock()()
	r := &c.session.runtime
	last := len(r.buffers) - 1
	switch {
	case size > bufferSize:
		return invalidValue
	case last < 0:
		return tooMany
	}
	put(&c.launches, r.buffers[last], l)
	c.Return(0, r.buffers[last])
	r.buffers = r.buffers[:last]
	return nil
}

// takeBuffer returns the launch that a parameter buffer was lent for, with what the thread wrote there.
func (c caller) takeBuffer(addr uint64, k *Kernel) (Launch, error) {
	defer c.lock()()
	l, ok := c.launches[addr]
	if !ok {
		return l, invalidValue
	}
	r := &c.session.runtime
	delete(c.launches, addr)
	r.buffers = append(r.buffers, addr)
	if k != nil {
		l.Kernel = k
	}
	if l.Kernel == nil {
		return l, invalidValue
	}
	l.Params = bytes.Clone(r.arena.Bytes()[addr-r.arena.Addr:][:min(l.Kernel.ParamSize, bufferSize)])
	return l, nil
}

func (c caller) plainBuffer() error { return c.lendBuffer(c.Arg(1), Launch{}) }

func (c caller) configuredBuffer() error {
	k, err := c.kernelAt(0)
	if err != nil {
		return err
	}
	return c.lendBuffer(uint64(k.ParamSize), Launch{Kernel: k, Grid: c.dim3(1), Block: c.dim3(4), DynamicShared: uint64(c.arg32(7))})
}

func (c caller) launchConfigured() error {
	l, err := c.takeBuffer(c.Arg(0), nil)
	if err != nil {
		return err
	}
	return c.submit(c.Arg(1), l)
}

func (c caller) launchPlain() error {
	k, err := c.kernelAt(0)
	if err != nil {
		return err
	}
	l := Launch{Kernel: k}
	if c.Arg(1) != 0 {
		if l, err = c.takeBuffer(c.Arg(1), k); err != nil {
			return err
		}
	}
	l.Grid, l.Block, l.DynamicShared = c.dim3(2), c.dim3(5), uint64(c.arg32(8))
	return c.submit(c.Arg(9), l)
}

func (c caller) currentGraph() error {
	c.Return(0, c.outermost().name)
	return nil
}

func (c caller) launchGraph() error {
	g, published := c.session.runtime.graphs.Load(c.Arg(0))
	switch stream := c.Arg(1); {
	case !published || c.within == nil:
	case stream == graphTail:
		return c.outermost().launchTail(g.(Graph))
	case stream == graphForget, stream == graphSibling:
		return c.outermost().launchChild(c.handles.Add(1), g.(Graph))
	}
	return invalidValue
}

// create makes the handle of a stream or an event, whose one allowed flag is required.
func (c caller) create(required uint32, keep func(handle uint64)) error {
	if c.arg32(1) != required {
		return invalidValue
	}
	handle := uint64(c.Block.Launch.ID)<<32 + forgetStream + c.handles.Add(1) // so that no other grid takes it for its own
	unlock := c.lock()
	keep(handle)
	unlock()
	return c.answer(handle)
}

func (c caller) createStream() error {
	return c.create(nonBlocking, func(handle uint64) { put(&c.streams, handle, true) })
}

func (c caller) createEvent() error {
	return c.create(disableTiming, func(handle uint64) { put(&c.events, handle, nil) })
}

func destroy[V any](c caller, objects *map[uint64]V) error {
	defer c.lock()()
	if _, ok := (*objects)[c.Arg(0)]; !ok {
		return badHandle
	}
	delete(*objects, c.Arg(0))
	return nil
}

func (c caller) destroyStream() error { return destroy(c, &c.streams) }
func (c caller) destroyEvent() error  { return destroy(c, &c.events) }

// event returns the latest record of an event that is to be used in a stream.
func (c caller) event(handle, stream uint64) (*Event, error) {
	defer c.lock()()
	e, ok := c.events[handle]
	switch {
	case !ok:
		return nil, badHandle
	case stream == tailStream || stream == forgetStream:
		return nil, invalidValue
	}
	return e, nil
}

func (c caller) recordEvent() error {
	if _, err := c.event(c.Arg(0), c.Arg(1)); err != nil {
		return err
	}
	e := c.module.device.system.NewEvent()
	if err := c.submit(c.Arg(1), Record{e}); err != nil {
		return err
	}
	defer c.lock()()
	c.events[c.Arg(0)] = e
	return nil
}

func (c caller) waitEvent() error {
	e, err := c.event(c.Arg(1), c.Arg(0))
	if e == nil {
		return err
	}
	return c.submit(c.Arg(0), Wait{e})
}
