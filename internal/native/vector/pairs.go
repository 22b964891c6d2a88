package vector

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// With AVX-512 a warp is two registers, and a CPU then mostly waits for one result before it can start on the next.
// Where no thread could tell, two warps run as one of 64 lanes. That also halves the scalar work.

// maxPaired is the most values in a kernel that is worth the longer time to compile.
const maxPaired = 2000

// inPairs scalarises a kernel again with its warps in pairs, or returns nil if it cannot or should not.
func inPairs(single *analysis) *analysis {
	f, kernel := single.f, single.f.Kernel
	if !f.MaskRegisters || anyInstr(kernel, knowsItsWarp) || contains(f.Blocks, isSensitiveToOrder) || f.Pitch > 0 || len(f.Serial)+len(f.States) > 0 {
		return nil
	}
	// An odd warp would leave half a pair idle, and without local memory. Only strips can join it to another block's.
	odd := (f.Shape.Count()+simt.WarpSize-1)/simt.WarpSize%2 == 1
	if odd && (f.Strip == 0 || kernel.LocalSize > 0 || kernel.Stack) {
		return nil
	}
	if countIn(f, func(*ssa.Value) bool { return true }) > maxPaired || slices.ContainsFunc(f.Blocks, keepsTile) {
		return nil
	}
	// A warp's doubles are four registers already.
	if countIn(f, isVectorOf(ir.B64)) > countIn(f, isVectorOf(ir.B32)) {
		return nil
	}
	paired, _ := arrange(kernel, f.Shape, f.CPU, abi.MaxLanes)
	isScattered := func(v *ssa.Value) bool { return v.Op.Is(ir.TouchMemory) && v.Address.Layout == nil }
	if paired == nil || odd && paired.f.Strip == 0 || len(paired.loops) > len(single.loops) || countIn(paired.f, isScattered) > countIn(f, isScattered) {
		return nil
	}
	return paired
}

func isVectorOf(t ir.Type) func(*ssa.Value) bool {
	return func(v *ssa.Value) bool { return v.Varying && v.Type == t && v.Op.Is(ir.MakesFloat) }
}

func countIn(f *ssa.Func, matches func(*ssa.Value) bool) int { return len(valuesIn(f, matches)) }
