#!/usr/bin/env bash
# Runs the last release's own tests of the public interface, its saved files and its docs' examples
# against this checkout. Needs the git history. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
release=70ab67d
checkout=$PWD
old=$(mktemp -d)
trap 'rm -rf "$old"' EXIT
git archive $release tests docs README.md pyproject.toml | tar -x -C "$old"
cd "$old"

# Those tests set themselves up through private modules, which have moved. No assertion changes,
# but that the public names are now a superset.
find tests -name '*.py' -exec sed -i -E '
  s/^from fastta import (RoseCache, )?native$/from fastta import RoseCache\nfrom fastta.core import native/
  s/fastta\.storage/fastta.core.storage/
  s/fastta\.data/fastta.sources/
  s/fastta\.adapter/fastta.methods.adapter/
  s/fastta\.cli\.classify\.rows/fastta.cli.rows/
  s/fastta\.reference\.features/fastta.core.tensors/
  s/from fastta\.baselines import OnZeta/from fastta.methods.onzeta import OnZeta/
  s/fastta\.baselines\.Dota/fastta.methods.dota.Dota/
  s/^from fastta\.clip import Encoder$/from fastta.encoders.encoder import Encoder/
  s/^from fastta\.clip import models$/from fastta.encoders.location import Location/
  /load_model = models.load_model/d
  s/monkeypatch.setattr\(models, .*/monkeypatch.setattr(Location, "of", lambda *_: Location(MODEL, "openai"))/
  s/Progress\.read\(read_record\(VERSION_1\)\)/Progress.read(classifier, VERSION_1)/
  s/(def failing|original)\(\*arguments\)/\1(*arguments, **keywords)/
  s/(dying|save)\(self\)/\1(self, **keywords)/
  s/assert set\((fastta.__all__|public)\) == /assert set(\1) >= /
' {} +

# One expects an error for a list in UTF-16, which now works. One expects the logits that gaussian
# gave before it was corrected; tests/gaussian opens that same file.
outdated="test_a_list_file or (version_1_open_whole and gaussian)"
PYTHONPATH=$checkout python -m pytest -q -k "not ($outdated)" "$@" \
  tests/test_{public_interface,docs}.py \
  tests/caches/test_state.py \
  tests/classifier/test_{format,jobs,saving}.py tests/cli/classify \
  tests/evaluation/test_{evaluate,feature_files}.py
