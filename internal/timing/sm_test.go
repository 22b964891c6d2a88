package timing_test

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/sm"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Each test here moves one mechanism of an SM, and compares the cycles with what theory says.

const exact = 0.04 // the loops round the code cost a little

// oneSM returns a rig with a single SM, which is quick to make.
func oneSM(t *testing.T, settings ...string) *rig {
	return newRig(t, "v100", append([]string{"sm.count=1"}, settings...)...)
}

// independent times eight instructions that do not depend on one another, and returns the cycles of one.
func (r *rig) independent(threads uint32, instruction string) float64 {
	return r.cycles(loop{
		kernel: kernel{threads: threads}, unroll: 64, body: each(8, instruction),
		setup: each(8, "add.u32 %r#, %t, #; cvt.rn.f32.u32 %f#, %r#; cvt.rn.f64.u32 %x#, %r#;"),
		use:   each(8, "st.global.f32 [%out+8], %f#; st.global.f64 [%out+16], %x#; st.global.u32 [%out+24], %r#;"),
	}) / 8
}

func TestPipelinesHaveLatencyAndInterval(t *testing.T) {
	for unit, instruction := range map[string]string{
		"int": "shr.u32 %r#, %r#, %t;", "fp32": "add.f32 %f#, %f#, %f#;", "fp64": "add.f64 %x#, %x#, %x#;",
		"sfu": "ex2.approx.ftz.f32 %f#, %f#;", "fp16": "add.f16x2 %r#, %r#, %r#;",
	} {
		r := oneSM(t, "pipeline."+unit+".interval=12", "pipeline."+unit+".latency=8")
		near(t, unit+" interval", r.independent(32, instruction), 12, exact)
		near(t, unit+" interval, two warps in each partition", r.independent(256, instruction), 24, exact)
		r = oneSM(t, "pipeline."+unit+".latency=160") // the scoreboard lets eight overlap
		near(t, unit+" latency", r.independent(32, instruction), 160/8, exact)
	}
}

func TestPartitionsIssueOnceACycle(t *testing.T) {
	const mixed = "shr.u32 %r#, %r#, %t; add.f32 %f#, %f#, %f#;"
	near(t, "4 partitions", oneSM(t).independent(512, mixed), 2*16/4, 0.06)
	near(t, "2 partitions", oneSM(t, "sm.partitions=2").independent(512, mixed), 2*16/2, exact)
}

func TestOperandsQueueAtRegisterBanks(t *testing.T) {
	l := loop{
		unroll: 16, trips: 16, body: each(8, "fma.rn.f32 %f#, %f20, %f21, %f#;"),
		setup: "cvt.rn.f32.u32 %f20, %t; cvt.rn.f32.u32 %f21, %g;", use: each(8, "st.global.f32 [%out+8], %f#;"),
	}
	near(t, "two banks of two ports", oneSM(t).cycles(l)/8, 2, exact)
	r := oneSM(t, "issue.register_banks=1", "issue.bank_ports=1")
	near(t, "one bank of one port", r.cycles(l)/8, 3, exact)
	if r.kernels[0].Stalls["register_bank"] == 0 {
		t.Error("no stall is blamed on the banks")
	}
}

func TestTensorRateFollowsTheModel(t *testing.T) {
	const mma = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f1#, %f2#, %f3#, %f4#}, {%t, %t, %t, %t}, {%t, %t}, {%f1#, %f2#, %f3#, %f4#};"
	for _, name := range gpu.Names() {
		r := newRig(t, name, "sm.count=1")
		got := r.cycles(loop{body: each(4, mma), unroll: 32, use: each(4, "st.global.f32 [%out+8], %f1#;")}) / 4
		near(t, name+" mma", got, 16*8*16/float64(r.GPU().Pipeline.Tensor.FMAPerCycle), 0.06)
	}
}

// youngestFirst is the scheduler of docs/timing-extending.md.
type youngestFirst struct{}

func (youngestFirst) Pick(p *sm.Partition, eligible uint64) int {
	youngest := bits.TrailingZeros64(eligible)
	for rest := eligible; rest != 0; rest &= rest - 1 {
		if place := bits.TrailingZeros64(rest); p.Age(place) > p.Age(youngest) {
			youngest = place
		}
	}
	return youngest
}

func init() {
	sm.Schedulers["youngest"] = func(*gpu.Model) sm.Scheduler { return youngestFirst{} }
}

