// GaussianCache between two refits. fastta/methods/gaussian/mathematics.py is the same in PyTorch,
// and has the refit, which is all large products and solves.
//
// A "joined" row is a unit feature followed by its unit aux feature, if there is one.
#pragma once

#include "stages/admit.h"
#include "stages/block.h"
#include "stages/trend.h"

namespace fastta {

// What the trend made of one row, beside its forecast.
struct Outlook {
  float belief;
  bool is_learned;  // the row was admitted, and shows a new scene
};

FASTTA_FN bool is_admitted(Verdict verdict) { return verdict == kFilled || verdict == kReplaced; }

// The parts of a step that come after the head's logits.
struct Intake {
  explicit Intake(Arguments& arguments)
      : table(arguments, "slots"),
        trend(arguments),
        length(arguments.extent("pending", 0)),
        width(arguments.extent("pending", 1)),
        logit_scale(arguments.number("logit_scale")),
        sharpness(arguments.number("settings.vote_sharpness")),
        pending(arguments.tensor<float>("pending", {length, width})),
        added(arguments.tensor<float>("added", {length, table.classes})),
        anchor(arguments.tensor<float>("trend.anchor", {table.dim})),
        bias(arguments.tensor<float>("head.bias", {table.classes})),
        novelty(arguments.tensor<float>("head.novelty", {table.classes})),
        inverse_temperature(arguments.tensor<float>("head.cooling", {})),
        follow(arguments.tensor<float>("head.follow", {})),
        same_scene(arguments.tensor<float>("head.same_scene", {})) {
    require(length >= 1 && width >= table.dim, "pending needs a row as wide as a feature");
  }

  // Admits all but duplicates. No other block may be reading the class `label`.
  template <class Block>
  FASTTA_FN Verdict admit(const Block& block, const float* feature, int label, int64_t now) const {
    const Rank newest_is_best{-double(now), 0};
    return offer(block, table, Policy::kEntropy, feature, label, newest_is_best, now).verdict;
  }

  // Fills `votes` with what the trend would learn from a row, and returns their sum.
  template <class Team>
  FASTTA_FN float vote(const Team& team, const float* cosines, float* votes) const {
    team.unsynced().map(table.classes, votes,
                        [&](int c) { return sharpness * (logit_scale * cosines[c] + bias[c]); });
    return trend.vote(team, votes);
  }

  // Keeps the trend, and the latest row that it has learned from.
  template <class Block>
  FASTTA_FN void save(const Block& block, const Trend::State& state, const float* joined) const {
    trend.save(block, state);
    block.unsynced().map(table.dim, anchor, [&](int i) { return joined[i]; });
  }

  // Completes the head's logits, and keeps a learned row for the refit. Rows may come in any order.
  template <class Team>
  FASTTA_FN void finish(const Team& team, const float* joined, const float* cosines,
                        const float* forecast, Outlook outlook, int64_t now, float* logits) const {
    const int classes = table.classes;
    const Pair sums = team.sum_pairs(
        classes, [&](int c) { return Pair{forecast[c] * novelty[c], forecast[c] * forecast[c]}; });
    const float doubt = smaller(larger(sums.first / classes, 0.0f), 1.0f);
    const auto unsynced = team.unsynced();
    if (doubt > 0) {
      unsynced.map(classes, logits, [&](int c) {
        return logits[c] + doubt * (logit_scale * cosines[c] - logits[c]);
      });
    }
    trend.add_prior(team, forecast, sums.second, *follow * outlook.belief, logits);
    if (!outlook.is_learned) return;

    const float scale = logit_scale * (*inverse_temperature * (1 - doubt) + doubt);
    unsynced.map(width, row(pending, now % length, width), [&](int i) { return joined[i]; });
    unsynced.map(classes, row(added, now % length, classes),
                 [&](int c) { return logits[c] - scale * cosines[c]; });
  }

  Table table;
  Trend trend;
  int length, width;
  float logit_scale, sharpness;
  float *pending, *added, *anchor;
  const float *bias, *novelty, *inverse_temperature, *follow, *same_scene;
};

struct GaussianStep : Stepping {
  static constexpr bool kSyncsGrid = true;

