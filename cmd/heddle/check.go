package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/textfile"
)

const exitFindings = 1

type checkRun struct {
	from         source
	json, sarif  string
	kernels      []string
	suppressions []string
	failOnLeaks  bool
	timeout      limit
	filter       finding.Filter
}

func checkCommand() *cobra.Command {
	var c checkRun
	cmd := &cobra.Command{
		Use:   "check [flags] -- PROGRAM [ARGUMENT...]",
		Short: "Find a program's memory errors and races",
		Long: `Run a program and its children, and report their accesses out of bounds, uses of
freed or uninitialised memory, data races, divergent barriers, wrong warp masks
and deadlocks.

Compile with -lineinfo for the lines of kernels, and -g for those of the host.
The findings go to stderr when the program ends. The exit status is 1 if there
are any, and otherwise as for heddle run.`,
		Example: `  nvcc -g -lineinfo app.cu -o app
  heddle check -- ./app
  heddle check --sarif findings.sarif --suppressions meant.txt -- ctest`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	addDeviceFlags(cmd)
	c.from.addFlags(cmd)
	flags.Lookup("engine").Hidden = true // checking needs the interpreter
	flags.StringVar(&c.json, "json", "", "also write the findings to a `file`, as JSON")
	flags.StringVar(&c.sarif, "sarif", "", "also write the findings to a `file`, as SARIF")
	flags.StringSliceVar(&c.kernels, "kernels", nil, "report only on kernels with these `names`, in which * is any text")
	flags.StringArrayVar(&c.suppressions, "suppressions", nil, "leave out what a `file` lists, in lines such as: race app.cu:12")
	flags.BoolVar(&c.failOnLeaks, "fail-on-leaks", false, "count memory that is never freed as a finding")
	flags.Var(&c.timeout, "timeout", "end the run after this long, and report the findings so far")
	return cmd
}

func (c *checkRun) run(cmd *cobra.Command, args []string) error {
	if err := c.from.open(cmd, args, "name a program to check, as in: heddle check -- ./app"); err != nil {
		return err
	}
	if engine := cmd.Flags().Lookup("engine"); engine.Changed && engine.Value.String() != "interp" {
		return errors.New("--engine: heddle check always uses the interpreter")
	}
	if err := c.prepare(); err != nil {
		return err
	}
	set, err := c.from.variables(cmd)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "heddle-check")
	if err != nil {
		return err
	}
	discard := func() { _ = os.RemoveAll(folder) } // it is only temporary
	defer discard()
	set[settings.CheckVariable], set[settings.SimVariable] = folder, ""
	return c.from.run(set, c.timeout, func(string) error {
		defer discard() // a program that died by a signal takes this process with it
		return c.report(folder)
	})
}

// prepare refuses bad flags before the program has run, which may take long.
func (c *checkRun) prepare() error {
	if err := c.filter.OnlyKernels(c.kernels); err != nil {
		return fmt.Errorf("--kernels: %w", err)
	}
	for _, name := range c.suppressions {
		const mostKiB = 16 << 10
		text, err := textfile.Read(name, mostKiB)
		if err == nil {
			err = c.filter.Suppress(name, string(text))
		}
		if err != nil {
			return fmt.Errorf("--suppressions: %w", err)
		}
	}
	return errors.Join(save(c.json, nil), save(c.sarif, nil))
}

func save(name string, text []byte) error {
	if name == "" {
		return nil
	}
	return os.WriteFile(name, text, 0o666)
}

func (c *checkRun) report(folder string) error {
	all, processes, err := finding.Collect(folder, c.from.recording == nil)
	if err != nil {
		return err
	}
	report := c.filter.Report(all, c.failOnLeaks)
	report.Processes = processes
	fmt.Fprint(os.Stderr, report.Text())
	json, jsonErr := report.JSON()
	sarif, sarifErr := report.SARIF(version())
	if err := errors.Join(jsonErr, sarifErr, save(c.json, json), save(c.sarif, sarif)); err != nil {
		return err
	}
	if len(report.Findings) > 0 {
		return exitError{status: exitFindings}
	}
	return nil
}
