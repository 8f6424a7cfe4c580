"""Each function of fastta.ops, beside the same in eager PyTorch."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fastta import ops
from fastta.core.tensors import wide_dtype
from speed.clock import Contender, Row, check_agreement, race, with_ratios
from speed.workload import FULL, Workload

VIEWS, DIM, CALLS = 64, 512, 32
STRENGTH, SCALE, SIGMA, BETA = 10, 100, 0.01, 5

Operation = Callable[[Any], Sequence[Tensor]]


def run(device: torch.device, class_counts: list[int]) -> Iterator[Row]:
    workload = Workload(max(class_counts), DIM, device)
    for name, inputs, contenders in (*_cache_stages(workload), *_evidential(workload)):
        results = []
        for contender in contenders:
            contender.restore()
            sample = inputs[0]
            if results and getattr(sample, "requires_grad", False):
                # In fp32 the plain loss cancels under Dempster's rule, so it is checked in fp64.
                sample = sample.detach().to(wide_dtype(device)).requires_grad_()
            results.append([part.clone() for part in contender.call(sample)])
            for ours, theirs in zip(results[0], results[-1], strict=True):
                tolerance = 2e-3 * ours.abs().max().item()
                check_agreement(f"{name}, {contender.name},", ours, theirs, tolerance)
        case = {"operation": name, "C": workload.classes}
        yield from with_ratios(race(case, contenders, inputs, device))

    # With no work to do, what is left is the call and PyTorch's autograd.
    empty = Contender("floor: one view of two classes", _with_gradient(ops.ree_loss, {}))
    leaves = [torch.zeros(1, 2, device=device, requires_grad=True)] * CALLS
    yield from race({"operation": "ree_loss and gradient", "C": 2}, [empty], leaves, device)


def _pair(ours: Operation, eager: Operation) -> list[Contender]:
    return [Contender("fastta", ours), Contender("eager", eager)]


def _cache_stages(workload: Workload) -> Iterator[tuple[str, Sequence[Any], list[Contender]]]:
    state = workload.cache("rose", FULL).state_dict()
    text, noise, slots = state["text"], state["noise"], state["slots.features"]
    weights, slot_ranks = slots.new_ones(slots.shape[:2]), slots.new_ones((*slots.shape[:2], 2))
    features = workload.stream(CALLS).unbind()

    def stability(feature: Tensor) -> Sequence[Tensor]:
        feature = feature / feature.norm()
        copies = F.normalize(torch.cat([feature[None], feature + SIGMA * noise]))
        p = (SCALE * copies @ F.normalize(text).T).softmax(1)
        label = p[0].argmax(0, keepdim=True)
        own = p[:, label]
        return label[0], torch.special.entr(p[0]).sum(), (own[1:] - own[0]).abs().mean()

    def scores(feature: Tensor) -> Sequence[Tensor]:
        return [(weights * torch.exp(BETA * (slots @ (feature / feature.norm()) - 1))).sum(1)]

    yield (
        "noise_stability",
        features,
        _pair(lambda feature: ops.noise_stability(feature, text, noise), stability),
    )
    yield (
        "cache_scores",
        features,
        _pair(lambda feature: [ops.cache_scores(feature, slots, weights)], scores),
    )

    def our_replace(offer: tuple[Tensor, Tensor, Tensor]) -> Sequence[Tensor]:
        return ops.cache_replace(slots, weights, slot_ranks, *offer), slots, slot_ranks

    def replace(offer: tuple[Tensor, Tensor, Tensor]) -> Sequence[Tensor]:
        feature, label, rank = offer[0], offer[1][None], offer[2]
        ranks = slot_ranks[label].masked_fill(weights[label, :, None] == 0, torch.inf)[0]
        slot = ranks.sum(1).argmax(0, keepdim=True)
        accept = (rank < ranks[slot]).all()
        for table, value in ((slots, feature / feature.norm()), (weights, 1), (slot_ranks, rank)):
            table[label, slot] = torch.where(accept, value, table[label, slot])
        return torch.where(accept, slot[0], -1), slots, slot_ranks

    def restore(saved: Tensor = slots.clone()) -> None:  # noqa: B008
        slots.copy_(saved)
        slot_ranks.fill_(1)

    labels = torch.arange(CALLS, device=workload.device) % workload.classes
    offers = list(zip(features, labels, slots.new_full((CALLS, 2), 0.5), strict=True))
    contenders = [Contender("fastta", our_replace, restore), Contender("eager", replace, restore)]
    yield "cache_replace", offers, contenders


def _evidential(workload: Workload) -> Iterator[tuple[str, Sequence[Any], list[Contender]]]:
    # Views of an image are doubtful enough here for the plain fp32 formulas to hold.
    labels = workload.everyone[:1].expand(VIEWS)
    images = [workload.features(labels, (-4, -1)) @ workload.text.T for _ in range(CALLS)]
    yield (
        f"opinions, V={VIEWS}",
        images,
        _pair(ops.opinions, lambda cosines: _opinion(_evidence(cosines))),
    )
    evidence = [_evidence(cosines) / STRENGTH for cosines in images]  # or eager would overflow
    for fusion in ("avg", "dst"):
        yield (
            f"fuse_opinions, {fusion}, V={VIEWS}",
            evidence,
            _pair(
                functools.partial(ops.fuse_opinions, fusion=fusion),
                lambda values, fusion=fusion: _opinion(_fuse(values, fusion)),
            ),
        )

    leaves = [cosines.clone().requires_grad_() for cosines in images]
    for fusion, keep, kind in (("avg", 0.1, "odds"), ("dst", 0.1, "odds"), ("dst", 0.9, "cosine")):
        options = {"fusion": fusion, "keep": keep, "evidence": kind}
        contenders = _pair(_with_gradient(ops.ree_loss, options), _with_gradient(_loss, options))
        plain = _with_gradient(_loss, options | {"select_first": False})
        contenders.append(Contender("eager, autograd over all views", plain))
        if fusion == "dst":
            folded = _with_gradient(_loss, options | {"fusion": "pairwise"})
            contenders.append(Contender("eager, pair by pair", folded, most_calls=4))
        yield f"ree_loss and gradient, {kind}, {fusion}, keep={keep}", leaves, contenders


def _with_gradient(loss_of: Callable[..., Tensor], options: dict[str, Any]) -> Operation:
    def both(cosines: Tensor) -> Sequence[Tensor]:
        loss = loss_of(cosines, **options)
        return loss.detach(), *torch.autograd.grad(loss, cosines)

    return both


def _evidence(cosines: Tensor, kind: str = "odds") -> Tensor:
    if kind == "cosine":
        return F.softplus(cosines)
    return -STRENGTH * cosines.shape[-1] * torch.log1p(-(SCALE * cosines).softmax(-1))


def _opinion(evidence: Tensor) -> tuple[Tensor, Tensor]:
    total = evidence.sum(-1) + evidence.shape[-1]
    return evidence / total[..., None], evidence.shape[-1] / total


def _fuse(evidence: Tensor, fusion: str) -> Tensor:
    classes = evidence.shape[-1]
    if fusion == "avg":
        return evidence.mean(0)
    if fusion == "dst":
        return classes * torch.expm1(torch.log1p(evidence / classes).sum(0))
    (belief, uncertainty), *others = zip(*_opinion(evidence), strict=True)
    for b, u in others:
        agreement = 1 - (belief.sum() * b.sum() - belief.dot(b))
        belief = (belief * b + uncertainty * b + u * belief) / agreement
        uncertainty = uncertainty * u / agreement
    return classes * belief / uncertainty


def _loss(
    cosines: Tensor, *, fusion: str, keep: float, evidence: str, select_first: bool = True
) -> Tensor:
    """The closed form. With `select_first`, autograd sees the kept views only."""
    by_view = _evidence(cosines.detach() if select_first else cosines, evidence)
    kept = by_view.detach().sum(1).topk(int(keep * len(cosines))).indices
    if select_first:
        alpha = _fuse(_evidence(cosines.index_select(0, kept), evidence), fusion) + 1
    else:
        alpha = _fuse(by_view.index_select(0, kept), fusion) + 1
    total = alpha.sum()
    return torch.digamma(total + 1) - alpha.dot(torch.digamma(alpha + 1)) / total
