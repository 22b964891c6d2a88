// Exponentials, logarithms, powers and the functions that are made of them. Each series is a minimax fit to what its
// comment names.

//: pair PAIR SPLIT LN2 pair_{sum,tidy,add,mul,div}
// A pair has twice the precision of its type: x + y, where y is about the last place of x, or less.
typedef double2 pair;
#define DEFINE(T) F T##2 pair_sum(T a, T b) { T s = a + b, v = s - a; return (T##2)(s, (a - (s - v)) + (b - v)); } \
  F T##2 pair_tidy(T high, T low) { T s = high + low; return (T##2)(s, low - (s - high)); } \
  F T##2 pair_mul(T##2 a, T b) { T p = a.x * b; return (T##2)(p, fused(a.y, b, fused(a.x, b, -p))); } \
  F T##2 pair_mul(T##2 a, T##2 b) { T##2 p = pair_mul(a, b.x); return (T##2)(p.x, fused(a.x, b.y, p.y)); } \
  F T##2 pair_div(T##2 a, T##2 b) { T q = a.x / b.x; return (T##2)(q, fused(-q, b.y, fused(-q, b.x, a.x) + a.y) / b.x); }
REALS(DEFINE)
F pair pair_add(pair a, pair b) { pair s = pair_sum(a.x, b.x); return pair_tidy(s.x, s.y + (a.y + b.y)); }
#define PAIR(x) (pair)(x, 0)
// A constant as a pair, from the nearest double and what that leaves.
#define SPLIT(T, high, low) ((T##2)((T)(high), (T)((high) - (T)(high) + (low))))
#define LN2(T) SPLIT(T, M_LN2, 0x1.abc9e3b39803fp-56)

//: exp_series
// (e^r - 1 - r) / r², where r is within half of ln 2.
F float exp_series(float r) { return POLYNOMIAL(float, r, 0.49999997f, 0.16666548f, 0.04166735f, 0.008366158f, 0.0013877813f); }
F double exp_series(double r) {
  return POLYNOMIAL(double, r, 0.5000000000000006, 0.16666666666666674, 0.04166666666658072, 0.008333333333371351, 0.0013888888930020345,
                    0.0001984126971625207, 2.4801506937208193e-05, 2.7557431188928024e-06, 2.762547931642079e-07, 2.50424383050979e-08);
}

//: exp_scaled
// e^r 2^n, where r is within half of ln 2. If n is far out of range, r may be anything.
#define DEFINE(T) F T exp_scaled(T r, T n) { \
  T p = fused(fused(exp_series(r), r, (T)1), r, (T)1), result = p * two_to(n); \
  if (fabs(n) >= BIAS(T)) { \
    T first = nearest(n, (T)0.5); \
    result = instead(result, fabs(n) < 1.5f * BIAS(T) ? p * two_to(first) * two_to(n - first) : n > 0 ? INFINITY : 0); \
  } \
  return result; }
REALS(DEFINE)

//: exp_pair
// e^x 2^shift. Callers pass -0 for what they lack, since adding it is no work, as adding 0 would be.
#define DEFINE(T) F T exp_pair(T##2 x, T shift) { \
  T n = nearest(x.x, (T)M_LOG2E); \
  return exp_scaled(fused(-n, LN2(T).x, x.x) + fused(-n, LN2(T).y, x.y), n + shift); } \
  F T exp_pair(T##2 x) { return exp_pair(x, (T)-0.f); }
REALS(DEFINE)

//: exp
#define DEFINE(T) F T exp(T x) { return exp_pair((T##2)(x, -0.f)); }
REALS(DEFINE) FROM_FLOAT(exp)

//: exp2
#define DEFINE(T) F T exp2(T x) { return exp_scaled((x - rint(x)) * (T)M_LN2, rint(x)); }
REALS(DEFINE) FROM_FLOAT(exp2)

//: exp10
#define DEFINE(T) F T exp10(T x) { return exp_pair(pair_mul(SPLIT(T, M_LN10, -0x1.f48ad494ea3e9p-53), x)); }
REALS(DEFINE) FROM_FLOAT(exp10)

//: expm1_within
// e^x - 1, where |x| is under 80.
#define DEFINE(T) F T expm1_within(T x) { \
  T n = nearest(x, (T)M_LOG2E), high = fused(-n, LN2(T).x, x), low = -n * LN2(T).y, r = high + low, power = two_to(n); \
  return fused(power, high + fused(r * r, exp_series(r), low), power - 1); }
