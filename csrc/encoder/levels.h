// Rows on their way into and out of an 8-bit product. fastta/models/vit/levels.py defines both.
#pragma once

#include "core/arguments.h"
#include "core/kernel.h"

namespace fastta {

// Where rounded rows go: value = (level - kZero) * step, after mixing.
struct Levels {
  static constexpr int kZero = 90, kBlock = 32, kLongestGroup = 179;

  int rows, width;
  char* levels;
  float* steps;

  explicit Levels(Arguments& in)
      : rows(in.extent("levels", 0)),
        width(in.extent("levels", 1)),
        levels(in.tensor<char>("levels", {rows, width})),
        steps(in.tensor<float>("level_steps", {rows})) {
    require(width > 0 && width % 16 == 0, "the rows' width must be a multiple of 16");
  }

  Work work() const { return {rows, 20.0 * rows * width}; }

  // Overwrites `values`.
  template <class Team>
  FASTTA_FN void store(const Team& team, int index, float* values) const {
    reflect(team, values, width / 4);
    for (int part = 0; part < 4; ++part) reflect(team, values + part * (width / 4), width / 16);

    const float largest = team.max(width, [&](int i) { return __builtin_fabsf(values[i]); });
    const float least_step = larger(largest, 1e-12f) / kZero;
    const float step = larger(least_step, longest_group(team, values) / kLongestGroup);
    const float per_step = 1 / step;
    constexpr float kShift = math::kRounder + kZero;
    char* out = row(levels, index, width);
    team.each(width, [=](int i) { out[i] = bits_as<uint32_t>(values[i] * per_step + kShift); });
    steps[index] = step;
  }

 private:
  // A block's even pairs of values are one group, and its odd pairs another.
  template <class Team>
  FASTTA_FN float longest_group(const Team& team, const float* values) const {
    float longest = 0;
    for (int start = 0; start + kBlock <= width; start += kBlock) {
      const float* x = values + start;
      float s[4] = {};
      for (int k = 0; k < kBlock; k += 4) team.each(4, [&](int i) { s[i] += x[k + i] * x[k + i]; });
      longest = larger(longest, larger(s[0] + s[1], s[2] + s[3]));
    }
    return __builtin_sqrtf(longest);
  }

  // Mixes four runs of `length` values.
  template <class Team>
  FASTTA_FN static void reflect(const Team& team, float* values, int length) {
    float *a = values, *b = a + length, *c = b + length, *d = c + length;
    team.each(length, [=](int i) {
      const float half = 0.5f * ((a[i] + b[i]) + (c[i] + d[i]));
      a[i] = half - a[i], b[i] = half - b[i], c[i] = half - c[i], d[i] = half - d[i];
    });
  }
};

// A product of levels, which still lacks its rows' steps and its bias.
struct Sums {
  int rows, width;
  const float *sums, *steps, *offsets, *bias;

  explicit Sums(Arguments& in)
      : rows(in.extent("sums", 0)),
        width(in.extent("sums", 1)),
        sums(in.tensor<float>("sums", {rows, width})),
        steps(in.tensor<float>("steps", {rows})),
        offsets(in.tensor<float>("offsets", {width})),
        bias(in.tensor<float>("bias", {width})) {}

  // The layer's outputs in one row, from column `first` on, as a function of the column.
  FASTTA_FN auto outputs(int index, int first = 0) const {
    return [sums = row(sums, index, width) + first, offsets = offsets + first, bias = bias + first,
            step = steps[index]](int i) { return (sums[i] - offsets[i]) * step + bias[i]; };
  }
};

}  // namespace fastta
