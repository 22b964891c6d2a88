package opencl

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// rememberedFaults bounds how far back a context looks, so as not to report a fault twice.
const rememberedFaults = 64

type context struct {
	object
	properties []uint64
	system     *device.System
	svm        map[uint64]bool // the addresses that clSVMAlloc returned
	onError    callback
	faults     []error // the latest that onError has been told of
}

func (*context) invalid() Status { return invalidContext }

func contextRows() []row {
	return append(countRows[*context]("Context"),
		entry.Of6("clCreateContext", (*Platform).createContext),
		entry.Of5("clCreateContextFromType", (*Platform).createContextFromType),
		destructorRow[*context]("clSetContextDestructorCallback"),
		infoRow("clGetContextInfo", func(p *Platform, c *context) (facts, error) {
			return facts{
				0x1080: c.retained,      // REFERENCE_COUNT
				0x1081: p.device.handle, // DEVICES
				0x1082: c.properties,    // PROPERTIES
				0x1083: uint32(1),       // NUM_DEVICES
			}, nil
		}),
	)
}

func (p *Platform) createContext(properties *uint64, count uint32, devices *Handle, notify uintptr, data uint64, out *Handle) error {
	if err := firstError(require(count > 0, invalidValue), p.checkDevices(count, devices)); err != nil {
		return err
	}
	return p.createContextFromType(properties, typeGPU, notify, data, out)
}

func (p *Platform) createContextFromType(properties *uint64, kinds uint64, notify uintptr, data uint64, out *Handle) error {
	const namePlatform, nameInteropUserSync = 0x1084, 0x1085
	platform, userSync := uint64(p.self), uint64(0)
	given, err := readProperties(properties, map[uint64]*uint64{namePlatform: &platform, nameInteropUserSync: &userSync}, invalidProperty)
	err = firstError(err, require(Handle(platform) == p.self, invalidPlatform), require(userSync <= 1, invalidProperty),
		callback{notify, data}.check(), p.findDevice(kinds))
	if err != nil {
		return err
	}
	c := &context{properties: given, system: p.device.System(), svm: map[uint64]bool{}, onError: callback{notify, data}}
	c.free = func() {
		for address := range c.svm {
			p.freeSVM(c, address)
		}
	}
	return p.create(c, nil, out)
}

// report returns an error, having given it to a context's callback if there is more to it than a status.
func (p *Platform) report(c *context, err error) error {
	if err == nil || c.onError.function == 0 || errors.As(err, new(Status)) {
		return err
	}
	text := append([]byte(err.Error()), 0)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&text[0])
	p.notify(c.onError, uint64(uintptr(unsafe.Pointer(&text[0]))), 0, 0)
	return err
}

// reportFault reports a fault once, however many commands it fails.
func (p *Platform) reportFault(c *context, failure error) {
	if isFault(failure) && !slices.ContainsFunc(c.faults, func(told error) bool { return errors.Is(failure, told) }) {
		c.faults = append(c.faults[max(len(c.faults)-rememberedFaults+1, 0):], failure)
		_ = p.report(c, failure)
	}
}
