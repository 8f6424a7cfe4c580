// The teams of core/kernel.h on the CPU: one thread, with vector lanes.
//
// This header is compiled once for each instruction set, in the namespace FASTTA_ISA.
#pragma once

#include "core/kernel.h"

namespace fastta::cpu::FASTTA_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

class Team {
 public:
  FASTTA_FN Team unsynced() const { return {}; }
  FASTTA_FN Team bulk() const { return {}; }
  FASTTA_FN void sync() const {}

  template <class F>
  FASTTA_FN void each(int count, F f) const {
#pragma omp simd
    for (int i = 0; i < count; ++i) f(i);
  }

  template <class T, class F>
  FASTTA_FN void map(int count, T* out, F f) const {
    each(count, [&](int i) { out[i] = f(i); });
  }

  template <class F>
  FASTTA_FN void each_scalar(int count, F f) const {
    for (int i = 0; i < count; ++i) f(i);
  }

  template <class F>
  FASTTA_FN void each_warp(int count, F f) const {
    for (int i = 0; i < count; ++i) f(*this, i);
  }

  template <class Test, class F>
  FASTTA_FN void each_where(int count, Test test, F f) const {
    for (int i = 0; i < count; ++i) {
      if (test(i)) f(i);
    }
  }

  template <int kMostRows>
  FASTTA_FN const float* nearby(const float* rows, int, int, float*) const {
    return rows;
  }

  // In tiles that stay in L1, with the long axis innermost.
  template <class Term, class Store>
  FASTTA_FN void each_sum(int count, int terms, Term term, Store store) const {
    constexpr int kTile = 512;
    decltype(term(0, 0)) totals[kTile];
    for (int start = 0; start < count; start += kTile) {
      const int length = smaller(kTile, count - start);
      each(length, [&](int i) { totals[i] = 0; });
      for (int k = 0; k < terms; ++k) each(length, [&](int i) { totals[i] += term(start + i, k); });
      each(length, [&](int i) { store(start + i, totals[i]); });
    }
  }

  template <class F>
  FASTTA_FN void once(F f) const {
    f();
  }

  template <class F>
  FASTTA_FN auto sum(int count, F f) const {
    return reduce(count, decltype(f(0)){0}, f, [](auto a, auto b) { return a + b; });
  }

  template <class F>
  FASTTA_FN auto max(int count, F f) const {
    return reduce(count, f(0), f, [](auto a, auto b) { return larger(a, b); });
  }

  template <class F>
  FASTTA_FN auto min(int count, F f) const {
    return reduce(count, f(0), f, [](auto a, auto b) { return smaller(a, b); });
  }

  template <class T>
  FASTTA_FN int argmax(const T* values, int count) const {
    const T highest = max(count, [&](int i) { return values[i]; });
    return min(count, [&](int i) { return values[i] == highest ? i : count - 1; });
  }

  template <class F>
  FASTTA_FN Pair sum_pairs(int count, F f) const {
    float firsts[kPartials] = {}, seconds[kPartials] = {};
    by_lane(count, [&](int lane, int i) {
      const Pair pair = f(i);
      firsts[lane] += pair.first;
      seconds[lane] += pair.second;
    });
    const auto add = [](float a, float b) { return a + b; };
    return {fold<kPartials>(firsts, add), fold<kPartials>(seconds, add)};
  }

  FASTTA_FN float dot(const float* a, const float* b, int count) const {
    // Four sums in flight hide the latency of a multiply-add.
    Vector sums[4] = {};
    int i = 0;
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) sums[k] += load(a + i + k * kLanes) * load(b + i + k * kLanes);
    }
    Vector total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i + kLanes <= count; i += kLanes) total += load(a + i) * load(b + i);

    float lanes[kLanes];
    memcpy(lanes, &total, sizeof lanes);
    float result = fold<kLanes>(lanes, [](float x, float y) { return x + y; });
    for (; i < count; ++i) result += a[i] * b[i];
    return result;
  }

  FASTTA_FN void add(int64_t* total, int64_t value) const { *total += value; }

  // For kernels that run only on the CPU.
  using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

  FASTTA_FN static Vector load(const float* values) {
    Vector vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
  }

 private:
  // Reductions keep this many partial results, so they vectorise without reordering any sum.
  static constexpr int kPartials = 2 * kLanes;

  template <class F>
  FASTTA_FN void by_lane(int count, F f) const {
    int start = 0;
    for (; start + kPartials <= count; start += kPartials) {
      each(kPartials, [&](int lane) { f(lane, start + lane); });
    }
    each(count - start, [&](int lane) { f(lane, start + lane); });
  }

  template <int kCount, class T, class Combine>
  FASTTA_FN static T fold(const T* values, Combine combine) {
    if constexpr (kCount == 1) {
      return values[0];
    } else {
      T halves[kCount / 2];
      for (int i = 0; i < kCount / 2; ++i) halves[i] = combine(values[i], values[i + kCount / 2]);
      return fold<kCount / 2>(halves, combine);
    }
  }

  template <class T, class F, class Combine>
  FASTTA_FN T reduce(int count, T start, F f, Combine combine) const {
    T partials[kPartials];
    for (T& partial : partials) partial = start;
    by_lane(count, [&](int lane, int i) { partials[lane] = combine(partials[lane], f(i)); });
    return fold<kPartials>(partials, combine);
  }
};

struct Grid {
  int index, count;
  Team block;

  FASTTA_FN Range share(int items) const { return part_of(items, index, count); }
  FASTTA_FN Range share_sparing_leader(int items) const { return share(items); }
  FASTTA_FN bool leads() const { return index == 0; }

  FASTTA_FN void sync() const {
    if (count > 1) {
#pragma omp barrier
    }
  }

  FASTTA_FN void add(int64_t* total, int64_t value) const {
    if (count > 1) {
      __atomic_fetch_add(total, value, __ATOMIC_RELAXED);
    } else {
      *total += value;
    }
  }
};

}  // namespace fastta::cpu::FASTTA_ISA
