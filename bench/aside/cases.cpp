// Kernels kept aside: nothing is tuned on them, so they show how far the tuning carries. Each checks its result on the host.
#include "harness.h"

CASE(gemm_strips) {
  int m = sized(64, 1024), n = sized(128, 768), depth = sized(40, 520);
  Buffer<float> a(reals(m * depth)), b(reals(depth * n)), c(m * n);
  timed([&] { LAUNCH(gemm_strips, Dim(n / 64, m / 64), 512, a.dev, b.dev, c.dev, n, depth); });
  auto got = c.read();
  return sampled(m * n, [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < depth; k++) sum += a[i / n * depth + k] * b[k * n + i % n];
    return near(got[i], sum);
  });
}

CASE(blur_rows) {
  int width = sized(150, 3000), height = sized(50, 1998);
  Buffer<float> in(reals(width * height)), taps(reals(17)), out(width * height);
  timed([&] { LAUNCH(blur_rows, Dim((width + 63) / 64, (height + 3) / 4), Dim(64, 4), in.dev, taps.dev, out.dev, width, height); });
  auto got = out.read();
  return sampled(width * height, [&](int i) {
    double sum = 0;
    for (int k = 0; k < 17; k++) sum += taps[k] * in[i / width * width + std::clamp(i % width + k - 8, 0, width - 1)];
    return near(got[i], sum);
  });
}

CASE(merge_network) {
  int n = sized(1 << 12, 1 << 19);
  Buffer<int> in(integers(n, 1 << 30)), sorted(n), origin(n);
  timed([&] { LAUNCH(merge_network, n / 256, 128, in.dev, sorted.dev, origin.dev); });
  auto want = in.host, from = origin.read();
  for (int i = 0; i < n; i += 256) std::sort(want.begin() + i, want.begin() + i + 256);
  return sorted.read() == want && sampled(n, [&](size_t i) { return in.host.at(from[i]) == want[i]; });
}

CASE(cross_entropy) {
  int rows = sized(16, 2048), classes = 2500;
  Buffer<float> logits(reals(rows * classes, -8, 8)), loss(rows);
  Buffer<int> label(integers(rows, classes));
  timed([&] { LAUNCH(cross_entropy, rows / 4, Dim(32, 4), logits.dev, label.dev, loss.dev, classes); });
  auto got = loss.read();
  return sampled(rows, [&](size_t i) {
    double sum = 0;
    for (int j = 0; j < classes; j++) sum += exp(logits[i * classes + j]);
    return near(got[i], log(sum) - logits[i * classes + label[i]]);
  });
}

CASE(relax_edges) {
  int n = sized(1000, 400000), edges = 8 * n;
  vector<int> sources(edges);
  for (int e = 1; e < edges; e++) sources[e] = std::min(sources[e - 1] + (rng() % 8 == 0), n - 1);
  auto want = integers(n, 100);
  Buffer<int> from(sources), to(integers(edges, n)), length(integers(edges, 100)), before(want), after(want);
  timed([&] { LAUNCH(relax_edges, (edges + 1023) / 1024, 1024, from.dev, to.dev, length.dev, before.dev, after.dev, edges); }, [&] { after.reset(); });
  for (int e = 0; e < edges; e++) want[to[e]] = std::min(want[to[e]], before[from[e]] + length[e]);
  return after.read() == want;
}

CASE(darts) {
  int n = sized(1 << 10, 1 << 16), throws = sized(50, 200);
  u64 seed = rng();
  Buffer<int> hits(n);
  timed([&] { LAUNCH(darts, n / 64, 64, hits.dev, seed, throws); });
  auto got = hits.read();
  return sampled(n, [&](size_t i) {
    u64 state = seed + i;
    auto unit = [&] {
      u64 bits = (unsigned)((state >> 18 ^ state) >> 27), turn = state >> 59;
      state = state * 6364136223846793005 + 2 * i + 1;
      return ((unsigned)((bits << 32 | bits) >> turn) >> 8) / 16777216.0;
    };
    int surely = 0, perhaps = 0;
    for (int j = 0; j < throws; j++) {
      double x = unit(), y = unit(), square = x * x + y * y;
      surely += square < 1 - 1e-6, perhaps += square < 1 + 1e-6;
    }
    return surely <= got[i] && got[i] <= perhaps;
  });
}

CASE(acoustic) {
  int width = sized(150, 2100), height = sized(60, 1500), n = width * height;
  Buffer<double> past(reals<double>(n)), now(reals<double>(n)), speed(reals<double>(n, 0.1, 0.5)), next(n);
  timed([&] { LAUNCH(acoustic, Dim((width + 127) / 128, height / 2), Dim(128, 2), past.dev, now.dev, speed.dev, next.dev, width, height); });
  auto got = next.read();
  return sampled(n, [&](int i) {
    if (std::min({i % width, i / width, width - 1 - i % width, height - 1 - i / width}) < 2) return got[i] == 0;
    double sum = -5 * now[i];
    for (int step : {-1, 1, -width, width}) sum += (16 * now[i + step] - now[i + 2 * step]) / 12;
    return near(got[i], 2 * now[i] - past[i] + speed[i] * speed[i] * sum, 1e-12);
  });
}

CASE(sobel) {
  int width = sized(150, 3840), height = sized(75, 2160);
  Buffer<unsigned char> in(integers<unsigned char>(width * height, 128)), out(width * height);
  timed([&] { LAUNCH(sobel, Dim((width + 31) / 32, (height + 15) / 16), Dim(32, 16), in.dev, out.dev, width, height); });
  auto got = out.read();
  return sampled(width * height, [&](int i) {
    if (i % width % (width - 1) == 0 || i / width % (height - 1) == 0) return got[i] == 0;
    int dx = 0, dy = 0;
    for (int y : {-1, 0, 1})
      for (int x : {-1, 0, 1}) dx += x * (2 - abs(y)) * in[i + y * width + x], dy += y * (2 - abs(x)) * in[i + y * width + x];
    return fabs(got[i] + 0.5 - std::min(hypot(dx, dy), 255.5)) < 0.501;
  });
}

CASE(haversine) {
  int n = sized(10000, 2500000);
  float north = 0.9f, east = 0.2f;
  Buffer<float> latitude(reals(n, -0.5, 1.2)), longitude(reals(n, -2, 2)), distance(n);
  timed([&] { LAUNCH(haversine, sized(4, 320), 192, latitude.dev, longitude.dev, distance.dev, north, east, n); });
  auto got = distance.read();
  return sampled(n, [&](size_t i) {
    double a = north, b = latitude[i], apart = longitude[i] - (double)east;
    return near(got[i] / 6371, acos(sin(a) * sin(b) + cos(a) * cos(b) * cos(apart)));
  });
}

CASE(tridiagonal) {
  int systems = sized(250, 25000), n = sized(30, 90);
  Buffer<float> diagonal(reals(systems * n, 3, 4)), right(reals(systems * n)), scratch(systems * n), x(systems * n);
  timed([&] { LAUNCH(tridiagonal, (systems + 99) / 100, 100, diagonal.dev, right.dev, scratch.dev, x.dev, -1.0f, systems, n); });
  auto got = x.read();
  return sampled(systems * n, [&](int i) {
    return near(diagonal[i] * got[i] - (i % n > 0 ? got[i - 1] : 0) - (i % n < n - 1 ? got[i + 1] : 0), right[i]);
  });
}
