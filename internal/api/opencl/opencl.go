// Package opencl is the OpenCL 3.0 API: its objects and its rules, translated into commands of package device.
//
// A call holds the platform's one lock, except while it waits, compiles or calls the program back. A function that
// returns an object or an address has a last parameter for it here, in place of any for its status.
package opencl

import (
	_ "embed"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/clc"
	"github.com/heddle-gpu/heddle/internal/device"
)

//go:embed symbols.txt
var symbols string

// Symbols lists the ICD's dispatch table.
func Symbols() []entry.Symbol { return entry.ParseSymbols(symbols) }

type row = entry.Entry[*Platform]

// Table lists the entry points that exist.
func Table() []entry.Entry[*Platform] {
	return slices.Concat(platformRows(), contextRows(), queueRows(), eventRows(), bufferRows(), transferRows(), mapRows(), imageRows(),
		imageTransferRows(), samplerRows(), svmRows(), programRows(), buildRows(), kernelRows(), launchRows(), absentRows())
}

// Host is what the API needs from the C program that it serves.
type Host struct {
	// Device opens the GPU.
	Device func() (*device.Device, error)
	// Call calls a C function that takes up to four integers or pointers.
	Call func(function uintptr, a, b, c, d uint64)
	// Explain tells the user what a status alone would not.
	Explain   func(error)
	LookupEnv func(name string) (string, bool)
}

// Platform is the state of OpenCL in one program.
type Platform struct {
	host  Host
	table []row

	mu       sync.Mutex
	handles  handles
	self     Handle
	device   *gpuDevice // nil until it is asked for
	compiler *clc.Compiler
	runs     map[*queue]bool // those that have a run
	exiting  bool
}

// NewPlatform returns a platform whose device is opened at its first use.
func NewPlatform(host Host) *Platform {
	clang, _ := host.LookupEnv("HEDDLE_CLANG")
	return &Platform{host: host, table: Table(), compiler: clc.New(clang, ""), runs: map[*queue]bool{}}
}

// Call performs the entry point in a row of Table.
func (p *Platform) Call(index int, arguments unsafe.Pointer) (status Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := &p.table[index]
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			p.host.Explain(fmt.Errorf("%s was given the bad pointer %#x", e.Names[0], cause.Addr()))
			status = invalidValue
		default:
			status = p.statusOf(fmt.Errorf("internal error in %s: %v\n%s", e.Names[0], cause, debug.Stack()))
		}
	}()
	return p.statusOf(e.Invoke(p, arguments))
}

// Drain is for a process that is ending. It fails the user events that nobody will now complete, so that queues empty.
func (p *Platform) Drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exiting = true
	for _, value := range p.handles.live {
		if e, ok := value.(*event); ok {
			e.abandon()
		}
	}
}

func (p *Platform) unlocked(slow func()) {
	p.mu.Unlock()
	defer p.mu.Lock()
	slow()
}

// callback is a function of the program, and the last argument that it wants.
type callback struct {
	function uintptr
	data     uint64
}

// check refuses data without a function.
func (c callback) check() error { return require(c.function != 0 || c.data == 0, invalidValue) }

func (p *Platform) notify(c callback, arguments ...uint64) {
	if c.function != 0 && !p.exiting {
		a := append(arguments, c.data, 0, 0)
		p.unlocked(func() { p.host.Call(c.function, a[0], a[1], a[2], a[3]) })
	}
}

// absentRows answers for the optional features that the device lacks, as the specification says to.
func absentRows() []row {
	type word = uint64
	return []row{
		entry.Of6("clCreatePipe", func(p *Platform, c Handle, _, _, _, _ word, _ *Handle) error { return lacking[*context](p, c) }),
		entry.Of1("clGetPipeInfo", func(*Platform, Handle) error { return invalidMemObject }),
		entry.Of4("clCreateProgramWithIL", func(p *Platform, c Handle, _, _ word, _ *Handle) error { return lacking[*context](p, c) }),
		entry.Of1("clSetDefaultDeviceCommandQueue", lacking[*context]),
		entry.Of1("clSetProgramReleaseCallback", lacking[*program]).Also("clSetProgramSpecializationConstant"),
		entry.Of1("clEnqueueNativeKernel", lacking[*queue]).Also("clSetCommandQueueProperty"),
		entry.Of1("clCreateSubDevices", func(p *Platform, d Handle) error {
			if _, err := lookup[*gpuDevice](p, d); err != nil {
				return err
			}
			return invalidValue
		}),
	}
}

func lacking[T counted](p *Platform, h Handle) error {
	if _, err := lookup[T](p, h); err != nil {
		return err
	}
	return invalidOperation
}
