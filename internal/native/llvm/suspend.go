package llvm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// A warp that suspends hands straight on to the next, which mostly resumes where this one did. So the code between two
// barriers is a plain loop over warps, and only the end of a round needs an indirect jump.

// yieldsPerTurn is how long a warp polls before the others run. A compare-and-swap loop seldom needs as many.
const yieldsPerTurn = 64

// maxOrigins is how many places to resume are worth testing for.
const maxOrigins = 2

// suspender is the part of a generator that passes from warp to warp.
type suspender struct {
	warp        operand // the address of the running warp's abi.Warp, here
	suspensions []*ssa.Value
	resumes     map[*ssa.Value]uint32 // the abi.Warp.Resume of each
	originsAt   [][]uint32            // by block: where a warp that gets there is likely to have resumed
	origins     []uint32              // likewise, here
	carried     map[string][]string   // by label: the operands of the phi that gives warp
	takesTurns  bool
	votes       bool
}

func newSuspender(f *ssa.Func) suspender {
	s := suspender{resumes: map[*ssa.Value]uint32{}, originsAt: make([][]uint32, len(f.Blocks)), carried: map[string][]string{}}
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Suspends() {
				s.resumes[v], s.suspensions = abi.FirstSite+uint32(len(s.suspensions)), append(s.suspensions, v)
			}
			s.takesTurns = s.takesTurns || v.Op == ssa.Turn
			s.votes = s.votes || v.Op == ir.Barrier && len(v.Args) > 0
		}
	}
	s.originsAt[0] = []uint32{abi.Start}
	for _, b := range slices.Concat(f.Blocks, f.Blocks) { // twice, to get round loops
		s.origins = s.originsAt[b.Index]
		for _, v := range b.Values {
			s.pass(v)
		}
		for _, next := range b.Succs {
			all := slices.Concat(s.originsAt[next.Index], s.origins)
			slices.Sort(all)
			all = slices.Compact(all)
			s.originsAt[next.Index] = all[max(len(all)-maxOrigins, 0):]
		}
	}
	return s
}

func (s *suspender) pass(v *ssa.Value) {
	if v.Op == ir.Barrier || v.Op == ir.BarrierWait || v.Op == ssa.Turn {
		s.origins = []uint32{s.resumes[v]}
	}
}

func resumeLabel(resume uint32) string { return "r" + strconv.Itoa(int(resume)) }

func warpAt(label string) operand { return operand{scalar(pointer), "%warp." + label} }

// carryTo notes that the branch which ends this block may go to a label that needs the running warp.
func (g *generator) carryTo(label string) {
	g.carried[label] = append(g.carried[label], fmt.Sprintf("[%s, %%%s]", g.warp.name, g.label))
}

// receive writes the phi that gives the running warp at a label.
func (g *generator) receive(label string) {
	g.warp = warpAt(label)
	g.do("%s = phi ptr %s", g.warp.name, strings.Join(g.carried[label], ", "))
}

func (g *generator) goTo(resume uint32) {
	g.carryTo(resumeLabel(resume))
	g.jump(resumeLabel(resume))
}

func (g *generator) warpField(name string) field { return fieldOf[abi.Warp](g.function, g.warp, name) }

func (g *generator) warpAfter(warp, n operand) operand {
	return g.define(scalar(pointer), "getelementptr %%Frame, %s, %s", warp, n)
}

// noteRunning tells helpers and the host which warp this is.
func (g *generator) noteRunning() { g.set(g.ctx("Running"), g.get(g.warpField("Index"))) }

// handOn ends the block by going to the next warp.
func (g *generator) handOn(origins []uint32) {
	g.warp = g.warpAfter(g.warp, long(1))
	resume := g.get(g.warpField("Resume"))
	for _, origin := range slices.Backward(origins) {
		rest := g.newLabel()
		g.carryTo(resumeLabel(origin))
		g.branch(g.test("eq", resume, uint64(origin)), usually, resumeLabel(origin), rest)
		g.begin(rest)
	}
	g.carryTo(nextWarp)
	g.jump(nextWarp)
}

// dispatch writes the way to any warp's place. After the last warp it goes to a label.
func (g *generator) dispatch(ended string) {
	g.warp = warpAt("pick")
	g.begin("skip")
	g.handOn(nil)

	g.begin(nextWarp)
	g.receive(nextWarp)
	g.carryTo("pick")
	g.branch(g.test("eq", g.get(g.warpField("Resume")), uint64(abi.Last)), unknown, ended, "pick")

	g.begin("pick")
	g.receive("pick")
	g.do("switch %s, label %%skip [", g.get(g.warpField("Resume")))
	for _, resume := range g.allResumes() {
		g.carryTo(resumeLabel(resume))
		g.do("i32 %d, label %%%s", resume, resumeLabel(resume))
	}
	g.do("]")
}

