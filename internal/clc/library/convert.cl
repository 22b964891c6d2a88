// Conversions.

//: whole{,ROUNDINGS}
F float whole(float x) { return __builtin_truncf(x); }
F double whole(double x) { return __builtin_trunc(x); }
#define DEFINE(T, suffix) F T whole_rtz(T x) { return whole(x); } F T whole_rte(T x) { return __builtin_rint##suffix(x); } \
  F T whole_rtp(T x) { return __builtin_ceil##suffix(x); } F T whole_rtn(T x) { return __builtin_floor##suffix(x); }
DEFINE(float, f) DEFINE(double, )

//: convert_{INTEGERS}{,ROUNDINGS}
#define DEFINE(T) F $1 $0(T x) { return x; }
#define DEFINE_IN(T) F $1 $0(T x) { return whole$2((REGISTER(T))x); }
INTEGERS(DEFINE) FLOATS(DEFINE_IN)

//: convert_{INTEGERS}_sat{,ROUNDINGS}
#define DEFINE(T) F $1 $0(T x) { \
  return x < 0 ? ((long)x < (long)LEAST($1) ? LEAST($1) : ($1)x) : (ulong)x > (ulong)GREATEST($1) ? GREATEST($1) : ($1)x; }
// PTX's conversions saturate, and between 32-bit types take a NaN to 0. A narrow integer is clamped as an int.
#define CONVERT(R, T, x) ({ \
  REGISTER(R) r_; \
  __asm__("cvt.rzi." PTX_TYPE(R) "." PTX_TYPE(T) " %0, %1;" : "=" CONSTRAINT(R)(r_) : CONSTRAINT(T)(x)); \
  r_; })
#define DEFINE_IN(T) F $1 $0(T x) { \
  REGISTER(T) r = whole$2((REGISTER(T))x); \
  $1 n = sizeof($1) < 4 ? combine_min(combine_max(CONVERT(int, T, r), (int)LEAST($1)), (int)GREATEST($1)) : CONVERT($1, T, r); \
  return (sizeof r == 8 || sizeof n == 8) && r != r ? 0 : n; }
INTEGERS(DEFINE) FLOATS(DEFINE_IN)

//: convert_{FLOATS}{,_rte}
#define DEFINE(T) F $1 $0(T x) { return x; }
NUMBERS(DEFINE)

//: convert_{FLOATS}_rt{z,p,n}
#define ROUND_z "rz"
#define ROUND_p "rp"
#define ROUND_n "rm"
#define PTX_half "f16"
#define PTX_float "f32"
#define PTX_double "f64"
#define OUT_half "=h"
#define OUT_float "=r"
#define OUT_double "=l"
// A float that gets no narrower is exact.
#define DEFINE(T) F $1 $0(T x) { \
  if ((T)0.5f != 0 && sizeof(T) <= sizeof($1)) return x; \
  UNSIGNED($1) bits; \
  __asm__("cvt." ROUND_$2 "." PTX_$1 "." PTX_TYPE(T) " %0, %1;" : OUT_$1(bits) : CONSTRAINT(T)((REGISTER(T))x)); \
  return FROM_BITS($1, bits); }
NUMBERS(DEFINE)

//: convert_{INTEGERS,FLOATS}{WIDTHS}{,_sat}{,ROUNDINGS}
#define DEFINE(T) MAP($2, $1, $0, (T##$2 a), convert_$1$3$4(a[i]))
NUMBERS(DEFINE)
