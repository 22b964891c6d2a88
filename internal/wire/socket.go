package wire

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// spinTime is how long a reader looks for the next message before it sleeps. Waking takes longer than a small launch.
const spinTime = 120 * time.Microsecond

// Socket is one end of a connection. Package net is not used, since it would add to the start of every program.
type Socket struct {
	fd int
	// Spins says that an answer is usually quick to come.
	Spins          bool
	rests, penalty int // the reader's: how many reads go without, now and after the next failure

	mu   sync.RWMutex // is held for reading while fd is in use
	gone bool
}

// use runs a system call on the descriptor, again after signals.
func (s *Socket) use(call func(fd int) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for !s.gone {
		if err := call(s.fd); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return os.ErrClosed
}

// try sends or receives what it can at once. Go's scheduler is not told of it, which would cost as much again.
func (s *Socket) try(call uintptr, p []byte) (n int, err error) {
	err = s.use(func(fd int) error {
		const flags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
		done, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
		if errno != 0 {
			return errno
		}
		n = int(done)
		return nil
	})
	return n, err
}

// spin reports whether something comes soon. After failures it tries ever more seldom.
func (s *Socket) spin() bool {
	const mostRests = 64
	if s.rests > 0 || runtime.NumCPU() == 1 {
		s.rests--
		return false
	}
	for start := time.Now(); time.Since(start) < spinTime; {
		if s.Readable() {
			s.penalty /= 2
			return true
		}
		_, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) // the peer may be waiting for this very core
	}
	s.rests, s.penalty = s.penalty, min(2*s.penalty+1, mostRests)
	return false
}

func (s *Socket) Read(p []byte) (n int, err error) {
	for err = unix.EAGAIN; errors.Is(err, unix.EAGAIN); {
		if !s.Spins || !s.spin() {
			// A thread that slept in read would also be woken each time that the peer takes a message.
			_ = s.use(func(fd int) error { // try meets any error again
				_, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
				return err
			})
		}
		n, err = s.try(unix.SYS_RECVFROM, p)
	}
	if errors.Is(err, unix.ECONNRESET) || err == nil && n == 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

// Readable reports whether Read would return at once. Unlike trying to read, it takes no lock that the peer needs.
func (s *Socket) Readable() (ready bool) {
	err := s.use(func(fd int) error {
		asked, noTime := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{}
		_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&asked)), 1, uintptr(unsafe.Pointer(&noTime)), 0, 0, 0)
		ready = asked.Revents != 0
		return nil
	})
	return ready || err != nil
}

// ReadWithFile reads one byte, and the descriptor that comes with it, if any.
func (s *Socket) ReadWithFile() (first []byte, file *os.File, err error) {
	first, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	var n, controlSize int
	if err := s.use(func(fd int) (err error) {
		n, controlSize, _, _, err = unix.Recvmsg(fd, first, control, unix.MSG_CMSG_CLOEXEC)
		return err
	}); err != nil {
		return nil, nil, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "shared memory")
		}
	}
	return first[:n], file, nil
}

// send writes some of p. A peer that has gone raises no SIGPIPE, which would end the host.
func (s *Socket) send(p, control []byte) (n int, err error) {
	err = s.use(func(fd int) (err error) {
		n, err = unix.SendmsgN(fd, p, control, nil, unix.MSG_NOSIGNAL)
		return err
	})
	return n, err
}

func (s *Socket) Write(p []byte) (done int, err error) {
	done, _ = s.try(unix.SYS_SENDTO, p) // send meets any error again
	for n := 0; done < len(p) && err == nil; done += n {
		n, err = s.send(p[done:], nil)
	}
	return done, err
}

// Shutdown ends the connection, and so every Read and Write, once what has come has been read.
func (s *Socket) Shutdown() {
	_ = s.use(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_RDWR) }) // the peer may have been first
}

// Close is Shutdown, and frees the descriptor.
func (s *Socket) Close() error {
	s.Shutdown()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gone {
		return nil
	}
	s.gone = true
	return unix.Close(s.fd)
}

// checkPeer refuses a process of another user, other than root. It returns the peer's process id.
func (s *Socket) checkPeer() (int, error) {
	peer, err := unix.GetsockoptUcred(s.fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	if int(peer.Uid) != os.Geteuid() && peer.Uid != 0 {
		return 0, fmt.Errorf("the other end belongs to user %d", peer.Uid)
	}
	return int(peer.Pid), nil
}

// openSocket makes a socket, and binds or connects it to a file's path, however long that is.
func openSocket(path string, attach func(fd int, address unix.Sockaddr) error) (*Socket, error) {
	const longestPath = 107
	path, err := filepath.Abs(path) // a leading @ would name a socket that has no file, and no permissions
	if err != nil {
		return nil, err
	}
	if len(path) > longestPath {
		folder, err := os.Open(filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		defer folder.Close()
		if path = fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(path)); len(path) > longestPath {
			return nil, unix.ENAMETOOLONG
		}
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s := &Socket{fd: fd}
	if err := s.use(func(fd int) error { return attach(fd, &unix.SockaddrUnix{Name: path}) }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Dial connects to a socket of the same user's.
func Dial(path string) (*Socket, error) {
	s, err := openSocket(path, unix.Connect)
	if err == nil {
		if _, err = s.checkPeer(); err != nil {
			_ = s.Close() // why it failed matters more
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", path, err)
	}
	return s, nil
}

// Listener is a Unix socket that only its owner can open.
type Listener struct {
	socket *Socket
	path   string
	file   os.FileInfo
}

// Listen makes a socket at path, in place of one that nothing listens on.
func Listen(path string) (*Listener, error) {
	listen := func(fd int, address unix.Sockaddr) error {
		if err := unix.Fchmod(fd, 0o600); err != nil { // the file has this mode from the start
			return err
		}
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	}
	s, err := openSocket(path, listen)
	if errors.Is(err, unix.EADDRINUSE) {
		if err = removeStale(path); err == nil {
			s, err = openSocket(path, listen)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", path, err)
	}
	file, _ := os.Lstat(path) // without it, Close leaves the file
	return &Listener{s, path, file}, nil
}

func removeStale(path string) error {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
		return errors.New("a file that is no socket is there")
	}
	s, err := openSocket(path, unix.Connect)
	if err == nil {
		return errors.Join(errors.New("another server is listening there"), s.Close())
	} else if !errors.Is(err, unix.ECONNREFUSED) {
		return err
	}
	return os.Remove(path)
}

// Next waits for a process of the same user to connect, and returns its id too. After Stop, once those that were
// waiting have been returned, the error is os.ErrClosed.
func (l *Listener) Next() (s *Socket, pid int, err error) {
	for {
		s = &Socket{}
		err = l.socket.use(func(fd int) (err error) {
			s.fd, _, err = unix.Accept4(fd, unix.SOCK_CLOEXEC)
			return err
		})
		if errors.Is(err, unix.EINVAL) {
			err = os.ErrClosed
		}
		if err != nil {
			return nil, 0, err
		}
		if pid, err = s.checkPeer(); err == nil {
			return s, pid, nil
		}
		_ = s.Close() // it is told nothing
	}
}

// Stop refuses further connections. Next still returns those that have been made.
func (l *Listener) Stop() { l.socket.Shutdown() }

// Close stops listening, and removes the socket's file.
func (l *Listener) Close() error {
	if now, err := os.Lstat(l.path); err == nil && l.file != nil && os.SameFile(now, l.file) {
		_ = os.Remove(l.path) // the next server would
	}
	return l.socket.Close()
}
