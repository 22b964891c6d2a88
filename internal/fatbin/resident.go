package fatbin

import (
	"debug/elf"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lasting returns data as a string. It copies data unless that is a constant of the executable, since a library may be
// unloaded while the names in its PTX are still in use.
func lasting(data []byte) string {
	if !inExecutable(data) {
		data = append(newBuffer(uint64(len(data)))[:0], data...)
	}
	return unsafe.String(unsafe.SliceData(data), len(data))
}

func inExecutable(data []byte) bool {
	const tableAddress, tableLength = 3, 5 // AT_PHDR and AT_PHNUM
	var facts [tableLength + 1]uintptr
	vector, _ := unix.Auxv() // without it, there are no segments
	for _, pair := range vector {
		if pair[0] < uintptr(len(facts)) {
			facts[pair[0]] = pair[1]
		}
	}
	segments := unsafe.Slice((*elf.Prog64)(unsafe.Add(nil, facts[tableAddress])), facts[tableLength])
	table := slices.IndexFunc(segments, func(s elf.Prog64) bool { return elf.ProgType(s.Type) == elf.PT_PHDR })
	return table >= 0 && slices.ContainsFunc(segments, func(s elf.Prog64) bool {
		offset := uint64(uintptr(unsafe.Pointer(unsafe.SliceData(data)))-facts[tableAddress]) + segments[table].Vaddr - s.Vaddr
		return elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_W == 0 && offset < s.Filesz && uint64(len(data)) <= s.Filesz-offset
	})
}

// newBuffer asks for huge pages where they fit. Faulting in small ones takes several times as long as filling them.
func newBuffer(size uint64) []byte {
	const hugePage = 2 << 20
	buffer := make([]byte, size)
	if skip := uint64(-uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % hugePage); skip+hugePage <= size {
		_ = unix.Madvise(buffer[skip:][:(size-skip)&^(hugePage-1)], unix.MADV_HUGEPAGE) // only a hint
	}
	return buffer
}
