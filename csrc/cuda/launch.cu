// Every kernel, for CUDA.
#include <stdexcept>

#include "cuda/launch.h"
#include "cuda/team.h"
#include "kernels/all.h"

namespace fastta::cuda {

template <class Kernel>
struct Launch {
  Kernel kernel;
  Plan plan;
  char* workspace;
};

template <class Kernel>
FASTTA_ENTRY void entry(FASTTA_PARAMETER Launch<Kernel> launch) {
  const Plan& plan = launch.plan;
  char* local = plan.local_is_shared ? platform::shared_memory() + kReductionBytes
                                     : launch.workspace + plan.common_bytes +
                                           platform::block_index() * plan.local_bytes;
  Memory memory(launch.workspace, local, plan.blocks);
  launch.kernel.run(Grid{}, launch.kernel.buffers(memory));
}

static size_t shared_bytes(const Plan& plan) {
  return kReductionBytes + (plan.local_is_shared ? plan.local_bytes : 0);
}

bool serves(Device device) { return platform::serves(device); }

std::string problem(int device) {
  try {
    const platform::DeviceGuard guard(device);
    platform::require_grid_sync(device);
    // This loads the module, so it fails if the build has no code for the card.
    platform::blocks_per_multiprocessor(entry<RoseStep>, 0);
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

template <class Kernel>
Plan plan(const Kernel& kernel, int device) {
  const platform::DeviceGuard guard(device);
  const int resident =
      platform::blocks_per_multiprocessor(entry<Kernel>, platform::max_shared_bytes());
  // A grid barrier needs all blocks resident at once, and costs more with each.
  const int room = platform::multiprocessors(device) * (Kernel::kSyncsGrid ? 1 : resident);
  const int blocks = larger(1, smaller(kernel.work().items, room));

  Memory memory(nullptr, nullptr, blocks);
  kernel.buffers(memory);
  const bool fits = kReductionBytes + memory.local_bytes <= platform::max_shared_bytes();
  return {blocks, memory.common_bytes, memory.local_bytes, fits};
}

template <class Kernel>
void launch(const Kernel& kernel, const Plan& plan, char* workspace, int device, void* stream) {
  const platform::DeviceGuard guard(device);
  Launch<Kernel> parameter{kernel, plan, workspace};
  platform::launch(entry<Kernel>, parameter, plan.blocks, shared_bytes(plan), Kernel::kSyncsGrid,
                   stream);
}

#define FASTTA_INSTANTIATE(Kernel)        \
  template Plan plan(const Kernel&, int); \
  template void launch(const Kernel&, const Plan&, char*, int, void*);
FASTTA_KERNELS(FASTTA_INSTANTIATE)

}  // namespace fastta::cuda
