package native

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/native/vector"
	"github.com/heddle-gpu/heddle/internal/simt"
)

func hasValue(t *testing.T, text string, shape simt.Dim3, matches func(*ssa.Value) bool) bool {
	f := vector.Vectorise(kernelOf(t, strings.ReplaceAll(text, ";", "\n")), shape, hostTarget().CPU)
	return slices.ContainsFunc(f.Blocks, func(b *ssa.Block) bool { return slices.ContainsFunc(b.Values, matches) })
}

// tileKernel is a random kernel in which each thread adds up a tile of products from shared memory, several times over.
type tileKernel struct {
	*author
	shape               simt.Dim3
	rows, columns, size int
}

func newTileKernel(seed uint64) *tileKernel {
	k := &tileKernel{author: newAuthor(seed)}
	k.shape = oneOf(k, row(32), row(40), simt.Dim3{X: 16, Y: 4, Z: 1}, simt.Dim3{X: 8, Y: 5, Z: 1})
	k.rows, k.columns, k.size = oneOf(k, 2, 3, 4), oneOf(k, 2, 2, 4), oneOf(k, 4, 4, 8)
	k.line(`func "k" params=8 shared=2048; b0:; %%n = load.param.4 0; %%tx = special.threadx; %%ty = special.thready
		%%t = mul %%ty, %d; %%t = add %%t, %%tx; %%array = symbol.0; %%round = move 0`, k.shape.X)
	k.eachSum(func(sum string, _, _ int) { k.line("%s = move 0:b%d", sum, 8*k.size) })
	k.line(`jump round; round:; barrier; %%i = move %%t; jump fill; fill:; %%s = mul %%i, 4; %%j = add %%i, %%round; %%j = mul %%j, 4
		%%p = zext %%j; %%p = add %%array, %%p; %%x = load.global.4 %%p; store.shared.4 %%s, %%x; %%i = add %%i, %d
		%%c = lts %%i, 512; branch %%c, fill, filled; filled:; barrier`, k.shape.Count())
	if k.IntN(3) == 0 {
		k.line("%%c = ltu %%t, %%n; branch %%c, work, worked; work:")
	}
	k.products()
	k.line("jump worked; worked:; %%round = add %%round, 2; %%c = ltu %%round, 6; branch %%c, round, end; end:; barrier")
	k.line("%%o = mul %%t, 128; %%p = zext %%o; %%p = add %%array, %%p")
	k.eachSum(func(sum string, i, j int) {
		k.line("store.global.%d %%p, %s, offset=%d", k.size, sum, (i*k.columns+j)*k.size)
	})
	k.line("exit")
	return k
}

func (k *tileKernel) eachSum(do func(sum string, i, j int)) {
	for i := range k.rows {
		for j := range k.columns {
			do(fmt.Sprintf("%%sum%d%d", i, j), i, j)
		}
	}
}

func (k *tileKernel) products() {
	passes, steps := oneOf(k, 1, 4), oneOf(k, 1, 2, 4)
	if passes == 1 {
		steps = 4
	}
	k.line("%%a = mul %%ty, %d; %%b = mul %%tx, %d; %%b = add %%b, 64; %%k = move 0", 16*k.size, oneOf(k, 1, 2, 4)*k.size)
	if passes > 1 {
		k.line("jump pass; pass:")
	}
	for step := range steps {
		for j := 0; j < k.columns; j++ {
			k.line("%%y%d = load.shared.%d %%b, offset=%d", j, k.size, (step*k.columns+j)*k.size-64)
		}
		k.eachSum(func(sum string, i, j int) {
			if j == 0 {
				k.line("%%z = load.shared.%d %%a, offset=%d; %s", k.size, (4*i+step)*k.size, oneOf(k, "", "", "%z = fneg %z"))
			}
			factor := fmt.Sprint("%y", j)
			if k.IntN(150) == 0 {
				factor = "%sum00"
			}
			k.line("%s = fma %%z, %s, %[1]s", sum, factor)
		})
	}
	if passes > 1 {
		k.line("%%a = add %%a, 32; %%b = add %%b, 64; %%k = add %%k, 1; %%c = %s; branch %%c, pass, passed; passed:", oneOf(k, "ne %k, 4", "lts %k, 4"))
	}
}

