// The smallest simulator around a timed GPU: a clock, and a memory that answers after a fixed number of cycles.
//
//   embed LATENCY OPTION...
#include <heddle_gpu.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct pending {
  struct pending *next;
  uint64_t tag, due;
};

static int check(int status) {
  if (status >= 0) return status;
  fprintf(stderr, "%s\n", heddle_gpu_error());
  exit(1);
}

int main(int argc, char **argv) {
  if (argc < 3) return fputs("usage: embed LATENCY OPTION...\n", stderr), 2;
  const uint64_t latency = strtoull(argv[1], NULL, 10);
  heddle_gpu *gpu = heddle_gpu_open((const char *const *)argv + 2);
  check(gpu ? 0 : -1);

  struct pending *oldest = NULL, **end = &oldest;
  int state = 0;
  for (uint64_t now = 0; state >= 0 && !(state & HEDDLE_GPU_DONE); now++) {
    for (state = heddle_gpu_tick(gpu, 1); state >= 0 && state & HEDDLE_GPU_HELD; state = heddle_gpu_tick(gpu, 0)) usleep(20);
    for (struct heddle_gpu_request request; check(heddle_gpu_pop_request(gpu, &request)); end = &(*end)->next) {
      if (!(*end = malloc(sizeof **end))) return 1;
      **end = (struct pending){NULL, request.tag, now + latency};
    }
    for (struct pending *p; (p = oldest) && p->due <= now; free(p)) {
      check(heddle_gpu_complete(gpu, p->tag, NULL, 0));
      if (!(oldest = p->next)) end = &oldest;
    }
  }
  uint64_t cycles;
  if (state < 0) fprintf(stderr, "%s\n", heddle_gpu_error());
  check(heddle_gpu_counter(gpu, "kernel_cycles", &cycles));
  check(heddle_gpu_close(gpu));
  printf("%" PRIu64 " cycles in kernels\n", cycles);
  return state < 0;
}
