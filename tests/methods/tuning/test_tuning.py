"""The tuner against the plain computation: 77 tokens a prompt, autograd and torch's AdamW."""

from dataclasses import replace
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from fastta.methods.rta import evidence
from fastta.methods.tuning.step import AdamState, TuningOptions
from fastta.methods.tuning.tuner import PromptTuner
from fastta.models.encoder import Encoder
from fastta.models.open_clip.models import imagenet_classes

NAMES = imagenet_classes()[:60]  # three packed rows
RTA_PAPER = {"evidence": "cosine", "fusion": "dst", "keep": 0.9, "pool": False}
RTA = {"keep": 0.25, "pool": "near"}
TPT = {"loss": "entropy", "pool": False}
C_TPT = TPT | {"dispersion": 50}


def random_views(images=4, views=20, seed=0):
    generator = torch.Generator().manual_seed(seed)
    common = torch.randn(images, 1, 24, generator=generator)
    return F.normalize(common + torch.randn(images, views, 24, generator=generator), dim=-1)


def tuner_for(model, names=NAMES, **options):
    return PromptTuner(model.encoder, names, TuningOptions(**options))


def same(first, second):
    if isinstance(first, dict):
        first, second = first.values(), second.values()
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))


def plain_text(model, names, context):
    """`encode_text`, with the context written over the embeddings of placeholder words."""

    def insert(module, tokens, embedded):
        embedded[:, 1 : 1 + len(context)] = context

    tokens = model.tokenizer(["x " * len(context) + f"{name}." for name in names])
    tower = getattr(model.network, "text", model.network)
    with tower.token_embedding.register_forward_hook(insert):
        return model.network.encode_text(tokens, normalize=True)


def plain_loss(cosines, options, scale):
    """The loss, and the views that it keeps."""
    count = int(options.keep * len(cosines))
    if options.loss == "entropy":
        p = (scale * cosines).softmax(-1)
        kept = torch.special.entr(p).sum(-1).argsort()[:count]
        return torch.special.entr(p[kept].mean(0)).sum(), kept
    kind = {"evidence": options.evidence, "strength": options.strength, "logit_scale": scale}
    kept = evidence.opinions(cosines, **kind)[1].argsort()[:count]
    return evidence.ree_loss(cosines, fusion=options.fusion, keep=options.keep, **kind), kept


def plain_stream(model, stream, options):
    tower = getattr(model.network, "text", model.network)
    start = tower.token_embedding(torch.tensor(model.tokenizer.encode(options.prompt)))
    features, cosines, context = [], [], None
    if options.pool == "near":
        count = int(options.keep * stream.shape[1])
        stream = [views[(views @ views[0]).topk(count).indices] for views in stream]
        options = replace(options, keep=1)
    for views in stream:
        if context is None or options.episodic:
            context = start.clone().requires_grad_()
            optimiser = torch.optim.AdamW([context], options.lr)
        text = plain_text(model, NAMES, context)
        before = views @ text.T
        scale = options.logit_scale or model.encoder.logit_scale
        loss, kept = plain_loss(before.double(), options, scale)
        optimiser.zero_grad()
        (loss - options.dispersion * (text - text.mean(0)).norm(dim=1).mean()).backward()
        optimiser.step()
        pooled = {False: views[0], True: views[kept].mean(0), "near": views[0] + views[1:].mean(0)}
        features.append(F.normalize(pooled[options.pool], dim=0))
        cosines.append(plain_text(model, NAMES, context.detach()) @ features[-1])
    return torch.stack(features), torch.stack(cosines)


@pytest.mark.parametrize(
    ("variant", "length"),
    [*product(["like-openai", "custom-text"], [1, 4, 16, 60]), ("bidirectional", 16)],
)
def test_features_and_context_gradients_are_those_of_77_tokens(models, variant, length):
    model = models(variant)
    names = [*NAMES, "wow!? cat", "tench", *"abcd"]  # more than a padded tower takes at once
    torch.manual_seed(length)
    context = (0.02 * torch.randn(length, 16)).requires_grad_()
    direction = torch.randn(len(names), 24)
    prompts = model.encoder.text_tower.after_context([f"{name}." for name in names], length)

    packed, plain = F.normalize(prompts(context)), plain_text(model, names, context)
    torch.testing.assert_close(packed, plain)
    (gradient,), (expected,) = (torch.autograd.grad(x, context, direction) for x in (packed, plain))
    assert (gradient - expected).abs().max() < 1e-5 * expected.abs().max()


