// A kernel together with its checked arguments and its workspace, as Python holds it.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <string>

#include "core/kernel.h"

namespace fastta {

class BoundKernel {
 public:
  // `allocate(bytes)` returns a uint8 tensor on the arguments' device.
  static std::unique_ptr<BoundKernel> bind(const std::string& name, pybind11::dict arguments,
                                           pybind11::function allocate);
  virtual ~BoundKernel() = default;

  virtual void run(int threads) = 0;

  // For the fused steps: one step for each row of `features`. `extra` holds the aux features
  // for a kernel that has them, and otherwise tuned cosines or None.
  virtual void step(pybind11::handle features, pybind11::handle extra, pybind11::handle out,
                    bool update, int threads) = 0;

  Plan plan;
  pybind11::object workspace;
};

}  // namespace fastta
