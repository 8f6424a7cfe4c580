"""docs/gaussian.md computed afresh in float64, from all past features and with no running sums."""

import torch
from torch.nn.functional import normalize

from tests.methods.gaussian.cases import REFITS


def oracle(text, features, aux=None, *, alpha=2.0, balance=1.0, follow=1.0, window=1024):
    """Every step's logits."""
    text, features = text.double(), features.double()
    spaces = (
        [(1, features)] if aux is None else [(1 / 3, features), (2 / 3, normalize(aux.double()))]
    )
    z = 100 * features @ text.T
    trend, head = TrendOracle(len(text)), HeadOracle(z, spaces, alpha, balance, window)
    logits, learned, same_scene = z.clone(), [], 0.985
    for i in range(len(z)):
        if i in REFITS[1:]:
            head.refit(i, torch.tensor(learned), trend)
            same_scene = min(0.985, 1 - 0.15 * features[learned].var(0, correction=0).sum())
        doubt = clip(trend.forecast() @ head.novelty / len(text))
        added = (1 - doubt) * (head.b + head.g[i]) + follow * head.purity * trend.prior()
        logits[i] = doubt * z[i] + ((1 - doubt) * z[i] + added) / (1 + 1.6 * head.w)
        if not learned or features[i] @ features[learned[-1]] < same_scene:
            learned.append(i)
            head.added[i] = added
            trend.observe((4 * (z[i] + head.b)).softmax(0))
    return logits.float()


class HeadOracle:
    def __init__(self, z, spaces, alpha, balance, window):
        self.z, self.spaces, self.alpha, self.balance = z, spaces, alpha, balance
        self.window, self.classes = window, z.shape[1]
        self.w, self.b, self.g = 0, torch.zeros_like(z[0]), torch.zeros_like(z)
        self.purity = 0
        self.novelty, self.added = torch.zeros_like(z[0]), torch.zeros_like(z)
        self.h = torch.zeros_like(z[:, :1])  # each image's weight, and 0 if it was not learned

    def refit(self, now, learned, trend):
        z, h, before = self.z, self.h, REFITS[REFITS.index(now) - 1]
        weighed, open_ = (learned[learned >= end - self.window] for end in (before, now))
        fits = z[weighed].amax(1, keepdim=True)
        good, best = fits.quantile(0.75), fits.quantile(0.95)
        h[weighed] = (5.3 + (fits - good) / max(1, (best - good) / 3.2)).sigmoid()
        u, v = self.whiten(learned)
        links = graph(u[open_])

        p, t = h * (4 * z).softmax(1), h.sum()
        chi = max(1, self.classes * (p.sum(0).square().sum() / max(t, 1) - 0.65) / max(t, 1))
        self.purity = clip(((h[open_].sum() + 1) / (len(open_) + 1) - 0.55) / 0.15)
        peak = max(chi, self.purity * trend.forecasts[1].square().mean())
        peak = (peak - 1) * (1 - 0.7 * clip((kappa(p[open_], links) - 0.28) / 0.15))
        variety = clip(1.5 * (1 - peak / (self.classes - 1) / 0.27))
        m = (10 * self.classes * (h * (0.5 * z).softmax(1)).sum(0) / t).clamp(max=1) ** 3
        trend.in_play, uneven, classmates = m.mean(), max(1, chi * m.mean()), t * chi / self.classes
        self.w = self.alpha * variety * classmates / (classmates + 26)
        sway = classmates / (classmates + 10)
        rate, may_be_bias = self.balance * variety, clip((1.9 - uneven) / 0.3) * m
        means = (h * z).sum(0) / t
        shift = 0.25 * rate * sway * may_be_bias * (means @ m / m.sum() - means)

        def learn(q):
            n = q.sum(0)
            excess = may_be_bias * ((n + 10) / (t / m.sum() + 10)).log()
            self.b = (0.7 * self.b - 2.9 * rate * excess).clamp(-1.7 * rate, 1.7 * rate)
            moments, total = q.T @ u / t, max(t, 1)
            squares, typical = moments.square().sum(1), (n / total).square().sum()
            floor = min(0.85, max(0, 0.75 * (uneven - 2.3))) * (squares.sum() + typical) * typical
            scales = (v * (squares + floor + v * (0.8 * n + 1) / total**2)).rsqrt()
            return moments, scales, 0.36 * scales * squares * total / (n + 1)

        q = h * (1.4 * (z + self.added)).softmax(1)
        q[open_] = (h * (z + self.added).softmax(1))[open_]
        moments, scales, thresholds = learn(q)
        others = (u @ moments.T - q * u.square().sum(1, keepdim=True) / t) * scales - thresholds
        new = self.b + shift + 8.6 * self.w * others[open_] + 4 * variety * sway * links @ q[open_]
        self.added[open_] += variety * (new - self.added[open_])

        q = h * (1.4 * (z + self.added)).softmax(1)
        moments, scales, thresholds = learn(q)
        self.g = shift + 36 * self.w * (u @ moments.T * (scales + 0.15) - thresholds)
        self.novelty = 2.4 * self.purity * (0.88 - q.sum(0) / (q.sum(0) + 10) / sway)

    def whiten(self, learned):
        """All rows, and the mean square length of the learned ones around their own mean."""
        whitened = []
        for weight, space in self.spaces:
            dim = space.shape[1]
            values, vectors = torch.linalg.eigh(space[learned].T.cov(correction=0))
            ridge = 0.9 * (1 + dim / len(learned)) * max(values.sum(), 0.1) / dim
            centred = space - (self.h * space).sum(0) / self.h.sum()
            whitened.append(centred @ vectors * (weight / (values + ridge)).sqrt())
        u = torch.cat(whitened, 1)
        return u, max(1, u[learned].var(0, correction=0).sum())


def graph(u):
    cosines = normalize(u) @ normalize(u).T
    cosines = cosines.where(cosines <= 0.95, 0).clamp(min=0)
    last = cosines.sort(1, descending=True).values[:, min(24, len(u) - 1), None]
    return normalize((cosines - last).clamp(min=0), 1, eps=0.01)


def kappa(p, links):
    def agreement(pairs):
        return (pairs * (p @ p.T)).sum() / max(1e-6, p.sum(1) @ pairs @ p.sum(1))

    chance = agreement(links.sum(0).expand_as(links))
    return (agreement(links) - chance) / max(0.1, agreement(torch.eye(len(p)).double()) - chance)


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
