package native

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/native/vector"
	"github.com/heddle-gpu/heddle/internal/simt"
)

func hasAccess(t *testing.T, text string, matches func(*ssa.Address) bool) bool {
	return hasValue(t, text, row(32), func(v *ssa.Value) bool { return v.Address != nil && matches(v.Address) })
}

// rowKernel has each thread load and store at random along its own rows of two arrays, which start at the parameters.
func rowKernel(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	size := []int{4, 4, 2, 1}[seed%4]
	text := `func "k" params=24; b0:; %a = load.param.8 0; %b = load.param.8 8; %n = load.param.4 16; %tx = special.threadx
		%v = mul %tx, 77777; %first = mul %tx, ` + []string{"%n", "24"}[seed/4%2] + "; "
	for step := range 14 {
		array, element := []string{"%a", "%b"}[random.IntN(2)], step/4+random.IntN(3)
		if random.IntN(2) == 0 && seed%3 == 0 {
			text += fmt.Sprintf("%%i = add %%first, %d; ", element)
			element = 0
		} else {
			text += "%i = move %first; "
		}
		text += fmt.Sprintf("%%wide = sext %%i; %%offset = mul %%wide, %d:b64; %%p = add %s, %%offset; ", size, array)
		if place := fmt.Sprintf("offset=%d; ", element*size); random.IntN(2) == 0 {
			text += fmt.Sprintf("%%x = load.global.%d %%p, %s%%v = mul %%v, 31; %%v = add %%v, %%x; ", size, place)
		} else {
			text += fmt.Sprintf("%%v = add %%v, 12345; store.global.%d %%p, %%v, %s", size, place)
		}
	}
	return text + "%wide = sext %tx; %offset = mul %wide, 4:b64; %array = symbol.0; %p = add %array, %offset; store.global.4 %p, %v, offset=8000; exit"
}

func TestRowsAreRightWhetherOrNotTheirArraysOverlap(t *testing.T) {
	rearranged := 0
	for seed := range uint64(12) {
		text := rowKernel(seed)
		if hasAccess(t, text, (*ssa.Address).IsConditional) {
			rearranged++
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			engines := newPair(t, text, row(32))
			for _, second := range []uint64{0, 4, 3600} {
				if fault := engines.sameEnd(1, origin, origin+second, 24); fault != nil {
					t.Error(fault)
				}
			}
		})
	}
	if rearranged < 8 {
		t.Errorf("only %d were rearranged", rearranged)
	}
}

// The quick test of scattered lanes supposes that their indexes are small and positive, even in lanes that are idle.
func TestScatteredLanesAreRightWhereverTheirIndexesLie(t *testing.T) {
	const start = `func "k" params=24; b0:; %array = load.param.8 0; %shift = load.param.4 8; %lanes = load.param.4 16; %tx = special.threadx
		%bx = special.blockx; %i = add %tx, %bx; %i = reverse %i; %i = shru %i, 26; %i = add %i, %shift; %bit = shru %lanes, %tx; %bit = and %bit, 1; %on = ne %bit, 0
		%i = select %on, %i, IDLE; %i = add %i, 3; %wide = EXTEND %i; %offset = mul %wide, 4:b64; %p = add %array, %offset
		%own = zext %tx; %own = mul %own, 4:b64; %out = symbol.0; %out = add %out, %own; branch %on, go, end; go:; `
	for _, form := range [][3]string{
		{"sext", "0", "%v = load.global.4 %p; store.global.4 %out, %v"},
		{"zext", "-9", "%v = load.global.4 %p; store.global.4 %out, %v"},
		{"sext", "5", "store.global.4 %p, %tx"},
		{"zext", "5", "%v = atomic.mins.global.4 %p, %tx; store.global.4 %out, %v"},
		{"sext", "0", "%v = atomic.add.global.4 %array, %i; store.global.4 %out, %v"},
	} {
		t.Run(form[2], func(t *testing.T) {
			t.Parallel()
			engines := newPair(t, strings.NewReplacer("EXTEND", form[0], "IDLE", form[1]).Replace(start)+form[2]+"; jump end; end:; exit", row(32))
			for _, shift := range []int64{0, -3, -40, pairBytes/4 - 256 - 66, pairBytes/4 - 256 - 65, 1<<31 - 64} {
				for _, lanes := range []uint64{1<<32 - 1, 0x7a5f31c6, 0x80000010} {
					_ = engines.sameEnd(1, origin+1024, uint64(shift), lanes) // some fault, in both engines
				}
			}
		})
	}
}

