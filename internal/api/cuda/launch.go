package cuda

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Params lays out a kernel's arguments, given the address of each. The result lasts until the thread's next call.
func (t *Thread) Params(k *device.Kernel, arguments *Pointer) ([]byte, error) {
	if len(k.Params) == 0 {
		return nil, nil
	}
	if arguments == nil {
		return nil, InvalidValue
	}
	t.params = slices.Grow(t.params[:0], int(k.ParamSize))[:k.ParamSize]
	clear(t.params)
	for i, argument := range unsafe.Slice(arguments, len(k.Params)) {
		if argument == 0 {
			return nil, InvalidValue
		}
		p := k.Params[i]
		copy(t.params[p.Offset:], unsafe.Slice((*byte)(argument.Host()), p.Size))
	}
	return t.params, nil
}

// Arguments returns a kernel's parameters, given either the address of each or a list of extra options that holds
// them in one buffer. The result lasts until the call returns.
func (t *Thread) Arguments(k *device.Kernel, each, extra *Pointer) ([]byte, error) {
	const end, bufferPointer, bufferSize = 0, 1, 2
	if extra == nil || *extra == end {
		return t.Params(k, each)
	}
	var values [3]Pointer
	for pair := (*[2]Pointer)(unsafe.Pointer(extra)); pair[0] != end; pair = (*[2]Pointer)(unsafe.Add(unsafe.Pointer(pair), 16)) {
		if pair[0] > bufferSize || each != nil {
			return nil, InvalidValue
		}
		values[pair[0]] = pair[1]
	}
	var size uint64
	if values[bufferSize] != 0 {
		size = *(*uint64)(values[bufferSize].Host())
	}
	const tailPadding = 15 // a struct of the arguments may have it
	switch need := uint64(k.ParamSize); {
	case size < need || need > 0 && values[bufferPointer] == 0:
		return nil, fmt.Errorf("%w: kernel %s takes %d bytes of arguments, not %d", InvalidValue, k.Name, need, size)
	case size > (need+tailPadding)&^tailPadding:
		return nil, fmt.Errorf("%w: kernel %s takes %d bytes of arguments, not %d", LaunchOutOfResources, k.Name, need, size)
	}
	return unsafe.Slice((*byte)(values[bufferPointer].Host()), k.ParamSize), nil
}

// LaunchAttribute is a cudaLaunchAttribute, or a CUlaunchAttribute.
type LaunchAttribute struct {
	ID    uint32
	Value [8]uint64 // a union
}

// LaunchConfig is a cudaLaunchConfig_t or a CUlaunchConfig, which differ in the type of a size.
type LaunchConfig[Size uint32 | uint64] struct {
	grid, block    simt.Dim3
	dynamicShared  Size
	Stream         Handle
	attributes     *LaunchAttribute
	attributeCount uint32
}

// Launch returns the launch that c describes, without its kernel, and the events to record after it.
func (c *LaunchConfig[Size]) Launch(p *Process) (l device.Launch, events []*Event, err error) {
	if c == nil || c.attributes == nil && c.attributeCount > 0 {
		return l, nil, InvalidValue
	}
	l.Grid, l.Block, l.DynamicShared = c.grid, c.block, uint64(c.dynamicShared)
	events, err = p.ApplyAttributes(&l, unsafe.Slice(c.attributes, c.attributeCount))
	return l, events, err
}

// Asking returns a function that answers a question about the launch of a kernel that c describes.
func (c *LaunchConfig[Size]) Asking(p *Process, question func(device.Launch) (int, error), out *int32) func(*device.Kernel) error {
	return func(k *device.Kernel) error {
		l, _, err := c.Launch(p)
		if err != nil {
			return err
		}
		l.Kernel = k
		n, err := question(l)
		return Answer(out, int32(n), err)
	}
}

// ApplyAttributes changes a launch as its attributes ask, and returns the events to record after it.
func (p *Process) ApplyAttributes(l *device.Launch, attributes []LaunchAttribute) (events []*Event, err error) {
	const (
		cooperative       = 2
		clusterDimension  = 4
		programmaticEvent = 7
		completionEvent   = 12
		deviceUpdatable   = 13
		clusterSizeMode   = 17
		sharedMemoryMode  = 18
	)
	for i := range attributes {
		a := &attributes[i]
		switch set := uint32(a.Value[0]) != 0; a.ID {
		case cooperative:
			l.Cooperative = set
		case clusterDimension:
			l.Cluster = *(*simt.Dim3)(unsafe.Pointer(&a.Value))
		case programmaticEvent, completionEvent: // they may fire before the kernel ends, but need not
			e, err := Lookup[*Event](p, Handle(a.Value[0]))
			if err != nil {
				return nil, err
			}
			events = append(events, e)
		case deviceUpdatable, clusterSizeMode, sharedMemoryMode:
			if set {
				return nil, p.Unsupported(fmt.Sprintf("launch attribute %d", a.ID))
			}
		default: // the rest are hints
			if a.ID > sharedMemoryMode {
				return nil, InvalidValue
			}
		}
	}
	return events, nil
}

// Launch queues a kernel, which must be of the stream's device, and then records some events.
func (s *Stream) Launch(l device.Launch, events ...*Event) error {
	if l.Kernel.Module().Device() != s.Context.Device.Device {
		return InvalidResourceHandle
	}
	err := s.Submit(l)
	for i := 0; err == nil && i < len(events); i++ {
		err = s.Record(events[i])
	}
	return err
}
