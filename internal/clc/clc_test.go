package clc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func compiler(t *testing.T) *Compiler { return New(os.Getenv("HEDDLE_CLANG"), t.TempDir()) }

// spellings returns names that a pattern matches: with the first of each choice, with the second, and so on.
func spellings(pattern string) (names []string) {
	for n, more := 0, true; more; n++ {
		name, rest := "", pattern
		for more = false; strings.Contains(rest, "{"); {
			before, after, _ := strings.Cut(rest, "{")
			list, after, _ := strings.Cut(after, "}")
			choices := strings.Split(list, ",")
			name, rest, more = name+before+choices[n%len(choices)], after, more || n+1 < len(choices)
		}
		names = append(names, name+rest)
	}
	return names
}

func TestEverySectionCompiles(t *testing.T) {
	t.Parallel()
	var symbols []string
	for _, s := range sections() {
		for _, pattern := range s.patterns {
			for _, name := range spellings(pattern) {
				if !strings.HasPrefix(name, "convert_") || !strings.Contains(name, "_sat") || strings.Contains(name, "int") {
					symbols = append(symbols, "_Z"+strconv.Itoa(len(name))+name+"v")
				}
			}
		}
	}
	if _, _, err := compiler(t).run(libraryFor(symbols), libraryFlags()); err != nil {
		t.Fatal(err)
	}
}

func TestKernelsAreDescribed(t *testing.T) {
	t.Parallel()
	object, _, err := compiler(t).Compile(`typedef sampler_t S;
		__attribute__((reqd_work_group_size(4, 2, 1), vec_type_hint(uint)))
		kernel void k(global const float4 *restrict in, local int *l, write_only image2d_t m, S s) {}`, Options{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	k := object.Kernels[0]
	if k.Name != "k" || k.RequiredSize != [3]uint64{4, 2, 1} || k.Attributes != "reqd_work_group_size(4,2,1) vec_type_hint(uint)" || !k.Uniform {
		t.Errorf("the kernel is %+v", k)
	}
	if a := k.Args; a[0].Name != "in" || a[0].Type != "float4*" || a[0].Space != Global || a[1].Space != Local || !a[2].IsImage() || !a[3].IsSampler() {
		t.Errorf("its arguments are %+v", a)
	}
}

func TestACachedProgramNeedsNoClang(t *testing.T) {
	t.Parallel()
	const source = "\ufeffkernel void k(global int *p) {\r\n  *p = 1;\r\n}"
	dir := t.TempDir()
	without := New("no-such-clang", dir)
	if _, _, err := without.Build(source, Options{}); err == nil || !strings.Contains(err.Error(), "apt-get install clang") {
		t.Fatalf("the log is %v", err)
	}
	first, _, err := New(os.Getenv("HEDDLE_CLANG"), dir).Build(source, Options{})
	if err != nil || !strings.Contains(first.PTX, SourceName) || !strings.Contains(first.PTX, ".loc") {
		t.Fatalf("%v: %+v", err, first)
	}
	if again, _, err := without.Build(source, Options{}); err != nil || again.PTX != first.PTX {
		t.Errorf("%v: %+v", err, again)
	}
}

// The library has a function of this name and type, which rounds towards zero.
func TestAProgramsNamesAreApartFromTheLibrarys(t *testing.T) {
	t.Parallel()
	exe, _, err := compiler(t).Build(`__attribute__((overloadable)) float whole(float x) { return x + 3; }
		kernel void k(global int *p, global float *x) { *p = convert_int(x[0]); x[1] = whole(x[2]); }`, Options{})
	if err != nil || strings.Count(exe.PTX, "0f40400000") != 1 {
		t.Errorf("3 is not added just once: %v\n%s", err, exe.PTX)
	}
}

func TestOptions(t *testing.T) {
	o, err := ParseOptions(" -D A=1\t-I \"a b\" -DS=\"x\" -DT=\"unsigned int\" -cl-opt-disable -w\n")
	if want := []string{"-DA=1", "-Ia b", `-DS="x"`, "-DT=unsigned int", "-w"}; err != nil || !slices.Equal(o.flags, want) {
		t.Errorf("%v: %q, want %q", err, o.flags, want)
	}
	for _, bad := range []string{"-o x", "-Xclang", "-D", `-I "a`, "-cl-std=CL9", "-create-library"} {
		if _, err := ParseOptions(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
