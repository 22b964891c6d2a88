// Kernels in the styles that people write, beyond the yardstick's. Each checks its result on the host.
#include "harness.h"

CASE(sgemm_registers) {
  int n = sized(64, 768);
  Buffer<float> a(reals(n * n)), b(reals(n * n)), c(n * n);
  timed([&] { LAUNCH(sgemm_registers, Dim(n / 64, n / 64), Dim(16, 16), a.dev, b.dev, c.dev, n); });
  auto got = c.read();
  return sampled(n * n, [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
    return near(got[i], sum);
  });
}

CASE(convolve_clamped) {
  int n = sized(100, 1500);
  Buffer<float> in(reals(n * n)), weights(reals(25)), out(n * n);
  timed([&] { LAUNCH(convolve_clamped, Dim(n / 16 + 1, n / 16 + 1), Dim(16, 16), in.dev, weights.dev, out.dev, n); });
  auto got = out.read();
  return sampled(n * n, [&](int i) {
    double sum = 0;
    for (int w = 0; w < 25; w++) sum += weights[w] * in[std::clamp(i / n + w / 5 - 2, 0, n - 1) * n + std::clamp(i % n + w % 5 - 2, 0, n - 1)];
    return near(got[i], sum);
  });
}

CASE(bitonic) {
  int n = sized(1 << 12, 1 << 20);
  Buffer<unsigned> in(integers<unsigned>(n, ~0u)), out(n);
  timed([&] { LAUNCH(bitonic, n / 256, 256, in.dev, out.dev); });
  auto want = in.host;
  for (int i = 0; i < n; i += 256) std::sort(want.begin() + i, want.begin() + i + 256);
  return out.read() == want;
}

CASE(softmax) {
  int rows = sized(16, 4096), n = 1000;
  Buffer<float> in(reals(rows * n, -5, 5)), out(rows * n);
  timed([&] { LAUNCH(softmax, rows, 128, in.dev, out.dev, n); });
  auto got = out.read();
  return sampled(rows * n, [&](size_t i) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += exp(in[i / n * n + j]);
    return near(got[i] * sum, exp(in[i]));
  });
}

CASE(frontier) {
  int n = sized(1 << 12, 1 << 19), depths = 12;
  vector<int> offsets(n + 1), want(n, -1);
  for (int i = 0; i < n; i++) offsets[i + 1] = offsets[i] + 2 + rng() % 8;
  want[0] = 0;
  Buffer<int> start(offsets), edges(integers(offsets[n], n)), level(want);
  timed([&] { for (int d = 0; d < depths; d++) LAUNCH(frontier, n / 256, 256, start.dev, edges.dev, level.dev, d); }, [&] { level.reset(); });
  for (int d = 0; d < depths; d++)
    for (int v = 0; v < n; v++)
      for (int e = start[v]; want[v] == d && e < start[v + 1]; e++)
        if (want[edges[e]] < 0) want[edges[e]] = d + 1;
  return level.read() == want;
}

CASE(splitmix) {
  int n = sized(1 << 12, 1 << 20);
  Buffer<u64> out(n);
  timed([&] { LAUNCH(splitmix, n / 256, 256, out.dev); });
  auto got = out.read();
  return sampled(n, [&](size_t i) {
    u64 sum = 0;
    for (u64 step = 1; step <= 32; step++) {
      u64 z = i + step * 0x9e3779b97f4a7c15;
      z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
      z = (z ^ z >> 27) * 0x94d049bb133111eb;
      sum += z ^ z >> 31;
    }
    return got[i] == sum;
  });
}

CASE(heat3d) {
  int n = sized(32, 160);
  Buffer<double> in(reals<double>(n * n * n)), out(n * n * n);
  timed([&] { LAUNCH(heat3d, Dim(n / 32, n / 4), Dim(32, 4), in.dev, out.dev, n); });
  auto got = out.read();
  return sampled(n * n * n, [&](int i) {
    double sum = 0;
    for (int step : {1, n, n * n}) {
      if (i / step % n % (n - 1) == 0) return got[i] == 0;
      sum += in[i - step] + in[i + step];
    }
    return near(got[i], 0.4 * in[i] + 0.1 * sum, 1e-12);
  });
}

