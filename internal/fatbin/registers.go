package fatbin

import (
	"bytes"
	"encoding/binary"
	"unsafe"
)

// Registers returns the registers of each kernel in the machine code of a wrapper in host memory, for a compute
// capability of the same major version as arch. It returns nil if there is no such code, or it cannot be read.
func Registers(image unsafe.Pointer, arch int) map[string]int {
	if w := (*wrapper)(image); w.magic == wrapperMagic {
		image = w.container
	}
	best, _ := choose(containerAt(image), arch, func(e *entry) bool { return e.Kind == kindCubin && int(e.Arch)/10 == arch/10 })
	if best == nil {
		return nil
	}
	cubin, _ := best.contents() // what is damaged is no ELF file
	return CubinRegisters(cubin)
}

// CubinRegisters is Registers for one cubin. The counts are among the attributes in its .nv.info section.
func CubinRegisters(cubin []byte) map[string]int {
	f, err := openELF(bytes.NewReader(cubin))
	if err != nil || f.Section(".nv.info") == nil {
		return nil
	}
	symbols, _ := f.Symbols() // without them, no count has a name
	info, _ := sectionData(f.Section(".nv.info"))
	const headerSize, sized, registerCount = 4, 4, 0x2f
	counts := map[string]int{}
	for len(info) >= headerSize {
		format, attribute, size := info[0], info[1], int(binary.LittleEndian.Uint16(info[2:]))
		if info = info[headerSize:]; format != sized {
			continue
		}
		if size > len(info) {
			break
		}
		if attribute == registerCount && size == 8 {
			if symbol := binary.LittleEndian.Uint32(info) - 1; uint64(symbol) < uint64(len(symbols)) {
				counts[symbols[symbol].Name] = int(info[4])
			}
		}
		info = info[size:]
	}
	return counts
}
