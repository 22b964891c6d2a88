package memory

import (
	"math/rand/v2"
	"testing"
)

type deaf struct{}

func (deaf) Allocated(Allocation) {}
func (deaf) Freed(Allocation)     {}

// A guest picks addresses, with or without a checker's gaps, and the space that has the file follows it.
func TestASpaceFollowsItsGuest(t *testing.T) {
	for _, watchers := range [][2]Watcher{{nil, nil}, {deaf{}, nil}, {nil, deaf{}}} {
		file, err := NewFile()
		if err != nil {
			t.Fatal(err)
		}
		open := func(w Watcher, guest bool) *Space {
			s, err := New(Options{Capacities: []uint64{1 << 34}, File: file, Guest: guest, Watcher: w})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _, _ = s.Close(), file.Close() })
			return s
		}
		guest, host := open(watchers[0], true), open(watchers[1], false)
		random, live := rand.New(rand.NewPCG(1, 2)), []uint64{}
		for step := range 600 {
			if i := random.IntN(40); i < len(live) {
				_, guestErr := guest.Free(live[i])
				if _, err := host.Free(live[i]); err != nil || guestErr != nil {
					t.Fatal(step, guestErr, err)
				}
				live = append(live[:i], live[i+1:]...)
				continue
			}
			r := Request{Size: 1 + random.Uint64N(1<<random.IntN(23))}
			own, guestErr := guest.Allocate(r)
			r.At = own.Addr
			theirs, err := host.Allocate(r)
			if err != nil || guestErr != nil || theirs.Addr != own.Addr {
				t.Fatal(step, guestErr, err)
			}
			if _, err := host.Allocate(r); err == nil {
				t.Fatalf("%#x was given out twice", r.At)
			}
			if own.Bytes()[r.Size-1] = byte(step); theirs.Bytes()[r.Size-1] != byte(step) {
				t.Fatalf("the two do not share %#x", r.At)
			}
			if live = append(live, r.At); step%50 == 0 {
				if _, err := host.Allocate(Request{Size: 512, Kind: Module, Apart: true}); err != nil {
					t.Fatal(err)
				}
			}
		}
		if file.Truncate(0) == nil {
			t.Error("the file can be cut")
		}
	}
}
