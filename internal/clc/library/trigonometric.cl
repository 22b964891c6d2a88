// The circular functions and their inverses.

//: reduce_large
// The bits of 2/pi, after a word of zeros.
static constant ulong two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

// Payne and Hanek's reduction of |x| >= 1: the product of its significand and 192 bits of 2/pi is the angle in turns.
// It returns the remainder and the quadrant.
OUTLINED double2 reduce_large(double x) {
  if (!isfinite(x)) return (double2)(NAN, 0);
  ulong bits = as_ulong(fabs(x)), m = bits & (1UL << 52) - 1 | 1UL << 52, window[3];
  uint start = (bits >> 52) - 1075 + 62, word = start / 64, shift = start % 64;
  UNROLL for (int i = 0; i < 3; i++) window[i] = two_over_pi[word + i] << shift | two_over_pi[word + i + 1] >> 1 >> (63 - shift);
  ulong low = m * window[2], carried = mul_hi(m, window[2]), middle = m * window[1] + carried;
  ulong top = m * window[0] + mul_hi(m, window[1]) + (middle < carried);
  long fraction = top << 2 | middle >> 62;
  int quadrant = (top >> 62) + (fraction < 0);
  pair turns = pair_add(pair_sum((double)(fraction & -1L << 32), (double)(uint)fraction), PAIR((middle << 2 | low >> 62) * 0x1p-64));
  double2 result = (double2)(pair_mul(turns * 0x1p-64, (pair)(M_PI_2, 0x1.1a62633145c07p-54)).x, quadrant);
  return x < 0 ? -result : result;
}

//: reduce_angle
// Returns what is left of x after some quarter turns, and their number. pi/2 is split in three, after Cody and Waite.
#define DEFINE(T, limit, first, second, third) F T reduce_angle(T x, int *quadrant) { \
  if (fabs(x) >= limit) { double2 large = reduce_large((double)x); *quadrant = large.y; return large.x; } \
  T n = rint(x * (T)M_2_PI); \
  *quadrant = x == x ? (int)n : 0; \
  return n == 0 ? x : fused(-n, third, fused(-n, second, fused(-n, first, x))); }
DEFINE(float, 0x1p16f, 0x1.921fb6p0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f)
DEFINE(double, 0x1p30, M_PI_2, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110)

//: sine_in
// The sine of r plus some quarter turns, where r is within an eighth of a turn. The series are Taylor's.
F float sine_in(float r, int quadrant) {
  float u = r * r, s = r == 0 ? r : fused(r * u, POLYNOMIAL(float, u, -1.f / 6, 1.f / 120, -1.f / 5040, 1.f / 362880), r);
  s = quadrant & 1 ? POLYNOMIAL(float, u, 1, -1.f / 2, 1.f / 24, -1.f / 720, 1.f / 40320, -1.f / 3628800) : s;
  return quadrant & 2 ? -s : s;
}
F double sine_in(double r, int quadrant) {
  double u = r * r;
  double s = r == 0 ? r : fused(r * u, POLYNOMIAL(double, u, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800,
                                                  -1. / 1307674368000, 1. / 355687428096000), r);
  double c = POLYNOMIAL(double, u, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800, 1. / 479001600, -1. / 87178291200,
                        1. / 20922789888000);
  s = quadrant & 1 ? c : s;
  return quadrant & 2 ? -s : s;
}

//: sincos
#define DEFINE(T) F T sincos(T x, T *cosine) { \
  int quadrant; \
  REGISTER(T) r = reduce_angle((REGISTER(T))x, &quadrant); \
  *cosine = sine_in(r, quadrant + 1); \
  return sine_in(r, quadrant); } STORING(T, sincos, T)
FLOATS(DEFINE)

//: sin
#define DEFINE(T) F T sin(T x) { T c; return sincos(x, &c); } UNARY(T, sin)
FLOATS(DEFINE)

//: cos
#define DEFINE(T) F T cos(T x) { T c; sincos(x, &c); return c; } UNARY(T, cos)
FLOATS(DEFINE)

//: tan
#define DEFINE(T) F T tan(T x) { REGISTER(T) c, s = sincos((REGISTER(T))x, &c); return s / c; } UNARY(T, tan)
FLOATS(DEFINE)

//: sinpi cospi tanpi
F double sine_of_half_turns(double x, int quarters) {
  double turn = fused(-2, rint(x / 2), x), n = rint(2 * turn);
  return sine_in(fused(n, -0.5, turn) * M_PI, (n == n ? (int)n : 0) + quarters);
}
F double sinpi(double x) { double s = sine_of_half_turns(x, 0); return s == 0 ? copysign(0.0, x) : s; }
F double cospi(double x) { return sine_of_half_turns(x, 1) + 0.0; }
F double tanpi(double x) { return sinpi(x) / cospi(x); }
FROM_DOUBLE(sinpi) FROM_DOUBLE(cospi) FROM_DOUBLE(tanpi)

//: atan_series
// These are fitted to (atan(t) / t - 1) / t² from 0 to 1, at Chebyshev's nodes. They take t².
F float atan_series(float u) {
  return POLYNOMIAL(float, u, -0.333333317f, 0.199997393f, -0.142785687f, 0.110337641f, -0.0865688043f, 0.0625016944f, -0.035871539f,
                    0.0135077714f, -0.00238699732f);
}
F double atan_series(double u) {
  return POLYNOMIAL(double, u, -0.3333333333333333, 0.19999999999999554, -0.14285714285648404, 0.11111111107234799,
                    -0.09090908969557403, 0.07692305354678655, -0.06666636435777692, 0.05882074956371294, -0.05261265735709454,
                    0.04752086773576656, -0.04308119655330471, 0.03872640214042632, -0.033750132001619734, 0.027567942297344678,
                    -0.020238706986393514, 0.012756172907694298, -0.006575683344151699, 0.002622977891906089,
                    -0.0007518472526973822, 0.0001368724853148122, -1.1832505417555692e-05);
}

//: atan2
#define DEFINE(T) F T atan2(T y, T x) { \
  T a = fabs(y), b = fabs(x), t = a == b ? (a == 0 ? 0 : 1) : (a > b ? b : a) / (a > b ? a : b), u = t * t; \
  T r = fused(t * u, atan_series(u), t); \
  r = t == 1 ? (T)M_PI_4 : a > b ? (T)M_PI_2 - r : r; \
  return copysign(signbit(x) ? (T)M_PI - r : r, y); }
DEFINE(float) DEFINE(double) FROM_FLOATS(atan2)

//: {atan,asin,acos}
#define SIDES_atan(T) x, (T)1
#define SIDES_asin(T) x, sqrt(fused(-x, x, (T)1))
#define SIDES_acos(T) sqrt(fused(-x, x, (T)1)), x
#define DEFINE(T) F T $0(T x) { return atan2(SIDES_$0(T)); }
DEFINE(float) DEFINE(double) FROM_FLOAT($0)

//: {asin,acos,atan}pi
F double $0(double x) { return $1(x) / M_PI; }
FROM_DOUBLE($0)

//: atan2pi
F double atan2pi(double y, double x) { return atan2(y, x) / M_PI; }
FROM_DOUBLES(atan2pi)
