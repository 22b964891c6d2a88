package watch

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	launch    = "launch"
	supervise = ": supervise; "
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == launch {
		panic(Exec(os.Args[2:]))
	}
	m.Run()
}

func shell(ctx context.Context, t *testing.T, f *Files, dir, script string, watched bool) (Result, error) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	c := Command{Args: []string{"/bin/sh", "-c", script}, Env: os.Environ(), Dir: dir, Stdin: null, Stdout: null, Stderr: null}
	c.Supervises = strings.HasPrefix(script, supervise)
	if watched {
		c.Launcher = []string{self, launch}
	}
	return f.Run(ctx, c)
}

func TestInputs(t *testing.T) {
	const before = "echo 1 >a; echo 2 >b; mkdir d e; echo 1 >d/x; echo 2 >e/x; ln -s d link; cp /bin/sh sh; printf '#!./sh\\n' >script; chmod +x script"
	for _, c := range []struct{ command, then, changed string }{
		{"cat a", "echo 3 >b; touch a", ""},
		{"cat a", "echo 3 >a", "a"},
		{"cat a", "rm a", "a"},
		{"cat absent", "touch absent", "absent"},
		{"test -e absent", "touch absent", "absent"},
		{"test -e a; echo 2 >>a", "rm a", "a"},
		{"test -s a", ": >a", "a"},
		{"cd d; (cat x) & wait", "echo 3 >d/x", "d/x"},
		{"cat link/../a", "echo 3 >a", "a"},
		{"cat link/x", "ln -sfn e link", "link/x"},
		{"./script", "echo >>sh", "sh"},
		{"cat d/*", "touch d/y", "d"},
		{"cat <>a", "echo 3 >a", "a"},
		{"ln -s a mine; cat mine; rm mine", "echo 3 >a", "a"},
		{"ln a mine; cat mine; rm mine", "echo 3 >a", "a"},
		{"mv a mine; cat mine; mv mine a", "echo 3 >a", "a"},
		{"dd if=/dev/null of=a conv=excl; cat a", "echo 3 >a", "a"},
		{"cat made || echo 1 >made", "echo 3 >made", "made"},
		{"echo 1 >>a; cat a", "echo 3 >>a", "a"},
		{supervise + "cat b; read line <a", "echo 3 >a", ""},
		{supervise + "cat b; read line <a", "echo 3 >b", "b"},
		{supervise + "cat b; exec cat a", "echo 3 >a", "a"},
		{"cat ignored", "touch ignored", ""},

		// What a command writes is not its input.
		{"echo 1 >a; cat a", "echo 3 >a", ""},
		{"rm a; echo 1 >a", "echo 3 >a", ""},
		{"echo 1 >>log", "echo 3 >>log", ""},
		{"test -e log || echo 1 >log; echo 2 >>log", "echo 3 >>log", ""},
		{"test -e a; echo 2 >>a", "echo 3 >>a", ""},
		{"echo *; echo 1 >out", "rm out; touch ignored", ""},
		{"cat a; echo 3 >a", "", ""},
		{`t=$(mktemp -d); echo 1 >"$t/x"; cat "$t"/*; rm -r "$t"`, "", ""},
	} {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		f := &Files{Ignored: []string{filepath.Join(dir, "ignored")}}
		var result Result
		for _, script := range []string{before, c.command, c.then} {
			r, err := shell(t.Context(), t, f, dir, script, script == c.command)
			if err != nil {
				t.Fatal(err)
			}
			if script == c.command {
				result = r
			}
		}
		var changed []string
		for _, in := range f.Changed(result.Inputs) {
			changed = append(changed, strings.TrimPrefix(in.Path, dir+"/"))
		}
		if result.Unknown != "" || c.changed == "" && changed != nil || c.changed != "" && !slices.Contains(changed, c.changed) {
			t.Errorf("%s, and then %s: %q changed, want %q. %s", c.command, c.then, changed, c.changed, result.Unknown)
		}
	}
}

func TestResult(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mkfifo(filepath.Join(dir, "fifo"), 0o666); err != nil {
		t.Fatal(err)
	}
	for script, holds := range map[string]func(Result) bool{
		"exit 3":                            func(r Result) bool { return r.Status.ExitStatus() == 3 && !r.Interrupted && !r.ReadsStdin },
		"kill -SEGV $$":                     func(r Result) bool { return r.Status.Signal() == unix.SIGSEGV },
		"trap 'exit 0' TERM; kill $$; exit": func(r Result) bool { return r.Status == 0 && r.Interrupted },
		"setsid sleep 1000 & true":          func(r Result) bool { return r.Status == 0 },
		"read line":                         func(r Result) bool { return r.ReadsStdin },
		"cat /dev/stdin":                    func(r Result) bool { return r.ReadsStdin },
		"echo | cat /dev/stdin":             func(r Result) bool { return !r.ReadsStdin },
		"echo | cat":                        func(r Result) bool { return !r.ReadsStdin },
		"echo >x; echo >y; cat y":           func(r Result) bool { return len(r.Reread) == 1 && filepath.Base(r.Reread[0]) == "y" },
		"echo >fifo & cat fifo":             func(r Result) bool { return strings.Contains(r.Unknown, "fifo") },
	} {
		if r, err := shell(t.Context(), t, new(Files), dir, script, true); err != nil || !holds(r) {
			r.Inputs = nil
			t.Errorf("%s: %+v, %v", script, r, err)
		}
	}
}

func TestCancelEndsEverything(t *testing.T) {
	for _, watched := range []bool{true, false} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := shell(ctx, t, new(Files), t.TempDir(), "trap '' TERM; sleep 1000 & sleep 1000", watched); err != context.DeadlineExceeded {
			t.Errorf("the error is %v", err)
		}
		cancel()
	}
}

func TestLocalAndUnchanged(t *testing.T) {
	// /dev/shm stands for a node's own disk.
	local, err := os.MkdirTemp("/dev/shm", "heddle")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Remove(local) }()
	shared, earlier, later := t.TempDir(), time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if !LocalAndUnchanged(local+"/absent", shared, later) || LocalAndUnchanged(local, shared, earlier) || LocalAndUnchanged(shared, shared, later) {
		t.Error("only what is local and old may be excused")
	}
}
