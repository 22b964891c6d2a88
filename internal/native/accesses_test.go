package native

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// author writes a kernel at random.
type author struct {
	*rand.Rand
	text strings.Builder
}

func newAuthor(seed uint64) *author { return &author{Rand: rand.New(rand.NewPCG(seed, 7))} }

func (k *author) line(format string, args ...any) { fmt.Fprintf(&k.text, format+"; ", args...) }

func oneOf[T any](k interface{ IntN(int) int }, choices ...T) T { return choices[k.IntN(len(choices))] }

// accessKernel is a random kernel in which each thread loads, stores and copies within one structure of each of two
// arrays and of shared memory. It has no race, even where the arrays are the same. Memory starts with a permutation.
type accessKernel struct {
	*author
	shape                      simt.Dim3
	stride, size, form, labels int
}

func newAccessKernel(seed uint64) *accessKernel {
	k := &accessKernel{author: newAuthor(seed)}
	k.shape = oneOf(k, row(32), row(64), row(48), simt.Dim3{X: 16, Y: 4, Z: 1}, simt.Dim3{X: 8, Y: 5, Z: 1}, simt.Dim3{X: 12, Y: 3, Z: 1})
	k.stride, k.size, k.form = oneOf(k, 4, 8, 16, 16, 32, 32), oneOf(k, 1, 2, 4, 4, 4, 8), k.IntN(4)
	k.line(`func "k" params=32 shared=2304; b0:; %%a = load.param.8 0; %%b = load.param.8 8; %%n = load.param.4 16; %%zero = load.param.4 24
		%%tx = special.threadx; %%ty = special.thready; %%t = mul %%ty, %d; %%t = add %%t, %%tx; %%own = zext %%t; %%own = mul %%own, 4:b64
		%%array = symbol.0; %%own = add %%array, %%own; %%place = load.global.4 %%own; %%v = mul %%t, 77777; %%d = zext %%v`, k.shape.X)
	k.line("%s", oneOf(k, "%i = move %t", "%i = move %t", "%i = move %place", "%i = and %place, 63", "%i = xor %t, %zero", "%i = sub 63, %t",
		"%i = minu %t, 70", "%i = xor %t, 8", "%i = add %t, %zero", "%one = add %zero, 1; %i = mul %t, %one"))
	eachSharedWord := func(format string) {
		k.line("%%s = mul %%i, %d", k.stride)
		for offset := 0; offset < k.stride; offset += 4 {
			k.line(format, 64+offset)
		}
	}
	eachSharedWord("store.shared.4 %%s, %%v, offset=%d")
	k.line("barrier")
	k.body(2)
	k.line("barrier")
	eachSharedWord("%%x = load.shared.4 %%s, offset=%d; %%v = mul %%v, 31; %%v = add %%v, %%x")
	k.line("%%x = trunc %%d; %%v = add %%v, %%x; store.global.4 %%own, %%v, offset=256; exit")
	return k
}

// address works out %p in one of the ways that compilers do, and returns its space and a constant to add.
func (k *accessKernel) address(width int) (space string, offset int) {
	bias := oneOf(k, 0, 0, 0, 0, 0, 0, 0, 1, 2, -1)
	offset = k.IntN(k.stride/width)*width - bias*k.stride
	k.line("%%j = add %%i, %d", bias)
	switch {
	case k.IntN(4) == 0:
		k.line("%%s = mul %%j, %d; %%s = add %%s, 64", k.stride)
		return "shared.%d %%s", offset
	case k.form == 0 || bias < 0:
		k.line("%%w = sext %%j; %%w = mul %%w, %d:b64", k.stride)
	case k.form == 1:
		k.line("%%w = zext %%j; %%w = mul %%w, %d:b64", k.stride)
	case k.form == 2:
		k.line("%%j = mul %%j, %d; %%j = add %%j, %d; %%w = sext %%j; %%w = mul %%w, %d:b64", k.stride/width, offset/width, width)
		offset = 0
	default:
		k.line("%%j = mul %%j, %d; %%w = sext %%j", k.stride)
	}
	k.line("%%p = add %s, %%w", oneOf(k, "%a", "%b"))
	return oneOf(k, "global", "global", "global", "generic") + ".%d %%p", offset
}

