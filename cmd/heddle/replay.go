package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/recording"
)

const (
	playCommandName = "play-recording"

	exitDiffers = 1
	exitInexact = 3
)

// playCommand is the program that --replay starts. So signals, timeouts and results are as for any other program.
func playCommand() *cobra.Command {
	var r replay
	cmd := &cobra.Command{
		Use:    playCommandName + " FILE",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return r.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVar(&r.exact, "exact", false, "as for heddle run")
	return cmd
}

type replay struct {
	settings.Settings
	exact bool

	processes, differing int
	faulted, inexact     bool
}

func (r *replay) run(ctx context.Context, path string) (err error) {
	if r.Settings, err = settings.Read(os.LookupEnv); err != nil {
		return err
	}
	err = recording.Each(path, r.options, func(process *recording.Process, p *recording.Player) error { return r.play(ctx, process, p) })
	switch {
	case err != nil:
		return err
	case r.exact && (r.inexact || r.differing > 0):
		return exitError{status: exitInexact}
	case r.faulted || r.differing > 0 && r.Sim == "" && r.Check == "":
		return exitError{status: exitDiffers}
	case r.differing == 0:
		fmt.Fprintf(os.Stderr, "heddle: replayed %s, with the outputs that were recorded\n", counted(r.processes, "process", "processes"))
	}
	return nil
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

func (r *replay) options(process *recording.Process) (device.Options, error) {
	opts, err := r.Options(process.GPU, nil)
	opts.Stdout = os.Stdout
	return opts, err
}

func (r *replay) play(ctx context.Context, process *recording.Process, p *recording.Player) error {
	if !r.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.Deadline)
		defer cancel()
	}
	r.processes++
	name := printable([]string{fmt.Sprintf("process %d (%s)", r.processes, process.Name)})
	if err := p.Run(ctx); ctx.Err() != nil {
		for _, line := range p.Session().System().Halt() {
			fmt.Fprintf(os.Stderr, "heddle: timeout in %s: %s\n", name, line)
		}
		return exitError{status: exitTimeout}
	} else if err != nil {
		return err
	}
	o := p.Outcome()
	r.differing, r.faulted, r.inexact = r.differing+o.Differing, r.faulted || o.Fault != nil, r.inexact || o.Inexact != nil
	if o.Differing > 0 {
		fmt.Fprintf(os.Stderr, "heddle: in %s, %s from the recording, which a race or the order of atomics may cause:\n  %s\n",
			name, counted(o.Differing, "output differs", "outputs differ"), printable(o.Differences))
	}
	if o.Inexact != nil && (r.Sim != "" || r.exact) {
		fmt.Fprintf(os.Stderr, "heddle: %s itself might take other cycles than its replay:\n  %s\n", name, printable(o.Inexact))
	}
	return nil
}
