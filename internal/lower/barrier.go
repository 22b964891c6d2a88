package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

var synchronizationInstructions = table{
	"bar":      (*context).barrier,
	"barrier":  (*context).barrier,
	"membar":   func(c *context) { c.fence(ir.Sequential) },
	"fence":    func(c *context) { c.fence(ir.AcquireRelease) },
	"atom":     (*context).atom,
	"red":      (*context).red,
	"multimem": (*context).multimem,
	"mbarrier": (*context).mbarrier,
}

func (c *context) barrier() {
	c.take("aligned")
	switch c.takeAny("warp", "cluster", "cta") {
	case "warp":
		c.need("sync")
		c.Emit(ir.Instr{Op: ir.WarpSync, Args: []ir.Value{c.read(0, ptx.B32)}})
		return
	case "cluster":
		c.clusterBarrier()
		return
	}
	switch c.need("sync", "arrive", "red") {
	case "sync":
		id, threads := c.barrierOperands(0, c.operandCount())
		c.synchronize(id, threads, nil, nil)
	case "arrive":
		id, threads := c.barrierOperands(0, 2)
		c.Op(ir.BarrierArrive, id, threads, c.truth(false))
	default:
		c.barrierReduction()
	}
}

// barrierOperands reads a barrier's number from operand i, and its thread count, if that comes before operand end.
func (c *context) barrierOperands(i, end int) (id, threads ir.Value) {
	id, threads = c.read(i, ptx.U32), c.b32(0)
	if n, known := c.Func.ConstOf(id); known && n >= ir.ClusterBarrier {
		c.fail("there is no barrier %d", n)
	}
	if i+1 < end {
		threads = c.read(i+1, ptx.U32)
	}
	return c.with(ir.And, id, ir.ClusterBarrier-1), threads
}

// synchronize arrives and waits. Given a vote, it puts the number of true ones in count.
func (c *context) synchronize(id, threads ir.Value, vote, count []ir.Value) {
	if c.isConst(id, 0) && c.isConst(threads, 0) {
		c.Emit(ir.Instr{Op: ir.Barrier, Args: vote, Dst: count})
		return
	}
	if vote == nil {
		vote = []ir.Value{c.truth(false)}
	}
	c.Emit(ir.Instr{Op: ir.BarrierWait, Args: []ir.Value{id, c.Op(ir.BarrierArrive, id, threads, vote[0])}, Dst: count})
}

func (c *context) barrierReduction() {
	last := c.operandCount() - 1
	mode, vote, count := c.need("popc", "and", "or"), c.read(last, ptx.Pred), c.Register(ir.B32)
	if mode == "and" {
		vote = c.Not(vote)
	}
	id, threads := c.barrierOperands(1, last)
	c.synchronize(id, threads, []ir.Value{vote}, []ir.Value{count})
	switch mode {
	case "popc":
		c.write(0, c.takeType(ptx.U32), count)
	case "and":
		c.write(0, c.takeType(ptx.Pred), c.with(ir.Eq, count, 0))
	default:
		c.write(0, c.takeType(ptx.Pred), c.with(ir.Ne, count, 0))
	}
}

// clusterBarrier leaves the ticket to joinClusterTickets.
func (c *context) clusterBarrier() {
	id := c.b32(ir.ClusterBarrier)
	if c.need("arrive", "wait") == "arrive" {
		c.takeAny("release", "relaxed")
		c.Op(ir.BarrierArrive, id, c.b32(0), c.truth(false))
		return
	}
	c.take("acquire")
	c.Emit(ir.Instr{Op: ir.BarrierWait, Args: []ir.Value{id, c.b32(0)}})
}

// joinClusterTickets gives the cluster's barrier one ticket register in a flattened kernel, since a thread may arrive
// in one function and wait in another.
func joinClusterTickets(f *ir.Func) {
	ticket := ir.NewBuilder(f).Register(ir.B32)
	for in := range f.Instrs() {
		if in.Op != ir.BarrierArrive && in.Op != ir.BarrierWait {
			continue
		}
		switch id, _ := f.ConstOf(in.Args[0]); {
		case id != ir.ClusterBarrier:
		case in.Op == ir.BarrierArrive:
			in.Dst = []ir.Value{ticket}
		default:
			in.Args = []ir.Value{in.Args[0], ticket}
		}
	}
}

func (c *context) fence(order ir.Order) {
	proxy := c.take("proxy")
	c.takeAny("mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster")
	scope := ir.DeviceScope
	if !proxy && !c.take("gl") {
		scope = scopes[c.need("cta", "cluster", "gpu", "sys")]
	}
	order, scope = c.takeOrdering(order, scope)
	if proxy { // every proxy sees the same memory here
		c.need("alias", "async", "async::generic", "tensormap::generic")
		c.takeSpace()
		c.ignoreOperands(0)
		return
	}
	c.Emit(ir.Instr{Op: ir.Fence, Mem: ir.Access{Order: order, Scope: scope}})
}
