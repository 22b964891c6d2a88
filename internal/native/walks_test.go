package native

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// walkKernel has each thread go along a row of its own length in a list of indexes, as over a node's edges. What it
// writes shows if any step is done twice. The list is in memory's first half, and the totals after it.
func walkKernel(seed uint64) *author {
	k := newAuthor(seed)
	k.line(`func "k" params=32; b0:; %%list = load.param.8 0; %%table = load.param.8 8; %%totals = load.param.8 16; %%shift = load.param.4 24
		%%tx = special.threadx; %%own = zext %%tx; %%own = mul %%own, 4:b64; %%array = symbol.0; %%row = add %%array, %%own; %%own = add %%totals, %%own
		%%r = load.global.4 %%row; %%j = and %%r, 31; %%j = add %%j, %%shift; %%n = shru %%r, 29; %%end = add %%j, %%n; %%sum = move %%tx
		%%c = and %%r, 768; %%c2 = ne %%c, 0; branch %%c2, live, done; live:; %%c2 = lts %%j, %%end; branch %%c2, start, done
		start:; %%p = sext %%j; %%p = mul %%p, 4:b64; %%p = add %%list, %%p; jump walk
		walk:; %%u = load.global.4 %%p; %%u = and %%u, 15; %%u = add %%u, %%shift; %%q = sext %%u; %%q = mul %%q, 4:b64; %%q = add %%table, %%q`)
	for step := range 1 + k.IntN(4) {
		guarded := k.IntN(3) == 0
		if guarded {
			k.line("%%c = and %%u, %d; %%c2 = ne %%c, 0; branch %%c2, do%d, did%[2]d; do%[2]d:", 1<<step, step)
		}
		k.line("%s", oneOf(k,
			"%x = load.global.4 %q; %sum = mul %sum, 31; %sum = add %sum, %x",
			"%x = load.global.4 %p, offset=4; %sum = xor %sum, %x",
			"%x = load.global.4 %own, offset=256; %x = add %x, %u; store.global.4 %own, %x, offset=256",
			"atomic.add.global.4 %totals, %u, offset=512",
			"atomic.maxs.global.4 %own, %sum, offset=768; %r = load.global.4 %row; %n = shru %r, 29; %low = and %r, 31; %first = add %low, %shift; %end = add %first, %n"))
		if guarded {
			k.line("jump did%d; did%[1]d:", step)
		}
	}
	k.line("%%p = add %%p, 4:b64; %%j = add %%j, 1; %%c2 = lts %%j, %%end; branch %%c2, walk, done")
	k.line("done:; store.global.4 %%own, %%sum; %s; exit", oneOf(k, "", "barrier; store.global.4 %own, %j, offset=1024"))
	return k
}

func TestEnginesAgreeOnRandomWalks(t *testing.T) {
	copied, count := uint64(0), *seeds/3
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		text := walkKernel(seed).text.String()
		if hasValue(t, text, row(64), func(v *ssa.Value) bool { return v.Attempt != nil }) {
			copied++
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			engines := newPair(t, text, row(64))
			// Negative indexes, and those near the end of memory, fail the quick tests in the midst of a row.
			for _, c := range [][3]int64{{1024, 2048, 0}, {1024, 2048, -8}, {pairBytes - 300, 2048, 0}, {1024, pairBytes - 64, 0}} {
				if fault := engines.sameEnd(1, origin+uint64(c[0]), origin+uint64(c[1]), origin+4096, uint64(c[2])); fault != nil {
					t.Fatal(fault)
				}
			}
			c := engines.launch(1, origin+pairBytes-100, origin+2048, origin+4096, 0)
			_, want := enginetest.Run(interp.New(c.Func), c)
			if _, got := enginetest.Run(engines.program, c); got == nil || want == nil {
				t.Errorf("past the end: got %v, want %v", got, want)
			}
		})
	}
	if copied < count/2 {
		t.Errorf("only %d of %d had a quick copy", copied, count)
	}
}

// The passes that are not wanted load past the end of a row, where they may find wild indexes or no memory.
func TestARemainderMayBeDoneInFullWhereverItsRowEnds(t *testing.T) {
	const text = `func "k" params=16; b0:; %list = load.param.8 0; %table = load.param.8 8; %tx = special.threadx; %own = zext %tx
		%own = mul %own, 4:b64; %out = symbol.0; %out = add %out, %own; %r = load.global.4 %out; %n = and %r, MASK; %sum = move %tx
		%j = and %r, 12; %j = sub %j, %n; %j = add %j, 4; %any = ne %r, 0; branch %any, guard, done
		guard:; %none = eq %n, 0; branch %none, meet, start
		start:; %p = sext %j; %p = mul %p, 4:b64; %p = add %list, %p; %i = move 0; jump walk
		walk:; %u = load.global.4 %p; %q = zext %u; %q = mul %q, 4:b64; %q = add %table, %q; %x = load.global.4 %q; %sum = mul %sum, 31
		%sum = add %sum, %x; %p = add %p, 4:b64; %j = add %j, 1; COUNT; branch %more, walk, after
		after:; %sum = xor %sum, %j; jump meet
		meet:; %sum = add %sum, %j; jump done
		done:; store.global.4 %out, %sum; exit`
	for _, c := range []struct {
		mask, count string
		whole       bool
	}{
		{"3", "%n = add %n, -1; %more = ne %n, 0", true},
		{"3", "%i = add %i, 1; %more = ne %i, %n", true},
		{"1", "%i = add %i, 1; %more = ne %i, %n", true},
		{"4", "%n = add %n, -1; %more = ne %n, 0", false},
	} {
		t.Run(c.mask+c.count, func(t *testing.T) {
			t.Parallel()
			text := strings.NewReplacer("MASK", c.mask, "COUNT", c.count).Replace(text)
			if hasValue(t, text, row(32), func(v *ssa.Value) bool { return v.Attempt != nil && !v.Address.InSerialLoop }) != c.whole {
				t.Errorf("done in full: want %v", c.whole)
			}
			engines := newPair(t, text, row(32))
			for _, list := range []int{1024, pairBytes - 64} {
				for i := range 16 {
					binary.LittleEndian.PutUint32(engines.memory[list+4*i:], uint32(7*i))
				}
				if fault := engines.sameEnd(1, origin+uint64(list), origin+2048); fault != nil {
					t.Error(fault)
				}
			}
		})
	}
}
