// Reverses an array through shared memory, with a race for heddle check to find. -DFIXED mends it.
#include <cstdio>

constexpr int n = 64;

__global__ void reverse(int *data) {
  __shared__ int tile[n];
  tile[threadIdx.x] = data[threadIdx.x];
#ifdef FIXED
  __syncthreads();
#endif
  data[threadIdx.x] = tile[n - 1 - threadIdx.x];
}

int main() {
  int *data;
  if (cudaError_t error = cudaMallocManaged(&data, n * sizeof(int))) {
    fprintf(stderr, "race: %s\n", cudaGetErrorString(error));
    return 1;
  }
  for (int i = 0; i < n; i++) data[i] = i;
  reverse<<<1, n>>>(data);
  cudaDeviceSynchronize();

  int wrong = 0;
  for (int i = 0; i < n; i++) wrong += data[i] != n - 1 - i;
  printf("%d of %d values are right\n", n - wrong, n);
  cudaFree(data);
  return wrong != 0;
}
