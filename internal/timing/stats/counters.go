// Package stats defines what the timing model counts, and the results that it gives for a kernel.
package stats

import (
	"encoding/json"
	"strconv"
)

// Counter names one count. Each is kept for every PTX instruction, and summed for lines, samples and kernels.
type Counter uint8

// The counters. Cache traffic is in sectors of 32 bytes.
const (
	MachineInstructions Counter = iota // the issue slots that were used

	// The reasons for an unused issue slot. The warp that ends a gap is blamed for it.
	StallDependency
	StallPipeline
	StallRegisterBank
	StallBranch
	StallShared
	StallGlobal
	StallMemoryQueue
	StallBarrier
	StallFence
	StallAsyncCopy
	StallConstant
	StallTexture
	StallFetch
	StallSleep
	StallLaunch
	StallIdle

	// The cycles for which a partition's pipelines were busy, in the order of machine.Unit.
	BusyInt
	BusyFP16
	BusyFP32
	BusyFP64
	BusySFU
	BusyTensor
	BusyTexture
	BusyLoadStore

	WarpInstructions
	ThreadInstructions
	ActiveLanes // like ThreadInstructions, but whether or not a guard holds
	Branches
	DivergentBranches
	ThreadLatency
	FP16Operations
	FP32Operations
	FP64Operations
	TensorOperations

	SharedRequests
	SharedCycles
	SharedBankConflicts
	GlobalRequests
	GlobalSectors
	GlobalBytes // that the lanes asked for
	L1Cycles
	L1ReadSectors
	L1ReadHits
	L1ReadMerges
	L1WriteSectors
	L1WriteHits
	TextureSectors
	TextureHits
	ConstantReads
	ConstantHits
	InstructionFetches
	InstructionHits
	CrossbarBytesToL2
	CrossbarBytesToSM
	L2ReadSectors
	L2ReadHits
	L2WriteSectors
	L2WriteHits
	L2AtomicSectors
	DRAMReadBytes
	DRAMWriteBytes
	DRAMAccesses
	DRAMRowHits

	counterCount
)

var names = [counterCount]string{
	MachineInstructions: "machine_instructions",

	StallDependency: "stall_dependency", StallPipeline: "stall_pipeline", StallRegisterBank: "stall_register_bank",
	StallBranch: "stall_branch", StallShared: "stall_shared_memory", StallGlobal: "stall_global_memory",
	StallMemoryQueue: "stall_memory_queue", StallBarrier: "stall_barrier", StallFence: "stall_fence",
	StallAsyncCopy: "stall_async_copy", StallConstant: "stall_constant", StallTexture: "stall_texture",
	StallFetch: "stall_fetch", StallSleep: "stall_sleep", StallLaunch: "stall_launch", StallIdle: "stall_idle",

	BusyInt: "busy_int", BusyFP16: "busy_fp16", BusyFP32: "busy_fp32", BusyFP64: "busy_fp64", BusySFU: "busy_sfu",
	BusyTensor: "busy_tensor", BusyTexture: "busy_texture", BusyLoadStore: "busy_load_store",

	WarpInstructions: "warp_instructions", ThreadInstructions: "thread_instructions", ActiveLanes: "active_lanes",
	Branches: "branches", DivergentBranches: "divergent_branches", ThreadLatency: "thread_latency",
	FP16Operations: "fp16_operations", FP32Operations: "fp32_operations", FP64Operations: "fp64_operations",
	TensorOperations: "tensor_operations",

	SharedRequests: "shared_requests", SharedCycles: "shared_cycles", SharedBankConflicts: "shared_bank_conflicts",
	GlobalRequests: "global_requests", GlobalSectors: "global_sectors", GlobalBytes: "global_bytes", L1Cycles: "l1_cycles",
	L1ReadSectors: "l1_read_sectors", L1ReadHits: "l1_read_hits", L1ReadMerges: "l1_read_merges",
	L1WriteSectors: "l1_write_sectors", L1WriteHits: "l1_write_hits",
	TextureSectors: "texture_sectors", TextureHits: "texture_hits",
	ConstantReads: "constant_reads", ConstantHits: "constant_hits",
	InstructionFetches: "instruction_fetches", InstructionHits: "instruction_hits",
	CrossbarBytesToL2: "crossbar_bytes_to_l2", CrossbarBytesToSM: "crossbar_bytes_to_sm",
	L2ReadSectors: "l2_read_sectors", L2ReadHits: "l2_read_hits",
	L2WriteSectors: "l2_write_sectors", L2WriteHits: "l2_write_hits", L2AtomicSectors: "l2_atomic_sectors",
	DRAMReadBytes: "dram_read_bytes", DRAMWriteBytes: "dram_write_bytes",
	DRAMAccesses: "dram_accesses", DRAMRowHits: "dram_row_hits",
}

func (c Counter) String() string { return names[c] }

// Counters holds every count. As JSON it is an object of those that are not zero.
type Counters [counterCount]int64

// Add adds other to c.
func (c *Counters) Add(other *Counters) {
	for i, n := range other {
		c[i] += n
	}
}

// Subtract takes other from c.
func (c *Counters) Subtract(other *Counters) {
	for i, n := range other {
		c[i] -= n
	}
}

// MarshalJSON implements json.Marshaler.
func (c Counters) MarshalJSON() ([]byte, error) {
	text := append(make([]byte, 0, 256), '{')
	for i, n := range c {
		if n == 0 {
			continue
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = append(append(append(text, '"'), names[i]...), `":`...)
		text = strconv.AppendInt(text, n, 10)
	}
	return append(text, '}'), nil
}

// UnmarshalJSON implements json.Unmarshaler. It skips names that it does not know.
func (c *Counters) UnmarshalJSON(text []byte) error {
	var byName map[string]int64
	err := json.Unmarshal(text, &byName)
	for i, name := range names {
		c[i] = byName[name]
	}
	return err
}
