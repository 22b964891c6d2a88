package timing_test

import (
	"bytes"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/fabric"
	"github.com/heddle-gpu/heddle/internal/timing/port"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const sleep = "nanosleep.u32 100000;"

// elapsed returns the simulated microseconds of commands that each get a stream of their own.
func (r *rig) elapsed(commands ...device.Command) float64 {
	begin := must(r.LegacyQueue().Record())
	for _, c := range commands {
		r.check(r.NewQueue(device.QueueOptions{Blocking: true}).Submit(c))
	}
	end := must(r.LegacyQueue().Record())
	r.check(end.Wait())
	from, _ := begin.Time()
	to, _ := end.Time()
	return float64(to-from) / float64(time.Microsecond)
}

func TestLaunchOverhead(t *testing.T) {
	r := oneSM(t, "launch.latency_ns=7000", "launch.setup_ns=3000", "instruction_cache.perfect=true")
	empty := r.command(kernel{})
	near(t, "microseconds between events", r.elapsed(empty), 10, 0.02)
	near(t, "the kernel's cycles", float64(r.kernels[0].Cycles), 3*1530, 0.01)
	for range 10 { // the way from the host overlaps the kernels before
		r.check(r.LegacyQueue().Submit(empty))
	}
	r.check(r.Synchronize())
	near(t, "cycles from one start to the next", float64(r.kernels[10].Start-r.kernels[1].Start)/9, 3*1530, 0.04)
}

func TestKernelsOfStreamsOverlap(t *testing.T) {
	both := func(k kernel, settings ...string) float64 {
		r := oneSM(t, settings...)
		return r.elapsed(r.command(k), r.command(k))
	}
	near(t, "with room for both", both(kernel{code: sleep}), 100, 0.06)
	near(t, "with room for one", both(kernel{code: sleep, blocks: 2, threads: 1024}), 200, 0.06)
	near(t, "one at a time", both(kernel{code: sleep}, "launch.concurrent_kernels=1"), 200, 0.06)
}

func TestCopyEngines(t *testing.T) {
	const size = 5 << 20
	const microseconds = size / 12500.0
	host := device.Place{Host: unsafe.Pointer(&make([]byte, size)[0])}
	copies := func(r *rig) (in, out device.Copy) {
		a := device.Place{Addr: r.buffer(size).Addr}
		return device.Copy{Dst: a, Src: host, Extent: device.Linear(size)}, device.Copy{Dst: host, Src: a, Extent: device.Linear(size)}
	}
	r := oneSM(t)
	in, out := copies(r)
	near(t, "one way", r.elapsed(in), microseconds, 0.02)
	near(t, "twice one way", r.elapsed(in, in), 2*microseconds, 0.02)
	near(t, "both ways, and a kernel", r.elapsed(in, out, r.command(kernel{code: sleep})), microseconds, 0.02)
	r = oneSM(t, "copy.engines=1")
	in, out = copies(r)
	near(t, "with one engine", r.elapsed(in, out), 2*microseconds, 0.02)
}

// The lock is contended within a warp, among the warps of a block and among blocks.
const locked = `
	SPIN: atom.acquire.gpu.global.cas.b32 %r0, [%mem], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;
	ld.volatile.global.u32 %r1, [%out]; add.u32 %r1, %r1, %g; st.volatile.global.u32 [%out], %r1;
	st.release.gpu.global.u32 [%mem], 0;`

// The youngest warp holds a lock in shared memory that all the others spin on, as fast as they can issue.
const starving = `
	setp.eq.u32 %p0, %t, 1023; @%p0 st.shared.u32 [%s], 0; bar.sync 0; @%p0 bra HOLDER;
	SPIN: ld.volatile.shared.u32 %r0, [%s]; ld.volatile.shared.u32 %r1, [%s]; ld.volatile.shared.u32 %r2, [%s];
	setp.eq.u32 %p1, %r0, 0; @%p1 bra SPIN;
	red.global.add.u32 [%out], %r0; ret;
	HOLDER: st.volatile.shared.u32 [%s], 3;`

func TestSpinningKernelsFinish(t *testing.T) {
	for _, scheduler := range []string{"gto", "lrr", "two_level"} {
		r := small(t, "issue.scheduler="+scheduler)
		if r.run(kernel{code: locked, mem: r.buffer(4).Addr, blocks: 3, threads: 64}); r.result(0) != 191*192/2 {
			t.Errorf("%s: the sum under a lock is %d", scheduler, r.result(0))
		}
		clear(r.out.Bytes())
		if r.run(kernel{code: starving, threads: 1024}); r.result(0) != 3*1023 {
			t.Errorf("%s: the waiting threads saw %d", scheduler, r.result(0))
		}
	}
}

// Lookups do not wait for room in the load/store pipeline's queue, and so can keep it full for the store that they await.
func TestSpinningOnASurfaceDoesNotShutOutAStore(t *testing.T) {
	const row = "and.b32 %r4, %t, 31; mul.wide.u32 %d0, %r4, 128; add.u64 %d0, %d0, %mem; mov.u32 %r5, 0;"
	holder := "nanosleep.u32 3000;" + each(4, "st.volatile.global.u32 [%out], #;") + "st.volatile.global.u32 [%d0+4096], 1; ret;"
	spinner := "SPIN:" + each(8, "suld.b.2d.cv.b32.trap {%r1#}, [%mem, {%r5, %r4}];") +
		each(8, "and.b32 %r10, %r10, %r1#;") + "setp.eq.u32 %p1, %r10, 0; @%p1 bra SPIN; ret;"
	for _, scheduler := range []string{"gto", "lrr", "two_level"} {
		for _, kernels := range [][]kernel{
			{{code: "setp.lt.u32 %p0, %t, 992; @%p0 bra SPIN;" + holder + spinner, threads: 1024}},
			{{code: spinner, threads: 1024}, {code: holder}},
		} {
			r := open(t, model("a100", "sm.count=1", "issue.scheduler="+scheduler), &timing.Options{MaxCycles: 200_000})
			mem := r.buffer(8192)
			surface := texture.Descriptor{Kind: texture.SurfaceKind, Image: texture.Image{
				Address: mem.Addr + 4096, Width: 32, Height: 32, Depth: 1, Layers: 1, Levels: 1, Format: texture.Format{Type: texture.U32, Channels: 1},
			}}
			surface.Image.Pack()
			copy(mem.Bytes(), surface.Bytes())
			var launches []device.Command
			for _, k := range kernels {
				k.code, k.mem = row+k.code, mem.Addr
				launches = append(launches, r.command(k))
			}
			if r.elapsed(launches...); len(r.notes) > 0 {
				t.Errorf("%s, with %d kernels: %s", scheduler, len(kernels), r.notes)
			}
		}
	}
}

func TestCyclesRepeatWhateverTheHostDoes(t *testing.T) {
	run := func(pause time.Duration) *rig {
		r := small(t)
		queues := []*device.Queue{r.NewQueue(device.QueueOptions{}), r.NewQueue(device.QueueOptions{}), r.NewQueue(device.QueueOptions{})}
		mem := r.buffer(1 << 20).Addr
		launch := r.command(kernel{mem: mem, blocks: 40, threads: 256, code: "mad.wide.u32 %d0, %g, 64, %mem; atom.global.add.u32 %r0, [%d0], %g;"})
		for i := range 9 {
			q := queues[i%3]
			r.check(errors.Join(q.Submit(launch), q.Submit(device.Callback{Func: func(error) { time.Sleep(pause) }})))
			time.Sleep(pause)
			if i == 4 {
				for done := false; !done; time.Sleep(pause / 16) {
					done = must(q.Done())
				}
			}
		}
		r.check(r.Synchronize())
		return r
	}
	quick, slow := run(0), run(2*time.Millisecond)
	if !reflect.DeepEqual(quick.kernels, slow.kernels) || len(quick.kernels) != 9 || quick.notes != nil || slow.notes != nil {
		t.Errorf("two runs differ, or are marked: %v, %v", quick.notes, slow.notes)
	}
}

const counting = `mov.u32 %r0, 0; LOOP: add.u32 %r0, %r0, 1; bar.sync 0; setp.lt.u32 %p0, %r0, 100; @%p0 bra LOOP;
	mad.wide.u32 %d0, %g, 4, %out; add.u32 %r0, %r0, %g; red.global.add.u32 [%d0], %r0;`

func TestLimitsAndSelectionKeepResultsRight(t *testing.T) {
	twice := func(options *timing.Options) *rig {
		r := open(t, model("v100", "sm.count=1"), options)
		r.run(kernel{code: counting, blocks: 64, threads: 128})
		r.run(kernel{code: counting, blocks: 64, threads: 128})
		return r
	}
	want := twice(nil).out.Bytes()
	for name, c := range map[string]struct {
		options timing.Options
		launch  int
		partial string
	}{
		"cycles":       {timing.Options{MaxCycles: 5000}, 1, "5000 cycles"},
		"instructions": {timing.Options{MaxInstructions: 30000}, 1, "30000 warp instructions"},
		"selection":    {timing.Options{Select: func(launch int, _ string) bool { return launch == 2 }}, 2, ""},
	} {
		r := twice(&c.options)
		if !bytes.Equal(r.out.Bytes(), want) {
			t.Errorf("%s: the results differ from an untimed run's", name)
		}
		k := r.kernels[0]
		if len(r.kernels) != 1 || k.Launch != c.launch || !strings.Contains(k.Partial, c.partial) || (len(r.notes) == 0) != (c.partial == "") {
			t.Errorf("%s: %d kernels, the first launch %d marked %q, and the notes %v", name, len(r.kernels), k.Launch, k.Partial, r.notes)
		}
		if limit := c.options.MaxCycles; limit != 0 && (k.Cycles < limit || k.Cycles > limit+128) {
			t.Errorf("it stopped after %d cycles", k.Cycles)
		}
	}
}

func TestFaultsEndTheLaunchAndResetRecovers(t *testing.T) {
	for kind, code := range map[simt.FaultKind]string{
		simt.IllegalAddress: "ld.global.u32 %r1, [%out]; setp.eq.u32 %p0, %g, 70; @%p0 st.global.u32 [%mem], %r1;" + sleep,
		simt.Deadlock:       "shr.u32 %r0, %t, 5; bar.sync %r0, 64;",
	} {
		r := small(t)
		err := r.LegacyQueue().Run(r.command(kernel{code: code, blocks: 4, threads: 64}))
		if fault, ok := errors.AsType[*simt.Fault](err); !ok || fault.Kind != kind || r.kernels[0].Partial == "" {
			t.Errorf("got %v, want %v", err, kind)
		}
		r.Reset()
		r.out = r.buffer(1 << 16)
		if r.run(kernel{code: counting, blocks: 20}); r.result(639) != 739 {
			t.Errorf("after a reset the result is %d", r.result(639))
		}
	}
}

func TestHaltSaysWhereWarpsAre(t *testing.T) {
	r := oneSM(t)
	r.check(r.LegacyQueue().Submit(r.command(kernel{code: "FOREVER: bra FOREVER;"})))
	for range 5 {
		must(r.LegacyQueue().Done())
	}
	if lines := r.System().Halt(); len(lines) != 1 || !strings.Contains(lines[0], "PTX line") {
		t.Errorf("got %q", lines)
	}
}

// Another simulator drives the clock, and stands in for all the memory or for what is behind the L2.
func TestExternalMemoryAndClock(t *testing.T) {
	const steps = 32
	cycles := func(delay int64, ownL2 bool) float64 {
		outside := new(port.External)
		r := open(t, model("v100", "sm.count=1", "instruction_cache.perfect=true"), &timing.Options{
			Manual: true, Memory: func(m *gpu.Model) (port.Port, error) {
				if ownL2 {
					return fabric.New(m, outside)
				}
				return outside, nil
			},
		})
		q := r.LegacyQueue()
		r.check(q.Submit(r.command(kernel{mem: r.ring(steps, 128), threads: 1, code: "mov.u64 %d0, %mem;" + each(steps, pointerStep)})))
		due := map[int64][]*port.Request{}
		for !must(q.Done()) {
			now := r.System().Tick(1)
			for request := outside.Pop(); request != nil; request = outside.Pop() {
				due[now+delay] = append(due[now+delay], request)
			}
			for _, request := range due[now] {
				outside.Complete(request)
			}
		}
		return r.busy(r.kernels[0]) / steps
	}
	near(t, "memory of 100 cycles", cycles(100, false), 30+100, exact)
	near(t, "of 300", cycles(300, false), 30+300, exact)
	near(t, "200 more behind the L2", cycles(300, true)-cycles(100, true), 200, exact)
}

func TestInstructionsAreThoseOfPTX(t *testing.T) {
	// The frame has 7 instructions. The 40 threads are two warps, of which the second does not pass the guards.
	k := oneSM(t).run(kernel{threads: 40, code: `setp.lt.u32 %p0, %t, 10; div.u32 %r0, %g, %t;
		@%p0 st.global.u32 [%out], %r0; @!%p0 bra END; cvta.to.global.u64 %d0, %out; END:`})
	if warps, threads := int64(2*(7+4)+1), int64(40*(7+2)+10+30+10); k.WarpInstructions != warps || k.ThreadInstructions != threads {
		t.Errorf("%d warp and %d thread instructions, want %d and %d", k.WarpInstructions, k.ThreadInstructions, warps, threads)
	}
}

func TestALongerRunAllocatesNoMore(t *testing.T) {
	r := small(t)
	allocations := func(blocks uint32) (uint64, *stats.Kernel) {
		launch := r.command(kernel{mem: r.buffer(4 << 20).Addr, blocks: blocks, threads: 256, code: `and.b32 %r1, %g, 1048575;
			mad.wide.u32 %d0, %r1, 4, %mem; ld.global.u32 %r0, [%d0]; st.shared.u32 [%s], %r0; bar.sync 0; st.global.u32 [%d0], %r0;`})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r.check(r.LegacyQueue().Run(launch))
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs, r.kernels[len(r.kernels)-1]
	}
	short, _ := allocations(1000)
	long, k := allocations(8000)
	if long > short || len(k.Samples) < 32 || len(k.Samples) > 64 {
		t.Errorf("%d allocations, then %d with %d samples", short, long, len(k.Samples))
	}
}
