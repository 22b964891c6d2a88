package sweep

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const aWorkload = "\n[[workload]]\ncommand = ['/bin/sh']\n"

func planOf(text string) (*Plan, error) {
	spec, err := parseSpec("study.toml", []byte(text))
	if err != nil {
		return nil, err
	}
	return spec.Plan(Host{Load: func(name string) (*gpu.Model, int64, error) {
		if gpu.IsFile(name) { // a fuzzer must not open what it likes
			return nil, 0, os.ErrNotExist
		}
		m, err := gpu.Load(name)
		return m, 0, err
	}})
}

const sample = `gpu = "v100"
[set]
l1.size = "64KiB"
[vary]
l2.size = ["3MiB", "6MiB"]
[[point]]
sm.count = 40
[[point]]
gpu = "a100"
` + aWorkload

func TestPoints(t *testing.T) {
	p, err := planOf(sample)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, at := range p.Points {
		got = append(got, p.describe(at))
	}
	want := []string{
		"sh sm.count=40 gpu=v100 l2.size=3MiB", "sh sm.count=40 gpu=v100 l2.size=6MiB",
		"sh sm.count=108 gpu=a100 l2.size=3MiB", "sh sm.count=108 gpu=a100 l2.size=6MiB",
	}
	if !slices.Equal(got, want) || !slices.Equal(p.Points[3].Sets, []string{"l1.size=64KiB", "l2.size=6MiB"}) {
		t.Errorf("the points are %q, the last with %q", got, p.Points[3].Sets)
	}
}

func TestRefusals(t *testing.T) {
	hundred := "[" + strings.Repeat("1,", 100) + "]\n"
	for text, want := range map[string]string{
		"":                                     "name a program",
		"format = 2\nnew = 1":                  "has format 2",
		"[vary\n":                              "study.toml:1:",
		"[[points]]":                           "study.toml:1:3: unknown key points",
		"[[workload]]\ncmd = 1":                "study.toml:2:1: unknown key cmd: a workload has",
		"[[workload]]\ncommand = './app 1'":    "study.toml:2:11: this must be a list",
		"[[workload]]\nenv.N = 1":              "this must be text in quotes",
		"[[workload]]\nmax_cycles = '1'":       "this must be a whole number",
		"[[workload]]":                         "has no command",
		aWorkload + aWorkload:                  "two workloads are called sh",
		aWorkload + "dir = 'absent'":           "absent: no such file",
		aWorkload + "stdin = '/'":              "not a plain file",
		aWorkload + "devices = 999":            "the number of devices",
		aWorkload + "kernels = ['5-1']":        "--kernels",
		aWorkload + "max_cycles = -1":          "cannot be negative",
		"vary.sm.count = 4" + aWorkload:        "needs a list of values",
		"vary.sm.count = []" + aWorkload:       "has no values",
		"vary.sm.count = [4, 4]" + aWorkload:   "at sm.count=4: this point is there twice",
		"vary.sm.cont = [4, 5]" + aWorkload:    "did you mean sm.count",
		"vary.sm.count = [4.5]" + aWorkload:    "not a whole number",
		"vary.gpu = ['v100', 'x']" + aWorkload: `unknown GPU "x"`,

		"[[workload]]\ncommand = ['/bin/sh', '--in=/dev/fd/63']":        "can be read only once",
		"vary.l1.replacement = ['lru', 'best']" + aWorkload:             `"best" is unknown`,
		"vary.sm.count = [4]\nset.sm.count = 4" + aWorkload:             "both set and varied",
		"vary.sm.count = [4]\n[[point]]\nsm.count = 5" + aWorkload:      "varied twice",
		"[vary]\na=" + hundred + "b=" + hundred + "c=[1,2]" + aWorkload: "that makes 20000 points, and a sweep may have 10000",
	} {
		if _, err := planOf(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngives %v, want %s", text, err, want)
		}
	}
}