func (g *generator) allResumes() []uint32 {
	all := []uint32{abi.Start}
	for _, v := range g.suspensions {
		all = append(all, g.resumes[v])
	}
	return all
}

// resumptions writes where each way to a place meets the others.
func (g *generator) resumptions() {
	for _, resume := range g.allResumes() {
		label := resumeLabel(resume)
		g.begin(label)
		g.receive(label)
		if resume == abi.Start {
			g.jump(labelOf(g.f.Blocks[0]))
		} else {
			g.jump(label + ".on")
		}
	}
}

// suspend lets the other warps run. Once resumed, the warp passes up its turns while a field of the context is set.
func (g *generator) suspend(v *ssa.Value, while string) {
	resume := g.resumes[v]
	g.set(g.warpField("Resume"), word(uint64(resume)))
	g.set(g.warpField("Lanes"), g.resize(g.use(v.Mask), i64))
	g.handOn(g.origins)
	label := resumeLabel(resume)
	g.begin(label + ".on")
	if g.warp = warpAt(label); while != "" {
		g.branch(g.isSet(g.get(g.ctx(while))), unknown, label+".wait", label+".go")
		g.begin(label + ".wait")
		g.handOn([]uint32{resume})
		g.begin(label + ".go")
		g.warp = warpAt(label)
	}
	g.pass(v)
	g.forget(0)
}

// suspendIf runs suspend, which leaves the warp's address in another register, if cond holds.
func (g *generator) suspendIf(cond operand, suspend func()) {
	before := g.warp
	g.warp = g.either(cond, unlikely,
		func() []operand { suspend(); return []operand{g.warp} }, func() []operand { return []operand{before} })[0]
}

// join puts the running warp in one of the context's sets.
func (g *generator) join(set string) {
	g.update(g.ctx(set), "or", g.binary("shl", word(1), g.get(g.warpField("Index"))))
}

func (g *generator) finishWarp() {
	if g.f.Strip > 0 && !g.takesTurns {
		g.jump(nextWarp)
		return
	}
	if len(g.suspensions) > 0 {
		g.set(g.warpField("Resume"), word(uint64(abi.Idle)))
		g.update(g.ctx("Alive"), "sub", word(1))
	}
	g.handOn(g.origins)
}

func (g *generator) barrier(v *ssa.Value) {
	if len(v.Args) > 0 {
		g.update(g.ctx("Votes"), "add", g.use(v.Args[0]))
	}
	if g.takesTurns {
		g.suspend(v, "Turning")
	} else {
		g.suspend(v, "")
	}
	if v.Type != ir.Void {
		g.record(v, g.get(g.ctx("Tally")))
	}
}

func (g *generator) arrive(v *ssa.Value) {
	id, threads := g.firstActive(v, v.Args[0]), g.firstActive(v, v.Args[1])
	packed := g.binary("or", g.with("shl", g.resize(id, i64), 32), g.resize(threads, i64))
	g.record(v, g.resize(g.ask(abi.Arrive, v, packed, g.resize(g.use(v.Args[2]), i64)), i32))
}

func (g *generator) wait(v *ssa.Value) {
	g.set(g.warpField("Barrier"), g.firstActive(v, v.Args[0]))
	g.set(g.warpField("Ticket"), g.firstActive(v, v.Args[1]))
	g.join("Waiting")
	g.suspend(v, "")
	if v.Type != ir.Void {
		g.record(v, g.get(g.warpField("Votes")))
	}
}

func (g *generator) yield(v *ssa.Value) {
	turnIsOver := g.test("eq", g.with("and", g.update(g.ctx("Yields"), "add", word(1)), yieldsPerTurn-1), 0)
	g.suspendIf(turnIsOver, func() {
		g.set(g.warpField("Holding"), g.use(v.Args[0]))
		g.join("Polling")
		g.suspend(v, "")
	})
}

func (g *generator) turn(v *ssa.Value) {
	g.set(g.ctx("Turned"), word(1))
	g.suspend(v, "")
}

func (g *generator) inOrder(v *ssa.Value) {
	g.suspendIf(g.isSet(g.get(g.ctx("Turned"))), func() { g.suspend(v, "Turned") })
}
