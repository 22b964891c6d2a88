package recording

import (
	"slices"
	"time"

	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// This file has what a program learns outside its waits: that a callback is called, or that memory has changed.

const (
	// pressPatience bounds the wait for a state that a replay may never reach, while work goes on.
	pressPatience = time.Minute
	// mostAhead is how many entries a player reads past a wait, to find a callback.
	mostAhead = 1024
)

type callback struct {
	called, refused bool
	at              time.Duration
}

// pressure is time passing although the program was in no wait.
type pressure struct {
	stop  func()
	from  time.Duration
	since time.Time
}

func (p *Player) startPressing() {
	if system := p.session.System(); p.pressing == nil {
		p.pressing = &pressure{from: system.Now(), since: time.Now()}
		p.pressing.stop = system.Attend()
	}
}

// relax ends any pressure, which was for something.
func (p *Player) relax(what string) {
	if p.pressing == nil {
		return
	}
	p.pressing.stop()
	if system := p.session.System(); system.Timed() && system.Now() != p.pressing.from && what != "" {
		p.inexact("the program learned of " + what + " without waiting for it")
	}
	p.pressing = nil
}

// waiting reports whether some request lets time pass.
func (p *Player) waiting() bool {
	for _, r := range p.running {
		if r != nil {
			return true
		}
	}
	return false
}

// press lets time pass until a condition holds, or nothing more can happen, and reports whether that is now.
func (p *Player) press(what string, holds func() bool) bool {
	idle := p.session.System().Idle()
	if holds() || idle || p.pressing != nil && time.Since(p.pressing.since) > pressPatience {
		p.relax(what)
		return true
	}
	p.startPressing()
	return false
}

func (p *Player) called(number uint64) {
	if p.callbacks[number] == nil {
		p.callbacks[number] = &callback{}
	}
	*p.callbacks[number] = callback{called: true, at: p.session.System().Now()}
	p.early = append(p.early, number)
}

func (p *Player) awaitCallback(number uint64) (over bool, err error) {
	c := p.callbacks[number]
	switch {
	case c == nil:
		return false, p.from.damaged("it calls callback %d, which was not submitted", number)
	case c.called || c.refused:
		p.relax("a callback")
		p.early = slices.DeleteFunc(p.early, func(n uint64) bool { return n == number })
		if system := p.session.System(); c.called && system.Timed() && system.Now() != c.at {
			p.inexact("a callback came at another point of the program")
		}
		return true, nil
	case !p.waiting():
		p.startPressing()
	}
	return false, nil
}

// answerEarlyCallbacks deals with those that are called before their place in the recording, while the player waits.
// Simulated time stands still for them. It reports whether it resumed any.
func (p *Player) answerEarlyCallbacks() (resumed bool, err error) {
	early := p.early
	p.early = nil
	if p.phase != recorded { // the process is no more
		for number, c := range p.callbacks {
			if c.called {
				p.request(&pb.Request{Call: &pb.Request_Resume{Resume: &pb.Resume{Callback: number}}})
				resumed = true
			}
		}
		return resumed, nil
	}
	if !p.session.System().Timed() {
		return false, nil
	}
	for _, number := range early {
		own, err := p.findCallback(number)
		if err != nil {
			return false, err
		}
		if own == nil {
			p.session.System().Overtake()
		}
		for _, i := range own {
			if r := p.ahead[i].GetRequest(); r != nil {
				p.request(r)
			}
			p.ahead[i], resumed = nil, true
		}
	}
	return resumed, nil
}

// findCallback returns the indices in p.ahead of a callback's entries, if they may be done now: it only wrote memory,
// and until it had, the program did nothing but wait.
func (p *Player) findCallback(number uint64) (own []int, err error) {
	others := map[uint64]bool{} // the callbacks that are running
	for i := range mostAhead {
		e, err := p.peek(i)
		if err != nil || i >= len(p.ahead) {
			return nil, err
		}
		switch called, r := e.GetReply().GetCalled(), e.GetRequest(); {
		case called != nil && called.Callback == number:
			own = append(own, i)
		case called != nil:
			others[called.Callback] = true
		case r.GetResume() != nil && r.GetResume().Callback == number && own != nil:
			return append(own, i), nil
		case r.GetResume() != nil:
			delete(others, r.GetResume().Callback)
		case r.GetWrite() != nil && own != nil && len(others) == 0:
			own = append(own, i)
		case r != nil && !passive(r):
			return nil, nil
		}
	}
	return nil, nil
}
