//go:build cgo

package native

/*
#include <stdint.h>

extern uint64_t heddleAnswer(void *, uint32_t, uint64_t, uint64_t, uint64_t, uint64_t);

static uint32_t heddleCall(uintptr_t entry, uintptr_t ctx) { return ((uint32_t (*)(void *))entry)((void *)ctx); }
static uintptr_t heddleAnswerAddress(void) { return (uintptr_t)heddleAnswer; }
*/
import "C"

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/native/abi"
)

func canCall() error { return nil }

// call runs generated code as C, so that it has a real stack and does not hold up the garbage collector.
func call(entry unsafe.Pointer, ctx *abi.Context) abi.Status {
	return abi.Status(C.heddleCall(C.uintptr_t(uintptr(entry)), C.uintptr_t(addressOf(ctx))))
}

func hostFunction() uint64 { return uint64(C.heddleAnswerAddress()) }
