package cudadrv

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/memory"
)

var virtualRows = []row{
	entry.Of3("cuMemGetAllocationGranularity", (*Call).getAllocationGranularity),
	entry.Of5("cuMemAddressReserve", (*Call).addressReserve),
	entry.Of2("cuMemAddressFree", (*Call).addressFree),
	entry.Of4("cuMemCreate", (*Call).memCreate),
	entry.Of1("cuMemRelease", (*Call).memRelease),
	entry.Of2("cuMemRetainAllocationHandle", (*Call).retainAllocationHandle),
	entry.Of2("cuMemGetAllocationPropertiesFromHandle", (*Call).getAllocationProperties),
	entry.Of5("cuMemMap", (*Call).memMap),
	entry.Of2("cuMemUnmap", (*Call).memUnmap),
	entry.Of4("cuMemSetAccess", (*Call).memSetAccess),
	entry.Of3("cuMemGetAccess", (*Call).memGetAccess),
}

// memoryLocation is CUmemLocation.
type memoryLocation struct{ kind, id int32 }

// The values of CUmemLocationType.
const (
	atDevice = 1 + iota
	atHost
	atHostNode
)

// allocationProperties is CUmemAllocationProp.
type allocationProperties struct {
	kind, handleTypes uint32
	location          memoryLocation
	_                 cuda.Pointer
	compression       uint8
	_                 [7]uint8
}

// physical is a CUmemGenericAllocationHandle. It outlives its references, since a mapping can give out another.
type physical struct {
	*memory.Physical
	properties allocationProperties
}

// physicalHandles finds the handle of each *memory.Physical. It is one of the C handle tables.
var physicalHandles sync.Map

// placeOf returns whose memory a location names, and of what kind.
func (c *Call) placeOf(l memoryLocation) (owner int, kind memory.Kind, err error) {
	switch l.kind {
	case atDevice:
		_, err = c.Process.Device(int(l.id))
		return int(l.id), memory.Device, err
	case atHost, atHostNode:
		return 0, memory.Pinned, nil
	}
	return 0, 0, cuda.InvalidValue
}

func (c *Call) getAllocationGranularity(out *uint64, properties *allocationProperties, option uint32) error {
	const recommended = 1
	if properties == nil || option > recommended {
		return cuda.InvalidValue
	}
	_, _, err := c.placeOf(properties.location)
	return cuda.Answer(out, memory.PageSize, err)
}

func (c *Call) addressReserve(out *uint64, size, alignment, hint, flags uint64) error {
	if out == nil || flags != 0 {
		return cuda.InvalidValue
	}
	address, err := c.Process.Space().Reserve(size, alignment, hint)
	return cuda.Answer(out, address, err)
}

func (c *Call) addressFree(address, size uint64) error {
	return c.Process.Space().Unreserve(address, size)
}

func (c *Call) memCreate(out *cuda.Handle, size uint64, properties *allocationProperties, flags uint64) error {
	const pinned = 1
	if out == nil || properties == nil || properties.kind != pinned || flags != 0 {
		return cuda.InvalidValue
	}
	if properties.handleTypes != 0 {
		return c.Process.Unsupported("memory that can be shared with another process")
	}
	owner, kind, err := c.placeOf(properties.location)
	if err != nil {
		return err
	}
	p := &physical{properties: *properties}
	p.properties.compression = 0 // only a hint
	if p.Physical, err = c.Process.Space().Create(size, owner, kind); err == nil {
		*out = c.Process.NewHandle(p, nil)
		physicalHandles.Store(p.Physical, *out)
	}
	return err
}

func (c *Call) withPhysical(handle cuda.Handle, f func(*physical) error) error {
	p, err := cuda.Lookup[*physical](c.Process, handle)
	if err != nil {
		return cuda.InvalidValue // as the manual has it, since this handle is an integer
	}
	return f(p)
}

func (c *Call) memRelease(handle cuda.Handle) error {
	return c.withPhysical(handle, func(p *physical) error { return c.Process.Space().Release(p.Physical) })
}

func (c *Call) retainAllocationHandle(out *cuda.Handle, address uint64) error {
	if out == nil {
		return cuda.InvalidValue
	}
	p, err := c.Process.Space().Retain(address)
	if handle, ok := physicalHandles.Load(p); ok {
		*out = handle.(cuda.Handle)
	}
	return err
}

func (c *Call) getAllocationProperties(out *allocationProperties, handle cuda.Handle) error {
	return c.withPhysical(handle, func(p *physical) error { return cuda.Answer(out, p.properties, nil) })
}

func (c *Call) memMap(address, size, offset uint64, handle cuda.Handle, flags uint64) error {
	if flags != 0 {
		return cuda.InvalidValue
	}
	return c.withPhysical(handle, func(p *physical) error { return c.Process.Space().Map(address, size, p.Physical, offset) })
}

func (c *Call) memUnmap(address, size uint64) error {
	c.Process.Settle()
	return c.Process.Space().Unmap(address, size)
}

// accessRule is CUmemAccessDesc.
type accessRule struct {
	location memoryLocation
	flags    uint32
}

// accessFlags gives the CUmemAccess_flags of each level of access.
var accessFlags = [...]uint32{memory.NoAccess: 0, memory.ReadOnly: 1, memory.ReadWrite: 3}

func (c *Call) memSetAccess(address, size uint64, rules *accessRule, count uint64) error {
	if rules == nil || count == 0 || count > 1<<16 {
		return cuda.InvalidValue
	}
	for _, rule := range unsafe.Slice(rules, count) {
		owner, _, err := c.placeOf(rule.location)
		access := slices.Index(accessFlags[:], rule.flags)
		if err == nil && access < 0 {
			err = cuda.InvalidValue
		}
		if err == nil {
			err = c.Process.Space().SetAccess(address, size, owner, memory.Access(access))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) memGetAccess(out *uint64, location *memoryLocation, address uint64) error {
	if location == nil {
		return cuda.InvalidValue
	}
	owner, _, err := c.placeOf(*location)
	if err != nil {
		return err
	}
	access, err := c.Process.Space().AccessAt(address, owner)
	return cuda.Answer(out, uint64(accessFlags[access]), err)
}
