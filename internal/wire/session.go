// Package wire performs the messages of proto/heddle.proto on a device, and carries them over Unix sockets.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Version is that of the protocol.
const Version = 1

// Session is one client's devices, and the numbers by which its requests name things. It is safe for concurrent use.
type Session struct {
	system  *device.System
	send    func(*pb.Reply)
	manual  bool
	lastErr atomic.Pointer[pb.Error]
	slow    sync.WaitGroup

	awaitedBytes atomic.Int64 // see maxAwaited

	serials    sync.Map // of each *simt.Fault
	lastSerial atomic.Uint64

	mu        sync.Mutex
	closed    bool
	staging   *memory.Staging
	modules   table[*module]
	kernels   table[*device.Kernel]
	queues    table[*queue]
	events    map[uint64]*event
	physicals table[*memory.Physical]

	// inner guards what the system's own calls reach, and so is the last lock to be taken.
	inner     sync.Mutex
	abandoned bool
	held      map[uint64][]func() // how to resume each callback
	due       []func()            // for the next Tick
}

// NewSession opens a system. Its replies go to send, which may be called on any goroutine and inside Do and Tick; it
// must not block, or use the session. What kernels print becomes replies too, unless opts has writers for it.
func NewSession(opts device.Options, send func(*pb.Reply)) (_ *Session, err error) {
	s := &Session{
		send: send, manual: opts.Timing != nil && opts.Timing.Manual && opts.Check == nil,
		modules: newTable[*module]("module"), kernels: newTable[*device.Kernel]("kernel"), queues: newTable[*queue]("queue"),
		physicals: newTable[*memory.Physical]("physical memory"), events: map[uint64]*event{}, held: map[uint64][]func(){},
	}
	if opts.Stdout == nil {
		opts.Stdout = printer{send, false}
	}
	if opts.Log == nil {
		opts.Log = printer{send, true}
	}
	opts.SharedAddresses, opts.Failed = false, s.failed
	opts.Asked = func(keys []string) { send(&pb.Reply{Kind: &pb.Reply_Asked{Asked: &pb.Asked{Keys: keys}}}) }
	if s.system, err = device.Open(opts); err != nil {
		return nil, err
	}
	if s.staging, err = memory.NewStaging(opts.Memory); err != nil {
		return nil, errors.Join(err, s.system.Close())
	}
	return s, nil
}

// printer turns text into replies.
type printer struct {
	send func(*pb.Reply)
	log  bool
}

func (p printer) Write(text []byte) (int, error) {
	for part := range slices.Chunk(text, Chunk) {
		p.send(&pb.Reply{Kind: &pb.Reply_Print{Print: &pb.Print{Text: bytes.Clone(part), Log: p.log}}})
	}
	return len(text), nil
}

// encode is EncodeError, with the serial number of a fault.
func (s *Session) encode(err error) *pb.Error {
	e := EncodeError(err)
	if fault, ok := errors.AsType[*simt.Fault](err); ok {
		serial, _ := s.serials.LoadOrStore(fault, s.lastSerial.Add(1))
		e.Serial = serial.(uint64)
	}
	return e
}

func (s *Session) failed(d *device.Device, err error) {
	if !errors.Is(err, device.ErrReset) && !errors.Is(err, device.ErrClosed) {
		s.send(&pb.Reply{Kind: &pb.Reply_Fault{Fault: &pb.Fault{Device: uint32(d.Ordinal()), Error: s.encode(err)}}})
	}
}

// System returns the system that the requests are performed on.
func (s *Session) System() *device.System { return s.system }

// Staging returns the staging area, for a client in this process.
func (s *Session) Staging() *memory.Staging { return s.staging }

// Waiting reports whether the client is waiting for work, or polling it.
func (s *Session) Waiting() bool { return s.system.Waiting() }

// Tick is System.Tick, and what requests have left to do at that point of manual time.
func (s *Session) Tick(cycles int64) int64 {
	s.doDue()
	defer s.doDue()
	return s.system.Tick(cycles)
}

