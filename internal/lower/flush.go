package lower

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower/numeric"
)

// dropNeedlessFlushes turns into a Move each FFlush of a register that only ever holds flushed values. Fast-math code
// has .ftz on every instruction, so this removes about half its operations.
func dropNeedlessFlushes(f *ir.Func) {
	isFlush := func(in ir.Instr) bool { return in.Op == ir.FFlush }
	if !slices.ContainsFunc(f.Blocks, func(b *ir.Block) bool { return slices.ContainsFunc(b.Instrs, isFlush) }) {
		return
	}
	unflushed := findUnflushed(f)
	for in := range f.Instrs() {
		if in.Op == ir.FFlush && !unflushed[in.Args[0]] {
			in.Op = ir.Move
		}
	}
}

// findUnflushed finds the values that FFlush might change: those that may be a subnormal or an unusual NaN.
func findUnflushed(f *ir.Func) []bool {
	pending := slices.Clone(f.Inputs)
	for v, info := range f.Values {
		magnitude := info.Bits &^ numeric.F32.SignBit()
		ordinary := magnitude == 0 || magnitude >= numeric.F32.LeastNormal() && magnitude <= numeric.F32.Infinity()
		if info.Type == ir.B64 || info.Const && !ordinary {
			pending = append(pending, ir.Value(v))
		}
	}
	flowsTo := make([][]ir.Value, len(f.Values))
	for in := range f.Instrs() {
		sources := in.Args
		switch in.Op {
		case ir.FFlush, ir.FSqrt, ir.FRound, ir.SToF, ir.UToF, ir.HalfToF:
			continue
		case ir.Select:
			sources = sources[1:]
		case ir.Move, ir.FNeg, ir.FAbs, ir.FMin, ir.FMax:
		default:
			pending = append(pending, in.Dst...)
			continue
		}
		for _, v := range sources {
			flowsTo[v] = append(flowsTo[v], in.Dst[0])
		}
	}
	unflushed := make([]bool, len(f.Values))
	for len(pending) > 0 {
		v := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; !unflushed[v] {
			unflushed[v] = true
			pending = append(pending, flowsTo[v]...)
		}
	}
	return unflushed
}
