package native

import (
	"testing"

	"github.com/heddle-gpu/heddle/internal/irgen"
)

// FuzzEngines compares the engines on the random kernels that the seeded tests never reach.
func FuzzEngines(f *testing.F) {
	f.Add(uint64(1) << 32)
	f.Fuzz(func(t *testing.T, seed uint64) {
		for _, compiler := range targets(t) {
			agree(t, compiler, irgen.Kernel(seed))
		}
	})
}
