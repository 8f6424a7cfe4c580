// Assess: a feature's label, and its entropy and instability under noise.
//
// Both come from the odds of the *other* classes, which keep their digits where the winner's
// probability rounds to 1.
#pragma once

#include "stages/table.h"

namespace fastta {

// With these, unit(f + σ ε_i)·v = (f·v + σ ε_i·v) · scales[i]: no noisy feature is ever formed.
struct Probe {
  float* dots;    // ε_i·f
  float* scales;  // 1 / |f + σ ε_i|
};

struct Noise {
  Noise(Arguments& arguments, const Text& text)
      : count(arguments.extent("noise", 0)),
        dim(text.dim),
        sigma(arguments.number("sigma")),
        values(arguments.tensor<float>("noise", {count, dim})),
        text_dots(arguments.tensor<float>("text_noise", {count, text.classes})) {}

  FASTTA_BOTH int copies() const { return sigma > 0 ? count : 0; }
  FASTTA_BOTH Probe probe(Memory& memory) const {
    return {memory.local<float>(count), memory.local<float>(count)};
  }

  template <class Block>
  FASTTA_FN void measure(const Block& block, const float* feature, Probe probe) const {
    block.each_warp(count, [&](const auto& warp, int i) {
      const float* noise = row(values, i, dim);
      const Pair sums = warp.sum_pairs(dim, [&](int k) {
        const float noisy = feature[k] + sigma * noise[k];
        return Pair{feature[k] * noise[k], noisy * noisy};
      });
      warp.once([&] {
        probe.dots[i] = sums.first;
        probe.scales[i] = sums.second > 1e-12f ? 1 / sqrtf(sums.second) : 0;
      });
    });
  }

  int count, dim;
  float sigma;
  const float *values, *text_dots;
};

// softmax(scale · values), about its highest value.
struct Softmax {
  template <class Team>
  FASTTA_FN static Softmax of(const Team& team, const float* values, int count, float scale,
                              int top) {
    const float highest = values[top];
    const Pair sums = team.sum_pairs(count, [&](int c) {
      const float gap = scale * (values[c] - highest), odds = math::exp(gap);
      return Pair{c == top ? 0 : odds, odds * gap};
    });
    const float entropy = math::log1p(sums.first) - sums.second / (1 + sums.first);
    return {highest, scale, sums.first, entropy};
  }

  FASTTA_FN float probability(float value) const {
    return math::exp(scale * (value - highest)) * (1 / (1 + others));
  }

  float highest, scale;
  float others;  // the odds against the top class
  float entropy;
};

// ROSE's rank: entropy, and the mean change in the label's probability over the noisy copies.
// `changes` is scratch, one float a copy.
template <class Block>
FASTTA_FN Rank rank_by_stability(const Block& block, const Text& text, const Noise& noise,
                                 const float* cosines, int label, const float* scales,
                                 float* changes) {
  const Softmax clean = Softmax::of(block, cosines, text.classes, text.logit_scale, label);
  const int copies = noise.copies();
  if (copies == 0) return {clean.entropy, 0};

  block.each_warp(copies, [&](const auto& warp, int i) {
    const float* shifts = row(noise.text_dots, i, text.classes);
    const float scale = text.logit_scale * scales[i], own_shift = shifts[label];
    const float others = warp.sum(text.classes, [&](int c) {
      const float gap = (cosines[c] - clean.highest) + noise.sigma * (shifts[c] - own_shift);
      // Past e^60 the label's probability is 0 anyway, and the sum must stay finite.
      const float odds = math::exp(smaller(scale * gap, 60.0f));
      return c == label ? 0 : odds;
    });
    const float change = others / (1 + others) - clean.others / (1 + clean.others);
    warp.once([&] { changes[i] = math::abs(change); });
  });
  return {clean.entropy, block.sum(copies, [&](int i) { return changes[i]; }) / copies};
}

}  // namespace fastta
