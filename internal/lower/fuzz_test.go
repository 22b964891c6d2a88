package lower_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/fuzztest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
)

// wellFormed holds instructions for withRegisters.
var wellFormed = []string{
	"mov.b128 q, {d,d}", "mov.b32 {h,_}, %clock", "mov.v2.u32 {r,r}, v", "ld.global.v2.s8 {h,r}, [d+1]", "ld.relaxed.gpu.b128 q, [d]",
	"ld.param.u16 r, [x+2]", "st.param.u32 [x], r", "st.u8 [s], h", "cvta.to.local.u64 d, d", "cvta.shared.u64 d, s",
	"isspacep.global p, d", "mapa.u64 d, d, r", "getctarank.u64 r, d", "alloca.u32 r, r, 16", "stackrestore.u64 d", "nanosleep.u32 r",
	"shfl.sync.up.b32 r|p, r, 1, r, -1", "vote.sync.uni.pred p, !p, r", "match.all.sync.b64 r|p, d, r", "elect.sync r|p, r",
	"redux.sync.min.s32 r, r, r", "bar.red.or.pred p, r, r, p", "bar.arrive r, 32", "barrier.cluster.wait",
	"atom.add.noftz.f16 h, [d], h", "atom.cas.b128 q, [d], q, q", "red.global.add.v2.f32 [d], {r,r}", "atom.exch.b32 r, [s], r",
	"mbarrier.arrive.expect_tx.b64 d, [s], r", "mbarrier.try_wait.b64 p, [s], d", "cp.async.ca.shared.global [s], [d], 8, r",
	"cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.min.s32 [r], [s], r, [s]",
	"st.async.mbarrier::complete_tx::bytes.u32 [d], r, [d]", "brx.idx r, list", "bra next",
	"call (x), twice, (r)", "call (r,p), add, (r,h)", "call (x), swap, (x)", "call (x), d, (x), methods", "call (d), malloc, (d)",
}

func surround(instruction string) string {
	return withRegisters(".reg .v2 .b32 v; .param .align 8 .b8 x[16]; list: .branchtargets next, next;"+instruction+"; next:") + functions
}

// checkOutcome checks that text is either refused for a fault of its own or becomes well-formed IR.
func checkOutcome(t *testing.T, text string) {
	t.Helper()
	checkLinked(t, text)
}

func checkLinked(t *testing.T, texts ...string) {
	t.Helper()
	p, err := linkTexts(texts...)
	if err != nil {
		return
	}
	for _, v := range p.Variables {
		if v.Size < 1<<20 {
			v.Initialize(make([]byte, v.Size), make([]uint64, len(p.Variables)))
		}
	}
	for _, kernel := range p.Kernels {
		f, err := p.Lower(kernel)
		if err == nil {
			if err = ir.VerifyNormal(f); err == nil {
				interp.New(f)
			}
		} else if !strings.Contains(err.Error(), "internal error") {
			continue
		}
		if err != nil {
			t.Errorf("%.400s\n%v", texts, err)
		}
	}
}

// operands are of every kind, for surround.
var operands = strings.Fields("r d h p q v v.y x s in _ !p r+1 1 1.5 0f00000000 %tid %is_explicit_cluster twice next list " +
	"[r] [p] [q] [h] [x] [v] [in] [s+1] [twice] [1.5] [_] s[r] r[1] {} {r} {p,p} {d,d} {q,q} r|p () (p) (x) (q) (s) (x,x) (1,1)")

func TestMistypedInstructions(t *testing.T) {
	modifiers := strings.Fields("pred b8 u16 s32 f32 b64 f64 b128 f16x2 texref v2 v8 param const local shared global uni")
	random := rand.New(rand.NewPCG(1, 2))
	for _, instruction := range wellFormed {
		mustLower(t, mustLink(t, surround(instruction)), "k")
		for range 150 {
			opcode, rest, _ := strings.Cut(instruction, " ")
			words, arguments := strings.Split(opcode, "."), strings.Split(rest, ", ")
			if len(words) > 1 && random.IntN(2) == 0 {
				words[1+random.IntN(len(words)-1)] = modifiers[random.IntN(len(modifiers))]
			}
			for range random.IntN(3) {
				arguments[random.IntN(len(arguments))] = operands[random.IntN(len(operands))]
			}
			checkOutcome(t, surround(strings.Join(words, ".")+" "+strings.Join(arguments, ", ")))
		}
	}
}

func FuzzLower(f *testing.F) {
	f.Add(functions + indirectCaller)
	for _, c := range refusals {
		f.Add(withRegisters(c.code) + bystanders)
	}
	for _, instruction := range wellFormed {
		f.Add(surround(instruction))
	}
	f.Fuzz(checkOutcome)
}

