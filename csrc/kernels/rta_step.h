// RtaCache.step, fused. fastta/methods/rta/mathematics.py is the same in PyTorch.
//
// Blocks score and complete their own classes. The first weighs the evidence meanwhile, then mixes
// the two and admits.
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
    load_row(block.unsynced(), tuned, r, cosines);
    return block.min(classes, [&](int c) { return int(math::is_finite(cosines[c])); });
  }

  template <class Grid>
  FASTTA_FN void step(const Grid& grid, const Buffers& b, int64_t now, float* result) const {
    const auto& block = grid.block;
    const Range own = grid.share_sparing_leader(classes);
    text.project(block.unsynced(), b.feature, own, b.plain);

    // An entry's weight is how far its uncertainty lies below the highest in the cache.
    const double highest = block.bulk().max(table.size(), [&](int slot) {
      const double uncertainty = table.rank(slot).first;
      return table.held(slot, now) ? uncertainty : 0.0;
    });
    const double scale = highest > 0 ? 1 / highest : 0;
    poll(block, table, table.slots_of(own), now, b.feature, beta, table.duplicate_similarity,
         b.ballots, [&](int slot) { return float((highest - table.rank(slot).first) * scale); });
    const auto unsynced = block.unsynced();
    sum_by_class(unsynced, own.size(), table.capacity, b.ballots.votes, b.scores + own.begin);
    sum_by_class(unsynced, own.size(), table.capacity, b.ballots.weights, b.counts + own.begin);
    grid.sync();

    // Without links there is too little to complete to be worth sharing, and a second barrier.
    const bool is_shared = completion.links != nullptr;
    const Range completed = is_shared ? own : Range{0, grid.leads() ? classes : 0};
    const float* cosines = tuned.data ? b.cosines : b.plain;
    if (completed.size() > 0) {
      completion.apply(block, completed, b.scores, b.counts, b.completion, [&](int c, float score) {
        b.cached[c] = alpha * score + anchor_scale * cosines[c];
      });
    }
    const Standing standing = grid.leads() ? weigh(block, b, cosines, result) : Standing{};
    if (is_shared) grid.sync();
    if (!grid.leads()) return;

    if (highest > 0) mix_in_cache(block, b.cached, result);
    if (update) table.count(block, admit(block, b.feature, standing, result, now));
  }

  // How a feature stands for admission, apart from its label.
  struct Standing {
    bool is_rejected;
    Rank rank;
  };

  // Fills `result` with the log-probabilities that the evidence alone gives.
  template <class Block>
  FASTTA_FN Standing weigh(const Block& block, const Buffers& b, const float* cosines,
                           float* result) const {
    evidence.of(block, cosines, classes, b.evidence);
    const double total = classes + block.sum(classes, [&](int c) { return double{b.evidence[c]}; });
    const float share = float(1 / total);
    block.unsynced().each(classes,
                          [&](int c) { result[c] = math::log((b.evidence[c] + 1) * share); });

    if (!update) return {};
    if (table.rejects(block.max(classes, [&](int c) { return b.plain[c]; }))) return {true, {}};
    return {false, {classes / total, entropy_below_uniform(block, b.evidence, total)}};
  }

  template <class Block>
  FASTTA_FN void mix_in_cache(const Block& block, const float* cached, float* result) const {
    const Softmax cache = Softmax::of(block, cached, classes, 1, block.argmax(cached, classes));
    const float offset = log_rest - math::log1p(cache.others);
    block.unsynced().each(classes, [&](int c) {
      result[c] = math::log_add_exp(log_mix + result[c], (cached[c] - cache.highest) + offset);
    });
  }

  template <class Block>
  FASTTA_FN Verdict admit(const Block& block, const float* feature, Standing standing,
                          const float* result, int64_t now) const {
    if (standing.is_rejected) return kRejected;
    if (!math::is_finite(standing.rank.second)) return kInvalid;  // absurd cosines
    const int label = block.argmax(result, classes);
    return offer(block.unsynced(), table, Policy::kUncertainty, feature, label, standing.rank, now)
        .verdict;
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
