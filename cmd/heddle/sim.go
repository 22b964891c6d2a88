package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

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
	from    source

	withSource bool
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
	cmd.Flags().SetInterspersed(false)
	addDeviceFlags(cmd)
	s.addFlags(cmd)
	s.from.addFlags(cmd)
	cmd.Flags().BoolVar(&s.withSource, "with-source", false, "quote the source that a recording names, as a sweep does for its own")
	cmd.Flags().Lookup("with-source").Hidden = true
	cmd.Flags().Var(&s.timeout, "timeout", "end the run after this much real time, and keep the results so far")
	return cmd
}

// addFlags adds those that heddle serve has too, after addDeviceFlags.
func (s *simulation) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Lookup("gpu").Usage = "the `model`: " + strings.Join(gpu.Names(), ", ") + ", a TOML file that extends one, or a gpgpusim.config"
	flags.Lookup("engine").Usage = "the `engine` of the launches that are not simulated, as for heddle run"
	flags.StringVar(&s.out, "out", "", "the `folder` for the results")
	flags.BoolVar(&s.force, "force", false, "replace the results that are there")
	flags.StringArrayVar(&s.sets, "set", nil, "change a key of the model, as `KEY=VALUE`; it may be repeated")
	flags.StringArrayVar(&s.Kernels, "kernels", nil, "simulate only these `launches`: names, patterns, numbers from 1, ranges, or\nthe launches of one kernel, as in saxpy,'gemm*',3,5-8,reduce:2")
	flags.Int64Var(&s.MaxCycles, "max-cycles", 0, "stop simulating after this many `cycles` of kernels; the program goes on untimed")
	flags.Int64Var(&s.MaxInstructions, "max-instructions", 0, "likewise, after this `number` of warp instructions")
	flags.StringVar(&s.Ptxas, "ptxas", "", "ask this `assembler` for the registers of kernels that have no machine code for the GPU")
}

func (s *simulation) run(cmd *cobra.Command, args []string) (err error) {
	const missing = "name a folder and a program, as in: heddle sim --out results -- ./app"
	if s.out == "" {
		return errors.New(missing)
	}
	if err := s.from.open(cmd, args, missing); err != nil { // before --force removes anything
		return err
	}
	report := results.Run{Version: version(), Command: s.from.command()}
	model, err := s.model(cmd, &report)
	if err != nil {
		return err
	}
	if err := s.from.admit(model); err != nil {
		return err
	}
	find := variables
	if s.from.recording != nil {
		find, s.NoSource = deviceVariables, !s.withSource
	}
	set, err := find(cmd)
	if err != nil {
		return err
	}
	folder, err := results.Create(s.out, model, s.Job, s.force)
	if err != nil {
		return err
	}
	set[settings.GPUVariable], set[settings.SimVariable] = folder.ModelPath(), folder.Path
	started := false
	err = s.from.run(set, s.timeout, func(interrupted string) error {
		started, report.Interrupted = true, interrupted
		err := finishResults(folder, report)
		if err == nil && s.NoSource && folder.Merged.LacksSource() {
			fmt.Fprintf(os.Stderr, "heddle: a replay opens no source file: add them to the report with heddle report --source FOLDER %s\n", s.out)
		}
		return err
	})
	if !started {
		_ = folder.Discard() // why it did not start matters more
	}
	return err
}

func finishResults(folder *results.Folder, report results.Run) error {
	if err := folder.Merge(report, os.Stderr); err != nil {
		return err
	}
	return writePage(folder)
}

func absoluteProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// model checks the flags of addFlags, and resolves --gpu and --set. It leaves --gpu at its default.
func (s *simulation) model(cmd *cobra.Command, report *results.Run) (m *gpu.Model, err error) {
	if s.MaxCycles < 0 || s.MaxInstructions < 0 {
		return nil, errors.New("a limit cannot be negative")
	}
	if s.Ptxas != "" {
		if s.Ptxas, err = absoluteProgram(s.Ptxas); err != nil {
			return nil, fmt.Errorf("--ptxas: %w", err)
		}
	}
	name := os.Getenv(settings.GPUVariable)
	if flag := cmd.Flags().Lookup("gpu"); flag.Changed {
		name = flag.Value.String()
	}
	if err := cmd.Flags().Set("gpu", gpu.Default); err != nil { // the program gets the resolved model instead
		return nil, err
	}
	if recorded := s.from.recordedGPU(); name == "" && recorded != nil {
		m = recorded
	} else if gpgpusim.IsConfig(name) {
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
