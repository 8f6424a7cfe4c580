#!/usr/bin/env bash
# Everything that needs a real GPU: the tests, compute-sanitizer and the benchmarks.
#
# Run it after `pip install ".[test]"`. If all passes, it records the card and the hash of csrc/
# in docs/gpu-verified.json, which tests/test_public_interface.py holds the README to.
set -euo pipefail
cd "$(dirname "$0")/.."
results=${1:-build/gpu}
mkdir -p "$results"

python -c 'import fastta, torch; print(fastta.RoseCache(torch.eye(2).cuda(), backend="native"))'
FASTTA_SLOW_TESTS=1 python -m pytest -q -k cuda

# Without torch's allocator each tensor is an allocation of its own, whose bounds memcheck knows.
for tool in memcheck racecheck synccheck; do
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$tool" --error-exitcode 1 \
    --kernel-name kns=fastta python -m pytest -q -m cuda tests/native
done

python benchmarks/latency.py --output "$results/latency.json"
python benchmarks/latency.py --sections classes stream soak --output "$results/growth.json"
python benchmarks/pipeline.py --json "$results/pipeline.json"
python benchmarks/gaussian.py cost --device cuda | tee "$results/gaussian.txt"
python benchmarks/rta_image.py | tee "$results/rta_image.txt"

python - >"$results/verified.json" <<'PYTHON'
import json, torch, fastta.core.native
card, sources = torch.cuda.get_device_name(), fastta.core.native.source_hash()
print(json.dumps({"card": card, "torch": torch.__version__, "csrc": sources}, indent=1))
PYTHON
cp "$results/verified.json" docs/gpu-verified.json
