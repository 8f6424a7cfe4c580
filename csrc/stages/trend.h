// Trend: which classes have been coming lately. fastta/methods/gaussian/trend.py explains it.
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
        in_play_(arguments.tensor<float>("head.in_play", {})),
        slow_memory_(arguments.number("settings.slow_memory")),
        fast_memory_(arguments.number("settings.fast_memory")),
        weight_memory_(arguments.number("settings.weight_memory")),
        weight_head_start_(arguments.number("settings.weight_head_start")),
        least_weight_(arguments.number("settings.least_weight")),
        least_foresight_(arguments.number("settings.least_foresight")),
        belief_slope_(arguments.number("settings.belief_slope")),
        enough_share_(arguments.number("settings.enough_share")),
        least_share_(arguments.number("settings.least_share")) {}

  // What the forecast expects of a quantity that has a value for each class.
  template <class Block>
  FASTTA_FN float expect(const Block& block, const float* values) const {
    const Mix mix = current_mix();
    return block.sum(classes_, [&](int c) { return forecast(mix, c) * values[c]; }) / classes_;
  }

  template <class Block>
  FASTTA_FN void add_prior(const Block& block, float strength, float* logits) const {
    const Mix mix = current_mix();
    const float scale = strength * mix.belief;
    if (scale == 0) return;
    const float squares =
        block.sum(classes_, [&](int c) { return forecast(mix, c) * forecast(mix, c); });
    const float typical = squares / classes_;
    const float enough = larger(typical * typical / classes_, enough_share_);
    block.each(classes_,
               [&](int c) { logits[c] += scale * math::log(smaller(forecast(mix, c), enough)); });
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
    const float scale = classes_ / (total * (1 + mix.belief * (fit - 1)));
    block.each(classes_, [&](int c) {
      const float share = scale * evidence[c] * (1 + mix.belief * (forecast(mix, c) - 1));
      slow_[c] = larger(slow_[c] + slow_rate * (share - slow_[c]), least_share_);
      fast_[c] = larger(fast_[c] + fast_rate * (share - fast_[c]), least_share_);
    });
    block.once([&] {
      const float rate = 1 / smaller(count + weight_head_start_, weight_memory_);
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
    const float excess = *foresight_ * *in_play_ - least_foresight_;
    const float belief = smaller(larger(belief_slope_ * excess, 0.0f), 1.0f);
    return {larger(1 - slow - fast, least_weight_), slow, fast, belief};
  }

  FASTTA_FN float forecast(const Mix& mix, int c) const {
    return mix.even + mix.slow * slow_[c] + mix.fast * fast_[c];
  }

  int classes_;
  float *slow_, *fast_, *weights_, *foresight_, *count_;
  const float* in_play_;
  float slow_memory_, fast_memory_, weight_memory_, weight_head_start_;
  float least_weight_, least_foresight_, belief_slope_, enough_share_, least_share_;
};

}  // namespace fastta
