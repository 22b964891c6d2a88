// Products of square matrices of halves on the tensor cores, beside a kernel that does the same with float fmas.
#include <cuda_fp16.h>
#include <mma.h>

#include "way.h"
using namespace nvcuda::wmma;

// A block of 128 threads computes a square of C, and takes slices of A and B through shared memory.
constexpr int square = 64, slice = 32, padding = 8;

template <class T> struct Slices {
  alignas(32) T a[square][slice + padding], b[slice][square + padding];

  __device__ void fetch(const T* from_a, const T* from_b, int n, int k) {
    constexpr int run = sizeof(int4) / sizeof(T);
    __syncthreads();
    for (int i = threadIdx.x * run; i < square * slice; i += 128 * run) {
      (int4&)a[i / slice][i % slice] = (int4&)from_a[(blockIdx.y * square + i / slice) * n + k + i % slice];
      (int4&)b[i / square][i % square] = (int4&)from_b[(k + i / square) * n + blockIdx.x * square + i % square];
    }
    __syncthreads();
  }
};

// Each thread has 8 by 4 sums.
__global__ void by_fmas(const float* a, const float* b, float* c, int n) {
  __shared__ Slices<float> s;
  int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sums[8][4] = {};
  for (int k = 0; k < n; k += slice) {
    s.fetch(a, b, n, k);
#pragma unroll 2
    for (int step = 0; step < slice; step++)
      for (int i = 0; i < 8; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += s.a[8 * i + y][step] * s.b[step][16 * j + x];
  }
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 4; j++) c[(blockIdx.y * square + 8 * i + y) * n + blockIdx.x * square + 16 * j + x] = sums[i][j];
}

// In the rest, each warp has a quarter of the square.
__device__ int first_row() { return threadIdx.x / 64 * 32; }
__device__ int first_column() { return threadIdx.x / 32 % 2 * 32; }
__device__ float* quarter(float* c, int n) { return c + (blockIdx.y * square + first_row()) * n + blockIdx.x * square + first_column(); }

__global__ void by_wmma(const half* a, const half* b, float* c, int n) {
  __shared__ Slices<half> s;
  fragment<matrix_a, 16, 16, 16, half, row_major> x[2];
  fragment<matrix_b, 16, 16, 16, half, row_major> y[2];
  fragment<accumulator, 16, 16, 16, float> sums[4];
  for (auto& sum : sums) fill_fragment(sum, 0);
  for (int k = 0; k < n; k += slice) {
    s.fetch(a, b, n, k);
    for (int step = 0; step < slice; step += 16) {
      for (int i = 0; i < 2; i++) {
        load_matrix_sync(x[i], &s.a[first_row() + 16 * i][step], slice + padding);
        load_matrix_sync(y[i], &s.b[step][first_column() + 16 * i], square + padding);
      }
      for (int i = 0; i < 4; i++) mma_sync(sums[i], x[i / 2], y[i % 2], sums[i]);
    }
  }
  for (int i = 0; i < 4; i++) store_matrix_sync(quarter(c, n) + i / 2 * 16 * n + i % 2 * 16, sums[i], n, mem_row_major);
}

#define LDMATRIX(how, r, p) \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"((unsigned)__cvta_generic_to_shared(p)))

__device__ void mma(float* d, const unsigned* x, const unsigned* y) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
}

__global__ void by_mma(const half* a, const half* b, float* c, int n) {
  __shared__ Slices<half> s;
  int lane = threadIdx.x % 32;
  unsigned x[2][4], y[2][4];
  float sums[8][4] = {};
  for (int k = 0; k < n; k += slice) {
    s.fetch(a, b, n, k);
    for (int step = 0; step < slice; step += 16) {
      for (int i = 0; i < 2; i++) {
        LDMATRIX("", x[i], &s.a[first_row() + 16 * i + lane % 16][step + lane / 16 * 8]);
        LDMATRIX(".trans", y[i], &s.b[step + lane % 16][first_column() + 16 * i + lane / 16 * 8]);
      }
      for (int i = 0; i < 8; i++) mma(sums[i], x[i / 4], y[i % 4 / 2] + i % 2 * 2);
    }
  }
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 4; j += 2)
      (float2&)quarter(c, n)[(i / 4 * 16 + j * 4 + lane / 4) * n + i % 4 * 8 + lane % 4 * 2] = {sums[i][j], sums[i][j + 1]};
}

// The elements are small integers, so every sum is exact.
static void products(int n, int repeats) {
  auto all = noise<float>(2 * n * n, 16);
  float *floats = upload(all), *want = upload(vector<float>(n * n));
  half* halves = upload(vector<half>(all.begin(), all.end()));
  dim3 grid(n / square, n / square);
  for (auto way : {std::pair{"wmma", by_wmma}, {"mma and ldmatrix", by_mma}}) {
    float* got = upload(vector<float>(n * n));
    compare({"Matrix product by " + string(way.first) + ", " + std::to_string(n) + " a side",
             [&] { way.second<<<grid, 128>>>(halves, halves + n * n, got, n); }},
            {"float fmas", [&] { by_fmas<<<grid, 128>>>(floats, floats + n * n, want, n); }}, repeats, [&] {
              auto c = download(got, n * n);
              float last = 0;
              for (int k = 0; k < n; k++) last += all[(n - 1) * n + k] * all[n * n + k * n + n - 1];
              return c.back() == last && c == download(want, n * n);
            });
  }
}

static void ways() {
  products(64, 100);
  products(1024, 1);
}
