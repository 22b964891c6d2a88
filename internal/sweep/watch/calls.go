package watch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// action is what a system call does with the file that it names.
type action int

const (
	looks action = iota
	runs
	opens    // as the flags after the path say
	opensHow // likewise, through a pointer
	creates
	changes
	replaces
	links // reads it, and replaces the next path
	moves // and takes the first away
	lists
	readsStdin
	hides // it lets the command use files unseen
)

// call is a system call that is watched. With at, each path follows the descriptor of the folder that it starts from.
type call struct {
	number uint32
	action action
	at     bool
}

var calls = append([]call{
	{unix.SYS_OPENAT, opens, true}, {unix.SYS_OPENAT2, opensHow, true},
	{unix.SYS_EXECVE, runs, false}, {unix.SYS_EXECVEAT, runs, true},
	{unix.SYS_NEWFSTATAT, looks, true}, {unix.SYS_STATX, looks, true}, {unix.SYS_READLINKAT, looks, true},
	{unix.SYS_FACCESSAT, looks, true}, {unix.SYS_FACCESSAT2, looks, true}, {unix.SYS_CHDIR, looks, false},
	{unix.SYS_MKDIRAT, changes, true}, {unix.SYS_TRUNCATE, changes, false},
	{unix.SYS_UNLINKAT, replaces, true}, {unix.SYS_MKNODAT, replaces, true},
	{unix.SYS_LINKAT, links, true}, {unix.SYS_RENAMEAT, moves, true}, {unix.SYS_RENAMEAT2, moves, true},
	{unix.SYS_GETDENTS64, lists, false}, {unix.SYS_IO_URING_SETUP, hides, false},
	{unix.SYS_READ, readsStdin, false}, {unix.SYS_READV, readsStdin, false},
}, olderCalls...)

var stdinNames = []string{"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"}

// Exec replaces this process, which Run has started as its launcher, with the command. It returns only if it fails.
func Exec(args []string) error {
	runtime.LockOSThread()                               // a filter belongs to a thread
	const number, architecture, firstArgument = 0, 4, 16 // in struct seccomp_data
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skipUnless := func(value uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: skip}
	}
	answer := func(value uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: value} }
	allow, stop := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_TRACE)

	tests := []unix.SockFilter{load(number)}
	for _, c := range calls {
		if c.action == readsStdin {
			tests = append(tests, skipUnless(c.number, 4), load(firstArgument), skipUnless(0, 1), stop, allow)
		} else {
			tests = append(tests, skipUnless(c.number, 1), stop)
		}
	}
	filter := slices.Concat([]unix.SockFilter{load(architecture), skipUnless(auditArchitecture, uint8(len(tests)))}, tests, []unix.SockFilter{allow})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// If either fails, Run sees no calls, and says so. Without the flag, older kernels slow down a filtered process.
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	return fmt.Errorf("cannot run %s: %w", args[0], unix.Exec(args[0], args, os.Environ()))
}

// stopped is a thread that is about to make a system call.
type stopped struct {
	*observer
	thread int
	call
	args []uint64 // those that are not yet taken
}

// enter notes the system call that a thread has stopped at. What a supervisor reads does not count.
func (o *observer) enter(thread int, stdin string, supervisor bool) {
	var registers unix.PtraceRegs
	if unix.PtraceGetRegs(thread, &registers) != nil { // it was killed meanwhile
		return
	}
	number, args := arguments(&registers)
	i := slices.IndexFunc(calls, func(c call) bool { return uint64(c.number) == number })
	if i < 0 {
		return
	}
	s := &stopped{o, thread, calls[i], args}
	o.overlook = supervisor && s.action != runs
	defer func() { o.overlook = false }()
	switch s.action {
	case looks:
		o.see(s.path(), Looked)
	case runs:
		o.see(s.path(), Read)
	case opens, opensHow:
		path := s.path()
		if s.open(path); slices.Contains(stdinNames, path) {
			o.ReadsStdin = o.ReadsStdin || s.descriptor(0) == stdin
		}
	case creates:
		o.create(s.path())
	case changes:
		o.change(s.path())
	case replaces:
		o.replace(s.path())
	case links, moves:
		from := s.path()
		if o.see(from, Read); s.action == moves {
			o.change(from)
		}
		o.replace(s.path())
	case lists:
		o.see(s.descriptor(args[0]), Listed)
	case readsStdin:
		o.ReadsStdin = o.ReadsStdin || s.descriptor(0) == stdin
	case hides:
		o.Unknown = "it uses io_uring"
	}
}

func (s *stopped) open(path string) {
	flags := s.args[0]
	if s.action == opensHow {
		var how [8]byte
		s.peek(flags, how[:])
		flags = binary.NativeEndian.Uint64(how[:])
	}
	const anew = unix.O_CREAT | unix.O_EXCL
	switch mode := flags & unix.O_ACCMODE; {
	case flags&(unix.O_PATH|unix.O_DIRECTORY) != 0:
		s.see(path, Looked)
	case flags&unix.O_TRUNC != 0 || flags&anew == anew:
		s.create(path)
	case mode == unix.O_WRONLY:
		s.change(path)
	default:
		if s.see(path, Read); mode == unix.O_RDWR || flags&unix.O_CREAT != 0 {
			s.change(path)
		}
	}
}

// nowhere stands for what has no path, and is ignored as all of /proc is.
const nowhere = "/proc"

// path takes the next path from the arguments.
func (s *stopped) path() string {
	folder := int64(unix.AT_FDCWD)
	if s.at {
		folder, s.args = int64(s.args[0]), s.args[1:]
	}
	var buffer [unix.PathMax]byte
	text, _, _ := bytes.Cut(s.peek(s.args[0], buffer[:]), []byte{0})
	path := string(text)
	if s.args = s.args[1:]; path == "" { // the descriptor itself, which was seen when it was opened
		return nowhere
	}
	if !filepath.IsAbs(path) {
		path = s.descriptor(uint64(folder)) + "/" + path
	}
	if strings.Contains(path, "/..") { // which may follow a link, so only the kernel knows where it leads
		return path
	}
	return filepath.Clean(path)
}

// descriptor returns the path of one of the thread's descriptors, or of its working folder.
func (s *stopped) descriptor(number uint64) string {
	name := fmt.Sprint("fd/", int32(number))
	if int32(number) == unix.AT_FDCWD {
		name = "cwd"
	}
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", s.thread, name))
	if !filepath.IsAbs(path) {
		return nowhere
	}
	return path
}

// peek reads as much of the thread's memory as is mapped.
func (s *stopped) peek(address uint64, into []byte) []byte {
	local := []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	n, err := unix.ProcessVMReadv(s.thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	if err != nil && err != unix.EFAULT && err != unix.ESRCH {
		s.Unknown = "its memory cannot be read: " + err.Error()
	}
	return into[:max(n, 0)]
}

// executed notes what the kernel has loaded for a new program: the interpreter of a script, and the dynamic linker.
func (o *observer) executed(process int) {
	mappings, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", process))
	for line := range strings.Lines(string(mappings)) {
		if i := strings.IndexByte(line, '/'); i >= 0 {
			o.see(strings.TrimSuffix(line[i:], "\n"), Read)
		}
	}
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	if its, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", process)); err == nil && its != ours {
		o.Unknown = "it starts a container"
	}
}
