package native

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/native/vector"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// A pass mixes %w into %sum. As nvcc has it, the odd passes count that on 64 bits, and the rounds extend an index.
const (
	mixIn     = "%sum = mul %sum, 31:b64; %sum = add %sum, %w; "
	advance   = "%i = add %i, %s; "
	oddPass   = mixIn + advance + "%w = add %w, %far; "
	wholePass = "%j = add %i, %bias; %w = sext %j; " + mixIn + advance
	loadIn    = "%p = mul %w, 4:b64; %p = add %array, %p; %x = load.global.4 %p; %y = zext %x; %sum = mul %sum, 31:b64; %sum = add %sum, %y; "

	unrolledLoop = `%i = add %first, %t; %in = lts %i, %n; branch %in, count@, done@
		count@:; %left = xor %i, -1; %left = add %left, %n; %more = divu %left, %s; %passes = add %more, %one; %odd = and %passes, 3
		%any = ne %odd, 0; branch %any, before@, between@
		before@:; %j = add %i, %bias; %w = sext %j; %far = sext %s; jump odd@
		odd@:; ` + oddPass + `%odd = add %odd, -1; %any = ne %odd, 0; branch %any, odd@, between@
		between@:; %few = ltu %more, %three; branch %few, done@, ahead@
		ahead@:; jump whole@
		whole@:; ` + wholePass + wholePass + wholePass + wholePass + `%in = lts %i, %end; branch %in, whole@, done@
		done@:; `
)

// unrolledKernel makes a kernel of some such loops, and then edits it by pairs of old and new text.
func unrolledKernel(t *testing.T, body string, edits ...string) string {
	t.Helper()
	text := `func "k" params=64; b0:; %array = load.param.8 0; %first = load.param.4 8; %n = load.param.4 16; %s = load.param.4 24
		%bias = load.param.4 32; %one = load.param.4 40; %three = load.param.4 48; %end = load.param.4 56
		%tx = special.threadx; %bx = special.blockx; %width = special.blockdimx; %t = mul %bx, %width; %t = add %t, %tx; %sum = zext %t
		%own = mul %sum, 8:b64; %out = symbol.0; %out = add %out, %own; ` + body + "store.global.8 %out, %sum; exit"
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(text, edit[0]) {
			t.Fatalf("the kernel has no %q", edit[0])
		}
		text = strings.ReplaceAll(text, edit[0], edit[1])
	}
	return strings.ReplaceAll(text, "@", "")
}

// rolledLoops counts the loops whose rolled copies can be reached.
func rolledLoops(p pair) (n int) {
	f := vector.Vectorise(p.program.kernel, p.shape, hostTarget().CPU)
	for _, b := range ssa.Build(f.Kernel, f.Plan).Blocks {
		if slices.Contains(f.Rolled, b.Source) && !b.Cold && b.Cond.Op != ssa.Const {
			n++
		}
	}
	return n
}

// strides are such a kernel's parameters. Where the last three are not zero, its counts of passes disagree.
type strides struct{ array, first, n, s, bias, extra, fewer, beyond int64 }

func (s strides) params() (params []uint64) {
	for _, n := range []int64{origin + s.array, s.first, s.n, s.s, s.bias, 1 + s.extra, 3 - s.fewer, s.n + s.beyond} {
		params = append(params, uint64(n))
	}
	return params
}

func usualStrides() (all []strides) {
	for passes := range int64(14) {
		all = append(all, strides{n: 64*passes + 20, s: 64}, strides{first: 7, n: 50*passes + 30, s: 50, bias: 3})
	}
	return all
}

func TestARolledLoopLeavesItsOddCasesToTheOriginal(t *testing.T) {
	const top = math.MaxInt32
	cases := append(usualStrides(),
		strides{first: -300, n: 300, s: 64}, strides{first: -900, n: -200, s: 64}, strides{n: 600, s: 64, bias: -200},
		strides{n: 600, s: 64, bias: top - 200}, strides{first: top - 900, n: top - 300, s: 64, bias: 600},
		strides{first: 1<<29 - 30, n: 1<<29 + 600, s: 64}, strides{first: -1<<29 - 30, n: -1<<29 + 600, s: 64},
		strides{n: 1<<30 + 9, s: 1 << 24}, strides{n: 1<<30 + 9, s: 1<<24 + 1}, strides{n: top - 1<<26, s: 1 << 24, bias: 1 << 28},
		strides{n: 1 << 30, s: 1 << 27, bias: 1 << 28}, strides{n: 30, s: top - 64}, strides{n: 30, s: -64}, strides{n: 30, s: -1},
		strides{n: 30, s: 0, beyond: -30}, strides{n: 30, s: 0, extra: 6, beyond: -30})
	for _, n := range []int64{150, 230, 300, 600} {
		for _, by := range []int64{-1, 1, 4} {
			cases = append(cases, strides{n: n, s: 64, extra: by}, strides{n: n, s: 64, fewer: by}, strides{n: n, s: 64, beyond: 50 * by})
		}
	}
	for name, edits := range map[string][]string{
		"signed":         nil,
		"unsigned index": {"sext %j", "zext %j"},
		"unsigned limit": {"lts", "ltu"},
		"reversed tests": {"%in = lts %i, %end; branch %in, whole@, done@", "%in = les %end, %i; branch %in, done@, whole@"},
		"constant":       {"%s = load.param.4 24", "%s = move 64"},
		"eight":          {"%passes, 3", "%passes, 7", wholePass, wholePass + wholePass, "%few =", "%three = add %three, 4; %few ="},
		"index is kept":  {"done@:;", "done@:; %w = zext %i; " + mixIn},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engines := newPair(t, unrolledKernel(t, unrolledLoop, edits...), row(64))
			if n := rolledLoops(engines); n != 1 {
				t.Fatalf("%d loops are rolled", n)
			}
			for _, c := range cases {
				if name == "constant" && c.s != 64 {
					continue
				}
				if fault := engines.sameEnd(2, c.params()...); fault != nil {
					t.Error(fault)
				}
			}
		})
	}
}

