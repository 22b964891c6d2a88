package cudadrv

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// A CUkernel is a function of no context, and either serves where the other is asked for.
var functionRows = []row{
	like("cuFuncGetName", "cudaFuncGetName").Also("cuKernelGetName"),
	like("cuFuncGetParamCount", "cudaFuncGetParamCount").Also("cuKernelGetParamCount"),
	like("cuFuncGetParamInfo", "cudaFuncGetParamInfo").Also("cuKernelGetParamInfo"),
	entry.Of3("cuFuncGetAttribute", (*Call).funcGetAttribute),
	entry.Of4("cuKernelGetAttribute", (*Call).kernelGetAttribute),
	like("cuFuncSetAttribute", "cudaFuncSetAttribute"),
	entry.Of4("cuKernelSetAttribute", (*Call).kernelSetAttribute),
	like("cuFuncSetCacheConfig", "cudaFuncSetCacheConfig"),
	entry.Of3("cuKernelSetCacheConfig", (*Call).kernelSetCacheConfig),
	like("cuFuncSetSharedMemConfig", "cudaFuncSetSharedMemConfig"),
	entry.Of2("cuFuncIsLoaded", (*Call).funcIsLoaded),
	entry.Of1("cuFuncLoad", (*Call).funcLoad),
	like("cuOccupancyMaxActiveBlocksPerMultiprocessor", "cudaOccupancyMaxActiveBlocksPerMultiprocessor"),
	like("cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"),
	like("cuOccupancyAvailableDynamicSMemPerBlock", "cudaOccupancyAvailableDynamicSMemPerBlock"),
	entry.Of3("cuOccupancyMaxActiveClusters", (*Call).activeClusters),
	entry.Of3("cuOccupancyMaxPotentialClusterSize", (*Call).potentialClusterSize),
	entry.InC[*Call]("cuOccupancyMaxPotentialBlockSize", "cuOccupancyMaxPotentialBlockSizeWithFlags"), // they call the host back
}

// contextOf returns the context of a function's module, or for a CUkernel the current one.
func (c *Call) contextOf(f *cuda.Function) (*cuda.Context, error) {
	if f.Context != nil {
		return f.Context, nil
	}
	return c.Context()
}

func (c *Call) withKernel(function cuda.Handle, use func(*device.Kernel) error) error {
	return cuda.With(c.Process, function, func(f *cuda.Function) error {
		ctx, err := c.contextOf(f)
		if err != nil {
			return err
		}
		k, err := f.Kernel(ctx)
		if err != nil {
			return err
		}
		return use(k)
	})
}

func (c *Call) withKernelOn(kernel cuda.Handle, ordinal int32, use func(*device.Kernel) error) error {
	return cuda.With(c.Process, kernel, func(f *cuda.Function) error {
		k, err := c.KernelOn(f, int(ordinal))
		if err != nil {
			return err
		}
		return use(k)
	})
}

// answerAttribute stores a CUfunction_attribute.
func answerAttribute(out *int32, k *device.Kernel, attribute uint32) error {
	a, err := k.Attributes()
	const binaryVersion = 6
	if attribute == binaryVersion {
		k.Module().Device().System().Ask("compute.major", "compute.minor")
	}
	const cacheModeCA, clusterPolicy = 0, 0
	values := [...]int{
		a.MaxThreads, a.SharedSize, a.ConstSize, a.LocalSize, a.Registers,
		cuda.TargetArch(k), k.Module().Device().GPU().Arch(), cacheModeCA, a.MaxDynamicShared, a.Carveout,
		int(cuda.Flag(k.ExplicitCluster)), int(a.Cluster.X), int(a.Cluster.Y), int(a.Cluster.Z),
		int(cuda.Flag(a.NonPortableCluster)), clusterPolicy,
	}
	if attribute >= uint32(len(values)) {
		return cuda.InvalidValue
	}
	return cuda.Answer(out, int32(values[attribute]), err)
}

func (c *Call) funcGetAttribute(out *int32, attribute uint32, function cuda.Handle) error {
	return c.withKernel(function, func(k *device.Kernel) error { return answerAttribute(out, k, attribute) })
}

func (c *Call) kernelGetAttribute(out *int32, attribute uint32, kernel cuda.Handle, ordinal int32) error {
	return c.withKernelOn(kernel, ordinal, func(k *device.Kernel) error { return answerAttribute(out, k, attribute) })
}

func (c *Call) kernelSetAttribute(attribute, value int32, kernel cuda.Handle, ordinal int32) error {
	return c.withKernelOn(kernel, ordinal, func(k *device.Kernel) error {
		return cuda.SetKernelAttribute(k, int(attribute), int(value))
	})
}

func (c *Call) kernelSetCacheConfig(kernel cuda.Handle, preference uint32, ordinal int32) error {
	const lastPreference = 3
	if preference > lastPreference {
		return cuda.InvalidValue
	}
	return c.withKernelOn(kernel, ordinal, func(*device.Kernel) error { return nil })
}

func (c *Call) funcLoad(function cuda.Handle) error {
	return c.withKernel(function, func(*device.Kernel) error { return nil })
}

// Asking loads it.
func (c *Call) funcIsLoaded(out *int32, function cuda.Handle) error {
	return cuda.Answer(out, 1, c.funcLoad(function))
}

func (c *Call) activeClusters(out *int32, function cuda.Handle, config *launchConfig) error {
	return c.withKernel(function, config.Asking(c.Process, cuda.ActiveClusters, out))
}

func (c *Call) potentialClusterSize(out *int32, function cuda.Handle, config *launchConfig) error {
	return c.withKernel(function, config.Asking(c.Process, cuda.LargestCluster, out))
}
