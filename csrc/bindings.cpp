// The exports of fastta._C, which fastta/_C.pyi describes.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bound_kernel.h"
#include "cpu/launch.h"
#include "cuda/launch.h"

namespace py = pybind11;
using fastta::BoundKernel;

PYBIND11_MODULE(_C, module) {
  module.attr("source_hash") = FASTTA_SOURCE_HASH;
  module.def("instruction_sets", &fastta::cpu::instruction_sets);
  module.def("use_instruction_set", &fastta::cpu::use_instruction_set);

#ifdef FASTTA_CUDA
  module.attr("has_cuda") = true;
  module.def("cuda_problem", &fastta::cuda::problem);
#else
  module.attr("has_cuda") = false;
#endif

  py::class_<BoundKernel>(module, "Kernel")
      .def(py::init(&BoundKernel::bind))
      .def_readonly("workspace", &BoundKernel::workspace)
      .def("run", &BoundKernel::run)
      .def("step", &BoundKernel::step);
}
