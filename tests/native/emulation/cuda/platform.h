// csrc/cuda/platform.h on host threads, so that sanitizers can watch the CUDA kernels' own source.
//
// FASTTA_EMULATED_GPU="blocks warps lanes shared_bytes cluster_blocks" sets the shape of the
// pretended card. Warps and lanes are powers of two, with no more warps than lanes. With
// cluster_blocks 0 the card has no clusters.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/arguments.h"
#include "core/kernel.h"

#define FASTTA_ENTRY
#define FASTTA_PARAMETER const
#define FASTTA_ASSUME(condition) ((condition) ? void() : std::abort())

namespace fastta::cuda::platform {

constexpr int kMaxThreads = 512;

struct Card {
  int blocks = 2, warps = 2, lanes = 32, shared_bytes = 48 * 1024, cluster_blocks = 0;
};

inline const Card card = [] {
  Card card;
  if (const char* shape = std::getenv("FASTTA_EMULATED_GPU")) {
    std::sscanf(shape, "%d %d %d %d %d", &card.blocks, &card.warps, &card.lanes, &card.shared_bytes,
                &card.cluster_blocks);
  }
  return card;
}();

// Running totals, which tests/native/test_cuda_counts.py reads. Between two barriers of all blocks,
// the block barriers that count are those of the block that passed most.
struct Counts {
  int64_t launches, cooperative_launches, grid_barriers, cluster_barriers, block_barriers;
};

extern "C" {
__attribute__((visibility("default"), used)) inline Counts fastta_emulated_counts{};
}

class Barrier {
 public:
  explicit Barrier(int threads) { pthread_barrier_init(&barrier_, nullptr, threads); }
  ~Barrier() { pthread_barrier_destroy(&barrier_); }
  void wait() { pthread_barrier_wait(&barrier_); }

 private:
  pthread_barrier_t barrier_;
};

struct Warp {
  Barrier barrier{card.lanes};
  double registers[2][32];  // shuffles take turns with the two, so one barrier each is enough
};

struct Block {
  // Bytes of 0xff are NaNs, which show up any read of memory that was never written.
  explicit Block(size_t shared_bytes) : shared(shared_bytes, char(0xff)), warps(card.warps) {}

  Barrier barrier{card.warps * card.lanes};
  std::vector<char> shared;
  std::deque<Warp> warps;
  std::vector<int64_t> barriers{0};  // passed in each stretch between barriers of all blocks
};

struct Thread {
  int index, block_index, block_count;
  Block* block;
  Barrier* grid;
  Route route;
  int turn;
};

inline thread_local Thread self;

inline int lanes() { return card.lanes; }
inline int threads() { return card.warps * card.lanes; }
inline int thread_index() { return self.index; }
inline int block_index() { return self.block_index; }
inline int block_count() { return self.block_count; }
inline Warp& own_warp() { return self.block->warps[self.index / card.lanes]; }

inline void sync_warp() { own_warp().barrier.wait(); }

inline void sync_block() {
  if (self.index == 0) ++self.block->barriers.back();
  self.block->barrier.wait();
}

inline void sync_all_blocks(Route route) {
  if (self.route != route) throw std::logic_error("a barrier that this launch does not have");
  if (self.index == 0) self.block->barriers.push_back(0);
  self.grid->wait();
}

inline void sync_cluster() { sync_all_blocks(Route::kCluster); }
inline void sync_grid() { sync_all_blocks(Route::kGrid); }

template <class T>
T shuffle_xor(T value, int mask) {
  double* registers = own_warp().registers[self.turn ^= 1];
  const int lane = self.index % card.lanes;
  memcpy(&registers[lane], &value, sizeof value);
  sync_warp();
  memcpy(&value, &registers[lane ^ mask], sizeof value);
  return value;
}

inline unsigned ballot(bool vote) {
  unsigned votes = unsigned{vote} << self.index % card.lanes;
  for (int mask = card.lanes / 2; mask > 0; mask /= 2) votes |= shuffle_xor(votes, mask);
  return votes;
}

inline int lowest_bit(unsigned bits) { return __builtin_ctz(bits); }

inline void atomic_add(int64_t* total, int64_t value) {
  __atomic_fetch_add(total, value, __ATOMIC_RELAXED);
}

inline char* shared_memory() { return self.block->shared.data(); }

// CPU tensors stand in for CUDA ones.
inline bool serves(Device) { return true; }

struct DeviceGuard {
  explicit DeviceGuard(int) {}
};

inline int multiprocessors(int) { return card.blocks; }
inline void require_grid_sync(int) {}

template <class Launch>
size_t grant_shared_memory(void (*)(Launch), int) {
  return card.shared_bytes;
}

template <class Launch>
int blocks_per_multiprocessor(void (*)(Launch), size_t) {
  return 1;
}

inline int cluster_blocks() { return std::max(card.cluster_blocks, 1); }

template <class Launch>
bool runs_as_cluster(void (*)(Launch), int blocks, size_t) {
  return blocks <= card.cluster_blocks;
}

inline void count(const std::deque<Block>& blocks, Route route) {
  Counts& counts = fastta_emulated_counts;
  const size_t stretches = blocks[0].barriers.size();
  counts.launches += 1;
  counts.cooperative_launches += route == Route::kGrid;
  (route == Route::kCluster ? counts.cluster_barriers : counts.grid_barriers) += stretches - 1;
  for (size_t stretch = 0; stretch < stretches; ++stretch) {
    int64_t most = 0;
    for (const Block& block : blocks) most = std::max(most, block.barriers.at(stretch));
    counts.block_barriers += most;
  }
}

template <class Launch>
void launch(void (*entry)(Launch), Launch& parameter, int blocks, size_t shared_bytes, Route route,
            void*) {
  Barrier grid(blocks * threads());
  std::deque<Block> state;
  std::vector<std::thread> running;
  for (int block = 0; block < blocks; ++block) {
    Block* own = &state.emplace_back(shared_bytes);
    for (int index = 0; index < threads(); ++index) {
      running.emplace_back([&, own, block, index] {
        self = {index, block, blocks, own, &grid, route, 0};
        entry(parameter);
      });
    }
  }
  for (std::thread& thread : running) thread.join();
  count(state, route);
}

}  // namespace fastta::cuda::platform
