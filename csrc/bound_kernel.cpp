#include "bound_kernel.h"

#include "cpu/launch.h"
#include "cuda/launch.h"
#include "encoder/all.h"
#include "kernels/all.h"

namespace py = pybind11;

namespace fastta {
namespace {

template <class Kernel, bool kRunsOnCuda>
class Bound final : public BoundKernel {
 public:
  Bound(py::dict arguments, const py::function& allocate)
      : arguments_(std::move(arguments)), kernel_(read()) {
    plan = make_plan();
    const int64_t bytes = plan.workspace_bytes();
    workspace = allocate(bytes);
    memory_ = reader_.dense<char>(workspace.ptr(), "workspace", {bytes});
  }

  void run(int threads) override {
    require(!kSteps, "this kernel is called through step()");
    launch(kernel_, threads);
  }

  void step(py::handle features, py::handle extra, py::handle out, bool update,
            int threads) override {
    require(kSteps, "this kernel is called through run()");
    if constexpr (kSteps) {
      Kernel call = kernel_;
      call.features = reader_.rows(features.ptr(), "features", call.dim);
      if (call.aux_dim > 0) {
        require(!extra.is_none(), "this kernel needs aux features");
        call.aux = reader_.rows(extra.ptr(), "aux", call.aux_dim);
        require(call.aux.count == call.features.count, "aux must have a row a feature");
      } else if (!extra.is_none()) {
        call.tuned = reader_.rows(extra.ptr(), "cosines", call.classes);
        require(call.tuned.count == call.features.count, "cosines must have a row a feature");
      }
      call.out = reader_.dense<float>(out.ptr(), "out", {call.features.count, call.classes});
      call.update = update;
      launch(call, threads);
    }
  }

 private:
  static constexpr bool kSteps = std::is_base_of_v<Stepping, Kernel>;

  Kernel read() {
    Arguments arguments(arguments_.ptr(), reader_);
    return Kernel(arguments);
  }

  Plan make_plan() const {
    const Device device = reader_.device();
#ifdef FASTTA_CUDA
    if constexpr (kRunsOnCuda) {
      if (cuda::serves(device)) return cuda::plan(kernel_, device.index);
    }
#endif
    require(!device.is_cuda,
            kRunsOnCuda ? "fastta was built without CUDA" : "this kernel runs only on the CPU");
    return cpu::plan(kernel_);
  }

  void launch(const Kernel& kernel, int threads) const {
    [[maybe_unused]] void* stream = reader_.current_stream();
    const py::gil_scoped_release release;
#ifdef FASTTA_CUDA
    if constexpr (kRunsOnCuda) {
      const Device device = reader_.device();
      if (cuda::serves(device)) return cuda::launch(kernel, plan, memory_, device.index, stream);
    }
#endif
    cpu::launch(kernel, plan, memory_, threads);
  }

  py::dict arguments_;  // keeps the kernel's pointers alive
  TensorReader reader_;
  Kernel kernel_;
  char* memory_;
};

}  // namespace

std::unique_ptr<BoundKernel> BoundKernel::bind(const std::string& name, py::dict arguments,
                                               py::function allocate) {
#define FASTTA_BIND(Kernel, on_cuda) \
  if (name == #Kernel)               \
    return std::make_unique<Bound<Kernel, on_cuda>>(std::move(arguments), allocate);
#define FASTTA_BIND_EVERYWHERE(Kernel) FASTTA_BIND(Kernel, true)
#define FASTTA_BIND_ON_CPU(Kernel) FASTTA_BIND(Kernel, false)
  FASTTA_KERNELS(FASTTA_BIND_EVERYWHERE)
  FASTTA_ENCODER_KERNELS(FASTTA_BIND_ON_CPU)
  throw py::value_error("there is no kernel called " + name);
}

}  // namespace fastta
