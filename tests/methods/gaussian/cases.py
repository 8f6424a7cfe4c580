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


def oracle(text, features, aux=None, *, alpha=2.0, balance=1.0, follow=1.0):
    """Every step's logits, from all the past features each time, with no running sums."""
    text, features = text.double(), features.double()
    spaces = (
        [(1, features)] if aux is None else [(1 / 3, features), (2 / 3, normalize(aux.double()))]
    )
    z, classes = 100 * features @ text.T, len(text)
    logits, q, learned = z.clone(), torch.zeros_like(z), []
    b, g, cooling, same_scene = torch.zeros(classes).double(), torch.zeros_like(z), 1, 0.985
    trend, novelty = TrendOracle(classes), torch.zeros(classes).double()
    for i in range(len(z)):
        if i in REFITS[1:]:
            t, n = len(learned), q.sum(0)
            shares, reach = ((k * z[learned]).softmax(1).sum(0) for k in (4, 0.5))
            chi = max(1, classes * (shares @ shares - 0.6 * t) / t**2)
            peak = max(chi, trend.forecasts[1].square().mean())
            variety = clip(1.5 - (peak - 1) / (classes - 1) / 0.18)
            m = (5 * classes * reach / t).clamp(max=1) ** 3
            trend.in_play, rate = m.mean(), balance * variety
            uneven = max(1, chi * m.mean())
            excess = clip((1.8 - uneven) / 0.35) * m * ((n + 4) / (t / m.sum() + 4)).log()
            appeal = ((1 - q) * z)[learned].sum(0) / (t - n).clamp(min=1)
            favour = 2.25 * excess + 0.1 * (appeal - appeal @ n / t).clamp(min=0)
            b = (b / 2 - rate * favour).clamp(-1.8 * rate, 1.8 * rate)
            evidence = t * chi / (t * chi + 10 * classes)
            w, novelty = alpha * variety * evidence, 2.4 * (0.88 - n / (n + 10) / evidence)
            g, cooling = 24 * w * discriminant(spaces, learned, q, uneven), 1 / (1 + 0.85 * w)
            same_scene = min(0.985, 1 - 0.15 * features[learned].var(0, correction=0).sum())
        doubt = clip(trend.forecast() @ novelty / classes)
        added = cooling * ((1 - doubt) * (b + g[i]) + (follow * trend.prior() if i >= 32 else 0))
        logits[i] = (doubt + (1 - doubt) * cooling) * z[i] + added
        if not learned or features[i] @ features[learned[-1]] < same_scene:
            learned.append(i)
            q[i] = (1.3 * (z[i] + added)).softmax(0)
            trend.observe((4 * (z[i] + b)).softmax(0))
    return logits.float()


def discriminant(spaces, learned, q, chi):
    t, whitened = len(learned), []
    for weight, space in spaces:
        centred, dim = space - space[learned].mean(0), space.shape[1]
        values, vectors = torch.linalg.eigh(centred[learned].T @ centred[learned] / t)
        ridge = 2 * (1 + dim / t) * max(values.sum(), 0.1) / dim
        whitened.append(centred @ vectors * (weight / (values + ridge)).sqrt())
    u = torch.cat(whitened, 1)
    moments, shares = q.T @ u / t, q.sum(0) / t
    v, squares = max(1, u[learned].square().sum() / t), moments.square().sum(1)
    typical = shares @ shares
    floor = 0.6 * clip((chi - 3) / 0.8) * (squares.sum() + typical) * typical
    scores = u @ moments.T - 0.22 * squares / (shares + 1 / t)
    return scores / (v * (squares + floor + v * (2 * q.sum(0) + 1) / t**2)).sqrt()


class TrendOracle:
    def __init__(self, classes):
        self.forecasts = torch.ones(3, classes).double()  # even, slow and fast
        self.weights, self.foresight, self.count = torch.tensor([1.0, 0, 0]).double(), 1, 0
        self.in_play = 1

    def mix(self):
        return 0.92 * self.weights + torch.tensor([0.04, 0.02, 0.02])

    def forecast(self):
        return self.mix() @ self.forecasts

    def belief(self):
        return clip(1.2 * (self.foresight * self.in_play - 1.25))

    def prior(self):
        shares = normalize(self.forecast(), 1, 0)
        cap = max(3, len(shares) * (shares @ shares) ** 2)
        return self.belief() * self.forecast().clamp(max=cap).log()

    def observe(self, p):
        fits, belief = self.mix() * (self.forecasts @ p), self.belief()
        posterior = normalize(p * (1 - belief + belief * self.forecast()), 1, 0)
        self.count += 1
        for row, memory in ((1, 256), (2, 8)):
            self.forecasts[row].lerp_(len(p) * posterior, 1 / min(self.count + 1, memory))
        rate = 1 / min(self.count + 4, 16)
        self.weights.lerp_(fits / fits.sum(), rate)
        self.foresight += rate * (fits.sum() - self.foresight)


def clip(value):
    return min(max(float(value), 0), 1)


def assert_close(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected.cpu(), rtol=0, atol=2e-4, equal_nan=True)


def in_batches(cache, features, size, aux=None):
    batches = features.to(cache.device).split(size)
    if aux is None:
        return torch.cat([cache.step(batch) for batch in batches])
    pairs = zip(batches, aux.to(cache.device).split(size), strict=True)
    return torch.cat([cache.step(batch, aux=rows) for batch, rows in pairs])
