// The teams of core/kernel.h on CUDA.
#pragma once

#include <cuda/platform.h>

#include "core/kernel.h"

namespace fastta::cuda {

template <class T>
struct Candidate {
  T value;
  int index;
};

// The start of shared memory, where the warps of a block meet in a reduction. Reductions take
// turns with its two halves, so that one may write while a slow warp still reads the one before.
constexpr size_t kMeetingBytes = platform::kMaxThreads / 32 * sizeof(Candidate<double>);
constexpr size_t kReductionBytes = 2 * kMeetingBytes;

template <class T>
constexpr T kHighest = std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity()
                                                            : std::numeric_limits<T>::max();

struct alignas(16) Quad {
  float x, y, z, w;
};

FASTTA_FN float shuffle(float value, int mask) { return platform::shuffle_xor(value, mask); }
FASTTA_FN double shuffle(double value, int mask) { return platform::shuffle_xor(value, mask); }
FASTTA_FN int shuffle(int value, int mask) { return platform::shuffle_xor(value, mask); }
FASTTA_FN Pair shuffle(Pair pair, int mask) {
  return {shuffle(pair.first, mask), shuffle(pair.second, mask)};
}
template <class T>
FASTTA_FN Candidate<T> shuffle(Candidate<T> candidate, int mask) {
  return {shuffle(candidate.value, mask), shuffle(candidate.index, mask)};
}

struct Plus {
  template <class T>
  FASTTA_FN T operator()(T a, T b) const {
    return a + b;
  }
};

// Combines f(i) for every `stride`-th i, in order. A batch has no branch, so its loads are all in
// flight together: past the end it repeats its last element, and takes `neutral` in its place.
template <int kBatch, class T, class F, class Combine>
FASTTA_FN T fold(Range range, int stride, T neutral, F f, Combine combine) {
  const int last = range.begin + (range.size() - 1) / stride * stride;
  T result = neutral;
#pragma unroll 1
  for (int start = range.begin; start < range.end; start += kBatch * stride) {
    T values[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) values[k] = f(smaller(start + k * stride, last));
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      result = combine(result, start + k * stride < range.end ? values[k] : neutral);
    }
  }
  return result;
}

// How many loads a thread keeps in flight. A warp's threads each meet many elements of a row, and
// a block's few.
constexpr int kManyLoads = 8, kFewLoads = 2;

template <bool kWholeBlock, bool kSynced = true,
          int kInFlight = kWholeBlock ? kFewLoads : kManyLoads>
class Team {
 public:
  // `turn` is the thread's own note of where its block meets next. A warp needs none.
  FASTTA_FN explicit Team(int* turn = nullptr) : turn_(turn) {}

  FASTTA_FN auto unsynced() const { return Team<kWholeBlock, false, kInFlight>(turn_); }
  FASTTA_FN auto bulk() const { return Team<kWholeBlock, kSynced, kManyLoads>(turn_); }
  FASTTA_FN void sync() const { kWholeBlock ? platform::sync_block() : platform::sync_warp(); }

  template <class F>
  FASTTA_FN void each(int count, F f) const {
    for (int i = rank(); i < count; i += size()) f(i);
    settle();
  }

