// The built-in library of OpenCL C. Maths is held against the C library's long double functions, at the specification's
// limits in ulps.
#include <cmath>
#include <limits>
#include <random>

#include "opencl.h"

CASE(work_items) {
  Session().expect(R"(
    size_t size[] = {37, 5, 3}, side[] = {8, 2, 2}, offset[] = {1UL << 33, 2, 3};
    EXPECT(get_work_dim() == 3 && get_global_size(3) == 1 && get_global_id(3) == 0);
    for (uint d = zero; d < 3; d++) {
      size_t id = get_global_id(d) - offset[d];
      EXPECT(id < size[d] && get_global_size(d) == size[d] && get_global_offset(d) == offset[d]);
      EXPECT(get_group_id(d) == id / side[d] && get_local_id(d) == id % side[d] && get_enqueued_local_size(d) == side[d]);
      EXPECT(get_local_size(d) == min(side[d], size[d] - id / side[d] * side[d]) && get_num_groups(d) == (size[d] + side[d] - 1) / side[d]);
    })", {37, 5, 3}, {8, 2, 2}, {1UL << 33, 2, 3});
}

CASE(more_groups_than_a_grid_has) { Session().expect("EXPECT(get_group_id(1) == get_global_linear_id());", {1, 66000}, {1, 1}); }

CASE(groups) {
  Session().expect(R"(
    int id = get_local_id(0), lane = get_sub_group_local_id(), size = id < 32 ? 32 : 8;
    EXPECT(get_sub_group_size() == size && get_num_sub_groups() == 2 && get_sub_group_id() == id / 32);
    EXPECT(sub_group_reduce_add(lane) == size * (size - 1) / 2 && sub_group_scan_exclusive_add(1.0) == lane);
    EXPECT(sub_group_broadcast((long)id << 32, 3) == (long)(id - lane + 3) << 32);
    EXPECT(sub_group_any(id == 39) == (id >= 32) && sub_group_all(id < 39) == (id < 32));
    EXPECT(work_group_scan_inclusive_add(id) == id * (id + 1) / 2 && work_group_reduce_max(-1.f * id) == 0 && work_group_broadcast(id, 35) == 35);
    local int copy[1], count;
    if (id == 0) count = 0;
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    atomic_add(&count, 2);
    event_t copied = async_work_group_copy(copy, out + 1, 1, 0);
    wait_group_events(1, &copied);
    EXPECT(copy[0] == 40 && count == 80 && to_local(&count) == &count && !to_global(&count) && to_global(out));)", {40}, {40});
}

CASE(exact_functions) {
  Session().expect(R"(
    EXPECT(add_sat((char)(100 * one), (char)100) == 127 && sub_sat((uint)zero, 1u) == 0 && abs(INT_MIN + zero) == 1u << 31);
    EXPECT(mad_sat(LONG_MAX + zero, -2L, 5L) == LONG_MIN && mad_sat(LONG_MAX + zero, 2L, LONG_MIN) == LONG_MAX - 1 && mul_hi(-1L * one, 5L) == -1);
    EXPECT(clz((short)one) == 15 && ctz((uchar)zero) == 8 && rotate((uchar)(0x81 * one), (uchar)9) == 3 && upsample((char)-one, (uchar)1) == -255);
    EXPECT(all(convert_int4_sat_rte((float4)(2.5f, -1e20f, NAN, 3.5f) * one) == (int4)(2, INT_MIN, 0, 4)) && convert_uchar_sat(-one) == 0);
    EXPECT(all(convert_long3_sat((double3)(NAN, 1e19, -2.7) * one) == (long3)(0, LONG_MAX, -2)) && convert_uint_sat(5e9f * one) == UINT_MAX);
    EXPECT(all(convert_char3_sat((double3)(NAN, 1e19, -200) * one) == (char3)(0, 127, -128)) && convert_ushort_sat(-3.f * one) == 0);
    EXPECT(all(normalize((float2)(zero, 0x1p-140f)) == (float2)(0, 1)) && all(normalize((double2)(zero)) == 0) && length((half2)(300, 400) * (half)one) == 500);
    EXPECT(convert_float_rtp(16777217 * one) == 16777218.f && convert_float_rtn(-16777217L * one) == -16777218.f);
    EXPECT(rotate(3L * one, 65L * one) == 6 && rotate((ulong)one, (ulong)-one) == 1UL << 63);
    ushort h[4];
    vstore_half_rtz(65519.f * one + 100, 0, (half *)h), vstore_half3((float3)(one), 0, (half *)h + 1);
    EXPECT(h[0] == 0x7bff && h[3] == 0x3c00 && vload_half(0, (half *)h) == 65504 && fma((half)one, 2.h, 0.5h) == 2.5h && sqrt(4.h * (half)one) == 2);
    EXPECT(all(shuffle2((int2)(1, 2), (int2)(3, 4), (uint2)(7, zero)) == (int2)(4, 1)) && all(isnan((double2)(NAN, one)) == (long2)(-1, 0)));
    EXPECT(all(select((int2)(1), (int2)(2), (int2)(one, -one)) == (int2)(1, 2)) && length((float2)(0x3p100f, 0x4p100f) * one) == 0x5p100f);
    int quotient;
    EXPECT(remquo(-7.0 * one, 2.0, &quotient) == 1 && quotient == -4 && ldexp(3.0 * one, -1075) == 0x1p-1073 && pow(10.0 * one, 2.0) == 100);
    local atomic_long total;
    atomic_init(&total, 1L << 40);
    long seen = 0;
    EXPECT(!atomic_compare_exchange_strong(&total, &seen, 1) && seen == 1L << 40 && atomic_fetch_sub(&total, 1) == seen && atomic_load(&total) == seen - 1);)");
}

