// Exponentials, logarithms, powers and the functions that are made of them. The series are Taylor's, unless a comment
// says that one was fitted (at Chebyshev's nodes).

//: pair PAIR LN2_PAIR pair_{sum,add,mul,div}
// A number with twice the precision of a double: x + y, where y is below the last place of x.
typedef double2 pair;
F pair pair_sum(double a, double b) { double s = a + b, v = s - a; return (pair)(s, (a - (s - v)) + (b - v)); }
F pair pair_tidy(double high, double low) { double s = high + low; return (pair)(s, low - (s - high)); }
F pair pair_add(pair a, pair b) { pair s = pair_sum(a.x, b.x); return pair_tidy(s.x, s.y + (a.y + b.y)); }
F pair pair_mul(pair a, pair b) { double p = a.x * b.x; return pair_tidy(p, fused(a.x, b.y, fused(a.y, b.x, fused(a.x, b.x, -p)))); }
F pair pair_div(pair a, pair b) { double q = a.x / b.x; return pair_tidy(q, fused(-q, b.y, fused(-q, b.x, a.x) + a.y) / b.x); }
#define PAIR(x) (pair)(x, 0)
#define LN2_PAIR (pair)(M_LN2, 0x1.abc9e3b39803fp-56)

//: within
// Unlike clamp, it keeps a NaN.
F float within(float x, float limit) { return x > limit ? limit : x < -limit ? -limit : x; }
F double within(double x, double limit) { return x > limit ? limit : x < -limit ? -limit : x; }

//: exp_parts exp_scaled
// Returns p and k, such that e^x is (1 + p) 2^k.
F double exp_parts(pair x, int *k) {
  double high = within(x.x, 800.0), shifted = fused(high, M_LOG2E, 0x1.8p52), n = shifted - 0x1.8p52;
  pair r = pair_sum(fused(-n, M_LN2, high), fused(-n, LN2_PAIR.y, high == x.x ? x.y : 0));
  *k = (short)as_long(shifted);
  double rest = POLYNOMIAL(double, r.x, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800,
                           1. / 39916800, 1. / 479001600, 1. / 6227020800);
  return r.x + fused(r.x * r.x, rest, fused(r.y, r.x, r.y));
}
// e^x 2^shift.
F double exp_scaled(pair x, int shift) {
  int k;
  double p = exp_parts(x, &k);
  k += shift;
  return (1 + p) * two_to(k >> 1) * two_to(k - (k >> 1));
}

//: exp_float
// e^r 2^n, where r is within half of ln 2, and shifted is n + 1.5 2^23.
F float exp_float(float r, float shifted) {
  int k = (short)as_int(shifted);
  return POLYNOMIAL(float, r, 1, 1, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040) * two_to_float(k >> 1) * two_to_float(k - (k >> 1));
}

//: exp_wide
// e^x to about 32 bits, for a result that becomes a float.
F double exp_wide(double x) {
  x = within(x, 200.0);
  double shifted = fused(x, M_LOG2E, 0x1.8p52), r = fused(0x1.8p52 - shifted, M_LN2, x);
  return POLYNOMIAL(double, r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320) * two_to((short)as_long(shifted));
}

//: exp
F double exp(double x) { return exp_scaled(PAIR(x), 0); }
F float exp(float x) {
  x = within(x, 110.f);
  float shifted = fused(x, M_LOG2E_F, 0x1.8p23f), n = shifted - 0x1.8p23f;
  return exp_float(fused(n, 0x1.05c61p-29f, fused(-n, M_LN2_F, x)), shifted);
}
FROM_FLOAT(exp)

//: exp2
F double exp2(double x) { return exp_scaled(pair_mul(PAIR(within(x, 1100.0)), LN2_PAIR), 0); }
F float exp2(float x) {
  x = within(x, 160.f);
  float shifted = x + 0x1.8p23f;
  return exp_float((x - (shifted - 0x1.8p23f)) * M_LN2_F, shifted);
}
FROM_FLOAT(exp2)

//: exp10
F double exp10(double x) { return exp_scaled(pair_mul(PAIR(within(x, 400.0)), (pair)(M_LN10, -0x1.f48ad494ea3e9p-53)), 0); }
F float exp10(float x) { return exp_wide(x * M_LN10); }
FROM_FLOAT(exp10)

//: expm1
F double expm1(double x) {
  int k;
  double p = exp_parts(PAIR(x < -50 ? -50 : x), &k), half_power = two_to(combine_min(k - 1, 1023));
  return x == 0 ? x : x > 710 ? INFINITY : k == 0 ? p : 2 * fused(half_power, p, half_power - 0.5);
}
F float expm1(float x) { return fabs(x) < 0x1p-24f ? x : (float)(exp_wide(x) - 1); }
FROM_FLOAT(expm1)

