package fatbin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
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
	maxTextSize  = 2 << 30 // which is all that the PTX parser takes
	// ptxSection starts the name of each section in which a cubin with line information keeps its PTX.
	ptxSection = ".nv_debug_ptx_txt"
	// unitBreak stands between texts that are to be linked.
	unitBreak = "\n// heddle: next unit\n"
)

// Join returns texts as one terminated image, from which Read and ReadAt return them again.
func Join(texts []string) []byte { return append([]byte(strings.Join(texts, unitBreak)), 0) }

// ReadFile returns the contents of a file of device code. It refuses one that reading could wait on, or is too large.
func ReadFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > MaxSize:
		return nil, fmt.Errorf("%s is over the limit of %d GiB", path, MaxSize>>30)
	case info.Size() > maxTextSize && isText(path):
		return nil, fmt.Errorf("%s is no fatbin, object file or library, and is over the limit of %d GiB for PTX", path, maxTextSize>>30)
	}
	return os.ReadFile(path)
}

func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(archiveMagic))
	_, _ = file.Read(start) // reading the whole will say what is wrong
	return binaryReader(start) == nil
}

// binaryReader returns what reads a file that starts with data, or nil for text.
func binaryReader(data []byte) func(*reader, []byte) ([]string, error) {
	switch {
	case bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return func(r *reader, data []byte) ([]string, error) { return r.readELF(bytes.NewReader(data)) }
	case bytes.HasPrefix(data, []byte(archiveMagic)):
		return (*reader).readArchive
	case len(data) >= 4 && binary.LittleEndian.Uint32(data) == containerMagic:
		return (*reader).readContainers
	}
	return nil
}

// Read returns the PTX texts in a file's contents: PTX, fatbins, a cubin, an object file or a static library. As in
// Sources, they need linking and libcudadevrt's are left out.
func Read(data []byte, arch int) ([]string, error) {
	if read := binaryReader(data); read != nil {
		return read(&reader{arch: arch}, data)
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
		return (&reader{arch: arch}).readELF(hostMemory{image})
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
func (r *reader) readContainers(data []byte) (texts []string, _ error) {
	for len(data) > 0 {
		text, err := r.ptx(data)
		if err != nil {
			return nil, err
		}
		_, end, _ := bounds(data) // ptx has checked them
		texts, data = append(texts, text), bytes.TrimLeft(data[end:], "\x00")
	}
	return texts, nil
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
func readSections(file *elf.File, read func([]byte) ([]string, error), prefixes ...string) (texts []string, _ error) {
	var total, end uint64
	for _, section := range file.Sections {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(section.Name, prefix) }) {
			continue
		}
		if total, end = total+section.FileSize, max(end, section.Offset+section.FileSize); total > end {
			return nil, damaged(section.Offset, "section %.100s overlaps others", section.Name)
		}
		data, err := sectionData(section)
		if err != nil {
			return nil, damaged(section.Offset, "section %s cannot be read: %v", section.Name, err)
		}
		more, err := read(data)
		if err != nil {
			return nil, err
		}
		texts = append(texts, slices.DeleteFunc(more, isDeviceRuntime)...)
	}
	return texts, nil
}

// sectionData refuses a compressed section, which no toolkit writes for device code, and which may be of any size.
func sectionData(section *elf.Section) ([]byte, error) {
	if section.Flags&elf.SHF_COMPRESSED != 0 {
		return nil, errors.New("it is compressed")
	}
	return section.Data()
}

// keptTexts returns the PTX that a cubin has kept, in which a zero ends each line.
func (r *reader) keptTexts(cubin *elf.File) ([]string, error) {
	return readSections(cubin, func(lines []byte) ([]string, error) {
		return []string{strings.ReplaceAll(string(lines), "\x00", "\n")}, r.spend(uint64(len(lines)))
	}, ptxSection)
}

func (r *reader) readELF(from io.ReaderAt) ([]string, error) {
	file, err := openELF(from)
	if err != nil {
		return nil, err
	}
	if file.Machine != elf.EM_CUDA {
		return readSections(file, r.readContainers, ".nv_fatbin", "__nv_relfatbin")
	}
	texts, err := r.keptTexts(file)
	if err == nil && len(texts) == 0 {
		err = fmt.Errorf("%w in this cubin, and Heddle does not run SASS: load PTX or a fatbin that has it, "+
			"or compile the cubin with -lineinfo, which keeps its PTX", ErrNoPTX)
	}
	return texts, err
}

// keptText returns the PTX in a container's cubin, which may be nil.
func (r *reader) keptText(e *entry) (string, error) {
	if e == nil {
		return "", NoPTX(r.arch)
	}
	cubin, _ := e.contents() // damaged SASS is still no PTX
	if file, err := openELF(bytes.NewReader(cubin)); err == nil {
		if texts, _ := r.keptTexts(file); len(texts) == 1 {
			return texts[0], nil
		} else if r.spent > MaxPTXSize {
			return "", damaged(e.offset, "%v", tooLarge(r.spent))
		}
	}
	return "", NoPTX(r.arch)
}

// readArchive reads every object file of a static library that has PTX.
func (r *reader) readArchive(data []byte) (texts []string, _ error) {
	const headerSize, sizeStart, sizeEnd = 60, 48, 58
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
			more, err := r.readELF(bytes.NewReader(member))
			if err != nil && !errors.Is(err, ErrNoPTX) {
				return nil, err
			}
			texts = append(texts, more...)
		}
		offset += headerSize + size + size%2
	}
	return texts, nil
}
