package cudart

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var deviceRows = []row{
	entry.Of1("cudaGetDeviceCount", (*Call).getDeviceCount),
	entry.Of1("cudaGetDevice", (*Call).getDevice),
	entry.Of1("cudaSetDevice", (*Call).setDevice),
	entry.Of3("cudaInitDevice", (*Call).initDevice),
	entry.Of2("cudaChooseDevice", (*Call).chooseDevice),
	entry.Of2("cudaSetValidDevices", (*Call).setValidDevices),
	entry.Of3("cudaDeviceGetPCIBusId", (*Call).deviceGetPCIBusID),
	entry.Of2("cudaDeviceGetByPCIBusId", (*Call).deviceGetByPCIBusID),
	entry.Of1("cudaGetDeviceFlags", (*Call).getDeviceFlags),
	entry.Of1("cudaSetDeviceFlags", (*Call).setDeviceFlags),
	entry.Of0("cudaDeviceSynchronize", (*Call).deviceSynchronize).Also("cudaThreadSynchronize"),
	entry.Of0("cudaDeviceReset", (*Call).deviceReset).Also("cudaThreadExit"),
	entry.Of2("cudaDeviceGetLimit", (*Call).deviceGetLimit).Also("cudaThreadGetLimit"),
	entry.Of2("cudaDeviceSetLimit", (*Call).deviceSetLimit).Also("cudaThreadSetLimit"),
	entry.Of1("cudaDeviceGetCacheConfig", (*Call).deviceGetCacheConfig).Also("cudaThreadGetCacheConfig"),
	entry.Of1("cudaDeviceSetCacheConfig", (*Call).deviceSetCacheConfig).Also("cudaThreadSetCacheConfig"),
	entry.Of1("cudaDeviceGetSharedMemConfig", (*Call).deviceGetSharedMemConfig),
	entry.Of1("cudaDeviceSetSharedMemConfig", (*Call).deviceSetSharedMemConfig),
	// As in CUDA when no profiler is attached, these two have nothing to start or stop.
	entry.Of0("cudaProfilerStart", (*Call).touch).Also("cudaProfilerStop"),
	entry.Of0("cudaCtxResetPersistingL2Cache", (*Call).touch),
}

// touch makes a context current, and reports its sticky error.
func (c *Call) touch() error {
	_, err := c.Context()
	return err
}

func (c *Call) getDeviceCount(out *int32) error {
	devices, err := c.Process.Devices()
	cuda.Optional(out, 0)
	return cuda.Answer(out, int32(len(devices)), err)
}

func answerOrdinal(out *int32, d *cuda.Device, err error) error {
	if err != nil {
		return err
	}
	return cuda.Answer(out, int32(d.Ordinal()), nil)
}

func (c *Call) getDevice(out *int32) error {
	d, err := c.Device()
	return answerOrdinal(out, d, err)
}

func (c *Call) setDevice(ordinal int32) error {
	d, err := c.Process.Device(int(ordinal))
	if err == nil {
		c.Current = d.Primary
		_ = c.touch() // which activates it; a sticky error does not keep a thread from choosing its device
	}
	return err
}

func (c *Call) initDevice(ordinal int32, deviceFlags, flags uint32) error {
	const flagsAreValid = 1
	d, err := c.Process.Device(int(ordinal))
	if err != nil {
		return err
	}
	if flags == flagsAreValid {
		return d.Primary.SetFlags(deviceFlags)
	}
	return upTo(flags, 0)
}

// All the devices are of one model, so the first matches any wishes best.
func (c *Call) chooseDevice(out *int32, wishes cuda.Pointer) error {
	if wishes == 0 {
		return cuda.InvalidValue
	}
	d, err := c.Process.Device(0)
	return answerOrdinal(out, d, err)
}

func (c *Call) setValidDevices(list *int32, count int32) error {
	devices, err := c.Process.Devices()
	if err != nil {
		return err
	}
	if count < 0 || int(count) > len(devices) || list == nil && count > 0 {
		return cuda.InvalidValue
	}
	for _, ordinal := range unsafe.Slice(list, count) {
		if _, err := c.Process.Device(int(ordinal)); err != nil {
			return err
		}
	}
	var first int32
	if count > 0 {
		first = *list
	}
	c.Process.DefaultDevice.Store(first)
	return nil
}

func (c *Call) deviceGetPCIBusID(out *byte, size, ordinal int32) error {
	d, err := c.Process.Device(int(ordinal))
	if err != nil {
		return err
	}
	return cuda.PutString(out, int(size), d.PCIBusID())
}

func (c *Call) deviceGetByPCIBusID(out *int32, busID *byte) error {
	d, err := c.Process.DeviceAt(unix.BytePtrToString(busID))
	return answerOrdinal(out, d, err)
}

func (c *Call) getDeviceFlags(out *uint32) error {
	const mapHost = 8 // always on in the runtime
	return create(c, out, func(ctx *cuda.Context) (uint32, error) { return ctx.Options().Flags | mapHost, nil })
}

func (c *Call) setDeviceFlags(flags uint32) error {
	return c.InContext(func(ctx *cuda.Context) error { return ctx.SetFlags(flags) })
}

func (c *Call) deviceSynchronize() error {
	ctx, err := c.Context()
	if ctx == nil {
		return err
	}
	return ctx.Synchronize() // even after a fault, for what the kernels printed
}

func (c *Call) deviceReset() error {
	d, err := c.Device()
	if err == nil {
		d.Primary.Reset()
	}
	return err
}

func (c *Call) deviceGetLimit(out *uint64, limit cuda.Limit) error {
	return create(c, out, func(ctx *cuda.Context) (uint64, error) { return ctx.Limit(limit) })
}

func (c *Call) deviceSetLimit(limit cuda.Limit, size uint64) error {
	return c.InContext(func(ctx *cuda.Context) error { return ctx.SetLimit(limit, size) })
}

func (c *Call) deviceGetCacheConfig(out *int32) error {
	return create(c, out, func(ctx *cuda.Context) (int32, error) { return ctx.Options().CacheConfig, nil })
}

func (c *Call) deviceSetCacheConfig(config uint32) error {
	if err := upTo(config, lastCacheConfig); err != nil {
		return err
	}
	return c.InContext(func(ctx *cuda.Context) error {
		ctx.Configure(func(o *cuda.Options) { o.CacheConfig = int32(config) })
		return nil
	})
}

// Every model's banks are four bytes wide, whatever is asked for.
func (c *Call) deviceGetSharedMemConfig(out *int32) error {
	const fourBytes = 1
	return cuda.Answer(out, fourBytes, c.touch())
}

func (c *Call) deviceSetSharedMemConfig(config uint32) error {
	return c.InContext(func(*cuda.Context) error { return upTo(config, lastSharedConfig) })
}
