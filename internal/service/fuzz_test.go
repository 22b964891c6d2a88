package service

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// FuzzPrintf gives CUDA's and OpenCL's printf any format with any arguments, which may be too few or point anywhere.
func FuzzPrintf(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		format, args := randomConversion(r)
		var memory arena
		addr, _ := pack(&memory, args)
		f.Add("x="+format+"\n", []byte(memory[addr-base:]))
	}
	f.Add("%v2hlx %5.1v4f %%", make([]byte, 48))
	f.Fuzz(func(t *testing.T, format string, args []byte) {
		if strings.Count(format, "%") > 8 {
			return // each may print megabytes
		}
		var memory arena
		var stdout strings.Builder
		table := Join(Console(&stdout, nil), OpenCLConsole(&stdout))
		formatAt, argsAt := memory.cString(format), memory.put(string(args))
		plain := format[:strings.IndexAny(format+"%", "%\x00")]
		for _, name := range []string{"vprintf", "__heddle_printf"} {
			stdout.Reset()
			err := table.Serve(newCall(&memory, name, 1, formatAt, argsAt))
			if _, isFault := errors.AsType[*simt.Fault](err); !isFault && (err != nil || !strings.HasPrefix(stdout.String(), plain)) {
				t.Errorf("%s prints %.100q, with %v", name, stdout.String(), err)
			}
		}
	})
}
