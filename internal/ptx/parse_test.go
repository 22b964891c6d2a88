package ptx

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

const header = ".version 8.7\n.target sm_90a, debug\n.address_size 64\n"

// parseAll parses a module and each of its bodies.
func parseAll(text string) (*Module, error) {
	m, err := Parse(text)
	if err != nil {
		return nil, err
	}
	for _, f := range m.Functions {
		if !f.Defined {
			continue
		}
		if _, err := f.Body(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func mustParse(t *testing.T, text string) *Module {
	t.Helper()
	m, err := parseAll(text)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func instructions(t *testing.T, code string) []Instruction {
	t.Helper()
	body, _ := mustParse(t, header+".entry k() {\n"+code+"\n}").Functions[0].Body()
	return body.Instructions
}

// show writes operands in prefix form, with the line that declares each name.
func show(operands ...Operand) string {
	var parts []string
	for _, o := range operands {
		text := [...]string{"", "int", "f32", "f64", "sink", "vector", "list", "address", "pair", "element"}[o.Kind] + o.Name
		for _, extra := range []struct {
			present bool
			text    string
		}{
			{o.Not, "!"}, {o.Negated, "-"}, {o.Selector != "", "." + o.Selector}, {o.Index != 0, fmt.Sprint("#", o.Index)},
			{o.Bits != 0, fmt.Sprintf("%+#x", int64(o.Bits))}, {len(o.Elements) > 0, "(" + show(o.Elements...) + ")"},
		} {
			if extra.present {
				text += extra.text
			}
		}
		if o.Variable != nil {
			text += fmt.Sprint("@", o.Variable.Line)
		}
		if o.Label != nil {
			text += fmt.Sprint(">", o.Label.Index)
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " ")
}

var operandExamples = map[string]string{
	"setp.lt.s32 p|_, !q, -r.b0, %tid.x;":         "pair(p sink) q! r-.b0 %tid.x",
	"ld.shared::cta.v2.f32 {a, _}, [s+-8];":       "vector(a sink) address(s-0x8)",
	"st [a-4+1], [16], [a + 4*2], a[i+1], s+2;":   "address(a-0x3) address(int+0x10) address(a+0x8) element(a i+0x1) s+0x2",
	"tex.2d.v4.f32.s32 {a,b}|p, [t, s, {x, y}];":  "pair(vector(a b) p) address(t s vector(x y))",
	"call.uni (r), f, (a, (1+2)), proto;":         "list(r) f list(a int+0x3) proto",
	"call f, ();":                                 "f list",
	"mov 0f3F800000, 0d4000000000000000, (2), 1.": "f32+0x3f800000 f64+0x4000000000000000 int+0x2 f64+0x3ff0000000000000",
	"mov /* a } brace */ a, // \" }\n b;":         "a b",
}

func TestOperands(t *testing.T) {
	for code, want := range operandExamples {
		if got := show(instructions(t, code+";")[0].Operands...); got != want {
			t.Errorf("%s gives %s, want %s", code, got, want)
		}
	}
	in := instructions(t, "  @!p ld .global .f32 a, [b];")[0]
	if in.Opcode != "ld.global.f32" || show(*in.Guard) != "p!" || in.Position != (Position{5, 7}) {
		t.Errorf("got %+v", in)
	}
}

func TestConstantExpressions(t *testing.T) {
	for text, want := range map[string]int64{
		"0x1F + 017 + 0b101 + 10U": 61, "0xe+1": 15, "2+3*4-1": 13, "10-3-2": 5, "1 << 2+1": 8, "-WARP_SZ": -32,
		"-7/2": -3, "-7/2U": math.MaxInt64 - 3, "-1 % 10": 5, "-8 >> 1": -4, "(.u64)-8 >> 61": 7, "~0 >> 63": 1, "(.s64)~0 >> 63": -1,
		"-1 < 0": 1, "-1 < 0U": 0, "0x8000000000000000 > 0": 1, "1 | 6 & 3 ^ 1": 3, "!5 || 2 && 3": 1, "1 == 1 != 0": 1,
		"0 ? 1 : 0 ? 2 : 3": 3, "(1 ? -1 : 0U) > 0": 1, "1.5 >= 2e0": 0, "1 <= 1": 1, "1 << 64": 0,
		".5 * 3.0 - 25e-2 / 1.0 + 1E+0": int64(math.Float64bits(2.25)), "-0f3f800000": 0xbf800000,
	} {
		if got := instructions(t, "mov a, "+text+";")[0].Operands[1].Bits; int64(got) != want {
			t.Errorf("%s is %d, want %d", text, int64(got), want)
		}
	}
}

const scopes = `.reg .b32 %r<20>, t;
	{ .reg .b32 %r<2>;
	  use %r1, %r2, %r20, t, again, done;
	  .reg .b32 t;
	  again: use t; }
	{ again: use %r1, t, again; }
	done:`

func TestScopes(t *testing.T) {
	code := instructions(t, scopes)
	for i, want := range []string{"%r1#1@6 %r2#2@5 %r20 t@5 again>1 done>3", "t@8", "%r1#1@5 t@5 again>2"} {
		if got := show(code[i].Operands...); got != want {
			t.Errorf("instruction %d has %s, want %s", i, got, want)
		}
	}
}

var variableExamples = map[string]string{
	".global .s32 x[3][2] = {{1, 2}, {-1}};":             "24 4 [{0 0100000002000000ffffffff}] []",
	".const .u8 x[][1<<30] = {{1}, {2}};":                "2147483648 1 [{0 01} {1073741824 02}] []",
	".global .v2 .f32 x[] = {{1.0, 0f40000000}};":        "8 8 [{0 0000803f00000040}] []",
	".visible .global .align 64 .f64 x = 0f3f800000;":    "8 64 [{0 000000000000f03f}] []",
	".global .u64 x[2] = {f, generic(y)+8};":             "16 8 [] [f+0:0:8:0 y+8:8:8:0]",
	".global .u8 x[] = {0xff00(0x1234), 0xff0000(y-1)};": "2 1 [{0 1200}] [y-1:1:1:16]",
	".extern .shared .align 16 .b8 x[];":                 "0 16 [] []",
	".global .samplerref x = {filter_mode = nearest};":   "8 8 [] []",
}

func TestVariables(t *testing.T) {
	for text, want := range variableExamples {
		v := mustParse(t, header+text).Variables[0]
		var data, references []string
		for _, chunk := range v.Data {
			data = append(data, fmt.Sprintf("{%d %x}", chunk.Offset, chunk.Bytes))
		}
		for _, r := range v.References {
			references = append(references, fmt.Sprintf("%s%+d:%d:%d:%d", r.Name, r.Addend, r.Offset, r.Size, r.Shift))
		}
		if got := fmt.Sprint(v.Size(), v.Align, data, references); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

const everyDirective = header + `# 1 "from a preprocessor"
.pragma "nounroll";
.global .texref texture, other;
.extern .func (.param .b32 r) external(.param .b64 a) .noreturn;
.weak .func .attribute(.unified(1, 2)) plain { ret; }
.alias second, plain;
.visible .entry k(.param .u64 .ptr.global.align 16 a) .maxntid 1, 2 .pragma "x"; {
	.pragma "a } brace";
	p: .callprototype (.param .b32 _) _ (.param .b32 _, .param .b32 _) .noreturn;
	.const .b8 inner = 1;
	ret;
}
.file 1 "C:\work\a.cu", 1, 2
.file 2 "/home" "b.cu"
@@DWARF .byte 0x01
.section .debug_str { $L1: .b8 1, 2 .b64 $L1+4 }
`

func TestTextAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{everyDirective, "\ufeff" + strings.ReplaceAll(everyDirective, "\n", "\r\n") + "\x00\x00junk"} {
		m := mustParse(t, text)
		k := m.Functions[2]
		body, _ := k.Body()
		got := fmt.Sprintln(m.Version, m.Target, m.AddressSize, len(m.Variables), m.Aliases, m.Files, m.Functions[0].Defined,
			m.Functions[1].MayDeclareGlobals, k.MayDeclareGlobals, k.Kernel, k.Params[0].Align, k.Directives, body.Instructions[0].Position)
		const want = `{8 7} sm_90a 64 2 [{{9 1} second plain}] map[1:C:\work\a.cu 2:/home/b.cu] false false true true 8 map[maxntid:[1 2]] {14 2}`
		if got != want+"\n" {
			t.Errorf("got %swant %s", got, want)
		}
	}
}

// Each of these follows the header, so its first line is 4.
var faults = map[string]string{
	".global .u32 x":                            `line 4, column 15: expected ";", found the end of the text`,
	".global .u33 x;":                           `line 4, column 9: expected a declaration, found ".u33"`,
	".entry k() {\n ret;":                       "line 4, column 12: this brace is never closed",
	"/* a\n b */ /* c":                          "line 5, column 7: the comment does not end",
	".file 1 \"a\n\"":                           "line 4, column 9: the string does not end",
	".entry k() { /*\n*/ mov a b; }":            `line 5, column 10: expected ";", found "b"`,
	".entry k() { mov a, 09; }":                 `malformed number "09"`,
	".entry k() { mov a, 0f123; }":              "malformed number",
	".entry k() { mov a, 1/0; }":                "division by zero",
	".entry k() { mov a, 1.0 & 1; }":            "needs integers",
	".entry k() { ld a, []; }":                  "the address is empty",
	".entry k() { L: L: }":                      "L is declared twice",
	".entry k() { \xc3\xa9; }":                  "unexpected byte 0xc3",
	".entry k() .fastest {}":                    "performance directive",
	".global .u8 x[2] = {1, 2, 3};":             "too many initial values",
	".global .u8 x = 0xf0(y);":                  "one whole byte",
	".shared .u8 x = 1;":                        "can have an initial value",
	".global .align 3 .u8 x;":                   "power of two",
	".global .u64 x[1<<20][1<<20];":             "larger than the limit",
	".global .u64 x = 99999999999999999999;":    "too large",
	".entry k() { L: .branchtargets M<99999>;}": "from 0 to 65536",
}

func TestFaults(t *testing.T) {
	check := func(text, want string) {
		t.Helper()
		if _, err := parseAll(text); !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", text, err, want)
		}
	}
	for text, want := range faults {
		check(header+text, want)
	}
	check(header+".entry k() { L: .branchtargets M<60000>;}", "too short to have 60000 labels")
	check("", `line 1, column 1: expected ".version"`)
	check(".version 8.0", "no .target")
	const many = 100_000
	for _, repeated := range []string{"(", "-", "[", "a[", "1?"} {
		check(header+".entry k() { mov a, "+strings.Repeat(repeated, many)+"}", "limit of 256")
	}
	check(header+".entry k()"+strings.Repeat("{", many)+strings.Repeat("}", many), "limit of 256")
	check(header+".global .u8 x"+strings.Repeat("[1]", many), "limit of 256")
	check(header+".entry k() { mov"+strings.Repeat(" .a", many)+"}", "limit of 32")
	check(header+".entry k() { mov "+strings.Repeat("a,", many)+"a;}", "limit of 32")
}

func TestALongChainOfInliningIsCut(t *testing.T) {
	m, err := Parse(header + ".entry k() {" + strings.Repeat(".loc 1 2 3, inlined_at 1 2 3\nret;", 3*MaxInlining) + "}")
	if err != nil {
		t.Fatal(err)
	}
	body, err := m.Functions[0].Body()
	if err != nil {
		t.Fatal(err)
	}
	longest := 0
	for _, in := range body.Instructions {
		callers := 0
		for at := in.Location.InlinedAt; at != nil; at = at.InlinedAt {
			callers++
		}
		longest = max(longest, callers)
	}
	if longest != MaxInlining {
		t.Errorf("the longest chain has %d callers", longest)
	}
}

func TestABadBodyFailsOnlyItsFunction(t *testing.T) {
	m, err := Parse(header + ".entry bad() { ?? \"open\n } .entry good() { ret; }")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := m.Functions[0].Body(); err == nil {
		t.Error("the bad body parses")
	}
	if body, err := m.Functions[1].Body(); err != nil || body.Instructions[0].Line != 5 {
		t.Errorf("got %v, %v", body, err)
	}
}

// Wherever a declaration or a decoy falls among the words that are searched, bodies end and lines count as tokens do.
func TestSkippedBodies(t *testing.T) {
	const decoys = "{ // }\n /* { \n */ .pragma \"}\"; } ld.global.b32 r, [8/2];\n ld.const.b32 r, [0];"
	for padding := range 17 {
		for statement, declares := range map[string]bool{"": false, ".global .b8 x;": true, "l:.const .b8 x;": true, ".reg .b8 g;": false} {
			before := strings.Repeat(" ", padding)
			m := mustParse(t, header+".func f() {"+before+".reg .b32 r;"+decoys+statement+"} .func g() {"+before+statement+"}")
			at := Position{7, int32(len(" ld.const.b32 r, [0];"+statement+"} ")) + 1}
			if f, g := m.Functions[0], m.Functions[1]; f.MayDeclareGlobals != declares || g.MayDeclareGlobals != declares || g.Position != at {
				t.Errorf("%q after %d spaces: %v and %v, at %v, want %v", statement, padding, f.MayDeclareGlobals, g.MayDeclareGlobals, g.Position, at)
			}
		}
	}
}

func TestLinesMayEndInCarriageReturns(t *testing.T) {
	m, err := Parse(".version 8.0\r.target sm_90 // a note\r.entry k() {}\r")
	if err != nil || len(m.Functions) != 1 || m.Functions[0].Line != 3 {
		t.Errorf("got %+v, %v", m, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyDirective)
	f.Add(header + ".func f() {" + scopes + "}")
	for code := range operandExamples {
		f.Add(header + ".func f() {" + code + ";}")
	}
	for _, examples := range []map[string]string{variableExamples, faults} {
		for text := range examples {
			f.Add(header + text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseAll(text)
		if err != nil {
			if at := err.(*Error).Position; at.Line < 1 || at.Column < 1 || int(at.Line) > strings.Count(text, "\n")+strings.Count(text, "\r")+1 {
				t.Errorf("the position of %v is not in the text", err)
			}
			return
		}
		for _, v := range m.Variables {
			for _, chunk := range v.Data {
				if chunk.Offset+uint64(len(chunk.Bytes)) > v.Size() {
					t.Errorf("%s has data outside it", v.Name)
				}
			}
		}
	})
}
