package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Player replays one process. It makes the requests in their order, and wherever the program learned something, it
// waits to learn the same. So time passes at the points at which it did, or would have, for the program.
type Player struct {
	from    *reader
	release func(*reader)
	session *wire.Session
	inbox   *wire.Inbox
	stdout  io.Writer
	polls   bool // a poll lets time pass

	ahead     []*pb.Entry // read and not yet done; nil where one was done early
	phase     phase
	exited    bool
	running   map[uint64]*pb.Request // by id: the requests, and as nil the commands, that have not completed
	completed map[uint64]result
	callbacks map[uint64]*callback
	early     []uint64 // the callbacks that have been called, and that nothing has been decided for
	pressing  *pressure
	verdict
}

type result struct {
	*pb.Completion
	request *pb.Request
}

// phase says where a player gets its entries.
type phase uint8

const (
	recorded phase = iota
	lastWaits
	ending
)

// Play begins the replay of a process, on a system with opts and as many devices as the process had. Its kernels print
// to stdout, and Heddle's own lines go to log.
func (r *Recording) Play(index int, opts device.Options, stdout, log io.Writer) (*Player, error) {
	from, err := r.readerAt(index)
	if err != nil {
		return nil, err
	}
	process, err := nextProcess(from)
	var p *Player
	if err == nil && process == nil {
		err = from.damaged("it has no process %d", index+1)
	} else if err == nil {
		opts.Log = log
		p, err = newPlayer(from, process, opts, stdout)
	}
	if err != nil {
		from.close()
		return nil, err
	}
	p.release = r.keep
	return p, nil
}

// Each calls a function with a player for each process of a file, in order, which it reads only once. A fault in the file
// is found when it is reached. The players print to the options' Stdout.
func Each(path string, options func(*Process) (device.Options, error), play func(*Process, *Player) error) error {
	from, err := openReader(path)
	if err != nil {
		return err
	}
	defer from.close()
	for {
		process, err := nextProcess(from)
		if process == nil {
			return err
		}
		opts, err := options(process)
		if err != nil {
			return err
		}
		p, err := newPlayer(from, process, opts, opts.Stdout)
		if err != nil {
			return err
		}
		if err := errors.Join(play(process, p), p.Close()); err != nil {
			return err
		}
	}
}

func newPlayer(from *reader, process *Process, opts device.Options, stdout io.Writer) (p *Player, err error) {
	p = &Player{
		from: from, inbox: wire.NewInbox(), stdout: cmp.Or(stdout, io.Discard), polls: opts.Timing != nil && !opts.Timing.Manual,
		running: map[uint64]*pb.Request{}, completed: map[uint64]result{}, callbacks: map[uint64]*callback{}, verdict: newVerdict(),
	}
	opts.GPU, opts.Devices, opts.Client, opts.Stdout = cmp.Or(opts.GPU, process.GPU), process.Devices, device.Script, nil
	opts.Log = cmp.Or[io.Writer](opts.Log, os.Stderr)
	p.session, err = wire.NewSession(opts, p.inbox.Put)
	return p, err
}

// Session returns the session that the process is replayed on.
func (p *Player) Session() *wire.Session { return p.session }

// Close ends the replay, whether or not it is done.
func (p *Player) Close() error {
	if p.release != nil {
		p.release(p.from)
		p.release = nil
	}
	return p.session.Close()
}

