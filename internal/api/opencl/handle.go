package opencl

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// Handle is an OpenCL object as the program sees it: the address of a pointer to the dispatch table.
type Handle uint64

// chunkHandles is how many handles are made before that of a released object can come back.
const chunkHandles = 1 << 18

// handles hands out words of memory that is never unmapped, since the loader reads through a stale handle too.
type handles struct {
	dispatch uintptr
	chunks   [][]uintptr
	next     int
	live     map[Handle]counted
}

func (t *handles) add(value counted) (Handle, error) {
	if len(t.live) >= len(t.chunks)*chunkHandles/2 {
		memory, err := unix.Mmap(-1, 0, chunkHandles*8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return 0, outOfHostMemory
		}
		t.chunks = append(t.chunks, unsafe.Slice((*uintptr)(unsafe.Pointer(&memory[0])), chunkHandles))
	}
	for {
		word := &t.chunks[t.next/chunkHandles][t.next%chunkHandles]
		t.next = (t.next + 1) % (len(t.chunks) * chunkHandles)
		if h := Handle(uintptr(unsafe.Pointer(word))); t.live[h] == nil {
			*word, t.live[h] = t.dispatch, value
			return h, nil
		}
	}
}

// object is what all objects share. One lasts while the program retains it or another object holds it.
type object struct {
	handle      Handle
	context     *context // nil for a context, the device and the platform
	retained    uint32
	holds       int
	held        []counted
	destructors []callback
	// uses has the last command of each queue that needs what free frees.
	uses    map[*device.Queue]*device.Event
	lastUse *device.Event
	free    func()
}

// counted is an object of any kind.
type counted interface {
	base() *object
	// invalid is the status for a handle that is not of this kind. Its receiver may be nil.
	invalid() Status
}

func (o *object) base() *object { return o }

// create gives an object its handle, and has it hold its context and any others.
func (p *Platform) create(value counted, c *context, out *Handle, held ...counted) (err error) {
	o := value.base()
	if o.handle, err = p.handles.add(value); err != nil {
		return err
	}
	if o.context, o.retained, o.held = c, 1, held; c != nil {
		o.held = append(o.held, c)
	}
	for _, other := range o.held {
		other.base().holds++
	}
	*out = o.handle
	return nil
}

func lookup[T counted](p *Platform, h Handle) (T, error) {
	value, ok := p.handles.live[h].(T)
	if !ok {
		return value, value.invalid()
	}
	return value, nil
}

// lookupIn is lookup for an object that must be of one context.
func lookupIn[T counted](p *Platform, c *context, h Handle) (T, error) {
	value, err := lookup[T](p, h)
	if err == nil && value.base().context != c {
		err = invalidContext
	}
	return value, err
}

// countRows declares the functions that retain and release a kind of object.
func countRows[T counted](kind string) []row {
	return []row{
		entry.Of1("clRetain"+kind, func(p *Platform, h Handle) error {
			value, err := lookup[T](p, h)
			if err == nil {
				value.base().retained++
			}
			return err
		}),
		entry.Of1("clRelease"+kind, func(p *Platform, h Handle) error {
			value, err := lookup[T](p, h)
			if err != nil || value.base().retained == 0 {
				return value.invalid()
			}
			value.base().retained--
			p.collect(value.base())
			return nil
		}),
	}
}

// destructorRow declares the function that adds a callback for the end of a kind of object.
func destructorRow[T counted](name string) row {
	return entry.Of3(name, func(p *Platform, h Handle, function uintptr, data uint64) error {
		value, err := lookup[T](p, h)
		if err != nil {
			return err
		}
		if function == 0 {
			return invalidValue
		}
		value.base().destructors = append(value.base().destructors, callback{function, data})
		return nil
	})
}

func (p *Platform) letGo(o *object) {
	o.holds--
	p.collect(o)
}

// collect ends an object that nothing keeps: its handle at once, and the rest after the commands that use it.
func (p *Platform) collect(o *object) {
	if o.retained > 0 || o.holds > 0 {
		return
	}
	delete(p.handles.live, o.handle)
	p.afterUses(o, func() {
		for _, c := range slices.Backward(o.destructors) {
			p.notify(c, uint64(o.handle))
		}
		if o.free != nil {
			o.free()
		}
		for _, other := range o.held {
			p.letGo(other.base())
		}
	})
}

// use notes that a command, which ends with an event, needs o.
func (o *object) use(q *device.Queue, end *device.Event) {
	if o.lastUse == end {
		return
	}
	if o.lastUse = end; o.uses == nil {
		o.uses = map[*device.Queue]*device.Event{}
	}
	if n := len(o.uses); n >= 16 && n&(n-1) == 0 {
		o.forgetFinishedUses()
	}
	o.uses[q] = end
}

func (o *object) forgetFinishedUses() {
	for q, e := range o.uses {
		if e.Known() {
			delete(o.uses, q)
		}
	}
}

// afterUses calls then once the commands that now use o are over, which may be at once.
func (p *Platform) afterUses(o *object, then func()) {
	for q := range p.runs {
		if o.uses[q.inOrder] == q.run {
			p.endRun(q)
		}
	}
	o.forgetFinishedUses()
	left := len(o.uses)
	if left == 0 {
		then()
		return
	}
	for _, e := range o.uses {
		p.later(e, func() {
			if left--; left == 0 {
				then()
			}
		})
	}
}

// later has the device call then, with the lock held, once an event has happened or failed.
func (p *Platform) later(e *device.Event, then func()) {
	q := p.device.NewQueue(device.QueueOptions{})
	defer q.Close()
	run := func(error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		then()
	}
	if q.Submit(device.Wait{Event: e}) != nil || q.Submit(device.Callback{Func: run}) != nil {
		go run(nil) // the device has been halted, and so has failed the event
	}
}

// happened differs from Event.Done in letting no simulated time pass.
func happened(e *device.Event) bool {
	_, ok := e.Time()
	return ok
}
