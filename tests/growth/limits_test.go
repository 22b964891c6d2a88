package growth

import (
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/ir"
)

type excess struct {
	text    func() string
	message string
}

func inKernel(body func() string) func() string { return func() string { return kernel(0, body()) } }

func repeated(before, text string, n int, after string) func() string {
	return func() string { return before + strings.Repeat(text, n) + after }
}

// excesses are modules far past a limit, or so short that nothing but the limit bounds what they stand for.
var excesses = map[string]excess{
	"scopes":        {inKernel(repeated("", "{", 1e6, strings.Repeat("}", 1e6))), "nesting deeper than the limit of 256"},
	"an expression": {inKernel(repeated("mov.u32 r, ", "(", 1e6, "1;")), "nesting deeper than the limit of 256"},
	"dimensions":    {repeated(".global .u8 x", "[1]", 1e6, ";"), "more dimensions than the limit of 256"},
	"modifiers":     {inKernel(repeated("mov", ".u32", 1e6, " r, 1;")), "more modifiers than the limit of 32"},
	"operands":      {inKernel(repeated("mov.u32 ", "r,", 1e7, "r;")), "more operands than the limit of 32"},
	"a variable":    {repeated(".global .u64 x", "[1<<20]", 2, ";"), "larger than the limit of 1099511627776 bytes"},
	"an alignment":  {repeated(".global .align 1", "0", 9, " .u8 x;"), "from 0 to 16777216"},
	"targets":       {inKernel(repeated("all: .branchtargets L<1", "0", 9, ">;")), "from 0 to 65536"},
	"targets' names": {
		inKernel(repeated("all: .branchtargets ", "L", 1e6, "<65536>;")), "too short to have 65536 labels",
	},
	"parameters":    {repeated(".entry k(.param .b8 x[1", "0", 9, "]) {}"), "limit of 65536 bytes"},
	"a parameter":   {repeated(".func f(.param .b8 x[1", "0", 9, "]) {}"+kernel(0, ".param .b8 x[8]; call f, (x);")), "limit of 65536 bytes"},
	"local memory":  {inKernel(repeated(".local .b8 s[1", "0", 9, "]; st.local.u8 [s], 0;")), "memory passes the limit"},
	"shared memory": {inKernel(repeated(".shared .b8 s[1", "0", 9, "]; st.shared.u8 [s], 0;")), "memory passes the limit"},
	"depth of calls": {func() string {
		const n = 2 * ir.MaxCallDepth
		return ".func f0() {}" + each(n, ".func f^() { call f#; }") + kernel(0, last("call f", n)+";")
	}, "limit of 16384 calls inside one another"},
}

func checkRefusals(t *testing.T, all map[string]excess, bytes, seconds uint64) {
	for name, e := range all {
		capped(t, name, bytes, seconds, func(t *testing.T) {
			if err := load(e.text()); err == nil || !strings.Contains(err.Error(), e.message) || !strings.HasPrefix(err.Error(), "PTX line ") {
				t.Errorf("got %.200v, want a line and %q", err, e.message)
			}
		})
	}
}

func TestRefusals(t *testing.T) { checkRefusals(t, excesses, quickBytes, quickSeconds) }
