package cudart

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/simt"
)

var functionRows = []row{
	entry.Of2("cudaGetKernel", (*Call).getKernel),
	entry.Of2("cudaFuncGetName", (*Call).funcGetName),
	entry.Of2("cudaFuncGetParamCount", (*Call).funcGetParamCount),
	entry.Of4("cudaFuncGetParamInfo", (*Call).funcGetParamInfo),
	entry.Of2("cudaFuncGetAttributes", (*Call).funcGetAttributes),
	entry.Of3("cudaFuncSetAttribute", (*Call).funcSetAttribute),
	entry.Of2("cudaFuncSetCacheConfig", (*Call).funcSetCacheConfig),
	entry.Of2("cudaFuncSetSharedMemConfig", (*Call).funcSetSharedMemConfig),
	entry.Of4("cudaOccupancyMaxActiveBlocksPerMultiprocessor", (*Call).activeBlocks),
	entry.Of5("cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", (*Call).activeBlocksWithFlags),
	entry.Of4("cudaOccupancyAvailableDynamicSMemPerBlock", (*Call).availableDynamicShared),
	entry.Of3("cudaOccupancyMaxActiveClusters", (*Call).activeClusters),
	entry.Of3("cudaOccupancyMaxPotentialClusterSize", (*Call).potentialClusterSize),
}

// kernel returns the kernel of a host stub or a cudaKernel_t, as loaded in the current context.
func (c *Call) kernel(stub cuda.Pointer) (*device.Kernel, error) {
	ctx, err := c.Context()
	if err != nil {
		return nil, err
	}
	f, err := c.Process.Registry.Function(stub)
	if err != nil {
		return nil, err
	}
	return f.Kernel(ctx)
}

func (c *Call) withKernel(stub cuda.Pointer, f func(*device.Kernel) error) error {
	k, err := c.kernel(stub)
	if err != nil {
		return err
	}
	return f(k)
}

func (c *Call) getKernel(out *cuda.Handle, stub cuda.Pointer) error {
	f, err := c.Process.Registry.Function(stub)
	if err != nil {
		return err
	}
	return cuda.Answer(out, c.Process.Registry.Handle(f), nil)
}

func (c *Call) funcGetName(out *cuda.Pointer, stub cuda.Pointer) error {
	f, err := c.Process.Registry.Function(stub)
	if err != nil {
		return err
	}
	return cuda.Answer(out, f.CName(), nil)
}

// params needs no context, so that it serves a CUkernel too.
func (c *Call) params(stub cuda.Pointer) ([]lower.Param, error) {
	if _, err := c.Process.Devices(); err != nil {
		return nil, err
	}
	f, err := c.Process.Registry.Function(stub)
	if err != nil {
		return nil, err
	}
	s, err := f.Signature()
	if err != nil {
		return nil, err
	}
	return s.Params, nil
}

func (c *Call) funcGetParamCount(stub cuda.Pointer, out *uint64) error {
	params, err := c.params(stub)
	return cuda.Answer(out, uint64(len(params)), err)
}

func (c *Call) funcGetParamInfo(stub cuda.Pointer, index uint64, offset, size *uint64) error {
	params, err := c.params(stub)
	if err != nil {
		return err
	}
	if index >= uint64(len(params)) {
		return cuda.InvalidValue
	}
	cuda.Optional(size, uint64(params[index].Size))
	return cuda.Answer(offset, uint64(params[index].Offset), nil)
}

// funcAttributes is cudaFuncAttributes, without its reserved tail.
type funcAttributes struct {
	sharedSize, constSize, localSize uint64
	maxThreads, registers            int32
	ptxVersion, binaryVersion        int32
	_                                int32 // cacheModeCA
	maxDynamicShared, carveout       int32
	clusterRequired                  int32
	cluster                          simt.Dim3
	_                                int32 // clusterSchedulingPolicyPreference
	nonPortable                      int32
}

func (c *Call) funcGetAttributes(out *funcAttributes, stub cuda.Pointer) error {
	return c.withKernel(stub, func(k *device.Kernel) error {
		a, err := k.Attributes()
		return cuda.Answer(out, funcAttributes{
			sharedSize: uint64(a.SharedSize), constSize: uint64(a.ConstSize), localSize: uint64(a.LocalSize),
			maxThreads: int32(a.MaxThreads), registers: int32(a.Registers),
			ptxVersion: int32(cuda.TargetArch(k)), binaryVersion: int32(c.Current.Device.TellArch()),
			maxDynamicShared: int32(a.MaxDynamicShared), carveout: int32(a.Carveout),
			clusterRequired: cuda.Flag(k.ExplicitCluster), cluster: a.Cluster, nonPortable: cuda.Flag(a.NonPortableCluster),
		}, err)
	})
}

func (c *Call) funcSetAttribute(stub cuda.Pointer, attribute, value int32) error {
	return c.withKernel(stub, func(k *device.Kernel) error { return cuda.SetKernelAttribute(k, int(attribute), int(value)) })
}

// The highest values of cudaFuncCache and cudaSharedMemConfig. Both are preferences that a device may ignore.
const (
	lastCacheConfig  = 3
	lastSharedConfig = 2
)

func upTo(value, last uint32) error {
	if value > last {
		return cuda.InvalidValue
	}
	return nil
}

func (c *Call) funcSetCacheConfig(stub cuda.Pointer, config uint32) error {
	return c.withKernel(stub, func(*device.Kernel) error { return upTo(config, lastCacheConfig) })
}

func (c *Call) funcSetSharedMemConfig(stub cuda.Pointer, config uint32) error {
	return c.withKernel(stub, func(*device.Kernel) error { return upTo(config, lastSharedConfig) })
}

func (c *Call) activeBlocks(out *int32, stub cuda.Pointer, threads int32, shared uint64) error {
	return c.activeBlocksWithFlags(out, stub, threads, shared, 0)
}

func (c *Call) activeBlocksWithFlags(out *int32, stub cuda.Pointer, threads int32, shared uint64, flags uint32) error {
	const disableCachingOverride = 1
	if err := upTo(flags, disableCachingOverride); err != nil {
		return err
	}
	return c.withKernel(stub, func(k *device.Kernel) error {
		blocks, err := cuda.BlocksPerSM(k, int(threads), shared)
		return cuda.Answer(out, int32(blocks), err)
	})
}

func (c *Call) availableDynamicShared(out *uint64, stub cuda.Pointer, blocks, threads int32) error {
	return c.withKernel(stub, func(k *device.Kernel) error {
		size, err := cuda.SharedPerBlock(k, int(blocks), int(threads))
		return cuda.Answer(out, size, err)
	})
}

func (c *Call) activeClusters(out *int32, stub cuda.Pointer, config *launchConfig) error {
	return c.withKernel(stub, config.Asking(c.Process, cuda.ActiveClusters, out))
}

func (c *Call) potentialClusterSize(out *int32, stub cuda.Pointer, config *launchConfig) error {
	return c.withKernel(stub, config.Asking(c.Process, cuda.LargestCluster, out))
}
