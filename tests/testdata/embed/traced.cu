// Makes the calls of the trace that balar_test.go writes, or with an argument, is "dying" or "polling" after its launch.
#include <unistd.h>

#include <cstdio>
#include <vector>

const int n = 2048;

template <class T, int twice> __global__ void scale(const T *x, T *y, float a, double b, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = twice * a * x[i] + b;
}

int main(int argc, char **argv) {
  std::vector<int> host(n);
  for (int i = 0; i < n; i++) host[i] = i;
  int *x, *y, called = argc == 1;
  cudaMalloc(&x, 4 * n);
  cudaMalloc(&y, 4 * n);
  cudaMemcpy(x, host.data(), 4 * n, cudaMemcpyHostToDevice);
  scale<int, 2><<<n / 128, 128>>>(x, y, 1.5f, -7, n);
  if (argc > 1 && argv[1][0] == 'd') _exit(3);
  if (argc > 1) {
    cudaLaunchHostFunc(0, [](void *flag) { *(int *)flag = 1; }, &called);
    while (cudaStreamQuery(0) == cudaErrorNotReady) continue;
  }
  cudaMemcpy(host.data(), y, 4 * n, cudaMemcpyDeviceToHost);
  cudaFree(x);
  cudaFree(y);
  for (int i = 0; i < n; i++)
    if (host[i] != 3 * i - 7) return 1;
  puts("right");
  return !called;
}
