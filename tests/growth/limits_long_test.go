//go:build long

package growth

import (
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// slowExcesses take seconds to reach their limits.
var slowExcesses = map[string]excess{
	"operations": {func() string {
		return ".func f(.param .b8 x[65536]) {}" + kernel(0, ".param .b8 x[65536];"+strings.Repeat("st.param.u8 [x], 1; call f, (x);", 1e5))
	}, "limit of 4194304 operations"},
	"blocks": {inKernel(repeated("", "@p exit;", ir.MaxBlocks/2+1, "")), "limit of 1048576 basic blocks"},
	"targets of calls": {func() string {
		return each(1e4, ".func f#() {} .global .u64 to# = f#;") + kernel(0, "as: .callprototype _ ();"+each(1e4, "call d, as;"))
	}, "limit of 4194304 operations"},
	"depth of loops": {inKernel(func() string {
		const n = 100_000
		var ends strings.Builder
		for i := range n {
			ends.WriteString(last("@p bra L", n-1-i) + ";")
		}
		return each(n, "L#: add.u32 r, r, 1;") + ends.String()
	}), "basic blocks times the loops around them"},
}

func TestSlowRefusals(t *testing.T) { checkRefusals(t, slowExcesses, 2<<30, 60) }
