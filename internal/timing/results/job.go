// Package results carries a simulation's results from the processes of a program to the files in its folder.
//
// Each process appends what it finishes to a file of its own, so that nothing is lost when it is killed and memory does
// not grow. When the program has ended, the heddle command merges those files.
package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/gpgpusim"
)

// What a folder of results holds.
const (
	StatsFile  = "stats.json"
	ModelFile  = "gpu.toml"
	PageFile   = "report.html" // which package report writes
	sourceFile = "source.json"
	ptxFolder  = "ptx"
	spool      = ".unmerged" // while the program runs
	jobFile    = "job.json"
)

var outputs = []string{StatsFile, ModelFile, PageFile, sourceFile, ptxFolder, spool, gpgpusim.OutputFile, gpgpusim.LinesFile}

// Job is what the processes of a program are asked to simulate.
type Job struct {
	Kernels                    []string // as ParseSelection takes them
	MaxCycles, MaxInstructions int64
	Ptxas                      string // the assembler to ask for register counts, if any
	NoSource                   bool   // the files that modules name are not to be opened
}

// Folder is where the results of one run go.
type Folder struct {
	Path string // absolute
	// Merged is what Merge found, so that it need not be read again.
	Merged *Summary

	model *gpu.Model
	job   Job
	lock  *os.File // held until the command ends
}

// Create makes a folder ready. Unless replace is set, it refuses one that has results.
func Create(path string, m *gpu.Model, job Job, replace bool) (*Folder, error) {
	if _, err := ParseSelection(job.Kernels); err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f := &Folder{Path: absolute, model: m, job: job}
	if err := f.claim(); err != nil {
		return nil, err
	}
	for _, name := range outputs {
		if _, err := os.Lstat(f.file(name)); err == nil && !replace {
			return nil, fmt.Errorf("%s already exists: give another --out, or --force to replace the results there", filepath.Join(path, name))
		}
	}
	for _, name := range outputs {
		if err := f.remove(name); err != nil {
			return nil, err
		}
	}
	if err := os.Mkdir(f.file(spool), 0o777); err != nil {
		return nil, err
	}
	model, modelErr := m.TOML()
	text, jobErr := json.Marshal(job)
	return f, errors.Join(modelErr, jobErr, os.WriteFile(f.ModelPath(), model, 0o666), os.WriteFile(f.file(spool, jobFile), text, 0o666))
}

// claim makes the folder, and keeps other runs out of it even if they would replace its results.
func (f *Folder) claim() (err error) {
	if err := os.MkdirAll(f.Path, 0o777); err != nil {
		return err
	}
	if f.lock, err = os.Open(f.Path); err != nil {
		return err
	}
	// Any other error is a file system that has no locks.
	if unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK {
		return errors.Join(fmt.Errorf("another simulation is writing to %s", f.Path), f.lock.Close())
	}
	return nil
}

// remove deletes an earlier output. Of the PTX it takes only what a run wrote, since the name of that folder is common.
func (f *Folder) remove(name string) error {
	if name != ptxFolder {
		return os.RemoveAll(f.file(name))
	}
	entries, _ := os.ReadDir(f.file(name)) // it need not exist
	for _, entry := range entries {
		if ours, _ := filepath.Match(ptxPattern, entry.Name()); ours {
			if err := os.Remove(f.file(name, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// Discard undoes Create, for a program that could not start.
func (f *Folder) Discard() error {
	return errors.Join(os.RemoveAll(f.file(spool)), os.Remove(f.ModelPath()))
}

// ModelPath returns the file that has the resolved model.
func (f *Folder) ModelPath() string { return f.file(ModelFile) }

func (f *Folder) file(names ...string) string {
	return filepath.Join(append([]string{f.Path}, names...)...)
}
