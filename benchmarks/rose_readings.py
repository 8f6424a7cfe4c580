"""Other readings of ROSE's paper, where its text leaves a choice open.

With its defaults, `Reading` computes what `RoseCache.paper` does without the refinement, which
changes almost no answer. It takes the whole stream at once, but scores each image by earlier ones.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

import torch
from torch import Tensor

from fastta.methods.cache.stability import entropy, instability, perturb
from fastta.methods.rose.class_graph import class_sums

CAPACITY, NOISY_COPIES = 5, 10

# Each maps a choice to what it makes of one quantity. The first choice is that of `rose-paper`.
WEAKNESS = {
    "sum": lambda ranks: ranks.sum(1),
    "entropy": lambda ranks: ranks[:, 0],
    "instability": lambda ranks: ranks[:, 1],
}
CLIP_TERM = {"logits": lambda logits: logits, "probabilities": lambda logits: logits.softmax(1)}
CACHE_TERM = {
    "sum": lambda votes, counts: votes,
    "softmax": lambda votes, counts: votes.softmax(1),
    "share": lambda votes, counts: votes / votes.sum(1, keepdim=True),
    "mean": lambda votes, counts: votes / counts.clamp(min=1),
}
GRAPH = {
    "rows": lambda gram: gram.softmax(1),
    "columns": lambda gram: gram.softmax(0),
    "scaled": lambda gram: (gram / gram.max()).softmax(1),
}


@dataclass(frozen=True)
class Reading:
    text: Tensor
    _: KW_ONLY
    logit_scale: float = 100.0
    alpha: float = 3.0
    beta: float = 5.0
    weakest: str = "sum"
    clip_term: str = "logits"
    cache_term: str = "sum"
    graph: str = "rows"

    sees_whole_set = True

    def step(self, features: Tensor) -> Tensor:
        cosines = features @ self.text.T
        labels, ranks = cosines.argmax(1), self._ranks(features)
        starts, ends = self._lifetimes(labels, ranks)

        times = torch.arange(len(features))[:, None]
        held = (starts <= times) & (times < ends)  # (images, entries)
        owners = torch.eye(len(self.text))[labels[starts]]
        dots = features @ features[starts].T
        votes = (held * torch.exp(self.beta * (dots - 1))) @ owners
        scores = CACHE_TERM[self.cache_term](votes, held.float() @ owners)

        signal = cosines + (held * dots) @ owners
        graphs = self._graphs(features[starts], ranks[starts], labels[starts], held[starts])
        spans = pairwise([*starts.tolist(), len(features)])
        for graph, (start, stop) in zip(graphs, spans, strict=True):
            scores[start:stop] += signal[start:stop] @ graph.T
        return CLIP_TERM[self.clip_term](self.logit_scale * cosines) + self.alpha * scores

    def _graphs(
        self, entries: Tensor, ranks: Tensor, labels: Tensor, held: Tensor
    ) -> Iterator[Tensor]:
        """Eq. 6 after each admission. Row i of `held` marks the entries that are then present."""
        sums = torch.zeros_like(self.text, dtype=torch.float64)
        products = sums @ sums.T
        links = self.text.double() @ self.text.double().T
        for label, present in zip(labels, held, strict=True):
            own = labels == label
            sums[label] = class_sums(entries[own], ranks[own], present[own])
            products[label] = products[:, label] = sums @ sums[label]
            yield GRAPH[self.graph](links @ products @ links).float()

    def _ranks(self, features: Tensor) -> Tensor:
        """Each image's entropy and instability."""
        generator = torch.Generator().manual_seed(0)
        noise = torch.randn(NOISY_COPIES, features.shape[1], generator=generator)
        logits, noisy_logits = (
            self.logit_scale * (rows @ self.text.T).double()
            for rows in (features, perturb(features, noise, sigma=0.01))
        )
        return torch.stack([entropy(logits), instability(logits, noisy_logits)], 1)

    def _lifetimes(self, labels: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor]:
        """For each admitted image, its place in the stream and that of its successor."""
        weakness, pairs = WEAKNESS[self.weakest](ranks).tolist(), ranks.tolist()
        slots: dict[int, list[int]] = defaultdict(list)
        ends: dict[int, int] = {}
        for image, label in enumerate(labels.tolist()):
            if len(slots[label]) == CAPACITY:
                victim = max(slots[label], key=weakness.__getitem__)
                if not all(new < old for new, old in zip(pairs[image], pairs[victim], strict=True)):
                    continue
                slots[label].remove(victim)
                ends[victim] = image
            slots[label].append(image)
            ends[image] = len(labels)
        return torch.tensor(list(ends)), torch.tensor(list(ends.values()))
