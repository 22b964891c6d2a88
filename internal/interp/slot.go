package interp

import (
	"errors"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Slot runs one block at a time. It is a simt.Slot, and can also be stepped and observed.
type Slot struct {
	program   *Program
	block     *simt.Block
	next, end uint64 // the blocks that have yet to start
	warps     []warp
	running   uint32 // a bit for each warp that has not been reported as exited
	registers pointer
	shape     simt.Dim3 // the block shape that the warps' special values are for
	sites     []site
	observer  Observer
	watch     *Watch

	// Scratch space.
	result   wide
	operands [2]wide
	offsets  narrow
	record   Record
	call     simt.Call
	fenced   atomic.Uint32
	products *productScratch

	// Of the vector routines.
	located bool   // they have filled offsets for all the running lanes, and left the access to Go
	control uint32 //nolint:unused // the floating-point control word that they go back to
	loops   uint32 //nolint:unused // the back edges left before they return
}

// The ways in which a warp's turn ends early.
var (
	errStopped = errors.New("stopped")
	errPolling = errors.New("polling")
)

// Slot returns a new slot that runs p.
func (p *Program) Slot() *Slot {
	return &Slot{program: p, block: new(simt.Block), sites: make([]site, len(p.sites))}
}

// Block returns the block that s is on.
func (s *Slot) Block() *simt.Block { return s.block }

// Begin gives s the blocks from first up to end, and starts the first of them.
func (s *Slot) Begin(l *simt.Launch, first, end uint64) {
	s.prepare(l)
	s.next, s.end, s.running = first, end, 0
	if first < end {
		s.startBlock(l)
	}
}

func (s *Slot) prepare(l *simt.Launch) {
	if n := l.Warps(); n > cap(s.warps) {
		s.allocate(n)
	} else {
		s.warps = s.warps[:n]
	}
	if s.shape != l.Block {
		s.setThreadSpecials(l.Block)
	}
	s.setLaunchInputs(l)
	clear(s.sites)
}

func (s *Slot) startBlock(l *simt.Launch) {
	s.block.Reset(l, l.Grid.At(s.next))
	s.next++
	s.enterBlock()
	for i := range s.warps {
		w := &s.warps[i]
		w.reset(l.WarpLanes(i))
		for _, v := range s.program.layout.zeroed {
			fill(s.program.f.TypeOf(v), s.value(w, v), 0)
		}
	}
}

func (s *Slot) enterBlock() {
	s.running = uint32(uint64(1)<<len(s.warps) - 1)
	s.setBlockInputs()
}

// Adopt returns a slot that goes on with a block that another engine began. Its lanes have exited until Place
// revives them.
func (p *Program) Adopt(b *simt.Block) *Slot {
	s := p.Slot()
	s.block = b
	s.prepare(b.Launch)
	s.enterBlock()
	for i := range s.warps {
		s.warps[i].reset(0)
	}
	return s
}

// Place revives lanes of an adopted block just before at. values[i] holds the register regs[i], which is live there.
func (s *Slot) Place(warp int, lanes uint32, at ir.Point, regs []ir.Value, values []simt.Lanes) {
	w := &s.warps[warp]
	for i, v := range regs {
		s.write(w, v, &values[i], lanes)
	}
	w.live |= lanes
	w.makeReady(group{s.program.pc(at), lanes})
	w.reschedule()
}

// pollingRounds is how many times in one Resume the warps may each have a turn while some poll and some do not.
const pollingRounds = 16

// Resume runs the warps in turn until the blocks are done or cannot go on.
func (s *Slot) Resume() (simt.Status, error) {
	idle := simt.Blocked
	for patience := pollingRounds; ; idle = simt.Polling {
		if s.running == 0 && s.next >= s.end {
			return simt.Done, nil
		}
		l := s.block.Launch
		if l.Stop.Load() != 0 {
			return simt.Stopped, nil
		}
		if s.running == 0 {
			s.startBlock(l)
		}
		worked, polled, err := s.round()
		if polled {
			patience--
		}
		switch {
		case err == errStopped:
			return simt.Stopped, nil
		case err != nil:
			return simt.Done, err
		case polled && (!worked || patience == 0):
			return simt.Polling, nil
		case !worked:
			return idle, nil
		}
	}
}

// round gives each warp a turn, and reports whether any ran until it exited or had to wait, and whether any polled.
func (s *Slot) round() (worked, polled bool, err error) {
	for i := range simt.EachLane(s.running) {
		w := &s.warps[i]
		runnable := s.rouse(w)
		switch err := s.turn(w); {
		case err == errPolling:
			polled = true
		case err != nil:
			return false, false, err
		case runnable || w.live == 0:
			worked = true
		}
	}
	return worked, polled, nil
}

// turn runs w until it has exited, must wait, or has polled for long enough.
func (s *Slot) turn(w *warp) error {
	for w.lanes != 0 {
		var err error
		switch {
		case s.watch != nil:
			err = s.runWatched(w)
		case s.observer != nil:
			err = s.step(w)
		default:
			err = s.run(w)
		}
		if err != nil {
			return err
		}
	}
	if len(w.yielded) > 0 {
		return errPolling
	}
	return nil
}

// run is the interpreter's inner loop. It goes on for as long as w has lanes that are ready.
func (s *Slot) run(w *warp) error {
	code := s.program.code
	for w.lanes != 0 {
		if code[w.pc].vector != 0 {
			from := w.pc
			// A loop with an operation that Go must do never uses up the routines' count of back edges.
			if s.runVectors(w, min(w.limit, int32(len(code)))); w.pc < from && s.block.Launch.Stop.Load() != 0 {
				w.reschedule()
				return errStopped
			}
		}
		if w.pc < w.limit {
			if err := s.execute(w, &code[w.pc]); err != nil {
				return err
			}
		}
		if w.pc >= w.limit {
			w.reschedule()
		}
	}
	return s.settle(w)
}

// execute does the operation that the running lanes of w are at.
func (s *Slot) execute(w *warp, o *op) error {
	w.pc++
	if err := o.exec(s, w, o); err != nil {
		return s.interrupted(w, o, err)
	}
	return nil
}

func (s *Slot) interrupted(w *warp, o *op, err error) error {
	if err == errPolling || err == errStopped {
		w.reschedule()
		return err
	}
	w.pc = o.pc
	return s.block.Locate(err, o.at, w.thread(simt.FirstLane(w.lanes)))
}

// Where lists the unfinished lanes of the block.
func (s *Slot) Where() []simt.Position {
	var positions []simt.Position
	for i := range simt.EachLane(s.running) {
		for _, g := range s.warps[i].groups() {
			at := s.program.code[g.pc].at
			positions = append(positions, simt.Position{Block: s.block.Index, Warp: i, Lanes: g.lanes, At: at})
		}
	}
	return positions
}
