// Belief and uncertainty, for fastta/methods/rta/evidence_kernels.py. Each block takes whole
// opinions.
#pragma once

#include "stages/evidence.h"
#include "stages/fusion.h"

namespace fastta {

// The results of both kernels.
struct OpinionTable {
  explicit OpinionTable(Arguments& arguments)
      : count(arguments.extent("belief", 0)),
        classes(arguments.extent("belief", 1)),
        belief(arguments.tensor<float>("belief", {count, classes})),
        uncertainty(arguments.tensor<float>("uncertainty", {count})) {
    require(classes >= 2, "an opinion needs two classes or more");
  }

  // Divides row `r` of the belief, and the mass that is left `unassigned`, by their `total`.
  template <class Block>
  FASTTA_FN void normalise(const Block& block, int r, float unassigned, float total) const {
    float* masses = row(belief, r, classes);
    const float share = 1 / total;
    block.each(classes, [&](int c) { masses[c] *= share; });
    block.once([&] { uncertainty[r] = unassigned / total; });
  }

  int count, classes;
  float *belief, *uncertainty;
};

struct Opinions {
  static constexpr bool kSyncsGrid = false;

  explicit Opinions(Arguments& arguments)
      : evidence(arguments),
        out(arguments),
        cosines(arguments.tensor<const float>("cosines", {out.count, out.classes})) {}

  Work work() const { return {out.count, Evidence::kCost * out.count * out.classes}; }

  struct Buffers {};
  FASTTA_BOTH Buffers buffers(Memory&) const { return {}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers&) const {
    const int classes = out.classes;
    const Range own = grid.share(out.count);
    for (int r = own.begin; r < own.end; ++r) {
      float* masses = row(out.belief, r, classes);
      const float total = evidence.total_of(grid.block, row(cosines, r, classes), classes, masses);
      out.normalise(grid.block, r, classes, total);
    }
  }

  Evidence evidence;
  OpinionTable out;
  const float* cosines;
};

struct FuseOpinions {
  static constexpr bool kSyncsGrid = false;

  explicit FuseOpinions(Arguments& arguments)
      : out(arguments),
        fusion(arguments, arguments.extent("evidence", 1), out.classes),
        evidence(
            arguments.tensor<const float>("evidence", {out.count, fusion.views, out.classes})) {}

  Work work() const { return {out.count, 8.0 * out.count * fusion.views * out.classes}; }

  struct Buffers {
    double* sums;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const { return {memory.local<double>(out.classes)}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const Range own = grid.share(out.count);
    for (int r = own.begin; r < own.end; ++r) {
      const float* views = row(evidence, r, int64_t{fusion.views} * out.classes);
      float* masses = row(out.belief, r, out.classes);
      const float unassigned = fusion.rule == Fusion::kAverage
                                   ? average(grid.block, views, masses)
                                   : combine(grid.block, views, b.sums, masses);
      const float assigned = grid.block.sum(out.classes, [&](int c) { return masses[c]; });
      out.normalise(grid.block, r, unassigned, unassigned + assigned);
    }
  }

  OpinionTable out;
  Fusion fusion;
  const float* evidence;

 private:
  // Each fills `masses` with a multiple of the fused evidence, and returns that multiple of C.
  template <class Block>
  FASTTA_FN float average(const Block& block, const float* views, float* masses) const {
    block.each_sum(
        out.classes, fusion.views, [&](int c, int v) { return row(views, v, out.classes)[c]; },
        [&](int c, float sum) { masses[c] = sum; });
    return float(fusion.views) * out.classes;
  }

  template <class Block>
  FASTTA_FN float combine(const Block& block, const float* views, double* sums,
                          float* masses) const {
    const int classes = out.classes;
    block.each_sum(
        classes, fusion.views,
        [&](int c, int v) { return double{fusion.dempster_term(row(views, v, classes)[c])}; },
        [&](int c, double sum) { sums[c] = sum; });
    const double highest = block.max(classes, [&](int c) { return sums[c]; });
    block.each(classes, [&](int c) {
      masses[c] = -math::exp(float(sums[c] - highest)) * math::expm1(-float(sums[c]));
    });
    return math::exp(-float(highest));
  }
};

}  // namespace fastta
