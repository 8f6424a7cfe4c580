// A block of features whose steps are taken at once. fastta/methods/cache/blocks.py runs the
// kernels.
//
// Its entries are numbered together: first the table's slots, then the block's own rows.
#pragma once

#include "stages/score.h"

namespace fastta {

struct FeatureBlock {
  explicit FeatureBlock(Arguments& arguments)
      : rows(arguments.extent("block.features", 0)),
        classes(arguments.extent("text", 0)),
        dim(arguments.extent("text", 1)),
        features(arguments.tensor<float>("block.features", {rows, dim})),
        cosines(arguments.tensor<float>("block.cosines", {rows, classes})),
        dots(arguments.tensor<float>("block.dots", {rows, rows})),
        ranks(arguments.tensor<double>("block.ranks", {rows, 2})),
        update(arguments.flag("update")) {}

  // An unusable feature arrives as a row of NaN.
  FASTTA_FN bool is_valid(int r) const { return math::is_finite(*row(features, r, dim)); }
  FASTTA_FN Rank rank(int r) const { return {ranks[2 * r], ranks[2 * r + 1]}; }
  FASTTA_FN void set_rank(int r, Rank rank) const {
    ranks[2 * r] = rank.first;
    ranks[2 * r + 1] = rank.second;
  }

  int rows, classes, dim;
  const float *features, *cosines, *dots;
  double* ranks;
  bool update;
};

// A row's label is its class, or else this code for a verdict that needs no scan.
FASTTA_FN int label_for(Verdict verdict) { return -1 - verdict; }
FASTTA_FN Verdict verdict_of(int label) { return Verdict(-1 - label); }

template <class Block>
FASTTA_FN int label_row(const Block& block, const float* feature, const float* cosines,
                        const Table& table) {
  if (!math::is_finite(*feature)) return label_for(kInvalid);
  const int label = block.argmax(cosines, table.classes);
  return table.rejects(cosines[label]) ? label_for(kRejected) : label;
}

template <class Block>
FASTTA_FN int label_row(const Block& block, const FeatureBlock& features, const Table& table,
                        int r) {
  return label_row(block, row(features.features, r, features.dim),
                   row(features.cosines, r, features.classes), table);
}

// What the scan finds out about one table over the block.
struct Timeline {
  Timeline(Arguments& arguments, const std::string& name, const FeatureBlock& features)
      : table(arguments, name),
        rows(features.rows),
        dots(arguments.tensor<float>(name + ".dots", {rows, table.classes, table.capacity})),
        holders(arguments.tensor<int>(name + ".holders", {table.size()})),
        from(arguments.tensor<int>(name + ".live", {2, entries()})),
        until(from + entries()),
        targets(arguments.tensor<int>(name + ".targets", {rows})),
        verdicts(arguments.tensor<int>(name + ".verdicts", {rows})) {}

  FASTTA_BOTH int entries() const { return table.size() + rows; }

  // The votes of all entries on row r. Those that are not live at that step have weight 0.
  template <class Block>
  FASTTA_FN void poll(const Block& block, const FeatureBlock& features, int r, float beta,
                      float too_close, Ballots ballots) const {
    const auto gather = [&](int first, int count, const float* source) {
      block.each(count, [&](int i) {
        const int e = first + i;
        const bool is_live = (from[e] <= r) & (r < until[e]);
        const float dot = source[i];
        ballots.weights[e] = is_live ? 1 : 0;
        ballots.dots[e] = is_live ? dot : 0;
      });
    };
    gather(0, table.size(), row(dots, r, table.size()));
    gather(table.size(), rows, row(features.dots, r, rows));
    cast_votes(block, entries(), beta, too_close, ballots);
  }

  // Sums a value of each entry by class, after moving those of live rows into their slots.
  template <class Block>
  FASTTA_FN void sum_by_class(const Block& block, const float* weights, float* by_entry,
                              float* totals) const {
    block.each_scalar(rows, [&](int r) {
      const int e = table.size() + r;
      if (weights[e] != 0) by_entry[targets[r]] = by_entry[e];
    });
    fastta::sum_by_class(block, table.classes, table.capacity, by_entry, totals);
  }

  // Writes the rows that end the block in a slot to the table, calling on_store(warp, r, slot).
  template <class Grid, class OnStore>
  FASTTA_FN void commit(const Grid& grid, const FeatureBlock& features, OnStore on_store) const {
    const int64_t start = table.now();
    const Range own = grid.share(rows);
    grid.block.each_warp(own.size(), [&](const auto& warp, int i) {
      const int r = own.begin + i, slot = targets[r];
      if (slot < 0 || holders[slot] != table.size() + r) return;
      table.store(warp, slot, row(features.features, r, table.dim), features.rank(r), start + r);
      on_store(warp, r, slot);
    });
    grid.sync();
    if (!grid.leads()) return;
    grid.block.each_scalar(rows, [&](int r) { grid.block.add(&table.tally[verdicts[r]], 1); });
  }

  Table table;
  int rows;
  const float* dots;  // of each row with each slot, as the table stood before the block
  int* holders;       // for each slot, the entry in it
  int *from, *until;  // for each entry, the steps over which it votes
  int* targets;       // for each row, the slot that it took, or -1
  int* verdicts;
};

}  // namespace fastta