CASE(grey) {
  int n = sized(100, 3000);
  Buffer<unsigned char> rgb(integers<unsigned char>(3 * n * n, 256)), out(n * n);
  timed([&] { LAUNCH(grey, Dim(n / 16 + 1, n / 16 + 1), Dim(16, 16), rgb.dev, out.dev, n); });
  auto got = out.read();
  return sampled(n * n, [&](size_t i) { return got[i] == (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8; });
}

CASE(grid_stride) {
  int n = sized(100000, 8000000), blocks = sized(8, 528);
  Buffer<float> x(reals(n)), y(reals(n)), out(n);
  timed([&] { LAUNCH(grid_stride, blocks, 256, x.dev, y.dev, out.dev, n, blocks * 256); });
  auto got = out.read();
  return sampled(n, [&](size_t i) { return near(got[i], x[i] * y[i] + 1.0); });
}

CASE(row_dot) {
  int rows = sized(256, 8192), n = sized(100, 1500);
  Buffer<float> a(reals(rows * n)), x(reals(n)), y(rows);
  timed([&] { LAUNCH(row_dot, rows / 128, 128, a.dev, x.dev, y.dev, n); });
  auto got = y.read();
  return sampled(rows, [&](size_t i) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += a[i * n + j] * x[j];
    return near(got[i], sum);
  });
}

CASE(waves) {
  int n = sized(1 << 13, 1 << 22);
  Buffer<float> in(reals(n, -20, 20)), out(n);
  timed([&] { LAUNCH(waves, n / 256, 256, in.dev, out.dev); });
  auto got = out.read();
  return sampled(n, [&](size_t i) { return near(got[i], sin(in[i]) * cos(3 * in[i])); });
}

CASE(odd_blocks) {
  int n = sized(100, 2000);
  Buffer<float> in(reals(n * n)), out(n * n);
  timed([&] { LAUNCH(odd_blocks, Dim(n / 20, n / 10), Dim(20, 10), in.dev, out.dev, n); });
  auto got = out.read();
  return sampled(n * n, [&](int i) { return got[i] == (i % n == n - 1 ? 0 : in[i + 1] - in[i]); });
}

CASE(mandelbrot) {
  int n = sized(64, 1280);
  Buffer<int> out(n * n);
  timed([&] { LAUNCH(mandelbrot, Dim(n / 16, n / 16), Dim(16, 16), out.dev, n); });
  auto got = out.read();
  // Long orbits depend on rounding, so only short ones and the main disc are compared.
  return sampled(n * n, [&](int p) {
    double cx = p % n * (2.5 / n) - 2, cy = p / n * (2.5 / n) - 1.25, x = 0, y = 0;
    int i = 0;
    for (; i < 16 && x * x + y * y < 4; i++) { double t = x * x - y * y + cx; y = 2 * x * y + cy; x = t; }
    return i < 16 ? abs(got[p] - i) <= 1 : got[p] >= (hypot(cx, cy) < 0.24 ? 128 : 15);
  });
}

CASE(median) {
  int n = sized(64, 768);
  Buffer<unsigned char> in(integers<unsigned char>(n * n, 256)), out(n * n);
  timed([&] { LAUNCH(median, Dim(n / 16, n / 16), Dim(16, 16), in.dev, out.dev, n); });
  auto got = out.read();
  return sampled(n * n, [&](int p) {
    int window[9];
    for (int i = 0; i < 9; i++) window[i] = in[(p / n + i / 3) % n * n + (p + i % 3) % n];
    std::sort(window, window + 9);
    return got[p] == window[4];
  });
}

CASE(nearest_centre) {
  int n = sized(1 << 10, 1 << 17), count = 16, dims = 18;
  Buffer<float> points(reals(n * dims)), centres(reals(count * dims));
  Buffer<int> out(n);
  timed([&] { LAUNCH(nearest_centre, n / 256, 256, points.dev, centres.dev, out.dev, count, dims); });
  auto got = out.read();
  return sampled(n, [&](size_t i) {
    vector<double> distance(count);
    for (int j = 0; j < count * dims; j++) distance[j / dims] += pow(points[i * dims + j % dims] - centres[j], 2);
    return near(distance[got[i]], *std::min_element(distance.begin(), distance.end()));
  });
}

