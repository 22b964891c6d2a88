// Package clc compiles OpenCL C to PTX, through clang, and holds the built-in library.
//
// clang turns a source into the text of an LLVM module. The built-in functions that it calls are added to that, from
// a module that clang makes once and that is then cached. After some edits, clang optimises the whole and writes PTX.
package clc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/heddle-gpu/heddle/internal/clang"
	"github.com/heddle-gpu/heddle/internal/native/cache"
)

// SourceName is what build logs and line information call a program's source.
const SourceName = "program.cl"

// Object is one compiled source.
type Object struct {
	Bitcode []byte
	Kernels []Kernel
}

// Executable is a linked program. The first parameter of each of its kernels is a Range.
type Executable struct {
	PTX     string
	Kernels []Kernel
}

// Compiler is safe for concurrent use. The text of each error that it returns is a build log.
type Compiler struct {
	cache cache.Cache
	clang func() (clang.Clang, error)
}

// New returns a compiler that runs the named clang and keeps programs in a folder. Both are empty for the defaults.
func New(clangName, cacheDir string) *Compiler {
	return &Compiler{cache.In(cacheDir), sync.OnceValues(func() (clang.Clang, error) {
		found, err := clang.Find(clangName)
		if err != nil {
			return found, fmt.Errorf("error: OpenCL C needs clang, and Heddle %w: install it, as with apt-get install clang", err)
		}
		return found, nil
	})}
}

// Build compiles and links one source, and returns clang's warnings too.
func (c *Compiler) Build(source string, options Options) (*Executable, string, error) {
	type built struct {
		Executable
		Log string
	}
	build := func(generate func(module string) (string, error)) (b built, err error) {
		module, log, err := c.translate(source, options.flags)
		if err != nil {
			return b, err
		}
		ptx, err := generate(module)
		if err != nil {
			return b, errors.New(log + err.Error())
		}
		return built{Executable{ptx, readKernels(module)}, log}, nil
	}
	var b built
	var err error
	if text := strings.Join(append([]string{source}, options.flags...), "\x00"); isSelfContained(text) {
		b, err = cached(c, "source", text, func() (built, error) { return build(c.generate) })
	} else {
		b, err = build(c.generateOnce)
	}
	return &b.Executable, b.Log, err
}

// isSelfContained reports whether a source and its options are sure to be all that a build depends on.
func isSelfContained(text string) bool {
	return !slices.ContainsFunc([]string{"include", "import", "embed", "__DATE", "__TIME"}, func(s string) bool { return strings.Contains(text, s) })
}

// Compile compiles one source, which may include headers by their names, and returns clang's warnings too.
func (c *Compiler) Compile(source string, options Options, headers map[string]string) (*Object, string, error) {
	flags := []string{"-Xclang", "-fembed-bitcode=bitcode"}
	if len(headers) > 0 {
		folder, err := writeFolder(headers)
		defer removeFolder(folder)
		if err != nil {
			return nil, "", err
		}
		flags = append(flags, "-I", folder, "-fdebug-prefix-map="+folder+"=.")
	}
	module, log, err := c.translate(source, append(flags, options.flags...))
	if err != nil {
		return nil, "", err
	}
	object, err := readObject(module)
	return object, log, err
}

// Link joins objects with each other and with the built-in library.
func (c *Compiler) Link(objects []*Object) (*Executable, error) {
	exe, files := &Executable{}, map[string]string{}
	for i, o := range objects {
		exe.Kernels, files[fmt.Sprint(i, ".bc")] = append(exe.Kernels, o.Kernels...), string(o.Bitcode)
	}
	folder, err := writeFolder(files)
	defer removeFolder(folder)
	if err != nil {
		return nil, err
	}
	args := libraryFlags()
	for i := range objects {
		args = append(args, "-Xclang", "-mlink-bitcode-file", "-Xclang", filepath.Join(folder, fmt.Sprint(i, ".bc")))
	}
	module, _, err := c.run("", args)
	if err != nil {
		return nil, err
	}
	exe.PTX, err = c.generateOnce(module)
	return exe, err
}