func TestAFileAsWindowsSavesIt(t *testing.T) {
	const text = "gpu = 'v100'\r\n[vary]\r\nl2.size = ['3 MiB']\r\n"
	for name, saved := range map[string]string{"Notepad": "\ufeff" + text, "PowerShell": "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"} {
		path := filepath.Join(t.TempDir(), "study.toml")
		if err := os.WriteFile(path, []byte(saved), 0o666); err != nil {
			t.Fatal(err)
		}
		if spec, err := ReadSpec(path); err != nil || spec.GPU != "v100" || fmt.Sprint(spec.Vary) != "[{l2.size [3 MiB]}]" {
			t.Errorf("from %s: %v, %v", name, spec, err)
		}
	}
}

// Among a thousand guesses, every change must be noticed, and what is kept of the one variable must fit several.
func TestAVariableCountsButCannotBeGuessed(t *testing.T) {
	with := func(password int) *workload {
		w, err := prepare(Workload{Command: []string{"/bin/sh"}}, Host{Environment: []string{fmt.Sprint("PASSWORD=", password)}})
		if err != nil {
			t.Fatal(err)
		}
		return &w
	}
	kept, reasons := with(-1).Setup, map[string]int{}
	for guess := range 1000 {
		reasons[with(guess).difference(kept)]++
	}
	if len(reasons) != 2 || reasons[anyVariable] == 0 || reasons["the variable PASSWORD"] < 950 || with(-1).difference(kept) != "" {
		t.Errorf("the reasons are %v", reasons)
	}
}

func TestParseAxis(t *testing.T) {
	for text, want := range map[string]string{
		" sm.count = 1, 2":      "{sm.count [1 2]}",
		"k=[1,2,3],[4,5,6]":     "{k [[1,2,3] [4,5,6]]}",
		"sm.count=1,":           "needs a key",
		"sm.count":              "needs a key",
		"=1,2":                  "needs a key",
		"gpu=v100,my=own.toml ": "{gpu [v100 my=own.toml]}",
	} {
		if axis, err := ParseAxis(text); !strings.Contains(fmt.Sprint(axis, err), want) {
			t.Errorf("%q gives %v, %v", text, axis, err)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	names := map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@SUM(A1)": "'@SUM(A1)", "\t=a": "'\t=a", " =a": "' =a",
		`k<"a,b", 'c'>`: `k<"a,b", 'c'>`, "a\n=b": "a\n=b", "a=b": "a=b",
	}
	file := results.File{Run: results.Run{Format: stats.Format, Config: map[string]any{}}, Transfers: []stats.Transfer{}}
	for name := range names {
		file.Kernels = append(file.Kernels, stats.Kernel{Name: name, Demangled: name})
	}
	from, to := filepath.Join(t.TempDir(), "stats.json"), filepath.Join(t.TempDir(), "rows.csv")
	text, _ := json.Marshal(file)
	if err := os.WriteFile(from, text, 0o666); err != nil {
		t.Fatal(err)
	}
	m, err := gpu.Load(gpu.Default)
	if err == nil {
		err = writeRows(from, to, m)
	}
	if err != nil {
		t.Fatal(err)
	}
	text, _ = os.ReadFile(to)
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil || len(rows) != len(names) {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	for i, row := range rows {
		if want := names[file.Kernels[i].Name]; row[0] != want || row[1] != want {
			t.Errorf("the row starts with %q, want %q", row[:2], want)
		}
	}
}

func FuzzSpec(f *testing.F) {
	f.Add(sample)
	f.Add("vary.block.max_dim = [[1, 2, 3]]\nvary.gpu = ['h100']" + aWorkload + "name = '../x'\nenv = {A = 'b'}\nkernels = ['k*:1-2']\ndevices = 2")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := planOf(text)
		if err != nil {
			return
		}
		folders := map[string]bool{}
		for _, at := range p.Points {
			if len(at.Values) != len(p.Keys) || filepath.Dir(at.Folder) != pointsFolder || folders[at.Folder] {
				t.Errorf("a point is %+v, with the keys %q", at, p.Keys)
			}
			folders[at.Folder] = true
		}
		if len(p.Points) == 0 || len(p.Points) > MaxPoints {
			t.Errorf("there are %d points", len(p.Points))
		}
	})
}
