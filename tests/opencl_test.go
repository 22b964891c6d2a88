package tests

import (
	"fmt"
	"strings"
	"testing"
)

func openclProgram(t *testing.T, source string, flags ...string) string {
	return produce(t, "g++", append(flags, "-std=c++17", "-w", source, "-lOpenCL")...)
}

// runOpenCLCases expects each case of a program to pass in silence, apart from those that are meant to speak.
func runOpenCLCases(t *testing.T, name string, engines func(c string) []string) {
	t.Parallel()
	program := openclProgram(t, testdata(name))
	cases := strings.Fields(heddle(t, program).passes().stdout)
	if len(cases) == 0 {
		t.Fatal("the program has no cases")
	}
	for _, c := range cases {
		parallel(t, c, func(t *testing.T) {
			for _, engine := range engines(c) {
				switch r := heddle(t, "--engine", engine, program, c); c {
				case "says_errors_to_the_context":
					r.exits(0).says("local memory", "illegal address", "illegal address")
				case "says_fault":
					r.exits(0).says(`program\.cl:2`)
				case "says_printf":
					r.passes().prints("1.50 a,b -1099511627776 x|  1.0,  2.0|-1,0,1%\n" + strings.Repeat("a,", 15) + "a\n")
				default:
					r.passes()
				}
			}
		})
	}
}

func TestOpenCLAPI(t *testing.T) {
	runOpenCLCases(t, "opencl_api.cpp", func(string) []string { return engines })
}

func TestOpenCLLibrary(t *testing.T) {
	runOpenCLCases(t, "opencl_library.cpp", func(c string) []string {
		if strings.HasSuffix(c, "_accuracy") {
			return []string{"interp"} // they have dozens of kernels, and the engines agree on arithmetic
		}
		return engines
	})
}

func TestOpenCLYardstick(t *testing.T) {
	t.Parallel()
	in := func(name string) string { return inRoot("bench", "yardstick", name) }
	program := openclProgram(t, in("cases.cpp"), "-O1", fmt.Sprintf("-DKERNELS=%q", in("kernels.inc")), fmt.Sprintf("-DDIALECT=%q", in("dialect.h")))
	for _, engine := range engines {
		runYardstick(t, program, engine)
	}
	if r := execute(t, heddlePath(t), "sim", "--out", t.TempDir(), program, "small", "saxpy", "reduce").exits(0); strings.Count(r.stdout, ",ok\n") != 2 {
		t.Errorf("under sim it printed:\n%s", r.stdout)
	}
}
