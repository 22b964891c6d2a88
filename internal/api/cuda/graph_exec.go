package cuda

import (
	"slices"
	"sync"

	"github.com/heddle-gpu/heddle/internal/device"
)

// Flags of instantiation.
const (
	AutoFreeOnLaunch = 1 << iota
	UploadAtOnce
	DeviceLaunch
	UseNodePriority
)

// Refusal says why a graph could not be instantiated, or an instance updated.
type Refusal struct {
	Reason     uint32 // a cudaGraphInstantiateResult, or a cudaGraphExecUpdateResult
	Node, From *Node  // where, if that is known
	status     Status
}

func (r *Refusal) Error() string { return r.status.Error() }
func (r *Refusal) Unwrap() error { return r.status }

// The values of cudaGraphInstantiateResult.
const (
	invalidStructure      = 2
	operationNotSupported = 3
	multipleDevices       = 4
	conditionUnused       = 5
)

// Exec is a cudaGraphExec_t.
type Exec struct {
	Handle Handle
	ID     uint32
	Flags  uint64

	graph     *Graph
	device    *Device
	launching sync.Mutex // taken before the lock of graphs

	*snapshot
	byNode    map[*Node]*step
	held      []*resource
	memory    []*step // that allocate or free
	hasEvents bool
	plan      *device.Graph // nil once it is out of date
	last      *device.Event // the end of the latest launch
}

// Instantiate makes an executable copy of g. A *Refusal says what is wrong with the graph.
func (g *Graph) Instantiate(ctx *Context, flags uint64) (*Exec, error) {
	p := g.process
	defer p.lockGraphs().unlock()
	const exclusive = AutoFreeOnLaunch | DeviceLaunch
	if flags >= UseNodePriority<<1 || flags&exclusive == exclusive || g.parent != nil && g.parent.Type == ConditionalNode {
		return nil, InvalidValue
	}
	s, err := g.freeze()
	if err != nil {
		return nil, err
	}
	if g.execs > 0 && (g.hasMemory || len(s.allConditions()) > 0) {
		return nil, NotSupported
	}
	x := &Exec{ID: p.graphs.newID(), Flags: flags &^ UploadAtOnce, graph: g, device: ctx.Device, byNode: map[*Node]*step{}}
	if err := x.admit(s); err != nil {
		return nil, err
	}
	for _, st := range s.allSteps() {
		x.byNode[st.node] = st
	}
	g.execs++
	x.Handle = p.NewHandle(x, ctx)
	x.use(s)
	return x, nil
}

func (x *Exec) admit(s *snapshot) error {
	if slices.ContainsFunc(s.allConditions(), func(c *condition) bool { return !c.used }) {
		return &Refusal{Reason: conditionUnused, status: InvalidValue}
	}
	for _, st := range s.allSteps() {
		if st.Type == ConditionalNode {
			if _, err := onOneDevice(st.inner...); err != nil {
				return err
			}
		}
	}
	if x.Flags&DeviceLaunch == 0 {
		return nil
	}
	d, err := onOneDevice(s)
	if x.device = d; err == nil && d == nil {
		return &Refusal{Reason: invalidStructure, status: InvalidValue}
	}
	return err
}

// onOneDevice returns the device, if any, that could run the snapshots with no help from the host.
func onOneDevice(snapshots ...*snapshot) (d *Device, _ error) {
	for _, s := range snapshots {
		for _, st := range s.allSteps() {
			switch {
			case !st.Type.runsOnDevice():
				return nil, &Refusal{Reason: operationNotSupported, Node: st.node, status: InvalidValue}
			case !st.Type.isOperation():
			case d != nil && d != st.Context.Device:
				return nil, &Refusal{Reason: multipleDevices, Node: st.node, status: InvalidValue}
			default:
				d = st.Context.Device
			}
		}
	}
	return d, nil
}

// use makes s what later launches run. Those in progress keep what they hold.
func (x *Exec) use(s *snapshot) {
	before := x.held
	x.snapshot, x.held, x.memory, x.hasEvents = s, nil, nil, false
	s.walk(func(s *snapshot) { x.held = append(x.held, s.holds...) }, func(st *step) {
		if x.hasEvents = x.hasEvents || st.Event != nil; st.Memory != nil {
			x.memory = append(x.memory, st)
		}
	})
	for _, r := range x.held {
		r.references++
	}
	x.device.releaseAfter(x.last, before...)
	x.changed()
}

func (x *Exec) changed() {
	if x.plan = nil; x.Flags&DeviceLaunch != 0 {
		x.device.Publish(x.commands(nil))
	}
}