func TestAWalkOfOneLaneMayStartBeforeItsArray(t *testing.T) {
	const text = `func "k" params=16; b0:; %array = load.param.8 0; %shift = load.param.4 8; %tx = special.threadx; %own = zext %tx
		%own = mul %own, 4:b64; %out = symbol.0; %out = add %out, %own; %n = load.global.4 %out; %n = and %n, 7; %sum = move 0
		%any = ne %n, 0; branch %any, start, done
		start:; %j = add %n, %shift; %wide = sext %j; %offset = mul %wide, 4:b64; %p = add %array, %offset; jump walk
		walk:; %v = load.global.4 %p; %sum = add %sum, %v; %p = add %p, 4:b64; %n = sub %n, 1; %more = lts 0, %n; branch %more, walk, done
		done:; store.global.4 %out, %sum; barrier; exit`
	if !hasAccess(t, text, func(a *ssa.Address) bool { return a.InSerialLoop && a.Anchor.Scale == 4 }) {
		t.Fatal("the walk is not by index")
	}
	engines := newPair(t, text, row(32))
	for shift, faults := range map[int64]bool{0: false, -5: false, -100: false, -300: true, pairBytes / 4: true} {
		if fault := engines.sameEnd(1, origin+1024, uint64(shift)); (fault != nil) != faults {
			t.Errorf("from %d: got %v", shift, fault)
		}
	}
}

func TestANegativeOffsetCanMisalignScatteredLanes(t *testing.T) {
	const text = `func "k" shared=512; b0:; %tx = special.threadx; %wide = zext %tx; %p = symbol.0; %p = add %p, %wide; %i = load.global.1 %p
		%i = and %i, 31; %i = add %i, 2; %own = mul %i, 4; store.shared.4 %own, %tx, offset=`
	for offset, faults := range map[string]bool{"-4": false, "-6": true} {
		if fault := sameEnd(t, text+offset+"; exit", 1, row(32)); (fault != nil) != faults {
			t.Errorf("at %s: got %v", offset, fault)
		}
	}
}

// The second pointer is wanted whole, since its access is wider than its step.
func TestTwoWalksOfOneLaneMayShareAnIndex(t *testing.T) {
	const text = `func "k" params=16; b0:; %array = load.param.8 0; %other = load.param.8 8; %tx = special.threadx; %own = zext %tx
		%own = mul %own, 4:b64; %out = symbol.0; %out = add %out, %own; %n = load.global.4 %out; %n = and %n, 14; %sum = move 0
		%any = ne %n, 0; branch %any, start, done
		start:; %wide = sext %n; %offset = mul %wide, 4:b64; %p = add %array, %offset; %q = add %other, %offset; jump walk
		walk:; %v = load.global.4 %p; %w, %x = load.global.4 %q; %sum = add %sum, %v; %sum = add %sum, %x
		%p = add %p, 8:b64; %q = add %q, 8:b64; %n = sub %n, 1; %more = lts 0, %n; branch %more, walk, done
		done:; store.global.4 %out, %sum; barrier; exit`
	if fault := sameEnd(t, text, 1, row(32), origin+1024, origin+2048); fault != nil {
		t.Error(fault)
	}
}

// Only the first store to one row and the last load from the other meet, and each is outside the other's window.
func TestRowsThatOverlapOnlyAtTheirEnds(t *testing.T) {
	text := `func "k" params=16; b0:; %a = load.param.8 0; %b = load.param.8 8; %tx = special.threadx; %wide = zext %tx; %up = mul %wide, 64:b64
		%down = sub 1984:b64, %up; %p = add %a, %up; %q = add %b, %down; %v = move %tx; store.global.4 %p, %v; `
	for i := range 3 {
		text += fmt.Sprintf("%%x = load.global.4 %%q, offset=%d; %%v = add %%v, %%x; store.global.4 %%p, %%v, offset=%d; ", 4*i, 4*i+8)
	}
	text += `%x = load.global.4 %q, offset=12; %out = symbol.0; %out = add %out, %up; store.global.4 %out, %x, offset=4096; exit`
	if fault := sameEnd(t, text, 1, row(32), origin+1984+12, origin); fault != nil {
		t.Error(fault)
	}
}

