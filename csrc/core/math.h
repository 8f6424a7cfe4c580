// Elementary functions in fp32. The CPU's are branch-free, so that loops over them vectorise.
#pragma once

#include <math.h>

#include "core/portable.h"

namespace fastta::math {

// exp() is exactly 0 below this, where its result would stop being a normal number.
constexpr float kLowestExponent = -87.0f;
// exp2() is quicker, since below this it only stops falling.
constexpr float kLowestPower = -100.0f;
constexpr float kLog2OfE = 1.44269504f;
constexpr float kRounder = 12582912.0f;  // adding 1.5 * 2^23 leaves an integer in the lowest bits

#ifdef __CUDACC__

FASTTA_FN float exp(float x) { return x < kLowestExponent ? 0.0f : ::expf(x); }
FASTTA_FN float exp2(float x) { return ::exp2f(larger(x, kLowestPower)); }
FASTTA_FN float log(float x) { return ::logf(x); }
FASTTA_FN float log1p(float x) { return ::log1pf(x); }

#else

// For x <= 88, as 2^n e^r with |r| <= ln(2) / 2.
FASTTA_FN float exp(float x) {
  const float rounded = x * kLog2OfE + kRounder;
  const float n = rounded - kRounder;
  const float r = (x - n * 0.693145752f) - n * 1.42860682e-6f;  // ln 2, in two parts

  const float r2 = r * r;
  const float high = (1 / 24.0f + r * (1 / 120.0f)) + r2 * (1 / 720.0f + r * (1 / 5040.0f));
  const float series = 1 + (r + r2 * ((0.5f + r * (1 / 6.0f)) + r2 * high));
  const float power = bits_as<float>((bits_as<uint32_t>(rounded) + 127u) << 23);
  return x < kLowestExponent ? 0.0f : series * power;
}

// For x <= 127, as 2^n 2^r with |r| <= 1/2. The minimax polynomial is within 2e-7 of 2^r.
FASTTA_FN float exp2(float x) {
  x = larger(x, kLowestPower);
  const float rounded = x + kRounder, r = x - (rounded - kRounder);
  const float high = 0.0555073374f + r * (0.00967151264f + r * 0.00132647272f);
  const float series = 1 + r * (0.693146978f + r * (0.240222421f + r * high));
  return bits_as<float>(bits_as<uint32_t>(series) + (bits_as<uint32_t>(rounded) << 23));
}

// For normal x > 0, as n ln 2 + 2 atanh(s), where x = 2^n m and s = (m - 1) / (m + 1).
FASTTA_FN float log(float x) {
  constexpr uint32_t kRootHalf = 0x3f3504f3;
  const uint32_t bits = bits_as<uint32_t>(x);
  const int32_t n = int32_t(bits - kRootHalf) >> 23;
  const float m = bits_as<float>(bits - (uint32_t(n) << 23));
  const float s = (m - 1) / (m + 1), s2 = s * s;
  const float series = s2 * (2 / 3.0f + s2 * (2 / 5.0f + s2 * (2 / 7.0f + s2 * (2 / 9.0f))));
  return float(n) * 0.693147181f + (2 * s + s * series);
}

// For x > -1. The second term restores what rounding 1 + x lost.
FASTTA_FN float log1p(float x) {
  const float sum = 1 + x;
  return log(sum) + (x - (sum - 1)) / sum;
}

#endif

template <class T>
FASTTA_FN T abs(T x) {
  return larger(x, -x);
}

template <class T>
FASTTA_FN bool is_finite(T x) {
  return abs(x) < T(kInfinity);
}

// Near 0 a series keeps the digits that exp(x) - 1 would lose.
FASTTA_FN float expm1(float x) {
  const float x2 = x * x;
  const float high = (1 / 720.0f + x * (1 / 5040.0f)) + x2 * (1 / 40320.0f + x * (1 / 362880.0f));
  const float low = (0.5f + x * (1 / 6.0f)) + x2 * (1 / 24.0f + x * (1 / 120.0f));
  return abs(x) < 0.5f ? x + x2 * (low + x2 * x2 * high) : exp(x) - 1;
}

FASTTA_FN float softplus(float x) { return larger(x, 0.0f) + log1p(exp(-abs(x))); }

// ln(e^a + e^b), where one of the two may be -inf.
FASTTA_FN float log_add_exp(float a, float b) { return larger(a, b) + log1p(exp(-abs(a - b))); }

}  // namespace fastta::math
