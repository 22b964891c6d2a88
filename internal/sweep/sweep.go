package sweep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/sweep/slurm"
	"github.com/heddle-gpu/heddle/internal/sweep/watch"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// Options say where and how a sweep runs. None of them changes a result.
type Options struct {
	Out    string
	Force  bool           // simulate every point again
	Live   bool           // run the program at each point, and replay nothing
	Jobs   int            // the points that run at one time on this machine
	Slurm  *slurm.Options // nil for this machine
	Detach bool           // return once Slurm has the job

	Launcher []string // a command that calls watch.Exec; without one, no result is used again
	Task     []string // a command that calls Task with its two further arguments
	Report   func(folder string) (headline string, err error)
	Log      *os.File
}

// Errors of a sweep that has written all the results that it has.
var (
	ErrFailed     = errors.New("some points have no results")
	ErrUnfinished = errors.New("the sweep was interrupted")
)

type sweep struct {
	*folder
	Options
	plan     *Plan
	outcomes []*outcome // of each point; nil while it is pending
}

// Run simulates the points of a plan whose results are not already in the folder, and writes results.csv.
func Run(ctx context.Context, plan *Plan, o Options) error {
	f, held, err := claimFolder(o.Out, o.Force)
	if err != nil {
		return err
	}
	defer held.Close()
	s := &sweep{f, o, plan, make([]*outcome, len(plan.Points))}
	rejoined, err := s.rejoin(ctx)
	if err != nil {
		return err
	}
	s.survey(rejoined)
	if s.onSlurm() { // it was left again
		return s.conclude(ctx, nil)
	}
	if err := s.start(); err != nil {
		return err
	}
	for len(s.pending()) > 0 && err == nil && ctx.Err() == nil && !s.onSlurm() {
		if s.Slurm != nil {
			err = s.submit(ctx)
		} else {
			err = s.runHere(ctx)
		}
	}
	return s.conclude(ctx, err)
}

func (s *sweep) say(format string, args ...any) {
	_, _ = fmt.Fprintln(s.Log, "heddle:", simt.Printable(fmt.Sprintf(format, args...)))
}

func (s *sweep) judge() *judge { return &judge{s.folder, s.plan, map[string]*evidence{}} }

// survey takes up the earlier results that still stand. A failure stands only if it is from the round of that name.
func (s *sweep) survey(round string) {
	j, reasons, kept := s.judge(), map[string]int{}, 0
	for i, at := range s.plan.Points {
		if known := s.outcomes[i]; known != nil && known.Evidence == "" { // Slurm has just ended it
			continue
		}
		s.outcomes[i] = nil
		o := s.outcome(at)
		if o == nil || s.Force || o.Cause != "" && o.Round != round {
			continue
		}
		if reason := j.stale(at, o); reason != "" {
			reasons[reason]++
		} else if s.outcomes[i] = o; o.Cause == "" {
			kept++
		}
	}
	if kept > 0 {
		s.say("%d of %d points are already done", kept, len(s.outcomes))
	}
	const mostReasons = 5
	for _, reason := range slices.Sorted(maps.Keys(reasons))[:min(len(reasons), mostReasons)] {
		s.say("the earlier results of %s are not used: %s", count(reasons[reason], "point"), reason)
	}
}

func count(n int, noun string) string { return analysis.Plural(int64(n), noun) }

// start takes away what shows earlier results, so that a sweep that is killed leaves none that do not stand.
func (s *sweep) start() error {
	names := []string{TableFile, results.PageFile}
	for i := 0; s.Force && i < len(s.plan.Points); i++ {
		names = append(names, filepath.Join(s.plan.Points[i].Folder, outcomeFile))
	}
	for _, name := range names {
		if err := os.Remove(s.file(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return s.writeIndex(s.index())
}

func (s *sweep) pending() (points []int) {
	for i, o := range s.outcomes {
		if o == nil {
			points = append(points, i)
		}
	}
	return points
}

func (s *sweep) runHere(ctx context.Context) error {
	r, err := s.begin()
	if err != nil {
		return err
	}
	defer s.tidy()
	meter := newMeter(s.Log, len(r.Points))
	defer meter.stop()
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(s.Jobs)
	for _, i := range r.Points {
		workers.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			o, err := r.simulate(ctx, s.plan.Points[i])
			if err == nil {
				s.settle(i, o, meter)
			}
			return err
		})
	}
	return workers.Wait()
}

func (s *sweep) settle(i int, o *outcome, m *meter) {
	s.outcomes[i] = o
	m.add(s.plan.describe(s.plan.Points[i]), o.Cause)
}

// conclude writes the results so far, and says how the sweep went.
func (s *sweep) conclude(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		return err
	}
	s.dropOvertaken()
	x := s.index()
	if err := errors.Join(s.writeIndex(x), s.writeTable(x)); err != nil {
		return err
	}
	const mostListed = 20
	states, replayed := map[index.State]int{}, 0
	for i, p := range x.Points {
		if states[p.State]++; p.State == index.Done && s.outcomes[i].Replayed {
			replayed++
		} else if p.State == index.Failed && states[p.State] <= mostListed {
			s.say("point %d (%s) failed: %s", p.Number, s.plan.describe(s.plan.Points[i]), p.Cause)
		}
	}
	if n := states[index.Failed]; n > 0 {
		s.say("%s failed; %s has each one's cause and folder", count(n, "point"), filepath.Join(s.Out, index.File))
	}
	how := ""
	if replayed > 0 {
		how = fmt.Sprintf(", %d of them by replay", replayed)
	}
	s.say("%d of %d points are done%s; the results are in %s", states[index.Done], len(x.Points), how, filepath.Join(s.Out, TableFile))
	headline, err := s.Report(s.path)
	if err != nil {
		return err
	}
	if states[index.Done] > 0 {
		s.say("%s The report is %s", headline, filepath.Join(s.Out, results.PageFile))
	}
	if s.onSlurm() {
		s.say("the job goes on: follow it with heddle sweep --attach --out %s, or end it with --cancel", s.Out)
	} else if states[index.Pending] > 0 {
		s.say("give the sweep's command again to simulate the rest")
	}
	switch {
	case ctx.Err() != nil:
		return ErrUnfinished
	case states[index.Done] < len(x.Points) && !s.onSlurm():
		return ErrFailed
	}
	return nil
}

// dropOvertaken fails the points whose program or data were changed under the sweep, so that no table mixes two versions.
func (s *sweep) dropOvertaken() {
	j := s.judge()
	for _, o := range s.outcomes {
		if o == nil || o.Cause != "" {
			continue
		}
		if path := j.changed(o, func(in watch.Input) bool { return in.Depth == watch.Read && !in.Written }); path != "" {
			o.Cause = path + " has changed since the point ran: give the sweep's command again"
		}
	}
}

func (s *sweep) index() *index.Index {
	x := &index.Index{Format: index.Format, Version: s.plan.Version, Keys: append([]string{}, s.plan.Keys...)}
	for i, at := range s.plan.Points {
		p := index.Point{Number: i + 1, Workload: s.plan.Workloads[at.Workload].Name, Values: append([]string{}, at.Values...), State: index.Pending, Folder: at.Folder}
		if o := s.outcomes[i]; o != nil && o.Cause != "" {
			p.State, p.Cause = index.Failed, o.Cause
		} else if o != nil {
			p.State = index.Done
		}
		x.Points = append(x.Points, p)
	}
	return x
}

func (s *sweep) writeIndex(x *index.Index) error {
	text, err := json.MarshalIndent(x, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.file(index.File), append(text, '\n'), 0o666, renameio.WithTempDir(s.file(privateFolder)))
}
