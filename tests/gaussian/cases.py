"""Small streams with CLIP's geometry, and docs/gaussian.md computed afresh in float64."""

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


def oracle(text, features, *, alpha=2.0, balance=1.0):
    """Every step's logits, from all the past features each time, with no running sums."""
    text, features = text.double(), features.double()
    (classes, dim), z = text.shape, 100 * features @ text.T
    p, q, logits = z.softmax(1), torch.zeros_like(z), z.clone()
    for last, t, end in zip(REFITS, REFITS[1:], REFITS[2:], strict=False):
        if t >= len(features):
            break
        trust = (3 - 2 * classes * p[:last].mean(0) @ p[last:t].mean(0)).clamp(0, 1) if last else 0
        b = -balance * trust * (classes * (p[:t].sum(0) + 2) / (t + 2 * classes)).log()
        q[last:t] = (1.5 * z[last:t] + 2 * b).softmax(1)

        centred = features - features[:t].mean(0)
        deviations, n = q[:t].T @ centred[:t], q[:t].sum(0)[:, None]
        means = (deviations + (text - text.mean(0)) / 2) / (n + 1)
        within = (centred[:t].T @ centred[:t] - deviations.T @ (deviations / (n + 1))) / t
        ridge = (1 + dim / t) / 2 * max(within.trace(), 0.1) / dim
        solved = torch.linalg.solve(within + ridge * torch.eye(dim), means.T)
        g = centred[t:end] @ solved / (means.T * solved).sum(0).sqrt()
        w = alpha * t / (t + 10 * classes)
        logits[t:end] = (z[t:end] + b + w * g) / (1 + 0.6 * w)
    return logits.float()


def assert_close(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected.cpu(), rtol=0, atol=2e-4, equal_nan=True)


def in_batches(cache, features, size):
    return torch.cat([cache.step(batch) for batch in features.to(cache.device).split(size)])
