/* A timed Heddle GPU as one part of another simulator, which owns its clock and may stand in for its memory.
 * Link with -lheddle-gpu. docs/embedding.md has the options and an example.
 *
 * No call waits for anything. A process may hold about 100 GPUs; each is for one thread at a time.
 * A call that fails returns a negative number or NULL, and heddle_gpu_error says why. */
#ifndef HEDDLE_GPU_H
#define HEDDLE_GPU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct heddle_gpu heddle_gpu;

/* Makes a GPU from a list of "key=value" strings that ends with NULL. */
heddle_gpu *heddle_gpu_open(const char *const *options);

/* Drops unfinished work, writes the results if any were asked for, and frees the GPU even if it fails. */
int heddle_gpu_close(heddle_gpu *gpu);

/* The cause of this thread's latest failure. */
const char *heddle_gpu_error(void);

/* The bits of what heddle_gpu_tick returns. */
enum {
  HEDDLE_GPU_REQUESTS = 1,  /* there are memory requests to pop */
  HEDDLE_GPU_RESPONSES = 2, /* there are responses to pop */
  HEDDLE_GPU_COUNTED = 4,   /* a launch, a copy or a replay has ended, and is in the counters */
  /* A connected program is running, and time stands still until it waits. For cycles that repeat, hold your own clock
   * and tick by 0 until this clears. Cycles that could not pass yet are made up then. */
  HEDDLE_GPU_HELD = 8,
  HEDDLE_GPU_DONE = 16 /* the replay or the connected program is over */
};

/* Lets some cycles of the SMs' clock pass, perhaps none. It fails if the work does, and from then on.
 * A GPU's first tick makes the process's signal handlers use an alternate stack, as any installed later must too. */
int heddle_gpu_tick(heddle_gpu *gpu, uint32_t cycles);

/* With work=messages, takes a serialised Request of heddle.proto. With work=packets, takes an access to Balar's window:
 * the bytes of a store, or none for a load. The next tick begins it, even one of no cycles. */
int heddle_gpu_submit(heddle_gpu *gpu, const void *bytes, size_t size);

/* Returns 1 and the next response, which the caller frees, or 0 if there is none. It is a serialised Reply, or ends the
 * oldest access to the window: a load with its 8 bytes, and a store with none. */
int heddle_gpu_pop_response(heddle_gpu *gpu, void **bytes, size_t *size);

enum { HEDDLE_GPU_READ, HEDDLE_GPU_WRITE, HEDDLE_GPU_ATOMIC };
enum { HEDDLE_GPU_LARGEST_REQUEST = 128 };

struct heddle_gpu_request {
  uint64_t tag;
  uint64_t address;
  uint32_t size;   /* it crosses no multiple of request_size, or of host_request_size */
  uint32_t kind;   /* HEDDLE_GPU_READ, _WRITE or _ATOMIC */
  uint32_t source; /* the SM, or the slice of the L2 */
  /* 1 for the simulated CPU's memory, where data matters. The GPU's own memory is only timed: it keeps the values. */
  uint32_t host;
  uint8_t data[HEDDLE_GPU_LARGEST_REQUEST]; /* what a write stores: zeros, unless it is to the host */
};

/* Returns 1 and the next memory request, or 0 if there is none. The GPU limits how many are outstanding. */
int heddle_gpu_pop_request(heddle_gpu *gpu, struct heddle_gpu_request *request);

/* Ends a request, in any order. A read of the host needs its bytes; other requests ignore them. */
int heddle_gpu_complete(heddle_gpu *gpu, uint64_t tag, const void *bytes, size_t size);

/* Gives a total so far, such as "kernel_cycles" or any counter of stats.json, or else "clock_mhz". */
int heddle_gpu_counter(heddle_gpu *gpu, const char *name, uint64_t *value);

#ifdef __cplusplus
}
#endif

#endif
