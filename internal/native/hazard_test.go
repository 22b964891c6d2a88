package native

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// pair is a kernel on both engines, and the memory that it starts with.
type pair struct {
	*testing.T
	program *Program
	shape   simt.Dim3
	memory  []byte
}

const pairBytes = 8192

func newPair(t *testing.T, text string, shape simt.Dim3) pair {
	t.Helper()
	f := kernelOf(t, strings.ReplaceAll(text, ";", "\n"))
	for _, b := range f.Blocks {
		for i := range b.Instrs {
			b.Instrs[i].Origin, f.Origins = int32(len(f.Origins)), append(f.Origins, ir.Origin{PTXLine: len(f.Origins) + 1})
		}
	}
	memory := make([]byte, pairBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory) // it never fails
	return pair{t, compileFor(t, f, shape), shape, memory}
}

func (p pair) launch(blocks uint32, params ...uint64) *enginetest.Case {
	c := &enginetest.Case{Func: p.program.kernel, Grid: row(blocks), Block: p.shape, Buffers: []enginetest.Buffer{{Address: origin, Data: p.memory}}}
	for _, bits := range params {
		c.AddParam(8, bits)
	}
	return c
}

// sameEnd checks that both engines leave the same memory, or else the same fault at the same operation.
func (p pair) sameEnd(blocks uint32, params ...uint64) (fault error) {
	p.Helper()
	c := p.launch(blocks, params...)
	want, fault := enginetest.Run(interp.New(c.Func), c)
	got, err := enginetest.Run(p.program, c)
	if err == nil && fault == nil {
		err = c.Diff(got, want)
	}
	if fmt.Sprint(err) != fmt.Sprint(fault) {
		p.Errorf("with %#x:\n got %v\nwant %v", params, err, fault)
	}
	return fault
}

func sameEnd(t *testing.T, text string, blocks uint32, shape simt.Dim3, params ...uint64) (fault error) {
	t.Helper()
	return newPair(t, text, shape).sameEnd(blocks, params...)
}

func TestOnChipMemoryStaysPrivateBehindGenericAddresses(t *testing.T) {
	const start = `func "k" shared=64 local=16 align=4; b0:; %bx = special.blockx; %tx = special.threadx; %left = mul %bx, 16; %i = add %left, %tx
		%wide = zext %i; %offset = mul %wide, 4:b64; %array = symbol.0; %out = add %array, %offset; `
	for _, body := range []string{
		fmt.Sprintf("%%own = and %%offset, 63:b64; %%p = add %%own, %d:b64; store.generic.4 %%p, %%i", ir.SharedWindow),
		fmt.Sprintf("%%p = move %d:b64; store.local.4 4, %%i", ir.LocalWindow+4),
	} {
		if fault := sameEnd(t, start+body+"; %v = load.generic.4 %p; store.global.4 %out, %v; exit", 4, row(16)); fault != nil {
			t.Error(fault)
		}
	}
}

// The threads that end are whole warps of the first shape, but not once its rows are padded.
func TestABarrierWaitsForWhatEndingThreadsStore(t *testing.T) {
	const text = `func "k" shared=512; b0:; %tx = special.threadx; %ty = special.thready; %above = mul %ty, 24; %t = add %above, %tx
		%own = mul %t, 4; %stays = ltu %t, LIMIT; branch %stays, meet, end
		meet:; barrier; %v = load.shared.4 %own, offset=160; %offset = zext %own; %array = symbol.0; %out = add %array, %offset
		store.global.4 %out, %v; jump end
		end:; store.shared.4 %own, %t; exit`
	for limit, shape := range map[string]simt.Dim3{"32": {X: 24, Y: 4, Z: 1}, "40": row(96)} {
		if fault := sameEnd(t, strings.Replace(text, "LIMIT", limit, 1), 1, shape); fault != nil {
			t.Error(fault)
		}
	}
}

func TestMergedAccessesFaultInTheProgramsOrder(t *testing.T) {
	for _, access := range []string{"store.global.4 %p, %tx", "%v = load.global.4 %p"} {
		for _, offsets := range [][]int{{8, 4, 0}, {0, 32, 4}, {36, 0, 4, 32}} {
			text := "%tx = special.threadx; %wide = zext %tx; %p = mul %wide, 64:b64; "
			for _, offset := range offsets {
				text += fmt.Sprintf("%s, offset=%d; ", access, offset)
			}
			if sameEnd(t, text+"exit", 1, row(32)) == nil {
				t.Error("a null pointer was allowed")
			}
		}
	}
}

