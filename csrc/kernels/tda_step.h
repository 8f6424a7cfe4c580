// TdaCache.step, fused. fastta/methods/tda/mathematics.py is the same in PyTorch.
#pragma once

#include "stages/admit.h"
#include "stages/negatives.h"
#include "stages/score.h"

namespace fastta {

struct TdaStep : Stepping {
  static constexpr bool kSyncsGrid = true;

  explicit TdaStep(Arguments& arguments)
      : text(arguments),
        table(arguments, "slots"),
        negatives(arguments, "negatives"),
        masks(arguments.tensor<int>("masks", {text.classes, negatives.capacity, kMaskWidth})),
        mix(arguments) {
    classes = text.classes, dim = text.dim;
  }

  Work work() const { return {classes, double(classes + table.size() + negatives.size()) * dim}; }

  struct Buffers {
    float *cosines, *scores;  // common, as are the penalties
    int64_t* penalties;
    float* feature;
    Ballots ballots;
  };

  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    const int slots = memory.share(classes) * larger(table.capacity, negatives.capacity);
    return {memory.common<float>(classes), memory.common<float>(classes),
            memory.common<int64_t>(classes), memory.local<float>(dim),
            Ballots::local(memory, slots)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const int64_t start = table.now();
    for (int r = 0; r < features.count; ++r) {
      if (r > 0) grid.sync();
      if (load_unit(grid.block, features, r, b.feature)) {
        step(grid, b, start + (update ? r : 0), row(out, r, classes));
      } else {
        skip_invalid(grid, *this, r, table, negatives);
      }
    }
  }

  Text text;
  Table table, negatives;
  int* masks;
  TdaMix mix;

 private:
  template <class Grid>
  FASTTA_FN void step(const Grid& grid, const Buffers& b, int64_t now, float* logits) const {
    const auto& block = grid.block;
    const Range own = grid.share(classes);
    block.each(own.size(), [&](int i) { b.penalties[own.begin + i] = 0; });
    text.project(block, b.feature, own, b.cosines);
    grid.sync();
    if (update) admit(block, b, own, now);

    poll(block, table, table.slots_of(own), now, b.feature, mix.beta, kInfinity, b.ballots,
         EqualWeights{});
    sum_by_class(block, own.size(), table.capacity, b.ballots.votes, b.scores + own.begin);
    const Range against = negatives.slots_of(own);
    poll(block, negatives, against, now, b.feature, 1, kInfinity, b.ballots, EqualWeights{});
    penalise(block, grid, against.size(), b.ballots.votes, row(masks, against.begin, kMaskWidth),
             classes, b.penalties);
    grid.sync();

    block.each(own.size(), [&](int i) {
      const int c = own.begin + i;
      logits[c] = mix.logit(b.cosines[c], b.scores[c], b.penalties[c]);
    });
  }

  template <class Block>
  FASTTA_FN void admit(const Block& block, const Buffers& b, Range own, int64_t now) const {
    const int label = block.argmax(b.cosines, classes);
    if (!own.contains(label)) return;
    if (table.rejects(b.cosines[label])) {
      table.count(block, kRejected);
      return negatives.count(block, kRejected);
    }

    const Softmax softmax = Softmax::of(block, b.cosines, classes, text.logit_scale, label);
    const Rank rank{softmax.entropy, 0};
    table.count(block, offer(block, table, Policy::kEntropy, b.feature, label, rank, now).verdict);
    if (!is_doubtful(softmax.entropy, classes)) return negatives.count(block, kDeclined);

    const Admission doubt = offer(block, negatives, Policy::kEntropy, b.feature, label, rank, now);
    if (doubt.slot >= 0) {
      write_mask(block, b.cosines, classes, softmax, row(masks, doubt.slot, kMaskWidth));
    }
    negatives.count(block, doubt.verdict);
  }
};

}  // namespace fastta
