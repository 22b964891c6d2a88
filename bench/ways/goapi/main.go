// Command goapi times the Go API beside plain Go on one core. It prints what way.h does.
package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"github.com/heddle-gpu/heddle"
)

// increment adds 1 to an integer for each thread.
const increment = `
.version 7.0
.target sm_70
.address_size 64

.visible .entry increment(.param .u64 x)
{
	.reg .u32 %i, %block, %value;
	.reg .u64 %x;
	ld.param.u64 %x, [x];
	mov.u32 %block, %ctaid.x;
	mov.u32 %i, %tid.x;
	mad.lo.u32 %i, %block, 256, %i;
	mad.wide.u32 %x, %i, 4, %x;
	ld.global.u32 %value, [%x];
	add.u32 %value, %value, 1;
	st.global.u32 [%x], %value;
	ret;
}`

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func bestMS(repeats int, work func()) float64 {
	best := math.Inf(1)
	for range 6 {
		start := time.Now()
		for range repeats {
			work()
		}
		best = min(best, time.Since(start).Seconds()*1000/float64(repeats))
	}
	return best
}

func main() {
	device := must(heddle.Open(heddle.Options{Engine: heddle.Native}))
	kernel := must(must(device.Load(increment)).Kernel("increment"))
	measure(device, kernel, "256 integers", 256, 2000)
	measure(device, kernel, "16 million integers", 1<<24, 1)
	check(device.Close())
}

func measure(device *heddle.Device, kernel *heddle.Kernel, size string, n, repeats int) {
	want, got := make([]int32, n), make([]int32, n)
	x := must(heddle.Upload(device, want))
	compare := func(name string, way func(), referenceName string, reference func()) {
		ms, referenceMS := bestMS(repeats, way), bestMS(repeats, reference)
		verdict := "ok"
		if !slices.Equal(must(x.Download()), want) {
			verdict = "WRONG"
		}
		fmt.Printf("\"Go: %s, %s\",%g,%s,%g,%s\n", name, size, ms, referenceName, referenceMS, verdict)
	}
	compare("launch and wait", func() {
		check(kernel.Launch(heddle.Config{Grid: heddle.Dim{X: n / 256}, Block: heddle.Dim{X: 256}}, x))
		check(device.Synchronize())
	}, "a loop", func() {
		for i := range want {
			want[i]++
		}
	})
	compare("upload, download and free", func() {
		y := must(heddle.Upload(device, want))
		got = must(y.Download())
		check(y.Free())
	}, "two clones", func() { want = slices.Clone(slices.Clone(got)) })
}
