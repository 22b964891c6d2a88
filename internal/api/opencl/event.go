package opencl

import (
	"errors"
	"fmt"
	"time"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// The states of a command. A failed one has a negative status instead.
const (
	complete int32 = iota
	running
	submitted
)

// event is a command's, or a user event.
type event struct {
	object
	kind       uint32
	queue      *queue // nil for a user event, and so is lane
	lane       *device.Queue
	queued     time.Duration
	start, end *device.Event
}

func (*event) invalid() Status { return invalidEvent }

// userFailure is the status that a program failed a user event with.
type userFailure int32

func (f userFailure) Error() string { return fmt.Sprint("a user event was set to ", int32(f)) }

// isFault reports whether a failure is a command's own, and not one that the program asked for.
func isFault(failure error) bool { return failure != nil && !errors.As(failure, new(userFailure)) }

func eventRows() []row {
	return append(countRows[*event]("Event"),
		entry.Of2("clCreateUserEvent", (*Platform).createUserEvent),
		entry.Of2("clSetUserEventStatus", (*Platform).setUserEventStatus),
		entry.Of2("clWaitForEvents", (*Platform).waitForEvents),
		entry.Of4("clSetEventCallback", (*Platform).setEventCallback),
		infoRow("clGetEventProfilingInfo", (*Platform).eventTimes),
		infoRow("clGetEventInfo", func(p *Platform, e *event) (facts, error) {
			var q Handle
			if e.queue != nil {
				q = e.queue.handle
			}
			return facts{
				0x11d0: q,                // COMMAND_QUEUE
				0x11d1: e.kind,           // COMMAND_TYPE
				0x11d2: e.retained,       // REFERENCE_COUNT
				0x11d3: p.status(e),      // COMMAND_EXECUTION_STATUS
				0x11d4: e.context.handle, // CONTEXT
			}, nil
		}),
	)
}

// status tells the program how a command stands. A failure takes the commands behind it in its queue with it, until the
// program has learnt of it: from then on the queue works again.
func (p *Platform) status(e *event) int32 {
	done, failure := e.end.Done()
	var set userFailure
	switch {
	case !done && happened(e.start):
		return running
	case !done:
		return submitted
	case failure == nil:
		return complete
	case e.lane == nil && errors.As(failure, &set):
		return int32(set)
	}
	_, _ = e.lane.Done()
	p.reportFault(e.context, failure)
	if _, earlier := e.start.Done(); earlier != nil {
		return int32(execStatusErrorForEventsInWaitList)
	}
	return int32(outOfResources)
}

// await waits for an event, and reports whether it completed.
func (p *Platform) await(e *event) (completed bool) {
	p.unlocked(func() { completed = e.end.Wait() == nil })
	return completed || p.status(e) == complete
}

func (p *Platform) createUserEvent(h Handle, out *Handle) error {
	c, err := lookup[*context](p, h)
	if err != nil {
		return err
	}
	e := &event{kind: commandUser, end: p.device.System().NewEvent()}
	e.start, e.free = e.end, e.abandon
	return p.create(e, c, out)
}

// abandon fails a user event that can no longer be set.
func (e *event) abandon() {
	if e.queue == nil {
		_ = e.end.Complete(userFailure(invalidEvent)) // unless it has been
	}
}

func (p *Platform) setUserEventStatus(h Handle, status int32) error {
	e, err := lookup[*event](p, h)
	if err != nil || e.queue != nil {
		return invalidEvent
	}
	if status > complete {
		return invalidValue
	}
	var failure error
	if status < 0 {
		failure = userFailure(status)
	}
	return require(e.end.Complete(failure) == nil, invalidOperation)
}

func (p *Platform) waitForEvents(count uint32, first *Handle) error {
	handles, err := list(count, first, invalidValue)
	if err != nil || count == 0 {
		return invalidValue
	}
	events := make([]*event, count)
	for i, h := range handles {
		if events[i], err = lookup[*event](p, h); err != nil {
			return err
		}
		if events[i].context != events[0].context {
			return invalidContext
		}
	}
	for _, e := range events {
		if !p.await(e) {
			err = execStatusErrorForEventsInWaitList
		}
	}
	return err
}

func (p *Platform) setEventCallback(h Handle, state int32, function uintptr, data uint64) error {
	e, err := lookup[*event](p, h)
	if err = firstError(err, require(function != 0 && state >= complete && state <= submitted, invalidValue)); err != nil {
		return err
	}
	e.holds++
	call := func() {
		status := state
		if happened(e.end) && p.status(e) < 0 {
			status = p.status(e)
		}
		p.notify(callback{function, data}, uint64(h), uint64(status))
		p.letGo(&e.object)
	}
	if moment := map[int32]*device.Event{complete: e.end, running: e.start}[state]; moment == nil || happened(moment) {
		call()
	} else {
		p.later(moment, call)
	}
	return nil
}

func (p *Platform) eventTimes(e *event) (facts, error) {
	if e.queue == nil || e.queue.flags&queueProfiling == 0 || p.status(e) != complete {
		return nil, profilingInfoNotAvailable
	}
	start, _ := e.start.Time()
	end, _ := e.end.Time()
	return facts{
		0x1280: e.queued, // QUEUED
		0x1281: e.queued, // SUBMIT
		0x1282: start,    // START
		0x1283: end,      // END
		0x1284: end,      // COMPLETE
	}, nil
}
