// A caller's matrix of any floating-point type and any strides, read where it lies.
#pragma once

#include "core/math.h"

namespace fastta {

enum class Precision { kHalf, kBrain, kSingle, kDouble };

struct Rows {
  const void* data = nullptr;
  Precision precision = Precision::kSingle;
  int count = 0, width = 0;
  int64_t row_stride = 0, column_stride = 0;

  template <class T>
  FASTTA_FN T at(int r, int column) const {
    return static_cast<const T*>(data)[r * row_stride + column * column_stride];
  }
};

FASTTA_FN float from_half(uint32_t bits) {
  const uint32_t magnitude = bits & 0x7fff, shifted = magnitude << 13;
  const float value = magnitude >= 0x7c00   ? bits_as<float>(shifted | 0x7f800000)  // inf, NaN
                      : magnitude >= 0x0400 ? bits_as<float>(shifted + (112u << 23))
                                            : float(int(magnitude)) * 0x1p-24f;  // subnormal
  return bits & 0x8000 ? -value : value;
}

// Row `r` in fp32. fp64 values are first divided by `divisor`.
template <class Team>
FASTTA_FN void load_row(const Team& team, const Rows& rows, int r, float* out, double divisor = 1) {
  const int width = rows.width;
  if (rows.precision == Precision::kSingle && rows.column_stride == 1) {
    const float* source = row(static_cast<const float*>(rows.data), r, rows.row_stride);
    team.each(width, [&](int i) { out[i] = source[i]; });
  } else if (rows.precision == Precision::kSingle) {
    team.each(width, [&](int i) { out[i] = rows.at<float>(r, i); });
  } else if (rows.precision == Precision::kHalf) {
    team.each(width, [&](int i) { out[i] = from_half(rows.at<uint16_t>(r, i)); });
  } else if (rows.precision == Precision::kBrain) {
    team.each(width,
              [&](int i) { out[i] = bits_as<float>(uint32_t{rows.at<uint16_t>(r, i)} << 16); });
  } else {
    team.each(width, [&](int i) { out[i] = float(rows.at<double>(r, i) / divisor); });
  }
}

// Row `r` at unit length, however large or small it is. False if it is zero or not finite.
template <class Team>
FASTTA_FN bool load_unit(const Team& team, const Rows& rows, int r, float* out) {
  double divisor = 1;
  if (rows.precision == Precision::kDouble) {
    divisor = team.max(rows.width, [&](int i) { return math::abs(rows.at<double>(r, i)); });
  }
  load_row(team.unsynced(), rows, r, out, divisor);

  const double square = team.sum(rows.width, [&](int i) { return double{out[i]} * out[i]; });
  if (!(square > 0 && math::is_finite(square))) return false;
  const double scale = 1 / sqrt(square);
  team.each(rows.width, [&](int i) { out[i] = float(out[i] * scale); });
  return true;
}

}  // namespace fastta
