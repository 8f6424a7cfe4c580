"""A Classifier that `fastta classify --state` saved in each format version must keep loading."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import fastta
from fastta.cli import main
from fastta.jobs.stream.state_file import Progress
from tests.jobs.stream.conftest import probabilities

VERSION_1 = Path(__file__).with_name("classifier-v1.safetensors")
VERSION_2 = VERSION_1.with_name("classifier-v2.safetensors")
CONFIG = {
    "embed_dim": 8,
    "vision_cfg": {"image_size": 16, "patch_size": 8, "width": 8, "head_width": 4, "layers": 1},
    "text_cfg": {"width": 8, "heads": 2, "layers": 1},
}


def write_model(folder):
    """A model that is the same for ever, as NumPy's legacy generator is."""
    import open_clip

    rng = np.random.RandomState(0)
    shapes = {name: t.shape for name, t in open_clip.CLIP(**CONFIG).state_dict().items()}
    weights = {
        name: torch.tensor(rng.normal(0, 0.3, shapes[name])).float() for name in sorted(shapes)
    }
    weights |= {n: torch.ones(s) for n, s in shapes.items() if "ln_" in n and "weight" in n}
    weights["logit_scale"] = torch.tensor(2.0)
    folder.mkdir()
    save_file(weights, folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": CONFIG}))


def noise(seed):
    return Image.fromarray(np.random.RandomState(seed).randint(0, 256, (16, 16, 3), np.uint8))


def dota_on_noise(model):
    options = {"method": "dota", "rho": 0.5, "min_similarity": -0.9, "device": "cpu"}
    classifier = fastta.Classifier("cat,dog,red_fox", model=model, aux_model=model, **options)
    list(classifier.classify([noise(seed) for seed in range(6)]))
    return classifier


def test_version_1(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model")
    classifier = fastta.load(VERSION_1, device="cpu")
    assert (classifier.method, classifier.classes) == ("rta", ("cat", "dog", "red_fox"))
    assert classifier.min_similarity == -0.9
    assert classifier.cache.stats()["steps"] == 6
    expected = [[0.3649, 0.0922, 0.5429], [0.236, 0.2874, 0.4766]]
    actual = probabilities(classifier, [noise(10), noise(11)])
    assert actual.numpy() == pytest.approx(np.array(expected), abs=1e-3)

    progress = Progress.read(classifier, VERSION_1)
    assert (progress.total, list(progress.taught)) == (6, ["cat", "dog"])
    assert {json.loads(row)["path"] for row in progress.rows} == {f"{n}.png" for n in range(6)}


@pytest.mark.filterwarnings("ignore:dota makes no use")
def test_version_2(tmp_path):
    """DOTA with an aux model, a threshold and notes, after six images of noise."""
    write_model(model := tmp_path / "model")
    classifier = fastta.Classifier.load(VERSION_2, model=model, aux_model=model, device="cpu")
    again = dota_on_noise(model)
    assert (classifier.notes, classifier.min_similarity) == ({"camera": "north"}, -0.9)
    assert classifier.settings["options"] == again.settings["options"]
    later = [noise(10), noise(11)]
    torch.testing.assert_close(
        probabilities(classifier, later), probabilities(again, later), atol=1e-3, rtol=0
    )


@pytest.fixture
def version_3(tmp_path, monkeypatch):
    """`gaussian`, taught noise 20 and 21 as cat and 22 and 23 as dog, and calibrated."""
    monkeypatch.chdir(tmp_path)
    write_model(Path("model"))
    Path("state").write_bytes(VERSION_1.with_name("classifier-v3.safetensors").read_bytes())
    for number, name in enumerate(["cat", "cat", "dog", "dog"]):
        Path("examples", name).mkdir(parents=True, exist_ok=True)
        noise(20 + number).save(f"examples/{name}/{number}.bmp")
    return lambda: fastta.Classifier.load("state", model="model", device="cpu")


def test_version_3(version_3):
    classifier = version_3()
    assert classifier.min_similarity == pytest.approx(0.0158362, abs=1e-6)
    expected = [[0.338, 0.2895, 0.3725], [0.3095, 0.3268, 0.3637]]
    actual = probabilities(classifier, [noise(10), noise(11)])
    assert actual.numpy() == pytest.approx(np.array(expected), abs=1e-3)

    classifier.teach("examples/cat/0.bmp", "red_fox")
    assert classifier.cache.state_dict()["examples.counts"].tolist() == [1, 2, 1]
    with pytest.warns(UserWarning, match="calibrated for other classes"):
        classifier.set_classes(["cat", "dog"])
    assert classifier.min_similarity is None


def test_the_examples_of_version_3_are_kept_one_by_one_when_they_are_given_again(version_3):
    before = version_3().cache.state_dict()
    flags = "--state state --model model --device cpu --examples examples --no-store"
    assert main(["classify", "examples/cat", *flags.split()]) == 0
    after = version_3().cache.state_dict()
    assert after["examples.labels"].tolist() == [0, 0, 1, 1]
    for name in ("examples.sums", "examples.counts"):
        torch.testing.assert_close(after[name], before[name], rtol=0, atol=1e-3)


def test_version_4(tmp_path):
    """ROSE, taught noise 20 as cat and 22 as dog and calibrated. Then dog was set aside."""
    write_model(model := tmp_path / "model")
    path = VERSION_1.with_name("classifier-v4.safetensors")
    classifier = fastta.Classifier.load(path, model=model, device="cpu")
    assert classifier.classes == ("cat", "red_fox")
    classifier.set_classes("cat,dog,red_fox")
    assert classifier.cache.state_dict()["examples.labels"].tolist() == [1, 0]
    assert [(p.label, p.confidence) for p in classifier.classify([noise(22)])] == [("dog", 1)]
    threshold = classifier.min_similarity
    assert threshold == pytest.approx(classifier.calibrate(map(noise, range(6))), abs=1e-4)