REALS(DEFINE)

//: expm1
#define DEFINE(T) F T expm1(T x) { \
  T r = expm1_within(x); \
  if (fabs(x) > 40 || x == 0) r = instead(r, x == 0 ? x : exp(x) - 1); \
  return r; }
REALS(DEFINE) FROM_FLOAT(expm1)

//: log_split
// Returns f and e, such that x is (1 + f) 2^e, and 1 + f is between the roots of 1/2 and 2. Where x has no finite
// logarithm, e is that infinity or NaN.
#define DEFINE(T) F T##2 split_normal(T x) { \
  UNSIGNED(T) root = BITS(T, M_SQRT1_2), bits = BITS(T, x) + (BITS(T, 1) - root), fraction = ((UNSIGNED(T))1 << FRACTION_BITS(T)) - 1; \
  T e = FROM_BITS(T, bits >> FRACTION_BITS(T) | BITS(T, ROUNDER(T))) - (ROUNDER(T) + BIAS(T)); \
  return (T##2)(FROM_BITS(T, (bits & fraction) + root) - 1, e); } \
  F T##2 log_split(T x) { \
  T##2 p = split_normal(x); \
  UNSIGNED(T) least = (UNSIGNED(T))1 << FRACTION_BITS(T); \
  if (BITS(T, x) - least >= BITS(T, INFINITY) - least) { \
    T##2 tiny = split_normal(x * (T)0x1p54); \
    p = instead(p, (T##2)(tiny.x, x == 0 ? -INFINITY : x == INFINITY ? x : x > 0 ? tiny.y - 54 : NAN)); \
  } \
  return p; }
REALS(DEFINE)

//: log_excess
// log(1 + f) - f. That logarithm is 2 atanh(s), and the series is (2 atanh(s) - 2s) / s³ of s².
F float log_series(float u) { return POLYNOMIAL(float, u, 0.66666776f, 0.39977568f, 0.29871583f); }
F double log_series(double u) {
  return POLYNOMIAL(double, u, 0.6666666666666735, 0.3999999999940938, 0.2857142874363244, 0.22222198440147956, 0.18183571489187297,
                    0.15313861165023226, 0.14797904849910706);
}
#define DEFINE(T) F T log_excess(T f) { T s = f / (2 + f), u = s * s; return s * fused(u, log_series(u), -f); }
REALS(DEFINE)

//: log
#define DEFINE(T) F T log(T x) { T##2 p = log_split(x); return fused(p.y, (T)M_LN2, p.x + log_excess(p.x)); }
REALS(DEFINE) FROM_FLOAT(log)

//: log2
#define DEFINE(T) F T log2(T x) { T##2 p = log_split(x); return fused(p.x + log_excess(p.x), (T)M_LOG2E, p.y); }
REALS(DEFINE) FROM_FLOAT(log2)

//: log10
// Adding the small terms first makes it exact at powers of ten. Both parts of log10(2) are positive, since e may be infinite.
#define DEFINE(T, high, low) F T log10(T x) { \
  T##2 p = log_split(x), factor = SPLIT(T, M_LOG10E, 0x1.95355baaafad3p-57); \
  return fused(p.y, high, fused(p.x, factor.x, fused(log_excess(p.x), factor.x, fused(p.x, factor.y, p.y * low)))); }
DEFINE(float, 0x1.344134p-2f, 0x1.09f79fp-26f) DEFINE(double, 0x1.34413509f79fep-2, 0x1.e623e2566b02ep-55) FROM_FLOAT(log10)

//: log1p
#define DEFINE(T) F T log1p(T x) { \
  T u = 1 + x, lost = (x - (u - 1)) / u; \
  T##2 p = log_split(u); \
  T r = fused(p.y, LN2(T).x, p.x + (log_excess(p.x) + fused(p.y, LN2(T).y, lost))); \
  if (!(fabs(r) > 0)) r = instead(r, x == 0 ? x : p.y); \
  return r; }
REALS(DEFINE) FROM_FLOAT(log1p)