// Four warps that could each fill a partition end one after another, together, or two by two.
func TestSchedulersOrderWarps(t *testing.T) {
	code := each(8, "cvt.rn.f32.u32 %f#, %t;") + "bar.sync 0; mov.u32 %begin, %clock;" + strings.Repeat(each(8, "add.f32 %f#, %f#, %f#;"), 64) +
		"mov.u32 %end, %clock; shr.u32 %r0, %t, 5; mad.wide.u32 %d0, %r0, 8, %out; st.global.v2.u32 [%d0], {%begin, %end};" +
		each(8, "st.global.f32 [%out+64], %f#;")
	for scheduler, quarters := range map[string][4]float64{
		"gto": {1, 2, 3, 4}, "lrr": {4, 4, 4, 4}, "two_level": {2, 2, 4, 4}, "youngest": {4, 3, 2, 1},
	} {
		r := oneSM(t, "sm.partitions=1", "issue.scheduler="+scheduler, "issue.active_warps=2", "instruction_cache.perfect=true",
			"pipeline.fp32.interval=1")
		r.run(kernel{code: code, threads: 128})
		start := min(r.result(0), r.result(2), r.result(4), r.result(6))
		var ends []float64
		for w := range quarters {
			ends = append(ends, float64(r.result(2*w+1)-start))
		}
		if scheduler == "gto" || scheduler == "two_level" { // who is first depends on who left the barrier first
			slices.Sort(ends)
		}
		for w, want := range quarters {
			near(t, fmt.Sprint(scheduler, " warp ", w), ends[w], want*512, 0.08)
		}
	}
}

func TestDivergentWaysRunInTurn(t *testing.T) {
	way := strings.Repeat(fma32, 200)
	cycles := func(lanes int) (float64, *stats.Kernel) {
		r := oneSM(t)
		return r.cycles(loop{
			setup: fmt.Sprintf("setp.lt.u32 %%p0, %%t, %d;", lanes), unroll: 1, use: "st.global.f32 [%out+8], %f0;",
			body: "@%p0 bra ELSE;" + way + "bra DONE; ELSE:" + way + "DONE:",
		}), r.kernels[0]
	}
	together, k := cycles(32)
	near(t, "one way", together, 800, exact)
	apart, divergent := cycles(16)
	near(t, "both ways", apart, 1600, exact)
	if k.Counters[stats.DivergentBranches] != 0 || divergent.Counters[stats.DivergentBranches] != 8 {
		t.Errorf("%d and %d divergent branches, want 0 and 8", k.Counters[stats.DivergentBranches], divergent.Counters[stats.DivergentBranches])
	}
	near(t, "active lanes, in percent", 100*divergent.Rates["active_lanes"], 50, exact)
}

func TestBarrierWaitsForTheSlowestWarp(t *testing.T) {
	// Two warps work in turn. Without barriers their work overlaps.
	body := func(barrier string) string {
		work := strings.Repeat(fma32, 100)
		return "@%p0 bra A;" + work + "A:" + barrier + "@!%p0 bra B;" + work + "B:" + barrier
	}
	l := loop{kernel: kernel{threads: 64}, setup: "setp.lt.u32 %p0, %t, 32;", unroll: 1, trips: 8, use: "st.global.f32 [%out+8], %f0;"}
	l.body = body("")
	near(t, "no barriers", oneSM(t).cycles(l), 400, 0.08)
	l.body = body("bar.sync 0;")
	near(t, "barriers", oneSM(t, "issue.barrier_latency=100").cycles(l), 2*(400+100), exact)
}

func TestSharedMemoryBanks(t *testing.T) {
	for _, c := range []struct {
		instruction    string
		stride, cycles int
	}{
		{"ld.volatile.shared.u32 %r1, [%r0];", 0, 1}, {"ld.volatile.shared.u32 %r1, [%r0];", 4, 1},
		{"ld.volatile.shared.u32 %r1, [%r0];", 8, 2}, {"ld.volatile.shared.u32 %r1, [%r0];", 128, 32},
		{"ld.volatile.shared.u32 %r1, [%r0];", 132, 1}, {"ld.volatile.shared.u8 %r1, [%r0];", 1, 1},
		{"st.shared.u64 [%r0], %out;", 8, 2}, {"st.shared.u64 [%r0], %out;", 0, 1},
		{"st.shared.v2.u64 [%r0], {%out, %out};", 16, 4}, {"st.shared.v2.u64 [%r0], {%out, %out};", 32, 8},
		{"red.shared.add.u32 [%r0], 1;", 4, 2}, {"red.shared.add.u32 [%r0], 1;", 0, 64},
	} {
		const warps = 8
		r := oneSM(t)
		got := r.cycles(loop{
			kernel: kernel{threads: 32 * warps}, body: c.instruction, trips: 16,
			setup: fmt.Sprintf("and.b32 %%r0, %%t, 31; mad.lo.u32 %%r0, %%r0, %d, %%s;", c.stride),
		})
		near(t, fmt.Sprint(c.instruction, " stride ", c.stride), got/warps, float64(c.cycles), exact)
		if count := &r.kernels[0].Counters; count[stats.SharedCycles] != int64(c.cycles)*count[stats.SharedRequests] {
			t.Errorf("%s: %d cycles for %d requests", c.instruction, count[stats.SharedCycles], count[stats.SharedRequests])
		}
	}
}

