package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/report"
	"github.com/heddle-gpu/heddle/internal/sweep"
	"github.com/heddle-gpu/heddle/internal/sweep/slurm"
	"github.com/heddle-gpu/heddle/internal/sweep/watch"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// The hidden commands that a sweep starts.
const (
	launcherName = "sweep-launch"
	taskName     = "sweep-task"
)

type sweeping struct {
	sweep.Options
	cluster               slurm.Options
	common                sweep.Workload // what the flags say of every workload
	gpu, file, on         string
	sets, axes            []string
	timeout               limit
	attach, cancel, watch bool
}

func sweepCommands() []*cobra.Command {
	var s sweeping
	cmd := &cobra.Command{
		Use:   "sweep [flags] --vary KEY=A,B... --out DIR -- PROGRAM [ARGUMENT...]",
		Short: "Simulate a program on many GPUs, here or on a Slurm cluster",
		Long: fmt.Sprintf(`Simulate a program at every combination of the values that --vary gives, or the
workloads and points of a file: up to %d points, each as heddle sim would.

The results go to DIR/results.csv and DIR/report.html. The same command resumes a
sweep that was stopped, and simulates again whatever a change has touched.
The exit status is 1 if a point failed, and 130 after Ctrl-C.`, sweep.MaxPoints),
		Example: `  heddle sweep --gpu v100 --vary sm.count=40,80 --vary l2.size=3MiB,6MiB --out study -- ./app
  heddle sweep --file study.toml --on slurm --partition cpu --time 2:00:00 --out study
  heddle sweep --attach --out study`,
		RunE: s.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&s.Out, "out", "", "the `folder` for the results")
	flags.StringArrayVar(&s.axes, "vary", nil, "the values of a key of the model, or of gpu, as `KEY=A,B`; it may be repeated")
	flags.StringVar(&s.file, "file", "", "a TOML `file` of workloads and points")
	flags.StringVar(&s.gpu, "gpu", "", "the `model` that the points change, as for heddle sim (default "+gpu.Default+")")
	flags.StringArrayVar(&s.sets, "set", nil, "change a key at every point, as `KEY=VALUE`; it may be repeated")
	flags.StringArrayVar(&s.common.Kernels, "kernels", nil, "simulate only these `launches`, as for heddle sim")
	flags.Int64Var(&s.common.MaxCycles, "max-cycles", 0, "simulate only this many `cycles` of each point")
	flags.Int64Var(&s.common.MaxInstructions, "max-instructions", 0, "likewise, this `number` of warp instructions")
	flags.IntVar(&s.common.Devices, "devices", 0, "the `number` of GPUs that the program sees (default 1)")
	flags.StringVar(&s.common.Ptxas, "ptxas", "", "the `assembler` to ask for registers, as for heddle sim")
	flags.Var(&s.timeout, "timeout", "fail a point that takes this much real time")
	flags.IntVarP(&s.Jobs, "jobs", "j", 0, "the `number` of points at a time (default: one for each core, or all that Slurm allows)")
	flags.BoolVar(&s.Force, "force", false, "simulate every point again")
	flags.BoolVar(&s.Live, "live", false, "run the program at every point, and replay no recording")
	flags.BoolVar(&s.watch, "watch", true, "find the files that the program reads; with --watch=false, results are never used again")
	flags.StringVar(&s.on, "on", "local", "`where` to run: local or slurm")
	flags.StringVar(&s.cluster.Partition, "partition", "", "Slurm's `partition`")
	flags.StringVar(&s.cluster.Time, "time", "", "Slurm's `limit` for each task, such as 30 (minutes) or 2:00:00")
	flags.StringVar(&s.cluster.Memory, "mem", "", "Slurm's memory for each task: a `size` such as 4G")
	flags.StringArrayVar(&s.cluster.Extra, "sbatch", nil, "a further `option` for sbatch, as in --sbatch=--account=lab; it may be repeated")
	flags.BoolVar(&s.Detach, "detach", false, "return once Slurm has the job")
	flags.BoolVar(&s.attach, "attach", false, "follow the Slurm job that was left in the folder, and write its results")
	flags.BoolVar(&s.cancel, "cancel", false, "end that job")
	for _, other := range []string{"cancel", "vary", "file", "force", "detach"} {
		cmd.MarkFlagsMutuallyExclusive("attach", other)
	}
	launcher := &cobra.Command{Use: launcherName, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return watch.Exec(args) }}
	task := &cobra.Command{Use: taskName, Hidden: true, Args: cobra.ExactArgs(2), RunE: func(_ *cobra.Command, args []string) error {
		return untilSignal(func(ctx context.Context) error { return sweep.Task(ctx, args[0], args[1]) })
	}}
	return []*cobra.Command{cmd, launcher, task}
}

// untilSignal runs work that a signal asks to stop. A second one ends the command.
func untilSignal(work func(context.Context) error) error {
	signals := []os.Signal{unix.SIGTERM}
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signals = append(signals, s)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop)
	switch err := work(ctx); {
	case errors.Is(err, sweep.ErrFailed):
		return exitError{status: 1}
	case errors.Is(err, sweep.ErrUnfinished) || errors.Is(err, context.Canceled):
		return exitError{status: 128 + int(unix.SIGINT)}
	default:
		return err
	}
}

