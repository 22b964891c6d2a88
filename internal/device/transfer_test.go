package device

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// randomBox allocates a box, with random gaps and contents.
func (r *rig) randomBox(random *rand.Rand, e Extent) (Place, []byte) {
	p := Place{Pitch: e.Width + random.Uint64N(2)*random.Uint64N(40)}
	p.SlicePitch = p.Pitch * (e.Height + random.Uint64N(2))
	const offset = 3
	a := must(r.Allocate(Allocate{Size: offset + p.SlicePitch*e.Depth + 5}))
	must(rand.NewChaCha8([32]byte{byte(random.Int())}).Read(a.Bytes()))
	if p.Addr = a.Addr + offset; random.IntN(3) == 0 {
		p.Host = hostPlace(a.Bytes()[offset:]).Host
	}
	return p, a.Bytes()[offset:]
}

func TestFillsThatPassTheCache(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	a := must(r.Allocate(Allocate{Size: simt.PastCache + 1024}))
	for i, period := range []int{1, 2, 16, 16, 3, 32} {
		pattern, offset := []byte("a pattern of thirty-two bytes or more")[i:][:period], []int{0, 6, 48, 5, 0, 64}[i]
		size := (simt.PastCache/period + 1 + i) * period
		want := bytes.Clone(a.Bytes())
		copy(want[offset:], bytes.Repeat(pattern, size/period))
		check(r.queue.Run(Fill{Dst: Place{Addr: a.Addr + uint64(offset)}, Extent: Linear(uint64(size)), Pattern: pattern}))
		if !bytes.Equal(a.Bytes(), want) {
			t.Errorf("filling from %d with %q went wrong", offset, pattern)
		}
	}
}

func TestCopiesAndFillsAgreeWithLoops(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 60 {
		period := []uint64{1, 2, 4, 3, 128}[i%5]
		e := []Extent{{1 << 20, 1, 1}, {300_000, 3, 1}, {900, 40, 30}, {5, 3, 2}, {0, 600, 30}}[i/5%5]
		e.Width = (e.Width/period + random.Uint64N(9) + 1) * period
		dst, got := r.randomBox(random, e)
		src, from := r.randomBox(random, e)
		copied, filled, pattern := bytes.Clone(got), bytes.Clone(got), bytes.Clone(from[:period])
		if i%7 == 0 {
			clear(pattern)
		}
		for z := range e.Depth {
			for y := range e.Height {
				for x := range e.Width {
					at := z*dst.SlicePitch + y*dst.Pitch + x
					copied[at], filled[at] = from[z*src.SlicePitch+y*src.Pitch+x], pattern[x%period]
				}
			}
		}
		if check(r.queue.Run(Copy{Dst: dst, Src: src, Extent: e})); !bytes.Equal(got, copied) {
			t.Fatalf("copying %+v from %+v to %+v went wrong", e, src, dst)
		}
		if check(r.queue.Run(Fill{Dst: dst, Extent: e, Pattern: pattern})); !bytes.Equal(got, filled) {
			t.Fatalf("filling %+v at %+v with %v went wrong", e, dst, pattern)
		}
	}
}

func TestASnapshotReadsItsSourceAtOnce(t *testing.T) {
	r := newRig(t, Options{})
	for _, held := range []*Queue{r.queue, r.LegacyQueue(), r.NewQueue(QueueOptions{Blocking: true})} {
		a := must(r.Allocate(Allocate{Size: 4}))
		source := []byte{1, 2, 0, 3, 4}
		src := hostPlace(source)
		src.Pitch = 3
		release := hold(held)
		check(r.LegacyQueue().Submit(Copy{Dst: Place{Addr: a.Addr, Pitch: 2}, Src: src, Extent: Extent{2, 2, 1}, Snapshot: true}))
		check(r.LegacyQueue().Submit(Copy{Snapshot: true}))
		clear(source)
		release()
		if check(r.Synchronize()); !bytes.Equal(a.Bytes(), []byte{1, 2, 3, 4}) {
			t.Errorf("got %v", a.Bytes())
		}
	}
}

func TestBadTransfersAreRefused(t *testing.T) {
	r := newRig(t, Options{})
	addr := must(r.Allocate(Allocate{Size: 1000})).Addr
	host := hostPlace(make([]byte, 2000))
	host.Pitch = 100
	for _, c := range []struct {
		place  Place
		extent Extent
		want   error
	}{
		{Place{Addr: addr}, Linear(1000), nil},
		{Place{}, Linear(0), nil},
		{Place{Addr: addr + 1}, Linear(1000), memory.ErrInvalid},
		{Place{}, Linear(1), memory.ErrInvalid},
		{Place{Addr: addr, Pitch: 110}, Extent{10, 10, 1}, nil},
		{Place{Addr: addr, Pitch: 111}, Extent{10, 10, 1}, memory.ErrInvalid},
		{Place{Addr: addr, Pitch: 9}, Extent{10, 2, 1}, ErrPitch},
		{Place{Addr: addr, Pitch: 1 << 63}, Extent{10, 3, 1}, ErrInvalidValue},
	} {
		r.wantError("a copy in", r.queue.Run(Copy{Dst: c.place, Src: host, Extent: c.extent}), c.want)
		r.wantError("a copy out", r.queue.Run(Copy{Dst: host, Src: c.place, Extent: c.extent}), c.want)
		r.wantError("a fill", r.queue.Run(Fill{Dst: c.place, Extent: c.extent, Pattern: []byte{1}}), c.want)
	}
	r.wantError("a cut pattern", r.queue.Run(Fill{Dst: Place{Addr: addr}, Extent: Linear(3), Pattern: []byte{1, 2}}), ErrInvalidValue)
}