//: log_pair
// The logarithm with about ten bits more. It is 2s + 2s³/3 + s⁵ times a series, and "lost" is what rounding takes from 2s.
F float log_pair_series(float u) { return POLYNOMIAL(float, u, 0.40000153f, 0.2854709f, 0.2341968f); }
F double log_pair_series(double u) {
  return POLYNOMIAL(double, u, 0.40000000000002267, 0.28571428570093543, 0.22222222521109206, 0.18181784255237668, 0.15386762806178259,
                    0.13256683683849252, 0.13197627506684326);
}
#define DEFINE(T) F T##2 log_pair(T x) { \
  T##2 p = log_split(x), factor = SPLIT(T, 2. / 3, 0x1.5555555555555p-55); \
  T s = p.x / (2 + p.x), u = s * s, lost = fused(-s, p.x, p.x - 2 * s); \
  T##2 cube = pair_mul((T##2)(u, fused(s, s, -u)), s); \
  T low = fused(cube.x, fused(u, log_pair_series(u), factor.y), fused(cube.y, factor.x, fused(lost, fused(-s, u, u - s), lost))); \
  T high = fused(cube.x, factor.x, 2 * s); \
  T##2 l = pair_tidy(high, low + fused(cube.x, factor.x, 2 * s - high)); \
  high = fused(p.y, LN2(T).x, l.x); \
  return (T##2)(high, fused(p.y, LN2(T).y, l.y) + (fused(p.y, LN2(T).x, -high) + l.x)); }
REALS(DEFINE)

//: magnitude_to
// |x| to the power y, which may be a pair. It is a NaN where y log |x| is, as for 0 to the 0.
#define DEFINE_IN(T, Y) F T magnitude_to(T x, Y y) { return exp_pair(pair_mul(log_pair(fabs(x)), y)); }
#define DEFINE(T) DEFINE_IN(T, T) DEFINE_IN(T, T##2)
REALS(DEFINE)

//: pow
#define DEFINE(T) F T pow(T x, T y) { \
  if (__builtin_constant_p(y) && y == 2) return x * x; \
  T r = magnitude_to(x, y); \
  if (!(x > 0 && r == r)) { \
    int integral = y == trunc(y), odd = integral && y / 2 != trunc(y / 2); \
    r = instead(r, y == 0 || x == 1 || x == -1 && isinf(y) ? 1 : x < 0 && isfinite(x) && !integral ? NAN : odd ? copysign(r, x) : r); \
  } \
  return r; }
REALS(DEFINE) FROM_FLOATS(pow)

//: powr
#define DEFINE(T) F T powr(T x, T y) { return exp_pair(pair_mul(log_pair(x), y)); }
REALS(DEFINE) FROM_FLOATS(powr)

//: as_pair
// An int, exactly. The first argument only picks the type.
F float2 as_pair(float, int n) { return pair_tidy((float)(n & -256), (float)(n & 255)); }
F double2 as_pair(double, int n) { return PAIR(n); }

//: pown
#define DEFINE(T) F T pown(T x, int n) { \
  if (__builtin_constant_p(n) && n == 2) return x * x; \
  T r = magnitude_to((REGISTER(T))x, as_pair((REGISTER(T))0, n)); \
  return n == 0 ? (T)1 : n & 1 ? copysign(r, x) : r; } WIDTHS(MAP_VV, T, pown, T, int)
FLOATS(DEFINE)

//: rootn
#define DEFINE(T) F T rootn(T x, int n) { \
  REGISTER(T) wide = x; \
  T r = magnitude_to(wide, pair_div(as_pair(wide, 1), as_pair(wide, n))); \
  return n & 1 ? copysign(r, x) : n == 0 || x < 0 ? (T)NAN : r; } WIDTHS(MAP_VV, T, rootn, T, int)
FLOATS(DEFINE)

//: cbrt
// One step of Halley's method trebles the bits of a guess: the root of 1 + f, times that of 1/2, 1 or 2.
F float cbrt_guess(float f) { return POLYNOMIAL(float, f, 0.99989074f, 0.33889294f, -0.10759065f); }
F double cbrt_guess(double f) {
  return POLYNOMIAL(double, f, 0.99999988, 0.33333555, -0.11108598, 0.06156931, -0.04182871, 0.03338807, -0.020227);
}
#define DEFINE(T) F T cbrt(T x) { \
  T##2 p = log_split(fabs(x)); \
  T n = nearest(p.y, (T)(1. / 3)), rest = fused(n, (T)-3, p.y), m = (1 + p.x) * two_to(rest); \
  T y = cbrt_guess(p.x) * POLYNOMIAL(T, rest, 1, 0.233110262, 0.0268107879), short_by = fused(-y * y, y, m); \
  T r = fused(y, short_by / fused((T)-2, short_by, 3 * m), y) * two_to(n); \
  return r == r ? copysign(r, x) : x; }
