package balar

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/recording"
)

// keep stores its arguments, each in 8 bytes.
const keep = `.version 7.0
.target sm_70
.address_size 64
.visible .entry keep(.param .u16 a, .param .u64 out, .param .f32 b, .param .f64 c, .param .u32 d, .param .u64 e)
{
	.reg .b16 %h; .reg .b32 %r; .reg .b64 %d, %out;
	ld.param.u64 %out, [out];
	ld.param.b16 %h, [a]; st.global.b16 [%out], %h;
	ld.param.b32 %r, [b]; st.global.b32 [%out+8], %r;
	ld.param.b64 %d, [c]; st.global.b64 [%out+16], %d;
	ld.param.b32 %r, [d]; st.global.b32 [%out+24], %r;
	ld.param.b64 %d, [e]; st.global.b64 [%out+32], %d;
	ret;
}`

const sample = `CUDA memalloc: dptr: dptr-0, size: 1000
CUDA free detected: dptr: dptr-0
CUDA memalloc: dptr: dptr-1, size: 48
CUDA memcpyH2D detected: device_ptr: dptr-1, host_ptr: 0x10, size: 48, data_file: in.data
CUDA cu kernel launch detected: name: ns::keep<a::b, size::c, 3>, ptx_name: keep, gdx: 1, gdy: 1, gdz: 1, bdx: 1, bdy: 1, bdz: 1, ` +
	`sharedBytes: 65536, CUstream: (nil), args: -2/2/dptr-1/8/-inf/4/0.500000/8/4294967295/4/-5000000000/8/
CUDA memcpyD2H detected: host_ptr: 0x10, device_ptr: dptr-1, size: 48, data_file: out.data
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// folderOfData returns one with the sample's files.
func folderOfData(t testing.TB) string {
	folder := t.TempDir()
	words := func(all ...uint64) []byte { return must(binary.Append(nil, binary.LittleEndian, all)) }
	for name, data := range map[string][]byte{
		"keep.ptx": []byte(keep), "in.data": words(0, 0, 0, 0, 0, 77),
		"out.data": words(0xfffe, 0xff800000, 0x3fe0000000000000, 0xffffffff, 1<<64-5000000000, 77),
	} {
		must(0, os.WriteFile(filepath.Join(folder, name), data, 0o666))
	}
	return folder
}

// replay returns how many outputs differ.
func replay(t *testing.T, text string) (differing int, err error) {
	folder := folderOfData(t)
	trace, opts := filepath.Join(folder, "cuda_calls.trace"), device.Options{GPU: must(gpu.Load("v100")), Engine: device.Interp}
	must(0, os.WriteFile(trace, []byte(text), 0o666))
	converted, err := Convert(trace, filepath.Join(folder, "keep.ptx"), opts)
	if err != nil {
		return 0, err
	}
	defer converted.Close()
	player := must(must(recording.Open(converted.Name())).Play(0, opts, io.Discard, io.Discard))
	defer player.Close()
	err = player.Run(t.Context())
	return player.Outcome().Differing, err
}

func TestTracesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":        sample,
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":       must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)),
		"spacing":      "\n# a note\n" + strings.NewReplacer(": ", " :\t", "\n", " \n\n", "/8", " / 8").Replace(sample),
		"case":         strings.NewReplacer("memalloc", "MemAlloc", "size: 48", "SIZE: 48", "dptr-1/", "DPTR-1/").Replace(sample),
		"cut ends":     strings.TrimSpace(strings.Replace(sample, "/8/\n", "/8\n", 1)),
		"exponent":     strings.Replace(sample, "0.500000", "5E-1", 1),
	} {
		if differing, err := replay(t, text); differing != 0 || err != nil {
			t.Errorf("%s: %d outputs differ, and the error is %v", name, differing, err)
		}
	}
	if differing, err := replay(t, strings.Replace(sample, "-2/2", "-3/2", 1)); differing != 1 || err != nil {
		t.Errorf("with another argument %d outputs differ, and the error is %v", differing, err)
	}
}

func TestBadTracesNameTheLineAndTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{sample, "", "it has no calls"},
		{"CUDA free", "CUDA memset", "line 2: it is not a memalloc"},
		{"\n", "\r", "line 1: it has a carriage return"},
		{"size: 1000", "size: 1,000", "line 1: a number has a comma"},
		{"size: 1000", "size: -1", `line 1: size is "-1"`},
		{"size: 1000", "size: 1, size: 2", "line 1: it has 2 values for size"},
		{"size: 1000", "size: 99999999999999", "line 1: out of memory"},
		{"size: 1000", "size: 1, x: " + strings.Repeat("x", maxLine), "line 1: it is over the limit"},
		{"dptr-1/8", "dptr-0/8", `line 5: argument 2: "dptr-0" is not allocated`},
		{"size: 48\n", "size: 40\n", "line 4: it copies 48 bytes, and dptr-1 has 40"},
		{"in.data", "keep.ptx", "line 4: it copies 48 bytes, and keep.ptx has"},
		{"in.data", "../in.data", "line 4: data_file \"../in.data\" is not within"},
		{"in.data", ".", "is not a regular file"},
		{"out.data", "absent", "line 6: stat"},
		{"ptx_name: keep", "ptx_name: kee", `line 5: "kee" in`},
		{"gdy: 1", "gdy: 0", "line 5: gdy is 0"},
		{"bdx: 1", "bdx: 2000", "line 5: kernel keep: invalid launch"},
		{"65536", "1000000", "line 5: "},
		{"-2/2/", "", "takes 6 arguments, not 5"},
		{"-2/2/", "-2/4/", "argument 1 of kernel keep has 2 bytes, not 4"},
		{"-2/2/", "70000/2/", "not an integer of 2 bytes"},
		{"-2/2/", "1/16/", "cannot give a value of 16 bytes"},
		{"0/8/\n", "0/\n", "argument 6 has no size"},
	} {
		if _, err := replay(t, strings.ReplaceAll(sample, c[0], c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %.40q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func FuzzTrace(f *testing.F) {
	f.Add(sample)
	for line := range strings.Lines(sample) {
		f.Add(line)
	}
	folder, opts := folderOfData(f), device.Options{GPU: must(gpu.Load("v100"))}
	program := &Executable{path: "keep", modules: []*Module{{Unit: fatbin.Unit{PTX: []string{keep}}}}}
	f.Fuzz(func(t *testing.T, text string) {
		err := convert(strings.NewReader(text), folder, program, opts, io.Discard)
		if err != nil && (strings.Contains(err.Error(), "internal error") || !strings.HasPrefix(err.Error(), "line ") && err.Error() != "it has no calls") {
			t.Error(err)
		}
	})
}
