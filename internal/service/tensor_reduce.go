package service

import (
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/half"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/tensormap"
)

// reduce atomically combines each element of data into the tensor, from address on.
func (c *tensorCopy) reduce(address uint64, data []byte, combine func(old, x uint64) uint64) error {
	size := c.tensor.Type.Size()
	for element := range slices.Chunk(data, size) {
		// The tensor's elements lie in whole 64-bit words, since it starts on a chunk.
		aligned, shift, mask := address&^7, address%8*8, ^uint64(0)>>(64-8*size)
		region, err := c.Block.ResolveAtomic(ir.Global, c.Number(), aligned, 8)
		if err != nil {
			return err
		}
		var x [8]byte
		copy(x[:], element)
		for word := (*atomic.Uint64)(region.Pointer(aligned)); ; {
			seen := word.Load()
			old := seen >> shift & mask
			if word.CompareAndSwap(seen, seen^(old^combine(old, binary.LittleEndian.Uint64(x[:])))&mask<<shift) {
				break
			}
		}
		address += uint64(size)
	}
	return nil
}

// reduction returns what an operation does to elements of type t, or nil if they do not have it.
func reduction(how ir.Combine, t tensormap.Type) func(old, x uint64) uint64 {
	bitwise := how == ir.CombineAnd || how == ir.CombineOr || how == ir.CombineXor
	switch {
	case (how == ir.Increment || how == ir.Decrement) && t == tensormap.U32:
		return func(old, x uint64) uint64 { return how.Eval(ir.B32, old, x) }
	case how > ir.CombineXor:
		return nil
	case t.IsFloat() && !bitwise:
		return floatReduction(how, t)
	case t.Size() < 4:
		return nil
	}
	op, width := how.Op(), ir.B32
	if t.Size() == 8 {
		width = ir.B64
	}
	if signed, differs := map[ir.Op]ir.Op{ir.MinU: ir.MinS, ir.MaxU: ir.MaxS}[op]; differs && (t == tensormap.S32 || t == tensormap.S64) {
		op = signed
	}
	return func(old, x uint64) uint64 { return ir.Eval(op, width, old, x) }
}

func floatReduction(how ir.Combine, t tensormap.Type) func(old, x uint64) uint64 {
	switch {
	case t == tensormap.F16:
		return func(old, x uint64) uint64 {
			return uint64(half.Narrow(math.Float32frombits(combineFloats(how, half.Widen(uint32(old)), half.Widen(uint32(x))))))
		}
	case t == tensormap.BF16:
		return func(old, x uint64) uint64 {
			return uint64(roundAt(16, combineFloats(how, uint32(old)<<16, uint32(x)<<16)) >> 16)
		}
	case how != ir.CombineAdd:
		return nil
	case t == tensormap.F64:
		return func(old, x uint64) uint64 {
			if sum := math.Float64frombits(old) + math.Float64frombits(x); !math.IsNaN(sum) {
				return math.Float64bits(sum)
			}
			return ir.NaN64
		}
	}
	return func(old, x uint64) uint64 {
		return uint64(flushedAs(t, combineFloats(how, flushedAs(t, uint32(old)), flushedAs(t, uint32(x)))))
	}
}

// combineFloats adds two binary32s, or takes the least or greatest that is a number.
func combineFloats(how ir.Combine, a, b uint32) uint32 {
	x, y := math.Float32frombits(a), math.Float32frombits(b)
	switch {
	case how == ir.CombineAdd:
		x += y
	case isNaN(a):
		x = y
	case isNaN(b):
	case how == ir.CombineMinU:
		x = min(x, y)
	default:
		x = max(x, y)
	}
	if bits := math.Float32bits(x); !isNaN(bits) {
		return bits
	}
	return ir.NaN32
}

const (
	signBit      = 1 << 31
	exponentBits = 0xff << 23
)

func isNaN(x uint32) bool { return x&^signBit > exponentBits }

// flushedAs makes the binary32 x zero if it is subnormal and t flushes those.
func flushedAs(t tensormap.Type, x uint32) uint32 {
	if (t == tensormap.F32Flush || t == tensormap.TF32Flush) && x&exponentBits == 0 {
		return x & signBit
	}
	return x
}

// roundAt rounds the binary32 x to the nearest that has no bits below position, with ties to even.
func roundAt(position int, x uint32) uint32 {
	dropped := uint32(1)<<position - 1
	if isNaN(x) {
		return ir.NaN32 &^ dropped
	}
	return (x + dropped/2 + x>>position&1) &^ dropped
}

func roundToTF32(x uint32) uint32 { return roundAt(13, x) }
