// Heddle runs CUDA and OpenCL programs with no GPU.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// Exit statuses of the command's own, as env and timeout have them.
const (
	exitTimeout    = 124
	exitFailure    = 125
	exitCannotRun  = 126
	exitNoSuchFile = 127
)

// exitError ends the command with a status, and a message unless err is nil.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func main() {
	root := &cobra.Command{
		Use:   "heddle",
		Short: "A software GPU",
		Long:  "Heddle is a software GPU. It runs unmodified CUDA and OpenCL programs on the CPU:\nquickly, under a checker, or on a cycle-level model of a GPU.",
		Example: `  nvcc app.cu -o app
  heddle run -- ./app
  heddle check -- ./app
  heddle sim --gpu v100 --out results -- ./app`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), checkCommand(), simCommand(), reportCommand(), envCommand(), doctorCommand(), gpusCommand())
	root.AddCommand(serveCommand(), playCommand())
	root.AddCommand(sweepCommands()...)
	addCompletions(root)
	if err := root.Execute(); err != nil {
		exit := exitError{exitFailure, err}
		errors.As(err, &exit)
		if exit.err != nil {
			fmt.Fprintln(os.Stderr, "heddle:", exit.err)
		}
		os.Exit(exit.status)
	}
}
