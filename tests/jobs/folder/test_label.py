"""`fastta.label` and the command, with no labels."""

import csv
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import fastta
from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.models import pipeline
from fastta.models.encoder import Encoder
from tests.jobs.stream.conftest import toy

MODELS = {"model": MODEL, "aux_model": MODEL, "device": "cpu", "store": False}
FLAGS = ["--classes", ",".join(CLASSES), "--model", MODEL, "--aux-model", MODEL, "--device", "cpu"]


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path / "store"))
    Path("photos").mkdir()
    for number, picture in enumerate(draw_pictures(20, shifted=True)[0]):
        picture.save(f"photos/{number:02}.png", compress_level=0)
    Path("photos/20.png").write_text("not a photo")
    return sorted(Path("photos").iterdir())


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_it_is_a_collection_of_the_features_in_any_order(paths):
    labelled = fastta.label("photos", CLASSES, batch_size=6, **MODELS)
    encoded, cache = toy("zero-shot", aux_model=MODEL, batch_size=6).encode(paths), toy().cache
    scale = cache.options["logit_scale"]
    expected = fastta.Collection(encoded.features, cache.text, aux=encoded.aux, logit_scale=scale)
    actual = torch.stack([p.probabilities for p in labelled[:20]])
    torch.testing.assert_close(actual, expected.logits[:20].softmax(1), atol=1e-3, rtol=0)
    assert labelled[-1].error.startswith("not an image")
    backwards = fastta.label(paths[::-1], CLASSES, batch_size=6, **MODELS)
    assert [p.to_dict() for p in backwards][::-1] == [p.to_dict() for p in labelled]


def test_each_image_is_decoded_once_for_both_models(paths, monkeypatch):
    opened, open_image = [], pipeline.opened_image

    def counting(source, **options):
        opened.append(source)
        return open_image(source, **options)

    monkeypatch.setattr(pipeline, "opened_image", counting)
    fastta.label(paths, CLASSES, **MODELS)
    assert len(opened) == len(paths)


def test_an_interrupted_run_goes_on_from_the_store(paths, monkeypatch):
    def interrupt(done, total):
        assert total == 21
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fastta.label(paths, CLASSES, batch_size=6, progress=interrupt, **MODELS | {"store": True})
    sizes, encode = [], Encoder.encode_images
    monkeypatch.setattr(Encoder, "encode_images", lambda e, x: sizes.append(len(x)) or encode(e, x))
    assert main(["label", "photos", *FLAGS, "--aux-model", "none", "-o", "out.csv"]) == 3
    assert sum(sizes) == 8
    assert [row["path"] for row in rows("out.csv")] == [str(path) for path in paths]


def test_a_threshold_withholds_labels_and_a_wrong_one_is_reported(paths, capsys):
    main(["label", "photos", *FLAGS, "--min-similarity", "0.9", "-o", "out.csv"])
    assert {row["label"] for row in rows("out.csv")} == {""}
    assert "rejects nearly everything" in capsys.readouterr().err
    with pytest.raises(ValueError, match="min_similarity must be between"):
        fastta.label(paths, CLASSES, min_similarity=25, model="never loaded")


def test_nothing_readable_is_an_error(paths):
    with pytest.raises(ValueError, match=r"none of the images could be read: .*20.png"):
        fastta.label(paths[20:], CLASSES, **MODELS)


def test_two_processes_give_the_rows_of_one(paths):
    main(["label", "photos", *FLAGS, "--no-store", "-o", "one.csv"])
    paths[20].unlink()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", *place]
    command = [*torchrun, "--nproc-per-node", "2", "-m", "fastta", "label", "photos", *FLAGS]
    source = {"PYTHONPATH": str(Path(fastta.__file__).parents[1])}
    subprocess.run([*command, "-o", "two.csv"], env=os.environ | source, check=True)
    for one, two in zip(rows("one.csv")[:20], rows("two.csv"), strict=True):
        assert (one["path"], one["label"]) == (two["path"], two["label"])
        assert float(one["confidence"]) == pytest.approx(float(two["confidence"]), abs=1e-3)
