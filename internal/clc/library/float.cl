// The functions of floats that are exact or nearly so.

//: {fabs,sqrt,ceil,floor,trunc,rint}
F float $0(float x) { return __builtin_$0f(x); }
F double $0(double x) { return __builtin_$0(x); }
FROM_FLOAT($0)

//: {fmin,fmax}
F float $0(float x, float y) { return __builtin_$0f(x, y); }
F double $0(double x, double y) { return __builtin_$0(x, y); }
FROM_FLOATS($0)
#define DEFINE(T) WIDTHS(MAP_VS, T, $0, T, T)
FLOATS(DEFINE)

//: copysign
#define DEFINE(T) F T copysign(T x, T y) { return FROM_BITS(T, BITS(T, x) & ~SIGN_BIT(T) | BITS(T, y) & SIGN_BIT(T)); } BINARY(T, copysign)
FLOATS(DEFINE)

//: round
#define DEFINE(T) F T round(T x) { T t = trunc(x); return fabs(x - t) >= (T)0.5f ? t + copysign((T)1, x) : t; } UNARY(T, round)
FLOATS(DEFINE)

//: {fma,mad}
F float $0(float a, float b, float c) { return fused(a, b, c); }
F double $0(double a, double b, double c) { return fused(a, b, c); }
F half $0(half a, half b, half c) { return __builtin_fmaf16(a, b, c); }
FLOATS(TERNARY, $0)

//: rsqrt
F float rsqrt(float x) { return __nvvm_rsqrt_approx_f(x); }
F double rsqrt(double x) { return 1 / sqrt(x); }
FROM_FLOAT(rsqrt)

//: fdim
#define DEFINE(T) F T fdim(T x, T y) { return x <= y ? 0 : x - y; } BINARY(T, fdim)
FLOATS(DEFINE)

//: maxmag minmag
#define DEFINE(T) F T maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); } BINARY(T, maxmag) \
  F T minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); } BINARY(T, minmag)
FLOATS(DEFINE)

//: nan
#define DEFINE(T) F T nan(UNSIGNED(T) code) { return FROM_BITS(T, (code | BITS(T, INFINITY) | BITS(T, INFINITY) >> 1) & ~SIGN_BIT(T)); } \
  WIDTHS(MAP_V, T, nan, UNSIGNED(T))
FLOATS(DEFINE)

//: nextafter
#define DEFINE(T) F T nextafter(T x, T y) { \
  if (x != x || y != y) return x + y; \
  if (x == y) return y; \
  return x == 0 ? copysign(FROM_BITS(T, 1), y) : FROM_BITS(T, BITS(T, x) + (x < y == x > 0 ? 1 : -1)); } BINARY(T, nextafter)
FLOATS(DEFINE)

//: two_to two_to_float
// These take the exponent of a normal number.
F double two_to(int n) { return as_double((long)(n + 1023) << 52); }
F float two_to_float(int n) { return as_float((n + 127) << 23); }

//: frexp
F double frexp(double x, int *exponent) {
  int tiny = fabs(x) < DBL_MIN, plain = x != 0 && isfinite(x);
  ulong bits = as_ulong(tiny ? x * 0x1p54 : x);
  *exponent = plain ? (int)(bits >> 52 & 2047) - (tiny ? 1076 : 1022) : 0;
  return plain ? as_double(bits & ~(2047UL << 52) | 1022UL << 52) : x;
}
F float frexp(float x, int *exponent) { return frexp((double)x, exponent); }
F half frexp(half x, int *exponent) { return frexp((double)x, exponent); }
FLOATS(STORING, frexp, int)

//: ldexp
// Of the two factors, the first is exact, so a subnormal result is rounded once.
F double ldexp(double x, int n) {
  int exponent;
  x = frexp(x, &exponent);
  n = combine_min(combine_max(combine_min(n, 4096), -4096) + exponent, 1100);
  n = combine_max(n, -1100);
  return x * two_to(n / 2) * two_to(n - n / 2);
}
F float ldexp(float x, int n) { return x * two_to(combine_max(combine_min(n, 400), -400)); }
F half ldexp(half x, int n) { return ldexp((float)x, n); }
#define DEFINE(T) WIDTHS(MAP_VV, T, ldexp, T, int) WIDTHS(MAP_VS, T, ldexp, T, int)
FLOATS(DEFINE)

//: ilogb logb
#define DEFINE(T) \
  F int ilogb(T x) { int e; frexp(x, &e); return x == 0 ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : isinf(x) ? INT_MAX : e - 1; } \
  F T logb(T x) { return x == 0 ? (T)-INFINITY : isfinite(x) ? (T)ilogb(x) : x * x; } WIDTHS(MAP_V, int, ilogb, T) UNARY(T, logb)