// The specification allows these some error, but programs count on there being none.
CASE(familiar_values) {
  Session().expect(R"(
    #define FAMILIAR(T) { \
      T unit = one, power = 1; \
      EXPECT(cos(unit - 1) == 1 && sin((T)M_PI_2 * unit) == 1 && cos((T)M_PI * unit) == -1 && cos((T)(2 * M_PI) * unit) == 1 && cospi(unit) == -1); \
      EXPECT(4 * atan(unit) == (T)M_PI && acos(-unit) == (T)M_PI && 2 * asin(unit) == (T)M_PI && tanh(30 * unit) == 1 && erf(7 * unit) == 1); \
      for (int i = zero; i <= 10; i++, power *= 10) \
        EXPECT(log10(power) == i && exp10((T)i) == power && pow(10 * unit, (T)i) == power && log2(exp2((T)i)) == i && cbrt((T)(i * i * i)) == i); \
      for (int i = zero; i < 500; i++) EXPECT(sin((T)M_PI_2 + i * (T)(sizeof unit == 4 ? 0x1p-23 : 0x1p-52)) <= 1 && pown((T)i, 2 * one) == i * i); \
      EXPECT(round(nextafter(unit / 2, 0)) == 0 && round(-2.5f * unit) == -3 && pow(-3 * unit, 2) == 9 && fmod(unit, (T)0.1) < (T)0.1); }
    FAMILIAR(float)
    FAMILIAR(double)
    for (ushort bits = 0x3700 + zero; bits < 0x6900; bits++) EXPECT(round(as_half(bits)) == floor(as_half(bits) + 0.5));)");
}

// The quotient rounds up, and what that leaves is subnormal, though the remainder is not.
CASE(remainder_when_flushing) {
  Session s;
  std::vector<float> operands = {0x1.a68794p-100f, 0x1.90eb8cp-120f};
  cl_mem x = s.buffer(operands);
  OK(s.run(s.kernel(s.build("kernel void k(global float *x) { x[0] = fmod(x[0], x[1]); }", "-cl-denorms-are-zero"), "k", x), {1}));
  EQUAL(s.read<float>(x)[0] == std::fmod(operands[0], operands[1]), true);
}

CASE(generic_pointers) {
  Session().expect(R"(
    local int own;
    local int *volatile no_local = NULL, *volatile some_local = &own;
    global int *volatile no_global = NULL;
    int *none = no_local, *some = some_local, *volatile unknown = NULL;
    EXPECT(none == NULL && no_global == none && no_local == none && (local int *)unknown == NULL);
    EXPECT(some != NULL && some_local == some && out != some && some_local != (int *)out);
    *(local int *)some = 5, *(global int *)(int *)out = 0;
    EXPECT(own == 5);)");
}

CASE(initialisers) {
  Session().expect(R"(
    static global half plain = 1.5h, tiny = -0x1p-24h, none = -0.h, endless = INFINITY, undefined = NAN;
    static global float single = NAN;
    if (zero) plain = tiny = none = endless = undefined = single = 0;
    EXPECT(as_ushort(plain) == 0x3e00 && as_ushort(tiny) == 0x8001 && as_ushort(none) == 0x8000 && as_ushort(endless) == 0x7c00);
    EXPECT(isnan(undefined) && isnan(single));)");
}