func (s *sweeping) run(cmd *cobra.Command, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := s.checkOptions(cmd, self); err != nil {
		return err
	}
	if s.cancel {
		return untilSignal(func(ctx context.Context) error { return sweep.Cancel(ctx, s.Options) })
	} else if s.attach {
		return untilSignal(func(ctx context.Context) error { return sweep.Attach(ctx, s.Options) })
	}
	spec, err := s.spec(args)
	if err != nil {
		return err
	}
	plan, err := spec.Plan(sweep.Host{Heddle: self, Version: version(), Environment: os.Environ(), Load: loadAsSim})
	if err != nil {
		return err
	}
	if _, err := libraryFolder(); err != nil {
		return err
	}
	return untilSignal(func(ctx context.Context) error { return sweep.Run(ctx, plan, s.Options) })
}

func (s *sweeping) checkOptions(cmd *cobra.Command, self string) error {
	s.Task, s.Report, s.Log = []string{self, taskName}, report.WriteSweep, os.Stderr
	if s.watch {
		s.Launcher = []string{self, launcherName}
	}
	switch {
	case s.Out == "":
		return errors.New("name a folder before the program, as in: heddle sweep --vary sm.count=40,80 --out results -- ./app")
	case s.Jobs < 0:
		return errors.New("--jobs cannot be negative")
	case s.on == "slurm":
		s.Slurm, s.cluster.AtOnce = &s.cluster, s.Jobs
		for _, option := range s.cluster.Extra {
			if !strings.HasPrefix(option, "-") { // sbatch would take it for the script
				return fmt.Errorf("--sbatch takes an option and its value as one word, as in --sbatch=--account=lab, and not %q", option)
			}
		}
		return nil
	case s.on != "local":
		return fmt.Errorf("--on takes local or slurm, not %q", s.on)
	}
	for _, flag := range []string{"partition", "time", "mem", "sbatch", "detach"} {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s needs --on slurm", flag)
		}
	}
	s.Jobs = cmp.Or(s.Jobs, runtime.GOMAXPROCS(0))
	return nil
}

// spec puts the flags on top of the file, if there is one.
func (s *sweeping) spec(args []string) (spec *sweep.Spec, err error) {
	if s.file == "" && len(s.axes) == 0 {
		return nil, errors.New("give --vary or --file, as in: heddle sweep --vary sm.count=40,80 --out results -- ./app")
	}
	if spec = new(sweep.Spec); s.file != "" {
		if spec, err = sweep.ReadSpec(s.file); err != nil {
			return nil, err
		}
	}
	spec.GPU = cmp.Or(s.gpu, spec.GPU, os.Getenv(settings.GPUVariable))
	for _, text := range s.sets {
		setting, err := sweep.ParseSetting(text)
		if err != nil {
			return nil, fmt.Errorf("--set %w", err)
		}
		spec.Set = append(spec.Set, setting)
	}
	for _, text := range s.axes {
		axis, err := sweep.ParseAxis(text)
		if err != nil {
			return nil, fmt.Errorf("--vary %w", err)
		}
		spec.Vary = append(spec.Vary, axis)
	}
	if len(args) > 0 {
		if len(spec.Workloads) > 0 {
			return nil, fmt.Errorf("%s has workloads, so the command cannot name a program too", s.file)
		}
		w := sweep.Workload{Command: args}
		w.Stdin, w.LosesStdin = standardInput()
		spec.Workloads = append(spec.Workloads, w)
	}
	return spec, s.applyFlags(spec.Workloads)
}

func (s *sweeping) applyFlags(workloads []sweep.Workload) (err error) {
	if s.common.Ptxas != "" {
		if s.common.Ptxas, err = absoluteProgram(s.common.Ptxas); err != nil {
			return fmt.Errorf("--ptxas: %w", err)
		}
	}
	for i := range workloads {
		w := &workloads[i]
		w.MaxCycles, w.MaxInstructions = cmp.Or(s.common.MaxCycles, w.MaxCycles), cmp.Or(s.common.MaxInstructions, w.MaxInstructions)
		w.Devices, w.Ptxas, w.Timeout = cmp.Or(s.common.Devices, w.Devices), s.common.Ptxas, time.Duration(s.timeout)
		if s.common.Kernels != nil {
			w.Kernels = s.common.Kernels
		}
	}
	return nil
}

// standardInput returns the file that is this command's input, or whether it has one that cannot be read twice.
func standardInput() (path string, lost bool) {
	path, _ = os.Readlink("/proc/self/fd/0")
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return path, false
	}
	return "", path != os.DevNull
}

// loadAsSim reads a GPU as heddle sim does.
func loadAsSim(name string) (*gpu.Model, int64, error) {
	var s simulation
	cmd := simCommand()
	if err := cmd.Flags().Set("gpu", name); err != nil {
		return nil, 0, err
	}
	m, err := s.model(cmd, new(results.Run))
	return m, s.MaxCycles, err
}
