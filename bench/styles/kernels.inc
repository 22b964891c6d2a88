// Each thread keeps a 4x4 tile of the product in registers.
KERNEL sgemm_registers(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
  SHARED float as[16][65], bs[16][64];
  float sum[4][4] = {{0}};
  int t = TY * 16 + TX;
  for (int k0 = 0; k0 < n; k0 += 16) {
    for (int i = t; i < 1024; i += 256) {
      as[i % 16][i / 16] = a[(BY * 64 + i / 16) * n + k0 + i % 16];
      bs[i / 64][i % 64] = b[(k0 + i / 64) * n + BX * 64 + i % 64];
    }
    BARRIER();
    for (int k = 0; k < 16; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sum[i][j] += as[k][TY * 4 + i] * bs[k][TX * 4 + j];
    BARRIER();
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) c[(BY * 64 + TY * 4 + i) * n + BX * 64 + TX * 4 + j] = sum[i][j];
}

KERNEL convolve_clamped(GLOBAL const float* in, GLOBAL const float* weights, GLOBAL float* out, int n) {
  int x = GX, y = GY;
  if (x >= n || y >= n) return;
  float sum = 0;
  for (int dy = -2; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++)
      sum += weights[(dy + 2) * 5 + dx + 2] * in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
  out[y * n + x] = sum;
}

KERNEL bitonic(GLOBAL const unsigned* in, GLOBAL unsigned* out) {
  SHARED unsigned keys[256];
  int t = TX;
  keys[t] = in[GX];
  BARRIER();
  for (int k = 2; k <= 256; k <<= 1)
    for (int j = k >> 1; j > 0; j >>= 1) {
      int other = t ^ j;
      if (other > t) {
        unsigned mine = keys[t], theirs = keys[other];
        if ((mine > theirs) == ((t & k) == 0)) { keys[t] = theirs; keys[other] = mine; }
      }
      BARRIER();
    }
  out[GX] = keys[t];
}

KERNEL softmax(GLOBAL const float* in, GLOBAL float* out, int n) {
  SHARED float part[128];
  int t = TX;
  GLOBAL const float* row = in + (u64)BX * n;
  float top = -1e30f, sum = 0;
  for (int j = t; j < n; j += 128) top = fmax(top, row[j]);
  part[t] = top;
  BARRIER();
  for (int s = 64; s > 0; s >>= 1) { if (t < s) part[t] = fmax(part[t], part[t + s]); BARRIER(); }
  top = part[0];
  BARRIER();
  for (int j = t; j < n; j += 128) sum += exp(row[j] - top);
  part[t] = sum;
  BARRIER();
  for (int s = 64; s > 0; s >>= 1) { if (t < s) part[t] += part[t + s]; BARRIER(); }
  for (int j = t; j < n; j += 128) out[(u64)BX * n + j] = exp(row[j] - top) / part[0];
}

KERNEL frontier(GLOBAL const int* start, GLOBAL const int* edges, GLOBAL int* level, int depth) {
  int v = GX;
  if (level[v] == depth)
    for (int e = start[v]; e < start[v + 1]; e++)
      if (level[edges[e]] < 0) level[edges[e]] = depth + 1;
}

KERNEL splitmix(GLOBAL u64* out) {
  u64 state = GX, sum = 0;
  for (int i = 0; i < 32; i++) {
    u64 z = state += 0x9e3779b97f4a7c15UL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9UL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebUL;
    sum += z ^ z >> 31;
  }
  out[GX] = sum;
}

KERNEL heat3d(GLOBAL const double* in, GLOBAL double* out, int n) {
  int x = GX, y = GY;
  if (x < 1 || y < 1 || x > n - 2 || y > n - 2) return;
  for (int z = 1; z < n - 1; z++) {
    int i = (z * n + y) * n + x;
    out[i] = 0.4 * in[i] + 0.1 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
  }
}

KERNEL grey(GLOBAL const unsigned char* rgb, GLOBAL unsigned char* out, int n) {
  int x = GX, y = GY, i = y * n + x;
  if (x < n && y < n) out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

KERNEL grid_stride(GLOBAL const float* x, GLOBAL const float* y, GLOBAL float* out, int n, int threads) {
  for (int i = GX; i < n; i += threads) out[i] = x[i] * y[i] + 1;
}

KERNEL row_dot(GLOBAL const float* a, GLOBAL const float* x, GLOBAL float* y, int n) {
  float sum = 0;
  for (int j = 0; j < n; j++) sum += a[GX * n + j] * x[j];
  y[GX] = sum;
}

KERNEL waves(GLOBAL const float* in, GLOBAL float* out) { out[GX] = sin(in[GX]) * cos(3 * in[GX]); }

KERNEL odd_blocks(GLOBAL const float* in, GLOBAL float* out, int n) {
  int x = GX, y = GY;
  if (x < n - 1 && y < n) out[y * n + x] = in[y * n + x + 1] - in[y * n + x];
}

KERNEL mandelbrot(GLOBAL int* out, int n) {
  float cx = GX * (2.5f / n) - 2, cy = GY * (2.5f / n) - 1.25f, x = 0, y = 0;
  int i = 0;
  for (; i < 128 && x * x + y * y < 4; i++) { float t = x * x - y * y + cx; y = 2 * x * y + cy; x = t; }
  out[GY * n + GX] = i;
}

// The median of nine, in an array that is indexed at run time.
KERNEL median(GLOBAL const unsigned char* in, GLOBAL unsigned char* out, int n) {
  int window[9], x = GX, y = GY;
  for (int i = 0; i < 9; i++) {
    int value = in[(y + i / 3) % n * n + (x + i % 3) % n], j = i;
    for (; j > 0 && window[j - 1] > value; j--) window[j] = window[j - 1];
    window[j] = value;
  }
  out[y * n + x] = window[4];
}

KERNEL nearest_centre(GLOBAL const float* points, GLOBAL const float* centres, GLOBAL int* out, int count, int dims) {
  int best = 0;
  float least = 1e30f;
  for (int c = 0; c < count; c++) {
    float distance = 0;
    for (int d = 0; d < dims; d++) { float gap = points[GX * dims + d] - centres[c * dims + d]; distance += gap * gap; }
    if (distance < least) { least = distance; best = c; }
  }
  out[GX] = best;
}

// A block normalises a row of 1024, four elements to a thread.
KERNEL layer_norm(GLOBAL const float4* in, GLOBAL const float4* gain, GLOBAL const float4* bias, GLOBAL float4* out) {
  SHARED float sums[256], squares[256];
  int t = TX;
  float4 v = in[GX], g = gain[t], b = bias[t];
  sums[t] = v.x + v.y + v.z + v.w;
  squares[t] = v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  BARRIER();
  for (int s = 128; s > 0; s >>= 1) {
    if (t < s) { sums[t] += sums[t + s]; squares[t] += squares[t + s]; }
    BARRIER();
  }
  float mean = sums[0] / 1024, scale = rsqrt(squares[0] / 1024 - mean * mean + 1e-5f);
  v.x = (v.x - mean) * scale * g.x + b.x;
  v.y = (v.y - mean) * scale * g.y + b.y;
  v.z = (v.z - mean) * scale * g.z + b.z;
  v.w = (v.w - mean) * scale * g.w + b.w;
  out[GX] = v;
}

// Open addressing with linear probing. Zero marks an empty slot.
KERNEL hash_insert(GLOBAL const unsigned* keys, GLOBAL unsigned* table, unsigned mask) {
  unsigned key = keys[GX], slot = key;
  slot = (slot ^ slot >> 16) * 0x85ebca6bu;
  slot = (slot ^ slot >> 13) * 0xc2b2ae35u;
  for (slot ^= slot >> 16;; slot++) {
    unsigned found = ATOMIC_CAS(&table[slot & mask], 0u, key);
    if (found == 0 || found == key) return;
  }
}

// An array of structures, with a branch that few threads take.
typedef struct { float x, y, z, vx, vy, vz, mass; } Particle;

KERNEL particles(GLOBAL const Particle* in, GLOBAL Particle* out, float dt, int n) {
  int i = GX;
  if (i >= n) return;
  Particle p = in[i];
  float drag = 1 - 0.1f * dt * sqrt(p.vx * p.vx + p.vy * p.vy + p.vz * p.vz) / p.mass;
  p.vx *= drag; p.vy *= drag; p.vz = p.vz * drag - 9.8f * dt;
  p.x += p.vx * dt; p.y += p.vy * dt; p.z += p.vz * dt;
  if (p.z < 0) { p.z = -p.z; p.vz *= -0.8f; }
  out[i] = p;
}

// A block of 64 transforms 128 complex points in shared memory, by radix 2.
KERNEL fft(GLOBAL const float2* in, GLOBAL float2* out) {
  SHARED float2 points[128];
  int t = TX;
  for (int i = t; i < 128; i += 64) {
    int reversed = 0;
    for (int bit = 0; bit < 7; bit++) reversed |= (i >> bit & 1) << (6 - bit);
    points[reversed] = in[BX * 128 + i];
  }
  BARRIER();
  for (int span = 1; span < 128; span <<= 1) {
    int k = t & (span - 1), i = 2 * (t - k) + k;
    float angle = -3.14159265f * k / span, c = cos(angle), s = sin(angle);
    float2 a = points[i], b = points[i + span];
    float re = b.x * c - b.y * s, im = b.x * s + b.y * c;
    b.x = a.x - re; b.y = a.y - im; a.x += re; a.y += im;
    points[i] = a;
    points[i + span] = b;
    BARRIER();
  }
  for (int i = t; i < 128; i += 64) out[BX * 128 + i] = points[i];
}

KERNEL binary_search(GLOBAL const int* sorted, GLOBAL const int* wanted, GLOBAL int* place, int n) {
  int key = wanted[GX], low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  place[GX] = low;
}
