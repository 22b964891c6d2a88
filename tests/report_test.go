package tests

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

func (s simulation) summary() *results.Summary {
	s.t.Helper()
	summary, err := results.Summarize(filepath.Join(s.out, results.StatsFile))
	check(s.t, err)
	return summary
}

// known is a kernel's limit by its construction, and a fact that follows from its source.
type known struct {
	limit analysis.Limit
	fact  string
}

func (s simulation) hasLimits(want map[string]known) {
	s.t.Helper()
	kernels := s.summary().Kernels
	if len(kernels) != len(want) {
		s.t.Fatalf("%d kernels\n%s", len(kernels), s.stderr)
	}
	for _, k := range kernels {
		if w := want[k.Demangled]; k.Limit() != w.limit || !strings.Contains(k.Verdict(), w.fact) {
			s.t.Errorf("%s: got %v: %s\nwant %v, with %q", k.Demangled, k.Limit(), k.Verdict(), w.limit, w.fact)
		}
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	want := map[string]known{
		"stream":            {analysis.DRAMBandwidth, "moves 16.8 MB"},
		"gather":            {analysis.DRAMRows, "row open"},
		"chase":             {analysis.MemoryLatency, "limits.cu:24"},
		"chase_crowded":     {analysis.MemoryLatency, "limits.cu:24"},
		"chase_with_shared": {analysis.LowOccupancy, "48 KiB of shared memory"},
		"singles":           {analysis.FP32, "TFLOP/s"},
		"doubles":           {analysis.FP64, "TFLOP/s"},
		"sines":             {analysis.SFU, "special function"},
		"chain":             {analysis.Dependencies, "limits.cu:52"},
		"one_lane":          {analysis.Divergence, "of 32 lanes"},
		"few_blocks":        {analysis.TooFewBlocks, "A grid of 2 blocks"},
		"straggler":         {analysis.Imbalance, "for the last"},
		"banks<32>":         {analysis.BankConflicts, "takes 32 cycles where 1 would do (at limits.cu:60)"},
		"banks<1>":          {analysis.SharedBandwidth, "requests to shared memory"},
		"strided":           {analysis.Uncoalesced, "touches 32 sectors where 4 would do (at limits.cu:66)"},
		"one_counter":       {analysis.Atomics, "limits.cu:69"},
		"shared_counter":    {analysis.SharedAtomics, "limits.cu:72"},
		"waiting":           {analysis.Barriers, "barriers"},
		"tiny":              {analysis.LaunchOverhead, "Setup takes 1.5 µs"},
		"short_blocks":      {analysis.ShortBlocks, "warp instructions each"},
	}
	// The first finds the L2 empty, so its traffic is exactly its input.
	command := []string{static12.program(t, "limits.cu", "-arch=sm_70", "-lineinfo"), "stream"}
	command = append(command, slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(name string) bool { return name == "stream" })...)
	for _, gpu := range []string{"v100", "h100"} {
		parallel(t, gpu, func(t *testing.T) { simulate(t, append([]string{"--gpu", gpu}, command...)...).hasLimits(want) })
	}
}

func TestTheExampleShowsWhyItsKernelsDiffer(t *testing.T) {
	t.Parallel()
	s := simulate(t, static12.link(t, static12.compile(t, inRoot("examples", "transpose.cu"), "-arch=sm_70", "-lineinfo")))
	s.exits(0).prints("naive: ok\ntiled: ok\ntuned: ok\n")
	// Half of the requests are perfect, and the other half the worst that they can be.
	s.mentions("transpose_naive: Uncoalesced accesses.").hasLimits(map[string]known{
		"transpose_naive": {analysis.Uncoalesced, "18 sectors where 4 would do"},
		"transpose_tiled": {analysis.BankConflicts, "16.5 cycles where 1 would do"},
		"transpose_tuned": {analysis.L2Bandwidth, "of its peak"},
	})
}