  // Stores come after a batch of loads, which the compiler could not move past them by itself.
  template <class T, class F>
  FASTTA_FN void map(int count, T* out, F f) const {
    for (int start = rank(); start < count; start += kInFlight * size()) {
      T values[kInFlight] = {};
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (const int i = start + k * size(); i < count) values[k] = f(i);
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (const int i = start + k * size(); i < count) out[i] = values[k];
      }
    }
    settle();
  }

  template <class F>
  FASTTA_FN void each_scalar(int count, F f) const {
    each(count, f);
  }

  template <class F>
  FASTTA_FN void each_warp(int count, F f) const {
    static_assert(kWholeBlock);
    for (int i = warp(); i < count; i += warps()) f(Team<false>(), i);
    settle();
  }

  // Each warp tests as many indices at once as it has lanes, so f may not change a test's answer.
  template <class Test, class F>
  FASTTA_FN void each_where(int count, Test test, F f) const {
    for (int first = 0; first < count; first += platform::lanes()) {
      const int i = first + lane();
      for (unsigned found = platform::ballot(i < count && test(i)); found; found &= found - 1) {
        f(first + platform::lowest_bit(found));
      }
    }
  }

  // Each thread copies its own columns, with the loads of all rows in flight, and none waits.
  template <int kMostRows>
  FASTTA_FN const float* nearby(const float* rows, int count, int width, float* copy) const {
    unsynced().each(width, [&](int i) {
      float values[kMostRows];
#pragma unroll
      for (int k = 0; k < kMostRows; ++k) values[k] = row(rows, smaller(k, count - 1), width)[i];
#pragma unroll
      for (int k = 0; k < kMostRows; ++k) row(copy, k, width)[i] = values[k];
    });
    return copy;
  }

  template <class Term, class Store>
  FASTTA_FN void each_sum(int count, int terms, Term term, Store store) const {
    each(count, [&](int i) {
      const auto at = [&](int k) { return term(i, k); };
      store(i, fold<kTermsInFlight>({0, terms}, 1, decltype(at(0)){0}, at, Plus{}));
    });
  }

  template <class F>
  FASTTA_FN void once(F f) const {
    settle();
    if (rank() == 0) f();
    settle();
  }

  template <class F>
  FASTTA_FN auto sum(int count, F f) const {
    return reduce(count, decltype(f(0)){0}, f, Plus{});
  }

  template <class F>
  FASTTA_FN auto max(int count, F f) const {
    return reduce(count, -kHighest<decltype(f(0))>, f, [](auto a, auto b) { return larger(a, b); });
  }

  template <class F>
  FASTTA_FN auto min(int count, F f) const {
    return reduce(count, kHighest<decltype(f(0))>, f, [](auto a, auto b) { return smaller(a, b); });
  }

  template <class T>
  FASTTA_FN int argmax(const T* values, int count) const {
    const auto candidate = [&](int i) { return Candidate<T>{values[i], i}; };
    const auto better = [](Candidate<T> a, Candidate<T> b) {
      const bool b_wins = (b.value > a.value) | ((b.value == a.value) & (b.index < a.index));
      return Candidate<T>{b_wins ? b.value : a.value, b_wins ? b.index : a.index};
    };
    return reduce(count, Candidate<T>{-kHighest<T>, 0}, candidate, better).index;
  }

  template <class F>
  FASTTA_FN Pair sum_pairs(int count, F f) const {
    return reduce(count, Pair{0, 0}, f,
                  [](Pair a, Pair b) { return Pair{a.first + b.first, a.second + b.second}; });
  }

  FASTTA_FN float dot(const float* a, const float* b, int count) const {
    const auto addresses = reinterpret_cast<uintptr_t>(a) | reinterpret_cast<uintptr_t>(b);
    if (count % 4 != 0 || addresses % alignof(Quad) != 0) {
      return sum(count, [&](int i) { return a[i] * b[i]; });
    }
    const auto quad_dot = [&](int i) {
      const Quad p = reinterpret_cast<const Quad*>(a)[i], q = reinterpret_cast<const Quad*>(b)[i];
      return (p.x * q.x + p.y * q.y) + (p.z * q.z + p.w * q.w);
    };
    return reduce<kQuadsInFlight>(count / 4, 0.0f, quad_dot, Plus{});
  }

  FASTTA_FN void add(int64_t* total, int64_t value) const { platform::atomic_add(total, value); }

 private:
  static constexpr int kQuadsInFlight = kWholeBlock ? 1 : 4;
  static constexpr int kTermsInFlight = 5;  // of the default capacity, and half the noisy copies

  FASTTA_FN static int lane() { return platform::thread_index() % platform::lanes(); }
  FASTTA_FN static int warp() { return platform::thread_index() / platform::lanes(); }
  FASTTA_FN static int warps() { return platform::threads() / platform::lanes(); }
  FASTTA_FN static int rank() { return kWholeBlock ? platform::thread_index() : lane(); }
  FASTTA_FN static int size() { return kWholeBlock ? platform::threads() : platform::lanes(); }

  FASTTA_FN void settle() const {
    if constexpr (kSynced) sync();
  }

  template <int kBatch = kInFlight, class T, class F, class Combine>
  FASTTA_FN T reduce(int count, T neutral, F f, Combine combine) const {
    T result = fold<kBatch>({rank(), count}, size(), neutral, f, combine);
    result = across_lanes(platform::lanes(), result, combine);

    if constexpr (kWholeBlock) {
      *turn_ ^= 1;
      T* by_warp = reinterpret_cast<T*>(platform::shared_memory() + *turn_ * kMeetingBytes);
      if (lane() == 0) by_warp[warp()] = result;
      sync();
      return across_lanes(warps(), by_warp[lane() % warps()], combine);
    } else {
      sync();
      return result;
    }
  }

  // Combines each run of `width` lanes. Both lanes of a pair do so in the same order, so even a
  // NaN cannot make them disagree.
  template <class T, class Combine>
  FASTTA_FN static T across_lanes(int width, T value, Combine combine) {
    for (int mask = width / 2; mask > 0; mask /= 2) {
      const T other = shuffle(value, mask);
      const bool is_upper = lane() & mask;
      value = combine(is_upper ? other : value, is_upper ? value : other);
    }
    return value;
  }

  int* turn_;
};

struct Grid {
  Team<true> block;
  Route route;

  FASTTA_FN Range share(int items) const {
    return part_of(items, platform::block_index(), platform::block_count());
  }

  FASTTA_FN Range share_sparing_leader(int items) const {
    const int followers = platform::block_count() - 1;
    if (followers == 0) return {0, items};
    return leads() ? Range{0, 0} : part_of(items, platform::block_index() - 1, followers);
  }

  FASTTA_FN bool leads() const { return platform::block_index() == 0; }

  FASTTA_FN void sync() const {
    if (route == Route::kBlock) {
      block.sync();
    } else if (route == Route::kCluster) {
      platform::sync_cluster();
    } else {
      platform::sync_grid();
    }
  }

  FASTTA_FN void add(int64_t* total, int64_t value) const { platform::atomic_add(total, value); }
};

}  // namespace fastta::cuda