// translate returns the module of a program's source, and clang's warnings.
func (c *Compiler) translate(source string, flags []string) (module, log string, err error) {
	const constantNaN = "#undef NAN\n#define NAN __builtin_nanf(\"0x3fffff\")\n" // clang's own cannot initialise a variable
	source = fmt.Sprintf("%s#line 1 %q\n%s", constantNaN, SourceName, strings.TrimPrefix(source, "\ufeff"))
	return c.run(source, slices.Concat(languageFlags(), []string{
		"-cl-std=CL1.2", "-cl-kernel-arg-info", "-gline-directives-only", "-fdebug-compilation-dir=.",
	}, flags))
}

// generate returns the PTX of a module and of the built-in functions that it calls.
func (c *Compiler) generate(module string) (string, error) {
	library, err := c.library(libraryFor(undefinedIn(module)))
	if err != nil {
		return "", err
	}
	module = addLibrary(module, library)
	ptx, _, err := c.run(prepareModule(module), append(targetFlags(),
		"-x", "ir", "-ffp-contract=on", "-fno-vectorize", "-fno-slp-vectorize", "-fno-verbose-asm", "-w",
		// These unroll about as nvcc does: fully, or by 4, where LLVM would by 2.
		"-mllvm", "-unroll-threshold=1200", "-mllvm", "-unroll-partial-threshold=150", "-mllvm", "-unroll-max-count=4",
		// Joining the accesses of two branches, as of a tile's left and right edges, would scatter their lanes.
		"-mllvm", "-simplifycfg-sink-common=false"))
	if err != nil {
		return "", err
	}
	return finishPTX(ptx), checkDefined(ptx, undefinedIn(module))
}

func (c *Compiler) generateOnce(module string) (string, error) {
	return cached(c, "module", module, func() (string, error) { return c.generate(module) })
}

// library returns the module of some of the library's source.
func (c *Compiler) library(source string) (string, error) {
	found, err := c.clang()
	if err != nil || source == "" {
		return "", err
	}
	return cached(c, fmt.Sprint("library for clang ", found.Major), source, func() (string, error) {
		module, _, err := c.run(source, libraryFlags())
		// No function may return a sampler_t, so the one that must returns a pointer to a structure of that name.
		return strings.ReplaceAll(module, "%struct.sampler", "%opencl.sampler_t"), err
	})
}

// targetFlags are those of every run. Volta is the oldest GPU that Heddle models.
func targetFlags() []string {
	return []string{
		"--target=nvptx64-nvidia-nvcl", "-march=sm_70", "-Xclang", "-target-feature", "-Xclang", "+ptx63", "-O2", "-S", "-o", "-",
		"-fno-color-diagnostics", "-fno-crash-diagnostics",
	}
}

// languageFlags turn OpenCL C into LLVM's text, not yet optimised.
func languageFlags() []string {
	offered := slices.Concat(Extensions(), Features())
	return append(targetFlags(), "-x", "cl", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-nostdlibinc",
		"-Xclang", "-cl-ext=-all,+"+strings.Join(offered, ",+"), "-U__NVPTX__", "-U__PTX__", "-U__CUDA_ARCH__",
		"-D__OPENCL_VERSION__=300", "-D__IMAGE_SUPPORT__=1", "-DFP_FAST_FMAF=1", "-DFP_FAST_FMA=1")
}

func libraryFlags() []string {
	return append(languageFlags(), "-cl-std=CL2.0", "-cl-no-stdinc", "-include", "opencl-c-base.h", "-w", "-fno-strict-aliasing")
}

func (c *Compiler) run(input string, args []string) (output, log string, err error) {
	found, err := c.clang()
	if err != nil {
		return "", "", err
	}
	out, log, failure := found.Run(context.Background(), input, append(args, "-")...)
	switch {
	case strings.Contains(log, "error: ") && (failure != nil || len(out) == 0):
		return "", "", errors.New(log)
	case len(out) == 0:
		return "", "", fmt.Errorf("%serror: clang failed: %v", log, failure)
	}
	return string(out), log, nil
}

// writeFolder makes a temporary folder of files, which the caller removes even after an error.
func writeFolder(files map[string]string) (string, error) {
	folder, err := os.MkdirTemp("", "heddle-opencl")
	if err != nil {
		return "", fmt.Errorf("error: %w", err)
	}
	for name, text := range files {
		if !filepath.IsLocal(name) {
			return folder, fmt.Errorf("error: the header name %q is not a path within one folder", name)
		}
		path := filepath.Join(folder, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return folder, fmt.Errorf("error: %w", err)
		}
	}
	return folder, nil
}

func removeFolder(folder string) { _ = os.RemoveAll(folder) }