@pytest.mark.parametrize(
    "given",
    [
        {},
        RTA,
        RTA | {"lr": 0},
        RTA | {"loss": "entropy", "episodic": False},
        RTA_PAPER,
        TPT,
        C_TPT,
        {"loss": "entropy", "keep": 0.5, "logit_scale": 10},
        {"evidence": "logit", "prompt": "itap of", "lr": 0.02},
        {"fusion": "dst", "strength": 0.5, "keep": 0.25},
        {"episodic": False},
        {"episodic": False, "lr": 0.1} | TPT,
        {"lr": 0},
    ],
    ids=str,
)
def test_a_stream_is_tuned_as_the_plain_computation_does(model, given):
    tuner = tuner_for(model, **given)
    features, cosines = tuner.step(random_views())
    expected = plain_stream(model, random_views(), tuner.options)
    torch.testing.assert_close((features, cosines), expected, atol=2e-5, rtol=0)
    moved = (cosines - features @ tuner.text.T).abs().max()
    assert (moved > 0.01) == (tuner.options.lr > 0)


def test_a_sure_crop_of_something_else_has_no_say_among_near_views(model):
    tuner, stream = tuner_for(model, **RTA), random_views(images=1)
    stranger = tuner.text[(tuner.text @ stream[0, 0]).argmin()]
    misled = stream.clone()
    misled[0, (stream[0] @ stream[0, 0]).argsort()[:10]] = stranger
    assert same(tuner.step(misled), tuner.step(stream))
    by_certainty = tuner_for(model, keep=0.25)
    assert not same(by_certainty.step(misled), by_certainty.step(stream))


@pytest.mark.parametrize("views", [1, 7])
def test_too_few_views_for_a_near_crop_leave_the_plain_view(model, views):
    stream = random_views(views=views)
    features, cosines = tuner_for(model, **RTA).step(stream)
    assert torch.equal(features, stream[:, 0])
    assert cosines.isfinite().all()


def test_the_untuned_text_is_the_encoders(model):
    names = ["sea_lion", "cat"]
    torch.testing.assert_close(tuner_for(model, names).text, model.encoder.encode_classes(names))


@pytest.mark.parametrize(("options", "passes"), [({}, 1 + 4), ({"lr": 0}, 0)])
def test_the_tower_runs_once_an_episode_and_never_without_tuning(model, options, passes):
    tuner = tuner_for(model, **options)
    calls = []
    transformer = model.encoder.text_tower._tower.transformer
    with transformer.register_forward_hook(lambda *_: calls.append(1)):
        tuner.step(random_views(images=4))
    assert len(calls) == passes


@pytest.mark.parametrize("options", [{}, {"episodic": False}, {"lr": 0}])
@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad, torch.autocast("cpu")])
def test_the_callers_mode_changes_nothing(model, options, mode):
    with mode() if isinstance(mode, type) else mode:
        tuner = tuner_for(model, **options)
        tuner.load_state_dict(tuner.state_dict())
        inside = tuner.step(random_views())
    outside = tuner.step(random_views())
    usual = tuner_for(model, **options)
    assert same(inside, usual.step(random_views()))
    assert same(outside, usual.step(random_views()))
    assert not any(tensor.requires_grad for tensor in outside)


def test_a_model_loaded_in_inference_mode_can_be_tuned(model):
    with torch.inference_mode():
        tuner = PromptTuner(Encoder(model.name, device="cpu"), NAMES, TuningOptions())
    assert same(tuner.step(random_views()), tuner_for(model).step(random_views()))


def test_without_update_each_image_is_tuned_and_nothing_is_kept(model):
    tuner = tuner_for(model, episodic=False)
    tuner.step(random_views(seed=1))
    state = tuner.state_dict()
    _, cosines = tuner.step(random_views(), update=False)
    assert same(tuner.state_dict(), state)
    assert torch.equal(cosines[3:], tuner.step(random_views()[3:])[1])


def test_stopping_and_loading_gives_the_same_bits(model):
    first = tuner_for(model, episodic=False, prompt="a small blurry photo of a")
    first.step(random_views(seed=1))
    second = tuner_for(model, episodic=False)
    second.load_state_dict(first.state_dict())
    assert same(second.step(random_views()), first.step(random_views()))

    second.reset()
    fresh = tuner_for(model, episodic=False, prompt="a small blurry photo of a")
    assert same(second.state_dict(), fresh.state_dict())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": torch.zeros(1)}, "not a prompt tuner's state"),
        ({"start": torch.zeros(4, 512)}, "another model"),
        ({"context": torch.zeros(5, 16)}, "saved context"),
        ({"gradient_mean": torch.full((4, 16), torch.nan)}, "saved gradient_mean"),
        ({"steps": torch.tensor(-1)}, "negative"),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(model, change, message):
    tuner = tuner_for(model, episodic=False)
    fresh = tuner.state_dict()
    tuner.step(random_views())
    state = tuner.state_dict()
    with pytest.raises(ValueError, match=message):
        tuner.load_state_dict(fresh | change)
    assert same(tuner.state_dict(), state)


