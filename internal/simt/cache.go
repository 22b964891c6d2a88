package simt

import "unsafe"

const (
	// CacheLine is the bytes in a line of the CPU's cache.
	CacheLine = 64
	// PastCache is how many bytes a command must store before they would be gone from the cache by the next one anyway.
	PastCache = 16 << 20
)

// Aligned returns size zeroed bytes that start on a cache line. Less than a line of spare capacity follows, so that the
// address of their end stays within the allocation.
func Aligned(size int) []byte {
	memory := make([]byte, size+2*CacheLine)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % CacheLine)
	return memory[skip : skip+size : skip+size+CacheLine-1]
}
