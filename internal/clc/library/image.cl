// Images. One is the address of a texture's descriptor, which a surface's follows. A sampler is its CLK_ bits.

//: __translate_sampler_initializer
struct sampler;
constant struct sampler *__translate_sampler_initializer(int bits) { return (constant struct sampler *)(size_t)bits; }

//: TEXTURE SURFACE SHAPES
#define TEXTURE(image) __builtin_astype(image, ulong)
#define SURFACE(image) (TEXTURE(image) + DESCRIPTOR_SIZE)
// Each shape of image: its type, PTX geometry, the length of its coordinates, and the four that PTX takes, layer first.
#define SHAPES(M, ...) \
  M(image1d_t, "1d", , c, c, c, c, __VA_ARGS__) M(image1d_buffer_t, "1d", , c, c, c, c, __VA_ARGS__) \
  M(image2d_t, "2d", 2, c.x, c.y, c.y, c.y, __VA_ARGS__) M(image3d_t, "3d", 4, c.x, c.y, c.z, c.z, __VA_ARGS__) \
  M(image1d_array_t, "a1d", 2, c.y, c.x, c.x, c.x, __VA_ARGS__) M(image2d_array_t, "a2d", 4, c.z, c.x, c.y, c.y, __VA_ARGS__)
#define TEXEL_f float
#define TEXEL_h half
#define TEXEL_i int
#define TEXEL_ui uint

//: read_image{f,h,i,ui}
#define LOOK_UP(image, bits, geometry, type, T, first, b, c, d) ({ \
  REGISTER(T) x, y, z, w; \
  __asm__ volatile("tex." geometry ".v4." PTX_TYPE(T) "." type " {%0, %1, %2, %3}, [%4, %5, {%6, %7, %8, %9}];" \
          : "=" CONSTRAINT(T)(x), "=" CONSTRAINT(T)(y), "=" CONSTRAINT(T)(z), "=" CONSTRAINT(T)(w) \
          : "l"(TEXTURE(image)), "l"(RANGE(SAMPLERS) + ((bits) & 63) * DESCRIPTOR_SIZE), "r"(first), "r"(b), "r"(c), "r"(d) : "memory"); \
  (T##4)((T)x, (T)y, (T)z, (T)w); })
#define IS_LAYERED(geometry) (geometry[0] == 'a')
#define DEFINE(I, geometry, n, a, b, e, d, T) \
  F T##4 $0(read_only I image, sampler_t s, float##n c) { \
    int first = IS_LAYERED(geometry) ? combine_max(convert_int_sat_rte(a), 0) : as_int(a); \
    return LOOK_UP(image, __builtin_astype(s, ulong), geometry, "f32", T, first, as_int(b), as_int(e), as_int(d)); } \
  F T##4 $0(read_only I image, sampler_t s, int##n c) { \
    int first = IS_LAYERED(geometry) ? combine_max(a, 0) : a; \
    return LOOK_UP(image, __builtin_astype(s, ulong), geometry, "s32", T, first, b, e, d); } \
  F T##4 $0(read_only I image, int##n c) { return LOOK_UP(image, 0, geometry, "s32", T, a, b, e, d); } \
  F T##4 $0(read_write I image, int##n c) { return LOOK_UP(image, 0, geometry, "s32", T, a, b, e, d); }
SHAPES(DEFINE, TEXEL_$1)

//: write_image{f,h,i,ui}
#define DEFINE_IN(I, geometry, n, a, b, e, d, T, access) F void $0(access I image, int##n c, T##4 v) { \
  __asm__ volatile("sust.p." geometry ".v4.b32.zero [%0, {%1, %2, %3, %4}], {%5, %6, %7, %8};" \
          :: "l"(SURFACE(image)), "r"(a), "r"(b), "r"(e), "r"(d), "r"(as_int((REGISTER(T))v.x)), "r"(as_int((REGISTER(T))v.y)), \
             "r"(as_int((REGISTER(T))v.z)), "r"(as_int((REGISTER(T))v.w)) : "memory"); }
SHAPES(DEFINE_IN, TEXEL_$1, write_only) SHAPES(DEFINE_IN, TEXEL_$1, read_write)

//: QUERY
#define QUERY_IN(I, geometry, n, a, b, e, d, access, R, name) F R get_image_##name(access I image) { \
  int value; \
  __asm__("suq." #name ".b32 %0, [%1];" : "=r"(value) : "l"(SURFACE(image))); \
  return value; }
#define QUERY(R, name) SHAPES(QUERY_IN, read_only, R, name) SHAPES(QUERY_IN, write_only, R, name) SHAPES(QUERY_IN, read_write, R, name)

//: get_image_{width,height,depth,channel_data_type,channel_order}
QUERY(int, $1)

//: get_image_array_size
QUERY(size_t, array_size)

//: get_image_dim
#define DEFINE(access) \
  F int2 get_image_dim(access image2d_t m) { return (int2)(get_image_width(m), get_image_height(m)); } \
  F int2 get_image_dim(access image2d_array_t m) { return (int2)(get_image_width(m), get_image_height(m)); } \
  F int4 get_image_dim(access image3d_t m) { return (int4)(get_image_width(m), get_image_height(m), get_image_depth(m), 0); }
DEFINE(read_only) DEFINE(write_only) DEFINE(read_write)
