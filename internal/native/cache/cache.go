// Package cache keeps compiled code on disk.
//
// Any number of processes may share a directory. An entry appears whole or not at all, and carries a checksum, so a
// damaged one is a miss. A cache that cannot be read or written only makes every lookup a miss.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Key names an entry by everything that its content depends on.
type Key [sha256.Size]byte

// Cache is a directory of entries that holds about Limit bytes at most.
type Cache struct {
	Dir   string
	Limit int64
}

const (
	// shards divides the limit, so that making room reads one small directory.
	shards = 16
	// touchAfter is how stale an entry's time of use may get, which saves a write on most hits.
	touchAfter = time.Hour
	suffix     = ".code"
)

func (c Cache) path(key Key) string {
	name := hex.EncodeToString(key[:])
	return filepath.Join(c.Dir, name[:1], name+suffix)
}

func checksum(key Key, content []byte) []byte {
	hash := sha256.New()
	hash.Write(key[:])
	hash.Write(content)
	return hash.Sum(nil)
}

// DefaultLimit is the most bytes of compiled code that are kept on disk.
const DefaultLimit = 1 << 30

// In returns the cache in dir, by default heddle in the user's cache directory. It has no Dir if there is neither.
func In(dir string) Cache {
	if user, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(user, "heddle")
	}
	return Cache{Dir: dir, Limit: DefaultLimit}
}

// Get returns the content of an entry.
func (c Cache) Get(key Key) ([]byte, bool) {
	path := c.path(key)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > c.Limit/shards {
		return nil, false
	}
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size || !bytes.Equal(data[:sha256.Size], checksum(key, data[sha256.Size:])) {
		return nil, false
	}
	if now := time.Now(); now.Sub(info.ModTime()) > touchAfter {
		_ = os.Chtimes(path, now, now) // at worst it is dropped early
	}
	return data[sha256.Size:], true
}

// Put stores an entry, and drops the least recently used ones that no longer fit.
func (c Cache) Put(key Key, content []byte) error {
	var allowed syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_FSIZE, &allowed) == nil && uint64(sha256.Size+len(content)) > allowed.Cur {
		return syscall.EFBIG // the write would raise SIGXFSZ, which ends the host
	}
	path := c.path(key)
	dir := filepath.Dir(path)
	// What is stored here gets run, so nobody else may write it.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if c.dueForTrim(key, len(content)) {
		defer trim(dir, c.Limit/shards)
	}
	file, err := os.CreateTemp(dir, "new-*"+suffix)
	if err != nil {
		return err
	}
	_, err = file.Write(append(checksum(key, content), content...))
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // trim collects it otherwise
	}
	return err
}

// dueForTrim picks entries by their keys, with a chance in proportion to their size, so that a shard is read about once
// for each trimsPerShard-th of its limit that is written, by whichever processes.
func (c Cache) dueForTrim(key Key, size int) bool {
	const trimsPerShard, fileOverhead = 64, 4096
	interval := uint64(max(c.Limit/shards/trimsPerShard, 1))
	return binary.LittleEndian.Uint64(key[8:])%interval < uint64(size+fileOverhead)
}

// trim ignores errors: another process may be removing the same files.
func trim(dir string, limit int64) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), suffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if limit -= file.Size(); limit < 0 {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
