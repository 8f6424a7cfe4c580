#!/usr/bin/env bash
# Everything that needs a real GPU, in stages that each run alone. docs/gpu.md describes them.
#
# Usage: scripts/verify_gpu.sh [STAGE ...]      (default: all but pets)
#   checks:      tests sanitizers racecheck record
#   benchmarks:  routes small-steps steps loss blocks folder rta-image pets
#
# Run it after `pip install ".[test]"`. Only pets needs data or a download. Results and logs go to
# $RESULTS, or else build/gpu. A stage is stopped after $STAGE_SECONDS, or else 570 seconds.
set -euo pipefail
cd "$(dirname "$0")/.."
results=${RESULTS:-build/gpu}
mkdir -p "$results"

identity() {
  python - <<'PYTHON'
import json, torch, fastta.core.native
card, sources = torch.cuda.get_device_name(), fastta.core.native.source_hash()
print(json.dumps({"card": card, "torch": torch.__version__, "csrc": sources}, indent=1))
PYTHON
}

within_the_limit() {
  local left=$((deadline - SECONDS)) status=0
  timeout --foreground --kill-after 10 $((left > 0 ? left : 1)) "$@" || status=$?
  ((status != 124)) || echo "$stage ran out of time: raise STAGE_SECONDS" >&2
  return $status
}

# A test that takes two minutes prints where each of its threads is.
cuda_tests=(python -m pytest -q -m cuda -n auto -o faulthandler_timeout=120 --durations 10)

sanitize() {  # tool, workers
  # Without torch's allocator each tensor is an allocation of its own, whose bounds are known.
  OMP_NUM_THREADS=1 PYTORCH_NO_CUDA_MEMORY_CACHING=1 within_the_limit \
    compute-sanitizer --tool "$1" --target-processes all --error-exitcode 1 \
    --kernel-name kns=fastta "${cuda_tests[@]}" --maxprocesses "$2" tests/native
}

latency() {
  within_the_limit python benchmarks/latency.py --device cuda --output "$results/$stage.json" "$@"
}

run_stage() {
  [[ $stage == pets ]] || export HF_HUB_OFFLINE=1
  case $stage in
    tests)  # the doctor fails if the kernels can't start, where tests would only be skipped
      within_the_limit python -m fastta doctor --device cuda
      within_the_limit "${cuda_tests[@]}" --maxprocesses 6
      identity >"$results/$stage.passed"
      ;;
    sanitizers)
      sanitize memcheck 6
      FASTTA_SMALL_CASES=1 sanitize synccheck 6
      identity >"$results/$stage.passed"
      ;;
    racecheck)
      FASTTA_SMALL_CASES=1 sanitize racecheck 8
      identity >"$results/$stage.passed"
      ;;
    record)  # tests/test_public_interface.py holds the README to this file
      for check in tests sanitizers racecheck; do identity | cmp - "$results/$check.passed"; done
      cp "$results/tests.passed" docs/gpu-verified.json
      ;;
    routes) latency --sections floors routes --classes 5 10 30 100 200 300 1000 ;;
    small-steps) latency --sections steps --classes 100 ;;
    steps) latency --sections steps --classes 1000 ;;
    loss) latency --sections ops --classes 1000 ;;
    blocks)
      latency --sections blocks --classes 1000
      within_the_limit python benchmarks/gaussian.py cost --device cuda
      ;;
    folder)
      within_the_limit python benchmarks/pipeline.py --device cuda --sections jobs limits \
        --json "$results/$stage.json"
      ;;
    rta-image)
      within_the_limit python benchmarks/rta_image.py --device cuda --json "$results/$stage.json"
      ;;
    pets)
      within_the_limit python benchmarks/papers.py "pets=${PETS:?name a folder with a folder a breed}" \
        --methods tpt 'rta-paper fusion=avg' rta-paper rta --device cuda --output "$results/$stage"
      ;;
    *) echo "unknown stage: $stage" >&2; exit 2 ;;
  esac
}

(($#)) || set -- tests sanitizers racecheck record routes small-steps steps loss blocks folder rta-image
for stage in "$@"; do
  echo "== $stage ($SECONDS s in)"
  rm -f "$results/$stage.passed"
  deadline=$((SECONDS + ${STAGE_SECONDS:-570}))
  run_stage 2>&1 | tee "$results/$stage.log"
done
