package cuda

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
)

type spareBlock struct {
	memory.Allocation
	stream *Stream // nil once every stream may have it
	freed  *device.Event
}

// spares is the freed blocks of a pool. Those that any stream may have are kept apart, so that neither an allocation
// nor a synchronisation takes longer for there being many. The zero value is empty.
type spares struct {
	idle, busy shelves
	ids        map[uint64]bool
}

// shelves has blocks in the order of their frees.
type shelves map[shelf][]spareBlock

type shelf struct {
	size   uint64
	stream uint64 // its ID, or 0 for idle blocks
}

func (s *spares) add(b spareBlock) {
	on, key := &s.idle, shelf{size: b.Size}
	if b.stream != nil {
		on, key.stream = &s.busy, b.stream.ID
	}
	put((*map[shelf][]spareBlock)(on), key, append((*on)[key], b))
	put(&s.ids, b.ID, true)
}

// take removes a block that a stream may use at once.
func (s *spares) take(size uint64, stream *Stream) (b spareBlock, found bool) {
	if b, found = s.busy.pop(shelf{size, stream.ID}); !found {
		b, found = s.idle.pop(shelf{size: size})
	}
	if found {
		delete(s.ids, b.ID)
	}
	return b, found
}

// settle makes idle the blocks whose frees are done.
func (s *spares) settle() {
	s.busy.removeIf(func(b spareBlock) bool {
		done := happened(b.freed)
		if done {
			b.stream = nil
			s.add(b)
		}
		return done
	})
	if len(s.busy) == 0 {
		s.busy = nil // a map that was once large stays slow to go through
	}
}

func (s shelves) pop(key shelf) (b spareBlock, found bool) {
	blocks := s[key]
	if found = len(blocks) > 0; found {
		b = blocks[len(blocks)-1]
		s.set(key, slices.Delete(blocks, len(blocks)-1, len(blocks)))
	}
	return b, found
}

func (s shelves) set(key shelf, blocks []spareBlock) {
	if s[key] = blocks; len(blocks) == 0 {
		delete(s, key)
	}
}

// removeIf goes through the blocks in an order that is the same on every run, since later addresses depend on it.
func (s shelves) removeIf(remove func(spareBlock) bool) {
	order := func(a, b shelf) int { return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.stream, b.stream)) }
	for _, key := range slices.SortedFunc(maps.Keys(s), order) {
		s.set(key, slices.DeleteFunc(s[key], remove))
	}
}
