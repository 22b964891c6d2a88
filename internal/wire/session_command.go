package wire

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/clc"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// decoder turns the command of one request into the device's.
type decoder struct {
	*Session
	recorded map[uint64]*device.Event
	repeats  bool        // what is being decoded may run any number of times
	awaited  *pb.Command // the one that the request's own completion follows, if any
	output   *output     // for that completion
	outputs  []*output   // all that it has made
}

// maxAwaited is how many bytes a session holds for copies to inline places that have yet to run.
const maxAwaited = 2 * MaxMessage

// output is the destination of such a copy.
type output struct {
	data    []byte
	release func() // takes it out of the session's count, once
}

func (d *decoder) newOutput(size uint64) (*output, error) {
	if err := checkInline(size); err != nil {
		return nil, err
	}
	count := &d.awaitedBytes
	if uint64(count.Load())+size > maxAwaited {
		return nil, fmt.Errorf("%w: over %d bytes of copies to inline places would be under way", memory.ErrOutOfMemory, maxAwaited)
	}
	count.Add(int64(size))
	o := &output{make([]byte, size), sync.OnceFunc(func() { count.Add(-int64(size)) })}
	d.outputs = append(d.outputs, o)
	return o, nil
}

// completion returns that of a command that has run or failed. Its output may be nil.
func (o *output) completion(failure error) *pb.Completion {
	if o == nil {
		return &pb.Completion{}
	}
	if o.release(); failure != nil {
		return &pb.Completion{}
	}
	return &pb.Completion{Data: o.data}
}

// abandon is for a request that is refused.
func (d *decoder) abandon() {
	for _, o := range d.outputs {
		o.release()
	}
}

func (d *decoder) command(c *pb.Command) (command device.Command, err error) {
	var output *output
	if copied := c.GetCopy(); copied != nil {
		command, output, err = d.copy(copied)
	} else {
		command, err = d.action(c)
	}
	switch id := c.GetId(); {
	case err != nil:
		return nil, err
	case id != 0 && d.repeats:
		return nil, invalid("a command in a branch or a published graph cannot have an id")
	case id != 0:
		own := call{Session: d.Session, id: id}
		return device.Noted{Command: command, Done: func(failure error) { own.complete(output.completion(failure), failure) }}, nil
	case output != nil && c != d.awaited:
		return nil, invalid("a copy to an inline place needs an id, or a request that waits")
	case output != nil:
		d.output = output
	case command == nil:
		return device.Noted{}, nil
	}
	return command, nil
}

func (d *decoder) action(command *pb.Command) (device.Command, error) {
	switch c := command.GetKind().(type) {
	case *pb.Command_Launch:
		return d.launch(c.Launch)
	case *pb.Command_Fill:
		e := extent(c.Fill.GetExtent())
		to, err := d.place(c.Fill.GetTo(), e, nil)
		return device.Fill{Dst: to, Extent: e, Pattern: c.Fill.GetPattern()}, err
	case *pb.Command_Free:
		return device.Free{Addr: c.Free.GetAddress()}, nil
	case *pb.Command_RecordEvent:
		return device.Record{Event: d.record(c.RecordEvent)}, nil
	case *pb.Command_WaitEvent:
		if e := d.recorded[c.WaitEvent]; e != nil {
			return device.Wait{Event: e}, nil
		}
		return device.Wait{Event: d.event(c.WaitEvent).Event}, nil
	case *pb.Command_Callback:
		return d.hold(c.Callback), nil
	case *pb.Command_WriteValue:
		v := c.WriteValue
		return device.WriteValue{Addr: v.GetAddress(), Value: v.GetValue(), Size: int(v.GetSize())}, nil
	case *pb.Command_WaitValue:
		v := c.WaitValue
		return device.WaitValue{Addr: v.GetAddress(), Value: v.GetValue(), Size: int(v.GetSize()), Until: device.Condition(small(v.GetUntil()))}, nil
	case *pb.Command_Graph:
		return d.graph(c.Graph)
	case *pb.Command_Branch:
		return d.branch(c.Branch)
	case nil:
		if command != nil && len(command.ProtoReflect().GetUnknown()) > 0 {
			return nil, invalid("a command of no kind that version %d has", Version)
		}
	}
	return nil, nil
}

func (d *decoder) record(number uint64) *device.Event {
	if d.recorded == nil {
		d.recorded = map[uint64]*device.Event{}
	}
	if e := d.event(number); e.used || d.recorded[number] != nil {
		d.recorded[number] = d.system.NewEvent()
	} else {
		d.recorded[number] = e.Event
	}
	return d.recorded[number]
}

func (d *decoder) graph(g *pb.Graph) (graph device.Graph, err error) {
	graph = device.Graph{Name: g.GetName(), Steps: make([]device.Step, len(g.GetSteps()))}
	for i, step := range g.GetSteps() {
		s := &graph.Steps[i]
		if s.Command, err = d.command(step.GetCommand()); err != nil {
			return graph, err
		}
		for _, earlier := range step.GetAfter() {
			s.After = append(s.After, int(earlier))
		}
		if step != nil && step.Device != nil {
			if s.Device, err = d.deviceAt(step.GetDevice()); err != nil {
				return graph, err
			}
		}
	}
	return graph, nil
}

func (d *decoder) branch(b *pb.Branch) (device.Command, error) {
	defer func(outside bool) { d.repeats = outside }(d.repeats)
	d.repeats = true
	branch := device.Branch{Kind: device.BranchKind(b.GetKind()), Addr: b.GetAddress()}
	for _, body := range b.GetBodies() {
		g, err := d.graph(body)
		if err != nil {
			return nil, err
		}
		branch.Bodies = append(branch.Bodies, g)
	}
	return branch, nil
}

