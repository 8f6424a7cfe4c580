// RTA's evidence for each class, from the cosines of one view, and its derivative.
#pragma once

#include "core/arguments.h"
#include "core/kernel.h"

namespace fastta {

// A softmax taken about the runner-up, so that the top class can lead by any margin.
struct Contest {
  int top;
  float others;    // the sum of `odds`, which is at least 1
  float log_odds;  // of the top class
  float top_probability, second_probability;

  // Fills `odds` with each class's odds against the runner-up, and 0 for the top class.
  template <class Team>
  FASTTA_FN static Contest of(const Team& team, const float* cosines, int classes, float scale,
                              float* odds) {
    const int top = team.argmax(cosines, classes);
    const float second = team.max(classes, [&](int c) {
      const float cosine = cosines[c];
      return c == top ? -kInfinity : cosine;
    });
    const float others = team.sum(classes, [&](int c) {
      const float ratio = math::exp(scale * smaller(cosines[c] - second, 0.0f));
      return odds[c] = c == top ? 0 : ratio;
    });
    const float lead = scale * (cosines[top] - second), behind = math::exp(-lead);
    const float top_probability = 1 / (1 + others * behind);
    return {top, others, lead - math::log(others), top_probability, top_probability * behind};
  }
};

struct Evidence {
  enum Kind { kOdds, kCosine, kLogit };
  static constexpr double kCost = 16;  // for one class, in multiply-adds

  explicit Evidence(Arguments& arguments)
      : kind(arguments.choice<Kind>("evidence", {"odds", "cosine", "logit"})),
        strength(arguments.number("strength")),
        logit_scale(arguments.number("logit_scale")) {}

  // Needs two classes or more.
  template <class Team>
  FASTTA_FN void of(const Team& team, const float* cosines, int classes, float* evidence) const {
    if (kind == kCosine && team.max(classes, [&](int c) { return math::abs(cosines[c]); }) <= 1) {
      return team.each(classes, [&](int c) { evidence[c] = small_softplus(cosines[c]); });
    }
    if (kind != kOdds) {
      const float scale = slope();
      return team.each(classes, [&](int c) { evidence[c] = math::softplus(scale * cosines[c]); });
    }

    // Only a p above one half can round to 1. Classes that tie stay below, and so get equal bits.
    const Contest contest = Contest::of(team, cosines, classes, logit_scale, evidence);
    const int top = contest.top, dominant = contest.log_odds > 0 ? top : -1;
    const float top_p = contest.top_probability, second_p = contest.second_probability;
    const float top_evidence = math::softplus(contest.log_odds), scale = strength * classes;
    team.each(classes, [&](int c) {
      const float other_p = second_p * evidence[c];
      const float minor = surprise_at_absence(c == top ? top_p : other_p);
      evidence[c] = scale * (c == dominant ? top_evidence : minor);
    });
  }

  // Fills `evidence`, and returns S = C + its sum. A cosine that is not finite makes both NaN.
  template <class Team>
  FASTTA_FN float total_of(const Team& team, const float* cosines, int classes,
                           float* evidence) const {
    of(team, cosines, classes, evidence);
    return classes + team.sum(classes, [&](int c) { return evidence[c] += 0 * cosines[c]; });
  }

  // Turns a gradient G by the evidence into the gradient by the cosines.
  //
  // For "odds", de_c/dz_j = strength C o_c ([c = j] - p_j) with o = p / (1 - p). The top class's o
  // overflows, but o_top p_j = p_top r_j, where r is the softmax of the other classes. So with
  // A = the sum of G o over the others, and up to the factor strength C,
  //   g_j = G_j o_j - p_j A - G_top p_top r_j        g_top = p_top (G_top - A).
  template <class Team>
  FASTTA_FN void pull_back(const Team& team, const float* cosines, int classes, const float* outer,
                           float* gradient) const {
    if (kind != kOdds) {
      const float scale = slope();
      return team.each(classes, [&](int c) {
        const float z = scale * cosines[c], tail = math::exp(-math::abs(z));
        gradient[c] = scale * outer[c] * (z < 0 ? tail : 1) / (1 + tail);
      });
    }

    const Contest contest = Contest::of(team, cosines, classes, logit_scale, gradient);
    const int top = contest.top;
    const float top_p = contest.top_probability, second_p = contest.second_probability;
    const float mean = team.sum(classes, [&](int c) {
      const float p = second_p * gradient[c];
      return double{outer[c] * p / (1 - p)};
    });
    const float scale = strength * classes * logit_scale;
    const float at_top = scale * top_p * (outer[top] - mean);
    const float shared = second_p * mean + outer[top] * top_p / contest.others;
    team.each(classes, [&](int c) {
      const float odds = gradient[c], own = outer[c] * second_p / (1 - second_p * odds);
      gradient[c] = c == top ? at_top : scale * odds * (own - shared);
    });
  }

  Kind kind;
  float strength, logit_scale;

 private:
  // -ln(1 - p) for p <= 1/2, as 2 atanh(s): half the work of a general log1p.
  FASTTA_FN static float surprise_at_absence(float p) {
    const float s = p / (2 - p), s2 = s * s, s4 = s2 * s2;
    const float high = (2 / 7.0f + s2 * (2 / 9.0f)) + s4 * (2 / 11.0f + s2 * (2 / 13.0f));
    return s * (2 + s2 * ((2 / 3.0f + s2 * (2 / 5.0f)) + s4 * high));
  }

  // For |x| <= 1, as ln 2 + y + ln cosh y with y = x / 2: a fifth of the work of a general
  // softplus.
  FASTTA_FN static float small_softplus(float x) {
    const float y = x / 2, y2 = y * y, y4 = y2 * y2;
    const float high =
        (1 / 45.0f - y2 * (17 / 2520.0f)) + y4 * (31 / 14175.0f - y2 * (691 / 935550.0f));
    return 0.693147181f + (y + y2 * ((0.5f - y2 * (1 / 12.0f)) + y4 * high));
  }

  FASTTA_FN float slope() const { return kind == kLogit ? logit_scale : 1; }
};

}  // namespace fastta
