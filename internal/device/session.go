package device

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/service"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Limit names a size, in bytes, that a client may set.
type Limit uint8

// The limits.
const (
	StackSize Limit = iota // of each thread of a kernel that recurses
	HeapSize               // for malloc in kernels
	// PrintfSize is how much kernels may print before it is written without waiting for a flush. Nothing is lost.
	PrintfSize
	limitCount
)

// session is what a device has from one reset to the next, apart from modules and memory.
type session struct {
	device   *Device
	limits   [limitCount]atomic.Uint64
	services simt.Services
	output   output
	runtime  deviceRuntime

	heapMu sync.Mutex
	heap   memory.Allocation // made by the first launch that needs it
}

func (d *Device) newSession() *session {
	s := &session{device: d}
	for limit, size := range [limitCount]uint64{StackSize: 1 << 10, HeapSize: 8 << 20, PrintfSize: 1 << 20} {
		s.limits[limit].Store(size)
	}
	s.output.to, s.output.limit = d.system.stdout, &s.limits[PrintfSize]
	s.services = service.Join(
		service.Console(&s.output, d.system.log),
		service.OpenCLConsole(d.system.stdout),
		service.Heap(s.reserveHeap),
		service.Clocks(uint64(d.gpu.SM.ClockMHz)*1e6),
		service.WideAtomics(),
		service.Conditionals(),
		service.TensorCopies(),
		service.Textures(),
	)
	return s
}

func (s *session) limit(l Limit) uint64 { return s.limits[l].Load() }

func (s *session) reserveHeap() (start, size uint64, err error) {
	s.heapMu.Lock()
	defer s.heapMu.Unlock()
	if size := s.limit(HeapSize); s.heap.Addr == 0 && size > 0 {
		s.heap, err = s.device.system.space.Allocate(memory.Request{Size: size, Owner: s.device.ordinal, Kind: memory.Module, Apart: true})
	}
	return s.heap.Addr, s.heap.Size, err
}

// Limit returns a limit.
func (d *Device) Limit(l Limit) uint64 { return d.session.Load().limit(l) }

// SetLimit sets a limit for later launches. The heap's size is fixed once a kernel that calls malloc has been launched.
func (d *Device) SetLimit(l Limit, size uint64) error {
	s := d.session.Load()
	s.heapMu.Lock()
	defer s.heapMu.Unlock()
	used, total := d.system.space.Usage(d.ordinal)
	switch free := total - used; {
	case l >= limitCount:
		return fmt.Errorf("%w: limit %d", ErrInvalidValue, l)
	case l == StackSize && size > uint64(d.gpu.Thread.MaxLocal):
		return fmt.Errorf("%w: a stack of %d bytes is over the limit of %v", ErrInvalidValue, size, d.gpu.Thread.MaxLocal)
	case l == StackSize:
		size = (size + 15) &^ 15
	case l == HeapSize && s.heap.Addr != 0 && size != s.heap.Size:
		return fmt.Errorf("the heap is %w", ErrInUse)
	case size > free:
		return fmt.Errorf("%w: %d bytes wanted, and %d are free", memory.ErrOutOfMemory, size, free)
	}
	s.limits[l].Store(size)
	if r := d.system.remote; r != nil {
		return r.SetLimit(d, l, size)
	}
	return nil
}

// Flush writes what kernels have printed. Launches, waits, callbacks, loads and resets do so themselves, as in CUDA.
func (d *Device) Flush() {
	if o := &d.session.Load().output; o.pending.Load() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.flush()
	}
}

// output holds what kernels print until the next flush.
type output struct {
	to      io.Writer
	limit   *atomic.Uint64
	pending atomic.Bool

	mu   sync.Mutex
	text []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	if o.pending.Store(true); uint64(len(o.text)) > o.limit.Load() {
		o.flush()
	}
	return len(p), nil
}

func (o *output) flush() {
	if len(o.text) > 0 {
		_, _ = o.to.Write(o.text) // as on a GPU, nobody learns that output was lost
	}
	o.text = o.text[:0]
	o.pending.Store(false)
}
