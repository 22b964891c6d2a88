package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// perform writes an operation that is not pure.
func (g *generator) perform(v *ssa.Value) {
	switch v.Op {
	case ssa.Copy:
		g.record(v, g.use(v.Args[0]))
	case ssa.Put:
		g.store(g.use(v.Args[0]), g.atLane(g.slot(v), integerOf(v.Type), g.use(v.Args[1])))
	case ssa.Attempt:
		g.record(v, constant(scalar(i1), 1))
	case ssa.Gathered:
		g.record(v, g.load(g.kindOf(v), g.slot(v.Args[0])))
	case ssa.Result:
		g.record(v, g.results[v.Args[0]][v.Aux])
	case ir.Load, ir.Store, ir.Atomic:
		g.access(v, g.allLanes())
	case ir.Fence:
		g.fence(v.Instr.Mem)
	case ir.Shuffle:
		g.record(v, g.shuffleLanes(v))
	case ir.Match:
		g.record(v, g.match(v))
	case ir.Reduce:
		g.record(v, g.reduce(v))
	case ir.Transpose:
		g.record(v, g.transposeTile(v))
	case ir.Product:
		g.product(v)
	case ir.Barrier:
		g.barrier(v)
	case ir.BarrierArrive:
		g.arrive(v)
	case ir.BarrierWait:
		g.wait(v)
	case ir.Yield:
		g.yield(v)
	case ssa.Turn:
		g.turn(v)
	case ssa.InOrder:
		g.inOrder(v)
	case ssa.Checkpoint:
		g.checkpoint(v)
	case ir.Service:
		g.service(v)
	case ir.Trap:
		g.ask(abi.Trap, v, long(0), long(0))
	case ssa.Leave:
		g.handToHost(v.Args)
		g.ask(abi.Leave, v, long(0), long(0))
	case ssa.Evicting:
		g.record(v, g.isSet(g.get(g.ctx("Evicting"))))
	case ssa.Left:
		g.record(v, g.get(g.warpField("Left")))
	default:
		panic("llvm: cannot generate " + v.Op.String())
	}
}

// ask makes a request for the lanes of v, and ends the launch if it fails.
func (g *generator) ask(r abi.Request, v *ssa.Value, a, b operand) operand {
	g.noteRunning()
	answer := g.request(r, siteOf(v.At), g.use(v.Mask), a, b)
	g.jumpIf(g.test("eq", answer, 0), failed)
	return answer
}

func (g *generator) exchanged(i int) operand { return g.inExchange(g.area(i, 1)) }

// handToHost puts values in the exchange. A predicate goes as a B32 that is zero for false.
func (g *generator) handToHost(values []*ssa.Value) {
	g.shelved = shelved{}
	for i, v := range values {
		o := g.use(v)
		if o.kind.element == i1 {
			o = g.resize(o, i32)
		}
		g.store(g.splat(o), g.exchanged(i))
	}
}

func (g *generator) service(v *ssa.Value) {
	g.handToHost(v.Args)
	g.ask(abi.Serve, v, long(0), long(0))
	for i, dst := range v.Instr.Dst {
		t := g.f.Kernel.TypeOf(dst)
		result := g.load(g.perLane(integerOf(max(t, ir.B32))), g.exchanged(len(v.Args)+i))
		if t == ir.Pred {
			result = g.isSet(result)
		}
		g.results[v] = append(g.results[v], result)
	}
}

// fence orders memory among CPU threads. The threads of a block, and of a cluster, share one of those.
func (w *function) fence(mem ir.Access) {
	switch {
	case mem.Scope < ir.DeviceScope || mem.Space >= ir.Shared:
	case mem.Order == ir.Sequential:
		w.do("fence seq_cst")
	default:
		w.do("fence acq_rel")
	}
}
