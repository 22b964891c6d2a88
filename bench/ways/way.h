// Times a way of using Heddle beside what it should cost, and prints "way,its_ms,reference,its_ms,verdict".
//   PROGRAM [WORD]   times only the ways with WORD in their names
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>
using std::string;
using std::vector;

#define MUST(call) must(call, #call)
static void must(cudaError_t status, const char* what) {
  if (status) { fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(status)); exit(2); }
}

struct Side {
  string name;
  std::function<void()> work, prepare = [] {};
};

// The best of up to six runs, or of as many as start within two seconds. A run ends when the device is idle.
static double best_ms(const Side& side, int repeats) {
  double best = INFINITY, spent = 0;
  for (int run = 0; run < 6 && (spent < 2000 || run < 2); run++) {
    side.prepare();
    MUST(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; i++) side.work();
    MUST(cudaDeviceSynchronize());
    double ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    best = std::min(best, ms), spent += ms;
  }
  MUST(cudaGetLastError());
  return best / repeats;
}

static string word;
static bool wrong;

// A run of either side does its work `repeats` times. right is asked after both have run.
static void compare(Side way, Side reference, int repeats, std::function<bool()> right) {
  if (way.name.find(word) == string::npos) return;
  double ms = best_ms(way, repeats), reference_ms = best_ms(reference, repeats);
  bool ok = right();
  printf("\"%s\",%.6g,\"%s\",%.6g,%s\n", way.name.c_str(), ms, reference.name.c_str(), reference_ms, ok ? "ok" : "WRONG");
  fflush(stdout);
  wrong |= !ok;
}

// Keeps the compiler from dropping the work that made p.
inline void keep(void* p) { asm volatile("" : : "r"(p) : "memory"); }

template <class T> vector<T> download(const T* device, size_t n) {
  vector<T> host(n);
  MUST(cudaMemcpy(host.data(), device, n * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

template <class T> T* upload(const vector<T>& host) {
  T* device;
  MUST(cudaMalloc(&device, host.size() * sizeof(T)));
  MUST(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class T> vector<T> noise(size_t n, unsigned below) {
  std::mt19937 rng(1);
  vector<T> v(n);
  for (T& x : v) x = rng() % below;
  return v;
}

static void ways();

int main(int argc, char** argv) {
  word = argc > 1 ? argv[1] : "";
  ways();
  return wrong;
}
