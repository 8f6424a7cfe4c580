// RoseCache.step, fused. fastta/methods/rose/mathematics.py is the same in PyTorch.
//
// Each block owns a run of classes: their text, slots and logits. The default needs one grid
// barrier a step, after which the first block admits while the others combine.
#pragma once

#include "stages/admit.h"
#include "stages/combine.h"
#include "stages/graph.h"
#include "stages/score.h"

namespace fastta {

// The graph is a template parameter so that, on CUDA, the default does not pay for its registers.
template <bool kHasGraph>
struct RoseStepWith : Stepping {
  static constexpr bool kSyncsGrid = true;

  explicit RoseStepWith(Arguments& arguments)
      : text(arguments),
        table(arguments, "slots"),
        noise(arguments, text),
        completion(arguments, table),
        graph(arguments, text),
        noise_dots(
            arguments.tensor<float>("noise_dots", {noise.count, table.classes, table.capacity})),
        policy(read_policy(arguments)),
        alpha(arguments.number("alpha")),
        beta(arguments.number("beta")),
        eta(arguments.number("eta")),
        update_first(arguments.flag("update_first")) {
    classes = text.classes, dim = text.dim;
    require(graph.exists() == kHasGraph, "this kernel is for the other completion");
  }

  Work work() const { return {classes, double(classes + table.size()) * dim}; }

  struct Buffers {
    float *cosines, *scores, *consensus, *counts, *signal;  // common, one a class
    float *feature, *changes, *noisy_votes, *refined;
    Probe probe;
    Ballots ballots;
    TextCompletion::Scratch completion;
    Graph::Scratch graph;
  };

  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    const int slots = memory.share(classes) * table.capacity;
    return {memory.common<float>(classes),    memory.common<float>(classes),
            memory.common<float>(classes),    memory.common<float>(classes),
            memory.common<float>(classes),    memory.local<float>(dim),
            memory.local<float>(noise.count), memory.local<float>(slots),
            memory.local<float>(classes),     noise.probe(memory),
            Ballots::local(memory, slots),    completion.scratch(memory),
            graph.scratch(memory, table)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const int64_t start = table.now();
    for (int r = 0; r < features.count; ++r) {
      if (r > 0) grid.sync();
      const int64_t now = start + (update ? r : 0);
      if (load_unit(grid.block, features, r, b.feature)) {
        step(grid, b, now, row(out, r, classes));
      } else {
        skip_invalid(grid, *this, r, table);
      }
      if (kHasGraph && update) follow_step(grid, b, now);
    }
  }

  Text text;
  Table table;
  Noise noise;
  TextCompletion completion;
  Graph graph;
  float* noise_dots;  // ε·F, (noise, slots)
  Policy policy;
  float alpha, beta, eta;
  bool update_first;

 private:
  template <class Grid>
  FASTTA_FN void step(const Grid& grid, const Buffers& b, int64_t now, float* logits) const {
    const auto& block = grid.block;
    const bool admits_last = update && !update_first;
    const Range own = admits_last ? grid.share_sparing_leader(classes) : grid.share(classes);
    noise.measure(block.unsynced(), b.feature, b.probe);
    text.project(block.unsynced(), b.feature, own, b.cosines);

    if (update && update_first) {
      grid.sync();
      admit(block, b, own, now);
      block.sync();
    }
    score(block, b, own, now);
    grid.sync();
    if (kHasGraph && update && update_first) graph.follow(grid, text, table, now, now, b.graph);
    if (own.size() > 0) combine(block, b, own, logits);
    if (admits_last && grid.leads()) admit(block, b, {0, classes}, now);
  }

  // Ends without a barrier.
  template <class Block>
  FASTTA_FN void score(const Block& block, const Buffers& b, Range own, int64_t now) const {
    const Range slots = table.slots_of(own);
    const int first = own.begin, capacity = table.capacity;
    const float too_close = update_first ? kInfinity : table.duplicate_similarity;
    poll(block, table, slots, now, b.feature, beta, too_close, b.ballots, EqualWeights{});
    cast_noisy_votes(block, slots.size(), beta, noise, b.probe.scales,
                     noise.count ? noise_dots + slots.begin : nullptr, table.size(), b.ballots,
                     b.noisy_votes);

    const auto unsynced = block.unsynced();
    sum_by_class(unsynced, own.size(), capacity, b.ballots.votes, b.scores + first);
    sum_by_class(unsynced, own.size(), capacity, b.noisy_votes, b.consensus + first);
    sum_by_class(unsynced, own.size(), capacity, b.ballots.weights, b.counts + first);
    if (!kHasGraph) return;
    unsynced.each_sum(
        own.size(), capacity,
        [&](int c, int j) {
          return b.ballots.weights[c * capacity + j] * b.ballots.dots[c * capacity + j];
        },
        [&](int c, float total) { b.signal[first + c] = b.cosines[first + c] + total; });
  }

  template <class Block>
  FASTTA_FN void combine(const Block& block, const Buffers& b, Range own, float* logits) const {
    const auto emit = [&](int c, float score) {
      logits[c] = text.logit_scale * b.cosines[c] + alpha * score;
    };
    refine(block, classes, beta * eta, b.scores, b.consensus, b.refined);
    if (kHasGraph) {
      graph.mix(block.unsynced(), classes, own, b.signal,
                [&](int c, float mixed) { emit(c, b.refined[c] + mixed); });
    } else {
      completion.apply(block, own, b.refined, b.counts, b.completion, emit);
    }
  }

  // Acts only if the label is among `own`. Ends without a barrier.
  template <class Block>
  FASTTA_FN void admit(const Block& block, const Buffers& b, Range own, int64_t now) const {
    const int label = block.argmax(b.cosines, classes);
    if (!own.contains(label)) return;
    if (table.rejects(b.cosines[label])) return table.count(block, kRejected);

    const Rank rank =
        rank_by_stability(block, text, noise, b.cosines, label, b.probe.scales, b.changes);
    const Admission admission = offer(block.unsynced(), table, policy, b.feature, label, rank, now);
    if (admission.slot >= 0) {
      block.unsynced().each_scalar(noise.count, [&](int i) {
        row(noise_dots, i, table.size())[admission.slot] = b.probe.dots[i];
      });
    }
    table.count(block, admission.verdict);
  }

  // Brings the graph past this step's admission, unless that came first, and past its expiry.
  template <class Grid>
  FASTTA_FN void follow_step(const Grid& grid, const Buffers& b, int64_t now) const {
#pragma unroll 1
    for (int is_expiry = update_first; is_expiry < 2; ++is_expiry) {
      const int64_t position = is_expiry ? now - table.max_age : now;
      if (position < 0) continue;
      grid.sync();
      graph.follow(grid, text, table, position, now + 1, b.graph);
    }
  }
};

using RoseStep = RoseStepWith<false>;
using RoseGraphStep = RoseStepWith<true>;

}  // namespace fastta
