package gpu

import (
	"reflect"
	"strings"
	"testing"
)

// checkUsable checks that a model which was accepted holds a block, and is the same once written and read.
func checkUsable(t *testing.T, m *Model, dir string) {
	t.Helper()
	if o := m.Occupancy(Demand{Threads: m.Block.MaxThreads}); o.ByWarps < 1 || o.BySlots < 1 {
		t.Errorf("its largest block does not fit: %+v", o)
	}
	text, err := m.TOML()
	if err != nil {
		t.Fatal(err)
	}
	again, err := Load(write(t, dir, "again.toml", string(text)))
	if err != nil {
		t.Fatal(err)
	}
	if again.Name = m.Name; !reflect.DeepEqual(again, m) {
		t.Errorf("it was %+v, and is read back as %+v", m, again)
	}
}

func FuzzFile(f *testing.F) {
	whole, _ := models.ReadFile("models/v100.toml")
	f.Add(string(whole))
	f.Add("\ufeffextends = \"a100\"\r\nproduct = \"Mine\"\r\n[sm]\r\ncount = 40\r\nshared_sizes = [\"0B\", \"8KiB\"]\r\n[l2]\r\nsize = \"6MiB\"")
	f.Add("extends = 'mine.toml'\nblock = { max_dim = [1, 2, 3] }\nl1.bypass = true")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "extends") && strings.ContainsAny(text, `/\`) {
			return // it may name a file outside the folder
		}
		path := write(t, dir, "mine.toml", text)
		if m, err := Load(path); err == nil {
			checkUsable(t, m, dir)
		} else if !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func FuzzSet(f *testing.F) {
	f.Add("sm.count=40", "l2.size = 6MiB")
	f.Add(`sm.shared_sizes=["0B", "16KiB"]`, "l1.size=32768")
	f.Add("grid.max_dim=[1,2,3]", "issue.scheduler=gto")
	f.Add("sm.max_threads=64", "product=Mine")
	m, err := Load(Default)
	if err != nil {
		f.Fatal(err)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, first, second string) {
		if changed, err := m.With(first, second); err == nil {
			checkUsable(t, changed, dir)
		}
	})
}
