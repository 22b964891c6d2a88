package clc

import (
	"strings"
	"testing"
)

// FuzzOptions checks that no text can hand clang a file, or an option that is not OpenCL's.
func FuzzOptions(f *testing.F) {
	f.Add(`-D N=4 -DNAME="a b" -DTEXT="\"x\"" -I "my headers" -cl-std=CL3.0 -cl-denorms-are-zero -w`)
	f.Add("-create-library -enable-link-options -cl-fast-relaxed-math")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := ParseLinkOptions(text); err != nil && !strings.HasPrefix(err.Error(), "error: ") {
			t.Errorf("%q is no build log", err)
		}
		o, err := ParseOptions(text)
		if err != nil {
			return
		}
		for _, flag := range o.flags {
			if flag == "-D" || flag == "-I" || !strings.HasPrefix(flag, "-") || strings.HasPrefix(flag, "-o") {
				t.Errorf("clang is given %q", flag)
			}
		}
	})
}
