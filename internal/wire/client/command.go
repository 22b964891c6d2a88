package client

import (
	"fmt"
	"runtime"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// encoder turns one command into its message. It never releases Client.mu.
type encoder struct {
	*Client
	repeats   bool // what is being encoded may run any number of times
	awaited   bool // the program waits for it
	works     bool // it uses memory
	copies    []*stagedCopy
	callbacks []uint64
	frees     []uint64
}

// abandon undoes what was made for a command that will not run, or has.
func (e *encoder) abandon() {
	for _, x := range e.copies {
		e.release(x)
	}
	for _, number := range e.callbacks {
		delete(e.Client.callbacks.functions, number)
	}
}

func (e *encoder) command(command device.Command) (m *pb.Command, err error) {
	m = &pb.Command{}
	switch c := command.(type) {
	case nil:
	case device.Launch:
		m.Kind, e.works = &pb.Command_Launch{Launch: e.launch(&c)}, true
	case device.Copy:
		return e.copy(c)
	case device.Fill:
		return e.fill(c)
	case device.Free:
		m.Kind, e.frees = &pb.Command_Free{Free: &pb.Free{Address: c.Addr}}, append(e.frees, c.Addr)
	case device.Record:
		m.Kind = &pb.Command_RecordEvent{RecordEvent: e.event(c.Event)}
	case device.Wait:
		m.Kind = &pb.Command_WaitEvent{WaitEvent: e.event(c.Event)}
	case device.Callback:
		return e.callback(c.Func)
	case device.WriteValue:
		m.Kind, e.works = &pb.Command_WriteValue{WriteValue: &pb.Value{Address: c.Addr, Value: c.Value, Size: uint32(c.Size)}}, true
	case device.WaitValue:
		m.Kind, e.works = &pb.Command_WaitValue{WaitValue: &pb.Value{
			Address: c.Addr, Value: c.Value, Size: uint32(c.Size), Until: pb.Value_Condition(c.Until),
		}}, true
	case device.Graph:
		g := &pb.Command_Graph{}
		g.Graph, err = e.graph(c)
		m.Kind = g
	case device.Branch:
		return e.branch(c)
	default:
		err = fmt.Errorf("%w: a %T cannot be sent", device.ErrInvalidValue, c)
	}
	return m, err
}

func (e *encoder) checkOnce(what string) error {
	if e.repeats {
		return fmt.Errorf("%w: %s cannot be in a conditional body, or a graph that kernels launch", device.ErrInvalidValue, what)
	}
	return nil
}

func (e *encoder) callback(run func(error)) (*pb.Command, error) {
	if err := e.checkOnce("a callback"); err != nil {
		return nil, err
	}
	number := e.expect(run)
	e.callbacks = append(e.callbacks, number)
	return &pb.Command{Kind: &pb.Command_Callback{Callback: number}}, nil
}

func (e *encoder) graph(g device.Graph) (*pb.Graph, error) {
	m := &pb.Graph{Name: g.Name, Steps: make([]*pb.Graph_Step, len(g.Steps))}
	for i, step := range g.Steps {
		command, err := e.command(step.Command)
		if err != nil {
			return nil, err
		}
		m.Steps[i] = &pb.Graph_Step{Command: command}
		for _, earlier := range step.After {
			m.Steps[i].After = append(m.Steps[i].After, uint32(earlier))
		}
		if step.Device != nil {
			m.Steps[i].Device = new(uint32(step.Device.Ordinal()))
		}
	}
	return m, nil
}

func (e *encoder) branch(b device.Branch) (*pb.Command, error) {
	defer func(outside bool) { e.repeats = outside }(e.repeats)
	e.repeats, e.works = true, true
	m := &pb.Branch{Kind: pb.Branch_Kind(b.Kind), Address: b.Addr}
	for _, body := range b.Bodies {
		g, err := e.graph(body)
		if err != nil {
			return nil, err
		}
		m.Bodies = append(m.Bodies, g)
	}
	return &pb.Command{Kind: &pb.Command_Branch{Branch: m}}, nil
}

func dim3(d simt.Dim3) *pb.Dim3 {
	if d == (simt.Dim3{}) {
		return nil
	}
	return &pb.Dim3{X: d.X, Y: d.Y, Z: d.Z}
}

func (e *encoder) launch(l *device.Launch) *pb.Launch {
	m := &pb.Launch{
		Kernel: e.kernel(l.Kernel), Grid: dim3(l.Grid), Block: dim3(l.Block), Cluster: dim3(l.Cluster), DynamicShared: l.DynamicShared,
		Parameters: append([]byte(nil), l.Params[:min(len(l.Params), int(l.Kernel.ParamSize))]...),
		FirstBlock: l.FirstBlock, BlockCount: l.BlockCount, Cooperative: l.Cooperative, Contained: l.Contained,
	}
	for _, a := range l.SharedArguments {
		m.SharedArguments = append(m.SharedArguments, &pb.SharedArgument{Name: wire.Text(a.Name), ParameterOffset: a.ParamOffset, Size: a.Size})
	}
	return m
}

func extent(e device.Extent) *pb.Extent {
	if e.Height == 0 || e.Depth == 0 {
		return nil
	}
	return &pb.Extent{Width: e.Width, Height: e.Height, Depth: e.Depth}
}

// place gives the host's side of a copy or a fill, which has no more than one, the command's id and room for its bytes.
func (e *encoder) place(p device.Place, size device.Extent, toHost bool, m *pb.Command) (*pb.Place, *stagedCopy, error) {
	if p.Host == nil || extent(size).GetWidth() == 0 {
		return &pb.Place{Start: &pb.Place_Address{Address: p.Addr}, Pitch: p.Pitch, SlicePitch: p.SlicePitch}, nil, nil
	}
	if err := e.checkOnce("a copy with pageable memory"); err != nil {
		return nil, nil, err
	}
	x, err := e.stage(p, size, toHost)
	if err != nil {
		return nil, nil, err
	}
	m.Id, e.copies = x.id, append(e.copies, x)
	return x.place(), x, nil
}

func (e *encoder) fill(f device.Fill) (m *pb.Command, err error) {
	fill := &pb.Fill{Extent: extent(f.Extent), Pattern: append([]byte(nil), f.Pattern...)}
	m, e.works = &pb.Command{Kind: &pb.Command_Fill{Fill: fill}}, true
	var target *stagedCopy
	fill.To, target, err = e.place(f.Dst, f.Extent, true, m)
	return inSequence(e.withDelivery([]*pb.Command{m}, target)), err
}

func (e *encoder) copy(c device.Copy) (m *pb.Command, err error) {
	copied := &pb.Copy{Extent: extent(c.Extent), Eager: c.Snapshot}
	m, e.works = &pb.Command{Kind: &pb.Command_Copy{Copy: copied}}, true
	steps := []*pb.Command{m}
	var source, target *stagedCopy
	switch copied.Source, source, err = e.place(c.Src, c.Extent, false, m); {
	case source == nil:
	case !c.Snapshot && e.mayChangeUnseen(source, e.awaited):
		first, _ := e.callback(e.fillInTurn(source)) // place has checked that there may be one
		steps = []*pb.Command{first, m}
	default:
		source.late, err = !c.Snapshot, e.Client.fill(source)
	}
	if err == nil {
		copied.To, target, err = e.place(c.Dst, c.Extent, true, m)
	}
	if target != nil && source != nil { // the target has the copy's id
		steps = append(steps, &pb.Command{Id: source.id})
	} else if target != nil {
		target.from = c.Src.Addr
	}
	return inSequence(e.withDelivery(steps, target)), err
}

// withDelivery holds a server's queue until the program has the data of a copy, since later work could tell it so
// through memory that the two share.
func (e *encoder) withDelivery(steps []*pb.Command, target *stagedCopy) []*pb.Command {
	if target == nil || e.awaited || e.log != nil {
		return steps
	}
	last, _ := e.callback(func(error) {}) // likewise
	return append(steps, last)
}

func inSequence(commands []*pb.Command) *pb.Command {
	if len(commands) == 1 {
		return commands[0]
	}
	g := &pb.Graph{}
	for i, c := range commands {
		if g.Steps = append(g.Steps, &pb.Graph_Step{Command: c}); i > 0 {
			g.Steps[i].After = []uint32{uint32(i - 1)}
		}
	}
	return &pb.Command{Kind: &pb.Command_Graph{Graph: g}}
}

// queue returns the numbers of a queue and its device. The session hears of a queue when it is first used.
func (c *Client) queue(q *device.Queue) (ordinal uint32, number uint64) {
	ordinal = uint32(q.Device().Ordinal())
	if q.Remote == 0 && q != q.Device().LegacyQueue() {
		q.Remote = c.number()
		c.post(&pb.Request{Device: ordinal, Call: &pb.Request_CreateQueue{CreateQueue: &pb.CreateQueue{Queue: q.Remote, Blocking: q.Blocking()}}})
		runtime.AddCleanup(q, func(number uint64) { c.discard(&c.garbage.queues, number) }, q.Remote)
	}
	return ordinal, q.Remote
}

func (c *Client) event(e *device.Event) uint64 {
	if e.Remote == 0 {
		e.Remote = c.number()
		runtime.AddCleanup(e, func(number uint64) { c.discard(&c.garbage.events, number) }, e.Remote)
	}
	return e.Remote
}

func (c *Client) discard(list *[]uint64, number uint64) {
	c.garbage.Lock()
	defer c.garbage.Unlock()
	*list = append(*list, number)
}

// forgetGarbage frees the numbers of the queues and events that the program can no longer name.
func (c *Client) forgetGarbage() {
	const batch = 256
	g := &c.garbage
	g.Lock()
	defer g.Unlock()
	if len(g.queues)+len(g.events) >= batch {
		c.post(&pb.Request{Call: &pb.Request_Forget{Forget: &pb.Forget{Queues: g.queues, Events: g.events}}})
		g.queues, g.events = nil, nil
	}
}
