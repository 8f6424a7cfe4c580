// TDA's negative cache: doubtful features vote against the classes that they were torn between.
#pragma once

#include "stages/assess.h"

namespace fastta {

// fastta/methods/tda/mathematics.py has the same values.
constexpr float kMaskProbability = 0.03f;
constexpr int kMaskWidth = 33;

FASTTA_FN bool is_doubtful(float entropy, int classes) {
  const float share = entropy * 0.693147181f / math::log(float(classes));  // nats over bits
  return 0.2f < share && share < 0.5f;
}

// Lists the likely classes in rising order, then -1.
template <class Block>
FASTTA_FN void write_mask(const Block& block, const float* cosines, int classes,
                          const Softmax& softmax, int* mask) {
  const float bar =
      softmax.highest + math::log(kMaskProbability * (1 + softmax.others)) / softmax.scale;
  block.each(kMaskWidth, [&](int i) { mask[i] = -1; });
  for (int i = 0, last = -1; i < kMaskWidth; ++i) {
    last =
        block.min(classes, [&](int c) { return (c > last) & (cosines[c] > bar) ? c : kNoIndex; });
    if (last == kNoIndex) break;
    block.once([&] { mask[i] = last; });
  }
}

// Penalties are summed in fixed point, so the order of the additions cannot change them.
constexpr float kPenaltyUnit = 0x1p-32f;

// Adds each entry's vote to the penalties of the classes in its mask. `adder` is a block or a grid.
template <class Block, class Adder>
FASTTA_FN void penalise(const Block& block, const Adder& adder, int count, const float* votes,
                        const int* masks, int classes, int64_t* penalties) {
  block.each_scalar(count, [&](int e) {
    if (!(votes[e] > 0)) return;
    const auto penalty = int64_t(smaller(votes[e], 2.0f) / kPenaltyUnit);
    const int* mask = row(masks, e, kMaskWidth);
    for (int i = 0; i < kMaskWidth && unsigned(mask[i]) < unsigned(classes); ++i) {
      adder.add(&penalties[mask[i]], penalty);
    }
  });
}

// TDA's weights for its three terms.
struct TdaMix {
  explicit TdaMix(Arguments& arguments)
      : logit_scale(arguments.number("logit_scale")),
        alpha(arguments.number("alpha")),
        beta(arguments.number("beta")),
        negative_alpha(arguments.number("negative_alpha")) {}

  FASTTA_FN float logit(float cosine, float score, int64_t penalty) const {
    return logit_scale * cosine + alpha * score - negative_alpha * kPenaltyUnit * float(penalty);
  }

  float logit_scale, alpha, beta, negative_alpha;
};

}  // namespace fastta
