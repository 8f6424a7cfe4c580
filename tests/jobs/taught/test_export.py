"""The ONNX file, run as docs/taught.md shows, in a process that can't import torch."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import fastta
from fastta.demo import draw_pictures
from fastta.jobs.taught import onnx_graph
from fastta.models.resizing import Resizing
from tests.jobs.taught.conftest import TOY, share_right

WITHOUT_TORCH = """
import json, sys
sys.modules.update(torch=None, fastta=None, onnx=None)
import numpy as np, onnxruntime
from PIL import Image

session = onnxruntime.InferenceSession("model.onnx")
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
for path in sys.argv[1:]:
    (given,) = session.run(None, {"images": np.asarray(Image.open(path).convert("RGB"))[None]})
    label = classes[given[0].argmax()].replace("(no class)", "")
    print(json.dumps({"path": path, "label": label, "sum": float(given.sum())}))
"""


def rows_without_torch(paths):
    lines = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, *paths]).splitlines()
    return list(map(json.loads, lines))


def test_the_file_gives_the_labels_of_classify(run, truth):
    outcome = run("export mine.safetensors -o model.onnx --check new")
    assert f"fastta's label for {len(truth)} of {len(truth)}." in outcome.err
    rows, expected = rows_without_torch(truth), run("classify new --from mine.safetensors").rows
    assert [row["label"] for row in rows] == [row["label"] for row in expected]
    assert [row["sum"] for row in rows] == pytest.approx([1] * len(rows), abs=1e-5)
    assert str(Path(fastta.__file__).parent).encode() not in Path("model.onnx").read_bytes()

    batch = np.stack([np.asarray(picture) for picture in draw_pictures(3)[0]])
    assert onnxruntime.InferenceSession("model.onnx").run(None, {"images": batch})[0].shape == (
        3,
        4,
    )

    full_size = Path("model.onnx").stat().st_size
    assert run("export mine.safetensors -o model.onnx --small").status == 0
    assert Path("model.onnx").stat().st_size < 0.6 * full_size
    assert share_right(rows_without_torch(truth), truth) > 0.9


def test_a_file_that_strays_from_fastta_is_not_written(run, monkeypatch):
    text = onnx_graph._resizing_text
    monkeypatch.setattr(
        onnx_graph, "_resizing_text", lambda r, version: text(replace(r, size=200), version)
    )
    outcome = run("export mine.safetensors -o model.onnx --small")
    assert (outcome.status, Path("model.onnx").exists()) == (1, False)
    assert "cosine of only" in outcome.err


def test_what_cannot_be_exported_says_why(run):
    run("label new --save alone", *TOY, "--aux-model", "none")
    assert "taught without one" in run("export alone -o model.onnx --small").err
    assert "not written by fastta" in run("export alone -o mine.csv").err


@pytest.mark.parametrize("size", [(97, 64), (64, 101), (400, 333), (9, 12)])
@pytest.mark.parametrize(
    "resizing",
    [
        Resizing((24, 32), None, Image.Resampling.BICUBIC, False),
        Resizing(37, (32, 32), Image.Resampling.BICUBIC, False),
        Resizing(37, (32, 32), Image.Resampling.BILINEAR, True),
    ],
)
def test_the_graph_resizes_as_pillow_does(resizing, size):
    pixels = np.random.default_rng(0).integers(60, 200, (*size, 3), dtype=np.uint8)
    graph = onnx.parser.parse_model(onnx_graph._resizing_text(resizing, 10)).SerializeToString()
    (resized,) = onnxruntime.InferenceSession(graph).run(None, {"images": pixels[None]})
    assert np.abs(resized[0] - np.asarray(resizing(Image.fromarray(pixels)))).max() <= 1
