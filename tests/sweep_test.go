package tests

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// study is a folder with a program to sweep, called app.
type study struct {
	t   *testing.T
	dir string
	env []string
}

func newStudy(t *testing.T) *study {
	t.Parallel()
	return serialStudy(t)
}

func serialStudy(t *testing.T) *study {
	s := &study{t: t, dir: filepath.Join(t.TempDir(), `it's "100%j" $(here)`)}
	writeProgram(t, s.path("app"), readFile(t, static12.program(t, "swept.cu", "-arch=sm_70", "-lineinfo")))
	return s
}

func (s *study) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

func (s *study) write(name, text string) { check(s.t, os.WriteFile(s.path(name), []byte(text), 0o666)) }

func (s *study) arguments(args []string) []string {
	return slices.Concat([]string{"-C", s.dir}, s.env, []string{heddlePath(s.t)}, args)
}

func (s *study) heddle(args ...string) result {
	s.t.Helper()
	return execute(s.t, "env", s.arguments(args)...)
}

func sweepArguments(out string, args []string) []string {
	return append([]string{"sweep", "--gpu", "v100", "--out", out}, args...)
}

func (s *study) sweep(out string, args ...string) result {
	s.t.Helper()
	return s.heddle(sweepArguments(out, args)...)
}

// start leaves a sweep running.
func (s *study) start(out string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "env", s.arguments(sweepArguments(out, args))...)
	check(s.t, cmd.Start())
	return cmd
}

func (r result) tells(text string) result {
	r.t.Helper()
	if !strings.Contains(r.stderr, text) {
		r.t.Errorf("stderr does not have %q:\n%s", text, r.stderr)
	}
	return r
}

// runs returns how often the program has run since it was last asked.
func (s *study) runs() int {
	text, _ := os.ReadFile(s.path("runs"))
	_ = os.Remove(s.path("runs"))
	return bytes.Count(text, []byte("\n"))
}

func (s *study) table(out string) (rows []map[string]string) {
	records, err := csv.NewReader(bytes.NewReader(readFile(s.t, s.path(out, "results.csv")))).ReadAll()
	check(s.t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *study) index(out string) *index.Index {
	x, err := index.Read(s.path(out))
	check(s.t, err)
	return x
}

// finished returns the stats.json of each point that has one, by its path.
func (s *study) finished(out string) map[string]os.FileInfo {
	files := map[string]os.FileInfo{}
	points, _ := os.ReadDir(s.path(out, "points"))
	for _, point := range points {
		path := s.path(out, "points", point.Name(), results.StatsFile)
		if info, err := os.Stat(path); err == nil {
			files[path] = info
		}
	}
	return files
}

func (s *study) await(what string, happened func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("still waiting for %s", what)
		}
	}
}

func (s *study) kept(earlier map[string]os.FileInfo) {
	s.t.Helper()
	for path, before := range earlier {
		if after, err := os.Stat(path); err != nil || !after.ModTime().Equal(before.ModTime()) {
			s.t.Errorf("%s was made again", path)
		}
	}
}

func (s *study) sameTables(a, b string) {
	s.t.Helper()
	if x, y := readFile(s.t, s.path(a, "results.csv")), readFile(s.t, s.path(b, "results.csv")); !bytes.Equal(x, y) {
		s.t.Errorf("%s has\n%sand %s has\n%s", a, x, b, y)
	}
}

// equalsLive compares each point, in its stats.json and in the table, with a heddle sim of its own.
func (s *study) equalsLive(out string, program ...string) {
	s.t.Helper()
	launches := func(folder string) string {
		_, lists, _ := strings.Cut(string(readFile(s.t, s.path(folder, results.StatsFile))), `"config"`)
		return lists + string(readFile(s.t, s.path(folder, "source.json")))
	}
	x, rows := s.index(out), s.table(out)
	for _, p := range x.Points {
		args := []string{"sim", "--gpu", "v100", "--force", "--out", "live"}
		for i, key := range x.Keys {
			args = append(args, "--set", key+"="+p.Values[i])
		}
		s.heddle(append(args, program...)...).exits(0)
		if launches("live") != launches(filepath.Join(out, p.Folder)) {
			s.t.Errorf("the stats.json of %v is not that of a live run", p.Values)
		}
		var live results.File
		readJSON(s.t, s.path("live", results.StatsFile), &live)
		for _, k := range live.Kernels {
			if len(rows) == 0 || rows[0]["name"] != k.Name || rows[0]["cycles"] != fmt.Sprint(k.Cycles) || rows[0][x.Keys[0]] != p.Values[0] {
				s.t.Fatalf("%s takes %d cycles at %v, and the table goes on with %v", k.Name, k.Cycles, p.Values, rows[:min(1, len(rows))])
			}
			rows = rows[1:]
		}
	}
	if len(rows) > 0 {
		s.t.Errorf("the table has %d rows too many", len(rows))
	}
	s.runs()
}

