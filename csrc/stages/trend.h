// Trend: which classes have been coming lately. fastta/methods/gaussian/trend.py explains it.
#pragma once

#include "stages/table.h"

namespace fastta {

// Only one block may follow it at a time. Each class stays with one thread, so an image costs one
// barrier, that of its reduction.
class Trend {
 public:
  // A working copy, of which every thread has its own.
  struct State {
    float *slow, *fast;
    float slow_weight, fast_weight, foresight, count, in_play;
  };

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

  // With the averages where they lie.
  FASTTA_FN State open() const {
    return {slow_, fast_, weights_[0], weights_[1], *foresight_, *count_, *in_play_};
  }

  // With the averages moved to a block's own memory, for a long run of images.
  template <class Block>
  FASTTA_FN State open(const Block& block, float* slow, float* fast) const {
    State state = open();
    state.slow = slow, state.fast = fast;
    block.unsynced().each(classes_, [&](int c) { slow[c] = slow_[c], fast[c] = fast_[c]; });
    return state;
  }

  // After observe(), whose barrier shows that every thread has opened it.
  template <class Block>
  FASTTA_FN void save(const Block& block, const State& state) const {
    if (state.slow != slow_) {
      block.unsynced().each(classes_,
                            [&](int c) { slow_[c] = state.slow[c], fast_[c] = state.fast[c]; });
    }
    block.unsynced().once([&] {
      weights_[0] = state.slow_weight, weights_[1] = state.fast_weight;
      *foresight_ = state.foresight, *count_ = state.count;
    });
  }

  // Turns an image's logits into its votes, in place, and returns their sum.
  template <class Team>
  FASTTA_FN float vote(const Team& team, float* votes) const {
    const float top = team.max(classes_, [&](int c) { return votes[c]; });
    // The floors here and in observe() keep subnormal numbers out, which are slow on a CPU.
    team.unsynced().each(classes_,
                         [&](int c) { votes[c] = math::exp(larger(votes[c] - top, -30.f)); });
    return team.sum(classes_, [&](int c) { return votes[c]; });
  }

  // How far the forecast is believed, from 0 to 1.
  FASTTA_FN float belief(const State& state) const {
    const float excess = state.foresight * state.in_play - least_foresight_;
    return smaller(larger(belief_slope_ * excess, 0.0f), 1.0f);
  }

  // Each class's share of the next images. Ends without a barrier.
  template <class Block>
  FASTTA_FN void predict(const Block& block, const State& state, float* forecast) const {
    const Mix mix = mix_of(state);
    block.unsynced().each(classes_,
                          [&](int c) { forecast[c] = mix.of(state.slow[c], state.fast[c]); });
  }

  // As predict(), and then takes in an image's votes, which `forecast` may overwrite.
  template <class Block>
  FASTTA_FN void observe(const Block& block, State& state, const float* votes, float total,
                         float* forecast) const {
    const Mix mix = mix_of(state);
    const float believed = belief(state), count = smaller(state.count + 1, slow_memory_);
    const float slow_rate = 1 / smaller(count + 1, slow_memory_);
    const float fast_rate = 1 / smaller(count + 1, fast_memory_);
    const float rate = 1 / smaller(count + weight_head_start_, weight_memory_);

    float *slow = state.slow, *fast = state.fast;
    const Pair fits = block.sum_pairs(
        classes_, [&](int c) { return Pair{slow[c] * votes[c], fast[c] * votes[c]}; });
    const float by_slow = mix.slow * fits.first / total, by_fast = mix.fast * fits.second / total;
    const float fit = mix.even + by_slow + by_fast;

    const float scale = classes_ / (total * (1 + believed * (fit - 1)));
    block.unsynced().each(classes_, [&](int c) {
      const float slow_share = slow[c], fast_share = fast[c];
      const float expected = mix.of(slow_share, fast_share);
      const float share = scale * votes[c] * (1 + believed * (expected - 1));
      slow[c] = larger(slow_share + slow_rate * (share - slow_share), least_share_);
      fast[c] = larger(fast_share + fast_rate * (share - fast_share), least_share_);
      forecast[c] = expected;
    });
    state.slow_weight += rate * (by_slow / fit - state.slow_weight);
    state.fast_weight += rate * (by_fast / fit - state.fast_weight);
    state.foresight += rate * (fit - state.foresight);
    state.count = count;
  }

  // `squares` is the sum of the forecast's squares. Ends without a barrier.
  template <class Team>
  FASTTA_FN void add_prior(const Team& team, const float* forecast, float squares, float strength,
                           float* logits) const {
    if (strength == 0) return;
    const float typical = squares / classes_;
    const float enough = larger(typical * typical / classes_, enough_share_);
    team.unsynced().map(classes_, logits, [&](int c) {
      return logits[c] + strength * math::log(smaller(forecast[c], enough));
    });
  }

 private:
  // The weights of the three forecasts.
  struct Mix {
    float even, slow, fast;

    FASTTA_FN float of(float slow_share, float fast_share) const {
      return even + slow * slow_share + fast * fast_share;
    }
  };

  FASTTA_FN Mix mix_of(const State& state) const {
    const float slow = (1 - 2 * least_weight_) * state.slow_weight + least_weight_ / 2;
    const float fast = (1 - 2 * least_weight_) * state.fast_weight + least_weight_ / 2;
    return {larger(1 - slow - fast, least_weight_), slow, fast};
  }

  int classes_;
  float *slow_, *fast_, *weights_, *foresight_, *count_;
  const float* in_play_;
  float slow_memory_, fast_memory_, weight_memory_, weight_head_start_;
  float least_weight_, least_foresight_, belief_slope_, enough_share_, least_share_;
};

}  // namespace fastta
