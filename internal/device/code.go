package device

import (
	"sync"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/timing"
)

// code is a lowered kernel, and what the device derives from it.
type code struct {
	*ir.Func
	operations  int
	yields      bool // it may wait for another block, or the host
	mallocs     bool
	parent      bool // it uses the device runtime, and so may launch more work
	interpreter func() *interp.Program
	liveWords   func() int
	images      *inliner        // of the kernel as it was lowered
	checked     *checks.Kernel  // if there is a checker
	timed       *timing.Program // made, and used, by the driver of a timeline
}

func newCode(f *ir.Func) *code {
	c := &code{
		Func:        f,
		yields:      f.Polls(),
		interpreter: sync.OnceValue(func() *interp.Program { return interp.New(f) }),
		liveWords:   sync.OnceValue(func() int { return liveWords(f) }),
	}
	for in := range f.Instrs() {
		c.operations++
		c.mallocs = c.mallocs || in.Op == ir.Service && (in.Name == "malloc" || callName(in.Name) == "Malloc")
		c.parent = c.parent || in.Op == ir.Service && usesRuntime(in.Name)
	}
	return c
}

// liveWords returns the most 32-bit registers that are live from one block into another.
func liveWords(f *ir.Func) (most int) {
	liveness := ir.NewLiveness(f)
	for _, b := range f.Blocks {
		words := 0
		for _, v := range liveness.In(b.Index) {
			words += int(f.TypeOf(v).Bits() / 32)
		}
		most = max(most, words)
	}
	return most
}
