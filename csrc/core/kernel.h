// What a kernel is. Each is written once, and runs on CPU threads and on CUDA:
//
//   struct Example {
//     static constexpr bool kSyncsGrid = ...;   // whether run() calls grid.sync()
//     explicit Example(Arguments&);             // reads and checks tensors and options
//     Work work() const;
//     struct Buffers;                           // its scratch memory ...
//     Buffers buffers(Memory&) const;           // ... which starts out as garbage
//     template <class Grid> void run(const Grid&, const Buffers&) const;
//   };
//
// A grid is made of blocks, and a block of warps. On the CPU a block and its one warp are a single
// thread with vector lanes. All threads of a block or warp (a "team") make each call together,
// see the same result, and afterwards see what the call wrote:
//
// clang-format off
//   team.each(n, f)                    f(i) for all i < n, independently; vectorised on the CPU
//   team.map(n, out, f)                out[i] = f(i); on CUDA, with many loads in flight
//   team.each_scalar(n, f)             as each, for bodies that loop, branch or scatter
//   team.each_sum(n, m, term, store)   store(i, sum over k < m of term(i, k)) for all i < n
//   team.each_where(n, test, f)        the whole team calls f(i), in order, wherever test(i) holds
//   team.once(f)                       f() on one thread, after all have finished reading
//   team.sum, max, min(n, f)           reductions of f(i) in a fixed order; max and min need n > 0
//   team.sum_pairs(n, f)               two sums in one pass
//   team.argmax(values, n)             the lowest index of the highest value
//   team.dot(a, b, n)                  the product of two arrays
//   team.sync()                        a barrier alone
//   block.each_warp(n, f)              f(warp, i) for all i < n
//   block.add, grid.add(total, x)      integer additions from anywhere in a block, or the grid
//   block.nearby<k>(rows, m, n, copy)  the first k of m rows of n floats, on CUDA as a local copy
//   block.bulk()                       the same team, for arrays many times longer than it is
//   grid.block, grid.share(n)          this block, and its run of [0, n)
//   grid.share_sparing_leader(n)       as share, but on CUDA the first block is left free
//   grid.leads(), grid.sync()          whether it is the first block; a barrier for all blocks
// clang-format on
//
// A reduction may call f, and each_sum its term, more than once for the same index.
//
// team.unsynced() is the same team without the barriers of its loops and of once(). Until the next
// barrier, only the thread that wrote something may read it. That is often enough, because every
// call but dot() gives index i to the same thread. A reduction is always a barrier.
#pragma once

#include "core/portable.h"
#include "core/rows.h"

namespace fastta {

struct Work {
  int items;    // no more blocks than this are of use
  double cost;  // in multiply-adds, roughly: decides how many CPU threads pay
};

// Hands out scratch arrays. With null bases it only measures.
class Memory {
 public:
  FASTTA_BOTH Memory(char* common, char* local, int blocks)
      : common_(common), local_(local), blocks_(blocks) {}

  // One array for the whole grid.
  template <class T>
  FASTTA_BOTH T* common(int64_t count) {
    return take<T>(common_, common_bytes, count);
  }

  // One array for each block: on CUDA, in shared memory if they all fit.
  template <class T>
  FASTTA_BOTH T* local(int64_t count) {
    return take<T>(local_, local_bytes, count);
  }

  // The longest run of [0, count) that the grid gives a block, even if it spares the leader.
  FASTTA_BOTH int share(int count) const { return (count - 1) / larger(blocks_ - 1, 1) + 1; }

  size_t common_bytes = 0, local_bytes = 0;

 private:
  template <class T>
  FASTTA_BOTH static T* take(char* base, size_t& used, int64_t count) {
    char* start = base ? base + used : nullptr;
    used += (count * sizeof(T) + 63) / 64 * 64;
    return reinterpret_cast<T*>(start);
  }

  char *common_, *local_;
  int blocks_;
};

// Where the blocks of a CUDA launch meet in grid.sync(). cuda/route.h chooses.
enum class Route { kNone, kBlock, kCluster, kGrid };

// How a kernel is launched, settled once when it is bound.
struct Plan {
  int blocks;
  size_t common_bytes, local_bytes;
  bool local_is_shared;
  Route route = Route::kNone;

  size_t workspace_bytes() const {
    return common_bytes + (local_is_shared ? 0 : blocks * local_bytes);
  }
};

// The base of the fused steps, which are bound once and then called with new features.
struct Stepping {
  int classes = 0, dim = 0, aux_dim = 0;
  Rows features;
  Rows tuned;            // cosines that stand in for the text's, if there are any
  Rows aux;              // a second model's features, if aux_dim > 0
  float* out = nullptr;  // (features.count, classes)
  bool update = false;
};

template <class Team>
FASTTA_FN void fill(const Team& team, float* values, Range range, float value) {
  team.each(range.size(), [&](int i) { values[range.begin + i] = value; });
}

}  // namespace fastta