// Run steps until the replay is done, on a system whose time is not manual.
func (p *Player) Run(ctx context.Context) error {
	for {
		if done, err := p.Step(); done || err != nil {
			return err
		}
		var again <-chan time.Time
		if p.pressing != nil { // for memory, which changes without a reply
			again = time.After(time.Millisecond)
		}
		select {
		case <-p.inbox.Arrived():
		case <-again:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Step goes on until the process has to wait for its devices, or is done. It never blocks.
func (p *Player) Step() (done bool, err error) {
	for {
		if err := p.hear(); err != nil {
			return false, err
		}
		e, err := p.peek(0)
		if err != nil {
			return false, err
		}
		if len(p.ahead) == 0 {
			if p.phase == ending {
				return true, nil
			}
			p.addEnding()
			continue
		}
		over, err := p.do(e)
		if err != nil {
			return false, err
		} else if over {
			p.ahead[0], p.ahead = nil, p.ahead[1:]
		} else if resumed, err := p.answerEarlyCallbacks(); !resumed || err != nil {
			return false, err
		}
	}
}

// peek returns an entry that has not been done, reading up to it. Past the last, it does not lengthen p.ahead.
func (p *Player) peek(index int) (*pb.Entry, error) {
	for index >= len(p.ahead) {
		e, err := p.from.entry()
		if e == nil {
			return nil, err
		}
		p.ahead = append(p.ahead, e)
	}
	return p.ahead[index], nil
}

// addEnding makes up the entries that follow the last. A process that did not exit may have been killed in a wait
// that a replay should show; then its work is dropped, as it was.
func (p *Player) addEnding() {
	await := func(id uint64) {
		p.ahead = append(p.ahead, &pb.Entry{Kind: &pb.Entry_Reply{Reply: &pb.Reply{Kind: &pb.Reply_Completion{Completion: &pb.Completion{Id: id}}}}})
	}
	call := func(r *pb.Request) {
		p.ahead = append(p.ahead, &pb.Entry{Kind: &pb.Entry_Request{Request: r}})
		await(r.Id)
	}
	if p.phase++; p.phase == lastWaits {
		for id, r := range p.running {
			if r != nil && r.GetWait().GetMode() == pb.Wait_MODE_BLOCK && r.GetWait().GetEvent() == 0 {
				await(id)
			}
		}
		return
	}
	if p.unheard = !p.exited; !p.exited && !p.session.System().Idle() {
		p.inexact("the process ended before its work did")
		call(&pb.Request{Id: math.MaxUint64 - 1, Call: &pb.Request_Halt{Halt: &pb.Halt{}}})
	}
	if !p.exited { // it has the checker finish
		call(&pb.Request{Id: math.MaxUint64, Call: &pb.Request_Exit{Exit: &pb.Exit{}}})
	}
}

// hear takes the session's replies.
func (p *Player) hear() error {
	for reply := p.inbox.Take(); reply != nil; reply = p.inbox.Take() {
		switch r := reply.Kind.(type) {
		case *pb.Reply_Print:
			p.printed.add(r.Print.Text)
			_, _ = p.stdout.Write(r.Print.Text) // as for the program, nobody learns that output was lost
		case *pb.Reply_Fault:
			p.sawFault(r.Fault.Error)
		case *pb.Reply_Called:
			p.called(r.Called.Callback)
		case *pb.Reply_Completion:
			if err := p.complete(r.Completion); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Player) complete(done *pb.Completion) error {
	if p.sawFault(done.Error); done.Id == 0 {
		return p.checkRefusal(done.Error)
	}
	request := p.running[done.Id]
	delete(p.running, done.Id)
	p.completed[done.Id] = result{done, request}
	if submit := request.GetSubmit(); submit != nil && done.Error != nil { // what has not run by now never will
		eachCommand(submit.Command, func(c *pb.Command) {
			if _, running := p.running[c.GetId()]; running {
				delete(p.running, c.Id)
				p.completed[c.Id] = result{Completion: done}
			}
			if cb := p.callbacks[c.GetCallback()]; cb != nil && !cb.called {
				cb.refused = true
			}
		})
	}
	return nil
}

// do reports whether an entry is over. If not, it is tried again.
func (p *Player) do(entry *pb.Entry) (over bool, err error) {
	switch e := entry.GetKind().(type) {
	case *pb.Entry_Request:
		p.request(e.Request)
	case *pb.Entry_Digest:
		return p.checkDigest(e.Digest)
	case *pb.Entry_Note:
		p.noted(e.Note)
	case *pb.Entry_Reply:
		switch r := e.Reply.GetKind().(type) {
		case *pb.Reply_Completion:
			return p.awaitCompletion(r.Completion)
		case *pb.Reply_Called:
			return p.awaitCallback(r.Called.GetCallback())
		case *pb.Reply_Fault:
			p.expectFault(r.Fault.GetError())
			return p.waiting() || p.press("a fault", p.faulted), nil
		case *pb.Reply_Print:
			p.wasPrinted.add(r.Print.GetText())
		}
	}
	return true, nil
}

func (p *Player) request(r *pb.Request) {
	if resume := r.GetResume(); resume != nil {
		c := p.callbacks[resume.Callback]
		if delete(p.callbacks, resume.Callback); c != nil && c.refused {
			return
		}
	}
	if r.GetId() != 0 {
		p.running[r.Id] = r
	}
	if submit := r.GetSubmit(); submit != nil {
		p.exited = false
		eachCommand(submit.Command, func(c *pb.Command) {
			if c.GetId() != 0 {
				p.running[c.Id] = nil
			}
			if called, ok := c.GetKind().(*pb.Command_Callback); ok {
				p.callbacks[called.Callback] = &callback{}
			}
		})
	}
	p.exited = p.exited || r.GetExit() != nil
	p.session.Do(r)
}

func (p *Player) awaitCompletion(was *pb.Completion) (over bool, err error) {
	now, ok := p.completed[was.GetId()]
	if !ok {
		if _, running := p.running[was.GetId()]; !running {
			return false, p.from.damaged("it completes request %d, which was not made", was.GetId())
		}
		return false, nil
	}
	delete(p.completed, was.Id)
	if now.Pending != was.Pending {
		p.inexact("a poll was answered otherwise")
	}
	if now.Pending && !was.Pending {
		if w := now.request.GetWait(); !p.polls || w.Mode != pb.Wait_MODE_POLL {
			w.Mode = pb.Wait_MODE_BLOCK
		}
		p.request(now.request) // as a program that polls in a loop does
		return false, nil
	}
	if was.Pending || p.phase != recorded {
		return true, nil
	}
	if p.expectFault(was.Error); was.Error == nil {
		return true, p.checkRefusal(now.Error)
	}
	if now.Error == nil && !wire.IsSticky(was.Error) {
		p.differ(fmt.Sprintf("a call works, which failed with: %s", was.Error.Message))
	}
	return true, nil
}

// checkRefusal ends a replay that a device cannot follow. A fault is a result, and explains any failure while it lasts.
func (p *Player) checkRefusal(e *pb.Error) error {
	if e == nil || wire.IsSticky(e) || e.Code == pb.Code_CODE_SIGNALLED || p.faulted() {
		return nil
	}
	return fmt.Errorf("%s: cannot replay entry %d: %w", p.from.path, p.from.count-max(len(p.ahead)-1, 0), wire.DecodeError(e))
}

func (p *Player) faulted() bool {
	for _, d := range p.session.System().Devices() {
		if d.Err() != nil {
			return true
		}
	}
	return false
}

func (p *Player) checkDigest(d *pb.Digest) (over bool, err error) {
	if p.faulted() {
		p.relax("")
		return true, nil
	}
	data, err := p.session.Bytes(d.GetAddress(), d.GetSize(), d.GetStaging())
	if err != nil {
		return false, p.checkRefusal(wire.EncodeError(err))
	}
	same := func() bool { return wire.Checksum(data) == d.GetChecksum() }
	switch {
	case d.GetWatched():
		return p.press("a change in memory", same), nil
	case same():
	case d.GetStaging():
		p.differ(fmt.Sprintf("the %d bytes copied to the host from %#x", d.Size, d.Source))
	case !p.wrong[d.GetAddress()]: // or each later wait would count it again
		p.wrong[d.GetAddress()] = true
		p.differ(fmt.Sprintf("the %d bytes that the host can read at %#x", d.GetSize(), d.GetAddress()))
	}
	return true, nil
}
