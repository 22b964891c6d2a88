package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/heddle-gpu/heddle/internal/sweep/slurm"
)

const (
	roundFile       = "round"
	devicesVariable = "CUDA_VISIBLE_DEVICES"

	slowestPoll    = 30 * time.Second
	longestOutage  = 10 * time.Minute // of the controller
	longestNFSWait = 70 * time.Second // a client may remember for 60 s that a file was not there
)

// onSlurm reports whether there is a job whose points have not been collected.
func (f *folder) onSlurm() bool { return exists(f.file(jobFile)) }

func (f *folder) jobName() (string, error) {
	name, err := os.ReadFile(f.file(jobFile))
	if err != nil {
		err = fmt.Errorf("the sweep in %s has no Slurm job", f.path)
	}
	return string(name), err
}

func (f *folder) forgetJob() error {
	defer f.tidy()
	return os.Remove(f.file(jobFile))
}

func (f *folder) loadRound(name string) (*round, error) {
	return load[round](f.file(roundsFolder, name, roundFile))
}

// submit gives the pending points to Slurm as one array, which needs nothing more from this process, and follows it.
func (s *sweep) submit(ctx context.Context) error {
	r, err := s.begin()
	if err != nil {
		return err
	}
	r.Settled = map[int]*outcome{}
	for i, o := range s.outcomes {
		if o != nil {
			r.Settled[i] = o
		}
	}
	if value, ok := os.LookupEnv(devicesVariable); ok {
		r.Pinned = []string{devicesVariable + "=" + value}
	}
	array := slurm.Array{Options: *s.Slurm, Name: r.Name, Dir: s.file(logsFolder), Command: slices.Concat([]string{r.own("job.sh")}, s.Task, []string{s.path, r.Name})}
	if err := errors.Join(os.RemoveAll(array.Dir), os.Mkdir(array.Dir, 0o777), os.WriteFile(array.Command[0], []byte(slurm.Script), 0o666)); err != nil {
		return err
	}
	job, err := array.Submit(ctx, len(r.Points), func(tasks int) error {
		r.Tasks = tasks
		return errors.Join(save(r.own(roundFile), r.round), renameio.WriteFile(s.file(jobFile), []byte(r.Name), 0o666))
	})
	if err != nil {
		// The job may be there although sbatch got no answer.
		if tasks, unknown := slurm.Tasks(ctx, r.Name); s.onSlurm() && unknown == nil && len(tasks) == 0 {
			err = errors.Join(err, s.forgetJob())
		}
		return err
	}
	s.say("Slurm job %s has %s in %s; Ctrl-C leaves it running", job, count(len(r.Points), "point"), count(r.Tasks, "task"))
	if s.Detach {
		return nil
	}
	return s.follow(ctx, r.round)
}

// rejoin follows the job of an earlier command, if it still runs. It returns that round's name if it was for this plan.
func (s *sweep) rejoin(ctx context.Context) (string, error) {
	name, err := s.jobName()
	if err != nil {
		return "", nil
	}
	tasks, err := slurm.Tasks(ctx, name)
	if err != nil {
		return "", fmt.Errorf("cannot tell whether the Slurm job %s still writes to %s: %w\nIf it does not, remove %s", name, s.Out, err, s.file(jobFile))
	}
	r, err := s.loadRound(name)
	same := err == nil && !s.Force && r.Plan.identity() == s.plan.identity()
	switch {
	case ended(tasks) && same:
		return name, s.forgetJob()
	case ended(tasks):
		return "", s.forgetJob()
	case !same:
		return "", fmt.Errorf("a Slurm job with other points, options or variables is writing to %s: follow it with --attach, or end it with --cancel", s.Out)
	case s.Detach:
		return name, nil
	}
	s.say("attached to the Slurm job %s", name)
	return name, s.follow(ctx, r)
}

// identity is the same for two plans if a job for one does the work of the other.
func (p *Plan) identity() string {
	var parts []any
	for _, at := range p.Points {
		parts = append(parts, at.Folder, at.Model)
	}
	for _, w := range p.Workloads {
		parts = append(parts, w.Setup, w.Timeout)
	}
	return digest(parts...)
}

func ended(tasks map[int]slurm.Task) bool {
	for _, t := range tasks {
		if !t.State.Ended() {
			return false
		}
	}
	return true
}

// poll calls done with a job's tasks, ever less often, until it returns true or ctx ends.
func poll(ctx context.Context, name string, done func(map[int]slurm.Task) bool) error {
	began, answered := time.Now(), time.Now()
	for {
		tasks, err := slurm.Tasks(ctx, name)
		if err == nil {
			if answered = time.Now(); done(tasks) {
				return nil
			}
		} else if ctx.Err() == nil && time.Since(answered) > longestOutage {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(time.Second/2+time.Since(began)/20, slowestPoll)):
		}
	}
}

// follower takes up the outcomes of a round on Slurm as they come.
type follower struct {
	*sweep
	*round
	meter   *meter
	next    []int // for each task, the place in Points of the first that has no outcome
	reason  string
	endedAt time.Time
}

