package clang

// #include "unseen.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// runUnseen is cmd.Run for a guest in another program's process, whose own children and SIGCHLD it leaves alone.
// It returns errors.ErrUnsupported, having done nothing, where the system does not allow that.
func runUnseen(ctx context.Context, cmd *exec.Cmd) error {
	// This is Go's memory, since a host's leak checker would report C's if the host ended meanwhile.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	u := &C.struct_unseen{arguments: cStrings(&pinner, cmd.Args), environment: cStrings(&pinner, cmd.Env)}
	pinner.Pin(u)

	// These are sockets, since a write to a broken pipe would raise the host's SIGPIPE.
	var ours, theirs [3]*os.File
	for i := range ours {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		ours[i], theirs[i], u.streams[i] = os.NewFile(uintptr(pair[0]), ""), os.NewFile(uintptr(pair[1]), ""), C.int(pair[1])
		defer func() { _, _ = ours[i].Close(), theirs[i].Close() }()
	}
	runtime.LockOSThread() // the keeper lasts only as long as this thread, and uses its errno
	defer runtime.UnlockOSThread()
	keeper := int(C.heddle_start_unseen(u))
	if keeper < 0 {
		return errors.ErrUnsupported
	}
	var copying sync.WaitGroup
	copying.Go(func() { send(int(ours[0].Fd()), cmd.Stdin) })
	copying.Go(func() { _, _ = io.Copy(cmd.Stdout, ours[1]) })
	copying.Go(func() { _, _ = io.Copy(cmd.Stderr, ours[2]) })
	err := await(ctx, keeper)
	for _, f := range theirs {
		_ = unix.Shutdown(int(f.Fd()), unix.SHUT_RDWR) // a child that the host has forked may have copies
	}
	copying.Wait()
	return err
}

// send ignores errors, which mean that the reader has ended.
func send(socket int, from io.Reader) {
	data, _ := io.ReadAll(from)
	for err := error(nil); len(data) > 0 && (err == nil || err == unix.EINTR); {
		var n int
		n, err = unix.SendmsgN(socket, data, nil, nil, unix.MSG_NOSIGNAL)
		data = data[n:]
	}
	_ = unix.Shutdown(socket, unix.SHUT_WR)
}

func await(ctx context.Context, keeper int) error {
	signalled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = unix.Kill(keeper, unix.SIGTERM)
		close(signalled)
	})
	// It is collected only once no signal can be on its way, since its ID may then become another's.
	for unix.Waitid(unix.P_PID, keeper, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT|unix.WCLONE, nil) == unix.EINTR {
		continue
	}
	if !stop() {
		<-signalled
	}
	var status unix.WaitStatus
	if _, err := unix.Wait4(keeper, &status, unix.WCLONE, nil); err != nil || status == 0 {
		return err
	}
	const killed = 128 // plus the signal, as the keeper reports it
	if status.Signaled() || status.ExitStatus() > killed {
		return killedError(max(int(status.Signal()), status.ExitStatus()-killed))
	}
	return fmt.Errorf("exit status %d", status.ExitStatus())
}

// cStrings returns a pinned array that ends with a null.
func cStrings(pinner *runtime.Pinner, list []string) **C.char {
	array := make([]*C.char, len(list)+1)
	for i, s := range list {
		array[i] = (*C.char)(unsafe.Pointer(&append([]byte(s), 0)[0]))
		pinner.Pin(array[i])
	}
	pinner.Pin(&array[0])
	return &array[0]
}
