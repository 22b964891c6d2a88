package device

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/service"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Facts answers the questions of CUDA's device runtime that only the client's API can.
type Facts interface {
	DeviceAttribute(ordinal, id int) (int, bool)
	// AttributeKeys lists the keys of the GPU's file that an attribute follows from.
	AttributeKeys(id int) []string
	Limit(id uint32) (uint64, bool)
	CacheConfig() int32
	ErrorText(code int) (name, description string)
	RuntimeVersion() int
}

// SetFacts is for later questions. Without it, kernels that ask are told "not supported".
func (d *Device) SetFacts(f Facts) { d.facts.Store(&f) }

// status is a cudaError_t, as the device runtime returns it.
type status uint32

const (
	success          status = 0
	invalidValue     status = 1
	noMemory         status = 2
	badConfiguration status = 9
	badPitch         status = 12
	badDirection     status = 21
	tooDeep          status = 65
	tooMany          status = 69
	badFunction      status = 98
	badDevice        status = 101
	badLimit         status = 215
	badHandle        status = 400
	launchFailure    status = 719
	notSupported     status = 801
)

func (status) Error() string { return "the device runtime refused the call" }

func statusOf(err error) status {
	if s, ok := errors.AsType[status](err); ok {
		return s
	}
	switch is := func(cause error) bool { return errors.Is(err, cause) }; {
	case err == nil:
		return success
	case is(ErrShape), is(ErrLaunchBounds), is(ErrSharedMemory), is(ErrCluster), is(ErrResources):
		return badConfiguration
	case is(ErrInvalidValue), is(memory.ErrInvalid):
		return invalidValue
	case is(ErrPitch):
		return badPitch
	case is(memory.ErrOutOfMemory):
		return noMemory
	case is(errTooDeep):
		return tooDeep
	case is(errTooMany):
		return tooMany
	}
	return launchFailure
}

const (
	bufferSize  = 4 << 10 // the most that a child's parameters may take
	bufferCount = 4 << 10
	textSize    = 64 << 10
)

// deviceRuntime is what the kernels of a session share.
type deviceRuntime struct {
	graphs sync.Map // each published Graph, by name

	mu      sync.Mutex
	arena   memory.Allocation // texts, then parameter buffers
	buffers []uint64          // the free ones
	texts   map[string]uint64
	written uint64
}

// reserve gives the runtime its memory, at the first launch that may need it, so that addresses repeat.
func (r *deviceRuntime) reserve(d *Device) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.arena.Addr != 0 {
		return nil
	}
	r.arena, err = d.system.space.Allocate(memory.Request{
		Size: textSize + bufferCount*bufferSize, Owner: d.ordinal, Kind: memory.Module, Apart: true,
	})
	for end := r.arena.Size; end > textSize; end -= bufferSize {
		r.buffers = append(r.buffers, r.arena.Addr+end-bufferSize)
	}
	r.texts = map[string]uint64{}
	return err
}

// text returns the address of a C string. There is room for every error's.
func (r *deviceRuntime) text(s string) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.texts[s] == 0 {
		r.texts[s] = r.arena.Addr + r.written
		r.written += uint64(copy(r.arena.Bytes()[r.written:textSize], s+"\x00"))
	}
	return r.texts[s]
}

// parent serves the device runtime to one launch.
type parent struct {
	*family
	session *session
	module  *Module
	handles atomic.Uint64

	// Guarded by deviceRuntime.mu.
	lastErrors map[threadID]status
	launches   map[uint64]Launch // by parameter buffer
	streams    map[uint64]bool
	events     map[uint64]*Event // nil until one is recorded
}

type threadID struct {
	block  simt.Dim3
	number int
}

// usesRuntime reports whether a service is one that only a parent has.
func usesRuntime(service string) bool {
	_, ok := runtimeCalls[callName(service)]
	return ok
}

// callName strips what tells the versions of a function apart.
func callName(service string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(service, "__cudaCDP2"), "cuda"), "_ptsz")
}

// asParent returns the op of a launch that ends only after the work that it launches.
func (g *grid) asParent(q *Queue) (*op, error) {
	if d := q.device; d.system.remote != nil && d.facts.Load() != nil {
		d.system.remote.SetFacts(d, *d.facts.Load())
	}
	f := newFamily(q)
	f.parent = &parent{family: f, session: g.session, module: g.variant.kernel.module}
	g.queue, g.launch.Services = q, f.parent
	f.members = []member{{op: &g.op}}
	return &f.op, g.session.runtime.reserve(q.device)
}

// Serve implements simt.Services.
func (p *parent) Serve(call *simt.Call) error {
	function, ok := runtimeCalls[callName(call.Instr.Name)]
	if !ok {
		return p.session.services.Serve(call)
	}
	return service.PerThread(function.words, func(t service.Thread) error {
		t.Return(0, 0)
		err := function.serve(caller{p, t})
		if _, fatal := errors.AsType[*simt.Fault](err); fatal || err == nil {
			return err
		}
		s := statusOf(err)
		if s == launchFailure { // such as a child that cannot be lowered, which must not pass unnoticed
			return err
		}
		if !function.pointer {
			t.Return(0, uint64(s))
		}
		defer p.lock()()
		put(&p.lastErrors, threadID{t.Block.Index, t.Number()}, s)
		return nil
	})(call)
}

func (p *parent) lock() (unlock func()) {
	p.session.runtime.mu.Lock()
	return p.session.runtime.mu.Unlock
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// returnBuffers takes back the parameter buffers that were never launched.
func (p *parent) returnBuffers() {
	defer p.lock()()
	for addr := range p.launches {
		p.session.runtime.buffers = append(p.session.runtime.buffers, addr)
	}
	p.launches = nil
}
