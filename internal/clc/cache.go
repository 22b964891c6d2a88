package clc

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"io/fs"
	"slices"
	"sync"

	"github.com/heddle-gpu/heddle/internal/native/cache"
)

// The compiler's own source is its version, so that no change to it can be served a stale program.
//
//go:embed cache.go clc.go join.go library.go mend.go module.go object.go options.go printf.go ptx.go range.go library
var files embed.FS

// Version identifies the compiler and its library.
var Version = sync.OnceValue(func() []byte {
	hash := sha256.New()
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		text, _ := files.ReadFile(path) // a directory has none
		hash.Write(text)
		return nil
	})
	return hash.Sum(nil)
})

// cached returns what produce makes of an input of some kind, from the disk if it has been made before.
func cached[T any](c *Compiler, kind, input string, produce func() (T, error)) (result T, err error) {
	if c.cache.Dir == "" {
		return produce()
	}
	key := cache.Key(sha256.Sum256(slices.Concat(Version(), []byte(kind+"\n"+input))))
	if entry, ok := c.cache.Get(key); ok && json.Unmarshal(entry, &result) == nil {
		return result, nil
	}
	if result, err = produce(); err != nil {
		return result, err
	}
	if entry, err := json.Marshal(result); err == nil {
		_ = c.cache.Put(key, entry) // without it, the next run compiles again
	}
	return result, nil
}
