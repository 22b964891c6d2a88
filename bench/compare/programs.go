package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/cpu"
)

const outputs = "build/bench/"

// suite names a folder of bench with kernels and their cases. They all share the yardstick's harness.
type suite string

const (
	yardstick suite = "yardstick"
	calls     suite = "calls"
	streams   suite = "streams"
)

func (s suite) file(name string) string { return "bench/" + string(s) + "/" + name }
func (s suite) cuda() string            { return outputs + string(s) + "-cuda" }
func (s suite) openCL() string          { return outputs + string(s) + "-cl" }

// caseNames lists the cases that a source file defines.
func caseNames(path string) ([]string, error) {
	source, err := os.ReadFile(path)
	var names []string
	for _, rest := range strings.Split(string(source), "\nCASE(")[1:] {
		name, _, _ := strings.Cut(rest, ")")
		names = append(names, name)
	}
	return names, err
}

func allCases() (all []string, err error) {
	for _, s := range append(slices.Clone(kernelSuites), string(calls), string(streams)) {
		names, err := caseNames(suite(s).file("cases.cpp"))
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
	}
	return all, nil
}

// prepare returns the wanted cases of a suite, and builds its programs if there are any.
func (b *bench) prepare(s suite) ([]string, error) {
	cases, err := caseNames(s.file("cases.cpp"))
	if len(b.cases) > 0 {
		cases = slices.DeleteFunc(cases, func(name string) bool { return !slices.Contains(b.cases, name) })
	}
	if err == nil && len(cases) > 0 {
		err = build(s.cuda(), s.openCL())
	}
	if err != nil {
		return nil, err
	}
	return cases, nil
}

func build(programs ...string) error {
	_, err := command("make", "make", "-f", "bench/Makefile", "-j", strconv.Itoa(runtime.NumCPU())).run(programs...)
	return err
}

// contender is a command with a name.
type contender struct {
	name        string
	words       []string
	environment []string
	cold        bool // each run starts with empty caches
}

func command(name string, words ...string) contender { return contender{name: name, words: words} }

func (b *bench) onHeddle(name, engine string, program ...string) contender {
	return command(name, append([]string{b.heddle, "run", "--engine", engine, "--"}, program...)...)
}

// onPeer runs a program on the OpenCL runtime in a conda environment of the tools folder.
func onPeer(name, folder string, program ...string) contender {
	prefix := tool(folder)
	return command(name, program...).with("OCL_ICD_VENDORS="+prefix+"/etc/OpenCL/vendors", "LD_LIBRARY_PATH="+prefix+"/lib")
}

func tool(folder string) string {
	root, _ := os.Getwd() // without it, a relative path will do
	return filepath.Join(root, ".tools", folder)
}

// runtimes runs the large size on Heddle through CUDA and through OpenCL, and then on the peers.
func (b *bench) runtimes(s suite, engine string) []contender {
	return []contender{
		b.onHeddle("CUDA", engine, s.cuda(), "large"), b.onHeddle("OpenCL", engine, s.openCL(), "large"),
		onPeer("PoCL", "pocl", s.openCL(), "large"), onPeer("Intel", "intel", s.openCL(), "large"),
	}
}

func (c contender) with(variables ...string) contender {
	c.environment = slices.Concat(c.environment, variables)
	return c
}

func (c contender) fromCold() contender {
	c.cold = true
	return c
}

// outcome is what a run printed, and how long it took.
type outcome struct {
	output string
	ms     float64
}

const runLimit = 10 * time.Minute

// run returns the output even if the command fails.
func (c contender) run(arguments ...string) (outcome, error) {
	if c.cold {
		empty, err := os.MkdirTemp("", "heddle-bench")
		if err != nil {
			return outcome{}, err
		}
		defer os.RemoveAll(empty)
		c = c.with("XDG_CACHE_HOME="+empty, "POCL_CACHE_DIR="+empty, "CUPY_CACHE_DIR="+empty)
	}
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.words[0], slices.Concat(c.words[1:], arguments)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), c.environment...), &stderr, time.Second
	start := time.Now()
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, stderr.String())
	}
	return outcome{string(output), time.Since(start).Seconds() * 1000}, err
}

func machine() string {
	model := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // without it, the architecture will do
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			model = strings.TrimSpace(value)
		}
	}
	switch {
	case cpu.X86.HasAVX512F:
		model += ", with AVX-512"
	case cpu.X86.HasAVX2:
		model += ", with AVX2 alone"
	}
	return fmt.Sprintf("%d cores of %s", runtime.NumCPU(), model)
}
