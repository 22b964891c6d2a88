// Package watch runs a command, and finds the files that its result depends on.
//
// A seccomp filter stops the command and its descendants at each system call that names a file, and at no other, so
// they run at their own speed.
package watch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Depth is how much of a file a command saw.
type Depth int

// The depths.
const (
	Looked Depth = iota + 1 // whether it is there, its type and its size
	Listed                  // the names in a folder
	Read                    // its bytes
	Found                   // only whether it is there, since each run changes its size
)

// Input is a file that a command depends on. One that was not there is an input too.
type Input struct {
	Path    string
	Depth   Depth
	State   string
	Written bool     // the command changed it, and State is how it was left
	Outputs []string // the names in a folder that do not count, since the command wrote them
}

// Files tells the states of files. Several goroutines may use one.
type Files struct {
	Ignored []string // these paths, and all below them, are never inputs
	digests sync.Map // by stamp
}

const (
	missing = "missing"
	special = "special" // a pipe or a device, whose bytes cannot be read again

	largestHashed = 64 << 20 // a larger file counts as changed once it is touched
	clockTick     = 2 * time.Second
)

// Changed returns the inputs that are no longer as they were.
func (f *Files) Changed(inputs []Input) []Input {
	return slices.DeleteFunc(slices.Clone(inputs), func(in Input) bool { return f.state(in.Path, in.Depth, in.Outputs) == in.State })
}

func (f *Files) ignores(path string) bool {
	path = filepath.Clean(path)
	holds := func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }
	return holds("/proc") || holds("/sys") || holds("/dev") && !holds("/dev/shm") || slices.ContainsFunc(f.Ignored, holds)
}

func (f *Files) state(path string, depth Depth, outputs []string) string {
	var state string
	switch info, err := os.Stat(path); {
	case err != nil:
		state = missing
	case info.IsDir() && depth == Listed:
		return listing(f.names(path), outputs)
	case info.IsDir():
		state = "folder"
	case !info.Mode().IsRegular():
		return special
	case depth == Found:
		state = "file"
	case depth == Read:
		return f.digest(path)
	default:
		state = fmt.Sprint(info.Size(), info.Mode())
	}
	if target, err := os.Readlink(path); err == nil {
		state += " at " + target
	}
	return state
}

func (f *Files) names(folder string) (names []string) {
	entries, _ := os.ReadDir(folder) // the command could read no more
	for _, entry := range entries {
		if !f.ignores(filepath.Join(folder, entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// listing returns the state of a folder. The outputs are sorted.
func listing(names, outputs []string) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(outputs, name)
		return found
	})
	return fmt.Sprintf("names %x", sha256.Sum256([]byte(strings.Join(names, "/"))))
}

func (f *Files) digest(path string) string {
	file, err := os.Open(path) // first, since that is what makes NFS fetch the times again
	if err != nil {
		return "unreadable"
	}
	defer file.Close()
	s := stampOf(path)
	if s.size > largestHashed {
		return fmt.Sprint(s.size, s.modified, s.changed)
	}
	if known, ok := f.digests.Load(s); ok {
		return known.(string)
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "unreadable"
	}
	digest := fmt.Sprintf("%x", hash.Sum(nil))
	if time.Since(time.Unix(0, s.changed)) > clockTick { // or it could change again with the same stamp
		f.digests.Store(s, digest)
	}
	return digest
}

// stamp changes whenever a file does. It is zero for one that is not there.
type stamp struct {
	device, inode           uint64
	size, modified, changed int64
}

func stampOf(path string) stamp {
	var s unix.Stat_t
	if unix.Stat(path, &s) != nil {
		return stamp{}
	}
	return stamp{s.Dev, s.Ino, s.Size, s.Mtim.Nano(), s.Ctim.Nano()}
}

// LocalAndUnchanged reports whether a path is on this machine's own disk, apart from a folder that machines share, and
// has not changed there since a time. That it differs from another machine's file then means nothing.
func LocalAndUnchanged(path, shared string, since time.Time) bool {
	for stampOf(path) == (stamp{}) && path != "/" {
		path = filepath.Dir(path)
	}
	var system unix.Statfs_t
	if unix.Statfs(path, &system) != nil {
		return false
	}
	local := []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}
	s := stampOf(path)
	return slices.Contains(local, system.Type) && s.device != stampOf(shared).device && s.changed < since.UnixNano()
}
