// The admissions of a whole block. Classes do not interact, so each is scanned on its own.
#pragma once

#include "stages/admit.h"
#include "stages/block.h"

namespace fastta {

struct Scan {
  static constexpr bool kSyncsGrid = false;

  explicit Scan(Arguments& arguments)
      : features(arguments),
        line(arguments, arguments.text("table"), features),
        labels(arguments.tensor<int>(arguments.text("table") + ".labels", {features.rows})),
        policy(read_policy(arguments)),
        delay(arguments.flag("update_first") ? 0 : 1) {}

  Work work() const { return {features.classes, 8.0 * features.classes * features.rows}; }

  struct Buffers {};
  FASTTA_BOTH Buffers buffers(Memory&) const { return {}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers&) const {
    const Range rows = grid.share(features.rows), classes = grid.share(features.classes);
    grid.block.each_scalar(rows.size(), [&](int i) {
      const int r = rows.begin + i;
      if (labels[r] < 0) record(r, {verdict_of(labels[r]), -1});
    });
    const int64_t start = line.table.now();
    // A warp to a class: threads of one warp would wait for each other's admissions.
    grid.block.each_warp(classes.size(), [&](const auto& warp, int i) {
      warp.once([&] { scan(classes.begin + i, start); });
    });
  }

  FeatureBlock features;
  Timeline line;
  const int* labels;
  Policy policy;
  int delay;  // steps from an admission to its first vote

 private:
  FASTTA_FN void scan(int label, int64_t start) const {
    const Table& table = line.table;
    const Range slots = table.slots_of({label, label + 1});
    for (int slot = slots.begin; slot < slots.end; ++slot) {
      line.holders[slot] = slot;
      line.from[slot] = 0;
      line.until[slot] = !table.held(slot, start) ? 0
                         : features.update        ? expiry(table.positions[slot] - start)
                                                  : features.rows;
    }
    for (int r = 0; r < features.rows; ++r) {
      if (labels[r] == label)
        record(r, features.update ? offer(r, slots) : Admission{kDeclined, -1});
    }
  }

  FASTTA_FN Admission offer(int r, Range slots) const {
    const int size = line.table.size();
    const auto held = [&](int slot) { return r < line.until[line.holders[slot]]; };
    const auto rank_of = [&](int slot) {
      const int e = line.holders[slot];
      return e < size ? line.table.rank(e) : features.rank(e - size);
    };

    for (int slot = slots.begin; slot < slots.end; ++slot) {
      const int e = line.holders[slot];
      const float dot =
          e < size ? row(line.dots, r, size)[e] : row(features.dots, r, features.rows)[e - size];
      if (held(slot) && dot >= line.table.duplicate_similarity) return {kDuplicate, -1};
    }
    return choose_slot(policy, slots, held, rank_of, features.rank(r));
  }

  FASTTA_FN void record(int r, Admission admission) const {
    const int e = line.table.size() + r;
    line.targets[r] = admission.slot;
    line.verdicts[r] = admission.verdict;
    line.from[e] = r + delay;
    line.until[e] = admission.slot < 0 ? 0 : expiry(r);
    if (admission.slot < 0) return;

    int& holder = line.holders[admission.slot];
    line.until[holder] = smaller(line.until[holder], r + delay);
    holder = e;
  }

  // The first step without an entry that was admitted at `step`, within the block.
  FASTTA_FN int expiry(int64_t step) const {
    return int(smaller(step + line.table.max_age + 1, int64_t{features.rows}));
  }
};

}  // namespace fastta
