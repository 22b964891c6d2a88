// Programs to record, and to run against a server.
#include <atomic>
#include <csignal>
#include <vector>

#include "check.h"

const int N = 4096;

__global__ void add(int *x, int by, int rounds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int r = 0; r < rounds; r++) ((volatile int *)x)[i] += by;
}

// Its cycles depend on the data, so a replay that had other data would not have the same.
__global__ void chase(const int *x, int *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i;
  for (int r = 0; r < x[i] % 7; r++) at = (at * 33 + x[at]) % N;
  y[i] = at;
}

__global__ void greet(int n) { printf("thread %d of %d\n", threadIdx.x, n); }

__global__ void read_clock(long long *out) { *out = clock64(); }

__managed__ int total = 5;
__global__ void count() { atomicAdd(&total, 1); }

static int *managed() {
  int *p;
  OK(cudaMallocManaged(&p, N * sizeof(int)));
  for (int i = 0; i < N; i++) p[i] = i;
  return p;
}

static cudaStream_t new_stream() {
  cudaStream_t s;
  OK(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking));
  return s;
}

static void CUDART_CB double_all(void *data) {
  for (int i = 0; i < N; i++) ((int *)data)[i] *= 2;
}

// The host writes managed memory while kernels that change other parts of it are under way.
CASE(mixed) {
  int *a = managed(), *b = managed(), *staged = pinned<int>(N), *y = on_device<int>(N);
  cudaStream_t first = new_stream(), second = new_stream();
  OK(cudaDeviceSynchronize());
  add<<<N / 128, 128, 0, first>>>(a, 1, 20);
  for (int i = 0; i < N; i++) b[i] = 3 * i;
  chase<<<N / 128, 128, 0, second>>>(b, y);

  cudaGraph_t graph;
  cudaGraphExec_t exec;
  OK(cudaStreamBeginCapture(second, cudaStreamCaptureModeRelaxed));
  add<<<N / 128, 128, 0, second>>>(b, 2, 3);
  OK(cudaMemcpyAsync(staged, b, N * sizeof(int), cudaMemcpyDefault, second));
  OK(cudaLaunchHostFunc(second, double_all, staged));
  OK(cudaMemcpyAsync(b, staged, N * sizeof(int), cudaMemcpyDefault, second));
  chase<<<N / 128, 128, 0, second>>>(b, y);
  OK(cudaStreamEndCapture(second, &graph));
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphLaunch(exec, second));
  OK(cudaGraphLaunch(exec, second));

  std::vector<int> pageable(N, 1);
  for (int round = 0; round < 4; round++) {
    int *scratch;
    cudaStream_t s = round % 2 ? first : second;
    OK(cudaMallocAsync(&scratch, (round / 2 + 1) * N * sizeof(int), s));
    OK(cudaMemcpyAsync(scratch, pageable.data(), N * sizeof(int), cudaMemcpyDefault, s));
    add<<<N / 128, 128, 0, s>>>(scratch, 1, 2);
    OK(cudaFreeAsync(scratch, s));
    if (round == 1) OK(cudaStreamSynchronize(second));
  }
  count<<<2, 32, 0, first>>>();
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < N; i++) CHECK(a[i] == i + 20 && b[i] == ((3 * i + 6) * 2 + 6) * 2);
  EQUAL(total, 69);
  total = 0;
  count<<<1, 32>>>();
  greet<<<1, 2>>>(2);
  OK(cudaDeviceSynchronize());
  EQUAL(total, 32);
}

CASE(polling) {
  int *x = on_device<int>(N);
  cudaStream_t first = new_stream(), second = new_stream();
  add<<<N / 128, 128, 0, first>>>(x, 1, 10);
  add<<<8, 128, 0, second>>>(on_device<int>(N), 1, 60);
  while (cudaStreamQuery(first) == cudaErrorNotReady) {
  }
  add<<<N / 128, 128, 0, first>>>(x, 1, 1);
  OK(cudaDeviceSynchronize());
}

// More launches than a queue holds, so that submitting has to wait.
CASE(deep) {
  int *x = on_device<int>(N);
  cudaStream_t other = new_stream();
  for (int i = 0; i < 2100; i++) add<<<1, 1>>>(x, 1, 1);
  add<<<4, 128, 0, other>>>(x + 128, 1, 4);
  EQUAL(fetch(x), 2100);
}

CASE(plain) {
  int *x = on_device<int>(N);
  add<<<N / 128, 128>>>(x, 7, 1);
  EQUAL(fetch(x + N - 1), 7);
}

CASE(asks_for_sms) {
  int count;
  OK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
  case_plain();
}

CASE(asks_for_occupancy) {
  int blocks;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 32, 0));
  case_plain();
}

CASE(unrepeatable) {
  long long *out = on_device<long long>();
  read_clock<<<1, 1>>>(out);
  fetch(out);
}

CASE(overrun) {
  add<<<1, 33>>>(on_device<int>(32), 1, 1);
  OK(cudaDeviceSynchronize());
}

__global__ void keep_adding(volatile int *x) {
  while (!x[1]) atomicAdd_system((int *)x, 3);
}

// Host and kernel add to one word until the device fails, which it does only where the two have separate copies.
CASE(conflict) {
  int *x = pinned<int>(2);
  keep_adding<<<1, 1>>>(x);
  cudaError_t e;
  do __sync_fetch_and_add(x, 1);
  while ((e = cudaStreamQuery(0)) == cudaErrorNotReady);
  x[1] = 1;
  EQUAL(e, cudaErrorNotSupported);
}

CASE(crash) {
  case_plain();
  raise(SIGKILL);
}

// Each of many clients fills the same addresses with a number of its own, and keeps them until its input ends.
CASE(neighbour) {
  int *x = managed(), me = getpid() % 1000 + 1;
  add<<<N / 128, 128>>>(x, me, 1);
  OK(cudaDeviceSynchronize());
  printf("%p\n", x), fflush(stdout);
  while (getchar() != EOF) {
  }
  add<<<N / 128, 128>>>(x, me, 1);
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < N; i++) EQUAL(x[i], i + 2 * me);
}

static void report_loss(cudaError_t e) {
  void *p;
  printf("%s, then %s\n", cudaGetErrorName(e), (cudaDeviceReset(), cudaGetErrorName(cudaMalloc(&p, 4))));
}

__global__ void announce_and_stay(volatile int *flags) {
  for (flags[0] = 1; !flags[1];) {
  }
}

// These two say when they are under way, and go on until one side is killed.
CASE(mid_kernel) {
  volatile int *flags = pinned<int>(2);
  std::atomic<int> failure{0};
  announce_and_stay<<<1, 1>>>(flags);
  OK(cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t e, void *out) { *(std::atomic<int> *)out = e; }, &failure, 0));
  while (!flags[0]) usleep(100);
  puts("under way"), fflush(stdout);
  cudaError_t e = cudaDeviceSynchronize();
  while (!failure) usleep(100);
  EQUAL(failure, e);
  report_loss(e);
}

CASE(mid_copy) {
  const size_t size = 16 << 20;
  std::vector<char> pageable(size, 1);
  char *a = on_device<char>(size), *b = on_device<char>(size);
  cudaError_t e = cudaSuccess;
  for (int round = 0; !e; round++) {
    cudaMemcpyAsync(a, pageable.data(), size, cudaMemcpyDefault);
    cudaMemcpyAsync(b, a, size, cudaMemcpyDefault);
    if (round == 0) puts("under way"), fflush(stdout);
    e = cudaMemcpy(pageable.data(), b, size, cudaMemcpyDefault);
  }
  report_loss(e);
}
