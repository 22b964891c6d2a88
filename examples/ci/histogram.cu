#include "histogram.h"

// Each block counts in shared memory, with a thread for each bin, and then adds its counts to the total.
__global__ void count(const unsigned char *data, size_t size, unsigned *counts) {
  __shared__ unsigned own[bins];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (size_t i = blockIdx.x * bins + threadIdx.x; i < size; i += gridDim.x * bins) atomicAdd(&own[data[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

int histogram(const unsigned char *data, size_t size, unsigned counts[bins]) {
  unsigned char *device_data = nullptr;
  unsigned *device_counts = nullptr;
  cudaMalloc(&device_data, size);
  cudaMalloc(&device_counts, bins * sizeof(unsigned));
  cudaMemcpy(device_data, data, size, cudaMemcpyHostToDevice);
  cudaMemset(device_counts, 0, bins * sizeof(unsigned));
  count<<<32, bins>>>(device_data, size, device_counts);
  cudaMemcpy(counts, device_counts, bins * sizeof(unsigned), cudaMemcpyDeviceToHost);
  cudaFree(device_data);
  cudaFree(device_counts);
  return cudaGetLastError();
}
