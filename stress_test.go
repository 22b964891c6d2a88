package heddle_test

import (
	"flag"
	"runtime"
	"sync"
	"testing"

	"github.com/heddle-gpu/heddle"
)

var rounds = flag.Int("rounds", 8000, "how many allocations TestChurn makes, each with a launch")

const incrementPTX = `.version 8.0
.target sm_70
.address_size 64
.entry increment(.param .u64 p) { .reg .b64 d; ld.param.u64 d, [p]; red.global.add.u32 [d], 1; }`

func churn(device *heddle.Device, kernel *heddle.Kernel, round int) (got int32, err error) {
	buffer, err := heddle.Alloc[int32](device, 1<<(round%12))
	if err != nil {
		return 0, err
	}
	if err := kernel.Launch(heddle.Config{Grid: heddle.Dim{X: 2}, Block: heddle.Dim{X: 3}}, buffer); err != nil {
		return 0, err
	}
	first := make([]int32, 1)
	if err := buffer.CopyTo(first); err != nil {
		return 0, err
	}
	return first[0], buffer.Free()
}

func TestChurn(t *testing.T) {
	const threads, parts, slack = 16, 10, 1 << 20
	device, err := heddle.Open(heddle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer device.Close()
	module, err := device.Load(incrementPTX)
	if err != nil {
		t.Fatal(err)
	}
	kernel, err := module.Kernel("increment")
	if err != nil {
		t.Fatal(err)
	}
	var live [parts]uint64
	for part := range live {
		var group sync.WaitGroup
		for range threads {
			group.Go(func() {
				for round := range *rounds / threads / parts {
					if got, err := churn(device, kernel, round); got != 6 || err != nil {
						t.Errorf("six threads counted to %d, with %v", got, err)
						return
					}
				}
			})
		}
		group.Wait()
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		live[part] = stats.HeapAlloc
	}
	// The least of several, since the kernel is being compiled at some time.
	early, late := min(live[0], live[1], live[2]), min(live[7], live[8], live[9])
	if t.Logf("the live heap after each tenth: %v", live); late > early+slack {
		t.Errorf("it grew from %d to %d bytes", early, late)
	}
}
