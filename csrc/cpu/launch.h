// Running a kernel on CPU threads, with the widest instructions that the processor has.
#pragma once

#include <string>
#include <vector>

#include "core/kernel.h"

namespace fastta::cpu {

#define FASTTA_DECLARE_LAUNCH(isa)                                                   \
  namespace isa {                                                                    \
  template <class Kernel>                                                            \
  void launch(const Kernel& kernel, const Plan& plan, char* workspace, int threads); \
  }
FASTTA_DECLARE_LAUNCH(baseline)
FASTTA_DECLARE_LAUNCH(avx2)
FASTTA_DECLARE_LAUNCH(avx512)
#undef FASTTA_DECLARE_LAUNCH

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// Those that this processor runs, narrowest first. The widest is in use until a test picks another.
std::vector<std::string> instruction_sets();
void use_instruction_set(const std::string& name);
InstructionSet instruction_set();

int useful_threads(Work work);

template <class Kernel>
Plan plan(const Kernel& kernel) {
  // A call may bring fewer threads than planned, so each has room for the whole job.
  Memory memory(nullptr, nullptr, 1);
  kernel.buffers(memory);
  return {useful_threads(kernel.work()), memory.common_bytes, memory.local_bytes, false};
}

template <class Kernel>
void launch(const Kernel& kernel, const Plan& plan, char* workspace, int threads) {
  threads = smaller(threads, plan.blocks);
#ifdef FASTTA_X86
  const InstructionSet set = instruction_set();
  if (set == InstructionSet::kAvx512) return avx512::launch(kernel, plan, workspace, threads);
  if (set == InstructionSet::kAvx2) return avx2::launch(kernel, plan, workspace, threads);
#endif
  baseline::launch(kernel, plan, workspace, threads);
}

}  // namespace fastta::cpu
