package opencl

import (
	"errors"
	"maps"
	"slices"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// The properties of a queue.
const (
	queueOutOfOrder = 1 << iota
	queueProfiling
	queueOnDevice
	queueOnDeviceDefault
)

// queue is a command queue. In order, it is one queue of the device. Out of order, each command gets its own.
type queue struct {
	object
	flags      uint64
	properties []uint64
	inOrder    *device.Queue
	run        *device.Event // see enqueueUnwatched
	pending    object        // out of order, its uses are the commands that have not been seen to finish
	barrier    *device.Event // the last, out of order
}

func (*queue) invalid() Status { return invalidCommandQueue }

func queueRows() []row {
	return append(countRows[*queue]("CommandQueue"),
		entry.Of4("clCreateCommandQueue", func(p *Platform, c, d Handle, flags uint64, out *Handle) error {
			return p.createQueue(c, d, &queue{flags: flags, properties: []uint64{}}, nil, out)
		}),
		entry.Of4("clCreateCommandQueueWithProperties", (*Platform).createQueueWithProperties),
		infoRow("clGetCommandQueueInfo", func(p *Platform, q *queue) (facts, error) {
			return facts{
				0x1090: q.context.handle,    // CONTEXT
				0x1091: p.device.handle,     // DEVICE
				0x1092: q.retained,          // REFERENCE_COUNT
				0x1093: q.flags,             // PROPERTIES
				0x1094: invalidCommandQueue, // SIZE
				0x1095: Handle(0),           // DEVICE_DEFAULT
				0x1098: q.properties,        // PROPERTIES_ARRAY
			}, nil
		}),
		entry.Of1("clFlush", func(p *Platform, h Handle) error { // nothing is ever held back
			_, err := lookup[*queue](p, h)
			return err
		}),
		entry.Of1("clFinish", (*Platform).finish),
		entry.Of4("clEnqueueMarkerWithWaitList", func(p *Platform, h Handle, n uint32, waits, out *Handle) error {
			return p.mark(h, commandMarker, order{n, waits, out})
		}),
		entry.Of4("clEnqueueBarrierWithWaitList", func(p *Platform, h Handle, n uint32, waits, out *Handle) error {
			return p.mark(h, commandBarrier, order{n, waits, out})
		}),
		entry.Of2("clEnqueueMarker", func(p *Platform, h Handle, out *Handle) error {
			if _, err := lookup[*queue](p, h); err != nil || out == nil {
				return firstError(err, invalidValue)
			}
			return p.mark(h, commandMarker, order{out: out})
		}),
		entry.Of1("clEnqueueBarrier", func(p *Platform, h Handle) error { return p.mark(h, commandBarrier, order{}) }),
		entry.Of3("clEnqueueWaitForEvents", func(p *Platform, h Handle, n uint32, waits *Handle) error {
			if _, err := lookup[*queue](p, h); err != nil || n == 0 || waits == nil {
				return firstError(err, invalidValue)
			}
			if err := p.mark(h, commandBarrier, order{n, waits, nil}); !errors.Is(err, invalidEventWaitList) {
				return err
			}
			return invalidEvent
		}),
	)
}

func (p *Platform) createQueueWithProperties(c, d Handle, properties *uint64, out *Handle) (err error) {
	const nameFlags, nameSize = 0x1093, 0x1094
	q, size := &queue{}, uint64(0)
	q.properties, err = readProperties(properties, map[uint64]*uint64{nameFlags: &q.flags, nameSize: &size}, invalidValue)
	return p.createQueue(c, d, q, firstError(err, require(size == 0 || q.flags&queueOnDevice != 0, invalidValue)), out)
}

func (p *Platform) createQueue(h, d Handle, q *queue, badProperties error, out *Handle) error {
	c, err := lookup[*context](p, h)
	onDevice := q.flags&(queueOnDevice|queueOnDeviceDefault) != 0
	err = firstError(err, p.checkDevices(1, &d), badProperties, require(q.flags < 2*queueOnDeviceDefault, invalidValue),
		require(!onDevice || q.flags&queueOnDevice != 0 && q.flags&queueOutOfOrder != 0, invalidValue), require(!onDevice, invalidQueueProperties))
	if err != nil {
		return err
	}
	if q.flags&queueOutOfOrder == 0 {
		q.inOrder = p.device.NewQueue(device.QueueOptions{})
		q.free = func() {
			p.endRun(q)
			q.inOrder.Close()
		}
	}
	return p.create(q, c, out)
}

// order is the parameters that end each clEnqueue….
type order struct {
	count      uint32
	waits, out *Handle
}

// command is one command of OpenCL.
type command struct {
	kind     uint32
	blocking bool
	work     []device.Command
	uses     []*object
}

// The kinds of command.
const (
	commandNDRange = 0x11f0 + iota
	commandTask
	_
	commandReadBuffer
	commandWriteBuffer
	commandCopyBuffer
	commandReadImage
	commandWriteImage
	commandCopyImage
	commandCopyImageToBuffer
	commandCopyBufferToImage
	commandMapBuffer
	commandMapImage
	commandUnmap
	commandMarker
	_
	_
	commandReadBufferRect
	commandWriteBufferRect
	commandCopyBufferRect
	commandUser
	commandBarrier
	commandMigrate
	commandFillBuffer
	commandFillImage
	commandSVMFree
	commandSVMCopy
	commandSVMFill
	commandSVMMap
	commandSVMUnmap
	commandSVMMigrate
)

func (p *Platform) mark(h Handle, kind uint32, o order) error {
	q, err := lookup[*queue](p, h)
	if err != nil {
		return err
	}
	return p.enqueue(q, command{kind: kind}, o)
}

// predecessors returns the events that a command must wait for, beyond its place in an in-order queue.
func (p *Platform) predecessors(q *queue, kind uint32, o order) (events []*device.Event, err error) {
	handles, err := list(o.count, o.waits, invalidEventWaitList)
	for _, h := range handles {
		e, err := lookupIn[*event](p, q.context, h)
		if errors.Is(err, invalidEvent) {
			return nil, invalidEventWaitList
		} else if err != nil {
			return nil, err
		}
		events = append(events, e.end)
	}
	if q.barrier != nil && !q.barrier.Known() {
		events = append(events, q.barrier)
	}
	if q.inOrder == nil && len(handles) == 0 && (kind == commandMarker || kind == commandBarrier) {
		q.pending.forgetFinishedUses()
		for _, e := range q.pending.uses {
			events = append(events, e)
		}
	}
	return events, err
}

func (p *Platform) enqueue(q *queue, c command, o order) error {
	waits, err := p.predecessors(q, c.kind, o)
	if err != nil {
		return err
	}
	watched := o.out != nil || c.blocking
	if q.inOrder != nil && !watched && len(waits) == 0 {
		return p.report(q.context, p.enqueueUnwatched(q, c))
	}
	p.endRun(q)
	e := &event{object: object{context: q.context}, kind: c.kind, queue: q, lane: q.inOrder, queued: p.device.System().Now()}
	if e.lane == nil {
		e.lane = p.device.NewQueue(device.QueueOptions{})
		defer e.lane.Close()
	}
	if err := e.submit(waits, c.work, watched); err != nil {
		return p.report(q.context, err)
	}
	q.noteUses(c, e.lane, e.end)
	if c.kind == commandBarrier && q.inOrder == nil {
		q.barrier = e.end
	}
	if o.out != nil {
		err = p.create(e, q.context, o.out, q)
	}
	if err == nil && c.blocking && !p.await(e) {
		return Status(p.status(e))
	}
	return err
}

func (q *queue) noteUses(c command, lane *device.Queue, end *device.Event) {
	if q.inOrder == nil {
		q.pending.use(lane, end)
	}
	for _, used := range c.uses {
		used.use(lane, end)
	}
}

// enqueueUnwatched is the short way for a command with no events. A run of them shares one end, which is not recorded
// until something needs it.
func (p *Platform) enqueueUnwatched(q *queue, c command) error {
	if q.run == nil {
		q.run, p.runs[q] = p.device.System().NewEvent(), true
	}
	q.noteUses(c, q.inOrder, q.run)
	for _, work := range c.work {
		if err := q.inOrder.Submit(work); err != nil {
			return err
		}
	}
	return nil
}

func (p *Platform) endRun(q *queue) {
	if end := q.run; end != nil {
		q.run = nil
		delete(p.runs, q)
		if err := q.inOrder.Submit(device.Record{Event: end}); err != nil {
			_ = end.Complete(err) // the device has been halted
		}
	}
}

// submit queues waits and work, and makes the event that follows them. Only a watched one has a start.
func (e *event) submit(waits []*device.Event, work []device.Command, watched bool) (err error) {
	for i := 0; i < len(work) && len(waits) > 0; i++ { // a command that is refused must leave no wait behind
		if err := e.lane.Check(work[i]); err != nil {
			return err
		}
	}
	for _, wait := range waits {
		if err := e.lane.Submit(device.Wait{Event: wait}); err != nil {
			return err
		}
	}
	if watched {
		if e.start, err = e.lane.Record(); err != nil {
			return err
		}
	}
	for _, c := range work {
		if err := e.lane.Submit(c); err != nil {
			return err
		}
	}
	e.end, err = e.lane.Record()
	return err
}

// finish reports a kernel's fault that the program has not yet been told of, but not a user event's.
func (p *Platform) finish(h Handle) error {
	q, err := lookup[*queue](p, h)
	if err != nil {
		return err
	}
	lanes := []*device.Queue{q.inOrder}
	if q.inOrder == nil {
		lanes = slices.Collect(maps.Keys(q.pending.uses))
		defer q.pending.forgetFinishedUses()
	}
	var faults []error
	p.unlocked(func() {
		for _, lane := range lanes {
			if failure := lane.Wait(); isFault(failure) {
				faults = append(faults, failure)
			}
		}
	})
	for _, fault := range faults {
		p.reportFault(q.context, fault)
	}
	return require(len(faults) == 0, outOfResources)
}
