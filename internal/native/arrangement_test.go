package native

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/irgen"
	"github.com/heddle-gpu/heddle/internal/native/llvm"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/native/vector"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// arrangements names the ways in which a function departs from the GPU's own order of threads and bytes.
func arrangements(f *ssa.Func) (names []string) {
	turns := slices.ContainsFunc(f.Blocks, func(b *ssa.Block) bool {
		return slices.ContainsFunc(b.Values, func(v *ssa.Value) bool { return v.Op == ssa.Turn })
	})
	for name, used := range map[string]bool{
		"strips": f.Strip > 0, "padding": f.Pitch > 0, "serial": len(f.Serial) > 0, "turns": turns,
		"pairs": f.IsPaired(), "rolling": len(f.Rolled) > 0,
		"interleaving": f.Interleaved && f.Kernel.LocalSize > 0,
	} {
		if used {
			names = append(names, name)
		}
	}
	return names
}

func TestTheRandomKernelsUseEveryArrangement(t *testing.T) {
	counts := map[string]int{}
	for seed := range uint64(usualSeeds) {
		for _, c := range []*enginetest.Case{irgen.Kernel(seed), irgen.BlindKernel(seed)} {
			for _, name := range arrangements(vector.Vectorise(c.Func, c.Block, llvm.AVX512().CPU)) {
				counts[name]++
			}
		}
	}
	if t.Log(counts); len(counts) != 7 {
		t.Errorf("they use only %v", counts)
	}
}

const origin = 0x4000000000

// arranged compiles a kernel that starts with its thread's number in %i, and the address of that word in %p.
func arranged(t *testing.T, want, body string, grid, block simt.Dim3, words int) (*Program, *enginetest.Case) {
	t.Helper()
	f := kernelOf(t, strings.ReplaceAll(fmt.Sprintf(`%%bx = special.blockx; %%tx = special.threadx; %%ty = special.thready
		%%left = mul %%bx, %d; %%x = add %%left, %%tx; %%above = mul %%ty, %d; %%i = add %%above, %%x
		%%array = symbol.0; %%wide = sext %%i; %%offset = mul %%wide, 4:b64; %%p = add %%array, %%offset
		%s`, block.X, grid.X*block.X, body), ";", "\n"))
	if got := arrangements(vector.Vectorise(f, block, hostTarget().CPU)); !slices.Contains(got, want) {
		t.Fatalf("the kernel uses %v, and not %s", got, want)
	}
	return compileFor(t, f, block), &enginetest.Case{Func: f, Grid: grid, Block: block, Buffers: []enginetest.Buffer{{Address: origin, Data: make([]byte, 4*words)}}}
}

func TestARearrangedThreadFaultsUnderItsOwnName(t *testing.T) {
	const culprit = "%bad = eq %i, 317; %astray = select %bad, 2:b64, 0:b64; %q = add %p, %astray; "
	for want, body := range map[string]string{
		"strips":  culprit + "store.global.4 %q, 1; exit",
		"padding": culprit + "barrier; store.global.4 %q, 1; exit",
		"serial": culprit + `%n = load.global.4 %p; %far = zext %n; %at = add %q, %far; jump walk
			walk:; %v = load.global.4 %at; %at = add %at, 4:b64; %more = ne %v, 0; branch %more, walk, done; done:; exit`,
	} {
		p, c := arranged(t, want, body, row(5), simt.Dim3{X: 18, Y: 6, Z: 1}, 5*18*6)
		_, err := enginetest.Run(p, c)
		// 317 is 3 rows of 90, and 2 blocks of 18, and 11.
		if fault, ok := err.(*simt.Fault); !ok || fault.Block.X != 2 || fault.Thread != (simt.Dim3{X: 11, Y: 3}) || fault.Kind != simt.Misaligned {
			t.Errorf("with %s: got %v", want, err)
		}
	}
}

// stoppingMemory stops a launch at its first access.
type stoppingMemory struct {
	simt.Region
	launch *simt.Launch
}

func (m stoppingMemory) Resolve(uint64) (simt.Region, bool) {
	m.launch.Stop.Store(1)
	return m.Region, true
}

func TestARearrangedThreadIsStoppedUnderItsOwnName(t *testing.T) {
	const spin = `%v = load.global.4 %p; %stuck = eq %i, 317; branch %stuck, spin, done; spin:; %v = load.global.4 %p; jump spin; done:; exit`
	for want, body := range map[string]string{"strips": spin, "padding": "barrier; " + spin} {
		p, c := arranged(t, want, body, row(5), simt.Dim3{X: 18, Y: 6, Z: 1}, 5*18*6)
		l := &simt.Launch{Kernel: c.Func, Grid: c.Grid, Block: c.Block, Symbols: []uint64{origin}}
		words := c.Buffers[0].Data
		l.Memory = stoppingMemory{simt.Region{Start: origin, Size: uint64(len(words)), Host: unsafe.Pointer(&words[0])}, l}
		s := p.NewSlot()
		s.Begin(l, 1, 5)
		status, err := s.Resume()
		// It is thread 3*18 + 11 of block 2.
		if at := s.Where(); status != simt.Stopped || err != nil || len(at) == 0 || at[0].Block.X != 2 || at[0].Warp != 2 || at[0].Lanes != 1<<1 {
			t.Errorf("with %s: got %v, %v at %+v", want, status, err, at)
		}
	}
}

