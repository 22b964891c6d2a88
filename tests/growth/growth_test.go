package growth

import (
	"runtime"
	"testing"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// load does all that comes before a module's kernels run in the interpreter.
func load(text string) error {
	module, err := ptx.Parse(header + text)
	if err != nil {
		return err
	}
	program, err := lower.Link(module)
	if err != nil {
		return err
	}
	for _, kernel := range program.Kernels {
		f, err := program.Lower(kernel)
		if err != nil {
			return err
		}
		ir.NewLiveness(f)
		interp.New(f)
	}
	return nil
}

func allocated(t *testing.T, text string) float64 {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := load(text); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestMemory(t *testing.T) {
	// Go's slices grow in smaller steps as they get longer, which alone makes it up to twenty times the bytes.
	const usual, most = 400, 25
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			if small, large := allocated(t, shape(usual)), allocated(t, shape(10*usual)); large > most*small {
				t.Errorf("%d take %.0f bytes, and ten times as many take %.0f", usual, small, large)
			}
		})
	}
}
