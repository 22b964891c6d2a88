package cuda

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// resource is something that graphs, their instances and their launches keep alive.
type resource struct {
	references int
	end        func() // called without the lock
}

func (s *graphState) release(r *resource, count int) {
	if r.references -= count; r.references == 0 && count > 0 {
		s.endings = append(s.endings, r.end)
	}
}

func (g *Graph) hold(r *resource, count int) {
	r.references += count
	g.holds[r] += count
}

// releaseAfter gives up a reference to each resource once an event of d, if any, has happened.
func (d *Device) releaseAfter(e *device.Event, resources ...*resource) {
	graphs := &d.Process.graphs
	release := func() {
		for _, r := range resources {
			graphs.release(r, 1)
		}
	}
	later := device.Callback{Func: func(error) {
		defer d.Process.lockGraphs().unlock()
		release()
	}}
	if len(resources) == 0 || happened(e) || d.submitAfter(e, later) != nil {
		release()
	}
}

func happened(e *device.Event) bool { return e == nil || e.Known() }

// submitAfter runs a command once an event has happened, in no stream.
func (d *Device) submitAfter(e *device.Event, c device.Command) error {
	q := d.NewQueue(device.QueueOptions{})
	defer q.Close()
	if err := q.Submit(device.Wait{Event: e}); err != nil {
		return err
	}
	return q.Submit(c)
}

// UserObject is a cudaUserObject_t.
type UserObject struct {
	resource
	process *Process
	own     int // the references that no graph holds
}

// NewUserObject makes an object whose destructor is called when its last reference goes.
func (p *Process) NewUserObject(destructor HostCall, references, flags uint32) (Handle, error) {
	const noDestructorSync = 1
	if destructor.Function == 0 || !isCount(references) || flags != noDestructorSync {
		return 0, InvalidValue
	}
	u := &UserObject{process: p, own: int(references)}
	handle := p.NewHandle(u, nil)
	u.resource = resource{int(references), func() {
		_ = Destroy[*UserObject](p, handle) // nothing else ends it
		p.Host.Call(destructor.Function, destructor.Data, 0, 0)
	}}
	return handle, nil
}

func isCount(n uint32) bool { return n > 0 && n <= math.MaxInt32 }

// Retain adds references of the caller's.
func (u *UserObject) Retain(count uint32) error {
	defer u.process.lockGraphs().unlock()
	if !isCount(count) || u.references == 0 {
		return InvalidValue
	}
	u.own, u.references = u.own+int(count), u.references+int(count)
	return nil
}

// Relinquish gives up references of the caller's.
func (u *UserObject) Relinquish(count uint32) error {
	defer u.process.lockGraphs().unlock()
	if !isCount(count) || int(count) > u.own {
		return InvalidValue
	}
	u.own -= int(count)
	u.process.graphs.release(&u.resource, int(count))
	return nil
}

// Retain gives g references to an object: new ones or, with the move flag, the caller's.
func (g *Graph) Retain(u *UserObject, count, flags uint32) error {
	const move = 1
	defer g.process.lockGraphs().unlock()
	if !isCount(count) || flags > move || u.references == 0 || flags == move && int(count) > u.own {
		return InvalidValue
	}
	if g.hold(&u.resource, int(count)); flags == move {
		u.own, u.references = u.own-int(count), u.references-int(count)
	}
	return nil
}

// Relinquish gives up references of g's.
func (g *Graph) Relinquish(u *UserObject, count uint32) error {
	defer g.process.lockGraphs().unlock()
	r := &u.resource
	if !isCount(count) || int(count) > g.holds[r] {
		return InvalidValue
	}
	if g.holds[r] -= int(count); g.holds[r] == 0 {
		delete(g.holds, r)
	}
	g.process.graphs.release(r, int(count))
	return nil
}

// condition is the value behind a cudaGraphConditionalHandle, which is its address.
type condition struct {
	resource
	graph   *Graph
	context *Context
	reset   device.Command // at each launch, if not nil
	used    bool           // by a node
}

// maxBodies is the most graphs that a switch may choose from.
const maxBodies = 1 << 16

// NewCondition makes the handle for one conditional node of g, or of a graph inside it.
func (g *Graph) NewCondition(ctx *Context, initial, flags uint32) (uint64, error) {
	const assignDefault = 1
	if flags > assignDefault {
		return 0, InvalidValue
	}
	p := g.process
	a, err := p.Space().Allocate(memory.Request{Size: 4, Owner: ctx.Device.Ordinal(), Kind: memory.Module, Zero: true})
	if err != nil {
		return 0, err
	}
	c := &condition{graph: g, context: ctx}
	if flags == assignDefault {
		c.reset = device.WriteValue{Addr: a.Addr, Value: uint64(initial), Size: 4}
	}
	c.end = func() { forget(p, &p.graphs.conditions, a.Addr, c, a) }
	defer p.lockGraphs().unlock()
	put(&p.graphs.conditions, a.Addr, c)
	g.conditions = append(g.conditions, c)
	g.hold(&c.resource, 1)
	return a.Addr, nil
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// forget frees a resource's memory and its entry in a table. After a reset, another may have taken both places.
func forget[K, V comparable](p *Process, table *map[K]V, key K, value V, a memory.Allocation) {
	defer p.lockGraphs().unlock()
	if (*table)[key] == value {
		delete(*table, key)
	}
	p.freeIfLive(a)
}

func (p *Process) isLive(a memory.Allocation) bool {
	now, ok := p.Space().Lookup(a.Addr)
	return ok && now.ID == a.ID
}

func (p *Process) freeIfLive(a memory.Allocation) {
	if p.isLive(a) {
		_, _ = p.Space().Free(a.Addr) // it fails only if a reset has just freed it
	}
}

func (g *Graph) adoptConditional(w *Work) error {
	c, count := g.process.graphs.conditions[w.Branch.Addr], w.BodyCount
	most := map[device.BranchKind]int{device.If: 2, device.While: 1, device.Switch: maxBodies}[w.Branch.Kind]
	if c == nil || c.used || c.graph.root() != g.root() || count == 0 || count > most {
		return InvalidValue
	}
	c.used, w.condition, w.Context = true, c, c.context
	for range count {
		w.Bodies = append(w.Bodies, g.process.newGraph())
	}
	return nil
}
