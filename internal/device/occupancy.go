package device

import (
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// A thread is given registers in multiples of registerUnit.
const registerUnit = 8

func (k *Kernel) maxThreads() int {
	most := uint64(k.module.device.gpu.Block.MaxThreads)
	for _, bound := range [...][3]uint32{k.MaxThreads, k.RequiredThreads} {
		if n := dim3(bound).Count(); n != 0 {
			most = min(most, n)
		}
	}
	return int(most)
}

// assembledRegisters returns what an assembler allocated to each thread, or 0 if that is not known.
func (k *Kernel) assembledRegisters() int {
	if k.module.assembled == nil {
		return 0
	}
	return k.module.assembled()[k.Name]
}

// threadsWithRegisters returns the largest block whose assembled registers fit.
func (k *Kernel) threadsWithRegisters() int {
	model := k.module.device.gpu
	round := simt.WarpSize * model.SM.Partitions
	each := (max(k.assembledRegisters(), 1) + registerUnit - 1) &^ (registerUnit - 1)
	return model.Block.MaxRegisters / each / round * round
}

// registersFit does not read the machine code for a block so small that any count fits.
func (k *Kernel) registersFit(threads int) bool {
	model := k.module.device.gpu
	return threads*(model.Thread.MaxRegisters+1) <= model.Block.MaxRegisters || threads <= k.threadsWithRegisters()
}

// registers returns what an assembler allocated, or else an estimate. That is never so many that a block within the
// launch bounds would not fit, since a guess must not refuse a launch.
func (k *Kernel) registers(c *code) int {
	const temporaries = 8
	if known := k.assembledRegisters(); known != 0 {
		return known
	}
	return min(c.liveWords()+temporaries, k.mostRegisters())
}

// mostRegisters returns the registers with which the largest block that k allows still fits.
func (k *Kernel) mostRegisters() int {
	model := k.module.device.gpu
	round := simt.WarpSize * model.SM.Partitions
	threads := (k.maxThreads() + round - 1) / round * round * int(max(k.MinBlocksPerSM, 1))
	most := min(model.Thread.MaxRegisters, max(model.Block.MaxRegisters/threads&^(registerUnit-1), registerUnit))
	if k.MaxRegisters != 0 {
		most = min(most, int(k.MaxRegisters))
	}
	return most
}

// Occupancy works out how many of k's blocks fit on an SM.
func (k *Kernel) Occupancy(threads int, dynamicShared uint64) (gpu.Occupancy, error) {
	c, err := k.lowered()
	if err != nil {
		return gpu.Occupancy{}, err
	}
	if r := k.module.device.system.remote; r != nil {
		r.SawOccupancy(k, threads, dynamicShared)
	}
	s := k.currentSettings(c)
	if threads > k.maxThreads() || dynamicShared > uint64(s.MaxDynamicShared) {
		return gpu.Occupancy{}, nil
	}
	return k.module.device.gpu.Occupancy(gpu.Demand{
		Threads: threads, Registers: k.registers(c), Shared: int(c.SharedSize) + int(dynamicShared),
		PreferCarveout: s.Carveout >= 0, Carveout: s.Carveout,
	}), nil
}
