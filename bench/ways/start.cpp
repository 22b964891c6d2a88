// Registers the COUNT kernels of the file FATBIN, as nvcc's own code would, and launches the last.
#include <cuda_runtime.h>
#include <fatbinary_section.h>

#include <string>

asm(".pushsection .nv_fatbin, \"a\"\n.balign 8\nfatbin: .incbin \"" FATBIN "\"\n.popsection");

extern "C" {
extern const unsigned long long fatbin[];
void** __cudaRegisterFatBinary(void*);
void __cudaRegisterFatBinaryEnd(void**);
void __cudaRegisterFunction(void**, const char*, char*, const char*, int, uint3*, uint3*, dim3*, dim3*, int*);
}

int main() {
  static __fatBinC_Wrapper_t wrapper{FATBINC_MAGIC, FATBINC_VERSION, fatbin};
  static std::string names[COUNT];
  void** module = __cudaRegisterFatBinary(&wrapper);
  for (int k = 0; k < COUNT; k++) {
    char* name = (names[k] = "k" + std::to_string(k)).data();
    __cudaRegisterFunction(module, name, name, name, -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  }
  __cudaRegisterFatBinaryEnd(module);

  int *total, got;
  void* arguments[] = {&total};
  return cudaMalloc(&total, sizeof got) || cudaMemset(total, 0, sizeof got) ||
         cudaLaunchKernel(names[COUNT - 1].data(), 1, 1, arguments) ||
         cudaMemcpy(&got, total, sizeof got, cudaMemcpyDeviceToHost) || got != COUNT - 1 + 150;
}
