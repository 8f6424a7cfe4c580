"""Made-up features with CLIP's geometry, and streams of them that hold no near ties."""

import torch
from torch.nn.functional import normalize

from fastta import reference
from fastta.methods.rta.evidence import evidence_of


def clip_like(classes, dim, count, seed=0):
    """Text (C, d), images (N, d) and labels: texts close together, and images off to one side."""
    generator = torch.Generator().manual_seed(seed)

    def directions(*shape):
        return normalize(torch.randn(*shape, dim, generator=generator), dim=-1)

    text_centre, image_centre, meanings = directions(), directions(), directions(classes)
    labels = torch.randint(classes, (count,), generator=generator)
    text = normalize(text_centre + 0.15 * meanings, dim=-1)
    clarity = 0.6 * torch.rand(count, 1, generator=generator)
    images = 0.3 * text_centre + 0.3 * image_centre + clarity * meanings[labels] + directions(count)
    return text, normalize(images, dim=-1), labels


def without_near_ties(cache, features):
    """The features whose label and ranks fp32 rounding cannot change, or bring level with others'.

    Two correct back ends may part ways at a near tie. On what is left, any difference is a fault.
    """
    options, text = cache.options, cache.text.cpu().double()
    cosines = features.double() @ text.T
    if "evidence" in options:
        evidence = evidence_of(
            cosines, options["evidence"], options["strength"], options["logit_scale"]
        )
        total = (evidence + 1).sum(1)
        keys = torch.stack([total.log(), torch.special.entr((evidence + 1).T / total).sum(0)], 1)
        keys = keys / keys.std(0)
    else:
        noise = cache.state_dict().get("noise", text[:0]).cpu().double()
        _, entropy, instability = reference.noise_stability(
            features.double(),
            text,
            noise,
            sigma=options.get("sigma", 0),
            logit_scale=options["logit_scale"],
        )
        stable = instability + (entropy if not instability.any() else 0)
        keys = torch.stack([entropy, stable, entropy + instability], 1).log()

    best, second = cosines.topk(2).values.T
    crowded = ((keys[:, None] - keys).abs() < 3e-4).any(-1).tril(-1).any(1)
    vanishing = (best - second) * options["logit_scale"] > 60
    return features[(best - second > 1e-5) & ~crowded & ~vanishing]


def assert_same_state(actual, expected, relative=0.0):
    """Equal integers and, within `relative` of each tensor's largest value, equal floats."""
    actual, expected = actual.state_dict(), expected.state_dict()
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        scale = wanted.nan_to_num(neginf=0).abs().max().item() if wanted.numel() else 0
        slack = relative * scale if wanted.is_floating_point() else 0
        torch.testing.assert_close(
            actual[name].cpu(), wanted.cpu(), rtol=0, atol=slack, msg=lambda m, n=name: f"{n}: {m}"
        )
