package cuda

import (
	"fmt"
	"sort"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// TargetArch returns the compute capability that a kernel's PTX was written for, as 90 for sm_90a.
func TargetArch(k *device.Kernel) int {
	var arch int
	_, _ = fmt.Sscanf(k.Target, "sm_%d", &arch) // anything else counts as zero
	return arch
}

// SetKernelAttribute sets a cudaFuncAttribute, or the CUfunction_attribute of the same number.
func SetKernelAttribute(k *device.Kernel, attribute, value int) error {
	const (
		maxDynamicShared = 8 + iota
		carveout
		_
		clusterWidth
		clusterHeight
		clusterDepth
		nonPortableCluster
		clusterPolicy
	)
	switch attribute {
	case maxDynamicShared:
		return k.Configure(func(s *device.Settings) { s.MaxDynamicShared = value })
	case carveout:
		return k.Configure(func(s *device.Settings) { s.Carveout = value })
	case nonPortableCluster:
		return k.Configure(func(s *device.Settings) { s.NonPortableCluster = value != 0 })
	case clusterWidth, clusterHeight, clusterDepth:
		if k.RequiredCluster != [3]uint32{} {
			return NotPermitted
		}
		if value >= 0 {
			return k.Configure(func(s *device.Settings) {
				*[...]*uint32{&s.Cluster.X, &s.Cluster.Y, &s.Cluster.Z}[attribute-clusterWidth] = uint32(value)
			})
		}
	case clusterPolicy: // a hint
		if value >= 0 && value <= 2 {
			return nil
		}
	}
	return InvalidValue
}

// BlocksPerSM returns how many of a kernel's blocks an SM holds at once.
func BlocksPerSM(k *device.Kernel, threads int, dynamicShared uint64) (int, error) {
	if threads <= 0 {
		return 0, InvalidValue
	}
	occupancy, err := k.Occupancy(threads, dynamicShared)
	return occupancy.Blocks(), err
}

// SharedPerBlock returns the most dynamic shared memory that still lets an SM hold a number of blocks.
func SharedPerBlock(k *device.Kernel, blocks, threads int) (uint64, error) {
	fits := func(size int) bool {
		held, err := BlocksPerSM(k, threads, uint64(size))
		return err == nil && held >= blocks
	}
	if blocks <= 0 || !fits(0) {
		return 0, InvalidValue
	}
	k.Module().Device().System().Ask("block.shared_opt_in")
	most := int(k.Module().Device().GPU().Block.SharedOptIn)
	return uint64(sort.Search(most, func(size int) bool { return !fits(size + 1) })), nil
}

// ActiveClusters returns how many of a launch's clusters the device holds at once.
func ActiveClusters(l device.Launch) (int, error) {
	l.Kernel.Module().Device().System().Ask("sm.count", "cluster.portable_blocks", "cluster.max_blocks")
	a, err := l.Kernel.Attributes()
	if err != nil {
		return 0, err
	}
	if l.Cluster == (simt.Dim3{}) {
		l.Cluster = a.Cluster
	}
	size := l.Cluster.Count()
	if size == 0 || size > uint64(l.Kernel.MaxClusterBlocks()) || a.Cluster != (simt.Dim3{}) && a.Cluster != l.Cluster {
		return 0, InvalidClusterSize
	}
	blocks, err := BlocksPerSM(l.Kernel, int(l.Block.Count()), l.DynamicShared)
	return blocks * l.Kernel.Module().Device().GPU().SM.Count / int(size), err
}

// LargestCluster returns the most blocks that a cluster of a launch could have.
func LargestCluster(l device.Launch) (int, error) {
	l.Kernel.Module().Device().System().Ask("cluster.portable_blocks", "cluster.max_blocks")
	a, err := l.Kernel.Attributes()
	if err != nil || a.Cluster.Count() != 0 {
		return int(a.Cluster.Count()), err
	}
	blocks, err := BlocksPerSM(l.Kernel, int(l.Block.Count()), l.DynamicShared)
	return min(blocks, 1) * l.Kernel.MaxClusterBlocks(), err
}
