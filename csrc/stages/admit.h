// Admit: whether a feature earns a slot, and which.
#pragma once

#include "stages/table.h"

namespace fastta {

// fastta/methods/cache/slots.py describes each.
enum class Policy { kDual, kEntropy, kUncertainty };

inline Policy read_policy(Arguments& arguments) {
  return arguments.choice<Policy>("policy", {"dual", "entropy", "uncertainty"});
}

struct Admission {
  Verdict verdict;
  int slot;  // -1 unless admitted
};

// Over the slots j of one class: the first empty one, or else the one that `policy` gives up.
template <class Held, class RankOf>
FASTTA_FN Admission choose_slot(Policy policy, Range slots, Held held, RankOf rank_of, Rank rank) {
  for (int slot = slots.begin; slot < slots.end; ++slot) {
    if (!held(slot)) return {kFilled, slot};
  }

  const auto badness = [&](Rank r) { return r.first + (policy == Policy::kDual ? r.second : 0); };
  int victim = slots.begin;
  Rank worst = rank_of(victim);
  double highest_second = worst.second;
  for (int slot = slots.begin + 1; slot < slots.end; ++slot) {
    const Rank other = rank_of(slot);
    if (badness(other) > badness(worst)) victim = slot, worst = other;
    highest_second = larger(highest_second, other.second);
  }

  const double bar = policy == Policy::kDual ? worst.second : highest_second;
  const bool wins = rank.first < worst.first && (policy == Policy::kEntropy || rank.second < bar);
  return wins ? Admission{kReplaced, victim} : Admission{kDeclined, -1};
}

// Stores the feature under `label` if it earns a slot. No other block may be reading that class.
// The block may be unsynced.
template <class Block>
FASTTA_FN Admission offer(const Block& block, const Table& table, Policy policy,
                          const float* feature, int label, Rank rank, int64_t now) {
  const Range slots = table.slots_of({label, label + 1});
  const auto held = [&](int slot) { return table.held(slot, now); };

  if (table.duplicate_similarity < kInfinity) {
    for (int slot = slots.begin; slot < slots.end; ++slot) {
      if (held(slot) && block.dot(feature, row(table.features, slot, table.dim), table.dim) >=
                            table.duplicate_similarity) {
        return {kDuplicate, -1};
      }
    }
  }

  const Admission admission =
      choose_slot(policy, slots, held, [&](int slot) { return table.rank(slot); }, rank);
  if (admission.slot >= 0) table.store(block, admission.slot, feature, rank, now);
  return admission;
}

}  // namespace fastta
