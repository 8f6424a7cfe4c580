// GaussianCache between two refits. fastta/methods/gaussian/mathematics.py is the same in PyTorch,
// and has the refit, which is all large products and solves.
//
// A "joined" row is a unit feature followed by its unit aux feature, if there is one.
#pragma once

#include "stages/admit.h"
#include "stages/block.h"
#include "stages/trend.h"

namespace fastta {

// The end of a step, which depends on the steps before it.
struct Intake {
  explicit Intake(Arguments& arguments)
      : table(arguments, "slots"),
        trend(arguments),
        length(arguments.extent("pending", 0)),
        width(arguments.extent("pending", 1)),
        logit_scale(arguments.number("logit_scale")),
        sharpness(arguments.number("settings.vote_sharpness")),
        pending(arguments.tensor<float>("pending", {length, width})),
        added(arguments.tensor<float>("added", {length, table.classes})),
        anchor(arguments.tensor<float>("trend.anchor", {table.dim})),
        bias(arguments.tensor<float>("head.bias", {table.classes})),
        novelty(arguments.tensor<float>("head.novelty", {table.classes})),
        inverse_temperature(arguments.tensor<float>("head.cooling", {})),
        follow(arguments.tensor<float>("head.follow", {})),
        same_scene(arguments.tensor<float>("head.same_scene", {})) {
    require(length >= 1 && width >= table.dim, "pending needs a row as wide as a feature");
  }

  // Admits all but duplicates. No other block may be reading the class `label`.
  template <class Block>
  FASTTA_FN Verdict admit(const Block& block, const float* feature, int label, int64_t now) const {
    const Rank newest_is_best{-double(now), 0};
    return offer(block, table, Policy::kEntropy, feature, label, newest_is_best, now).verdict;
  }

  // Completes the head's logits, and learns from an admitted row that shows a new scene.
  // `scratch` has a float for each class. Only one block may be here at a time.
  template <class Block>
  FASTTA_FN void finish(const Block& block, const float* joined, const float* cosines,
                        Verdict verdict, int64_t now, float* logits, float* scratch) const {
    const float doubt = smaller(larger(trend.expect(block, novelty), 0.0f), 1.0f);
    if (doubt > 0) {
      block.each(table.classes,
                 [&](int c) { logits[c] += doubt * (logit_scale * cosines[c] - logits[c]); });
    }
    trend.add_prior(block, *follow, logits);
    if (verdict != kFilled && verdict != kReplaced) return;
    if (block.dot(joined, anchor, table.dim) >= *same_scene) return;

    float* waiting = row(pending, now % length, width);
    float* addition = row(added, now % length, table.classes);
    const float scale = logit_scale * (*inverse_temperature * (1 - doubt) + doubt);
    block.each(table.dim, [&](int i) { anchor[i] = joined[i]; });
    block.each(width, [&](int i) { waiting[i] = joined[i]; });
    block.each(table.classes, [&](int c) {
      addition[c] = logits[c] - scale * cosines[c];
      scratch[c] = sharpness * (logit_scale * cosines[c] + bias[c]);
    });
    trend.observe(block, scratch);
  }

  Table table;
  Trend trend;
  int length, width;
  float logit_scale, sharpness;
  float *pending, *added, *anchor;
  const float *bias, *novelty, *inverse_temperature, *follow, *same_scene;
};

struct GaussianStep : Stepping {
  static constexpr bool kSyncsGrid = true;

  explicit GaussianStep(Arguments& arguments)
      : text(arguments),
        intake(arguments),
        directions(arguments.tensor<float>("head.directions", {text.classes, intake.width})),
        offsets(arguments.tensor<float>("head.offsets", {text.classes})) {
    classes = text.classes, dim = text.dim, aux_dim = intake.width - text.dim;
  }

  Work work() const { return {classes, 1.0 * classes * (dim + intake.width)}; }

  struct Buffers {
    float *cosines, *scratch, *joined;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<float>(classes), memory.common<float>(classes),
            memory.local<float>(intake.width)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const int64_t start = intake.table.now();
    for (int r = 0; r < features.count; ++r) {
      if (r > 0) grid.sync();
      if (load_unit(grid.block, features, r, b.joined) &&
          (aux_dim == 0 || load_unit(grid.block, aux, r, b.joined + dim))) {
        step(grid, b, start + r, row(out, r, classes));
      } else {
        skip_invalid(grid, *this, r, intake.table);
      }
    }
  }

  Text text;
  Intake intake;
  const float *directions, *offsets;

 private:
  template <class Grid>
  FASTTA_FN void step(const Grid& grid, const Buffers& b, int64_t now, float* logits) const {
    const auto& block = grid.block;
    const Range own = grid.share(classes);
    const int width = intake.width;
    const float scale = text.logit_scale * *intake.inverse_temperature;
    text.project(block, b.joined, own, b.cosines);
    block.each_warp(own.size(), [&](const auto& warp, int i) {
      const int c = own.begin + i;
      const float learned = warp.dot(b.joined, row(directions, c, width), width) + offsets[c];
      warp.once([&] { logits[c] = learned + scale * b.cosines[c]; });
    });
    grid.sync();

    // Always the same block, so that the trend stays in one processor's cache.
    if (!grid.leads()) return;
    Verdict verdict = kDeclined;
    if (update) {
      const int label = argmax(block, b.cosines, classes);
      const bool rejected = intake.table.rejects(b.cosines[label]);
      verdict = rejected ? kRejected : intake.admit(block, b.joined, label, now);
      intake.table.count(block, verdict);
    }
    intake.finish(block, b.joined, b.cosines, verdict, now, logits, b.scratch);
  }
};

// The rest of the steps of a block of joined rows, whose head's logits torch's products have given.
struct GaussianAdmitRows {
  static constexpr bool kSyncsGrid = true;

  explicit GaussianAdmitRows(Arguments& arguments)
      : intake(arguments),
        rows(arguments.extent("block.joined", 0)),
        joined(arguments.tensor<float>("block.joined", {rows, intake.width})),
        cosines(arguments.tensor<float>("block.cosines", {rows, intake.table.classes})),
        logits(arguments.tensor<float>("block.logits", {rows, intake.table.classes})) {
    require(rows <= intake.length, "the block is longer than pending");
  }

  Work work() const { return {rows, 4.0 * rows * (intake.table.classes + intake.table.dim)}; }

  struct Buffers {
    int* labels;
    Verdict* verdicts;
    float* scratch;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<int>(rows), memory.common<Verdict>(rows),
            memory.common<float>(intake.table.classes)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const auto& block = grid.block;
    const Table& table = intake.table;
    const int64_t start = table.now();

    // Each block labels some of the rows.
    const Range own_rows = grid.share(rows);
    for (int r = own_rows.begin; r < own_rows.end; ++r) {
      const int label =
          label_row(block, row(joined, r, intake.width), row(cosines, r, table.classes), table);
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
                    : intake.admit(block, row(joined, r, intake.width), label, start + r);
      block.once([&] {
        b.verdicts[r] = verdict;
        grid.add(&table.tally[verdict], 1);
      });
    }
    grid.sync();

    // One block follows the trend through all of them.
    if (!grid.leads()) return;
    for (int r = 0; r < rows; ++r) {
      intake.finish(block, row(joined, r, intake.width), row(cosines, r, table.classes),
                    b.verdicts[r], start + r, row(logits, r, table.classes), b.scratch);
    }
  }

  Intake intake;
  int rows;
  const float *joined, *cosines;
  float* logits;
};

}  // namespace fastta
