// Every kernel, for CUDA.
#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "cuda/launch.h"
#include "cuda/route.h"
#include "cuda/team.h"
#include "kernels/all.h"

namespace fastta::cuda {

template <class Kernel>
struct Launch {
  Kernel kernel;
  Plan plan;
  char* workspace;
};

template <class Kernel, bool kSurelyShared>
FASTTA_ENTRY void entry(FASTTA_PARAMETER Launch<Kernel> launch) {
  const Plan& plan = launch.plan;
  char* local =
      kSurelyShared || plan.local_is_shared
          ? platform::shared_memory() + kReductionBytes
          : launch.workspace + plan.common_bytes + platform::block_index() * plan.local_bytes;
  // Memory only measures when a base is null. Ruling that out tells where each array lies.
  if constexpr (kSurelyShared) FASTTA_ASSUME(local != nullptr && launch.workspace != nullptr);
  Memory memory(launch.workspace, local, plan.blocks);
  int turn = 0;
  launch.kernel.run(Grid{Team<true>(&turn), plan.route}, launch.kernel.buffers(memory));
}

// A kernel with grid barriers is a chain of short waits, which generic loads would lengthen. So it
// is compiled again for shared memory alone.
template <class Kernel>
static auto entry_for(bool local_is_shared) {
  return local_is_shared ? entry<Kernel, Kernel::kSyncsGrid> : entry<Kernel, false>;
}

static size_t shared_bytes(const Plan& plan) {
  return kReductionBytes + (plan.local_is_shared ? plan.local_bytes : 0);
}

static std::atomic<Route> forced_route{Route::kNone};
static std::atomic<bool> may_share{true};

void force_plans(Route route, bool shared_memory) {
  forced_route = route;
  may_share = shared_memory;
}

bool serves(Device device) { return platform::serves(device); }

std::string problem(int device) {
  try {
    const platform::DeviceGuard guard(device);
    platform::require_grid_sync(device);
    // This loads the module, so it fails if the build has no code for the card.
    platform::blocks_per_multiprocessor(entry_for<RoseStep>(true), 0);
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

template <class Kernel>
static Plan plan_for(const Kernel& kernel, Route route, int blocks, size_t most_shared_bytes) {
  Memory memory(nullptr, nullptr, blocks);
  kernel.buffers(memory);
  const bool fits = may_share && kReductionBytes + memory.local_bytes <= most_shared_bytes;
  // Never an empty workspace, whose address would be null: see entry().
  return {blocks, larger(memory.common_bytes, size_t{64}), memory.local_bytes, fits, route};
}

template <class Kernel>
static Plan cheapest_step(const Kernel& kernel, const Plan& whole_grid, size_t most_shared_bytes) {
  std::vector<Plan> plans{plan_for(kernel, Route::kBlock, 1, most_shared_bytes), whole_grid};
  const Plan cluster =
      plan_for(kernel, Route::kCluster, platform::cluster_blocks(), most_shared_bytes);
  if (platform::runs_as_cluster(entry_for<Kernel>(cluster.local_is_shared), cluster.blocks,
                                shared_bytes(cluster))) {
    plans.push_back(cluster);
  }

  for (const Plan& plan : plans) {
    if (plan.route == forced_route) return plan;
  }
  return *std::min_element(plans.begin(), plans.end(), [&](const Plan& a, const Plan& b) {
    return cost_of(a, kernel.work()) < cost_of(b, kernel.work());
  });
}

template <class Kernel>
Plan plan(const Kernel& kernel, int device) {
  const platform::DeviceGuard guard(device);
  const size_t granted = platform::grant_shared_memory(entry_for<Kernel>(true), device);
  const int multiprocessors = platform::multiprocessors(device);
  const auto at_most = [&](int most_blocks) {
    const int blocks = larger(1, smaller(kernel.work().items, most_blocks));
    const Route route = blocks == 1 ? Route::kBlock : Route::kGrid;
    return plan_for(kernel, Kernel::kSyncsGrid ? route : Route::kNone, blocks, granted);
  };

  // A grid barrier needs all blocks resident at once, and costs more with each.
  const Plan one_each = at_most(multiprocessors);
  if constexpr (std::is_base_of_v<Stepping, Kernel>) {
    return cheapest_step(kernel, one_each, granted);
  } else if constexpr (Kernel::kSyncsGrid) {
    return one_each;
  } else {
    const int resident = platform::blocks_per_multiprocessor(
        entry_for<Kernel>(one_each.local_is_shared), shared_bytes(one_each));
    return at_most(multiprocessors * resident);
  }
}

template <class Kernel>
void launch(const Kernel& kernel, const Plan& plan, char* workspace, int device, void* stream) {
  const platform::DeviceGuard guard(device);
  Launch<Kernel> parameter{kernel, plan, workspace};
  platform::launch(entry_for<Kernel>(plan.local_is_shared), parameter, plan.blocks,
                   shared_bytes(plan), plan.route, stream);
}

#define FASTTA_INSTANTIATE(Kernel)        \
  template Plan plan(const Kernel&, int); \
  template void launch(const Kernel&, const Plan&, char*, int, void*);
FASTTA_KERNELS(FASTTA_INSTANTIATE)

}  // namespace fastta::cuda
