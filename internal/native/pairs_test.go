package native

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// numbered starts a kernel with its thread's number in %t within the block and %i within the grid, and that word in %p.
func numbered(shape simt.Dim3, memory string) string {
	return fmt.Sprintf(`func "k" params=32 %s; b0:; %%a = load.param.4 0; %%b = load.param.4 8; %%c = load.param.4 16; %%d = load.param.4 24
		%%tx = special.threadx; %%ty = special.thready; %%bx = special.blockx; %%blocks = special.griddimx; %%t = mul %%ty, %d; %%t = add %%t, %%tx
		%%i = mul %%ty, %%blocks; %%i = add %%i, %%bx; %%i = mul %%i, %[2]d; %%i = add %%i, %%tx
		%%array = symbol.0; %%p = sext %%i; %%p = mul %%p, 4:b64; %%p = add %%array, %%p; `, memory, shape.X)
}

// withMasks is newPair for a CPU with mask registers, whatever this one is. It checks whether warps run in pairs.
func withMasks(t *testing.T, text string, shape simt.Dim3, paired bool) pair {
	t.Helper()
	p := newPair(t, text, shape)
	for _, compiler := range targets(t) {
		if compiler.target.MaskRegisters && !hostTarget().MaskRegisters && !*anyCPU {
			program, err := compiler.Compile(t.Context(), p.program.kernel, shape)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(program.Close)
			p.program = program
		}
	}
	if lanes := p.program.needs.WarpSize; (lanes == abi.MaxLanes) != paired && !*anyCPU {
		t.Fatalf("in blocks of %v, a warp has %d lanes", shape, lanes)
	}
	return p
}

func TestPairedWarpsDoWhatSingleOnesDo(t *testing.T) {
	const text = `%v = load.global.4 %p; %k = and %v, 28; store.local.4 0, %i, %t, %v, %i; store.local.4 16, %v, %a, %t, %i; store.local.1 %k, %t
		%own = mul %t, 4; store.shared.4 %own, %v; store.shared.4 512, 0; %low = lts %v, %a; %votes:b32 = barrier %low
		atomic.add.shared.4 512, %v; branch %low, some, all
		some:; %bin = zext %k; %bin = add %array, %bin; atomic.maxu.global.4 %bin, %v, offset=4096; atomic.add.global.4 %array, %t, offset=4200; jump all
		all:; barrier; %other = sub %b, %own; %x = load.shared.4 %other; %y = load.shared.4 512; %k = xor %k, 8; %z = load.local.4 %k
		%v = add %x, %y; %v = xor %v, %z; %v = add %v, %votes; store.global.4 %p, %v; exit`
	for shape, paired := range map[simt.Dim3]bool{row(64): true, row(96): false, row(100): true, {X: 16, Y: 8, Z: 1}: true} {
		engines := withMasks(t, numbered(shape, "shared=516 local=32 align=16")+text, shape, paired)
		for _, limit := range []uint64{0, 1 << 31, math.MaxInt32, 7 << 29} {
			if fault := engines.sameEnd(3, limit, 4*shape.Count()-4, 0, 0); fault != nil {
				t.Error(fault)
			}
		}
	}
}

func TestWarpsThatCouldTellAreNotPaired(t *testing.T) {
	for _, body := range []string{
		"%v = special.lane",
		"%v:b32 = activemask",
		"%v = atomic.add.global.4 %array, 1, offset=4096",
		"%first = ltu %t, 32; branch %first, one, two; one:; barrier; %v = move 1; jump end; two:; barrier; %v = move 2; jump end; end:",
	} {
		if fault := withMasks(t, numbered(row(64), "")+body+"; store.global.4 %p, %v; exit", row(64), false).sameEnd(2, 0, 0, 0, 0); fault != nil {
			t.Error(fault)
		}
	}
}

func TestAThreadOfAPairFaultsUnderItsOwnName(t *testing.T) {
	const text = `%bad = eq %i, %a; %off = select %bad, %b, 0; %far = sext %off; %q = add %p, %far; store.global.4 %q, %i; `
	for _, c := range []struct {
		shape simt.Dim3
		rest  string
	}{
		{row(70), ""},
		{simt.Dim3{X: 18, Y: 6, Z: 1}, ""},
		{row(128), "%off = select %bad, %c, 0; store.local.4 %off, %i; %v = load.local.4 0; store.global.4 %p, %v; "},
		{simt.Dim3{X: 32, Y: 4, Z: 1}, "barrier; %off = select %bad, %c, 0; %own = mul %t, 4; %own = add %own, %off; store.shared.4 %own, %i; "},
	} {
		memory := map[bool]string{true: "shared=512 local=16 align=4"}[c.rest != ""]
		engines := withMasks(t, numbered(c.shape, memory)+text+c.rest+"exit", c.shape, true)
		for _, culprit := range []uint64{0, 31, 32, 63, 64, 97, 200, 3*c.shape.Count() - 1} {
			for _, astray := range [][2]uint64{{2, 0}, {pairBytes, 0}, {0, 2}, {0, 512}} {
				if fault := engines.sameEnd(3, culprit, astray[0], astray[1], 0); (fault == nil) != (astray[0] == 0 && c.rest == "") {
					t.Errorf("thread %d of blocks of %v, astray by %v: got %v", culprit, c.shape, astray, fault)
				}
			}
		}
	}
}