REALS(DEFINE) FROM_FLOAT(cbrt)

//: sinh
#define DEFINE(T) F T sinh(T x) { \
  T t = expm1_within(fabs(x)), r = (t + t / (t + 1)) / 2; \
  if (fabs(x) > 40) r = instead(r, exp_pair((T##2)(fabs(x), 0), (T)-1)); \
  return copysign(r, x); }
REALS(DEFINE) FROM_FLOAT(sinh)

//: cosh
#define DEFINE(T) F T cosh(T x) { T h = exp_pair((T##2)(fabs(x), -0.f), (T)-1); return h + (T)0.25 / h; }
REALS(DEFINE) FROM_FLOAT(cosh)

//: tanh
// The series is (tanh(r) - r) / r³ of r², where r is within a quarter of ln 2. e^2r is (1 + tanh r) / (1 - tanh r).
F float tanh_series(float u) { return POLYNOMIAL(float, u, -0.33333322f, 0.1333114f, -0.052714445f); }
F double tanh_series(double u) {
  return POLYNOMIAL(double, u, -0.3333333333333248, 0.1333333333278145, -0.053968252777291954, 0.02186937032532188, -0.008857294816937025,
                    0.003444656754417122);
}
#define DEFINE(T) F T tanh(T x) { \
  T a = at_most(fabs(x), (T)20), n = nearest(a, (T)(2 * M_LOG2E)), r = fused(n, (T)(-M_LN2 / 2), a), u = r * r; \
  T t = fused(r * u, tanh_series(u), r), power = two_to(n); \
  return copysign(fused(power + 1, t, power - 1) / fused(power - 1, t, power + 1), x); }
REALS(DEFINE) FROM_FLOAT(tanh)

//: asinh
#define DEFINE(T) F T asinh(T x) { \
  T a = fabs(x), r = log1p(a + a * a / (1 + sqrt(fused(a, a, (T)1)))); \
  if (a > 0x1p60f) r = instead(r, log(a) + (T)M_LN2); \
  return copysign(r, x); }
REALS(DEFINE) FROM_FLOAT(asinh)

//: acosh
#define DEFINE(T) F T acosh(T x) { \
  T t = x - 1, r = log1p(t + sqrt(fused(t, t, 2 * t))); \
  if (x > 0x1p60f || x < 1) r = instead(r, x < 1 ? NAN : log(x) + (T)M_LN2); \
  return r; }
REALS(DEFINE) FROM_FLOAT(acosh)

//: atanh
#define DEFINE(T) F T atanh(T x) { T a = fabs(x); return log1p(2 * a / (1 - a)) * copysign((T)0.5, x); }
REALS(DEFINE) FROM_FLOAT(atanh)