func TestRowsOverlapThoughIdleLanesAreWild(t *testing.T) {
	text := `func "k" params=24; b0:; %a = load.param.8 0; %b = load.param.8 8; %pitch = load.param.8 16; %tx = special.threadx; %ty = special.thready
		%x = zext %tx; %x = mul %x, 64:b64; %y = zext %ty; %y = mul %y, %pitch; %own = add %x, %y; %p = add %a, %own; %q = add %b, %own
		%on = eq %ty, 0; branch %on, go, end; go:; `
	for i := range 4 {
		text += fmt.Sprintf("%%v = load.global.4 %%p, offset=%d; store.global.4 %%q, %%v, offset=%[1]d; ", 4*i)
	}
	if fault := sameEnd(t, text+"jump end; end:; barrier; exit", 1, simt.Dim3{X: 16, Y: 2, Z: 1}, origin, origin+4, 1<<64-1<<50); fault != nil {
		t.Error(fault)
	}
}

func TestAnEndlessWalkOfOneLaneFaults(t *testing.T) {
	const text = `func "k" params=8; b0:; %array = load.param.8 0; %tx = special.threadx; %own = zext %tx; %own = mul %own, 4:b64
		%own = add %array, %own; %n = load.global.4 %own; %j = and %n, 7; %any = ne %j, 0; branch %any, start, done
		start:; %wide = sext %j; %offset = mul %wide, 4:b64; %p = add %array, %offset; jump walk
		walk:; %v = load.global.4 %p; %p = add %p, 4:b64; %v = or %v, 8; %more = ne %v, %j; branch %more, walk, done; done:; exit`
	f := vector.Vectorise(kernelOf(t, strings.ReplaceAll(text, ";", "\n")), row(32), hostTarget().CPU)
	for _, b := range f.Blocks {
		if slices.ContainsFunc(b.Values, func(v *ssa.Value) bool { return v.Op == ssa.Checkpoint }) {
			t.Fatal("the walk has a checkpoint of its own")
		}
	}
	engines := newPair(t, text, row(32))
	var fault *simt.Fault
	if _, err := enginetest.Run(engines.program, engines.launch(1, origin)); !errors.As(err, &fault) || fault.Address != origin+pairBytes {
		t.Errorf("got %v", err)
	}
}

func TestARowOfAtomicAdditionsCarriesNothingBetweenWords(t *testing.T) {
	for _, combine := range []string{"add", "fadd", "faddflush"} {
		engines := newPair(t, `func "k" params=8; b0:; %array = load.param.8 0; %tx = special.threadx; %own = zext %tx; %own = mul %own, 4:b64
			%p = add %array, %own; %v = load.global.4 %p, offset=1024; atomic.`+combine+".global.4 %p, %v; exit", row(48))
		for _, shift := range []uint64{0, 4} {
			if fault := engines.sameEnd(3, origin+shift); fault != nil {
				t.Error(fault)
			}
		}
	}
}

// One offset is taken as an index by the load of a byte, and guessed to be a stride by the load of a word.
func TestARowMeetsLoadsThatSeeOneOffsetInTwoWays(t *testing.T) {
	const text = `func "k" params=24; b0:; %a = load.param.8 0; %b = load.param.8 8; %n = load.param.4 16; %tx = special.threadx
		%wide = zext %tx; %up = mul %wide, 64:b64; %down = sub 1984:b64, %up; %p = add %a, %down
		%i = mul %tx, %n; %i = add %i, 100; %far = sext %i; %q = add %b, %far
		store.global.4 %p, %tx; %x = load.global.1 %q; %y = load.global.4 %q, offset=8; store.global.4 %p, %x, offset=4
		%out = symbol.0; %out = add %out, %up; store.global.4 %out, %y, offset=4096; exit`
	if fault := sameEnd(t, text, 1, row(32), origin+31*4+108, origin, 4); fault != nil {
		t.Error(fault)
	}
}

func TestAWarpThatCrossesRowsLoadsEachRunFromItsOwn(t *testing.T) {
	const start = `func "k" params=32; b0:; %array = load.param.8 0; %width = load.param.4 8; %shift = load.param.4 16; %lanes = load.param.4 24
		%tx = special.threadx; %row = divu %tx, %width; %column = remu %tx, %width; %i = mul %row, 71; %column = mul %column, STEP
		%i = add %i, %column; %i = add %i, %shift; %wide = EXTEND %i; %offset = mul %wide, SIZE:b64; %p = add %array, %offset
		%own = zext %tx; %own = mul %own, 8:b64; %out = symbol.0; %out = add %out, %own
		%lane = and %tx, 31; %bit = shru %lanes, %lane; %bit = and %bit, 1; %on = ne %bit, 0; branch %on, go, end; go:; `
	for _, form := range [][4]string{
		{"sext", "1", "4", "%v = load.global.4 %p; store.global.4 %out, %v"},
		{"zext", "2", "1", "%v = load.global.1 %p, offset=3; store.global.4 %out, %v"},
		{"sext", "-1", "8", "%v, %w = load.global.4 %p; store.global.4 %out, %w, %v"},
	} {
		t.Run(form[3], func(t *testing.T) {
			t.Parallel()
			text := strings.NewReplacer("EXTEND", form[0], "STEP", form[1], "SIZE", form[2]).Replace(start) + form[3] + "; jump end; end:; exit"
			if !hasAccess(t, text, func(a *ssa.Address) bool { return a.InRuns }) {
				t.Fatal("it is not loaded in runs")
			}
			engines := newPair(t, text, row(128))
			for _, width := range []uint64{3, 13, 28, 54, 200} {
				for _, shift := range []int64{0, 300, -100, -1100, pairBytes/4 - 1024, pairBytes - 4300, 1<<31 - 64} {
					for _, lanes := range []uint64{1<<32 - 1, 0x00fffff0, 0x80000010} {
						_ = engines.sameEnd(1, origin+4096, width, uint64(shift), lanes) // some fault, in both engines
					}
				}
			}
		})
	}
}