//: log_pair LOG_EDGES
// The logarithm of a positive finite x, to about 65 bits: that of m is 2 atanh((m - 1) / (m + 1)).
F pair log_pair(double x) {
  int e;
  double m = frexp(x, &e);
  if (m < M_SQRT1_2) m *= 2, e--;
  pair s = pair_div(PAIR(m - 1), pair_sum(m, 1)), square = pair_mul(s, s);
  double rest = square.x * POLYNOMIAL(double, square.x, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23, 2. / 25);
  pair odd = pair_mul(pair_mul(s, square), pair_tidy(2. / 3, 0x1.5555555555555p-55 + rest));
  return pair_add(pair_mul(PAIR(e), LN2_PAIR), pair_add(2 * s, odd));
}
#define LOG_EDGES(x, usual) (x > 0 && x < INFINITY ? usual : x == 0 ? -INFINITY : x > 0 ? x : NAN)

//: log_float
// Returns l and e, such that the logarithm of a positive finite x is l + e ln 2.
F float log_float(float x, float *e) {
  int tiny = x < FLT_MIN, bits = as_int(tiny ? x * 0x1p24f : x), k = (bits - as_int(M_SQRT1_2_F)) >> 23;
  float f = as_float(bits - (k << 23)) - 1, s = f / (2 + f), square = s * s;
  *e = k - (tiny ? 24 : 0);
  return fused(s, fused(square, POLYNOMIAL(float, square, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9), -f), f);
}

//: log_wide
// The logarithm to about 39 bits, for a result that becomes a float. It takes no subnormal, and no float becomes one.
F double log_wide(double x) {
  int k = (as_int2(x).y - as_int2(M_SQRT1_2).y) >> 20;
  double f = as_double(as_ulong(x) - ((ulong)k << 52)) - 1, s = f / (2 + f);
  return LOG_EDGES(x, fused((double)k, M_LN2, s * POLYNOMIAL(double, s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13)));
}

//: log
F double log(double x) { return LOG_EDGES(x, log_pair(x).x); }
F float log(float x) {
  float e, l = log_float(x, &e);
  return LOG_EDGES(x, fused(e, M_LN2_F, fused(e, -0x1.05c61p-29f, l)));
}
FROM_FLOAT(log)

//: log2
F double log2(double x) { return LOG_EDGES(x, pair_mul(log_pair(x), (pair)(M_LOG2E, 0x1.777d0ffda0d24p-56)).x); }
F float log2(float x) {
  float e, l = log_float(x, &e);
  return LOG_EDGES(x, fused(l, M_LOG2E_F, e));
}
FROM_FLOAT(log2)

//: log10
F double log10(double x) { return LOG_EDGES(x, pair_mul(log_pair(x), (pair)(M_LOG10E, 0x1.95355baaafad3p-57)).x); }
F float log10(float x) { return log_wide(x) * M_LOG10E; }
FROM_FLOAT(log10)

//: log1p
F double log1p(double x) {
  pair u = pair_sum(1, x), l = log_pair(u.x);
  return x == 0 ? x : LOG_EDGES(u.x, l.x + (l.y + u.y / u.x));
}
F float log1p(float x) { return fabs(x) < 0x1p-24f ? x : (float)log_wide(1.0 + x); }
FROM_FLOAT(log1p)

//: magnitude_to
// |x| to the power y, where x may be zero or infinite. Far from 1 the product may overflow, so only its sign counts.
OUTLINED double magnitude_to(double x, pair y) {
  x = fabs(x);
  if (x != x || y.x != y.x) return NAN;
  if (x == 0 || isinf(x)) return x > 1 == y.x > 0 ? INFINITY : 0;
  return exp_scaled(pair_mul(log_pair(x), (pair)(within(y.x, 0x1p100), y.y)), 0);
}
F double magnitude_to(double x, double y) { return magnitude_to(x, PAIR(y)); }
F float magnitude_to(float x, double y) { return exp_wide(log_wide(fabs(x)) * within(y, 0x1p100)); }

//: pow
#define DEFINE(T) F T pow(T x, T y) { \
  T r = magnitude_to(x, (double)y); \
  int integral = y == trunc(y), odd = integral && y / 2 != trunc(y / 2); \
  return y == 0 || x == 1 ? 1 : x < 0 && isfinite(x) && !integral ? NAN : odd ? copysign(r, x) : r; }
DEFINE(float) DEFINE(double) FROM_FLOATS(pow)

//: powr
#define DEFINE(T) F T powr(T x, T y) { \
  return x < 0 || y == 0 && (x == 0 || isinf(x)) || x == 1 && isinf(y) ? NAN : magnitude_to(x, (double)y); }
DEFINE(float) DEFINE(double) FROM_FLOATS(powr)

//: pown
#define DEFINE(T) F T pown(T x, int n) { \
  T r = magnitude_to((REGISTER(T))x, (double)n); \
  return n == 0 ? (T)1 : n & 1 ? copysign(r, x) : r; } WIDTHS(MAP_VV, T, pown, T, int)
FLOATS(DEFINE)

//: rootn
F double magnitude_root(double x, int n) { return magnitude_to(x, pair_div(PAIR(1), PAIR(n))); }
F float magnitude_root(float x, int n) { return magnitude_to(x, 1.0 / n); }
#define DEFINE(T) F T rootn(T x, int n) { \
  T r = magnitude_root((REGISTER(T))x, n); \
  return n & 1 ? copysign(r, x) : n == 0 || x < 0 ? (T)NAN : r; } WIDTHS(MAP_VV, T, rootn, T, int)