typedef long double Real;
struct Function { const char *call; Real (*reference)(Real x, Real y); double ulps; };
#define FUNCTION(call, ulps) {#call, [](Real x, Real y) { return (Real)std::call; }, ulps}
#define DERIVED(call, value, ulps) {#call, [](Real x, Real y) { return (Real)(value); }, ulps}

static Real sine_of_half_turns(Real x) {
  Real turn = remainderl(x, 2), nearest = fabsl(turn) > 0.5 ? copysignl(1, turn) - turn : turn;
  return nearest == 0 ? copysignl(0, x) : sinl(M_PIl * nearest);
}

static const Function functions[] = {
    FUNCTION(sin(x), 4), FUNCTION(cos(x), 4), FUNCTION(tan(x), 5), FUNCTION(asin(x), 4), FUNCTION(acos(x), 4), FUNCTION(atan(x), 5),
    FUNCTION(atan2(x, y), 6), FUNCTION(sinh(x), 4), FUNCTION(cosh(x), 4), FUNCTION(tanh(x), 5), FUNCTION(asinh(x), 4), FUNCTION(acosh(x), 4),
    FUNCTION(atanh(x), 5), FUNCTION(exp(x), 3), FUNCTION(exp2(x), 3), FUNCTION(expm1(x), 3), FUNCTION(log(x), 3), FUNCTION(log2(x), 3),
    FUNCTION(log10(x), 3), FUNCTION(log1p(x), 2), FUNCTION(pow(x, y), 16), FUNCTION(cbrt(x), 2), FUNCTION(hypot(x, y), 4), FUNCTION(erf(x), 16),
    FUNCTION(erfc(x), 16), FUNCTION(tgamma(x), 16), FUNCTION(fmod(x, y), 0), FUNCTION(remainder(x, y), 0), FUNCTION(round(x), 0),
    FUNCTION(logb(x), 0), DERIVED(exp10(x), exp10l(x), 3), DERIVED(rsqrt(x), 1 / sqrtl(x), 2), DERIVED(atanpi(x), atanl(x) / M_PIl, 5),
    DERIVED(sinpi(x), sine_of_half_turns(x), 4), DERIVED(cospi(x), sine_of_half_turns(0.5L - fabsl(remainderl(x, 2))), 4),
    DERIVED(pown(x, -7), powl(x, -7), 16), DERIVED(rootn(x, 3), cbrtl(x), 16), DERIVED(ldexp(x, -1030), ldexpl(x, -1030), 0),
};

template <class T> void check_accuracy(std::string type) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> edges = {0, -(T)0, 1, -1, 2, -3, 0.5, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::denorm_min()}, x, y;
  for (T a : edges) for (T b : edges) x.push_back(a), y.push_back(b);
  std::mt19937 random(1);
  std::uniform_real_distribution<Real> unit(-1, 1);
  while (x.size() < 4096)
    for (auto *values : {&x, &y}) values->push_back(ldexpl(unit(random), random() % 4 ? int(random() % 12) - 2 : unit(random) * Limits::max_exponent));
  std::string source;
  for (size_t f = 0; f < std::size(functions); f++)
    source += "kernel void f" + std::to_string(f) + "(global T *xs, global T *ys, global T *out) { size_t i = get_global_id(0); T x = xs[i], y = ys[i]; out[i] = " +
              functions[f].call + "; }\n";
  Session s;
  cl_program program = s.build(source, ("-DT=" + type).c_str());
  cl_mem xs = s.buffer(x), ys = s.buffer(y), out = s.buffer(x);
  int wrong = 0;
  for (size_t f = 0; f < std::size(functions); f++) {
    OK(s.run(s.kernel(program, ("f" + std::to_string(f)).c_str(), xs, ys, out), {x.size()}));
    std::vector<T> got = s.read<T>(out);
    for (size_t i = 0; i < x.size(); i++) {
      Real want = functions[f].reference(x[i], y[i]);
      Real ulp = ldexpl(1, std::max(ilogbl(want), Limits::min_exponent - 1) - Limits::digits + 1);
      if (std::isnan(want) ? std::isnan(got[i])
                           : std::signbit(want) == std::signbit(got[i]) && (got[i] == (T)want || fabsl(got[i] - want) <= functions[f].ulps * ulp)) continue;
      fprintf(stderr, "%s of %a, %a is %a, want %a\n", functions[f].call, x[i], y[i], got[i], (double)want), wrong++;
      break;
    }
  }
  EQUAL(wrong, 0);
}

CASE(float_accuracy) { check_accuracy<float>("float"); }
CASE(double_accuracy) { check_accuracy<double>("double"); }
