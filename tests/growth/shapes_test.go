package growth

import (
	"strconv"
	"strings"
)

const header = ".version 8.0\n.target sm_90\n.address_size 64\n"

// each repeats text n times, with # standing for the count so far and ^ for one more.
func each(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(strings.ReplaceAll(text, "#", strconv.Itoa(i)), "^", strconv.Itoa(i+1)))
		all.WriteByte('\n')
	}
	return all.String()
}

// kernel wraps a body, which has registers p, r and d, and n+1 more that are numbered: v0, v1 and so on.
func kernel(n int, body string) string {
	return ".entry k(.param .u64 out) {\n.reg .pred p; .reg .b32 r, v<" + strconv.Itoa(n+1) + ">; .reg .b64 d;\n" +
		"ld.param.u64 d, [out]; mov.u32 r, %tid.x; setp.lt.u32 p, r, 7;\n" + body + "st.global.u32 [d], r;\n}\n"
}

func last(prefix string, n int) string { return prefix + strconv.Itoa(n) }

const leaf = ".func (.reg .b32 y) f#(.reg .b32 x) { add.u32 y, x, #; }"

// shapes make a module with n of something.
var shapes = map[string]func(n int) string{
	"lines":    func(n int) string { return kernel(0, each(n, "mad.lo.u32 r, r, r, #;")) },
	"products": func(n int) string { return kernel(n, each(n, "mul.ftz.f32 v#, r, r; add.ftz.f32 r, v#, r;")) },
	"guards":   func(n int) string { return kernel(0, each(n, "@p add.u32 r, r, #;")) },
	"scopes":   func(n int) string { return kernel(0, each(n, "{ .reg .b32 t; add.u32 t, r, 1; L: mov.u32 r, t; }")) },
	"barriers": func(n int) string { return kernel(0, each(n, "st.global.u32 [d], r; bar.sync 0;")) },
	"registers": func(n int) string {
		return kernel(n, each(n, "ld.global.u32 v#, [d+4*#];")+"@p bra L; bar.sync 0; L:"+each(n, "add.u32 r, r, v#;"))
	},
	"source lines": func(n int) string {
		return kernel(0, each(n, ".loc 1 ^ 1, function_name s, inlined_at 1 # 1\nadd.u32 r, r, 1;")) + `.file 1 "a.cu"`
	},
	"branches": func(n int) string { return kernel(n, each(n, "@p bra L#; add.u32 v#, r, 1; xor.b32 r, r, v#; L#:")) },
	"exits":    func(n int) string { return kernel(0, each(n, "setp.eq.u32 p, r, #; @p bra end;")+"end:") },
	"nested branches": func(n int) string {
		return kernel(0, each(n, "@p bra L#; add.u32 r, r, 1;")+last("bra L", n-1)+";"+each(n-1, "L^: add.u32 r, r, 2; bra L#;")+"L0:")
	},
	"cases": func(n int) string {
		return kernel(0, last("all: .branchtargets L<", n)+">; brx.idx r, all;"+each(n, "L#: add.u32 r, r, #; bra end;")+"end:")
	},
	"loops": func(n int) string { return kernel(0, each(n, "L#: add.u32 r, r, 1; setp.lt.u32 p, r, #; @p bra L#;")) },
	"polling loops": func(n int) string {
		return kernel(0, each(n, "L#: ld.volatile.global.u32 r, [d]; setp.eq.u32 p, r, #; @p bra L#;"))
	},
	"breaks": func(n int) string {
		return kernel(0, "top: atom.global.add.u32 r, [d], 1;"+each(n, "setp.eq.u32 p, r, #; @p bra end; @p bra top;")+"bra top; end:")
	},
	"states": func(n int) string {
		return kernel(0, last("all: .branchtargets L<", n+1)+">; top: brx.idx r, all;"+each(n, "L#: mov.u32 r, ^; bra top;")+last("L", n)+":")
	},
	"kernels":   func(n int) string { return each(n, strings.Replace(kernel(0, ""), " k(", " k#(", 1)) },
	"functions": func(n int) string { return each(n, leaf) + kernel(0, each(n, "call (r), f#, (r);")) },
	"calls":     func(n int) string { return each(1, leaf) + kernel(0, each(n, "call (r), f0, (r);")) },
	"calls of a large function": func(n int) string {
		return ".func (.reg .b32 y) f(.reg .b32 x) {" + each(n, "mad.lo.u32 x, x, x, #;") + "mov.u32 y, x; }" + kernel(0, each(n, "call (r), f, (r);"))
	},
	"calls of a recursive function": func(n int) string {
		return ".func (.reg .b32 y) f(.reg .b32 x) { .reg .pred p; setp.eq.u32 p, x, 0; @p bra end; call (y), f, (x); end: }" +
			kernel(0, each(n, "call (r), f, (r);"))
	},
	"recursive calls": func(n int) string {
		return ".func (.reg .b32 y) f(.reg .b32 x) { .reg .pred p; setp.eq.u32 p, x, 0; @p bra end;" + each(n, "call (x), f, (x);") +
			"end: mov.u32 y, x; }" + kernel(0, "call (r), f, (r);")
	},
	"recursive functions": func(n int) string {
		return each(n, ".func (.reg .b32 y) f#(.reg .b32 x) { .reg .pred p; setp.eq.u32 p, x, 0; @p bra end; call (y), f#, (x); end: }") +
			kernel(0, each(n, "call (r), f#, (r);"))
	},
	"depth of calls": func(n int) string {
		n /= 10
		return each(1, leaf) + each(n, ".func (.reg .b32 y) f^(.reg .b32 x) { .loc 1 # 1\ncall (y), f#, (x); }") +
			kernel(0, last("call (r), f", n)+", (r);") + `.file 1 "a.cu"`
	},
	"targets of a call": func(n int) string {
		return each(n, leaf) + each(n, ".global .u64 to# = f#;") +
			kernel(0, "as: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (r), d, (r), as;")
	},
	"variables": func(n int) string {
		return each(n, ".global .u32 g# = #;") + kernel(n, each(n, "ld.global.u32 v#, [g#]; add.u32 r, r, v#;"))
	},
	"shared and local variables": func(n int) string {
		return kernel(0, each(n, ".shared .u32 s#; .local .u32 l#; st.shared.u32 [s#], r; st.local.u32 [l#], r;"))
	},
	"initial values": func(n int) string { return ".global .u32 g[] = {" + each(10*n, "#,") + "0};" + kernel(0, "") },
}