FLOATS(DEFINE)

//: cbrt
#define DEFINE(T) F T cbrt(T x) { return rootn(x, 3); } UNARY(T, cbrt)
FLOATS(DEFINE)

//: sinh
F double sinh(double x) {
  double a = fabs(x);
  if (a > 40) return copysign(exp_scaled(PAIR(a), -1), x);
  double t = expm1(a);
  return copysign((t + t / (t + 1)) / 2, x);
}
F float sinh(float x) { double e = exp_wide(x); return fabs(x) < 0x1p-12f ? x : (float)((e - 1 / e) / 2); }
FROM_FLOAT(sinh)

//: cosh
F double cosh(double x) { double h = exp_scaled(PAIR(fabs(x)), -1); return h + 0.25 / h; }
F float cosh(float x) { double e = exp_wide(x); return (e + 1 / e) / 2; }
FROM_FLOAT(cosh)

//: tanh
F double tanh(double x) { double t = expm1(2 * fabs(within(x, 30.0))); return copysign(t / (t + 2), x); }
// The polynomial is fitted to (tanh(a) / a - 1) / a².
F float tanh(float x) {
  float a = fabs(x), u = a * a;
  float near = fused(a * u, POLYNOMIAL(float, u, -0.333333289f, 0.133327697f, -0.0538509096f, 0.020997179f, -0.00609671417f), a);
  return copysign(a < 0.625f ? near : 1 - 2 / (exp(2 * a) + 1), x);
}
FROM_FLOAT(tanh)

//: asinh
F double asinh(double x) {
  double a = fabs(x);
  int huge = a > 0x1p60;
  return copysign(log1p(huge ? a : a + a * a / (1 + sqrt(fused(a, a, 1)))) + (huge ? M_LN2 : 0), x);
}
FROM_DOUBLE(asinh)

//: acosh
F double acosh(double x) {
  double t = x - 1;
  int huge = x > 0x1p60;
  return x < 1 ? NAN : log1p(huge ? x : t + sqrt(fused(t, t, 2 * t))) + (huge ? M_LN2 : 0);
}
FROM_DOUBLE(acosh)

//: atanh
F double atanh(double x) { double a = fabs(x); return a > 1 ? NAN : copysign(log1p(2 * a / (1 - a)) / 2, x); }
FROM_DOUBLE(atanh)

//: erfc_positive
// The polynomial is fitted to erfc(x) exp(x²) (1 + 2x), from 0 to 28.
OUTLINED double erfc_positive(double x) {
  x = within(x, 28.0);
  double p = POLYNOMIAL(double, (x - 4) / (x + 4), 1.2329951186255526, -0.1396211168405629, 0.01537965210262074, 0.06809705425473732,
                        -0.10103906603635213, 0.09373283499679412, -0.06633036581152939, 0.03716751556249286, -0.016197734059115006,
                        0.005031969755895426, -0.00075777334141333, -0.00019925550755614952, 0.000150622243948303,
                        -2.4403169244974074e-05, -1.1224789135154701e-05, 5.7178872846321855e-06, 3.0135049944875397e-07,
                        -8.351619688696847e-07, 6.270727157198311e-08, 1.1534943745754157e-07, -7.71541861441783e-09,
                        -1.3670989863347383e-08, -1.8206098680308682e-09);
  return p / fused(2, x, 1) * exp_scaled(pair_mul(PAIR(x), PAIR(-x)), 0);
}

//: erfc
F double erfc(double x) { double r = erfc_positive(fabs(x)); return x == 0 ? 1 : x < 0 ? 2 - r : r; }
FROM_DOUBLE(erfc)

//: erf
// The polynomials are fitted: to erf(x) / x below 1, and for a float to log2(erfc(x)) from 1 to 4.
F double erf(double x) {
  if (fabs(x) >= 1) return copysign(1 - erfc_positive(fabs(x)), x);
  return x * POLYNOMIAL(double, x * x, 1.1283791670955126, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777,
                        0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05,
                        1.6447424703317362e-06, -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10);
}
F float erf(float x) {
  float near = x * POLYNOMIAL(float, x * x, 1.12837917f, -0.376126267f, 0.112835947f, -0.026854212f, 0.00518908742f, -0.000801686429f, 7.87587506e-05f);
  float far = POLYNOMIAL(float, fmin(fabs(x), 4.f) - 2, -7.73997371f, -6.37405983f, -1.33269774f, -0.0237461745f, 0.00516660613f,
                         -0.0010733442f, 0.000189171883f, -1.91479706e-05f);
  return fabs(x) >= 1 ? copysign(1 - __nvvm_ex2_approx_ftz_f(far), x) : near;
}
FROM_FLOAT(erf)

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
  return gamma_sign(x) ? gamma_sign(x) * exp_scaled(log_gamma(x), 0) : NAN;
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
