package native

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// hardDoubles are the edges of a word's range, ties, and those whose halves are each like an infinity's.
func hardDoubles() (all []uint64) {
	for _, x := range []float64{0, 0x1p-1074, 0.3, 0.5, 1.5, 2.5, 0x1p31 - 128, 0x1p31 - 1.5, 0x1p31 - 1, 0x1p31 - 0.5, 0x1p31, 0x1p31 + 0.5, 0x1p31 + 1, 0x1p32, 0x1p63, math.MaxFloat64, math.Inf(1)} {
		all = append(all, math.Float64bits(x), math.Float64bits(-x))
	}
	return append(all, 0x7ff0000000000001, 0x7ff0000100000000, 0x7ff8000000000000, 0xfff8000000000000, 0x7ff00000, 0x7fe0000000000000, math.MaxUint32, math.MaxUint64)
}

// onDoubles checks a body that makes %r from a double %x, its halves %low and %high, and a random word %k.
// It must have a value that matches just if that is wanted.
func onDoubles(t *testing.T, body string, wanted bool, matches func(*ssa.Value) bool) {
	t.Run(body, func(t *testing.T) {
		t.Parallel()
		text := `%tx = special.threadx; %p = zext %tx; %p = mul %p, 8:b64; %array = symbol.0; %p = add %array, %p; %x = load.global.8 %p
			%k = load.global.4 %p, offset=1024; %low = trunc %x; %above = shru %x, 32; %high = trunc %above; ` + body + "; store.global.8 %p, %r; exit"
		text = strings.ReplaceAll(text, "LEAST", fmt.Sprintf("%d:b64", math.Float64bits(math.MinInt32)))
		if hasValue(t, text, row(64), matches) != wanted {
			t.Errorf("a value that matches is wanted: %v", wanted)
		}
		// Each goes alone among plain numbers, since one lane can send them all a slower way.
		engines := newPair(t, text, row(64))
		for i, bits := range hardDoubles() {
			for lane := range 64 {
				binary.LittleEndian.PutUint64(engines.memory[8*lane:], math.Float64bits(float64(lane-30)/4))
			}
			binary.LittleEndian.PutUint64(engines.memory[8*(5*i%64):], bits)
			if fault := engines.sameEnd(1); fault != nil {
				t.Error(fault)
			}
		}
	})
}

func does(op ir.Op) func(*ssa.Value) bool { return func(v *ssa.Value) bool { return v.Op == op } }

func TestTheHighHalfOfADoubleIsChangedInPlace(t *testing.T) {
	for change, inPlace := range map[string]bool{
		"%h = add %k, %high": true,
		"%h = and %high, %k": true,
		"%h = and %high, 0x7fffffff; %h = or %h, 0x3ff00000":   true,
		"%h = xor %high, %k; %h = add %h, -1; %h = and %k, %h": true,
		"%h = sub %high, %k":                                                                          false,
		"%h = add %high, %k; %low = add %low, 1":                                                      false,
		"%above = shru %x, 31; %h = trunc %above; %h = xor %h, %k":                                    false,
		"%y = fadd %x, %x; %low = trunc %y; %h = or %high, 0x80000":                                   false,
		"%x = fmul %x, %x; %low = trunc %x; %above = shru %x, 32; %h = trunc %above; %h = add %h, %k": true,
	} {
		onDoubles(t, change+"; %r = zext %h; %r = shl %r, 32; %rest = zext %low; %r = or %r, %rest", !inPlace, does(ir.Trunc))
	}
}

func TestTheHalvesOfAnInfinityAreTestedAsOne(t *testing.T) {
	const test = "%size = and %high, 0x7fffffff; %top = eq %size, 0x7ff00000; %none = eq %low, 0; %is = and %top, %none; %r = select %is, 1:b64, 2:b64"
	onDoubles(t, test, true, does(ir.FEq))
	for _, edit := range [][2]string{{"0x7fffffff", "0x7ff00000"}, {"eq %low", "eq %k"}, {"and %top", "or %top"}, {"%size, 0x7ff", "%size, 0x7fe"}} {
		onDoubles(t, strings.Replace(test, edit[0], edit[1], 1), false, does(ir.FEq))
	}
}

func TestAWholeDoubleNeedNotGoThroughAWord(t *testing.T) {
	for prepare, direct := range map[string]bool{
		"%y = fround %x; %y = fmax %y, LEAST":    true,
		"%y = fround.rd %x; %y = fmax LEAST, %y": true,
		"%y = fmax %x, LEAST":                    false,
		"%y = fround %x":                         false,
	} {
		onDoubles(t, prepare+"; %n:b32 = ftos %y; %r:b64 = stof %n", !direct, does(ir.FToS))
	}
}

// A CPU's own conversion gives the least word for all that is out of range, which is right only below it.
func TestAConversionToAWordSaturates(t *testing.T) {
	for _, prepare := range []string{
		"%y = move %x",
		"%y = fround %x",
		"%y = fmax %x, LEAST",
		"%y = fround %x; %y = fmax %y, LEAST",
		"%y = fround.ru %x; %y = fmax %y, LEAST",
		"%y = fnarrow %x; %y = fround %y",
		"%y = fnarrow %x; %y = fround %y; %y = fmax %y, 0xcf000000",
	} {
		onDoubles(t, prepare+"; %n:b32 = ftos %y; %r = zext %n", true, func(v *ssa.Value) bool { return v.Op == ir.FToS && v.Varying })
	}
}
