// Command compare times Heddle beside other CPU runtimes, and prints Markdown tables. bench/README.md gives the method.
// Run it from the root of the repository, as make bench does.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// bench is what was asked for.
type bench struct {
	heddle               string
	rounds               int
	tables, suites, ways []string
	cases                []string // empty for all
}

var tables = []struct {
	name string
	run  func(*bench) error
}{
	{"kernels", (*bench).kernels}, {"calls", (*bench).calls}, {"cold", (*bench).cold}, {"bandwidth", (*bench).bandwidth},
	{"interp", (*bench).interpreter}, {"check", (*bench).checker}, {"ways", (*bench).waysIn},
}

var kernelSuites = []string{string(yardstick), "styles", "aside"}

func main() {
	var b bench
	var wayNames, tableNames []string
	for _, group := range wayGroups {
		wayNames = append(wayNames, group.name)
	}
	for _, table := range tables {
		tableNames = append(tableNames, table.name)
	}
	pflag.StringVar(&b.heddle, "heddle", "bin/heddle", "the command to measure")
	pflag.IntVar(&b.rounds, "rounds", 2, "run each program this many times, and keep the best times")
	pflag.StringSliceVar(&b.tables, "tables", tableNames, "the tables to print")
	pflag.StringSliceVar(&b.suites, "suites", kernelSuites, "the suites of the table of kernels")
	pflag.StringSliceVar(&b.ways, "ways", wayNames, "the groups of the table of ways")
	pflag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench/compare [flags] [CASE...]")
		pflag.PrintDefaults()
	}
	pflag.Parse()
	b.cases = pflag.Args()
	err := errors.Join(among("table", b.tables, tableNames), among("suite", b.suites, kernelSuites), among("group", b.ways, wayNames))
	if err == nil {
		err = b.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func among(kind string, wanted, known []string) error {
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s %s: choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}

func (b *bench) run() error {
	if b.rounds < 1 {
		return errors.New("there must be at least one round")
	}
	known, err := allCases()
	if err != nil {
		return fmt.Errorf("%w (run this from the root of the repository)", err)
	}
	if err := among("case", b.cases, known); err != nil {
		return err
	}
	fmt.Printf("The best of %d rounds, on %s.\n", b.rounds, machine())
	for _, table := range tables {
		if slices.Contains(b.tables, table.name) {
			start := time.Now()
			err = errors.Join(err, table.run(b))
			fmt.Fprintf(os.Stderr, "%s took %.0f s\n", table.name, time.Since(start).Seconds())
		}
	}
	return err
}
