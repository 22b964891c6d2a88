package lower_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/lower/lowertest"
)

// stored lays m out over a background, with padding after each row or column, and returns the stride too.
func (m testMatrix) stored(name, layout string, padded bool, background []byte) ([]byte, int) {
	bits, lines, stride := elementKinds[name].bits, len(m), len(m[0])
	if layout == "col" {
		lines, stride = stride, lines
	}
	stride += ifElse(padded, 256/bits, 0)
	data := slices.Clone(background[:lines*stride*bits/8])
	for row := range m {
		for column, x := range m[row] {
			putElement(data, bits, ifElse(layout == "row", row*stride+column, column*stride+row), x)
		}
	}
	return data, stride
}

// wmmaCase loads, multiplies and stores, with the layouts of A, B, C and D in turn.
func wmmaCase(m, n, k int, p testProduct, layouts string, padded bool) *fragmentCase {
	shape, layout := fmt.Sprintf("m%dn%dk%d", m, n, k), strings.Fields(layouts)
	c := newFragmentCase(fmt.Sprint("wmma ", shape, p, layouts), 32)
	background := c.randomBytes(4096)
	a, b, addend := c.randomMatrix(p.a, m, k), c.randomMatrix(p.b, k, n), c.randomMatrix(p.c, m, n)
	var operands [4]string
	for i, x := range []testMatrix{a, b, addend, p.of(a, b, addend)} {
		name := []string{p.a, p.b, p.c, p.d}[i]
		names, _, _ := c.declare(fragment{
			elementKinds[name].bits, ifElse(name == "f16" && i < 2, 16, len(x)*len(x[0])/32), func(int, int) uint64 { return 0 },
		})
		operands[i] = braced(names)
		data, stride := x.stored(name, layout[i], padded, background)
		var end string
		if padded {
			end = fmt.Sprint(", ", stride)
		}
		if i < 3 {
			c.emit("wmma.load.%c.sync.aligned.%s.%s.%s %s, [%%mem+%d]%s;", 'a'+i, layout[i], shape, name, operands[i], c.place(data, data), end)
			continue
		}
		types := "." + p.a + "." + p.b
		c.emit("wmma.mma.sync.aligned.%s.%s.%s.%s%s.%s%s %s, %s;", layout[0], layout[1], shape,
			p.d, strings.TrimPrefix(types, ".f16.f16"), p.c, p.modifiers, operands[3], strings.Join(operands[:3], ", "))
		c.emit("wmma.store.d.sync.aligned.%s.%s.global.%s [%%mem+%d], %s%s;",
			layout[i], shape, name, c.place(background[:len(data)], data), operands[i], end)
	}
	return c
}

func TestWMMA(t *testing.T) {
	t.Parallel()
	checkFragmentCases(t, 1,
		wmmaCase(16, 16, 16, testProduct{d: "f32", a: "f16", b: "f16", c: "f16"}, "row col row col", false),
		wmmaCase(32, 8, 16, testProduct{d: "f16", a: "f16", b: "f16", c: "f32"}, "col row col row", true),
		wmmaCase(8, 32, 16, productOf("f16", "f16", "f16", ""), "col col col col", false),
		wmmaCase(8, 32, 16, productOf("f32", "bf16", "bf16", ""), "row row row row", true),
		wmmaCase(16, 16, 16, productOf("s32", "s8", "s8", ".satfinite"), "col row row row", true),
		wmmaCase(32, 8, 16, productOf("s32", "u8", "u8", ""), "row row row row", false),
		wmmaCase(16, 16, 8, productOf("f32", "tf32", "tf32", ""), "col col row row", true),
		wmmaCase(8, 8, 4, productOf("f64", "f64", "f64", ""), "row row col row", false),
		wmmaCase(8, 8, 32, productOf("s32", "s4", "s4", ""), "row col row col", true),
		wmmaCase(8, 8, 128, productOf("s32", "b1", "b1", ".xor.popc"), "row col col row", true),
	)
}

// Programs index the fragments of the 16 by 16 shapes, which GPUs since Turing lay out as mma's, side by side.
func TestWMMAFragmentsAreTheHardwares(t *testing.T) {
	t.Parallel()
	c := newFragmentCase("wmma.load", 32)
	check := func(matrix, name, layout string, count int, place func(lane, i int) (row, column int)) {
		m := c.randomMatrix(name, 16, 16)
		data, _ := m.stored(name, layout, false, make([]byte, 1024))
		c.fillTile(data)
		c.output(m.fragment(name, count, place), func(d string) {
			c.emit("wmma.load.%s.sync.aligned.%s.m16n16k16.shared.%s %s, [tile];", matrix, layout, name, d)
		})
	}
	for _, layout := range []string{"row", "col"} {
		check("a", "f16", layout, 16, func(lane, i int) (int, int) { return lane/4 + i&2*4, lane%4*2 + i&1 + i&4*2 })
		check("b", "f16", layout, 16, func(lane, i int) (int, int) { return lane%4*2 + i&1 + i&2*4, lane/4 + i&4*2 })
		check("c", "f32", layout, 8, layoutOfSums)
	}
	checkFragmentCases(t, 1, c)
}

func TestATileThatIsPartlyOutsideFaultsInItsLane(t *testing.T) {
	t.Parallel()
	const product = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%x, %y}, {%x}, {%y}, {%t, %t}; st.global.b32 [%mem], %x;"
	for load, want := range map[string]string{
		"wmma.load.a.sync.aligned.row.m8n8k32.shared.s4 {%x}, [tile+16288], 32;":                              "thread (24,0,0): 4-byte read at 0x4000",
		"wmma.load.a.sync.aligned.row.m8n8k32.shared.s4 {%x}, [tile], 36;":                                    "misaligned address",
		"mad.lo.u32 %x, %t, 16, 16320; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%x}, [%x];":                  "thread (16,0,0): 4-byte read at 0x4000",
		"mad.lo.u32 %x, %t, 8, 0; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%x}, [%x];":                       "misaligned address",
		"cvt.u32.u64 %x, %mem; or.b32 %x, %x, -64; wmma.load.a.sync.aligned.row.m8n8k32.s4 {%x}, [%mem], %x;": "thread (4,0,0)",
	} {
		for _, engine := range lowertest.Engines {
			c := newFragmentCase(load, 32)
			c.emit("%s", ".reg .b32 %x, %y; ld.shared.b32 %y, [tile];"+load+product)
			if _, err := launchFragmentCases(t, engine, 1, c); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %s gives %v, want %q", engine, load, err, want)
			}
		}
	}
}
