// Each thread keeps a column of eight sums in registers.
KERNEL gemm_strips(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n, int depth) {
  SHARED float as[64 * 8], bs[8 * 64];
  int t = TX, column = t % 64, strip = t / 64;
  a += BY * 64 * depth;
  b += BX * 64;
  c += BY * 64 * n + BX * 64;
  float sums[8] = {0};
  for (int k0 = 0; k0 < depth; k0 += 8) {
    as[t] = a[t / 8 * depth + k0 + t % 8];
    bs[t] = b[(k0 + strip) * n + column];
    BARRIER();
    for (int k = 0; k < 8; k++) {
      float right = bs[k * 64 + column];
      for (int i = 0; i < 8; i++) sums[i] += as[(strip * 8 + i) * 8 + k] * right;
    }
    BARRIER();
  }
  for (int i = 0; i < 8; i++) c[(strip * 8 + i) * n + column] = sums[i];
}

// The row pass of a separable blur: a tile and its halo, clamped at the image's edges.
#define RADIUS 8
KERNEL blur_rows(GLOBAL const float* in, GLOBAL const float* taps, GLOBAL float* out, int width, int height) {
  SHARED float tile[4][64 + 2 * RADIUS];
  int x = GX, y = min(GY, height - 1);
  for (int i = TX; i < 64 + 2 * RADIUS; i += 64)
    tile[TY][i] = in[y * width + min(max(BX * 64 + i - RADIUS, 0), width - 1)];
  BARRIER();
  if (x >= width || GY >= height) return;
  float sum = 0;
  for (int k = 0; k <= 2 * RADIUS; k++) sum += taps[k] * tile[TY][TX + k];
  out[y * width + x] = sum;
}

// Batcher's odd-even merge sort of 256 pairs, by 128 threads.
KERNEL merge_network(GLOBAL const int* in, GLOBAL int* sorted, GLOBAL int* origin) {
  SHARED int keys[256], values[256];
  int t = TX, base = BX * 256;
  for (int i = t; i < 256; i += 128) { keys[i] = in[base + i]; values[i] = base + i; }
  for (int size = 2; size <= 256; size *= 2)
    for (int gap = size / 2; gap > 0; gap /= 2) {
      BARRIER();
      int low = 2 * t - (t & (gap - 1));
      if (gap < size / 2) {
        if ((t & (size / 2 - 1)) < gap) continue;
        low -= gap;
      }
      int high = low + gap;
      if (keys[low] > keys[high]) {
        int key = keys[low], value = values[low];
        keys[low] = keys[high]; values[low] = values[high];
        keys[high] = key; values[high] = value;
      }
    }
  BARRIER();
  for (int i = t; i < 256; i += 128) { sorted[base + i] = keys[i]; origin[base + i] = values[i]; }
}

// The loss of a row of logits, in one pass with a running maximum. 32 threads share a row.
KERNEL cross_entropy(GLOBAL const float* logits, GLOBAL const int* label, GLOBAL float* loss, int classes) {
  SHARED float tops[4][32], sums[4][32];
  int row = BX * 4 + TY;
  GLOBAL const float* mine = logits + (size_t)row * classes;
  float top = -1e30f, sum = 0;
  for (int j = TX; j < classes; j += 32) {
    float value = mine[j], higher = fmax(top, value);
    sum = sum * exp(top - higher) + exp(value - higher);
    top = higher;
  }
  tops[TY][TX] = top;
  sums[TY][TX] = sum;
  BARRIER();
  if (TX == 0) {
    for (int j = 1; j < 32; j++) top = fmax(top, tops[TY][j]);
    sum = 0;
    for (int j = 0; j < 32; j++) sum += sums[TY][j] * exp(tops[TY][j] - top);
    loss[row] = top + log(sum) - mine[label[row]];
  }
}