FLOATS(DEFINE)

//: modf
#define DEFINE(T) F T modf(T x, T *integral) { *integral = trunc(x); return copysign(isinf(x) ? (T)0 : x - trunc(x), x); } STORING(T, modf, T)
FLOATS(DEFINE)

//: fract
#define DEFINE(T) F T fract(T x, T *integral) { \
  *integral = floor(x); \
  return x != x || x == 0 ? x : isinf(x) ? copysign((T)0, x) : fmin(x - floor(x), FROM_BITS(T, BITS(T, 1) - 1)); } STORING(T, fract, T)
FLOATS(DEFINE)

//: long_division
// Returns what is left of finite a >= 0 after division by b > 0, and the low bits of the quotient.
OUTLINED double long_division(double a, double b, uint *quotient) {
  *quotient = 0;
  if (a < b) return a;
  int ea, eb;
  ulong left = frexp(a, &ea) * 0x1p53, divisor = frexp(b, &eb) * 0x1p53;
  uint q = 0;
  int bits = ea - eb;
  do {
    int step = combine_min(bits, 11);
    left <<= step, bits -= step;
    ulong digit = left / divisor;
    q = (q << step) + digit, left -= digit * divisor;
  } while (bits > 0);
  *quotient = q;
  return ldexp((double)left, eb - 53);
}

//: fmod
F double fmod(double x, double y) {
  uint quotient;
  return isfinite(x) && fabs(y) > 0 ? copysign(long_division(fabs(x), fabs(y), &quotient), x) : NAN;
}
FROM_DOUBLES(fmod)

//: remquo
F double remquo(double x, double y, int *quotient) {
  *quotient = 0;
  if (!(isfinite(x) && fabs(y) > 0)) return NAN;
  uint q;
  double b = fabs(y), r = long_division(fabs(x), b, &q);
  if (r > b - r || r == b - r && q & 1) r -= b, q++;
  *quotient = signbit(x) == signbit(y) ? q & 127 : -(q & 127);
  return signbit(x) ? -r : r;
}
F float remquo(float x, float y, int *quotient) { return remquo((double)x, (double)y, quotient); }
F half remquo(half x, half y, int *quotient) { return remquo((double)x, (double)y, quotient); }
#define REMQUO_MAP(n, space, T) MAP(n, T, remquo, (T##n a, T##n b, space int##n *p), remquo(a[i], b[i], (space int *)p + i))
#define DEFINE_IN(space, T) F T remquo(T x, T y, space int *p) { int q; T r = remquo(x, y, &q); *p = q; return r; } WIDTHS(REMQUO_MAP, space, T)
#define DEFINE(T) WIDTHS(REMQUO_MAP, generic, T) DEFINE_IN(global, T) DEFINE_IN(local, T)
FLOATS(DEFINE)

//: remainder
F double remainder(double x, double y) { int quotient; return remquo(x, y, &quotient); }
FROM_DOUBLES(remainder)

//: hypot
F double hypot(double x, double y) {
  double most = fmax(fabs(x), fabs(y)), scale = most > 0x1p500 ? 0x1p-600 : most < 0x1p-500 ? 0x1p600 : 1;
  x *= scale, y *= scale;
  return isinf(most) ? most : sqrt(fused(x, x, y * y)) / scale;
}
F float hypot(float x, float y) { return isinf(x) || isinf(y) ? INFINITY : (float)sqrt(fused((double)x, (double)x, (double)y * y)); }
FROM_FLOATS(hypot)

//: degrees radians
F double degrees(double x) { return x * (180 / M_PI); }
F float degrees(float x) { return x * (float)(180 / M_PI); }
F double radians(double x) { return x * (M_PI / 180); }
F float radians(float x) { return x * (float)(M_PI / 180); }
FROM_FLOAT(degrees) FROM_FLOAT(radians)

//: sign
#define DEFINE(T) F T sign(T x) { return x != x ? (T)0 : x == 0 ? x : copysign((T)1, x); } UNARY(T, sign)
FLOATS(DEFINE)

//: mix
#define DEFINE_IN(n, T) MAP(n, T, mix, (T##n a, T##n b, T c), mix(a[i], b[i], c))
#define DEFINE(T) F T mix(T x, T y, T a) { return fma(y - x, a, x); } TERNARY(T, mix) WIDTHS(DEFINE_IN, T)
FLOATS(DEFINE)

//: step
#define DEFINE_IN(n, T) MAP(n, T, step, (T a, T##n b), step(a, b[i]))
#define DEFINE(T) F T step(T edge, T x) { return x < edge ? 0 : 1; } BINARY(T, step) WIDTHS(DEFINE_IN, T)
FLOATS(DEFINE)

