package lower

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// Function addresses count up from firstFunction. They lie outside all memory, so reading one faults.
const (
	firstFunction   uint64 = 0x8004 << 32
	functionSpacing uint64 = 16
)

type linkState struct {
	units     []*unit
	functions []*function           // in order of address
	named     map[string]*function  // by their names in the IR
	numbers   map[*ptx.Variable]int // indexes into Variables
	kernels   map[string]*Signature

	findTargets sync.Once
	targets     []ir.Target
}

// unit is one module, with the meaning of its names.
type unit struct {
	*ptx.Module
	index   int
	symbols map[string]*symbol
}

// symbol is a variable or a function. Until a definition is found, it is a declaration.
type symbol struct {
	variable *ptx.Variable
	function *function
	unit     *unit
	strength strength
}

// strength ranks the declarations of one name.
type strength uint8

const (
	declared strength = iota
	weak
	common
	strong
)

type function struct {
	*ptx.Function
	unit      *unit
	name      string // unique in the program
	address   uint64
	signature *Signature // of a kernel
}

func linkError(at ptx.Position, format string, args ...any) *Error {
	return &Error{Line: int(at.Line), Message: fmt.Sprintf(format, args...)}
}

// Link resolves the names of modules against each other. A name that stays undefined fails only the kernels that
// reach it, unless a variable's initial value needs it.
func Link(modules ...*ptx.Module) (*Program, error) {
	functions := 0
	for _, m := range modules {
		functions += len(m.Functions)
	}
	p := &Program{linkState: linkState{
		named: make(map[string]*function, functions), numbers: map[*ptx.Variable]int{}, kernels: make(map[string]*Signature, functions),
	}}
	exported := make(map[string]*symbol, functions)
	for i, m := range modules {
		if m.AddressSize == 32 {
			return nil, &Error{Line: 1, Message: ".address_size 32 is not supported", Unsupported: true}
		}
		u := &unit{Module: m, index: i, symbols: make(map[string]*symbol, len(m.Functions)+len(m.Variables))}
		if err := u.declareAll(exported); err != nil {
			return nil, err
		}
		p.units = append(p.units, u)
	}
	for _, u := range p.units {
		if err := p.collect(u); err != nil {
			return nil, err
		}
	}
	for i := range p.Variables {
		if err := p.relocate(&p.Variables[i]); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func strengthOf(linkage ptx.Linkage, defined bool) strength {
	switch {
	case !defined:
		return declared
	case linkage == ptx.Weak:
		return weak
	case linkage == ptx.Common:
		return common
	}
	return strong
}

// declareAll enters u's names. Those that any of their declarations exports share a symbol with other modules.
func (u *unit) declareAll(exported map[string]*symbol) error {
	share := func(name string, linkage ptx.Linkage) {
		if linkage != ptx.Internal {
			if exported[name] == nil {
				exported[name] = &symbol{}
			}
			u.symbols[name] = exported[name]
		}
	}
	for _, v := range u.Variables {
		share(v.Name, v.Linkage)
	}
	for _, f := range u.Functions {
		share(f.Name, f.Linkage)
	}
	for _, v := range u.Variables {
		s := symbol{variable: v, unit: u, strength: strengthOf(v.Linkage, v.Linkage != ptx.Extern)}
		if err := u.declare(v.Position, v.Name, s); err != nil {
			return err
		}
	}
	for _, f := range u.Functions {
		s := symbol{function: &function{Function: f, unit: u}, unit: u, strength: strengthOf(f.Linkage, f.Defined)}
		if err := u.declare(f.Position, f.Name, s); err != nil {
			return err
		}
	}
	for _, alias := range u.Aliases {
		target := u.symbols[alias.Target]
		if target == nil || target.function == nil || target.strength == declared {
			return linkError(alias.Position, "the alias %s names no defined function", alias.Name)
		}
		if err := u.declare(alias.Position, alias.Name, symbol{function: target.function, strength: weak}); err != nil {
			return err
		}
	}
	return nil
}

func (u *unit) declare(at ptx.Position, name string, s symbol) error {
	old := u.symbols[name]
	switch {
	case old == nil:
		u.symbols[name] = &s
	case old.variable == nil && old.function == nil:
		*old = s
	case (old.variable == nil) != (s.variable == nil):
		return linkError(at, "%s is both a variable and a function", name)
	case old.strength == strong && s.strength == strong:
		return linkError(at, "%s is defined twice", name)
	case s.strength > old.strength, s.outgrows(old):
		*old = s
	}
	return nil
}

// outgrows reports whether s should stand for old, though it is no stronger: it is a larger common variable, or
// dynamic shared memory with a stricter alignment.
func (s symbol) outgrows(old *symbol) bool {
	if s.variable == nil || s.strength != old.strength {
		return false
	}
	return s.strength == common && s.variable.Size() > old.variable.Size() ||
		s.strength == declared && s.variable.Align > old.variable.Align
}

// collect numbers the variables and functions that u's declarations won.
func (p *Program) collect(u *unit) error {
	for _, v := range u.Variables {
		if u.symbols[v.Name].variable == v {
			p.addVariable(u, v)
		}
	}
	for _, f := range u.Functions {
		if won := u.symbols[f.Name].function; won.Function == f {
			if err := p.addFunction(won); err != nil {
				return err
			}
		}
	}
	// An alias keeps a definition alive that has lost its own name to another module's.
	for _, alias := range u.Aliases {
		if f := u.symbols[alias.Name].function; f.address == 0 && f.unit == u {
			if err := p.addFunction(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Program) addVariable(u *unit, v *ptx.Variable) {
	if v.Linkage == ptx.Extern || v.Space != ptx.Global && v.Space != ptx.Const {
		return
	}
	p.numbers[v] = len(p.Variables)
	p.Variables = append(p.Variables, Variable{
		Name: v.Name, Module: u.index, Space: spaceOf(v), Managed: v.Managed,
		Size: v.Size(), Align: v.Align, Data: v.Data, Declaration: v,
	})
	if v.Type.Class() == ptx.Opaque {
		p.Variables[p.numbers[v]].holdDescriptor()
	}
}

func (p *Program) addFunction(f *function) error {
	f.name, f.address = f.Name, firstFunction+uint64(len(p.functions))*functionSpacing
	if p.named[f.name] != nil {
		f.name += "#" + strconv.Itoa(f.unit.index)
	}
	p.functions, p.named[f.name] = append(p.functions, f), f
	if f.MayDeclareGlobals {
		if body, err := f.Body(); err == nil { // a fault is for the kernels that reach it to report
			for _, v := range body.Variables {
				p.addVariable(f.unit, v)
			}
		}
	}
	if !f.Kernel || !f.Defined {
		return nil
	}
	var err error
	if f.signature, err = newSignature(f); err != nil {
		return err
	}
	p.Kernels = append(p.Kernels, f.signature)
	if p.kernels[f.Name] == nil || f.Linkage != ptx.Internal {
		p.kernels[f.Name] = f.signature
	}
	return nil
}

func (p *Program) relocate(v *Variable) error {
	for _, ref := range v.Declaration.References {
		r := Relocation{Offset: ref.Offset, Variable: -1, Addend: uint64(ref.Addend), Size: ref.Size, Shift: ref.Shift}
		s := p.units[v.Module].symbols[ref.Name]
		if s == nil {
			return linkError(ref.Position, "%s is not declared", ref.Name)
		}
		if number, inMemory := p.numbers[s.variable]; inMemory {
			r.Variable = number
		} else if s.function != nil {
			r.Addend += s.function.address
		} else {
			return linkError(ref.Position, "%s is not defined in global or constant memory", ref.Name)
		}
		v.Relocations = append(v.Relocations, r)
	}
	return nil
}
