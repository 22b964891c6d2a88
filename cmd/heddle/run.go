package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/api/settings"
)

func runCommand() *cobra.Command {
	var timeout limit
	var from source
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARGUMENT...]",
		Short: "Run a program, with Heddle as its GPU",
		Long: `Run a program and its children, with Heddle as their GPU.

The program needs PTX, which nvcc includes by default, and either its symbols or
the shared runtime (-cudart shared). Its streams, signals and exit status are
passed on. Heddle itself writes only to stderr, and exits with 124 after a
timeout, 125 if it cannot start, and 126 or 127 if the program cannot.`,
		Example: `  heddle run -- ./app input.dat
  heddle run --gpu v100 --devices 2 --verbose -- ./app
  heddle run --timeout 10m -- ctest
  heddle run --record app.rec -- ./app
  heddle run --replay app.rec`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := from.open(cmd, args, "name a program to run, as in: heddle run -- ./app"); err != nil {
				return err
			}
			set, err := from.variables(cmd)
			if err != nil {
				return err
			}
			return from.run(set, timeout, nil)
		},
	}
	cmd.Flags().SetInterspersed(false)
	addDeviceFlags(cmd)
	from.addFlags(cmd)
	cmd.Flags().StringVar(&from.connect, "connect", "", "use the GPU that heddle serve offers on a `socket`")
	cmd.Flags().Var(&timeout, "timeout", "end the run after this long, such as 30s or 5m, and say where the warps were")
	return cmd
}

// limit is a flag that takes a duration, or plain seconds.
type limit time.Duration

func (l *limit) String() string { return "" }
func (l *limit) Type() string   { return "duration" }

func (l *limit) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return errors.New("give a time such as 30s or 5m")
	}
	*l = limit(d)
	return nil
}

// epilogue is what to do once a program has ended. It is told why, if the program did not end by itself.
type epilogue func(interrupted string) error

func run(args []string, set map[string]string, timeout time.Duration, after epilogue) error {
	path, err := findProgram(args[0])
	if err != nil {
		return err
	}
	deadline := time.Now().Add(timeout)
	if timeout > 0 {
		set[settings.DeadlineVariable] = strconv.FormatInt(deadline.UnixNano(), 10)
	}
	for name, value := range set {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	if timeout == 0 && after == nil {
		return cannotStart(args[0], syscall.Exec(path, args, os.Environ()))
	}
	if after == nil {
		after = func(string) error { return nil }
	}
	return supervise(path, args, deadline, timeout, after)
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", cannotStart(name, err)
	}
	return path, nil
}

func cannotStart(name string, err error) error {
	status := exitCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = exitNoSuchFile
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if _, statErr := os.Stat(name); statErr == nil && errors.Is(err, exec.ErrNotFound) {
		err = fmt.Errorf("%w; try ./%s", err, name)
	}
	return exitError{status, fmt.Errorf("cannot run %s: %w", name, err)}
}
