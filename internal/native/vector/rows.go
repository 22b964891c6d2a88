package vector

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// A tile is loaded as short rows: a few neighbouring lanes read neighbouring words, and the next few read elsewhere.
// Only the first lane of each row then needs an address.

// findRows finds such loads in a linear function that multiplies matrices.
func findRows(f *ssa.Func) {
	if !contains(f.Blocks, func(v *ssa.Value) bool { return v.Op == ir.Product }) {
		return
	}
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Op != ir.Load || !v.Varying || Elements(v) > 1 {
				continue
			}
			if mem := v.Instr.Mem; mem.Size < 4 || mem.Order != ir.Weak || mem.Space > ir.Shared {
				continue
			}
			for _, length := range []int{ir.TileWords, ir.TileWords / 2} {
				if v.Address.Rows == nil && !v.Address.IsConditional() && loadsRows(v, length) {
					planRows(v, length)
				}
			}
		}
	}
}

// loadsRows reports whether each run of so many lanes loads neighbours, and no longer run is known to.
func loadsRows(v *ssa.Value, length int) bool {
	a, total := v.Address, int64(0)
	if l := a.Layout; l != nil && l.Group[length] == 0 && int64(l.Offset[length]) == int64(length)*Width(v) {
		return false
	}
	for _, t := range a.Terms {
		step, ok := stepInRow(t.Value, length, maxRowDepth)
		if _, small := smallLanes(t.Value); !ok || step != 0 && !small && mayWrap(v, t) {
			return false
		}
		total += step * int64(t.Scale)
	}
	return total == Width(v)
}

// mayWrap reports whether adding to a term may differ from adding to the address. A shared address wraps as a whole.
func mayWrap(v *ssa.Value, t ssa.Term) bool {
	return t.Extend != ir.Invalid && v.Instr.Mem.Space != ir.Shared
}

const maxRowDepth = 4

// stepInRow returns the constant by which v grows from each lane of a row to the next, if there is one.
func stepInRow(v *ssa.Value, length, depth int) (step int64, ok bool) {
	switch {
	case !v.Varying:
		return 0, true
	case v.Op == ssa.Spread:
		l := v.Layout
		step = v.Type.Signed(l.Offset[1])
		for lane := range simt.WarpSize {
			if lane%length > 0 && (l.Group[lane] != l.Group[lane-1] || v.Type.Signed(l.Offset[lane]-l.Offset[lane-1]) != step) {
				return 0, false
			}
		}
		return step, true
	case v.Op == ir.Shuffle:
		step, ok = stepInRow(v.Args[1], length, 0)
		return 0, ok && step == 0
	case depth == 0 || !v.Op.IsInteger():
		return 0, false
	}
	for _, arg := range v.Args {
		more, ok := stepInRow(arg, length, depth-1)
		if step += more; !ok || more != 0 && v.Op != ir.Add {
			return 0, false
		}
	}
	return step, true
}

// smallLanes returns the lanes of v if they are known, and alike however they are extended.
func smallLanes(v *ssa.Value) (lanes abi.Lanes, ok bool) {
	lanes, ok = v.ConstantLanes()
	return lanes, ok && slices.Max(lanes[:]) <= math.MaxInt32
}

// planRows leaves in an address only what the first lanes of its rows need.
func planRows(v *ssa.Value, length int) {
	old := v.Address
	rows := &ssa.Rows{Offsets: make([]int64, simt.WarpSize/length)}
	add := func(lanes abi.Lanes, scale uint64) {
		for row := range rows.Offsets {
			rows.Offsets[row] += int64(lanes[row*length] * scale)
		}
	}
	v.Address = &ssa.Address{Base: old.Base, Offset: old.Offset, Origin: old.Origin, Region: old.Region, Rows: rows}
	if old.Layout != nil && old.Layout.Groups == 1 && old.Agreeing == nil && old.Guard.IsConst(1) {
		v.Address.Base = old.Starts[0]
		add(old.Layout.Offset, 1)
		return
	}
	for _, t := range old.Terms {
		if lanes, ok := smallLanes(t.Value); ok {
			add(lanes, t.Scale)
			continue
		}
		if sum := t.Value; sum.Op == ir.Add && !mayWrap(v, t) {
			for i, arg := range sum.Args {
				if lanes, ok := smallLanes(arg); ok && t.Value == sum {
					add(lanes, t.Scale)
					t.Value = sum.Args[1-i]
				}
			}
		}
		from := make([]int, len(rows.Offsets))
		for row := range from {
			from[row] = row * length
		}
		if s := t.Value; s.Op == ir.Shuffle && s.Mask.IsConst(math.MaxUint32) {
			if lanes, ok := s.Args[1].ConstantLanes(); ok {
				for row, lane := range from {
					from[row] = int(lanes[lane] % simt.WarpSize)
				}
				t.Value = s.Args[0]
			}
		}
		v.Address.Terms, rows.From = append(v.Address.Terms, t), append(rows.From, from)
	}
}
