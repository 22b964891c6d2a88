#include <unistd.h>

#include <algorithm>

// The floats in each array: 256 MiB of them, or four times the last-level cache if that is more.
static const size_t length = std::max(256L << 20, 4 * sysconf(_SC_LEVEL3_CACHE_SIZE)) / 4096 * 1024;

// What a pass asks to read and write. The lines that a cache reads before it overwrites them do not count.
static double gigabytes(int arrays) { return arrays * length * sizeof(float) / 1e9; }
