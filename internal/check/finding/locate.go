package finding

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Frames places this process's return addresses in their files. Those in Heddle's own libraries are left out.
func Frames(addresses []uintptr) (frames []Frame) {
	maps, _ := os.ReadFile("/proc/self/maps") // without it, the host's calls have no lines
	for _, address := range addresses {
		for line := range strings.Lines(string(maps)) {
			var start, end, offset uint64
			var rights string
			_, path, _ := strings.Cut(strings.TrimSpace(line), "/")
			_, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &rights, &offset)
			if err == nil && uint64(address)-start < end-start && !strings.HasSuffix(filepath.Dir(path), "lib/heddle") {
				frames = append(frames, Frame{"/" + path, uint64(address) - start + offset})
			}
		}
	}
	return frames
}

// locator turns the host's stacks into lines, and finds the text of lines.
type locator struct {
	quote    bool
	binaries map[string]*binary
	sources  map[string][]string
}

func newLocator(quote bool) *locator {
	return &locator{quote, map[string]*binary{}, map[string][]string{}}
}

// locate passes over the host function that stands for kernel, since that is not where it was launched.
func (l *locator) locate(e *Event, kernel string) {
	for _, frame := range e.Stack {
		if l.binaries[frame.Path] == nil {
			l.binaries[frame.Path] = readBinary(frame.Path)
		}
		b := l.binaries[frame.Path]
		call := b.address(frame.Offset) - 1
		if kernel != "" && b.function(call) == kernel {
			continue
		}
		if e.Function == "" || isLibrary(e.Function) {
			e.Function = b.function(call)
		}
		if line := b.line(call).UserLine(); line != nil && !ir.IsSystemHeader(line.File) {
			e.File, e.Line, e.Function = line.File, line.Line, b.function(call)
			break
		}
	}
	e.Stack = nil
	if lines := l.source(e.File); e.Source == "" && e.Line > 0 && e.Line <= len(lines) {
		e.Source = strings.TrimSpace(strings.TrimPrefix(lines[e.Line-1], "\ufeff"))
	}
}

// isLibrary reports whether a function is one that the toolkit's headers, or its compiler, put in a program.
func isLibrary(function string) bool {
	return slices.ContainsFunc([]string{"cuda", "cub::", "thrust::", "std::", "__"}, func(p string) bool { return strings.HasPrefix(function, p) })
}

func (l *locator) source(path string) []string {
	const maxSource = 64 << 20
	lines, known := l.sources[path]
	if known || !l.quote {
		return lines
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxSource {
		text, _ := os.ReadFile(path) // the finding is then shown without its line's text
		lines = strings.Split(string(text), "\n")
	}
	l.sources[path] = lines
	return lines
}

// binary is as much as could be read of a program or library.
type binary struct {
	segments []elf.ProgHeader
	symbols  []elf.Symbol
	debug    *dwarf.Data
}

func readBinary(path string) *binary {
	b := new(binary)
	file, err := elf.Open(path)
	if err != nil {
		return b
	}
	defer file.Close()
	for _, p := range file.Progs {
		b.segments = append(b.segments, p.ProgHeader)
	}
	b.symbols, _ = file.Symbols()
	b.debug, _ = file.DWARF()
	return b
}

func (b *binary) address(offset uint64) uint64 {
	for _, s := range b.segments {
		if s.Type == elf.PT_LOAD && offset-s.Off < s.Filesz {
			return offset - s.Off + s.Vaddr
		}
	}
	return 0
}

func (b *binary) function(address uint64) string {
	for _, s := range b.symbols {
		if address-s.Value < s.Size && elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			return demangle.Filter(s.Name, demangle.NoParams)
		}
	}
	return ""
}

// line returns the line of an address, with the calls that it was inlined through.
func (b *binary) line(address uint64) *ir.SourceLine {
	if b.debug == nil {
		return nil
	}
	entries := b.debug.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil {
		return nil
	}
	table, err := b.debug.LineReader(unit)
	if err != nil || table == nil {
		return nil
	}
	// A unit's sequences are in no order, which LineReader.SeekPC needs them to be.
	var row, next dwarf.LineEntry
	for ; err != io.EOF; row = next {
		if err = table.Next(&next); err != nil {
			return nil
		}
		if row.File != nil && !row.EndSequence && row.Address <= address && address < next.Address {
			break
		}
	}
	return &ir.SourceLine{File: row.File.Name, Line: row.Line, InlinedAt: b.inlinedCalls(entries, table.Files(), address)}
}

func (b *binary) inlinedCalls(entries *dwarf.Reader, files []*dwarf.LineFile, address uint64) (chain *ir.SourceLine) {
	for e, _ := entries.Next(); e != nil && e.Tag != dwarf.TagCompileUnit; e, _ = entries.Next() {
		if e.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		file, _ := e.Val(dwarf.AttrCallFile).(int64)
		line, _ := e.Val(dwarf.AttrCallLine).(int64)
		ranges, _ := b.debug.Ranges(e)
		for _, r := range ranges {
			if r[0] <= address && address < r[1] && uint64(file) < uint64(len(files)) && files[file] != nil {
				chain = &ir.SourceLine{File: files[file].Name, Line: int(line), InlinedAt: chain}
			}
		}
	}
	return chain
}