  explicit GaussianStep(Arguments& arguments)
      : text(arguments),
        intake(arguments),
        directions(arguments.tensor<float>("head.directions", {text.classes, intake.width})),
        offsets(arguments.tensor<float>("head.offsets", {text.classes})) {
    classes = text.classes, dim = text.dim, aux_dim = intake.width - text.dim;
  }

  Work work() const { return {classes, 1.0 * classes * (dim + intake.width)}; }

  struct Buffers {
    float *cosines, *forecast, *joined;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<float>(classes), memory.local<float>(classes),
            memory.local<float>(intake.width)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const int64_t start = intake.table.now();
    for (int r = 0; r < features.count; ++r) {
      if (r > 0) grid.sync();
      if (load_unit(grid.block, features, r, b.joined) &&
          (aux_dim == 0 || load_unit(grid.block, aux, r, b.joined + dim))) {
        step(grid, b, start + r, row(out, r, classes));
      } else {
        skip_invalid(grid, *this, r, intake.table);
      }
    }
  }

  Text text;
  Intake intake;
  const float *directions, *offsets;

 private:
  template <class Grid>
  FASTTA_FN void step(const Grid& grid, const Buffers& b, int64_t now, float* logits) const {
    const auto& block = grid.block;
    const Range own = grid.share(classes);
    const int width = intake.width;
    const float scale = text.logit_scale * *intake.inverse_temperature;
    text.project(block.unsynced(), b.joined, own, b.cosines);
    block.unsynced().each_warp(own.size(), [&](const auto& warp, int i) {
      const int c = own.begin + i;
      const float learned = warp.dot(b.joined, row(directions, c, width), width) + offsets[c];
      warp.once([&] { logits[c] = learned + scale * b.cosines[c]; });
    });
    grid.sync();

    // Always the same block, so that the trend stays in one processor's cache.
    if (!grid.leads()) return;
    Verdict verdict = kDeclined;
    if (update) {
      const int label = block.argmax(b.cosines, classes);
      const bool rejected = intake.table.rejects(b.cosines[label]);
      verdict = rejected ? kRejected : intake.admit(block.unsynced(), b.joined, label, now);
      intake.table.count(block, verdict);
    }
    const Outlook outlook = follow_trend(block, b, verdict);
    intake.finish(block, b.joined, b.cosines, b.forecast, outlook, now, logits);
  }

  template <class Block>
  FASTTA_FN Outlook follow_trend(const Block& block, const Buffers& b, Verdict verdict) const {
    const Trend& trend = intake.trend;
    Trend::State state = trend.open();
    const Outlook outlook{
        trend.belief(state),
        is_admitted(verdict) && block.dot(b.joined, intake.anchor, dim) < *intake.same_scene};
    if (outlook.is_learned) {
      const float total = intake.vote(block, b.cosines, b.forecast);
      trend.observe(block, state, b.forecast, total, b.forecast);
      intake.save(block, state, b.joined);
    } else {
      trend.predict(block, state, b.forecast);
    }
    return outlook;
  }
};

// The rest of the steps of a block of joined rows, whose head's logits torch's products have given.
//
// Only the trend has to see the rows one after another. All else is done before or after it, with
// a warp for each row.
struct GaussianAdmitRows {
  static constexpr bool kSyncsGrid = true;
  static constexpr int kTile = 8;  // rows whose votes the trend fetches at once

  explicit GaussianAdmitRows(Arguments& arguments)
      : intake(arguments),
        rows(arguments.extent("block.joined", 0)),
        joined(arguments.tensor<float>("block.joined", {rows, intake.width})),
        cosines(arguments.tensor<float>("block.cosines", {rows, intake.table.classes})),
        logits(arguments.tensor<float>("block.logits", {rows, intake.table.classes})) {
    require(rows <= intake.length, "the block is longer than pending");
  }

  Work work() const { return {rows, 4.0 * rows * (intake.table.classes + intake.table.dim)}; }

  // What is known of a row before the trend comes to it.
  struct Facts {
    Verdict verdict;
    float total;     // of its votes
    float likeness;  // to the row before it, which is usually the anchor
  };