func TestWarpsThatTakeTurnsStillTakeTicketsInOrder(t *testing.T) {
	// Later warps leave the loop sooner.
	p, c := arranged(t, "turns", `%k = move %i; jump leap
		leap:; %w = sext %k; %o = mul %w, 4:b64; %a = add %array, %o; %v = load.global.4 %a, offset=1024
		%k = add %k, 128; %more = lts %k, 300; branch %more, leap, done
		done:; %ticket = atomic.add.global.4 %array, 1, offset=512; store.global.4 %p, %ticket; exit`, row(1), row(128), 1024)
	got, err := enginetest.Run(p, c)
	if err != nil {
		t.Fatal(err)
	}
	for thread := range uint32(128) {
		if ticket := binary.LittleEndian.Uint32(got[0][4*thread:]); ticket != thread {
			t.Fatalf("thread %d has ticket %d", thread, ticket)
		}
	}
}

func TestStoresPastTheCacheLandWhereOthersDo(t *testing.T) {
	const blocks, words = simt.PastCache / 256, simt.PastCache / 256 * 96
	p, c := arranged(t, "strips", "store.global.4 %p, %i; exit", row(blocks), simt.Dim3{X: 48, Y: 2, Z: 1}, 0)
	memory := simt.Aligned(4 * words)
	region := simt.Region{Start: origin, Size: 4 * words, Host: unsafe.Pointer(&memory[0])}
	l := &simt.Launch{Kernel: c.Func, Grid: c.Grid, Block: c.Block, Symbols: []uint64{origin}, Memory: wideMemory{region}}
	s := p.NewSlot().(*slot)
	for _, batch := range [][2]uint64{{0, 1001}, {1001, 5000}, {5000, blocks}} {
		s.Begin(l, batch[0], batch[1])
		if _, err := s.Resume(); err != nil {
			t.Fatal(err)
		}
	}
	if s.ctx.Caching != 0 {
		t.Error("it never went past the cache")
	}
	for i := range uint32(words) {
		if got := binary.LittleEndian.Uint32(memory[4*i:]); got != i {
			t.Fatalf("word %d is %d", i, got)
		}
	}
}

func TestZeroParametersChangeNoResult(t *testing.T) {
	f := kernelOf(t, strings.ReplaceAll(`func "k" params=16; b0:; %first = load.param.8 0; %second = load.param.8 8; %sum = add %first, %second
		%out = symbol.0; store.global.8 %out, %sum; exit`, ";", "\n"))
	c := &enginetest.Case{Func: f, Grid: row(1), Block: row(1), Buffers: []enginetest.Buffer{{Address: origin, Data: make([]byte, 8)}}}
	c.AddParam(8, 0)
	c.AddParam(8, 7)
	specialised := ir.WithZeroParams(f, 8)
	if text := specialised.String(); strings.Count(text, "load.param") != 1 || strings.Count(f.String(), "load.param") != 2 {
		t.Errorf("got %s from %s", text, f)
	}
	if err := enginetest.Compare(compile(t, specialised, 1), interp.New(f), c); err != nil {
		t.Error(err)
	}
}

func TestStripsOfAnyLengthTakeTurns(t *testing.T) {
	const text = `func "k" params=16; b0:; %array = load.param.8 0; %n = load.param.4 8; %tx = special.threadx; %bx = special.blockx
		%width = special.blockdimx; %blocks = special.griddimx; %i = mul %bx, %width; %i = add %i, %tx; %step = mul %width, %blocks
		%sum = mul %i, 77; %more = lts %i, %n; branch %more, leap, end
		leap:; %wide = sext %i; %p = add %array, %wide; %v = load.global.1 %p; %sum = add %sum, %v; store.global.1 %p, %sum
		%i = add %i, %step; %more = lts %i, %n; branch %more, leap, end; end:; exit`
	for _, width := range []uint32{7, 64, 1023} {
		engines := newPair(t, text, row(width))
		if needs := engines.program.needs; needs.Strips == 0 || needs.Sites == 0 {
			t.Fatalf("blocks of %d need %+v", width, needs)
		}
		for _, blocks := range []uint32{1, 5, 130, 1100} {
			for _, n := range []uint64{5, 4097, pairBytes, pairBytes + 1} {
				if fault := engines.sameEnd(blocks, origin, n); (fault != nil) != (n > pairBytes) {
					t.Errorf("%d blocks of %d on %d bytes: got %v", blocks, width, n, fault)
				}
			}
		}
	}
}