//: smoothstep
#define DEFINE_IN(n, T) MAP(n, T, smoothstep, (T a, T b, T##n c), smoothstep(a, b, c[i]))
#define DEFINE(T) F T smoothstep(T low, T high, T x) { \
  T t = fmin(fmax((x - low) / (high - low), (T)0), (T)1); \
  return t * t * (3 - 2 * t); } TERNARY(T, smoothstep) WIDTHS(DEFINE_IN, T)
FLOATS(DEFINE)

//: GEOMETRIC
#define GEOMETRIC(M, T) M(T, T) M(T, T##2) M(T, T##3) M(T, T##4)

//: dot
#define DEFINE(T) F T dot(T a, T b) { return a * b; } \
  F T dot(T##2 a, T##2 b) { return fma(a.y, b.y, a.x * b.x); } \
  F T dot(T##3 a, T##3 b) { return fma(a.z, b.z, dot(a.xy, b.xy)); } \
  F T dot(T##4 a, T##4 b) { return fma(a.w, b.w, dot(a.xyz, b.xyz)); }
FLOATS(DEFINE)

//: cross
#define DEFINE(T) F T##3 cross(T##3 a, T##3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; } \
  F T##4 cross(T##4 a, T##4 b) { return (T##4)(cross(a.xyz, b.xyz), 0); }
FLOATS(DEFINE)

//: safe_scale
// A power of two that keeps the squares of a vector from overflowing or vanishing.
F half safe_scale(half squares) { return isinf(squares) ? 0x1p-9h : squares < 0x1p-8h ? 0x1p10h : 1.0h; }
F float safe_scale(float squares) { return isinf(squares) ? 0x1p-66f : squares < 0x1p-100f ? 0x1p100f : 1; }
F double safe_scale(double squares) { return isinf(squares) ? 0x1p-514 : squares < 0x1p-960 ? 0x1p600 : 1; }

//: length distance
#define DEFINE_IN(T, V) F T length(V p) { T scale = safe_scale(dot(p, p)); p *= scale; return sqrt(dot(p, p)) / scale; } \
  F T distance(V a, V b) { return length(a - b); }
#define DEFINE(T) GEOMETRIC(DEFINE_IN, T)
FLOATS(DEFINE)

//: normalize
#define DEFINE_IN(T, V) F V normalize(V p) { \
  p *= safe_scale(dot(p, p)); \
  if (isinf(dot(p, p))) p = copysign(isinf(p) ? (V)1 : (V)0, p); \
  return dot(p, p) == 0 ? p : p / sqrt(dot(p, p)); }
#define DEFINE(T) GEOMETRIC(DEFINE_IN, T)
FLOATS(DEFINE)

//: fast_{length,distance,normalize}
#define DEFINE_IN(T, V) F T fast_length(V p) { return sqrt(dot(p, p)); } F T fast_distance(V a, V b) { return fast_length(a - b); } \
  F V fast_normalize(V p) { return dot(p, p) == 0 ? p : p * rsqrt(dot(p, p)); }
GEOMETRIC(DEFINE_IN, float)

//: {half,native}_divide
F float $0(float x, float y) { return x / y; }
BINARY(float, $0)

//: {half,native}_recip
F float $0(float x) { return 1 / x; }
UNARY(float, $0)

//: {half}_{cos,exp,exp2,exp10,log,log2,log10,rsqrt,sin,sqrt,tan} {native}_{rsqrt,sqrt}
F float $0(float x) { return $2(x); }
UNARY(float, $0)

//: half_powr
F float half_powr(float x, float y) { return powr(x, y); }
BINARY(float, half_powr)

//: native_{sin,cos,tan,exp,exp2,exp10,log,log2,log10,powr}
// These use the GPU's approximations.
F float native_sin(float x) { return __nvvm_sin_approx_f(x); }
F float native_cos(float x) { return __nvvm_cos_approx_f(x); }
F float native_tan(float x) { return native_sin(x) / native_cos(x); }
F float native_exp2(float x) { return __nvvm_ex2_approx_f(x); }
F float native_exp(float x) { return native_exp2(x * M_LOG2E_F); }
F float native_exp10(float x) { return native_exp2(x * (float)(M_LN10 / M_LN2)); }
F float native_log2(float x) { return __nvvm_lg2_approx_f(x); }
F float native_log(float x) { return native_log2(x) * M_LN2_F; }
F float native_log10(float x) { return native_log2(x) * (float)(M_LN2 / M_LN10); }
F float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }
UNARY(float, native_sin) UNARY(float, native_cos) UNARY(float, native_tan) UNARY(float, native_exp2) UNARY(float, native_exp)
UNARY(float, native_exp10) UNARY(float, native_log2) UNARY(float, native_log) UNARY(float, native_log10) BINARY(float, native_powr)
