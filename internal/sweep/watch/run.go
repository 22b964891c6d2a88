package watch

import (
	"context"
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timeToTidy is how long a command that is stopped has for removing its temporary files.
const timeToTidy = time.Second / 2

// Command is what to run. It gets a session of its own, so the terminal's signals do not reach it.
type Command struct {
	// Launcher is a command that passes its further arguments to Exec. Without one, nothing is watched.
	Launcher              []string
	Args, Env             []string // the first argument is an absolute path
	Dir                   string
	Stdin, Stdout, Stderr *os.File
	// Supervises means that the command only reports on a child once it has started one, so what it reads then is no input.
	Supervises bool
	// Creates, if it is set, is told of each file that the command is about to write anew.
	Creates func(path string)
}

// Result is how a command ended.
type Result struct {
	Usage
	Status unix.WaitStatus
	// Interrupted is whether it was sent SIGINT or SIGTERM, after which a status of 0 proves nothing.
	Interrupted bool
}

// Run waits for a command, and then ends all that it started. So does the end of ctx, or of this process.
func (f *Files) Run(ctx context.Context, c Command) (Result, error) {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	t := tracer{observer: observer{files: f, creates: c.Creates, paths: map[string]*history{}}}
	err := t.start(c)
	if err != nil {
		return Result{}, err
	}
	t.stdin, t.supervises = c.Stdin.Name(), c.Supervises
	t.see(t.stdin, Read)
	killGroup := func() { _ = unix.Kill(-t.root, unix.SIGKILL) } // it may be gone
	kill := time.AfterFunc(math.MaxInt64, killGroup)
	defer kill.Stop()
	defer killGroup()
	defer context.AfterFunc(ctx, func() {
		_ = unix.Kill(t.root, unix.SIGTERM)
		kill.Reset(timeToTidy)
	})()
	if err := t.follow(); err != nil {
		return Result{}, err
	}
	if !t.filtered && t.Unknown == "" {
		t.Unknown = "this system does not allow seccomp"
	}
	return Result{t.finish(), t.status, t.interrupted}, ctx.Err()
}

type tracer struct {
	observer
	stdin   string
	root    int
	threads map[int]bool // that have not ended
	status  unix.WaitStatus

	supervises, delegated                  bool
	launched, filtered, interrupted, ended bool
}

func (t *tracer) start(c Command) (err error) {
	attributes := &syscall.ProcAttr{
		Dir: c.Dir, Env: withoutLeakCheck(c.Env), Files: []uintptr{c.Stdin.Fd(), c.Stdout.Fd(), c.Stderr.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL, Ptrace: true},
	}
	if t.Unknown = "watching is turned off"; c.Launcher != nil {
		t.Unknown = ""
		t.root, err = syscall.ForkExec(c.Launcher[0], slices.Concat(c.Launcher, c.Args), attributes)
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EACCES) {
			t.Unknown = "this system does not allow ptrace"
		}
	}
	if t.Unknown != "" {
		attributes.Env, attributes.Sys.Ptrace, attributes.Sys.Pdeathsig = c.Env, false, unix.SIGTERM // which it can pass on
		t.root, err = syscall.ForkExec(c.Args[0], c.Args, attributes)
	}
	t.threads = map[int]bool{t.root: true}
	if err != nil {
		return &os.PathError{Op: "cannot run", Path: c.Args[0], Err: err}
	}
	return nil
}

// withoutLeakCheck turns off LeakSanitizer, which needs ptrace for itself and fails a program that is already traced.
func withoutLeakCheck(environment []string) []string {
	const prefix, off = "LSAN_OPTIONS=", "detect_leaks=0"
	i := slices.IndexFunc(environment, func(variable string) bool { return strings.HasPrefix(variable, prefix) })
	if i < 0 {
		return append(slices.Clip(environment), prefix+off)
	}
	return slices.Replace(slices.Clone(environment), i, i+1, environment[i]+":"+off)
}

// follow serves the command's threads until all have ended.
func (t *tracer) follow() error {
	for {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil)
		switch {
		case err == unix.EINTR:
		case err == unix.ECHILD && t.ended:
			return nil
		case err != nil:
			return os.NewSyscallError("wait", err)
		case status.Stopped() && t.ended:
			_ = unix.Kill(thread, unix.SIGKILL)
			_ = unix.PtraceCont(thread, 0)
		case status.Stopped():
			t.threads[thread] = true
			_ = unix.PtraceCont(thread, int(t.serve(thread, status))) // it may have been killed
		case thread == t.root:
			delete(t.threads, thread)
			t.status, t.ended = status, true
			for other := range t.threads {
				_ = unix.Kill(other, unix.SIGKILL)
			}
		default:
			delete(t.threads, thread)
		}
	}
}

func (t *tracer) inRoot(thread int) bool { return unix.Tgkill(t.root, thread, 0) == nil }

// serve handles a thread's stop, and returns the signal that it is to get.
func (t *tracer) serve(thread int, status unix.WaitStatus) unix.Signal {
	switch signal, event := status.StopSignal(), status.TrapCause(); {
	case !t.launched && signal == unix.SIGTRAP:
		t.launched = true
		_ = unix.PtraceSetOptions(thread, unix.PTRACE_O_EXITKILL|unix.PTRACE_O_TRACESECCOMP|unix.PTRACE_O_TRACEEXEC|
			unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK) // it fails only if that was killed
	case event == unix.PTRACE_EVENT_SECCOMP:
		t.filtered = true
		t.enter(thread, t.stdin, t.delegated && t.inRoot(thread))
	case event == unix.PTRACE_EVENT_EXEC:
		// The thread that called exec has taken its leader's number, and its own may go to a stranger.
		if former, err := unix.PtraceGetEventMsg(thread); err == nil && int(former) != thread {
			delete(t.threads, int(former))
		}
		t.delegated = t.supervises && thread != t.root
		t.executed(thread)
	case event > 0 || signal == unix.SIGSTOP: // each new thread begins with that
	default:
		if signal == unix.SIGINT || signal == unix.SIGTERM {
			t.interrupted = t.interrupted || t.inRoot(thread)
		}
		return signal
	}
	return 0
}
