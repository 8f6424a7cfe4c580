"""Classifier.classify, for every method."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from PIL import Image

import fastta
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.methods.registry import PRESETS
from fastta.methods.tuning.entropy import pool_views
from fastta.methods.tuning.step import TuningOptions
from fastta.methods.tuning.tuner import PromptTuner
from fastta.models.encoder import Encoder
from fastta.models.views import Views
from tests.jobs.stream.conftest import STREAM_METHODS, assert_same_state, probabilities, toy

TIMEOUT = 30


@pytest.fixture(scope="module")
def encoder():
    return Encoder(MODEL, device="cpu")


def encode(encoder, pictures, **options):
    views = Views(encoder, **options)
    return views.encode([views.prepare(picture) for picture in pictures], range(len(pictures)))


def assert_close(actual, logits):
    torch.testing.assert_close(actual, logits.softmax(-1), rtol=0, atol=1e-3)


@pytest.mark.filterwarnings("ignore:rta-paper")
@pytest.mark.parametrize("method", STREAM_METHODS)
def test_every_method_labels_clean_pictures(method):
    pictures, labels = draw_pictures(12)
    options = {"views": 4} if PRESETS[method].views else {}
    options |= {"length": 12} if method == "onzeta" else {}
    predictions = list(toy(method, **options).classify(pictures))
    if method not in ("rta-paper", "rta-cache-paper"):
        assert sum(p.index == label for p, label in zip(predictions, labels, strict=True)) >= 10
    for prediction in predictions:
        assert prediction.label == CLASSES[prediction.index]
        assert prediction.confidence == prediction.probabilities[prediction.index]
        assert prediction.probabilities.sum() == pytest.approx(1, abs=1e-5)
        assert (prediction.uncertainty is not None) == method.startswith("rta")


@pytest.mark.parametrize(
    ("method", "make_cache"),
    [("rose", fastta.RoseCache), ("rose-paper", fastta.RoseCache.paper), ("tda", fastta.TdaCache)],
)
@pytest.mark.parametrize("views", [1, 4])
def test_a_cache_method_is_single_steps_on_pooled_views(
    encoder, pictures, method, make_cache, views
):
    text, scale = encoder.encode_classes(CLASSES), encoder.logit_scale
    features = pool_views(encode(encoder, pictures, views=views), text, scale)
    cache = make_cache(text, logit_scale=scale, alpha=4)
    classifier = toy(method, alpha=4, views=views, batch_size=10)
    predictions = list(classifier.classify(pictures))
    logits = torch.stack([cache.step(feature) for feature in features])
    assert_close(torch.stack([p.probabilities for p in predictions]), logits)
    similarities = torch.tensor([p.similarity for p in predictions])
    torch.testing.assert_close(similarities, cache.similarity(features))


@pytest.mark.parametrize("paper", [False, True])
def test_rta_tunes_and_then_steps_its_cache(encoder, pictures, paper):
    published = TuningOptions(keep=0.9, fusion="dst", evidence="cosine", pool=False)
    options = published if paper else TuningOptions(keep=0.25, pool="near")
    tuner = PromptTuner(encoder, CLASSES, options)
    features, cosines = tuner.step(encode(encoder, pictures[:6], views=8, augmix=paper))
    make_cache = fastta.RtaCache.paper if paper else fastta.RtaCache
    logits = make_cache(tuner.text, logit_scale=encoder.logit_scale).step(features, cosines=cosines)
    evidence = tuner.options.evidence
    _, uncertainty = fastta.ops.opinions(
        cosines, evidence=evidence, logit_scale=encoder.logit_scale
    )

    if paper:
        with pytest.warns(UserWarning, match="far below zero-shot"):
            classifier = toy("rta-paper", views=8, batch_size=4)
    else:
        classifier = toy("rta", views=8, batch_size=4)
    predictions = list(classifier.classify(pictures[:6]))
    assert_close(torch.stack([p.probabilities for p in predictions]), logits)
    assert [p.uncertainty for p in predictions] == pytest.approx(uncertainty.tolist(), abs=1e-3)


def test_tpt_classifies_the_plain_view_with_tuned_prompts(encoder, pictures):
    tuner = PromptTuner(encoder, CLASSES, TuningOptions(loss="entropy", pool=False))
    _, cosines = tuner.step(encode(encoder, pictures[:4], views=4))
    assert_close(probabilities(toy("tpt", views=4), pictures[:4]), encoder.logit_scale * cosines)


def test_templates_and_descriptions_make_the_text_features(encoder, pictures):
    classes = {"a": ["a circle", "a round shape"], "star": []}
    classifier = toy("zero-shot", classes, templates=["one {}", "the {}"])
    means = [encoder.encode_classes(classes["a"], ["{}"]).mean(0)]
    means += [encoder.encode_classes(["one star", "the star"], ["{}"]).mean(0)]
    text = torch.nn.functional.normalize(torch.stack(means))
    logits = encoder.logit_scale * encode(encoder, pictures, views=1)[:, 0] @ text.T
    assert_close(probabilities(classifier, pictures), logits)
    with pytest.warns(UserWarning, match="descriptions are not used"):
        toy("rta", classes)


def test_imagenet_is_built_in():
    classifier = toy("zero-shot", "imagenet")
    assert (len(classifier.classes), classifier.classes[0]) == (1000, "tench")


def test_a_callable_makes_the_cache(pictures):
    made = toy(lambda text: fastta.TdaCache(text, alpha=4, logit_scale=50))
    named = toy("tda", alpha=4, logit_scale=50)
    assert torch.equal(probabilities(made, pictures), probabilities(named, pictures))


def test_a_users_cache_needs_only_step_and_sees_only_accepted_images(pictures, tmp_path):
    class Contrary:
        def __init__(self, text):
            self.text, self.seen = text, 0

        def step(self, features):
            self.seen += len(features)
            return -features @ self.text.T

    plain = list(toy("zero-shot").classify(pictures))
    low, high = sorted(p.similarity for p in plain)[9:11]
    classifier = toy(Contrary, min_similarity=(low + high) / 2)
    for prediction, before in zip(classifier.classify(pictures), plain, strict=True):
        expected = int(before.probabilities.argmin()) if before.similarity > low else None
        assert prediction.index == expected
    assert classifier.cache.seen == len(pictures) - 10
    with pytest.raises(TypeError, match="only fastta's caches"):
        classifier.save(tmp_path / "state")


def test_an_unreadable_image_gets_its_own_row_and_disturbs_no_other(pictures, tmp_path):
    (tmp_path / "bad.jpg").write_text("not a photo")
    pictures[0].save(tmp_path / "good.png")
    images = [tmp_path / "bad.jpg", "missing.jpg", tmp_path / "good.png", Image.new("L", (0, 0))]
    predictions = list(toy(batch_size=2).classify(images + pictures[1:5]))
    assert [p.error for p in predictions[:4]] == [
        *("not an image in a known format, or cut off", "No such file or directory"),
        *(None, "the image has no pixels"),
    ]
    assert [p.path for p in predictions[:4]] == [*map(str, images[:3]), None]
    assert (predictions[0].label, predictions[0].probabilities) == (None, None)
    good = torch.stack([p.probabilities for p in predictions if not p.error])
    torch.testing.assert_close(good, probabilities(toy(), pictures[:5]), rtol=0, atol=1e-3)


@pytest.mark.parametrize("views", [1, 3])
def test_tiny_and_very_long_images_get_labels(views):
    images = [Image.new("RGB", size, "red") for size in [(1, 1), (1, 100_000), (100_000, 2)]]
    assert all(p.label for p in toy(views=views).classify(images))


def test_one_image_or_one_folder_stands_for_a_list(pictures, tmp_path):
    for name in ("b.png", "a.png"):
        pictures[0].save(tmp_path / name)
    classifier = toy()
    assert [p.path for p in classifier.classify(tmp_path)] == [
        str(tmp_path / name) for name in ("a.png", "b.png")
    ]
    assert len(list(classifier.classify(pictures[0]))) == 1


def test_without_adapting_nothing_changes_and_order_does_not_matter(pictures):
    first, second = (toy("rta", views=4, episodic=False, batch_size=1) for _ in range(2))
    for classifier in (first, second):
        list(classifier.classify(pictures[:4]))
    forwards = probabilities(first, pictures[4:8], adapt=False)
    assert_same_state(first, second)
    assert torch.equal(forwards, probabilities(first, pictures[7:3:-1], adapt=False).flip(0))


def test_it_is_lazy_and_learns_a_batch_at_a_time(pictures):
    classifier = toy(batch_size=5)
    predictions = classifier.classify(pictures)
    assert classifier.cache.stats()["steps"] == 0
    next(predictions)
    predictions.close()
    assert classifier.cache.stats()["steps"] == 5


def test_a_live_feed_gets_each_result_before_its_next_frame(pictures):
    answered = threading.Semaphore(0)
    frame = Image.new("RGB", pictures[0].size)

    def camera():
        for picture in pictures[:3]:
            frame.paste(picture)
            yield frame
            assert answered.acquire(timeout=TIMEOUT)

    labels = []
    for prediction in toy().classify(camera()):
        labels.append(prediction.label)
        answered.release()
    assert labels == [p.label for p in toy().classify(pictures[:3])]


def test_threads_can_share_a_classifier(pictures):
    classifier = toy("rta", views=2, episodic=False, batch_size=2)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: probabilities(classifier, pictures[:6]), range(4)))
    assert all(result.isfinite().all() for result in results)
    assert classifier.cache.stats()["steps"] == classifier._record().tensors["tuner.steps"] == 24


def test_the_callers_inference_mode_and_autocast_change_nothing(pictures):
    expected = probabilities(toy("rta", views=4), pictures[:4])
    with torch.inference_mode(), torch.autocast("cpu"):
        actual = probabilities(toy("rta", views=4), pictures[:4])
    assert torch.equal(actual, expected)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"method": "roze"}, ValueError, "rose-paper.*not 'roze'"),
        ({"method": "custom"}, ValueError, "not 'custom'"),
        ({"alfa": 1}, TypeError, "no option 'alfa'.*alpha"),
        ({"method": "tpt", "fusion": "dst"}, TypeError, "no option 'fusion'"),
        ({"method": lambda text: None}, TypeError, "step method"),
        ({"views": 0}, ValueError, "views must be"),
        ({"batch_size": 0}, ValueError, "batch_size must be"),
        ({"min_similarity": 25}, ValueError, "min_similarity must be between -1 and 1"),
        ({"templates": "a photo"}, ValueError, r"has no \{\}"),
        ({"classes": ["cat", "very " * 80 + "long"]}, ValueError, "tokens"),
    ],
)
def test_a_wrong_argument_is_named(options, error, cause):
    with pytest.raises(error, match=cause):
        toy(**options)


def test_an_array_is_not_taken_for_an_image():
    with pytest.raises(TypeError, match=r"not Tensor of torch.float32.*predict\(features\)"):
        list(toy().classify([torch.zeros(3, 8, 8)]))


@pytest.mark.cuda
def test_the_overlapped_gpu_pipeline_agrees_with_the_cpu(pictures):
    on_gpu = toy("zero-shot", device="cuda", precision="fp32", batch_size=4)
    expected = probabilities(toy("zero-shot"), pictures)
    torch.testing.assert_close(probabilities(on_gpu, pictures), expected, rtol=0, atol=2e-2)
