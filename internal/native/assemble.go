package native

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/clang"
)

func findClang(name string) (clang.Clang, error) {
	found, err := clang.Find(name)
	if err != nil {
		return found, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return found, nil
}

// assemble runs LLVM's code generator on a module, and returns an ELF object.
func assemble(ctx context.Context, c clang.Clang, module string, flags []string) ([]byte, error) {
	args := slices.Concat(flags, []string{
		"-x", "ir", "-c", "-O2", "-Xclang", "-disable-llvm-passes", "-fPIC", "-fno-addrsig", "-Wno-override-module", "-o", "-", "-",
		// To LLVM the whole kernel is a loop over warps. Hoisting out of that only makes registers scarce.
		"-mllvm", "-disable-machine-licm",
		// Sinking arithmetic past the tests of later accesses would have every loaded value spilled until then.
		"-mllvm", "-disable-machine-sink",
		// Strength reduction would take apart the arithmetic that an access shares with its test.
		"-mllvm", "-disable-lsr",
		// Values are written as integers. This keeps those that are floats out of integer registers.
		"-mllvm", "-cgp-optimize-phi-types=1",
	})
	if c.Major == 14 {
		args = append(args, "-mllvm", "-opaque-pointers")
	}
	object, messages, failure := c.Run(ctx, module, args...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if errors.Is(failure, clang.ErrHung) {
		return nil, fmt.Errorf("%w: clang hangs: %w", ErrUnavailable, failure)
	}
	if _, err := elf.NewFile(bytes.NewReader(object)); err != nil {
		complaint, _, _ := strings.Cut(strings.TrimSpace(messages), "\n")
		return nil, fmt.Errorf("clang failed: %s", cmp.Or(complaint, fmt.Sprint(failure)))
	}
	return object, nil
}
