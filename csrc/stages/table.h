// The slot table that every method shares, and the classes that it is for.
#pragma once

#include "core/arguments.h"
#include "core/kernel.h"

namespace fastta {

// What became of a feature. fastta/methods/cache/slots.py has the same order.
enum Verdict : int { kDeclined, kFilled, kReplaced, kInvalid, kRejected, kDuplicate, kVerdicts };

// The scores for replacement; lower is better.
struct Rank {
  double first, second;
};

struct Text {
  explicit Text(Arguments& arguments)
      : classes(arguments.extent("text", 0)),
        dim(arguments.extent("text", 1)),
        features(arguments.tensor<float>("text", {classes, dim})),
        logit_scale(arguments.number("logit_scale")) {
    require(classes >= 2 && dim >= 1, "text needs two classes and one dimension");
  }

  // The cosines of a unit feature to some of the classes.
  template <class Block>
  FASTTA_FN void project(const Block& block, const float* feature, Range range,
                         float* cosines) const {
    block.each_warp(range.size(), [&](const auto& warp, int i) {
      const float cosine = warp.dot(feature, row(features, range.begin + i, dim), dim);
      warp.once([&] { cosines[range.begin + i] = cosine; });
    });
  }

  int classes, dim;
  const float* features;
  float logit_scale;
};

struct Table {
  static constexpr int64_t kForever = int64_t{1} << 60;

  Table(Arguments& arguments, const std::string& name)
      : classes(arguments.extent("text", 0)),
        capacity(arguments.extent(name + ".features", 1)),
        dim(arguments.extent("text", 1)),
        features(arguments.tensor<float>(name + ".features", {classes, capacity, dim})),
        ranks(arguments.tensor<double>(name + ".ranks", {classes, capacity, 2})),
        positions(arguments.tensor<int64_t>(name + ".positions", {classes, capacity})),
        tally(arguments.tensor<int64_t>(name + ".tally", {kVerdicts})),
        min_similarity(arguments.tensor<float>("min_similarity", {})),
        max_age(arguments.has("max_age") ? arguments.integer("max_age") : kForever),
        duplicate_similarity(arguments.has("duplicate_similarity")
                                 ? arguments.number("duplicate_similarity")
                                 : kInfinity) {
    require(capacity >= 1 && int64_t{classes} * capacity <= 1 << 29, "the table is too large");
  }

  FASTTA_BOTH int size() const { return classes * capacity; }
  FASTTA_FN Range slots_of(Range range) const {
    return {range.begin * capacity, range.end * capacity};
  }

  // The stream position of the next feature. Blocks must read it before their first grid.sync().
  FASTTA_FN int64_t now() const {
    int64_t steps = 0;
    for (int verdict = 0; verdict < kVerdicts; ++verdict) steps += tally[verdict];
    return steps;
  }

  // Expired entries are not cleared, only ignored.
  FASTTA_FN bool held(int slot, int64_t now) const {
    return positions[slot] >= larger(int64_t{0}, now - max_age);
  }

  FASTTA_FN Rank rank(int slot) const { return {ranks[2 * slot], ranks[2 * slot + 1]}; }
  FASTTA_FN bool rejects(float similarity) const { return similarity < *min_similarity; }

  // The team may be unsynced.
  template <class Team>
  FASTTA_FN void store(const Team& team, int slot, const float* feature, Rank rank,
                       int64_t position) const {
    team.sync();  // some threads may still be choosing the slot
    team.unsynced().once([&] {
      ranks[2 * slot] = rank.first;
      ranks[2 * slot + 1] = rank.second;
      positions[slot] = position;
    });
    team.map(dim, row(features, slot, dim), [&](int i) { return feature[i]; });
  }

  // Only the next launch reads the tally, so no thread waits for it.
  template <class Block>
  FASTTA_FN void count(const Block& block, Verdict verdict) const {
    block.unsynced().once([&] { block.add(&tally[verdict], 1); });
  }

  int classes, capacity, dim;
  float* features;
  double* ranks;
  int64_t *positions, *tally;
  const float* min_similarity;  // on the device, so that a captured graph sees it change
  int64_t max_age;
  float duplicate_similarity;
};

// The step for an unusable feature: a row of NaN, and a count in each table.
template <class Grid, class... Tables>
FASTTA_FN void skip_invalid(const Grid& grid, const Stepping& call, int r,
                            const Tables&... tables) {
  grid.sync();
  fill(grid.block.unsynced(), row(call.out, r, call.classes), grid.share(call.classes), kNaN);
  if (call.update && grid.leads()) (tables.count(grid.block, kInvalid), ...);
}

}  // namespace fastta
