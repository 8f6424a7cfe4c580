"""The commands with the real default models, which are downloaded. Run only when named."""

import csv
import shutil

import pytest
import torch
import torch.nn.functional as F
import transformers
from PIL import Image

import fastta
from fastta.cli import main
from fastta.io.images import class_folders, find_images
from fastta.jobs import defaults
from tests.conftest import SHARED


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Four photos of each kind of clothing or, without those, crops of scikit-image's photos."""
    root = tmp_path_factory.mktemp("photos")
    if (SHARED / "photos").is_dir():
        for folder in class_folders(SHARED / "photos" / "clothing"):
            (root / folder.name).mkdir()
            for path in list(find_images([folder]))[:4]:
                shutil.copy(path, root / folder.name)
        return root
    from skimage import data

    for name in ("astronaut", "cat", "coffee", "rocket"):
        (root / name).mkdir()
        photo = Image.fromarray(getattr(data, name)())
        for margin in range(0, 90, 10):
            box = (margin, 90 - margin, photo.width - margin, photo.height)
            photo.crop(box).save(root / name / f"{margin}.jpg")
    return root


@pytest.mark.native
@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["classify", "--model", defaults.MODEL, "--method", "gaussian"], "native back end"),
        (["label"], "Labelled"),
    ],
)
def test_a_command_labels_real_photos(photos, store, tmp_path, capsys, command, said):
    flags = ["--classes", str(photos), "--store", str(store), "-o", str(tmp_path / "rows.csv")]
    assert main([*command, str(photos), *flags]) == 0
    assert said in capsys.readouterr().err
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert len(rows) >= 36
    assert sum(f"/{row['label']}/" in row["path"] for row in rows) >= 0.7 * len(rows)


def test_the_features_and_probabilities_are_those_of_transformers(photos, store):
    paths = list(find_images([photos]))[::10]
    models = {"model": defaults.MODEL, "aux_model": defaults.AUX_MODEL, "precision": "fp32"}
    classifier = fastta.Classifier(photos, method="zero-shot", store=store, **models)
    encoded, images = classifier.encode(paths), [Image.open(path).convert("RGB") for path in paths]

    def theirs(name, **text):
        processor = transformers.AutoProcessor.from_pretrained(name)
        with torch.no_grad():
            network = transformers.AutoModel.from_pretrained(name)
            return network(**processor(images=images, return_tensors="pt", **text))

    prompts = [f"a photo of a {name}." for name in classifier.classes]
    siglip = theirs(defaults.MODEL, text=prompts, padding="max_length")
    assert F.cosine_similarity(encoded.features.cpu(), siglip.image_embeds).min() >= 0.999
    assert (
        F.cosine_similarity(encoded.aux.cpu(), theirs(defaults.AUX_MODEL).pooler_output).min()
        >= 0.999
    )
    ours = torch.stack([p.probabilities for p in classifier.predict(encoded)])
    torch.testing.assert_close(ours, siglip.logits_per_image.softmax(1), atol=0.03, rtol=0)
