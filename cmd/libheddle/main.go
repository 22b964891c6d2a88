// Libheddle is the Go core as a C shared library. The shims load it at a program's first real call.
package main

/*
#cgo CFLAGS: -I${SRCDIR}/../../shim
#include "bridge.h"
*/
import "C"

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/cudadrv"
	"github.com/heddle-gpu/heddle/internal/api/cudart"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

func main() {}

// The C program's one view of CUDA, and the tables that its calls go through.
var (
	process = cuda.NewProcess(cuda.Host{
		Stdout: stdout{}, Stderr: stderr{}, LookupEnv: lookupEnv, Call: callHost, Opened: makeRoomForHostThreads,
		Errors: cudart.Errors, Caller: hostCaller,
	})
	runtimeTable = cudart.Table()
	driverTable  = cudadrv.Table()
	threads      sync.Map // keeps alive each *thread that only C points at
)

// thread is the state of one host thread. It holds the APIs' receiver, so that a call allocates nothing.
type thread struct {
	cuda.Thread
	runtime cudart.Call
}

func threadAt(slot *C.uintptr_t) *thread {
	if *slot == 0 {
		t := &thread{Thread: cuda.Thread{Process: process}}
		t.runtime.Thread = &t.Thread
		threads.Store(t, nil)
		*slot = C.uintptr_t(uintptr(unsafe.Pointer(t)))
	}
	return *(**thread)(unsafe.Pointer(slot))
}

// heddleStarted returns once Go has started, as any exported function does. The first timer opens Go's poller, which must
// not be left until the program may have used up its descriptors: Go would end it.
//
//export heddleStarted
func heddleStarted() { time.AfterFunc(time.Hour, func() {}).Stop() }

//export heddleLimitCores
func heddleLimitCores(most C.int) {
	if int(most) < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(int(most))
	}
}

//export heddleCall
func heddleCall(number C.uint32_t, words unsafe.Pointer, slot *C.uintptr_t) (status C.int) {
	selector, t := entry.Selector(number), threadAt(slot)
	defer contain(&status)
	debug.SetPanicOnFault(true) // a bad pointer from the program is then an error, unless it has its own SIGSEGV handler
	if selector.API() == entry.OpenCL {
		return C.int(platform().Call(selector.Index(), words))
	}
	if selector.API() == gpuAPI {
		return callGPU(selector.Index(), words)
	}
	t.runtime.Selector, t.InDriver = selector, selector.API() == entry.Driver
	if t.InDriver {
		e, call := &driverTable[selector.Index()], (*cudadrv.Call)(&t.runtime)
		if err := call.Admit(e); err != nil {
			return C.int(cuda.StatusOf(err))
		}
		return C.int(cudadrv.Result(cuda.Status(invoke(e, call, words))))
	}
	return invoke(&runtimeTable[selector.Index()], &t.runtime, words)
}

func invoke[R any](e *entry.Entry[R], receiver R, words unsafe.Pointer) C.int {
	if err := e.Invoke(receiver, words); err != nil {
		return C.int(process.Result(e.Names[0], err))
	}
	return 0
}

//export heddleEndThread
func heddleEndThread(slot *C.uintptr_t) {
	defer contain(new(C.int))
	t := threadAt(slot)
	threads.Delete(t)
	*slot = 0
	t.End()
}

//export heddleDrain
func heddleDrain() {
	defer contain(new(C.int))
	debug.SetPanicOnFault(true) // this thread may join in a copy, whose host memory the program has freed by now
	if p := usedPlatform.Load(); p != nil {
		p.Drain()
	}
	process.Drain()
}

// contain, when deferred, keeps a panic from ending the host.
func contain(status *C.int) {
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*status = C.int(cuda.StatusOf(process.Explain(cuda.InvalidValue, fmt.Errorf("a CUDA call was given the bad pointer %#x", cause.Addr()))))
	default:
		*status = C.int(cuda.StatusOf(process.Explain(cuda.Unknown, fmt.Errorf("internal error: %v\n%s", cause, debug.Stack()))))
	}
}
