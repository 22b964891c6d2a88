package device

import (
	"errors"
	"runtime"
	"sync"
	"testing"
)

func isDone(q *Queue) bool { return must(q.Done()) }

func TestAQueueRunsInOrderAndLater(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		addr, word := r.words(1)
		release := hold(r.queue)
		check(r.queue.Submit(WriteValue{Addr: addr, Size: 4, Value: 1}))
		check(r.queue.Submit(r.launch("append", 1, 1, addr, 2)))
		check(r.queue.Submit(Callback{func(error) { word[0].Store(word[0].Load()*10 + 3) }}))
		check(r.queue.Submit(r.launch("append", 1, 1, addr, 4)))
		if isDone(r.queue) || word[0].Load() != 0 {
			t.Fatal("a held queue ran")
		}
		release()
		check(r.queue.Wait())
		r.wantWord("the order", &word[0], 1234)
	})
}

func TestLegacyOrdering(t *testing.T) {
	r := newRig(t, Options{Engine: Interp})
	addr, word := r.words(1)
	before, after := r.NewQueue(QueueOptions{Blocking: true}), r.NewQueue(QueueOptions{Blocking: true})
	release := hold(before)
	check(before.Submit(r.launch("append", 1, 1, addr, 3)))
	if isDone(r.LegacyQueue()) {
		t.Error("the legacy queue is done while a blocking queue is not")
	}
	check(after.Run(r.launch("append", 1, 1, addr, 1))) // blocking queues do not wait for each other
	check(r.LegacyQueue().Submit(r.launch("append", 1, 1, addr, 4)))
	check(after.Submit(r.launch("append", 1, 1, addr, 5)))
	check(r.queue.Run(r.launch("append", 1, 1, addr, 2))) // and this one waits for none
	release()
	check(after.Wait())
	r.wantWord("the order", &word[0], 12345)

	defer hold(r.queue)()
	check(r.LegacyQueue().Run(r.launch("nothing", 1, 1)))
}

func TestEventsOrderQueuesAndDevices(t *testing.T) {
	r := newRig(t, Options{Engine: Interp, Devices: 2})
	addr, word := r.words(1)
	other := r.system.Devices()[1].NewQueue(QueueOptions{})
	release := hold(other)
	check(other.Submit(WriteValue{Addr: addr, Size: 4, Value: 1}))
	first := must(other.Record())
	check(r.queue.Submit(Wait{first}))
	check(r.queue.Submit(r.launch("append", 1, 1, addr, 2)))
	last := must(r.queue.Record())
	if _, happened := last.Time(); happened {
		t.Error("an event happened before its turn")
	}
	r.wantError("recording twice", r.queue.Submit(Record{last}), ErrInvalidValue)
	r.wantError("completing a record", last.Complete(nil), ErrInvalidValue)
	release()
	check(last.Wait())
	r.wantWord("the order", &word[0], 12)
	began, _ := first.Time()
	if ended, ok := last.Time(); !ok || ended <= began {
		t.Errorf("the events are at %v and %v", began, ended)
	}
}

func TestALongChainOfEvents(t *testing.T) {
	r := newRig(t, Options{})
	first := r.system.NewEvent()
	last := first
	for range 5000 {
		q := r.NewQueue(QueueOptions{})
		check(q.Submit(Wait{last}))
		last = must(q.Record())
		q.Close()
	}
	check(first.Complete(nil))
	if !must(last.Done()) {
		t.Error("the end of the chain has not happened")
	}
}

func TestAFailedEventFailsWhatWaitsForIt(t *testing.T) {
	r := newRig(t, Options{Engine: Interp})
	addr, word := r.words(1)
	failure, event := errors.New("cancelled"), r.system.NewEvent()
	var told error
	check(r.queue.Submit(Wait{event}))
	check(r.queue.Submit(r.launch("append", 1, 1, addr, 1)))
	check(r.queue.Submit(Callback{func(err error) { told = err }}))
	after := must(r.queue.Record())
	go func() { check(event.Complete(failure)) }()
	r.wantError("the event", event.Wait(), failure)
	r.wantError("the later event", after.Wait(), failure)
	r.wantError("the callback", told, failure)
	r.wantError("the queue", r.queue.Wait(), failure)
	check(r.queue.Run(r.launch("append", 1, 1, addr, 2)))
	r.wantWord("what ran", &word[0], 2)
}

func TestAPanickingCallbackIsAnError(t *testing.T) {
	r := newRig(t, Options{})
	r.wantError("the callback", r.queue.Run(Callback{func(error) { panic("oops") }}), ErrInternal)
	check(r.queue.Wait())
}

func TestQueuesOverlap(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		addr, word := r.words(2)
		setter := r.NewQueue(QueueOptions{})
		for _, set := range []func(){
			func() { word[0].Store(1) },
			func() { check(setter.Submit(r.launch("append", 1, 1, addr, 1))) },
			func() { check(setter.Run(WriteValue{Addr: addr, Size: 4, Value: 1})) },
		} {
			word[0].Store(0)
			word[1].Store(0)
			wait := r.launch("await", 3, 40, addr)
			var host sync.WaitGroup
			host.Go(func() { check(r.queue.Run(wait)) })
			spinUntil(isSet(&word[1]))
			set()
			host.Wait()
		}
	})
}

