"""The methods in pure PyTorch, as a researcher and as an expert would write them.

Each starts from a copy of a cache's state, works in fp32 and checks nothing. With `branches` it
reads values on the host to skip needless work, which is quickest on the CPU. Without, it never
waits for the device, so it can be compiled whole and captured in a CUDA graph.
"""

import math
from types import SimpleNamespace

import torch
from torch import Tensor

from speed.workload import Cache


class Baseline:
    def __init__(self, cache: Cache, *, branches: bool) -> None:
        self.branches = branches
        self.options = SimpleNamespace(**cache.options)
        self.state = cache.state_dict()
        self.text = self.state["text"]
        self.classes = len(self.text)
        self._saved: list[tuple[Tensor, Tensor]] = []
        self.entries, self.held, self.ranks = self.table("slots")
        if cache.options.get("completion") == "text":
            self.links = torch.exp(self.options.graph_scale * (self.text @ self.text.T - 1))

    def step(self, feature: Tensor) -> Tensor:
        raise NotImplementedError

    def changing(self, tensor: Tensor) -> Tensor:
        """Mark a tensor as one that steps write to."""
        self._saved.append((tensor, tensor.clone()))
        return tensor

    def restore(self) -> None:
        for tensor, saved in self._saved:
            tensor.copy_(saved)

    def table(self, name: str) -> tuple[Tensor, Tensor, Tensor]:
        """A row for each slot. An empty slot ranks worst, so it is the first to be taken."""
        held = self.state[f"{name}.positions"].view(-1, 1) >= 0
        ranks = self.state[f"{name}.ranks"].flatten(0, 1).float().masked_fill(~held, math.inf)
        entries = self.state[f"{name}.features"].flatten(0, 1)
        return self.changing(entries), self.changing(held.view(-1).float()), self.changing(ranks)

    def by_class(self, by_slot: Tensor) -> Tensor:
        return by_slot.unflatten(-1, (self.classes, -1))

    def worst_slot(self, badness: Tensor, label: Tensor) -> Tensor:
        badness = self.by_class(badness)
        return label * badness.shape[1] + badness[label].argmax(1)

    def write(self, slot: Tensor, accept: Tensor, *changes: tuple[Tensor, Tensor | float]) -> bool:
        """Set each table's row to its value if `accept`. False if known to have changed nothing."""
        if self.branches and not accept:
            return False
        for table, value in changes:
            table[slot] = value if self.branches else torch.where(accept, value, table[slot])
        return True

    def votes(self, dots: Tensor, weights: Tensor) -> Tensor:
        beta = self.options.beta
        return self.by_class(torch.exp(beta * dots - beta) * weights).sum(-1)

    def complete(self, scores: Tensor, counts: Tensor) -> Tensor:
        missing = self.options.capacity - counts
        rows: Tensor | slice = slice(None)
        if self.branches:
            unfilled = missing.nonzero()[:, 0]
            if not len(unfilled):
                return scores
            if len(unfilled) < self.classes / 2:
                rows = unfilled
        means = scores / counts.clamp(min=1e-30)
        total, weight = torch.stack([means, counts.sign()]) @ self.links[rows].T
        scores[rows] += missing[rows] * (total / weight + means.max()) / 2
        return scores


class RoseAsWritten(Baseline):
    """Every noisy copy meets W and the cache, and the graph is built anew for each step."""

    def __init__(self, cache: Cache, *, branches: bool) -> None:
        super().__init__(cache, branches=branches)
        # Row 0 stands for the feature itself.
        self.noise = torch.nn.functional.pad(self.options.sigma * self.state["noise"], (0, 0, 1, 0))

    def step(self, feature: Tensor) -> Tensor:
        options = self.options
        feature = feature / feature.norm()
        copies = self.perturb(feature)
        cosines = self.text_dots(feature, copies)
        logits = options.logit_scale * cosines
        p = logits.softmax(1)
        label = p[0].argmax(0, keepdim=True)
        own = p[:, label]
        rank = torch.stack([torch.special.entr(p[0]).sum(), (own[1:] - own[0]).abs().mean()])

        if options.update_first:
            self.admit(feature, label, rank)
        dots = self.entry_dots(feature, copies)
        votes = self.votes(dots, self.held)
        consensus = votes[1:].mean(0).softmax(0)
        confidence = 1 - torch.special.entr(consensus).sum() / math.log(self.classes)
        push = options.beta * options.eta * confidence
        scores = votes[0] * torch.exp(push * (consensus - 1 / self.classes))
        if options.completion == "graph":
            signal = cosines[0] + self.by_class(dots[0] * self.held).sum(1)
            scores = torch.addmv(scores, self.graph(), signal)
        else:
            scores = self.complete(scores, self.by_class(self.held).sum(1))
        if not options.update_first:
            self.admit(feature, label, rank)
        return torch.add(logits[0], scores, alpha=options.alpha)

    def perturb(self, feature: Tensor) -> Tensor:
        return torch.nn.functional.normalize(feature + self.noise)

    def text_dots(self, feature: Tensor, copies: Tensor) -> Tensor:
        return copies @ self.text.T

    def entry_dots(self, feature: Tensor, copies: Tensor) -> Tensor:
        return copies @ self.entries.T

    def admit(self, feature: Tensor, label: Tensor, rank: Tensor) -> None:
        slot = self.worst_slot(self.ranks.sum(1), label)
        accept = (rank < self.ranks[slot]).all()
        if self.write(slot, accept, (self.entries, feature), (self.held, 1.0), (self.ranks, rank)):
            self.admitted(label, slot)

    def admitted(self, label: Tensor, slot: Tensor) -> None:
        """Catch up with a slot that may have changed."""

    def class_sums(self, labels: Tensor | slice = slice(None)) -> Tensor:
        entropy, instability = self.ranks.view(self.classes, -1, 2)[labels].unbind(2)
        weights = ((1 - instability).clamp(min=0) / entropy.clamp(min=1e-6)) ** 0.25
        entries = self.entries.unflatten(0, (self.classes, -1))[labels]
        return (weights[:, None] @ entries)[:, 0]

    def graph(self) -> Tensor:
        spread = self.text @ self.text.T @ self.class_sums()
        return (spread @ spread.T).softmax(1)


