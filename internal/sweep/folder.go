package sweep

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/sweep/watch"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// What a sweep's folder holds.
const (
	// TableFile has a row for each point and launch.
	TableFile    = "results.csv"
	pointsFolder = "points"

	// The rest is private to one build of Heddle. What another cannot read, it simulates again.
	privateFolder  = ".sweep"
	lockFile       = privateFolder + "/lock"
	evidenceFolder = privateFolder + "/inputs"
	roundsFolder   = privateFolder + "/rounds"
	logsFolder     = privateFolder + "/slurm"
	jobFile        = privateFolder + "/job" // names the round that is on Slurm, until it is collected
)

// What a point's folder holds, beside what heddle sim writes.
const (
	stdoutFile  = "stdout"
	stderrFile  = "stderr"
	rowsFile    = ".rows.csv"
	outcomeFile = ".outcome"
)

var outputs = []string{TableFile, index.File, results.PageFile, pointsFolder}

// folder is a sweep's, by its real path.
type folder struct {
	path  string
	files *watch.Files
}

func openFolder(path string) (*folder, error) {
	path, err := realPath(path)
	f := &folder{path, new(watch.Files)}
	for _, name := range append([]string{privateFolder}, outputs...) { // the rest may be the program's
		f.files.Ignored = append(f.files.Ignored, f.file(name))
	}
	if cache, err := os.UserCacheDir(); err == nil { // code there is found by its content
		f.files.Ignored = append(f.files.Ignored, filepath.Join(cache, "heddle"))
		if cache, err = realPath(cache); err == nil {
			f.files.Ignored = append(f.files.Ignored, filepath.Join(cache, "heddle"))
		}
	}
	return f, err
}

// claimFolder makes a folder, and keeps other sweeps out of it until the lock is closed.
func claimFolder(path string, replace bool) (f *folder, held *os.File, err error) {
	if _, err := os.Stat(filepath.Join(path, privateFolder)); err != nil && !replace {
		for _, name := range slices.Concat([]string{results.StatsFile}, outputs) {
			if _, err := os.Lstat(filepath.Join(path, name)); err == nil {
				return nil, nil, fmt.Errorf("%s is there, and not from a sweep: give another --out, or --force to write there anyway", filepath.Join(path, name))
			}
		}
	}
	if err := os.MkdirAll(filepath.Join(path, privateFolder), 0o777); err != nil {
		return nil, nil, err
	}
	if f, err = openFolder(path); err != nil {
		return nil, nil, err
	}
	if held, err = lock(f.file(lockFile), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another sweep is using %s", path)
	}
	return f, held, err
}

func (f *folder) file(names ...string) string {
	return filepath.Join(append([]string{f.path}, names...)...)
}

// lock takes a lock that ends with its file, or with the process. A file system that has no locks gives it at once.
func lock(path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666) // NFS locks only what may be written
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; err == unix.EINTR; {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err == unix.EWOULDBLOCK {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// save writes a private file, whole or not at all. Gobs keep the bytes of paths and arguments that are not UTF-8.
func save(path string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return renameio.WriteFile(path, data.Bytes(), 0o600, renameio.WithTempDir(filepath.Dir(path))) // it may have digests of secrets
}

func load[T any](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(value); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
