// Kernels whose limit is known by construction. The arguments name those to run.
#include <cstdio>
#include <cstdlib>
#include <cstring>

__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Every byte is read once, with wide accesses.
__global__ void stream(const float4 *in, float *out) {
  float4 v = in[thread()];
  if (v.x + v.y + v.z + v.w == 1) *out = 0;
}

// Each lane reads one sector of another row of DRAM.
__global__ void gather(const float *in, float *out) {
  unsigned hash = thread() * 2654435761u;
  hash = (hash ^ hash >> 15) * 2246822519u;
  if (in[hash >> 6] == 1) *out = 0;
}

// One load at a time, each to a new line. The memory is all zeros.
__device__ void walk(const unsigned *next, float *out) {
  unsigned at = blockIdx.x * 4096;
  for (int i = 0; i < 24; i++) at += next[at] + 32;
  if (at == 1) *out = 0;
}
__global__ void chase(const unsigned *next, float *out) { walk(next, out); }
__global__ void chase_crowded(const unsigned *next, float *out) { walk(next, out); }
__global__ void chase_with_shared(const unsigned *next, float *out) { walk(next, out); }

// Four independent chains in each thread.
template <class T> __device__ void multiply(float *out, T x, int steps) {
  T a = x, b = x + 1, c = x + 2, d = x + 3;
#pragma unroll 16
  for (int i = 0; i < steps; i++) a = a * x + x, b = b * x + x, c = c * x + x, d = d * x + x;
  if (a + b + c + d == -1) *out = 0;
}
__global__ void singles(float *out, float x) { multiply(out, x, 512); }
__global__ void doubles(float *out, double x) { multiply(out, x, 256); }
__global__ void few_blocks(float *out, float x) { multiply(out, x, 512); }
__global__ void straggler(float *out, float x) { multiply(out, x, blockIdx.x == 0 ? 2048 : 16); }
__global__ void one_lane(float *out, float x) { multiply(out, x, threadIdx.x % 32 == 0 ? 512 : 0); }

__global__ void sines(float *out, float x) {
#pragma unroll 16
  for (int i = 0; i < 256; i++) x = __sinf(x);
  if (x == 2) *out = 0;
}

__global__ void chain(float *out, float x) {
#pragma unroll 32
  for (int i = 0; i < 2048; i++) x = x * x + x;
  if (x == -1) *out = 0;
}

template <int STRIDE> __global__ void banks(float *out, int steps) {
  __shared__ volatile float words[1024];
  float sum = 0;
#pragma unroll 8
  for (int i = 0; i < steps; i++) sum += words[threadIdx.x % 32 * STRIDE];
  if (sum == -1) *out = 0;
}

// The lanes of a store are a line apart, within what the L2 holds.
__global__ void strided(float *out) {
  for (int i = 0; i < 32; i++) out[thread() * 32 % (1 << 19) + i] = 0;
}

__global__ void one_counter(float *out) { atomicAdd(out, 1.0f); }
__global__ void shared_counter(float *out) {
  __shared__ float sum;
  for (int i = 0; i < 16; i++) atomicAdd(&sum, 1.0f);
}

// One warp works while the others wait.
__global__ void waiting(float *out, float x) {
  if (threadIdx.x < 32) multiply(out, x, 1024);
  __syncthreads();
  if (x == -1) *out = 0;
}

__global__ void tiny(float *out) { *out = 0; }
__global__ void short_blocks(float *out, float x) {
  if (x == -1) *out = 0;
}

int main(int argc, char **argv) {
  int sms;
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  float *in, *out;
  cudaMalloc(&in, 256 << 20);
  cudaMalloc(&out, 4 << 20);
  for (int i = 1; i < argc; i++) {
    auto is = [&](const char *name) { return strcmp(argv[i], name) == 0; };
    auto *next = (const unsigned *)in;
    if (is("stream")) stream<<<4096, 256>>>((const float4 *)in, out);
    else if (is("gather")) gather<<<512, 256>>>(in, out);
    else if (is("chase")) chase<<<sms, 32>>>(next, out);
    else if (is("chase_crowded")) chase_crowded<<<sms, 1024>>>(next + (1 << 22), out);
    else if (is("chase_with_shared")) chase_with_shared<<<8 * sms, 64, 48 << 10>>>(next + (1 << 23), out);
    else if (is("singles")) singles<<<sms, 256>>>(out, 0);
    else if (is("doubles")) doubles<<<sms, 256>>>(out, 0);
    else if (is("few_blocks")) few_blocks<<<2, 512>>>(out, 0);
    else if (is("straggler")) straggler<<<2 * sms, 128>>>(out, 0);
    else if (is("one_lane")) one_lane<<<sms, 256>>>(out, 0);
    else if (is("sines")) sines<<<sms, 512>>>(out, 0);
    else if (is("chain")) chain<<<sms, 128>>>(out, 0);
    else if (is("banks<32>")) banks<32><<<sms, 256>>>(out, 64);
    else if (is("banks<1>")) banks<1><<<sms, 512>>>(out, 512);
    else if (is("strided")) strided<<<sms, 256>>>(out);
    else if (is("one_counter")) one_counter<<<2 * sms, 256>>>(out);
    else if (is("shared_counter")) shared_counter<<<sms, 256>>>(out);
    else if (is("waiting")) waiting<<<sms, 256>>>(out, 0);
    else if (is("tiny")) tiny<<<1, 32>>>(out);
    else if (is("short_blocks")) short_blocks<<<20000, 32>>>(out, 0);
    else if (is("streams")) { // so many small launches, with copies, on four streams
      cudaStream_t streams[4];
      for (auto &s : streams) cudaStreamCreate(&s);
      for (int n = atoi(argv[++i]); n > 0; n--) {
        if (n % 7 == 0) chain<<<1, 32, 0, streams[n % 4]>>>(out, 0);
        else tiny<<<1, 32, 0, streams[n % 4]>>>(out);
        if (n % 50 == 0) cudaMemcpyAsync(in, out, 1 << 20, cudaMemcpyDeviceToDevice, streams[n / 50 % 4]);
      }
    } else return 2;
  }
  return cudaDeviceSynchronize();
}
