package report

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/fuzztest"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

func decode(t testing.TB, text []byte) (tree any) {
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	check(t, in.Decode(&tree))
	return tree
}

// edit changes one value somewhere in a tree, or removes it.
func edit(t testing.TB, c *fuzztest.Choices, tree any) any {
	switch old := tree.(type) {
	case map[string]any:
		if keys := slices.Sorted(maps.Keys(old)); len(keys) > 0 {
			// Most of what is read lies in a few of the fields.
			key := fuzztest.Pick(c, append(keys, slices.DeleteFunc(slices.Repeat([]string{"kernels", "counters", "lines", "samples"}, 8),
				func(key string) bool { return old[key] == nil })...))
			if old[key] = edit(t, c, old[key]); c.Below(8) == 7 {
				delete(old, key)
			}
		}
	case []any:
		if len(old) == 0 {
			break
		}
		at := c.Below(len(old))
		if c.Below(4) == 3 {
			text, _ := json.Marshal(old[at]) // it came from JSON
			return fuzztest.EditList(c, old, func() any { return decode(t, text) })
		}
		old[at] = edit(t, c, old[at])
	case json.Number:
		n, _ := old.Int64() // a fraction is 0
		return json.Number(strconv.FormatInt(int64(c.Number(uint64(n))), 10))
	case string:
		return fuzztest.Pick(c, []string{"", "x", "é", "0B", "1MiB", hostile})
	case bool:
		return !old
	}
	return tree
}

// checkResults checks that a stats.json is either refused by name, or makes every page and export.
func checkResults(t *testing.T, folder string, text []byte, other *results.Summary) {
	path := filepath.Join(folder, results.StatsFile)
	check(t, os.WriteFile(path, text, 0o666))
	s, err := results.Summarize(path)
	if err != nil {
		if !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
		return
	}
	var trace bytes.Buffer
	if check(t, WriteTrace(&trace, s.Totals)); !json.Valid(trace.Bytes()) {
		t.Errorf("the trace is not JSON: %s", &trace)
	}
	check(t, WriteProfile(io.Discard, s))
	check(t, OfRun(s).Save(os.DevNull))
	check(t, OfRuns([]*results.Summary{s, other}, []string{"a", "b"}).Save(os.DevNull))
}

// FuzzValues edits the values of a released stats.json.
func FuzzValues(f *testing.F) {
	folder := variant(f, f.TempDir(), func(file *results.File) {
		k := &file.Kernels[0]
		file.Kernels, k.Samples, k.Lines, k.SourceLines = file.Kernels[:1], k.Samples[:3], k.Lines[:4], nil // it runs oftener
	})
	text, other := readFile(f, filepath.Join(folder, results.StatsFile)), summarize(f, folder)
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, choices []byte) {
		tree := decode(t, []byte(text))
		for c := fuzztest.New(choices); c.More(); {
			tree = edit(t, c, tree)
		}
		edited, err := json.Marshal(tree)
		check(t, err)
		checkResults(t, folder, edited, other)
	})
}

// FuzzStats reads any bytes as a stats.json.
func FuzzStats(f *testing.F) {
	folder, other := f.TempDir(), summarize(f, released)
	f.Add([]byte(`{"format":1,"config":{"sm":{"count":2,"shared_sizes":["0B","228KiB"]}},"transfers":[{"kind":"fill","cycles":2}],` +
		`"kernels":[{"cycles":9,"counters":{"stall_idle":1},"lines":[{"line":1}],"samples":[{"cycle":3}]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) { checkResults(t, folder, text, other) })
}
