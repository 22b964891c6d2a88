// The circular functions and their inverses. Each series is a minimax fit to what its comment names.

//: PI
#define PI(T) SPLIT(T, M_PI, 0x1.1a62633145c07p-53)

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
  pair angle = pair_mul(turns * 0x1p-64, PI(double) / 2);
  double2 result = (double2)(angle.x + angle.y, quadrant);
  return x < 0 ? -result : result;
}

//: ANGLE_LIMIT less_turns
// Below the limit, x less n times some quarter turns, with pi/2 split in three after Cody and Waite. Positive parts keep a -0.
#define ANGLE_LIMIT(T) BY_TYPE(T, 0x1p16, 0x1p30)
#define DEFINE(T, first, second, third) F T less_turns(T x, T n, int quarters) { \
  return fused(-n, quarters * third, fused(-n, quarters * second, fused(-n, quarters * first, x))); }
DEFINE(float, 0x1.921fb4p0f, 0x1.4442dp-24f, 0x1.84698ap-48f)
DEFINE(double, M_PI_2, 0x1.1a62633145c06p-54, 0x1.c1cd129024e09p-107)

//: sine_of
// The sine of r, within a quarter turn. The series is (sin(r) - r) / r³ of r², and adding 0 keeps a -0. Rounding must not take
// the peak above 1 or from 1: the float's last coefficient is a little low for that, and the double needs a clamp.
F float sine_of(float r) {
  float u = r * r;
  return fused(fused(r, u, 0), POLYNOMIAL(float, u, -0.1666666f, 0.008333068f, -0.00019809655f, 2.605522e-06f), r);
}
F double sine_of(double r) {
  double u = r * r;
  double p = POLYNOMIAL(double, u, -0.16666666666666666, 0.008333333333333205, -0.00019841269841211492, 2.7557319211359105e-06,
                        -2.5052106882359997e-08, 1.6058939782101467e-10, -7.642985227395734e-13, 2.7210385603221077e-15);
  return at_most(at_least(fused(fused(r, u, 0), p, r), -1.0), 1.0);
}

//: folded
// The angle within a quarter turn that has the sine of r plus some quarter turns.
F double fold(double r, int quarters) { r = quarters & 1 ? M_PI_2 + (PI(double).y / 2 - fabs(r)) : r; return quarters & 2 ? -r : r; }
// Two such angles, whose sines are the sine and the cosine of x.
#define DEFINE(T) F T minus_one_to(T n) { return FROM_BITS(T, low_bits(n) << (WIDTH_OF(T) - 1) | BITS(T, 1)); } \
  F T##2 folded(T x) { \
  T n = nearest(x, (T)M_1_PI), m = rint(fused(fabs(x), (T)M_1_PI, (T)0.5)); \
  T##2 r = (T##2)(less_turns(x, n, 2) * minus_one_to(n), less_turns(fabs(x), m - (T)0.5, 2) * minus_one_to(m)); \
  if (fabs(x) >= ANGLE_LIMIT(T)) { \
    double2 large = reduce_large((double)x); \
    r = instead(r, (T##2)(fold(large.x, (int)large.y), fold(large.x, (int)large.y + 1))); \
  } \
  return r; }
REALS(DEFINE)

//: sincos
#define DEFINE(T) F T sincos(T x, T *cosine) { \
  __auto_type r = folded((REGISTER(T))x); \
  *cosine = sine_of(r.y); \
  return sine_of(r.x); } STORING(T, sincos, T)
FLOATS(DEFINE)

//: sin
#define DEFINE(T) F T sin(T x) { return sine_of(folded(x).x); }
REALS(DEFINE) FROM_FLOAT(sin)

//: cos
#define DEFINE(T) F T cos(T x) { return sine_of(folded(x).y); }
REALS(DEFINE) FROM_FLOAT(cos)

//: tan
// (tan(r) - r) / r³ of r², where r is within an eighth of a turn.
F float tan_series(float u) { return POLYNOMIAL(float, u, 0.33333144f, 0.1333915f, 0.053381857f, 0.02453642f, 0.0029474848f, 0.009488583f); }
F double tan_series(double u) {
  return POLYNOMIAL(double, u, 0.33333333333332776, 0.13333333333414824, 0.05396825392657253, 0.021869489611304086, 0.008863219131216932,
                    0.0035922893846185356, 0.0014547560522576695, 0.0005950730568487336, 0.00022235457500688184, 0.00013657885256662054,
                    -2.646298671758391e-05, 8.952434764651445e-05, -4.49161399033992e-05, 2.0872937305315695e-05);
}
#define DEFINE(T) F T tan(T x) { \
  T n = nearest(x, (T)M_2_PI), r = less_turns(x, n, 1); \
  if (fabs(x) >= ANGLE_LIMIT(T)) { double2 large = reduce_large((double)x); r = instead(r, (T)large.x), n = instead(n, (T)large.y); } \
  T u = r * r, t = fused(r * u, tan_series(u), r); \
  return low_bits(n) & 1 ? -1 / t : t; }
