// The ROSE paper's class graph, kept up to date as in fastta/methods/rose/class_graph.py.
//
// S, A = W Wᵀ S and A Aᵀ are fp64, so that updating them by differences does not drift.
#pragma once

#include "stages/table.h"

namespace fastta {

struct Graph {
  struct Scratch {
    double *reach, *cross;           // common, one a class
    double *weights, *sum, *change;  // local
  };

  Graph(Arguments& arguments, const Text& text) {
    if (!arguments.has("graph.sums")) return;
    const int classes = text.classes;
    sums = arguments.tensor<double>("graph.sums", {classes, text.dim});
    spread = arguments.tensor<double>("graph.spread", {classes, text.dim});
    gram = arguments.tensor<double>("graph.gram", {classes, classes});
    mixing = arguments.tensor<float>("graph.mixing", {classes, classes});
  }

  FASTTA_BOTH bool exists() const { return sums != nullptr; }

  FASTTA_BOTH Scratch scratch(Memory& memory, const Table& table) const {
    if (!exists()) return {};
    return {memory.common<double>(table.classes), memory.common<double>(table.classes),
            memory.local<double>(table.capacity), memory.local<double>(table.dim),
            memory.local<double>(table.dim)};
  }

  // Catches up with the class of the entry from stream position `position`, if the table has one,
  // taking that class as it stands at `now`. The table must be at rest since a grid.sync().
  template <class Grid>
  FASTTA_FN void follow(const Grid& grid, const Text& text, const Table& table, int64_t position,
                        int64_t now, Scratch scratch) const {
    const int slot = grid.block.min(
        table.size(), [&](int s) { return table.positions[s] == position ? s : kNoIndex; });
    if (slot == kNoIndex) return;

    const int label = slot / table.capacity;
    const Range own = grid.share(table.classes);
    find_change(grid.block, table, label, now, scratch);
    update_spread(grid.block, text, own, label, scratch);
    grid.sync();
    update_gram(grid.block, table.classes, own, scratch);
    if (own.contains(label)) {
      grid.block.each(table.dim, [&](int k) { row(sums, label, table.dim)[k] = scratch.sum[k]; });
    }
  }

  // Calls emit(c, (Ĝ signal)_c) for a block's own classes.
  template <class Block, class Emit>
  FASTTA_FN void mix(const Block& block, int classes, Range own, const float* signal,
                     Emit emit) const {
    block.each_warp(own.size(), [&](const auto& warp, int i) {
      const float mixed = warp.dot(row(mixing, own.begin + i, classes), signal, classes);
      warp.once([&] { emit(own.begin + i, mixed); });
    });
  }

  double *sums = nullptr, *spread = nullptr, *gram = nullptr;
  float* mixing = nullptr;

 private:
  template <class Block>
  FASTTA_FN void find_change(const Block& block, const Table& table, int label, int64_t now,
                             Scratch scratch) const {
    const int first = label * table.capacity;
    block.each_scalar(table.capacity, [&](int j) {
      const Rank rank = table.rank(first + j);
      const double ratio = larger(1 - rank.second, 0.0) / larger(rank.first, 1e-6);
      scratch.weights[j] = table.held(first + j, now) ? sqrt(sqrt(ratio)) : 0;
    });
    block.each_scalar(table.dim, [&](int k) {
      double sum = 0;
      for (int j = 0; j < table.capacity; ++j) {
        sum += scratch.weights[j] * row(table.features, first + j, table.dim)[k];
      }
      scratch.sum[k] = sum;
      scratch.change[k] = sum - row(sums, label, table.dim)[k];
    });
  }

  // A += t Δᵀ with t = W W_label. Then A Aᵀ gains t vᵀ + v tᵀ, with v = A Δ + |Δ|² t / 2.
  template <class Block>
  FASTTA_FN void update_spread(const Block& block, const Text& text, Range own, int label,
                               Scratch scratch) const {
    const int dim = text.dim;
    const double* change = scratch.change;
    const float* changed = row(text.features, label, dim);
    const double square = block.sum(dim, [&](int k) { return change[k] * change[k]; });

    block.each_warp(own.size(), [&](const auto& warp, int i) {
      const int c = own.begin + i;
      const float* feature = row(text.features, c, dim);
      double* a = row(spread, c, dim);
      const double reach = warp.sum(dim, [&](int k) { return double{feature[k]} * changed[k]; });
      const double along = warp.sum(dim, [&](int k) { return a[k] * change[k]; });
      warp.map(dim, a, [&](int k) { return a[k] + reach * change[k]; });
      warp.once([&] {
        scratch.reach[c] = reach;
        scratch.cross[c] = along + square / 2 * reach;
      });
    });
  }

  template <class Block>
  FASTTA_FN void update_gram(const Block& block, int classes, Range own, Scratch scratch) const {
    block.each_warp(own.size(), [&](const auto& warp, int i) {
      const int c = own.begin + i;
      const double reach = scratch.reach[c], cross = scratch.cross[c];
      double* g = row(gram, c, classes);
      float* m = row(mixing, c, classes);
      warp.map(classes, g,
               [&](int k) { return g[k] + (reach * scratch.cross[k] + cross * scratch.reach[k]); });

      const double highest = warp.max(classes, [&](int k) { return g[k]; });
      warp.map(classes, m, [&](int k) { return math::exp(float(g[k] - highest)); });
      const float scale = 1 / warp.sum(classes, [&](int k) { return m[k]; });
      warp.map(classes, m, [&](int k) { return m[k] * scale; });
    });
  }
};

}  // namespace fastta
