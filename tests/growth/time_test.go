//go:build long

package growth

import (
	"flag"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"
)

var usual = flag.Int("usual", 3000, "how many of each thing the smaller module has")

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cost returns the processor time and the bytes of a load. The collector's work depends on what ran before, so it waits.
func cost(t *testing.T, text string) (time.Duration, float64) {
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	start := processorTime()
	bytes := allocated(t, text)
	return processorTime() - start, bytes
}

func TestTime(t *testing.T) {
	// A square would be 100. The larger input leaves the processor's caches, and the clock is coarse.
	const most, slack = 35, 50 * time.Millisecond
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			small, smallBytes := cost(t, shape(*usual))
			large, largeBytes := cost(t, shape(10**usual))
			t.Logf("%v and %v: %.1f times the time, %.1f times the %.1f MB", small, large, float64(large)/float64(small), largeBytes/smallBytes, smallBytes/1e6)
			if large > most*small+slack {
				t.Error("the time grows faster than the input")
			}
		})
	}
}
