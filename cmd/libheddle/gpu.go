package main

// #include "gpu.h"
import "C"

import (
	"fmt"
	"runtime/cgo"
	"runtime/debug"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/cosim"
)

// gpuAPI is the API of a selector that libheddle-gpu.so sends.
const gpuAPI = C.GPU_API

// release is Heddle's version, which the Makefile sets.
var release string

// callGPU performs a call of heddle_gpu.h.
func callGPU(row int, words unsafe.Pointer) (status C.int) {
	call := (*C.struct_gpu_call)(words)
	var err error
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("a call was given the bad pointer %#x", cause.Addr())
		default:
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
		if err != nil {
			text := unsafe.Slice((*byte)(unsafe.Pointer(call.error)), C.GPU_ERROR_SIZE)
			text[copy(text[:len(text)-1], err.Error())], status = 0, C.GPU_FAILED
		}
	}()
	switch {
	case call.bytes == nil && call.size > 0:
		err = fmt.Errorf("%d bytes are at a null pointer", call.size)
	case row == C.GPU_OPEN:
		err = openGPU(call)
	default:
		status, err = useGPU(row, call)
	}
	return status
}

func openGPU(call *C.struct_gpu_call) error {
	var options []string
	for _, option := range unsafe.Slice((**C.char)(call.bytes), call.size) {
		options = append(options, C.GoString(option))
	}
	g, err := cosim.Open(options, cosim.Host{Stdout: stdout{}, Log: stderr{}, Version: release})
	if err == nil {
		call.gpu = C.uintptr_t(cgo.NewHandle(g))
	}
	return err
}

func useGPU(row int, call *C.struct_gpu_call) (C.int, error) {
	handle := cgo.Handle(call.gpu)
	g, bytes := handle.Value().(*cosim.GPU), unsafe.Slice((*byte)(call.bytes), call.size)
	switch row {
	case C.GPU_CLOSE:
		handle.Delete()
		return 0, g.Close()
	case C.GPU_TICK:
		state, err := g.Tick(int64(call.number))
		return C.int(state), err
	case C.GPU_SUBMIT:
		return 0, g.Submit(bytes)
	case C.GPU_COMPLETE:
		return 0, g.Complete(uint64(call.number), bytes)
	case C.GPU_COUNTER:
		value, err := g.Counter(C.GoString((*C.char)(call.bytes)))
		call.number = C.uint64_t(value)
		return 0, err
	case C.GPU_POP_RESPONSE:
		if response, ok := g.PopResponse(); ok {
			call.bytes, call.size = C.CBytes(response), C.size_t(len(response))
			return 1, nil
		}
	case C.GPU_POP_REQUEST:
		if r, ok := g.PopRequest(); ok {
			exportRequest((*C.struct_heddle_gpu_request)(call.bytes), r)
			return 1, nil
		}
	}
	return 0, nil
}

func exportRequest(out *C.struct_heddle_gpu_request, r cosim.Request) {
	*out = C.struct_heddle_gpu_request{
		tag: C.uint64_t(r.Tag), address: C.uint64_t(r.Addr), size: C.uint32_t(r.Size), kind: C.uint32_t(r.Kind), source: C.uint32_t(r.Source),
	}
	if r.Host {
		out.host = 1
	}
	copy(unsafe.Slice((*byte)(&out.data[0]), len(out.data)), r.Data)
}