func TestEnginesAgreeOnRandomTiles(t *testing.T) {
	sliced, count := uint64(0), *seeds/3
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		k := newTileKernel(seed)
		if hasValue(t, k.text.String(), k.shape, func(v *ssa.Value) bool { return v.Slices != nil }) {
			sliced++
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			engines := newPair(t, k.text.String(), k.shape)
			for i := 0; i < pairBytes; i += 4 { // as a float or as either half of a double, each is of a modest size
				binary.LittleEndian.PutUint32(engines.memory[i:], math.Float32bits(1+k.Float32())|k.Uint32()<<31)
			}
			if fault := engines.sameEnd(1, 21); fault != nil {
				t.Error(fault)
			}
		})
	}
	if sliced < count/3 {
		t.Errorf("only %d of %d ran in slices", sliced, count)
	}
}

// An access needs no test if its loop's counter keeps it inside, and then must be inside by every step.
func TestACountedLoopFaultsJustWhereItLeavesSharedMemory(t *testing.T) {
	const text = `func "k" shared=1024; b0:; %tx = special.threadx; %i = FIRST; %p = zext %tx; %p = mul %p, 4:b64; %p = add %p, 128:b64
		jump pass; pass:; %s = trunc %p; store.shared.4 %s, %i, offset=OFFSET; %p = add %p, 256:b64; TEST; branch %c, pass, end; end:; exit`
	for _, loop := range [][2]string{
		{"move 0", "%i = add %i, 2; %c = ne %i, 8"},
		{"move 1", "%i = add %i, 2; %c = ltu %i, 8"},
		{"move %tx", "%i = add %i, 32; %c = lts %i, 128"},
		{"move %tx", "%c = lts %i, 96; %i = add %i, 32"},
	} {
		for offset, faults := range map[string]bool{"-132": true, "-128": false, "0": false, "4": true} {
			text := strings.NewReplacer("FIRST", loop[0], "TEST", loop[1], "OFFSET", offset).Replace(text)
			t.Run(loop[1]+" at "+offset, func(t *testing.T) {
				t.Parallel()
				if hasAccess(t, text, func(a *ssa.Address) bool { return a.InBounds }) == faults {
					t.Errorf("it should be tested only if it faults")
				}
				if faults && sameEnd(t, text, 1, row(32)) == nil {
					t.Error("no fault")
				}
			})
		}
	}
}

// The second product's sums go where the first's are, and those are its factors.
func TestATileMayBeAFactorOfTheNext(t *testing.T) {
	const sums = 20
	k := newAuthor(0)
	each := func(format string) {
		for i := range sums {
			k.line(format, i, 4*i, (i+sums/2)%sums)
		}
	}
	k.line(`func "k" shared=1024; b0:; %%tx = special.threadx; %%a = mul %%tx, 4; %%x:b32 = utof %%tx; store.shared.4 %%a, %%x
		store.shared.4 %%a, %%x, offset=128; %%round = move 0`)
	each("%%s%[1]d = move %[2]d")
	k.line("jump round; round:; barrier")
	for range 4 {
		each("%%x = load.shared.4 %%a, offset=%[2]d; %%s%[1]d = fma %%x, %%x, %%s%[1]d")
	}
	k.line("barrier")
	each("%%x = load.shared.4 %%a, offset=%[2]d; %%t%[1]d = fma %%x, %%s%[3]d, 0")
	for range 3 {
		each("%%x = load.shared.4 %%a, offset=%[2]d; %%t%[1]d = fma %%x, %%x, %%t%[1]d")
	}
	each("%%s%[1]d = move %%t%[1]d")
	k.line("%%round = add %%round, 1; %%c = ltu %%round, 2; branch %%c, round, end; end:; %%o = mul %%tx, 128; %%p = zext %%o; %%array = symbol.0; %%p = add %%array, %%p")
	each("store.global.4 %%p, %%s%[1]d, offset=%[2]d")
	if fault := sameEnd(t, k.text.String()+"exit", 1, row(32)); fault != nil {
		t.Error(fault)
	}
}

func TestSlicesAreLeftToWhatCompilesQuickly(t *testing.T) {
	for steps, sliced := range map[int]bool{16: true, 300: false} {
		k := &tileKernel{author: newAuthor(0), rows: 4, columns: 4}
		k.line(`func "k" shared=128; b0:; %%tx = special.threadx; %%a = mul %%tx, 4; %%x = load.shared.4 %%a`)
		k.eachSum(func(sum string, i, j int) { k.line("%s = move %d", sum, 4*i+j) })
		for range steps {
			k.eachSum(func(sum string, _, _ int) { k.line("%s = fma %%x, %%x, %[1]s", sum) })
		}
		k.eachSum(func(sum string, _, _ int) { k.line("store.shared.4 %%a, %s", sum) })
		if hasValue(t, k.text.String()+"exit", row(32), func(v *ssa.Value) bool { return v.Slices != nil }) != sliced {
			t.Errorf("%d steps in slices: want %v", steps, sliced)
		}
	}
}
