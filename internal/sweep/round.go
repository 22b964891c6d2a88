package sweep

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/sweep/watch"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// round is one attempt at some of a plan's points: by this process, or by one job array.
type round struct {
	Name     string
	Began    time.Time
	Plan     *Plan
	Points   []int
	Launcher []string
	Live     bool

	Tasks   int              // of the array. Each takes every Tasks-th point.
	Pinned  []string         // the user's variables that Slurm would change
	Settled map[int]*outcome // the plan's other points
}

// runner simulates the points of a round. Several goroutines may use one, and several processes one each.
type runner struct {
	*folder
	*round
	inherited []string // the environment
	node      string
}

// begin starts a round of the pending points. Its own folder replaces those of earlier rounds.
func (s *sweep) begin() (*runner, error) {
	r := &runner{folder: s.folder, inherited: os.Environ()}
	r.round = &round{Name: "heddle-sweep-" + rand.Text()[:12], Began: time.Now(), Plan: s.plan, Points: s.pending(), Launcher: s.Launcher, Live: s.Live}
	s.tidy()
	var errs []error
	for _, path := range []string{r.own(), s.file(evidenceFolder), s.file(pointsFolder)} {
		errs = append(errs, os.MkdirAll(path, 0o777))
	}
	for i, g := range s.plan.GPUs {
		errs = append(errs, os.Mkdir(filepath.Dir(r.gpuFile(i)), 0o777), os.WriteFile(r.gpuFile(i), g.TOML, 0o666))
	}
	return r, errors.Join(append(errs, os.WriteFile(r.own("stdin"), nil, 0o666))...)
}

// tidy removes the recordings and unfinished points of rounds that have ended. What stays is never used.
func (f *folder) tidy() { _ = os.RemoveAll(f.file(roundsFolder)) }

// own returns a path in the round's folder.
func (r *runner) own(names ...string) string {
	return r.file(append([]string{roundsFolder, r.Name}, names...)...)
}

// gpuFile has the model's name, since heddle sim calls a model after its file.
func (r *runner) gpuFile(i int) string {
	return r.own(fmt.Sprint("gpu-", i), r.Plan.GPUs[i].Name+".toml")
}

// run is one command that has ended, with the folder that has its output.
type run struct {
	watch.Result
	folder  string
	created map[string]bool // the files that it wrote anew
}

func (x *run) succeeded() bool { return x.Status == 0 && !x.Interrupted }

// simulate gives a point its folder and its outcome. An error is the sweep's own, and not the point's.
func (r *runner) simulate(ctx context.Context, at point) (*outcome, error) {
	w := &r.Plan.Workloads[at.Workload]
	args := append([]string{"sim", "--gpu=" + r.gpuFile(at.GPU)}, w.simFlags(r.Plan.GPUs[at.GPU].MaxCycles)...)
	for _, set := range at.Sets {
		args = append(args, "--set="+set)
	}
	args = append(args, w.runFlags()...)
	model, err := gpu.Load(r.gpuFile(at.GPU))
	if err == nil {
		model, err = model.With(at.Sets...)
	}
	if err != nil {
		return nil, err
	}
	x, err := r.replay(ctx, at, model, args)
	o := &outcome{Round: r.Name, Began: r.Began, Node: r.node, Model: at.Model, Replayed: x != nil}
	if x == nil && err == nil {
		x, err = r.program(ctx, w, args, "--out=.")
	}
	if err != nil {
		return nil, err
	}
	switch {
	case x.ReadsStdin && w.losesInput():
		o.Cause = "the program reads its standard input, which a sweep can give to each run only from a file: add < FILE, or < /dev/null"
	case !x.succeeded():
		o.Cause = x.ending() + x.lastWords()
	default:
		if err := writeRows(filepath.Join(x.folder, results.StatsFile), filepath.Join(x.folder, rowsFile), model); err != nil {
			o.Cause = err.Error() + x.lastWords()
		}
	}
	if o.Evidence, err = r.keep(&evidence{Setup: w.Setup, Usage: x.Usage}); err != nil {
		return nil, err
	}
	o.Sizes = sizes(x.folder)
	if err := errors.Join(save(filepath.Join(x.folder, outcomeFile), o), os.RemoveAll(r.file(at.Folder))); err != nil {
		return nil, err
	}
	return o, os.Rename(x.folder, r.file(at.Folder))
}

