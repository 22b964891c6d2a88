package simt

import (
	"iter"
	"math/bits"
)

// AllLanes is the mask of a full warp.
const AllLanes = ^uint32(0)

// FirstLane returns the lowest lane of a mask that is not empty.
func FirstLane(mask uint32) int { return bits.TrailingZeros32(mask) & (WarpSize - 1) }

// EachLane yields the lanes of mask from the lowest up.
func EachLane(mask uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for m := mask; m != 0; m &= m - 1 {
			if !yield(FirstLane(m)) {
				return
			}
		}
	}
}

// WarpLanes returns the mask of the lanes that a warp starts with: all of them, except in a block's last warp.
func (l *Launch) WarpLanes(warp int) uint32 {
	threads := min(l.Block.Count()-uint64(warp)*WarpSize, WarpSize)
	return uint32(uint64(1)<<threads - 1)
}

// Merge copies the lanes in mask.
func Merge[T any](dst, src *[WarpSize]T, mask uint32) {
	if mask == AllLanes {
		*dst = *src
		return
	}
	for lane := range EachLane(mask) {
		dst[lane] = src[lane]
	}
}