func extent(e *pb.Extent) device.Extent {
	return device.Extent{Width: e.GetWidth(), Height: max(e.GetHeight(), 1), Depth: max(e.GetDepth(), 1)}
}

// copy also returns the bytes that an inline destination will get.
func (d *decoder) copy(c *pb.Copy) (_ device.Command, output *output, err error) {
	copied := device.Copy{Extent: extent(c.GetExtent()), Snapshot: c.GetEager()}
	if copied.Src, err = d.place(c.GetSource(), copied.Extent, nil); err == nil {
		copied.Dst, err = d.place(c.GetTo(), copied.Extent, &output)
	}
	return copied, output, err
}

// place resolves p. If it is inline and output is not nil, it gets new bytes there.
func (d *decoder) place(p *pb.Place, e device.Extent, output **output) (device.Place, error) {
	place := device.Place{Addr: p.GetAddress(), Pitch: p.GetPitch(), SlicePitch: p.GetSlicePitch()}
	span, err := place.Span(e)
	var host []byte
	switch start := p.GetStart().(type) {
	case *pb.Place_Staging:
		if err == nil {
			host, err = d.staging.Bytes(start.Staging, span)
		}
	case *pb.Place_Inline:
		if host = start.Inline; err == nil && output != nil {
			if *output, err = d.newOutput(span); err == nil {
				host = (*output).data
			}
		} else if err == nil && uint64(len(host)) < span {
			err = invalid("%d inline bytes, for a box that spans %d", len(host), span)
		}
	}
	place.Host = unsafe.Pointer(unsafe.SliceData(host))
	return place, err
}

func dim3(d *pb.Dim3) simt.Dim3 { return simt.Dim3{X: d.GetX(), Y: d.GetY(), Z: d.GetZ()} }

// shape is dim3 for a grid or a block, in which dimensions may be left out from the last on.
func shape(d *pb.Dim3) simt.Dim3 {
	if d == nil {
		return simt.Dim3{X: 1, Y: 1, Z: 1}
	}
	return simt.Dim3{X: d.GetX(), Y: max(d.GetY(), 1), Z: max(d.GetZ(), 1)}
}

func (s *Session) launch(l *pb.Launch) (launch device.Launch, err error) {
	launch = device.Launch{
		Grid: shape(l.GetGrid()), Block: shape(l.GetBlock()), DynamicShared: l.GetDynamicShared(), Params: l.GetParameters(),
		FirstBlock: l.GetFirstBlock(), BlockCount: l.GetBlockCount(), Cooperative: l.GetCooperative(), Contained: l.GetContained(),
	}
	if l.GetCluster() != nil {
		launch.Cluster = shape(l.GetCluster())
	}
	if launch.Kernel, err = s.kernels.get(l.GetKernel()); err != nil {
		return launch, err
	}
	for _, a := range l.GetSharedArguments() {
		if uint64(a.GetParameterOffset())+8 > uint64(launch.Kernel.ParamSize) || a.GetSize() > launch.DynamicShared {
			return launch, invalid("the shared argument %s is outside the parameters or the shared memory", a.GetName())
		}
		launch.SharedArguments = append(launch.SharedArguments, check.SharedArgument{
			Name: a.GetName(), ParamOffset: a.GetParameterOffset(), Size: a.GetSize(),
		})
	}
	arguments := l.GetArguments()
	if r := l.GetNdRange(); r != nil {
		if n := len(r.GetOffset()); n < 1 || n > 3 || len(launch.Params) > 0 {
			return launch, invalid("an NDRange takes one to three offsets, and arguments in place of parameters")
		}
		arguments = append([][]byte{ndRange(r.GetOffset(), launch.Grid, launch.Block)}, arguments...)
	}
	if len(arguments) > 0 {
		launch.Params, err = layOut(launch.Kernel, arguments)
	}
	return launch, err
}

func ndRange(offset []uint64, grid, block simt.Dim3) []byte {
	r := &clc.Range{
		Groups:     [3]uint64{uint64(grid.X), uint64(grid.Y), uint64(grid.Z)},
		Local:      [3]uint64{uint64(block.X), uint64(block.Y), uint64(block.Z)},
		Dimensions: uint64(len(offset)),
	}
	copy(r.Offset[:], offset)
	for axis := range r.Size {
		r.Size[axis], r.FirstID[axis] = r.Groups[axis]*r.Local[axis], r.Offset[axis]
	}
	return r.Bytes()
}

func layOut(k *device.Kernel, arguments [][]byte) ([]byte, error) {
	if len(arguments) != len(k.Params) {
		return nil, invalid("%d arguments, where kernel %s takes %d", len(arguments), k.Name, len(k.Params))
	}
	if most := k.Module().Device().GPU().Grid.MaxParams; uint64(k.ParamSize) > uint64(most) {
		return nil, invalid("kernel %s takes %d bytes of parameters, over the limit of %d", k.Name, k.ParamSize, most)
	}
	params := make([]byte, k.ParamSize)
	for i, p := range k.Params {
		if len(arguments[i]) != int(p.Size) {
			return nil, invalid("argument %d of kernel %s has %d bytes, and must have %d", i, k.Name, len(arguments[i]), p.Size)
		}
		copy(params[p.Offset:], arguments[i])
	}
	return params, nil
}
