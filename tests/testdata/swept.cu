// Programs to sweep. Each adds a line to the file "runs".
#include "check.h"

__global__ void add(int *x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] += i;
}

__global__ void stamp(int *x, int *cycles) {
  long long start = clock64();
  if (*(volatile int *)x >= 0) *cycles = clock64() - start;
}

static int begin() {
  int sms;
  OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  FILE *runs = fopen("runs", "a");
  fprintf(runs, "%d\n", sms);
  fclose(runs);
  return sms;
}

static void launch(int blocks, int n) {
  int *x = on_device<int>(n);
  add<<<blocks, 32>>>(x, n);
  EQUAL(fetch(x + n - 1), n - 1);
}

static int number_in(FILE *file) {
  int n = 0;
  return file && fscanf(file, "%d", &n) == 1 ? n : 0;
}

// Sizes its grid from the GPU, and its data from a file and a variable. On 4 SMs it waits while there is a gate.
CASE(sized) {
  int sms = begin();
  while (sms == 4 && !access("gate", F_OK)) usleep(10000);
  const char *more = getenv("MORE");
  launch(sms, 256 + number_in(fopen("input", "r")) + (more ? atoi(more) : 0));
}

CASE(picky) {
  int sms = begin();
  if (sms == 2) fprintf(stderr, "two SMs are too few\n"), exit(3);
  if (sms == 3) abort();
  if (sms != 4) launch(sms, 64);
}

// It checks no errors. Its kernel faults on 2 SMs, and on 3 it launches none.
CASE(careless) {
  int sms = begin();
  fprintf(stderr, "on %d SMs\n", sms);
  if (sms != 3) add<<<1, 32>>>(sms == 2 ? nullptr : on_device<int>(32), 32);
  cudaDeviceSynchronize();
  exit(0);
}

CASE(piped) {
  begin();
  launch(1, 32 + number_in(stdin));
}

// Each of these takes its course from something that the timing decides.
CASE(timed) {
  begin();
  cudaEvent_t start, end;
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaEventRecord(start));
  launch(1, 256);
  OK(cudaEventRecord(end));
  OK(cudaEventSynchronize(end));
  float ms;
  OK(cudaEventElapsedTime(&ms, start, end));
  launch(1, 32 + int(ms * 1e5f) % 2000);
}

CASE(polling) {
  begin();
  add<<<1, 32>>>(on_device<int>(2048), 2048);
  int polls = 0;
  while (cudaStreamQuery(0) == cudaErrorNotReady) polls++;
  launch(1, 32 + polls % 64 * 32);
}

CASE(clocked) {
  begin();
  int *cycles = on_device<int>();
  stamp<<<1, 1>>>(on_device<int>(), cycles);
  launch(1, 32 + (unsigned)fetch(cycles) % 2000);
}

CASE(clocked_managed) {
  begin();
  int *cycles;
  OK(cudaMallocManaged(&cycles, sizeof *cycles));
  stamp<<<1, 1>>>(on_device<int>(), cycles);
  OK(cudaDeviceSynchronize());
  launch(1, 32 + (unsigned)*cycles % 2000);
}

// Passes a number to itself through a file, as another copy in the same folder does meanwhile.
CASE(scratch) {
  int sms = begin();
  FILE *file = fopen("scratch", "w");
  fprintf(file, "%d\n", sms);
  fclose(file);
  usleep(200000);
  launch(1, 32 + 32 * number_in(fopen("scratch", "r")));
}
