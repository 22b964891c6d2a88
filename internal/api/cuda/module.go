package cuda

import (
	"errors"
	"fmt"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/lower"
)

// Code gives the PTX texts of some device code, for a compute capability.
type Code func(arch int) ([]string, error)

// CodeAt is the code of an image in the program's memory.
func CodeAt(image Pointer) Code {
	return func(arch int) ([]string, error) {
		if image == 0 {
			return nil, fmt.Errorf("%w: the image is a null pointer", device.ErrInvalidValue)
		}
		return fatbin.ReadAt(image.Host(), arch)
	}
}

var errUnreadable = errors.New("the file cannot be read")

// CodeInFile is the code of a file.
func CodeInFile(path string) Code {
	return func(arch int) ([]string, error) {
		data, err := fatbin.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errUnreadable, err)
		}
		texts, err := fatbin.Read(data, arch)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return texts, nil
	}
}

// Module is an image as one context has it, which is a CUmodule. With no context it is a library.
type Module struct {
	Image   *Image
	Context *Context
	Handle  Handle

	loadedIt   bool                 // so that the image ends with it
	functions  map[string]*Function // guarded by Image.mu
	references map[string]Handle    // likewise
}

// Load reads and links code now, as a module of a context, or as a library if that is nil.
func (p *Process) Load(c *Context, code Code) (*Module, error) {
	d, err := p.Device(0) // they are all of one model
	if err != nil {
		return nil, err
	}
	image := p.NewImage(code)
	if _, err := image.Program(d.Arch()); err != nil {
		return nil, err
	}
	if err := firstMistake(image.program); err != nil {
		return nil, p.Explain(InvalidPTX, fmt.Errorf("cannot load device code: %w", err))
	}
	if c != nil {
		if _, err := image.Module(c); err != nil {
			return nil, err
		}
	}
	m := image.In(c)
	m.loadedIt = true
	return m, nil
}

// firstMistake returns what is wrong with the first kernel, if every kernel is wrong. Otherwise a kernel's error waits
// until the kernel is asked for, so that one which is never used stops nothing.
func firstMistake(program *lower.Program) (first error) {
	for _, k := range program.Kernels {
		_, err := program.Lower(k)
		if StatusOf(err) != InvalidPTX {
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// In returns the image's one module for a context, or its library if that is nil.
func (i *Image) In(c *Context) *Module {
	i.mu.Lock()
	defer i.mu.Unlock()
	m := i.modules[c]
	if m == nil {
		m = &Module{Image: i, Context: c, functions: map[string]*Function{}}
		m.Handle = i.process.NewHandle(m, c)
		i.modules[c] = m
	}
	return m
}

// Unload ends a module or a library that Load made. Any other belongs to a library or to the runtime.
func (m *Module) Unload() error {
	if !m.loadedIt {
		return NotPermitted
	}
	return Destroy[*Module](m.Image.process, m.Handle)
}

// Release implements Releaser.
func (m *Module) Release() {
	i := m.Image
	i.mu.Lock()
	delete(i.modules, m.Context)
	for _, f := range m.functions {
		_ = Destroy[*Function](i.process, f.handle) // a reset may have been first
	}
	for _, handle := range m.references {
		_ = Destroy[*Reference](i.process, handle) // likewise
	}
	i.mu.Unlock()
	if m.loadedIt {
		i.Release()
	}
}

func (m *Module) program() (*lower.Program, error) {
	return m.Image.Program(m.Image.process.devices[0].Arch())
}

// Function returns the one handle of a kernel: a CUfunction, or for a library a CUkernel.
func (m *Module) Function(name string) (Handle, error) {
	program, err := m.program()
	if err != nil {
		return 0, err
	}
	if program.Signature(name) == nil {
		return 0, fmt.Errorf("%w: there is no kernel %s", SymbolNotFound, name)
	}
	m.Image.mu.Lock()
	defer m.Image.mu.Unlock()
	f := m.functions[name]
	if f == nil {
		f = &Function{Image: m.Image, Name: name, Context: m.Context}
		f.handle = m.Image.process.NewHandle(f, m.Context)
		m.functions[name] = f
	}
	return f.handle, nil
}

// ValidFunction is Function for a caller that means to use the kernel: in a module, it fails if its PTX is invalid.
// One that is only unsupported fails when it is launched.
func (m *Module) ValidFunction(name string) (Handle, error) {
	handle, err := m.Function(name)
	if err != nil || m.Context == nil {
		return handle, err
	}
	loaded, err := m.Image.Module(m.Context)
	if err != nil {
		return 0, err
	}
	k, err := loaded.Kernel(name)
	if err != nil {
		return 0, err
	}
	if _, err := k.IR(); StatusOf(err) == InvalidPTX {
		return 0, m.Image.process.cannotRun(name, err)
	}
	return handle, nil
}

// Functions returns the handle of each kernel.
func (m *Module) Functions() ([]Handle, error) {
	program, err := m.program()
	if err != nil {
		return nil, err
	}
	handles := make([]Handle, len(program.Kernels))
	for i, k := range program.Kernels {
		if handles[i], err = m.Function(k.Name); err != nil {
			return nil, err
		}
	}
	return handles, nil
}

// Variable returns a variable of the image, as loaded in a context.
func (i *Image) Variable(c *Context, name string) (device.Variable, error) {
	m, err := i.Module(c)
	if err != nil {
		return device.Variable{}, err
	}
	return m.Variable(name)
}

// Program returns the linked image.
func (i *Image) Program(arch int) (*lower.Program, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.linked(arch)
}

// unloadImages unloads what has been loaded in a context that is being reset.
func (c *Context) unloadImages() {
	for key := range c.images.Range {
		i := key.(*Image)
		i.mu.Lock()
		i.unloadFrom(c)
		i.mu.Unlock()
	}
}

func (i *Image) unloadFrom(c *Context) {
	if m := i.loadedIn[c]; m != nil {
		m.Unload()
	}
	delete(i.loadedIn, c)
	c.images.Delete(i)
}

// Signature describes the kernel's parameters, without loading it anywhere.
func (f *Function) Signature() (*lower.Signature, error) {
	program, err := f.Image.Program(f.Image.process.devices[0].Arch())
	if err != nil {
		return nil, err
	}
	if s := program.Signature(f.Name); s != nil {
		return s, nil
	}
	return nil, NoKernelImageForDevice
}

// KernelOn returns the function as loaded on a device: in the thread's context if that is the device's.
func (t *Thread) KernelOn(f *Function, ordinal int) (*device.Kernel, error) {
	d, err := t.Process.Device(ordinal)
	if err != nil {
		return nil, err
	}
	if t.Current != nil && t.Current.Device == d {
		return f.Kernel(t.Current)
	}
	return f.Kernel(d.Primary)
}
