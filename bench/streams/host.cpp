// The machine's memory bandwidth: the streaming kernels as vector loops, on every core, in huge pages.
//   PROGRAM plain|streaming   prints what the harness does. Streaming stores go around the caches.
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "length.h"

typedef float Line __attribute__((vector_size(64), aligned(64)));
static const size_t lines = length * sizeof(float) / sizeof(Line);

// Stores value(i) in each line i, and returns the milliseconds.
template <bool streaming, class F> double pass(Line* out, F value) {
  auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> threads;
  for (size_t t = 0, count = std::thread::hardware_concurrency(); t < count; t++)
    threads.emplace_back([=] {
      for (size_t i = lines * t / count, end = lines * (t + 1) / count; i < end; i++)
        if (streaming) __builtin_nontemporal_store(value(i), out + i);
        else out[i] = value(i);
    });
  for (auto& thread : threads) thread.join();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

static Line* array(float value) {
  Line* p = (Line*)aligned_alloc(2 << 20, lines * sizeof(Line));
  if (!p) { perror("aligned_alloc"); exit(2); }
  madvise(p, lines * sizeof(Line), MADV_HUGEPAGE);
  pass<false>(p, [=](size_t) { return Line{} + value; });
  return p;
}

static const int passes = 6;

template <bool streaming, class F> void measure(const char* name, int arrays, Line* out, float want, F value) {
  double first = pass<streaming>(out, value), best = first;
  for (int i = 1; i < passes; i++) best = std::min(best, pass<streaming>(out, value));
  bool right = out[0][0] == want && out[lines - 1][15] == want;
  printf("%s,%.6g,%.6g,%s\n", name, first / gigabytes(arrays), best / gigabytes(arrays), right ? "ok" : "WRONG");
}

template <bool streaming> void measure_all() {
  Line *x = array(1), *y = array(2), *out = array(0);
  measure<streaming>("fill", 1, out, 3, [](size_t) { return Line{} + 3; });
  measure<streaming>("copy", 2, out, 1, [=](size_t i) { return x[i]; });
  measure<streaming>("triad", 3, out, 5, [=](size_t i) { return 3 * x[i] + y[i]; });
  measure<streaming>("update", 3, y, 2 + 3 * passes, [=](size_t i) { return 3 * x[i] + y[i]; });
}

int main(int argc, char** argv) { argc > 1 && !strcmp(argv[1], "streaming") ? measure_all<true>() : measure_all<false>(); }
