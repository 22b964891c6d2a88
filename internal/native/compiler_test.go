package native

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle-gpu/heddle/internal/clang"
	"github.com/heddle-gpu/heddle/internal/irgen"
	"github.com/heddle-gpu/heddle/internal/native/llvm"
)

func TestCachedCodeNeedsNoClangAndMatchesOnlyItsKernel(t *testing.T) {
	const text = "%0:b64 = symbol.0\nstore.global.4 %0, 1\nexit"
	dir, f := t.TempDir(), kernelOf(t, text)
	if _, err := NewCompiler(Options{CacheDir: dir}).Compile(t.Context(), f, row(32)); err != nil {
		t.Fatal(err)
	}
	c := NewCompiler(Options{CacheDir: dir, Clang: "no-such-clang"})
	if _, err := c.Compile(t.Context(), kernelOf(t, text), row(32)); err != nil {
		t.Errorf("the same kernel: %v", err)
	}
	if _, err := c.Compile(t.Context(), f, row(64)); !errors.Is(err, ErrUnavailable) {
		t.Errorf("another block shape: %v", err)
	}
	for _, change := range [][2]string{{", 1", ", 2"}, {".4", ".2"}, {"symbol.0", "symbol.1"}, {", 1", ", 1, offset=4"}} {
		if _, hit := c.Cached(kernelOf(t, strings.Replace(text, change[0], change[1], 1)), row(32)); hit {
			t.Errorf("changing %q to %q is a hit", change[0], change[1])
		}
	}
}

func TestAFailingClangIsAnErrorThatQuotesIt(t *testing.T) {
	clang := filepath.Join(t.TempDir(), "clang")
	script := "#!/bin/sh\n[ \"$1\" = -dumpversion ] && echo 19.1.0 && exit\nprintf '\\177ELF'\necho out of memory >&2\nkill -9 $$\n"
	if err := os.WriteFile(clang, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := NewCompiler(Options{CacheDir: t.TempDir(), Clang: clang}).Compile(t.Context(), kernelOf(t, "exit"), row(1))
	if err == nil || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("got %v", err)
	}
}

func TestAClangThatHangsIsWaitedForOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "clang")
	if err := os.WriteFile(path, []byte("#!/bin/sh\nexec sleep 1000\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	c, found := NewCompiler(Options{CacheDir: t.TempDir()}), clang.Clang{Path: path, Major: 19, Patience: 100 * time.Millisecond}
	c.clang = func() (clang.Clang, error) { return found, nil }
	for width := range uint32(2) {
		if _, err := c.Compile(t.Context(), kernelOf(t, "exit"), row(1+width)); !errors.Is(err, ErrUnavailable) || !errors.Is(err, clang.ErrHung) {
			t.Errorf("got %v", err)
		}
		found.Path = "/bin/false" // which would give another error
	}
}

func TestAnUnusableCacheStillCompiles(t *testing.T) {
	if _, err := NewCompiler(Options{CacheDir: "/dev/null/cache"}).Compile(t.Context(), kernelOf(t, "exit"), row(1)); err != nil {
		t.Error(err)
	}
}

func TestEveryTargetCompilesAndLoads(t *testing.T) {
	for _, target := range []llvm.Target{llvm.AVX2(), llvm.AVX512(), llvm.NEON()} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			compiler := NewCompiler(Options{CacheDir: t.TempDir(), Target: &target})
			for seed := range uint64(4) {
				c := irgen.Kernel(seed)
				program, err := compiler.Compile(t.Context(), c.Func, c.Block)
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				program.Close()
			}
		})
	}
}