func readJSON(t *testing.T, path string, into any) { check(t, json.Unmarshal(readFile(t, path), into)) }

// The program sees the number of SMs, but not the latency.
var (
	twoPoints        = []string{"--vary", "l1.latency=30,300"}
	twentyFourPoints = []string{"--vary", "sm.count=1,2,3,4,5,6", "--vary", "l1.latency=30,40,60,90", "--", "./app", "sized"}
)

func TestSweepResumesAfterAKill(t *testing.T) {
	s := newStudy(t)
	s.sweep("whole", twentyFourPoints...).exits(0).prints("").tells("24 of 24 points are done, 24 of them by replay")
	if n := s.runs(); n != 6 {
		t.Errorf("the program ran %d times for 6 numbers of SMs", n)
	}
	if !bytes.Contains(readFile(t, s.path("whole", "report.html")), []byte("sm.count")) {
		t.Error("the report does not name a key")
	}
	s.equalsLive("whole", "./app", "sized")

	s.write("gate", "")
	halfway := s.start("killed", append([]string{"--jobs", "2"}, twentyFourPoints...)...)
	s.await("half of the points", func() bool { return len(s.finished("killed")) == 12 && len(s.processes()) > 0 })
	s.sweep("killed", twentyFourPoints...).exits(125).tells("another sweep is using killed")
	check(t, halfway.Process.Kill())
	_ = halfway.Wait()
	s.await("the program to end with the sweep", func() bool { return len(s.processes()) == 0 })
	earlier := s.finished("killed")
	check(t, os.Remove(s.path("gate")))
	s.sweep("killed", twentyFourPoints...).exits(0).tells("12 of 24 points are already done")
	s.kept(earlier)
	s.sameTables("whole", "killed")
}

// processes returns those that run the study's program.
func (s *study) processes() []string {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	return slices.DeleteFunc(links, func(link string) bool {
		path, _ := os.Readlink(link)
		return path != s.path("app")
	})
}

func TestSweepWritesWhatItHasWhenInterrupted(t *testing.T) {
	s := newStudy(t)
	s.write("gate", "")
	cmd := s.start("out", "--jobs", "1", "--vary", "sm.count=1,4,5", "--", "./app", "sized")
	s.await("the first point", func() bool { return len(s.finished("out")) == 1 && len(s.processes()) > 0 })
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || len(s.table("out")) != 1 || s.index("out").Points[1].State != index.Pending {
		t.Errorf("%v, with %v", cmd.ProcessState, s.index("out"))
	}
}

func TestSweepEqualsLiveRunsOfProgramsThatSeeTime(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"timed", "polling", "clocked", "clocked_managed"} {
		t.Run(name, func(t *testing.T) {
			s := newStudy(t)
			s.sweep("out", append(twoPoints, "--", "./app", name)...).exits(0)
			s.equalsLive("out", "./app", name)
			if rows := s.table("out"); rows[1]["thread_instructions"] == rows[3]["thread_instructions"] {
				t.Error("the program took one course at both points, which proves nothing")
			}
		})
	}
}

func TestSweepKeepsRunsFromReadingEachOthersFiles(t *testing.T) {
	s := newStudy(t)
	s.sweep("out", "--jobs", "3", "--vary", "sm.count=1,2,3", "--", "./app", "scratch").exits(0)
	s.equalsLive("out", "./app", "scratch")
}

// While one run's copy is running, the system refuses to let another write it.
func TestSweepOfAScriptThatBuildsItsProgram(t *testing.T) {
	s := newStudy(t)
	s.write("script", `mkdir first && cp app copy && exec ./copy sized
		until [ -e runs ]; do sleep 0.02; done
		cp app copy; status=$?
		rm -f gate
		[ $status = 0 ] && ./copy sized`)
	s.write("gate", "")
	s.sweep("out", slices.Concat([]string{"--live", "--jobs", "2", "--set", "sm.count=4"}, twoPoints, []string{"sh", "script"})...).exits(0)
}

