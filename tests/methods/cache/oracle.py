"""The methods as docs/methods.md states them: float64, lists and loops, and none of fastta."""

import math

import torch
from torch.nn.functional import normalize, softplus


def entropy(p):
    return torch.special.entr(p).sum().item()


def score(cache, x, beta, weight=lambda entry: 1):
    votes = [sum(weight(e) * math.exp(-beta * (1 - x @ e["f"])) for e in slots) for slots in cache]
    return torch.tensor(votes, dtype=torch.float64)


def complete(a, counts, text, capacity, graph_scale):
    present = counts > 0
    if not present.any():
        return a
    means = a[present] / counts[present]
    links = torch.exp(graph_scale * (text @ text[present].T - 1))
    return a + (capacity - counts) * (links @ means / links.sum(1) + means.max()) / 2


def highest(slots, key):
    return max(range(len(slots)), key=lambda j: key(slots[j]))


def rose(text, features, noise, o):
    text, noise, classes = text.double(), noise.double(), len(text)
    cache = [[] for _ in text]
    has_noise = len(noise) > 0 and o["sigma"] > 0

    def admit(slots, new):
        if len(slots) < o["capacity"]:
            return slots.append(new)
        dual = o["eviction"] == "dual"
        j = highest(slots, lambda e: e["h"] + dual * e["d"])
        if new["h"] < slots[j]["h"] and (not (dual and has_noise) or new["d"] < slots[j]["d"]):
            slots[j] = new
        return None

    for f in normalize(features.double(), dim=1):
        z = o["logit_scale"] * (text * f).sum(1)  # in which identical rows tie
        p, label = z.softmax(0), int(z.argmax())
        noisy = normalize(f + o["sigma"] * noise, dim=1) if has_noise else f[None]
        shaken = (o["logit_scale"] * noisy @ text.T).softmax(1)[:, label]
        new = {"f": f, "h": entropy(p), "d": has_noise * (shaken - p[label]).abs().mean().item()}
        if o["update_first"]:
            admit(cache[label], new)

        consensus = torch.stack([score(cache, x, o["beta"]) for x in noisy]).mean(0).softmax(0)
        gamma = 1 - entropy(consensus) / math.log(classes)
        a = score(cache, f, o["beta"])
        a = a * torch.exp(o["beta"] * o["eta"] * gamma * (consensus - 1 / classes))
        if o["completion"] == "text":
            counts = torch.tensor([len(slots) for slots in cache])
            a = complete(a, counts, text, o["capacity"], o["graph_scale"])
        elif o["completion"] == "graph":
            sums, dots = torch.zeros_like(text), torch.zeros_like(a)
            for c, slots in enumerate(cache):
                for e in slots:
                    sums[c] += math.sqrt(math.sqrt((1 - e["d"]) / max(e["h"], 1e-6))) * e["f"]
                    dots[c] += e["f"] @ f
            spread = text @ text.T @ sums
            a = a + (spread @ spread.T).softmax(1) @ (text @ f + dots)
        yield z + o["alpha"] * a

        if not o["update_first"]:
            admit(cache[label], new)


def rta(text, features, tuned, o):
    text, classes = text.double(), len(text)
    cache = [[] for _ in text]
    for index, f in enumerate(normalize(features.double(), dim=1)):
        cosines = text @ f if tuned is None else tuned[index].double()
        z = o["logit_scale"] * cosines
        evidence = {
            "odds": -o["strength"] * classes * torch.log(1 - z.softmax(0)),
            "cosine": softplus(cosines),
            "logit": softplus(z, threshold=500),
        }[o["evidence"]]
        total = evidence.sum() + classes
        result = q = (evidence + 1) / total

        if any(cache):
            top = max(e["u"] for slots in cache for e in slots)

            def weight(entry, top=top):
                return (top - entry["u"]) / top

            a = score(cache, f, o["beta"], weight)
            if o["completion"] == "text":
                counts = a.new_tensor([sum(map(weight, slots)) for slots in cache])
                a = complete(a, counts, text, o["capacity"], o["graph_scale"])
            result = o["mix"] * q + (1 - o["mix"]) * (o["alpha"] * a + o["anchor"] * z).softmax(0)
        yield result.log()

        slots, new = cache[result.argmax()], {"f": f, "u": classes / total.item(), "h": entropy(q)}
        if len(slots) < o["capacity"]:
            slots.append(new)
        elif new["u"] < max(e["u"] for e in slots) and new["h"] < max(e["h"] for e in slots):
            slots[highest(slots, lambda e: e["u"])] = new


def tda(text, features, o):
    text = text.double()
    positive, negative = [[] for _ in text], [[] for _ in text]

    def admit(slots, capacity, new):
        slots.append(new)
        slots.sort(key=lambda e: e["h"])
        del slots[capacity:]

    for f in normalize(features.double(), dim=1):
        z = o["logit_scale"] * text @ f
        p = z.softmax(0)
        new = {"f": f, "h": entropy(p), "mask": (p > 0.03) & (p < 1)}
        admit(positive[z.argmax()], o["capacity"], new)
        if 0.2 < new["h"] / math.log2(len(text)) < 0.5:
            admit(negative[z.argmax()], o["negative_capacity"], new)
        against = sum(torch.exp(f @ e["f"] - 1) * e["mask"] for slots in negative for e in slots)
        yield z + o["alpha"] * score(positive, f, o["beta"]) - o["negative_alpha"] * against
