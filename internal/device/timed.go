package device

import (
	"fmt"
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/machine"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// This file has what the driver of a timeline does. It holds System.mu, except inside System.unlocked.

// turn does the next thing on the way to a cycle, and reports whether there was any.
func (t *timeline) turn(until int64) bool {
	switch {
	case len(t.untimed) > 0:
		t.awaitUntimed()
	case len(t.due) > 0:
		o := t.due[0]
		t.due = slices.Delete(t.due, 0, 1)
		t.begin(o)
	case t.cutShort(), t.endValueWaits():
	case len(t.held) == 0:
		return false
	default:
		t.simulate(until)
	}
	return true
}

func (t *timeline) awaitUntimed() {
	s, first := t.system, t.untimed[0]
	t.untimed = slices.Delete(t.untimed, 0, 1)
	if first.done() {
		return
	}
	deadline := s.now() + untimedPatience
	if g, ok := first.queue.head.action.(*grid); ok && !g.variant.code.yields {
		deadline = forever
	}
	if s.sleep(first, deadline); !first.done() && len(t.due)+len(t.held) > 0 {
		t.Recorder.Unrepeatable("a callback or an untimed kernel kept running beside other work")
	}
}

// begin hands an op to its GPU, or starts it in real time.
func (t *timeline) begin(o *op) {
	d := o.queue.device
	if o.queue.status() == nil && !t.limited[d.ordinal] {
		switch a := o.action.(type) {
		case *grid:
			if t.Select == nil || t.Select(int(a.launch.ID), a.launch.Kernel.Name) {
				t.launch(a)
				return
			}
		case *transfer:
			if a.size > 0 {
				t.copy(a)
				return
			}
		case valueWait:
			t.values = append(t.values, o)
			return
		}
	}
	t.startUntimed(o)
}

func (t *timeline) startUntimed(o *op) {
	_, branches := o.action.(*branch)
	switch started := o.ticket; {
	case o.action.start(o, o.queue.status()):
		t.system.end(o, nil)
	case branches:
		t.branches = append(t.branches, started)
	case t.Manual && o.holds(): // whoever ticks may be the one to resume it
		t.heldAt = t.system.now()
	default:
		t.untimed = append(t.untimed, started)
	}
}

// hold notes that a GPU has an op, and returns its place and the cycle from which it may start.
func (t *timeline) hold(o *op) (stats.Place, int64) {
	q := o.queue
	if q.stream == 0 {
		t.streams++
		q.stream = t.streams
	}
	t.held[o] = struct{}{}
	ready := max(t.now.Load(), o.submittedAt+t.cycles(int64(q.device.gpu.Launch.LatencyNS)))
	return stats.Place{Device: q.device.ordinal, Stream: q.stream - 1}, ready
}

func (t *timeline) launch(g *grid) {
	d, k, c := g.queue.device, g.variant.kernel, g.variant.code
	if c.timed == nil {
		if err := t.system.unlocked("preparing kernel "+k.Name, func() error {
			c.timed = timing.NewProgram(c.Func, d.gpu, k.registerBudget(t.Assemble))
			return nil
		}); err != nil {
			t.fail(&g.op, err)
			return
		}
	}
	if g.workspace != nil {
		clear(g.workspace.Bytes())
	}
	l := &timing.Launch{
		Launch: &g.launch, Tag: &g.op, Program: c.timed, First: g.claimed.Load(), End: g.end,
		Carveout: k.currentSettings(c).Carveout,
	}
	l.Place, l.Ready = t.hold(&g.op)
	if c.yields { // its blocks may wait for one another
		demand := gpu.Demand{Threads: int(l.Block.Count()), Registers: k.registers(c), Shared: int(l.SharedSize())}
		wanted := int((min(l.Grid.Count(), 1<<30) + uint64(d.gpu.SM.Count) - 1) / uint64(d.gpu.SM.Count))
		if g.cooperative || wanted <= d.gpu.Occupancy(demand).Blocks() {
			l.Promised = wanted
		}
	}
	t.gpus[d.ordinal].Launch(l)
}

// registerBudget says what an assembler did, or could do, with k's registers.
func (k *Kernel) registerBudget(assemble func(ptx, kernel string) int) machine.Budget {
	model := k.module.device.gpu
	b := machine.Budget{Most: model.Thread.MaxRegisters}
	if k.maxThreads() < model.Block.MaxThreads || k.MaxThreads != [3]uint32{} || k.MaxRegisters != 0 {
		b.Most = k.mostRegisters()
	}
	b.Known = k.assembledRegisters()
	if b.From = "cubin"; b.Known == 0 && assemble != nil {
		b.Known, b.From = assemble(k.Source(), k.Name), "ptxas"
	}
	if b.Known == 0 {
		b.From = "liveness"
	}
	return b
}

func (t *timeline) copy(x *transfer) {
	d := x.queue.device
	c := timing.Copy{Tag: &x.op, Kind: timing.ToHost, Bytes: x.size}
	if x.dst.onDevice {
		c.Kind, c.To, c.Span = timing.ToDevice, x.dst.addr, uint64(len(x.dst.bytes))
		if x.pattern != nil {
			c.Kind = timing.Fill
		} else if x.src.onDevice {
			c.Kind = timing.WithinDevice
		}
	}
	c.Place, c.Ready = t.hold(&x.op)
	t.gpus[d.ordinal].Copy(c)
}

func (t *timeline) endValueWaits() bool {
	i := slices.IndexFunc(t.values, valueIsThere)
	if i >= 0 {
		o := t.values[i]
		t.values = slices.Delete(t.values, i, i+1)
		t.system.end(o, nil)
	}
	return i >= 0
}

func valueIsThere(o *op) bool { return o.queue.device.Err() != nil || o.action.(valueWait).met() }

// limit returns why a GPU must stop simulating, if it must.
func (t *timeline) limit(ordinal int) string {
	if t.MaxCycles == 0 && t.MaxInstructions == 0 {
		return ""
	}
	switch p := t.gpus[ordinal].Progress(); {
	case t.MaxCycles > 0 && p.Cycles >= t.MaxCycles:
		return fmt.Sprintf("the limit of %d cycles was reached", t.MaxCycles)
	case t.MaxInstructions > 0 && p.Instructions >= t.MaxInstructions:
		return fmt.Sprintf("the limit of %d warp instructions was reached", t.MaxInstructions)
	}
	return ""
}

// cutShort empties the GPUs that have reached a limit or have a sticky error, and reports whether there were any.
func (t *timeline) cutShort() (cut bool) {
	for i, g := range t.gpus {
		if !g.Busy() {
			continue
		}
		why := t.limit(i)
		if why != "" {
			t.limited[i] = true
			t.Recorder.Partial(why)
		} else if err := t.system.devices[i].Err(); err != nil {
			why = err.Error()
		}
		if why != "" {
			cut = true
			t.complete(g.Cut(why))
		}
	}
	return cut
}

// simulate runs the GPUs together until something ends or changes, or for a while.
func (t *timeline) simulate(until int64) {
	const windows = 8
	var done []timing.Completion
	t.running = true
	err := t.system.unlocked("simulating", func() error {
		for n := 0; n < windows && len(done) == 0 && t.now.Load() < until && (n == 0 || !t.mustLook()); n++ {
			from, window := until, int64(timing.Never)
			for _, g := range t.gpus {
				from, window = min(from, g.Next()), min(window, g.Window())
			}
			if from == timing.Never {
				return fmt.Errorf("the timing model has stalled, with %d commands unfinished", len(t.held))
			}
			from = max(from, t.now.Load())
			end := min(from+window, until)
			for _, g := range t.gpus {
				done = append(done, g.Run(from, end)...)
			}
			t.now.Store(end)
		}
		return nil
	})
	t.running = false
	if err != nil {
		t.collapse(err)
		return
	}
	for _, g := range t.gpus {
		if g.Busy() {
			t.Recorder.Progress(g.Progress())
			break
		}
	}
	t.complete(done)
}

func (t *timeline) mustLook() bool {
	for i := range t.gpus {
		if t.limit(i) != "" && !t.limited[i] {
			return true
		}
	}
	return t.stirred.Load() || slices.ContainsFunc(t.values, valueIsThere)
}

// collapse fails everything after an error in the model itself, and starts it afresh.
func (t *timeline) collapse(err error) {
	for o := range t.held {
		t.fail(o, err)
	}
	_ = t.makeGPUs() // it has worked before
}

func (t *timeline) fail(o *op, err error) {
	if g, ok := o.action.(*grid); ok && g.contained {
		g.contain(err)
		delete(t.held, o)
		t.system.end(o, err)
		return
	}
	d := o.queue.device
	if d.Err() == nil {
		d.system.log.printf("heddle: %v", err)
	}
	d.fail(err)
	delete(t.held, o)
	t.system.end(o, nil)
}

func (t *timeline) complete(all []timing.Completion) {
	for _, c := range all {
		o := c.Tag.(*op)
		if c.Kernel != nil {
			k := o.action.(*grid).variant.kernel
			c.Kernel.PTX, c.Kernel.BuiltFrom = k.Source(), stats.SourceText{File: k.module.source.File, Text: k.module.source.Text}
			t.Recorder.Kernel(c.Kernel)
		} else if c.Transfer != nil {
			t.Recorder.Transfer(c.Transfer)
		}
		delete(t.held, o)
		switch a := o.action.(type) {
		case *transfer:
			t.move(a)
		case *grid:
			if c.Err != nil {
				t.fail(o, c.Err)
			} else if c.Next < a.end || len(c.Unfinished) > 0 {
				t.finishUntimed(a, c)
			} else {
				t.system.end(o, nil)
			}
		}
	}
}

// move does a copy, all at once when its time is up.
func (t *timeline) move(x *transfer) {
	var err error
	if x.queue.device.Err() == nil {
		err = t.system.unlocked("copying memory", func() error {
			x.move(0, x.size)
			return nil
		})
	}
	t.system.end(&x.op, err)
}

// finishUntimed gives a launch that was cut short back to the cores, with the blocks that had begun as parked runners.
func (t *timeline) finishUntimed(g *grid, c timing.Completion) {
	exe := &executable{program: g.variant.code.timed.Interpreter}
	for _, cluster := range c.Unfinished {
		r := &runner{executable: exe, launch: &g.launch, unit: cluster.Number}
		for _, slot := range cluster.Slots {
			r.unfinished = append(r.unfinished, slot)
		}
		g.swept = append(g.swept, r)
	}
	if !g.stopping() { // the blocks that have yet to begin run the kernel as it was
		g.launch.Kernel = g.variant.code.Func
	}
	g.claimed.Store(c.Next)
	g.resident, g.workspace = len(g.swept), nil // which is in use, and must not be cleared
	t.untimed = append(t.untimed, g.ticket)
	g.start(&g.op, nil)
	g.maxResident += g.resident
}
