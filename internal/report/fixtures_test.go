package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// released holds what the first release wrote, and must never be made again. The program copies 64 KiB in, launches
// scale on 160 blocks beside nothing on another stream, launches scale on one warp, and copies 64 KiB out.
const released = "testdata/format1"

// hostile would run, or end the element or the string that it is in, if it were not kept as text.
const hostile = `=1+1</script></title></svg><script>window.ran=1</script><img src=x onerror="window.ran=1">'"&amp;<!--`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func writeJSON(t testing.TB, path string, value any) {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	check(t, os.WriteFile(path, text, 0o666))
}

// variant copies the released results to a folder, with changes.
func variant(t testing.TB, folder string, change func(*results.File)) string {
	t.Helper()
	check(t, os.CopyFS(folder, os.DirFS(released)))
	var file results.File
	check(t, json.Unmarshal([]byte(readFile(t, filepath.Join(folder, results.StatsFile))), &file))
	change(&file)
	writeJSON(t, filepath.Join(folder, results.StatsFile), file)
	return folder
}

func summarize(t testing.TB, folder string, terms ...string) *results.Summary {
	t.Helper()
	s, err := results.Summarize(filepath.Join(folder, results.StatsFile), terms...)
	check(t, err)
	return s
}

func withSource(t testing.TB, folder string) *results.Summary {
	t.Helper()
	s := summarize(t, folder)
	check(t, s.FindSource("testdata/src"))
	return s
}

func saved(t testing.TB, page *Page) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "the report.html")
	check(t, page.Save(path))
	return path
}

// slower makes every launch take so many times as long.
func slower(times int64) func(*results.File) {
	return func(f *results.File) {
		for i := range f.Kernels {
			f.Kernels[i].Start *= times
			f.Kernels[i].Cycles *= times
		}
	}
}

// hostileRun has the hostile text wherever a user's text can be.
func hostileRun(t testing.TB, folder string) *results.Summary {
	t.Helper()
	variant(t, folder, func(f *results.File) {
		f.Command, f.GPU, f.Version, f.Notes, f.Ignored = []string{hostile}, hostile, hostile, []string{hostile}, []string{hostile}
		f.Config["product"], f.Transfers[0].Kind = hostile, hostile
		for i := range f.Kernels {
			k := &f.Kernels[i]
			k.Demangled, k.Resources.RegistersFrom = hostile, hostile
			for n := range k.Lines {
				k.Lines[n].File = hostile + ".cu"
			}
		}
	})
	writeJSON(t, filepath.Join(folder, "source.json"), map[string]any{"format": 1, "files": results.Source{hostile + ".cu": {4: hostile}}})
	s := summarize(t, folder)
	ptx := filepath.Join(folder, s.Kernels[0].PTXFile)
	check(t, os.WriteFile(ptx, []byte(strings.ReplaceAll(readFile(t, ptx), ";", "; // "+hostile)), 0o666))
	return s
}

// sweepFolder has six points, whose times are in inverse proportion to sm.count, and a failed and a pending one.
func sweepFolder(t testing.TB, workload string, schedulers ...string) string {
	t.Helper()
	folder := t.TempDir()
	x := index.Index{Format: index.Format, Keys: []string{"sm.count", "issue.scheduler"}}
	add := func(state index.State, values ...string) string {
		n := len(x.Points) + 1
		x.Points = append(x.Points, index.Point{Number: n, Workload: workload, Values: values, State: state, Cause: hostile, Folder: fmt.Sprint("a #", n)})
		return filepath.Join(folder, x.Points[n-1].Folder)
	}
	for _, sms := range []int64{20, 80, 40} {
		for _, scheduler := range schedulers {
			point := variant(t, add(index.Done, fmt.Sprint(sms), scheduler), slower(80/sms))
			check(t, OfRun(summarize(t, point)).Save(filepath.Join(point, PageFile)))
		}
	}
	add(index.Failed, "1", schedulers[0])
	add(index.Pending, "2", schedulers[0])
	writeJSON(t, filepath.Join(folder, index.File), x)
	return folder
}

func writeSweep(t testing.TB, folder string) (headline string) {
	t.Helper()
	headline, err := WriteSweep(folder)
	check(t, err)
	return headline
}

// hostilePages returns the file of each kind of page, by its name.
func hostilePages(t testing.TB) map[string]string {
	t.Helper()
	run, sweep := hostileRun(t, t.TempDir()), sweepFolder(t, hostile, hostile, "<b>")
	writeSweep(t, sweep)
	return map[string]string{
		"run": saved(t, OfRun(run)), "sweep": filepath.Join(sweep, PageFile),
		"comparison": saved(t, OfRuns([]*results.Summary{run, summarize(t, released)}, []string{hostile, "plain"})),
	}
}

// manyLaunches repeats the released launches on eight streams.
func manyLaunches(t testing.TB, launches int) *results.Summary {
	t.Helper()
	return summarize(t, variant(t, t.TempDir(), func(f *results.File) {
		kinds := f.Kernels
		f.Kernels, f.Transfers = nil, f.Transfers[:0]
		for i := range launches {
			k := kinds[i%len(kinds)]
			k.Launch, k.Stream, k.Start, k.Samples, k.SourceLines = i+1, i%8, int64(i+10)*1000, nil, nil
			if i >= len(kinds) {
				k.Lines = nil
			}
			f.Kernels = append(f.Kernels, k)
		}
	}))
}