// follow waits for a round's job to end. Unless ctx ends first, it collects the job.
func (s *sweep) follow(ctx context.Context, r *round) error {
	f := &follower{sweep: s, round: r, meter: newMeter(s.Log, len(r.Points))}
	defer f.meter.stop()
	for task := range r.Tasks {
		f.next = append(f.next, task)
	}
	var last map[int]slurm.Task
	if err := poll(ctx, r.Name, func(tasks map[int]slurm.Task) bool { last = tasks; return f.update(tasks) }); err != nil || ctx.Err() != nil {
		return err
	}
	for task := range r.Tasks {
		f.account(task, cmp.Or(last[task].State, last[-1].State))
	}
	return s.forgetJob()
}

// update reports whether no more outcomes will come.
func (f *follower) update(tasks map[int]slurm.Task) bool {
	late, waiting := false, 0
	for task := range f.Tasks {
		if tasks[task].State == slurm.Pending {
			waiting++
			continue
		}
		for ; f.next[task] < len(f.Points); f.next[task] += f.Tasks {
			i := f.Points[f.next[task]]
			o := f.outcome(f.plan.Points[i])
			if o == nil || o.Round != f.Name {
				late = late || tasks[task].State == slurm.Completed
				break
			}
			f.settle(i, o, f.meter)
		}
	}
	if reason := tasks[0].Reason; waiting == f.Tasks && reason != f.reason && reason != "None" {
		f.reason = reason
		f.meter.say("the job is waiting: " + reason)
	}
	if !ended(tasks) {
		f.endedAt = time.Time{}
		return false
	}
	f.endedAt = cmp.Or(f.endedAt, time.Now())
	return !late || time.Since(f.endedAt) > longestNFSWait
}

// account fails the point that a task ended on, unless earlier ones had used up some of its time. The task's later
// points stay for another round, unless the user cancelled it.
func (f *follower) account(task int, state slurm.State) {
	cause := fmt.Sprintf("its Slurm task ended as %s%s", cmp.Or(state, "something that Slurm has forgotten"), lastWords(f.file(logsFolder, slurm.Log(task))))
	if !exists(f.file(logsFolder, slurm.Log(task))) && state != slurm.Cancelled {
		cause += ", and left no log: can the nodes write to " + f.path + "?"
	}
	for place := f.next[task]; place < len(f.Points); place += f.Tasks {
		if place == task || state == slurm.Cancelled {
			f.settle(f.Points[place], &outcome{Cause: cause}, f.meter)
		}
	}
}

// Attach follows the Slurm job that an earlier command left in a folder, and writes its results. It submits nothing.
func Attach(ctx context.Context, o Options) error {
	return withJob(o, func(f *folder, name string) error {
		r, err := f.loadRound(name)
		if err != nil {
			return err
		}
		if _, err := slurm.Tasks(ctx, name); err != nil { // which is no outage, and not worth a wait
			return err
		}
		s := &sweep{f, o, r.Plan, make([]*outcome, len(r.Plan.Points))}
		for i, settled := range r.Settled {
			s.outcomes[i] = settled
		}
		return s.conclude(ctx, s.follow(ctx, r))
	})
}

// Cancel ends the Slurm job that an earlier command left in a folder. The points that it has finished are kept.
func Cancel(ctx context.Context, o Options) error {
	return withJob(o, func(f *folder, name string) error {
		if err := slurm.Cancel(ctx, name); err != nil {
			return err
		}
		if err := cmp.Or(poll(ctx, name, ended), ctx.Err()); err != nil {
			return err
		}
		return f.forgetJob()
	})
}

func withJob(o Options, do func(f *folder, name string) error) error {
	if _, err := (&folder{path: o.Out}).jobName(); err != nil { // before anything is made there
		return err
	}
	f, held, err := claimFolder(o.Out, false)
	if err != nil {
		return err
	}
	defer held.Close()
	name, err := f.jobName()
	if err != nil {
		return err
	}
	return do(f, name)
}

// Task simulates the points of one task of a round's job array. One that Slurm starts again skips those that it finished.
func Task(ctx context.Context, path, name string) error {
	f, err := openFolder(path)
	if err != nil {
		return err
	}
	r := &runner{folder: f}
	if r.round, err = f.loadRound(name); err != nil {
		return err
	}
	task, err := strconv.Atoi(os.Getenv("SLURM_ARRAY_TASK_ID"))
	if err != nil || task < 0 {
		return errors.New("this command is for the tasks of a Slurm job array")
	}
	if r.node, err = os.Hostname(); err != nil {
		return err
	}
	// Slurm uses that variable to hide a node's real GPUs.
	r.inherited = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, devicesVariable+"=") }), r.Pinned...)
	for place := task; place < len(r.Points); place += r.Tasks {
		at := r.Plan.Points[r.Points[place]]
		if o := f.outcome(at); o == nil || o.Round != name {
			if _, err := r.simulate(ctx, at); err != nil {
				return err
			}
		}
	}
	return nil
}
