package cudart

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
)

// This file turns the handles, arrays and ordinals of a call into what they stand for.

// use is like cuda.With, for the objects whose bad handles are invalid values: those of graphs and pools.
func use[T any](c *Call, handle cuda.Handle, f func(T) error) error {
	object, err := cuda.Lookup[T](c.Process, handle)
	if err != nil {
		return cuda.InvalidValue
	}
	return f(object)
}

func useBoth[T, U any](c *Call, first, second cuda.Handle, f func(T, U) error) error {
	return use(c, first, func(t T) error { return use(c, second, func(u U) error { return f(t, u) }) })
}

// maxArray is more items than any call can mean, such as a negative count.
const maxArray = 1 << 28

// array returns a C array, which may be null only if it is empty.
func array[T any](first *T, count uint64) ([]T, error) {

	if first == nil && count > 0 || count > maxArray {
		return nil, cuda.InvalidValue
	}
	return unsafe.Slice(first, count), nil
}

// WithCurrent runs f as if a CUcontext, unless it is null, were current.
func (c *Call) WithCurrent(context cuda.Handle, f func() error) error {
	if context == 0 {
		return f()
	}
	ctx, err := cuda.Lookup[*cuda.Context](c.Process, context)
	if err != nil {
		return cuda.InvalidContext
	}
	defer func(before *cuda.Context) { c.Current = before }(c.Current)
	c.Current = ctx
	return f()
}

func (c *Call) withDevice(ordinal int32, f func(*cuda.Device) error) error {
	d, err := c.Process.Device(int(ordinal))
	if err != nil {
		return err
	}
	return f(d)
}
