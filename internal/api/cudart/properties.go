package cudart

import (
	"encoding/binary"
	"strings"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var propertyRows = []row{
	entry.Of2("cudaGetDeviceProperties", (*Call).getDevicePropertiesOf11).In(12),
	entry.Of2("cudaGetDeviceProperties_v2", (*Call).getDeviceProperties).In(12),
	entry.Of2("cudaGetDeviceProperties", (*Call).getDeviceProperties).In(13),
	entry.Of3("cudaDeviceGetAttribute", (*Call).deviceGetAttribute),
}

// propertyFields lists the fields of cudaDeviceProp that follow totalGlobalMem, each by the attribute that it repeats.
// A field is an int unless it is marked as a size, and is in both versions unless it is marked with one.
const propertyFields = `
	MaxSharedMemoryPerBlock:size MaxRegistersPerBlock WarpSize MaxPitch:size MaxThreadsPerBlock MaxBlockDimX
	MaxBlockDimY MaxBlockDimZ MaxGridDimX MaxGridDimY MaxGridDimZ ClockRate:12 TotalConstantMemory:size
	ComputeCapabilityMajor ComputeCapabilityMinor TextureAlignment:size TexturePitchAlignment:size GpuOverlap:12
	MultiProcessorCount KernelExecTimeout:12 Integrated CanMapHostMemory ComputeMode:12 MaxTexture1DWidth
	MaxTexture1DMipmappedWidth MaxTexture1DLinearWidth:12 MaxTexture2DWidth MaxTexture2DHeight
	MaxTexture2DMipmappedWidth MaxTexture2DMipmappedHeight MaxTexture2DLinearWidth MaxTexture2DLinearHeight
	MaxTexture2DLinearPitch MaxTexture2DGatherWidth MaxTexture2DGatherHeight MaxTexture3DWidth MaxTexture3DHeight
	MaxTexture3DDepth MaxTexture3DWidthAlt MaxTexture3DHeightAlt MaxTexture3DDepthAlt MaxTextureCubemapWidth
	MaxTexture1DLayeredWidth MaxTexture1DLayeredLayers MaxTexture2DLayeredWidth MaxTexture2DLayeredHeight
	MaxTexture2DLayeredLayers MaxTextureCubemapLayeredWidth MaxTextureCubemapLayeredLayers MaxSurface1DWidth
	MaxSurface2DWidth MaxSurface2DHeight MaxSurface3DWidth MaxSurface3DHeight MaxSurface3DDepth
	MaxSurface1DLayeredWidth MaxSurface1DLayeredLayers MaxSurface2DLayeredWidth MaxSurface2DLayeredHeight
	MaxSurface2DLayeredLayers MaxSurfaceCubemapWidth MaxSurfaceCubemapLayeredWidth MaxSurfaceCubemapLayeredLayers
	SurfaceAlignment:size ConcurrentKernels EccEnabled PciBusId PciDeviceId PciDomainId TccDriver AsyncEngineCount
	UnifiedAddressing MemoryClockRate:12 GlobalMemoryBusWidth L2CacheSize MaxPersistingL2CacheSize
	MaxThreadsPerMultiProcessor StreamPrioritiesSupported GlobalL1CacheSupported LocalL1CacheSupported
	MaxSharedMemoryPerMultiprocessor:size MaxRegistersPerMultiprocessor ManagedMemory IsMultiGpuBoard
	MultiGpuBoardGroupID HostNativeAtomicSupported SingleToDoublePrecisionPerfRatio:12 PageableMemoryAccess
	ConcurrentManagedAccess ComputePreemptionSupported CanUseHostPointerForRegisteredMem CooperativeLaunch
	CooperativeMultiDeviceLaunch:12 MaxSharedMemoryPerBlockOptin:size PageableMemoryAccessUsesHostPageTables
	DirectManagedMemAccessFromHost MaxBlocksPerMultiprocessor MaxAccessPolicyWindowSize
	ReservedSharedMemoryPerBlock:size HostRegisterSupported SparseCudaArraySupported HostRegisterReadOnlySupported
	TimelineSemaphoreInteropSupported MemoryPoolsSupported GPUDirectRDMASupported GPUDirectRDMAFlushWritesOptions
	GPUDirectRDMAWritesOrdering MemoryPoolSupportedHandleTypes DeferredMappingCudaArraySupported IpcEventSupport
	ClusterLaunch UnifiedFunctionPointers NumaConfig:13 NumaId:13 MpsEnabled:13 HostNumaId:13 GpuPciDeviceId:13
	GpuPciSubsystemId:13 HostNumaMultinodeIpcSupported:13`

// The sizes of cudaDeviceProp, with its reserved tail. CUDA 11's is the start of CUDA 12's.
const (
	propertiesSizeIn11 = 728
	propertiesSizeIn12 = 1032
	propertiesSizeIn13 = 1008
)

// Properties returns a cudaDeviceProp, without its reserved tail.
func Properties(d *cuda.Device, version int) []byte {
	const nameSize, uuidAt, totalAt = 256, 256, 288
	d.AskProperties()
	data := make([]byte, totalAt)
	copy(data[:nameSize-1], d.GPU().Product)
	uuid := d.UUID()
	copy(data[uuidAt:], uuid[:])
	data = binary.LittleEndian.AppendUint64(data, uint64(d.GPU().Memory.Size))

	values := map[string]int{}
	for _, a := range d.Attributes() {
		values[a.Name] = a.Value
	}
	for field := range strings.FieldsSeq(propertyFields) {
		switch name, mark, _ := strings.Cut(field, ":"); {
		case mark == "size":
			data = append(data, make([]byte, len(data)%8)...)
			data = binary.LittleEndian.AppendUint64(data, uint64(values[name]))
		case mark == "" || (mark == "13") == (version >= 13):
			data = binary.LittleEndian.AppendUint32(data, uint32(values[name]))
		}
	}
	return data
}

func (c *Call) writeProperties(out *byte, size int, ordinal int32) error {
	if out == nil {
		return cuda.InvalidValue
	}
	d, err := c.Process.Device(int(ordinal))
	if err == nil {
		whole := unsafe.Slice(out, size)
		clear(whole[copy(whole, Properties(d, c.Version())):])
	}
	return err
}

func (c *Call) getDevicePropertiesOf11(out *byte, ordinal int32) error {
	return c.writeProperties(out, propertiesSizeIn11, ordinal)
}

func (c *Call) getDeviceProperties(out *byte, ordinal int32) error {
	if c.Version() >= 13 {
		return c.writeProperties(out, propertiesSizeIn13, ordinal)
	}
	return c.writeProperties(out, propertiesSizeIn12, ordinal)
}

func (c *Call) deviceGetAttribute(out *int32, attribute, ordinal int32) error {
	d, err := c.Process.Device(int(ordinal))
	if err != nil {
		return err
	}
	value, err := d.TellAttribute(int(attribute))
	return cuda.Answer(out, int32(value), err)
}
