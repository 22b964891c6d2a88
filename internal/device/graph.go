package device

import (
	"cmp"
	"fmt"
	"slices"
)

// maxLanes is how many queues of one device a graph, or the children of a grid, spread over. As on a GPU, further
// independent work shares them.
const maxLanes = 32

// Graph runs commands in a partial order, and holds its queue until all are done. Unordered steps may overlap.
// Its slices must not change once it has been submitted.
type Graph struct {
	Steps []Step
	// Name is what kernels know it by, if it has been given to Device.Publish.
	Name uint64
}

// Step is one command of a Graph.
type Step struct {
	Command Command // nil for a step that only orders others
	After   []int   // earlier steps
	Device  *Device // nil for that of the graph's queue
}

// Branch runs one of several graphs, chosen by the 32-bit value in memory when its turn comes.
type Branch struct {
	Kind   BranchKind
	Addr   uint64
	Bodies []Graph
}

// BranchKind says how a Branch chooses.
type BranchKind uint32

// The kinds of branch.
const (
	If     BranchKind = iota // the first body unless the value is zero, and otherwise the second, if there is one
	While                    // the first body, until the value is zero
	Switch                   // the body that the value numbers, if there is one
)

func (Graph) command()  {}
func (Branch) command() {}

// marker is an action that only orders others.
type marker struct{}

func (marker) start(*op, error) bool { return true }

// member is an op that enters a queue together with its family, after some others.
type member struct {
	*op
	after []*op
}

// layout deals a graph's steps out to queues, keeping each chain in one.
type layout struct {
	home   *Queue
	lanes  []lane
	laneOf []int // by step
	turn   int
}

type lane struct {
	queue *Queue
	last  int // step
}

func (l *layout) place(step int, d *Device, after []int) *Queue {
	chosen := -1
	for _, earlier := range after {
		if n := l.laneOf[earlier]; l.lanes[n].last == earlier && l.lanes[n].queue.device == d && (chosen < 0 || n < chosen) {
			chosen = n
		}
	}
	if chosen < 0 {
		chosen = l.otherLane(d)
	}
	l.lanes[chosen].last, l.laneOf = step, append(l.laneOf, chosen)
	return l.lanes[chosen].queue
}

func (l *layout) otherLane(d *Device) int {
	if l.lanes[0].last < 0 && l.home.device == d {
		return 0
	}
	for i := 0; len(l.lanes) >= maxLanes && i < len(l.lanes); i++ {
		if l.turn = (l.turn + 1) % len(l.lanes); l.lanes[l.turn].queue.device == d {
			return l.turn
		}
	}
	l.lanes = append(l.lanes, lane{queue: d.NewQueue(QueueOptions{})})
	return len(l.lanes) - 1
}

// newGraph checks every step. The first chain runs in q itself, so that a host which waits for q can work on it.
func (q *Queue) newGraph(g Graph) (*op, error) {
	f := newFamily(q)
	f.name = g.Name
	begin := &op{action: marker{}, ticket: ticket{queue: q}}
	f.members = append(make([]member, 0, len(g.Steps)+1), member{op: begin})
	l := layout{home: q, lanes: []lane{{q, -1}}, laneOf: make([]int, 0, len(g.Steps))}
	ops := make([]*op, len(g.Steps))
	for i, step := range g.Steps {
		d := cmp.Or(step.Device, q.device)
		if d.system != q.device.system || slices.ContainsFunc(step.After, func(n int) bool { return n < 0 || n >= i }) {
			return nil, fmt.Errorf("%w: step %d follows a later one, or is for another system", ErrInvalidValue, i)
		}
		lane := l.place(i, d, step.After)
		o, err := f.prepareStep(lane, step.Command)
		if err != nil {
			return nil, err
		}
		var after []*op
		for _, n := range step.After {
			if ops[n].queue != lane {
				after = append(after, ops[n])
			}
		}
		if len(step.After) == 0 && lane != q {
			after = []*op{begin}
		}
		if after != nil { // on an op of their own, since o may bring members that go before it
			f.members = append(f.members, member{&op{action: marker{}, ticket: ticket{queue: lane}}, after})
		}
		ops[i], f.members = o, append(f.members, member{op: o})
	}
	for _, side := range l.lanes[1:] {
		f.sides = append(f.sides, side.queue)
	}
	return &f.op, nil
}

