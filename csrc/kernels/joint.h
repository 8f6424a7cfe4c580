// The joint method's passes over its N x C tables. fastta/methods/joint/mathematics.py is the same
// in PyTorch, and has the matrix products.
#pragma once

#include "core/arguments.h"
#include "core/kernel.h"
#include "core/math.h"

namespace fastta {

// softmax(scale * logits + bias) for the kept rows, with column sums of it and of its square.
// Rows are summed in chunks that the caller fixes, so any number of threads gives the same bits.
struct JointBeliefs {
  static constexpr bool kSyncsGrid = false;

  explicit JointBeliefs(Arguments& arguments)
      : count(arguments.extent("logits", 0)),
        classes(arguments.extent("logits", 1)),
        chunks(arguments.extent("sizes", 0)),
        scale(arguments.number("scale")),
        logits(arguments.tensor<const float>("logits", {count, classes})),
        bias(arguments.tensor<const float>("bias", {classes})),
        kept(arguments.tensor<const char>("kept", {count})),
        sizes(arguments.tensor<float>("sizes", {chunks, classes})),
        squares(arguments.tensor<float>("squares", {chunks, classes})),
        beliefs(arguments.has("beliefs") ? arguments.tensor<float>("beliefs", {count, classes})
                                         : nullptr) {
    require(classes >= 1 && chunks >= 1, "beliefs need a class, and a chunk to be summed in");
  }

  Work work() const { return {chunks, 30.0 * count * classes}; }

  struct Buffers {};
  FASTTA_BOTH Buffers buffers(Memory&) const { return {}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers&) const {
    const Range own = grid.share(chunks);
    grid.block.each_warp(own.size(), [&](const auto& warp, int i) {
      const int chunk = own.begin + i;
      float *size = row(sizes, chunk, classes), *square = row(squares, chunk, classes);
      warp.each(classes, [&](int c) { size[c] = square[c] = 0; });
      const Range rows = part_of(count, chunk, chunks);
      for (int r = rows.begin; r < rows.end; ++r) add_row(warp, r, size, square);
    });
  }

  int count, classes, chunks;
  float scale;
  const float *logits, *bias;
  const char* kept;
  float *sizes, *squares, *beliefs;

 private:
  template <class Warp>
  FASTTA_FN void add_row(const Warp& warp, int r, float* size, float* square) const {
    const float* values = row(logits, r, classes);
    const auto biased = [&](int c) { return scale * values[c] + bias[c]; };
    const float highest = warp.max(classes, biased);
    const auto odds = [&](int c) { return math::exp(biased(c) - highest); };
    const float share = (kept[r] ? 1 : 0) / warp.sum(classes, odds);
    const auto add = [&](int c) {
      const float belief = share * odds(c);
      size[c] += belief, square[c] += belief * belief;
      return belief;
    };
    if (beliefs) {
      float* out = row(beliefs, r, classes);
      warp.each(classes, [&](int c) { out[c] = add(c); });
    } else {
      warp.each(classes, add);
    }
  }
};

// Turns each image's products with the class sums into its logits, in place: the text's logits,
// plus its cosines to the means of the others, plus its neighbours' votes.
struct JointEvidence {
  static constexpr bool kSyncsGrid = false;

  explicit JointEvidence(Arguments& arguments)
      : count(arguments.extent("logits", 0)),
        classes(arguments.extent("logits", 1)),
        links(arguments.extent("columns", 0)),
        mean_weight(arguments.number("mean_weight")),
        vote_weight(arguments.number("vote_weight")),
        logits(arguments.tensor<float>("logits", {count, classes})),
        text_logits(arguments.tensor<const float>("text_logits", {count, classes})),
        beliefs(arguments.tensor<const float>("beliefs", {count, classes})),
        lengths(arguments.tensor<const float>("lengths", {classes})),
        offsets(arguments.tensor<const float>("offsets", {classes})),
        weights(arguments.tensor<const float>("weights", {links})),
        starts(arguments.tensor<const int64_t>("starts", {int64_t{count} + 1})),
        columns(arguments.tensor<const int64_t>("columns", {links})) {}

  Work work() const { return {count, (20.0 * count + links) * classes}; }

  struct Buffers {};
  FASTTA_BOTH Buffers buffers(Memory&) const { return {}; }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers&) const {
    const Range own = grid.share(count);
    grid.block.each_warp(own.size(), [&](const auto& warp, int i) { score(warp, own.begin + i); });
  }

  int count, classes, links;
  float mean_weight, vote_weight;
  float* logits;
  const float *text_logits, *beliefs, *lengths, *offsets, *weights;
  const int64_t *starts, *columns;

 private:
  FASTTA_FN static int within(int64_t index, int last) {
    return int(smaller(larger(index, int64_t{0}), int64_t{last}));
  }

  template <class Warp>
  FASTTA_FN void score(const Warp& warp, int r) const {
    float* out = row(logits, r, classes);
    const float *text = row(text_logits, r, classes), *own = row(beliefs, r, classes);
    const int first = within(starts[r], links), last = within(starts[r + 1], links);
    const auto vote = [&](int c, int k) {
      return weights[first + k] * row(beliefs, within(columns[first + k], count - 1), classes)[c];
    };
    warp.each_sum(classes, last - first, vote, [&](int c, float votes) {
      const float dot = out[c] - own[c];
      const float length = larger(lengths[c] - own[c] * (2 * dot + own[c]), 1.0f);
      out[c] = text[c] + mean_weight * (dot / sqrtf(length) - offsets[c]) + vote_weight * votes;
    });
  }
};

}  // namespace fastta