// program runs heddle on a workload's program. Runs that would get in the way of each other's files take turns.
func (r *runner) program(ctx context.Context, w *workload, args []string, output string) (*run, error) {
	once := func(how int) (*run, error) {
		held, err := lock(r.own("programs"), how)
		if err != nil {
			return nil, err
		}
		x, err := r.command(ctx, w, args, output, append([]string{"--"}, w.Command...))
		return x, errors.Join(err, held.Close())
	}
	turns := r.own("turns-" + digest(w.Name))
	if exists(turns) {
		return once(unix.LOCK_EX)
	}
	x, err := once(unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	takeTurns := func() error { return os.WriteFile(turns, nil, 0o666) }
	switch {
	case r.shared(x.Reread):
		if err := errors.Join(takeTurns(), os.RemoveAll(x.folder)); err != nil {
			return nil, err
		}
		return once(unix.LOCK_EX)
	case x.Status.ExitStatus() > 0 && x.Status.ExitStatus() != exitTimeout && r.shared(slices.Collect(maps.Keys(x.created))):
		// It may have failed of itself, or as a script does that builds a program which another is running.
		if err := os.RemoveAll(x.folder); err != nil {
			return nil, err
		}
		if x, err = once(unix.LOCK_EX); err == nil && x.succeeded() {
			err = takeTurns()
		}
	}
	return x, err
}

// creates notes that a run writes a file anew, and whether another did so before.
func (r *runner) creates(path string, already map[string]bool) {
	if mark := r.own("wrote-" + digest(path)); !already[path] && errors.Is(os.Mkdir(mark, 0o777), fs.ErrExist) {
		_ = os.Mkdir(mark+"-again", 0o777) // it may be there
	}
	already[path] = true
}

// shared reports whether several runs have written any of these files.
func (r *runner) shared(paths []string) bool {
	for _, path := range paths {
		if exists(r.own("wrote-" + digest(path) + "-again")) {
			return true
		}
	}
	return false
}

// command runs heddle with a new folder for its output, which is a flag whose value is a path within that folder.
func (r *runner) command(ctx context.Context, w *workload, args []string, output string, rest []string) (*run, error) {
	x := &run{folder: r.own("run-" + rand.Text()), created: map[string]bool{}}
	if err := os.Mkdir(x.folder, 0o777); err != nil {
		return nil, err
	}
	flag, name, _ := strings.Cut(output, "=")
	stdin, inErr := os.Open(cmp.Or(w.Stdin, r.own("stdin")))
	stdout, outErr := os.Create(filepath.Join(x.folder, stdoutFile))
	stderr, errErr := os.Create(filepath.Join(x.folder, stderrFile))
	defer func() { _, _, _ = stdin.Close(), stdout.Close(), stderr.Close() }() // only the command has used them
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		x.Result, err = r.files.Run(ctx, watch.Command{
			Launcher: r.Launcher, Args: slices.Concat([]string{r.Plan.Heddle}, args, []string{flag, filepath.Join(x.folder, name)}, rest),
			Env: w.environment(r.inherited), Dir: w.Dir, Stdin: stdin, Stdout: stdout, Stderr: stderr,
			Supervises: true, Creates: func(path string) { r.creates(path, x.created) },
		})
	}
	if err == nil && r.node != "" && (x.Interrupted || x.Status.Signaled()) {
		select { // Slurm signals a task's processes one by one, and its end is no fault of the point's
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(time.Second):
		}
	}
	return x, err
}
