#pragma once
#include <cstddef>

constexpr int bins = 256;

// Counts each byte value on the GPU, and returns a CUDA error code.
extern "C" int histogram(const unsigned char *data, size_t size, unsigned counts[bins]);
