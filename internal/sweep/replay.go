package sweep

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/recording"
	"github.com/heddle-gpu/heddle/internal/sweep/watch"
)

// What the folder of a recording holds, beside the program's output.
const (
	recordingFile = "recording"
	usageFile     = "usage"
	uselessFile   = "useless" // there once it is known that the recording cannot stand for the program
)

const (
	exitTimeout = 124
	// patience is how long a recording may keep other points waiting. Its program may hang on that one GPU.
	patience = 10 * time.Second
)

// replay simulates a point from a recording. It returns nil unless that gives just what the program would have.
func (r *runner) replay(ctx context.Context, at point, model *gpu.Model, args []string) (*run, error) {
	w := &r.Plan.Workloads[at.Workload]
	if r.Live || len(r.Plan.Points) == len(r.Plan.Workloads) {
		return nil, nil
	}
	from, err := r.findRecording(ctx, at, model)
	if from == "" || err != nil {
		return nil, err
	}
	recorded, err := load[watch.Usage](filepath.Join(from, usageFile))
	if err != nil {
		return nil, err
	}
	x, err := r.command(ctx, w, args, "--out=.", []string{"--exact", "--with-source", "--replay", filepath.Join(from, recordingFile)})
	if err != nil {
		return nil, err
	}
	if !x.succeeded() && x.Status.ExitStatus() != exitTimeout { // which the program would only repeat
		return nil, errors.Join(giveUp(from), os.RemoveAll(x.folder))
	}
	x.Inputs, x.ReadsStdin, x.Unknown = slices.Concat(recorded.Inputs, x.Inputs), recorded.ReadsStdin, cmp.Or(recorded.Unknown, x.Unknown)
	return x, x.takeOutput(from)
}

// takeOutput gives a replay what its program printed when it was recorded.
func (x *run) takeOutput(from string) error {
	recorded, recordedErr := os.ReadFile(filepath.Join(from, stderrFile))
	own, ownErr := os.ReadFile(filepath.Join(x.folder, stderrFile))
	err := errors.Join(recordedErr, ownErr, os.WriteFile(filepath.Join(x.folder, stderrFile), append(recorded, own...), 0o666))
	if printed := filepath.Join(x.folder, recordingFile); err == nil && os.Link(filepath.Join(from, stdoutFile), printed) == nil { // or it has only the kernels'
		err = os.Rename(printed, filepath.Join(x.folder, stdoutFile))
	}
	return err
}

func giveUp(recordingFolder string) error {
	return os.WriteFile(filepath.Join(recordingFolder, uselessFile), nil, 0o666)
}

// findRecording returns the folder of a recording whose program was answered as a point would answer it, or nothing.
//
// A workload's recordings form a tree. The points that differ from one in the same way share the next, so each is made
// once, by whichever process needs it first.
func (r *runner) findRecording(ctx context.Context, at point, model *gpu.Model) (string, error) {
	for name := digest(at.Workload); ; {
		folder := r.own("recording-" + name)
		fresh, err := r.record(ctx, &r.Plan.Workloads[at.Workload], model, folder)
		if err != nil || !exists(folder) || exists(filepath.Join(folder, uselessFile)) {
			return "", err
		}
		differences, usable := compare(filepath.Join(folder, recordingFile), model)
		switch {
		case !usable:
			return "", giveUp(folder)
		case len(differences) == 0:
			return folder, nil
		case fresh || len(r.Plan.Keys) == 1: // no other point would share the next
			return "", nil
		}
		name = digest(name, differences)
	}
}

// compare returns what a GPU would have answered otherwise. A recording is of no use if its program could tell how
// fast the GPU was, since nothing shows what it made of that.
func compare(path string, model *gpu.Model) (differences []string, usable bool) {
	recorded, err := recording.Open(path)
	if err != nil || recorded.Timing != (recording.Timing{}) || len(recorded.Processes) == 0 {
		return nil, false
	}
	differences, err = recorded.Differences(model)
	return differences, err == nil
}

// record makes the folder of a recording unless it is there, or another is slow to make it, and reports whether it did.
func (r *runner) record(ctx context.Context, w *workload, model *gpu.Model, folder string) (fresh bool, err error) {
	if exists(folder) {
		return false, nil
	}
	held, err := awaitLock(ctx, folder+".lock")
	if held == nil {
		return false, err
	}
	defer held.Close()
	if exists(folder) {
		return false, nil
	}
	text, err := model.TOML()
	path := r.own(digest(text) + ".toml")
	if err := errors.Join(err, renameio.WriteFile(path, text, 0o666)); err != nil {
		return false, err
	}
	x, err := r.program(ctx, w, append([]string{"run", "--gpu=" + path}, w.runFlags()...), "--record="+recordingFile)
	if err != nil {
		return false, err
	}
	if x.succeeded() {
		err = save(filepath.Join(x.folder, usageFile), x.Usage)
	} else { // a live run will say why
		err = giveUp(x.folder)
	}
	if err != nil {
		return false, err
	}
	if err := os.Rename(x.folder, folder); err != nil && !exists(folder) { // without locks, another may be first
		return false, err
	}
	return true, nil
}

// awaitLock returns nil once any process has lost its patience with the lock's holder.
func awaitLock(ctx context.Context, path string) (*os.File, error) {
	for began := time.Now(); ctx.Err() == nil; time.Sleep(min(time.Since(began)/4+time.Millisecond, time.Second)) {
		held, err := lock(path, unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return held, err
		}
		if slow := path + "-slow"; exists(slow) || time.Since(began) > patience {
			return nil, os.WriteFile(slow, nil, 0o666)
		}
	}
	return nil, ctx.Err()
}
