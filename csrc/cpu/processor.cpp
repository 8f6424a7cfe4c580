// What this processor offers.
#include <algorithm>
#include <atomic>
#include <thread>

#include "core/arguments.h"
#include "cpu/launch.h"

namespace fastta::cpu {
namespace {

// A thread must save more time than waking it takes: about 10 µs of multiply-adds.
constexpr double kCostOfAThread = 100e3;
constexpr int kMaxThreads = 32;

std::atomic<int> in_use{int(instruction_sets().size()) - 1};

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> sets{"baseline"};
#ifdef FASTTA_X86
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    sets.push_back("avx512");
  }
#endif
  return sets;
}

void use_instruction_set(const std::string& name) {
  const auto sets = instruction_sets();
  const auto found = std::find(sets.begin(), sets.end(), name);
  require(found != sets.end(), "this processor lacks that instruction set");
  in_use = int(found - sets.begin());
}

InstructionSet instruction_set() { return InstructionSet(in_use.load()); }

int useful_threads(Work work) {
  static const int cores = std::clamp(int(std::thread::hardware_concurrency()), 1, kMaxThreads);
  const double paying = std::min(work.cost / kCostOfAThread, double(work.items));
  return int(std::clamp(paying, 1.0, double(cores)));
}

}  // namespace fastta::cpu
