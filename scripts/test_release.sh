#!/usr/bin/env bash
# Runs the examples of the last release's docs against this checkout. Needs the git history.
set -euo pipefail
cd "$(dirname "$0")/.."
release=3a0849e
docs=$(mktemp -d)
trap 'rm -rf "$docs"' EXIT
git archive $release README.md docs | tar -x -C "$docs"
FASTTA_TEST_DOCS=$docs python -m pytest -q tests/test_docs.py -k examples "$@"
