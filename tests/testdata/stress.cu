// Each case does COUNT of something, which the environment gives.
#include <thread>
#include <vector>

#include "check.h"

static const int count = atoi(getenv("COUNT") ? getenv("COUNT") : "0");

__global__ void add(int *sum) { atomicAdd(sum, 1); }
__global__ void put(int *p, int value) { *p = value; }
__global__ void add_to(int *sum, const int *p) { *sum += *p; }

static long resident_kib() {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  EQUAL(fscanf(file, "%*d %ld", &pages), 1);
  fclose(file);
  return pages * getpagesize() / 1024;
}

// Each round has an allocation, of one of four kinds, and two launches.
static void churn(int rounds) {
  int *sum = on_device<int>(), want = 0;
  for (int i = 0; i < rounds;) {
    cudaStream_t stream;
    cudaEvent_t event;
    OK(cudaStreamCreate(&stream));
    OK(cudaEventCreate(&event));
    for (int end = min(i + 50, rounds); i < end; i++) {
      int *p, kind = i % 4;
      size_t size = 4 << i % 21;
      OK(kind == 0 ? cudaMalloc(&p, size) : kind == 1 ? cudaMallocHost(&p, size) : kind == 2 ? cudaMallocManaged(&p, size) : cudaMallocAsync(&p, size, stream));
      put<<<1, 1, 0, stream>>>(p, i % 7);
      add_to<<<1, 1, 0, stream>>>(sum, p);
      want += i % 7;
      OK(cudaEventRecord(event, stream));
      OK(kind == 1 ? cudaFreeHost(p) : kind == 3 ? cudaFreeAsync(p, stream) : cudaFree(p));
    }
    OK(cudaEventSynchronize(event));
    OK(cudaEventDestroy(event));
    OK(cudaStreamDestroy(stream));
  }
  EQUAL(fetch(sum), want);
  OK(cudaFree(sum));
}

// Prints the resident memory after each tenth of the rounds. Every tenth has sixteen new threads.
CASE(churn) {
  for (int tenth = 0; tenth < 10; tenth++) {
    std::vector<std::thread> threads;
    for (int i = 0; i < 16; i++) threads.emplace_back(churn, count / 160);
    for (auto &thread : threads) thread.join();
    printf("%ld\n", resident_kib());
  }
}

template <class T, class F> static std::vector<T> many(F make) {
  std::vector<T> all(count);
  for (T &each : all) OK(make(&each));
  return all;
}

// Every other one goes first, which leaves as many gaps as there can be.
template <class T, class F> static void end_all(const std::vector<T> &all, F end) {
  for (int first : {0, 1})
    for (int i = first; i < count; i += 2) OK(end(all[i]));
}

CASE(blocks) {
  int *sum = on_device<int>();
  add<<<10 * count, 32>>>(sum);
  EQUAL(fetch(sum), 320 * count);
}

CASE(queued_launches) {
  int *sum = on_device<int>();
  for (int i = 0; i < count; i++) add<<<1, 1>>>(sum);
  EQUAL(fetch(sum), count);
}

CASE(allocations) { end_all(many<void *>([](void **p) { return cudaMalloc(p, 1000); }), cudaFree); }
CASE(managed_allocations) { end_all(many<void *>([](void **p) { return cudaMallocManaged(p, 1000); }), cudaFree); }

CASE(pooled_allocations) {
  for (int size : {1000, 3000})
    end_all(many<void *>([=](void **p) { return cudaMallocAsync(p, size, 0); }), [](void *p) { return cudaFreeAsync(p, 0); });
  OK(cudaDeviceSynchronize());
}

CASE(registrations) {
  char *next = (char *)calloc(count + 1, 4096);
  end_all(many<void *>([&](void **p) { return cudaHostRegister(*p = next += 4096, 64, 0); }), cudaHostUnregister);
}

// They all have work at once, since each waits for the first.
CASE(streams) {
  int *sum = on_device<int>();
  volatile int *open = pinned<int>();
  OK(cudaLaunchHostFunc(0, [](void *open) { while (!*(volatile int *)open) usleep(1000); }, (void *)open));
  auto streams = many<cudaStream_t>(cudaStreamCreate);
  for (cudaStream_t stream : streams) add<<<1, 1, 0, stream>>>(sum);
  *open = 1;
  end_all(streams, cudaStreamSynchronize);
  EQUAL(fetch(sum), count);
  end_all(streams, cudaStreamDestroy);
}

CASE(events) {
  int *sum = on_device<int>(), turn = 0;
  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams) OK(cudaStreamCreate(&stream));
  auto events = many<cudaEvent_t>([](cudaEvent_t *event) { return cudaEventCreate(event); });
  for (cudaEvent_t event : events) {
    add<<<1, 1, 0, streams[turn]>>>(sum);
    OK(cudaEventRecord(event, streams[turn]));
    OK(cudaStreamWaitEvent(streams[turn ^= 1], event));
  }
  EQUAL(fetch(sum), count);
  end_all(events, cudaEventDestroy);
}

static void launch_and_update(cudaGraph_t graph, int *sum) {
  cudaGraph_t clone;
  cudaGraphExec_t exec;
  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphLaunch(exec, 0));
  OK(cudaGraphExecUpdate(exec, clone, &info));
  OK(cudaGraphLaunch(exec, 0));
  EQUAL(fetch(sum), 2 * count);
  OK(cudaGraphExecDestroy(exec));
  OK(cudaGraphDestroy(clone));
}

CASE(graph_chain) {
  int *sum = on_device<int>();
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < count; i++) add<<<1, 1, 0, cudaStreamPerThread>>>(sum);
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  launch_and_update(graph, sum);
  OK(cudaGraphDestroy(graph));
}

CASE(graph_fan) {
  int *sum = on_device<int>();
  void *arguments[] = {&sum};
  cudaKernelNodeParams params = {(void *)add, 1, 1, 0, arguments};
  cudaGraph_t graph;
  cudaGraphNode_t first, last;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddEmptyNode(&first, graph, nullptr, 0));
  auto nodes = many<cudaGraphNode_t>([&](cudaGraphNode_t *node) { return cudaGraphAddKernelNode(node, graph, &first, 1, &params); });
  OK(cudaGraphAddEmptyNode(&last, graph, nodes.data(), count));
  launch_and_update(graph, sum);
  end_all(nodes, cudaGraphDestroyNode);
  OK(cudaGraphDestroy(graph));
}
