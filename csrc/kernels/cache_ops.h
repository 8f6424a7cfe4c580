// The stages on their own, for fastta/methods/cache/stage_kernels.py.
#pragma once

#include "stages/admit.h"
#include "stages/score.h"

namespace fastta {

// Blocks share the classes while they project, and the features while they assess. The text has
// any length: its products are scaled, which spares a copy of it.
struct NoiseStability {
  static constexpr bool kSyncsGrid = true;
  static constexpr int kRound = 256;  // features whose cosines are held at once

  explicit NoiseStability(Arguments& arguments)
      : text(arguments),
        noise(arguments, text),
        text_noise(arguments.tensor<float>("text_noise", {noise.count, text.classes})),
        features(arguments.rows("features", text.dim)),
        labels(arguments.tensor<int64_t>("labels", {features.count})),
        ranks(arguments.tensor<float>("ranks", {2, features.count})) {}

  Work work() const { return {text.classes, double(features.count) * text.classes * text.dim}; }

  struct Buffers {
    float *cosines, *text_scales, *feature, *changes;
    Probe probe;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<float>(int64_t{smaller(features.count, kRound)} * text.classes),
            memory.common<float>(text.classes), memory.local<float>(text.dim),
            memory.local<float>(noise.count), noise.probe(memory)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const Range classes = grid.share(text.classes);
    measure_text(grid.block, classes, b.text_scales);
    for (int start = 0; start < features.count; start += kRound) {
      if (start > 0) grid.sync();
      const int count = smaller(features.count - start, kRound);
      for (int i = 0; i < count; ++i) {
        if (!load_unit(grid.block, features, start + i, b.feature)) continue;
        float* cosines = row(b.cosines, i, text.classes);
        text.project(grid.block, b.feature, classes, cosines);
        scale(grid.block, classes, b.text_scales, cosines);
      }
      grid.sync();
      const Range own = grid.share(count);
      for (int i = own.begin; i < own.end; ++i) {
        assess(grid.block, b, start + i, row(b.cosines, i, text.classes));
      }
    }
  }

  Text text;
  Noise noise;
  float* text_noise;  // what `noise` reads, once it is scaled
  Rows features;
  int64_t* labels;
  float* ranks;

 private:
  template <class Block>
  FASTTA_FN void measure_text(const Block& block, Range own, float* scales) const {
    block.each_warp(own.size(), [&](const auto& warp, int i) {
      const float* values = row(text.features, own.begin + i, text.dim);
      const double square =
          warp.sum(text.dim, [&](int k) { return double{values[k]} * values[k]; });
      warp.once([&] { scales[own.begin + i] = float(1 / sqrt(square)); });
    });
    for (int i = 0; i < noise.count; ++i)
      scale(block, own, scales, row(text_noise, i, text.classes));
  }

  template <class Block>
  FASTTA_FN static void scale(const Block& block, Range own, const float* scales, float* values) {
    block.each(own.size(), [&](int i) { values[own.begin + i] *= scales[own.begin + i]; });
  }

  template <class Block>
  FASTTA_FN void assess(const Block& block, const Buffers& b, int r, const float* cosines) const {
    int label = -1;
    Rank rank{kNaN, kNaN};
    if (load_unit(block, features, r, b.feature) &&
        math::is_finite(block.sum(text.classes, [&](int c) { return cosines[c]; }))) {
      label = block.argmax(cosines, text.classes);
      noise.measure(block, b.feature, b.probe);
      rank = rank_by_stability(block, text, noise, cosines, label, b.probe.scales, b.changes);
    }
    block.once([&] {
      labels[r] = label;
      ranks[r] = float(rank.first);
      ranks[features.count + r] = float(rank.second);
    });
  }
};

// A table that the caller owns, in which a weight of 0 marks an empty slot.
struct PlainSlots {
  explicit PlainSlots(Arguments& arguments)
      : classes(arguments.extent("slots", 0)),
        capacity(arguments.extent("slots", 1)),
        dim(arguments.extent("slots", 2)),
        slots(arguments.tensor<float>("slots", {classes, capacity, dim})),
        weights(arguments.tensor<float>("weights", {classes, capacity})),
        features(arguments.rows("features", dim)) {
    require(classes > 0 && capacity > 0 && dim > 0, "slots is empty");
    require(int64_t{classes} * capacity <= 1 << 29, "slots is too large");
  }

