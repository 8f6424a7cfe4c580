// What lets one source compile for the CPU and for CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

// FASTTA_FN marks code that runs inside a kernel, and FASTTA_BOTH code that the launcher runs too.
// On the CPU both must inline: a copy compiled for AVX-512 may not be left for the linker to pick.
#ifdef __CUDACC__
#define FASTTA_FN __device__ __forceinline__
#define FASTTA_BOTH __host__ __device__ __forceinline__
#else
#define FASTTA_FN inline __attribute__((always_inline))
#define FASTTA_BOTH FASTTA_FN
#endif

namespace fastta {

using std::int64_t;
using std::size_t;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr int kNoIndex = std::numeric_limits<int>::max();

template <class T>
FASTTA_BOTH T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
FASTTA_BOTH T larger(T a, T b) {
  return b > a ? b : a;
}

template <class To, class From>
FASTTA_FN To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Row `index` of a matrix, without overflowing int.
template <class T>
FASTTA_BOTH T* row(T* matrix, int64_t index, int64_t width) {
  return matrix + index * width;
}

struct Range {
  int begin, end;

  FASTTA_BOTH int size() const { return end - begin; }
  FASTTA_BOTH bool contains(int index) const { return begin <= index && index < end; }
};

// Part `index` of [0, count), cut into `parts` nearly equal runs.
FASTTA_BOTH Range part_of(int count, int index, int parts) {
  return {int(int64_t{count} * index / parts), int(int64_t{count} * (index + 1) / parts)};
}

// Two sums taken in one pass.
struct Pair {
  float first, second;
};

}  // namespace fastta
