name: CI

on:
  push:
    branches: [main]
  pull_request:

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # For nvcc. No GPU is needed: the CUDA kernels are compiled, and tested on host threads.
    container: nvidia/cuda:13.0.0-devel-ubuntu24.04
    steps:
      - run: apt-get update && apt-get install -y git python3-dev python3-venv
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the last release's tests come from the history
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/run
        env:
          PIP_NO_CACHE_DIR: "1"
