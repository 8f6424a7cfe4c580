"""`fastta demo`, its pictures and its model."""

import re
from collections import Counter
from pathlib import Path

import pytest
import torch
from PIL import Image

import fastta
from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.demo.report import places_to_show, print_table
from fastta.demo.trial import Attempt
from fastta.encoders.encoder import Encoder


def pixels(pictures):
    return [picture.tobytes() for picture in pictures]


def table_row(output, name):
    return re.search(rf"^ +{name} +(.*)$", output, re.MULTILINE)[1].split()


def test_pictures_depend_on_the_seed_alone_and_cover_the_classes_evenly():
    pictures, labels = draw_pictures(24, seed=3)
    assert Counter(labels) == dict.fromkeys(range(len(CLASSES)), 2)
    assert labels != sorted(labels)
    assert pixels(pictures) == pixels(draw_pictures(24, seed=3)[0])
    assert pixels(pictures) != pixels(draw_pictures(24, seed=4)[0])


def test_the_model_is_at_most_4_mb():
    folder = Path(MODEL.removeprefix("local-dir:"))
    assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= 4e6


def test_the_model_knows_the_shapes_with_cosines_like_clips_and_the_shift_hurts_it():
    encoder = Encoder(MODEL, device="cpu")
    text = encoder.encode_classes(CLASSES)
    accuracies = []
    for shifted in (False, True):
        pictures, labels = draw_pictures(120, seed=1, shifted=shifted)
        cosines = encoder.encode_images([*map(encoder.prepare, pictures)]) @ text.T
        assert 0.1 < cosines.min() < cosines.max() < 0.35
        accuracies.append((cosines.argmax(1) == torch.tensor(labels)).float().mean())
    assert accuracies[0] > 0.95
    assert 0.6 < accuracies[1] < 0.9


def test_the_demo_reports_what_a_classifier_predicts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--pictures", "12"]) == 0
    output = capsys.readouterr().out

    pictures, labels = draw_pictures(12, shifted=True)
    for name in ("zero-shot", "ROSE", "RTA"):
        classifier = fastta.Classifier(CLASSES, model=MODEL, method=name.lower())
        guesses = [prediction.index for prediction in classifier.classify(pictures)]
        right = sum(guess == label for guess, label in zip(guesses, labels, strict=True))
        assert table_row(output, name)[0] == f"{right / 12:.1%}"
    assert "The model is a toy" in output
    assert "fastta classify PHOTOS" in output
    assert [path.name for path in tmp_path.iterdir()] == ["fastta-demo.png"]
    with Image.open("fastta-demo.png") as sheet:
        assert sheet.width > 500


def test_harm_is_shown_as_plainly_as_help(capsys):
    labels = [0, 1, 2, 3]
    trials = {"before": Attempt([0, 1, 2, 0], 1, "cpu"), "after": Attempt([0, 0, 0, 3], 2, "cpu")}
    print_table(labels, trials["before"], trials)
    assert table_row(capsys.readouterr().out, "after") == ["50.0%", "1", "2", "500.0", "cpu"]
    assert places_to_show(trials) == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "cause"), [("missing/sheet.png", "there is no folder"), ("sheet.txt", "end in .png")]
)
def test_an_impossible_output_is_refused_before_any_work(tmp_path, capsys, name, cause):
    assert main(["demo", "--output", str(tmp_path / name)]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