func TestWorkStartsWithNobodyWaiting(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		addr, word := r.words(1)
		for range 50 {
			word[0].Store(0)
			check(r.queue.Submit(r.launch("append", 1, 1, addr, 1)))
			spinUntil(isSet(&word[0]))
			check(r.queue.Run(r.launch("nothing", 1, 1)))
		}
	})
}

func TestWaitValue(t *testing.T) {
	r := newRig(t, Options{})
	addr, _ := r.words(2)
	writer := r.NewQueue(QueueOptions{})
	for _, c := range []struct {
		until             Condition
		size              int
		value, unmet, met uint64
	}{
		{AtLeast, 4, 5, 4, 5}, {AtLeast, 4, 0xfffffff0, 0xffffffef, 3}, {AtLeast, 8, 1 << 32, 1<<32 - 1, 1 << 40},
		{Equal, 4, 7, 8, 7}, {Equal, 8, 7, 1<<32 + 7, 7}, {And, 4, 6, 9, 2}, {Nor, 4, 0xffff0000, 0xffff, 0xfffe},
	} {
		check(writer.Run(WriteValue{Addr: addr, Size: c.size, Value: c.unmet}))
		check(r.queue.Submit(WaitValue{Addr: addr, Size: c.size, Value: c.value, Until: c.until}))
		if isDone(r.queue) {
			t.Errorf("%+v did not wait", c)
		}
		check(writer.Run(WriteValue{Addr: addr, Size: c.size, Value: c.met}))
		check(r.queue.Wait())
	}
	r.wantError("misaligned", r.queue.Submit(WaitValue{Addr: addr + 4, Size: 8}), ErrInvalidValue)
}

func TestFreeWaitsForItsTurn(t *testing.T) {
	r := newRig(t, Options{})
	addr, _ := r.words(1)
	release := hold(r.queue)
	check(r.queue.Submit(Free{addr}))
	r.queue.Close()
	r.wantError("a closed queue", r.queue.Submit(Free{addr}), ErrClosed)
	must(r.system.space.Bytes(addr, 4))
	release()
	check(r.Synchronize())
	if _, ok := r.system.space.Lookup(addr); ok {
		t.Error("the memory is still allocated")
	}
}

func TestAFullQueueThatWaitsForTheHostStillTakesCommands(t *testing.T) {
	r := newRig(t, Options{Engine: Interp})
	addr, word := r.words(1)
	release := hold(r.queue)
	for range 3 * usualDepth {
		check(r.queue.Submit(r.launch("increment", 1, 1, addr)))
	}
	release()
	check(r.queue.Wait())
	r.wantWord("the count", &word[0], 3*usualDepth)
}

func TestManyHostThreads(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		const rounds, n = 150, 5 * 32
		var hosts sync.WaitGroup
		for host := range 16 {
			hosts.Go(func() {
				q := r.NewQueue(QueueOptions{Blocking: host%2 == 0})
				if host%5 == 0 {
					q = r.LegacyQueue()
				}
				addr, words := r.words(n)
				for i := range rounds {
					scratch, _ := r.words(1000)
					check(q.Submit(r.launch("increment", n/32, 32, addr)))
					check(q.Submit(Fill{Dst: Place{Addr: scratch}, Extent: Linear(4000), Pattern: []byte{1}}))
					check(q.Submit(Free{scratch}))
					if waits := []func() error{q.Wait, r.Synchronize, must(q.Record()).Wait}; i%7 < len(waits) {
						check(waits[i%7]())
					}
				}
				check(q.Wait())
				if first, last := words[0].Load(), words[n-1].Load(); first != rounds || last != rounds {
					t.Errorf("host %d counted %d and %d", host, first, last)
				}
			})
		}
		hosts.Wait()
	})
}

func TestMemoryStaysFlat(t *testing.T) {
	r := newRig(t, Options{Engine: Interp})
	l := r.launch("nothing", 3, 64)
	heapAfter := func(launches int) (peak uint64) {
		for i := 1; i <= launches; i++ {
			check(r.queue.Submit(l))
			if i%(launches/4) == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapAlloc)
			}
		}
		return peak
	}
	if early, late := heapAfter(10_000), heapAfter(100_000); late > early+2<<20 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}

func TestPollsAndIdlenessFollowTheWork(t *testing.T) {
	r := newRig(t, Options{})
	other := r.NewQueue(QueueOptions{})
	for range 3 {
		release := hold(r.queue)
		for range 2 {
			if must(r.queue.Done()) || r.queue.Idle() || !must(other.Done()) {
				t.Fatal("the wrong queue is busy")
			}
		}
		release()
		if spinUntil(func() bool { return must(r.queue.Done()) }); !r.queue.Idle() {
			t.Fatal("a queue that is done is not idle")
		}
	}
}
