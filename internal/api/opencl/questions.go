package opencl

import "github.com/heddle-gpu/heddle/internal/device"

// deviceKeys lists the keys of a GPU's file that each answer of clGetDeviceInfo follows from, so that a recording can
// say which GPUs would have answered otherwise.
var deviceKeys = map[uint32][]string{
	0x1002: {"sm.count"}, 0x1004: {"block.max_threads"}, 0x1005: {"block.max_dim"}, 0x100c: {"sm.clock_mhz"},
	0x1010: {"memory.size"}, 0x1017: {"grid.max_params"}, 0x101e: {"l2.size"}, 0x101f: {"memory.size"},
	0x1020: {"memory.constant"}, 0x1023: {"block.shared"}, 0x102b: {"product"}, 0x105c: {"block.max_threads"},
}

// tooLarge reports whether the device refuses an allocation, which tells the program of its size.
func (d *gpuDevice) tooLarge(size uint64) bool {
	if d.System().Ask(device.QuarterKey); size > d.maxAllocation() {
		d.System().Ask("memory.size")
	}
	return size > d.maxAllocation()
}

// planKeys are those that shape the launches of any NDRange.
var planKeys = []string{"block.max_threads", "block.max_dim", "grid.max_dim"}
