"""A method is the same in Classifier, `classify` and `eval`, whether it is ours or a user's."""

import functools
import json

import pytest
import torch

import fastta
from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.io.images import find_images
from fastta.methods.adapter import Adapter
from fastta.methods.registry import PRESETS
from fastta.models.encoder import Encoder
from tests.jobs.stream.conftest import STREAM_METHODS, probabilities, toy
from tests.methods.own import Running, Saveable, Sharper

OWN = "tests.methods.own:Saveable"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for number, (picture, label) in enumerate(zip(*draw_pictures(12, shifted=True), strict=True)):
        (root / CLASSES[label]).mkdir(exist_ok=True)
        picture.save(root / CLASSES[label] / f"{number}.png")
    return root


@pytest.fixture(scope="module")
def pictures():
    return draw_pictures(12, seed=3, shifted=True)[0]


@pytest.mark.filterwarnings("ignore:rta-paper")
@pytest.mark.parametrize("method", [*STREAM_METHODS, OWN])
def test_all_three_give_the_same_logits(photos, method, monkeypatch, tmp_path):
    logits, step = [], Adapter.step

    def noting(self, *arguments, **keywords):
        scores = step(self, *arguments, **keywords)
        logits.append(scores.logits)
        return scores

    monkeypatch.setattr(Adapter, "step", noting)
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path.parent / "store"))
    views = 3 if method in PRESETS and PRESETS[method].views else 1
    length = {"length": 12} if method == "onzeta" else {}
    flags = ["--model", MODEL, "--device", "cpu", "--views", str(views)]
    output = ["--classes", str(photos), "--keep-order", "-o", str(tmp_path / "rows.jsonl")]

    expected = list(toy(method, photos, views=views, **length).classify(photos))
    assert main(["classify", str(photos), "--method", method, *flags, *output]) == 0
    assert main(["eval", str(photos), "--methods", method, "--streams", "given", *flags]) == 0
    from_python, from_classify, from_eval = torch.cat(logits)[:36].split(12)
    torch.testing.assert_close(from_classify, from_python, atol=1e-3, rtol=0)
    torch.testing.assert_close(from_eval, from_python, atol=1e-3, rtol=0)
    rows = map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())
    assert [row["label"] for row in rows] == [p.label for p in expected]


def test_label_and_eval_agree_on_joint(photos, tmp_path):
    options = {"model": MODEL, "aux_model": MODEL, "store": False, "device": "cpu"}
    labelled = fastta.label(list(find_images([photos])), photos, **options)
    fastta.evaluate(photos, "joint", streams="given", **options).save_predictions(
        tmp_path / "p.csv"
    )
    rows = [line.split(",") for line in (tmp_path / "p.csv").read_text().splitlines()[1:]]
    assert [row[-2] for row in rows] == [p.label for p in labelled]
    assert [float(row[-1]) for row in rows] == pytest.approx(
        [p.confidence for p in labelled], abs=1e-4
    )
    with pytest.raises(ValueError, match="use fastta label"):
        toy("joint")


def test_a_users_class_gets_the_models_scale_and_its_options(monkeypatch):
    scale = 117.0
    monkeypatch.setattr(Encoder, "logit_scale", scale)
    own = toy(Running, rate=0.5).cache
    assert (own.logit_scale, own.rate) == (scale, 0.5)
    assert toy(fastta.TdaCache).cache.options["logit_scale"] == scale
    assert toy(functools.partial(Running, logit_scale=7)).cache.logit_scale == 7
    with pytest.warns(UserWarning, match="runs at a logit scale of 100"):
        toy(lambda text: fastta.TdaCache(text))
    with pytest.raises(TypeError, match=r"no option 'speed'.*rate"):
        toy(Running, speed=1)
    with pytest.raises(TypeError, match="onzeta needs the option 'length'"):
        toy("onzeta")


@pytest.mark.parametrize("method", [Running, "dota"])
def test_any_method_can_be_read_without_learning_and_be_reset(pictures, method):
    classifier, other = toy(method), toy(method)
    first = probabilities(classifier, pictures[:6])
    read = probabilities(classifier, pictures[6:], adapt=False)
    torch.testing.assert_close(read[0], probabilities(other, pictures[:7])[6], atol=1e-4, rtol=0)
    backwards = probabilities(classifier, pictures[:5:-1], adapt=False)
    torch.testing.assert_close(backwards.flip(0), read, atol=1e-4, rtol=0)
    classifier.reset()
    assert torch.equal(probabilities(classifier, pictures[:6]), first)


@pytest.mark.parametrize(
    ("method", "options"),
    [(OWN, {"rate": 0.3}), (Saveable, {}), (Sharper, {"alpha": 5}), ("dota", {})],
)
def test_a_method_with_a_state_dict_is_saved(pictures, tmp_path, method, options):
    classifier = toy(method, **options)
    list(classifier.classify(pictures[:6]))
    classifier.save(tmp_path / "state")
    if method in (OWN, Saveable):
        with pytest.raises(ValueError, match="give that as the method again"):
            fastta.load(tmp_path / "state")
    loaded = fastta.Classifier.load(tmp_path / "state", method=method, device="cpu")
    assert torch.equal(probabilities(loaded, pictures[6:]), probabilities(classifier, pictures[6:]))
