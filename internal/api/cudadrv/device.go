package cudadrv

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var deviceRows = []row{
	entry.Of1("cuInit", (*Call).initialize),
	entry.Of2("cuDeviceGet", (*Call).deviceGet),
	like("cuDeviceGetCount", "cudaGetDeviceCount"),
	like("cuDeviceGetAttribute", "cudaDeviceGetAttribute"),
	like("cuDeviceGetPCIBusId", "cudaDeviceGetPCIBusId"),
	like("cuDeviceGetByPCIBusId", "cudaDeviceGetByPCIBusId"),
	entry.Of3("cuDeviceGetName", (*Call).deviceGetName),
	entry.Of2("cuDeviceGetUuid", (*Call).deviceGetUUID).Also("cuDeviceGetUuid_v2"),
	entry.Of2("cuDeviceTotalMem_v2", (*Call).deviceTotalMem),
	entry.Of3("cuDeviceComputeCapability", (*Call).deviceComputeCapability),
	entry.Of2("cuDeviceGetProperties", (*Call).deviceGetProperties),
	entry.Of3("cuDeviceGetExecAffinitySupport", (*Call).deviceGetExecAffinitySupport),
	like("cuProfilerStart", "cudaProfilerStart").Also("cuProfilerStop"),
}

func (c *Call) initialize(flags uint32) error {
	if flags != 0 {
		return cuda.InvalidValue
	}
	_, err := c.Process.Devices()
	return err
}

func (c *Call) deviceGet(out *int32, ordinal int32) error {
	return c.onDevice(ordinal, func(*cuda.Device) error { return cuda.Answer(out, ordinal, nil) })
}

func (c *Call) deviceGetName(out *byte, size, ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		d.Ask("product")
		return cuda.PutString(out, int(size), d.GPU().Product)
	})
}

func (c *Call) deviceGetUUID(out *[16]byte, ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error { return cuda.Answer(out, d.UUID(), nil) })
}

func (c *Call) deviceTotalMem(out *uint64, ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		_, total := d.MemoryInfo()
		return cuda.Answer(out, total, nil)
	})
}

func (c *Call) deviceComputeCapability(major, minor *int32, ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		arch := int32(d.TellArch())
		return cuda.Answer(major, arch/10, cuda.Answer(minor, arch%10, nil))
	})
}

// deviceGetProperties fills a CUdevprop, each of whose fields is an attribute.
func (c *Call) deviceGetProperties(out *[14]int32, ordinal int32) error {
	return c.onDevice(ordinal, func(d *cuda.Device) error {
		var properties [14]int32
		for i := range properties {
			value, _ := d.TellAttribute(i + 1) // the first fourteen, in order
			properties[i] = int32(value)
		}
		return cuda.Answer(out, properties, nil)
	})
}

// A context cannot be limited to some of the SMs.
func (c *Call) deviceGetExecAffinitySupport(out *int32, kind uint32, ordinal int32) error {
	if kind != 0 {
		return cuda.InvalidValue
	}
	return c.onDevice(ordinal, func(*cuda.Device) error { return cuda.Answer(out, 0, nil) })
}
