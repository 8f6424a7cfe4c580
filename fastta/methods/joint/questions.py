"""Which labels are most likely to be wrong, and which images are most worth asking about."""

from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.joint.graph import Links, Neighbours
from fastta.methods.joint.mathematics import JointFit
from fastta.methods.joint.settings import JointSettings


def suspicion(
    fit: JointFit, zero_shot: Tensor, near: Neighbours, kept: Tensor, settings: JointSettings
) -> Tensor:
    """For each image, a score that is higher where its label is more likely to be wrong.

    Alike images that share a wrong name vote each other into certainty. So besides the fit's own
    doubt, this asks what the text says of each neighbourhood once the classes are evened out.
    """
    confidence, labels = fit.logits.softmax(1).max(1)
    logits = near.smooth(zero_shot, settings.opinion_steps).mul_(settings.opinion_sharpness)
    for _ in range(settings.opinion_rounds):
        logits -= (product(kept[None].to(logits), logits.softmax(1).T) + settings.least_size).log()
    second_opinion = logits.softmax(1).gather(1, labels[:, None])[:, 0]
    return (1 - confidence) + settings.opinion_weight * (1 - second_opinion)


def cover(fit: JointFit, near: Neighbours, is_open: Tensor, count: int) -> list[int]:
    """Choose open images in turn, each the one that is near the most doubt not yet covered."""
    best_two = (fit.logits * fit.temperature).softmax(1).topk(2).values
    doubt = (1 - best_two[:, 0] + best_two[:, 1]) * is_open
    covers = Links.of(len(doubt), near.indices, near.owners, near.cosines)
    is_open, chosen = is_open.clone(), []
    for _ in range(min(count, int(is_open.sum()))):
        worth = doubt + (covers @ doubt[:, None])[:, 0]
        best = int(worth.masked_fill(~is_open, -1).argmax())
        covered = slice(*covers.starts[best : best + 2].tolist())
        doubt[covers.columns[covered]] *= (1 - covers.weights[covered]).square()
        doubt[best], is_open[best] = 0, False
        chosen.append(best)
    return chosen
