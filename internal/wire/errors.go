package wire

import (
	"errors"
	"fmt"
	"strings"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/ptx"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// ErrVersion is for a peer or a recording of a version that this release does not know.
var ErrVersion = errors.New("unknown version")

// causes gives the error that each plain code stands for.
var causes = [...]error{
	pb.Code_CODE_INVALID_VALUE:         device.ErrInvalidValue,
	pb.Code_CODE_INVALID_ADDRESS:       memory.ErrInvalid,
	pb.Code_CODE_OUT_OF_MEMORY:         memory.ErrOutOfMemory,
	pb.Code_CODE_INVALID_PITCH:         device.ErrPitch,
	pb.Code_CODE_NOT_FOUND:             device.ErrNotFound,
	pb.Code_CODE_UNLOADED:              device.ErrUnloaded,
	pb.Code_CODE_CLOSED:                device.ErrClosed,
	pb.Code_CODE_IN_USE:                device.ErrInUse,
	pb.Code_CODE_INTERNAL:              device.ErrInternal,
	pb.Code_CODE_HALTED:                device.ErrHalted,
	pb.Code_CODE_RESET:                 device.ErrReset,
	pb.Code_CODE_INVALID_SHAPE:         device.ErrShape,
	pb.Code_CODE_LAUNCH_BOUNDS:         device.ErrLaunchBounds,
	pb.Code_CODE_SHARED_MEMORY:         device.ErrSharedMemory,
	pb.Code_CODE_RESOURCES:             device.ErrResources,
	pb.Code_CODE_INVALID_CLUSTER:       device.ErrCluster,
	pb.Code_CODE_COOPERATIVE_TOO_LARGE: device.ErrCooperativeTooLarge,
	pb.Code_CODE_ALREADY_REGISTERED:    memory.ErrAlreadyRegistered,
	pb.Code_CODE_NOT_REGISTERED:        memory.ErrNotRegistered,
	pb.Code_CODE_VERSION:               ErrVersion,
}

// signalled is the failure that a client gave an event.
type signalled string

func (s signalled) Error() string { return string(s) }

// EncodeError returns the message for an error of a device, or nil for nil.
func EncodeError(err error) *pb.Error {
	if err == nil {
		return nil
	}
	e := &pb.Error{Message: Text(err.Error())}
	if fault, ok := errors.AsType[*simt.Fault](err); ok {
		e.Code, e.Fault = pb.Code_CODE_FAULT, pb.FaultKind(fault.Kind)+1
	} else if bad, ok := errors.AsType[*lower.Error](err); ok && bad.Unsupported {
		e.Code = pb.Code_CODE_NOT_SUPPORTED
	} else if ok || errors.As(err, new(*ptx.Error)) {
		e.Code = pb.Code_CODE_INVALID_PTX
	} else if errors.As(err, new(signalled)) {
		e.Code = pb.Code_CODE_SIGNALLED
	}
	for code, cause := range causes {
		if e.Code == pb.Code_CODE_UNKNOWN && cause != nil && errors.Is(err, cause) {
			e.Code = pb.Code(code)
		}
	}
	return e
}

// received is an error with the peer's words, and a cause of the same kind as the peer's.
type received struct {
	message string
	cause   error
}

func (r received) Error() string { return r.message }
func (r received) Unwrap() error { return r.cause }

// DecodeError is the reverse of EncodeError.
func DecodeError(e *pb.Error) error {
	if e == nil {
		return nil
	}
	r := &received{message: e.Message}
	switch code := e.Code; {
	case code == pb.Code_CODE_FAULT:
		r.cause = &simt.Fault{Kind: simt.FaultKind(min(max(e.Fault, 1), pb.FaultKind_FAULT_KIND_NOT_SUPPORTED) - 1)}
	case code == pb.Code_CODE_INVALID_PTX, code == pb.Code_CODE_NOT_SUPPORTED:
		r.cause = &lower.Error{Message: e.Message, Unsupported: code == pb.Code_CODE_NOT_SUPPORTED}
	case code >= 0 && int(code) < len(causes):
		r.cause = causes[code]
	}
	return r
}

// IsSticky reports whether an error is of a kind that a device keeps, and that work meets sooner or later by its timing.
func IsSticky(e *pb.Error) bool {
	code := e.GetCode()
	return code == pb.Code_CODE_FAULT || code == pb.Code_CODE_HALTED || code == pb.Code_CODE_RESET
}

// Text makes any string fit for a field of a message, which must be UTF-8.
func Text(s string) string { return strings.ToValidUTF8(s, "\ufffd") }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", device.ErrInvalidValue, fmt.Sprintf(format, args...))
}
