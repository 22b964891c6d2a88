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
// Adding a whole half would round up the number just below it.
#define DEFINE(T) F T round(T x) { return trunc(x + copysign(FROM_BITS(T, BITS(T, 0.5f) - 1), x)); } UNARY(T, round)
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

//: instead
// "if (rare) r = instead(r, other)" stays a branch that a warp skips. clang would otherwise work out both values and select
// one, or give the usual value a branch of its own.
#define DEFINE(T) F T instead(T usual, T rare) { __asm__("" : "+" CONSTRAINT(T)(rare) : CONSTRAINT(T)(usual)); return rare; } \
  F T##2 instead(T##2 usual, T##2 rare) { return (T##2)(instead(usual.x, rare.x), instead(usual.y, rare.y)); }
REALS(DEFINE)

//: at_most at_least
// Unlike fmin and fmax, they keep a NaN in x.
#define DEFINE(T) F T at_most(T x, T limit) { return x > limit ? limit : x; } F T at_least(T x, T limit) { return x < limit ? limit : x; }
REALS(DEFINE)

//: ROUNDER nearest low_bits
// Added to a far smaller number, it leaves the nearest integer in the sum's low bits, which is quicker than a conversion.
#define ROUNDER(T) BY_TYPE(T, 0x1.8p23, 0x1.8p52)
// The fmin shows the native engine that the bits are not a NaN's, which it would have to make canonical.
#define DEFINE(T) F T nearest(T x, T factor) { return fused(x, factor, ROUNDER(T)) - ROUNDER(T); } \
  F UNSIGNED(T) low_bits(T n) { return BITS(T, fmin(n, ROUNDER(T)) + ROUNDER(T)); }
REALS(DEFINE)

//: two_to
// These take the exponent of a normal number.
#define DEFINE(T) F T two_to(T n) { return FROM_BITS(T, (low_bits(n) + BIAS(T)) << FRACTION_BITS(T)); }
REALS(DEFINE)
F double two_to(int n) { return as_double((ulong)(n + 1023u) << 52); }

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
OUTLINED double ldexp_far(double x, int n) {
  int exponent;
  x = frexp(x, &exponent);
  n = clamp(clamp(n, -4096, 4096) + exponent, -1100, 1100);
  return x * two_to(n / 2) * two_to(n - n / 2);
}
F double ldexp(double x, int n) { double r = x * two_to(n); if (abs(n) > 1022) r = instead(r, ldexp_far(x, n)); return r; }
F float ldexp(float x, int n) { return x * two_to(clamp(n, -400, 400)); }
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
OUTLINED double long_fmod(double a, double b) { uint quotient; return isfinite(a) && b > 0 ? long_division(a, b, &quotient) : NAN; }
// Any whole quotient that leaves less than b leaves it exactly, unless b is so small that it may be flushed.
#define DEFINE(T) F T fmod(T x, T y) { \
  T a = fabs(x), b = fabs(y), left = fused(-trunc(a / b), b, a), r = left < 0 ? left + b : left; \
  if (!(fabs(left) < b && b > 0x1p-100f)) r = instead(r, (T)long_fmod(a, b)); \
  return copysign(r, x); }
REALS(DEFINE) FROM_FLOATS(fmod)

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
#define DEFINE(T) F T remainder(T x, T y) { \
  T r = fused(-rint(fabs(x) / y), y, fabs(x)) * copysign((T)1, x); \
  int quotient; \
  if (!(2 * fabs(r) < fabs(y))) r = instead(r, remquo(x, y, &quotient)); \
  return r; }
REALS(DEFINE) FROM_FLOATS(remainder)

//: hypot
#define DEFINE(T) F T hypot(T x, T y) { \
  T squares = x * x + y * y, r = sqrt(squares); \
  if (!is_safe(squares)) r = instead(r, isinf(x) || isinf(y) ? INFINITY : length((T##2)(x, y))); \
  return r; }
REALS(DEFINE) FROM_FLOATS(hypot)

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

//: safe_scale is_safe
// A power of two that keeps the squares of a vector from overflowing or vanishing, and whether they do without one.
#define DEFINE(T, least, down, up) F T safe_scale(T squares) { return isinf(squares) ? down : squares < least ? up : (T)1; } \
  F bool is_safe(T squares) { return squares >= least && squares < (T)INFINITY; }
DEFINE(half, 0x1p-8h, 0x1p-9h, 0x1p10h) DEFINE(float, 0x1p-100f, 0x1p-66f, 0x1p100f) DEFINE(double, 0x1p-960, 0x1p-514, 0x1p600)

//: length distance
#define DEFINE_IN(T, V) F T length(V p) { \
  T squares = dot(p, p), scale = safe_scale(squares); \
  REGISTER(T) r = sqrt(squares); \
  if (!is_safe(squares)) r = instead(r, (REGISTER(T))(sqrt(dot(p * scale, p * scale)) / scale)); \
  return r; } \
  F T distance(V a, V b) { return length(a - b); }
#define DEFINE(T) GEOMETRIC(DEFINE_IN, T)
FLOATS(DEFINE)

//: normalize
#define DEFINE_IN(T, V) F V normalize(V p) { \
  REGISTER(T) squares = dot(p, p); \
  if (!is_safe((T)squares)) { \
    p *= safe_scale((T)squares); \
    if (isinf(dot(p, p))) p = copysign(isinf(p) ? (V)1 : (V)0, p); \
    squares = instead(squares, dot(p, p) == 0 ? 1 : (REGISTER(T))dot(p, p)); \
  } \
  return p / (T)sqrt(squares); }
#define DEFINE(T) GEOMETRIC(DEFINE_IN, T)
FLOATS(DEFINE)

//: fast_{length,distance,normalize}
#define DEFINE_IN(T, V) F T fast_length(V p) { return sqrt(dot(p, p)); } F T fast_distance(V a, V b) { return fast_length(a - b); } \
  F V fast_normalize(V p) { return p * rsqrt(dot(p, p) == 0 ? 1 : dot(p, p)); }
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
