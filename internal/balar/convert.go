package balar

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/recording"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Convert checks a trace and its data files, and makes a recording of them for a system with opts, which name the GPU.
// The recording lasts until the file is closed. Its name is a link to its descriptor, which children inherit.
func Convert(trace, executable string, opts device.Options) (*os.File, error) {
	if _, err := regularSize(trace); err != nil {
		return nil, err
	}
	from, err := os.Open(trace)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	program, err := ReadExecutable(executable, opts.GPU.Arch())
	if err != nil {
		return nil, err
	}
	to, err := namelessFile()
	if err != nil {
		return nil, err
	}
	if err := convert(from, filepath.Dir(trace), program, opts, to); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", trace, err), to.Close())
	}
	return to, nil
}

// regularSize refuses what reading could wait on, or never finish.
func regularSize(path string) (uint64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	return uint64(info.Size()), nil
}

// namelessFile makes a file that nothing is left of, however the process ends.
func namelessFile() (*os.File, error) {
	f, err := os.CreateTemp("", "heddle-trace-")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return nil, err
	}
	fd, err := unix.Dup(int(f.Fd()))
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), fmt.Sprint("/proc/self/fd/", fd)), nil
}

// converter writes what a program that made a trace's calls would have recorded. It rehearses all but copies and
// kernels on a system of its own, which chooses the addresses and refuses what a GPU would.
type converter struct {
	folder     string
	executable *Executable
	arch       int
	out        *recording.Writer
	rehearsal  *wire.Session
	replies    *wire.Inbox
	lastID     uint64

	allocations map[string]*pb.Allocate
	modules     map[*Module]uint64
	kernels     map[string]kernel
}

func convert(trace io.Reader, folder string, e *Executable, opts device.Options, to io.Writer) (err error) {
	c := &converter{
		folder: folder, executable: e, arch: opts.GPU.Arch(), out: recording.NewWriter(to), replies: wire.NewInbox(),
		allocations: map[string]*pb.Allocate{}, modules: map[*Module]uint64{}, kernels: map[string]kernel{},
	}
	opts.Engine, opts.Log = device.Interp, io.Discard
	if c.rehearsal, err = wire.NewSession(opts, c.replies.Put); err != nil {
		return err
	}
	c.write(&pb.Entry{Kind: &pb.Entry_Process{Process: &pb.Process{Name: filepath.Base(e.path), Description: c.rehearsal.Description()}}})
	err = readTrace(trace, c.add)
	c.await(&pb.Request{Call: &pb.Request_Exit{Exit: &pb.Exit{}}})
	return cmp.Or(err, c.out.Close(), c.rehearsal.Close())
}

func (c *converter) write(e *pb.Entry) { _ = c.out.Write(e) } // closing gives the first error

func (c *converter) request(r *pb.Request) { c.write(&pb.Entry{Kind: &pb.Entry_Request{Request: r}}) }

// await adds a request that the program waits for.
func (c *converter) await(r *pb.Request) {
	c.lastID++
	r.Id = c.lastID
	c.request(r)
	c.write(&pb.Entry{Kind: &pb.Entry_Reply{Reply: &pb.Reply{Kind: &pb.Reply_Completion{Completion: &pb.Completion{Id: r.Id}}}}})
}

// rehearse performs a request that is over at once.
func (c *converter) rehearse(r *pb.Request) (done *pb.Completion, err error) {
	r.Id = 1
	c.rehearsal.Do(r)
	r.Id = 0
	for reply := c.replies.Take(); reply != nil; reply = c.replies.Take() {
		done = cmp.Or(reply.GetCompletion(), done)
	}
	return done, wire.DecodeError(done.GetError())
}

func (c *converter) add(l *call) error {
	switch l.kind {
	case allocate:
		return c.allocate(l.pointer, l.size)
	case launch:
		return c.launch(l)
	}
	a, err := c.allocation(l.pointer)
	switch {
	case err != nil:
		return err
	case l.kind == free:
		delete(c.allocations, l.pointer)
		return c.free(a)
	case l.size > a.Size:
		return fmt.Errorf("it copies %d bytes, and %s has %d", l.size, l.pointer, a.Size)
	}
	return c.copy(l, a.Address)
}

func (c *converter) allocation(name string) (*pb.Allocate, error) {
	if a := c.allocations[name]; a != nil {
		return a, nil
	}
	return nil, fmt.Errorf("%q is not allocated", name)
}

// allocate gives no bytes the null address, as cudaMalloc does.
func (c *converter) allocate(name string, size uint64) error {
	a := &pb.Allocate{Size: size}
	if c.allocations[name] = a; size == 0 {
		return nil
	}
	r := &pb.Request{Call: &pb.Request_Allocate{Allocate: a}}
	done, err := c.rehearse(r)
	a.Address = done.GetAddress()
	c.request(r)
	return err
}

func (c *converter) free(a *pb.Allocate) error {
	if a.Address == 0 {
		return nil
	}
	c.await(&pb.Request{Call: &pb.Request_Wait{Wait: &pb.Wait{Target: &pb.Wait_Device{Device: true}}}})
	return c.perform(&pb.Request{Call: &pb.Request_Free{Free: &pb.Free{Address: a.Address}}})
}

func (c *converter) copy(l *call, addr uint64) error {
	path := filepath.Join(c.folder, l.file)
	size, err := regularSize(path)
	if err == nil && size != l.size {
		err = fmt.Errorf("it copies %d bytes, and %s has %d", l.size, l.file, size)
	}
	if err != nil || size == 0 {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	move := func(to, from *pb.Place) {
		command := &pb.Command{Kind: &pb.Command_Copy{Copy: &pb.Copy{To: to, Source: from, Extent: &pb.Extent{Width: size}}}}
		c.await(&pb.Request{Call: &pb.Request_Submit{Submit: &pb.Submit{Command: command, Wait: true}}})
	}
	host, onDevice := &pb.Place{Start: &pb.Place_Staging{}}, &pb.Place{Start: &pb.Place_Address{Address: addr}}
	if l.kind == copyOut {
		move(host, onDevice)
		c.write(&pb.Entry{Kind: &pb.Entry_Digest{Digest: &pb.Digest{Size: size, Staging: true, Checksum: wire.Checksum(data), Source: addr}}})
		return nil
	}
	for at := 0; at < len(data); at += wire.Chunk {
		c.request(&pb.Request{Call: &pb.Request_Write{Write: &pb.Write{Address: uint64(at), Data: data[at:min(at+wire.Chunk, len(data))], Staging: true}}})
	}
	move(onDevice, host)
	return nil
}
