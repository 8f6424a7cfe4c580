#!/usr/bin/env bash
# Runs the kernels' tests under sanitizers: the CPU kernels, and the CUDA kernels on host threads.
#
# Usage: scripts/sanitize.sh [cpu] [cuda-races] [cuda-memory] [cuda-counts]      (default: all)
# Needs Linux, GCC, and the build requirements of pyproject.toml in the current environment.
set -euo pipefail
cd "$(dirname "$0")/.."

build() {  # name, sanitizers, further CMake options
  cmake -S . -B "build/$1" -G Ninja -DCMAKE_CXX_COMPILER=g++ -DFASTTA_CUDA=OFF \
    -DPython_EXECUTABLE="$(command -v python)" -DFASTTA_SANITIZE="$2" "${@:3}" >/dev/null
  cmake --build "build/$1"
}

run_tests() {  # name, sanitizer's runtime, further pytest options
  # Python is not instrumented, so the runtime must come first. It needs libstdc++ to see throws.
  LD_PRELOAD="$(g++ -print-file-name="$2") $(g++ -print-file-name=libstdc++.so)" \
    FASTTA_TEST_EXTENSION=$(echo build/"$1"/_C*.so) \
    python -m pytest -q --capture=sys -m "not cuda" tests/native "${@:3}"
}

export ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1"
emulation="-DFASTTA_EMULATION=$PWD/tests/native/emulation"

(($#)) || set -- cpu cuda-races cuda-memory cuda-counts
for check in "$@"; do
  echo "== $check"
  case $check in
    cpu)
      build cpu address,undefined
      run_tests cpu libasan.so
      ;;
    cuda-races)  # 3 blocks of 2 narrow warps, which keeps it quick, and clusters of 4
      build cuda-races thread "$emulation"
      FASTTA_EMULATED_GPU="3 2 4 49152 4" OMP_NUM_THREADS=1 run_tests cuda-races libtsan.so
      ;;
    cuda-memory)  # scratch in global memory, then every route, then real warps of 32 threads
      build cuda-memory address,undefined "$emulation"
      FASTTA_EMULATED_GPU="2 2 2 0 0" run_tests cuda-memory libasan.so
      FASTTA_EMULATED_GPU="2 2 2 49152 4" run_tests cuda-memory libasan.so -k routes
      FASTTA_EMULATED_GPU="2 2 32 49152 0" run_tests cuda-memory libasan.so -k "not routes"
      ;;
    cuda-counts)  # launches and barriers, with as many blocks as an H200 has, of one thread each
      build cuda-memory address,undefined "$emulation"
      FASTTA_EMULATED_GPU="132 1 1 232448 8" run_tests cuda-memory libasan.so -k cuda_counts
      ;;
    *) echo "unknown check: $check" >&2; exit 2 ;;
  esac
done