func TestSweepNeverServesStaleResults(t *testing.T) {
	s := newStudy(t)
	s.write("base.toml", "extends = 'v100'\nsm.count = 2")
	s.write("gpu.toml", "extends = 'base.toml'")
	library := readFile(t, produce(t, "cc", "-shared", "-x", "c", "/dev/null"))
	writeProgram(t, s.path("lib.so"), library)
	args := slices.Concat([]string{"--gpu", "gpu.toml"}, twoPoints, []string{"--", "env", "LD_PRELOAD=./lib.so", "./app", "sized"})
	s.sweep("out", args...).exits(0)
	s.runs()
	unchanged := func() {
		t.Helper()
		if s.sweep("out", args...).exits(0).tells("2 of 2 points are already done"); s.runs() != 0 {
			t.Error("the program ran again")
		}
	}
	changed := func(why string) {
		t.Helper()
		if s.sweep("out", args...).exits(0).tells(why); s.runs() == 0 {
			t.Errorf("the program did not run again, although %s", why)
		}
	}
	s.env = []string{"SSH_CONNECTION=another", "SHLVL=9"}
	writeProgram(t, s.path("app"), readFile(t, s.path("app")))
	unchanged()

	s.write("input", "100")
	changed("/input has changed")
	before, err := os.Stat(s.path("input"))
	check(t, err)
	s.write("input", "900")
	check(t, os.Chtimes(s.path("input"), before.ModTime(), before.ModTime()))
	changed("/input has changed")
	writeProgram(t, s.path("app"), append(readFile(t, s.path("app")), 0))
	changed("/app has changed")
	writeProgram(t, s.path("lib.so"), append(library, 0))
	changed("/lib.so has changed")
	s.env = []string{"MORE=64"}
	changed("the variable MORE has changed")
	args = append(args, "further")
	changed("the command has changed")
	args = append([]string{"--max-cycles", "9999999"}, args...)
	changed("an option of the run has changed")
	s.write("base.toml", "extends = 'v100'\nsm.count = 3")
	changed("the GPU has changed")
	check(t, os.Truncate(s.path("out", s.index("out").Points[0].Folder, results.StatsFile), 10))
	changed("1 point are not used: files of the results are missing or damaged")
	unchanged()
	args = append([]string{"--force", "--watch=false"}, args...)
	changed("2 of 2 points are done")
	args = args[2:]
	changed("watching is turned off")
}

func TestSweepNoticesAnotherBuildOfHeddle(t *testing.T) {
	s := newStudy(t)
	check(t, os.CopyFS(s.path("lib"), os.DirFS(inRoot("lib"))))
	copied := writeProgram(t, s.path("bin", "heddle"), readFile(t, heddlePath(t)))
	args := append([]string{"-C", s.dir, copied}, sweepArguments("out", []string{"--vary", "sm.count=1", "--", "./app", "sized"})...)
	execute(t, "env", args...).exits(0)
	for _, name := range []string{"bin/heddle", "lib/heddle/libheddle.so"} {
		writeProgram(t, s.path(name), append(readFile(t, s.path(name)), 0))
		execute(t, "env", args...).exits(0).tells(name + " has changed")
	}
}

func TestSweepMixesNoTwoVersionsOfAnInput(t *testing.T) {
	s := newStudy(t)
	s.write("gate", "")
	s.write("input", "1")
	cmd := s.start("out", "--jobs", "1", "--vary", "sm.count=1,4", "--", "./app", "sized")
	s.await("the first point", func() bool { return len(s.finished("out")) == 1 })
	s.write("input", "2")
	check(t, os.Remove(s.path("gate")))
	_ = cmd.Wait()
	if p := s.index("out").Points; cmd.ProcessState.ExitCode() != 1 || !strings.Contains(p[0].Cause, "/input has changed") || p[1].State != index.Done {
		t.Errorf("%v, with %v", cmd.ProcessState, p)
	}
}

func TestSweepListsFailedPoints(t *testing.T) {
	s := newStudy(t)
	args := []string{"--vary", "sm.count=1,2,3,4,5", "--", "./app", "picky"}
	s.sweep("out", args...).exits(1).
		tells("point 2 (app sm.count=2) failed: exit status 3: two SMs are too few\n").
		tells("point 3 (app sm.count=3) failed: ended by SIGABRT\n").
		tells("point 4 (app sm.count=4) failed: no kernel was simulated\n")
	if rows := s.table("out"); len(rows) != 2 || rows[0]["sm.count"] != "1" || rows[1]["sm.count"] != "5" {
		t.Errorf("the table has %v", rows)
	}
	s.sweep("out", args...).exits(1).tells("2 of 5 points are already done").tells("[3/3]")
	s.write("gate", "")
	s.sweep("slow", "--timeout", "100ms", "--vary", "sm.count=4", "--", "./app", "sized").exits(1).tells("timed out after 100ms")
}