func TestAKernelEndsAfterItsSharedMemoryAccesses(t *testing.T) {
	const warps, each, lanes, interval = 8, 4, 32, 2
	r := oneSM(t)
	k := r.run(kernel{threads: warps * lanes, code: strings.Repeat("red.shared.add.u32 [%s], 1;", each)})
	if running := k.Cycles - r.GPU().Cycles(int64(r.GPU().Launch.SetupNS)); running < warps*each*lanes*interval {
		t.Errorf("%d atomics on one word end in %d cycles", warps*each*lanes, running)
	}
}

func TestConstantCache(t *testing.T) {
	read := func(setup string) float64 {
		return oneSM(t).cycles(loop{
			setup: "mov.u64 %d1, table; mov.u32 %r0, 0;" + setup, use: "st.global.u32 [%out+8], %r0;",
			body: "ld.const.u32 %r0, [%d1]; mad.wide.u32 %d1, %r0, 4, %d1;",
		})
	}
	near(t, "one address", read(""), 27+4, exact)
	near(t, "32 addresses", read("mad.wide.u32 %d1, %t, 4, %d1;"), 27+4+31*4, exact)

	// 16 KiB in turn do not fit in 2 KiB, and come from the next level.
	r := oneSM(t)
	near(t, "misses", r.cycles(loop{
		setup: "mov.u64 %d1, table; mov.u32 %r0, 0;", unroll: 1, trips: 2, use: "st.global.u32 [%out+8], %r0;",
		body: each(128, "ld.const.u32 %r0, [%d1+#*128]; mad.wide.u32 %d1, %r0, 4, %d1;"),
	})/128, 27+60+4, exact)
}

func TestInstructionCache(t *testing.T) {
	const lines = 64
	l := loop{body: fma32, unroll: 8 * lines, use: "st.global.f32 [%out+8], %f0;"}
	near(t, "code that fits", oneSM(t).cycles(l), 4, exact)
	// Every line of eight instructions comes from the L2, unless it is prefetched.
	r := oneSM(t, "instruction_cache.size=2KiB", "instruction_cache.prefetch=0")
	trip := r.l2Latency() - float64(r.GPU().L1.Latency)
	near(t, "code that does not", 8*r.cycles(l), trip+7*4, exact)
	near(t, "prefetched code", oneSM(t, "instruction_cache.size=4KiB").cycles(l), 4, 0.12)
}

func TestFenceWaitsForStores(t *testing.T) {
	r := oneSM(t)
	trip := r.l2Latency() - float64(r.GPU().L1.Latency)
	fence := func(code string) float64 { return r.cycles(loop{body: code, unroll: 16}) }
	near(t, "a block's fence", fence("membar.cta;"), 27, exact)
	near(t, "a device's fence", fence("membar.gl;"), 180, exact)
	near(t, "and after a store", fence("st.global.u32 [%out+8], %t; membar.gl;"), trip+180, exact)
}

func TestSleepAndClocksAreSimulated(t *testing.T) {
	r := oneSM(t)
	near(t, "cycles of a microsecond", r.cycles(loop{body: "nanosleep.u32 1000;", unroll: 4}), 1530, 0.01)
	r.run(kernel{code: `mov.u64 %d0, %globaltimer; nanosleep.u32 50000; mov.u64 %d1, %globaltimer;
		sub.u64 %d1, %d1, %d0; st.global.u64 [%out], %d1;`})
	near(t, "nanoseconds", float64(r.result(0)), 50000, 0.001)
}