class EagerRose(RoseAsWritten):
    """The noise's products are kept, and an admission is a rank-2 update of the graph."""

    def __init__(self, cache: Cache, *, branches: bool) -> None:
        super().__init__(cache, branches=branches)
        self.text_noise = self.noise @ self.text.T
        self.entry_noise = self.changing(self.noise @ self.entries.T)
        self.lengths = 1 + self.noise.square().sum(1)
        if self.options.completion == "graph":
            self.overlap = self.text @ self.text.T
            self.sums = self.changing(self.class_sums())
            self.spread = self.changing(self.overlap @ self.sums)
            self.gram = self.changing(self.spread @ self.spread.T)
            self.mixing = self.changing(self.gram.softmax(1))

    def perturb(self, feature: Tensor) -> Tensor:
        """Only each copy's reciprocal length is needed."""
        return torch.addmv(self.lengths, self.noise, feature, alpha=2).rsqrt_()[:, None]

    def text_dots(self, feature: Tensor, copies: Tensor) -> Tensor:
        return (self.text @ feature + self.text_noise).mul_(copies)

    def entry_dots(self, feature: Tensor, copies: Tensor) -> Tensor:
        return (self.entries @ feature + self.entry_noise).mul_(copies)

    def admitted(self, label: Tensor, slot: Tensor) -> None:
        self.entry_noise[:, slot] = self.noise @ self.entries[slot].T
        if self.options.completion == "graph":
            sums = self.class_sums(label)
            change, reach = (sums - self.sums[label])[0], self.overlap[label][0]
            cross = self.spread @ change + change.dot(change) / 2 * reach
            self.sums[label] = sums
            self.spread.addr_(reach, change)
            self.gram.addmm_(torch.stack([reach, cross], 1), torch.stack([cross, reach]))
            self.mixing.copy_(self.gram.softmax(1))

    def graph(self) -> Tensor:
        return self.mixing


class EagerRta(Baseline):
    def step(self, feature: Tensor) -> Tensor:
        options = self.options
        feature = feature / feature.norm()
        logits = options.logit_scale * (self.text @ feature)
        doubt = 1 - logits.softmax(0, dtype=torch.float64)  # fp32 would round it away
        alpha = 1 - options.strength * self.classes * doubt.log().float()
        total = alpha.sum()
        expected = alpha / total
        entropy = torch.special.entr(expected).sum() - math.log(self.classes)
        rank = torch.stack([self.classes / total, entropy])

        uncertainty = self.ranks[:, 0].nan_to_num(posinf=0)
        weights = (1 - uncertainty / uncertainty.max()) * self.held
        votes = self.votes(self.entries @ feature, weights)
        scores = self.complete(votes, self.by_class(weights).sum(1))
        cached = torch.add(logits, scores, alpha=options.alpha).softmax(0)
        result = torch.lerp(cached, expected, options.mix)

        label = result.argmax(0, keepdim=True)
        slot = self.worst_slot(self.ranks[:, 0], label)
        accept = (rank < self.ranks.view(self.classes, -1, 2)[label].amax(1)).all()
        self.write(slot, accept, (self.entries, feature), (self.held, 1.0), (self.ranks, rank))
        return result.log()


class EagerTda(Baseline):
    def __init__(self, cache: Cache, *, branches: bool) -> None:
        super().__init__(cache, branches=branches)
        self.negatives, _, self.negative_ranks = self.table("negatives")
        # Lists of classes, which are far less to read than the dense masks of TDA's own code.
        masks = self.state["masks"].flatten(0, 1)[:, : self.classes].long()
        self.against = self.changing(masks.clamp(min=0))
        self.counted = self.changing((masks >= 0).float())

    def step(self, feature: Tensor) -> Tensor:
        options = self.options
        feature = feature / feature.norm()
        logits = options.logit_scale * (self.text @ feature)
        p = logits.softmax(0)
        label, entropy = p.argmax(0, keepdim=True), torch.special.entr(p).sum()

        slot = self.worst_slot(self.ranks[:, 0], label)
        entry = (self.entries, feature), (self.held, 1.0), (self.ranks, entropy)
        self.write(slot, entropy < self.ranks[slot, 0], *entry)
        doubtful = (entropy / math.log2(self.classes) - 0.35).abs() < 0.15
        if not self.branches or doubtful:
            likeliest, classes = p.topk(self.against.shape[1])
            slot = self.worst_slot(self.negative_ranks[:, 0], label)
            self.write(
                slot,
                doubtful & (entropy < self.negative_ranks[slot, 0]),
                (self.negatives, feature),
                (self.negative_ranks, entropy),
                (self.against, classes),
                (self.counted, (likeliest > 0.03).float()),
            )

        logits = logits.add_(self.votes(self.entries @ feature, self.held), alpha=options.alpha)
        penalties = torch.exp(self.negatives @ feature - 1)[:, None] * self.counted
        penalties = -options.negative_alpha * penalties.view(-1)
        return logits.scatter_add_(0, self.against.view(-1), penalties)


EAGER = {"rose": EagerRose, "rose-paper": EagerRose, "rta": EagerRta, "tda": EagerTda}