  struct Buffers {
    int* labels;  // common, one a row
    Facts* facts;
    Outlook* outlooks;
    float* shares;              // common, (rows, classes): a row's votes, and later its forecast
    float *slow, *fast, *tile;  // local
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    const int64_t classes = intake.table.classes;
    return {memory.common<int>(rows),
            memory.common<Facts>(rows),
            memory.common<Outlook>(rows),
            memory.common<float>(rows * classes),
            memory.local<float>(classes),
            memory.local<float>(classes),
            memory.local<float>(kTile * classes)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const int64_t start = intake.table.now();
    const int classes = intake.table.classes;
    const Range own = grid.share(rows);
    const auto unsynced = grid.block.unsynced();

    unsynced.each_warp(own.size(),
                       [&](const auto& warp, int i) { assess(warp, b, own.begin + i); });
    grid.sync();
    admit(grid, b, start);
    grid.sync();
    if (grid.leads() && rows > 0) follow_trend(grid.block, b);
    grid.sync();
    unsynced.each_warp(own.size(), [&](const auto& warp, int i) {
      const int r = own.begin + i;
      intake.finish(warp, joined_at(r), row(cosines, r, classes), row(b.shares, r, classes),
                    b.outlooks[r], start + r, row(logits, r, classes));
    });
  }

  Intake intake;
  int rows;
  const float *joined, *cosines;
  float* logits;

 private:
  FASTTA_FN const float* joined_at(int r) const { return row(joined, r, intake.width); }

  template <class Warp>
  FASTTA_FN void assess(const Warp& warp, const Buffers& b, int r) const {
    const Table& table = intake.table;
    const float* own_cosines = row(cosines, r, table.classes);
    const int label = label_row(warp, joined_at(r), own_cosines, table);
    Facts facts{};
    if (label >= 0) {
      facts.total = intake.vote(warp, own_cosines, row(b.shares, r, table.classes));
      facts.likeness = warp.dot(joined_at(r), r > 0 ? joined_at(r - 1) : intake.anchor, table.dim);
    }
    warp.once([&] { b.labels[r] = label, b.facts[r] = facts; });
  }

  // Each block admits, in order, the rows of some of the classes.
  template <class Grid>
  FASTTA_FN void admit(const Grid& grid, const Buffers& b, int64_t start) const {
    const Range own_rows = grid.share(rows), own_classes = grid.share(intake.table.classes);
    const auto is_own = [&](int r) {
      const int label = b.labels[r];
      return label < 0 ? own_rows.contains(r) : own_classes.contains(label);
    };
    grid.block.each_where(rows, is_own, [&](int r) {
      const int label = b.labels[r];
      const Verdict verdict =
          label < 0 ? verdict_of(label) : intake.admit(grid.block, joined_at(r), label, start + r);
      grid.block.unsynced().once([&] {
        b.facts[r].verdict = verdict;
        grid.add(&intake.table.tally[verdict], 1);
      });
    });
  }

  template <class Block>
  FASTTA_FN void follow_trend(const Block& block, const Buffers& b) const {
    const Trend& trend = intake.trend;
    const int classes = intake.table.classes;
    const float same_scene = *intake.same_scene;
    Trend::State state = trend.open(block, b.slow, b.fast);
    int latest = -1;  // the last row that was learned
    const auto likeness_to_anchor = [&](int r, const Facts& facts) {
      if (latest == r - 1) return facts.likeness;
      const float* anchor = latest < 0 ? intake.anchor : joined_at(latest);
      return block.dot(joined_at(r), anchor, intake.table.dim);
    };

    const float* tile = nullptr;
    Facts next = b.facts[0];
    for (int r = 0; r < rows; ++r) {
      const Facts facts = next;
      next = b.facts[smaller(r + 1, rows - 1)];  // a row ahead, so that no thread waits for it
      float* shares = row(b.shares, r, classes);
      if (r % kTile == 0) tile = block.template nearby<kTile>(shares, rows - r, classes, b.tile);

      const Outlook outlook{trend.belief(state), is_admitted(facts.verdict) &&
                                                     likeness_to_anchor(r, facts) < same_scene};
      block.unsynced().once([&] { b.outlooks[r] = outlook; });
      if (outlook.is_learned) {
        trend.observe(block, state, row(tile, r % kTile, classes), facts.total, shares);
        latest = r;
      } else {
        trend.predict(block, state, shares);
      }
    }
    if (latest >= 0) intake.save(block, state, joined_at(latest));
  }
};

}  // namespace fastta
