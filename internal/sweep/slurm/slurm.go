// Package slurm submits and follows job arrays through Slurm's own commands. It needs no accounting database.
//
// A job is known by its name, which the caller can store before it submits.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Options are what a user asks of Slurm. Each is as sbatch takes it, and may be empty.
type Options struct {
	Partition, Time, Memory string
	Extra                   []string // further options of sbatch
	AtOnce                  int      // the most tasks that may run at one time
}

// Script is the job script. All else comes as its arguments, which no shell reads.
const Script = "#!/bin/sh\nexec \"$@\"\n"

// Array is a job array.
type Array struct {
	Options
	Name    string
	Dir     string   // where the tasks start, and write their logs
	Command []string // a file that has Script, and what it is to run
}

// Log names the file in Dir that has a task's output.
func Log(task int) string { return fmt.Sprint(task, ".log") }

// Submit queues as many of the wanted tasks as the cluster takes, numbered from 0, and returns the job's number.
// Before each attempt it tells prepare how many that is.
func (a Array) Submit(ctx context.Context, wanted int, prepare func(tasks int) error) (job string, err error) {
	config, err := command(ctx, "scontrol", "show", "config")
	if err != nil {
		return "", err
	}
	tasks := min(wanted, arrayLimit(config))
	if tasks == 0 {
		return "", errors.New("this cluster allows no job arrays: its MaxArraySize is 0")
	}
	for ; ; tasks /= 2 {
		if err := prepare(tasks); err != nil {
			return "", err
		}
		// Ctrl-C must not leave it unknown whether there is a job.
		job, err = command(context.WithoutCancel(ctx), "sbatch", a.arguments(tasks)...)
		// MaxSubmitJobs and its kin are in the accounting database, and count the user's other jobs too.
		if err == nil || tasks == 1 || !strings.Contains(err.Error(), "violates accounting/QOS policy") {
			job, _, _ = strings.Cut(strings.TrimSpace(job), ";") // the cluster's name may follow
			return job, err
		}
	}
}

func (a Array) arguments(tasks int) []string {
	args := slices.Clone(a.Extra) // first, since the last of two wins
	for _, option := range []string{"--partition=" + a.Partition, "--time=" + a.Time, "--mem=" + a.Memory} {
		if !strings.HasSuffix(option, "=") {
			args = append(args, option)
		}
	}
	array := fmt.Sprint("--array=0-", tasks-1)
	if a.AtOnce > 0 {
		array += fmt.Sprint("%", a.AtOnce)
	}
	// Releases differ on whether the folder of a relative pattern is expanded too, and none can spell a backslash in one.
	log := strings.ReplaceAll(a.Dir, "%", "%%") + "/%a.log"
	if strings.Contains(log, `\`) {
		log = os.DevNull
	}
	args = append(args, array, "--parsable", "--job-name="+a.Name, "--export=ALL", "--ntasks=1", "--chdir="+a.Dir, "--output="+log, "--error="+log)
	return append(args, a.Command...)
}

// arrayLimit returns the most tasks of one array, from what scontrol says of the configuration.
func arrayLimit(config string) int {
	limit := 1001 // Slurm's default
	setting := func(name string) (n int, found bool) {
		_, after, _ := strings.Cut(strings.ToLower(config), name)
		_, err := fmt.Sscanf(strings.TrimLeft(after, " ="), "%d", &n)
		return n, err == nil
	}
	if n, found := setting("\nmaxarraysize "); found {
		limit = n
	}
	if n, found := setting("max_array_tasks="); found {
		limit = min(limit, n)
	}
	if n, found := setting("\nmaxjobcount "); found { // which all users share
		limit = min(limit, max(n/2, 1))
	}
	return limit
}

// State is a task's, as squeue names it. It is empty once Slurm has forgotten the task.
type State string

// The states that have a meaning of their own.
const (
	Pending   State = "PENDING"
	Completed State = "COMPLETED"
	Cancelled State = "CANCELLED"
)

// Ended reports whether a task will not run again.
func (s State) Ended() bool {
	return slices.Contains([]State{"", Completed, Cancelled, "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "DEADLINE", "PREEMPTED"}, s)
}

// Task is one of an array.
type Task struct {
	State  State
	Reason string // why it waits
}

// Tasks returns, by number, the tasks of the job with a name that Slurm still knows.
func Tasks(ctx context.Context, name string) (map[int]Task, error) {
	text, err := command(ctx, "squeue", "--noheader", "--all", "--array", "--states=all", "--name="+name, "--format=%K|%T|%r")
	tasks := map[int]Task{}
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", 3); len(fields) == 3 {
			number, err := strconv.Atoi(fields[0])
			if err != nil {
				number = -1 // the record of tasks that ended before they had any of their own
			}
			tasks[number] = Task{State(fields[1]), fields[2]}
		}
	}
	return tasks, err
}

// Cancel ends the job with a name.
func Cancel(ctx context.Context, name string) error {
	_, err := command(ctx, "scancel", "--name="+name)
	return err
}

func command(ctx context.Context, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	// These would hide the job, or keep the command from returning.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SQUEUE_") || strings.HasPrefix(variable, "SCANCEL_") || strings.HasPrefix(variable, "SBATCH_WAIT=")
	})
	text, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	if errors.Is(err, exec.ErrNotFound) {
		err = fmt.Errorf("%s, one of Slurm's commands, is not on PATH", name)
	}
	return string(text), err
}