func TestReportCommand(t *testing.T) {
	program := timedProgram(t)
	s, other := simulate(t, program, "streams").mentions(results.PageFile), simulate(t, "--set", "sm.count=1", program, "streams")
	page, folder := s.file(results.PageFile), t.TempDir()
	if !bytes.Contains(page, []byte("*= 2")) {
		t.Error("the page lacks the source")
	}
	report := func(args ...string) result {
		return execute(t, "sh", append([]string{"-c", `cd "$1" && shift && exec "$0" report "$@"`, heddlePath(t), folder}, args...)...)
	}
	check(t, os.Remove(filepath.Join(s.out, results.PageFile)))
	if report(s.out).passes(); !bytes.Equal(page, s.file(results.PageFile)) {
		t.Error("the page from the files differs from the one that sim wrote")
	}
	for range 2 {
		if r := report(other.out, filepath.Join(s.out, results.StatsFile)).passes(); !strings.Contains(r.stdout, " as fast as ") {
			t.Errorf("got %s", r.stdout)
		}
	}
	report("--pprof", "p", "--perfetto", "t", s.out).passes().prints("")
	if !bytes.HasPrefix(readFile(t, filepath.Join(folder, "p")), []byte("\x1f\x8b")) || !bytes.Contains(readFile(t, filepath.Join(folder, "t")), []byte(`"scale"`)) {
		t.Error("an export is wrong")
	}

	check(t, os.WriteFile(filepath.Join(folder, "comparison.html"), []byte("mine"), 0o666))
	report(s.out, other.out).exits(125).says("is not Heddle's")
	report("--out", filepath.Join(s.out, results.StatsFile), s.out).exits(125).says("holds the results")
	report().exits(125).says("name the results")
	report(folder).exits(125).says("has no results")
	report("--kernels", "scael", s.out).exits(125).says("picks no launch")
	report("--pprof", "p", s.out, other.out).exits(125).says("take one run")
}

func TestAReplaySaysHowToAddSource(t *testing.T) {
	s := newStudy(t)
	s.heddle("run", "--record", "app.rec", "./app", "sized").exits(0)
	s.heddle("sim", "--replay", "app.rec", "--out", "out").exits(0).tells("heddle report --source FOLDER out")
	s.heddle("report", "--source", inRoot("tests"), "out").exits(0)
	if !bytes.Contains(readFile(t, s.path("out", results.PageFile)), []byte("i &lt; n")) {
		t.Error("the page lacks the source")
	}
}

// Every OpenCL program's source has the same name, and it is no file's.
func TestOpenCLSourceIsQuoted(t *testing.T) {
	t.Parallel()
	s := &study{t: t, dir: t.TempDir()}
	s.write("program.cl", "unrelated")
	s.write("two.cpp", `#include "opencl.h"
		CASE(two) {
			Session s;
			OK(s.run(s.kernel(s.build("kernel void a(global int *p) { *p = 1; } // the first"), "a", s.zeros(1)), {1}));
			OK(s.run(s.kernel(s.build("kernel void b(global int *p) { *p = 2; } // the second"), "b", s.zeros(1)), {1}));
			OK(clFinish(s.queue));
		}`)
	s.heddle("sim", "--record", "two.rec", "--out", "live", openclProgram(t, s.path("two.cpp"), "-I", testdata("")), "two").exits(0)
	s.heddle("sim", "--replay", "two.rec", "--out", "replayed").exits(0)
	s.heddle("report", "--out", "again.html", "live").exits(0)
	for _, name := range []string{"live/report.html", "replayed/report.html", "again.html"} {
		page := string(readFile(t, s.path(name)))
		if strings.Count(page, "// the first") != 1 || strings.Count(page, "// the second") != 1 || strings.Contains(page, "unrelated") {
			t.Errorf("%s does not have each kernel's own source", name)
		}
	}
}

func TestOnlySourceIsQuotedAndOnlyAsText(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	source, other := filepath.Join(folder, "=a b.cu"), filepath.Join(folder, "notes.txt")
	check(t, os.WriteFile(other, []byte("confidential\n"), 0o666))
	check(t, os.WriteFile(source, []byte("__global__ void k(int *p) {\r\n  p[0] = 1; // =</script><script>'\r\n#line 1 \""+other+"\"\n  p[9] = 2; }\n"+
		"int main() { int *p; cudaMalloc(&p, 40); k<<<1, 1>>>(p); return cudaDeviceSynchronize(); }\n"), 0o666))
	program := filepath.Join(folder, "app")
	execute(t, static12.file(t, "bin/nvcc"), "-arch=sm_75", "-lineinfo", source, "-o", program).exits(0)
	page := string(simulate(t, program).ran("k").file(results.PageFile))
	for text, want := range map[string]bool{"// =&lt;/script&gt;&lt;script&gt;&#39;<": true, "=a b.cu": true, "notes.txt was not found": true, "confidential": false} {
		if strings.Contains(page, text) != want {
			t.Errorf("whether the page has %s is not %v", text, want)
		}
	}
}

// The report's libraries are for the command alone.
func TestTheLibraryHasNoReport(t *testing.T) {
	t.Parallel()
	library := readFile(t, filepath.Join(filepath.Dir(heddlePath(t)), "..", "lib", "heddle", "libheddle.so"))
	if bytes.Contains(library, []byte("go-analyze/charts")) || bytes.Contains(library, []byte("heddle/internal/report")) {
		t.Error("libheddle.so links the report")
	}
}
