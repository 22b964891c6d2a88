package native

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/irgen"
	"github.com/heddle-gpu/heddle/internal/native/llvm"
)

const usualSeeds = 39

var (
	firstSeed = flag.Uint64("first", 0, "the first seed of the random kernels")
	seeds     = flag.Uint64("seeds", usualSeeds, "how many random kernels to try on each target")
	codeDir   = flag.String("code", "", "keep compiled code in this directory")
	anyCPU    = flag.Bool("anycpu", false, "compile AVX-512 code whatever this CPU is, to run it elsewhere from -code")
)

// targets returns a compiler for each form of code. A CPU without AVX-512 gets that form's LLVM IR in its own
// instructions.
func targets(t *testing.T) map[string]*Compiler {
	host := hostTarget()
	if host == nil {
		t.Fatal("the native engine cannot run on this CPU")
	}
	wide, masks := *host, llvm.AVX512()
	if host.MaskRegisters || *anyCPU {
		wide = llvm.AVX2()
	} else {
		masks = *host
		masks.Name, masks.MaskRegisters = "avx512-on-"+host.Name, true
	}
	dir := *codeDir
	if dir == "" {
		dir = t.TempDir()
	}
	compilers := map[string]*Compiler{}
	for _, target := range []llvm.Target{wide, masks} {
		compilers[target.Name] = NewCompiler(Options{CacheDir: dir, Clang: os.Getenv("HEDDLE_CLANG"), Target: &target})
	}
	return compilers
}

func agree(t *testing.T, compiler *Compiler, c *enginetest.Case) {
	t.Helper()
	program, err := compiler.Compile(t.Context(), c.Func, c.Block)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if *anyCPU && !hostTarget().MaskRegisters {
		return
	}
	if err := enginetest.Compare(program, interp.New(c.Func), c); err != nil {
		t.Error(err)
	}
}

func TestEnginesAgreeOnEveryOperation(t *testing.T) {
	for name, compiler := range targets(t) {
		for _, c := range irgen.Operations() {
			t.Run(name+"/"+c.Func.Name, func(t *testing.T) {
				t.Parallel()
				agree(t, compiler, c)
			})
		}
	}
}

func TestEnginesAgreeOnRandomKernels(t *testing.T) {
	for name, compiler := range targets(t) {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprintf("%s/%d", name, seed), func(t *testing.T) {
				t.Parallel()
				agree(t, compiler, irgen.Kernel(seed))
				agree(t, compiler, irgen.BlindKernel(seed))
			})
		}
	}
}
