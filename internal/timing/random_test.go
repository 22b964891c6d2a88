package timing_test

import (
	"errors"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/irgen"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/machine"
)

// engine makes the whole model look like one slot of an engine.
type engine struct {
	simt.Slot
	gpu     *timing.GPU
	program *timing.Program
}

func (e engine) NewSlot() simt.Slot { return e }

func (e engine) Begin(l *simt.Launch, first, end uint64) {
	e.gpu.Launch(&timing.Launch{Launch: l, Program: e.program, First: first, End: end, Carveout: -1})
}

func (e engine) Resume() (simt.Status, error) {
	const patience = 10_000_000 // cycles
	for now := e.gpu.Next(); now < patience; now = e.gpu.Next() {
		if done := e.gpu.Run(now, now+e.gpu.Window()); len(done) > 0 {
			return simt.Done, done[0].Err
		}
	}
	return simt.Done, errors.New("the model has stalled, or starves a warp")
}

// splitPolls makes each operation of a polling loop an instruction, as in PTX. The generator has the whole loop as one
// statement, which would never wait for its load, and so would take every issue slot.
func splitPolls(f *ir.Func) {
	for _, b := range f.Blocks {
		if b.Yields() {
			for i := range b.Instrs {
				b.Instrs[i].Origin = ir.NoOrigin
			}
		}
	}
}

// Neither the machine view nor the order in which the model steps warps changes a result, however tight its queues are.
func TestRandomKernelsGiveTheInterpretersResults(t *testing.T) {
	models := []*gpu.Model{
		model("v100", "sm.count=2", "l2.size=128KiB"),
		model("h100", "sm.count=1", "issue.scheduler=lrr", "issue.predication=0", "issue.memory_queue=1", "issue.register_banks=1",
			"l1.mshrs=1", "l1.ways=1", "crossbar.queue=2", "l2.slices=1", "l2.size=256B", "l2.ways=2", "l2.mshrs=1", "dram.channels=1",
			"dram.queue=1", "instruction_cache.size=256B", "instruction_cache.ways=2"),
	}
	for seed := range uint64(40) {
		c, m := irgen.Kernel(seed), models[seed%2]
		c.Slots = 1
		splitPolls(c.Func)
		before := c.Func.String()
		program := timing.NewProgram(c.Func, m, machine.Budget{Most: 64})
		err := errors.Join(ir.Verify(program.Func),
			enginetest.Compare(engine{gpu: must(timing.New(m, must(timing.NewMemory(m)))), program: program}, interp.New(c.Func), c))
		if c.Func.String() != before {
			err = errors.New("the kernel was changed")
		}
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
