package vector

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// maxMerged is the most bytes that one lane loads at once.
const maxMerged = 16

// mergeLoads joins loads of neighbouring elements whose lanes are apart, such as the fields of a structure or the
// steps of an unrolled walk along a row. One wide load for each lane then does the work of several gathers.
func mergeLoads(f *ssa.Func) {
	for _, b := range f.Blocks {
		m := merger{f: f, into: map[*ssa.Value]*ssa.Value{}, results: map[*ssa.Value][]*ssa.Value{}}
		for _, v := range b.Values {
			switch {
			case v.Op == ir.Load && v.Instr.Mem.Order == ir.Weak:
				m.add(v)
			case v.Op != ssa.Result && !v.Pure():
				m.flush()
			}
		}
		if m.flush(); len(m.into) > 0 {
			m.rebuild(b)
		}
	}
}

type merger struct {
	f       *ssa.Func
	open    map[source][]*ssa.Value   // loads with nothing that writes between them
	into    map[*ssa.Value]*ssa.Value // the merged load of each one that has been merged
	results map[*ssa.Value][]*ssa.Value
}

// source is all of a load's address but its constant offset.
type source struct {
	space ir.Space
	size  uint8
	base  *ssa.Value
	terms [maxTerms]ssa.Term
}

func (m *merger) add(load *ssa.Value) {
	a, mem := load.Address, load.Instr.Mem
	if mem.Space == ir.Local && m.f.Interleaved {
		return
	}
	if Elements(load) > 1 || len(a.Terms) == 0 || a.Layout != nil && hasNeighbours(a.Layout, int64(mem.Size)) {
		return
	}
	key := source{space: mem.Space, size: mem.Size, base: a.Base}
	copy(key.terms[:], a.Terms)
	if m.open == nil {
		m.open = map[source][]*ssa.Value{}
	}
	m.open[key] = append(m.open[key], load)
}

// hasNeighbours reports whether the first two lanes load the same element, or one after the other.
func hasNeighbours(layout *ssa.Layout, size int64) bool {
	step := int64(layout.Offset[1])
	return layout.Group[1] == 0 && -size <= step && step <= size
}

func (m *merger) flush() {
	for key, loads := range m.open {
		slices.SortStableFunc(loads, func(a, b *ssa.Value) int { return cmp.Compare(a.Address.Offset, b.Address.Offset) })
		for size := int64(key.size); len(loads) > 0; {
			n := 1
			for n < min(len(loads), 4, maxMerged/int(size)) && loads[n].Address.Offset == loads[n-1].Address.Offset+size {
				n++
			}
			if n > 1 {
				m.merge(loads[:n])
			}
			loads = loads[n:]
		}
	}
	m.open = nil
}

// merge widens the load of the lowest address to do the work of all.
func (m *merger) merge(loads []*ssa.Value) {
	wide := loads[0]
	for _, load := range loads {
		m.into[load] = wide
		wide.Address.Merged = append(wide.Address.Merged, load.At)
		wide.Address.InBounds = wide.Address.InBounds && load.Address.InBounds
		wide.Address.Bounded = wide.Address.Bounded && load.Address.Bounded
	}
}

func (m *merger) rebuild(b *ssa.Block) {
	old := b.Values
	b.Values = nil
	for _, v := range old {
		switch wide := m.into[v]; {
		case wide != nil && m.results[wide] == nil:
			b.Append(wide)
			for i := range wide.Address.Merged {
				result := b.Append(m.f.NewValue(ssa.Result, m.f.Kernel.TypeOf(wide.Instr.Dst[0]), wide))
				result.Aux, result.Varying = uint64(i), true
				m.results[wide] = append(m.results[wide], result)
			}
		case wide != nil:
		case v.Op == ssa.Result && m.into[v.Args[0]] != nil:
			wide = m.into[v.Args[0]]
			v.Replace(m.results[wide][slices.Index(wide.Address.Merged, v.Args[0].At)])
		default:
			b.Append(v)
		}
	}
}
