// Package cuda holds the objects and rules that CUDA's runtime and driver APIs share: devices, contexts, streams,
// events, modules, the kinds of pointer, and error codes. It turns them into commands of package device.
//
// Everything is safe for concurrent use, except that a Thread belongs to one host thread.
package cuda

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/device"
)

// DriverVersion is the version of CUDA that Heddle's driver reports.
const DriverVersion = 13020

// Host is what the APIs need from the C program that they serve.
type Host struct {
	Stdout, Stderr io.Writer
	LookupEnv      func(name string) (string, bool)
	// Call calls a C function that takes up to three integers or pointers.
	Call func(function uintptr, a, b, c uint64)
	// Errors has a line for each cudaError_t: its number, name and description. Kernels may ask for them.
	Errors string
	// Opened, if not nil, is called once the devices exist.
	Opened func()
	// Caller, if not nil, tells the checker where the current thread called from.
	Caller func() check.Stack
}

// Process is the state of CUDA in one program.
type Process struct {
	Host     Host
	Registry *Registry
	// DefaultDevice is the ordinal that a thread uses until it chooses one.
	DefaultDevice atomic.Int32

	handles    handles
	lastStream atomic.Uint64
	owners     sync.Map // the *Context of each allocation, by ID
	syncMemops sync.Map // the ID of each allocation that SetSyncMemops has marked
	said       sync.Map // the messages of Explain
	peers      sync.Map // each peering that is enabled
	graphs     graphState
	pools      poolState
	advice     adviceState

	halting  sync.Mutex
	opening  sync.Once
	opened   atomic.Bool
	openErr  error
	settings settings.Settings
	system   *device.System
	devices  []*Device
}

// NewProcess returns a process whose devices are opened at their first use.
func NewProcess(host Host) *Process {
	p := &Process{Host: host}
	p.Registry = newRegistry(p)
	return p
}

// Devices returns the visible devices, by ordinal.
func (p *Process) Devices() ([]*Device, error) {
	p.opening.Do(func() {
		p.openErr = p.open()
		if _, plain := p.openErr.(Status); p.openErr != nil && !plain {
			p.openErr = p.Explain(InitializationError, p.openErr)
		}
		p.opened.Store(p.openErr == nil)
	})
	return p.devices, p.openErr
}

// Device returns a visible device.
func (p *Process) Device(ordinal int) (*Device, error) {
	devices, err := p.Devices()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= len(devices) {
		return nil, InvalidDevice
	}
	return devices[ordinal], nil
}

// Space returns the address space. It exists once Devices has succeeded.
func (p *Process) Space() device.AddressSpace { return p.system.Addresses() }

func (p *Process) open() (err error) {
	if p.settings, err = settings.Read(p.Host.LookupEnv); err != nil {
		return err
	}
	var visible []int
	p.system, err = p.settings.Open(settings.Program{
		Stdout: p.Host.Stdout, Stderr: p.Host.Stderr, Caller: p.Host.Caller,
		Visible: func(devices int) (int, error) {
			list, limited := p.Host.LookupEnv("CUDA_VISIBLE_DEVICES")
			if visible = visibleDevices(devices, list, limited); len(visible) == 0 {
				return 0, NoDevice
			}
			return len(visible), nil
		},
	})
	if err != nil {
		return err
	}
	if p.Host.Opened != nil {
		p.Host.Opened()
	}
	for i, d := range p.system.Devices() {
		p.devices = append(p.devices, newDevice(p, d, visible[i]))
	}
	if !p.settings.Deadline.IsZero() {
		time.AfterFunc(time.Until(p.settings.Deadline), p.halt)
	}
	return nil
}

// halt stops a run that is past its deadline, and says where it was. Ending the process is left to the heddle command.
func (p *Process) halt() {
	p.halting.Lock()
	defer p.halting.Unlock()
	lines := p.system.Halt()
	if len(lines) == 0 {
		lines = []string{"the device was idle"}
	}
	for _, line := range lines {
		p.logf("timeout in %s (pid %d): %s", filepath.Base(os.Args[0]), os.Getpid(), line)
	}
}

// Drain finishes the work of a process that is ending.
func (p *Process) Drain() {
	if p.opened.Load() {
		for _, line := range p.system.Drain() {
			p.logf("the program ended before its work did: %s", line)
		}
		p.halting.Lock() // a program that exits on the error must not cut the report short
		defer p.halting.Unlock()
	}
}

// Explain says on stderr, once for each cause, what a status alone would not tell the user. It returns both.
func (p *Process) Explain(status Status, cause error) error {
	if _, said := p.said.LoadOrStore(cause.Error(), true); !said {
		p.logf("%v", cause)
	}
	return fmt.Errorf("%w: %w", status, cause)
}

// Result returns the status of a call that returned err. In a verbose run it gives the cause of a failure too.
func (p *Process) Result(call string, err error) Status {
	status := StatusOf(err)
	if status != Success && status != NotReady && p.opened.Load() && p.settings.Verbose {
		p.logf("%s: %v", call, err)
	}
	return status
}

func (p *Process) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(p.Host.Stderr, "heddle: "+format+"\n", args...) // there is nowhere else to say that it failed
}

// Unsupported names something that Heddle does not implement, once, and returns NotSupported.
func (p *Process) Unsupported(what string) error {
	return p.Explain(NotSupported, fmt.Errorf("%s is not supported", what))
}
