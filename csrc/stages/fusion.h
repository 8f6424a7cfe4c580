// Fusing the evidence of several views, and the expected entropy of the Dirichlet that results.
#pragma once

#include "core/arguments.h"
#include "core/kernel.h"

namespace fastta {

// The parameters a = 1 + fused evidence, which may be far beyond fp32 themselves.
struct Dirichlet {
  float* gaps;      // ln(a / the highest a)
  float* inverses;  // 1 / a
};

// Both rules add up one term a view: its evidence e for the average, and ln(1 + e / C) for
// Dempster's rule, under which a sum s stands for the evidence C (exp(s) - 1).
struct Fusion {
  enum Rule { kAverage, kDempster };

  Fusion(Arguments& arguments, int views, int classes)
      : rule(arguments.choice<Rule>("fusion", {"avg", "dst"})), views(views), classes(classes) {}

  FASTTA_FN float dempster_term(float evidence) const {
    return math::log1p(evidence * (1.0f / classes));
  }

  template <class Team>
  FASTTA_FN void terms_of(const Team& team, const float* evidence, float* terms) const {
    if (rule == kAverage) return team.each(classes, [&](int c) { terms[c] = evidence[c]; });
    team.each(classes, [&](int c) { terms[c] = dempster_term(evidence[c]); });
  }

  // Fills `a` from each class's sum of terms, and returns the top class. The sums are doubles
  // because near-uniform evidence differs only in their later digits.
  template <class Team>
  FASTTA_FN int describe(const Team& team, const double* sums, const Dirichlet& a) const {
    const int top = team.argmax(sums, classes);
    const double highest = sums[top];
    if (rule == kAverage) {
      const float share = 1 / (views + highest);
      team.each(classes, [&](int c) {
        const float size = views + float(sums[c]), change = float(sums[c] - highest) * share;
        a.gaps[c] = gap(change, math::log(size * share));
        a.inverses[c] = views / size;
      });
    } else {
      const float share = 1 / factor(highest);
      team.each(classes, [&](int c) {
        const float sum = sums[c], lag = sums[c] - highest, own = factor(sum);
        a.gaps[c] = gap(classes * share * math::expm1(lag), lag + math::log(own * share));
        a.inverses[c] = math::exp(-sum) / own;
      });
    }
    return top;
  }

  // Turns a gradient by ln a into the gradient by the evidence of the view that gave `terms`.
  template <class Team>
  FASTTA_FN void pull_back(const Team& team, const Dirichlet& a, const float* terms,
                           const float* outer, float* gradient) const {
    if (rule == kAverage) {
      const float share = 1.0f / views;
      team.each(classes, [&](int c) { gradient[c] = outer[c] * a.inverses[c] * share; });
    } else {
      const float share = 1.0f / classes, others = 1 - share;
      team.each(classes, [&](int c) {
        gradient[c] = outer[c] * (share + others * a.inverses[c]) * math::exp(-terms[c]);
      });
    }
  }

  Rule rule;
  int views, classes;

 private:
  // Under Dempster's rule a = exp(s) * factor(s), and the factor lies between 1 and C.
  FASTTA_FN float factor(float sum) const { return 1 - (classes - 1) * math::expm1(-sum); }

  // ln(1 + change), or `far` where `change` is too close to -1 to tell.
  FASTTA_FN static float gap(float change, float far) {
    const float near = math::log1p(larger(change, -0.5f));
    return change > -0.5f ? near : far;
  }
};

// phi(x) = x (digamma(x + 1) - ln x) and its derivative, for x >= 1, given 1 / x.
FASTTA_FN Pair digamma_excess(float inverse) {
  // The asymptotic series holds from 4. A smaller x is raised by 3, and brought back by
  // digamma(x + 1) = digamma(x + 4) - 1/(x + 1) - 1/(x + 2) - 1/(x + 3), and likewise trigamma.
  const bool is_small = inverse > 0.25f;
  const float x = 1 / larger(inverse, 0.25f);
  const float r1 = 1 / (x + 1), r2 = 1 / (x + 2), r3 = 1 / (x + 3);

  const float y = is_small ? r3 : inverse, y2 = y * y;
  const float value =
      0.5f - y * (1 / 12.0f - y2 * (1 / 120.0f - y2 * (1 / 252.0f - y2 * (1 / 240.0f))));
  const float slope = y2 * (1 / 12.0f - y2 * (1 / 40.0f - y2 * (5 / 252.0f - y2 * (7 / 240.0f))));

  const float excess = value * y + math::log1p(3 * inverse) - (r1 + r2 + r3);
  const float excess_slope = (slope - value * y) * y + (r1 * r1 + r2 * r2 + r3 * r3);
  const float small_slope = excess + x * excess_slope - 3 * r3;
  return {is_small ? x * excess : value, is_small ? small_slope : slope};
}

// The mean entropy of a draw from the Dirichlet. `slopes` gets its gradient by ln a.
//
// With S = the sum of a, q = a / S and T = (phi(S) - the sum of phi(a)) / S, the entropy is
// H(q) + T, and its derivative by ln a_c is
//   q_c (the mean gap under q - gap_c - T + phi'(S) - phi'(a_c)).
// Neither holds a difference that cancels when one class has nearly all of the mass.
template <class Team>
FASTTA_FN float expected_entropy(const Team& team, const Dirichlet& a, int top, int classes,
                                 float* slopes) {
  const Pair sums = team.sum_pairs(classes, [&](int c) {
    const float gap = a.gaps[c], weight = math::exp(gap);
    return Pair{c == top ? 0 : weight, weight * gap};
  });
  const float excesses = team.sum(classes, [&](int c) {
    const Pair excess = digamma_excess(a.inverses[c]);
    slopes[c] = excess.second;
    return excess.first;
  });

  const float top_share = 1 / (1 + sums.first), mean_gap = sums.second * top_share;
  const float inverse_total = a.inverses[top] * top_share;
  const Pair of_total = digamma_excess(inverse_total);
  const float correction = (of_total.first - excesses) * inverse_total;
  const float shared = mean_gap - correction + of_total.second;
  team.each(classes, [&](int c) {
    slopes[c] = top_share * math::exp(a.gaps[c]) * (shared - a.gaps[c] - slopes[c]);
  });
  return math::log1p(sums.first) - mean_gap + correction;
}

}  // namespace fastta
