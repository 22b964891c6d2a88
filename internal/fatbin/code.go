package fatbin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrNotCode reports something that is none of the forms that device code takes.
var ErrNotCode = errors.New("it is not PTX, a fatbin, a cubin, an object file or a library")

const (
	archiveMagic = "!<arch>\n"
	// ptxSection starts the name of each section in which a cubin with line information keeps its PTX.
	ptxSection = ".nv_debug_ptx_txt"
	// unitBreak stands between texts that are to be linked.
	unitBreak = "\n// heddle: next unit\n"
)

// Join returns texts as one terminated image, from which Read and ReadAt return them again.
func Join(texts []string) []byte { return append([]byte(strings.Join(texts, unitBreak)), 0) }

// Read returns the PTX texts in a file's contents: PTX, fatbins, a cubin, an object file or a static library. As in
// Sources, they need linking and libcudadevrt's are left out.
func Read(data []byte, arch int) ([]string, error) {
	switch {
	case bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return readELF(bytes.NewReader(data), arch)
	case bytes.HasPrefix(data, []byte(archiveMagic)):
		return readArchive(data, arch)
	case len(data) >= 4 && binary.LittleEndian.Uint32(data) == containerMagic:
		return readContainers(data, arch)
	}
	text, _, _ := bytes.Cut(data, []byte{0})
	return readText(string(text))
}

// ReadAt is Read for an image in host memory, which only its own contents delimit. It takes a wrapper too.
func ReadAt(image unsafe.Pointer, arch int) ([]string, error) {
	switch start := mappedPrefix(image, 4); {
	case len(start) < 4:
		return nil, ErrNotCode
	case Is(image):
		return Sources(image, arch)
	case string(start) == elf.ELFMAG:
		return readELF(hostMemory{image}, arch)
	}
	return readText(unix.BytePtrToString((*byte)(image)))
}

// hostMemory reads from an address on, as far as there are pages.
type hostMemory struct{ start unsafe.Pointer }

func (m hostMemory) ReadAt(out []byte, offset int64) (int, error) {
	if offset < 0 || offset > MaxSize {
		return 0, io.EOF
	}
	return bytes.NewReader(mappedPrefix(unsafe.Add(m.start, offset), uint64(len(out)))).ReadAt(out, 0)
}

func readText(text string) ([]string, error) {
	if !strings.Contains(text, ".version") {
		return nil, ErrNotCode
	}
	return strings.Split(text, unitBreak), nil
}

// readContainers reads containers that follow one another, as a linker leaves them.
func readContainers(data []byte, arch int) ([]string, error) {
	var all collection
	for len(data) > 0 {
		text, err := PTX(data, arch)
		if err == nil {
			err = all.add(text)
		}
		if err != nil {
			return nil, err
		}
		_, end, _ := bounds(data) // PTX has checked them
		data = bytes.TrimLeft(data[end:], "\x00")
	}
	return all.texts, nil
}

// plainELF hides the toolkit's version, which a cubin has where ELF's own belongs.
type plainELF struct{ io.ReaderAt }

func (p plainELF) ReadAt(out []byte, offset int64) (int, error) {
	const versionOffset = 20
	n, err := p.ReaderAt.ReadAt(out, offset)
	if offset == 0 && n >= versionOffset+4 {
		binary.LittleEndian.PutUint32(out[versionOffset:], uint32(elf.EV_CURRENT))
	}
	return n, err
}

func openELF(r io.ReaderAt) (*elf.File, error) {
	file, err := elf.NewFile(plainELF{r})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotCode, err)
	}
	return file, nil
}

// readSections returns the texts in each section whose name has one of some prefixes.
func readSections(file *elf.File, read func([]byte) ([]string, error), prefixes ...string) ([]string, error) {
	var all collection
	for _, section := range file.Sections {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(section.Name, prefix) }) {
			continue
		}
		data, err := sectionData(section)
		if err != nil {
			return nil, damaged(section.Offset, "section %s cannot be read: %v", section.Name, err)
		}
		more, err := read(data)
		if err == nil {
			err = all.add(slices.DeleteFunc(more, isDeviceRuntime)...)
		}
		if err != nil {
			return nil, err
		}
	}
	return all.texts, nil
}

// sectionData refuses a compressed section, which no toolkit writes for device code, and which may be of any size.
func sectionData(section *elf.Section) ([]byte, error) {
	if section.Flags&elf.SHF_COMPRESSED != 0 {
		return nil, errors.New("it is compressed")
	}
	return section.Data()
}

// keptTexts returns the PTX that a cubin has kept, in which a zero ends each line.
func keptTexts(cubin *elf.File) ([]string, error) {
	return readSections(cubin, func(lines []byte) ([]string, error) {
		return []string{strings.ReplaceAll(string(lines), "\x00", "\n")}, nil
	}, ptxSection)
}

func readELF(r io.ReaderAt, arch int) ([]string, error) {
	file, err := openELF(r)
	if err != nil {
		return nil, err
	}
	if file.Machine != elf.EM_CUDA {
		return readSections(file, func(data []byte) ([]string, error) { return readContainers(data, arch) }, ".nv_fatbin", "__nv_relfatbin")
	}
	texts, err := keptTexts(file)
	if err == nil && len(texts) == 0 {
		err = fmt.Errorf("%w in this cubin, and Heddle does not run SASS: load PTX or a fatbin that has it, "+
			"or compile the cubin with -lineinfo, which keeps its PTX", ErrNoPTX)
	}
	return texts, err
}

// keptText returns the PTX in a container's cubin, which may be nil.
func (e *entry) keptText(arch int) (string, error) {
	if e == nil {
		return "", NoPTX(arch)
	}
	cubin, _ := e.contents() // damaged SASS is still no PTX
	if file, err := openELF(bytes.NewReader(cubin)); err == nil {
		if texts, _ := keptTexts(file); len(texts) == 1 {
			return texts[0], nil
		}
	}
	return "", NoPTX(arch)
}

// readArchive reads every object file of a static library that has PTX.
func readArchive(data []byte, arch int) ([]string, error) {
	const headerSize, sizeStart, sizeEnd = 60, 48, 58
	var all collection
	for offset := len(archiveMagic); offset < len(data); {
		rest, size := data[offset:], math.MaxInt
		if len(rest) >= headerSize {
			if n, err := strconv.Atoi(strings.TrimSpace(string(rest[sizeStart:sizeEnd]))); err == nil && n >= 0 {
				size = n
			}
		}
		if size > len(rest)-headerSize {
			return nil, damaged(uint64(offset), "a member of the library is cut short")
		}
		if member := rest[headerSize:][:size]; bytes.HasPrefix(member, []byte(elf.ELFMAG)) {
			more, err := Read(member, arch)
			if err == nil {
				err = all.add(more...)
			}
			if err != nil && !errors.Is(err, ErrNoPTX) {
				return nil, err
			}
		}
		offset += headerSize + size + size%2
	}
	return all.texts, nil
}
