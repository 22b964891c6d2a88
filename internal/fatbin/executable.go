package fatbin

import (
	"bytes"
	"debug/elf"
	"errors"
	"unsafe"
)

// Unit is the device code that a program registers as one module.
type Unit struct {
	PTX       []string // to be linked
	container []byte   // has its machine code, if any
}

// Registers is the package's Registers for u.
func (u Unit) Registers(arch int) map[string]int {
	if len(u.container) == 0 {
		return nil
	}
	return Registers(unsafe.Pointer(&u.container[0]), arch)
}

// Units returns the modules in the contents of an executable or a shared library, leaving out those with no PTX.
// Anything else that Read takes is one unit.
func Units(data []byte, arch int) ([]Unit, error) {
	file, err := openELF(bytes.NewReader(data))
	if err != nil || file.Machine == elf.EM_CUDA {
		texts, err := Read(data, arch)
		return []Unit{{PTX: texts}}, err
	}
	r := &reader{arch: arch}
	var units []Unit
	var linked Unit // with -rdc, the objects have the PTX and the linker's container has the machine code
	_, err = readSections(file, r.eachContainer(func(container []byte, text string) {
		if text != "" {
			units = append(units, Unit{[]string{text}, container})
		} else if len(container) > len(linked.container) {
			linked.container = container
		}
	}), ".nv_fatbin")
	if err != nil {
		return nil, err
	}
	_, err = readSections(file, r.eachContainer(func(_ []byte, text string) {
		if text != "" && !isDeviceRuntime(text) {
			linked.PTX = append(linked.PTX, text)
		}
	}), "__nv_relfatbin")
	if len(linked.PTX) > 0 {
		units = append([]Unit{linked}, units...)
	}
	if err == nil && len(units) == 0 {
		err = NoPTX(arch)
	}
	return units, err
}

// eachContainer returns a reader of sections that visits their containers. The text of one with no PTX is empty.
func (r *reader) eachContainer(visit func(container []byte, text string)) func([]byte) ([]string, error) {
	return func(data []byte) ([]string, error) {
		for len(data) > 0 {
			text, err := r.ptx(data)
			if err != nil && !errors.Is(err, ErrNoPTX) {
				return nil, err
			}
			_, end, _ := bounds(data) // ptx has checked them
			visit(data[:end], text)
			data = bytes.TrimLeft(data[end:], "\x00")
		}
		return nil, nil
	}
}
