package lower

import (
	"fmt"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// Kernel lowers the kernel called name, ready for an engine. Each call does the work anew.
// The error is a *ptx.Error or an *Error, if the PTX is at fault.
func (p *Program) Kernel(name string) (*ir.Func, error) {
	kernel := p.Signature(name)
	if kernel == nil {
		return nil, fmt.Errorf("there is no kernel %s", name)
	}
	return p.Lower(kernel)
}

// Lower is Kernel for one of p.Kernels.
func (p *Program) Lower(kernel *Signature) (*ir.Func, error) {
	return newKernelState(p).lowerKernel(kernel)
}

func newKernelState(p *Program) *kernelState {
	return &kernelState{
		program: p, shared: layout{offsets: map[*ptx.Variable]uint32{}},
		calls: map[*function][]*function{}, failures: map[*function]error{},
	}
}

func (k *kernelState) lowerKernel(kernel *Signature) (_ *ir.Func, err error) {
	defer catchLimit(kernel.function, &err)
	k.budget = ir.Budget{}
	entry, err := k.lower(kernel.function)
	if err != nil {
		return nil, err
	}
	entry.ParamSize = kernel.ParamSize
	f, err := ir.Flatten(entry, k)
	if err != nil {
		return nil, err
	}
	if err := k.firstFailure(kernel.function); err != nil {
		return nil, err
	}
	if k.hasMapa && !k.namesBlocks {
		k.namesBlocks = true
		return k.lowerKernel(kernel)
	}
	if k.shared.size > 0 {
		k.shared.size += uint32(k.shared.gap)
	}
	f.SharedSize = uint32(alignUp(uint64(k.shared.size), max(k.sharedPadding, 1)))
	placeDynamicShared(f)
	joinClusterTickets(f)
	ir.Simplify(f)
	dropUnreadComponents(f)
	ir.Normalize(f)
	return f, nil
}

// kernelState is what the functions of one kernel share. It is the kernel's ir.Callees.
type kernelState struct {
	program       *Program
	budget        ir.Budget
	shared        layout
	sharedPadding uint64 // static shared memory ends at a multiple of this
	frameGap      uint32 // the bytes left unused after each frame

	// A kernel that turns out to have a mapa is lowered again, with generic shared addresses that name their blocks.
	hasMapa, namesBlocks bool

	calls    map[*function][]*function // direct ones
	failures map[*function]error
}

// Function lowers a callee. One that cannot be lowered becomes a trap, so that it does not stop a kernel just for
// fitting an indirect call. firstFailure finds those that the kernel does call.
func (k *kernelState) Function(name string) (*ir.Func, error) {
	f := k.program.named[name]
	lowered, err := k.lower(f)
	if err == nil {
		return lowered, nil
	}
	k.failures[f] = err
	b := newStub(f)
	b.Emit(ir.Instr{Op: ir.Trap, Aux: uint32(ir.TrapBadCall), Name: fmt.Sprintf("%s: %v", f.Name, err)})
	return b.Func, nil
}

// newStub starts a function that has f's inputs and outputs.
func newStub(f *function) *ir.Builder {
	b := ir.NewBuilder(&ir.Func{Name: f.Name, Outputs: wordTypes(f.Results)})
	for _, t := range wordTypes(f.Params) {
		b.Func.Inputs = append(b.Func.Inputs, b.Register(t))
	}
	return b
}

// firstFailure returns the error of the nearest function that entry reaches through direct calls, if any has one.
func (k *kernelState) firstFailure(entry *function) error {
	for queue := []*function{entry}; len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		if err := k.failures[f]; err != nil {
			return err
		}
		queue = append(queue, k.calls[f]...)
		delete(k.calls, f)
	}
	return nil
}

// AddressTaken lists the device functions whose address any code or initial value of the program holds: a pointer
// that one kernel stores, another may call.
func (k *kernelState) AddressTaken() []ir.Target {
	p := k.program
	p.findTargets.Do(func() {
		taken := p.takenSymbols()
		for _, f := range p.functions {
			if taken[f] && !f.Kernel && !slices.ContainsFunc(slices.Concat(f.Params, f.Results), unpassable) {
				p.targets = append(p.targets, ir.Target{
					Name: f.name, Address: f.address, Inputs: wordTypes(f.Params), Outputs: wordTypes(f.Results),
				})
			}
		}
	})
	return p.targets
}

func (p *Program) takenSymbols() map[*function]bool {
	taken := map[*function]bool{}
	take := func(u *unit, name string) {
		if s := u.symbols[name]; s != nil {
			taken[s.function] = true
		}
	}
	for _, v := range p.Variables {
		for _, ref := range v.Declaration.References {
			take(p.units[v.Module], ref.Name)
		}
	}
	for _, f := range p.functions {
		body, err := f.Body()
		if err != nil {
			continue // it cannot run, so it takes no address
		}
		for i := range body.Instructions {
			in := &body.Instructions[i]
			visit(in.Operands, func(o *ptx.Operand) {
				if o.Kind == ptx.Name && o.Variable == nil && (opcodeName(in) != "call" || isArgument(in, o)) {
					take(f.unit, o.Name)
				}
			})
		}
	}
	return taken
}

// isArgument reports whether o is inside one of in's operands, and not an operand itself.
func isArgument(in *ptx.Instruction, o *ptx.Operand) bool {
	for i := range in.Operands {
		if o == &in.Operands[i] {
			return false
		}
	}
	return true
}

// visit calls f on each of operands and on every operand inside them.
func visit(operands []ptx.Operand, f func(*ptx.Operand)) {
	for i := range operands {
		f(&operands[i])
		visit(operands[i].Elements, f)
	}
}
