package device

import (
	"bytes"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// streamedPeriod is the longest pattern that is written past the cache.
const streamedPeriod = 16

// stream is repeat for a part of a fill that is too large to stay in the cache.
func stream(dst, pattern []byte) {
	head := int(-uintptr(unsafe.Pointer(&dst[0])) % simt.CacheLine)
	end := head + (len(dst)-head)/simt.CacheLine*simt.CacheLine
	if streamedPeriod%len(pattern) != 0 || head%len(pattern) != 0 || end <= head {
		repeat(dst, pattern)
		return
	}
	var wide [streamedPeriod]byte
	repeat(wide[:], pattern)
	repeat(dst[:head], pattern)
	streamLines(dst[head:end], &wide)
	repeat(dst[end:], pattern)
}

// repeat fills dst by doubling, up to a length that stays in the nearest cache.
func repeat(dst, pattern []byte) {
	const cached = 8 << 10
	if len(bytes.TrimLeft(pattern, "\x00")) == 0 {
		clear(dst)
		return
	}
	for done, step := copy(dst, pattern), len(pattern); done < len(dst); {
		if done += copy(dst[done:], dst[:step]); step < cached {
			step = done
		}
	}
}
