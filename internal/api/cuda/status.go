package cuda

import (
	"errors"
	"strconv"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/ptx"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Status is a cudaError_t. Where the driver API has the same error, it has the same number.
type Status int32

// The statuses that Heddle gives.
const (
	Success                     Status = 0
	InvalidValue                Status = 1
	OutOfMemory                 Status = 2
	InitializationError         Status = 3
	InvalidConfiguration        Status = 9
	InvalidPitchValue           Status = 12
	InvalidSymbol               Status = 13
	InvalidChannelDescriptor    Status = 20
	InvalidMemcpyDirection      Status = 21
	InvalidFilterSetting        Status = 26
	DevicesUnavailable          Status = 46
	InvalidDeviceFunction       Status = 98
	NoDevice                    Status = 100
	InvalidDevice               Status = 101
	InvalidKernelImage          Status = 200
	InvalidContext              Status = 201
	NoKernelImageForDevice      Status = 209
	UnsupportedLimit            Status = 215
	InvalidPTX                  Status = 218
	UnsupportedExecAffinity     Status = 224
	FileNotFound                Status = 301
	OperatingSystem             Status = 304
	InvalidResourceHandle       Status = 400
	IllegalState                Status = 401
	LossyQuery                  Status = 402
	SymbolNotFound              Status = 500
	NotReady                    Status = 600
	IllegalAddress              Status = 700
	LaunchOutOfResources        Status = 701
	LaunchTimeout               Status = 702
	PeerAccessAlreadyEnabled    Status = 704
	PeerAccessNotEnabled        Status = 705
	ContextIsDestroyed          Status = 709
	Assert                      Status = 710
	HostMemoryAlreadyRegistered Status = 712
	HostMemoryNotRegistered     Status = 713
	HardwareStackError          Status = 714
	IllegalInstruction          Status = 715
	MisalignedAddress           Status = 716
	InvalidAddressSpace         Status = 717
	InvalidPC                   Status = 718
	LaunchFailure               Status = 719
	CooperativeLaunchTooLarge   Status = 720
	NotPermitted                Status = 800
	NotSupported                Status = 801
	StreamCaptureUnsupported    Status = 900
	StreamCaptureInvalidated    Status = 901
	StreamCaptureMerge          Status = 902
	StreamCaptureUnmatched      Status = 903
	StreamCaptureUnjoined       Status = 904
	StreamCaptureIsolation      Status = 905
	StreamCaptureImplicit       Status = 906
	CapturedEvent               Status = 907
	StreamCaptureWrongThread    Status = 908
	GraphExecUpdateFailure      Status = 910
	InvalidClusterSize          Status = 912
	Unknown                     Status = 999
)

func (s Status) Error() string { return "CUDA error " + strconv.Itoa(int(s)) }

var faultStatuses = map[simt.FaultKind]Status{
	simt.IllegalAddress:  IllegalAddress,
	simt.Misaligned:      MisalignedAddress,
	simt.BadAddressSpace: InvalidAddressSpace,
	simt.Assert:          Assert,
	simt.StackOverflow:   HardwareStackError,
	simt.BadCall:         InvalidPC,
	simt.BadBarrier:      IllegalInstruction,
	simt.Unsupported:     NotSupported,
}

var causeStatuses = []struct {
	cause  error
	status Status
}{
	{memory.ErrOutOfMemory, OutOfMemory},
	{memory.ErrInvalid, InvalidValue},
	{memory.ErrAlreadyRegistered, HostMemoryAlreadyRegistered},
	{memory.ErrNotRegistered, HostMemoryNotRegistered},
	{device.ErrInvalidValue, InvalidValue},
	{device.ErrPitch, InvalidPitchValue},
	{device.ErrNotFound, SymbolNotFound},
	{device.ErrUnloaded, InvalidResourceHandle},
	{device.ErrClosed, InvalidResourceHandle},
	{device.ErrInUse, InvalidValue},
	{device.ErrLost, DevicesUnavailable},
	{device.ErrHalted, LaunchTimeout},
	{device.ErrReset, ContextIsDestroyed},
	{device.ErrShape, InvalidConfiguration},
	{device.ErrLaunchBounds, InvalidValue},
	{device.ErrSharedMemory, InvalidValue},
	{device.ErrResources, LaunchOutOfResources},
	{device.ErrCluster, InvalidClusterSize},
	{device.ErrCooperativeTooLarge, CooperativeLaunchTooLarge},
	{errUnreadable, FileNotFound},
	{fatbin.ErrNotCode, InvalidKernelImage},
	{fatbin.ErrNoPTX, NoKernelImageForDevice},
}

// StatusOf returns the code that CUDA gives for an error of any package below this one.
func StatusOf(err error) Status {
	if err == nil {
		return Success
	}
	if status, ok := errors.AsType[Status](err); ok {
		return status
	}
	if fault, ok := errors.AsType[*simt.Fault](err); ok {
		if status, ok := faultStatuses[fault.Kind]; ok {
			return status
		}
		return LaunchFailure
	}
	for _, c := range causeStatuses {
		if errors.Is(err, c.cause) {
			return c.status
		}
	}
	if e, ok := errors.AsType[*lower.Error](err); ok && e.Unsupported {
		return NotSupported
	}
	switch {
	case is[*lower.Error](err), is[*ptx.Error](err):
		return InvalidPTX
	case is[*fatbin.FormatError](err):
		return InvalidKernelImage
	}
	return Unknown
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
