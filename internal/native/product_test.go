package native

import (
	"flag"
	"fmt"
	"testing"

	"github.com/heddle-gpu/heddle/internal/irgen"
	"github.com/heddle-gpu/heddle/internal/native/llvm"
)

var productSeeds = flag.Uint64("products", irgen.ProductKinds, "how many random kernels of matrix products to try on each target")

func TestProductsCompileForEveryTarget(t *testing.T) {
	for _, target := range []llvm.Target{llvm.AVX512(), llvm.NEON()} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			compiler := NewCompiler(Options{CacheDir: t.TempDir(), Target: &target})
			for seed := range uint64(irgen.ProductKinds) {
				c := irgen.Products(seed)
				program, err := compiler.Compile(t.Context(), c.Func, c.Block)
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				program.Close()
			}
		})
	}
}

func TestEnginesAgreeOnProducts(t *testing.T) {
	for name, compiler := range targets(t) {
		for seed := *firstSeed; seed < *firstSeed+*productSeeds; seed++ {
			t.Run(fmt.Sprintf("%s/%d", name, seed), func(t *testing.T) {
				t.Parallel()
				agree(t, compiler, irgen.Products(seed))
			})
		}
	}
}
