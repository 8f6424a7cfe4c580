// Queueing a kernel on a CUDA stream. Nothing here waits for the device.
#pragma once

#include <string>

#include "core/arguments.h"
#include "core/kernel.h"

namespace fastta::cuda {

bool serves(Device device);

// Why the kernels cannot run on this device, or "" if they can.
std::string problem(int device);

// For tests and benchmarks: steps that are bound from now on take this route if the card has it, or
// with kNone the cheapest. Without `shared_memory`, every kernel's scratch is in global memory.
void force_plans(Route route, bool shared_memory);

template <class Kernel>
Plan plan(const Kernel& kernel, int device);

template <class Kernel>
void launch(const Kernel& kernel, const Plan& plan, char* workspace, int device, void* stream);

}  // namespace fastta::cuda
