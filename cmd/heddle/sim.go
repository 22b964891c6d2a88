package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/gpgpusim"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

type simulation struct {
	results.Job
	out     string
	force   bool
	sets    []string
	timeout limit
}

func simCommand() *cobra.Command {
	var s simulation
	cmd := &cobra.Command{
		Use:   "sim [flags] --out DIR -- PROGRAM [ARGUMENT...]",
		Short: "Run a program on a cycle-level model of a GPU",
		Long: `Run a program and its children on a cycle-level model of a GPU, and say how long
each kernel takes and why.

A short table goes to stderr, a page to DIR/report.html, and everything to
DIR/stats.json. Ctrl-C keeps the kernels that have finished. The exit status is
as for heddle run.`,
		Example: `  heddle sim --gpu v100 --out results -- ./app
  heddle sim --gpu a100 --set l2.size=20MiB --kernels 'gemm*:1' --out half-l2 -- ./app
  heddle sim --gpu gpgpusim.config --out results -- ./app`,
		RunE: s.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	addDeviceFlags(cmd)
	flags.Lookup("gpu").Usage = "the `model`: " + strings.Join(gpu.Names(), ", ") + ", a TOML file that extends one, or a gpgpusim.config"
	flags.Lookup("engine").Usage = "the `engine` of the launches that are not simulated, as for heddle run"
	flags.StringVar(&s.out, "out", "", "the `folder` for the results")
	flags.BoolVar(&s.force, "force", false, "replace the results that are there")
	flags.StringArrayVar(&s.sets, "set", nil, "change a key of the model, as `KEY=VALUE`; it may be repeated")
	flags.StringArrayVar(&s.Kernels, "kernels", nil, "simulate only these `launches`: names, patterns, numbers from 1, ranges, or\nthe launches of one kernel, as in saxpy,'gemm*',3,5-8,reduce:2")
	flags.Int64Var(&s.MaxCycles, "max-cycles", 0, "stop simulating after this many `cycles` of kernels; the program goes on untimed")
	flags.Int64Var(&s.MaxInstructions, "max-instructions", 0, "likewise, after this `number` of warp instructions")
	flags.StringVar(&s.Ptxas, "ptxas", "", "ask this `assembler` for the registers of kernels that have no machine code for the GPU")
	flags.Var(&s.timeout, "timeout", "end the run after this much real time, and keep the results so far")
	return cmd
}

func (s *simulation) run(cmd *cobra.Command, args []string) (err error) {
	switch {
	case len(args) == 0 || s.out == "":
		return errors.New("name a folder and a program, as in: heddle sim --out results -- ./app")
	case s.MaxCycles < 0 || s.MaxInstructions < 0:
		return errors.New("a limit cannot be negative")
	case s.Ptxas != "":
		if s.Ptxas, err = absoluteProgram(s.Ptxas); err != nil {
			return fmt.Errorf("--ptxas: %w", err)
		}
	}
	report := results.Run{Version: version(), Command: args}
	model, err := s.model(cmd, &report)
	if err != nil {
		return err
	}
	if err := cmd.Flags().Set("gpu", gpu.Default); err != nil { // the program gets the resolved model instead
		return err
	}
	set, err := variables(cmd)
	if err != nil {
		return err
	}
	if _, err := findProgram(args[0]); err != nil { // before --force removes anything
		return err
	}
	folder, err := results.Create(s.out, model, s.Job, s.force)
	if err != nil {
		return err
	}
	set[settings.GPUVariable], set[settings.SimVariable] = folder.ModelPath(), folder.Path
	started := false
	err = run(args, set, time.Duration(s.timeout), func(interrupted string) error {
		started, report.Interrupted = true, interrupted
		if err := folder.Merge(report, os.Stderr); err != nil {
			return err
		}
		return writePage(folder)
	})
	if !started {
		_ = folder.Discard() // why it did not start matters more
	}
	return err
}

func absoluteProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// model resolves --gpu and --set.
func (s *simulation) model(cmd *cobra.Command, report *results.Run) (m *gpu.Model, err error) {
	name := os.Getenv(settings.GPUVariable)
	if flag := cmd.Flags().Lookup("gpu"); flag.Changed {
		name = flag.Value.String()
	}
	if gpgpusim.IsConfig(name) {
		imported, err := gpgpusim.Import(name)
		if err != nil {
			return nil, err
		}
		m, report.Ignored, s.MaxCycles = imported.Model, imported.Ignored, cmp.Or(s.MaxCycles, imported.MaxCycles)
		if n := len(imported.Ignored); n > 0 {
			fmt.Fprintf(os.Stderr, "heddle: %d options of %s are not honoured, or only in part:\n  %s\n", n, name, strings.Join(imported.Ignored, "\n  "))
		}
	} else if m, err = gpu.Load(name); err != nil {
		return nil, err
	}
	if m, err = m.With(s.sets...); err != nil {
		return nil, err
	}
	return m, timing.Check(m)
}