func TestALoopThatOnlyLooksUnrolledIsLeftAlone(t *testing.T) {
	const last = wholePass + "%in ="
	for name, edits := range map[string][]string{
		"three passes":     {last, "%in ="},
		"another factor":   {last, strings.Replace(last, "31", "33", 1)},
		"a longer step":    {last, advance + last},
		"one more odd":     {"%any = ne %odd, 0; branch %any, odd@", "%any = ne %odd, -1; branch %any, odd@"},
		"a moving limit":   {last, "%end = add %end, -9; " + last},
		"a change between": {"between@:;", "between@:; %sum = add %sum, 1:b64;"},
		"a store between":  {"ahead@:;", "ahead@:; store.global.8 %out, %sum, offset=2048;"},
		"an extra store":   {last, "store.global.8 %out, %sum, offset=2048; " + last},
		"a step is kept":   {"%in = lts %i, %n;", "%w = move 0:b64; %in = lts %i, %n;", "done@:;", "done@:; " + mixIn},
		"its count is mixed in": {
			oddPass, "%y = zext %odd; %sum = xor %sum, %y; " + oddPass, wholePass, "%y = zext %odd; %sum = xor %sum, %y; " + wholePass,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engines := newPair(t, unrolledKernel(t, unrolledLoop, edits...), row(64))
			if rolledLoops(engines) != 0 {
				t.Error("it is rolled")
			}
			for _, c := range usualStrides() {
				if fault := engines.sameEnd(1, c.params()...); fault != nil {
					t.Error(fault)
				}
			}
		})
	}
}

// The guard looks at an index as it would be in the first pass. In these loops that says nothing of the later ones.
func TestALoopIsLeftAloneIfItsIndexesCannotBeBounded(t *testing.T) {
	const delayed = mixIn + "%k = add %i, %bias; " + advance
	for name, edits := range map[string][]string{
		"an index from the pass before": {
			"%in = lts %i, %n;", "%k = move 0; %in = lts %i, %n;", oddPass, "%w = zext %k; " + delayed,
			"whole@:; " + wholePass, "whole@:; %w = zext %k; " + delayed, wholePass, "%w = sext %k; " + delayed,
		},
		"an index from the count": {
			"%s = load.param.4 24", "%s = move 64; %v = move -1:b64", "before@:;", "before@:; %k = sub 0, %odd;",
			oddPass, "%v = zext %k; %k = add %k, 1; %w = add %w, -1:b64; " + mixIn + "%w = add %w, 65:b64; " + advance,
			wholePass, "%j = add %i, %bias; %w = sext %j; %w = add %w, %v; " + mixIn + advance,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engines := newPair(t, unrolledKernel(t, unrolledLoop, edits...), row(64))
			if rolledLoops(engines) != 0 {
				t.Error("it is rolled")
			}
			for _, c := range []strides{{n: 600, s: 64}, {n: 600, s: 64, bias: -1000}} {
				if fault := engines.sameEnd(1, c.params()...); fault != nil {
					t.Error(fault)
				}
			}
		})
	}
}

func TestRolledLoopsMayFollowEachOtherInsideAnother(t *testing.T) {
	body := "%k = and %t, 1; jump outer; outer:; "
	for i := range 3 {
		body += strings.ReplaceAll(unrolledLoop, "@", fmt.Sprint(i))
	}
	body += "%first = add %first, 5; %k = add %k, 1; %again = ltu %k, 3; branch %again, outer, end; end:; "
	for _, width := range []uint32{64, 50} {
		engines := newPair(t, unrolledKernel(t, body, "%first = add %first, 5", "%bias = add %bias, 5", mixIn, loadIn), row(width))
		if n := rolledLoops(engines); n != 3 {
			t.Errorf("%d loops are rolled in blocks of %d", n, width)
		}
		for _, c := range usualStrides() {
			c.array = 2048
			if fault := engines.sameEnd(3, c.params()...); fault != nil {
				t.Error(fault)
			}
		}
	}
}

func TestARolledLoopFaultsAtTheSameAddress(t *testing.T) {
	const words = pairBytes / 4
	engines := newPair(t, unrolledKernel(t, unrolledLoop, mixIn, loadIn), row(64))
	for _, first := range []int64{0, 1 << 30} {
		s := strides{array: -4 * first, first: first + words - 600, n: first + words, s: 64}
		if fault := engines.sameEnd(1, s.params()...); fault != nil {
			t.Error(fault)
		}
		s.n++
		c := engines.launch(1, s.params()...)
		faultOf := func(p simt.Program) simt.Fault {
			_, err := enginetest.Run(p, c)
			fault, _ := errors.AsType[*simt.Fault](err)
			return *cmp.Or(fault, &simt.Fault{})
		}
		// Only the line shows that the copy ran, since it is that of the odd passes.
		got, want := faultOf(engines.program), faultOf(interp.New(c.Func))
		if copied := got.Where != want.Where; copied != (first == 0) {
			t.Errorf("from %d, it faults at %s, and the interpreter at %s", first, got.Where, want.Where)
		}
		if got.Where = want.Where; got != want || got.Address != origin+pairBytes {
			t.Errorf("from %d: got %+v, want %+v", first, got, want)
		}
	}
}
