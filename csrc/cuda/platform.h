// All that the kernels take from CUDA. tests/native/emulation has the same on host threads.
#pragma once

#include <cooperative_groups.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "core/arguments.h"
#include "core/kernel.h"

namespace fastta::cuda::platform {

constexpr int kMaxThreads = 512;

// __grid_constant__ lets a kernel point into its parameters without copying them to the stack.
#define FASTTA_ENTRY __global__ __launch_bounds__(platform::kMaxThreads, 1)
#define FASTTA_PARAMETER const __grid_constant__
#define FASTTA_ASSUME __builtin_assume

FASTTA_BOTH constexpr int lanes() { return 32; }
FASTTA_BOTH constexpr int threads() { return kMaxThreads; }
// Read anew each time. Otherwise the compiler works out every loop's addresses ahead and, with its
// registers full of them, issues loads one at a time.
FASTTA_FN int thread_index() {
  int index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  FASTTA_ASSUME(0 <= index && index < kMaxThreads);
  return index;
}
FASTTA_FN int block_index() { return blockIdx.x; }
FASTTA_FN int block_count() { return gridDim.x; }

FASTTA_FN void sync_warp() { __syncwarp(); }
FASTTA_FN void sync_block() { __syncthreads(); }
FASTTA_FN void sync_grid() { cooperative_groups::this_grid().sync(); }
FASTTA_FN void sync_cluster() {
#if __CUDA_ARCH__ >= 900
  cooperative_groups::this_cluster().sync();
#else
  __trap();  // runs_as_cluster() rules this out
#endif
}

FASTTA_FN unsigned ballot(bool vote) { return __ballot_sync(0xffffffffu, vote); }
FASTTA_FN int lowest_bit(unsigned bits) { return __ffs(bits) - 1; }

template <class T>
FASTTA_FN T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(0xffffffffu, value, mask);
}

FASTTA_FN void atomic_add(int64_t* total, int64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(total), static_cast<unsigned long long>(value));
}

FASTTA_FN char* shared_memory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

inline bool serves(Device device) { return device.is_cuda; }

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or it would be blamed on the next launch
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

// Makes a device current for a while. What comes back is the thread's context, which may be none:
// setting the previous device would open a context on GPU 0 for a thread that never used it.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) {
    int current;
    check(cudaGetDevice(&current));  // which also finds the driver, or throws
    driver().get_context(&previous_);
    has_switched_ = !previous_ || current != device;
    if (has_switched_) check(cudaSetDevice(device));
  }
  ~DeviceGuard() {
    if (has_switched_) driver().set_context(previous_);
  }

 private:
  // Looked up when needed, so that the module also loads where there is no driver.
  struct Driver {
    void* library = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_context)(void**) = (int (*)(void**))dlsym(library, "cuCtxGetCurrent");
    int (*set_context)(void*) = (int (*)(void*))dlsym(library, "cuCtxSetCurrent");
  };
  static const Driver& driver() {
    static const Driver driver;
    return driver;
  }

  void* previous_ = nullptr;
  bool has_switched_;
};

inline int multiprocessors(int device) {
  int count;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device));
  return count;
}

inline void require_grid_sync(int device) {
  int supported;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrCooperativeLaunch, device));
  if (!supported) throw std::runtime_error("the device has no cooperative launch");
}

// Lets the kernel's blocks have all the shared memory that the card allows, and says how much.
template <class Launch>
size_t grant_shared_memory(void (*entry)(Launch), int device) {
  int bytes;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  check(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  return bytes;
}

template <class Launch>
int blocks_per_multiprocessor(void (*entry)(Launch), size_t shared_bytes) {
  int count;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, entry, threads(), shared_bytes));
  return count;
}

// The most that every card with clusters allows.
inline int cluster_blocks() { return 8; }

// A launch of one cluster.
class ClusterShape {
 public:
  ClusterShape(int blocks, size_t shared_bytes, cudaStream_t stream) {
    size_.id = cudaLaunchAttributeClusterDimension;
    size_.val.clusterDim = {unsigned(blocks), 1, 1};
    config_ = {dim3(blocks), dim3(threads()), shared_bytes, stream, &size_, 1};
  }
  ClusterShape(const ClusterShape&) = delete;

  const cudaLaunchConfig_t* config() const { return &config_; }

 private:
  cudaLaunchAttribute size_{};
  cudaLaunchConfig_t config_{};
};

// False on cards before 9.0, for code that was compiled for those, and on a slice of a card that
// is too small.
template <class Launch>
bool runs_as_cluster(void (*entry)(Launch), int blocks, size_t shared_bytes) {
  const void* function = reinterpret_cast<const void*>(entry);
  cudaFuncAttributes compiled;
  check(cudaFuncGetAttributes(&compiled, function));
  if (compiled.ptxVersion < 90) return false;

  const ClusterShape shape(blocks, shared_bytes, nullptr);
  int clusters = 0;
  if (cudaOccupancyMaxActiveClusters(&clusters, function, shape.config()) != cudaSuccess) {
    cudaGetLastError();
    return false;
  }
  return clusters > 0;
}

template <class Launch>
void launch(void (*entry)(Launch), Launch& parameter, int blocks, size_t shared_bytes, Route route,
            void* stream) {
  const void* function = reinterpret_cast<const void*>(entry);
  void* parameters[] = {&parameter};
  const auto queue = static_cast<cudaStream_t>(stream);
  if (route == Route::kGrid) {
    check(
        cudaLaunchCooperativeKernel(function, blocks, threads(), parameters, shared_bytes, queue));
  } else if (route == Route::kCluster) {
    const ClusterShape shape(blocks, shared_bytes, queue);
    check(cudaLaunchKernelExC(shape.config(), function, parameters));
  } else {
    check(cudaLaunchKernel(function, blocks, threads(), parameters, shared_bytes, queue));
  }
}

}  // namespace fastta::cuda::platform