// lock waits for any launch that is being submitted, so that x.last is up to date.
func (x *Exec) lock() (unlock func()) {
	x.launching.Lock()
	graphs := x.graph.process.lockGraphs()
	return func() {
		x.launching.Unlock()
		graphs.unlock()
	}
}

// Release implements Releaser. Launches in progress still finish.
func (x *Exec) Release() {
	defer x.lock()()
	x.graph.execs--
	x.device.Withdraw(uint64(x.Handle))
	x.device.releaseAfter(x.last, x.held...)
	x.snapshot, x.held, x.memory, x.plan, x.byNode = &snapshot{}, nil, nil, nil, nil
}

// records has the moment that each event will stand for once a launch has been submitted.
type records map[*Event]*device.Event

// commands returns what a launch submits. Only a graph with events needs a new one each time.
func (x *Exec) commands(recorded records) device.Graph {
	if x.plan != nil && !x.hasEvents {
		return *x.plan
	}
	g := x.snapshot.commands(recorded)
	if conditions := x.allConditions(); len(conditions) > 0 {
		var resets []device.Command
		for _, c := range conditions {
			resets = append(resets, c.reset)
		}
		g = InOrder(append(resets, g))
	}
	if x.Flags&DeviceLaunch != 0 {
		g.Name = uint64(x.Handle)
	}
	x.plan = &g
	return g
}

// InOrder returns one command that does several, one after another.
func InOrder(commands []device.Command) (g device.Graph) {
	for i, c := range commands {
		g.Steps = append(g.Steps, device.Step{Command: c})
		if i > 0 {
			g.Steps[i].After = []int{i - 1}
		}
	}
	return g
}

func (s *snapshot) commands(recorded records) device.Graph {
	steps := make([]device.Step, len(s.steps))
	for i, st := range s.steps {
		steps[i] = device.Step{Command: st.command(recorded), After: st.after}
		if st.Context != nil {
			steps[i].Device = st.Context.Device.Device
		}
	}
	return device.Graph{Steps: steps}
}

func (st *step) command(recorded records) device.Command {
	switch {
	case st.disabled:
		return nil
	case st.Type == ChildNode:
		return st.inner[0].commands(recorded)
	case st.Type == ConditionalNode:
		b := device.Branch{Kind: st.Branch.Kind, Addr: st.Branch.Addr}
		for _, body := range st.inner {
			b.Bodies = append(b.Bodies, body.commands(recorded))
		}
		return b
	case st.Type == RecordNode:
		recorded[st.Event] = st.Event.Context.Device.System().NewEvent()
		return device.Record{Event: recorded[st.Event]}
	case st.Type == WaitNode && recorded[st.Event] != nil:
		return device.Wait{Event: recorded[st.Event]}
	case st.Type == WaitNode:
		if moment := st.Event.latest.Load(); moment != nil {
			return device.Wait{Event: moment}
		}
	}
	return st.Command
}

// LaunchGraph queues an executable graph, behind any earlier launch of it.
func (s *Stream) LaunchGraph(x *Exec) error {
	if err := s.checkUncaptured(); err != nil {
		return err
	}
	x.launching.Lock()
	defer x.launching.Unlock()
	recorded := records{}
	g, err := x.prepareLaunch(recorded)
	if err != nil {
		return err
	}
	if !happened(x.last) {
		err = s.queue.Submit(device.Wait{Event: x.last})
	}
	if err == nil {
		err = s.queue.Submit(g)
	}
	if err != nil {
		return err
	}
	for e, moment := range recorded {
		e.standFor(moment)
	}
	x.last, err = s.queue.Record()
	return err
}

// prepareLaunch also does the launch's allocating and freeing. Freed memory lasts through it, since x holds that too.
func (x *Exec) prepareLaunch(recorded records) (device.Graph, error) {
	defer x.graph.process.lockGraphs().unlock()
	seen := map[*GraphMemory]bool{}
	for _, st := range x.memory {
		m := st.Memory
		unfreed := st.Type == AllocationNode && m.live && x.Flags&AutoFreeOnLaunch == 0
		if !seen[m] && (unfreed || st.Type == FreeNode && !m.live) {
			return device.Graph{}, InvalidValue
		}
		seen[m] = true
	}
	for _, st := range x.memory {
		m := st.Memory
		if m.setLive(st.Type == AllocationNode); st.Type == FreeNode {
			x.graph.process.graphs.release(&m.resource, 1)
		}
	}
	return x.commands(recorded), nil
}

// UploadGraph does ahead of time what the first launch of x would. The stream has nothing to wait for.
func (s *Stream) UploadGraph(x *Exec) error {
	if err := s.checkUncaptured(); err != nil {
		return err
	}
	unlock := x.lock()
	g := x.commands(records{})
	unlock()
	return s.queue.Check(g)
}
