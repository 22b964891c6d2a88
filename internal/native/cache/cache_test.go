package cache

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func put(t *testing.T, c Cache, key Key, content []byte) {
	t.Helper()
	if err := c.Put(key, content); err != nil {
		t.Error(err)
	}
}

func TestDamageIsAMiss(t *testing.T) {
	c, key, content := Cache{t.TempDir(), 1 << 20}, Key{1}, []byte("some code")
	put(t, c, Key{2}, content)
	another, _ := os.ReadFile(c.path(Key{2}))
	for name, damage := range map[string]func([]byte) []byte{
		"empty":         func([]byte) []byte { return nil },
		"cut":           func(data []byte) []byte { return data[:len(data)-1] },
		"flipped":       func(data []byte) []byte { data[len(data)-2] ^= 1; return data },
		"another entry": func([]byte) []byte { return another },
	} {
		put(t, c, key, content)
		if got, ok := c.Get(key); !ok || !bytes.Equal(got, content) {
			t.Fatalf("got %q, %v", got, ok)
		}
		data, _ := os.ReadFile(c.path(key))
		if err := os.WriteFile(c.path(key), damage(data), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, ok := c.Get(key); ok {
			t.Errorf("%s: a hit", name)
		}
	}
}

func TestConcurrentWritersLeaveWholeEntriesWithinTheLimit(t *testing.T) {
	c := Cache{t.TempDir(), 64 << 10}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for i := range 100 {
				key, content := Key(sha256.Sum256([]byte{byte(i)})), bytes.Repeat([]byte{byte(i)}, 1000)
				_ = c.Put(key, content) // another writer may trim it away unfinished
				if got, ok := c.Get(key); ok && !bytes.Equal(got, content) {
					t.Errorf("entry %d is wrong", i)
				}
			}
		})
	}
	group.Wait()
	paths, _ := filepath.Glob(filepath.Join(c.Dir, "*", "*"))
	if size := int64(len(paths)) * (1000 + sha256.Size); size > c.Limit || size < c.Limit/4 {
		t.Errorf("it holds %d bytes, with a limit of %d", size, c.Limit)
	}
}

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	c, content := Cache{t.TempDir(), shards * 2500}, make([]byte, 1000)
	for i, key := range []Key{{1}, {2}} {
		put(t, c, key, content)
		then := time.Now().Add(time.Duration(i-5) * touchAfter)
		if err := os.Chtimes(c.path(key), then, then); err != nil {
			t.Fatal(err)
		}
	}
	c.Get(Key{1})
	put(t, c, Key{3}, content)
	for key, want := range map[Key]bool{{1}: true, {2}: false, {3}: true} {
		if _, got := c.Get(key); got != want {
			t.Errorf("entry %d: kept is %v", key[0], got)
		}
	}
}

func TestMostSmallEntriesTrimNothing(t *testing.T) {
	c, trims := Cache{Limit: DefaultLimit}, 0
	const entries, size = 20000, 5000
	for i := range entries {
		if c.dueForTrim(sha256.Sum256([]byte{byte(i), byte(i >> 8)}), size) {
			trims++
		}
	}
	if least := entries * size / (DefaultLimit / shards / 32); trims < least || trims > entries/50 {
		t.Errorf("%d of %d entries trim their shard", trims, entries)
	}
	if !c.dueForTrim(sha256.Sum256(nil), 1<<20) {
		t.Error("a large entry does not")
	}
}

func FuzzEntry(f *testing.F) {
	c, key, content := Cache{f.TempDir(), 1 << 20}, Key{1}, []byte("some code")
	if err := c.Put(key, content); err != nil {
		f.Fatal(err)
	}
	whole := append(checksum(key, content), content...)
	f.Add(whole)
	f.Add(whole[:sha256.Size])
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(c.path(key), data, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, ok := c.Get(key); ok != bytes.Equal(data, whole) || ok && !bytes.Equal(got, content) {
			t.Errorf("got %q, %v", got, ok)
		}
	})
}