func TestLanesThatATestKeepsAwayMayHaveAnyIndex(t *testing.T) {
	const text = `func "k" params=8; b0:; %limit = load.param.4 0; %tx = special.threadx; %p = zext %tx; %p = mul %p, 4:b64; %array = symbol.0
		%p = add %array, %p; %i = load.global.4 %p; %i = shrs %i, 20; %gap = lts %i, 0; branch %gap, end, next
		next:; %near = lts %i, %limit; branch %near, go, end
		go:; %wide = sext %i; %offset = mul %wide, 4:b64; %q = add %array, %offset; %v = load.global.4 %q, offset=256; store.global.4 %p, %v; jump end; end:; exit`
	if !hasAccess(t, text, func(a *ssa.Address) bool { return a.Indexed != nil && a.Indexed.Index.Op == ir.Select }) {
		t.Fatal("idle lanes keep their indexes")
	}
	engines := newPair(t, text, row(64))
	for _, limit := range []uint64{0, 100, 1500} {
		if fault := engines.sameEnd(1, limit); fault != nil {
			t.Error(fault)
		}
	}
}

func TestASmallTableGivesEachLaneItsOwnWord(t *testing.T) {
	const start = `func "k" params=8 shared=2048; b0:; %table = load.param.8 0; %tx = special.threadx; %own = mul %tx, 4; %p = zext %own
		%array = symbol.0; %p = add %array, %p; %v = load.global.4 %p; store.shared.4 %own, %v; barrier; `
	global := func(scale int) string {
		return fmt.Sprintf("%%q = zext %%i; %%q = mul %%q, %d:b64; %%q = add %%table, %%q; %%w = load.global.4 %%q; ", scale)
	}
	const shared = "%q = mul %i, 4; %q = add %q, 72; %w = load.shared.4 %q; "
	for _, form := range []struct {
		index, load string
		times       int
	}{
		{"minu %v, 2", shared, 1}, {"and %v, 15", global(4), 1}, {"remu %v, 33", shared, 1}, {"remu %v, 100", global(4), 1},
		{"and %v, 255", shared, 20}, {"and %v, 124", global(1), 40}, {"and %v, 28", global(3), 1}, {"remu %v, 257", global(4), 1},
	} {
		t.Run(form.index, func(t *testing.T) {
			t.Parallel()
			lookUp := "%i = " + form.index + "; " + form.load + "%v = mul %v, 77777; %v = xor %v, %w; "
			engines := newPair(t, start+strings.Repeat(lookUp, form.times)+"store.global.4 %p, %v; exit", row(512))
			if fault := engines.sameEnd(1, origin+4096); fault != nil {
				t.Error(fault)
			}
			_ = engines.sameEnd(1, origin+pairBytes-64) // the longer tables overrun, in both engines
		})
	}
}

// A table is loaded whole, and with no test if its indexes are known to be in range.
func TestATableEndsWhereSharedMemoryDoes(t *testing.T) {
	const text = `func "k" shared=524; b0:; %i = special.threadx; %p = zext %i; %p = mul %p, 4:b64; %array = symbol.0; %p = add %array, %p
		%v = load.global.4 %p; jump loop; loop:; %j = and %v, 3; %j = add %j, %i; %j = mul %j, 4; %w = load.shared.4 %j; %v = add %v, %w
		%i = add %i, 32; %more = ltu %i, 128; branch %more, loop, end; end:; store.global.4 %p, %v; exit`
	if !hasAccess(t, text, func(a *ssa.Address) bool { return a.Bounded && a.Indexed.Reach.IsConst(520) }) {
		t.Error("it does not reach just to the last word")
	}
}
