// The exports of fastta._C, which fastta/_C.pyi describes.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bound_kernel.h"
#include "cpu/launch.h"
#include "cuda/launch.h"

namespace py = pybind11;
using fastta::BoundKernel;
using fastta::Plan;
using fastta::Route;

PYBIND11_MODULE(_C, module) {
  module.attr("source_hash") = FASTTA_SOURCE_HASH;
  module.def("instruction_sets", &fastta::cpu::instruction_sets);
  module.def("use_instruction_set", &fastta::cpu::use_instruction_set);

  py::enum_<Route>(module, "Route")
      .value("none", Route::kNone)
      .value("block", Route::kBlock)
      .value("cluster", Route::kCluster)
      .value("grid", Route::kGrid);
  py::class_<Plan>(module, "Plan")
      .def_readonly("route", &Plan::route)
      .def_readonly("local_is_shared", &Plan::local_is_shared);

#ifdef FASTTA_CUDA
  module.attr("has_cuda") = true;
  module.def("cuda_problem", &fastta::cuda::problem);
  module.def("force_cuda_plans", &fastta::cuda::force_plans);
#else
  module.attr("has_cuda") = false;
#endif

  py::class_<BoundKernel>(module, "Kernel")
      .def(py::init(&BoundKernel::bind))
      .def_readonly("workspace", &BoundKernel::workspace)
      .def_readonly("plan", &BoundKernel::plan)
      .def("run", &BoundKernel::run)
      .def("step", &BoundKernel::step);
}