  int classes, capacity, dim;
  float *slots, *weights;
  Rows features;
};

struct CacheScores : PlainSlots {
  static constexpr bool kSyncsGrid = false;

  explicit CacheScores(Arguments& arguments)
      : PlainSlots(arguments),
        scores(arguments.tensor<float>("scores", {features.count, classes})),
        beta(arguments.number("beta")) {}

  Work work() const { return {classes, double(features.count) * classes * capacity * dim}; }

  struct Buffers {
    float* feature;
    Ballots ballots;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.local<float>(dim), Ballots::local(memory, memory.share(classes) * capacity)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const auto& block = grid.block;
    const Range own = grid.share(classes);
    const int first = own.begin * capacity, count = own.size() * capacity;
    block.each(count, [&](int e) { b.ballots.weights[e] = weights[first + e]; });
    for (int r = 0; r < features.count; ++r) {
      float* result = row(scores, r, classes);
      if (!load_unit(block, features, r, b.feature)) {
        fill(block, result, own, kNaN);
        continue;
      }
      take_dots(block, b.feature, row(slots, first, dim), count, dim, b.ballots);
      cast_votes(block, count, beta, kInfinity, b.ballots);
      sum_by_class(block, own.size(), capacity, b.ballots.votes, result + own.begin);
    }
  }

  float* scores;
  float beta;
};

// Each block takes the features of its own classes, in order.
struct CacheReplace : PlainSlots {
  static constexpr bool kSyncsGrid = false;

  explicit CacheReplace(Arguments& arguments)
      : PlainSlots(arguments),
        slot_ranks(arguments.tensor<float>("slot_ranks", {classes, capacity, 2})),
        ranks(arguments.tensor<float>("ranks", {features.count, 2})),
        labels(arguments.tensor<int64_t>("labels", {features.count})),
        taken(arguments.tensor<int64_t>("taken", {features.count})),
        policy(read_policy(arguments)) {}

  Work work() const { return {smaller(classes, features.count), 4.0 * features.count * dim}; }

  struct Buffers {
    float* feature;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const { return {memory.local<float>(dim)}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const Range own = grid.share(classes);
    for (int r = 0; r < features.count; ++r) {
      const int64_t label = labels[r];
      const bool is_class = 0 <= label && label < classes;
      if (is_class ? !own.contains(int(label)) : !grid.leads()) continue;
      const int slot = is_class ? offer(grid.block, b.feature, r, int(label) * capacity) : -1;
      grid.block.once([&] { taken[r] = slot < 0 ? -1 : slot % capacity; });
    }
  }

  float* slot_ranks;
  const float* ranks;
  const int64_t* labels;
  int64_t* taken;
  Policy policy;

 private:
  template <class Block>
  FASTTA_FN int offer(const Block& block, float* feature, int r, int first) const {
    const Rank rank{ranks[2 * r], ranks[2 * r + 1]};
    if (!math::is_finite(rank.first + rank.second) || !load_unit(block, features, r, feature)) {
      return -1;
    }
    const auto held = [&](int s) { return weights[s] != 0; };
    const auto rank_of = [&](int s) { return Rank{slot_ranks[2 * s], slot_ranks[2 * s + 1]}; };
    const int slot = choose_slot(policy, {first, first + capacity}, held, rank_of, rank).slot;
    if (slot < 0) return -1;

    block.once([&] {
      weights[slot] = 1;
      slot_ranks[2 * slot] = float(rank.first);
      slot_ranks[2 * slot + 1] = float(rank.second);
    });
    block.each(dim, [&](int i) { row(slots, slot, dim)[i] = feature[i]; });
    return slot;
  }
};

}  // namespace fastta
