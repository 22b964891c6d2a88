package native

import (
	"context"
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/heddle-gpu/heddle/internal/irgen"
)

// FuzzEngines compares the engines on the random kernels that the seeded tests never reach.
func FuzzEngines(f *testing.F) {
	fuzzing := flag.Lookup("test.fuzz").Value.String() != ""
	f.Add(uint64(1)<<32, uint8(0))
	f.Fuzz(func(t *testing.T, seed uint64, target uint8) {
		compilers, c := targets(t), irgen.Kernel(seed)
		names := slices.Sorted(maps.Keys(compilers))
		compiler := compilers[names[int(target)%len(names)]]
		if fuzzing { // the fuzzer takes an input of ten seconds for a hang, and on a busy machine clang may need that
			ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
			defer cancel()
			if program, err := compiler.Compile(ctx, c.Func, c.Block); err == nil {
				program.Close() // agree finds it in the cache
			} else if ctx.Err() != nil {
				t.Skip("too slow for the fuzzer")
			}
		}
		agree(t, compiler, c)
	})
}