func TestAStoppedPairListsTheWarpsOfTheGPU(t *testing.T) {
	const text = `%stuck = eq %t, 37; barrier; branch %stuck, spin, meet; spin:; %v = load.global.4 %p; %more = ne %v, 0; branch %more, spin, meet; meet:; barrier; exit`
	engines := withMasks(t, numbered(row(100), "")+text, row(100), true)
	l := &simt.Launch{Kernel: engines.program.kernel, Grid: row(1), Block: row(100), Symbols: []uint64{origin}, Params: make([]byte, 32)}
	l.Memory = stoppingMemory{simt.Region{Start: origin, Size: pairBytes, Host: unsafe.Pointer(&engines.memory[0])}, l}
	s := engines.program.NewSlot()
	s.Begin(l, 0, 1)
	if status, err := s.Resume(); status != simt.Stopped || err != nil {
		t.Fatalf("Resume gave %v, %v", status, err)
	}
	var got [][2]int
	for _, at := range s.Where() {
		got = append(got, [2]int{at.Warp, int(at.Lanes)})
		if waits := l.Kernel.At(at.At).Op == ir.Barrier; waits != (at.Warp > 1) {
			t.Errorf("warp %d is at %v", at.Warp, l.Kernel.At(at.At))
		}
	}
	if want := [][2]int{{1, 1 << 5}, {2, math.MaxUint32}, {3, 1<<4 - 1}}; !slices.Equal(got, want) {
		t.Errorf("got warps and lanes %#x, want %#x", got, want)
	}
}

// Idle lanes may be past either end of shared memory, and a store must leave the gaps between its lanes alone.
func TestMaskedRowsTouchOnlyWhatTheirActiveLanesDo(t *testing.T) {
	for _, c := range []struct {
		size  int
		index string
	}{{4, "move %t"}, {1, "move %t"}, {4, "xor %t, 5"}, {2, "mul %t, 2"}, {8, "sub 63, %t"}} {
		text := numbered(row(64), fmt.Sprint("shared=", 128*c.size)) + strings.NewReplacer("SIZE", fmt.Sprint(c.size), "INDEX", c.index).Replace(`
			%v = load.global.SIZE %array, offset=4096; %fill = mul %t, SIZE; %fill = mul %fill, 2; store.shared.SIZE %fill, %v, %v; barrier
			%k = INDEX; %k = mul %k, SIZE; %k = add %k, %a; %far = sext %k; %q = add %array, %far
			%r = zext %t; %r = mul %r, SIZE:b64; %r = add %array, %r; %v = load.global.SIZE %r, offset=5120
			%from = sub %t, %b; %on = ltu %from, %c; branch %on, act, end
			act:; %old = load.shared.SIZE %k; store.shared.SIZE %k, %v; store.global.SIZE %q, %old; jump end
			end:; barrier; %x, %y = load.shared.SIZE %fill; %far = zext %fill; %q = add %array, %far; store.global.SIZE %q, %x, %y, offset=2048; exit`)
		engines, faults := withMasks(t, text, row(64), true), 0
		for _, shift := range []int{0, 1, -1, -40, 65, 100, math.MinInt32 / c.size} {
			for _, active := range [][2]uint64{{0, 64}, {0, 0}, {1, 63}, {0, 63}, {40, 24}, {39, 9}, {0, 28}, {20, 9}} {
				if engines.sameEnd(1, uint64(shift*c.size), active[0], active[1], 0) != nil {
					faults++
				}
			}
		}
		if faults < 10 || faults > 40 {
			t.Errorf("with %v, %d launches faulted", c, faults)
		}
	}
}

func TestAnIndexAtAnEdgeIsRightWhereverTheEdgeLies(t *testing.T) {
	for _, index := range []string{
		"%x = maxs %x, %b; %x = mins %x, %c",
		"%x = maxu %x, %b; %x = minu %x, %c",
		"%x = rems %x, %b",
		"%row = divu %x, %b; %x = remu %x, %b; %row = mul %row, %c; %x = add %x, %row",
		"%x = sub %c, %x; %x = divs %x, %b; %x = add %x, %i",
		"%under = lts %x, %b; %back = add %x, %c; %x = select %under, %back, %x",
	} {
		t.Run(index, func(t *testing.T) {
			t.Parallel()
			text := numbered(row(64), "") + "%x = add %i, %a; " + index + `; %at = sub %x, %d; %q = sext %at; %q = add %array, %q
				%v = load.global.1 %q, offset=4096; %low = lts %x, %c; branch %low, flip, end; flip:; %v = xor %v, -1; jump end; end:; store.global.4 %p, %v; exit`
			if !hasValue(t, text, row(64), func(v *ssa.Value) bool { return v.Lazy }) {
				t.Error("the index is computed for every access")
			}
			engines, random, faults := newPair(t, text, row(64)), rand.New(rand.NewPCG(1, 2)), 0
			const trials = 600
			for range trials {
				far := oneOf[uint64](random, 0, 0, 1<<31, 1<<32, 1<<20)
				near := func() uint64 {
					return oneOf(random, far, far, 0) + oneOf(random, 0, 1, 64, 200, -random.Uint64N(200), random.Uint64N(200))
				}
				if engines.sameEnd(2, near(), near(), near(), oneOf(random, 0, far)) != nil {
					faults++
				}
			}
			if faults > trials/2 {
				t.Errorf("%d of %d launches faulted", faults, trials)
			}
		})
	}
}