REALS(DEFINE) FROM_FLOAT(tan)

//: sinpi cospi tanpi
#define DEFINE(T) F T half_turns(T x) { return fused((T)-2, rint(x / 2), x); } \
  F T sine_of_half_turns(T t) { return sine_of(fused(t, PI(T).x, t * PI(T).y)); } \
  F T sinpi(T x) { T t = half_turns(x); t = at_least(at_most(t, 1 - t), -1 - t); return t == 0 ? x * 0 : sine_of_half_turns(t); } \
  F T cospi(T x) { return sine_of_half_turns((T)0.5 - fabs(half_turns(x))); } \
  F T tanpi(T x) { return sinpi(x) / cospi(x); }
REALS(DEFINE) FROM_FLOAT(sinpi) FROM_FLOAT(cospi) FROM_FLOAT(tanpi)

//: atan2
// (atan(t) - t) / t³ of t², from 0 to 1.
F float atan_series(float u) {
  return POLYNOMIAL(float, u, -0.33333153f, 0.19993767f, -0.14210998f, 0.10665725f, -0.075514875f, 0.0432016f, -0.01636054f, 0.0029185696f);
}
F double atan_series(double u) {
  return POLYNOMIAL(double, u, -0.3333333333333186, 0.19999999999755047, -0.14285714271331815, 0.11111110678604963, -0.09090901232396591,
                    0.07692212893345035, -0.06665860055550155, 0.05877305974966627, -0.05239225328232512, 0.04673925093504156,
                    -0.04092578869002635, 0.034066715415412924, -0.02582525653547646, 0.01697639960890709, -0.009183268639064946,
                    0.0038552427128289556, -0.001163789410961209, 0.00022295616255581273, -2.0251420056475666e-05);
}
#define DEFINE(T) F T atan2(T y, T x) { \
  T a = fabs(y), b = fabs(x), t = at_most(a, b) / at_least(b, a), u = t * t, r = fused(t * u, atan_series(u), t); \
  r = a > b ? (T)M_PI_2 - r : r; \
  if (a == b) r = instead(r, a == 0 ? 0 : (T)M_PI_4); \
  return copysign(signbit(x) ? (T)M_PI - r : r, y); }
REALS(DEFINE) FROM_FLOATS(atan2)

//: atan
#define DEFINE(T) F T atan(T x) { return atan2(x, (T)1); }
REALS(DEFINE) FROM_FLOAT(atan)

//: asin_parts
// (asin(s) - s) / s³ of s², from 0 to 1/4.
F float asin_series(float u) { return POLYNOMIAL(float, u, 0.16666754f, 0.07495252f, 0.04547604f, 0.024152078f, 0.042211864f); }
F double asin_series(double u) {
  return POLYNOMIAL(double, u, 0.16666666666665383, 0.07500000000342925, 0.044642856823538406, 0.030381959330676642, 0.022371753501605383,
                    0.017359771858414214, 0.01388458786553509, 0.012173364390218861, 0.006510437193999653, 0.01957513745299785,
                    -0.01629610392534369, 0.03196040050823279);
}
// Two parts of asin(a) up to 1/2, and of half of acos(a) beyond.
#define DEFINE(T) F T##2 asin_parts(T a) { \
  T rest = fused(a, (T)-0.5, (T)0.5), s = at_most(sqrt(rest), a), u = at_most(rest, a * a); \
  return (T##2)(s, s * u * asin_series(u)); }
REALS(DEFINE)

//: asin
#define DEFINE(T) F T asin(T x) { \
  T##2 p = asin_parts(fabs(x)); \
  return copysign(fabs(x) > 0.5f ? fused((T)-2, p.x, PI(T).x / 2) + fused((T)-2, p.y, PI(T).y / 2) : p.x + p.y, x); }
REALS(DEFINE) FROM_FLOAT(asin)

//: acos
#define DEFINE(T) F T acos(T x) { \
  T##2 p = asin_parts(fabs(x)); \
  T r = fabs(x) > 0.5f ? 2 * (p.x + p.y) : (T)M_PI_2 - (p.x + p.y); \
  return x < 0 ? (T)M_PI - r : r; }
REALS(DEFINE) FROM_FLOAT(acos)

//: {asin,acos,atan}pi
F double $0(double x) { return $1(x) / M_PI; }
FROM_DOUBLE($0)

//: atan2pi
F double atan2pi(double y, double x) { return atan2(y, x) / M_PI; }
FROM_DOUBLES(atan2pi)
