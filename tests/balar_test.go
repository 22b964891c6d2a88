package tests

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const traceText = `CUDA memalloc: dptr: dptr-0, size: 8192
CUDA memalloc: dptr: dptr-1, size: 8192
CUDA memcpyH2D detected: device_ptr: dptr-0, host_ptr: 0x1000, size: 8192, data_file: in.data, addr: 0x2000
CUDA cu kernel launch detected: name: scale<int, 2>, ptx_name: _Z5scaleIiLi2EEvPKT_PS0_fdi, funcptr: 0x1, gdx: 16, gdy: 1, gdz: 1, ` +
	`bdx: 128, bdy: 1, bdz: 1, sharedBytes: 0, CUstream: (nil), args: dptr-0/8/dptr-1/8/1.500000/4/-7.000000/8/2048/4/
CUDA free detected: dptr: dptr-0
CUDA memcpyD2H detected: host_ptr: 0x1000, device_ptr: dptr-1, size: 8192, data_file: out.data
CUDA free detected: dptr: dptr-1
`

func tracedProgram(t *testing.T) string {
	return static12.program(t, "embed/traced.cu", "-arch=sm_70")
}

// writeTrace writes the trace of tracedProgram, with some of its text replaced, and its data.
func writeTrace(t *testing.T, replacements ...string) string {
	folder := t.TempDir()
	var in, out []byte
	for i := range uint32(2048) {
		in, out = binary.LittleEndian.AppendUint32(in, i), binary.LittleEndian.AppendUint32(out, 3*i-7)
	}
	text := strings.NewReplacer(replacements...).Replace(traceText)
	for name, data := range map[string][]byte{"in.data": in, "out.data": out, "cuda_calls.trace": []byte(text)} {
		check(t, os.WriteFile(filepath.Join(folder, name), data, 0o666))
	}
	return filepath.Join(folder, "cuda_calls.trace")
}

func TestBalarTracesReplay(t *testing.T) {
	t.Parallel()
	program, trace := tracedProgram(t), writeTrace(t)
	heddle(t, "--replay", trace, "--", program).exits(0).prints("").says("with the outputs that were recorded")
	heddle(t, "--replay", writeTrace(t, "1.500000", "1.600000"), "--", program).exits(1).says("1 output differs", "8192 bytes")
	heddle(t, "--replay", writeTrace(t, "gdx: 16", "gdx: x"), "--", program).exits(125).says(`cuda_calls.trace: line 4: gdx is "x"`)
	heddle(t, "--replay", trace).exits(125).says("its executable")

	execute(t, heddlePath(t), "check", "--replay", trace, "--", program).exits(0)
	past := execute(t, heddlePath(t), "check", "--replay", writeTrace(t, "gdx: 16", "gdx: 17", "2048/4", "2049/4"), "--", program).exits(1)
	if !strings.Contains(past.stderr, "at offset 8192 of 8192 bytes") {
		t.Errorf("a read past the first allocation gave:\n%s", past.stderr)
	}

	live, replayed := simulate(t, "--", program), simulate(t, "--replay", trace, "--", program)
	live.exits(0)
	replayed.exits(0)
	if a, b := live.Kernels[0], replayed.Kernels[0]; a.Cycles != b.Cycles || a.Start != b.Start || a.Resources != b.Resources {
		t.Errorf("the program takes %d cycles from %d with %v, and its trace %d from %d with %v", a.Cycles, a.Start, a.Resources, b.Cycles, b.Start, b.Resources)
	}
}

func TestBalarTracesFindRelocatableCode(t *testing.T) {
	t.Parallel()
	program := static12.link(t, "-arch=sm_70", static12.compile(t, testdata("embed/traced.cu"), "-arch=sm_70", "-rdc=true"))
	heddle(t, "--replay", writeTrace(t), "--", program).exits(0).says("with the outputs that were recorded")
}
