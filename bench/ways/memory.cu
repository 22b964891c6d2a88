// Copies, fills and allocation. The references run on one core.
#include "way.h"

static void copies(string size, size_t width, size_t height, int repeats) {
  size_t n = width * height, pitch = width + 64;
  // In this order, since memcpy is slow on some CPUs between blocks that are just over a page apart.
  vector<char> from = noise<char>(n, 128), pitched(pitch * height), to(n);
  char *a = upload(from), *b = upload(to), *rows = upload(pitched), *pinned;
  MUST(cudaMallocHost(&pinned, n));
  memcpy(pinned, from.data(), n);
  auto clear = [&] { MUST(cudaMemset(b, 0, n)); };
  auto arrived = [&] { return download(b, n) == from; };
  Side plain{"memcpy", [&] { keep(memcpy(to.data(), from.data(), n)); }};
  compare({"Copy from pageable memory, " + size, [&] { MUST(cudaMemcpy(b, from.data(), n, cudaMemcpyHostToDevice)); }, clear}, plain, repeats, arrived);
  compare({"Async copy from pageable memory, " + size, [&] { MUST(cudaMemcpyAsync(b, from.data(), n, cudaMemcpyHostToDevice)); }, clear}, plain, repeats, arrived);
  compare({"Async copy from pinned memory, " + size, [&] { MUST(cudaMemcpyAsync(b, pinned, n, cudaMemcpyHostToDevice)); }, clear}, plain, repeats, arrived);
  compare({"Copy on the device, " + size, [&] { MUST(cudaMemcpy(b, a, n, cudaMemcpyDeviceToDevice)); }, clear}, plain, repeats, arrived);
  vector<char> back(n);
  compare({"Copy to pageable memory, " + size, [&] { MUST(cudaMemcpy(back.data(), a, n, cudaMemcpyDeviceToHost)); }}, plain, repeats, [&] { return back == from; });
  compare({"2D copy, " + size, [&] { MUST(cudaMemcpy2D(rows, pitch, from.data(), width, width, height, cudaMemcpyHostToDevice)); }},
          {"memcpy of each row", [&] { for (size_t y = 0; y < height; y++) keep(memcpy(&pitched[y * pitch], &from[y * width], width)); }},
          repeats, [&] { return download(rows, pitched.size()) == pitched; });
  for (int value : {0, 7})
    compare({"Memset to " + std::to_string(value) + ", " + size, [&] { MUST(cudaMemset(a, value, n)); }},
            {"memset", [&] { keep(memset(to.data(), value, n)); }}, repeats, [&] { return download(a, n) == to; });
  for (char* p : {a, b, rows}) MUST(cudaFree(p));
  MUST(cudaFreeHost(pinned));
}

// Each side fills what it allocates, since untouched pages cost nothing.
static void allocation(string size, size_t n, int repeats) {
  char *p, last = 0;
  Side plain{"malloc, memset and free", [&] { void* q = malloc(n); keep(memset(q, 1, n)); free(q); }};
  auto use = [&] { MUST(cudaMemset(p, 1, n)); MUST(cudaMemcpy(&last, p + n - 1, 1, cudaMemcpyDefault)); };
  auto use_on_host = [&] { memset(p, 1, n); last = p[n - 1]; };
  auto way = [&](string name, std::function<void()> work) { compare({name + ", " + size, work, [&] { last = 0; }}, plain, repeats, [&] { return last == 1; }); };
  way("cudaMalloc, fill and free", [&] { MUST(cudaMalloc(&p, n)); use(); MUST(cudaFree(p)); });
  way("Pool: allocate, fill and free", [&] { MUST(cudaMallocAsync(&p, n, 0)); use(); MUST(cudaFreeAsync(p, 0)); });
  way("Managed: allocate, fill and free", [&] { MUST(cudaMallocManaged(&p, n)); use_on_host(); MUST(cudaFree(p)); });
  way("Pinned: allocate, fill and free", [&] { MUST(cudaMallocHost(&p, n)); use_on_host(); MUST(cudaFreeHost(p)); });
}

static void many_allocations() {
  vector<void*> all(20000), seen;
  auto right = [&] { std::sort(seen.begin(), seen.end()); return std::adjacent_find(seen.begin(), seen.end()) == seen.end(); };
  auto size = [&](void*& p) { return 100 + (&p - all.data()) * 37 % 4000; };
  Side plain{"malloc and free", [&] { for (auto& p : all) p = malloc(size(p)); for (auto p : all) free(p); }};
  compare({"cudaMalloc 20,000 blocks, and free", [&] { for (auto& p : all) MUST(cudaMalloc(&p, size(p))); seen = all; for (auto p : all) MUST(cudaFree(p)); }}, plain, 1, right);
  compare({"Pool: allocate 20,000 blocks, and free", [&] { for (auto& p : all) MUST(cudaMallocAsync(&p, size(p), 0)); seen = all; for (auto p : all) MUST(cudaFreeAsync(p, 0)); }}, plain, 1, right);
}

// A pool that keeps its memory, and has many blocks to spare.
static void full_pool() {
  cudaMemPool_t pool;
  uint64_t all = UINT64_MAX;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all));
  void *first = nullptr, *p;
  auto cycle = [&](size_t size) { MUST(cudaMallocAsync(&p, size, 0)); MUST(cudaFreeAsync(p, 0)); };
  auto stock = [&] { for (int size = 1; size <= 5000; size++) cycle(size); first = p; };
  compare({"Pool with 5,000 spare blocks: allocate, free and wait", [&] { cycle(5000); MUST(cudaStreamSynchronize(0)); }, stock},
          {"malloc and free", [&] { void* q = malloc(5000); keep(q); free(q); }}, 200, [&] { return p == first; });
}

static void column() {
  size_t n = 1 << 20;
  vector<int> matrix = noise<int>(4 * n, 1000), got(n), want(n);
  int* device = upload(matrix);
  compare({"2D copy of a column of a million", [&] { MUST(cudaMemcpy2D(got.data(), 4, device, 16, 4, n, cudaMemcpyDeviceToHost)); }},
          {"a loop", [&] { for (size_t i = 0; i < n; i++) want[i] = matrix[4 * i]; }}, 1, [&] { return got == want; });
}

static void ways() {
  copies("4 KiB", 256, 16, 2000);
  copies("64 MiB", 8192, 8192, 1);
  column();
  allocation("4 KiB", 4 << 10, 1000);
  allocation("4 MiB", 4 << 20, 20);
  allocation("64 MiB", 64 << 20, 1);
  many_allocations();
  full_pool();
}
