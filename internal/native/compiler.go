// Package native is the engine that compiles a kernel to the CPU's vector instructions, a warp to a vector.
package native

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/heddle-gpu/heddle/internal/clang"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/cache"
	"github.com/heddle-gpu/heddle/internal/native/llvm"
	"github.com/heddle-gpu/heddle/internal/native/vector"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// ErrUnavailable says that this machine can compile no kernel at all.
var ErrUnavailable = errors.New("the native engine is unavailable")

// Options configures a Compiler. The zero value suits this machine.
type Options struct {
	CacheDir string // by default heddle in the user's cache directory
	Clang    string // by default the one on PATH
	Target   *llvm.Target
}

// Compiler turns kernels into programs. It is safe for concurrent use.
type Compiler struct {
	target *llvm.Target // nil if the CPU is unsuitable
	cache  cache.Cache  // with no Dir if there is nowhere to keep one
	clang  func() (clang.Clang, error)
	hung   atomic.Pointer[error] // once clang has hung, no kernel waits for it again
}

// NewCompiler returns a compiler. It looks for clang only once it needs it.
func NewCompiler(options Options) *Compiler {
	c := &Compiler{
		target: options.Target, cache: cache.In(options.CacheDir),
		clang: sync.OnceValues(func() (clang.Clang, error) { return findClang(options.Clang) }),
	}
	if c.target == nil {
		c.target = hostTarget()
	}
	return c
}

func hostTarget() *llvm.Target {
	switch x86 := &cpu.X86; {
	case cpu.ARM64.HasATOMICS:
		return new(llvm.NEON())
	case x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512CD && x86.HasAVX512DQ && x86.HasAVX512VL:
		return new(llvm.AVX512())
	case x86.HasAVX2 && x86.HasFMA && x86.HasBMI1 && x86.HasBMI2:
		return new(llvm.AVX2())
	}
	return nil
}

// Toolchain is what a compiler works with.
type Toolchain struct {
	Target       string
	Clang        string
	ClangVersion int
	CacheDir     string // empty if there is none
}

// Toolchain describes the compiler, as far as it can. The error wraps ErrUnavailable.
func (c *Compiler) Toolchain() (Toolchain, error) {
	t := Toolchain{CacheDir: c.cache.Dir}
	if c.target == nil {
		return t, fmt.Errorf("%w: it needs a CPU with AVX2 and FMA, or Armv8.1", ErrUnavailable)
	}
	found, err := c.clang()
	t.Target, t.Clang, t.ClangVersion = c.target.Name, found.Path, found.Major
	return t, errors.Join(err, canCall())
}

// Cached returns the program for a kernel and block shape, if the disk cache has it.
func (c *Compiler) Cached(kernel *ir.Func, block simt.Dim3) (*Program, bool) {
	if c.target == nil || c.cache.Dir == "" || canCall() != nil {
		return nil, false
	}
	code, ok := c.cache.Get(keyOf(kernel, block, c.target))
	if !ok {
		return nil, false
	}
	program, err := load(kernel, code)
	return program, err == nil
}

// Compile returns the program that runs a normalised kernel in blocks of one shape.
func (c *Compiler) Compile(ctx context.Context, kernel *ir.Func, block simt.Dim3) (*Program, error) {
	if program, ok := c.Cached(kernel, block); ok {
		return program, nil
	}
	if _, err := c.Toolchain(); err != nil {
		return nil, err
	}
	if hung := c.hung.Load(); hung != nil {
		return nil, *hung
	}
	module, err := c.generate(kernel, block)
	if err != nil {
		return nil, err
	}
	found, _ := c.clang()
	code, err := assemble(ctx, found, module, c.target.Flags)
	if errors.Is(err, clang.ErrHung) {
		c.hung.Store(new(err))
	}
	if err != nil {
		return nil, err
	}
	program, err := load(kernel, code)
	if err == nil && c.cache.Dir != "" {
		_ = c.cache.Put(keyOf(kernel, block, c.target), code) // without it, the next run compiles again
	}
	return program, err
}

func (c *Compiler) generate(kernel *ir.Func, block simt.Dim3) (module string, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error in the vectoriser: %v", r)
		}
	}()
	return llvm.Generate(vector.Vectorise(kernel, block, c.target.CPU), *c.target), nil
}
