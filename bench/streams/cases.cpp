// Kernels that only stream through memory. Each time is that of one gigabyte.
#include "harness.h"
#include "length.h"

static const size_t blocks = length / 256;

// An array with no copy on the host. Element i starts as i % period.
struct Ramp {
  Handle dev = allocate(length * sizeof(float));
  int period;
  explicit Ramp(int period) : period(period) { reset(); }
  ~Ramp() { release(dev); }
  void reset() { LAUNCH(ramp, blocks, 256, dev, period); finish(); }
  float operator[](size_t i) const { return i % period; }
  bool holds(std::function<float(size_t)> want) const {
    static vector<float> got(length);
    download(got.data(), dev, length * sizeof(float));
    return sampled(length, [&](size_t i) { return got[i] == want(i); });
  }
};

CASE(fill) {
  Ramp out(1);
  timed([&] { LAUNCH(fill, blocks, 256, out.dev, 3.0f); });
  per(gigabytes(1));
  return out.holds([](size_t) { return 3; });
}

CASE(copy) {
  Ramp x(1000), out(1);
  timed([&] { LAUNCH(copy, blocks, 256, x.dev, out.dev); });
  per(gigabytes(2));
  return out.holds([&](size_t i) { return x[i]; });
}

CASE(triad) {
  Ramp x(1000), y(77), out(1);
  timed([&] { LAUNCH(triad, blocks, 256, x.dev, y.dev, out.dev, 3.0f); });
  per(gigabytes(3));
  return out.holds([&](size_t i) { return 3 * x[i] + y[i]; });
}

CASE(update) {
  Ramp x(1000), y(77);
  int passes = 0;
  timed([&] { LAUNCH(update, blocks, 256, x.dev, y.dev, 3.0f); passes++; });
  per(gigabytes(3));
  return y.holds([&](size_t i) { return passes * 3 * x[i] + y[i]; });
}
