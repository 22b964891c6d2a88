// Package clang finds the installed clang, and runs it as a child process.
package clang

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	oldest = 14
	newest = 40 // only bounds the search for a versioned name
)

// A clang that has not answered by these times is taken to hang. A huge kernel on a busy machine does take minutes.
const (
	patience        = 10 * time.Minute
	versionPatience = 30 * time.Second
)

// Clang is an installed compiler.
type Clang struct {
	Path  string
	Major int
	// Patience is how long a run may take, if not the usual ten minutes.
	Patience time.Duration
}

// ErrHung is the error of a run that was killed for taking too long.
var ErrHung = errors.New("it did not finish")

// Find looks for the named program, or else for clang under its plain or versioned names.
func Find(name string) (Clang, error) {
	names := []string{name}
	if name == "" {
		names[0] = "clang"
		for major := newest; major >= oldest; major-- {
			names = append(names, "clang-"+strconv.Itoa(major))
		}
	}
	for _, candidate := range names {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if c := (Clang{Path: path, Major: majorOf(path)}); c.Major >= oldest {
			return c, nil
		}
	}
	return Clang{}, fmt.Errorf("found no %s of version %d or later", names[0], oldest)
}

// majorOf returns a program's major version, or 0. Asking takes tens of milliseconds, and a distribution's path tells.
func majorOf(path string) int {
	resolved, _ := filepath.EvalSymlinks(path)
	var major int
	if _, err := fmt.Sscanf(resolved, "/usr/lib/llvm-%d/bin/clang", &major); err == nil {
		return major
	}
	version, _, _ := Clang{Path: path, Patience: versionPatience}.Run(context.Background(), "", "-dumpversion")
	_, _ = fmt.Sscanf(string(version), "%d", &major)
	return major
}

// Run returns what clang writes to its two streams. Judge success by the output: a host that ignores SIGCHLD may discard
// the exit status, so err only explains output that is no good. A clang that was killed has no output.
func (c Clang) Run(ctx context.Context, input string, args ...string) (output []byte, messages string, err error) {
	limit := cmp.Or(c.Patience, patience)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w in %v", ErrHung, limit))
	defer cancel()
	cmd := exec.CommandContext(ctx, c.Path, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "LD_PRELOAD=") || strings.HasPrefix(entry, "LD_AUDIT=")
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err = runUnseen(ctx, cmd); errors.Is(err, errors.ErrUnsupported) {
		err = cmd.Run()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && !exit.Exited() {
		err = killedError(exit.Sys().(syscall.WaitStatus).Signal())
	}
	if _, killed := err.(killedError); killed {
		return nil, stderr.String(), cmp.Or(context.Cause(ctx), err)
	}
	return stdout.Bytes(), stderr.String(), err
}

type killedError syscall.Signal

func (e killedError) Error() string { return "signal: " + syscall.Signal(e).String() }
