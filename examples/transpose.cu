// Transposes a matrix in three ways, whose reports show why they differ: see docs/report.md.
//
//   nvcc -arch=sm_70 -lineinfo transpose.cu -o transpose
//   heddle sim --gpu v100 --out results -- ./transpose [naive|tiled|tuned]
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>

constexpr int N = 1024, TILE = 32, ROWS = 8;

// A warp reads along a row and writes down a column, so each lane's store has a sector to itself.
__global__ void transpose_naive(float *out, const float *in) {
  int x = blockIdx.x * TILE + threadIdx.x;
  int y = blockIdx.y * TILE + threadIdx.y;
  for (int i = 0; i < TILE; i += ROWS)
    out[x * N + y + i] = in[(y + i) * N + x];
}

// A tile turns in shared memory, so that reads and writes both go along rows.
template <int WIDTH> __device__ void through_tile(float *out, const float *in) {
  __shared__ float tile[TILE][WIDTH];
  int x = blockIdx.x * TILE + threadIdx.x;
  int y = blockIdx.y * TILE + threadIdx.y;
  for (int i = 0; i < TILE; i += ROWS)
    tile[threadIdx.y + i][threadIdx.x] = in[(y + i) * N + x];
  __syncthreads();
  x = blockIdx.y * TILE + threadIdx.x;
  y = blockIdx.x * TILE + threadIdx.y;
  for (int i = 0; i < TILE; i += ROWS)
    out[(y + i) * N + x] = tile[threadIdx.x][threadIdx.y + i];
}

// But a column of the tile lies all in one bank...
__global__ void transpose_tiled(float *out, const float *in) { through_tile<TILE>(out, in); }

// ...unless each row has a word of padding.
__global__ void transpose_tuned(float *out, const float *in) { through_tile<TILE + 1>(out, in); }

int main(int argc, char **argv) {
  const struct {
    const char *name;
    void (*kernel)(float *, const float *);
  } ways[] = {{"naive", transpose_naive}, {"tiled", transpose_tiled}, {"tuned", transpose_tuned}};

  std::vector<float> matrix(N * N), result(N * N);
  std::iota(matrix.begin(), matrix.end(), 0.0f);
  const size_t bytes = N * N * sizeof(float);
  float *in, *out;
  cudaMalloc(&in, bytes);
  cudaMalloc(&out, bytes);

  int ran = 0;
  for (auto way : ways) {
    if (argc > 1 && strcmp(argv[1], way.name) != 0) continue;
    cudaMemset(out, 0, bytes);
    cudaMemcpy(in, matrix.data(), bytes, cudaMemcpyHostToDevice);
    way.kernel<<<dim3(N / TILE, N / TILE), dim3(TILE, ROWS)>>>(out, in);
    if (cudaError_t error = cudaMemcpy(result.data(), out, bytes, cudaMemcpyDeviceToHost)) {
      fprintf(stderr, "%s: %s\n", way.name, cudaGetErrorString(error));
      return 1;
    }
    for (int i = 0; i < N * N; i++)
      if (result[i] != matrix[i % N * N + i / N]) {
        fprintf(stderr, "%s: element %d is wrong\n", way.name, i);
        return 1;
      }
    printf("%s: ok\n", way.name);
    ran++;
  }
  if (ran == 0) fprintf(stderr, "usage: %s [naive|tiled|tuned]\n", argv[0]);
  return ran == 0;
}
