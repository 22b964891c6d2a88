// Thrust's algorithms beside the standard library's, which run on one core.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include <numeric>

#include "way.h"

struct Odd { __host__ __device__ bool operator()(unsigned x) const { return x & 1; } };
struct Scramble { __host__ __device__ unsigned operator()(unsigned x) const { return x * 3 + (x >> 7); } };

static void algorithms(string size, size_t n, int repeats) {
  vector<unsigned> keys = noise<unsigned>(n, ~0u), want(n);
  thrust::device_vector<unsigned> in(keys), out(n);
  auto same = [&] { return download(out.data().get(), n) == want; };
  compare({"thrust::sort, " + size, [&] { thrust::sort(out.begin(), out.end()); }, [&] { out = in; }},
          {"std::sort", [&] { std::sort(want.begin(), want.end()); }, [&] { want = keys; }}, 1, same);
  compare({"thrust::transform, " + size, [&] { thrust::transform(in.begin(), in.end(), out.begin(), Scramble()); }},
          {"std::transform", [&] { std::transform(keys.begin(), keys.end(), want.begin(), Scramble()); }}, repeats, same);
  unsigned sum, wanted_sum;
  compare({"thrust::reduce, " + size, [&] { sum = thrust::reduce(in.begin(), in.end()); }},
          {"std::accumulate", [&] { wanted_sum = std::accumulate(keys.begin(), keys.end(), 0u); }}, repeats, [&] { return sum == wanted_sum; });
  compare({"thrust::inclusive_scan, " + size, [&] { thrust::inclusive_scan(in.begin(), in.end(), out.begin()); }},
          {"std::partial_sum", [&] { std::partial_sum(keys.begin(), keys.end(), want.begin()); }}, repeats, same);
  compare({"thrust::copy_if, " + size, [&] { thrust::copy_if(in.begin(), in.end(), out.begin(), Odd()); }},
          {"std::copy_if", [&] { std::copy_if(keys.begin(), keys.end(), want.begin(), Odd()); }}, repeats, same);
}

static void ways() {
  algorithms("10,000 keys", 10000, 20);
  if (word != "10,000 keys") algorithms("16 million keys", 1 << 24, 1); // its set-up would swamp a timed start
}
