"""Teaching, tags and saved classifiers on a second device, beside the same on the CPU.

That device is a GPU, or else the one of pretended.py.
"""

import os
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import fastta
from fastta.demo import CLASSES, MODEL, draw_pictures
from tests.gpu import pretended

PRETENDS = "FASTTA_PRETENDED_DEVICE" in os.environ
PICTURES, LABELS = draw_pictures(120, seed=1, shifted=True)
LATER = draw_pictures(40, seed=2, shifted=True)[0]
TRUTH = [CLASSES[label] for label in LABELS]
TAGS = CLASSES[:3]
# In fp32, so that any difference is the methods' own, and not the models' rounding.
MODELS = {"model": MODEL, "aux_model": MODEL, "precision": "fp32"}


@pytest.fixture(
    params=[pretended.NAME if PRETENDS else pytest.param("cuda", marks=pytest.mark.cuda)]
)
def device(request):
    if PRETENDS:
        pretended.install()
    return request.param


def table(predictions):
    return torch.stack([prediction.probabilities for prediction in predictions]).cpu()


def assert_agree(ours, on_cpu):
    """A near tie between two neighbours may move a few rows, but no more."""
    differences = (ours - on_cpu).abs().amax(1)
    assert differences.median() < 1e-3
    assert (differences < 0.05).float().mean() >= 0.95


def taught_folder(device, **options):
    labelled = fastta.label(PICTURES, CLASSES, device=device, store=False, **MODELS | options)
    assert labelled.collection.logits.device.type == device
    labelled.teach({index: TRUTH[index] for index in range(20)} | {20: None})
    return labelled


def taught_tags(device, **options):
    tagged = fastta.tag(PICTURES, TAGS, device=device, store=False, **MODELS | options)
    assert tagged.collection.probabilities_of(0).device.type == device
    for tag in TAGS:
        tagged.teach(tag, {index: TRUTH[index] == tag for index in range(40)})
    return tagged


def test_a_taught_folder(device):
    ours, on_cpu = taught_folder(device), taught_folder("cpu")
    assert_agree(table(ours), table(on_cpu))
    assert_agree(ours.model_view(range(20)), on_cpu.model_view(range(20)))
    assert (ours.to_check.cpu() == on_cpu.to_check).float().mean() >= 0.95
    assert len({*ours.suggest(10)} & {*on_cpu.suggest(10)}) >= 7
    assert len({*ours.collection.neighbours(0)} & {*on_cpu.collection.neighbours(0)}) >= 10
    assert (ours.disputed, ours.warning) == (on_cpu.disputed, on_cpu.warning)

    for labelled in (ours, on_cpu):
        labelled.audit.record({index: TRUTH[index] for index in labelled.audit.sample(10)})
        labelled.set_classes(CLASSES[::-1])
        labelled.calibrate(LATER)
    assert ours.audit.accuracy.estimate == pytest.approx(on_cpu.audit.accuracy.estimate, abs=0.1)
    assert_agree(table(ours), table(on_cpu))


def test_taught_tags(device):
    ours, on_cpu = taught_tags(device), taught_tags("cpu")
    assert_agree(ours.probabilities, on_cpu.probabilities)
    assert_agree(table(ours), table(on_cpu))
    assert len({*ours.suggest(10, 0)} & {*on_cpu.suggest(10, 0)}) >= 7

    for tagged in (ours, on_cpu):
        asked = tagged.audit.sample(10, 0)
        tagged.audit.record(0, {index: TRUTH[index] == TAGS[0] for index in asked})
    assert ours.audit.quality(0).checked == on_cpu.audit.quality(0).checked > 0


@pytest.mark.parametrize("teach", [taught_folder, taught_tags])
def test_a_saved_classifier_moves_between_devices(teach, device, tmp_path):
    def answers(saved_on, loaded_on):
        classifier = fastta.load(tmp_path / saved_on, device=loaded_on)
        assert classifier.device.type == loaded_on
        return table(classifier.classify([*LATER, PICTURES[0]]))

    for place in (device, "cpu"):
        teach(place).save(tmp_path / place)
    expected = answers("cpu", "cpu")
    assert_agree(answers("cpu", device), expected)
    assert_agree(answers(device, "cpu"), expected)

    ours, on_cpu = (teach(place, start_from=tmp_path / "cpu") for place in (device, "cpu"))
    assert_agree(table(ours), table(on_cpu))
    ours.save(tmp_path / device)
    assert answers(device, device).isfinite().all()


def test_a_saved_collection(device, tmp_path):
    collection = taught_folder(device).collection
    collection.save(tmp_path / "collection")
    loaded = fastta.load(tmp_path / "collection", device=device)
    assert_close(loaded.logits.cpu(), collection.logits.cpu(), rtol=0, atol=1e-3)


@pytest.mark.parametrize("method", ["gaussian", "rose"])
def test_a_taught_stream_is_saved_and_goes_on(method, device, tmp_path):
    def run(place):
        options = {"model": MODEL, "method": method, "precision": "fp32"}
        classifier = fastta.Classifier(CLASSES, device=place, **options)
        classifier.teach(PICTURES[:20], TRUTH[:20])
        first = table(classifier.classify(PICTURES[20:70]))
        classifier.save(tmp_path / place)
        later = table(fastta.load(tmp_path / place, device=place).classify(LATER))
        return torch.cat([first, later])

    assert_agree(run(device), run("cpu"))


def test_the_device_refuses_what_lies_on_the_cpu(device):
    there, here = torch.arange(3, device=device), torch.arange(3)
    assert (there[here] + here[1]).tolist() == [1, 2, 3]
    for mixed in (lambda: there + here, lambda: here[there], lambda: there.gather(0, here)):
        with pytest.raises(RuntimeError):
            mixed()


@pytest.mark.skipif(PRETENDS, reason="it started this run")
def test_all_of_these_pass_on_a_pretended_device():
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", __file__]
    environment = os.environ | {"FASTTA_PRETENDED_DEVICE": "1"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
