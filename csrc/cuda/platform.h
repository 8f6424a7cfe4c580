// All that the kernels take from CUDA. tests/native/emulation has the same on host threads.
#pragma once

#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "core/arguments.h"

namespace fastta::cuda::platform {

constexpr int kMaxThreads = 512;

// __grid_constant__ lets a kernel point into its parameters without copying them to the stack.
#define FASTTA_ENTRY __global__ __launch_bounds__(platform::kMaxThreads, 1)
#define FASTTA_PARAMETER const __grid_constant__

FASTTA_BOTH constexpr int lanes() { return 32; }
FASTTA_BOTH constexpr int threads() { return kMaxThreads; }
FASTTA_FN int thread_index() { return threadIdx.x; }
FASTTA_FN int block_index() { return blockIdx.x; }
FASTTA_FN int block_count() { return gridDim.x; }

FASTTA_FN void sync_warp() { __syncwarp(); }
FASTTA_FN void sync_block() { __syncthreads(); }
FASTTA_FN void sync_grid() { cooperative_groups::this_grid().sync(); }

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

// What every card grants a block without being asked.
inline size_t max_shared_bytes() { return 48 * 1024; }

inline bool serves(Device device) { return device.is_cuda; }

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or it would be blamed on the next launch
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    check(cudaGetDevice(&previous_));
    if (previous_ != device_) check(cudaSetDevice(device_));
  }
  ~DeviceGuard() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_, previous_;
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

template <class Launch>
int blocks_per_multiprocessor(void (*entry)(Launch), size_t shared_bytes) {
  int count;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, entry, threads(), shared_bytes));
  return count;
}

template <class Launch>
void launch(void (*entry)(Launch), Launch& parameter, int blocks, size_t shared_bytes,
            bool syncs_grid, void* stream) {
  const void* function = reinterpret_cast<const void*>(entry);
  void* parameters[] = {&parameter};
  const auto queue = static_cast<cudaStream_t>(stream);
  check(syncs_grid
            ? cudaLaunchCooperativeKernel(function, blocks, threads(), parameters, shared_bytes,
                                          queue)
            : cudaLaunchKernel(function, blocks, threads(), parameters, shared_bytes, queue));
}

}  // namespace fastta::cuda::platform
