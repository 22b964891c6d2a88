// Each kind of lookup, beside a kernel that does the same with plain loads.
#include "way.h"

constexpr int side = 1024;

// Looks up a turned and shrunken image, some of it past the edges.
template <class F> __global__ void warp_image(float* out, F look_up) {
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  out[y * side + x] = look_up(0.875f * x + 0.125f * y - 8.25f, 0.875f * y - 0.125f * x + 64.25f);
}

template <class F, class G> void lookups(string name, F by_texture, G by_hand) {
  static float *a = upload(vector<float>(side * side)), *b = upload(vector<float>(side * side));
  dim3 grid(side / 16, side / 16), block(16, 16);
  compare({name + ", a million", [&] { warp_image<<<grid, block>>>(a, by_texture); }}, {"plain loads", [&] { warp_image<<<grid, block>>>(b, by_hand); }}, 1, [&] {
    auto got = download(a, side * side), want = download(b, side * side);
    return std::equal(got.begin(), got.end(), want.begin(), [](float x, float y) { return fabs(x - y) <= 0.01 * std::max(1.0f, y); });
  });
}

__device__ int place(int x, int y, int n = side) { return min(max(y, 0), n - 1) * n + min(max(x, 0), n - 1); }

template <class F> __device__ float bilinear(float x, float y, F texel) {
  float left = floorf(x - 0.5f), top = floorf(y - 0.5f), a = x - 0.5f - left, b = y - 0.5f - top;
  int i = left, j = top;
  return (1 - b) * ((1 - a) * texel(i, j) + a * texel(i + 1, j)) + b * ((1 - a) * texel(i, j + 1) + a * texel(i + 1, j + 1));
}

template <class T> void fill(cudaArray_t array, const void* texels, int n = side) {
  MUST(cudaMemcpy2DToArray(array, 0, 0, texels, n * sizeof(T), n * sizeof(T), n, cudaMemcpyDefault));
}

template <class T> cudaResourceDesc image(const T* texels) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  auto format = cudaCreateChannelDesc<T>();
  MUST(cudaMallocArray(&resource.res.array.array, &format, side, side, cudaArraySurfaceLoadStore));
  fill<T>(resource.res.array.array, texels);
  return resource;
}

static cudaTextureObject_t sampled(cudaResourceDesc resource, cudaTextureFilterMode filter, std::function<void(cudaTextureDesc&)> change = [](auto&) {}) {
  cudaTextureDesc how{{cudaAddressModeClamp, cudaAddressModeClamp}, filter};
  change(how);
  cudaTextureObject_t texture;
  MUST(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
  return texture;
}

void of_floats(const float* p) {
  auto resource = image(p);
  auto nearest = sampled(resource, cudaFilterModePoint), linear = sampled(resource, cudaFilterModeLinear);
  auto bordered = sampled(resource, cudaFilterModeLinear, [](auto& how) { how.addressMode[0] = how.addressMode[1] = cudaAddressModeBorder; });
  auto load = [=] __device__(float x, float y) { return p[place(floorf(x), floorf(y))]; };
  lookups("Texture, nearest", [=] __device__(float x, float y) { return tex2D<float>(nearest, x, y); }, load);
  lookups("Texture, bilinear", [=] __device__(float x, float y) { return tex2D<float>(linear, x, y); },
          [=] __device__(float x, float y) { return bilinear(x, y, [=](int i, int j) { return p[place(i, j)]; }); });
  lookups("Texture, bilinear with a border", [=] __device__(float x, float y) { return tex2D<float>(bordered, x, y - 400); },
          [=] __device__(float x, float y) { return bilinear(x, y - 400, [=](int i, int j) { return place(i, j) == j * side + i ? p[j * side + i] : 0; }); });
  lookups("Texture, gather", [=] __device__(float x, float y) { float4 t = tex2Dgather<float4>(nearest, x, y); return t.x + 2 * t.y + 3 * t.z + 4 * t.w; },
          [=] __device__(float x, float y) {
            int i = floorf(x - 0.5f), j = floorf(y - 0.5f);
            return p[place(i, j + 1)] + 2 * p[place(i + 1, j + 1)] + 3 * p[place(i + 1, j)] + 4 * p[place(i, j)];
          });
  cudaSurfaceObject_t surface;
  MUST(cudaCreateSurfaceObject(&surface, &resource));
  lookups("Surface, read", [=] __device__(float x, float y) { return surf2Dread<float>(surface, 4 * (int)floorf(x), floorf(y), cudaBoundaryModeClamp); }, load);
}

// Each level holds the first texels of p.
void of_levels(const float* p) {
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  auto format = cudaCreateChannelDesc<float>();
  MUST(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, make_cudaExtent(side, side, 0), 6));
  for (int level = 0; level < 6; level++) {
    cudaArray_t array;
    MUST(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    fill<float>(array, p, side >> level);
  }
  auto texture = sampled(resource, cudaFilterModeLinear, [](auto& how) {
    how.normalizedCoords = 1, how.mipmapFilterMode = cudaFilterModeLinear, how.maxMipmapLevelClamp = 5;
  });
  lookups("Texture, trilinear in a mipmap", [=] __device__(float x, float y) { return tex2DLod<float>(texture, x / side, y / side, y / 256 + 0.5f); },
          [=] __device__(float x, float y) {
            auto in = [=](int level) { return bilinear(x / (1 << level), y / (1 << level), [=](int i, int j) { return p[place(i, j, side >> level)]; }); };
            float detail = y / 256 + 0.5f;
            int level = detail;
            return (level + 1 - detail) * in(level) + (detail - level) * in(level + 1);
          });
}

void of_colours(const char* name, bool srgb) {
  const uchar4* p = (uchar4*)upload(noise<unsigned char>(4 * side * side, 256));
  vector<float> values(256);
  for (int i = 0; i < 256; i++) values[i] = !srgb ? i / 255.0 : i <= 10 ? i / 255.0 / 12.92 : pow((i / 255.0 + 0.055) / 1.055, 2.4);
  const float* curve = upload(values);
  auto texture = sampled(image(p), cudaFilterModeLinear, [=](auto& how) { how.readMode = cudaReadModeNormalizedFloat, how.sRGB = srgb; });
  lookups(name, [=] __device__(float x, float y) { float4 t = tex2D<float4>(texture, x, y); return t.x + t.y + t.z + t.w; },
          [=] __device__(float x, float y) {
            return bilinear(x, y, [=](int i, int j) { uchar4 t = p[place(i, j)]; return curve[t.x] + curve[t.y] + curve[t.z] + t.w / 255.0f; });
          });
}

static void ways() {
  auto texels = noise<float>(side * side, 1000);
  for (float& texel : texels) texel /= 1000;
  const float* p = upload(texels);
  of_floats(p);
  of_levels(p);
  of_colours("Texture, bilinear RGBA bytes", false);
  of_colours("Texture, bilinear sRGB", true);
}