// A round of Bellman and Ford's shortest paths, an edge to a thread.
KERNEL relax_edges(GLOBAL const int* from, GLOBAL const int* to, GLOBAL const int* length, GLOBAL const int* before, GLOBAL int* after, int edges) {
  int e = GX;
  if (e >= edges) return;
  int distance = before[from[e]] + length[e], target = to[e];
  if (distance < before[target]) ATOMIC_MIN(&after[target], distance);
}

// A permuted congruential generator: 64 bits of state, 32 of output.
FUNCTION unsigned draw(u64* state, u64 stream) {
  u64 old = *state;
  *state = old * 6364136223846793005UL + stream;
  unsigned bits = (unsigned)((old >> 18 ^ old) >> 27), turn = (unsigned)(old >> 59);
  return bits >> turn | bits << (-turn & 31);
}

KERNEL darts(GLOBAL int* hits, u64 seed, int throws) {
  u64 state = seed + GX, stream = 2 * (u64)GX + 1;
  int inside = 0;
  for (int i = 0; i < throws; i++) {
    float x = (draw(&state, stream) >> 8) / 16777216.0f, y = (draw(&state, stream) >> 8) / 16777216.0f;
    if (x * x + y * y < 1) inside++;
  }
  hits[GX] = inside;
}

// A step of the acoustic wave equation, of fourth order in space.
KERNEL acoustic(GLOBAL const double* past, GLOBAL const double* now, GLOBAL const double* speed, GLOBAL double* next, int width, int height) {
  int x = GX + 2, y = GY + 2;
  if (x >= width - 2 || y >= height - 2) return;
  size_t i = (size_t)y * width + x;
  double inner = now[i - 1] + now[i + 1] + now[i - width] + now[i + width];
  double outer = now[i - 2] + now[i + 2] + now[i - 2 * width] + now[i + 2 * width];
  next[i] = 2 * now[i] - past[i] + speed[i] * speed[i] * (4.0 / 3 * inner - 1.0 / 12 * outer - 5 * now[i]);
}

KERNEL sobel(GLOBAL const unsigned char* in, GLOBAL unsigned char* out, int width, int height) {
  int x = GX, y = GY;
  if (x >= width || y >= height) return;
  int edge = 0;
  if (x > 0 && y > 0 && x < width - 1 && y < height - 1) {
    GLOBAL const unsigned char* p = in + y * width + x;
    int dx = p[1 - width] + 2 * p[1] + p[1 + width] - p[-1 - width] - 2 * p[-1] - p[width - 1];
    int dy = p[width - 1] + 2 * p[width] + p[width + 1] - p[-1 - width] - 2 * p[-width] - p[1 - width];
    edge = min((int)sqrt((float)(dx * dx + dy * dy)), 255);
  }
  out[y * width + x] = edge;
}

// Kilometres from one place to many, in a grid-stride loop.
KERNEL haversine(GLOBAL const float* latitude, GLOBAL const float* longitude, GLOBAL float* distance, float north, float east, int n) {
  for (int i = GX; i < n; i += GLOBAL_WIDTH) {
    float up = sin((latitude[i] - north) / 2), across = sin((longitude[i] - east) / 2);
    distance[i] = 2 * 6371 * asin(sqrt(up * up + cos(north) * cos(latitude[i]) * across * across));
  }
}

// Thomas's algorithm, a system to a thread, each stored as a row.
KERNEL tridiagonal(GLOBAL const float* diagonal, GLOBAL const float* right, GLOBAL float* scratch, GLOBAL float* x, float beside, int systems, int n) {
  int system = GX;
  if (system >= systems) return;
  int base = system * n;
  float upper = 0, value = 0;
  for (int i = base; i < base + n; i++) {
    float pivot = 1 / (diagonal[i] - beside * upper);
    scratch[i] = upper = beside * pivot;
    x[i] = value = (right[i] - beside * value) * pivot;
  }
  for (int i = base + n - 2; i >= base; i--) x[i] = value = x[i] - scratch[i] * value;
}