func TestSweepOfAProgramThatChecksNoErrors(t *testing.T) {
	s := newStudy(t)
	s.sweep("out", slices.Concat([]string{"--vary", "sm.count=1,2,3"}, twoPoints, []string{"./app", "careless"})...).exits(1).
		tells("failed: launch 1 ended in a fault: on 2 SMs | illegal address in kernel add").
		tells("failed: no kernel was simulated: on 3 SMs\n").
		tells("2 of 6 points are done, 2 of them by replay").tells("heddle: The kernels ")
	points, rows := s.index("out").Points, s.table("out")
	if len(rows) != 2 || rows[0]["limit"] != "Launch overhead" {
		t.Errorf("the table has %v", rows)
	}
	if said := readFile(t, s.path("out", points[0].Folder, "stderr")); !bytes.HasPrefix(said, []byte("on 1 SMs\n")) {
		t.Errorf("a replayed point's stderr is %s", said)
	}
	if page := readFile(t, s.path("out", points[2].Folder, results.PageFile)); !bytes.Contains(page, []byte("partial: add ended in a fault")) {
		t.Error("the page of a run hides its fault")
	}
}

func TestSweepChecksEverythingFirst(t *testing.T) {
	s := newStudy(t)
	for want, args := range map[string][]string{
		"at sm.count=0: sm.count = 0 is impossible": {"--vary", "sm.count=1,2,0", "./app", "sized"},
		"cannot run ./ap: ":                         {"--vary", "sm.count=1", "./ap"},
		"try ./app":                                 {"--vary", "sm.count=1", "app"},
		"--time needs --on slurm":                   {"--vary", "sm.count=1", "--time", "5", "./app"},
		"give --vary or --file":                     {"./app"},
		"has no Slurm job":                          {"--attach"},
	} {
		s.sweep("out", args...).exits(125).tells(want)
	}
	if _, err := os.Stat(s.path("out")); err == nil || s.runs() > 0 {
		t.Error("something ran")
	}
	s.write("results.csv", "mine")
	s.sweep(".", "--vary", "sm.count=1", "./app", "sized").exits(125).tells("results.csv is there, and not from a sweep")
}

func TestSweepGivesEachRunItsInput(t *testing.T) {
	s := newStudy(t)
	s.write("size", "64")
	shell := func(line string) result {
		return execute(t, "env", "-C", s.dir, "sh", "-c", fmt.Sprintf(line, `"$0" sweep --gpu v100 --vary sm.count=1,2 --out out ./app piped`), heddlePath(t))
	}
	shell("%s </dev/null").exits(0)
	none := s.table("out")[1]["thread_instructions"]
	shell("cat size | %s").exits(1).tells("add < FILE")
	shell("%s <size").exits(0)
	if rows := s.table("out"); rows[1]["thread_instructions"] == none || rows[0]["thread_instructions"] != rows[1]["thread_instructions"] {
		t.Errorf("the table has %v", rows)
	}
	s.write("size", "96")
	shell("%s <size").exits(0).tells("/size has changed")
}

const studyFile = `
[[point]]
sm.count = 2
[[point]]
gpu = "small.toml"

[[workload]]
name = '=HYPERLINK("x", "<script>")'
command = ["../app", "sized"]
env = { MORE = "256" }

[[workload]]
command = ["./app", "sized", "$(touch oops)", "it's; \"x\"\n"]
dir = ".."
`

func (s *study) writeStudyFile() {
	check(s.t, os.Mkdir(s.path("plans"), 0o777))
	s.write("plans/study.toml", studyFile)
	s.write("plans/small.toml", "extends = 'v100'\nsm.count = 3")
}

func TestSweepOfAFile(t *testing.T) {
	s := newStudy(t)
	s.writeStudyFile()
	s.sweep("out", "--file", "plans/study.toml").exits(0)
	var got []string
	for _, row := range s.table("out") {
		got = append(got, strings.Join([]string{row["workload"], row["gpu"], row["sm.count"], row["grid"]}, " "))
	}
	const name = `'=HYPERLINK("x", "<script>")`
	if want := []string{name + " v100 2 2x1x1", name + " plans/small.toml 3 3x1x1", "app v100 2 2x1x1", "app plans/small.toml 3 3x1x1"}; !slices.Equal(got, want) {
		t.Errorf("the table has %q, want %q", got, want)
	}
	earlier := s.finished("out")
	s.write("plans/study.toml", "[[point]]\nsm.count = 5\n"+studyFile)
	s.sweep("out", "--file", "plans/study.toml").exits(0).tells("4 of 6 points are already done")
	s.kept(earlier)
}
