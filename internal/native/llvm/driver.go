package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// The driver's labels that the kernel's own code jumps to.
const (
	nextWarp = "next"
	failed   = "failed"
)

// driver writes the loop over blocks or strips.
func (g *generator) driver() {
	g.begin("entry")
	g.do("%%shared = load ptr, %s", fieldOf[abi.Region](g.function, g.ctx("Shared").address, "Host").address)
	g.do("%%first = load ptr, %s", g.ctx("Frames").address)
	g.warp = firstWarp()
	switch {
	case g.f.Strip > 0 && g.takesTurns:
		g.driveTurningStrips()
	case g.f.Strip > 0:
		g.driveStrips()
	default:
		g.driveBlocks()
	}
	for i, status := range []abi.Status{abi.Done, abi.Suspended, abi.Failed} {
		g.begin([]string{"done", "suspended", failed}[i])
		g.exit(status)
	}
	g.resumptions()
}

func firstWarp() operand { return operand{scalar(pointer), "%first"} }

// rounds goes on until every warp has ended. In each, every warp runs until it suspends or ends, so a round ends at a barrier.
func (g *generator) rounds() {
	g.jump("round")
	g.begin("round")
	g.carryTo("pick")
	g.jump("pick")
	g.dispatch("ended")

	g.begin("ended")
	g.warp = firstWarp()
	stalled := g.get(g.ctx("Polling"))
	if len(g.suspensions) > 0 {
		stalled = g.binary("or", stalled, g.binary("or", g.get(g.ctx("Waiting")), g.get(g.ctx("Held"))))
	}
	g.jumpIf(g.isSet(stalled), "suspended")
	if len(g.suspensions) > 0 {
		g.branch(g.isSet(g.get(g.ctx("Alive"))), unknown, "again", "empty")
		g.begin("again")
		g.openBarrier()
		g.jump("round")
		g.begin("empty")
	}
}

func (g *generator) driveBlocks() {
	g.rounds()
	g.passBlocks(word(1), "block")

	g.begin("block")
	for i := 0; len(g.suspensions) > 0 && i < g.f.Warps(); i++ {
		g.set(fieldOf[abi.Warp](g.function, g.warpAfter(firstWarp(), long(int64(i))), "Resume"), word(uint64(abi.Start)))
	}
	g.set(g.ctx("Alive"), word(uint64(g.f.Warps())))
	g.goTo(abi.Start)
}

// openBarrier counts the barrier's votes, unless a warp has yet to reach it.
func (g *generator) openBarrier() {
	behind := word(0)
	if g.takesTurns {
		behind = g.get(g.ctx("Turned"))
		g.set(g.ctx("Turning"), behind)
		g.set(g.ctx("Turned"), word(0))
	}
	if g.votes {
		g.when(g.test("eq", behind, 0), unknown, func() {
			g.set(g.ctx("Tally"), g.get(g.ctx("Votes")))
			g.set(g.ctx("Votes"), word(0))
		})
	}
}

// passBlocks moves on by some blocks of one row of the grid, and goes to label if any remain.
func (g *generator) passBlocks(count operand, label string) {
	g.jumpIf(g.test("eq", g.update(g.ctx("Remaining"), "sub", g.resize(count, i64)), 0), "done")
	for axis := range ir.SpecialKind(3) {
		index, carry := g.special(ir.BlockX+axis), g.newLabel()
		inRange := g.compare("icmp ult", g.update(index, "add", count), g.get(g.special(ir.GridDimX+axis)))
		g.branch(inRange, unknown, label, carry)
		g.begin(carry)
		g.set(index, word(0))
		count = word(1)
	}
	g.jump("done")
}

// beginStrip finds how many blocks are left side by side.
func (g *generator) beginStrip() {
	g.jump("strip")
	g.begin("strip")
	beside := g.binary("sub", g.get(g.special(ir.GridDimX)), g.get(g.special(ir.BlockX)))
	run := g.resize(g.lanewise("umin", g.get(g.ctx("Remaining")), long(int64(g.f.Strip))), i32)
	run = g.lanewise("umin", run, beside)
	g.set(g.ctx("Run"), run)
	g.set(g.ctx("Width"), g.with("mul", run, uint64(g.f.Shape.X)))
	g.set(g.ctx("Row"), word(0))
}

// driveTurningStrips runs strips of one row in rounds, with a frame for each warp.
func (g *generator) driveTurningStrips() {
	g.beginStrip()
	warps := g.with("udiv", g.with("add", g.get(g.ctx("Width")), uint64(g.plan.WarpSize-1)), uint64(g.plan.WarpSize))
	g.set(g.ctx("Alive"), warps)
	setResume := func(warp operand, resume uint32) {
		g.set(fieldOf[abi.Warp](g.function, g.warpAfter(firstWarp(), g.resize(warp, i64)), "Resume"), word(uint64(resume)))
	}
	g.repeat([]operand{word(0)}, func(warp []operand) ([]operand, operand) {
		setResume(warp[0], abi.Start)
		next := g.with("add", warp[0], 1)
		return []operand{next}, g.compare("icmp ult", next, warps)
	})
	setResume(warps, abi.Last)
	g.rounds()
	g.passBlocks(g.get(g.ctx("Run")), "strip")
}

// driveStrips runs each warp of each row of each strip to its end, all in one frame.
func (g *generator) driveStrips() {
	g.beginStrip()
	g.jump("row")

	g.begin("row")
	g.set(g.warpField("Index"), word(0))
	g.goTo(abi.Start)

	g.begin(nextWarp)
	covered := g.with("mul", g.update(g.warpField("Index"), "add", word(1)), uint64(g.plan.WarpSize))
	g.carryTo(resumeLabel(abi.Start))
	g.branch(g.compare("icmp ult", covered, g.get(g.ctx("Width"))), unknown, resumeLabel(abi.Start), "ended")

	g.begin("ended")
	g.jumpIf(g.isSet(g.get(g.ctx("Polling"))), "suspended")
	rows := uint64(g.f.Shape.Y * g.f.Shape.Z)
	g.branch(g.test("ult", g.update(g.ctx("Row"), "add", word(1)), rows), unknown, "row", "empty")
	g.begin("empty")
	g.passBlocks(g.get(g.ctx("Run")), "strip")
}

func (g *generator) checkpoint(v *ssa.Value) {
	g.when(g.isSet(g.loadAs("volatile", scalar(i32), g.getPointer(g.ctx("Stop")))), unlikely, func() {
		g.set(g.ctx("Site"), siteOf(v.At))
		g.set(g.ctx("Lanes"), g.resize(g.use(v.Mask), i64))
		g.noteRunning()
		g.exit(abi.Stopped)
		g.begin(g.newLabel())
	})
}