func TestARowFaultsWhereItsPointerIsFirstUsed(t *testing.T) {
	text := "%tx = special.threadx; %wide = zext %tx; %p = mul %wide, 64:b64; store.global.4 %p, %tx; "
	for _, offset := range []int{4, 8} {
		text += fmt.Sprintf("%%v = load.global.4 %%p, offset=%d; store.global.4 %%p, %%v, offset=%[1]d; ", offset)
	}
	if sameEnd(t, text+"exit", 1, row(32)) == nil {
		t.Error("a null pointer was allowed")
	}
}

// The arithmetic of a bounds test must not wrap round into the region.
func TestAddressesHalfTheSpaceAwayFault(t *testing.T) {
	const start = `func "k" params=8; b0:; %array = load.param.8 0; %tx = special.threadx; %bx = special.blockx; `
	for name, c := range map[string]struct {
		body  string
		array uint64
	}{
		"scattered": {"%i = add %tx, %bx; %i = reverse %i; %wide = zext %i; %p = add %array, %wide; store.global.1 %p, 1", 1 << 63},
		"merged": {`%i = xor %tx, %bx; %wide = zext %i; %odd = and %wide, 1:b64; %far = mul %odd, 4:b64; %p = add %array, %far
			store.global.4 %p, 1; store.global.4 %p, 1, offset=4; store.global.4 %p, 1, offset=8; store.global.4 %p, 1, offset=12`, 1<<63 - 8},
		"anchored": {fmt.Sprintf(`%%wide = zext %%bx; %%p = add %%array, %%wide; store.global.1 %%p, 1
			store.global.1 %%p, 1, offset=%d`, math.MaxInt64), origin + 64},
	} {
		t.Run(name, func(t *testing.T) {
			if sameEnd(t, start+c.body+"; exit", 128, row(32), c.array) == nil {
				t.Error("it was allowed")
			}
		})
	}
}

// The form that abs.f64 takes may be made plain for arithmetic, but not for a store of the same value.
func TestAMagnitudeKeepsThePayloadThatIsStored(t *testing.T) {
	const text = `%tx = special.threadx; %wide = zext %tx; %offset = mul %wide, 16:b64; %array = symbol.0; %out = add %array, %offset
		%high = shl %wide, 59; %x = or %high, 0x07f0000000000123:b64; %nan = funordered %x, %x; %plain = fabs %x; %kept = select %nan, %x, %plain
		%sum = fadd %kept, %kept; store.global.8 %out, %kept; store.global.8 %out, %sum, offset=8; exit`
	if fault := sameEnd(t, text, 1, row(32)); fault != nil {
		t.Error(fault)
	}
}

func TestIdleLanesCopyNothing(t *testing.T) {
	const text = `func "k" shared=512 params=8; b0:; %n = load.param.4 0; %tx = special.threadx; %own = mul %tx, 16; %wide = zext %own
		%array = symbol.0; %p = add %array, %wide; store.shared.4 %own, 1, 2, 3, 4; barrier; %on = ltu %tx, %n; branch %on, copy, end
		copy:; %a, %b, %c, %d = load.global.4 %p; store.shared.4 %own, %a, %b, %c, %d; jump end
		end:; barrier; %v = load.shared.4 %own; store.global.4 %p, %v, offset=1024; exit`
	if fault := sameEnd(t, text, 1, row(32), 20); fault != nil {
		t.Error(fault)
	}
}

// There are 2^80 paths from the last sum back to the load.
func TestALongChainOfWideSumsIsNarrowedOnce(t *testing.T) {
	text := `%tx = special.threadx; %own = zext %tx; %own = mul %own, 8:b64; %p = symbol.0; %p = add %p, %own; %x = load.global.8 %p; ` +
		strings.Repeat("%y = shl %x, 3; %x = add %x, %y; ", 80) + "%low = trunc %x; store.global.4 %p, %low; exit"
	if fault := sameEnd(t, text, 1, row(32)); fault != nil {
		t.Error(fault)
	}
}
