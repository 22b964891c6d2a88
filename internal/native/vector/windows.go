package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// A thread that works along a row loads and stores in turn, and for all that a compiler knows, its arrays overlap.
// Behind a test that they do not, the loads of a row can go first and its stores last, where they are merged.

// window is accesses to neighbouring elements, and the others between them whose order with those might matter.
type window struct {
	members, conflicts []*ssa.Value
}

// These bound the accesses that a window spans, and the extents that it is tested against.
const (
	maxWindow    = 64
	maxConflicts = 8
)

// windower rearranges one block.
type windower struct {
	*ssa.Builder
	position      map[*ssa.Value]int
	placed        map[*ssa.Value]bool
	before, after map[*ssa.Value]func()       // what to add round an access
	earlier       map[*ssa.Value][]*ssa.Value // by a member of an open window: the members before it
}

func bringTogether(f *ssa.Func) {
	builder := ssa.NewBuilder(f)
	builder.Local = true
	// In a cluster, two generic addresses can name one byte of shared memory.
	hasAliases := exposes(f.Kernel, ir.Shared)
	for _, b := range f.Blocks {
		w := windower{
			builder, map[*ssa.Value]int{}, map[*ssa.Value]bool{}, map[*ssa.Value]func(){}, map[*ssa.Value]func(){}, map[*ssa.Value][]*ssa.Value{},
		}
		var effects []*ssa.Value
		for i, v := range b.Values {
			if w.position[v] = i; !v.Pure() && v.Op != ssa.Result {
				effects = append(effects, v)
			}
		}
		taken := map[*ssa.Value]bool{}
		for i, v := range effects {
			if taken[v] || !isPlain(v) || !isGlobal(v) || !hasLanesApart(v) || bounding(v.Address) == nil {
				continue
			}
			found := w.grow(effects[i:min(i+maxWindow, len(effects))])
			for _, member := range found.members {
				taken[member] = true
			}
			if found.pays() && (!hasAliases || v.Instr.Mem.Space != ir.Generic) {
				w.open(found)
			}
		}
		if len(w.before) > 0 {
			w.rebuild(b)
		}
	}
	f.Simplify()
}

func isPlain(v *ssa.Value) bool {
	return (v.Op == ir.Load || v.Op == ir.Store) && v.Instr.Mem.Order == ir.Weak
}

func isStore(v *ssa.Value) bool { return v.Op == ir.Store }

// grow returns the longest window from the first of some effects.
func (w *windower) grow(effects []*ssa.Value) window {
	first := effects[0]
	found, others := window{members: effects[:1:1]}, []*ssa.Value(nil)
	for _, v := range effects[1:] {
		if !isPlain(v) {
			break
		}
		if !isGlobal(v) || !parallel(first.Address, v.Address) {
			others = append(others, v)
			continue
		}
		longer := window{members: append(slices.Clip(found.members), v)}
		writes := slices.ContainsFunc(longer.members, isStore)
		longer.conflicts = slices.DeleteFunc(slices.Clone(others), func(other *ssa.Value) bool {
			return !writes && !isStore(other) || !mayShareSpace(first.Instr.Mem.Space, other.Instr.Mem.Space)
		})
		if !found.takes(v, len(longer.conflicts) > len(found.conflicts)) || !w.canTest(longer) {
			break
		}
		found = longer
	}
	return found
}

func mayShareSpace(global, other ir.Space) bool {
	return other < ir.Shared || global == ir.Generic && other != ir.Param
}

// offsets returns those of the elements that a window moves by one operation, in their first order.
func (w window) offsets(op ir.Op) (offsets []int64) {
	var met []int64
	for _, v := range w.members {
		offset := offsetOf(v.Address)
		if v.Op == op && !slices.Contains(offsets, offset) && (op == ir.Store || !slices.Contains(met, offset)) {
			offsets = append(offsets, offset)
		}
		met = append(met, offset)
	}
	return offsets
}

// takes reports whether v can join. A conflict is not worth passing once the window fills its wide accesses.
func (w window) takes(v *ssa.Value, passesConflict bool) bool {
	first, offset := w.members[0], offsetOf(v.Address)
	size := Width(first)
	if Elements(v) > 1 || Width(v) != size || v.Instr.Mem.Space != first.Instr.Mem.Space || (offset-offsetOf(first.Address))%size != 0 {
		return false
	}
	if slices.Contains(w.offsets(ir.Store), offset) {
		return size >= 4 // a narrower load would have to cut what was stored
	}
	if isStore(first) && !isStore(v) {
		return false // a bad pointer would fault there, and not on the line that first uses it
	}
	own := w.offsets(v.Op)
	return !passesConflict || len(own) == 0 || len(own)%mergedElements(size) != 0 || slices.Contains(own, offset)
}

func (w *windower) canTest(found window) bool {
	first := found.members[0]
	var extents []extent
	for _, v := range found.conflicts {
		if !isGlobal(v) || v.Address.Origin == first.Address.Origin {
			return false
		}
		extents = cover(extents, v)
	}
	return len(extents) <= maxConflicts && !slices.ContainsFunc(slices.Concat(found.members, found.conflicts), func(v *ssa.Value) bool {
		needs, visits := bounding(v.Address), maxVisits
		return needs == nil || !w.canPrecede(first, needs, &visits)
	})
}

