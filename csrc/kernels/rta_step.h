// RtaCache.step, fused. fastta/methods/rta/mathematics.py is the same in PyTorch.
//
// All blocks score and complete their own classes; the first then mixes the result and admits.
#pragma once

#include "stages/admit.h"
#include "stages/combine.h"
#include "stages/evidence.h"
#include "stages/score.h"

namespace fastta {

struct RtaStep : Stepping {
  static constexpr bool kSyncsGrid = true;

  explicit RtaStep(Arguments& arguments)
      : text(arguments),
        table(arguments, "slots"),
        completion(arguments, table),
        evidence(arguments),
        alpha(arguments.number("alpha")),
        beta(arguments.number("beta")),
        anchor_scale(arguments.flag("anchor") ? text.logit_scale : 0),
        log_mix(logf(arguments.number("mix"))),
        log_rest(log1pf(-arguments.number("mix"))) {
    classes = text.classes, dim = text.dim;
  }

  Work work() const { return {classes, double(classes + table.size()) * dim}; }

  struct Buffers {
    float *plain, *scores, *counts, *cached;  // common, one a class
    float *feature, *cosines, *evidence;
    Ballots ballots;
    TextCompletion::Scratch completion;
  };

  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<float>(classes),
            memory.common<float>(classes),
            memory.common<float>(classes),
            memory.common<float>(classes),
            memory.local<float>(dim),
            memory.local<float>(classes),
            memory.local<float>(classes),
            Ballots::local(memory, memory.share(classes) * table.capacity),
            completion.scratch(memory)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const int64_t start = table.now();
    for (int r = 0; r < features.count; ++r) {
      if (r > 0) grid.sync();
      if (load_unit(grid.block, features, r, b.feature) && load_tuned(grid.block, r, b.cosines)) {
        step(grid, b, start + (update ? r : 0), row(out, r, classes));
      } else {
        skip_invalid(grid, *this, r, table);
      }
    }
  }

  Text text;
  Table table;
  TextCompletion completion;
  Evidence evidence;
  float alpha, beta, anchor_scale, log_mix, log_rest;

 private:
  template <class Block>
  FASTTA_FN bool load_tuned(const Block& block, int r, float* cosines) const {
    if (!tuned.data) return true;
    load_row(block, tuned, r, cosines);
    return block.min(classes, [&](int c) { return int(math::is_finite(cosines[c])); });
  }

  template <class Grid>
  FASTTA_FN void step(const Grid& grid, const Buffers& b, int64_t now, float* result) const {
    const auto& block = grid.block;
    const Range own = grid.share(classes);
    text.project(block, b.feature, own, b.plain);

    // An entry's weight is how far its uncertainty lies below the highest in the cache.
    const double highest = block.max(table.size(), [&](int slot) {
      const double uncertainty = table.rank(slot).first;
      return table.held(slot, now) ? uncertainty : 0.0;
    });
    const double scale = highest > 0 ? 1 / highest : 0;
    poll(block, table, table.slots_of(own), now, b.feature, beta, table.duplicate_similarity,
         b.ballots, [&](int slot) { return float((highest - table.rank(slot).first) * scale); });
    sum_by_class(block, own.size(), table.capacity, b.ballots.votes, b.scores + own.begin);
    sum_by_class(block, own.size(), table.capacity, b.ballots.weights, b.counts + own.begin);
    grid.sync();

    if (!tuned.data) block.each(classes, [&](int c) { b.cosines[c] = b.plain[c]; });
    completion.apply(block, own, b.scores, b.counts, b.completion, [&](int c, float score) {
      b.cached[c] = alpha * score + anchor_scale * b.cosines[c];
    });
    grid.sync();
    if (grid.leads()) conclude(block, b, highest > 0, now, result);
  }

  template <class Block>
  FASTTA_FN void conclude(const Block& block, const Buffers& b, bool has_entries, int64_t now,
                          float* result) const {
    evidence.of(block, b.cosines, classes, b.evidence);
    const double total = classes + block.sum(classes, [&](int c) { return double{b.evidence[c]}; });
    const float share = float(1 / total);
    block.each(classes, [&](int c) { result[c] = math::log((b.evidence[c] + 1) * share); });

    if (has_entries) {
      const Softmax cache =
          Softmax::of(block, b.cached, classes, 1, argmax(block, b.cached, classes));
      const float offset = log_rest - math::log1p(cache.others);
      block.each(classes, [&](int c) {
        result[c] = math::log_add_exp(log_mix + result[c], (b.cached[c] - cache.highest) + offset);
      });
    }

    if (!update) return;
    if (table.rejects(block.max(classes, [&](int c) { return b.plain[c]; }))) {
      return table.count(block, kRejected);
    }
    const Rank rank{classes / total, entropy_below_uniform(block, b.evidence, total)};
    if (!math::is_finite(rank.second)) return table.count(block, kInvalid);  // absurd cosines
    const int label = argmax(block, result, classes);
    table.count(block,
                offer(block, table, Policy::kUncertainty, b.feature, label, rank, now).verdict);
  }

  // H(q) − ln C, from x = C q − 1, which keeps its digits where q is nearly uniform.
  template <class Block>
  FASTTA_FN double entropy_below_uniform(const Block& block, const float* values,
                                         double total) const {
    const double mean = total / classes - 1, scale = classes / total;
    const double sum = block.sum(classes, [&](int c) {
      const float x = larger(float((values[c] - mean) * scale), -0.9999999f);
      return double{(1 + x) * math::log1p(x) - x};
    });
    return -sum / classes;
  }
};

}  // namespace fastta
