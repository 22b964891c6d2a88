package native

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

func kernelOf(t *testing.T, text string) *ir.Func {
	t.Helper()
	f, err := ir.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	ir.Normalize(f)
	return f
}

func compile(t *testing.T, f *ir.Func, threads uint32) *Program {
	t.Helper()
	return compileFor(t, f, row(threads))
}

func compileFor(t *testing.T, f *ir.Func, block simt.Dim3) *Program {
	t.Helper()
	p, err := NewCompiler(Options{CacheDir: t.TempDir()}).Compile(t.Context(), f, block)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func row(n uint32) simt.Dim3 { return simt.Dim3{X: n, Y: 1, Z: 1} }

// Each way of forming an address has a fast test of its own. They must all refuse exactly the lanes that
// simt.Block.Resolve does, which the interpreter asks.
func TestEveryFormOfAddressFaultsWhereItShould(t *testing.T) {
	const size = 4096
	indexes := map[string]string{
		"uniform":    "%3:b32 = move %1",
		"contiguous": "%3:b32 = add %1, %2",
		"strided":    "%20:b32 = mul %2, 7\n%3:b32 = sub %1, %20",
		"rows":       "%20:b32 = shru %2, 4\n%21:b32 = mul %20, %1\n%22:b32 = and %2, 15\n%3:b32 = add %21, %22",
		"scattered":  "%3:b32 = xor %1, %2",
	}
	accesses := []string{"%9:b32 = load.SPACE.4 %6", "store.SPACE.4 %6, %2", "%9:b32 = atomic.add.SPACE.4 %6, 1"}
	for name, index := range indexes {
		for _, space := range []string{"global", "shared", "local"} {
			address := "%4:b64 = sext %3\n%5:b64 = mul %4, 4:b64\n%6:b64 = add %0, %5"
			if space != "global" {
				address = "%4:b32 = trunc %0\n%5:b32 = mul %3, 4\n%6:b32 = add %4, %5"
			}
			var text strings.Builder
			fmt.Fprintf(&text, "func \"k\" params=20 shared=%d local=%d align=4\nb0:\n%%0:b64 = load.param.8 0\n%%1:b32 = load.param.4 8\n", size, size)
			fmt.Fprintf(&text, "%%2:b32 = special.threadx\n%s\n%s\n", index, address)
			text.WriteString("%7:b32 = load.param.4 12\n%8:pred = ltu %2, %7\n%10:b32 = load.param.4 16\nbranch %8, b1, b7\n")
			for i, access := range accesses {
				if space == "local" && i == 2 {
					access = accesses[0]
				}
				fmt.Fprintf(&text, "b%d:\n%%11:pred = eq %%10, %d\nbranch %%11, b%d, b%d\n", 2*i+1, i, 2*i+2, 2*i+3)
				fmt.Fprintf(&text, "b%d:\n%s\njump b7\n", 2*i+2, strings.ReplaceAll(access, "SPACE", space))
			}
			t.Run(name+"/"+space, func(t *testing.T) {
				t.Parallel()
				f := kernelOf(t, text.String()+"b7:\nexit")
				base := map[bool]uint64{true: origin}[space == "global"]
				compareFaults(t, f, base, enginetest.Buffer{Address: origin, Data: make([]byte, size)})
			})
		}
	}
}

func compareFaults(t *testing.T, f *ir.Func, base uint64, buffer enginetest.Buffer) {
	native, reference, random := compile(t, f, 64), interp.New(f), rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...int64) uint64 { return uint64(choices[random.IntN(len(choices))]) }
	faults := 0
	const trials = 400
	for range trials {
		// The first block warms the cached region, so that the second meets the fast test.
		c := &enginetest.Case{Func: f, Grid: row(2), Block: row(64), Buffers: []enginetest.Buffer{buffer}}
		c.AddParam(8, base+pick(0, 0, 0, 0, 2, 2048, 4096, -4, 1<<33, -1<<33, math.MinInt64))
		c.AddParam(4, pick(0, 0, 448, 448, 960, 1024, math.MaxInt32, math.MinInt32)+pick(0, 0, -1, 1, -32, -33, 31))
		c.AddParam(4, pick(1, 17, 32, 33, 64))
		c.AddParam(4, pick(0, 1, 2))
		_, got := enginetest.Run(native, c)
		_, want := enginetest.Run(reference, c)
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("with parameters %x:\n got %v\nwant %v", c.Params, got, want)
		}
		if want != nil {
			faults++
		}
	}
	if faults == 0 || faults == trials {
		t.Errorf("%d of %d launches faulted", faults, trials)
	}
}

