//go:build cgo

package native

// #include <stdint.h>
import "C"

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/native/abi"
)

//export heddleAnswer
func heddleAnswer(ctx unsafe.Pointer, request C.uint32_t, site, lanes, a, b C.uint64_t) C.uint64_t {
	s := *(**slot)(unsafe.Pointer(&(*abi.Context)(ctx).Slot))
	return C.uint64_t(s.answer(abi.Request(request), abi.Point(uint64(site)), uint64(lanes), uint64(a), uint64(b)))
}
