// y = a * x + y, twice, checked on the host.
#include <cstdio>
#include <vector>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
  const int n = 1 << 16, block = 256;
  const size_t bytes = n * sizeof(float);
  std::vector<float> host(n);
  for (int i = 0; i < n; i++) host[i] = i;

  float *x, *y;
  cudaMalloc(&x, bytes);
  cudaMalloc(&y, bytes);
  cudaMemcpy(x, host.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemset(y, 0, bytes);
  saxpy<<<(n + block - 1) / block, block>>>(n, 2, x, y);
  saxpy<<<(n + block - 1) / block, block>>>(n, 3, x, y);
  cudaMemcpy(host.data(), y, bytes, cudaMemcpyDeviceToHost);
  cudaFree(x);
  cudaFree(y);
  if (cudaError_t error = cudaGetLastError()) {
    fprintf(stderr, "saxpy: %s\n", cudaGetErrorString(error));
    return 1;
  }

  int wrong = 0;
  for (int i = 0; i < n; i++) wrong += host[i] != 5.0f * i;
  printf("%d of %d values are right\n", n - wrong, n);
  return wrong != 0;
}