func (f *family) prepareStep(q *Queue, c Command) (o *op, err error) {
	if c == nil {
		o = &op{action: marker{}}
	} else if o, err = q.prepare(c); err != nil {
		return nil, err
	}
	o.queue = q
	switch a := o.action.(type) {
	case *family:
		a.within = f
	case *branch:
		a.within = f
	}
	return o, nil
}

type branch struct {
	Branch
	condition word
	within    *family
}

func (q *Queue) newBranch(c Branch) (*op, error) {
	if c.Kind > Switch || len(c.Bodies) == 0 {
		return nil, fmt.Errorf("%w: a branch of kind %d with %d bodies", ErrInvalidValue, c.Kind, len(c.Bodies))
	}
	for _, body := range c.Bodies {
		if err := q.Check(body); err != nil {
			return nil, err
		}
	}
	w, err := q.device.word(c.Addr, 4, 0)
	return &op{action: &branch{Branch: c, condition: w}}, err
}

// chosen returns the index of the body to run now, which may be past the last.
func (b *branch) chosen() uint64 {
	value := b.condition.load()
	switch {
	case b.Kind == Switch:
		return value
	case value != 0:
		return 0
	case b.Kind == If:
		return 1
	}
	return uint64(len(b.Bodies))
}

func (b *branch) start(o *op, failure error) bool {
	if failure != nil || b.chosen() >= uint64(len(b.Bodies)) {
		return true
	}
	d := o.queue.device
	o.endAfter("running a branch of a graph", func() error {
		if err := b.run(d.nestedQueue()); d.Err() == nil {
			return err
		}
		return nil // a sticky error must not outlive a reset as the queue's own
	})
	return false
}

func (b *branch) run(q *Queue) error {
	defer q.Close()
	for n := b.chosen(); n < uint64(len(b.Bodies)); n = b.chosen() {
		o, err := b.within.prepareStep(q, b.Bodies[n])
		if err == nil {
			err = q.submit(o)
		}
		if err == nil {
			err = q.Wait()
		}
		if err != nil || b.Kind != While {
			return err
		}
	}
	return nil
}

// Publish lets kernels launch a graph by its name, in place of any earlier one of that name.
func (d *Device) Publish(g Graph) {
	if r := d.system.remote; r != nil {
		r.Publish(d, g, false)
		return
	}
	d.session.Load().runtime.graphs.Store(g.Name, g)
}

// Withdraw undoes Publish.
func (d *Device) Withdraw(name uint64) {
	if r := d.system.remote; r != nil {
		r.Publish(d, Graph{Name: name}, true)
	}
	d.session.Load().runtime.graphs.Delete(name)
}

// RecordAll returns an event that happens once everything now in d's queues is done.
func (d *Device) RecordAll() (*Event, error) {
	e := d.system.NewEvent()
	return e, d.RecordAllOn(e)
}

// RecordAllOn is RecordAll for an event that has not been used.
func (d *Device) RecordAllOn(e *Event) error {
	s, q := d.system, d.NewQueue(QueueOptions{})
	if k := s.knowledge; k != nil {
		defer k.submitted(q, Record{e}, k.enter(), nil)
	}
	if s.remote != nil {
		return s.remote.Complete(e, nil, d)
	}
	o := &op{action: record{e}, ticket: ticket{queue: q}}
	s.mu.Lock()
	defer s.mu.Unlock()
	o.followAll(d.busy)
	o.after(d.history.finished)
	return q.enqueue(o)
}
