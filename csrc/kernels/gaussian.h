// GaussianCache between two refits. fastta/reference/gaussian.py is the same in PyTorch, and has
// the refit, which is all large products and solves.
#pragma once

#include "stages/admit.h"
#include "stages/block.h"

namespace fastta {

// Where admitted features wait for the next refit.
struct Intake {
  explicit Intake(Arguments& arguments)
      : table(arguments, "slots"),
        length(arguments.extent("pending", 0)),
        pending(arguments.tensor<float>("pending", {length, table.dim})) {
    require(length >= 1, "pending needs a row");
  }

  // Admits all but near-copies. No other block may be reading the class `label`.
  template <class Block>
  FASTTA_FN Verdict admit(const Block& block, const float* feature, int label, int64_t now) const {
    const Rank newest_is_best{-double(now), 0};
    const Admission admission =
        offer(block, table, Policy::kEntropy, feature, label, newest_is_best, now);
    if (admission.slot >= 0) {
      float* target = row(pending, now % length, table.dim);
      block.each(table.dim, [&](int i) { target[i] = feature[i]; });
    }
    return admission.verdict;
  }

  Table table;
  int length;
  float* pending;
};

struct GaussianStep : Stepping {
  static constexpr bool kSyncsGrid = true;

  explicit GaussianStep(Arguments& arguments)
      : text(arguments),
        intake(arguments),
        directions(arguments.tensor<float>("head.directions", {text.classes, text.dim})),
        offsets(arguments.tensor<float>("head.offsets", {text.classes})),
        inverse_temperature(arguments.tensor<float>("head.cooling", {})) {
    classes = text.classes, dim = text.dim;
  }

  Work work() const { return {classes, 2.0 * classes * dim}; }

  struct Buffers {
    float *cosines, *feature;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<float>(classes), memory.local<float>(dim)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const int64_t start = intake.table.now();
    for (int r = 0; r < features.count; ++r) {
      if (r > 0) grid.sync();
      if (load_unit(grid.block, features, r, b.feature)) {
        step(grid, b, start + r, row(out, r, classes));
      } else {
        skip_invalid(grid, *this, r, intake.table);
      }
    }
  }

  Text text;
  Intake intake;
  const float *directions, *offsets, *inverse_temperature;

 private:
  template <class Grid>
  FASTTA_FN void step(const Grid& grid, const Buffers& b, int64_t now, float* logits) const {
    const auto& block = grid.block;
    const Range own = grid.share(classes);
    const float scale = text.logit_scale * *inverse_temperature;
    text.project(block, b.feature, own, b.cosines);
    block.each_warp(own.size(), [&](const auto& warp, int i) {
      const int c = own.begin + i;
      const float learned = warp.dot(b.feature, row(directions, c, dim), dim) + offsets[c];
      warp.once([&] { logits[c] = learned + scale * b.cosines[c]; });
    });
    if (!update) return;
    grid.sync();

    const int label = argmax(block, b.cosines, classes);
    if (!own.contains(label)) return;
    const bool rejected = intake.table.rejects(b.cosines[label]);
    intake.table.count(block, rejected ? kRejected : intake.admit(block, b.feature, label, now));
  }
};

// The admissions of a block of unit features, whose logits torch's products have given.
struct GaussianAdmitRows {
  static constexpr bool kSyncsGrid = true;

  explicit GaussianAdmitRows(Arguments& arguments)
      : intake(arguments),
        rows(arguments.extent("block.features", 0)),
        features(arguments.tensor<float>("block.features", {rows, intake.table.dim})),
        cosines(arguments.tensor<float>("block.cosines", {rows, intake.table.classes})) {
    require(rows <= intake.length, "the block is longer than pending");
  }

  Work work() const { return {rows, 4.0 * rows * (intake.table.classes + intake.table.dim)}; }

  struct Buffers {
    int* labels;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const { return {memory.common<int>(rows)}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const auto& block = grid.block;
    const Table& table = intake.table;
    const int64_t start = table.now();

    // Each block labels some of the rows.
    const Range own_rows = grid.share(rows);
    for (int r = own_rows.begin; r < own_rows.end; ++r) {
      const int label =
          label_row(block, row(features, r, table.dim), row(cosines, r, table.classes), table);
      block.once([&] { b.labels[r] = label; });
    }
    grid.sync();

    // Then it admits, in order, the rows of some of the classes.
    const Range own_classes = grid.share(table.classes);
    for (int r = 0; r < rows; ++r) {
      const int label = b.labels[r];
      if (label < 0 ? !own_rows.contains(r) : !own_classes.contains(label)) continue;
      const Verdict verdict =
          label < 0 ? verdict_of(label)
                    : intake.admit(block, row(features, r, table.dim), label, start + r);
      block.once([&] { grid.add(&table.tally[verdict], 1); });
    }
  }

  Intake intake;
  int rows;
  const float *features, *cosines;
};

}  // namespace fastta
