package cudadrv

import (
	"math"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// These deprecated calls set up a launch piece by piece, in its function. PyCUDA still makes the first.
var stagedRows = []row{
	entry.Of4("cuFuncSetBlockShape", (*Call).funcSetBlockShape),
	entry.Of2("cuFuncSetSharedSize", (*Call).funcSetSharedSize),
	entry.Of2("cuParamSetSize", (*Call).paramSetSize),
	entry.Of3("cuParamSeti", (*Call).paramSetInteger),
	entry.Of3("cuParamSetf", (*Call).paramSetFloat),
	entry.Of4("cuParamSetv", (*Call).paramSet),
	entry.Of1("cuLaunch", (*Call).launchBlock),
	entry.Of3("cuLaunchGrid", (*Call).launchGrid),
	entry.Of4("cuLaunchGridAsync", (*Call).launchGridAsync),
}

func (c *Call) stage(function cuda.Handle, use func(*device.Launch) error) error {
	return cuda.With(c.Process, function, func(f *cuda.Function) error {
		f.Staged.Lock()
		defer f.Staged.Unlock()
		if f.Staged.Params == nil {
			s, err := f.Signature()
			if err != nil {
				return err
			}
			f.Staged.Params = make([]byte, s.ParamSize)
		}
		return use(&f.Staged.Launch)
	})
}

func (c *Call) funcSetBlockShape(function cuda.Handle, x, y, z int32) error {
	return c.stage(function, func(l *device.Launch) error {
		if min(x, y, z) <= 0 {
			return cuda.InvalidValue
		}
		l.Block = simt.Dim3{X: uint32(x), Y: uint32(y), Z: uint32(z)}
		return nil
	})
}

func (c *Call) funcSetSharedSize(function cuda.Handle, size uint32) error {
	return c.stage(function, func(l *device.Launch) error {
		l.DynamicShared = uint64(size)
		return nil
	})
}

// The kernel itself says how long its parameters are.
func (c *Call) paramSetSize(function cuda.Handle, size uint32) error {
	return c.stage(function, func(l *device.Launch) error {
		if int(size) < len(l.Params) {
			return cuda.InvalidValue
		}
		return nil
	})
}

func (c *Call) paramSetInteger(function cuda.Handle, offset, value uint32) error {
	return c.paramSet(function, offset, (*byte)(unsafe.Pointer(&value)), 4)
}

func (c *Call) paramSetFloat(function cuda.Handle, offset uint32, value float32) error {
	return c.paramSetInteger(function, offset, math.Float32bits(value))
}

func (c *Call) paramSet(function cuda.Handle, offset uint32, value *byte, size uint32) error {
	return c.stage(function, func(l *device.Launch) error {
		if value == nil || int(offset) >= len(l.Params) {
			return cuda.InvalidValue
		}
		copy(l.Params[offset:], unsafe.Slice(value, size)) // what does not fit is padding
		return nil
	})
}

func (c *Call) launchBlock(function cuda.Handle) error { return c.launchGrid(function, 1, 1) }

func (c *Call) launchGrid(function cuda.Handle, width, height uint32) error {
	return c.launchGridAsync(function, width, height, 0)
}

func (c *Call) launchGridAsync(function cuda.Handle, width, height uint32, stream cuda.Handle) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		return c.withKernel(function, func(k *device.Kernel) error {
			return c.stage(function, func(l *device.Launch) error {
				l.Kernel, l.Grid = k, simt.Dim3{X: width, Y: height, Z: 1}
				return s.Launch(*l)
			})
		})
	})
}
