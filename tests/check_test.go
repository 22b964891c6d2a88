package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/check/finding"
)

// checked runs heddle check, with flags and then a program, and reads its report.
func checked(t testing.TB, args ...string) (result, finding.Report) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "findings.json")
	r := execute(t, heddlePath(t), append([]string{"check", "--json", path}, args...)...)
	var report finding.Report
	if err := json.Unmarshal(readFile(t, path), &report); err != nil {
		t.Fatalf("%v\n%s", err, r.stderr)
	}
	return r, report
}

// plantedProgram builds PTX alone, since assembling it would take longer than all the runs.
func plantedProgram(t testing.TB, b build, name string) string {
	return b.program(t, "planted/"+name, "-g", "-lineinfo", "-arch=compute_90", "-code=compute_90")
}

// mark is what the comments of a source file expect of one case.
type mark struct {
	kind  finding.Kind
	lines []int
}

func readMarks(t *testing.T, source string) map[string]mark {
	marks, pattern := map[string]mark{}, regexp.MustCompile(`@(\w+) ([a-z-]+)`)
	for n, line := range strings.Split(string(readFile(t, source)), "\n") {
		for _, m := range pattern.FindAllStringSubmatch(line, -1) {
			marks[m[1]] = mark{finding.Kind(m[2]), append(marks[m[1]].lines, n+1)}
		}
	}
	return marks
}

// names reports whether a finding is of the marked kind, at exactly the marked lines.
func (m mark) names(f *finding.Finding, file string) bool {
	lines := []int{f.At.Line}
	if f.Kind == finding.Race {
		lines = append(lines, f.Related[0].Line)
	}
	slices.Sort(lines)
	return f.Kind == m.kind && filepath.Base(f.At.File) == file && slices.Equal(slices.Compact(lines), m.lines)
}

// runPlanted expects every bug of a program to be named by the lines marked in source, and every twin to be clean.
func runPlanted(t *testing.T, program, source, shownAs string) {
	marks, cases := readMarks(t, source), strings.Fields(heddle(t, program).passes().stdout)
	if len(cases) == 0 || len(cases) != len(marks) {
		t.Fatalf("%d cases, and %d are marked", len(cases), len(marks))
	}
	for _, name := range cases {
		parallel(t, name, func(t *testing.T) {
			r, report := checked(t, program, name, "bug")
			if !slices.ContainsFunc(report.Findings, func(f *finding.Finding) bool { return marks[name].names(f, shownAs) }) {
				t.Errorf("want %v, and got:\n%s", marks[name], r.stderr)
			}
			r.exits(1)
			r, _ = checked(t, program, name, "fixed")
			r.exits(0)
		})
	}
}

func TestCheckFindsPlantedBugs(t *testing.T) {
	t.Parallel()
	for name, b := range map[string]build{"memory.cu": static12, "races.cu": shared13} {
		parallel(t, name, func(t *testing.T) { runPlanted(t, plantedProgram(t, b, name), testdata("planted/"+name), name) })
	}
	parallel(t, "kernels.cl", func(t *testing.T) {
		source := testdata("planted/kernels.cl")
		runPlanted(t, produce(t, "g++", "-g", `-DKERNELS="`+source+`"`, testdata("planted/opencl.cpp"), "-lOpenCL"), source, "program.cl")
	})
}

// The buffers of launches from kernels are reused, which is no race.
func TestCheckFollowsLaunchesFromKernels(t *testing.T) {
	t.Parallel()
	runPlanted(t, static12.link(t, "-g", "-lineinfo", "-rdc=true", "-arch=compute_90", "-code=compute_90", testdata("planted/nested.cu")),
		testdata("planted/nested.cu"), "nested.cu")
}

func TestCheckReadsLikeACompiler(t *testing.T) {
	t.Parallel()
	r, _ := checked(t, "--suppressions", suppressions(t, "leak *"), plantedProgram(t, shared13, "races.cu"), "missing_barrier", "bug")
	r.exits(1).prints("")
	for _, want := range []string{
		`races.cu:\d+: error: race: data race on shared memory between warps of a block\n +\d+ \| tile\[T\] = a\[T\];`,
		`4-byte write in kernel missing_barrier<true>, block \(0,0,0\), thread \(32,0,0\)\n`,
		`at offset 128 of tile, 256 bytes of shared memory\n +64 times in all\n`,
		`races.cu:\d+: note: the other side: 4-byte read in kernel missing_barrier<true>, block \(0,0,0\), thread \(31,0,0\)\n +\d+ \| b\[T\] =`,
	} {
		if !regexp.MustCompile(want).MatchString(r.stderr) {
			t.Errorf("nothing matches %q in:\n%s", want, r.stderr)
		}
	}
}

