package fatbin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

type section struct {
	name  string
	kind  elf.SectionType
	flags elf.SectionFlag
	data  []byte
}

// makeELF returns a file with some sections. Its one string table is section 1, and holds the name "kernel" at offset 1.
func makeELF(machine elf.Machine, sections ...section) []byte {
	const headerSize = 64
	names, headers := []byte("\x00kernel\x00"), make([]elf.Section64, 2)
	var body []byte
	for _, s := range sections {
		headers = append(headers, elf.Section64{Name: uint32(len(names)), Type: uint32(s.kind), Flags: uint64(s.flags), Link: 1,
			Off: uint64(headerSize + len(body)), Size: uint64(len(s.data))})
		names, body = append(names, s.name+"\x00"...), append(body, s.data...)
	}
	headers[1] = elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: uint64(headerSize + len(body)), Size: uint64(len(names))}
	body = append(body, names...)
	h := elf.Header64{Machine: uint16(machine), Shoff: uint64(headerSize + len(body)), Shentsize: 64, Shnum: uint16(len(headers)), Shstrndx: 1}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return encode(h, append(body, encode(headers, nil)...))
}

// makeCubin returns a cubin that has kept its PTX, and whose kernel has 40 registers.
func makeCubin() []byte {
	return makeELF(elf.EM_CUDA,
		section{ptxSection, elf.SHT_PROGBITS, 0, []byte(".version 8.0\x00.target sm_90\x00")},
		section{".symtab", elf.SHT_SYMTAB, 0, encode([]elf.Sym64{{}, {Name: 1}}, nil)},
		section{".nv.info", elf.SHT_LOPROC, 0, []byte{1, 0x35, 0, 0, 4, 0x2f, 8, 0, 1, 0, 0, 0, 40, 0, 0, 0}})
}

func makeObject(containers ...[]byte) []byte {
	return makeELF(elf.EM_X86_64, section{".nv_fatbin", elf.SHT_PROGBITS, 0, slices.Concat(containers...)})
}

func makeArchive(members ...[]byte) []byte {
	archive := []byte(archiveMagic)
	for _, member := range members {
		archive = fmt.Appendf(archive, "%-48s%-10d`\n%s%s", "member.o", len(member), member, "\n"[:len(member)%2])
	}
	return archive
}

func TestFilesOfEachKind(t *testing.T) {
	container := makeContainer(makeEntry(kindPTX, 75, flagLZ4, longText))
	if got, err := Read(makeArchive(makeObject(container, container)), 90); err != nil || !slices.Equal(got, []string{longText, longText}) {
		t.Errorf("a library gives %.40q, %v", got, err)
	}
	container = makeContainer(makeEntry(kindCubin, 90, flagZstd, string(makeCubin())))
	if got, err := PTX(container, 90); err != nil || got != ".version 8.0\n.target sm_90\n" {
		t.Errorf("a cubin gives %q, %v", got, err)
	}
	if got := Registers(address(container), 90); !maps.Equal(got, map[string]int{"kernel": 40}) {
		t.Errorf("its registers are %v", got)
	}
}

func TestWhatWouldExpandWithoutBoundIsRefused(t *testing.T) {
	promise := encode(elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: 1 << 40}, nil)
	_, err := Read(makeELF(elf.EM_CUDA, section{ptxSection, elf.SHT_PROGBITS, elf.SHF_COMPRESSED, promise}), 90)
	if err == nil || !strings.Contains(err.Error(), "it is compressed") {
		t.Errorf("a compressed section gives %v", err)
	}
	// A text that ends at once counts as all that it decompresses to, in every kind of file.
	container := makeContainer(makeEntry(kindPTX, 90, flagZstd, "x\x00"+longText))
	claim := slices.Clone(container)
	binary.LittleEndian.PutUint64(claim[containerHeaderSize+entryHeaderSize-8:], MaxPTXSize-2)
	for name, data := range map[string][]byte{
		"fatbins": slices.Concat(container, claim), "an object": makeObject(container, claim),
		"a library": makeArchive(makeObject(container), makeObject(claim)),
	} {
		if _, err := Units(data, 90); err == nil || !strings.Contains(err.Error(), "limit of 1 GiB") {
			t.Errorf("%s gives %v", name, err)
		}
	}
	object := makeObject(container)
	last := object[len(object)-64:]
	binary.LittleEndian.PutUint16(object[60:], 3+100) // the number of sections
	if _, err := Read(append(object, bytes.Repeat(last, 100)...), 90); err == nil || !strings.Contains(err.Error(), "overlaps") {
		t.Errorf("sections that share their bytes give %v", err)
	}
}

func FuzzRead(f *testing.F) {
	container := makeContainer(makeEntry(kindCubin, 90, 0, string(makeCubin())))
	object := makeObject(container, makeContainer(makeEntry(kindPTX, 75, flagLZ4, longText)))
	for _, seed := range [][]byte{
		makeCubin(), container, object, makeArchive(object, makeCubin()), Join([]string{".version 8.0", ".version 7.0"}),
		makeELF(elf.EM_X86_64, section{".nv_fatbin", elf.SHT_PROGBITS, 0, makeContainer(makeEntry(kindCubin, 90, 0, "SASS"))},
			section{"__nv_relfatbin", elf.SHT_PROGBITS, 0, container}),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if texts, err := Read(data, 90); err != nil && texts != nil {
			t.Errorf("there are texts beside the error %v", err)
		}
		units, _ := Units(data, 90)
		for _, u := range units {
			u.Registers(90)
		}
		for name, count := range CubinRegisters(data) {
			if count < 0 || count > 255 {
				t.Errorf("%s has %d registers", name, count)
			}
		}
		if len(data) >= containerHeaderSize && binary.LittleEndian.Uint32(data) == containerMagic {
			if _, end, _ := bounds(data); end <= uint64(len(data)) { // in host memory, the header is all that gives the length
				Registers(address(data), 90)
			}
		}
	})
}