func TestAnEndlessLoopStopsAndSaysWhere(t *testing.T) {
	f := kernelOf(t, `b0:
		%0:b32 = special.threadx
		%1:pred = eq %0, 37
		branch %1, b1, b3
	b1:
		service "stop"
		jump b2
	b2:
		jump b2
	b3:
		barrier
		exit`)
	l := &simt.Launch{Kernel: f, Grid: row(1), Block: row(64)}
	l.Services = stopper{l}
	s := compile(t, f, 64).NewSlot()
	s.Begin(l, 0, 1)
	if status, err := s.Resume(); status != simt.Stopped || err != nil {
		t.Fatalf("Resume gave %v, %v", status, err)
	}
	where := s.Where()
	if len(where) != 2 || f.At(where[0].At).Op != ir.Barrier || where[1].Lanes != 1<<5 || ir.Loops(f)[where[1].At.Block] == nil {
		t.Errorf("the warps are at %+v in\n%v", where, f)
	}
}

type stopper struct{ launch *simt.Launch }

func (s stopper) Serve(*simt.Call) error {
	s.launch.Stop.Store(1)
	return nil
}

func TestLanesThatWaitForEachOtherAreADeadlock(t *testing.T) {
	f := kernelOf(t, `b0:
		%0:b32 = special.threadx
		%1:pred = ltu %0, 16
		branch %1, b1, b2
	b1:
		warpsync 0xffffffff
		jump b3
	b2:
		barrier
		jump b3
	b3:
		exit`)
	_, err := enginetest.Run(compile(t, f, 64), &enginetest.Case{Func: f, Grid: row(1), Block: row(64)})
	if fault, ok := errors.AsType[*simt.Fault](err); !ok || fault.Kind != simt.Deadlock {
		t.Errorf("got %v, want a deadlock", err)
	}
}

// wideMemory is 4 GiB of bytes that cost nothing until they are touched.
type wideMemory struct{ simt.Region }

func (m wideMemory) Resolve(addr uint64) (simt.Region, bool) { return m.Region, m.Holds(addr, 1) }

func TestAnIndexThatWrapsBetweenLanesGoesBackToTheStart(t *testing.T) {
	const size, origin = 1 << 32, 1 << 40
	memory, err := unix.Mmap(-1, 0, size+4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	// Reversing twice hides the index's shape. The second block finds the region cached.
	f := kernelOf(t, `%0:b32 = special.threadx
		%1:b32 = special.blockx
		%2:b32 = add %0, %1
		%3:b32 = sub %2, 4
		%4:b32 = reverse %3
		%5:b32 = reverse %4
		%6:b64 = zext %5
		%7:b64 = symbol.0
		%8:b64 = add %7, %6
		store.global.1 %8, 1
		exit`)
	region := simt.Region{Start: origin, Size: size, Host: unsafe.Pointer(&memory[0])}
	s := compile(t, f, 32).NewSlot()
	s.Begin(&simt.Launch{Kernel: f, Grid: row(2), Block: row(32), Symbols: []uint64{origin}, Memory: wideMemory{region}}, 0, 2)
	if _, err := s.Resume(); err != nil {
		t.Fatal(err)
	}
	if memory[size-1] != 1 || memory[28] != 1 || memory[size] != 0 {
		t.Errorf("the last byte is %d, byte 28 is %d, and the one past the end is %d", memory[size-1], memory[28], memory[size])
	}
}
