package interp

import (
	"fmt"
	"slices"
	"testing"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// lockedCount gives each thread its place in the queue for a lock. Its holder polls too.
const lockedCount = `
		jump acquire
	acquire:
		%old = atomic.compareswap.global.4 %data, 0, 1
		%taken = ne %old, 0
		yield
		branch %taken, acquire, dawdle
	dawdle:
		%spins = add %spins, 1
		%more = ltu %spins, 70
		yield
		branch %more, dawdle, critical
	critical:
		%r = load.global.4 %data, offset=4
		%next = add %r, 1
		store.global.4 %data, %next, offset=4
		store.global.4.release.device %data, 0`

func TestALockPassesThroughEveryLane(t *testing.T) {
	inBothModes(t, func(t *testing.T, decode decoder) {
		f := parseKernel(t, lockedCount)
		l, p := newLaunch(f, 70), decode(f)
		l.Grid.X = 2
		mustFinish(t, begin(p, l, 0, 1), begin(p, l, 1, 2))
		slices.Sort(memoryOf(l).results[:140])
		wantResults(t, l, func(thread uint32) uint32 { return thread })
	})
}

func TestPollingLoops(t *testing.T) {
	runExamples(t, []example{
		{"retries of a compare-and-swap stay converged", 32, always(simt.AllLanes), `
			jump outer
		outer:
			%seen = load.shared.4 0
			jump retry
		retry:
			%expected = move %seen
			%next = add %expected, 1
			%seen = atomic.compareswap.shared.4 0, %expected, %next
			%failed = ne %seen, %expected
			yield
			branch %failed, retry, after
		after:
			%r = activemask
			%round = add %round, 1
			%more = ltu %round, 40
			branch %more, outer, done
		done:`},
		{"each thread waits for the next, in a loop of its own half", 70, func(t uint32) uint32 { return 69 - t }, `
			%first = eq %t, 0
			branch %first, clear, start
		clear:
			store.shared.4 0, 69
			jump start
		start:
			barrier
			%odd = and %t, 1
			%p = eq %odd, 0
			branch %p, even, odd
		even:
			%turn = load.shared.4.relaxed.block 0
			%p = ne %turn, %t
			yield
			branch %p, even, pass
		odd:
			%turn = load.shared.4.relaxed.block 0
			%p = ne %turn, %t
			yield
			branch %p, odd, pass
		pass:
			%r = sub 69, %turn
			%turn = sub %turn, 1
			store.shared.4.relaxed.block 0, %turn`},
	})
}

// In each of these, one lane reads the flag for the rest.
func TestAKernelWaitsForTheHost(t *testing.T) {
	for name, share := range map[string]string{"warp": "%r = shuffle %flag, 0, -1", "block": "%p = ne %flag, 0\n%r = barrier %p"} {
		t.Run(name, func(t *testing.T) {
			f := parseKernel(t, `
				jump loop
			loop:
				%lane = special.lane
				%leader = eq %lane, 0
				branch %leader, look, share
			look:
				%flag = load.global.4.acquire.system %data
				yield
				jump share
			share:
				`+share+`
				%unset = eq %r, 0
				branch %unset, loop, done
			done:`)
			l := newLaunch(f, 64)
			s := begin(New(f), l, 0, 1)
			if status, err := s.Resume(); status != simt.Polling || err != nil {
				t.Fatalf("status %d, error %v", status, err)
			}
			memoryOf(l).data[0] = 2
			mustFinish(t, s)
			if slices.Contains(memoryOf(l).results[:64], 0) {
				t.Errorf("not every thread saw the flag: %v", memoryOf(l).results[:64])
			}
		})
	}
}

func TestDeadlockSaysWhereTheWarpsAre(t *testing.T) {
	f := parseKernel(t, `
		%p = ltu %t, 72
		branch %p, most, rest
	most:
		%r = barrier true
		jump done
	rest:
		warpsync -1
		jump done
	done:`)
	s := begin(New(f), newLaunch(f, 96), 0, 1)
	if status, err := finish(t, s); status != simt.Blocked || err != nil {
		t.Fatalf("status %d, error %v", status, err)
	}
	barrier, sync := ir.Point{Block: 1}, ir.Point{Block: 2}
	want := []simt.Position{
		{Warp: 0, Lanes: simt.AllLanes, At: barrier}, {Warp: 1, Lanes: simt.AllLanes, At: barrier},
		{Warp: 2, Lanes: 0xff, At: barrier}, {Warp: 2, Lanes: 0xffffff00, At: sync},
	}
	if got := s.Where(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

type serviceFunc func(*simt.Call) error

func (f serviceFunc) Serve(c *simt.Call) error { return f(c) }

func TestStopEndsAnEndlessLoop(t *testing.T) {
	inBothModes(t, func(t *testing.T, decode decoder) {
		f := parseKernel(t, "%r:b32 = service \"stop\"\njump loop\nloop:\nbranch true, loop, done\ndone:")
		l := newLaunch(f, 32)
		l.Services = serviceFunc(func(*simt.Call) error { l.Stop.Store(1); return nil })
		s := begin(decode(f), l, 0, 1)
		want := []simt.Position{{Lanes: simt.AllLanes, At: ir.Point{Block: 1}}}
		if status, err := s.Resume(); status != simt.Stopped || err != nil || !slices.Equal(s.Where(), want) {
			t.Errorf("status %d, error %v, at %v", status, err, s.Where())
		}
	})
}

func TestStopEndsALoopThatLeavesTheRoutinesInEachPass(t *testing.T) {
	inBothModes(t, func(t *testing.T, decode decoder) {
		f := parseKernel(t, "%n = move 0\njump loop\nloop:\n%n = add %n, 1\n%r:b32 = service \"stop\"\n%more = ltu %n, 1000\nbranch %more, loop, done\ndone:")
		l := newLaunch(f, 32)
		l.Services = serviceFunc(func(*simt.Call) error { l.Stop.Store(1); return nil })
		s := begin(decode(f), l, 0, 1)
		if status, err := s.Resume(); status != simt.Stopped || err != nil || len(s.Where()) != 1 || s.Where()[0].At.Block != 1 {
			t.Errorf("status %d, error %v, at %v", status, err, s.Where())
		}
	})
}

func TestServicesSeeTheRunningLanes(t *testing.T) {
	f := parseKernel(t, `
		%r = move 5
		%p = ltu %t, 40
		branch %p, call, done
	call:
		%r, %wide:b64 = service "sum" %t, %p, %data
		%high = shru %wide, 32
		%low = trunc %high
		%r = add %r, %low
		jump done
	done:`)
	l := newLaunch(f, 64)
	var calls []string
	l.Services = serviceFunc(func(c *simt.Call) error {
		calls = append(calls, fmt.Sprintf("%s %d %x", c.Instr.Name, c.Warp, c.Mask))
		c.Results[0] = perLane(func(lane int) uint64 { return c.Args[0][lane] + c.Args[1][lane] })
		c.Results[1] = c.Args[2]
		return nil
	})
	mustFinish(t, begin(New(f), l, 0, 1))
	wantResults(t, l, func(t uint32) uint32 { return choose(t < 40, t+1+dataAddress>>32, 5) })
	if !slices.Equal(calls, []string{"sum 0 ffffffff", "sum 1 ff"}) {
		t.Errorf("calls: %v", calls)
	}
}

func TestBlocksOfAClusterShareMemory(t *testing.T) {
	inBothModes(t, func(t *testing.T, decode decoder) {
		f := parseKernel(t, `
			%rank = special.blockx
			%leaves = eq %rank, 2
			branch %leaves, done, swap
		swap:
			%value = add %rank, 10
			store.shared.4 8, %value
			%ticket = barrierarrive 16, 0, false
			barrierwait 16, %ticket
			%other = sub 2, %rank
			%other = shl %other, 24
			%r = load.shared.4 %other, offset=8
			jump done
		done:`)
		l, p := newLaunch(f, 40), decode(f)
		l.Grid.X, l.Cluster.X = 3, 3
		a, b, c := begin(p, l, 0, 1), begin(p, l, 1, 2), begin(p, l, 2, 3)
		simt.JoinCluster([]*simt.Block{a.Block(), b.Block(), c.Block()})
		mustFinish(t, a, b, c)
		wantResults(t, l, func(t uint32) uint32 { return [...]uint32{11, 10, 0}[t/40] })
	})
}

func TestASlotIsReusedAcrossShapes(t *testing.T) {
	f := parseKernel(t, `
		%y = special.thready
		%z = special.threadz
		%by = special.blocky
		%nx = special.blockdimx
		%ny = special.blockdimy
		%n = mul %z, %ny
		%n = add %n, %y
		%n = mul %n, %nx
		%t = add %n, %t
		%parameter = load.param.2 2
		%r = add %parameter, %by
		%r = add %r, %t`)
	s := New(f).Slot()
	for i, shape := range []simt.Dim3{row(3), {X: 5, Y: 3, Z: 7}, {X: 2, Y: 20, Z: 1}, {X: 16, Y: 8, Z: 8}} {
		l := newLaunch(f, 0)
		l.Block, l.Grid.Y, l.Params[2], l.Params[4] = shape, 9, byte(i), 0xff
		s.Begin(l, 6, 7)
		mustFinish(t, s)
		for n, got := range memoryOf(l).results[:shape.Count()] {
			if got != uint32(i+6+n) {
				t.Fatalf("in a block of %v, thread %d gives %d", shape, n, got)
			}
		}
	}
}

func TestGlobalAtomicsHoldAcrossGoroutines(t *testing.T) {
	f := parseKernel(t, `
		jump loop
	loop:
		atomic.add.global.4 %data, 1
		atomic.fadd.generic.8 %data, 1.0:b64, offset=8
		%r = add %r, 1
		%more = ltu %r, 200
		branch %more, loop, done
	done:`)
	l := newLaunch(f, 64)
	runInParallel(t, New(f), l, 4)
	if data := memoryOf(l).data; data[0] != 51200 || formats[ir.B64].decode(uint64(data[3])<<32) != 51200 {
		t.Errorf("the sums are %#x", data[:4])
	}
}
