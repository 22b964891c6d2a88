package native

import (
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower/numeric"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// Native code leaves out the tests that an operand's range makes needless.
func TestFloatsOfAKnownRangeGiveWhatOthersDo(t *testing.T) {
	word := func(x float32) uint32 { return math.Float32bits(x) }
	clamped := func(least, greatest float32) string {
		return fmt.Sprintf("%%y = fmax %%x, %d; %%y = fmin %%y, %d; ", word(least), word(greatest))
	}
	text, results := `b0:; %tx = special.threadx; %own = zext %tx; %own = mul %own, 4:b64; %p = symbol.0; %p = add %p, %own; %x = load.global.4 %p; `, 0
	for _, body := range []string{
		clamped(0, 255) + "%r:b32 = ftou %y",
		clamped(-1, 0x1p31) + "%r:b32 = ftou %y",
		clamped(-0x1p31, 0x1p31) + "%r:b32 = ftos %y",
		clamped(-0x1p32, 7) + "%r:b32 = ftos %y",
		fmt.Sprintf("%%y = fmin %%x, %d; %%r:b32 = ftos %%y", word(255)),
		clamped(0, 1) + fmt.Sprintf("%%y = fmul %%y, %d; %%r:b32 = ftos %%y", word(0x1p31)),
		clamped(0, 1) + fmt.Sprintf("%%r = fma.rd %%y, %d, %d", word(252), word(12582913)),
		clamped(-1, 1) + fmt.Sprintf("%%r = fma.rd %%y, %d, %d", word(0.3), word(1)),
		clamped(-1, 1) + fmt.Sprintf("%%r = fma.rd %%y, %d, %d", word(3), word(1)),
		fmt.Sprintf("%%y = fmax %%x, %d; %%y = fmul %%y, 0; %%r = shl %%y, 1", word(1)),
		"%d = fwiden %x; %r:b32 = ftos %d",
		"%d = fwiden %x; %d = fround %d; %r:b32 = ftos %d",
		"%y = fround %x; %r:b32 = ftos %y",
		"%y = fround.rd %x; %r:b32 = ftos %y",
		clamped(-9, 300) + "%y = fround %y; %r:b32 = ftos %y",
		"%b = and %x, 8388608; %odd = ne %b, 0; %r = select %odd, %x, 5",
		"%b = and %x, 1; %even = eq %b, 0; %r = select %even, 7, %x",
		"%n = sub 0, %x; %r = maxs %x, %n",
		"%d = fwiden %x; %r:b32 = ftou %d",
		"%y = load.global.4 %p, offset=4; %less = flt %x, %y; %r = select %less, %x, %y",
		"%y = load.global.4 %p, offset=4; %less = flt %x, %y; %r = select %less, %y, %x",
	} {
		results++
		text += fmt.Sprintf("%s; store.global.4 %%p, %%r, offset=%d; ", body, 256*results)
	}
	engines := newPair(t, text+"exit", row(32))
	inf := float32(math.Inf(1))
	for i, x := range []float32{0, -1 / inf, 0, inf - inf, 1, inf, -inf, 0x1p-149, -0x1p-149, 255.5, -1, -0.5, 0x1p31, 0x1p31 - 128, -0x1p31, -0x1p31 - 256, 0x1p32, 0.99999994, 2.5, -3.5} {
		binary.LittleEndian.PutUint32(engines.memory[4*i:], word(x))
	}
	if fault := engines.sameEnd(1); fault != nil {
		t.Error(fault)
	}
}

func TestAReducedPowerOfTwoIsRightInAndOutOfItsUsualRange(t *testing.T) {
	f := &ir.Func{Name: "k"}
	b := numeric.On(ir.NewBuilder(f))
	place := b.Op(ir.Add, b.Define(ir.B64, ir.Instr{Op: ir.Symbol}), b.Op(ir.ZExt, b.Op(ir.Shl, b.Special(ir.ThreadX), b.Const(ir.B32, 2))))
	word := ir.Access{Space: ir.Global, Size: 4}
	x := b.Define(ir.B32, ir.Instr{Op: ir.Load, Mem: word, Args: []ir.Value{place}})
	half := b.Float(ir.B32, 0.5)
	reduced := b.Op(ir.FMA, x, half, b.Op(ir.FMA, x, half, b.Op(ir.FNeg, b.Float(ir.B32, 0))))
	b.Emit(ir.Instr{Op: ir.Store, Mem: word, Args: []ir.Value{place, b.Exp2(reduced, true)}})
	b.Emit(ir.Instr{Op: ir.Exit})
	if !hasValue(t, f.String(), row(512), func(v *ssa.Value) bool { return v.Shortcut != nil }) {
		t.Fatal("it takes no shortcut")
	}
	engines, inf := newPair(t, f.String(), row(512)), float32(math.Inf(1))
	for i := range 512 {
		binary.LittleEndian.PutUint32(engines.memory[4*i:], math.Float32bits(float32(i)/512))
	}
	for warp, odd := range []float32{0, -1 / inf, 1, 0.99999994, -0x1p-30, -1, 2.5, 127.5, 128, -126.5, -200, inf, -inf, inf - inf, 0x1p-149} {
		binary.LittleEndian.PutUint32(engines.memory[4*(32*warp+2*warp):], math.Float32bits(odd))
	}
	if fault := engines.sameEnd(1); fault != nil {
		t.Error(fault)
	}
}

// Some operations are written from an operand's operand, which must then outlive the barrier too.
func TestAnOperandFromBeforeABarrierIsTheWarpsOwn(t *testing.T) {
	for _, halves := range [][2]string{
		{"%r = fround %x", "%y:b32 = ftos %r"},
		{"%r = and %x, 4; %c = ne %r, 0", "%y = select %c, %tx, 77"},
	} {
		text := `func "k"; b0:; %tx = special.threadx; %p = zext %tx; %p = mul %p, 4:b64; %array = symbol.0; %p = add %array, %p
			%x = load.global.4 %p; ` + halves[0] + "; barrier; " + halves[1] + "; store.global.4 %p, %y; exit"
		if fault := sameEnd(t, text, 1, row(96)); fault != nil {
			t.Error(fault)
		}
	}
}
