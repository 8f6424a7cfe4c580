// ROSE over a block of features: before the scan, after it, and the change to the state.
#pragma once

#include "stages/block.h"
#include "stages/combine.h"

namespace fastta {

// What the three kernels share.
struct RoseBlock {
  explicit RoseBlock(Arguments& arguments)
      : text(arguments),
        noise(arguments, text),
        features(arguments),
        row_noise_dots(arguments.tensor<float>("block.noise_dots", {noise.count, features.rows})),
        row_scales(arguments.tensor<float>("block.noise_scales", {features.rows, noise.count})) {}

  float* read_slot_noise_dots(Arguments& arguments, const Table& table) const {
    return arguments.tensor<float>("noise_dots", {noise.count, table.classes, table.capacity});
  }

  Text text;
  Noise noise;
  FeatureBlock features;
  float *row_noise_dots, *row_scales;
};

struct RoseAssessRows : RoseBlock {
  static constexpr bool kSyncsGrid = false;

  explicit RoseAssessRows(Arguments& arguments)
      : RoseBlock(arguments),
        table(arguments, "slots"),
        labels(arguments.tensor<int>("slots.labels", {features.rows})) {}

  Work work() const {
    return {features.rows, 16.0 * features.rows * (noise.count + 1) * text.classes};
  }

  struct Buffers {
    float *dots, *changes;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.local<float>(noise.count), memory.local<float>(noise.count)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const auto& block = grid.block;
    const Range own = grid.share(features.rows);
    for (int r = own.begin; r < own.end; ++r) {
      const int label = label_row(block, features, table, r);
      const bool is_valid = features.is_valid(r);
      float* scales = row(row_scales, r, noise.count);
      noise.measure(block, row(features.features, r, text.dim), {b.dots, scales});
      block.each_scalar(noise.count, [&](int i) {
        row(row_noise_dots, i, features.rows)[r] = is_valid ? b.dots[i] : 0;
      });

      Rank rank{0, 0};
      if (label >= 0 && features.update) {
        const float* cosines = row(features.cosines, r, text.classes);
        rank = rank_by_stability(block, text, noise, cosines, label, scales, b.changes);
      }
      block.once([&] {
        labels[r] = label;
        features.set_rank(r, rank);
      });
    }
  }

  Table table;
  int* labels;
};

// Each row's refined scores, and the entries behind them, for completion by a matrix product.
struct RoseScoreRows : RoseBlock {
  static constexpr bool kSyncsGrid = false;

  explicit RoseScoreRows(Arguments& arguments)
      : RoseBlock(arguments),
        line(arguments, "slots", features),
        slot_noise_dots(read_slot_noise_dots(arguments, line.table)),
        scores(arguments.tensor<float>("scores", {features.rows, text.classes})),
        counts(arguments.tensor<float>("counts", {features.rows, text.classes})),
        beta(arguments.number("beta")),
        eta(arguments.number("eta")),
        too_close(arguments.flag("update_first") ? kInfinity : line.table.duplicate_similarity) {}

  Work work() const {
    return {features.rows, 16.0 * features.rows * (noise.count + 1) * line.entries()};
  }

  struct Buffers {
    Ballots ballots;
    float *noisy_votes, *unrefined, *consensus;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {Ballots::local(memory, line.entries()), memory.local<float>(line.entries()),
            memory.local<float>(text.classes), memory.local<float>(text.classes)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const auto& block = grid.block;
    const int classes = text.classes, slots = line.table.size(), rows = features.rows;
    const Range own = grid.share(rows);
    for (int r = own.begin; r < own.end; ++r) {
      if (!features.is_valid(r)) {
        fill(block, row(scores, r, classes), {0, classes}, kNaN);
        fill(block, row(counts, r, classes), {0, classes}, line.table.capacity);
        continue;
      }
      const float* scales = row(row_scales, r, noise.count);
      line.poll(block, features, r, beta, too_close, b.ballots);
      cast_noisy_votes(block, slots, beta, noise, scales, slot_noise_dots, slots, b.ballots,
                       b.noisy_votes);
      cast_noisy_votes(block, rows, beta, noise, scales, row_noise_dots, rows,
                       b.ballots.from(slots), b.noisy_votes + slots);

      line.sum_by_class(block, b.ballots.weights, b.ballots.votes, b.unrefined);
      line.sum_by_class(block, b.ballots.weights, b.noisy_votes, b.consensus);
      line.sum_by_class(block, b.ballots.weights, b.ballots.weights, row(counts, r, classes));
      refine(block, classes, beta * eta, b.unrefined, b.consensus, row(scores, r, classes));
    }
  }

  Timeline line;
  const float* slot_noise_dots;
  float *scores, *counts;
  float beta, eta, too_close;
};

struct RoseCommit : RoseBlock {
  static constexpr bool kSyncsGrid = true;

  explicit RoseCommit(Arguments& arguments)
      : RoseBlock(arguments),
        line(arguments, "slots", features),
        slot_noise_dots(read_slot_noise_dots(arguments, line.table)) {}

  Work work() const { return {features.rows, double(features.rows) * text.dim}; }

  struct Buffers {};
  FASTTA_BOTH Buffers buffers(Memory&) const { return {}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers&) const {
    line.commit(grid, features, [&](const auto& warp, int r, int slot) {
      warp.each_scalar(noise.count, [&](int i) {
        row(slot_noise_dots, i, line.table.size())[slot] = row(row_noise_dots, i, features.rows)[r];
      });
    });
  }

  Timeline line;
  float* slot_noise_dots;
};

}  // namespace fastta
