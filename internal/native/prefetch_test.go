package native

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/vector"
)

// prefetches describes those of a kernel of 64 threads, in which %p and %q are a thread's places in two arrays.
func prefetches(t *testing.T, bytesEach int, body string) (found []string) {
	t.Helper()
	kernel := kernelOf(t, strings.ReplaceAll(fmt.Sprintf(`%%b = special.blockx; %%t = special.threadx; %%first = mul %%b, 64; %%i = add %%first, %%t
		%%wide = sext %%i; %%offset = mul %%wide, %d:b64; %%in = symbol.0; %%p = add %%in, %%offset; %%out = symbol.1; %%q = add %%out, %%offset
		%s; exit`, bytesEach, body), ";", "\n"))
	for _, b := range vector.Vectorise(kernel, row(64), hostTarget().CPU).Blocks {
		for _, v := range b.Values {
			if a := v.Address; a != nil && a.Ahead != nil && v.Instr.Mem.Order == ir.Weak {
				found = append(found, fmt.Sprintf("%v %d leaps=%t", v.Op, a.Ahead.Aux, a.Leaps))
			}
		}
	}
	return found
}

func TestAccessesPrefetchForTheNextBlock(t *testing.T) {
	const (
		copies = "%x = load.global.4 %p; barrier; store.global.4 %q, %x"
		waits  = "; jump wait; wait:; %flag = load.global.relaxed.4 %in; %set = ne %flag, 0; branch %set, end, wait; end:"
	)
	for name, c := range map[string]struct {
		bytesEach int
		body      string
		want      []string
	}{
		"a copy":            {4, copies, []string{"load 256 leaps=false", "store 256 leaps=false"}},
		"one that polls":    {4, copies + waits, []string{"load 256 leaps=true", "store 256 leaps=true"}},
		"runs of a line":    {64, copies, []string{"load 4096 leaps=false", "store 4096 leaps=false"}},
		"long runs":         {256, copies, nil},
		"a change in place": {4, "%x = load.global.4 %p; barrier; store.global.4 %p, %x", []string{"load 256 leaps=false"}},
		"two items of a run": {
			48, "%x = load.global.4 %p; %y = load.global.4 %p, offset=32; %z = add %x, %y; barrier; store.global.4 %p, %z",
			[]string{"load 3072 leaps=false"},
		},
	} {
		if got := prefetches(t, c.bytesEach, c.body); !slices.Equal(got, c.want) {
			t.Errorf("%s prefetches %q, want %q", name, got, c.want)
		}
	}
}
