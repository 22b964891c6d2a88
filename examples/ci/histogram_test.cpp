// Compares the GPU's histogram of SIZE random bytes with the host's.
#include <random>
#include <string>
#include <vector>

#include "histogram.h"

int main(int argc, char **argv) {
  std::vector<unsigned char> data(argc > 1 ? std::stoul(argv[1]) : 1000);
  std::vector<unsigned> want(bins), got(bins, ~0u);
  std::mt19937 random;
  for (unsigned char &byte : data) want[byte = random()]++;
  return histogram(data.data(), data.size(), got.data()) != 0 || got != want;
}