CASE(layer_norm) {
  int rows = sized(16, 8192), n = 1024;
  Buffer<float> in(reals(rows * n, -1, 2)), gain(reals(n)), bias(reals(n)), out(rows * n);
  timed([&] { LAUNCH(layer_norm, rows, 256, in.dev, gain.dev, bias.dev, out.dev); });
  auto got = out.read();
  return sampled(rows * n, [&](size_t i) {
    double mean = 0, variance = 0;
    for (int j = 0; j < n; j++) mean += in[i / n * n + j] / n;
    for (int j = 0; j < n; j++) variance += pow(in[i / n * n + j] - mean, 2) / n;
    return near(got[i], (in[i] - mean) / sqrt(variance + 1e-5) * gain[i % n] + bias[i % n]);
  });
}

CASE(hash_insert) {
  int n = sized(1 << 12, 1 << 19);
  auto want = integers<unsigned>(n, 4 * n);
  for (unsigned& key : want) key++;
  Buffer<unsigned> keys(want), table(2 * n);
  timed([&] { LAUNCH(hash_insert, n / 512, 512, keys.dev, table.dev, 2u * n - 1); }, [&] { table.reset(); });
  vector<int> missing(4 * n + 1);
  for (unsigned key : want) missing[key] = 1;
  for (unsigned key : table.read()) if (key) missing.at(key)--;
  return missing == vector<int>(4 * n + 1);
}

CASE(particles) {
  int n = sized(5000, 1500000);
  double dt = 0.02f;
  auto fields = reals(7 * n, -1, 1);
  for (int i = 0; i < n; i++) fields[7 * i + 2] += 1, fields[7 * i + 6] += 2;
  Buffer<float> in(fields), out(7 * n);
  timed([&] { LAUNCH(particles, n / 128 + 1, 128, in.dev, out.dev, (float)dt, n); });
  auto got = out.read();
  return sampled(n, [&](size_t i) {
    const float *p = &in.host[7 * i], *q = &got[7 * i];
    double drag = 1 - 0.1 * dt * std::hypot(p[3], p[4], p[5]) / p[6], vz = p[5] * drag - 9.8 * dt, z = p[2] + vz * dt;
    for (int axis : {0, 1})
      if (!near(q[3 + axis], p[3 + axis] * drag) || !near(q[axis], p[axis] + p[3 + axis] * drag * dt)) return false;
    return near(q[2], fabs(z)) && (fabs(z) < 1e-6 || near(q[5], z < 0 ? -0.8 * vz : vz)) && q[6] == p[6];
  });
}

CASE(fft) {
  int n = sized(1 << 12, 1 << 20);
  Buffer<float> in(reals(2 * n, -1, 1)), out(2 * n);
  timed([&] { LAUNCH(fft, n / 128, 64, in.dev, out.dev); });
  auto got = out.read();
  return sampled(n, [&](size_t i) {
    double re = 0, im = 0;
    for (size_t j = i / 128 * 128, k = 0; k < 128; j++, k++) {
      double angle = -M_PI * k * (i % 128) / 64;
      re += in[2 * j] * cos(angle) - in[2 * j + 1] * sin(angle);
      im += in[2 * j] * sin(angle) + in[2 * j + 1] * cos(angle);
    }
    return near(got[2 * i], re) && near(got[2 * i + 1], im);
  });
}

CASE(binary_search) {
  int n = sized(1000, 200000), queries = sized(1 << 12, 1 << 19);
  auto values = integers(n, 16);
  for (int i = 1; i < n; i++) values[i] += values[i - 1];
  Buffer<int> sorted(values), wanted(integers(queries, 8 * n)), place(queries);
  timed([&] { LAUNCH(binary_search, queries / 256, 256, sorted.dev, wanted.dev, place.dev, n); });
  auto got = place.read();
  return sampled(queries, [&](size_t i) { return got[i] == std::lower_bound(values.begin(), values.end(), wanted[i]) - values.begin(); });
}
