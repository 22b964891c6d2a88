// The start of every use of the built-in library.
//
// The .cl files are made of sections. Each starts with a line of "//:" and the names that it defines, where {a,b} is a
// choice. In its text, $0 is the name that is wanted, and $1, $2 and so on are the choices that spell it. A program
// gets the sections that it calls, after those that they name in turn. DEFINE and DEFINE_IN last for one section.
// A generic pointer and a private one are mangled alike, so one overload serves both.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#pragma OPENCL FP_CONTRACT OFF

#define F extern inline __attribute__((overloadable))
#define OUTLINED static __attribute__((overloadable, noinline)) // long, and wanted once for each element of a vector
#define UNROLL _Pragma("unroll")
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#define INTEGERS(M, ...) \
  M(char, ##__VA_ARGS__) M(uchar, ##__VA_ARGS__) M(short, ##__VA_ARGS__) M(ushort, ##__VA_ARGS__) \
  M(int, ##__VA_ARGS__) M(uint, ##__VA_ARGS__) M(long, ##__VA_ARGS__) M(ulong, ##__VA_ARGS__)
#define FLOATS(M, ...) M(float, ##__VA_ARGS__) M(double, ##__VA_ARGS__) M(half, ##__VA_ARGS__)
#define NUMBERS(M, ...) INTEGERS(M, ##__VA_ARGS__) FLOATS(M, ##__VA_ARGS__)
#define WIDTHS(M, ...) M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
#define WRITABLE(M, ...) M(global, ##__VA_ARGS__) M(local, ##__VA_ARGS__) M(generic, ##__VA_ARGS__)
#define READABLE(M, ...) WRITABLE(M, ##__VA_ARGS__) M(constant, ##__VA_ARGS__)

// For each type: the signed and unsigned integers of its size, its least and greatest values, and its register's type,
// constraint and name in PTX.
#define FACTS_char char, uchar, CHAR_MIN, CHAR_MAX, int, "r", "s32"
#define FACTS_uchar char, uchar, 0, UCHAR_MAX, uint, "r", "u32"
#define FACTS_short short, ushort, SHRT_MIN, SHRT_MAX, int, "r", "s32"
#define FACTS_ushort short, ushort, 0, USHRT_MAX, uint, "r", "u32"
#define FACTS_int int, uint, INT_MIN, INT_MAX, int, "r", "s32"
#define FACTS_uint int, uint, 0, UINT_MAX, uint, "r", "u32"
#define FACTS_long long, ulong, LONG_MIN, LONG_MAX, long, "l", "s64"
#define FACTS_ulong long, ulong, 0, ULONG_MAX, ulong, "l", "u64"
#define FACTS_half short, ushort, -INFINITY, INFINITY, float, "f", "f32"
#define FACTS_float int, uint, -INFINITY, INFINITY, float, "f", "f32"
#define FACTS_double long, ulong, -INFINITY, INFINITY, double, "d", "f64"
#define APPLY(M, ...) M(__VA_ARGS__)
#define PICK_1(a, ...) a
#define PICK_2(a, b, ...) b
#define PICK_3(a, b, c, ...) c
#define PICK_4(a, b, c, d, ...) d
#define PICK_5(a, b, c, d, e, ...) e
#define PICK_6(a, b, c, d, e, f, ...) f
#define PICK_7(a, b, c, d, e, f, g) g
#define SIGNED(T) APPLY(PICK_1, FACTS_##T)
#define UNSIGNED(T) APPLY(PICK_2, FACTS_##T)
#define LEAST(T) ((T)APPLY(PICK_3, FACTS_##T))
#define GREATEST(T) ((T)APPLY(PICK_4, FACTS_##T))
#define REGISTER(T) APPLY(PICK_5, FACTS_##T)
#define CONSTRAINT(T) APPLY(PICK_6, FACTS_##T)
#define PTX_TYPE(T) APPLY(PICK_7, FACTS_##T)
#define WIDTH_OF(T) (8 * (int)sizeof(T))
#define BITS(T, x) __builtin_astype((T)(x), UNSIGNED(T))
#define FROM_BITS(T, x) __builtin_astype((UNSIGNED(T))(x), T)
#define SIGN_BIT(T) ((UNSIGNED(T))1 << (WIDTH_OF(T) - 1))

// The vector overloads of a function that returns R, from the scalar one.
#define MAP(n, R, f, params, element) \
  F R##n f params { R##n r; UNROLL for (int i = 0; i < n; i++) r[i] = element; return r; }
#define MAP_V(n, R, f, A) MAP(n, R, f, (A##n a), f(a[i]))
#define MAP_VV(n, R, f, A, B) MAP(n, R, f, (A##n a, B##n b), f(a[i], b[i]))
#define MAP_VS(n, R, f, A, B) MAP(n, R, f, (A##n a, B b), f(a[i], b))
#define MAP_VVV(n, R, f, A, B, C) MAP(n, R, f, (A##n a, B##n b, C##n c), f(a[i], b[i], c[i]))
#define UNARY(T, f) WIDTHS(MAP_V, T, f, T)
#define BINARY(T, f) WIDTHS(MAP_VV, T, f, T, T)
#define TERNARY(T, f) WIDTHS(MAP_VVV, T, f, T, T, T)

// The overloads of a function of T that also stores a P, from the scalar one with a generic pointer.
#define MAP_STORING(n, space, T, f, P) \
  MAP(n, T, f, (T##n a, space P##n *p), f(a[i], (space P *)p + i))
#define STORING_IN(space, T, f, P) \
  F T f(T x, space P *p) { P stored; T r = f(x, &stored); *p = stored; return r; } WIDTHS(MAP_STORING, space, T, f, P)
#define STORING(T, f, P) WIDTHS(MAP_STORING, generic, T, f, P) STORING_IN(global, T, f, P) STORING_IN(local, T, f, P)

// The rest of a function of one or two floats, from its overloads for float and double, or for double alone.
#define FROM_FLOAT(f) F half f(half x) { return f((float)x); } FLOATS(UNARY, f)
#define FROM_DOUBLE(f) F float f(float x) { return f((double)x); } FROM_FLOAT(f)
#define FROM_FLOATS(f) F half f(half x, half y) { return f((float)x, (float)y); } FLOATS(BINARY, f)
#define FROM_DOUBLES(f) F float f(float x, float y) { return f((double)x, (double)y); } FROM_FLOATS(f)

// The types that have arithmetic of their own. Halves are worked out as floats.
#define REALS(M) M(float) M(double)
#define BY_TYPE(T, single, twice) ((T)(sizeof(T) == 4 ? single : twice))
#define FRACTION_BITS(T) (sizeof(T) == 4 ? 23 : 52)
#define BIAS(T) (sizeof(T) == 4 ? 127 : 1023)

// c0 + c1 x + c2 x² + ..., by Horner's rule.
#define POLYNOMIAL(T, x, ...) ({ \
  const T c_[] = {__VA_ARGS__}, x_ = x; \
  T p_ = c_[sizeof c_ / sizeof(T) - 1]; \
  UNROLL for (int i_ = sizeof c_ / sizeof(T) - 2; i_ >= 0; i_--) p_ = fused(p_, x_, c_[i_]); \
  p_; })
F float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
F double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