// access writes an operation on elements of a size, with some text before it and after its address.
func (k *accessKernel) access(before string, size, elements int, after string) {
	place, offset := k.address(size * elements)
	k.line("%s.%s%s, offset=%d", before, fmt.Sprintf(place, size), after, offset)
}

func (k *accessKernel) body(depth int) {
	for range 2 + k.IntN(7) {
		size := min(oneOf(k, k.size, k.size, k.size, k.size, k.size, 1<<k.IntN(4)), k.stride)
		n, sum, suffix := min(oneOf(k, 1, 1, 1, 1, 2, 4), k.stride/size, 16/size), "%v", ""
		if size == 8 {
			sum, suffix = "%d", ":b64"
		}
		var registers []string
		for i := range n {
			registers = append(registers, fmt.Sprint(sum, i))
		}
		all := strings.Join(registers, ", ")
		switch kind := k.IntN(12); {
		case kind < 3:
			k.access(all+" = load", size, n, "")
			for _, r := range registers {
				k.line("%s = mul %[1]s, 31%s; %[1]s = add %[1]s, %[3]s", sum, suffix, r)
			}
		case kind < 6:
			for i, r := range registers {
				k.line("%s = add %s, %d%s", r, sum, i, suffix)
			}
			k.access("store", size, n, ", "+all)
		case kind == 6:
			k.access(oneOf(k, "", "%v = ")+"atomic."+oneOf(k, "add", "mins", "xor"), 4, 1, ", %v")
		case kind < 9:
			k.access(all+" = load", size, n, "")
			k.access("store", size, n, ", "+all)
		case depth > 0:
			k.diverge(depth - 1)
		}
	}
}

func (k *accessKernel) diverge(depth int) {
	k.labels++
	label := k.labels
	if k.IntN(3) == 0 {
		k.line("%%k%d = and %s, 3; jump in%[1]d; in%[1]d:", label, oneOf(k, "%place", "%n", "%t"))
		k.body(depth)
		k.line("%%k%d = sub %%k%[1]d, 1; %%c = lts 0, %%k%[1]d; branch %%c, in%[1]d, out%[1]d; out%[1]d:", label)
		return
	}
	k.line("%s; branch %%c, in%d, out%[2]d; in%[2]d:", oneOf(k, "%c = ltu %t, %n", "%c = lts %n, %t", "%c = ne %t, %n", "%c = eq %ty, 1",
		"%m = and %place, 7; %c = ne %m, 0", "%m = and %place, 7; %c = eq %m, 0", "%c = les 1, %tx; %e = ltu %t, %n; %c = and %c, %e"), label)
	k.body(depth)
	k.line("jump out%d; out%[1]d:", label)
}

func TestEnginesAgreeOnRandomAccesses(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/3; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			k := newAccessKernel(seed)
			engines := newPair(t, k.text.String(), k.shape)
			for i, place := range k.Perm(64) {
				binary.LittleEndian.PutUint32(engines.memory[4*i:], uint32(place))
			}
			for _, n := range []uint64{3, 22, 39, 64} {
				for _, second := range []uint64{1024, pairBytes - 2048} {
					if fault := engines.sameEnd(1, origin+1024, origin+second, n, 0); fault != nil {
						t.Fatal(fault)
					}
				}
			}
			// The second array may now be misaligned, or run past the end. The engines may name different faults.
			for range 40 {
				c := engines.launch(1, origin+1024, origin+uint64(pairBytes-k.IntN(2100))&^(1<<k.IntN(6)-1), k.Uint64N(66), 0)
				_, want := enginetest.Run(interp.New(c.Func), c)
				if _, got := enginetest.Run(engines.program, c); (got == nil) != (want == nil) {
					t.Fatalf("got %v, want %v", got, want)
				}
			}
		})
	}
}
