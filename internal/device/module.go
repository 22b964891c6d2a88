package device

import (
	"fmt"
	"sync"
	"sync/atomic"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// Module is linked PTX whose variables are in a device's memory.
type Module struct {
	device    *Device
	program   *lower.Program
	lender    *Module  // has its managed variables, if not nil
	addresses []uint64 // of program.Variables
	variables map[string]int
	source    checks.Source
	kernels   []*Kernel
	named     map[*lower.Signature]*Kernel
	assembled func() map[string]int // see SetRegisters
	unloaded  atomic.Bool           // set under System.mu
	retired   bool                  // guarded by System.mu: Retire has waited for its work

	// Remote is what the system's Remote calls it. Nothing else uses it.
	Remote uint64
}

// Variable is a module's variable in global or constant memory.
type Variable struct {
	Name              string
	Addr, Size        uint64
	Managed, Constant bool
}

// Link parses and links PTX texts. The program can be loaded on any number of devices.
func Link(texts ...string) (_ *lower.Program, err error) {
	defer recoverInto(&err, "loading PTX")
	modules := make([]*ptx.Module, len(texts))
	for i, text := range texts {
		if modules[i], err = ptx.Parse(text); err != nil {
			return nil, err
		}
	}
	return lower.Link(modules...)
}

// Load links PTX and gives its variables their memory and first values. Each kernel is lowered when it is first used.
func (d *Device) Load(c Load) (*Module, error) {
	program, err := Link(c.PTX...)
	if err != nil {
		return nil, err
	}
	return d.LoadLinked(program)
}

// LoadLinked is Load for what Link returned.
func (d *Device) LoadLinked(program *lower.Program) (*Module, error) {
	return d.load(program, nil, nil)
}

// LoadBeside loads the program of a module that is on another device. The two share their managed variables, which
// last as long as first does.
func (d *Device) LoadBeside(first *Module) (*Module, error) { return d.load(first.program, first, nil) }

// LoadAt is LoadLinked or, if first is not nil, LoadBeside, with the variables where another system put them.
func (d *Device) LoadAt(program *lower.Program, first *Module, addresses []uint64) (*Module, error) {
	if len(addresses) != 0 && len(addresses) != len(program.Variables) {
		return nil, fmt.Errorf("%w: %d addresses for %d variables", ErrInvalidValue, len(addresses), len(program.Variables))
	}
	return d.load(program, first, addresses)
}

func (d *Device) load(program *lower.Program, lender *Module, at []uint64) (*Module, error) {
	if lender != nil && !lender.Loaded() {
		return nil, ErrUnloaded
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	d.Flush()
	m := &Module{
		device: d, program: program, lender: lender,
		variables: make(map[string]int, len(program.Variables)), named: make(map[*lower.Signature]*Kernel, len(program.Kernels)),
	}
	err := m.placeVariables(at)
	if r := d.system.remote; r != nil && err == nil {
		err = r.Load(m, lender)
	}
	if err != nil {
		m.freeVariables()
		return nil, err
	}
	for _, signature := range program.Kernels {
		m.named[signature] = newKernel(m, signature)
		m.kernels = append(m.kernels, m.named[signature])
	}
	d.system.mu.Lock()
	defer d.system.mu.Unlock()
	d.modules[m] = struct{}{}
	return m, nil
}

func (m *Module) placeVariables(at []uint64) (err error) {
	defer recoverInto(&err, "initialising a module's variables")
	memories := map[int][]byte{}
	for i, v := range m.program.Variables {
		if _, taken := m.variables[v.Name]; !taken {
			m.variables[v.Name] = i
		}
		if m.borrows(i) {
			m.addresses = append(m.addresses, m.lender.addresses[i])
			continue
		}
		r := memory.Request{Size: max(v.Size, 1), Align: v.Align, Owner: m.device.ordinal, Kind: memory.Module, Zero: true}
		if v.Managed {
			r.Kind = memory.Managed
		}
		if len(at) > 0 {
			r.At = at[i]
		}
		a, err := m.device.system.space.Allocate(r)
		if err != nil {
			return fmt.Errorf("variable %s: %w", v.Name, err)
		}
		if c := m.device.system.Checker(); c != nil {
			c.Name(a.Addr, v.Name, v.Space == ir.Const)
		}
		m.addresses, memories[i] = append(m.addresses, a.Addr), a.Bytes()
	}
	if m.device.system.remote != nil { // which gives them their values
		return nil
	}
	for i, bytes := range memories {
		m.program.Variables[i].Initialize(bytes, m.addresses)
	}
	return nil
}

func (m *Module) borrows(variable int) bool {
	return m.lender != nil && m.program.Variables[variable].Managed
}

func (m *Module) freeVariables() {
	for i, addr := range m.addresses {
		if !m.borrows(i) {
			_, _ = m.device.system.space.Free(addr) // it fails only if the client freed a managed variable
		}
	}
}

// SetRegisters says how to find the registers that an assembler allocated to kernels, by name. It must come before
// any use of m's kernels.
func (m *Module) SetRegisters(counts func() map[string]int) { m.assembled = sync.OnceValue(counts) }

// Device returns the device that m is loaded on.
func (m *Module) Device() *Device { return m.device }

// Loaded reports whether m is still there: Unload and Device.Reset end that.
func (m *Module) Loaded() bool { return !m.unloaded.Load() }

// Kernel returns the kernel that the PTX calls name.
func (m *Module) Kernel(name string) (*Kernel, error) {
	if k := m.named[m.program.Signature(name)]; k != nil {
		return k, nil
	}
	return nil, fmt.Errorf("kernel %s: %w", name, ErrNotFound)
}

// Kernels lists m's kernels. The caller must not change the slice.
func (m *Module) Kernels() []*Kernel { return m.kernels }

// Variable returns the variable that the PTX calls name: the first, if several linked texts each have their own.
func (m *Module) Variable(name string) (Variable, error) {
	i, ok := m.variables[name]
	switch {
	case !m.Loaded():
		return Variable{}, ErrUnloaded
	case !ok:
		return Variable{}, fmt.Errorf("variable %s: %w", name, ErrNotFound)
	}
	v := &m.program.Variables[i]
	return Variable{Name: name, Addr: m.addresses[i], Size: v.Size, Managed: v.Managed, Constant: v.Space == ir.Const}, nil
}

// Variables lists the variables of a module that is loaded.
func (m *Module) Variables() (all []Variable) {
	for name := range m.variables {
		if v, err := m.Variable(name); err == nil {
			all = append(all, v)
		}
	}
	return all
}

// Unload waits for the launches of m's kernels, and frees its variables and code.
func (m *Module) Unload() {
	if r := m.device.system.remote; r != nil && m.Loaded() {
		r.Unload(m)
	}
	m.unload()
}

func (m *Module) unload() {
	d := m.device
	d.system.mu.Lock()
	again := m.unloaded.Swap(true)
	if !m.retired {
		d.awaitQueues(m.inUseBy)
	}
	delete(d.modules, m)
	d.system.mu.Unlock()
	if again {
		return
	}
	d.Flush()
	m.freeVariables()
	for _, k := range m.kernels {
		k.close()
	}
}

// inUseBy reports whether q holds a launch of one of m's kernels, or a transfer, which may be of its variables.
func (m *Module) inUseBy(q *Queue) bool {
	for o := q.head; o != nil; o = o.next {
		switch a := o.action.(type) {
		case *grid:
			if a.variant.kernel.module == m {
				return true
			}
		case *transfer, *family, *branch:
			return true
		}
	}
	return false
}