// canPrecede reports whether some values can be computed before an access.
func (w *windower) canPrecede(access *ssa.Value, values []*ssa.Value, visits *int) bool {
	return !slices.ContainsFunc(values, func(v *ssa.Value) bool {
		if position, here := w.position[v]; !here || position < w.position[access] {
			return false
		}
		*visits--
		return *visits < 0 || !v.Pure() || !w.canPrecede(access, v.Args, visits)
	})
}

// pays reports whether a window saves accesses that merging alone would not.
func (w window) pays() bool {
	left, size := 0, Width(w.members[0])
	for _, offsets := range [][]int64{w.offsets(ir.Load), w.offsets(ir.Store)} {
		for _, offset := range offsets {
			if !slices.Contains(offsets, offset-size) {
				left++
			}
		}
	}
	stores := slices.IndexFunc(w.members, isStore)
	return 2*left <= len(w.members) && (len(w.conflicts) > 0 ||
		stores >= 0 && slices.ContainsFunc(w.members[stores:], func(v *ssa.Value) bool { return v.Op == ir.Load }) ||
		slices.ContainsFunc(w.members, func(v *ssa.Value) bool { return !slices.Equal(v.Address.Terms, w.members[0].Address.Terms) }))
}

// open arranges for stand-ins to do a window's work whenever its test holds.
func (w *windower) open(found window) {
	for _, v := range found.conflicts { // another window may put off its earlier stores until v
		found.conflicts = append(found.conflicts, w.earlier[v]...)
	}
	var holds *ssa.Value
	known := map[int64]*ssa.Value{} // by offset: what is there
	standIns := func(model *ssa.Value) {
		for _, offset := range found.offsets(model.Op) {
			at := slices.IndexFunc(found.members, func(v *ssa.Value) bool { return v.Op == model.Op && offsetOf(v.Address) == offset })
			v := w.standIn(model, found.members[at], holds)
			if v.Op == ir.Store {
				v.Args = []*ssa.Value{known[offset]}
			} else {
				known[offset] = w.Block.Append(w.NewValue(ssa.Result, w.Kernel.TypeOf(v.Instr.Dst[0]), v))
				known[offset].Varying = true
			}
		}
	}
	loads := slices.IndexFunc(found.members, func(v *ssa.Value) bool { return v.Op == ir.Load })
	for i, v := range found.members {
		w.earlier[v] = found.members[:i]
		w.before[v] = func() {
			if i == 0 {
				holds = w.test(found)
			}
			if i == loads {
				standIns(v)
			}
			if offset := offsetOf(v.Address); isStore(v) {
				known[offset] = v.Args[0]
			} else {
				v.Address.Instead = known[offset]
			}
			v.Address.Unless = holds
		}
		if isStore(v) && !slices.ContainsFunc(found.members[i+1:], isStore) {
			w.after[v] = func() { standIns(v) }
		}
	}
}

// standIn adds an access to a member's element, by way of a model's address.
func (w *windower) standIn(model, member, when *ssa.Value) *ssa.Value {
	v, a, shift := w.NewValue(member.Op, member.Type), *model.Address, offsetOf(member.Address)-offsetOf(model.Address)
	a.Terms, a.Starts, a.Offset = slices.Clone(a.Terms), slices.Clone(a.Starts), a.Offset+shift
	if a.When, a.Unless, a.Instead = when, nil, nil; a.Indexed != nil {
		a.Indexed = new(*a.Indexed)
		a.Indexed.Offset += shift
	}
	v.Instr, v.At, v.Varying, v.Address = member.Instr, member.At, true, &a
	return w.Block.Append(v)
}

func (w *windower) test(found window) *ssa.Value {
	holds := w.Const(ir.Pred, 1)
	var own, others []extent
	for i, v := range slices.Concat(found.members, found.conflicts) {
		for _, needed := range bounding(v.Address) {
			w.place(needed)
		}
		if holds = w.Op(ir.And, holds, guardOf(w.Builder, v.Address)); i < len(found.members) {
			own = cover(own, v)
		} else {
			others = cover(others, v)
		}
	}
	for _, other := range others {
		holds = w.Op(ir.And, holds, own[0].misses(w.Builder, other))
	}
	return holds
}

func (w *windower) rebuild(b *ssa.Block) {
	old := b.Values
	w.Block, b.Values = b, nil
	for _, v := range old {
		if add := w.before[v]; add != nil {
			add()
		}
		w.place(v)
		if add := w.after[v]; add != nil {
			add()
		}
	}
}

// place puts one of the block's values back, if it is not there yet, after its operands.
func (w *windower) place(v *ssa.Value) {
	if _, here := w.position[v]; !here || w.placed[v] {
		return
	}
	for _, arg := range v.Args {
		w.place(arg)
	}
	w.placed[v] = true
	w.Block.Append(v)
}
