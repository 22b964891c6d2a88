package client

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire"
)

type nowhere struct{ io.Writer }

func (nowhere) Close() error { return nil }

func connected(t *testing.T) (*device.System, error) {
	path := filepath.Join(t.TempDir(), "socket")
	l, err := wire.Listen(path)
	if err != nil {
		return nil, err
	}
	ended := make(chan error)
	go func() {
		ended <- l.Serve(func(int) (device.Options, error) { return device.Options{}, nil }, func(int, error) {})
	}()
	t.Cleanup(func() {
		if err := errors.Join(l.Close(), <-ended); err != nil {
			t.Error(err)
		}
	})
	c, err := Dial(path)
	if err != nil {
		return nil, err
	}
	return c.Open(device.Options{})
}

// increment is hidden from the race detector, since a client reads such memory early too, and again afterwards.
//
//go:norace
//go:noinline
func increment(b *byte) { *b++ }

// passAlong sends rows through every kind of memory with no wait between, and has a callback change them on the way.
func passAlong(d *device.Device, seed byte) error {
	const rows, width, pitch = 8, 100, 128
	onDevice, deviceErr := d.Allocate(device.Allocate{Size: rows * width})
	pinned, err := d.Allocate(device.Allocate{Size: rows * width, Kind: memory.Pinned})
	if err = errors.Join(deviceErr, err); err != nil {
		return err
	}
	first, second, last := bytes.Repeat([]byte{seed}, rows*pitch), make([]byte, rows*pitch), make([]byte, rows*pitch)
	host := func(b []byte) device.Place { return device.Place{Host: unsafe.Pointer(&b[0]), Pitch: pitch} }
	at := func(a memory.Allocation) device.Place { return device.Place{Addr: a.Addr, Pitch: width} }
	q, box := d.NewQueue(device.QueueOptions{}), device.Extent{Width: width, Height: rows, Depth: 1}
	defer q.Close()
	for _, c := range []device.Command{
		device.Copy{Dst: at(onDevice), Src: host(first), Extent: box},
		device.Copy{Dst: host(second), Src: at(onDevice), Extent: box},
		device.Callback{Func: func(error) { increment(&second[pitch]) }},
		device.Copy{Dst: at(pinned), Src: host(second), Extent: box},
		device.Callback{Func: func(error) { increment(&pinned.Bytes()[width]) }},
		device.Copy{Dst: host(last), Src: at(pinned), Extent: box},
		device.Free{Addr: onDevice.Addr},
	} {
		err = errors.Join(err, q.Submit(c))
	}
	if err = errors.Join(err, q.Wait(), d.Free(pinned.Addr)); err == nil && (last[pitch] != seed+2 || last[width-1] != seed || last[width] != 0) {
		err = errors.New("the rows are wrong")
	}
	runtime.KeepAlive(first)
	return err
}

func TestThreadsShareAClient(t *testing.T) {
	for name, open := range map[string]func(*testing.T) (*device.System, error){
		"connected": connected,
		"recorded":  func(*testing.T) (*device.System, error) { return Record(nowhere{io.Discard}, "test", device.Options{}) },
	} {
		t.Run(name, func(t *testing.T) {
			s, err := open(t)
			if err != nil {
				t.Fatal(err)
			}
			var threads sync.WaitGroup
			for thread := range byte(8) {
				threads.Go(func() {
					for round := range byte(20) {
						if err := passAlong(s.Devices()[0], 20*thread+round); err != nil {
							t.Error(err)
						}
					}
				})
			}
			threads.Wait()
			if left := s.Space().Allocations(); len(left) > 0 {
				t.Errorf("%d allocations are left", len(left))
			}
			if err := s.Close(); err != nil {
				t.Error(err)
			}
		})
	}
}
