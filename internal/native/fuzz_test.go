package native

import (
	"maps"
	"slices"
	"testing"

	"github.com/heddle-gpu/heddle/internal/irgen"
)

// FuzzEngines compares the engines on the random kernels that the seeded tests never reach.
func FuzzEngines(f *testing.F) {
	f.Add(uint64(1)<<32, uint8(0))
	f.Fuzz(func(t *testing.T, seed uint64, target uint8) {
		compilers := targets(t) // one at a time, since the fuzzer allows an input ten seconds
		names := slices.Sorted(maps.Keys(compilers))
		agree(t, compilers[names[int(target)%len(names)]], irgen.Kernel(seed))
	})
}
