package opencl

import (
	"bytes"
	"crypto/sha256"
	"testing"

	"github.com/heddle-gpu/heddle/internal/clc"
)

func FuzzProgramBinary(f *testing.F) {
	kernels := []clc.Kernel{{Name: "k", Args: []clc.Arg{{Name: "x", Space: clc.Global}}}}
	whole := (&programBinary{Kind: binaryExecutable, Executable: &clc.Executable{PTX: ".version 8.0", Kernels: kernels}}).encode()
	f.Add(whole)
	f.Add(whole[sha256.Size:])
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := new(programBinary).decode(data); (err == nil) != bytes.Equal(data, whole) {
			t.Errorf("decoding gives %v", err)
		}
		var first, second programBinary
		if first.decode(seal(data)) == nil && first.Kind != binaryNone {
			if err := second.decode(first.encode()); err != nil || !bytes.Equal(first.encode(), second.encode()) {
				t.Errorf("it changes when it is written and read again: %v", err)
			}
		}
	})
}