func TestCheckNamesTheLaunchWithoutLineInfo(t *testing.T) {
	t.Parallel()
	r, report := checked(t, static12.program(t, "planted/memory.cu", "-arch=compute_90", "-code=compute_90"), "one_byte", "bug")
	if r.exits(1); !strings.Contains(r.stderr, "compile with -lineinfo") {
		t.Errorf("no hint in:\n%s", r.stderr)
	}
	f := report.Findings[0]
	if launch := f.Related[len(f.Related)-1]; f.At.PTXLine == 0 || launch.Function != "run_one_byte" {
		t.Errorf("want a PTX line, and a launch by run_one_byte, and got:\n%s", r.stderr)
	}
}

func suppressions(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "meant.txt")
	check(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

func TestCheckChoosesFindings(t *testing.T) {
	t.Parallel()
	program := plantedProgram(t, shared13, "races.cu")
	for _, c := range []struct {
		flags  []string
		status int
	}{
		{[]string{"--kernels", "plain_*"}, 1},
		{[]string{"--kernels", "other"}, 0},
		{[]string{"--suppressions", suppressions(t, "\ufeff# meant\r\n  race   plain_counter\r\n")}, 0},
		{[]string{"--suppressions", suppressions(t, "\xff\xfer\x00a\x00c\x00e\x00 \x00*\x00")}, 0}, // UTF-16
		{[]string{"--suppressions", suppressions(t, "race planted/races.cu")}, 0},
		{[]string{"--suppressions", suppressions(t, "race races.cu:1\ndeadlock *")}, 1},
		{[]string{"--suppressions", suppressions(t, "race *"), "--fail-on-leaks"}, 1},
	} {
		r, _ := checked(t, append(c.flags, program, "plain_counter", "bug")...)
		r.exits(c.status)
	}
	execute(t, heddlePath(t), "check", "--suppressions", suppressions(t, "\nrase x"), program).
		exits(125).prints("").says(`meant.txt:2: "rase" is not a kind`)
	execute(t, heddlePath(t), "check", "--suppressions", "/dev/zero", program).exits(125).says("over the limit")
}

func TestCheckListsLeaks(t *testing.T) {
	t.Parallel()
	r, report := checked(t, plantedProgram(t, static12, "memory.cu"), "one_byte", "fixed")
	if r.exits(0); len(report.Leaks) != 1 || report.Leaks[0].Memory.Size != 13 || !strings.Contains(report.Leaks[0].At.Source, "cudaMalloc") {
		t.Errorf("want the 13 bytes, and got:\n%s", r.stderr)
	}
}

func TestCheckFoldsChildrenIntoSARIF(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "findings.sarif")
	r, _ := checked(t, "--sarif", path, "sh", "-c", `"$0" one_byte bug; "$0" one_byte bug; true`, plantedProgram(t, static12, "memory.cu"))
	r.exits(1)
	var log struct {
		Version string
		Runs    []struct {
			Results []struct {
				RuleID, Level   string
				OccurrenceCount int
				Locations       []struct {
					PhysicalLocation struct {
						ArtifactLocation struct{ URI string }
						Region           struct{ StartLine int }
					}
				}
			}
		}
	}
	check(t, json.Unmarshal(readFile(t, path), &log))
	got := log.Runs[0].Results[0]
	at := got.Locations[0].PhysicalLocation
	if log.Version != "2.1.0" || got.RuleID != "out-of-bounds" || got.Level != "error" || got.OccurrenceCount != 2 ||
		at.ArtifactLocation.URI != "testdata/planted/memory.cu" || at.Region.StartLine != readMarks(t, testdata("planted/memory.cu"))["one_byte"].lines[0] {
		t.Errorf("got %+v", log)
	}
}

func TestCheckPassesOnTheStatusOfACleanRun(t *testing.T) {
	t.Parallel()
	r, _ := checked(t, "sh", "-c", "echo out; exit 7")
	r.exits(7).prints("out\n").says("nothing was checked")
}
