package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const (
	// SourceContext is how many lines are kept on each side of one that ran.
	SourceContext = 3

	sourceFormat  = 1
	maxSourceSize = 64 << 20
	maxLineLength = 500
	// A module can name any file, and results are passed around, so only what looks like source is quoted.
	sourceExtensions = ".cu .cuh .cl .clh .c .cc .cpp .cxx .c++ .h .hh .hpp .hxx .h++ .inc .inl .ipp .tpp .tcc .py .cuf .f .f90 .jl .rs .zig .d"
)

// Source has the text of the lines that ran and of their neighbours, by file and number, as it was when they ran.
// Source that a program compiled as it ran has the same name in every module, so the file of its PTX comes before that.
type Source map[string]map[int]string

func withinModule(ptxFile, file string) string { return ptxFile + ":" + file }

// Of returns the lines of a file that a kernel names, or nil if there are none.
func (s Source) Of(k *analysis.Kernel, file string) map[int]string {
	if lines := s[withinModule(k.PTXFile, file)]; lines != nil {
		return lines
	}
	return s[file]
}

type savedSource struct {
	Format int    `json:"format"`
	Files  Source `json:"files"`
}

func (s Source) write(w io.Writer) error {
	return json.NewEncoder(w).Encode(savedSource{sourceFormat, s})
}

// readInside reads a file of the results. They may be someone else's, so no name or link leads out of their folder.
func (s *Summary) readInside(name string) ([]byte, error) {
	root, err := os.OpenRoot(s.Path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readSmall(root.FS(), name)
}

func readSmall(files fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(files, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSourceSize {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", name, maxSourceSize>>20)
	}
	return fs.ReadFile(files, name)
}

// PTX returns the lines of a kernel's PTXFile.
func (s *Summary) PTX(name string) ([]string, error) {
	if ours, _ := filepath.Match(filepath.Join(ptxFolder, ptxPattern), name); !ours {
		return nil, fmt.Errorf("%q is not where heddle sim keeps PTX", name)
	}
	text, err := s.readInside(name)
	return strings.Split(string(text), "\n"), err
}

func (s *Summary) readSource() error {
	saved := savedSource{Files: Source{}}
	text, err := s.readInside(sourceFile)
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	switch path := filepath.Join(s.Path, sourceFile); {
	case saved.Format > sourceFormat:
		return fmt.Errorf("%s has format %d: use a newer Heddle", path, saved.Format)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", path, err)
	}
	s.Source = saved.Files
	return nil
}

// FindSource quotes the files that the results lack from a folder. Each is looked for by the longest end of its path.
func (s *Summary) FindSource(folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	s.quoteSource(root.FS(), func(file string) (names []string) {
		for more := true; more; _, file, more = strings.Cut(file, "/") {
			names = append(names, file)
		}
		return names
	})
	return nil
}

// LacksSource reports whether any kernel is from lines of a file that is not quoted.
func (s *Summary) LacksSource() bool {
	return slices.ContainsFunc(s.Kernels, func(k *analysis.Kernel) bool {
		return slices.ContainsFunc(k.Lines, func(line stats.Line) bool { return line.Line > 0 && s.Source.Of(k, line.File) == nil })
	})
}

func fromRoot(file string) []string {
	path, _ := filepath.Abs(file) // without a working folder it is not found
	return []string{strings.TrimPrefix(path, "/")}
}

// quoteBuilt adds the source of modules that were compiled as the program ran, given by the files of their PTX.
func (s *Summary) quoteBuilt(modules map[string]stats.SourceText) {
	wanted, texts := map[string][]stats.Position{}, map[string]string{}
	for _, k := range s.Kernels {
		for i := range k.Lines {
			if at, from := k.Lines[i].Position, modules[k.PTXFile]; filepath.Clean(at.File) == from.File {
				name := withinModule(k.PTXFile, at.File)
				wanted[name], texts[name] = append(wanted[name], at), from.Text
			}
		}
	}
	for name, places := range wanted {
		s.Source[name] = excerpt(texts[name], places)
	}
}

// quoteSource adds the files that s.Source lacks, each from the first of its names that can be read.
func (s *Summary) quoteSource(files fs.FS, names func(file string) []string) {
	wanted := map[string][]stats.Position{}
	for _, k := range s.Kernels {
		for i := range k.Lines {
			if at := k.Lines[i].Position; s.Source.Of(k, at.File) == nil {
				wanted[at.File] = append(wanted[at.File], at)
			}
		}
	}
	if s.Source == nil {
		s.Source = Source{}
	}
	for file, places := range wanted {
		if !slices.Contains(strings.Fields(sourceExtensions), strings.ToLower(filepath.Ext(file))) {
			continue
		}
		for _, name := range names(file) {
			if text, err := readSmall(files, name); err == nil {
				s.Source[file] = excerpt(string(text), places)
				break
			}
		}
	}
}

func excerpt(text string, places []stats.Position) map[int]string {
	lines, kept := strings.Split(strings.TrimSuffix(strings.TrimPrefix(text, "\ufeff"), "\n"), "\n"), map[int]string{}
	for _, at := range places {
		for n := max(at.Line-SourceContext, 1); n <= min(at.Line+SourceContext, len(lines)); n++ {
			line := strings.TrimSuffix(lines[n-1], "\r")
			kept[n] = strings.ToValidUTF8(line[:min(len(line), maxLineLength)], "\ufffd")
		}
	}
	return kept
}