// arithmetic holds more instructions for withRegisters, of the families that wellFormed lacks.
var arithmetic = []string{
	"mad.hi.cc.u32 r, r, r, r", "mul.wide.s16 r, h, h", "div.s64 d, d, d", "dp4a.u32.s32 r, r, r, r", "bfi.b64 d, d, d, r, r",
	"lop3.b32 r, r, r, r, 0x96", "prmt.b32.f4e r, r, r, r", "shf.l.wrap.b32 r, r, r, r", "fns.b32 r, r, r, 1",
	"fma.rz.ftz.sat.f32 r, r, r, r", "rcp.approx.ftz.f64 d, d", "ex2.approx.f16x2 r, r", "min.NaN.xorsign.abs.bf16 h, h, h",
	"setp.ltu.and.f64 p|p, d, d, !p", "set.eq.f16x2.f16x2 r, r, r", "slct.b32.f32 r, r, r, r", "testp.normal.f32 p, r",
	"cvt.rni.sat.s16.f64 h, d", "cvt.rn.satfinite.e4m3x2.f32 h, r, r", "cvt.pack.sat.u8.s32.b32 r, r, r, r",
	"vadd.u32.s32.s32.sat.min r, r.b0, r.h1, r", "vset4.u32.u32.lt r.b10, r.b3210, r.b7654, r", "vmad.s32.s32.u32.shr7 r, r, r, r",
	"tex.level.2d.v4.f32.f32 {r,r,r,r}, [d, {r,r}], r", "tld4.r.2d.v4.s32.f32 {r,r,r,r}, [d, {r,r}]", "txq.width.b32 r, [d]",
	"suld.b.2d.v2.b32.trap {r,r}, [d, {r,r}]", "sust.b.1d.b64.clamp [d, {r}], {d}",
	"mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r}, {r,r}", "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {r,r}, [s]",
	"wmma.load.c.sync.aligned.row.m16n16k16.f16 {r,r,r,r}, [d], r", "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {r,r}, d, d, p, 1, 1, 0, 0",
	"cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [s], [d, {r,r}], [s]",
}

// FuzzInstruction spends its changes on one instruction, where most of FuzzLower's break the text around it.
func FuzzInstruction(f *testing.F) {
	for _, instruction := range append(arithmetic, wellFormed...) {
		f.Add(instruction)
	}
	f.Fuzz(func(t *testing.T, instruction string) { checkOutcome(t, surround(instruction)) })
}

// modifiersInSource returns the strings of the package's source that could be modifiers, so that no list of them is kept.
func modifiersInSource(f *testing.F) (all []string) {
	paths, _ := filepath.Glob("*.go")
	word := regexp.MustCompile(`"([\w:]+)"`)
	for _, path := range append(paths, "../ptx/types.go") {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, match := range word.FindAllSubmatch(text, -1) {
			if !strings.HasSuffix(path, "_test.go") {
				all = append(all, string(match[1]))
			}
		}
	}
	return all
}

// FuzzWords changes whole words of an instruction, which changes to bytes would never spell.
func FuzzWords(f *testing.F) {
	instructions, modifiers, arguments := slices.Concat(arithmetic, wellFormed), modifiersInSource(f), slices.Clone(operands)
	split := func(instruction string) (words, arguments []string) {
		opcode, rest, _ := strings.Cut(instruction, " ")
		return strings.Split(opcode, "."), strings.Split(rest, ", ")
	}
	var opcodes []string
	for _, family := range lower.Families() {
		opcodes = append(opcodes, family.Opcodes...)
	}
	for i, instruction := range instructions {
		f.Add([]byte{byte(i)})
		words, own := split(instruction)
		modifiers, arguments = append(modifiers, words[1:]...), append(arguments, own...)
	}
	modifiers = slices.Compact(slices.Sorted(slices.Values(modifiers)))
	f.Fuzz(func(t *testing.T, choices []byte) {
		c := fuzztest.New(choices)
		words, list := split(fuzztest.Pick(c, instructions))
		for opcode := words[0]; c.More(); words = slices.Insert(words, 0, opcode) {
			switch words = words[1:]; c.Below(6) {
			case 0:
				opcode = fuzztest.Pick(c, opcodes)
			case 1, 2:
				list = fuzztest.EditList(c, list, func() string { return fuzztest.Pick(c, arguments) })
			default:
				words = fuzztest.EditList(c, words, func() string { return fuzztest.Pick(c, modifiers) })
			}
		}
		checkOutcome(t, surround(strings.Join(words, ".")+" "+strings.Join(list, ", ")))
	})
}

func TestSeedsAreWellFormed(t *testing.T) {
	for _, instruction := range arithmetic {
		mustLower(t, mustLink(t, surround(instruction)), "k")
	}
}

func FuzzLink(f *testing.F) {
	f.Add(`.extern .func f(); .extern .global .u32 x; .global .u64 table[] = {f, generic(x)+4}; .entry k() { call f; }`,
		`.visible .global .u32 x = 1; .func g() { .global .u8 own[2] = {1, 2}; } .visible .func f(); .alias f, g;`)
	f.Add(`.weak .func f() {} .common .global .u8 c[4]; .extern .shared .align 8 .b8 s[]; .visible .entry k(.param .b8 p[3]) { call f; }`,
		`.visible .func f() { trap; } .common .global .u8 c[8]; .const .u8 b[] = {0xff00(c)}; .global .texref t = {width = 2};`)
	for _, path := range []string{"../device/testdata/kernels.ptx", "../../examples/demo/mandelbrot.ptx"} {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		_, declarations, _ := strings.Cut(string(text), ".address_size 64")
		f.Add(declarations, functions)
	}
	f.Fuzz(func(t *testing.T, first, second string) { checkLinked(t, first, second) })
}
