package vector

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// mergedElements returns the most elements of a size that one lane moves at once.
func mergedElements(size int64) int { return min(4, 16/int(size)) }

// maxOpenStores is the most stores that are compared with one another, to see that they may change places.
const maxOpenStores = 256

// mergeAccesses joins loads, or stores, of neighbouring elements whose lanes are apart, such as the fields of a
// structure or the steps of an unrolled walk along a row. One wide access for each lane then does the work of several.
func mergeAccesses(f *ssa.Func) {
	for _, b := range f.Blocks {
		m := merger{
			f: f, open: map[source][]*ssa.Value{}, into: map[*ssa.Value]*ssa.Value{}, results: map[*ssa.Value][]*ssa.Value{}, left: map[*ssa.Value]int{},
		}
		for _, v := range b.Values {
			if v.Op == ssa.Result || v.Pure() {
				continue
			}
			key, mergeable := m.sourceOf(v)
			// Loads may pass each other. A store may pass only one that is certain to be elsewhere.
			if !v.Op.Is(ir.TouchMemory) || v.Instr.Mem.Order != ir.Weak || v.Op != m.op || v.Op != ir.Load && !m.adds(key, v) {
				m.flush()
			}
			if m.op = v.Op; mergeable {
				m.open[key] = append(m.open[key], v)
			}
		}
		if m.flush(); len(m.into) > 0 {
			m.rebuild(b)
		}
	}
}

type merger struct {
	f       *ssa.Func
	op      ir.Op                     // of those that are open
	open    map[source][]*ssa.Value   // accesses that may be done together
	into    map[*ssa.Value]*ssa.Value // the merged access of each one that has been merged
	results map[*ssa.Value][]*ssa.Value
	left    map[*ssa.Value]int // how many parts of a merged store are still to come
	held    []*ssa.Value       // stores that wait for their parts, or behind one that does
}

// source is all of an address but its constant offset.
type source struct {
	space      ir.Space
	size       uint8
	base, when *ssa.Value
	terms      [maxTerms]ssa.Term
}

func (m *merger) sourceOf(v *ssa.Value) (key source, mergeable bool) {
	if v.Op != ir.Load && v.Op != ir.Store {
		return key, false
	}
	a, mem := v.Address, v.Instr.Mem
	if mem.Order != ir.Weak || mem.Space == ir.Local && m.f.Interleaved || a.Unless != nil {
		return key, false
	}
	// Where one lane runs alone, the test of an access costs more than the access.
	if alone := v.Block.Only != nil && v.Op == ir.Load && Elements(v) == 1; !alone && !hasLanesApart(v) {
		return key, false
	}
	key = source{space: mem.Space, size: mem.Size, base: a.Base, when: a.When}
	copy(key.terms[:], a.Terms)
	return key, true
}

// adds reports whether a store is to another element beside the open ones.
func (m *merger) adds(key source, store *ssa.Value) bool {
	open := m.open[key]
	return len(open) > 0 && len(open) < maxOpenStores && !slices.ContainsFunc(open, func(other *ssa.Value) bool {
		gap := other.Address.Offset - store.Address.Offset
		return max(gap, -gap) < int64(key.size)
	})
}

// hasLanesApart reports whether an access moves one element in each lane, and they are not side by side.
func hasLanesApart(v *ssa.Value) bool {
	a := v.Address
	return Elements(v) == 1 && len(a.Terms) > 0 && (a.Layout == nil || !hasNeighbours(a.Layout, Width(v)))
}

// hasNeighbours reports whether the first two lanes load the same element, or one after the other.
func hasNeighbours(layout *ssa.Layout, size int64) bool {
	step := int64(layout.Offset[1])
	return layout.Group[1] == 0 && -size <= step && step <= size
}

func (m *merger) flush() {
	for key, parts := range m.open {
		slices.SortStableFunc(parts, func(a, b *ssa.Value) int { return cmp.Compare(a.Address.Offset, b.Address.Offset) })
		for size := int64(key.size); len(parts) > 0; {
			n := 1
			for n < min(len(parts), mergedElements(size)) && parts[n].Address.Offset == parts[n-1].Address.Offset+size {
				n++
			}
			if n > 1 {
				m.merge(parts[:n])
			}
			parts = parts[n:]
		}
	}
	clear(m.open)
}

// merge widens the access of the lowest address to do the work of all.
func (m *merger) merge(parts []*ssa.Value) {
	wide := parts[0]
	m.left[wide] = len(parts)
	for _, part := range parts {
		m.into[part] = wide
		if part != wide {
			wide.Args = append(slices.Clip(wide.Args), part.Args...)
		}
		wide.Address.Merged = append(wide.Address.Merged, part.At)
		wide.Address.InBounds = wide.Address.InBounds && part.Address.InBounds
		wide.Address.Bounded = wide.Address.Bounded && part.Address.Bounded
	}
}

// placeStore notes one part of a store. Stores keep the order of their first parts, so that a bad pointer faults on
// the line that first uses it.
func (m *merger) placeStore(b *ssa.Block, store *ssa.Value) {
	if m.left[store]--; !slices.Contains(m.held, store) {
		m.held = append(m.held, store)
	}
	for ; len(m.held) > 0 && m.left[m.held[0]] <= 0; m.held = m.held[1:] {
		b.Append(m.held[0])
	}
}

func (m *merger) rebuild(b *ssa.Block) {
	old := b.Values
	b.Values = nil
	for _, v := range old {
		switch wide := m.into[v]; {
		case v.Op == ir.Store:
			m.placeStore(b, cmp.Or(wide, v))
		case wide != nil && m.results[wide] == nil:
			b.Append(wide)
			for i := range wide.Address.Merged {
				result := b.Append(m.f.NewValue(ssa.Result, m.f.Kernel.TypeOf(wide.Instr.Dst[0]), wide))
				result.Aux, result.Varying = uint64(i), wide.Varying
				m.results[wide] = append(m.results[wide], result)
			}
		case wide != nil:
		case v.Op == ssa.Result && m.into[v.Args[0]] != nil:
			wide = m.into[v.Args[0]]
			v.Replace(m.results[wide][(v.Args[0].Address.Offset-wide.Address.Offset)/int64(wide.Instr.Mem.Size)])
		default:
			b.Append(v)
		}
	}
}
