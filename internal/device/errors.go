package device

import (
	"errors"
	"fmt"
)

// An error of this package wraps one of these or one of package memory's, or else is a *simt.Fault, a *ptx.Error or a
// *lower.Error.
var (
	ErrInvalidValue = errors.New("invalid value")
	ErrPitch        = errors.New("invalid pitch")
	ErrNotFound     = errors.New("not found")
	ErrUnloaded     = errors.New("the module is unloaded")
	ErrClosed       = errors.New("the device or queue is closed")
	// ErrInUse is for a limit that can no longer change.
	ErrInUse = errors.New("already in use")
	// ErrInternal is a fault of Heddle's own: a panic, recovered.
	ErrInternal = errors.New("internal error")
	// ErrHalted is the sticky error that System.Halt leaves.
	ErrHalted = errors.New("the device was halted")
	// ErrLost is the sticky error of a device whose server has gone. No reset clears it.
	ErrLost = errors.New("the connection to the server is lost")
	// ErrReset fails the work that Device.Reset cuts short.
	ErrReset = errors.New("the device was reset")

	// ErrShape is for a grid or block that the GPU does not allow.
	ErrShape = errors.New("invalid launch configuration")
	// ErrLaunchBounds is for a block that the kernel's .maxntid or .reqntid does not allow.
	ErrLaunchBounds = errors.New("block does not match the kernel's launch bounds")
	// ErrSharedMemory is for more shared memory than the kernel may have.
	ErrSharedMemory = errors.New("too much shared memory")
	// ErrResources is for more registers, local memory or parameters than the GPU allows.
	ErrResources = errors.New("too many resources requested for launch")
	// ErrCluster is for a cluster shape that the GPU, the kernel or the grid does not allow.
	ErrCluster = errors.New("invalid cluster size")
	// ErrCooperativeTooLarge is for a cooperative grid that the GPU cannot hold all at once.
	ErrCooperativeTooLarge = errors.New("too many blocks in cooperative launch")
)

// recoverInto, deferred, turns a panic into an error.
func recoverInto(err *error, doing string) {
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = fmt.Errorf("%w: the host cannot reach %#x, met while %s", ErrInvalidValue, cause.Addr(), doing)
	default:
		*err = fmt.Errorf("%w while %s: %v", ErrInternal, doing, cause)
	}
}
