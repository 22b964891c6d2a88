package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/report"
	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

const comparisonFile = "comparison.html"

type reporting struct {
	out, trace, profile, source string
	kernels                     []string
}

func reportCommand() *cobra.Command {
	var r reporting
	cmd := &cobra.Command{
		Use:   "report [flags] RESULTS...",
		Short: "Compare simulations, plot a sweep, or export one run",
		Long: `Write a page from what heddle sim or heddle sweep left in a folder.

One run, or one sweep, gets its page again, as report.html in its folder. Several
runs are compared with the first, in comparison.html. A run may be given by its
folder or by its stats.json. The page's first sentence is printed.`,
		Example: `  heddle report before after
  heddle report --kernels gemm:3 --out third.html results
  heddle report --perfetto trace.json --pprof cycles.pb.gz results`,
		RunE: r.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&r.out, "out", "", "the `file` for the page")
	flags.StringArrayVar(&r.kernels, "kernels", nil, "take only these `launches`, as for heddle sim")
	flags.StringVar(&r.source, "source", "", "look in this `folder` for source files that the results lack")
	flags.StringVar(&r.trace, "perfetto", "", "write the timeline to this `file` for Perfetto, and no page without --out")
	flags.StringVar(&r.profile, "pprof", "", "write cycles by source line to this `file` for pprof, and no page without --out")
	return cmd
}

func (r *reporting) run(cmd *cobra.Command, args []string) error {
	exports := r.trace != "" || r.profile != ""
	sweep := slices.IndexFunc(args, func(folder string) bool { return exists(filepath.Join(folder, index.File)) })
	switch {
	case len(args) == 0:
		return errors.New("name the results of heddle sim or heddle sweep, as in: heddle report before after")
	case sweep >= 0 && (len(args) > 1 || exports || r.kernels != nil || r.source != ""):
		return fmt.Errorf("%s is a sweep, which is plotted alone and whole: name the folders of its points instead", args[sweep])
	case sweep >= 0:
		path := cmp.Or(r.out, filepath.Join(args[0], report.PageFile))
		page, err := report.OfSweep(args[0], filepath.Dir(path))
		if err != nil {
			return err
		}
		return r.save(cmd, page, path)
	case len(args) > 1 && exports:
		return errors.New("--perfetto and --pprof take one run")
	}
	runs := make([]*results.Summary, len(args))
	for i, name := range args {
		var err error
		if runs[i], err = r.read(name); err != nil {
			return err
		}
	}
	if len(runs) > 1 {
		return r.save(cmd, report.OfRuns(runs, args), cmp.Or(r.out, comparisonFile))
	}
	run := runs[0]
	err := errors.Join(
		export(r.trace, func(w io.Writer) error { return report.WriteTrace(w, run.Totals) }),
		export(r.profile, func(w io.Writer) error { return report.WriteProfile(w, run) }))
	if err != nil || exports && r.out == "" {
		return err
	}
	return r.save(cmd, report.OfRun(run), cmp.Or(r.out, filepath.Join(run.Path, report.PageFile)))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (r *reporting) read(name string) (*results.Summary, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	path := name
	if info.IsDir() {
		path = filepath.Join(name, results.StatsFile)
		if info, err = os.Stat(path); err != nil {
			return nil, fmt.Errorf("%s has no results of heddle sim or heddle sweep: %w", name, err)
		}
	}
	for _, output := range []string{r.out, r.trace, r.profile} {
		if other, err := os.Stat(output); err == nil && os.SameFile(info, other) {
			return nil, fmt.Errorf("%s holds the results: write to another file", output)
		}
	}
	run, err := results.Summarize(path, r.kernels...)
	if err != nil {
		return nil, err
	}
	if r.kernels != nil {
		picked := "--kernels " + strings.Join(r.kernels, ",")
		if len(run.Kernels) == 0 {
			return nil, fmt.Errorf("%s picks no launch in %s", picked, path)
		}
		run.Notes = append(run.Notes, "shown in part, by "+picked)
	}
	if r.source != "" {
		err = run.FindSource(r.source)
	}
	return run, err
}

// save writes a page. Unless the user named its file, it replaces only an earlier page.
func (r *reporting) save(cmd *cobra.Command, page *report.Page, path string) error {
	if r.out == "" && exists(path) && !report.IsPage(path) {
		return fmt.Errorf("%s exists, and is not Heddle's: give --out", path)
	}
	if err := page.Save(path); err != nil {
		return err
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\nThe page is %s\n", page.Headline, path)
	return err
}

func export(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o666)
}

// writePage gives a simulation that has just ended its page.
func writePage(folder *results.Folder) error {
	if err := report.WriteMerged(folder); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "heddle: the report is", filepath.Join(folder.Path, report.PageFile))
	return nil
}
