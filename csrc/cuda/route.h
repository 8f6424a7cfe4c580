// Whether a step runs as one block, one cluster of blocks, or a grid over the whole card.
//
// More blocks read the cache sooner, but cost more to start and to bring to a barrier. Both costs
// are counted in bytes: those that one multiprocessor reads, or could have read in that time.
#pragma once

#include "core/kernel.h"

namespace fastta::cuda {

// Estimates, for 64 bytes a cycle at 1.7 GHz: 0.6 µs for a cluster, and 3 µs for a cooperative
// launch and its barrier. `scripts/verify_gpu.sh routes` times each route on a real card.
constexpr double kClusterPrice = 64 * 1024, kGridPrice = 320 * 1024;

inline double cost_of(const Plan& plan, Work work) {
  const double bytes = work.cost * sizeof(float);  // a step reads a float for each multiply-add
  if (plan.route == Route::kBlock) return bytes;
  return bytes / plan.blocks + (plan.route == Route::kCluster ? kClusterPrice : kGridPrice);
}

}  // namespace fastta::cuda
