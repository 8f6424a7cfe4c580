"""Small streams with CLIP's geometry."""

import torch
from torch.nn.functional import normalize

REFITS = [0, 32, 64, 96, 128, 160, 192, 224, 256, 320, 384, 448, 512, 640, 768, 896, 1024]


def stream(count, classes=7, dim=24, seed=0):
    """Text features, image features and labels. The text is only roughly right."""
    generator = torch.Generator().manual_seed(seed)

    def directions(rows):
        return normalize(torch.randn(rows, dim, generator=generator))

    axes = directions(classes)
    text = normalize(directions(1) + 0.08 * (axes + 0.8 * directions(classes)))
    labels = torch.randint(classes, (count,), generator=generator)
    # The images' common part favours some classes, but only a little.
    common = directions(1)
    common -= 0.7 * common @ torch.linalg.pinv(text) @ text
    features = normalize(common + 0.5 * axes[labels] + 0.6 * directions(count))
    return text, features, labels


def aux_of(labels, dim=10, seed=1):
    """A second model's features, which tell the classes apart well."""
    generator = torch.Generator().manual_seed(seed)
    centres = torch.randn(int(labels.max()) + 1, dim, generator=generator)
    return 3 * (centres[labels] + 0.7 * torch.randn(len(labels), dim, generator=generator))


def changing_stream(count, classes=7, dim=24):
    """A third shuffled, a third sorted by class, and a third in bursts of two frames."""
    text, features, labels = stream(count, classes, dim)
    first, second, third = torch.arange(count).tensor_split(3)
    rows = torch.cat([first, second[labels[second].argsort(stable=True)], third // 2 * 2])
    return text, features[rows], labels[rows]


def assert_close(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected.cpu(), rtol=0, atol=2e-4, equal_nan=True)


def in_batches(cache, features, size, aux=None):
    batches = features.to(cache.device).split(size)
    if aux is None:
        return torch.cat([cache.step(batch) for batch in batches])
    pairs = zip(batches, aux.to(cache.device).split(size), strict=True)
    return torch.cat([cache.step(batch, aux=rows) for batch, rows in pairs])
