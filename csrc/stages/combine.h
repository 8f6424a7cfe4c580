// Combine: ROSE's refinement of the scores, and their completion from text.
#pragma once

#include "stages/assess.h"

namespace fastta {

// Eq. 8 and 9 of ROSE: scales each score by how far the noisy copies agree on its class.
template <class Block>
FASTTA_FN void refine(const Block& block, int classes, float beta_eta, const float* scores,
                      const float* consensus, float* refined) {
  const Softmax softmax =
      Softmax::of(block, consensus, classes, 1, block.argmax(consensus, classes));
  const float rate = beta_eta * (1 - softmax.entropy / math::log(float(classes)));
  const float uniform = 1.0f / classes;
  block.each(classes, [&](int c) {
    refined[c] = scores[c] * math::exp(rate * (softmax.probability(consensus[c]) - uniform));
  });
}

struct TextCompletion {
  struct Scratch {
    float *means, *present;
  };

  TextCompletion(Arguments& arguments, const Table& table)
      : classes(table.classes),
        capacity(table.capacity),
        links(arguments.has("links") ? arguments.tensor<float>("links", {classes, classes})
                                     : nullptr) {}

  FASTTA_BOTH Scratch scratch(Memory& memory) const {
    const int count = links ? classes : 0;
    return {memory.local<float>(count), memory.local<float>(count)};
  }

  // Calls emit(c, score) for a range of classes, with an estimate added for each empty slot.
  // It ends without a barrier.
  template <class Block, class Emit>
  FASTTA_FN void apply(const Block& block, Range range, const float* scores, const float* counts,
                       Scratch scratch, Emit emit) const {
    const int first = range.begin;
    const auto unsynced = block.unsynced();
    if (!links)
      return unsynced.each(range.size(), [&](int i) { emit(first + i, scores[first + i]); });

    unsynced.each(classes, [&](int c) {
      const float count = counts[c], mean = scores[c] / count;
      scratch.means[c] = count > 0 ? mean : 0;
      scratch.present[c] = count > 0 ? 1 : 0;
    });
    const float best = block.max(classes, [&](int c) { return scratch.means[c]; });

    unsynced.each_warp(range.size(), [&](const auto& warp, int i) {
      const int c = first + i;
      float score = scores[c];
      if (counts[c] < capacity) {
        const float* link = row(links, c, classes);
        const Pair sums = warp.sum_pairs(classes, [&](int k) {
          return Pair{link[k] * scratch.means[k], link[k] * scratch.present[k]};
        });
        const float nearby = sums.second > 0 ? sums.first / sums.second : 0;
        score += (capacity - counts[c]) * (nearby + best) / 2;
      }
      warp.once([&] { emit(c, score); });
    });
  }

  int classes, capacity;
  const float* links;  // null for any other completion
};

}  // namespace fastta
