// TDA over a block of features: before the scans, after them, and the change to the state.
#pragma once

#include "stages/block.h"
#include "stages/negatives.h"

namespace fastta {

struct TdaAssessRows {
  static constexpr bool kSyncsGrid = false;

  explicit TdaAssessRows(Arguments& arguments)
      : features(arguments),
        table(arguments, "slots"),
        labels(arguments.tensor<int>("slots.labels", {features.rows})),
        negative_labels(arguments.tensor<int>("negatives.labels", {features.rows})),
        row_masks(arguments.tensor<int>("block.masks", {features.rows, kMaskWidth})),
        logit_scale(arguments.number("logit_scale")) {}

  Work work() const { return {features.rows, 32.0 * features.rows * features.classes}; }

  struct Buffers {};
  FASTTA_BOTH Buffers buffers(Memory&) const { return {}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers&) const {
    const auto& block = grid.block;
    const int classes = features.classes;
    const Range own = grid.share(features.rows);
    for (int r = own.begin; r < own.end; ++r) {
      const int label = label_row(block, features, table, r);
      int negative_label = label;
      Rank rank{0, 0};
      if (label >= 0) {
        const float* cosines = row(features.cosines, r, classes);
        const Softmax softmax = Softmax::of(block, cosines, classes, logit_scale, label);
        rank.first = softmax.entropy;
        if (is_doubtful(softmax.entropy, classes)) {
          write_mask(block, cosines, classes, softmax, row(row_masks, r, kMaskWidth));
        } else {
          negative_label = label_for(kDeclined);
        }
      }
      block.once([&] {
        labels[r] = label;
        negative_labels[r] = negative_label;
        features.set_rank(r, rank);
      });
    }
  }

  FeatureBlock features;
  Table table;
  int *labels, *negative_labels, *row_masks;
  float logit_scale;
};

// What the two kernels after the scans share.
struct TdaBlock {
  explicit TdaBlock(Arguments& arguments)
      : features(arguments),
        line(arguments, "slots", features),
        negatives(arguments, "negatives", features),
        slot_masks(arguments.tensor<int>("masks",
                                         {features.classes, negatives.table.capacity, kMaskWidth})),
        row_masks(arguments.tensor<int>("block.masks", {features.rows, kMaskWidth})) {}

  FeatureBlock features;
  Timeline line, negatives;
  int* slot_masks;
  const int* row_masks;
};

struct TdaScoreRows : TdaBlock {
  static constexpr bool kSyncsGrid = false;

  explicit TdaScoreRows(Arguments& arguments)
      : TdaBlock(arguments),
        mix(arguments),
        out(arguments.tensor<float>("out", {features.rows, features.classes})) {}

  Work work() const {
    return {features.rows, 16.0 * features.rows * (line.entries() + negatives.entries())};
  }

  struct Buffers {
    Ballots ballots;
    float* scores;
    int64_t* penalties;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {Ballots::local(memory, larger(line.entries(), negatives.entries())),
            memory.local<float>(features.classes), memory.local<int64_t>(features.classes)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const auto& block = grid.block;
    const int classes = features.classes, slots = negatives.table.size();
    const Range own = grid.share(features.rows);
    for (int r = own.begin; r < own.end; ++r) {
      float* logits = row(out, r, classes);
      if (!features.is_valid(r)) {
        fill(block, logits, {0, classes}, kNaN);
        continue;
      }
      line.poll(block, features, r, mix.beta, kInfinity, b.ballots);
      line.sum_by_class(block, b.ballots.weights, b.ballots.votes, b.scores);

      block.each(classes, [&](int c) { b.penalties[c] = 0; });
      negatives.poll(block, features, r, 1, kInfinity, b.ballots);
      penalise(block, block, slots, b.ballots.votes, slot_masks, classes, b.penalties);
      penalise(block, block, features.rows, b.ballots.votes + slots, row_masks, classes,
               b.penalties);

      const float* cosines = row(features.cosines, r, classes);
      block.each(classes,
                 [&](int c) { logits[c] = mix.logit(cosines[c], b.scores[c], b.penalties[c]); });
    }
  }

  TdaMix mix;
  float* out;
};

struct TdaCommit : TdaBlock {
  static constexpr bool kSyncsGrid = true;

  explicit TdaCommit(Arguments& arguments) : TdaBlock(arguments) {}

  Work work() const { return {features.rows, double(features.rows) * features.dim}; }

  struct Buffers {};
  FASTTA_BOTH Buffers buffers(Memory&) const { return {}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers&) const {
    line.commit(grid, features, [](const auto&, int, int) {});
    negatives.commit(grid, features, [&](const auto& warp, int r, int slot) {
      warp.each(kMaskWidth, [&](int i) {
        row(slot_masks, slot, kMaskWidth)[i] = row(row_masks, r, kMaskWidth)[i];
      });
    });
  }
};

}  // namespace fastta