func TestAsynchronousCopiesOverlapWork(t *testing.T) {
	const (
		copying = "cp.async.cg.shared.global [%s+16], [%mem], 16;"
		spin    = "{ WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [%s], %r0; @!%p1 bra WAIT; } xor.b32 %r0, %r0, 1;"
	)
	r := oneSM(t)
	latency, work := r.l2Latency(), strings.Repeat(fma32, 25)
	cycles := func(body string) float64 {
		return r.cycles(loop{
			kernel: kernel{mem: r.buffer(4096).Addr, threads: 1}, body: body, unroll: 8, use: "st.global.f32 [%out+8], %f0;",
			setup: "mbarrier.init.shared.b64 [%s], 1; mov.u32 %r0, 0;",
		})
	}
	near(t, "waiting for each", cycles(copying+"cp.async.wait_all;"), latency, exact)
	near(t, "with work meanwhile", cycles(copying+"cp.async.commit_group;"+work+"cp.async.wait_group 0;"), latency, exact)
	near(t, "with two in flight", cycles(copying+"cp.async.commit_group; cp.async.wait_group 1;"), latency/2, 0.15)
	near(t, "through an mbarrier", cycles(copying+"cp.async.mbarrier.arrive.noinc.shared.b64 [%s];"+spin), latency, 0.08)
	bulk := func(bytes int) float64 {
		return cycles(fmt.Sprintf(`mbarrier.arrive.expect_tx.shared.b64 _, [%%s], %[1]d;
			cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%%s+128], [%%mem], %[1]d, [%%s];`, bytes) + spin)
	}
	if small, large := bulk(16), bulk(4096); small < latency || large < small+4096/64 {
		t.Errorf("bulk copies take %.0f and %.0f cycles, where a trip is %.0f and the crossbar moves 64 bytes a cycle", small, large, latency)
	}
}

func TestClustersSpanSMs(t *testing.T) {
	r := newRig(t, "h100", "sm.count=2")
	pair := kernel{blocks: 2, cluster: 2}
	near(t, "remote shared memory", r.cycles(loop{
		kernel: pair, body: "ld.shared::cluster.u32 %r0, [%r0];", use: "st.global.u32 [%out+8], %r0; barrier.cluster.arrive; barrier.cluster.wait;",
		setup: `xor.b32 %r1, %b, 1; mapa.shared::cluster.u32 %r0, %s, %r1; st.shared::cluster.u32 [%r0], %r0;
			barrier.cluster.arrive; barrier.cluster.wait;`,
	}), 27+180, exact)

	// Block 0 leaves the barrier a crossing after block 1 has slept.
	pair.code = `mov.u32 %begin, %clock; mul.lo.u32 %r0, %b, 10000; nanosleep.u32 %r0; barrier.cluster.arrive; barrier.cluster.wait;
		mov.u32 %end, %clock; sub.u32 %end, %end, %begin; mad.wide.u32 %d0, %b, 4, %out; st.global.u32 [%d0], %end;`
	r.run(pair)
	near(t, "the wait for the other block", float64(r.result(0)), 19800+180, 0.005)
}

func TestResourcesLimitOccupancy(t *testing.T) {
	// A block sleeps for 10 microseconds, so the cycles count the waves.
	const nap = "nanosleep.u32 10000;"
	hungry := each(70, "ld.volatile.global.f32 %f#, [%out];") + nap + each(70, "st.volatile.global.f32 [%out], %f#;")
	for _, c := range []struct {
		kernel
		limit  string
		blocks int
	}{
		{kernel{code: nap, threads: 512}, "threads", 4},
		{kernel{code: nap, threads: 32}, "blocks", 32},
		{kernel{code: nap, threads: 32, shared: 40 << 10}, "shared_memory", 2},
		{kernel{code: hungry, threads: 256}, "registers", 3},
	} {
		r := oneSM(t)
		c.kernel.blocks = uint32(3 * c.blocks)
		k := r.run(c.kernel)
		if k.Occupancy.Limit != c.limit || k.Occupancy.BlocksPerSM != c.blocks {
			t.Errorf("got %+v, want %d blocks by %s", k.Occupancy, c.blocks, c.limit)
		}
		if waves := int(r.busy(k) / 15300); waves != 3 {
			t.Errorf("%s: %d waves, want 3", c.limit, waves)
		}
		near(t, c.limit+" achieved occupancy, in percent", 100*k.Occupancy.Achieved, 100*k.Occupancy.Theoretical, exact)
	}
}
