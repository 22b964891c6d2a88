package wire

import (
	"errors"
	"io"
	"path/filepath"
	"testing"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// startServer returns a socket's path, and why each client went.
func startServer(t *testing.T) (path string, reasons chan error) {
	path, reasons = filepath.Join(t.TempDir(), "socket"), make(chan error, 2*MaxClients)
	l, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() {
		ended <- l.Serve(func(int) (device.Options, error) { return device.Options{Engine: device.Interp}, nil },
			func(_ int, why error) { reasons <- why })
	}()
	t.Cleanup(func() {
		if err := errors.Join(l.Close(), <-ended); err != nil {
			t.Error(err)
		}
	})
	return path, reasons
}

func connect(t *testing.T, path string) (*peer, *Socket) {
	socket, err := Dial(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	frames := Frames{From: socket}
	return newPeer(t, func(r *pb.Request) {
		frame, err := AppendFrame(nil, r)
		if err == nil {
			_, err = socket.Write(frame)
		}
		if err != nil {
			t.Fatal(err)
		}
	}, func() *pb.Reply {
		r := &pb.Reply{}
		if err := frames.Read(r); err != nil {
			t.Fatal(err)
		}
		return r
	}), socket
}

const hello = `ready {version: 1}`

func TestABadMessageClosesItsConnectionAlone(t *testing.T) {
	path, reasons := startServer(t)
	good, _ := connect(t, path)
	good.must(append([]string{hello}, prelude...)...)
	for name, frame := range map[string]string{"malformed": "\x02\x00\x00\x00\xff\xff", "oversized": "\x01\x00\x00\x10"} {
		bad, socket := connect(t, path)
		bad.must(hello)
		if _, err := socket.Write([]byte(frame)); err != nil {
			t.Fatal(err)
		}
		if rest, err := io.ReadAll(socket); len(rest) > 0 || err != nil {
			t.Errorf("%s: got %q, %v", name, rest, err)
		}
		if why := <-reasons; !errors.Is(why, ErrMalformed) {
			t.Errorf("%s: the reason is %v", name, why)
		}
	}
	good.must(launchMark(`grid {x: 2}`))
	good.holds(1, 2, 0, 0)
}

func TestAClientMustSayReady(t *testing.T) {
	path, _ := startServer(t)
	for text, code := range map[string]pb.Code{`exit {}`: pb.Code_CODE_INVALID_VALUE, `ready {version: 2}`: pb.Code_CODE_VERSION} {
		p, _ := connect(t, path)
		p.refused(text, code)
	}
}

func TestClientsCannotReachEachOthersMemory(t *testing.T) {
	path, _ := startServer(t)
	owner, _ := connect(t, path)
	owner.must(append([]string{`ready {version: 1 share_memory: true}`}, prelude...)...)
	owner.must(`write {address: ` + first + ` data: "\7"}`)

	other, _ := connect(t, path)
	other.must(hello, prelude[0], prelude[1])
	other.refused(`read {address: `+first+` size: 4}`, pb.Code_CODE_INVALID_ADDRESS)
	other.refused(launchMark(``), pb.Code_CODE_FAULT)
	other.must(`reset_device {}`, `allocate {size: 16}`)
	other.holds(0, 0, 0, 0)
	owner.holds(7, 0, 0, 0)
}

func TestRequestsAreReadWhileASmallLaunchLasts(t *testing.T) {
	path, _ := startServer(t)
	p, _ := connect(t, path)
	p.must(append([]string{hello}, prelude...)...)
	p.must(`load {module: 2 ptx: ".version 7.0 .target sm_70 .address_size 64 .entry stay() { again: bra again; }"`+
		` ptx: ".version 7.0 .target sm_70 .address_size 64 .entry count() { .reg .u32 %n; .reg .pred %p; mov.u32 %n, 0;`+
		` again: add.u32 %n, %n, 1; setp.lt.u32 %p, %n, 300000; @%p bra again; ret; }"}`,
		`get_kernel {kernel: 3 module: 2 name: "stay"}`, `get_kernel {kernel: 4 module: 2 name: "count"}`)
	p.must(`submit {command {launch {kernel: 4}}}`, launchMark(``)) // which the end of the first must start
	p.holds(1, 0, 0, 0)
	p.must(`submit {command {launch {kernel: 3}}}`)
	if lines := p.must(`halt {}`).Lines; len(lines) != 1 {
		t.Errorf("it halted %q", lines)
	}
}

func TestAServerHasALimitOfClients(t *testing.T) {
	path, reasons := startServer(t)
	var last *Socket
	for range MaxClients {
		var p *peer
		p, last = connect(t, path)
		p.must(hello)
	}
	p, _ := connect(t, path)
	p.refused(hello, pb.Code_CODE_OUT_OF_MEMORY)
	last.Shutdown()
	<-reasons
	<-reasons
	p, _ = connect(t, path)
	p.must(hello)
}
