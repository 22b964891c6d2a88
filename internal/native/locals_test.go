package native

import (
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

func TestLocalMemoryIsReadOnceOnlyWhileLanesHaveTheSameInIt(t *testing.T) {
	const text = `func "k" params=8 local=16; b0:; %n = load.param.4 0; %tx = special.threadx; %p = zext %tx; %p = mul %p, 4:b64
		%array = symbol.0; %p = add %array, %p; %own = load.global.4 %p; %odd = and %own, 1; %some = ne %odd, 0; %k = move 0; %sum = move 0
		store.local.4 0, 5; store.local.4 4, %n; store.local.4 8, 7; store.local.4 12, 8
		%at = and %n, 12; BODY; store.global.4 %p, %sum; exit`
	const read, again = "%v = load.local.4 %at; %sum = add %sum, %v", "%k = add %k, 1; %more = ltu %k, LIMIT; branch %more, loop, end; end:"
	for body, once := range map[string]bool{
		read:                                true,
		"%sum = load.local.1 %at, offset=1": true,
		"branch %some, one, end; one:; store.local.4 4, 9; " + read + "; jump end; end:":                  true,
		"jump loop; loop:; " + read + "; store.local.4 4, %k; " + strings.Replace(again, "LIMIT", "3", 1): true,

		"store.local.4 4, %tx; " + read:                                                                                            false,
		"%x = and %own, 12; store.local.4 %x, 9; " + read:                                                                          false,
		"branch %some, one, end; one:; store.local.4 4, 9; jump end; end:; " + read:                                                false,
		"jump loop; loop:; " + read + "; store.local.4 4, %own; " + strings.Replace(again, "LIMIT", "3", 1):                        false,
		"%last = and %own, 3; jump loop; loop:; store.local.4 4, %k; " + strings.Replace(again, "LIMIT", "%last", 1) + "; " + read: false,
		"%last = and %own, 7; %q = move %p; jump loop; loop:; %w = load.global.4 %q, offset=512; %q = add %q, 4:b64; store.local.4 4, %w; " +
			strings.Replace(again, "LIMIT", "%last", 1) + "; " + read: false,
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			kernel := strings.Replace(text, "BODY", body, 1)
			if got := hasValue(t, kernel, row(64), func(v *ssa.Value) bool { return v.Op == ir.Load && v.Instr.Mem.Space == ir.Local && !v.Varying }); got != once {
				t.Errorf("read once: %v", got)
			}
			if fault := newPair(t, kernel, row(64)).sameEnd(1, 0x1204); fault != nil {
				t.Error(fault)
			}
		})
	}
}

// Local memory is not interleaved in a kernel that may be handed over, so a branch on it may seem to diverge after all.
func TestAWarpThatIsHandedOverBehindABranchOnLocalMemoryGoesNoFurther(t *testing.T) {
	const text = `func "k" params=8 local=4; b0:; %n = load.param.4 0; %tx = special.threadx; %p = zext %tx; %p = mul %p, 4:b64
		%array = symbol.0; %p = add %array, %p; %v = load.global.4 %p; %bit = and %tx, 1; %odd = ne %bit, 0; %other = xor %tx, 1
		store.local.4 0, %n; %kept = load.local.4 0; %set = ne %kept, 0; branch %set, swap, plain
		swap:; branch %odd, left, right
		left:; %v = shuffle %v, %other, -1; jump swapped
		right:; %v = shuffle %tx, %other, -1; jump swapped
		swapped:; %v = mul %v, 3; jump end
		plain:; store.global.4 %p, 7; jump end
		end:; %old = load.global.4 %p; %v = add %v, %old; store.global.4 %p, %v; exit`
	engines := newPair(t, text, row(32))
	for n := range uint64(2) {
		if fault := engines.sameEnd(1, n); fault != nil {
			t.Error(fault)
		}
	}
}
