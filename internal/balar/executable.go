// Package balar reads what users of Balar, the GPU of the SST simulator, already have: traces of CUDA calls, and the
// executables that hold their kernels. docs/balar.md describes both.
package balar

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/lower"
)

// Executable is the device code in a program's file. The program is never run, and may be for any processor.
type Executable struct {
	path    string
	modules []*Module
}

// Module is a unit of an executable.
type Module struct {
	fatbin.Unit
	Program *lower.Program
	err     error
}

// ReadExecutable reads the PTX that suits a compute capability, given as 70 for 7.0.
func ReadExecutable(path string, arch int) (*Executable, error) {
	data, err := fatbin.ReadFile(path)
	if err != nil {
		return nil, err
	}
	units, err := fatbin.Units(data, arch)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	e := &Executable{path: path}
	for _, u := range units {
		e.modules = append(e.modules, &Module{Unit: u})
	}
	return e, nil
}

// Find returns the first module that has a kernel or a variable, named as in PTX.
func (e *Executable) Find(name string) (*Module, error) {
	var broken error
	for _, m := range e.modules {
		if !slices.ContainsFunc(m.PTX, func(text string) bool { return strings.Contains(text, name) }) {
			continue
		}
		if m.Program == nil && m.err == nil {
			m.Program, m.err = device.Link(m.PTX...)
		}
		if broken = cmp.Or(broken, m.err); m.err == nil && m.defines(name) {
			return m, nil
		}
	}
	return nil, fmt.Errorf("%q in %s: %w", name, e.path, cmp.Or(broken, device.ErrNotFound))
}

func (m *Module) defines(name string) bool {
	return m.Program.Signature(name) != nil || slices.ContainsFunc(m.Program.Variables, func(v lower.Variable) bool { return v.Name == name })
}

// LayOut returns a kernel's parameters, given the bytes of each.
func LayOut(k *lower.Signature, arguments [][]byte) ([]byte, error) {
	if len(arguments) != len(k.Params) {
		return nil, fmt.Errorf("kernel %s takes %d arguments, not %d", k.Name, len(k.Params), len(arguments))
	}
	laid := make([]byte, k.ParamSize)
	for i, p := range k.Params {
		if len(arguments[i]) != int(p.Size) {
			return nil, fmt.Errorf("argument %d of kernel %s has %d bytes, not %d", i+1, k.Name, p.Size, len(arguments[i]))
		}
		copy(laid[p.Offset:], arguments[i])
	}
	return laid, nil
}
