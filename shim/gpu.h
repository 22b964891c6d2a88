// The calls between libheddle-gpu.so and the Go core.
#ifndef HEDDLE_SHIM_GPU_H
#define HEDDLE_SHIM_GPU_H

#pragma GCC visibility push(default)
#include "../include/heddle_gpu.h"
#pragma GCC visibility pop

// The rows of a selector, whose API is GPU_API.
enum { GPU_OPEN, GPU_CLOSE, GPU_TICK, GPU_SUBMIT, GPU_POP_RESPONSE, GPU_POP_REQUEST, GPU_COMPLETE, GPU_COUNTER };
enum { GPU_API = 3, GPU_ERROR_SIZE = 4096, GPU_FAILED = -1 };

// The arguments and results of every call.
struct gpu_call {
  uintptr_t gpu;
  uint64_t number;
  void *bytes;
  size_t size;
  char *error;
};

#endif