//: erfc
// erfc(a) exp(a²) (1 + 2a) of (a - 4) / (a + 4), as far as erfc(a) is above zero.
F float erfc_series(float t) {
  return POLYNOMIAL(float, t, 1.2329952f, -0.13962048f, 0.015380545f, 0.06806948f, -0.101088256f, 0.09399054f, -0.0657986f, 0.036584694f,
                    -0.017947355f, 0.0045173108f);
}
F double erfc_series(double t) {
  return POLYNOMIAL(double, t, 1.2329951186255526, -0.1396211168405631, 0.015379652102605034, 0.06809705425475561, -0.10103906603551153,
                    0.0937328349964758, -0.06633036582903364, 0.037167515561673393, -0.016197733873662728, 0.005031969820385697,
                    -0.0007577744682611448, -0.00019925617408462625, 0.00015062637754302828, -2.4399814239837567e-05, -1.12339602941067e-05,
                    5.708330243557816e-06, 3.129082306268129e-07, -8.194600422117801e-07, 5.626831147620201e-08, 1.0145772009404498e-07,
                    -8.52340272345588e-09, -8.540247581250142e-09);
}
#define DEFINE(T) F T erfc(T x) { \
  T a = at_most(fabs(x), BY_TYPE(T, 10.5, 28)), square = a * a; \
  T r = erfc_series((a - 4) / (a + 4)) / fused((T)2, a, (T)1) * exp_pair((T##2)(-square, fused(-a, a, square))); \
  return x == 0 ? 1 : x < 0 ? 2 - r : r; }
REALS(DEFINE) FROM_FLOAT(erfc)

//: erf
// -log(erfc(a)) / a - 1, as far as erf(a) is below one.
F float erf_series(float a) {
  return POLYNOMIAL(float, a, 0.12837921f, 0.63661623f, 0.10281732f, -0.019332886f, 0.00022490346f, 0.0012358425f, -0.00037488202f,
                    3.9851315e-05f);
}
F double erf_series(double a) {
  return POLYNOMIAL(double, a, 0.1283791670955125, 0.6366197723676109, 0.10277260330007215, -0.0191284469630999, -0.0002091952314551511,
                    0.0016962105457023343, -0.0005901469140147951, 2.5955611207875132e-05, 6.428889488706631e-05, -2.9321302569330955e-05,
                    2.7925098147995015e-06, 3.568527655277932e-06, -2.4332048938661993e-06, 8.5607274651934e-07, -1.753707317735982e-07,
                    8.91212474212226e-09, 7.604395955619411e-09, -3.1081013857196297e-09, 6.725316552083667e-10, -9.429865665598826e-11,
                    8.608970892834075e-12, -4.689908505182799e-13, 1.1626505006739055e-14);
}
#define DEFINE(T) F T erf(T x) { T a = at_most(fabs(x), BY_TYPE(T, 4, 6)); return copysign(expm1_within(fused(-a, erf_series(a), -a)), x); }
REALS(DEFINE) FROM_FLOAT(erf)

//: log_gamma gamma_sign
// The logarithm of |gamma(x)|, for 2^-60 <= |x| <= 2^60 and no pole: Stirling's series at |x| + n >= 12, then reflection.
OUTLINED pair log_gamma(double x) {
  pair z = PAIR(fabs(x)), product = PAIR(1);
  for (; z.x < 12; z = pair_add(z, PAIR(1))) product = pair_mul(product, z);
  double inverse = 1 / z.x;
  double series = inverse * POLYNOMIAL(double, inverse * inverse, 1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360,
                                       1. / 156, -3617. / 122400);
  pair l = pair_mul(pair_add(z, PAIR(-0.5)), pair_add(log_pair(z.x), PAIR(z.y * inverse)));
  l = pair_add(pair_add(l, -z), pair_add((pair)(0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55), PAIR(series))); // ln(2 pi) / 2
  if (x < 0) product = pair_div(product, pair_mul(PAIR(x), PAIR(-fabs(sinpi(x)))));
  l = pair_add(l, -pair_add(log_pair(product.x), PAIR(product.y / product.x)));
  return x > 0 ? l : pair_add((pair)(0x1.250d048e7a1bdp+0, 0x1.7abf2ad8d5088p-57), -l); // ln pi
}
// It is 0 at a pole.
F int gamma_sign(double x) { return x > 0 ? 1 : x == floor(x) || x != x ? 0 : floor(x) == 2 * floor(x / 2) ? 1 : -1; }

//: tgamma
F double tgamma(double x) {
  if (fabs(x) < 0x1p-60) return 1 / x;
  if (x > 200) return INFINITY;
  return gamma_sign(x) ? gamma_sign(x) * exp_pair(log_gamma(x)) : NAN;
}
FROM_DOUBLE(tgamma)

//: lgamma
F double lgamma(double x) {
  if (x == 1 || x == 2) return 0;
  if (!gamma_sign(x)) return x != x ? x : INFINITY;
  return fabs(x) < 0x1p-60 ? -log(fabs(x)) : x > 0x1p60 ? x * (log(x) - 1) : log_gamma(x).x;
}
FROM_DOUBLE(lgamma)

//: lgamma_r
#define DEFINE(T) F T lgamma_r(T x, int *signp) { *signp = gamma_sign((double)x); return lgamma(x); } STORING(T, lgamma_r, int)
FLOATS(DEFINE)
