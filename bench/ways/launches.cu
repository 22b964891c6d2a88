// Streams, events, graphs and printf.
#include <unistd.h>

#include "way.h"

__global__ void tick(int* count) { count[threadIdx.x] += 1; }

// Counts the kernels that were asked for, to compare with those that ran.
struct Counter {
  int* device = upload(vector<int>(32));
  int asked = 0;
  void launch(cudaStream_t stream) { tick<<<1, 32, 0, stream>>>(device); asked++; }
  bool right() { return download(device, 32) == vector<int>(32, asked); }
};

static void streams(cudaStream_t a, cudaStream_t b) {
  Counter c;
  cudaEvent_t there, back;
  MUST(cudaEventCreate(&there));
  MUST(cudaEventCreate(&back));
  auto right = [&] { return c.right(); };
  Side waited{"launch and wait", [&] { c.launch(a); MUST(cudaStreamSynchronize(a)); }};
  compare({"Launch timed by two events", [&] {
    float ms;
    MUST(cudaEventRecord(there, a));
    c.launch(a);
    MUST(cudaEventRecord(back, a));
    MUST(cudaEventSynchronize(back));
    MUST(cudaEventElapsedTime(&ms, there, back));
  }}, waited, 2000, right);
  compare({"Launch and poll", [&] { c.launch(a); while (cudaStreamQuery(a) == cudaErrorNotReady) {} }}, waited, 2000, right);
  compare({"Launch in a new stream", [&] {
    cudaStream_t s;
    MUST(cudaStreamCreate(&s));
    c.launch(s);
    MUST(cudaStreamSynchronize(s));
    MUST(cudaStreamDestroy(s));
  }}, waited, 2000, right);
  compare({"Two streams in turn, by events", [&] {
    c.launch(a);
    MUST(cudaEventRecord(there, a));
    MUST(cudaStreamWaitEvent(b, there));
    c.launch(b);
    MUST(cudaEventRecord(back, b));
    MUST(cudaStreamWaitEvent(a, back));
  }}, {"two launches", [&] { c.launch(a), c.launch(a); }}, 2000, right);
}

static void graphs(cudaStream_t stream, int kernels) {
  Counter c;
  auto launch_all = [&] { for (int i = 0; i < kernels; i++) c.launch(stream); };
  auto build = [&] {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_all();
    c.asked -= kernels;
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&exec, graph));
    MUST(cudaGraphDestroy(graph));
    return exec;
  };
  auto run = [&](cudaGraphExec_t exec) { MUST(cudaGraphLaunch(exec, stream)); MUST(cudaStreamSynchronize(stream)); c.asked += kernels; };
  auto right = [&] { return c.right(); };
  string name = "Graph of " + std::to_string(kernels) + " kernels: ";
  Side direct{"launching them", [&] { launch_all(); MUST(cudaStreamSynchronize(stream)); }};
  cudaGraphExec_t built = build();
  compare({name + "launch", [&] { run(built); }}, direct, 5000 / kernels, right);
  compare({name + "capture and launch", [&] { auto exec = build(); run(exec); MUST(cudaGraphExecDestroy(exec)); }}, direct, 5000 / kernels, right);
}

__host__ __device__ void print_line(int i) { printf("thread %d of %s has %.3f\n", 100000 + i, "grid", 1 + i % 1000 / 125.0); }

__global__ void print_lines() { print_line(blockIdx.x * blockDim.x + threadIdx.x); }

// Both sides print to files, which must then have the same lines.
static void printing(const char* name, int blocks, int threads, int repeats) {
  FILE* files[] = {tmpfile(), tmpfile()};
  int results = dup(1);
  auto restart = [](FILE* file) { return [=] { fflush(stdout); rewind(file); dup2(fileno(file), 1); }; };
  auto lines = [](FILE* file) {
    vector<string> all;
    char line[100];
    for (rewind(file); fgets(line, sizeof line, file);) all.push_back(line);
    std::sort(all.begin(), all.end());
    return all;
  };
  compare({name, [&] { print_lines<<<blocks, threads>>>(); MUST(cudaDeviceSynchronize()); }, restart(files[0])},
          {"libc's printf and fflush", [&] { for (int i = 0; i < blocks * threads; i++) print_line(i); fflush(stdout); }, restart(files[1])},
          repeats, [&] { dup2(results, 1); return lines(files[0]) == lines(files[1]); });
}

static void ways() {
  cudaStream_t a, b;
  MUST(cudaStreamCreate(&a));
  MUST(cudaStreamCreate(&b));
  streams(a, b);
  graphs(a, 4);
  graphs(a, 5000);
  printing("printf, 1 line", 1, 1, 1000);
  printing("printf, 16,384 lines", 64, 256, 1);
}