func (s *Session) doDue() {
	s.inner.Lock()
	due := s.due
	s.due = nil
	s.inner.Unlock()
	for _, do := range due {
		do()
	}
}

// later does something that takes the system's lock, for a caller that may hold it.
func (s *Session) later(do func()) {
	s.inner.Lock()
	defer s.inner.Unlock()
	switch {
	case s.abandoned:
	case s.manual:
		s.due = append(s.due, do)
	default:
		s.slow.Go(do)
	}
}

// call is a request that is under way.
type call struct {
	*Session
	id     uint64
	device *device.Device
}

// Do begins a request, and waits for nothing. It keeps the request's bytes, which must not change.
func (s *Session) Do(r *pb.Request) {
	c := call{Session: s, id: r.GetId()}
	defer func() {
		if cause := recover(); cause != nil {
			c.finish(fmt.Errorf("%w while performing a request: %v", device.ErrInternal, cause))
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.closed {
		err = device.ErrClosed
	} else if c.device, err = s.deviceAt(r.GetDevice()); err == nil {
		err = c.perform(r)
	}
	if err != nil {
		c.finish(err)
	}
}

// perform returns an error, or else sees to it that the call is completed.
func (c call) perform(request *pb.Request) error {
	switch r := request.GetCall().(type) {
	case *pb.Request_Submit:
		return c.submit(r.Submit)
	case *pb.Request_Wait:
		return c.wait(r.Wait)
	case *pb.Request_Read:
		return c.read(r.Read)
	case *pb.Request_Allocate:
		return c.allocate(r.Allocate)
	case *pb.Request_Virtual:
		return c.virtual(r.Virtual)
	case *pb.Request_Query:
		return c.query(r.Query)
	case *pb.Request_Ready:
		return c.ready(r.Ready)
	case *pb.Request_Load:
		return c.load(r.Load)
	case *pb.Request_Unload:
		return c.unload(r.Unload)
	case *pb.Request_GetKernel:
		return c.getKernel(r.GetKernel)
	case *pb.Request_Exit:
		c.exit()
	case *pb.Request_Halt:
		c.later(func() { c.complete(&pb.Completion{Lines: texts(c.system.Halt())}, nil) })
	case *pb.Request_ResetDevice:
		c.reset()
	default:
		c.finish(c.performAtOnce(request))
	}
	return nil
}

// performAtOnce does the requests that have no answer, and are over when it returns.
func (c call) performAtOnce(request *pb.Request) error {
	space := c.system.Space()
	switch r := request.GetCall().(type) {
	case *pb.Request_Write:
		return c.write(r.Write)
	case *pb.Request_Free:
		_, err := space.Free(r.Free.GetAddress())
		return err
	case *pb.Request_Register:
		m := r.Register
		return space.StandIn(m.GetAddress(), m.GetAlias(), m.GetSize(), c.device.Ordinal(), m.GetReadOnly())
	case *pb.Request_Unregister:
		return space.UnregisterAlias(r.Unregister.GetAlias())
	case *pb.Request_Relocate:
		if len(c.modules.items) > 0 || !c.system.Idle() { // a kernel must not see the addresses change
			return fmt.Errorf("%w: the addresses are in use", memory.ErrInvalid)
		}
		return space.Relocate(r.Relocate.GetMemoryStart())
	case *pb.Request_Hint:
		return c.hint(r.Hint)
	case *pb.Request_CreateQueue:
		return c.createQueue(r.CreateQueue)
	case *pb.Request_Forget:
		c.forget(r.Forget)
	case *pb.Request_Signal:
		return c.signal(r.Signal)
	case *pb.Request_Resume:
		return c.resume(r.Resume.GetCallback())
	case *pb.Request_Publish:
		return c.publish(r.Publish)
	case *pb.Request_Annotate:
		return c.annotate(r.Annotate)
	case *pb.Request_Configure:
		return c.configure(r.Configure)
	case *pb.Request_SetLimit:
		return c.device.SetLimit(device.Limit(small(r.SetLimit.GetLimit())), r.SetLimit.GetSize())
	case *pb.Request_Facts:
		c.device.SetFacts(facts{r.Facts})
	default:
		return invalid("a request of no kind that version %d has", Version)
	}
	return nil
}

// small narrows an enumeration so that a value out of range stays so.
func small[E ~int32 | ~uint32](value E) uint8 { return uint8(min(uint32(value), 255)) }

func (c call) finish(err error) { c.complete(&pb.Completion{}, err) }

// complete sends the call's completion, if it has an id or an error.
func (c call) complete(done *pb.Completion, err error) {
	if done.Id, done.Error = c.id, c.encode(err); err != nil {
		c.lastErr.Store(done.Error)
	} else if c.id == 0 {
		return
	}
	if c.system.Timed() {
		done.Now = uint64(c.system.Now())
	}
	c.send(&pb.Reply{Kind: &pb.Reply_Completion{Completion: done}})
}

func (s *Session) deviceAt(ordinal uint32) (*device.Device, error) {
	devices := s.system.Devices()
	if uint64(ordinal) >= uint64(len(devices)) {
		return nil, fmt.Errorf("device %d, of %d: %w", ordinal, len(devices), device.ErrNotFound)
	}
	return devices[ordinal], nil
}

// Description is the answer to Ready.
func (s *Session) Description() *pb.Description {
	devices := s.system.Devices()
	model := devices[0].GPU()
	start, size := s.system.Space().Range()
	return &pb.Description{
		Version: Version, Devices: uint32(len(devices)), GpuName: Text(model.Name), Gpu: model.Values(),
		ClockMhz: uint32(model.SM.ClockMHz), Timed: s.system.Timed(),
		MemoryStart: start, MemorySize: size, StagingOffset: memory.StagingOffset, StagingSize: s.staging.Size(),
	}
}

func checkVersion(r *pb.Ready) error {
	if r.GetVersion() != Version {
		return fmt.Errorf("%w: the client speaks version %d of the protocol, and the server %d", ErrVersion, r.GetVersion(), Version)
	}
	return nil
}

func (c call) ready(r *pb.Ready) error {
	err := checkVersion(r)
	if err == nil {
		c.complete(&pb.Completion{Description: c.Description()}, nil)
	}
	return err
}

func (c call) exit() {
	drain := func() { c.complete(&pb.Completion{Lines: texts(c.system.Drain())}, nil) }
	if !c.system.Timed() {
		c.later(drain)
		return
	}
	left := len(c.system.Devices()) // the system's lock guards it
	for _, d := range c.system.Devices() {
		d.Watch(func(error) {
			if left--; left == 0 {
				c.later(drain)
			}
		})
	}
}

func texts(lines []string) []string {
	for i := range lines {
		lines[i] = Text(lines[i])
	}
	return lines
}

func (c call) reset() {
	for number, m := range c.modules.items {
		if m.Device() == c.device {
			c.dropModule(number)
		}
	}
	c.device.Abort(func() {
		c.later(func() {
			c.device.Reset()
			c.finish(nil)
		})
	})
}

// Close drops the work that is left, and frees everything. No Tick may be in progress.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.inner.Lock()
	held := s.held
	s.abandoned, s.held = true, nil
	s.inner.Unlock()
	for _, d := range s.system.Devices() {
		d.Abort(func() {})
	}
	for _, all := range held {
		for _, resume := range all {
			resume()
		}
	}
	s.slow.Wait()
	return errors.Join(s.system.Close(), s.staging.Close())
}

// table holds things by the numbers that the client gave them.
type table[T any] struct {
	noun  string
	items map[uint64]T
}

func newTable[T any](noun string) table[T] { return table[T]{noun, map[uint64]T{}} }

func (t table[T]) get(number uint64) (T, error) {
	item, ok := t.items[number]
	if !ok {
		return item, fmt.Errorf("%s %d: %w", t.noun, number, device.ErrNotFound)
	}
	return item, nil
}

func (t table[T]) checkUnused(number uint64) error {
	if _, taken := t.items[number]; taken || number == 0 {
		return invalid("%d is not a free number for a %s", number, t.noun)
	}
	return nil
}