@pytest.mark.parametrize("episodic", [True, False])
def test_new_classes_keep_the_context(model, episodic):
    tuner = tuner_for(model, episodic=episodic)
    tuner.step(random_views(seed=1))
    other = tuner_for(model, ["cat", "tench", "dog"], episodic=episodic)
    other.load_state_dict(tuner.state_dict())

    tuner.set_classes(["cat", "tench", "dog"])
    with pytest.raises(ValueError, match=r"too long .* 82 tokens after a context of 4"):
        tuner.set_classes(["cat", "dog " * 75])
    assert same(tuner.step(random_views()), other.step(random_views()))


def test_an_image_of_nan_does_not_spoil_the_context(model):
    stream = random_views()
    stream[1, 7] = torch.nan
    _, cosines = tuner_for(model, episodic=False).step(stream)
    assert cosines[1].isnan().all()
    _, expected = tuner_for(model, episodic=False).step(stream[[0, 2, 3]])
    assert torch.equal(cosines[[0, 2, 3]], expected)


def test_repeated_names_tie_exactly(model):
    _, cosines = tuner_for(model, [*NAMES, NAMES[1]]).step(random_views())
    assert torch.equal(cosines[:, 1], cosines[:, -1])


def test_a_tiny_gradient_survives_fp16(model):
    options = TuningOptions(episodic=False, fusion="dst", keep=1)
    gradients = []
    for encoder in (model.encoder, Encoder(model.name, precision="fp16")):
        tuner = PromptTuner(encoder, NAMES[:2], options)
        certain = F.normalize(tuner.text[0] - tuner.text[1], dim=0)
        tuner.step(certain.expand(1, 6, -1))
        gradients.append(tuner.state_dict()["gradient_mean"].cpu())
    exact, half = gradients
    assert 0 < exact.abs().max() < 1e-9
    assert F.cosine_similarity(*(g.flatten() / g.abs().max() for g in (exact, half)), dim=0) > 0.99


class NoHostTraffic(TorchDispatchMode):
    """Fails on the operations that a CUDA graph can't hold: they read from or copy to the host."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}
        if function is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in arguments[1])
        assert not waits, function
        assert function is not torch.ops.aten.lift_fresh.default
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize("options", [{}, RTA, RTA_PAPER, C_TPT])
def test_a_step_never_waits_for_the_device(model, options):
    tuner = tuner_for(model, [*NAMES, NAMES[1]], **options)
    (views,) = random_views(images=1)
    with torch.no_grad(), NoHostTraffic():
        _, episode = tuner._step.episode(views)
        _, first, *_ = tuner._step.continuation(views, *AdamState.start(tuner._start))
    torch.testing.assert_close(episode, first)


@pytest.mark.cuda
@pytest.mark.parametrize("options", [{}, RTA, RTA_PAPER, TPT, C_TPT, {"episodic": False}])
def test_the_replayed_step_is_the_cpus(model, options):
    encoder = Encoder(model.name, device="cuda", precision="fp32")
    on_gpu = PromptTuner(encoder, NAMES, TuningOptions(**options))
    expected = tuner_for(model, **options).step(random_views(images=6))
    with torch.cuda.stream(torch.cuda.Stream()):
        first = [tensor.cpu() for tensor in on_gpu.step(random_views(images=6))]
    torch.testing.assert_close(first, list(expected), atol=1e-3, rtol=0)
    on_gpu.reset()
    assert same([tensor.cpu() for tensor in on_gpu.step(random_views(images=6))], first)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_tower_that_is_not_causal_is_tuned_as_the_plain_computation_does(models, device):
    model, stream = models("bidirectional"), random_views(images=3)
    tuner = PromptTuner(
        Encoder(model.name, device=device, precision="fp32"), NAMES, TuningOptions()
    )
    actual = [tensor.cpu() for tensor in tuner.step(stream)]
    tolerance = 2e-5 if device == "cpu" else 1e-3
    expected = list(plain_stream(model, stream, tuner.options))
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    "option",
    [
        {"prompt": " "},
        {"prompt": "a photo of a {}."},
        {"prompt": 3},
        {"context": 3},
        {"lr": -1},
        {"pool": "mean"},
        {"pool": 1},
    ],
)
def test_options_are_checked(option):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(option))} must be"):
        TuningOptions(**option)
