package opencl

import (
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/clc"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// The limits that do not depend on the GPU.
const (
	baseAlignment  = 128 // bytes: the size of the largest type
	maxImageSide   = 16384
	maxImageSide3D = 2048
	maxImageLayers = 2048
	maxImageBuffer = 1 << 27 // texels
)

func (d *gpuDevice) maxAllocation() uint64 { return uint64(d.GPU().Memory.Size) / 4 }

func (p *Platform) deviceFacts(d *gpuDevice) (facts, error) {
	const (
		exactFloats = 0x3f // denormals, infinities and NaNs, three ways of rounding, and fused multiply-add
		exactDivide = 1 << 7
		// All three orders, and the scopes of a work-group and of the device.
		atomics       = 0x07 | 1<<4 | 1<<5
		workItemScope = 1 << 3
	)
	m := d.GPU()
	languages := slices.Concat(withVersion(makeVersion(1, 0), "OpenCL C"), withVersion(makeVersion(1, 1), "OpenCL C"),
		withVersion(makeVersion(1, 2), "OpenCL C"), withVersion(makeVersion(3, 0), "OpenCL C"))
	sizes := []uint64{uint64(m.Block.MaxDim[0]), uint64(m.Block.MaxDim[1]), uint64(m.Block.MaxDim[2])}
	all := facts{
		0x1000: uint64(typeGPU),                                   // TYPE
		0x1001: uint32(0),                                         // VENDOR_ID
		0x1002: uint32(m.SM.Count),                                // MAX_COMPUTE_UNITS
		0x1003: uint32(3),                                         // MAX_WORK_ITEM_DIMENSIONS
		0x1004: uint64(m.Block.MaxThreads),                        // MAX_WORK_GROUP_SIZE
		0x1005: sizes,                                             // MAX_WORK_ITEM_SIZES
		0x100c: uint32(m.SM.ClockMHz),                             // MAX_CLOCK_FREQUENCY
		0x100d: uint32(64),                                        // ADDRESS_BITS
		0x100e: uint32(128),                                       // MAX_READ_IMAGE_ARGS
		0x100f: uint32(64),                                        // MAX_WRITE_IMAGE_ARGS
		0x1010: d.maxAllocation(),                                 // MAX_MEM_ALLOC_SIZE
		0x1011: uint64(maxImageSide),                              // IMAGE2D_MAX_WIDTH
		0x1012: uint64(maxImageSide),                              // IMAGE2D_MAX_HEIGHT
		0x1013: uint64(maxImageSide3D),                            // IMAGE3D_MAX_WIDTH
		0x1014: uint64(maxImageSide3D),                            // IMAGE3D_MAX_HEIGHT
		0x1015: uint64(maxImageSide3D),                            // IMAGE3D_MAX_DEPTH
		0x1016: true,                                              // IMAGE_SUPPORT
		0x1017: uint64(m.Grid.MaxParams) / 2,                      // MAX_PARAMETER_SIZE, which leaves room for padding and the Range
		0x1018: uint32(32),                                        // MAX_SAMPLERS
		0x1019: uint32(8 * baseAlignment),                         // MEM_BASE_ADDR_ALIGN
		0x101a: uint32(baseAlignment),                             // MIN_DATA_TYPE_ALIGN_SIZE
		0x101b: uint64(exactFloats | exactDivide),                 // SINGLE_FP_CONFIG
		0x101c: uint32(2),                                         // GLOBAL_MEM_CACHE_TYPE: read and write
		0x101d: uint32(gpu.LineSize),                              // GLOBAL_MEM_CACHELINE_SIZE
		0x101e: uint64(m.L2.Size),                                 // GLOBAL_MEM_CACHE_SIZE
		0x101f: uint64(m.Memory.Size),                             // GLOBAL_MEM_SIZE
		0x1020: uint64(m.Memory.Constant),                         // MAX_CONSTANT_BUFFER_SIZE
		0x1021: uint32(8),                                         // MAX_CONSTANT_ARGS
		0x1022: uint32(1),                                         // LOCAL_MEM_TYPE: dedicated
		0x1023: uint64(m.Block.Shared) - 2*baseAlignment,          // LOCAL_MEM_SIZE, less the room of NULL and of aligning an argument
		0x1024: false,                                             // ERROR_CORRECTION_SUPPORT
		0x1025: uint64(1),                                         // PROFILING_TIMER_RESOLUTION
		0x1026: true,                                              // ENDIAN_LITTLE
		0x1027: true,                                              // AVAILABLE
		0x1028: true,                                              // COMPILER_AVAILABLE
		0x1029: uint64(1),                                         // EXECUTION_CAPABILITIES: kernels
		0x102a: uint64(queueOutOfOrder | queueProfiling),          // QUEUE_ON_HOST_PROPERTIES
		0x102b: m.Product,                                         // NAME
		0x102c: vendor,                                            // VENDOR
		0x102d: "1.0",                                             // DRIVER_VERSION
		0x102e: profile,                                           // PROFILE
		0x102f: version,                                           // VERSION
		0x1030: strings.Join(extensions(), " "),                   // EXTENSIONS
		0x1031: p.self,                                            // PLATFORM
		0x1032: uint64(exactFloats),                               // DOUBLE_FP_CONFIG
		0x1033: uint64(exactFloats),                               // HALF_FP_CONFIG
		0x1035: false,                                             // HOST_UNIFIED_MEMORY
		0x103d: "OpenCL C 1.2 Heddle",                             // OPENCL_C_VERSION
		0x103e: true,                                              // LINKER_AVAILABLE
		0x103f: "",                                                // BUILT_IN_KERNELS
		0x1040: uint64(maxImageBuffer),                            // IMAGE_MAX_BUFFER_SIZE
		0x1041: uint64(maxImageLayers),                            // IMAGE_MAX_ARRAY_SIZE
		0x1046: []uint64{},                                        // PARTITION_TYPE
		0x1047: uint32(1),                                         // REFERENCE_COUNT
		0x1048: true,                                              // PREFERRED_INTEROP_USER_SYNC
		0x1049: uint64(1 << 20),                                   // PRINTF_BUFFER_SIZE; nothing is lost beyond it
		0x104c: uint32(64),                                        // MAX_READ_WRITE_IMAGE_ARGS
		0x104d: uint64(1 << 20),                                   // MAX_GLOBAL_VARIABLE_SIZE
		0x1053: uint64(1),                                         // SVM_CAPABILITIES: coarse-grained buffers
		0x1054: uint64(1 << 20),                                   // GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE
		0x105b: "",                                                // IL_VERSION
		0x105c: uint32(m.Block.MaxThreads / simt.WarpSize),        // MAX_NUM_SUB_GROUPS
		0x105d: true,                                              // SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
		0x105e: makeVersion(3, 0),                                 // NUMERIC_VERSION
		0x1060: withVersion(makeVersion(1, 0), extensions()...),   // EXTENSIONS_WITH_VERSION
		0x1061: []nameVersion{},                                   // ILS_WITH_VERSION
		0x1062: []nameVersion{},                                   // BUILT_IN_KERNELS_WITH_VERSION
		0x1063: uint64(atomics),                                   // ATOMIC_MEMORY_CAPABILITIES
		0x1064: uint64(atomics | workItemScope),                   // ATOMIC_FENCE_CAPABILITIES
		0x1065: true,                                              // NON_UNIFORM_WORK_GROUP_SUPPORT
		0x1066: languages,                                         // OPENCL_C_ALL_VERSIONS
		0x1067: uint64(simt.WarpSize),                             // PREFERRED_WORK_GROUP_SIZE_MULTIPLE
		0x1068: true,                                              // WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
		0x1069: true,                                              // GENERIC_ADDRESS_SPACE_SUPPORT
		0x106f: withVersion(makeVersion(3, 0), clc.Features()...), // OPENCL_C_FEATURES
		0x1072: "v0000-01-01-00",                                  // LATEST_CONFORMANCE_VERSION_PASSED: none
	}
	set := func(value any, names ...uint32) {
		for _, name := range names {
			all[name] = value
		}
	}
	// The preferred and native widths of vectors.
	set(uint32(1), 0x1006, 0x1007, 0x1008, 0x1009, 0x100a, 0x100b, 0x1034, 0x1036, 0x1037, 0x1038, 0x1039, 0x103a, 0x103b, 0x103c)
	// There are no sub-devices, 2D images of buffers, queues on the device or pipes, and atomics have their own alignment.
	set(uint32(0), 0x1043, 0x104a, 0x104b, 0x104f, 0x1050, 0x1051, 0x1052, 0x1055, 0x1056, 0x1057, 0x1058, 0x1059, 0x105a, 0x1071)
	set(uint64(0), 0x1042, 0x1044, 0x1045, 0x104e, 0x1070)
	return all, nil
}
