package cuda

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Image is device code that belongs to no context. It is read when first needed, and loaded into each context that uses it.
type Image struct {
	process *Process
	sources Code
	wrapper Pointer // the fatbin that the program registered, if it is one

	mu       sync.Mutex
	program  *lower.Program
	err      error
	loadedIn map[*Context]*device.Module
	modules  map[*Context]*Module // see In
	managed  []managedVariable
	// otherArchs are those of System.Archs for which it has other PTX than it linked.
	otherArchs []int
}

// managedVariable is a __managed__ variable, which host code reaches through a pointer that the runtime sets.
type managedVariable struct {
	name    string
	pointer *Pointer
}

// NewImage returns an image of the PTX texts that sources gives for a compute capability.
func (p *Process) NewImage(sources Code) *Image {
	return &Image{process: p, sources: sources, loadedIn: map[*Context]*device.Module{}, modules: map[*Context]*Module{}}
}

// Module returns the image as loaded in a context. Its first use there, and its first after a reset, loads it.
func (i *Image) Module(c *Context) (*device.Module, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if m := i.loadedIn[c]; m != nil && m.Loaded() {
		return m, nil
	}
	if _, err := i.linked(c.Device.Arch()); err != nil {
		return nil, err
	}
	return i.load(c)
}

func (i *Image) linked(arch int) (*lower.Program, error) {
	if i.program == nil && i.err == nil {
		i.program, i.err = i.link(arch)
	}
	return i.program, i.err
}

func (i *Image) link(arch int) (program *lower.Program, err error) {
	texts, err := i.sources(arch)
	if err == nil {
		program, err = device.Link(withGridSync(texts)...)
	}
	if err != nil {
		i.process.system.Ask(archKeys...)
		return nil, i.process.Explain(StatusOf(err), fmt.Errorf("cannot load device code: %w", err))
	}
	i.findOtherArchs(arch, texts)
	return program, nil
}

// place loads the program on a device. Every copy shares one set of managed variables.
func (i *Image) place(d *Device) (*device.Module, error) {
	for _, other := range i.loadedIn {
		if other.Loaded() {
			return d.LoadBeside(other)
		}
	}
	return d.LoadLinked(i.program)
}

func (i *Image) load(c *Context) (*device.Module, error) {
	m, err := i.place(c.Device)
	if err != nil {
		return nil, err
	}
	if i.wrapper != 0 || i.otherArchs != nil {
		m.SetBuilds(i.build)
	}
	i.loadedIn[c] = m
	c.images.Store(i, nil)
	for _, shadow := range i.managed {
		if v, err := m.Variable(shadow.name); err == nil {
			*shadow.pointer = Pointer(v.Addr)
		}
	}
	return m, nil
}

// Release implements Releaser: it unloads the image everywhere, once its kernels have finished.
func (i *Image) Release() {
	i.mu.Lock()
	for c := range i.loadedIn {
		i.unloadFrom(c)
	}
	i.err = InvalidResourceHandle
	modules := slices.Collect(maps.Values(i.modules))
	i.mu.Unlock()
	for _, m := range modules {
		_ = Destroy[*Module](i.process, m.Handle) // a reset may have been first
	}
}

// Function is a kernel of an image, by name.
type Function struct {
	Image   *Image
	Name    string
	Context *Context // that of its module; nil if it may be used in any
	// Staged is the launch that the driver API's deprecated calls have set up so far.
	Staged struct {
		sync.Mutex
		device.Launch
	}

	recent atomic.Pointer[loadedFunction]
	handle Handle // guarded by Registry.mu
	cName  atomic.Pointer[[]byte]
}

type loadedFunction struct {
	context *Context
	kernel  *device.Kernel
}

// Kernel returns the function as loaded in a context, ready to launch.
func (f *Function) Kernel(c *Context) (*device.Kernel, error) {
	if r := f.recent.Load(); r != nil && r.context == c && r.kernel.Module().Loaded() {
		return r.kernel, nil
	}
	if f.Context != nil && f.Context != c {
		return nil, fmt.Errorf("%w: kernel %s belongs to another context", InvalidResourceHandle, f.Name)
	}
	m, err := f.Image.Module(c)
	if err != nil {
		return nil, err
	}
	k, err := m.Kernel(f.Name)
	if err != nil { // its object file had no PTX, though others had
		err = fatbin.NoPTX(c.Device.TellArch())
	} else {
		_, err = k.IR()
	}
	if err != nil {
		return nil, f.Image.process.cannotRun(f.Name, err)
	}
	f.recent.Store(&loadedFunction{c, k})
	return k, nil
}

func (p *Process) cannotRun(kernel string, err error) error {
	return p.Explain(StatusOf(err), fmt.Errorf("kernel %s cannot run: %w", simt.Demangle(kernel), err))
}

// CName returns the function's name as a C string, which lasts as long as the function does.
func (f *Function) CName() Pointer {
	name := append([]byte(f.Name), 0)
	f.cName.CompareAndSwap(nil, &name)
	return Pointer(uintptr(unsafe.Pointer(&(*f.cName.Load())[0])))
}
