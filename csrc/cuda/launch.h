// Queueing a kernel on a CUDA stream. Nothing here waits for the device.
#pragma once

#include <string>

#include "core/arguments.h"
#include "core/kernel.h"

namespace fastta::cuda {

bool serves(Device device);

// Why the kernels cannot run on this device, or "" if they can.
std::string problem(int device);

template <class Kernel>
Plan plan(const Kernel& kernel, int device);

template <class Kernel>
void launch(const Kernel& kernel, const Plan& plan, char* workspace, int device, void* stream);

}  // namespace fastta::cuda
