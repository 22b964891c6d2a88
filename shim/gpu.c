// The C API to a timed GPU: see heddle_gpu.h.
#define _GNU_SOURCE
#include "gpu.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "shim.h"

struct heddle_gpu {
  uintptr_t in_core;
  int ticked;
};

static __thread char error[GPU_ERROR_SIZE];

const char *heddle_gpu_error(void) { return error; }

static int fail(const char *why) {
  snprintf(error, sizeof error, "%s", why);
  return GPU_FAILED;
}

static int enter(uint32_t row, struct gpu_call *call) {
  call->error = error;
  int status = heddle_opencl_call(GPU_API << 24 | row, call);
  return status == OPENCL_OUT_OF_RESOURCES ? fail("Heddle's core is not loaded, or this is a forked child") : status;
}

static int use(heddle_gpu *gpu, uint32_t row, struct gpu_call *call) {
  if (!gpu) return fail("the GPU is a null pointer");
  call->gpu = gpu->in_core;
  return enter(row, call);
}

heddle_gpu *heddle_gpu_open(const char *const *options) {
  struct gpu_call call = {.bytes = (void *)options};
  while (options && options[call.size]) call.size++;
  heddle_gpu *gpu = calloc(1, sizeof *gpu);
  if ((gpu ? enter(GPU_OPEN, &call) : fail("out of memory")) < 0) {
    free(gpu);
    return NULL;
  }
  gpu->in_core = call.gpu;
  return gpu;
}

int heddle_gpu_close(heddle_gpu *gpu) {
  int status = use(gpu, GPU_CLOSE, &(struct gpu_call){0});
  free(gpu);
  return status;
}

// A handler that interrupts Go would otherwise overrun a goroutine's small stack. SST installs its own late.
static void move_handlers(void) {
  for (int signal = 1; signal < NSIG; signal++) {
    struct sigaction action;
    if (sigaction(signal, NULL, &action) || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) continue;
    action.sa_flags |= SA_ONSTACK;
    sigaction(signal, &action, NULL);
  }
}

int heddle_gpu_tick(heddle_gpu *gpu, uint32_t cycles) {
  if (gpu && !gpu->ticked) {
    gpu->ticked = 1;
    move_handlers();
  }
  return use(gpu, GPU_TICK, &(struct gpu_call){.number = cycles});
}

int heddle_gpu_submit(heddle_gpu *gpu, const void *bytes, size_t size) {
  return use(gpu, GPU_SUBMIT, &(struct gpu_call){.bytes = (void *)bytes, .size = size});
}

int heddle_gpu_pop_response(heddle_gpu *gpu, void **bytes, size_t *size) {
  if (!bytes || !size) return fail("there is nowhere to put a response");
  struct gpu_call call = {0};
  int status = use(gpu, GPU_POP_RESPONSE, &call);
  *bytes = call.bytes;
  *size = call.size;
  return status;
}

int heddle_gpu_pop_request(heddle_gpu *gpu, struct heddle_gpu_request *request) {
  return request ? use(gpu, GPU_POP_REQUEST, &(struct gpu_call){.bytes = request}) : fail("there is nowhere to put a request");
}

int heddle_gpu_complete(heddle_gpu *gpu, uint64_t tag, const void *bytes, size_t size) {
  return use(gpu, GPU_COMPLETE, &(struct gpu_call){.number = tag, .bytes = (void *)bytes, .size = size});
}

int heddle_gpu_counter(heddle_gpu *gpu, const char *name, uint64_t *value) {
  if (!value) return fail("there is nowhere to put a counter");
  struct gpu_call call = {.bytes = (void *)name};
  int status = use(gpu, GPU_COUNTER, &call);
  *value = call.number;
  return status;
}
