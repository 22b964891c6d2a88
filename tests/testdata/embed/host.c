// Drives heddle_gpu.h as another simulator would. Its argument is the text of add.ptx.
#include <assert.h>
#include <heddle_gpu.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "../../../sst/examples/add_messages.h"

enum { COUNT = 2048, MOST = 4096, BASE = 1 << 30 };
static const char *ptx;

struct system {
  heddle_gpu *gpu;
  struct adder client;
  uint64_t latency, now, bytes[3], sources;
  struct {
    uint64_t tag, due;
  } pending[MOST];
  unsigned first, end;
  int done;
};

static void send(void *gpu, const uint8_t *bytes, size_t size) { assert(heddle_gpu_submit(gpu, bytes, size) == 0); }

static struct system *start(const char *attach, uint64_t latency) {
  struct system *s = calloc(1, sizeof *s);
  s->gpu = heddle_gpu_open((const char *[]){"gpu=v100", "set=sm.count=4", "set=instruction_cache.perfect=true", "set=copy.fills_l2=false",
                                            "work=messages", "memory_base=0x40000000", attach, NULL});
  assert(s->gpu);
  s->latency = latency;
  s->client = (struct adder){COUNT, s->gpu, send};
  adder_start(&s->client, ptx);
  return s;
}

static void cycle(struct system *s) {
  const int state = heddle_gpu_tick(s->gpu, 1);
  assert(state >= 0 && !(state & (HEDDLE_GPU_HELD | HEDDLE_GPU_DONE)) && ++s->now < 1000000);
  for (struct heddle_gpu_request r; heddle_gpu_pop_request(s->gpu, &r);) {
    assert(state & HEDDLE_GPU_REQUESTS && !r.host && r.size == 32 && r.address - BASE < 2 << 20 && s->end < MOST);
    s->bytes[r.kind] += r.size;
    s->sources |= 1ull << r.source;
    s->pending[s->end].tag = r.tag;
    s->pending[s->end++].due = s->now + s->latency;
  }
  for (; s->first < s->end && s->pending[s->first].due <= s->now; s->first++) assert(!heddle_gpu_complete(s->gpu, s->pending[s->first].tag, NULL, 0));
  void *bytes;
  for (size_t size; heddle_gpu_pop_response(s->gpu, &bytes, &size); free(bytes)) {
    s->done |= adder_hear(&s->client, bytes, size);
    assert(s->done >= 0);
  }
}

static uint64_t counter(struct system *s, const char *name) {
  uint64_t value;
  assert(!heddle_gpu_counter(s->gpu, name, &value));
  return value;
}

static void *run(void *system) {
  struct system *s = system;
  while (!s->done) cycle(s);
  return NULL;
}

static void refused(int status, const char *cause) { assert(status < 0 && strstr(heddle_gpu_error(), cause)); }

static void on_alarm(int signal) {
  volatile char deep[64 << 10]; // far more than a goroutine's stack
  for (size_t i = 0; i < sizeof deep; i += 64) deep[i] = signal;
}

int main(int argc, char **argv) {
  assert(argc == 2);
  ptx = argv[1];
  struct system *all[] = {start("attach=sm", 100), start("attach=sm", 300), start("attach=l2", 100), start("attach=l2", 300), start("attach=none", 0)};
  signal(SIGALRM, on_alarm); // late, as SST does
  assert(heddle_gpu_tick(all[0]->gpu, 0) >= 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  for (int done = 0; done < 5;) {
    done = 0;
    for (int i = 0; i < 5; i++) cycle(all[i]), done += all[i]->done;
  }
  uint64_t cycles[5];
  for (int i = 0; i < 5; i++) {
    cycles[i] = counter(all[i], "kernel_cycles");
    assert(counter(all[i], "kernels") == 1 && counter(all[i], "copy_bytes") == 12 * COUNT && counter(all[i], "clock_mhz") == 1530);
    assert(all[i]->bytes[HEDDLE_GPU_READ] == (i < 4 ? 8 * COUNT : 0) && all[i]->bytes[HEDDLE_GPU_WRITE] == (i < 2 ? 4 * COUNT : 0));
  }
  // All blocks start at once. Each waits for its loads and then for its store, which an L2 answers by itself.
  assert(all[0]->sources == 15 && cycles[1] - cycles[0] >= 400 - 20 && cycles[1] - cycles[0] <= 400 + 20 && cycles[3] - cycles[2] == 200);

  struct system *twins[] = {start("attach=sm", 100), start("attach=sm", 100)};
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) assert(!pthread_create(&threads[i], NULL, run, twins[i]));
  for (int i = 0; i < 2; i++) assert(!pthread_join(threads[i], NULL) && counter(twins[i], "kernel_cycles") == cycles[0] && !heddle_gpu_close(twins[i]->gpu));

  struct system *cut = start("attach=sm", 1 << 20);
  while (!cut->end) cycle(cut);
  assert(!heddle_gpu_close(cut->gpu));

  heddle_gpu *gpu = all[0]->gpu;
  refused(heddle_gpu_open((const char *[]){"work=messages", "gpu=voodoo", NULL}) ? 0 : -1, "voodoo");
  refused(heddle_gpu_open(NULL) ? 0 : -1, "source of work");
  refused(heddle_gpu_tick(NULL, 1), "null");
  refused(heddle_gpu_complete(gpu, all[0]->pending[0].tag, NULL, 0), "outstanding");
  refused(heddle_gpu_submit(gpu, "\xff", 1), "not a Request");
  refused(heddle_gpu_submit(gpu, NULL, 1), "null");
  refused(heddle_gpu_counter(gpu, "bogus", cycles), "bogus");
  for (int i = 0; i < 5; i++) assert(heddle_gpu_tick(all[i]->gpu, 10) == 0 && !heddle_gpu_close(all[i]->gpu));
  return 0;
}
