// Trend: which classes have been coming lately. fastta/reference/gaussian_trend.py explains it.
#pragma once

#include "stages/table.h"

namespace fastta {

// Only one block may use it at a time.
class Trend {
 public:
  explicit Trend(Arguments& arguments)
      : classes_(arguments.extent("text", 0)),
        slow_(arguments.tensor<float>("trend.slow", {classes_})),
        fast_(arguments.tensor<float>("trend.fast", {classes_})),
        weights_(arguments.tensor<float>("trend.weights", {2})),
        foresight_(arguments.tensor<float>("trend.foresight", {})),
        count_(arguments.tensor<float>("trend.count", {})),
        slow_memory_(arguments.number("trend.slow_memory")),
        fast_memory_(arguments.number("trend.fast_memory")),
        weight_memory_(arguments.number("trend.weight_memory")),
        least_weight_(arguments.number("trend.least_weight")),
        least_foresight_(arguments.number("trend.least_foresight")),
        feedback_(arguments.number("trend.feedback")),
        least_share_(arguments.number("trend.least_share")) {}

  template <class Block>
  FASTTA_FN void add_prior(const Block& block, float strength, float* logits) const {
    const Mix mix = current_mix();
    const float scale = strength * mix.belief;
    if (scale == 0) return;
    block.each(classes_, [&](int c) { logits[c] += scale * math::log(forecast(mix, c)); });
  }

  // `evidence` holds one image's logits, and is overwritten.
  template <class Block>
  FASTTA_FN void observe(const Block& block, float* evidence) const {
    const Mix mix = current_mix();
    const float count = smaller(*count_ + 1, slow_memory_);
    const float top = block.max(classes_, [&](int c) { return evidence[c]; });
    // The floors here and below keep subnormal numbers out, which are slow on a CPU.
    block.each(classes_, [&](int c) { evidence[c] = math::exp(larger(evidence[c] - top, -30.f)); });
    const float total = block.sum(classes_, [&](int c) { return evidence[c]; });
    const Pair fits = block.sum_pairs(
        classes_, [&](int c) { return Pair{slow_[c] * evidence[c], fast_[c] * evidence[c]}; });
    const float by_slow = mix.slow * fits.first / total, by_fast = mix.fast * fits.second / total;
    const float fit = mix.even + by_slow + by_fast;

    const float slow_rate = 1 / smaller(count + 1, slow_memory_);
    const float fast_rate = 1 / smaller(count + 1, fast_memory_);
    const float scale = classes_ / total, lean = feedback_ / (1 + mix.belief * (fit - 1));
    block.each(classes_, [&](int c) {
      const float believed = 1 + mix.belief * (forecast(mix, c) - 1);
      const float share = scale * evidence[c] * (1 - feedback_ + lean * believed);
      slow_[c] = larger(slow_[c] + slow_rate * (share - slow_[c]), least_share_);
      fast_[c] = larger(fast_[c] + fast_rate * (share - fast_[c]), least_share_);
    });
    block.once([&] {
      const float rate = 1 / smaller(count + 4, weight_memory_);
      weights_[0] += rate * (by_slow / fit - weights_[0]);
      weights_[1] += rate * (by_fast / fit - weights_[1]);
      *foresight_ += rate * (fit - *foresight_);
      *count_ = count;
    });
  }

 private:
  struct Mix {
    float even, slow, fast, belief;
  };

  FASTTA_FN Mix current_mix() const {
    const float slow = (1 - 2 * least_weight_) * weights_[0] + least_weight_ / 2;
    const float fast = (1 - 2 * least_weight_) * weights_[1] + least_weight_ / 2;
    const float belief = smaller(larger(*foresight_ - least_foresight_, 0.0f), 1.0f);
    return {larger(1 - slow - fast, least_weight_), slow, fast, belief};
  }

  FASTTA_FN float forecast(const Mix& mix, int c) const {
    return mix.even + mix.slow * slow_[c] + mix.fast * fast_[c];
  }

  int classes_;
  float *slow_, *fast_, *weights_, *foresight_, *count_;
  float slow_memory_, fast_memory_, weight_memory_, least_weight_, least_foresight_;
  float feedback_, least_share_;
};

}  // namespace fastta
