// The source that the PTX beside it stands for.
__global__ void scale(float *data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[8 * i] *= 2;
}

__global__ void nothing() {}
