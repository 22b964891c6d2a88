// Package device is the GPU as every API sees it: one vocabulary of commands, on asynchronous in-order queues that
// events order, over one address space. Everything in it is safe for concurrent use.
package device

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/timing"
)

// MaxDevices is the most devices that a system may have.
const MaxDevices = 64

// Options configures a System. The zero value is one default GPU on all cores.
type Options struct {
	GPU     *gpu.Model
	Devices int
	// SharedAddresses makes device addresses host addresses too, as a client in this process needs for managed memory.
	SharedAddresses bool
	// Workers is how many threads run blocks and copies at once. It defaults to GOMAXPROCS.
	Workers int

	Engine          Engine
	CacheDir, Clang string // for the native engine; empty for its defaults

	// Timing, if not nil, runs commands on the cycle-level model, in simulated time.
	Timing *timing.Options
	// Check, if not nil, runs every command under the checker, on one core.
	Check *checks.Options

	// Client says who makes the calls, if not a program that has SharedAddresses.
	Client Client
	// Remote, if not nil, does the work. Check then only keeps allocations apart, as the checker there needs.
	Remote Remote
	// Memory, if not nil, is a file from memory.NewFile that holds the address space. With a Remote, it is that one's.
	Memory *os.File
	// Asked, if not nil, is given what System.Ask is.
	Asked func(keys []string)
	// Failed, if not nil, is told of each sticky error as it arises, under the rules for the functions of watches.
	Failed func(d *Device, err error)

	Stdout  io.Writer // takes what kernels print; it defaults to os.Stdout
	Log     io.Writer // takes Heddle's own lines; it defaults to os.Stderr
	Verbose bool      // logs the engine of each kernel
}

// Client is a kind of caller, which simulated time treats in its own way.
type Client uint8

// The kinds.
const (
	AnyClient Client = iota
	Threads          // the threads of a program in this process: cycles repeat only if one of them submits
	Script           // it never watches memory without saying so, and time never passes unasked
)

// System is one client's devices, with the address space and the cores that they share.
type System struct {
	devices []*Device
	space   *memory.Space
	engines *engines
	log     *serialWriter
	stdout  *serialWriter
	opened  time.Time
	// timeline is nil unless time is simulated.
	timeline *timeline
	order    *ordering // nil without a checker

	remote    Remote
	addresses AddressSpace
	knowledge *knowledge // nil unless time is simulated or the work is remote
	asked     func(keys []string)
	failed    func(*Device, error)

	// mu guards the state of every queue, event and unfinished command. Nothing slow happens under it.
	mu      sync.Mutex
	closed  bool
	cores   cores
	watches []*watch

	stalledAt uint64 // the progress at which Drain last gave up
}

// Open makes a system. It starts no goroutine until there is work.
func Open(opts Options) (_ *System, err error) {
	if opts.Devices < 0 || opts.Devices > MaxDevices || opts.Workers < 0 || opts.Engine > Interp {
		return nil, fmt.Errorf("%w: %d devices (at most %d) with %d workers", ErrInvalidValue, opts.Devices, MaxDevices, opts.Workers)
	}
	if opts.GPU == nil {
		if opts.GPU, err = gpu.Load(gpu.Default); err != nil {
			return nil, err
		}
	}
	capacities := slices.Repeat([]uint64{uint64(opts.GPU.Memory.Size)}, max(opts.Devices, 1))
	s := &System{
		log:    &serialWriter{w: cmp.Or[io.Writer](opts.Log, os.Stderr)},
		stdout: &serialWriter{w: cmp.Or[io.Writer](opts.Stdout, os.Stdout)},
		opened: time.Now(),
		remote: opts.Remote, asked: opts.Asked, failed: opts.Failed,
	}
	layout := memory.Options{Shared: opts.SharedAddresses, Capacities: capacities, File: opts.Memory}
	if opts.Remote != nil {
		if layout.Guest, opts.Timing, opts.Engine = opts.Memory != nil, nil, Interp; opts.Check != nil {
			layout.Watcher = unwatched{}
		}
	} else if opts.Check != nil {
		layout.Watcher, opts.Workers, opts.Timing = s.openChecker(*opts.Check, len(capacities)), 1, nil
	}
	if s.space, err = memory.New(layout); err != nil {
		return nil, err
	}
	s.cores.init(cmp.Or(opts.Workers, runtime.GOMAXPROCS(0)))
	s.engines = newEngines(opts, s.log, s.cores.count)
	for ordinal := range capacities {
		s.devices = append(s.devices, newDevice(s, ordinal, opts.GPU))
	}
	if opts.Timing != nil {
		if s.timeline, err = newTimeline(s, opts); err != nil {
			return nil, errors.Join(err, s.space.Close())
		}
	}
	if s.addresses = s.space; s.timeline != nil || s.remote != nil {
		s.knowledge = &knowledge{system: s}
	}
	if s.remote != nil {
		if s.addresses, err = s.remote.Attach(s); err != nil {
			return nil, errors.Join(err, s.space.Close())
		}
	}
	return s, nil
}

// Devices returns the devices, by ordinal. The caller must not change the slice.
func (s *System) Devices() []*Device { return s.devices }

// Space returns the address space. An API changes it only through Addresses.
func (s *System) Space() *memory.Space { return s.space }

// now is the real time since the system was opened.
func (s *System) now() time.Duration { return time.Since(s.opened) }

// Close stops all work and frees everything. No other call may be in progress, and memory is invalid afterwards.
func (s *System) Close() (err error) {
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	if s.remote != nil {
		err = s.remote.Close()
	}
	for _, d := range s.devices {
		d.clear(ErrClosed)
	}
	s.engines.abandon()
	s.timeline.close()
	close(s.cores.wake)
	s.cores.exited.Wait()
	return errors.Join(err, s.space.Close())
}

func (s *System) flush() {
	for _, d := range s.devices {
		d.Flush()
	}
}

// serialWriter lets any number of goroutines share a writer.
type serialWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *serialWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}

// printf writes one line.
func (s *serialWriter) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(s, format+"\n", args...) // there is nowhere else to say that it failed
}
